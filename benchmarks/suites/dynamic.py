"""Forecasts of dynamic networks against pyAgrum."""

import numpy as np
import pyagrum
from pyagrum import ktbn

import factorix as fx
from harness import Table, best_time, comparison

# Variables, their states, how many of them carry over to the next step, and the steps ahead.
CASES = [(5, 3, 3, 50), (2, 2, 1, 6), (12, 3, 5, 100), (30, 2, 8, 24), (4, 10, 2, 1000)]


def networks(count, states, lasting):
    """The first variables follow their own past and a neighbour's; each of the rest has two parents in its step."""
    random, peer, names = np.random.default_rng(count), ktbn.KTBN(2), [f"v{i}" for i in range(count)]
    parents, cpds = {}, {}
    for name in names:
        peer.addTemporal(name, states)
    for i, name in enumerate(names):
        within = [names[j] for j in random.choice(i, min(i, 2), replace=False)] if i >= lasting else []
        earlier = [(other, 0) for other in dict.fromkeys([name, names[(i + 1) % lasting]]) if i < lasting]
        for t in 0, 1:
            parents[name, t] = listed = [(other, t) for other in within] + earlier * t
            cpds[name, t] = random.dirichlet(np.ones(states), [states] * len(listed))
            for parent in reversed(listed):
                peer.addArc(*parent, name, t)
            peer.cpt(name, t).fillWith(cpds[name, t].ravel().tolist())
    return fx.DynamicBayesianNetwork(cpds, parents), peer


def forecast(tracker, row, steps):
    tracker.update(row)
    return tracker.forecast(steps, threads=1)


def peer_forecast(engine, names, row, steps):
    engine.clearObservation()
    for name, state in row.items():
        engine.addObservation(name, 0, state)
    engine.makeInference(steps + 1)
    return {name: engine.posteriors(name) for name in names}


def compare(first, again, count, states, lasting, steps):
    ours, peer = networks(count, states, lasting)
    names, case = ours.names, f"{count} variables of {states} states, {steps:,} steps"
    row, tracker, engine = {names[-1]: 1}, ours.online(), ktbn.KTBNInference(peer)
    found = forecast(tracker, row, steps)
    for name, tables in peer_forecast(engine, names, row, steps).items():
        np.testing.assert_allclose(found[name], [each.toarray() for each in tables][1:], atol=1e-9)
    theirs = best_time(lambda: peer_forecast(ktbn.KTBNInference(peer), names, row, steps))
    first.compare(case, best_time(lambda: forecast(ours.online(), row, steps)), theirs)
    theirs = best_time(lambda: peer_forecast(engine, names, row, steps))
    again.compare(case, best_time(lambda: forecast(tracker, row, steps)), theirs)


def run(quick: bool) -> list[Table]:
    peer = f"pyAgrum {pyagrum.__version__}"
    first = comparison(
        "Forecasts of dynamic networks, the first time",
        peer,
        "From a model and one observed step to every variable's distribution at every step ahead, on one thread. The "
        "peer's engine is `KTBNInference`, which does not unroll. The answers are checked to agree.",
    )
    again = comparison("Forecasts of dynamic networks, again", peer, "The same, where both sides keep their engines.")
    pyagrum.setNumberOfThreads(1)
    for case in CASES[: 2 if quick else None]:
        compare(first, again, *case)
    pyagrum.setNumberOfThreads(0)
    return [first, again]

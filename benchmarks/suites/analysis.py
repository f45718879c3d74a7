"""Ranking tests and Shapley values, against pyAgrum."""

import contextlib
import functools

import numpy as np
import pandas as pd
import pyagrum as gum
from pyagrum.explain import ConditionalShapValues

import factorix as fx
from exact_peers import problem
from harness import Table, best_time, comparison

PEER = f"pyAgrum {gum.__version__}"
TARGETS = {
    "alarm": "LVFAILURE",
    "hepar2": "Cirrhosis",
    "win95pts": "PrtOn",
    "andes": "SNode_47",
    "pathfinder": "Fault",
}
FINDINGS = [("alarm", 8), ("alarm", 11), ("hepar2", 12), ("win95pts", 10), ("pathfinder", 10)]


@functools.cache
def networks(name):
    """Return our network, and pyAgrum's from the same float64 tables, whose states are numbers."""
    model, network = problem(name)[0], gum.BayesNet()
    for key in model.names:
        network.add(gum.RangeVariable(key, "", 0, model.var(key).states - 1))
    for key in model.names:
        for parent in reversed(model.parents(key)):
            network.addArc(parent, key)
        network.cpt(key).fillWith(model.cpd(key).values.ravel().tolist())
    return model, network


def numbered(model, evidence):
    return {key: model.states(key).index(state) for key, state in evidence.items()}


def on_best_threads(work):
    """Return the peer's shorter time on one thread and on two, and its answer."""
    times, answers = [], []
    for threads in (1, 2):
        gum.setNumberOfThreads(threads)
        times.append(best_time(lambda: answers.append(work()), budget=0.05))
    return min(times), answers[-1]


def by_information_theory(network, target, seen):
    """An engine serves only one pair, and `jointMutualInformation` does not give the value under evidence."""
    found = {}
    for key in network.names() - {target, *seen}:
        engine = gum.LazyPropagation(network)
        engine.setEvidence(seen)
        found[key] = gum.InformationTheory(engine, target, key).mutualInformationXY() * np.log(2)
    return found


def by_states(network, target, seen):
    """Our own formula, over pyAgrum's inference."""
    engine = gum.LazyPropagation(network)
    engine.setEvidence(seen)
    others, weights = list(network.names() - {target, *seen}), engine.posterior(target).toarray().copy()
    rows = []
    for state in np.flatnonzero(weights).tolist():
        engine.updateEvidence({target: state})
        rows.append([p for key in others for p in engine.posterior(key).tolist()])
    weights, rows = weights[weights > 0], np.array(rows)
    with np.errstate(all="ignore"):
        terms = weights @ np.nan_to_num(rows * np.log(rows / (weights @ rows)))
    sizes = [network.variable(key).domainSize() for key in others]
    return dict(zip(others, np.add.reduceat(terms, np.cumsum([0, *sizes[:-1]]))))


def rankings(names):
    task = "The mutual information of a target with every unobserved variable, a fifth of the leaves being observed"
    timing = "Planning is included, the answers agree to 1e-9, and pyAgrum has the better of one thread and two."
    tables = {
        by_information_theory: comparison("Ranking every test", PEER, f"{task}, by `InformationTheory`. {timing}"),
        by_states: comparison(
            "Ranking every test, with our formula on both sides",
            PEER,
            "The same, but with one propagation for each state of the target, which pyAgrum's users would have to "
            "write for themselves.",
        ),
    }
    for name in names:
        (model, network), target, evidence = networks(name), TARGETS[name], problem(name)[1]
        rank = functools.partial(fx.value_of_information, model, target, evidence)
        ours, found = best_time(rank, budget=0.1), rank()
        for peer, table in tables.items():
            theirs, expected = on_best_threads(functools.partial(peer, network, target, numbered(model, evidence)))
            np.testing.assert_allclose([found[key] for key in expected], list(expected.values()), atol=1e-9)
            table.compare(name, ours, theirs)
    return list(tables.values())


def their_shares(network, target, seen):
    return ConditionalShapValues(network, target, logit=True).compute((pd.Series(seen), False))


def shapley(cases):
    table = comparison(
        "Shapley values",
        PEER,
        "Each finding's exact share of the log odds, against `ConditionalShapValues`. The findings are leaves of one "
        "sampled case. The answers agree to 1e-7, and pyAgrum has the better of one thread and two.",
    )
    for name, n in cases:
        (model, network), target = networks(name), TARGETS[name]
        case = fx.sample(model, 1, seed=0).iloc[0]
        evidence = {key: case[key] for key in [key for key in model.names if not model.children(key)][:n]}
        explain = functools.partial(fx.explain, model, {target: case[target]}, evidence)
        ours, why = best_time(explain, budget=0.1), explain()
        theirs, shares = on_best_threads(functools.partial(their_shares, network, target, numbered(model, evidence)))
        expected = shares[model.states(target).index(case[target])]
        assert (why.exact, why.scale) == (True, "log odds")
        np.testing.assert_allclose(list(why.shares.values()), [expected[key] for key in why.shares], atol=1e-7)
        table.compare(f"{name}, {len(evidence)} findings", ours, theirs)
    return table


def run(quick: bool) -> list[Table]:
    with contextlib.ExitStack() as stack:
        stack.callback(gum.setNumberOfThreads, gum.getNumberOfThreads())
        return [*rankings(list(TARGETS)[: 1 if quick else None]), shapley(FINDINGS[: 1 if quick else None])]

"""Learning: EM, counting and Baum-Welch, each beside a peer on the same rows."""

import logging
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import factorix as fx
from factorix.arcs import grid_edges
from harness import SHARED, Table, best_time, comparison, duration, figure


def load(name):
    return fx.load(next((SHARED / "data/bn").glob(f"{name}.bif*")))


def sampled(model, rows, missing=0.0):
    frame = fx.sample(model, rows, seed=0)
    return frame.mask(np.random.default_rng(0).random(frame.shape) < missing) if missing else frame


def timed(work):
    start = time.perf_counter()
    answer = work()
    return time.perf_counter() - start, answer


def agrum_network(model):
    import pyagrum as gum

    network = gum.BayesNet()
    for name in model.topological_order():
        network.add(gum.LabelizedVariable(name, name, model.states(name)))
        for parent in reversed(model.parents(name)):
            network.addArc(parent, name)
        network.cpt(name).fillWith(model.cpd(name).values.ravel().tolist())
    return network


def em(quick):
    import pyagrum as gum

    rows = 1000 if quick else 10_000
    table = comparison(
        "One EM iteration",
        f"pyAgrum {gum.__version__}",
        "Alarm with 20% of cells missing, from the same start, with a pseudo-count of 1. Each side's time is a whole "
        "call that stops after one iteration, and so makes two passes over the rows; ours also reads the frame. Our "
        "tables reach at least the likelihood of pyAgrum's.",
    )
    truth = load("alarm")
    frame = sampled(truth, rows, 0.2)
    start = fx.fit(truth, frame[:50], prior=1, max_iter=1, tol=0).model
    initial = agrum_network(start)
    learner = gum.BNLearner(frame.astype(object).fillna("?"), initial, ["?"])
    learner.useSmoothingPrior(1)
    learner.useEMWithDiffCriterion(1e-12, 0)
    learner.EMsetMaxIter(1)
    theirs, learnt = timed(lambda: learner.learnParameters(initial))
    peer = start.copy()
    for name in peer.topological_order():
        order = [list(reversed(learnt.cpt(name).names)).index(v) for v in [*peer.parents(name), name]]
        peer.cpd(name).values[...] = learnt.cpt(name).toarray().transpose(order)

    def ours():
        return fx.fit(start, frame, prior=1, max_iter=1, tol=0)

    gap = ours().log_likelihood[-1] - fx.JunctionTree(peer).infer_batch(frame).log_z.sum()
    assert gap > -1e-3, gap
    table.compare(f"alarm, {rows:,} rows", best_time(ours), theirs)
    return table


def em_beside_batch(quick):
    table = Table(
        "An EM iteration beside a batch of queries",
        "The same rows, with 20% of cells missing, as an array of state numbers. The batch is all marginals through a "
        "planned junction tree. An iteration is a fifth of what five more add to a fit, with default acceleration.",
        ["Network", "Rows", "EM iteration", "infer_batch", "Ratio"],
    )
    names = ["asia", "alarm", "insurance", "hailfinder", "hepar2", "win95pts", "pathfinder", "water", "mildew"]
    sizes = [(name, 10_000) for name in names] + [("andes", 200), ("pigs", 200), ("mildew", 200)]
    for name, rows in sizes[: 5 if quick else None]:
        model = load(name)
        cells = np.column_stack([column.cat.codes for _, column in sampled(model, rows, 0.2).items()]).astype(np.int32)
        engine = fx.JunctionTree(model)
        engine.infer_batch(cells)
        batch = best_time(lambda: engine.infer_batch(cells))  # noqa: B023
        short, long = (best_time(lambda: fx.fit(model, cells, max_iter=n, tol=0)) for n in (1, 6))  # noqa: B023
        table.add(name, f"{rows:,}", duration((long - short) / 5), duration(batch), figure((long - short) / 5 / batch))
    return table


def counting(quick):
    import pgmpy
    from pgmpy.models import DiscreteBayesianNetwork

    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    rows = 200_000 if quick else 1_000_000
    table = comparison(
        "Counting",
        f"pgmpy {pgmpy.__version__}",
        "Maximum likelihood for alarm from a pandas DataFrame; the tables agree.",
    )
    model = load("alarm")
    frame = sampled(model, rows)
    codes = pd.DataFrame({name: column.cat.codes.astype(np.int64) for name, column in frame.items()})
    numbered = fx.fit(model.edges, codes).model
    forms = [("categories", model, frame), ("strings", model, frame.astype("str")), ("integers", numbered, codes)]
    for form, network, data in forms:
        with warnings.catch_warnings(action="ignore"):
            theirs, peer = min(
                (timed(lambda: DiscreteBayesianNetwork(model.edges).fit(data)) for _ in range(2)),  # noqa: B023
                key=lambda run: run[0],
            )
        fitted = fx.fit(network, data).model
        for cpd in peer.get_cpds():
            order = [*fitted.parents(cpd.variable), cpd.variable]
            picks = [[fitted.states(v).index(s) for s in cpd.state_names[v]] for v in order]
            expected = cpd.values.transpose([cpd.variables.index(v) for v in order])
            np.testing.assert_allclose(fitted.cpd(cpd.variable).values[np.ix_(*picks)], expected, atol=1e-9)
        table.compare(f"{rows:,} rows of {form}", best_time(lambda: fx.fit(network, data)), theirs)  # noqa: B023
    return table


def reading(quick):
    rows = 200_000 if quick else 1_000_000
    table = Table("Reading and counting", f"A fit of child to {rows:,} complete rows.", ["From", "Time"])
    model = load("child")
    frame = sampled(model, rows)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(text := Path(folder, "rows.csv"), index=False)
        frame.to_parquet(parquet := Path(folder, "rows.parquet"))
        forms = [("CSV", model, text), ("CSV, with arcs alone", model.edges, text), ("Parquet", model, parquet)]
        for form, start, data in forms:
            table.add(form, duration(best_time(lambda: fx.fit(start, data))))  # noqa: B023
    return table


def limits():
    """How long each kind of fit takes when it would need far longer than its limit."""
    table = Table(
        "Time limits of learning", "Each has `time_limit=0.5`, and may take 0.65 s.", ["Case", "Time", "Ends"]
    )
    alarm, andes = load("alarm"), load("andes")
    gappy, wide, many = sampled(alarm, 20_000, 0.3), sampled(andes, 5000, 0.3), sampled(andes, 50_000)
    grid = fx.MarkovNetwork.ising(grid_edges(14), 0.1, 0.0)
    spins = np.random.default_rng(0).integers(2, size=(5000, 196))
    coins = fx.HiddenMarkovModel(np.full((20, 20), 0.05), np.full((20, 4), 0.25))
    symbols = np.random.default_rng(0).integers(4, size=(200, 500))
    forever = {"tol": 0, "max_iter": 10**9, "time_limit": 0.5}
    cases = {
        "EM": lambda: fx.fit(alarm, gappy, **forever),
        "EM, one long E-step": lambda: fx.fit(andes, wide, **forever),
        "EM by BP": lambda: fx.fit(andes, wide, method="bp", **forever),
        "Baum-Welch": lambda: fx.fit(coins, symbols, **forever),
        "Markov network": lambda: fx.fit(grid, spins, **forever),
        "Pseudo-likelihood": lambda: fx.fit(grid, spins, objective="pseudo", **forever),
        "Tabu search": lambda: fx.learn_structure(many, time_limit=0.5),
        "Structural EM": lambda: fx.learn_structure(gappy, time_limit=0.5),
        "PC": lambda: fx.learn_structure(many, "pc", time_limit=0.5),
    }
    for case, work in cases.items():
        start, ends = time.perf_counter(), "with a model"
        try:
            with warnings.catch_warnings(action="ignore"):
                work()
        except fx.OutOfTime:
            ends = "`OutOfTime`"
        table.add(case, duration(time.perf_counter() - start), ends)
    return table


def baum_welch(quick):
    import hmmlearn
    from hmmlearn.hmm import CategoricalHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    table = comparison(
        "Baum-Welch",
        f"hmmlearn {hmmlearn.__version__}",
        'Five plain iterations from the same start, with `implementation="scaling"`; the tables agree.',
    )
    rng = np.random.default_rng(0)
    shapes = [
        (16, 20, [200] * 1000),
        (4, 6, rng.integers(5, 400, 1000).tolist()),
        (8, 20, [200_000]),
        (64, 50, [100] * 200),
    ]
    for states, symbols, lengths in shapes[: 2 if quick else None]:
        tables = [
            rng.dirichlet(np.ones(width), rows) for width, rows in [(states, ()), (states, states), (symbols, states)]
        ]
        cells = rng.integers(symbols, size=sum(lengths))
        sequences = np.split(cells, np.cumsum(lengths)[:-1])
        peer = CategoricalHMM(
            states, n_features=symbols, n_iter=5, tol=-np.inf, init_params="", implementation="scaling"
        )
        peer.startprob_, peer.transmat_, peer.emissionprob_ = (each.copy() for each in tables)
        theirs, _ = timed(lambda: peer.fit(cells[:, None], lengths))  # noqa: B023

        def ours(tables=tables, sequences=sequences):
            return fx.fit(fx.HiddenMarkovModel(*tables[1:], tables[0]), sequences, max_iter=5, tol=0, accelerate=False)

        np.testing.assert_allclose(ours().model.transition, peer.transmat_, atol=1e-9)
        case = f"{states} states, {symbols} symbols, {len(lengths):,} x about {sum(lengths) // len(lengths):,}"
        table.compare(case, best_time(ours), theirs)
    return table


def run(quick):
    return [
        em(quick),
        em_beside_batch(quick),
        counting(quick),
        reading(quick),
        limits(),
        baum_welch(quick),
    ]

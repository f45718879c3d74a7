"""Whether every method keeps `time_limit` and `memory_limit`. It needs Linux, for the peak of a process's memory.

To try some methods alone, or "fit", run ``python -m suites.limits METHOD...`` in this folder's parent.
"""

import itertools
import multiprocessing
import re
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

import factorix as fx
from factorix import generators
from harness import Table

SECONDS = 0.25
ALLOWED_SECONDS = 1.2 * SECONDS + 0.05
PATIENCE = 2.0  # a run that is still going after this long is ended
MEMORY = 20e6
WORKING_BYTES = 100  # for each state, each variable of a scope and each stored number of the model
OUTCOMES = {"TooLarge": "large", "OutOfTime": "time"}
# Options that make a method's steps as large as they can be.
VARIANTS = {"gbp": ["gbp[regions=join_graph,max_entries=2e7]"], "lc": ["lc[cavity=pair]"], "mr": ["mr[updates=linear]"]}


def glass(edges: np.ndarray) -> fx.FactorGraph:
    random = np.random.default_rng(0)
    unary = np.exp(random.normal(0, 0.3, (edges.max() + 1, 2)))
    return fx.FactorGraph.pairwise(unary, edges, np.exp(random.normal(0, 1, (len(edges), 1, 1)) * [[1, -1], [-1, 1]]))


def image() -> fx.FactorGraph:
    unary = np.random.default_rng(0).random((100, 100, 64))
    return fx.MarkovNetwork.grid(unary, "linear", pairwise_weight=0.2, cap=8)


def formula() -> fx.FactorGraph:
    random, factors = np.random.default_rng(0), []
    for _ in range(12000):
        table = np.ones((2, 2, 2))
        table[tuple(random.integers(0, 2, 3))] = 0
        factors.append(fx.Factor([fx.Var(int(i), 2) for i in random.choice(3000, 3, replace=False)], table))
    return fx.FactorGraph(factors)


def network(side: int) -> fx.BayesianNetwork:
    random, tables, parents = np.random.default_rng(0), {}, {}
    for i, j in itertools.product(range(side), repeat=2):
        above = parents[f"{i},{j}"] = [f"{a},{b}" for a, b in ((i - 1, j), (i, j - 1)) if min(a, b) >= 0]
        tables[f"{i},{j}"] = random.dirichlet([1, 1], [2] * len(above))
    return fx.BayesianNetwork(tables, parents)


MODELS = {
    "30²": cache(lambda: glass(generators.grid_edges(30))),
    "250²": cache(lambda: glass(generators.grid_edges(250))),
    "1000²": cache(lambda: glass(generators.grid_edges(1000))),
    "degree 16": cache(lambda: glass(generators.regular_edges(200, 16))),
    "K24": cache(lambda: glass(generators.regular_edges(24, 23))),
    "image": cache(image),
    "3-SAT": cache(formula),
}


def status_bytes(field: str) -> float:
    return 1024 * float(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(work: Callable[[], object]) -> tuple[float, float, str]:
    """Return the seconds, the bytes added at the peak, and the name of any error, from a process of its own."""

    def child() -> None:
        warnings.simplefilter("ignore")
        before, start, error = status_bytes("VmRSS"), time.perf_counter(), ""
        try:
            kept = work()  # noqa: F841 - freeing the answer is not the run's time
        except fx.FactorixError as refusal:
            error = type(refusal).__name__
        sender.send((time.perf_counter() - start, status_bytes("VmHWM") - before, error))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=child)
    process.start()
    found = receiver.recv() if receiver.poll(PATIENCE) else (np.inf, np.nan, "")
    process.kill()
    process.join()
    return found


def cell(text: str, kept: bool, error: str) -> str:
    if error and error not in OUTCOMES:
        return "-" if error == "Unsupported" else error
    return (text if kept else f"**{text}**") + (f" ({OUTCOMES[error]})" if error else "")


def timed(work: Callable[..., object]) -> str:
    seconds, _, error = measure(partial(work, time_limit=SECONDS))
    return cell(f"{seconds:.2f}" if seconds < np.inf else f"over {PATIENCE:g}", seconds <= ALLOWED_SECONDS, error)


def weighed(model: fx.FactorGraph, work: Callable[..., object]) -> str:
    arrays = model._core.to_arrays()
    size = sum(np.size(array) for array in arrays.values()) + sum(var.states for var in model.vars)
    _, peak, error = measure(partial(work, time_limit=SECONDS, memory_limit=MEMORY))
    return cell(f"{peak / 1e6:.0f}", peak <= MEMORY + WORKING_BYTES * size, error)


def batch(verb: str, model: fx.FactorGraph, rows: np.ndarray, method: str, **options: float) -> object:
    return getattr(fx.Engine(model, method, **options), verb)(rows)


def with_gaps(model: fx.FactorGraph, count: int, share: float) -> np.ndarray:
    random = np.random.default_rng(0)
    rows = random.integers(0, 2, (count, len(model.vars)))
    return np.where(random.random(rows.shape) < share, -1, rows)


def fits() -> Table:
    table = Table("Fits under a time limit", f"Seconds under the same limit of {SECONDS} s.", ["Fit", "Seconds"])
    random, narrow, wide, grid = np.random.default_rng(0), network(8), network(30), MODELS["30²"]()
    chain = fx.HiddenMarkovModel(*(random.dirichlet(np.ones(32), shape) for shape in (32, 32)))
    cases = {
        "EM, exact, 20,000 rows": partial(fx.fit, narrow, with_gaps(narrow, 20000, 0.5)),
        "EM, too wide to be exact, 500 rows": partial(fx.fit, wide, with_gaps(wide, 500, 0.9)),
        "Baum-Welch, a million steps": partial(fx.fit, chain, random.integers(0, 32, (1000, 1000))),
        "Markov network, 30² grid": partial(fx.fit, grid, with_gaps(grid, 500, 0)),
        "The same by pseudo-likelihood": partial(fx.fit, grid, with_gaps(grid, 2000, 0), objective="pseudo"),
        "Structure, 300 columns": partial(fx.learn_structure, random.integers(0, 3, (5000, 300))),
    }
    for name, work in cases.items():
        table.add(name, timed(work))
    return table


def run(quick: bool, chosen: list[str] | None = None) -> list[Table]:
    names = [name for name in fx.methods() if not chosen or name in chosen]
    methods = [method for name in names for method in [name, *VARIANTS.get(name, [])]]
    models = {name: make() for name, make in MODELS.items() if names and (not quick or name == "30²")}
    legend = (
        "Bold is past the allowance. A dash is a question that the method does not take; (large) and (time) mark a "
        "refusal by `TooLarge` and by `OutOfTime`."
    )
    about = (
        f"Seconds of one call with `time_limit={SECONDS}`, which allows {ALLOWED_SECONDS:.2f}. The models are spin "
        "glasses on grids, on a regular graph of 200 variables and on a complete one, a 100² image with 64 labels, "
        f"and a formula of 3,000 variables. A batch is 2,000 rows on the smallest grid, with planning. {legend}"
    )
    tables = []
    for title, verb, many in ("Marginals", fx.infer, "infer_batch"), ("MAP", fx.most_probable, "most_probable_batch"):
        table = Table(f"{title} under a time limit", about, ["Method", *models, "Batch"])
        print(table.title, *table.header, sep="  ")
        for method in methods:
            small = models["30²"]
            if measure(partial(verb, glass(generators.grid_edges(2)), method=method))[2] != "Unsupported":
                single = [timed(partial(verb, model, method=method)) for model in models.values()]
                table.add(
                    f"`{method}`", *single, timed(partial(batch, many, small, with_gaps(small, 2000, 0.98), method))
                )
        tables.append(table)
        about = "The same for the most probable assignment."

    smaller = {name: model for name, model in models.items() if name in ("30²", "degree 16", "K24", "image")}
    table = Table(
        "Memory under a limit",
        f"Megabytes that a call adds at its peak, for marginals or else the MAP, with a `memory_limit` of "
        f"{MEMORY / 1e6:.0f} MB. Beyond it, {WORKING_BYTES} bytes are allowed for each number in the model.",
        ["Method", *smaller],
    )
    print(table.title, *table.header, sep="  ")
    for method in methods:
        verb = fx.infer if any(row[0] == f"`{method}`" for row in tables[0].rows) else fx.most_probable
        table.add(f"`{method}`", *(weighed(model, partial(verb, model, method=method)) for model in smaller.values()))
    return [*tables, table, *([fits()] if not chosen or "fit" in chosen else [])]


if __name__ == "__main__":
    run(False, sys.argv[1:])

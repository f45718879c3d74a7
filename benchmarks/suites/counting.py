"""Model counting against Ganak."""

import importlib.metadata
import math
import multiprocessing
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyganak

import factorix as fx
from harness import SHARED, Table, best_time, comparison, duration

PATIENCE = 15.0
Clauses = list[list[int]]


def clauses_of(model: fx.FactorGraph) -> Clauses:
    return [
        [(var.label + 1) * (-1 if state else 1) for var, state in zip(factor.vars, zero)]
        for factor in model.factors
        for zero in np.argwhere(factor.values == 0).tolist()
    ]


def random_3sat(random: np.random.Generator, count: int, ratio: float) -> Clauses:
    picks = (random.choice(count, 3, replace=False) + 1 for _ in range(int(ratio * count)))
    return [(pick * random.choice([-1, 1], 3)).tolist() for pick in picks]


def latin_squares(side: int) -> Clauses:
    cells, clauses = np.arange(1, side**3 + 1).reshape(side, side, side), []
    for axis in range(3):
        for line in np.moveaxis(cells, axis, -1).reshape(-1, side).tolist():
            clauses += [line, *([-a, -b] for a in line for b in line if a < b)]
    return clauses


def circuit(random: np.random.Generator, inputs: int, gates: int) -> Clauses:
    """AND and XOR gates over earlier wires, with a few clauses on the last ones."""
    clauses = []
    for out in range(inputs + 1, inputs + gates + 1):
        a, b = ((random.choice(out - 1, 2, replace=False) + 1) * random.choice([-1, 1], 2)).tolist()
        xor = [[-out, a, b], [-out, -a, -b], [out, -a, b], [out, a, -b]]
        clauses += xor if out % 4 == 0 else [[-out, a], [-out, b], [out, -a, -b]]
    return clauses + np.arange(inputs + gates - 23, inputs + gates + 1).reshape(4, 6).tolist()


def published() -> Iterator[tuple[str, Clauses]]:
    for path in sorted((SHARED / "data/uai/SAT").glob("*.PR")):
        plain = path.with_suffix("")
        yield path.name.partition(".cnf")[0], clauses_of(fx.load(plain if plain.exists() else f"{plain}.gz"))


def generated() -> Iterator[tuple[str, Clauses]]:
    random = np.random.default_rng(7)
    yield "3-SAT, 60 variables, 150 clauses", random_3sat(random, 60, 2.5)
    yield "3-SAT, 130 variables, 533 clauses", random_3sat(random, 130, 4.1)
    yield "Latin squares of side 5", latin_squares(5)
    yield "Circuit, 22 inputs, 400 gates", circuit(random, 22, 400)


def ours(clauses: Clauses, **options: object) -> float:
    variables = [fx.Var(v, 2) for v in range(max(abs(literal) for clause in clauses for literal in clause) + 1)]
    factors = [fx.Factor.clause([variables[abs(literal)] for literal in clause], clause) for clause in clauses]
    result = fx.infer(fx.FactorGraph(factors, variables[1:]), **options)
    return result.log_z if result.exact else math.nan


def ganak(clauses: Clauses) -> float:
    counter = pyganak.Counter()
    counter.add_clauses(clauses)
    return math.log(counter.count())


def patiently(work: Callable[[], float]) -> tuple[float, float]:
    """Return the seconds and the answer, from a process that is ended if it takes too long."""

    def child() -> None:
        start, answer = time.perf_counter(), work()
        seconds = time.perf_counter() - start
        sender.send((min(seconds, best_time(work, 0.1)) if seconds < 0.1 else seconds, answer))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=child)
    process.start()
    found = receiver.recv() if receiver.poll(PATIENCE) else (PATIENCE, math.nan)
    process.kill()
    process.join()
    return found


def run(quick: bool) -> list[Table]:
    warnings.simplefilter("ignore", fx.ConvergenceWarning)
    peer = f"pyganak {importlib.metadata.version('pyganak')}"
    how = (
        "From a list of clauses to the exact log Z by `fx.infer(model, query=[])`, with building the model. The counts "
        f"agree. The peer is stopped after {PATIENCE:g} s, which then stands for its time."
    )
    marginals = Table(
        "All marginals of a formula",
        'The same with `method="compile"` and no query, which the peer cannot answer.',
        ["Case", "Time"],
    )
    tables = []
    for title, cases in ("Counting the UAI 2014 formulas", published()), ("Counting other formulas", generated()):
        table = comparison(title, peer, how)
        for name, clauses in list(cases)[: 2 if quick else None]:
            seconds, answer = patiently(partial(ours, clauses, query=[]))
            theirs, count = patiently(partial(ganak, clauses))
            assert math.isfinite(answer), f"{name} was not counted exactly"
            assert math.isnan(count) or math.isclose(answer, count, abs_tol=1e-9), (name, answer, count)
            table.compare(name, seconds, theirs)
            seconds, answer = patiently(partial(ours, clauses, method="compile"))
            marginals.add(name, duration(seconds) if math.isfinite(answer) else f"over {PATIENCE:g} s")
        tables.append(table)
    return [*tables, marginals]

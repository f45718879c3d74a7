"""What exact inference does with memory, threads and larger models."""

from functools import partial
from importlib.metadata import version

import numpy as np

import factorix as fx
from exact_peers import agree, all_marginals, problem, time_and_peak
from harness import Table, best_time, duration, figure, workloads


def megabytes(count: float) -> str:
    return f"{figure(count / 1e6)} MB"


def memory(names: list[str]) -> Table:
    table = Table(
        "Memory of a first query",
        "The growth of a new process's peak resident memory. pyAgrum's is the less of its two engines, on one thread; "
        "it is not run on `link` and `munin1`, where it takes many gigabytes.",
        ["Network", "Time", "Factorix", f"pyAgrum {version('pyagrum')}"],
    )
    for name in names:
        seconds, peak = time_and_peak(name)
        theirs = "" if name in {"link", "munin1"} else megabytes(min(time_and_peak(name, k)[1] for k in [0, 2]))
        table.add(name, duration(seconds), megabytes(peak), theirs)
    return table


def budgets(names: list[str]) -> Table:
    table = Table(
        "Under a memory limit",
        "All marginals with no limit, and with `memory_limit` at an eighth of the peak that this took. Each runs in a "
        "new process, planning included.",
        ["Model", "Peak", "Time", "Limit", "Peak under it", "Time under it", "Slowdown"],
    )
    for name in names:
        seconds, peak = time_and_peak(name)
        limit = int(peak / 8)
        agree(all_marginals(*problem(name), memory_limit=limit), all_marginals(*problem(name)))
        slow, low = time_and_peak(name, memory_limit=limit)
        cells = [megabytes(peak), duration(seconds), megabytes(limit), megabytes(low), duration(slow)]
        table.add(name, *cells, figure(slow / seconds))
    return table


def threads(names: list[str]) -> Table:
    table = Table(
        "Two threads against one",
        "A run on a plan that is already made, and a batch of 20,000 rows with one variable observed.",
        ["Job", "One thread", "Two", "Gain"],
    )

    def compare(job: str, work: object) -> None:
        one, two = (best_time(work(count), 0.3) for count in [1, 2])
        table.add(job, duration(one), duration(two), figure(one / two))

    for name in names:
        model, evidence = problem(name)
        compare(name, lambda count, m=model, e=evidence: partial(fx.JunctionTree(m, threads=count).infer, e))
    for name in ["insurance", "pathfinder"]:
        model = problem(name)[0]
        data = np.full((20_000, len(model.vars)), -1, np.int32)
        data[:, -1] = np.arange(len(data)) % 2
        compare(
            f"{name}, batch", lambda count, m=model, d=data: partial(fx.JunctionTree(m, threads=count).infer_batch, d)
        )
    return table


def strip(length: int, width: int) -> fx.FactorGraph:
    index = np.arange(length * width).reshape(length, width)
    edges = np.concatenate([np.stack([a[:, :-1].ravel(), a[:, 1:].ravel()], axis=1) for a in [index, index.T]])
    return fx.FactorGraph.pairwise(*workloads().ising(edges, 0.4, 0))


def star(children: int) -> fx.FactorGraph:
    edges = np.stack([np.zeros(children, int), np.arange(1, children + 1)], axis=1)
    return fx.FactorGraph.pairwise(*workloads().ising(edges, 0.01, 0))


def scaling(sizes: list[int]) -> Table:
    table = Table(
        "Ten times the model",
        "All marginals of binary models, planning included, and the time to refuse a square grid.",
        ["Model", *(f"{size:,} variables" for size in sizes)],
    )
    shapes = {"Chain": partial(strip, width=1), "Star": star, "Strip of width 10": lambda n: strip(n // 10, 10)}
    for name, make in shapes.items():
        table.add(name, *(duration(best_time(partial(all_marginals, make(size), {}), least=2)) for size in sizes))

    def refuse(model: fx.FactorGraph) -> None:
        try:
            all_marginals(model, {})
        except fx.TooLarge:
            return
        raise AssertionError("a grid of this size cannot fit")

    grids = [strip(side, side) for side in (round(size**0.5) for size in sizes)]
    table.add("Square grid, refused", *(duration(best_time(partial(refuse, grid), least=1)) for grid in grids))
    return table


def bandwidth() -> Table:
    table = Table(
        "Contraction against memory bandwidth",
        "`Factor.marginal` sums 25 binary variables (268 MB) onto a few. The yardstick reads the same table with "
        "numpy's `max`, half of it on each of two threads.",
        ["Variables kept", "Time", "GB/s", "Share of the yardstick"],
    )
    from concurrent.futures import ThreadPoolExecutor

    variables = [fx.Var(i, 2) for i in range(25)]
    factor = fx.Factor(variables[::-1], np.random.default_rng(0).random([2] * 25))
    with ThreadPoolExecutor(2) as pool:
        reading = best_time(lambda: list(pool.map(np.max, factor.flat.reshape(2, -1))))
    table.add("(yardstick)", duration(reading), figure(factor.flat.nbytes / reading / 1e9), "")
    for name, kept in {
        "The 8 fastest": variables[:8],
        "The 8 slowest": variables[-8:],
        "Every third": variables[::3],
    }.items():
        summed = tuple(24 - var.label for var in variables if var not in kept)
        found = factor.marginal(*kept[::-1]).values
        np.testing.assert_allclose(found / found.sum(), factor.values.sum(axis=summed) / factor.flat.sum())
        seconds = best_time(partial(factor.marginal, *kept))
        table.add(name, duration(seconds), figure(factor.flat.nbytes / seconds / 1e9), f"{reading / seconds:.0%}")
    return table


def run(quick: bool) -> list[Table]:
    networks = ["link", "munin1", "andes", "pigs", "pathfinder", "mildew", "diabetes", "water", "barley", "munin4"]
    return [
        memory(networks[: 3 if quick else None]),
        budgets(["link", "munin1", "Grids_15", "linkage_14"]),
        threads(["alarm", "barley", "munin1", "linkage_14", "Grids_15"]),
        scaling([10_000, 100_000] if quick else [10_000, 100_000, 1_000_000]),
        bandwidth(),
    ]

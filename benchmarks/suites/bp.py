"""Belief propagation beside PGMax, and its threads, scaling, memory traffic, structured factors and batches."""

import importlib.metadata
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import factorix as fx
from harness import SHARED, Table, best_time, comparison, duration, figure, workloads

SWEEPS = 20


def models(quick):
    """Yield named pairwise models, one at a time since some are large."""
    w = workloads()
    for side in [32, 200] + [1000] * (not quick):
        yield f"binary grid, {side}x{side}", w.WORKLOADS[f"grid{side}"]()
    for n in [1000] + [100_000, 1_000_000] * (not quick):
        yield f"binary random graph, {n:,} variables", w.ising(w.random_edges(n, 6), 0.5, 6)
    for states, side in [(3, 32), (16, 32)] if quick else [(3, 32), (3, 200), (5, 32), (8, 64), (16, 64), (64, 32)]:
        yield f"{states} states, {side}x{side}", w.dense(w.grid_edges(side), states, 8)


def sweep_time(graph, **options):
    """The time of one sweep: the difference between a long run and a short one, so without start and finish."""
    short, long = (best_time(fx.BP(graph, tol=0, max_iter=n, **options).infer, least=5) for n in (5, 5 + 2 * SWEEPS))
    return (long - short) / (2 * SWEEPS)


def time_pgmax(model):
    sys.path.insert(0, str(SHARED))
    import jax
    from pgmax_peer import measure

    jax.config.update("jax_enable_x64", True)
    return measure(model, SWEEPS)


def from_arrays(model):
    return fx.BP(fx.FactorGraph.pairwise(*model)).infer()


def beside_pgmax(quick):
    peer = f"PGMax {importlib.metadata.version('pgmax')}"
    sweeps = comparison(
        "One BP sweep",
        peer,
        f"Every message once, in float64, without planning or compiling. After {SWEEPS} sweeps of the parallel "
        "schedule the marginals agree to 1e-9. The time is that of the default schedule, with its convergence test.",
    )
    whole = comparison(
        "BP from arrays to converged marginals",
        peer,
        "Building the model, planning, and sweeping to a tolerance of 1e-9. PGMax has no stopping test: its time is "
        "building and compiling, plus its time for a sweep multiplied by the sweeps that its schedule needs.",
    )
    for name, model in models(quick):
        times, theirs = time_pgmax(model)
        graph = fx.FactorGraph.pairwise(*model)
        ours = fx.BP(graph, schedule="parallel", tol=0, max_iter=SWEEPS).infer()
        np.testing.assert_allclose(ours.to_numpy(), theirs, atol=1e-9, rtol=0)
        sweeps.compare(name, sweep_time(graph), times["sweep"])

        flooded, coloured = fx.BP(graph, schedule="parallel").infer(), from_arrays(model)
        assert flooded.converged
        assert coloured.converged
        np.testing.assert_allclose(coloured.to_numpy(), flooded.to_numpy(), atol=1e-6)
        seconds = best_time(lambda model=model: from_arrays(model).to_numpy())
        whole.compare(name, seconds, times["build"] + times["compile"] + flooded.iterations * times["sweep"])
    return [sweeps, whole]


def memory_bandwidth():
    """Bytes a second that two threads read from arrays far larger than any cache."""
    halves = [np.ones(40_000_000), np.ones(40_000_000)]
    with ThreadPoolExecutor(2) as pool:
        return 2 * halves[0].nbytes / best_time(lambda: list(pool.map(np.max, halves)))


def threads_and_traffic(quick):
    w, bandwidth = workloads(), memory_bandwidth()
    table = Table(
        "BP: threads, scaling and memory traffic",
        "One sweep over a grid. Traffic counts each table and index read once, and each message read and written; "
        f"it leaves out the beliefs. Two threads read main memory at {figure(bandwidth / 1e9)} GB/s here, and a model "
        "that fits in a cache can exceed that.",
        ["Model", "One thread", "Two threads", "Gain", "For each edge", "Traffic", "float32"],
    )
    sizes = [(2, 32), (2, 100), (2, 316), (2, 1000), (4, 316), (16, 200), (64, 64)]
    for states, side in sizes[:3] if quick else sizes:
        edges = w.grid_edges(side)
        graph = fx.FactorGraph.pairwise(*(w.ising(edges, 0.4, 1) if states == 2 else w.dense(edges, states, 1)))
        one, two = sweep_time(graph, threads=1), sweep_time(graph, threads=2)
        numbers = 1 + 4 if states == 2 else states**2 + 4 * states
        table.add(
            f"{states} states, {side}x{side}",
            duration(one),
            duration(two),
            f"{figure(one / two)}x",
            f"{figure(two / len(edges) * 1e9)} ns",
            f"{figure((8 * numbers + 8) * len(edges) / two / 1e9)} GB/s",
            duration(sweep_time(graph, threads=2, dtype="float32")),
        )
    return table


def peak_memory():
    script = (
        "import re, factorix as fx, workloads\n"
        "arrays = workloads.WORKLOADS['grid1000']()\n"
        "result = fx.BP(fx.FactorGraph.pairwise(*arrays)).infer()\n"
        "assert result.log_z > 0 and result.to_numpy().size\n"
        "print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    kilobytes = int(subprocess.run([sys.executable, "-c", script], cwd=SHARED, check=True, capture_output=True).stdout)
    table = Table("BP: memory", "The peak of the whole process, with the caller's own arrays kept.", ["Model", "Peak"])
    table.add("binary grid, 1000x1000", f"{figure(kilobytes * 1024 / 1e6)} MB")
    return table


def structured_factors():
    table = Table(
        "BP: shared and structured tables",
        "One sweep over a 32x32 grid of 64 states, beside the same model with a full table on each edge.",
        ["Table", "Sweep", "Full tables"],
    )
    edges, pair = workloads().grid_edges(32), [fx.Var(0, 64), fx.Var(1, 64)]
    random = np.random.default_rng(0)
    unary = random.uniform(0.1, 1, (32 * 32, 64))
    for name, factor in {
        "shared": fx.Factor(pair, random.uniform(0.1, 1, (64, 64))),
        "Potts": fx.Factor.potts(pair, 3),
        "truncated linear, cap 20": fx.Factor.truncated_linear(pair, 0.1, 20),
        "truncated quadratic, cap 25": fx.Factor.truncated_quadratic(pair, 0.1, 25),
    }.items():
        graphs = [
            fx.FactorGraph.pairwise(unary, edges, t) for t in (factor, np.tile(factor.values, (len(edges), 1, 1)))
        ]
        np.testing.assert_allclose(*(fx.BP(graph, max_iter=5).infer().to_numpy() for graph in graphs), atol=1e-9)
        table.add(name, *(duration(sweep_time(graph)) for graph in graphs))
    return table


def batches():
    table = Table(
        "BP: batches",
        "2,000 sampled rows with a fifth of the variables observed, beside one call for each row; the time for a row.",
        ["Network", "Batch", "One by one"],
    )
    for name in ["alarm", "hepar2", "win95pts"]:
        network = fx.load(SHARED / "data" / "bn" / f"{name}.bif")
        rows = fx.sample(network, 2000, seed=0)
        rows = rows.mask(np.random.default_rng(0).random(rows.shape) > 0.2)
        cases = [row.dropna().to_dict() for _, row in rows.iterrows()]
        engine = fx.BP(network, max_iter=200)
        batch = engine.infer_batch(rows)
        alone = np.array([engine.infer(case).log_z for case in cases])
        np.testing.assert_allclose(batch.log_z[batch.converged_rows], alone[batch.converged_rows], atol=1e-6)
        in_turn = best_time(lambda engine=engine, cases=cases: [engine.infer(case).log_z for case in cases])
        table.add(
            name, duration(best_time(partial(engine.infer_batch, rows)) / len(rows)), duration(in_turn / len(rows))
        )
    return table


def run(quick):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fx.ConvergenceWarning)
        return [*beside_pgmax(quick), threads_and_traffic(quick), peak_memory(), structured_factors(), batches()]

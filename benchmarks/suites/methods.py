"""libDAI's methods against its recorded times, and each method's error against its time."""

import json
import warnings
from functools import partial

import numpy as np

import factorix as fx
from harness import SHARED, Table, best_time, comparison, duration, figure, workloads

# libDAI on grid10, for methods that have no recorded fixed point, on a machine whose yardstick took 0.1 s.
OTHER_SECONDS = {
    "MF": ("MF[tol=1e-9,maxiter=10000]", 0.052),
    "TRWBP, 100 trees": ("TRWBP[updates=SEQFIX,tol=1e-9,logdomain=0,nrtrees=100]", 0.027),
}
GIBBS_UPDATES_A_SECOND = 1.7e6
CHOICES = ["mf", "bp", "trwbp", "treeep", "gbp", "gbp[regions=join_graph,max_entries=256]", "mr", "lc", "cbp", "gibbs"]


def pairwise(name: str) -> fx.FactorGraph:
    return fx.FactorGraph.pairwise(*workloads().WORKLOADS[name]())


def fixed_points(yardstick: float, budget: float) -> Table:
    table = comparison(
        "libDAI's methods",
        "libDAI (estimate)",
        "Planning and a run to the fixed point, called from Python with libDAI's own option string. The marginals "
        "agree with its recorded ones to 1e-5; it recorded none for MF and TRWBP. libDAI is in no package registry, so "
        "its times are estimates: recorded multiples of a fixed scalar loop, times that loop's time here.",
    )
    for name, records in json.loads((SHARED / "reference" / "methods.json").read_text()).items():
        graph = pairwise(name)
        for alias, record in records.items():
            work = partial(fx.infer, graph, method=record["method"])
            np.testing.assert_allclose(work().to_numpy(), list(record["marginals"].values()), atol=1e-5, err_msg=alias)
            table.compare(f"{alias} on {name}", best_time(work, budget), record["yardsticks"] * yardstick)
    for label, (method, seconds) in OTHER_SECONDS.items():
        work = partial(fx.infer, pairwise("grid10"), method=method)
        table.compare(f"{label} on grid10", best_time(work, budget), seconds / 0.1 * yardstick)
    return table


def gibbs_rates(yardstick: float, budget: float) -> Table:
    table = Table(
        "Gibbs sampling",
        "Single-variable updates a second over 32 chains, with planning and the convergence test. libDAI's rate was "
        "recorded on grid10 only, and is scaled like its times.",
        ["Model", "Sweeps", "Million updates a second", "On one thread", "Ratio to libDAI (estimate)"],
    )
    for name, sweeps in [("grid10", 10000), ("random100", 10000), ("dense4", 10000), ("grid200", 200), ("dense16", 20)]:
        graph = pairwise(name)
        engines = [fx.Gibbs(graph, max_iter=sweeps, threads=threads) for threads in (0, 1)]
        rates = [32 * sweeps * len(graph.vars) / best_time(engine.infer, budget) for engine in engines]
        ratio = f"{figure(rates[0] / (GIBBS_UPDATES_A_SECOND * 0.1 / yardstick))}x" if name == "grid10" else ""
        table.add(name, sweeps, *(figure(rate / 1e6) for rate in rates), ratio)
    return table


def scaling(quick: bool) -> Table:
    table = Table(
        "Approximations on larger grids",
        "Planning and a run with the default options; `gbp` takes the squares as its regions on the binary grids.",
        ["Model", "Method", "Time", "Iterations", "Converged"],
    )
    for name in ["grid32"] if quick else ["grid32", "grid200", "dense16"]:
        graph = pairwise(name)
        for method in ["mf", "treeep", "gbp"]:
            work = partial(fx.infer, graph, method=method)
            result = work()
            outcome = result.iterations, "yes" if result.converged else "no"
            table.add(name, f"`{method}`", duration(best_time(work, least=1)), *outcome)
    return table


def accuracy() -> Table:
    source = workloads()
    models = {name: pairwise(name) for name in ["grid10", "random100", "dense4"]}
    models["grid10, couplings x3"] = fx.FactorGraph.pairwise(*source.ising(source.grid_edges(10), 1.2, 11))
    for name in ["alarm", "hailfinder", "pigs"]:
        network = fx.load(SHARED / "data" / "bn" / f"{name}.bif")
        leaves = [v for v in network.names if not network.children(v)]
        states = fx.most_probable(network, method="jtree").assignment
        models[name] = network.clamp({leaf: states[leaf] for leaf in leaves[::5]})
    table = Table(
        "Error against time",
        "The largest total variation distance of a marginal from the exact one, and the time of one call, by "
        "`fx.compare` with default options and a limit of 1 s. The networks have a fifth of their leaves observed. A "
        "dagger marks a run that did not converge, and a dash a method that refused the model or ran out of time.",
        ["Method", *models],
    )
    columns = [fx.compare(graph, CHOICES, time_limit=1, memory_limit="1GB") for graph in models.values()]
    for method, *trials in zip(CHOICES, *columns):
        cells = [
            "-" if t.failure else f"{t.max_error:.1e}{'' if t.converged else '†'} in {duration(t.seconds)}"
            for t in trials
        ]
        table.add(f"`{method}`", *cells)
    return table


def run(quick: bool) -> list[Table]:
    yardstick, budget = workloads().yardstick(), 0.05 if quick else 0.3
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fx.ConvergenceWarning)
        return [fixed_points(yardstick, budget), gibbs_rates(yardstick, budget), scaling(quick), accuracy()]

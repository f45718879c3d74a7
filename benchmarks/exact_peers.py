"""pyAgrum and Compiled Knowledge, and the public models, for the suites on exact inference."""

import functools
import gzip
import json
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import factorix as fx
from harness import SHARED


@functools.cache
def problem(name: str) -> tuple[fx.FactorGraph, dict]:
    """Return a network with a fifth of its leaves observed, or a competition instance with its evidence."""
    if "_" in name:
        path = instance_path(name)
        model = fx.load(path if path.exists() else f"{path}.gz")
        return model, fx.load_evidence(f"{path}.evid", model)
    cases = json.loads(gzip.decompress((SHARED / f"reference/bn/{name}.json.gz").read_bytes()))
    return fx.load(next((SHARED / "data/bn").glob(f"{name}.bif*"))), cases[1]["evidence"]


def instance_path(name: str) -> Path:
    return SHARED / "data/uai" / name.split("_")[0] / f"{name}.uai"


def all_marginals(model: fx.FactorGraph, evidence: dict, **options: object) -> np.ndarray:
    return fx.infer(model, evidence, method="jtree", **options).to_numpy()


def agree(ours: np.ndarray, theirs: list, tolerance: float = 1e-9) -> None:
    for row, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(row[: len(expected)], expected, atol=tolerance)


def agrum_queries(name: str) -> list[Callable[[], list]]:
    """Return a first query under each of pyAgrum's settings, on a network built from our float64 tables."""
    import pyagrum as gum

    model, evidence = problem(name)
    network, number = gum.BayesNet(), {key: i for i, key in enumerate(model.names)}
    for i, var in enumerate(model.vars):
        network.add(gum.RangeVariable(f"v{i}", "", 0, var.states - 1))
    for key, i in number.items():
        for parent in reversed(model.parents(key)):
            network.addArc(number[parent], i)
        network.cpt(i).fillWith(model.factors[i].values.ravel().tolist())
    seen = {number[key]: model.states(key).index(state) for key, state in evidence.items()}

    def query(kind: type, threads: int) -> list:
        engine = kind(network)
        engine.setNumberOfThreads(threads)
        engine.setEvidence(seen)
        engine.makeInference()
        return [engine, [engine.posterior(i) for i in range(len(number))]]

    kinds = [gum.LazyPropagation, gum.ShaferShenoyInference]
    return [functools.partial(query, kind, threads) for kind in kinds for threads in [1, 2]]


def compiled(name: str) -> tuple[fx.FactorGraph, list, object]:
    """Return Compiled Knowledge's own copy of a network as our model, its variables, and its compiled program."""
    from ck import example
    from ck.pgm_circuit.marginals_program import MarginalsProgram
    from ck.pgm_compiler import DEFAULT_PGM_COMPILER

    network = getattr(example, name.capitalize())()
    variables = [fx.Var(rv.idx, len(rv)) for rv in network.rvs]
    factors = []
    for factor in network.factors:
        table = np.zeros(factor.shape)
        for key, _, value in factor.function.keys_with_param:
            table[key] = value
        factors.append(fx.Factor([variables[rv.idx] for rv in factor.rvs], table))
    return fx.FactorGraph(factors), list(network.rvs), MarginalsProgram(DEFAULT_PGM_COMPILER(network))


def _kilobytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def _measure(name: str, peer_setting: int | None, options: dict) -> tuple[float, float]:
    model, evidence = problem(name)
    if peer_setting is None:
        all_marginals(*problem("insurance"))  # brings the code into memory
        work = functools.partial(all_marginals, model, evidence, **options)
    else:
        agrum_queries("insurance")[peer_setting]()
        work = agrum_queries(name)[peer_setting]
    import ctypes

    ctypes.CDLL(None).malloc_trim(0)  # or what loading freed would be used again unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = _kilobytes("VmRSS"), time.perf_counter()
    work()
    return time.perf_counter() - start, 1024.0 * (_kilobytes("VmHWM") - before)


def time_and_peak(name: str, peer_setting: int | None = None, **options: object) -> tuple[float, float]:
    """Return the seconds that a first query takes in a new process, and the bytes that it adds to its peak (Linux)."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, name, peer_setting, options).result()

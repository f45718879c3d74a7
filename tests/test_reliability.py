"""Threads, forks, Ctrl-C, leaks and instruction sets."""

import itertools
import os
import signal
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import factorix as fx

pytestmark = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning", "ignore:.*fork:DeprecationWarning")
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
PYTHON = [*os.environ.get("FACTORIX_EMULATOR", "").split(), sys.executable]  # see tools/platforms.py


def grid(side, states=2, coupling=0.4):
    index, random = np.arange(side * side).reshape(side, side), np.random.default_rng(side)
    edges = np.stack([np.r_[index[:, :-1].ravel(), index[:-1].ravel()], np.r_[index[:, 1:].ravel(), index[1:].ravel()]])
    tables = np.exp(random.normal(0, coupling, (edges.shape[1], states, states)))
    return fx.FactorGraph.pairwise(np.exp(random.normal(0, 0.3, (side * side, states))), edges.T, tables)


def in_child(code, **environment):
    """Run code in a new interpreter that has this module's names, and return what it prints."""
    prelude = f"import sys; sys.path.insert(0, {os.path.dirname(__file__)!r}); from test_reliability import *\n"
    done = subprocess.run([*PYTHON, "-c", prelude + code], env=os.environ | environment, capture_output=True, input=b"")
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.mark.parametrize(("method", "side"), [("jtree", 10), ("bp", 60), ("auto", 8)])
def test_python_threads_may_share_one_engine(method, side):
    engine = fx.Engine(grid(side), method)
    expected = [fx.Engine(grid(side), method).infer({i: i % 2}).to_numpy() for i in range(12)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda i: engine.infer({i % 12: i % 2}).to_numpy(), range(48)))
    np.testing.assert_allclose(answers, expected * 4, atol=1e-12)


def test_python_threads_may_share_one_result_and_one_graph():
    """What a result computes when it is first read, and what a graph builds when first asked, are made in a race."""
    expected = fx.infer(grid(5))
    for _ in range(10):
        graph, gate = grid(5), threading.Barrier(4)
        result = fx.infer(grid(5), query=[0])

        def read(i, graph=graph, result=result, gate=gate):
            gate.wait()
            return result.marginal(i).values, fx.infer(graph).marginal(i).values, graph.factors[i].values

        with ThreadPoolExecutor(4) as pool:
            for i, (lazy, fresh, table) in enumerate(pool.map(read, range(1, 5)), 1):
                np.testing.assert_allclose([lazy, fresh], [expected.marginal(i).values] * 2)
                np.testing.assert_array_equal(table, grid(5).factors[i].values)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_a_free_threaded_python_keeps_its_lock_off():
    assert not sys._is_gil_enabled()


@pytest.mark.parametrize(("method", "side"), [("jtree", 15), ("bp", 150), ("gibbs[max_iter=200]", 30), ("gbp", 12)])
def test_the_thread_count_changes_no_digit(method, side):
    one, many = (fx.infer(grid(side), method=method, threads=threads, seed=3).to_numpy() for threads in (1, 4))
    np.testing.assert_array_equal(one, many)


@posix
@pytest.mark.parametrize("during_a_run", [False, True])
def test_a_forked_child_can_use_threads(during_a_run):
    engine, stop = fx.BP(grid(150)), threading.Event()
    expected = engine.infer().log_z

    def keep_running():
        other = fx.BP(grid(150))
        while during_a_run and not stop.is_set():
            other.infer()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(keep_running)
        stop.wait(0.1 * during_a_run)
        child = os.fork()
        if child == 0:
            signal.alarm(60)
            os._exit(int(engine.infer().log_z != expected))
        stop.set()
    assert os.waitpid(child, 0)[1] == 0


ENDLESS = {
    "enumeration": ("enumeration[max_states=1e30]", 8),
    "bp": ("bp[tol=0,max_iter=1e9]", 100),
    "trwbp": ("trwbp[tol=0,max_iter=1e9]", 30),
    "mf": ("mf[tol=0,max_iter=1e9]", 100),
    "gbp": ("gbp[tol=0,max_iter=1e9]", 20),
    "treeep": ("treeep[tol=0,max_iter=1e9]", 20),
    "gibbs": ("gibbs[max_iter=1e9]", 30),
    "lc": ("lc", 70),
    "mr": ("mr", 200),
    "cbp": ("cbp[max_levels=40]", 30),
    "auto": ("auto[time_limit=1e6]", 60),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_a_long_run(name):
    method, side = ENDLESS[name]
    graph = grid(side, coupling=1.5)
    with pytest.raises(KeyboardInterrupt):
        fx.infer(graph, method=method, progress=lambda *_: signal.raise_signal(signal.SIGINT))
    assert fx.infer(grid(3)).exact


@posix
@pytest.mark.parametrize(("method", "sides"), [("jtree", range(19, 25)), ("gibbs[max_iter=4000]", (30, 60, 120))])
def test_ctrl_c_stops_what_a_result_computes_when_read(method, sides):
    """A handler runs twice within one call only if the core polls for signals. A quick machine needs a larger grid."""

    def is_stopped(result, factor):
        calls = itertools.count()
        previous = signal.signal(signal.SIGALRM, lambda *_: 1 / (1 - next(calls)))
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
            result.factor_marginal(factor)
        except ZeroDivisionError:
            return True
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)
        return False

    assert any(is_stopped(result := fx.infer(grid(side), method=method, threads=1), side * side) for side in sides)
    assert result.marginal(0).sum() == pytest.approx(1)


@posix
@pytest.mark.skipif(len(PYTHON) > 1, reason="too slow in an emulator")
def test_forty_thousand_runs_leak_nothing():
    grown = in_child("""
import resource
graph = grid(2)
engines = [fx.JunctionTree(graph), fx.BP(graph)]
def runs(count):
    for i in range(count):
        graph.factors[0].values[0] = 1 + i // 50 % 2
        result = engines[i % 2].infer({1: 0})
        result.marginal(0, 3).values, result.marginals(), engines[i % 2].most_probable().assignment
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(-runs(2000) + runs(20_000))
""")
    assert int(grown) < 400 * (1024 if sys.platform == "darwin" else 1)


def fingerprint():
    """Answers that go through every family of kernels."""
    rows = np.random.default_rng(0).integers(-1, 2, (37, 25))
    parts = [fx.infer(grid(5, k), method=m).to_numpy() for k in (2, 3, 9) for m in ("bp", "trwbp", "mf")]
    parts += [fx.infer(grid(side, k), method="jtree").to_numpy() for side, k in ((11, 2), (4, 5))]
    parts += [fx.infer(grid(5), method=method).to_numpy() for method in ("gbp", "treeep", "mr", "lc")]
    parts += [fx.Engine(grid(5), method).infer_batch(rows).log_z for method in ("jtree", "bp")]
    parts += [fx.most_probable(grid(5, 3), method=method).log_score for method in ("jtree", "bp", "wmb")]
    parts += [fx.infer(grid(5, 3), method="wmb").log_z_bounds]
    return np.concatenate(parts, axis=None).tolist()


@pytest.mark.parametrize("isa", fx.available_instruction_sets())
def test_each_instruction_set_gives_the_same_answers(isa):
    chosen, answers = in_child("print(fx.instruction_set()); print(*fingerprint())", FACTORIX_ISA=isa).splitlines()
    assert chosen == isa
    np.testing.assert_allclose(np.array(answers.split(), dtype=float), fingerprint(), atol=1e-8)


def test_importing_loads_no_optional_library():
    code = "import sys, factorix; print(*sys.modules)"
    loaded = subprocess.run([*PYTHON, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "matplotlib", "dask", "rich", "click", "scipy", "sklearn"} & set(loaded)

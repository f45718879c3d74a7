"""What mean field, TreeEP, GBP and Gibbs all promise about a run."""

import numpy as np
import pytest

import factorix as fx
from approximate import quietly, random_grid, worst_error
from clock import cut_short

ITERATIVE = ["mf", "treeep", "gbp"]
ENDLESS = [f"{name}[tol=0,max_iter=1e9]" for name in ITERATIVE] + ["gibbs[max_iter=1e9]"]


@pytest.mark.parametrize("method", ENDLESS)
def test_a_time_limit_returns_beliefs_that_did_not_converge(method):
    with pytest.warns(fx.ConvergenceWarning):
        result = cut_short(lambda limit: fx.infer(random_grid(6), method=method, time_limit=limit), 0.05)
    np.testing.assert_allclose(result.to_numpy().sum(axis=1), 1)


@pytest.mark.parametrize("method", ENDLESS)
def test_a_listener_can_stop_a_run(method):
    def interrupt(stage, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fx.infer(random_grid(6), method=method, progress=interrupt)


@pytest.mark.parametrize("method", [*ITERATIVE, "gibbs"])
def test_threads_do_not_change_the_answer(method):
    graph = random_grid(130 if method == "gibbs" else 70)
    one, many = (quietly(graph, method, max_iter=10, threads=threads, seed=3) for threads in (1, 4))
    assert one.iterations == 10
    assert worst_error(one, many) == 0


@pytest.mark.parametrize("method", ITERATIVE)
def test_a_warm_start_is_quick_and_forgets_the_old_evidence(method):
    engine = fx.Engine(random_grid(5), method)
    cold = engine.infer({12: 0})
    assert engine.infer({12: 0}, start=cold).iterations <= 3 < cold.iterations
    for evidence in {12: 1}, {}:
        warm, again = engine.infer(evidence, start=cold), engine.infer(evidence)
        assert worst_error(warm, again) < 1e-6
        assert warm.log_z == pytest.approx(again.log_z, abs=1e-6)


def test_gibbs_goes_on_from_earlier_chains():
    twins = fx.FactorGraph.pairwise(np.ones((2, 2)), [(0, 1)], [[1, 1e-30], [1e-30, 1]])
    first = quietly(twins, "gibbs", max_iter=5, keep_samples=True, seed=1)
    engine = fx.Gibbs(twins, max_iter=5, keep_samples=True, seed=2)
    with pytest.warns(fx.ConvergenceWarning):
        assert (engine.infer(start=first).samples[0:32] == first.samples[-32:]).all()


@pytest.mark.parametrize("method", [*ITERATIVE, "gibbs"])
def test_a_model_without_variables(method):
    assert fx.infer(fx.FactorGraph([]), method=method).to_numpy().size == 0


@pytest.mark.parametrize("method", [*ITERATIVE, "gibbs", "lc", "mr"])
def test_no_iterations_give_the_starting_beliefs(method):
    with pytest.warns(fx.ConvergenceWarning):
        result = fx.infer(random_grid(3), {4: 1}, method=method, max_iter=0)
    assert (result.iterations, result.converged, result.exact) == (0, False, False)
    np.testing.assert_allclose(result.to_numpy().sum(axis=1), 1)
    np.testing.assert_allclose(result.marginal(4).values, [0, 1])
    np.testing.assert_allclose(result.marginal(0, 1).values.sum(), 1)


@pytest.mark.parametrize("method", [*ITERATIVE, "gibbs", "lc", "mr", "cbp"])
def test_a_set_up_that_cannot_fit_in_the_time_is_refused(method):
    with pytest.raises(fx.OutOfTime, match="time"):
        fx.infer(random_grid(200), method=method, time_limit=1e-6)


@pytest.mark.parametrize("method", ["treeep", "gbp", "gibbs", "lc", "cbp"])
def test_tables_that_outgrow_the_memory_limit_are_refused(method):
    image = fx.MarkovNetwork.grid(np.zeros((20, 20, 12)), "potts", pairwise_weight=1)
    with pytest.raises(fx.TooLarge, match="memory"):
        fx.infer(image, method=method, memory_limit="500kB")


def test_gibbs_estimates_its_own_error():
    graph = random_grid(8)
    exact = np.sqrt(fx.infer(graph, method="jtree").to_numpy())
    for sweeps in 100, 3000:
        result = quietly(graph, "gibbs", max_iter=sweeps)
        distance = np.sqrt(((np.sqrt(result.to_numpy()) - exact) ** 2).sum(axis=1) / 2).mean()
        assert result.error / 2 < distance < 1.5 * result.error


def test_a_gibbs_run_that_the_clock_cut_short_can_be_repeated():
    result = cut_short(lambda limit: quietly(random_grid(60), "gibbs", max_iter=10**9, time_limit=limit), 0.05)
    np.testing.assert_allclose(result.marginal(0, 1).values.sum(axis=1), result.marginal(0).values, atol=1e-12)

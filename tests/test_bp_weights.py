import numpy as np
import pytest
from hypothesis import assume, given

import factorix as fx
from bp_reference import assert_same_answer, flood, grid, tangle
from oracle import cases


@pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")
@given(cases())
def test_fbp_with_unit_weights_is_bp(case):
    assume(case.joint.sum() > 0)
    weights = np.ones(max(1, len(case.tables)))
    fractional = fx.FBP(case.graph, weights=weights, max_iter=50).infer(case.evidence, likelihood=case.likelihood)
    assert_same_answer(
        fractional, fx.BP(case.graph, max_iter=50).infer(case.evidence, likelihood=case.likelihood), 1e-12
    )


@pytest.mark.parametrize("graph", [grid(5, 2), grid(5, 3), tangle(3)], ids=["binary", "three", "mixed"])
def test_weighted_runs_reach_the_fixed_point_of_the_equations(graph):
    weights = np.random.default_rng(0).choice([0.6, 0.8, 1, 1.3], len(graph.factors))
    expected = flood(graph, 70, weights=weights)
    for method in ["fbp", "fbp[schedule=residual]", "fbp[damping=0.2]", "trwbp[schedule=parallel]"]:
        result = fx.infer(graph, method=method, weights=weights, tol=1e-11)
        assert result.log_z == pytest.approx(expected.log_z, abs=1e-7)
        assert result.log_z_bounds[1] == np.inf  # nothing says that these weights are valid
        for f, belief in enumerate(expected.factor_beliefs):
            np.testing.assert_allclose(result.factor_marginal(f).values, belief, atol=1e-7)


@pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")
@pytest.mark.parametrize("options", [{}, {"trees": 1}, {"trees": 30}], ids=str)
@given(case=cases(most_vars=7))
def test_trwbp_bounds_log_z_from_above(case, options):
    assume(case.joint.sum() > 0)
    result = fx.TRWBP(case.graph, **options).infer(case.evidence, likelihood=case.likelihood)
    assume(result.converged)  # an optimum on the boundary, which zeros can make, is approached only slowly
    assert result.log_z >= np.log(case.joint.sum()) - 1e-9
    assert result.log_z <= result.log_z_bounds[1] <= result.log_z + 1e-6


@given(cases(forest=True))
def test_trwbp_is_exact_on_a_forest(case):
    assume(case.joint.sum() > 0)
    result = fx.TRWBP(case.graph).infer(case.evidence, likelihood=case.likelihood)
    assert result.exact
    assert result.log_z == pytest.approx(np.log(case.joint.sum()), abs=1e-10)


@pytest.mark.parametrize("arities", [(2,), (3,), (3, 4, 5)])
def test_trwbp_converges_by_default_on_factors_of_any_size(arities):
    graph = tangle(1, size=14, states=(2,), arities=arities)
    assert fx.Enumeration(graph).infer().log_z < fx.TRWBP(graph).infer().log_z_bounds[1] < np.inf


def test_the_default_weights_on_a_ring_are_even():
    tables = np.exp(np.random.default_rng(0).normal(size=(4, 3, 3)))
    ring = fx.FactorGraph.pairwise(np.ones((4, 3)), [(0, 1), (1, 2), (2, 3), (0, 3)], tables)
    assert_same_answer(fx.TRWBP(ring).infer(), fx.FBP(ring, weights=0.75).infer())


def test_sampled_trees_give_the_gap_that_libdai_gives(shared):
    graph = fx.load(shared / "data" / "libdai" / "testfast.fg")
    result, exact = fx.infer(graph, method="TRWBP[nrtrees=1000,updates=SEQFIX]"), fx.Enumeration(graph).infer()
    assert result.log_z - exact.log_z == pytest.approx(1.02, abs=0.03)
    assert np.abs(result.to_numpy() - exact.to_numpy()).max() == pytest.approx(0.089, abs=0.005)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": [1, 1]}, "each of the 8 factors"),
        ({"weights": 0}, "at least"),
        ({"weights": 1, "trees": 3}, "both"),
    ],
)
def test_unusable_weights_are_refused(options, cause):
    with pytest.raises(fx.InvalidInput, match=cause):
        fx.TRWBP(grid(2, 2), **options)

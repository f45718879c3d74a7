import numpy as np
import pytest
from hypothesis import given

import factorix as fx
from approximate import answer, quietly, random_grid
from oracle import cases


def product_of(result, case):
    joint = np.ones(())
    for var in case.variables:
        joint = np.multiply.outer(joint, result.marginal(var).values)
    return joint


@pytest.mark.parametrize("options", ["", "init=random", "damping=0.5", "updates=hard_spin", "max_iter=1"])
@given(case=cases(most_vars=7))
def test_log_z_is_a_finite_lower_bound(case, options):
    z = case.joint.sum()
    if z == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            answer(case, f"mf[{options}]")
    else:
        result = answer(case, f"mf[{options}]")
        assert -np.inf < result.log_z <= np.log(z) + 1e-10
        assert result.log_z_bounds[0] == result.log_z


@given(cases(most_vars=7))
def test_log_z_is_the_free_energy_of_the_beliefs(case):
    if case.joint.sum() > 0:
        result = answer(case, "mf")
        b = product_of(result, case)
        assert result.converged
        assert result.log_z == pytest.approx(b[b > 0] @ np.log(case.joint[b > 0] / b[b > 0]), abs=1e-9)


@pytest.mark.parametrize("updates", ["naive", "hard_spin"])
@given(case=cases(zeros=False, evidence=False))
def test_the_beliefs_are_a_fixed_point(case, updates):
    result = answer(case, "mf", updates=updates, tol=1e-12)
    beliefs = [result.marginal(var).values for var in case.variables]
    for i, belief in enumerate(beliefs):
        update = np.ones_like(belief)
        for scope, table in case.tables:
            if i in scope:
                others = [part for j in scope if j != i for part in (beliefs[j], [j])]
                mean = np.einsum(np.log(table) if updates == "naive" else table, scope, *others, [i])
                update *= np.exp(mean) if updates == "naive" else mean
        np.testing.assert_allclose(belief, update / update.sum(), atol=1e-9)


def test_no_sweep_lowers_the_bound():
    bounds = [quietly(random_grid(5, spread=1.5), "mf", max_iter=n).log_z for n in range(8)]
    assert (np.diff(bounds) > 0).all()


def test_zeros_that_arc_consistency_misses_are_impossible():
    odd_cycle = fx.FactorGraph.pairwise(np.ones((3, 2)), [(0, 1), (1, 2), (0, 2)], 1 - np.eye(2))
    with pytest.raises(fx.ImpossibleEvidence):
        fx.infer(odd_cycle, method="mf")


def test_beliefs_that_rest_on_an_impossible_state_do_not_blame_the_evidence():
    a, b, c = (fx.Var(label, 2) for label in range(3))
    differ_if_a = [[[1, 1], [1, 1]], [[0, 1], [1, 0]]]
    factors = [fx.Factor([a, b, c], differ_if_a), fx.Factor([b, c], np.eye(2)), *[fx.Factor([a], [1e-300, 1])] * 2]
    result = quietly(fx.FactorGraph(factors), "mf", updates="hard_spin")
    assert result.marginal(a)[0] == 0
    assert result.marginal(b, c, a).values.sum(axis=(0, 1)) == pytest.approx([1, 0])

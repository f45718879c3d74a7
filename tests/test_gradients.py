import numpy as np
import pytest
from hypothesis import given

import factorix as fx
from oracle import cases


@given(cases())
def test_the_gradient_is_each_factors_marginal(case):
    if case.joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            fx.log_z_gradient(case.graph, case.evidence, likelihood=case.likelihood)
        return
    gradient = fx.log_z_gradient(case.graph, case.evidence, likelihood=case.likelihood)
    assert gradient.log_z == pytest.approx(np.log(case.joint.sum()))
    assert len(gradient) == len(case.tables)
    for array, (scope, _) in zip(gradient, case.tables):
        assert array == pytest.approx(case.marginal(*[case.variables[i] for i in scope]))


@pytest.mark.parametrize("method", ["auto", "bp[tol=1e-13]"])
@pytest.mark.parametrize("shape", [(3, 3), (5, 3, 3)])
def test_the_gradient_matches_finite_differences(method, shape):
    random = np.random.default_rng(0)
    edges = [(0, 1), (2, 1), (2, 3), (3, 0), (0, 2)]
    point, direction = ([random.normal(scale=0.5, size=size) for size in ((4, 3), shape)] for _ in range(2))

    def at(step):
        unary, tables = (np.exp(p + step * d) for p, d in zip(point, direction))
        return fx.log_z_gradient(fx.FactorGraph.pairwise(unary, edges, tables), method=method)

    gradient = at(0)
    by_table = gradient.stack(4) if len(shape) == 3 else gradient[4]
    slope = np.vdot(gradient.stack(0, 4), direction[0]) + np.vdot(by_table, direction[1])
    assert slope == pytest.approx((at(1e-5).log_z - at(-1e-5).log_z) / 2e-5, abs=1e-6)


def test_an_engine_follows_writes_and_sums_over_data():
    a, b = fx.Var(0, 2), fx.Var(1, 2)
    engine = fx.JunctionTree(fx.FactorGraph([fx.Factor([a, b], [[1, 2], [3, 4]])]))
    engine.model.factors[0].values[0] = [0, 1]
    gradient = fx.log_z_gradient(engine, data=np.array([[1, 0], [-1, 1]]))
    assert gradient[0] == pytest.approx(np.array([[0, 0.2], [1, 0.8]]))
    assert gradient.log_z == pytest.approx(np.log(3 * 5))
    with pytest.raises(fx.ImpossibleEvidence, match="row 1"):
        fx.log_z_gradient(engine, data=np.array([[1, 0], [0, 0]]))


def test_what_has_no_gradient_is_refused():
    a, b = fx.Var(0, 2), fx.Var(1, 2)
    gradient = fx.log_z_gradient(fx.FactorGraph([fx.Factor([a], [1, 3]), fx.Factor.potts([a, b], 2)]))
    assert gradient[0] == pytest.approx([0.25, 0.75])
    with pytest.raises(fx.Unsupported, match="potts"):
        gradient[1]
    with pytest.raises(fx.InvalidInput, match="factor 1"):
        gradient.stack()

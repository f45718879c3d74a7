import numpy as np
import pytest
from hypothesis import given

import factorix as fx
from oracle import cases


@given(cases())
def test_enumeration_equals_the_full_sum_and_maximum(case):
    engine, joint = fx.Enumeration(case.graph), case.joint
    if joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            engine.infer(case.evidence, likelihood=case.likelihood)
        return
    result = engine.infer(case.evidence, likelihood=case.likelihood)
    best = engine.most_probable(case.evidence, likelihood=case.likelihood)
    assert result.exact
    assert result.log_z == pytest.approx(np.log(joint.sum()), abs=1e-10)
    assert best.log_score == pytest.approx(np.log(joint.max()), abs=1e-10)
    assert joint[tuple(best.assignment[var] for var in case.variables)] == pytest.approx(joint.max())
    for subset in [case.variables[:1], case.variables[-2:], case.variables[::-2]]:
        np.testing.assert_allclose(result.marginal(*subset).values, case.marginal(*subset), atol=1e-12)
        np.testing.assert_allclose(best.max_marginal(*subset).values, case.marginal(*subset, reduce=np.max), atol=1e-12)
    for f, (scope, _) in enumerate(case.tables):
        expected = case.marginal(*[case.variables[i] for i in scope])
        np.testing.assert_allclose(result.factor_marginal(f).values, expected, atol=1e-12)


def test_too_many_states_are_refused_at_once():
    graph = fx.FactorGraph(vars=[fx.Var(i, 2) for i in range(80)])
    with pytest.raises(fx.TooLarge, match="1.2.*e\\+24 joint states"):
        fx.infer(graph, method="enumeration")

"""The default method splits a model, and approximates only the parts that it must."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings

import factorix as fx
from grids import spin_glass
from known_truths import Magnet, wide_network
from oracle import cases

pytestmark = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")
BRIEF = {"budget": 0.002, "memory_limit": "1MB"}
FIRST = 2 * 10**9  # above the oracle's labels
WIDE = [fx.Var(FIRST + i, 2) for i in range(64)]
# A complete graph of constant tables: too wide for any tree, and yet every method knows its answer.
FLAT = [fx.Factor(pair, np.ones((2, 2))) for pair in itertools.combinations(WIDE, 2)]


@settings(max_examples=20)
@given(cases())
def test_a_small_model_beside_a_wide_one_is_answered_exactly(case):
    model, joint = fx.FactorGraph([*case.graph.factors, *FLAT], [*case.variables, *WIDE]), case.joint
    question = {"evidence": case.evidence, "likelihood": case.likelihood, **BRIEF}
    if joint.sum() == 0:
        for ask in (fx.infer, fx.most_probable):
            with pytest.raises(fx.ImpossibleEvidence):
                ask(model, **question)
        return
    result, first = fx.infer(model, **question), case.variables[:3]
    assert not result.exact
    assert result.log_z == pytest.approx(np.log(joint.sum()) + len(WIDE) * np.log(2))
    assert result.log_z_bounds[0] <= result.log_z <= result.log_z_bounds[1]
    both = result.marginal(first[0], WIDE[0], *first[1:]).values
    assert both[:, 0] == pytest.approx(case.marginal(*first) / 2)
    for f, (scope, _) in enumerate(case.tables):
        members = [case.variables[i] for i in scope]
        assert not scope or result.factor_marginal(f).values == pytest.approx(case.marginal(*members))
    queried = fx.infer(model, query=first[:1], **question)
    assert (queried.error, queried.marginal(first[0]).values) == (0, pytest.approx(case.marginal(first[0])))
    best = fx.most_probable(model, **question)
    assert best.log_score == pytest.approx(np.log(joint.max()))
    assert joint[tuple(best.assignment[var] for var in case.variables)] == pytest.approx(joint.max())


@settings(max_examples=10)
@given(cases(evidence=False))
def test_a_batch_beside_a_wide_model_equals_the_batch_alone(case):
    model = fx.FactorGraph([*case.graph.factors, *FLAT], [*case.variables, *WIDE])
    random = np.random.default_rng(len(case.tables))
    rows = {var.label: random.integers(-(k % 2), var.states, 6) for k, var in enumerate(case.variables[:3])}
    rows = {label: [None if state < 0 else state for state in column.tolist()] for label, column in rows.items()}
    alone, beside = fx.JunctionTree(case.graph), fx.Engine(model, **BRIEF)
    truth, found = alone.infer_batch(rows), beside.infer_batch(rows)
    assert found.log_z == pytest.approx(truth.log_z + len(WIDE) * np.log(2))
    for var in case.variables:
        np.testing.assert_allclose(found.marginal(var), truth.marginal(var), atol=1e-12)
    assert beside.most_probable_batch(rows).log_score == pytest.approx(alone.most_probable_batch(rows).log_score)


def test_a_small_component_of_a_wide_network_is_exact_in_batches_and_gradients():
    network = wide_network()
    engine = fx.Engine(network, **BRIEF)
    batch = engine.infer_batch({(0, 0): [0, 1, None], (41, 41): [None, None, 1]})
    assert batch.marginal("D")[:, 1] == pytest.approx([0.0198] * 3)
    assert len(engine.infer_batch({(0, 0): [0, None], (41, 41): [None, 1]}, query=["D"])) == 2
    gradient = fx.log_z_gradient(network, **BRIEF)
    assert gradient[len(network.factors) - 1][..., 1].sum() == pytest.approx(0.0198)


def test_each_row_of_a_batch_says_how_sure_it_is_and_a_hard_row_loses_no_other():
    magnet = Magnet(50, 0.06)
    rows = np.full((3, 50), -1)
    rows[0, :45] = 1
    batch = fx.Engine(magnet.model, budget=1).infer_batch(rows)
    assert batch.marginal(49)[0] == pytest.approx(
        fx.infer(magnet.model, dict.fromkeys(range(45), 1)).marginal(49).values
    )
    assert batch.marginal(49)[1] == pytest.approx(magnet.single, abs=0.02)
    assert (batch.exact, batch.error[0]) == (False, 0)
    assert 0 < batch.error[1] == batch.error[2] < 0.02


def test_rows_too_many_to_check_are_not_called_converged():
    rows = np.random.default_rng(0).integers(-1, 2, (40, 900))
    rows[:, 10:] = -1
    with pytest.warns(fx.ConvergenceWarning, match="so many rows"):
        batch = fx.Engine(spin_glass(30, 0.2), **BRIEF).infer_batch(rows)
    assert (batch.method, np.isnan(batch.error).all()) == ("bp", True)


def test_a_long_chain_goes_to_bp_and_is_exact():
    count, table = 20_000, np.array([[0.9, 0.1], [0.3, 0.7]])
    edges = np.stack([np.arange(count - 1), np.arange(1, count)], axis=1)
    chain = fx.FactorGraph.pairwise(np.ones((count, 2)), edges, table)
    result, best = fx.infer(chain, {0: 1}), fx.most_probable(chain, {0: 0})
    assert (result.method, result.exact, result.error) == ("bp", True, 0)
    assert result.marginal(3, 5).values == pytest.approx(
        np.linalg.matrix_power(table, 3)[1, :, None] * np.linalg.matrix_power(table, 2)
    )
    assert (best.optimal, best.log_score) == (True, pytest.approx((count - 1) * np.log(0.9)))


def test_many_components_in_a_large_model_are_each_exact():
    one, copies = spin_glass(5, 1.0), 120
    shifted = lambda factor, k: fx.Factor([fx.Var(var.label + 25 * k, 2) for var in factor.vars], factor.values)  # noqa: E731
    model = fx.FactorGraph([shifted(factor, k) for k in range(copies) for factor in one.factors])
    truth, result = fx.infer(one), fx.infer(model)
    assert (result.exact, result.log_z) == (True, pytest.approx(copies * truth.log_z))
    assert result.to_numpy() == pytest.approx(np.tile(truth.to_numpy(), (copies, 1)))

"""Batches on the junction tree against one question at a time."""

import numpy as np
import pytest
from hypothesis import given

import factorix as fx
from oracle import cases, random_case


def check_batch(graph, rows, seed, **options):
    random = np.random.default_rng(seed)
    data = np.stack([random.integers(-2 * var.states, var.states, rows).clip(-1) for var in graph.vars], axis=1)
    soft = graph.vars[-1]
    weights = random.choice([0, 1e-200, 0.5, 1, 1e200], (rows, soft.states), p=[0.1, 0.02, 0.4, 0.46, 0.02])
    engine, reference = fx.JunctionTree(graph, **options), fx.Enumeration(graph)
    batch = engine.infer_batch(data, likelihood={soft: weights})
    part = engine.infer_batch(data, likelihood={soft: weights}, query=graph.vars[:1])
    best = engine.most_probable_batch(data, likelihood={soft: weights})
    np.testing.assert_allclose(part.log_z, batch.log_z, atol=1e-9)
    np.testing.assert_allclose(part.marginal(graph.vars[0]), batch.marginal(graph.vars[0]), atol=1e-12)
    found = np.hstack([batch.marginal(var) for var in graph.vars])
    for row in range(rows):
        evidence = {var: int(state) for var, state in zip(graph.vars, data[row], strict=True) if state >= 0}
        try:
            expected = reference.infer(evidence, likelihood={soft: weights[row]})
        except fx.ImpossibleEvidence:
            assert batch.impossible[row]
            assert best.impossible[row]
            assert not found[row].any()
            assert (best.to_numpy()[row] == -1).all()
            continue
        assert batch.log_z[row] == pytest.approx(expected.log_z, abs=1e-9)
        np.testing.assert_allclose(found[row], np.concatenate(list(expected.marginals().values())), atol=1e-10)
        score, states = (
            reference.most_probable(evidence, likelihood={soft: weights[row]}).log_score,
            best.to_numpy()[row],
        )
        assert best.log_score[row] == pytest.approx(score, abs=1e-9)
        assert graph.log_score(states) + np.log(weights[row, states[-1]]) == pytest.approx(score, abs=1e-9)
        assert ((states == data[row]) | (data[row] < 0)).all()


@given(cases(most_vars=7))
def test_each_row_equals_its_own_question(case):
    check_batch(case.graph, 21, 0)


@pytest.mark.parametrize("seed", range(15))
def test_rows_beyond_the_range_of_doubles(seed):
    case, random = random_case(seed, most_vars=7), np.random.default_rng(seed)
    tables = [(scope, table * 10.0 ** random.uniform(-140, 140, table.shape)) for scope, table in case.tables]
    check_batch(case._replace(tables=tables).graph, 19, seed)


@pytest.mark.parametrize("seed", range(5))
def test_rows_go_one_by_one_where_tiles_do_not_fit(seed):
    check_batch(random_case(seed, most_vars=7).graph, 9, seed, memory_limit="9kB")


def test_a_long_chain_with_a_shared_table_equals_the_forward_algorithm():
    random, steps, states = np.random.default_rng(0), 1500, 4
    move = random.dirichlet(np.ones(states), states) * 1e-30
    edges = np.stack([np.arange(steps - 1), np.arange(1, steps)], axis=1)
    graph = fx.FactorGraph.pairwise(np.ones((steps, states)), edges, move)
    data = random.integers(-states, states, (40, steps)).clip(-1)
    log_z, belief = 0, np.ones((40, states))
    for step, seen in enumerate(data.T[:, :, None]):
        belief = (belief @ move if step else belief) * ((seen < 0) | (seen == np.arange(states)))
        log_z += np.log(belief.sum(axis=1))
        belief /= belief.sum(axis=1, keepdims=True)
    one, two = (fx.JunctionTree(graph, threads=threads).infer_batch(data) for threads in [1, 2])
    np.testing.assert_allclose(one.log_z, log_z, rtol=1e-12)
    np.testing.assert_allclose(one.marginal(steps - 1), belief, atol=1e-12)
    np.testing.assert_array_equal(one.marginal(7), two.marginal(7))


def test_an_empty_batch():
    batch = fx.JunctionTree(fx.FactorGraph(vars=[fx.Var(0, 3)])).infer_batch(np.empty((0, 1), int))
    assert batch.marginal(0).shape == (0, 3)

import numpy as np
import pytest

import factorix as fx
from bp_reference import grid, tangle
from oracle import random_case


def random_rows(graph, rows, random, seen=0.3):
    states = np.stack([random.integers(var.states, size=rows) for var in graph.vars], axis=1)
    return np.where(random.random(states.shape) < seen, states, -1)


def assert_rows_match(engine, rows, likelihood, single, atol=1e-7):
    batch = engine.infer_batch(rows, likelihood=likelihood)
    optima = engine.most_probable_batch(rows, likelihood=likelihood)
    variables = engine.model.vars
    for r, row in enumerate(rows):
        evidence = {var: int(s) for var, s in zip(variables, row) if s >= 0}
        soft = {var: weights[r] for var, weights in likelihood.items()}
        try:
            result = single.infer(evidence, likelihood=soft)
        except fx.ImpossibleEvidence:
            assert batch.impossible[r]
            assert optima.impossible[r]
            assert not batch.marginal(variables[0])[r].any()
            continue
        assert batch.log_z[r] == pytest.approx(result.log_z, abs=atol)
        for var in variables:
            np.testing.assert_allclose(batch.marginal(var)[r], result.marginals()[var], atol=atol)
        assert optima.log_score[r] == pytest.approx(single.most_probable(evidence, likelihood=soft).log_score)


@pytest.mark.parametrize("seed", range(25))
def test_a_batch_on_a_forest_equals_enumeration_row_by_row(seed):
    graph, random = random_case(seed, forest=True).graph, np.random.default_rng(seed)
    var = graph.vars[0]
    likelihood = {var: random.choice([0, 0.5, 2, 3], (11, var.states))}
    assert_rows_match(fx.BP(graph), random_rows(graph, 11, random), likelihood, fx.Enumeration(graph), atol=1e-10)


@pytest.mark.parametrize("method", ["bp", "bp[schedule=residual]", "bp[schedule=parallel,damping=0.1]", "trwbp"])
@pytest.mark.parametrize("graph", [grid(3, 2, strength=0.2), grid(3, 3, strength=0.2), tangle(4, size=7)])
def test_a_batch_on_loops_equals_its_rows_run_alone(graph, method):
    engine, random = fx.Engine(graph, method), np.random.default_rng(0)
    likelihood = {graph.vars[1]: random.random((10, graph.vars[1].states))}
    assert_rows_match(engine, random_rows(graph, 10, random, seen=0.5), likelihood, engine)


@pytest.mark.parametrize(("dtype", "atol"), [("float64", 1e-9), ("float32", 1e-4)])
def test_a_row_that_leaves_the_range_spoils_no_other(dtype, atol):
    graph = fx.FactorGraph.pairwise(np.ones((9, 2)), [(0, i) for i in range(1, 9)], [[1, 1e-100], [1e-100, 1]])
    mild = fx.FactorGraph.pairwise(np.ones((9, 2)), [(0, i) for i in range(1, 9)], [[1, 1e-30], [1e-30, 1]])
    rows = random_rows(graph, 20, np.random.default_rng(0), seen=0.1)
    rows[5] = [-1, 0, 0, 0, 0, 1, 1, 1, 1]
    for model in (graph, mild):
        assert_rows_match(fx.BP(model, dtype=dtype), rows, {}, fx.Enumeration(model), atol=atol)


def test_a_batch_is_the_same_on_any_number_of_threads():
    graph = tangle(5)
    rows = random_rows(graph, 500, np.random.default_rng(0))
    one, many = (fx.BP(graph, threads=threads).infer_batch(rows) for threads in (1, 4))
    np.testing.assert_array_equal(one.log_z, many.log_z)
    np.testing.assert_array_equal(one.marginal(3), many.marginal(3))


def test_each_row_says_whether_it_converged():
    graph = grid(4, 3)
    rows = np.full((6, 16), -1)
    rows[2] = 0
    with pytest.warns(fx.ConvergenceWarning):
        batch = fx.BP(graph, max_iter=3).infer_batch(rows)
    assert batch.converged_rows.tolist() == [False, False, True, False, False, False]

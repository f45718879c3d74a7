"""Exact search and compilation, against enumeration and known counts."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given

import factorix as fx
from approximate import assert_exact, quietly
from oracle import cases


def formula(clauses, weights=()):
    factors = [fx.Factor([fx.Var(v, 2)], pair) for v, pair in enumerate(weights, 1)]
    for clause in clauses:
        table = np.ones((2,) * len(clause))
        table[tuple(int(literal < 0) for literal in clause)] = 0
        factors.append(fx.Factor([fx.Var(abs(literal), 2) for literal in clause], table))
    return fx.FactorGraph(factors)


def random_clauses(random, variables, count):
    return [
        ((random.choice(variables, 3, replace=False) + 1) * random.choice([-1, 1], 3)).tolist() for _ in range(count)
    ]


def gates(random, inputs, count):
    clauses = []
    for out in range(inputs + 1, inputs + count + 1):
        a, b = ((random.choice(out - 1, 2, replace=False) + 1) * random.choice([-1, 1], 2)).tolist()
        xor = [[-out, a, b], [-out, -a, -b], [out, -a, b], [out, a, -b]]
        clauses += xor if out % 3 == 0 else [[-out, a], [-out, b], [out, -a, -b]]
    return clauses


@given(cases())
def test_marginals_agree_with_enumeration(case):
    assert_exact(case, "compile")


@given(cases())
def test_an_engine_answers_every_question_from_its_circuit(case):
    engine, joint = fx.Engine(case.graph, "compile"), case.joint
    if joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            engine.most_probable(case.evidence, likelihood=case.likelihood)
        return
    for query in [], case.variables[:1], None:
        result = engine.infer(case.evidence, likelihood=case.likelihood, query=query)
        assert result.exact
        assert result.log_z == pytest.approx(np.log(joint.sum()))
        for var in case.variables:
            np.testing.assert_allclose(result.marginal(var).values, case.marginal(var), atol=1e-12)
    best = engine.most_probable(case.evidence, likelihood=case.likelihood)
    assert best.optimal
    assert best.log_score == pytest.approx(np.log(joint.max()))


@pytest.mark.parametrize("memory", [None, "250kB"])
def test_formulas_that_need_learning_agree_with_the_junction_tree(memory):
    outcomes = set()
    for seed in range(25):
        random = np.random.default_rng(seed)
        clauses = random_clauses(random, 22, int(random.integers(40, 110)))
        clauses += [[np.sign(x) * (abs(x) + 19) for x in clause] for clause in random_clauses(random, 14, 56)]
        model = formula(clauses, random.uniform(0.2, 3, (33, 2)))
        try:
            truth = fx.infer(model, method="jtree")
        except fx.ImpossibleEvidence:
            outcomes.add("impossible")
            with pytest.raises(fx.ImpossibleEvidence):
                fx.infer(model, method="compile")
            continue
        outcomes.add("possible")
        result = fx.infer(model, method="compile", memory_limit=memory)
        assert result.log_z == pytest.approx(truth.log_z)
        np.testing.assert_allclose(result.to_numpy(), truth.to_numpy(), atol=1e-12)
    assert len(outcomes) == 2


def test_queens_with_a_variable_for_each_row():
    rows, columns = [fx.Var(i, 8) for i in range(8)], np.arange(8)
    gap = np.abs(columns[:, None] - columns)
    factors = [fx.Factor([a, b], (gap != 0) & (gap != b.label - a.label)) for a, b in itertools.combinations(rows, 2)]
    assert math.exp(fx.infer(fx.FactorGraph(factors), method="compile").log_z) == pytest.approx(92)


def test_a_variable_of_many_states():
    random, pair = np.random.default_rng(0), [fx.Var(0, 100), fx.Var(1, 3)]
    table = random.integers(0, 3, (100, 3))
    result = fx.infer(fx.FactorGraph([fx.Factor(pair, table)]), method="compile")
    np.testing.assert_allclose(result.marginal(0).values, table.sum(axis=1) / table.sum())


def test_gates_that_feed_nothing_need_no_search():
    clauses = gates(np.random.default_rng(0), 60, 1500)
    result = fx.infer(formula(clauses, np.ones((60, 2))), method="compile", query=[])
    assert (result.exact, result.iterations) == (True, 0)
    assert result.log_z == pytest.approx(60 * np.log(2))


@pytest.mark.parametrize("seed", range(10))
def test_removing_gates_changes_no_count(seed):
    random = np.random.default_rng(seed)
    weights = np.where(random.random((30, 1)) < 0.1, [1, 3], [2, 2])
    model = formula(gates(random, 6, 24) + random_clauses(random, 20, 2), weights)
    truth, result = fx.infer(model, method="jtree"), fx.infer(model, method="compile", query=[25])
    assert fx.infer(model, method="compile", query=[]).log_z == pytest.approx(truth.log_z)
    np.testing.assert_allclose(result.marginal(25).values, truth.marginal(25).values, atol=1e-12)
    np.testing.assert_allclose(result.to_numpy(), truth.to_numpy(), atol=1e-12)


def test_a_stopped_search_gives_bounds_and_a_possible_assignment():
    random = np.random.default_rng(0)
    model = formula(random_clauses(random, 50, 150), random.uniform(0.5, 2, (50, 2)))
    truth, widths = fx.infer(model, method="compile").log_z, []
    for steps in 1e5, 5e5, 1.5e6:
        result = quietly(model, "compile", max_steps=steps)
        lower, upper = result.log_z_bounds
        assert not result.converged
        assert -np.inf < model.log_score(result.to_numpy().argmax(axis=1)) <= lower + 1e-9
        assert lower <= truth <= upper
        widths.append(upper - lower)
    assert widths[-1] < widths[0]


def test_a_formula_too_wide_for_a_junction_tree_is_sampled():
    random = np.random.default_rng(1)
    model = formula(random_clauses(random, 100, 410), random.uniform(0.5, 2, (100, 2)))
    engine = fx.Engine(model, "compile")
    draws = np.asarray(fx.sample(model, 4000, seed=0))
    assert all(model.log_score(draw) > -np.inf for draw in draws[:50])
    np.testing.assert_allclose(draws.mean(axis=0), engine.infer().to_numpy()[:, 1], atol=0.04)


def test_batches_and_em_agree_with_the_junction_tree():
    tables = {"a": [0.3, 0.7], "b": [0.6, 0.4], "c": [[[1, 0, 0], [0, 0.5, 0.5]], [[0, 0.2, 0.8], [0, 0, 1]]]}
    network = fx.BayesianNetwork(tables, {"c": ["a", "b"]})
    rows = np.array([[0, -1, 1], [-1, -1, 2], [1, 0, -1], [-1, 1, -1], [-1, -1, 0], [1, 1, 0]])
    ours, theirs = (fx.Engine(network, method).infer_batch(rows) for method in ("compile", "jtree"))
    np.testing.assert_allclose(ours.log_z, theirs.log_z)
    np.testing.assert_allclose(ours.marginal("c")[:-1], theirs.marginal("c")[:-1])
    ours, theirs = (fx.fit(network, rows[:-1], method=method, tol=1e-12).model for method in ("compile", "jtree"))
    for name in tables:
        np.testing.assert_allclose(ours.cpd(name).values, theirs.cpd(name).values, atol=1e-5)


def test_a_listener_can_stop_the_search():
    def interrupt(stage, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fx.infer(formula(random_clauses(np.random.default_rng(0), 200, 500)), method="compile", progress=interrupt)


@pytest.mark.parametrize("name", ["2bitcomp_5.cnf.uai", "c1908.isc.cnf.uai.gz", "logistics.a.cnf.uai.gz"])
def test_published_counts(shared, name):
    path = shared / "data/uai/SAT" / name
    published = float(path.with_name(name.removesuffix(".gz") + ".PR").read_text().split()[1])
    assert fx.infer(fx.load(path), method="compile", query=[]).log_z / np.log(10) == pytest.approx(published)

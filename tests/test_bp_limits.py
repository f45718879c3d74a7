"""Belief propagation at its limits: steep energies, messages that run away, codes, and limits on a run."""

import itertools

import numpy as np
import pytest

import factorix as fx
from bp_reference import assert_same_answer, grid
from clock import cut_short
from factorix import generators

unconverged = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")


def steep_forest(random, scale):
    """A tree with a factor of every kind, and its table of log scores from the definitions alone."""
    x = [fx.Var(label, states) for label, states in enumerate([2, 2, 2, 3, 3, 7, 7, 2])]
    s = np.indices([var.states for var in x], sparse=True)
    unary, dense = scale * random.normal(size=7), scale * random.normal(size=(2, 3))
    potts, parity, rows, weights = scale * random.normal(size=(4, 2))
    sparse = np.full((7, 2), -np.inf)
    sparse[[1, 6], [0, 1]] = rows
    factors = [
        fx.Factor([x[6]], log_values=unary),
        fx.Factor.parity(x[:3], *parity, log=True),
        fx.Factor([x[2], x[3]], log_values=dense),
        fx.Factor.potts(x[3:5], *potts, log=True),
        fx.Factor.truncated_quadratic(x[4:6], abs(weights[0]), 20),
        fx.Factor.truncated_linear(x[5:7], abs(weights[1]), 5),
        fx.Factor.sparse([x[5], x[7]], [[1, 0], [6, 1]], rows, log=True),
    ]
    logs = unary[s[6]] + parity[(s[0] + s[1] + s[2]) % 2] + dense[s[2], s[3]] + potts[1 * (s[3] != s[4])]
    logs = (
        logs - abs(weights[0]) * np.minimum((s[4] - s[5]) ** 2, 20) - abs(weights[1]) * np.minimum(abs(s[5] - s[6]), 5)
    )
    return fx.FactorGraph(factors), logs + sparse[s[5], s[7]]


@pytest.mark.parametrize("method", ["bp", "bp[dtype=float32]", "fbp", "trwbp"])
@pytest.mark.parametrize("scale", [1e2, 1e3, 1e6, 1e12])
def test_a_forest_of_every_kind_is_exact_at_any_energy(scale, method):
    for seed in range(5):
        graph, logs = steep_forest(np.random.default_rng(seed), scale)
        engine, log_z = fx.Engine(graph, method), np.logaddexp.reduce(logs, axis=None)
        result, best, joint = engine.infer(), engine.most_probable(), np.exp(logs - logs.max())
        assert (result.exact, best.optimal) == (True, True)
        assert (result.log_z, best.log_score) == pytest.approx((log_z, logs.max()), rel=1e-11)
        expected = joint.sum(axis=(0, 1, 4, 5, 6, 7)) / joint.sum()
        np.testing.assert_allclose(result.marginal(2, 3).values, expected, atol=1e-6)
        rows = np.full((7, 8), -1)
        rows[:, 5] = range(7)
        by_state = np.moveaxis(logs, 5, 0).reshape(7, -1)
        np.testing.assert_allclose(engine.infer_batch(rows).log_z, np.logaddexp.reduce(by_state, axis=1), rtol=1e-11)
        np.testing.assert_allclose(engine.most_probable_batch(rows).log_score, by_state.max(axis=1), rtol=1e-11)


@pytest.mark.parametrize("parents", [3, 16])
def test_a_noisy_min_keeps_its_structure(parents):
    random = np.random.default_rng(parents)
    x = [fx.Var(label, 2) for label in range(parents)] + [fx.Var(parents, 3)]
    noisy = fx.Factor.noisy_max(
        x[:-1], x[-1], random.dirichlet([1, 5, 30], (parents, 2)), random.dirichlet([1, 1, 9]), highest_first=True
    )
    graph = fx.FactorGraph([noisy, *(fx.Factor([var], random.random(var.states)) for var in x)])
    result, expected = fx.BP(graph).infer(), fx.Enumeration(graph).infer()
    np.testing.assert_allclose(result.to_numpy(), expected.to_numpy(), atol=1e-12)
    assert result.log_z == pytest.approx(expected.log_z)


@unconverged
@pytest.mark.parametrize("literals", [2, 3, 9])
def test_clauses_send_the_messages_of_their_tables(literals):
    random = np.random.default_rng(literals)
    x = [fx.Var(label, 2) for label in range(40)]
    scopes = [[x[i] for i in random.choice(40, literals, replace=False)] for _ in range(24)]
    clauses = [fx.Factor.clause(scope, random.random(literals) < 0.5) for scope in scopes]
    priors = [fx.Factor([var], random.uniform(0.2, 1, 2)) for var in x]
    tables = [fx.Factor(clause.vars, clause.values) for clause in clauses]
    ours, dense = (fx.BP(fx.FactorGraph(priors + factors), tol=0, max_iter=5) for factors in (clauses, tables))
    assert_same_answer(ours.infer({3: 1}), dense.infer({3: 1}))
    np.testing.assert_allclose(*(each.most_probable().max_marginals().to_numpy() for each in (ours, dense)))


def test_a_clause_of_hundreds_of_literals_is_not_expanded():
    x = [fx.Var(label, 2) for label in range(300)]
    graph = fx.FactorGraph([fx.Factor.clause(x, [True] * 300), *(fx.Factor([var], [0.999, 0.001]) for var in x)])
    assert fx.BP(graph).infer().log_z == pytest.approx(np.log1p(-(0.999**300)))
    assert fx.BP(graph).most_probable().to_numpy().sum() == 1


def formula(seed, variables, clauses):
    random, factors = np.random.default_rng(seed), []
    for _ in range(clauses):
        scope = random.choice(variables, random.choice([2, 3, 3]), replace=False)
        table = np.ones((2,) * len(scope))
        table[tuple(random.integers(2, size=len(scope)))] = 0
        factors.append(fx.Factor([fx.Var(label, 2) for label in scope], table))
    return fx.FactorGraph(factors)


@unconverged
def test_messages_that_run_away_give_no_absurd_count():
    widened = 0
    for seed in range(40):
        graph = formula(seed, 16, 50)
        result = fx.infer(graph, method="bp", max_iter=300)
        if "widened" not in result.diagnostics:
            continue
        widened += 1
        assert abs(result.log_z) < 50 * np.log(8)  # no entropy of a clause is larger
        for f, factor in enumerate(graph.factors if result.converged else []):
            first = result.factor_marginal(f).marginal(factor.vars[0]).values
            np.testing.assert_allclose(first, result.marginal(factor.vars[0]).values, atol=0.02)
    assert widened > 5


def test_a_fixed_point_of_the_floor_is_not_called_converged(shared):
    with pytest.warns(fx.ConvergenceWarning, match="contradict"):
        result = fx.infer(fx.load(shared / "data/uai/SAT/log-2.cnf.uai.gz"), method="bp")
    assert not result.converged
    assert abs(result.log_z - 24.2) < 100


@unconverged
def test_the_most_probable_word_is_found_wherever_the_marginals_decode():
    bits, flips = 240, np.random.default_rng(0).random((240, 24)) < 0.065
    engine = fx.BP(
        generators.parity_code(generators.ldpc_checks(bits, seed=0), np.ones((bits, 2))), max_iter=30, tol=1e-2
    )
    likelihood = dict(enumerate(np.where(flips[..., None], [0.065, 0.935], [0.935, 0.065])))
    beliefs = engine.infer_batch(likelihood=likelihood)
    decoded = np.all([beliefs.marginal(bit)[:, 0] > 0.5 for bit in range(bits)], axis=0)
    words = engine.most_probable_batch(likelihood=likelihood).to_numpy()
    assert decoded.sum() > 12
    assert not words[decoded].any()
    for row in np.flatnonzero(decoded)[:6]:
        assert (
            not engine.most_probable(likelihood={bit: both[row] for bit, both in likelihood.items()}).to_numpy().any()
        )


@unconverged
@pytest.mark.parametrize("method", ["bp", "fbp", "trwbp"])
def test_no_sweeps_leave_the_starting_beliefs(method):
    chain = fx.FactorGraph.pairwise([[1, 3, 0]] * 3, [(0, 1), (1, 2)], 1 + np.eye(3))
    engine = fx.Engine(chain, method, max_iter=0)
    result, batch = engine.infer(), engine.infer_batch(np.full((5, 3), -1))
    assert (result.iterations, result.converged, result.exact) == (0, False, False)
    assert not any([batch.exact, *batch.converged_rows, engine.most_probable().optimal])
    np.testing.assert_allclose([result.marginal(1).values, batch.marginal(1)[4]], [[0.25, 0.75, 0]] * 2)


@unconverged
def test_rows_that_never_converge_leave_time_for_the_rest():
    frustrated = fx.MarkovNetwork.ising(list(itertools.combinations(range(6), 2)), -3.0, np.linspace(0.1, 0.6, 6))
    rows = np.full((64, 6), -1)
    rows[32:] = 0
    options = {"schedule": "parallel", "max_iter": 10**9, "threads": 1}
    batch = cut_short(lambda limit: fx.BP(frustrated, time_limit=limit, **options).infer_batch(rows), 0.1)
    assert batch.converged_rows.tolist() == [False] * 32 + [True] * 32


def test_planning_keeps_the_memory_limit():
    with pytest.raises(fx.TooLarge, match="message passing"):
        fx.infer(grid(30, 8), method="bp", memory_limit="200kB")

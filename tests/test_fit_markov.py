"""Fitting Markov networks: at the optimum, the model's moments are the data's."""

import numpy as np
import pytest

import factorix as fx
from learning import assert_same_tables, draw, expectation, family_counts, joint

EDGES = np.array([[0, 1], [2, 1], [2, 3], [3, 0]])
SPINS = np.array([[1.0, -1], [-1, 1]])


def loop(rng, states=2):
    return fx.FactorGraph.pairwise(rng.uniform(0.5, 2, (4, states)), EDGES, rng.uniform(0.5, 2, (4, states, states)))


def flat(tables=None, states=2):
    return fx.FactorGraph.pairwise(
        np.ones((4, states)), EDGES, np.ones((4, states, states)) if tables is None else tables
    )


def pseudo_likelihood(model, rows):
    table = joint(model)
    return sum(np.log(table / table.sum(axis=i, keepdims=True))[tuple(rows.T)].sum() for i in range(table.ndim))


@pytest.mark.parametrize(("missing", "l2"), [(0, 0), (0, 5), (0.3, 0), (0.3, 5)])
def test_the_gradient_of_the_penalised_likelihood_vanishes(missing, l2):
    rng = np.random.default_rng(0)
    rows = draw(loop(rng, 3), 2000, rng, missing)
    fit = fx.fit(flat(states=3), rows, l2=l2)
    log_likelihood, counts = expectation(fit.model, rows)
    for factor, surplus in zip(fit.model.factors, family_counts(fit.model, counts - 2000 * joint(fit.model))):
        np.testing.assert_allclose(surplus, l2 * np.log(factor.values), atol=2e-2)
    assert fit.log_likelihood[-1] == pytest.approx(log_likelihood)
    assert (np.diff(fit.objective) > 0).all()


def test_pseudo_likelihood_is_maximised_and_finds_the_model():
    rng = np.random.default_rng(1)
    truth = loop(rng)
    rows = draw(truth, 50_000, rng)
    fit = fx.fit(flat(), rows, objective="pseudo")
    assert fit.log_likelihood[-1] == pytest.approx(pseudo_likelihood(fit.model, rows))
    assert fit.log_likelihood[-1] >= pseudo_likelihood(fx.fit(flat(), rows).model, rows)
    np.testing.assert_allclose(joint(fit.model), joint(truth), atol=0.005)
    rows[7, 2] = -1
    with pytest.raises(fx.InvalidInput, match="row 7 has no state for 2"):
        fx.fit(flat(), rows, objective="pseudo")


@pytest.mark.parametrize("options", [{}, {"objective": "pseudo"}, {"method": "gibbs", "max_iter": 40, "tol": 0}])
def test_tied_log_linear_weights_are_recovered(options):
    field, lopsided = np.array([0.0, 1]), np.array([[0.0, 1], [0, 0]])
    tables = np.exp(np.array([0.4 * SPINS] * 4))
    tables[1] *= np.exp(0.7 * lopsided)
    truth = fx.FactorGraph.pairwise(np.exp([-0.3 * field] * 4), EDGES, tables)
    features = {"h": dict.fromkeys(range(4), field), "J": dict.fromkeys(range(4, 8), SPINS), "K": {5: lopsided}}
    fit = fx.fit(flat(), draw(truth, 100_000, np.random.default_rng(0)), features=features, **options)
    assert fit.feature_weights == pytest.approx({"h": -0.3, "J": 0.4, "K": 0.7}, abs=0.04)


def test_shared_tied_and_potts_tables_keep_their_form():
    a, b = fx.Var(0, 3), fx.Var(1, 3)
    truth = flat(np.array([[3.0, 1, 1], [1, 3, 1], [1, 1, 3]]), 3)
    rows = draw(truth, 20_000, np.random.default_rng(0))
    shared = fx.fit(flat(np.ones((3, 3)), 3), rows, fixed=range(4)).model
    assert_same_tables(fx.fit(flat(states=3), rows, fixed=range(4), tied=[range(4, 8)]).model, shared, 1e-4)
    assert shared.factors[0].values.tolist() == [1, 1, 1]
    potts = fx.fit(flat(fx.Factor.potts([a, b], 1, 1), 3), rows, fixed=range(4)).model.factors[6]
    assert potts.kind == "potts"
    assert potts.values[0, 0] / potts.values[0, 1] == pytest.approx(3, rel=0.03)


def test_bp_gives_the_gradient_and_is_exact_on_a_tree():
    rng = np.random.default_rng(0)
    rows, tree = draw(loop(rng), 500, rng), fx.FactorGraph.pairwise(np.ones((4, 2)), EDGES[:3], np.ones((3, 2, 2)))
    assert_same_tables(fx.fit(tree, rows, method="bp", l2=1).model, fx.fit(tree, rows, l2=1).model, 1e-4)


@pytest.mark.parametrize("options", [{}, {"l2": 1}, {"l2": 1, "objective": "pseudo"}])
def test_a_network_of_lopsided_tables_converges(shared, options):
    alarm = fx.load(shared / "data/bn/alarm.bif")
    rows, start = fx.sample(alarm, 1000, seed=0), alarm.moral_graph()
    for factor in start.factors:
        factor.values[...] = 1
    fit = fx.fit(start, rows, **options)
    assert fit.converged
    assert fit.log_likelihood[-1] > fx.JunctionTree(alarm).infer_batch(rows).log_z.sum() - 200


def test_a_hidden_variable_is_put_to_use():
    star = np.array([[0, 1], [0, 2], [0, 3]])
    truth = fx.FactorGraph.pairwise(np.ones((4, 2)), star, np.exp([SPINS] * 3))
    rows = draw(truth, 2000, np.random.default_rng(0))
    rows[:, 0] = -1
    fit = fx.fit(fx.FactorGraph.pairwise(np.ones((4, 2)), star, np.ones((3, 2, 2))), rows)
    assert fit.log_likelihood[-1] >= expectation(truth, rows)[0]


def test_an_update_equals_a_fit_to_all_the_rows():
    rng = np.random.default_rng(0)
    rows = draw(loop(rng), 600, rng)
    assert_same_tables(fx.fit(flat(), rows[:50], l2=2).update(rows[50:]).model, fx.fit(flat(), rows, l2=2).model, 1e-3)


def test_a_zero_stays_and_a_row_that_meets_it_is_an_error():
    model = flat(np.array([[1.0, 1], [1, 0]]))
    rows = draw(model, 300, np.random.default_rng(0))
    assert fx.fit(model, rows).model.factors[4].values[1, 1] == 0
    rows[5] = 1
    for objective in ("likelihood", "pseudo"):
        with pytest.raises(fx.ImpossibleEvidence, match="row 5 |0=1, 1=1"):
            fx.fit(model, rows, objective=objective)


def steep(scale):
    x = [fx.Var(k, 2) for k in range(3)]
    logs = scale * np.array([[1.0, -1], [-1, 1]])
    return fx.FactorGraph(
        [
            fx.Factor(x[:2], log_values=logs),
            fx.Factor(x[:2], np.ones((2, 2))),
            fx.Factor(x[1:], log_values=-logs),
        ]
    )


@pytest.mark.parametrize("scale", [1e3, 1e6])
@pytest.mark.parametrize(
    "options",
    [{}, {"objective": "pseudo"}, {"fixed": [0]}, {"features": {"a": {0: np.eye(2)}, "b": {2: np.eye(2)}}}],
)
def test_energies_beyond_the_range_of_floats_are_fitted(scale, options):
    rows = np.array([[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)])
    weights = np.where(rows[:, 0] == rows[:, 1], 3, 1) * np.where(rows[:, 1] == rows[:, 2], 1, 4)
    fit = fx.fit(steep(scale), rows, weights=weights, **options)
    joint = fx.infer(fit.model).marginal(0, 1, 2).values
    np.testing.assert_allclose(joint.ravel(), weights / weights.sum(), atol=1e-3)
    if options.get("fixed"):
        assert (fit.model.factors[0].log_values == steep(scale).factors[0].log_values).all()
    elif "features" not in options:
        assert all(factor.fits_floats for factor in fit.model.factors)


def test_a_steep_potts_factor_keeps_its_form_and_a_steep_cost_rules_out_no_row():
    x = [fx.Var(k, 3) for k in range(3)]
    model = fx.FactorGraph([fx.Factor.potts(x[:2], 0, -5000, log=True), fx.Factor.truncated_linear(x[1:], 2000, 4000)])
    fit = fx.fit(model, [[0, 0, 0], [1, 1, 1], [2, 2, 2], [0, 1, 2], [1, 0, -1]])
    assert [factor.kind for factor in fit.model.factors] == ["potts", "truncated_linear"]
    assert np.trace(fx.infer(fit.model).marginal(0, 1).values) == pytest.approx(0.6, abs=1e-3)
    assert fit.log_likelihood[-1] == pytest.approx(-2000 + 3 * np.log(0.2) + 2 * np.log(0.4 / 6), abs=1e-3)

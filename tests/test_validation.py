"""Cross-validation, counts, experience and credible intervals, against enumeration, scikit-learn and scipy."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import factorix as fx
from factorix.cli import learn, sample
from factorix.data.sources import in_row_order
from learning import draw, expectation, family_counts, joint, normalised, random_network


@pytest.mark.parametrize("seed", range(5))
def test_scores_are_those_of_models_that_never_saw_the_rows(seed):
    metrics = pytest.importorskip("sklearn.metrics")
    rng = np.random.default_rng(seed)
    truth = random_network(rng, 4)
    rows, weights, target = draw(truth, 150, rng, 0.1 * (seed % 2)), rng.integers(1, 4, 150), truth.names[0]
    found = fx.cross_validate(dict(zip(truth.names, rows.T)), truth, target=target, folds=3, weights=weights, prior=1)
    logs, posteriors, commonest = np.zeros(150), np.zeros((150, len(truth.states(target)))), np.zeros(150)
    for k in range(3):
        train = found.fold != k
        table = joint(fx.fit(truth, rows[train], weights=weights[train], prior=1).model)
        commonest[~train] = np.bincount(rows[train, 0] + 1, weights[train])[1:].argmax()
        for r in np.flatnonzero(~train):
            where = [slice(None) if cell < 0 else cell for cell in rows[r]]
            logs[r] = np.log(table[tuple(where)].sum())
            posteriors[r] = normalised(np.array([table[(s, *where[1:])].sum() for s in range(len(table))]))
    assert found.log_likelihood == pytest.approx(np.average(logs, weights=weights))
    np.testing.assert_allclose(found.probabilities, posteriors)
    known = rows[:, 0] >= 0
    y, p, given = rows[known, 0], posteriors[known].round(12), {"sample_weight": weights[known]}
    assert np.ptp(np.bincount(found.fold[rows[:, 0] == y[0]], minlength=3)) <= 1
    assert found.accuracy == pytest.approx(metrics.accuracy_score(y, p.argmax(1), **given))
    assert found.baseline == pytest.approx(metrics.accuracy_score(y, commonest[known], **given))
    assert found.log_loss == pytest.approx(metrics.log_loss(y, p, **given))
    assert found.auc == pytest.approx(np.mean([metrics.roc_auc_score(y == s, p[:, s], **given) for s in set(y)]))
    np.testing.assert_allclose(found.confusion, metrics.confusion_matrix(y, p.argmax(1), **given))
    for state, count, predicted, observed in found.calibration.itertuples(index=False):
        inside = np.floor(p[:, state] * 10) == np.floor(predicted * 10)
        assert count == weights[known][inside].sum()
        assert observed == pytest.approx(np.average(y[inside] == state, weights=weights[known][inside]))


def test_neither_arcs_nor_bins_are_chosen_on_held_out_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200)}).assign(y=lambda f: f.x + rng.normal(size=200) > 0)
    for model in ("tabu", "tan", [("x", "y")]):
        found = fx.cross_validate(frame, model, target="y", folds=2, bins="mdl")
        for k, network in enumerate(found.models):
            assert network.states("x") == fx.learn_structure(frame[found.fold != k], bins="mdl:y").states("x")
        assert found.accuracy > found.baseline
    assert fx.cross_validate(frame[["y"]], holdout=0.25).rows == 50


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds"),
        ({"folds": 9}, "there are 8"),
        ({"holdout": 1.0}, "leaves some"),
        ({"target": "z"}, "no column 'z'"),
        ({"interventions": "x"}, "takes no interventions"),
    ],
)
def test_bad_folds_are_named(options, message):
    with pytest.raises(fx.FactorixError, match=message):
        fx.cross_validate({"x": [0, 1] * 4}, **options)


def test_the_command_says_that_a_rare_state_is_never_predicted(tmp_path):
    rng = np.random.default_rng(0)
    age = rng.normal(60, 15, 2000).round(1)
    stroke = np.where(rng.random(2000) < np.where(age > 65, 0.12, 0.01), "yes", "no")
    pd.DataFrame({"age": age, "stroke": stroke}).to_csv(path := tmp_path / "rows.csv", index=False)

    def run(*words):
        result = CliRunner().invoke(learn.command, [str(path), "--bins", "age=cuts:65", *words], catch_exceptions=False)
        return result.output

    text = run("--target", "stroke", "--holdout", "0.3")
    assert "It never predicts stroke = yes" in text
    assert ["stroke", "--", "age"] in [line.split() for line in text.splitlines()]
    scores = json.loads(run("--target", "stroke", "--folds", "3", "--json"))
    assert scores["accuracy"] == scores["baseline"] == pytest.approx((stroke == "no").mean())
    assert scores["auc"] > 0.65
    assert len(scores["states"]["age"]) == 2
    lines = [line.split() for line in run("--bootstrap", "20", "--tiers", "age", "--tiers", "stroke").splitlines()]
    assert ["age", "->", "stroke", "1.00", "1.00"] in lines


@pytest.mark.parametrize("seed", range(4))
def test_counts_and_experience(seed):
    rng = np.random.default_rng(seed)
    expert = random_network(rng)
    rows = draw(expert, 60, rng, 0.2 * (seed % 2))
    fit = fx.fit(expert, rows, experience=20, tol=1e-14)
    for name, counts in zip(expert.names, family_counts(expert, expectation(fit.model, rows)[1])):
        np.testing.assert_allclose(fit.counts(name).values, counts, atol=1e-9)
        blend = normalised(counts + 20 * expert.cpd(name).values)
        np.testing.assert_allclose(fit.model.cpd(name).values, blend, atol=1e-5)
    for wrong in ({"experience": -1}, {"experience": 5, "prior": 1}, {"experience": {"nobody": 1}}):
        with pytest.raises(fx.FactorixError):
            fx.fit(expert, rows, **wrong)


def test_intervals_are_the_quantiles_of_the_beta_posterior():
    beta = pytest.importorskip("scipy.stats").beta
    rows = {"x": [0] * 10 + [1] * 10, "y": [0] * 7 + [1] * 13, "z": [0] * 5 + [1] * 15}
    arcs = [("x", "y"), ("x", "z")]
    expert = fx.fit(arcs, rows, prior=1e9).model
    for options, given, weights in [
        ({"prior": 1}, 0, (8, 4)),
        ({}, 1, (0.5, 10.5)),
        ({"experience": 6}, 0, (10, 6)),
        ({"bdeu": 8, "tied": [["y", "z"]]}, 0, (14, 10)),
    ]:
        found = fx.fit(expert, rows, **options).interval("y", {"x": given}, level=0.8)
        assert found[0] == pytest.approx(beta.ppf([0.1, 0.9], *weights), abs=0.015)
    assert fx.fit(expert, rows, fixed=["y"]).interval("y", {"x": 0}, draws=10)[0] == pytest.approx((0.5, 0.5))
    rng = np.random.default_rng(0)
    x, first, second = (rng.beta(*weights, 10**5) for weights in [(11, 11), (4, 8), (11, 1)])
    found = pickle.loads(pickle.dumps(fx.fit(arcs, rows, prior=1))).interval("x", {"y": 1})
    assert found[0] == pytest.approx(np.quantile(x * first / (x * first + (1 - x) * second), [0.025, 0.975]), abs=0.02)


def test_missing_cells_do_not_narrow_an_interval():
    beta = pytest.importorskip("scipy.stats").beta
    fit = fx.fit([("x", "y")], {"x": [0] * 200, "y": [0] * 30 + [1] * 20 + [None] * 150}, prior=1)
    assert fit.interval("y", draws=4000)[0] == pytest.approx(beta.ppf([0.025, 0.975], 31, 21), abs=0.015)
    with pytest.raises(fx.Unsupported, match="needs the rows"):
        pickle.loads(pickle.dumps(fit)).interval("y")


def test_a_network_remembers_the_variables_that_no_row_had(tmp_path):
    model = fx.BayesianNetwork({"u": [0.4, 0.6], "x": [[0.9, 0.1], [0.2, 0.8]]}, {"x": "u"})
    fitted = fx.fit(model, {"x": [0, 1, 1]}).model
    fx.save(fitted, tmp_path / "m.factorix")
    for twin in (fitted, pickle.loads(pickle.dumps(fitted)), fx.load(tmp_path / "m.factorix"), fitted.do({"x": 0})):
        assert twin.unseen_variables == ["u"]
    assert model.unseen_variables == fx.fit(fitted, {"u": [0, 1], "x": [0, 1]}).model.unseen_variables == []


def test_only_one_index_may_have_levels():
    levels = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)])
    for labels in (["p", "q", "r"], [5, 6, 7], pd.MultiIndex.from_tuples([(1, 2, 3), (1, 2, 4), (1, 2, 5)])):
        for own, other in ((levels, pd.Index(labels)), (pd.Index(labels), levels)):
            with pytest.raises(fx.InvalidInput, match="not that of the table"):
                in_row_order(pd.Series([1, 2, 3], own), other, "the weights")
    tuples = pd.Index(list(levels)[::-1], tupleize_cols=False)
    for own, other in ((levels, tuples), (tuples, levels)):
        assert in_row_order(pd.Series([1, 2, 3], own), other, "the weights").tolist() == [3, 2, 1]
    for own, other in ((levels, pd.RangeIndex(3)), (pd.RangeIndex(3), levels)):
        assert in_row_order(pd.Series([1, 2, 3], own), other, "the weights").tolist() == [1, 2, 3]


def test_a_sampled_state_is_no_formula_and_reads_back(tmp_path):
    model = fx.BayesianNetwork({"x": {"=1+1": 0.4, "-": 0.3, "@SUM(A1)": 0.3}})
    fx.save(model, tmp_path / "m.factorix")
    CliRunner().invoke(sample.command, [str(tmp_path / "m.factorix"), "-n", "50", "-o", str(tmp_path / "s.csv")])
    assert set((tmp_path / "s.csv").read_text(encoding="utf-8").split()) == {"x", "'=1+1", "-", "'@SUM(A1)"}
    assert fx.fit(model, tmp_path / "s.csv").counts("x").values.sum() == 50

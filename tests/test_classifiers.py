"""The classifiers, and public tables from file to held-out accuracy in Python and on the command line."""

import json
import pickle

import numpy as np
import pytest
from click.testing import CliRunner

import factorix as fx
from factorix.cli import main
from factorix.data import read_table
from learning import draw, joint, random_network

pytest.importorskip("pyarrow")
pytest.importorskip("sklearn")
pd = pytest.importorskip("pandas")


def rows(count=600, missing=0.0):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=count)
    X = np.where(rng.random((count, 4)) < 0.6, y[:, None], rng.integers(3, size=(count, 4)))
    return np.where(rng.random(X.shape) < missing, np.nan, X) if missing else X, np.array(["c", "a", "b"])[y]


def test_naive_bayes_agrees_with_scikit_learn():
    X, y = rows()
    prior = (np.unique(y, return_counts=True)[1] + 1) / (len(y) + 3)
    theirs = pytest.importorskip("sklearn.naive_bayes").CategoricalNB(class_prior=prior).fit(X, y)
    ours = pickle.loads(pickle.dumps(fx.NaiveBayes().fit(X + 5, y)))
    np.testing.assert_allclose(ours.predict_proba(X + 5), theirs.predict_proba(X))
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    assert ours.score(X + 5, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize("make", [fx.NaiveBayes, fx.NetworkClassifier, lambda: fx.NetworkClassifier("tabu")])
def test_they_work_in_a_grid_search_with_missing_values(make):
    selection = pytest.importorskip("sklearn.model_selection")
    search = selection.GridSearchCV(make(), {"prior": [0.5, 2]}, cv=2, scoring="neg_log_loss", error_score="raise")
    X, y = rows(missing=0.2)
    assert (search.fit(X, y).predict(X) == y).mean() > 0.75


def test_a_given_network_predicts_by_its_posterior_with_or_without_a_fit():
    rng = np.random.default_rng(3)
    network = random_network(rng, 4)
    cases, table, target = draw(network, 30, rng, 0.3)[:, :-1], joint(network), network._names.keys[-1]
    posteriors = [
        table[tuple(slice(None) if c < 0 else c for c in row)].reshape(-1, table.shape[-1]).sum(0) for row in cases
    ]
    expected = [p / p.sum() for p in posteriors]
    classifier = fx.NetworkClassifier(network, target)
    np.testing.assert_allclose(classifier.predict_proba(cases), expected)
    many = draw(network, 100_000, rng)
    np.testing.assert_allclose(classifier.fit(many[:, :-1], many[:, -1]).predict_proba(cases), expected, atol=0.05)


def test_an_unseen_value_counts_as_missing_and_an_unseen_class_as_a_miss():
    classifier = fx.NaiveBayes(target="y").fit({"x": ["u", "v", "v"], "y": [1, 0, 0]})
    with pytest.warns(UserWarning, match="row 0, column 'x': 'w'"):
        assert classifier.predict_proba({"x": ["w"]})[0] == pytest.approx([0.6, 0.4])
    assert classifier.score({"x": ["v", "v", "v"], "y": [0, 7, None]}) == 0.5
    with pytest.raises(fx.FactorixError, match="not fitted"):
        fx.NaiveBayes().predict({"x": ["u"]})


@pytest.mark.parametrize("make", [fx.NaiveBayes, fx.NetworkClassifier])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_s_own_checks_pass(make):
    from sklearn.utils.estimator_checks import check_estimator

    checks = check_estimator(make(bins=3), on_fail=None)
    assert {check["check_name"]: check["exception"] for check in checks if check["status"] == "failed"} == {}
    assert len(checks) > 50


def test_columns_and_labels_match_by_name_or_are_refused():
    cells, labels = rows(60)
    index = np.arange(60) + 100
    X, y = pd.DataFrame(cells, index, list("abcd")), pd.Series(labels, index)
    fitted = fx.NaiveBayes().fit(X, y)
    np.testing.assert_allclose(fx.NaiveBayes().fit(X[list("dbca")], y[::-1]).predict_proba(X), fitted.predict_proba(X))
    for wrong, message in [(X.drop(columns="b"), "lacks the features 'b'"), (X.rename(columns={"a": "A"}), "has 'A'")]:
        with pytest.raises(fx.InvalidInput, match=message):
            fitted.predict(wrong)
    with pytest.raises(fx.InvalidInput, match="none of the labels"):
        fitted.score(X, y + ".")
    with pytest.raises(fx.InvalidInput, match="another order"):
        fitted.fit(X.reset_index(drop=True), y.reset_index(drop=True)[::-1])
    assert not hasattr(fitted.fit(cells, labels), "feature_names_in_")
    with pytest.warns(UserWarning, match="without feature names"):
        assert (fitted.predict(X) == fitted.predict(cells)).all()


def test_sample_weights_are_routed_through_a_pipeline_with_sparse_output():
    import sklearn
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    X, y = rows()
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(OneHotEncoder(), fx.NaiveBayes().set_fit_request(sample_weight=True))
        assert set(pipeline.fit(X, y, sample_weight=y != "a").predict(X)) == {"b", "c"}


@pytest.mark.parametrize("make", [fx.NaiveBayes, fx.NetworkClassifier])
def test_a_saved_classifier_predicts_as_before(make, tmp_path):
    X, y = rows(60)
    fx.save(fitted := make(bins={...: 2, 0: [1]}).fit(X, y == "a"), tmp_path / "a.factorix")
    loaded = fx.load(tmp_path / "a.factorix")
    assert (loaded.get_params(), loaded.predict(X).tolist()) == (fitted.get_params(), fitted.predict(X).tolist())


def test_supervised_bins_take_the_class():
    x = np.arange(100.0)[:, None]
    assert fx.NaiveBayes(bins="mdl").fit(x, x[:, 0] >= 30).network_.states(0) == ["<30", ">=30"]


TABLES = [
    ("house-votes-84.data", "Class", [], 0.9),
    ("agaricus-lepiota.data.gz", "edibility", [], 0.99),
    ("nursery.data.gz", 8, [], 0.9),
    ("sachs.interventional.txt", "Akt", [], 0.75),
    ("titanic-train.csv", "Survived", ["PassengerId", "Name", "Ticket", "Cabin"], 0.72),
    ("soybean.arff.gz", "class", [], 0.85),
]


@pytest.mark.parametrize(("name", "target", "drop", "least"), TABLES)
@pytest.mark.filterwarnings("ignore:values that the classifier")
def test_public_tables_go_from_file_to_accuracy(shared, tmp_path, name, target, drop, least):
    path = shared / "data/tables" / name
    table = read_table(path).drop(drop)
    held = np.arange(len(table)) % 5 == 0
    assert fx.NetworkClassifier(target=target, bins=4).fit(table.take(~held)).score(table.take(held)) > least
    out = str(tmp_path / "net.bif")
    dropping = [f"--drop={column}" for column in drop]
    learnt = run("learn", path, "--target", target, "--holdout", 0.2, "--bins", 4, "-o", out, *dropping)
    assert learnt["accuracy"] > least - 0.1
    assert sorted([str(a), str(b)] for a, b in fx.load(out).edges) == sorted(learnt["edges"])
    assert run("fit", out, path, "--prior", 1, "--tol", 1e-5)["rows"] == len(table)


def run(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_the_commands_learn_fit_and_refuse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("x;y;n\nNA;01;30\nNone;02;10\n;02;1\n")
    assert run("learn", "a.csv", "--weights", "n", "--forbid", "x", "y", "-o", "a.bif")["edges"] == [["y", "x"]]
    assert run("fit", "a.bif", "a.csv", "--weights", "n", "-o", "b.bif")["method"] == "em"
    assert fx.load("b.bif").cpd("y").values == pytest.approx([30 / 41, 11 / 41])
    assert "log likelihood" in CliRunner().invoke(main, ["fit", "a.bif", "a.csv"]).output
    assert "2 arcs from 3 rows" in CliRunner().invoke(main, ["learn", "a.csv"]).output
    for arguments, message in [
        (["--drop", "z"], "no column 'z'"),
        (["--target", "y"], "--target is for"),
        (["--bins", "x=2"], "not a number"),
    ]:
        result = CliRunner().invoke(main, ["learn", "a.csv", *arguments])
        assert (result.exit_code, message in result.stderr) == (2, True)

"""Counting and EM, against the same sums done in numpy."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import factorix as fx
from clock import cut_short
from factorix.data import TableFile
from factorix.models import Deterministic, NoisyOr
from learning import assert_same_tables, draw, expectation, family_counts, joint, normalised, random_network

AB = fx.BayesianNetwork({"A": [0.3, 0.7], "B": [[0.8, 0.2], [0.4, 0.6]]}, {"B": ["A"]})


def case(seed, count=300, missing=0.3):
    rng = np.random.default_rng(seed)
    model = random_network(rng)
    return model, draw(model, count, rng, missing)


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("method", ["jtree", "enumeration"])
@pytest.mark.parametrize("seed", range(6))
def test_one_iteration_normalises_the_expected_counts(seed, method, missing):
    model, rows = case(seed, 3000 if missing == 0 else 200, missing)
    fit = fx.fit(model, rows, prior=0.5, max_iter=1, tol=0, method=method)
    for factor, counts in zip(fit.model.factors, family_counts(model, expectation(model, rows)[1])):
        np.testing.assert_allclose(factor.values, normalised(counts + 0.5), atol=1e-12)
    assert fit.log_likelihood == pytest.approx([expectation(fit.model, rows)[0]])
    assert (fit.method, fit.exact, fit.rows) == ("em" if missing else "counting", True, len(rows))


@pytest.mark.parametrize("seed", range(40))
def test_em_never_lowers_its_objective(seed):
    model, rows = case(seed, 60, 0.4)
    rows[:, : seed % 3] = -1
    prior = [{}, {"prior": 2}, {"bdeu": 3}, {"prior": 0.01}][seed % 4]
    fit = fx.fit(model, rows, start="random", seed=seed, max_iter=40, tol=0, accelerate=seed % 5 > 0, **prior)
    assert len(fit.objective) == fit.iterations == 40
    assert np.diff(fit.objective).min() > -1e-9
    tables = [factor.values for factor in fit.model.factors]
    log_prior = sum((prior.get("prior") or prior["bdeu"] / t.size) * np.log(t).sum() for t in tables) if prior else 0
    assert fit.objective[-1] == pytest.approx(expectation(fit.model, rows)[0] + log_prior)


def test_em_recovers_a_network_with_30_percent_missing_and_acceleration_gets_there_sooner():
    rng = np.random.default_rng(1)
    model = random_network(rng, 6, concentration=3)
    rows = draw(model, 200_000, rng, 0.3)
    fast, plain = (fx.fit(model, rows, start="random", tol=1e-12, accelerate=flag) for flag in (True, False))
    assert_same_tables(fast.model, model, 0.025)
    assert_same_tables(fast.model, plain.model, 1e-4)
    assert fast.converged
    assert fast.iterations < 0.7 * plain.iterations


def test_the_answer_is_the_same_for_any_number_of_threads():
    model, rows = case(3, 40_000, 0.05)
    weights = np.random.default_rng(0).random(len(rows))
    one, many = (fx.fit(model, rows, weights=weights, restarts=1, threads=threads) for threads in (1, 4))
    assert_same_tables(one.model, many.model, 0)


@pytest.mark.parametrize("missing", [0, 0.3])
def test_a_weight_counts_a_row_so_many_times(missing):
    model, rows = case(0, 100, missing)
    weights = np.arange(100) % 4
    repeated = fx.fit(model, rows.repeat(weights, axis=0), prior=1, max_iter=3, tol=0).model
    assert_same_tables(fx.fit(model, rows, weights=weights, prior=1, max_iter=3, tol=0).model, repeated)
    columns = dict(zip(model._names.keys, rows.T)) | {"w": list(map(str, weights))}
    assert_same_tables(fx.fit(model, columns, weights="w", prior=1, max_iter=3, tol=0).model, repeated)


def test_a_row_of_tiny_weight_stays_possible():
    fit = fx.fit(AB, {"A": [0, 1, None], "B": [0, 0, 1]}, weights=[1, 1, 1e-80], max_iter=20, tol=0)
    assert 0 < fit.model.cpd("B").values[:, 1].sum() < 1e-70


def test_an_update_equals_a_fit_to_all_the_rows():
    model, rows = case(2, 300, 0)
    fit = pickle.loads(pickle.dumps(fx.fit(model, rows[:20], bdeu=4))).update(rows[20:150]).update(rows[150:])
    whole = fx.fit(model, rows, bdeu=4)
    assert_same_tables(fit.model, whole.model)
    assert (fit.rows, fit.log_likelihood[-1]) == pytest.approx((300, whole.log_likelihood[-1]))


def test_an_update_with_gaps_comes_close_to_it():
    model, rows = case(2, 20_000, 0.2)
    updated = fx.fit(model, rows[:10_000], prior=1).update(rows[10_000:])
    assert np.abs(joint(updated.model) - joint(fx.fit(model, rows, prior=1).model)).sum() < 0.01


def test_a_row_with_no_data_stays_as_given_and_the_fit_says_so():
    fit = fx.fit(AB, {"A": [0], "B": [1]})
    assert fit.model.cpd("B").values.tolist() == [[0, 1], [0.4, 0.6]]
    assert (fit.table_rows, fit.unseen_rows, fit.new_zeros) == (3, 1, 2)
    assert "1 of 3 table rows had no data; 2 entries became zero" in repr(fit)
    smoothed = fx.fit(AB, {"A": [0], "B": [1]}, prior=1)
    assert (smoothed.model.cpd("B").values[1].tolist(), smoothed.unseen_rows, smoothed.new_zeros) == ([0.5, 0.5], 1, 0)
    assert fx.fit(AB, {"A": [0], "B": [1]}, prior={"B": [3, 1]}).model.cpd("B").values[1].tolist() == [0.75, 0.25]
    assert AB.cpd("A").values.tolist() == [0.3, 0.7]


@pytest.mark.parametrize("seed", range(15))
def test_so_it_does_in_em_on_tables_with_zeros(seed):
    rng = np.random.default_rng(seed)
    model = random_network(rng, 6, 0.3)
    for factor in model.factors:
        factor.values[...] = normalised(factor.values * (factor.values > 0.2))
    rows = draw(model, 12, rng, 0.4)
    fit = fx.fit(model, rows)
    log_likelihood, counts = expectation(fit.model, rows)
    assert fit.log_likelihood[-1] == pytest.approx(log_likelihood)
    assert np.diff(fit.log_likelihood).min() > -1e-9
    unseen = [seen.sum(axis=-1) == 0 for seen in family_counts(fit.model, counts)]
    assert fit.unseen_rows == sum(map(np.sum, unseen))
    for factor, given, where in zip(fit.model.factors, model.factors, unseen):
        np.testing.assert_allclose(factor.values[where], given.values[where])


def test_tied_tables_pool_their_counts_in_their_own_orders_and_fixed_ones_stay():
    rng = np.random.default_rng(0)
    tables = {
        "a": [0.4, 0.6],
        "b": [0.2, 0.3, 0.5],
        "x": rng.dirichlet([1, 1], (2, 3)),
        "y": rng.dirichlet([1, 1], (3, 2)),
    }
    model = fx.BayesianNetwork(tables, {"x": ["a", "b"], "y": ["b", "a"]})
    rows, prior = draw(model, 200, rng, 0.2), rng.random((3, 2, 2))
    fit = fx.fit(model, rows, tied=[{"x": None, "y": ["a", "b"]}], prior={"y": prior}, fixed="b", max_iter=1, tol=0)
    _, _, x, y = family_counts(model, expectation(model, rows)[1])
    pooled = normalised(x + (y + prior).transpose(1, 0, 2))
    np.testing.assert_allclose(fit.model.cpd("x").values, pooled)
    np.testing.assert_allclose(fit.model.cpd("y").values, pooled.transpose(1, 0, 2))
    assert fit.model.cpd("b").values.tolist() == tables["b"]
    with pytest.raises(fx.InvalidInput, match="cannot be tied"):
        fx.fit(model, rows, tied=[["x", "y"]])


def mixture(top, rows):
    return fx.BayesianNetwork({"H": top} | dict.fromkeys("abcde", rows), dict.fromkeys("abcde", "H"))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("start", [([0.5, 0.5], [[0.5, 0.5]] * 2), ([0.9, 0.1], [[0.3, 0.7]] * 2)])
def test_a_hidden_variable_leaves_the_symmetric_fixed_point(start, seed):
    truth = mixture([0.4, 0.6], [[0.85, 0.15], [0.2, 0.8]])
    rows = draw(truth, 3000, np.random.default_rng(0))
    rows[:, 0] = -1
    fit = fx.fit(mixture(*start), dict(zip("abcde", rows.T[1:])), seed=seed)
    assert fit.log_likelihood[-1] >= expectation(truth, rows)[0]
    assert fx.fit(mixture(*start), rows, start="given").log_likelihood[-1] < fit.log_likelihood[-1] - 500


def test_restarts_keep_the_best_and_are_seeded():
    rows = draw(mixture([0.4, 0.6], [[0.85, 0.15], [0.2, 0.8]]), 500, np.random.default_rng(0))
    rows[:, 0] = -1
    flat = mixture([0.5, 0.5], [[0.5, 0.5]] * 2)
    first, again = (fx.fit(flat, rows, start="given", restarts=3, seed=7) for _ in range(2))
    assert first.log_likelihood[-1] > fx.fit(flat, rows, start="given").log_likelihood[-1] + 50
    assert_same_tables(first.model, again.model, 0)


def test_no_row_is_dropped_for_being_impossible_at_the_start():
    model = fx.BayesianNetwork({"A": [0.5, 0.5], "B": [[1, 0], [1, 0]]}, {"B": ["A"]})
    rows = np.array([[0, 0], [-1, 1], [1, 0], [-1, 1]])
    assert fx.fit(model, rows).log_likelihood[-1] == pytest.approx(4 * np.log(0.25) + 2 * np.log(2))
    with pytest.raises(fx.ImpossibleEvidence, match="row 1 "):
        fx.fit(model, rows, fixed=["B"])
    with pytest.raises(fx.ImpossibleEvidence, match="A=1, B=1"):
        fx.fit(model, np.array([[0, 0], [1, 1]]), fixed=["B"])


def test_noisy_nodes_keep_their_form_and_deterministic_ones_their_rule():
    def network(chances, leak):
        causes = {name: [0.5, 0.5] for name in "abc"}
        nodes = {"y": NoisyOr(dict(zip("abc", chances)), leak), "z": Deterministic(lambda a, b: a ^ b)}
        return fx.BayesianNetwork(causes | nodes, {"z": ["a", "b"]})

    truth = network([0.8, 0.3, 0.55], 0.1)
    fit = fx.fit(network([0.5] * 3, 0.5), draw(truth, 50_000, np.random.default_rng(0), 0.1), restarts=1)
    assert fit.model.cpd("y").kind == "noisy_max"
    assert_same_tables(fit.model, truth, 0.015)


def test_an_approximate_engine_serves_as_the_e_step():
    rows = draw(AB, 400, np.random.default_rng(0), 0.3)
    exact = fx.fit(AB, rows, start="random").model
    assert_same_tables(fx.fit(AB, rows, start="random", method="bp").model, exact, 1e-4)
    sampled = fx.fit(AB, rows, start="random", method="gibbs", max_iter=15, tol=0)
    assert_same_tables(sampled.model, exact, 0.03)
    assert not sampled.exact
    with pytest.raises(fx.Unsupported, match="no likelihood"):
        _ = sampled.log_likelihood


def test_ctrl_c_and_limits_return_the_best_model_so_far():
    def interrupt(stage, done, total):
        if done >= 2:
            raise KeyboardInterrupt

    model, rows = case(0)
    with pytest.warns(fx.ConvergenceWarning, match="interrupted"):
        fit = fx.fit(model, rows, tol=0, max_iter=10**9, progress=interrupt)
    assert fit.interrupted
    assert fit.log_likelihood[-1] == pytest.approx(expectation(fit.model, rows)[0])
    with pytest.warns(fx.ConvergenceWarning, match="not converged"):
        assert not fx.fit(model, rows, start="random", max_iter=2).converged
    with pytest.warns(fx.ConvergenceWarning, match="not converged"):
        assert not cut_short(lambda limit: fx.fit(model, rows, start="random", time_limit=limit), 1e-9).converged


def test_the_time_limit_ends_an_e_step_that_is_under_way():
    model, rows = case(0)
    with pytest.raises(fx.OutOfTime, match="before there was any model"):
        fx.fit(model, rows, method="gibbs[max_iter=1000000000]", time_limit=0.05)


def test_rows_in_memory_beyond_the_memory_limit_give_the_same_fit():
    rng = np.random.default_rng(0)
    model = random_network(rng, 9)
    rows = draw(model, 20_000, rng, 0.3)
    assert_same_tables(*(fx.fit(model, rows, max_iter=2, tol=0, memory_limit=limit).model for limit in (None, "1MB")))
    with pytest.raises(fx.TooLarge, match="holding the rows"):
        fx.learn_structure(rows, memory_limit="1MB")


def test_both_names_of_bdeu_s_weight_and_a_stored_fit_s_prior_work():
    rows = {"A": [0], "B": [1]}
    for options in ({"bdeu": 2}, {"equivalent_sample_size": 2}):
        assert fx.fit(AB, rows, **options).model.cpd("A").values == pytest.approx([2 / 3, 1 / 3])
    stored = pickle.loads((Path(__file__).parent / "released/0.1.0/fit.pickle").read_bytes())
    updated = stored.update({"age": [30], "smoker": [stored.model.states("smoker")[0]], "ill": [None]})
    assert updated.rows == stored.rows + 1
    assert updated.model.cpd("ill").values == pytest.approx(stored.model.cpd("ill").values, abs=1e-3)


def test_a_file_beyond_the_memory_limit_is_read_again_in_each_iteration(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    rng = np.random.default_rng(0)
    model = random_network(rng, 9)
    rows = draw(model, 20_000, rng, 0.3)
    text = "\n".join(",".join(map(str, row)) for row in [model._names.keys, *rows.tolist()])
    (tmp_path / "rows.csv").write_text(text.replace("-1", ""))
    reads, chunks = [], TableFile.chunks
    monkeypatch.setattr(TableFile, "chunks", lambda file: reads.append(1) or chunks(file))
    whole = fx.fit(model, rows, max_iter=3, tol=0)
    for limit, least in ((None, 1), ("1MB", 4)):
        fit = fx.fit(model, TableFile(tmp_path / "rows.csv", chunk_bytes=1), max_iter=3, tol=0, memory_limit=limit)
        assert_same_tables(fit.model, whole.model)
        assert len(reads) == 1 if limit is None else len(reads) > least


def test_a_misspelt_column_does_not_silently_become_a_hidden_variable():
    with pytest.warns(UserWarning, match="'B' taken as hidden.*'b' not used"):
        fx.fit(AB, {"A": [0, 1], "b": [0, 1]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, -1]}, "row 1: a weight"),
        ({"weights": [0, 0]}, "no rows"),
        ({"weights": [1]}, "2 rows"),
        ({"weights": [1e308, 1e308]}, "overflow"),
        ({"prior": -1}, "pseudo_count|prior"),
        ({"prior": {"B": [1, 2, 3]}}, r"needs shape \(2, 2\)"),
        ({"prior": {"B": np.nan}}, "pseudo-count of B"),
        ({"maxiter": 3}, "did you mean 'max_iter'"),
        ({"method": "jtre"}, "did you mean 'jtree'"),
        ({"fixed": ["C"]}, "no variable 'C'"),
        ({"tied": ["A", "B"]}, "list of groups"),
        ({"tied": [["B"]], "fixed": ["B"]}, "also fixed"),
        ({"bins": 3}, "list of arcs"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(fx.InvalidInput, match=message):
        fx.fit(AB, {"A": [0, 0], "B": [0, 1]}, **options)


@pytest.mark.parametrize(
    ("model", "data", "steps", "run"),
    [
        ("testem/2var.fg", "2var_data.tab", "2var.em", 0),
        ("testem/3var.fg", "2var_data.tab", "3var.em", 1),
        ("hoi1.fg", "hoi1_data.tab", "hoi1_share_f0_f2.em", 2),
        ("hoi1.fg", "hoi1_data.tab", "hoi1_share_f0_f1_f2.em", 3),
    ],
)
def test_libdai_s_regression_output_is_reproduced(shared, tmp_path, model, data, steps, run):
    pytest.importorskip("pyarrow")
    folder = shared / "data/libdai/testem"
    expected = (folder / "testem.out").read_text().split("Number of samples: ")[run + 1]
    fit = fx.fit(fx.load(folder.parent / model), folder / data, em=folder / steps)
    assert fit.rows == int(expected.split()[0])
    assert [f"{value:.6g}" for value in fit.log_likelihood] == re.findall(r"likelihood: (\S+)", expected)
    (tmp_path / "expected.fg").write_text(expected.rpartition("#\n")[2])
    for ours, theirs in zip(fit.model.factors, fx.load(tmp_path / "expected.fg").factors, strict=True):
        np.testing.assert_allclose(ours.flat, theirs.flat, atol=1e-11)


STEPS = "2\n\n1\nCondProbEstimation [target_dim=2,total_dim=2]\n1\n0 0\n\n"
STEPS += "1\nCondProbEstimation [target_dim=2,total_dim=4]\n1\n1 1 0\n"


def test_each_maximisation_step_of_an_em_file_has_its_own_e_step(tmp_path):
    (tmp_path / "a.em").write_text(STEPS)
    rows = draw(AB, 50, np.random.default_rng(0), 0.4)
    fit = fx.fit(AB, rows, em=tmp_path / "a.em", max_iter=1, tol=0)
    between = AB.copy()
    between.cpd("A").values[:] = normalised(expectation(AB, rows)[1].sum(axis=1) + 1)
    log_likelihood, counts = expectation(between, rows)
    np.testing.assert_allclose(fit.model.cpd("B").values, normalised(counts + 1))
    assert fit.log_likelihood == pytest.approx([log_likelihood])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1 1 0", "5 1 0", ":11: there is no factor 5"),
        ("1 1 0", "1 1 7", r":11: factor 1 has the labels \[0, 1\]"),
        ("total_dim=4", "total_dim=6", "total_dim is 6"),
        ("total_dim=4", "totl=4", ":9: there is no option"),
        ("1 1 0\n", "", "ends before"),
        ("1 1 0\n", "1 1 0 0", "follows the last step"),
    ],
)
def test_a_broken_em_file_is_refused_with_its_line(tmp_path, old, new, message):
    (tmp_path / "a.em").write_text(STEPS.replace(old, new))
    with pytest.raises(fx.FormatError, match=message):
        fx.fit(AB, {"A": [0]}, em=tmp_path / "a.em")


def test_case_a_node_with_45_parents_is_refused_at_once():
    rows = {f"p{k}": [0, 1] for k in range(45)} | {"sink": [0, 1]}
    with pytest.raises(fx.TooLarge, match="70368744177664 entries of the table of sink"):
        fx.fit([(f"p{k}", "sink") for k in range(45)], rows)


def test_case_a_missing_cell():
    assert fx.JunctionTree(AB).infer_batch({"A": [None], "B": [1]}).log_z == pytest.approx([np.log(0.48)])
    assert fx.fit(AB, {"A": [None], "B": [1]}, fixed=["A", "B"]).log_likelihood[-1] == pytest.approx(np.log(0.48))


@pytest.mark.parametrize("dtype", ["float64", "Int64"])
def test_case_gaps_turn_integers_into_floats(dtype):
    frame = pytest.importorskip("pandas").DataFrame({"B": [1.0, np.nan, 0.0]}).astype(dtype)
    assert fx.JunctionTree(AB).infer_batch(frame).marginal("A")[:, 1] == pytest.approx([0.875, 0.7, 7 / 13])


def test_case_a_million_rows():
    frame = pytest.importorskip("pandas").DataFrame({"B": np.arange(10**6) % 2})
    found = fx.JunctionTree(AB).infer_batch(frame).marginal("A")[:, 1]
    np.testing.assert_allclose(found, np.tile([7 / 13, 0.875], 500_000))


def test_case_mixed_column_types():
    columns = {"a": [True, True, True, False], "b": ["u", "v", "u", "u"], "c": [1, 0, 1, 2]}
    model = fx.fit([], pytest.importorskip("pandas").DataFrame(columns)).model
    for name, state, probability in [("a", True, 0.75), ("b", "u", 0.75), ("c", 1, 0.5)]:
        assert {type(each) for each in model.states(name)} == {type(state)}
        assert model.cpd(name).values[model.states(name).index(state)] == probability


def test_case_states_are_not_sorted():
    sizes = ["small", "medium", "large"]
    categories = pytest.importorskip("pandas").Categorical(["large"], sizes)
    for data, states in [({"size": ["large"]}, {"size": sizes}), ({"size": categories}, None)]:
        model = fx.fit([], data, states=states, prior={"size": [6, 2, 1]}).model
        assert (model.states("size"), model.cpd("size").values.tolist()) == (sizes, [0.6, 0.2, 0.2])


def test_a_file_with_arcs_and_no_numbers_is_fitted_and_keeps_its_annotations(tmp_path):
    (path := tmp_path / "a.net").write_text(
        'net {}\nnode A { label = "Cause"; states = ("x" "y"); }\nnode B { states = ("u" "v"); }\n'
        "potential (A) {}\npotential (B | A) {}\n"
    )
    model = fx.fit(path, {"A": ["x", "x", "y"], "B": ["u", "v", "v"]}).model
    assert (model.cpd("B").values.tolist(), model.annotations["A"].title) == ([[0.5, 0.5], [0, 1]], "Cause")


def test_a_noisy_node_whose_first_state_is_on_is_fitted_as_its_mirror_image():
    rng = np.random.default_rng(0)
    rows = {name: rng.choice(["off", "on"], 60) for name in "ABC"}

    def fitted(states):
        node = NoisyOr({"A": 0.6, "B": 0.4}, leak=0.1, on=dict.fromkeys("ABC", "on"))
        model = fx.BayesianNetwork({"A": [0.5, 0.5], "B": [0.5, 0.5], "C": node}, states=dict.fromkeys("ABC", states))
        return fx.fit(model, rows, max_iter=5, tol=0).model.cpd("C")

    usual, mirrored = fitted(["off", "on"]), fitted(["on", "off"])
    assert mirrored.highest_first
    np.testing.assert_allclose(mirrored.values, np.flip(usual.values))

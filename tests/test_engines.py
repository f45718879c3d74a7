"""What every engine promises, whatever its algorithm."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

import factorix as fx
from clock import cut_short

MAP_ONLY = ["anneal", "mincut", "trws"]
METHODS = sorted(fx.methods().keys() - MAP_ONLY)
pytestmark = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")


def loop(seed=0):
    random = np.random.default_rng(seed)
    return fx.FactorGraph.pairwise(
        random.uniform(0.5, 2, (4, 2)), [(0, 1), (1, 2), (3, 2), (0, 3)], random.uniform(0.7, 1.4, (4, 2, 2))
    )


def readings(result):
    return np.concatenate([result.to_numpy(), result.marginal(2, 0).values, result.factor_marginal(6).values])


@pytest.mark.parametrize("method", METHODS)
def test_a_write_changes_the_next_run_and_no_earlier_result(method):
    graph = loop()
    engine = fx.Engine(graph, method)
    unread = engine.infer({1: 0}, query=[0])
    graph.factors[0].values[:] = [0.01, 5]
    graph.factors[6].flat[1] *= 1.5
    later = engine.infer({1: 0})
    np.testing.assert_allclose(readings(unread), readings(fx.Engine(loop(), method).infer({1: 0})), atol=1e-7)
    np.testing.assert_allclose(readings(later), readings(fx.Engine(graph.copy(), method).infer({1: 0})), atol=1e-7)
    assert later.marginal(0)[1] > 0.95


@pytest.mark.parametrize("method", MAP_ONLY)
def test_a_search_sees_writes_and_impossible_evidence(method):
    graph = loop()
    engine = fx.Engine(graph, method)
    for state in (0, 1):
        graph.factors[0].values[:] = np.roll([100, 0.01], state)
        assert engine.most_probable().assignment[0] == state
    graph.factors[4].values[1, 0] = 0
    with pytest.raises(fx.ImpossibleEvidence):
        engine.most_probable({0: 1, 1: 0})


@pytest.mark.parametrize("bad", [np.nan, -1.0, np.inf])
@pytest.mark.parametrize("method", ["jtree", "bp"])
def test_a_bad_write_is_caught_at_the_next_run_and_can_be_mended(method, bad):
    graph = loop()
    engine, view = fx.Engine(graph, method), graph.factors[5].values
    before, kept = engine.infer().log_z, view[0, 0]
    view[0, 0] = bad
    with pytest.raises(fx.InvalidInput, match=r"factor 5 over \(1, 2\)"):
        engine.infer()
    view[0, 0] = kept
    assert engine.infer().log_z == pytest.approx(before)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"decmap"}))
def test_every_method_is_near_the_truth_on_a_weak_loop_with_structured_factors(method):
    x = loop().vars
    graph = fx.FactorGraph([*loop().factors, fx.Factor.potts([x[0], x[2]], 1.2), fx.Factor.parity(x[1::2], 1, 0.9)])
    question = {"evidence": {3: 1}, "likelihood": {0: [1, 3]}}
    result, truth = fx.infer(graph, method=method, **question), fx.infer(graph, method="enumeration", **question)
    np.testing.assert_allclose(readings(result), readings(truth), atol=1e-9 if result.exact else 0.03)
    assert result.log_z_bounds[0] - 1e-9 <= truth.log_z <= result.log_z_bounds[1] + 1e-9


@pytest.mark.parametrize("method", METHODS)
def test_evidence_that_one_factor_rules_out_is_an_error(method):
    graph = loop()
    graph.factors[4].values[1, 0] = 0
    with pytest.raises(fx.ImpossibleEvidence):
        fx.infer(graph, {0: 1, 1: 0}, method=method)


def test_a_results_arrays_are_its_own():
    result = fx.infer(loop())
    before = readings(result)
    for array in (result.to_numpy(), result.marginals()[0], result.marginal(0).values):
        array[:] = -1
    np.testing.assert_array_equal(readings(result), before)


def test_three_kinds_of_most_likely():
    graph = fx.FactorGraph([fx.Factor([fx.Var(0, 2), fx.Var(1, 2)], [[5, 1], [4, 4]])])
    for method in ("auto", "enumeration", "jtree"):
        assert fx.most_probable(graph, method=method).assignment == {0: 0, 1: 0}
        assert fx.most_probable(graph, over=[0], method=method).assignment == {0: 1}
        assert fx.infer(graph, method=method).likeliest_states() == {0: 1, 1: 0}


def test_a_missing_quantity_names_the_methods_that_give_it():
    with pytest.raises(fx.Unsupported, match="'gibbs' gives no log Z; these do: .*jtree"):
        _ = fx.infer(loop(), method="gibbs").log_z


def test_a_run_that_stops_early_says_so_and_warns_at_the_callers_line():
    with pytest.warns(fx.ConvergenceWarning, match="bp stopped after 2 iterations") as caught:
        result = fx.infer(loop(), method="bp", tol=0, max_iter=2)
    assert (result.converged, result.exact, result.iterations, caught[0].filename) == (False, False, 2, __file__)


def test_an_engine_pickles_as_its_model_and_options():
    engine = fx.BP(loop(), tol=0, max_iter=1, schedule="parallel")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(engine)).infer().to_numpy(), engine.infer().to_numpy())


@pytest.mark.parametrize("method", ["enumeration", "jtree", "bp", "auto"])
def test_a_batch_equals_its_rows_and_flags_the_impossible_one(method):
    graph = loop()
    graph.factors[4].values[1, 0] = 0
    engine, rows = fx.Engine(graph, method), np.array([[-1, -1, -1, -1], [1, 0, -1, -1], [0, -1, -1, 1]])
    soft = np.array([[1, 2], [1, 1], [0.2, 0.1]])
    batch, best = engine.infer_batch(rows, likelihood={2: soft}), engine.most_probable_batch(rows, likelihood={2: soft})
    assert batch.impossible.tolist() == best.impossible.tolist() == [False, True, False]
    assert batch.marginal(2)[1].tolist() == [0, 0]
    for row in (0, 2):
        question = {"evidence": {i: s for i, s in enumerate(rows[row]) if s >= 0}, "likelihood": {2: soft[row]}}
        np.testing.assert_allclose(batch.marginal(1)[row], engine.infer(**question).marginal(1).values, atol=1e-7)
        assert batch.log_z[row] == pytest.approx(engine.infer(**question).log_z)
        assert best.log_score[row] == pytest.approx(engine.most_probable(**question).log_score)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "jtre"}, "no method 'jtre' .did you mean 'jtree'"),
        ({"method": "bp", "dampng": 0.1}, "no option 'dampng' .did you mean 'damping'"),
        ({"method": "BP[update=SEQMAX]"}, "did you mean 'updates'"),
        ({"method": "bp", "damping": 1}, "'damping' must be at least 0 and below 1"),
        ({"method": "bp", "max_iter": 2.5}, "whole number"),
        ({"method": "bp", "schedule": "fast"}, "must be one of .*residual"),
        ({"method": "bp[tol=1e-9"}, "unbalanced"),
        ({"method": "bp[" * 5000 + "]" * 5000}, "nest more than 16"),
        ({"threads": -1}, "'threads' must be at least 0"),
        ({"time_limit": float("nan")}, "'time_limit' must be above 0"),
        ({"memory_limit": "lots"}, "such as 512MB"),
        ({"evidence": {0: 2}}, "0 has no state 2"),
        ({"evidence": [0, 1]}, "must map variables to states"),
        ({"evidence": {fx.Var(0, 3): 1}}, "has 2 states in the model, not 3"),
        ({"likelihood": {0: [1, -1]}}, "none negative"),
        ({"query": [9]}, "no variable 9"),
    ],
)
def test_a_bad_question_names_its_cause(options, cause):
    with pytest.raises(fx.InvalidInput, match=cause):
        fx.infer(loop(), **options)


def test_aliases_expand_repeatedly_and_options_in_hand_win(tmp_path):
    path = tmp_path / "aliases.conf"
    path.write_text("# ours\r\nBP: BP[tol=0,maxiter=7]\r\n\r\nSHORT : BP[maxiter=3]\r\nSHORTER:SHORT")
    for method, options, sweeps in [
        ("BP", {}, 7),
        ("SHORTER", {}, 3),
        ("SHORT[maxiter=2]", {}, 2),
        ("BP", {"max_iter": 1}, 1),
    ]:
        assert fx.infer(loop(), method=method, aliases=path, **options).iterations == sweeps
    for text, cause in [("A: B\nB: A", "cycle: A, B"), ("A: BP\nnonsense", "aliases.conf:2: expected")]:
        path.write_text(text)
        with pytest.raises(fx.InvalidInput, match=cause):
            fx.read_aliases(path)


def two_causes():
    tables = {"A": [0.6, 0.4], "B": [[0.4, 0.3, 0.3], [0, 0, 1]], "C": [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]]}
    return fx.BayesianNetwork(tables, [("A", "B"), ("B", "C")], {"A": ["no", "yes"], "B": [1, 2, 3]})


@pytest.mark.parametrize("method", ["jtree", "auto", "enumeration"])
def test_a_batch_maximises_over_some_variables_as_its_rows_do(method):
    engine, cases = fx.Engine(two_causes(), method), [{"C": None}, {"C": 0}, {"C": 1}]
    batch = engine.most_probable_batch(cases, over="A")
    alone = [engine.most_probable(case, over="A") for case in cases]
    assert batch.states("A").tolist() == [best.assignment["A"] for best in alone] == ["no", "no", "yes"]
    np.testing.assert_allclose(batch.log_score, [best.log_score for best in alone])
    assert batch.to_numpy().tolist() == [best.to_numpy().tolist() for best in alone]
    assert list(batch.assignment) == list(batch.to_pandas().columns) == ["A", "C"]


def test_a_batch_takes_and_gives_one_padded_array():
    engine, weights = fx.JunctionTree(two_causes()), np.random.default_rng(0).random((4, 3, 3))
    batch = engine.infer_batch(likelihood=weights)
    for row, found in zip(weights, batch.to_numpy()):
        np.testing.assert_allclose(
            found, engine.infer(likelihood={"A": row[0, :2], "B": row[1], "C": row[2, :2]}).to_numpy()
        )
        np.testing.assert_allclose(found, engine.infer(likelihood=row).to_numpy())
    np.testing.assert_allclose(
        engine.infer_batch(likelihood=weights, query=["C", "A"]).to_numpy(), batch.to_numpy()[:, [2, 0], :2]
    )
    with pytest.raises(fx.InvalidInput, match=r"needs shape \(rows, 3, 3\)"):
        engine.infer_batch(likelihood=weights[:, :2])


def test_a_batch_keeps_an_index_with_repeats_and_levels():
    index = pd.MultiIndex.from_tuples([("x", 2), ("x", 2), ("y", 1)], names=["site", "bed"])
    engine, cases = fx.JunctionTree(two_causes()), pd.DataFrame({"C": [0, 1, 1]}, index)
    soft = {"A": pd.DataFrame({"yes": [1, 2, 3], "no": 1}, index)}
    for batch in (engine.infer_batch(cases, likelihood=soft), engine.most_probable_batch(likelihood=soft)):
        assert batch.to_pandas().index.identical(index)
        assert batch.to_xarray()["row"].values.tolist() == index.tolist()
    with pytest.raises(fx.InvalidInput, match="likelihood of 'A'"):
        engine.infer_batch(cases.rename(index={"y": "z"}), likelihood=soft)


def test_the_error_is_zero_if_exact_and_unknown_for_plain_bp():
    model, rows = loop(), np.full((2, len(loop().vars)), -1)
    assert (fx.infer(model).error, fx.infer(model, method="bp").error) == (0, None)
    assert fx.JunctionTree(model).infer_batch(rows).error.tolist() == [0, 0]
    assert np.isnan(fx.BP(model).infer_batch(rows).error).all()
    with pytest.warns(fx.ConvergenceWarning, match="2 of 2 rows"):
        fx.BP(model, max_iter=1).infer_batch(rows)


def test_the_cost_is_known_before_a_run_and_falls_with_evidence():
    clique = fx.generators.ising(list(itertools.combinations(range(16), 2)), seed=0)
    cost = fx.JunctionTree(clique).cost()
    assert 12 <= cost.width <= 16  # a step may sum several variables out as it multiplies
    assert cost.bytes > 0 < cost.seconds < 1
    assert fx.Engine(clique).cost(dict.fromkeys(range(8), 1)).seconds <= cost.seconds
    with pytest.raises(fx.Unsupported, match="'jtree' can"):
        fx.Gibbs(clique).cost()


def test_a_search_may_start_from_an_assignment_in_any_form():
    model = two_causes()
    best = fx.most_probable(model, {"C": 0})
    for start in (best, best.assignment, best.to_numpy(), {"A": "yes", "B": 3}, fx.infer(model)):
        found = fx.most_probable(model, {"C": 0}, start=start)
        assert (found.assignment, found.gap) == (best.assignment, 0)
    some = fx.most_probable(model, over="A")
    assert fx.most_probable(model, over="A", start=some).assignment == some.assignment
    with pytest.raises(fx.InvalidInput, match="no state for 'B', 'C'"):
        fx.most_probable(model, start={"A": "no"})


def test_a_number_that_could_be_a_name_or_a_label_is_refused():
    model = fx.BayesianNetwork({"1": [0.1, 0.9], "2": [0.5, 0.5]})
    with pytest.raises(fx.InvalidInput, match="named '1', or '2'"):
        fx.infer(model).marginal(1)


def test_each_engine_class_runs_the_method_that_its_docstring_describes():
    classes = [each for name in fx.__all__ if isinstance(each := getattr(fx, name), type) and hasattr(each, "_method")]
    assert {fx.TRWS, fx.Tempering, fx.BP} <= set(classes)
    for each in classes:
        assert each(fx.generators.ising([(0, 1)], seed=0)).method == each._method
        assert "time_limit" in each.__doc__


def test_a_map_that_runs_out_of_time_gives_its_gap():
    glass = fx.generators.ising(fx.generators.grid_edges(60), field=0.1, seed=0)
    with pytest.warns(fx.ConvergenceWarning, match="the optimum is at most .* higher"):
        best = cut_short(lambda limit: fx.most_probable(glass, time_limit=limit), 0.1)
    assert best.gap == best.upper_bound - best.log_score > 0


def test_an_annealers_reads_have_their_scores():
    glass = fx.generators.ising(fx.generators.grid_edges(4), seed=0)
    best = fx.Anneal(glass, reads=5).most_probable()
    assert best.reads.shape == (5, 16)
    np.testing.assert_allclose(best.read_scores, [glass.log_score(read) for read in best.reads])
    with pytest.raises(fx.Unsupported, match="kept no reads"):
        _ = fx.most_probable(glass).reads

"""Arrays have one reading, labels win, bins bin every measurement, and the container changes nothing."""

import datetime
import itertools

import numpy as np
import pytest

import factorix as fx
from factorix.data import as_table, encode, encode_cells
from factorix.intervals import interval_edges, interval_names
from factorix.learning.variables import model_over
from learning import draw, random_network

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")

CODES = model_over({"a": [1, 2, 3], "b": [1, 2, 3], "c": ["x", "y"]})._names


def positions(data, names=CODES, **options):
    return np.array(encode(data, names, **options).columns).T.tolist()


@pytest.mark.parametrize("dtype", [np.int32, np.int64, float])
def test_an_array_is_read_the_only_way_that_fits_all_its_columns(dtype):
    assert positions(np.array([[1, 3, 1], [-1, 2, 0]], dtype)) == [[0, 2, 1], [-1, 1, 0]]
    assert positions(np.array([[1, 0, 1]], dtype)) == [[1, 0, 1]]
    with pytest.raises(fx.UnknownName, match="Nor can the array be positions"):
        positions(np.array([[0, 3, 1]], dtype))
    both = np.array([[1, 2, 1]], dtype)
    with pytest.raises(fx.InvalidInput, match="coding='states' or coding='positions'"):
        positions(both)
    assert (positions(both, coding="states"), positions(both, coding="positions")) == ([[0, 1, 1]], [[1, 2, 1]])


def test_spins_are_never_taken_for_gaps():
    spins = np.array([[1, 1], [-1, -1], [-1, -1], [1, -1], [-1, 1]])
    for model in (fx.MarkovNetwork.ising([(0, 1)], 0.1, 0.0), [(0, 1)]):
        with pytest.raises(fx.InvalidInput, match="coding="):
            fx.fit(model, spins)
        joint = fx.infer(fx.fit(model, spins, coding="states").model).marginal(0, 1).values
        np.testing.assert_allclose(joint, [[0.4, 0.2], [0.2, 0.2]], atol=1e-4)


def test_an_array_follows_the_columns_that_a_structure_was_learnt_from_through_a_file():
    rows = {"smoke": [0] * 80 + [1] * 20, "cough": [0] * 72 + [1] * 8 + [0] * 4 + [1] * 16}
    network = fx.loads(fx.dumps(fx.learn_structure(rows, prior=0), "bif"), "bif")
    assert fx.JunctionTree(network).infer_batch([[1, -1]]).marginal("cough")[0] == pytest.approx([0.2, 0.8])


def containers(frame, folder):
    yield frame
    yield {name: frame[name].sample(frac=1, random_state=k) for k, name in enumerate(frame)}
    yield frame.to_dict("records")
    yield list(frame.itertuples(index=False))
    yield pa.Table.from_pandas(frame).to_reader(7)
    yield pytest.importorskip("polars").from_pandas(frame).lazy()
    frame.to_csv(folder / "rows.csv", sep=";")
    yield folder / "rows.csv"


def answers(model):
    return {
        name: dict(zip(model.states(name), fx.infer(model, {"v0": "s1"}).marginal(name).values)) for name in model.names
    }


@pytest.mark.parametrize("seed", range(4))
def test_no_permutation_or_container_changes_what_is_learnt(seed, tmp_path):
    rng = np.random.default_rng(seed)
    truth = random_network(rng, 4)
    numbers = draw(truth, 150, rng, 0.1 * (seed % 2))
    frame = pd.DataFrame(np.array(["s0", "s1", "s2", None])[numbers], columns=truth.names)
    states = {name: [f"s{k}" for k in truth.states(name)] for name in truth.names}

    def learnt(data, arcs, states):
        data = as_table(data)
        models = [fx.fit(arcs, data, states=states, prior=1, tol=1e-13).model]
        models += [] if seed % 2 else [fx.learn_structure(data, required=arcs[:0])]
        found = [answers(model) for model in models]
        figures = [p for each in found for name in sorted(each) for _, p in sorted(each[name].items())]
        return figures + ([] if seed % 2 else [fx.structure_score(models[0], data)])

    expected = learnt(frame, truth.edges, states)
    shuffled = frame.sample(frac=1, random_state=seed)[rng.permutation(truth.names)]
    for data in containers(shuffled, tmp_path):
        arcs = [truth.edges[k] for k in rng.permutation(len(truth.edges))]
        others = {name: rng.permutation(each).tolist() for name, each in states.items()}
        assert learnt(data, arcs, others) == pytest.approx(expected, abs=1e-5)


def test_arcs_in_any_form_are_the_same_arcs():
    graph = pytest.importorskip("networkx").DiGraph([("b", "a")])
    rows = {"a": [0, 1] * 20, "b": [0, 1] * 20}
    for make in (
        lambda: graph,
        graph.edges,
        lambda: iter(graph.edges),
        lambda: pd.DataFrame({"to": ["a"], "from": ["b"]}),
    ):
        assert fx.fit(make(), rows).model.edges == fx.learn_structure(rows, required=make()).edges == [("b", "a")]
        assert fx.learn_structure(rows, forbidden=make()).edges == [("a", "b")]


def test_weights_and_priors_go_by_their_labels():
    rows = pd.DataFrame({"a": ["x", "y"], "b": ["u", "u"]}, index=["p", "q"])
    fit = fx.fit([], rows, weights=pd.Series({"q": 3, "p": 1}))
    assert fit.model.cpd("a").values.tolist() == [0.25, 0.75]
    with pytest.raises(fx.InvalidInput, match="only one of them has"):
        fx.fit([], rows, weights=pd.Series({"q": 3, "r": 1}))
    by_parent = pd.Series({"y": 2, "x": 1}).rename_axis("a")
    for prior, counts in [
        (pd.Series({"v": 3, "u": 0}), [[1, 3], [1, 3]]),
        ({"v": 3, "u": 0}, [[1, 3], [1, 3]]),
        (by_parent, [[2, 1], [3, 2]]),
        (pd.DataFrame({"v": {"y": 4, "x": 1}, "u": {"y": 0, "x": 2}}), [[3, 1], [1, 4]]),
    ]:
        table = fx.fit([("a", "b")], rows, states={"b": ["u", "v"]}, prior={"b": prior}).model.cpd("b").values
        np.testing.assert_allclose(table, counts / np.sum(counts, axis=1, keepdims=True))


def test_columns_outside_the_arcs_are_variables_only_if_they_can_be():
    rows = {"a": [0, 1] * 30, "id": range(60), "b": [0, 1] * 30, "note": [None] * 60, "tags": [[]] * 60, "c": [1] * 60}
    assert fx.fit([("a", "b")], rows).model.names == ["a", "b", "c"]
    with pytest.raises(fx.InvalidInput, match="'id' .60 different"):
        fx.fit([("id", "b")], rows)


def test_sparse_columns_and_lists_of_tables():
    dense = pd.DataFrame({"a": [0, 1, 0], "b": [0.0, np.nan, 1.0]})
    names = model_over({"a": [0, 1], "b": [0, 1]})._names
    sparse = dense.astype({"a": pd.SparseDtype(int), "b": pd.SparseDtype(float)})
    assert positions(sparse, names) == positions(pytest.importorskip("scipy.sparse").csr_array(dense), names)
    with pytest.raises(fx.InvalidInput, match="not a list of them"):
        fx.learn_structure([dense, dense])


def test_a_date_matches_in_every_type_and_spelling():
    days = ["2024-01-01", "2024-01-02"]
    stamps = pd.Series(pd.to_datetime(days))
    forms = [
        days,
        stamps,
        stamps.dt.date,
        pa.array(stamps),
        [f"{day}T00:00:00" for day in days],
        list(stamps.to_numpy()),
    ]
    for states, cells in itertools.product(forms, forms):
        assert encode_cells(cells[::-1], fx.fit([], {"d": states}).model.states("d")).tolist() == [1, 0]
    zoned = stamps.dt.tz_localize(datetime.timezone(datetime.timedelta(hours=2)))
    assert encode_cells(pa.array(zoned), zoned.tolist()).tolist() == [0, 1]


@pytest.mark.parametrize("options", [{}, {"right": False}, {"include_lowest": True}])
def test_pandas_s_intervals_take_numbers_as_pandas_cuts_them(options):
    numbers, edges = np.array([0.5, 1, 1.5, 2, 4.99]), [0, 1, 2, 5]
    model = fx.fit([], {"x": pd.cut(numbers, edges, **options)}).model
    for states in (model.states("x"), list(map(str, model.states("x")))):
        assert encode_cells(numbers, states).tolist() == pd.cut(numbers, edges, **options).codes.tolist()
    assert fx.infer(model, {"x": 3.5}).marginal("x").values.tolist() == [0, 0, 1]
    with pytest.raises(fx.UnknownName):
        fx.infer(model, {"x": 5.5})


@pytest.mark.parametrize("edges", [[0, 0, 2.5, 10], [-np.inf, -1e-7, 3, np.inf], [-np.inf, np.inf], [1, 2, np.inf]])
def test_edges_come_back_from_their_names(edges):
    assert interval_edges(interval_names(edges)) == edges


def test_finite_intervals_include_both_outer_ends():
    assert encode_cells([0, 0.1, 2.5, 10], interval_names([0, 0, 2.5, 10])).tolist() == [0, 1, 2, 2]
    assert encode_cells([0, 1, 2], ["[0;1[", "[1;2]"]).tolist() == [0, 1, 1]


def cuts(values, bins, **options):
    return interval_edges(fx.fit([], values, bins=bins, **options).model.states("x"))[1:-1]


def test_bins_cut_every_measurement_and_no_code():
    rows = {"age": np.arange(130) % 13 + 18, "dose": np.arange(130) % 5 / 2, "scale": np.arange(130) % 11}
    model = fx.fit([], rows, bins=3).model
    assert [len(model.states(name)) for name in rows] == [3, 3, 11]


def test_equal_counts_equal_widths_and_weights():
    x = np.array([0, 1, 2, 3, 4, 5, 6, 100.0])
    assert (cuts({"x": x}, {"x": 2}), cuts({"x": x}, {"x": "width:4"})) == ([4], [25, 50, 75])
    weights = [9, 1, 1, 1, 1, 1, 1, 1]
    assert cuts({"x": x}, {"x": 2}, weights=weights) == cuts({"x": x.repeat(weights)}, {"x": 2}) == [1]


@pytest.mark.parametrize("seed", range(5))
def test_k_means_finds_the_best_of_all_cuts_between_clusters(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.normal(rng.choice([0, 6, 30], 24, p=[0.6, 0.25, 0.15])))

    def spread(places):
        return sum(part.var() * len(part) for part in np.split(x, places))

    best = min(map(spread, itertools.combinations(range(1, len(x)), 2)))
    assert spread(np.searchsorted(x, cuts({"x": x}, "kmeans:3"))) == pytest.approx(best)


def test_mdl_cuts_where_the_class_changes_and_nowhere_in_noise():
    x = np.arange(300.0)
    assert cuts({"x": x, "y": (x >= 70) & (x < 200)}, "mdl:y") == [70, 200]
    noise = np.random.default_rng(0).integers(2, size=300)
    assert cuts({"x": x, "y": noise}, "mdl:y") == []
    assert fx.learn_structure({"x": x, "y": x >= 70}, bins="mdl", target="y").states("x") == ["<70", ">=70"]


@pytest.mark.parametrize("bins", ["mdl", "widht:3", 1, {"x": [2, 1]}, "kmeans", 2.5])
def test_bad_bins_are_refused(bins):
    with pytest.raises(fx.InvalidInput, match="the bins"):
        cuts({"x": [1.5, 2.5]}, bins)


def blank_chain():
    return fx.DynamicBayesianNetwork({("R", 0): [0.5] * 2, ("R", 1): [[0.5] * 2] * 2}, {("R", 1): [("R", 0)]})


def test_an_id_column_divides_sequences_only_when_told_to(tmp_path):
    log = pd.DataFrame({"id": [7, 7, 7, 2, 2], "t": [0, 1, 2, 0, 1], "R": [0, 0, 1, 0, 1]})
    with pytest.raises(fx.InvalidInput, match="lengths='id'"):
        fx.fit(blank_chain(), log)
    for data, lengths in [(log, "id"), (log.sort_values("t"), "id"), (log, [3, 2]), ([log[:3], log[3:]], None)]:
        assert fx.fit(blank_chain(), data, lengths=lengths).model.cpd(("R", 1)).values[0] == pytest.approx(
            [1 / 3, 2 / 3]
        )
    weighed = fx.fit(blank_chain(), log, lengths="id", weights=pd.Series({2: 0, 7: 1}))
    assert weighed.model.cpd(("R", 1)).values[0].tolist() == [0.5, 0.5]
    fx.sample(blank_chain().unroll(3), 20, seed=0).to_csv(tmp_path / "wide.csv", index=False)
    assert fx.fit(blank_chain(), tmp_path / "wide.csv").rows == 20


@pytest.mark.parametrize("gap", [[], [None]])
def test_a_frame_of_labelled_steps_is_one_sequence(gap):
    model = fx.HiddenMarkovModel([[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.3, 0.7]])
    fit = fx.fit(model, pd.DataFrame({"symbol": [0, 1, 1, 1] * 5 + gap, "state": [0, 0, 1, 1] * 5 + gap}))
    assert fit.rows == 1
    np.testing.assert_allclose(fit.model.emission, [[0.5, 0.5], [0, 1]], atol=1e-3)
    np.testing.assert_allclose(fit.model.transition, [[0.5, 0.5], [4 / 9, 5 / 9]], atol=1e-3)

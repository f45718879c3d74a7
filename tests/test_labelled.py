"""The aligner of labelled tables, and the reader of arcs."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import factorix as fx
from factorix.arcs import edge_array, read_arcs, read_edges
from factorix.labelled import aligned, with_states

NAMES, STATES = ["P", "Q", "C"], [("lo", "hi"), (2, 0, 1), ("x", "y")]
TABLE = np.arange(12.0).reshape(2, 3, 2)


def containers(array):
    long = array.to_series().sample(frac=1, random_state=0)
    yield from (array, long, long.unstack("C"), long.unstack(["Q", "P"]), long.to_frame("p"))
    yield from (long.reset_index(name="p"), long.unstack("C").reset_index().rename_axis(columns=None))
    yield from (pl.from_pandas(long.reset_index(name="p")), pa.Table.from_pandas(long.reset_index(name="p")))
    yield long.reorder_levels(NAMES).to_dict()
    yield {p: {q: array.sel(P=p, Q=q).to_series() for q in array.Q.values} for p in array.P.values.tolist()}
    variables = [fx.Var(label, count) for label, count in enumerate(array.shape)]
    states = {name: array[name].values.tolist() for name in NAMES}
    yield fx.FactorGraph(
        fx.Factor(variables, array.values), names=dict(zip(variables, array.dims)), states=states
    ).factors[0]


@pytest.mark.parametrize("seed", range(4))
def test_every_container_in_any_order_gives_the_same_array(seed):
    random = np.random.default_rng(seed)
    array = xr.DataArray(TABLE, {name: list(each) for name, each in zip(NAMES, STATES)}, NAMES)
    array = array.isel({name: random.permutation(len(each)) for name, each in zip(NAMES, STATES)})
    for given in containers(array.transpose(*random.permutation(NAMES).tolist())):
        assert np.array_equal(aligned(given, NAMES, STATES, "t"), TABLE), given


def test_states_that_are_not_known_come_from_the_table():
    frame = pd.DataFrame([[1, 2], [3, 4]], index=["b", "a"], columns=["y", "x"])
    values, states = with_states(frame, ["A", "B"], [("a", "b"), None], "t")
    assert values.tolist() == [[3, 4], [1, 2]]
    assert states == [("a", "b"), ("y", "x")]
    assert with_states(pd.DataFrame([[1, 2]]), ["A", "B"], [None, None], "t")[1] == [None, None]


def test_default_numbering_counts_positions_unless_it_names_the_states():
    series = pd.Series([1, 2, 3])
    assert aligned(series, ["A"], [("a", "b", "c")], "t").tolist() == [1, 2, 3]
    assert aligned(series, ["A"], [(1, 2, 3)], "t").tolist() == [1, 2, 3]
    assert aligned(series, ["A"], [(2, 0, 1)], "t").tolist() == [3, 1, 2]
    with pytest.raises(fx.InvalidInput, match="positions or False, True"):
        aligned(series[:2], ["A"], [(True, False)], "t")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.Series({"a": 1, "c": 2}), "'A' has no state 'c'"),
        (pd.Series([1, 2], ["a", "a"]), "A=a is listed twice"),
        (pd.Series({"a": 1}), "A=b is missing"),
        ({"b": 1}, "A=a is missing"),
        (pd.Series({"a": 1, "b": 2}).rename_axis("B"), r"each of \['A'\], not \['B'\]"),
        (xr.DataArray([1, 2, 3]), "3 entries for 2 states"),
        (pd.DataFrame(np.eye(2)), "needs an axis"),
    ],
)
def test_labels_that_do_not_match_are_refused(given, message):
    with pytest.raises(fx.InvalidInput if "no state" not in message else fx.UnknownName, match=message):
        aligned(given, ["A"], [("a", "b")], "t", others={"B"})


def test_arcs_in_every_form():
    arcs = [("Q", "C"), ("P", "C")]
    graph, frame = nx.DiGraph(arcs), pd.DataFrame(arcs, columns=["from", "to"])
    frames = [
        frame,
        frame[["to", "from"]],
        frame.assign(w=1),
        pd.DataFrame(arcs),
        pl.from_pandas(frame),
        pa.table(frame),
    ]
    views = [graph, graph.edges, graph.edges(), graph.edges(data=True), nx.MultiDiGraph(arcs)]
    for given in [arcs, iter(arcs), np.array(arcs), {"C": ["Q", "P"]}, *frames, *views]:
        assert read_arcs(given) == read_edges(arcs) == arcs
    assert read_arcs(set(arcs)) == sorted(arcs)
    assert read_arcs({"C": ("P", 0)}, variables={("P", 0)}) == [(("P", 0), "C")]
    for given in [nx.path_graph(3), nx.path_graph(3).edges, pd.DataFrame([(0, 1), (1, 2)])]:
        assert edge_array(given).tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    "given",
    [
        "AB",
        ["AB"],
        3,
        [("A", "B", "C")],
        [{"A", "B"}],
        nx.path_graph(2),
        nx.path_graph(2).edges,
        pd.DataFrame(np.eye(3)),
    ],
)
def test_what_is_not_arcs_is_refused(given):
    with pytest.raises(fx.InvalidInput, match="the arcs"):
        read_arcs(given)


@pytest.mark.parametrize(
    "likelihood",
    [
        {"B": pd.Series({"on": 0.9, "off": 0.1})},
        {"B": pd.DataFrame({"state": ["on", "off"], "weight": [0.9, 0.1]})},
        {"B": pl.DataFrame({"on": [0.9], "off": [0.1]})},
        {"B": xr.DataArray([0.9, 0.1], {"B": ("k", ["on", "off"])}, "k")},
        pd.Series({("B", "on"): 0.9, ("B", "off"): 0.1}),
    ],
)
def test_a_likelihood_is_read_by_label(likelihood):
    model = fx.BayesianNetwork({"B": {"off": 0.5, "on": 0.5}})
    assert fx.infer(model, likelihood=likelihood).marginal("B")["on"] == pytest.approx(0.9)


def test_a_factor_over_other_variables_is_refused_but_for_its_last():
    tables = {"X0": [0.5, 0.5], "X1": [[0.9, 0.1], [0.4, 0.6]]}
    first = fx.BayesianNetwork(tables, [("X0", "X1")])
    assert fx.BayesianNetwork(tables | {"X1": [1, 0], "Y": first.cpd("X1")}).parents("Y") == ["X0"]
    with pytest.raises(fx.InvalidInput, match="a plain array is read by position"):
        fx.BayesianNetwork(tables | {"X2": first.cpd("X1")}, [("X0", "X1"), ("X1", "X2")])
    with pytest.raises(fx.InvalidInput, match="likelihood of 'X1'"):
        fx.infer(first, likelihood={"X1": first.cpd("X0")})


def test_an_assignment_as_an_array_has_one_reading():
    names = fx.BayesianNetwork({"A": [0.2, 0.3, 0.5], "B": [0.5, 0.5]}, states={"A": [1, 2, 3], "B": [-1, 1]})._names
    assert names.assignment([3, -1]) == names.assignment([2, 0]) == [2, 0]
    assert (names.assignment([1, 1], "states"), names.assignment([1, 1], "positions")) == ([0, 1], [1, 1])
    with pytest.raises(fx.InvalidInput, match="coding="):
        names.assignment([1, 1])

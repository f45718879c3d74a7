"""Dynamic networks with static variables, against the same networks written out."""

import pickle

import numpy as np
import pandas as pd
import pytest

import factorix as fx


def with_static(seed=0):
    rng = np.random.default_rng(seed)
    shapes = {("X", 0): (2, 3), "T": (4, 2), ("X", 1): (3, 2, 4, 3), ("Y", 0): (3, 4, 2), "S": (4,)}
    cpds = {key: rng.dirichlet(np.ones(shape[-1]), shape[:-1]) for key, shape in shapes.items()}
    parents = {"T": ["S"], ("X", 0): ["T"], ("X", 1): [("X", 0), ("Y", 0), "S"], ("Y", 0): [("X", 0), "S"]}
    return fx.DynamicBayesianNetwork(cpds, parents, {"X": [2, 0, 1], "T": ["b", "a"]}), cpds


@pytest.mark.parametrize("length", [1, 2, 4])
def test_static_variables_feed_every_slice(length):
    model, tables = with_static()
    cpds, parents = {"T": tables["T"], "S": tables["S"]}, {"T": ["S"]}
    for t in range(length):
        cpds |= {("X", t): tables["X", min(t, 1)], ("Y", t): tables["Y", 0]}
        parents |= {("X", t): [("X", t - 1), ("Y", t - 1), "S"] if t else ["T"], ("Y", t): [("X", t), "S"]}
    plain = fx.BayesianNetwork(cpds, parents, {("X", t): [2, 0, 1] for t in range(length)} | {"T": ["b", "a"]})
    evidence = {("Y", length - 1): 1, "T": "a", ("X", 0): 0}
    assert (model.static, model.names) == (["T", "S"], ["X", "Y"])
    for net in (model.unroll(length), pickle.loads(pickle.dumps(model.unroll(length)))):
        assert (net.names, net.edges) == (plain.names, plain.edges)
        for key in plain.names:
            assert fx.infer(net, evidence).marginal(key).values == pytest.approx(
                fx.infer(plain, evidence).marginal(key).values
            )


def test_labelled_tables_are_matched_by_label():
    moves = pd.DataFrame([[0.7, 0.3], [0.4, 0.6]], index=["yes", "no"], columns=["yes", "no"])
    seen = pd.DataFrame([[0.9, 0.1], [0.2, 0.8]], index=["yes", "no"], columns=["wet", "dry"])
    named = seen.rename_axis(index="R", columns="W")

    def model(moves, seen):
        cpds = {("R", 0): pd.Series({"yes": 0.1, "no": 0.9}), ("R", 1): moves, ("W", 0): seen}
        arcs = [(("R", 0), ("R", 1)), (("R", 0), ("W", 0))]
        return fx.DynamicBayesianNetwork(cpds, arcs, {"R": ["no", "yes"], "W": ["dry", "wet"]})

    for tables in [
        (moves, seen),
        (moves.rename_axis(index="R", columns="R"), named.T),
        (moves.rename_axis(index=[("R", 0)], columns=[("R", 1)]).T, named.stack().swaplevel()),
        (moves, named.stack().rename("p").reset_index()),
    ]:
        net = model(*tables)
        assert net.cpd(("R", 0)).values.tolist() == [0.9, 0.1]
        assert net.cpd(("R", 1)).values.tolist() == [[0.6, 0.4], [0.3, 0.7]]
        assert net.cpd(("W", 1)).values.tolist() == [[0.8, 0.2], [0.1, 0.9]]
    with pytest.raises(fx.InvalidInput, match="needs an axis"):
        model(moves, seen.rename_axis(index="Other"))


@pytest.mark.parametrize(
    ("cpds", "arcs", "cause"),
    [
        ({"S": np.eye(2), ("A", 0): [1, 0]}, [(("A", 0), "S")], "ends at a static variable"),
        ({"A": [1, 0], ("A", 0): [1, 0]}, [], "both static and in a slice"),
        ({("A", 0): [1, 0], ("B", 0): np.eye(2)}, [("A", ("B", 0))], "not 'A'"),
        ({"S": [1, 0]}, [], "at least one variable"),
    ],
)
def test_a_misplaced_static_variable_is_named(cpds, arcs, cause):
    with pytest.raises(fx.InvalidInput, match=cause):
        fx.DynamicBayesianNetwork(cpds, arcs)

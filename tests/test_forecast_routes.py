"""A forecast unrolls the network, or multiplies by a transition matrix once that pays. Both give the same answers."""

import pickle

import numpy as np
import pytest

import factorix as fx


@pytest.mark.parametrize("static", [[], ["S"]])
@pytest.mark.parametrize("row", [{}, {"Y": 1}, {"A": 2}, {"A": 0, "B": 1}])
def test_every_forecast_is_that_of_the_unrolled_network(static, row):
    parents = {("A", 0): static, ("B", 0): [("A", 0)], ("Y", 0): [("B", 0), ("A", 0), *static]}
    parents |= {("A", 1): [("B", 0), ("A", 0), *static], ("B", 1): [("A", 1), ("B", 0)]} | {key: [] for key in static}
    random, counts = np.random.default_rng(0), {"S": 2, "A": 3, "B": 2, "Y": 4}
    tables = {
        key: random.dirichlet(np.ones(counts[key[0]]), [counts[parent[0]] for parent in listed])
        for key, listed in parents.items()
    }
    model = fx.DynamicBayesianNetwork(tables, parents)
    tracker = model.online()
    tracker.update({"Y": 0})
    tracker.update(row)
    expected = fx.infer(model.unroll(6), {("Y", 0): 0} | {(name, 1): state for name, state in row.items()})
    for repeat in range(10):
        ahead = (tracker if repeat < 9 else pickle.loads(pickle.dumps(tracker))).forecast(4)
        for name in model.names:
            np.testing.assert_allclose(ahead[name], [expected.marginal((name, t)).values for t in range(2, 6)])
        assert repeat > 0 or "_chain" not in vars(tracker)
    assert vars(tracker)["_chain"] is not None

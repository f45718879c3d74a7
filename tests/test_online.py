"""Streams, forecasts and learnt arcs of dynamic networks."""

import pickle

import numpy as np
import pytest

import factorix as fx


def random_network(random):
    """Up to four variables and a static one, with random arcs within and between the slices."""
    sizes = {name: int(random.integers(2, 4)) for name in "abcd"[: random.integers(1, 5)]}
    static, parents = ["s"] * random.integers(2), {}
    for k, name in enumerate(sizes):
        for t in range(1 + (random.random() < 0.8)):
            choices = [*static, *((other, t) for other in list(sizes)[:k]), *((other, 0) for other in sizes if t)]
            parents[name, t] = [each for each in choices if random.random() < 0.4]
    sizes |= dict.fromkeys(static, 2)
    parents |= dict.fromkeys(static, ())
    cpds = {
        key: random.dirichlet([1] * sizes[key[0]], [sizes[each[0]] for each in listed])
        for key, listed in parents.items()
    }
    return fx.DynamicBayesianNetwork(cpds, parents, {name: list("xyz")[:size] for name, size in sizes.items()})


@pytest.mark.parametrize("seed", range(25))
def test_a_stream_and_its_forecast_answer_as_the_unrolled_network_does(seed):
    random = np.random.default_rng(seed)
    model = random_network(random)
    tracker, seen, soft = model.online(), {}, {}
    for t in range(5):
        ahead, whole = tracker.forecast(2), fx.infer(model.unroll(t + 2), seen, likelihood=soft, method="jtree")
        for name in model.names:
            np.testing.assert_allclose(tracker.forecast(2, method="jtree")[name], ahead[name], atol=1e-12)
            np.testing.assert_allclose(ahead[name], [whole.marginal((name, t + k)).values for k in (0, 1)], atol=1e-12)
        row = {name: random.choice([*model.states(name), None, None]) for name in model.names}
        row |= dict.fromkeys(model.static if t == 3 else [], "y")
        weights = random.random(len(model.states("a")))
        now, tracker = tracker.update(row, likelihood={"a": weights}), pickle.loads(pickle.dumps(tracker))
        keys = {name: (name, t) for name in model.names} | {name: name for name in model.static}
        seen, soft = seen | {keys[name]: state for name, state in row.items()}, soft | {("a", t): weights}
        whole = fx.infer(model.unroll(t + 1), seen, likelihood=soft, method="jtree")
        assert tracker.log_likelihood == pytest.approx(whole.log_z)
        for name, key in keys.items():
            np.testing.assert_allclose(now.marginal(name).values, whole.marginal(key).values, atol=1e-12)


def test_a_state_beyond_the_range_of_floats_comes_back():
    cpds = {"coin": [0.5, 0.5], ("side", 0): [[1 - 1e-40, 1e-40], [1e-40, 1 - 1e-40]]}
    tracker = fx.DynamicBayesianNetwork(cpds, {("side", 0): ["coin"]}).online()
    for side in [0] * 30 + [1] * 30:
        now = tracker.update({"side": side})
    assert now.marginal("coin").values == pytest.approx([0.5, 0.5])
    assert tracker.log_likelihood == pytest.approx(30 * np.log(1e-40))


def test_an_impossible_row_changes_nothing():
    tracker = fx.DynamicBayesianNetwork({("x", 0): [0.5, 0.5], ("x", 1): np.eye(2)}, {("x", 1): [("x", 0)]}).online()
    first = tracker.update({"x": 1})
    with pytest.raises(fx.ImpossibleEvidence, match="step 1"):
        tracker.update({"x": 0})
    with pytest.raises(fx.UnknownName, match="'y'"):
        tracker.update({"y": 0})
    assert (tracker.steps, tracker.update().marginal("x")[1], first.log_z) == (1, 1, pytest.approx(np.log(0.5)))


def test_only_the_unobserved_part_of_a_wide_interface_counts():
    cpds = {(i, t): [[0.9, 0.1], [0.2, 0.8]] if t else [0.5, 0.5] for i in map(str, range(40)) for t in (0, 1)}
    tracker = fx.DynamicBayesianNetwork(cpds, {(name, 1): [(name, 0)] for name, _ in cpds}).online()
    with pytest.raises(fx.TooLarge, match="link one step"):
        tracker.update()
    tracker.update({str(i): 1 for i in range(1, 40)})
    assert [tracker.forecast(1)[name][0, 1] for name in "01"] == pytest.approx([0.45, 0.8])


def series(random, steps, lag):
    cause = random.integers(2, size=steps)
    effect = np.roll(cause, lag) ^ (random.random(steps) < 0.1)
    return {"effect": np.array(["off", "on"])[effect], "cause": cause + 5, "noise": random.integers(3, size=steps)}


def test_arcs_are_learnt_from_series_in_any_layout():
    pd = pytest.importorskip("pandas")
    random = np.random.default_rng(0)
    parts = [series(random, 50, 1) for _ in range(12)]
    frames = [pd.DataFrame(part) for part in parts]
    mixed = pd.concat([frame.assign(id=n) for n, frame in enumerate(frames)]).sort_index(kind="stable")
    counted = pd.crosstab(
        np.concatenate([p["cause"][:-1] for p in parts]), np.concatenate([p["effect"][1:] for p in parts])
    )
    for data, lengths in (parts, None), (frames, None), (pd.concat(frames), [50] * 12), (mixed, "id"):
        model = fx.learn_structure(data, lags=1, lengths=lengths, prior=0)
        assert model.edges == [(("cause", 0), ("effect", 1))]
        assert (model.states("cause"), sorted(model.states("effect"))) == ([5, 6], ["off", "on"])
        tracker = model.online()
        tracker.update({"cause": 6})
        assert tracker.update().marginal("effect")["on"] == pytest.approx(counted.loc[6, "on"] / counted.loc[6].sum())
    arc, other = (("cause", 0), ("effect", 1)), (("noise", 0), ("noise", 1))
    assert fx.learn_structure(parts, lags=1, forbidden=[arc], required=[other]).edges == [other]
    with pytest.raises(fx.InvalidInput, match="more than 50 steps"):
        fx.learn_structure(parts, lags=50)


def test_a_parent_further_back_is_handed_on():
    rows = series(np.random.default_rng(1), 1500, 3)
    rows["noise"] = np.where(np.arange(1500) % 9 == 4, np.nan, rows["noise"])
    model = fx.learn_structure(rows, lags=3)
    assert model.names == ["effect", "cause", "noise", "cause_lag1", "cause_lag2"]
    tracker = model.online()
    for cause in 6, 5, 6:
        tracker.update({"cause": cause})
    assert tracker.forecast(4).to_pandas()["effect", "on"].tolist() == pytest.approx([0.9, 0.1, 0.9, 0.5], abs=0.04)

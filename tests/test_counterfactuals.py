"""Counterfactuals against the enumeration of every mechanism's own randomness."""

import itertools
import math

import numpy as np
import pytest

import factorix as fx

NAMES = "ABCD"


def structural(seed, noisy):
    """Return the parents, the tables and, for each variable, its mechanisms as (probability, function as an array)."""
    rng, parents, tables, mechanisms = np.random.default_rng(seed), {}, {}, {}
    for i, name in enumerate(NAMES):
        parents[name] = [other for other in NAMES[:i] if rng.random() < 0.7][-2:][:: rng.choice([1, -1])]
        shape = (2,) * len(parents[name])
        if noisy and shape and rng.random() < 0.7:
            leak, *chances = every = rng.random(len(shape) + 1)
            tables[name], mechanisms[name] = fx.NoisyOr(chances, leak), []
            for fires in itertools.product([0, 1], repeat=len(every)):
                function = (fires[0] + np.tensordot(fires[1:], np.indices(shape), 1) > 0).astype(int)
                mechanisms[name].append((np.where(fires, every, 1 - every).prod(), function))
        else:
            weights = rng.dirichlet(np.ones(1 if noisy and shape else 3))
            mechanisms[name] = [(weight, rng.integers(2, size=shape)) for weight in weights]
            table = sum(weight * np.eye(2)[function] for weight, function in mechanisms[name])
            tables[name] = table
    return parents, tables, mechanisms


def enumerated(parents, mechanisms, do, seen):
    found = np.zeros(2)
    for chosen in itertools.product(*mechanisms.values()):
        was, would_be = {}, {}
        for name, (_, function) in zip(NAMES, chosen):
            was[name] = function[tuple(was[key] for key in parents[name])]
            would_be[name] = do.get(name, function[tuple(would_be[key] for key in parents[name])])
        if all(was[key] == state for key, state in seen.items()):
            found[would_be["D"]] += math.prod(weight for weight, _ in chosen)
    return found


@pytest.mark.parametrize("noisy", [True, False])
def test_known_mechanisms_give_the_number_and_bare_tables_give_bounds_that_hold(noisy):
    widths = []
    for seed in range(100):
        parents, tables, mechanisms = structural(seed, noisy)
        rng, net = np.random.default_rng([seed, 1]), fx.BayesianNetwork({key: tables[key] for key in "CADB"}, parents)
        do = {str(name): int(rng.integers(2)) for name in rng.choice(list("ABC"), 1 + seed % 2, replace=False)}
        seen = {name: int(rng.integers(2)) for name in NAMES if rng.random() < 0.6}
        if not (truth := enumerated(parents, mechanisms, do, seen)).any():
            with pytest.raises(fx.ImpossibleEvidence):
                fx.counterfactual(net, "D", do, seen)
            continue
        truth /= truth.sum()
        lower, upper = (each.values for each in fx.counterfactual(net, "D", do, seen, bounds=True))
        assert (lower - 1e-9 <= truth).all()
        assert (truth <= upper + 1e-9).all()
        widths.append((upper - lower).max())
        if noisy or widths[-1] < 1e-10:
            assert fx.counterfactual(net, "D", do, seen).values == pytest.approx(truth)
        else:
            with pytest.raises(fx.NotIdentifiable, match="bounds=True"):
                fx.counterfactual(net, "D", do, seen)
    assert len(widths) > 40
    assert noisy or any(0.01 < width < 0.9 for width in widths)


def test_the_probability_of_necessity_has_the_bounds_of_tian_and_pearl():
    net = fx.BayesianNetwork({"X": [0.5, 0.5], "Y": [[0.6, 0.4], [0.2, 0.8]]}, [("X", "Y")])
    lower, upper = fx.counterfactual(net, "Y", {"X": 0}, {"X": 1, "Y": 1}, bounds=True)
    assert (lower[0], upper[0]) == pytest.approx(((0.8 - 0.4) / 0.8, 0.6 / 0.8))


def test_a_noisy_or_of_many_parents_needs_no_table_whichever_state_is_on():
    causes = {f"c{k}": {"yes": 0.5, "no": 0.5} for k in range(60)}
    net = fx.BayesianNetwork(causes | {"Y": fx.NoisyOr(dict.fromkeys(causes, 0.01))}, states={"Y": ["yes", "no"]})
    found = fx.counterfactual(net, "Y", {"c0": "no"}, dict.fromkeys(net.names, "yes"))
    assert found["yes"] == pytest.approx((1 - 0.99**59) / (1 - 0.99**60))

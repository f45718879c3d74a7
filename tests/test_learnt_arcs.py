"""Tiers, starting graphs, experiments, undirected arcs and the bootstrap, against their definitions."""

import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import factorix as fx
from learning import draw, random_network
from test_structure import acyclic, all_graphs, columns_of, family_score, strong_network, total_score

MASK = 2**64 - 1


def skewed_rows(rng, rows, width):
    """Columns of 1 to 5 states, some rare, each of which often copies the one before."""
    data, last = {}, np.zeros(rows, int)
    for k in range(width):
        count = rng.integers(1, 6)
        fresh = rng.choice(count, rows, p=rng.dirichlet(np.ones(count)))
        data[f"v{k}"] = last = np.where(rng.random(rows) < 0.5, last % count, fresh)
    return data


@pytest.mark.parametrize("seed", range(12))
def test_scores_of_any_family_equal_those_of_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    data = skewed_rows(rng, rows := int(rng.choice([1, 63, 64, 65, 700])), 10)
    arcs = [(f"v{a}", f"v{b}") for b in range(10) for a in rng.permutation(b)[: rng.integers(0, 10 if b == 9 else 5)]]
    weights = rng.choice([1, 2, 3, 300], rows, p=[0.5, 0.3, 0.19, 0.01])
    repeated = {name: cells.repeat(weights) for name, cells in data.items()}
    for score in ("bic", "bdeu"):
        found = fx.structure_score(arcs, data, score, weights=weights, equivalent_sample_size=3)
        assert found == pytest.approx(total_score(repeated, arcs, score), rel=1e-10, abs=1e-8)


@pytest.mark.parametrize("method", ["hill-climbing", "chow-liu", "pc"])
def test_cached_counts_give_the_arcs_that_sorted_rows_give(method):
    for seed in range(4):
        data = skewed_rows(rng := np.random.default_rng(seed), 2000, 9)
        if method == "pc":
            data = {name: np.where(rng.random(2000) < seed / 5, np.nan, cells) for name, cells in data.items()}
        fractional = fx.learn_structure(data, method, weights=np.full(2000, 1 + 2**-40))
        assert fx.structural_hamming_distance(fx.learn_structure(data, method), fractional, skeleton=True) == 0


@pytest.mark.parametrize("method", ["tabu", "hill-climbing", "chow-liu", "pc"])
def test_no_arc_goes_to_an_earlier_tier(method):
    data = columns_of(strong_network(), 2000, 0)
    tier = {"e": 0, "d": 1, "c": 1, "a": 2}
    network = fx.learn_structure(data, method, tiers=["e", ["d", "c"], ["a"]])
    assert ("e", "d") in network.edges
    assert ("e", "d") not in network.undirected_edges
    assert all(tier[a] <= tier[b] for a, b in network.edges if a in tier and b in tier)


def test_a_climb_from_a_start_never_ends_below_it_and_may_drop_its_arcs():
    truth = strong_network()
    data = columns_of(truth, 3000, 1)
    assert set(fx.learn_structure(data, "hill-climbing", start=truth).edges) == set(truth.edges)
    assert set(fx.learn_structure(data, "hill-climbing", start=[*truth.edges, ("f", "a")]).edges) == set(truth.edges)
    pair = {name: data[name] for name in "de"}
    assert [fx.learn_structure(pair, "hill-climbing", start=[arc]).edges for arc in (("d", "e"), ("e", "d"))] == [
        [("d", "e")],
        [("e", "d")],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tiers": [["a"], ["a"]]}, "two tiers"),
        ({"tiers": [["z"]]}, "no column 'z'"),
        ({"tiers": "ab"}, "list of lists"),
        ({"start": [("a", "b"), ("b", "a")]}, "starting arc b -> a closes a cycle"),
        ({"start": [("b", "a")], "tiers": ["a", "b"]}, "also forbidden"),
        ({"start": [("a", "b")], "method": "pc"}, "tabu and hill-climbing"),
        ({"interventions": {"a": [0, 5]}}, "True or False for each of the 50 rows"),
        ({"interventions": "f"}, "must name the variables that were set"),
        ({"interventions": ["a"]}, "must be a column"),
    ],
)
def test_bad_knowledge_is_named(options, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        fx.learn_structure(columns_of(strong_network(), 50, 0), **options)


def test_undirected_edges_are_those_that_an_equivalent_graph_reverses(tmp_path):
    for seed in range(8):
        data = columns_of(random_network(np.random.default_rng(seed), 4), 3000, seed)
        network = fx.learn_structure(data)

        def signature(arcs):
            pairs = set(map(frozenset, arcs))
            return pairs, {
                (a, b, c) for (a, c), (b, d) in itertools.permutations(arcs, 2) if c == d and {a, b} not in pairs
            }

        same = [arcs for arcs in all_graphs(data) if signature(arcs) == signature(network.edges)]
        assert network.undirected_edges == [arc for arc in network.edges if any(arc[::-1] in arcs for arcs in same)]
    network = fx.learn_structure({"x": [0, 1] * 20, "y": [0, 1] * 20})
    fx.save(network, tmp_path / "m.factorix")
    for twin in (pickle.loads(pickle.dumps(network)), fx.load(tmp_path / "m.factorix"), network.copy()):
        assert twin.undirected_edges == twin.edges != []
    assert network.do({network.edges[0][1]: 0}).undirected_edges == []


def experiment(rows=1500):
    """z -> y -> x, with y set at random in half of the rows."""
    noisy = [[0.9, 0.1], [0.2, 0.8]]
    truth = fx.BayesianNetwork({"z": [0.5, 0.5], "y": noisy, "x": noisy}, {"y": "z", "x": "y"})
    parts = [fx.sample(truth, rows, seed=0), fx.sample(truth.do({"y": {0: 0.3, 1: 0.7}}), rows, seed=1)]
    return truth, pd.concat(parts, ignore_index=True).astype(int), np.arange(2 * rows) >= rows


def test_a_row_is_left_out_of_the_family_of_the_variable_that_it_set():
    _, frame, was_set = experiment(150)
    data = {name: cells.to_numpy() for name, cells in frame.items()}
    kept = {name: {key: cells[~was_set | (name != "y")] for key, cells in data.items()} for name in data}
    for arcs in all_graphs(data):
        expected = sum(family_score(kept[v], v, [a for a, b in arcs if b == v], "k2") for v in data)
        for weights in (None, np.full(300, 1 + 2**-40)):
            found = fx.structure_score(arcs, frame, "k2", interventions={"y": was_set}, weights=weights)
            assert found == pytest.approx(expected)


def test_experiments_direct_arcs_and_leave_the_tables_unbiased():
    truth, frame, was_set = experiment()
    named = frame.assign(done=np.where(was_set, "y", None))
    shuffled = pd.Series(was_set).sample(frac=1, random_state=0)
    counts = pd.crosstab(frame.z[~was_set], frame.y[~was_set]).to_numpy() + 1 / 4
    for rows, interventions in [(named, "done"), (frame, {"y": was_set}), (frame, {"y": shuffled})]:
        network = fx.learn_structure(rows, interventions=interventions)
        assert (set(network.edges), network.undirected_edges) == (set(truth.edges), [])
        np.testing.assert_allclose(network.cpd("y").values, counts / counts.sum(1, keepdims=True))
    gappy = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)
    network = fx.learn_structure(gappy, interventions={"y": was_set})
    assert set(network.edges) == set(truth.edges)
    np.testing.assert_allclose(network.cpd("y").values, truth.cpd("y").values, atol=0.05)
    assert fx.arc_strength(named, interventions="done", resamples=20).direction("y", "x") > 0.9


def test_scores_with_gaps_have_their_closed_form_where_only_a_leaf_has_any():
    data = columns_of(strong_network(), 400, 2)
    data, seen = {name: data[name] for name in "de"}, np.arange(400) % 3 > 0
    gappy, whole = data | {"e": np.where(seen, data["e"], np.nan)}, {name: data[name][seen] for name in data}
    likelihood = family_score(data, "d", [], "likelihood") + family_score(whole, "e", ["d"], "likelihood")
    for score, penalty in [("likelihood", 0), ("aic", 3), ("bic", 1.5 * math.log(400))]:
        assert fx.structure_score([("d", "e")], gappy, score) == pytest.approx(likelihood - penalty)
    for score in ("k2", "bdeu"):  # the approximation lies a little below, by ln(3 / 2) / 2 for each row of the table
        exact = family_score(data, "d", [], score) + family_score(whole, "e", ["d"], score)
        found = fx.structure_score([("d", "e")], gappy, score, equivalent_sample_size=3)
        assert found == pytest.approx(exact - math.log(1.5), abs=0.05)


def mixed(x):
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & MASK
    return x ^ x >> 31


def resampled(rows, seed, number):
    """The rows that SplitMix64 draws for one resample."""
    step = 0x9E3779B97F4A7C15
    state = mixed(mixed(seed + step) + number & MASK)
    return np.array([int((mixed(state + k * step & MASK) >> 11) * 2.0**-53 * rows) for k in range(1, rows + 1)])


@pytest.mark.parametrize(("method", "seed"), [("pc", 0), ("chow-liu", 1), ("tabu", 2), ("tabu", 3)])
def test_strengths_are_counts_over_the_classes_of_the_resamples(method, seed):
    truth = strong_network()
    data = {name: cells for name, cells in columns_of(truth, 120, seed).items() if name in "abc" or method != "tabu"}
    arrows = Counter()
    for k in range(25):
        drawn = resampled(120, seed, k)
        network = fx.learn_structure({name: cells[drawn] for name, cells in data.items()}, method, restarts=100)
        directed, undirected = fx.equivalence_class(network)
        arrows.update(2 * directed + undirected + [edge[::-1] for edge in undirected])
    table = fx.arc_strength(data, method, resamples=25, seed=seed, restarts=100).to_pandas()
    assert list(table) == ["from", "to", "strength", "direction"]
    assert sorted(zip(table["from"], table["to"])) == sorted(itertools.permutations(data, 2))
    for a, b, strength, direction in table.itertuples(index=False):
        both = arrows[a, b] + arrows[b, a]
        assert (strength, direction) == pytest.approx((both / 50, arrows[a, b] / both if both else 0))


@pytest.mark.parametrize("seed", range(10))
def test_the_threshold_is_nearest_to_the_ideal_and_the_average_is_acyclic(seed):
    rng = np.random.default_rng(seed)
    found = fx.arc_strength(draw(random_network(rng, 7), 80, rng), resamples=40, score="aic", max_parents=3)
    table = found.to_pandas()
    grid = np.linspace(0, 1, 2001)[1::2]
    below = (table.strength.to_numpy() <= grid[:, None]).mean(1)
    distances = np.abs(below - np.linspace(0, 1, 43)[:, None]).mean(1)
    assert np.abs(below - (table.strength <= found.threshold).mean()).mean() <= distances.min() + 1e-12
    for threshold in (None, 0, 1):
        network = found.network(threshold)
        assert acyclic(network.edges)
        assert max(len(network.parents(name)) for name in network.names) <= 3
        least = found.threshold if threshold is None else threshold
        assert all(found.strength(*arc) > least or found.strength(*arc) == 1 for arc in network.edges)
        assert network.undirected_edges == [arc for arc in network.edges if found.direction(*arc) < 0.75]


def test_the_average_recovers_a_network_without_inventing_colliders():
    noisy = [[0.9, 0.1], [0.1, 0.9]]
    chain = fx.BayesianNetwork({"c": [0.5, 0.5]} | dict.fromkeys("aebd", noisy), dict(zip("aebd", "caeb")))
    for truth in (chain, strong_network()):
        found = fx.arc_strength(columns_of(truth, 4000, 0), "tabu", resamples=30)
        assert fx.structural_hamming_distance(found.network(), truth) == 0
    assert "c     ->  d" in repr(found)
    assert pickle.loads(pickle.dumps(found)).network().edges == found.network().edges


def test_weights_stand_for_rows_and_gaps_are_allowed():
    frame = pd.DataFrame(columns_of(strong_network(), 150, 3))
    plain = fx.arc_strength(frame, resamples=400).to_pandas()
    grouped = fx.arc_strength(frame.value_counts().reset_index(), weights="count", resamples=400).to_pandas()
    both = plain.merge(grouped, on=["from", "to"])
    np.testing.assert_allclose(both.strength_x, both.strength_y, atol=0.12)
    assert fx.arc_strength(columns_of(strong_network(), 300, 0, 0.1), resamples=3).strength("d", "e") == 1
    with pytest.raises(fx.OutOfTime):
        fx.arc_strength(frame, resamples=10**8, time_limit=0.02)


def test_threads_and_workers_do_not_change_the_strengths():
    distributed = pytest.importorskip("distributed")
    data = columns_of(strong_network(), 200, 0)
    alone = fx.arc_strength(data, resamples=21, threads=1).to_pandas()
    assert alone.equals(fx.arc_strength(dict(reversed(data.items())), resamples=21).to_pandas())
    assert not alone.equals(fx.arc_strength(data, resamples=21, seed=1).to_pandas())
    with distributed.Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        assert alone.equals(fx.arc_strength(data, resamples=21, client=client).to_pandas())


def test_experiments_recover_the_signalling_network(shared):
    frame = pd.read_csv(shared / "data/tables/sachs.interventional.txt", sep="\t")
    codes = frame.pop("INT")
    found = fx.arc_strength(frame, interventions={name: codes == k for k, name in enumerate(frame, 1)})
    assert len(set(found.network().edges) & set(fx.load(shared / "data/bn/sachs.bif").edges)) >= 15

"""Structure learning, against scores, tests and equivalence classes that are computed from their definitions."""

import itertools
import math
import os
import subprocess
import sys
from collections import Counter, defaultdict

import numpy as np
import pytest

import factorix as fx
from factorix.learning import equivalence_class, structural_hamming_distance, structure_score
from learning import draw, random_network

METHODS = ["tabu", "hill-climbing", "chow-liu", "pc"]


def columns_of(model, count, seed, missing=0.0):
    rows = draw(model, count, np.random.default_rng(seed), missing)
    return dict(zip(model._names.keys, np.where(rows < 0, np.nan, rows).T if missing else rows.T))


def family_score(data, child, parents, score, size=3):
    r, q = len(set(data[child])), math.prod(len(set(data[p])) for p in parents)
    cells = Counter(zip(data[child].tolist(), *(data[p].tolist() for p in parents)))
    rows = Counter(key[1:] for key in cells.elements())
    if score in ("bdeu", "k2"):
        a = 1 if score == "k2" else size / (q * r)
        gain = sum(math.lgamma(a + n) - math.lgamma(a) for n in cells.values())
        return gain - sum(math.lgamma(r * a + n) - math.lgamma(r * a) for n in rows.values())
    each = {"bic": math.log(len(data[child])) / 2, "aic": 1, "likelihood": 0}[score]
    return sum(n * math.log(n / rows[key[1:]]) for key, n in cells.items()) - each * q * (r - 1)


def total_score(data, arcs, score):
    return sum(family_score(data, child, [a for a, b in arcs if b == child], score) for child in data)


def acyclic(arcs):
    while sinks := {b for _, b in arcs} - {a for a, _ in arcs}:
        arcs = [arc for arc in arcs if arc[1] not in sinks]
    return not arcs


def all_graphs(nodes):
    pairs = list(itertools.combinations(nodes, 2))
    for ways in itertools.product([0, 1, -1], repeat=len(pairs)):
        if acyclic(arcs := [pair[::way] for pair, way in zip(pairs, ways) if way]):
            yield arcs


def strong_network():
    """a -> c <- b, c -> d -> e, and f on its own."""
    noisy = [[0.85, 0.15], [0.2, 0.8]]
    tables = {"a": [0.5, 0.5], "b": [0.4, 0.6], "c": [[[0.95, 0.05], [0.5, 0.5]], [[0.45, 0.55], [0.05, 0.95]]]}
    return fx.BayesianNetwork(tables | {"d": noisy, "e": noisy, "f": [0.3, 0.7]}, {"c": ["a", "b"], "d": "c", "e": "d"})


@pytest.mark.parametrize("score", ["bic", "aic", "bdeu", "k2"])
@pytest.mark.parametrize("seed", range(3))
def test_hill_climbing_ends_where_no_single_change_helps(seed, score):
    data = columns_of(random_network(np.random.default_rng(seed), 5), 400, seed)
    network = fx.learn_structure(data, "hill-climbing", score=score, equivalent_sample_size=3)
    arcs = set(network.edges)
    found = total_score(data, arcs, score)
    assert structure_score(network, data, score, equivalent_sample_size=3) == pytest.approx(found, abs=1e-8)
    for a, b in itertools.permutations(data, 2):
        for other in (arcs ^ {(a, b)}, arcs - {(b, a)} | {(a, b)}):
            assert not acyclic(other) or total_score(data, other, score) <= found + 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_the_default_search_finds_the_best_of_all_graphs_on_four_variables(seed):
    data = columns_of(random_network(np.random.default_rng(seed), 4, 0.5), 500, seed)
    scores = {
        (child, frozenset(parents)): family_score(data, child, parents, "bic")
        for child in data
        for size in range(4)
        for parents in itertools.combinations(data.keys() - {child}, size)
    }
    best = max(sum(scores[v, frozenset(a for a, b in arcs if b == v)] for v in data) for arcs in all_graphs(data))
    assert total_score(data, fx.learn_structure(data).edges, "bic") == pytest.approx(best)


@pytest.mark.parametrize("target", [None, "v2"])
def test_trees_have_the_greatest_likelihood_of_all_trees(target):
    data = columns_of(random_network(np.random.default_rng(4), 5 if target else 4), 500, 0)
    rest = sorted(data.keys() - {target})
    base = [(target, name) for name in rest] if target else []
    trees = [arcs for arcs in all_graphs(rest) if len({b for _, b in arcs}) == len(arcs) == 3]
    network = fx.learn_structure(data, "tan" if target else "chow-liu", target=target, root="v3")
    best = max(total_score(data, base + arcs, "likelihood") for arcs in trees)
    assert total_score(data, network.edges, "likelihood") == pytest.approx(best)
    assert network.parents("v3") == ([target] if target else [])


def test_the_equivalence_class_has_the_arrows_that_all_its_members_share():
    def signature(arcs):
        skeleton = frozenset(map(frozenset, arcs))
        pairs = itertools.permutations(arcs, 2)
        return skeleton, frozenset((a, b, c) for (a, b), (c, d) in pairs if b == d and {a, c} not in skeleton)

    classes, data = defaultdict(list), {name: [0] for name in "abcd"}
    for arcs in all_graphs("abcd"):
        classes[signature(arcs)].append(arcs)
    assert len(classes) == 185
    for members in classes.values():
        first, last = fx.fit(members[0], data).model, fx.fit(members[-1], data).model
        directed, undirected = equivalence_class(first)
        assert set(directed) == set.intersection(*map(set, members))
        assert len(directed) + len(undirected) == len(members[0])
        assert structural_hamming_distance(first, last) == 0


def test_the_distance_counts_missing_extra_and_misdirected_edges():
    data = {name: [0] for name in "abcd"}
    collider, chain = (
        fx.fit(arcs, data).model for arcs in ([("a", "b"), ("c", "b")], [("a", "b"), ("b", "c"), ("c", "d")])
    )
    assert structural_hamming_distance(collider, chain) == 3
    assert structural_hamming_distance(collider, chain, skeleton=True) == 1


@pytest.mark.parametrize("missing", [0, 0.25])
@pytest.mark.parametrize("options", [{}, {"method": "pc"}, {"method": "pc", "test": "chi2"}])
def test_the_true_class_is_found_with_or_without_gaps(options, missing):
    truth = strong_network()
    assert structural_hamming_distance(fx.learn_structure(columns_of(truth, 5000, 1, missing), **options), truth) == 0


@pytest.mark.parametrize("test", ["g2", "chi2"])
@pytest.mark.parametrize("size", [2, 7])
def test_pc_drops_an_edge_exactly_at_scipy_s_p_value(test, size):
    stats, rng = pytest.importorskip("scipy.stats"), np.random.default_rng(size)
    a, b = rng.integers(size, size=(2, 600))
    table = np.histogram2d(a, b, size)[0]
    p = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood" if test == "g2" else None).pvalue
    edges = [
        len(fx.learn_structure({"a": a, "b": b}, "pc", test=test, alpha=p * k).edges) for k in (1 - 1e-8, 1 + 1e-8)
    ]
    assert edges == [0, 1]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(10))
def test_constraints_hold(method, seed):
    rng = np.random.default_rng(seed)
    data = columns_of(random_network(rng, 7, 0.3), 500, seed, missing=0.1 * (seed == 0))
    order = rng.permutation(list(data)).tolist()
    required = [(order[0], order[1]), (order[1], order[2])]
    forbidden = [arc for arc in itertools.permutations(data, 2) if rng.random() < 0.4 and arc not in required]
    network = fx.learn_structure(data, method, required=required, forbidden=forbidden, max_parents=1 + seed % 2)
    assert set(required) <= set(network.edges)
    assert not set(forbidden) & set(network.edges)
    assert acyclic(network.edges)
    assert max(len(network.parents(name)) for name in data) <= 1 + seed % 2


@pytest.mark.parametrize("method", METHODS)
def test_neither_the_order_of_columns_nor_threads_nor_repeats_as_weights_matter(method):
    data = columns_of(random_network(np.random.default_rng(5), 8, 0.4), 2000, 0)
    data["twin"] = data["v3"]
    edges = fx.learn_structure(data, method, threads=1).edges
    assert fx.learn_structure(dict(reversed(data.items())), method, threads=4).edges == edges
    rows, counts = np.unique(np.column_stack(list(data.values())), axis=0, return_counts=True)
    assert fx.learn_structure(dict(zip(data, rows.T)), method, weights=counts).edges == edges


def test_case_ties_are_not_broken_by_hash_order():
    code = (
        "import itertools, factorix as fx\n"
        "for names in itertools.permutations('abc'):\n"
        "    data = {name: ['x', 'y', 'y'] * 30 for name in names}\n"
        f"    print([fx.learn_structure(data, m, threads=t).edges for m in {METHODS} for t in (1, 4)])"
    )
    environments = [os.environ | {"PYTHONHASHSEED": str(seed)} for seed in range(3)]
    outputs = [subprocess.check_output([sys.executable, "-c", code], env=env, text=True) for env in environments]
    (printed,) = {line for output in outputs for line in output.splitlines()}
    graphs = eval(printed)
    assert graphs[::2] == graphs[1::2]
    assert len(graphs[0]) == 2


@pytest.mark.parametrize("seed", range(3))
def test_alarm_s_skeleton_is_nearly_recovered(shared, seed):
    alarm = fx.load(shared / "data/bn/alarm.bif")
    rows = fx.sample(alarm, 10_000, seed=seed)
    default, plain = fx.learn_structure(rows), fx.learn_structure(rows, "hill-climbing", restarts=0)
    assert structural_hamming_distance(default, alarm, skeleton=True) <= 8
    assert structure_score(default, rows) > structure_score(plain, rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("a", "b"), ("b", "a")]}, "closes a cycle"),
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "also forbidden"),
        ({"required": [("a", "c"), ("b", "c")], "max_parents": 1}, "max_parents"),
        ({"required": [("a", "c"), ("b", "c")], "method": "chow-liu"}, "does not fit into a tree"),
        ({"required": ("a", "b")}, "pairs"),
        ({"forbidden": [("a", "z")]}, "no variable 'z'"),
        ({"method": "tan"}, "needs a target"),
        ({"method": "ges"}, "one of tabu"),
        ({"alpha": 2}, "alpha"),
        ({"states": {"z": [0, 1]}}, "not a column"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(fx.InvalidInput, match=message):
        fx.learn_structure({name: [0, 1] for name in "abc"}, **options)

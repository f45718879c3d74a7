"""Effects against the true model's own intervention, and verdicts against independent criteria."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

import factorix as fx


def network(arcs, seed=0, nodes=()):
    """Names are single letters, and `arcs` is such as "XY YZ"."""
    rng, pairs = np.random.default_rng(seed), [tuple(arc) for arc in arcs.split()]
    counts = {name: 2 + (rng.random() < 0.2) for name in dict.fromkeys([*nodes, *arcs.replace(" ", "")])}
    shapes = {name: [counts[a] for a, b in pairs if b == name] for name in counts}
    return fx.BayesianNetwork({name: rng.dirichlet([2] * counts[name], shapes[name]) for name in counts}, pairs)


def random_case(seed):
    """Capitals are visible. The hidden u, v and w are roots, and h lies among the visible nodes."""
    rng = np.random.default_rng(seed)
    order = list(rng.permutation(list("ABCDEh")))
    arcs = [a + b for a, b in itertools.combinations(order, 2) if rng.random() < 0.4]
    arcs += [u + child for u in "uvw" for child in rng.choice(list("ABCDE"), 2, replace=False)]
    visible = list(map(str, rng.permutation(list("ABCDE"))))
    sizes = np.cumsum([1 + (seed % 4 == 0), 1 + (seed % 5 == 0), seed % 3 == 0])
    do, outcome, given = (visible[a:b] for a, b in itertools.pairwise([0, *sizes]))
    return network(" ".join(arcs), seed, "ABCDEhuvw"), outcome, dict.fromkeys(do, 1), dict.fromkeys(given, 0)


def joint(net, wanted, do=(), seen=()):
    """By the truncated product, in numpy alone."""
    number = {name: i for i, name in enumerate(net.names)}
    parts = [
        x for key in net.names if key not in do for x in (net.cpd(key).values, [*map(number.get, net.cpd(key).names)])
    ]
    for key, state in {**dict(do), **dict(seen)}.items():
        parts += [np.eye(len(net.states(key)))[state], [number[key]]]
    table = np.einsum(*parts, [number[key] for key in wanted])
    return table / table.sum()


def exact_rows(net, visible):
    table = joint(net, visible)
    return dict(zip(visible, np.indices(table.shape).reshape(len(visible), -1))) | {"weight": table.ravel()}


def test_each_identified_effect_is_the_true_one_from_the_model_and_from_what_is_visible():
    identified = 0
    for seed in range(150):
        net, outcome, do, seen = random_case(seed)
        try:
            found = fx.effect(net, outcome, do, seen, hidden=list("huvw"))
        except fx.NotIdentifiable:
            continue
        identified, truth = identified + 1, joint(net, outcome, do, seen)
        assert found.values == pytest.approx(truth)
        assert set(found.formula.replace("sum", "")).isdisjoint("huvw")
        rows = exact_rows(net, "ABCDE")
        counted = fx.effect(net, outcome, do, seen, hidden=list("huvw"), data=rows, weights="weight")
        assert counted.values == pytest.approx(truth)
    assert 60 < identified < 140


def test_the_verdicts_are_those_of_the_fixing_criterion():
    """Richardson, Evans, Robins and Shpitser: each district can be reached by fixing one node after another."""

    def closure(start, pairs, within):
        found = set(start)
        while more := {b for a, b in pairs if a in found and b in within} - found:
            found |= more
        return found

    verdicts = set()
    for seed in range(300):
        net, outcome, do, _ = random_case(seed)
        hidden, visible = set("huvw"), set("ABCDE")
        edges = net.edges
        below = {a: {c for b, c in edges if b in closure([a], edges, hidden)} & visible for a in net.names}
        arcs = {(a, b) for a in visible for b in below[a]}
        links = {(a, b) for u in hidden for a in below[u] for b in below[u]}
        causes = closure(outcome, {(b, a) for a, b in arcs}, visible - set(do))
        expected = True
        for start in causes:
            district, left = closure([start], links, causes), set(visible)
            while fixable := [
                v for v in left - district if closure([v], links, left) & closure([v], arcs, left) == {v}
            ]:
                left.remove(fixable[0])
            expected &= left == district
        verdicts.add(expected)
        if expected:
            fx.effect(net, outcome, do, hidden=hidden)
        else:
            with pytest.raises(fx.NotIdentifiable):
                fx.effect(net, outcome, do, hidden=hidden)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("arcs", "pairs"),
    [
        ("XY", "XY"),
        ("XZ ZY", "XZ"),
        ("XZ ZY XY", "XZ"),
        ("XY ZY XZ", "XZ ZY"),
        ("ZX XY", "XY"),
        ("ZX XY", "XZ ZY"),
        ("XZ ZY", "XY ZY"),
        ("XA XB AY BY", "XB AB"),
        ("ZX XW WY", "ZX ZW ZY XY"),
    ],
)
def test_the_standard_graphs_are_refused(arcs, pairs):
    with pytest.raises(fx.NotIdentifiable, match=r"hidden causes link .*X.* with") as caught:
        fx.effect(network(arcs), "Y", {"X": 1}, confounded=[tuple(pair) for pair in pairs.split()])
    inner, outer = map(set, caught.value.hedge)
    assert "X" in outer - inner
    assert inner < outer


def test_conditioning_can_spoil_or_rescue_an_effect():
    with pytest.raises(fx.NotIdentifiable):
        fx.effect(network("XZ ZY"), "Y", {"X": 1}, confounded=[("X", "Z")])
    rescued = fx.effect(network("XZ ZY"), "Y", {"X": 1}, {"Z": 0}, confounded=[("X", "Z")])
    assert rescued.values == pytest.approx(network("XZ ZY").cpd("Y").values[0])
    assert fx.effect(network("XZ YZ"), "Y", {"X": 1}, confounded=[("X", "Z")]).formula == "P(Y | do(X)) = P(Y)"
    with pytest.raises(fx.NotIdentifiable):
        fx.effect(network("XZ YZ"), "Y", {"X": 1}, {"Z": 0}, confounded=[("X", "Z")])


@pytest.mark.parametrize(
    ("arcs", "pairs", "formula"),
    [
        ("ZX ZY XY", "", "sum_{Z} P(Z) P(Y | Z, X)"),
        ("XM MY", "XY", "sum_{M} P(M | X) sum_{X'} P(X') P(Y | X', M)"),
        ("WZ ZX XY", "WX WY", "[sum_{W} P(W) P(X | W, Z) P(Y | W, Z, X)] / [sum_{W} P(W) P(X | W, Z)], for any Z"),
    ],
)
def test_the_back_door_the_front_door_and_the_napkin_from_arcs_and_data(arcs, pairs, formula):
    causes = " ".join(f"{u}{a} {u}{b}" for u, (a, b) in zip("uv", pairs.split()))
    truth = network(f"{arcs} {causes}")
    rows = pd.DataFrame(exact_rows(truth, sorted(set(arcs) - {" "})))
    graph = {"model": [tuple(arc) for arc in arcs.split()], "confounded": [tuple(pair) for pair in pairs.split()]}
    for numbers in ({"data": rows, "weights": "weight"}, {"data": truth}):
        found = pickle.loads(pickle.dumps(fx.effect(outcome="Y", do="X", **graph, **numbers)))
        assert found.names == ("X", "Y")
        assert found.values[1] == pytest.approx(joint(truth, "Y", {"X": 1}))
        assert found.formula == f"P(Y | do(X)) = {formula}"


def test_data_that_cannot_answer_are_refused():
    arcs, rows = [("Z", "X"), ("Z", "Y"), ("X", "Y")], {"Z": list("aabb"), "X": [0, 1, 0, 0], "Y": [0, 1, 1, 0]}
    assert fx.effect(arcs, "Y", {"X": 0}, data=rows).values == pytest.approx([0.75, 0.25])
    with pytest.raises(fx.NotIdentifiable, match="no case"):
        fx.effect(arcs, "Y", {"X": 1}, data=rows)
    assert fx.effect(arcs, "Y", {"X": 1}, data=rows, prior=1).values == pytest.approx([5 / 12, 7 / 12])
    with pytest.raises(fx.InvalidInput, match=r"'Z'.*bias"):
        fx.effect(arcs, "Y", {"X": 0}, data=rows | {"Z": ["a", None, "b", "b"]})
    with pytest.raises(fx.InvalidInput, match=r"nothing on 'U'.*hidden"):
        fx.effect([*arcs, ("U", "Y")], "Y", {"X": 0}, data=rows)
    with pytest.raises(fx.InvalidInput, match="cycle"):
        fx.effect([*arcs, ("Y", "Z")], "Y", {"X": 0}, data=rows)
    with pytest.raises(fx.ImpossibleEvidence):
        fx.effect(fx.BayesianNetwork({"X": [1, 0], "Z": np.eye(2), "Y": [1]}, [("X", "Z")]), "Y", {"X": 1}, {"Z": 0})


def test_adjustment_sets_are_the_minimal_sets_that_give_the_true_effect():
    most = 0
    for seed in range(120):
        net, outcome, do, _ = random_case(seed)
        hidden = list("uvw" if seed % 2 else "u")
        others = [key for key in net.names if key not in [*outcome, *do, *hidden]]
        everything, truth, valid = joint(net, [*do, *outcome, *others]), joint(net, outcome, do), []
        first = len(do) + len(outcome)
        for size in range(len(others) + 1):
            for chosen in itertools.combinations(others, size):
                if any(smaller <= set(chosen) for smaller in valid):
                    continue
                table = everything.sum(tuple(first + k for k, key in enumerate(others) if key not in chosen))
                treated = table[(1,) * len(do)]
                adjusted = treated / treated.sum(tuple(range(len(outcome)))) * table.sum(tuple(range(first)))
                if np.allclose(adjusted.reshape(*truth.shape, -1).sum(-1), truth, rtol=0, atol=1e-12):
                    valid.append(set(chosen))
        found = net.adjustment_sets(list(do), outcome, hidden=hidden)
        assert sorted(map(sorted, found)) == sorted(map(sorted, valid))
        most = max(most, len(found))
    assert most > 2


def test_exponentially_many_adjustment_sets_need_a_limit(monkeypatch):
    net = network("XY " + " ".join(f"{a}X {a}{a.upper()} {a.upper()}Y" for a in "abcde"))
    assert len(net.adjustment_sets("X", "Y")) == 32
    monkeypatch.setattr(fx.models.bayesian, "_MOST_SETS", 20)
    assert len(net.adjustment_sets("X", "Y", limit=25)) == 25
    with pytest.raises(fx.TooLarge, match="limit"):
        net.adjustment_sets("X", "Y")


@pytest.mark.filterwarnings("ignore")
def test_do_refuses_an_effect_that_rests_on_a_variable_which_fit_never_saw():
    def fitted(arcs):
        rows = exact_rows(truth := network(arcs), sorted(set(arcs) - set("u ")))
        return truth, fx.fit(network(arcs).copy(), rows, weights="weight", max_iter=3).model

    _, confounded = fitted("uX uY XY")
    for model in (confounded, pickle.loads(pickle.dumps(confounded)), confounded.copy(), confounded.do({})):
        with pytest.raises(fx.NotIdentifiable, match=r"never saw .*u.*assume_tables"):
            model.do({"X": 1})
    for ask in (fx.effect, fx.counterfactual):
        with pytest.raises(fx.NotIdentifiable):
            ask(confounded, "Y", {"X": 1})
    assert confounded.adjustment_sets("X", "Y") == []
    assert confounded.do({"X": 1}, assume_tables=True).parents("X") == []
    truth, mediated = fitted("uX uY XM MY")
    assert fx.infer(mediated.do({"X": 1})).marginal("Y").values == pytest.approx(joint(truth, "Y", {"X": 1}), abs=1e-3)


def test_a_fitted_network_that_cannot_hold_the_confounding_is_refused():
    truth, arcs = network("uX uY XM MY"), [("X", "M"), ("M", "Y")]
    rows, question = exact_rows(truth, list("XMY")), {"outcome": "Y", "do": {"X": 1}, "confounded": [("X", "Y")]}
    chain, full = (fx.fit(each, rows, weights="weight").model for each in (arcs, [*arcs, ("X", "Y")]))
    for numbers in ({"model": chain}, {"model": arcs, "data": chain}):
        with pytest.raises(fx.NotIdentifiable, match="'Y' depends on 'X' through a hidden cause"):
            fx.effect(**numbers, **question)
    assert fx.effect(arcs, data=full, **question).values == pytest.approx(joint(truth, "Y", {"X": 1}))
    assert fx.effect(chain, **question | {"outcome": "M"}).values == pytest.approx(joint(truth, "M", {"X": 1}))


def test_an_effect_does_not_rest_on_a_row_that_the_file_did_not_give():
    nodes = "".join(f'node {name} {{ states = ("0" "1"); }}' for name in "XYZ")
    tables = {"X": "(1 0)", "Y | X": "((1 0) (0 0))", "Z | X": "((1 0) (0 1))"}
    net = fx.loads(nodes + "".join(f"potential ({key}) {{ data = {t}; }}" for key, t in tables.items()), "net")
    for ask, do in [(fx.effect, {"X": "1"}), (fx.effect, "X"), (fx.counterfactual, {"X": "1"})]:
        with pytest.raises(fx.NotIdentifiable, match="file gave no probabilities"):
            ask(net, "Y", do)
        assert ask(net, "Z", do).values.flat[-1] == 1
    assert fx.effect(net, "Y", {"X": "0"}).values.tolist() == [1, 0]


def test_an_effect_does_not_rest_on_a_direction_that_learning_could_not_tell():
    learnt = fx.learn_structure({"X": [0, 1] * 50, "Y": [0, 1] * 50})
    learnt = getattr(learnt, "model", learnt)
    with pytest.raises(fx.NotIdentifiable, match="direction"):
        fx.effect(learnt, "Y", {"X": 1})
    assert fx.effect([("X", "Y")], "Y", {"X": 1}, data=learnt)[1] > 0.9

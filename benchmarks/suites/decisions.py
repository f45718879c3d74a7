"""Influence diagrams and causal effects, beside pyAgrum."""

import itertools
from functools import partial

import numpy as np
import pyagrum as gum

import factorix as fx
from harness import SHARED, Table, best_time, comparison

PEER = f"pyAgrum {gum.__version__}"
Pairs = list[tuple[str, str]]


def staged(steps: int, states: int, sees_state: bool) -> fx.InfluenceDiagram:
    """A controlled Markov chain. Each decision sees the state, or else a noisy sign of it."""
    rng, tables, parents = np.random.default_rng(0), {}, {}
    for t in range(steps + 1):
        tables[f"s{t}"] = rng.dirichlet(np.ones(states), (states, 2) if t else ())
    for t in range(steps):
        if not sees_state:
            tables[f"o{t}"], parents[f"o{t}"] = rng.dirichlet(np.ones(2), states), [f"s{t}"]
        parents[f"d{t}"] = [f"s{t}" if sees_state else f"o{t}"]
        parents[f"s{t + 1}"] = parents[f"u{t}"] = [f"s{t}", f"d{t}"]
    decisions, utilities = (
        {f"d{t}": 2 for t in range(steps)},
        {f"u{t}": rng.normal(size=(states, 2)) for t in range(steps)},
    )
    return fx.InfluenceDiagram(tables, parents, decisions=decisions, utilities=utilities)


def lasting(steps: int, states: int) -> fx.InfluenceDiagram:
    """One decision at the start of a Markov chain, which has a utility at every step."""
    rng, chain = np.random.default_rng(0), ["d", *(f"s{t}" for t in range(steps))]
    parents = {b: [a] for a, b in itertools.pairwise(chain)} | {f"u{key}": [key] for key in chain[1:]}
    tables = {key: rng.dirichlet(np.ones(states), states) for key in chain[1:]}
    utilities = {f"u{key}": rng.normal(size=states) for key in chain[1:]}
    return fx.InfluenceDiagram(tables, parents, decisions={"d": states}, utilities=utilities)


def public(name: str) -> fx.BayesianNetwork:
    return fx.load(next((SHARED / "data").rglob(f"{name}.bif*")))


def diagnosis(name: str) -> fx.InfluenceDiagram:
    """A public network with three decisions in turn. Each sees a leaf, and pays by the state of a root."""
    rng, net = np.random.default_rng(0), public(name)
    leaves = rng.choice([key for key in net.names if not net.children(key)], 3, replace=False).tolist()
    parents, utilities = {key: net.parents(key) for key in net.names}, {}
    for k, leaf in enumerate(leaves):
        root = str(rng.choice([key for key in net.ancestors(leaf) if not net.parents(key)] or [leaf]))
        parents |= {f"act{k}": [leaf, f"act{k - 1}"][: 1 + (k > 0)], f"pay{k}": [root, f"act{k}"]}
        utilities[f"pay{k}"] = rng.normal(size=(len(net.states(root)), 3))
    tables = {key: net.cpd(key).values for key in net.names}
    return fx.InfluenceDiagram(tables, parents, decisions={f"act{k}": 3 for k in range(3)}, utilities=utilities)


def peer_diagram(diagram: fx.InfluenceDiagram) -> gum.InfluenceDiagram:
    """Built directly, since pyAgrum's readers round to single precision."""
    made = gum.InfluenceDiagram()
    for key in diagram.names:
        add = getattr(made, f"add{diagram.kind(key).capitalize()}Node")
        add(gum.LabelizedVariable(key, "", len(diagram.states(key)) or 1))
    for key in diagram.names:
        for parent in reversed(diagram.parents(key)):
            made.addArc(parent, key)
    for key in diagram.chance_nodes:
        made.cpt(key).fillWith(diagram.cpd(key).values.ravel().tolist())
    for key, weight in diagram.weights.items():
        made.utility(key).fillWith((diagram.utility(key).values * weight).ravel().tolist())
    return made


def peer_decide(diagram: gum.InfluenceDiagram, order: list[str] | None) -> float:
    engine = gum.ShaferShenoyLIMIDInference(diagram)
    if order:
        engine.addNoForgettingAssumption(order)
    engine.makeInference()
    return engine.MEU()["mean"]


def diagrams(quick: bool) -> Table:
    table = comparison(
        "Influence diagrams",
        PEER,
        "From a diagram in memory to the best policies and their expected utility, with nothing forgotten. The peer is "
        "ShaferShenoyLIMIDInference, which is spared the remembered arcs where they make no difference. The expected "
        "utilities agree to 1e-8.",
    )
    files = ["agrum-texaco.xml", "genie-farm.xdsl", "hugin-car-buyer.net", "hugin-mildew-decision.net"]
    cases = {name: fx.load(SHARED / "field" / name) for name in [*files, "netica-waterhole-fence.dne"]}
    cases |= {f"{name}, 3 decisions": diagnosis(name) for name in ["alarm", "hailfinder", "hepar2", "win95pts"]}
    cases |= {f"seen chain, {n} steps, {k} states": staged(n, k, True) for n, k in [(20, 4), (100, 4), (30, 60)]}
    cases |= {f"hidden chain, {n} steps": staged(n, 4, False) for n in ([5] if quick else [5, 7, 8])}
    cases["one decision, 300 utilities"] = lasting(300, 3)
    for name, diagram in cases.items():
        theirs, order = peer_diagram(diagram), None if name.startswith("seen") else diagram.decisions
        assert abs(fx.decide(diagram).expected_utility - peer_decide(theirs, order)) < 1e-8, name
        table.compare(
            name, best_time(partial(fx.decide, diagram), 0.1), best_time(partial(peer_decide, theirs, order), 0.1)
        )
    return table


def peer_model(net: fx.BayesianNetwork, pairs: Pairs) -> gum.CausalModel:
    return gum.CausalModel(net.to_pyagrum(), [(f"hidden{k}", list(pair)) for k, pair in enumerate(pairs)], True)


def effects(quick: bool) -> Table:
    table = comparison(
        "Causal effects",
        PEER,
        "Identifying and computing P(Y | do(X)) for every state of X, in total over five pairs of a leaf Y and an "
        "ancestor X that has parents. Each network has three more pairs that are confounded. The peer is causalImpact, "
        "on a CausalModel made beforehand. Verdicts agree, and so do the distributions, to 1e-6.",
    )
    for name in ["asia", "sachs", "child", "alarm", "insurance"][: 4 if quick else None]:
        rng, net = np.random.default_rng(0), public(name)
        for factor in net.factors:  # a formula needs every condition to be possible
            factor.values[:] = 0.99 * factor.values + 0.01 / factor.shape[-1]
        pairs = [tuple(rng.choice(net.names, 2, replace=False).tolist()) for _ in range(3)]
        asked = [(y, x) for y in net.names if not net.children(y) for x in net.ancestors(y) if net.parents(x)]
        asked, model = [asked[k] for k in rng.permutation(len(asked))[:5]], peer_model(net, pairs)
        ours, theirs = partial(our_effects, net, asked, pairs), partial(peer_effects, model, asked)
        for (y, x), found, other in zip(asked, ours(), theirs()):
            assert (found is None) == (other is None), (name, y, x)
            for s, t in itertools.product(*map(range, found.shape)) if found is not None else ():
                entry = other[dict.fromkeys(other.names, 0) | {x: s, y: t}]
                assert abs(found.values[s, t] - entry) < 1e-6, (name, y, x)
        table.compare(name, best_time(ours, 0.1), best_time(theirs, 0.1))
    return table


def our_effects(net: fx.BayesianNetwork, asked: Pairs, confounded: Pairs) -> list[fx.Factor | None]:
    found: list[fx.Factor | None] = []
    for y, x in asked:
        try:
            found.append(fx.effect(net, y, x, confounded=confounded))
        except fx.NotIdentifiable:
            found.append(None)
    return found


def peer_effects(model: gum.CausalModel, asked: Pairs) -> list[gum.Tensor | None]:
    return [gum.causalImpact(model, on=y, doing=x)[1] for y, x in asked]


def run(quick: bool) -> list[Table]:
    return [diagrams(quick), effects(quick)]

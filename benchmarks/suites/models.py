"""Hidden Markov models against hmmlearn; sampling and graph queries against pyAgrum."""

import functools

import hmmlearn
import numpy as np
import pyagrum
from hmmlearn.hmm import CategoricalHMM

import factorix as fx
from harness import SHARED, Table, best_time, comparison

# States, symbols, sequences, length, and whether the chain only moves from left to right.
HIDDEN = [
    (16, 20, 1000, 200, False),
    (2, 4, 1, 500_000, False),
    (3, 6, 5000, 20, False),
    (7, 50, 1, 200_000, False),
    (45, 10_000, 500, 25, False),
    (200, 30, 4, 300, False),
    (10, 12, 100, 1000, True),
    (4, 4, 1, 50, False),
]


def hidden_models(states, symbols, left_to_right):
    random = np.random.default_rng(states)
    transition, emission = random.dirichlet(np.ones(states), states), random.dirichlet(np.ones(symbols), states)
    initial = random.dirichlet(np.ones(states))
    if left_to_right:
        transition, initial = 0.99 * np.eye(states) + 0.01 * np.eye(states, k=1), np.eye(states)[0]
        transition[-1, -1] = 1
    peers = [CategoricalHMM(states, n_features=symbols, implementation=way) for way in ("scaling", "log")]
    for peer in peers:
        peer.startprob_, peer.transmat_, peer.emissionprob_ = initial, transition, emission
    return fx.HiddenMarkovModel(transition, emission, initial), peers


def hidden_questions(ours, flat, lengths):
    """Each question's name, our way to ask it, and the peer's."""
    column = flat[:, None]
    return [
        ("likelihood", lambda: ours.log_likelihood(flat, lengths).sum(), lambda peer: peer.score(column, lengths)),
        ("smoothing", lambda: ours.smooth(flat, lengths), lambda peer: peer.predict_proba(column, lengths)),
        ("Viterbi", lambda: ours.viterbi(flat, lengths)[1].sum(), lambda peer: peer.decode(column, lengths)[0]),
    ]


def hidden(quick):
    table = comparison(
        "Hidden Markov models",
        f"hmmlearn {hmmlearn.__version__}",
        "Random tables, and sequences drawn from them, given to both sides as one flat array of integers with lengths. "
        "hmmlearn's time is the better of its `scaling` and `log` implementations. It has no filtering.",
    )
    for states, symbols, count, length, left_to_right in HIDDEN[: 2 if quick else None]:
        ours, peers = hidden_models(states, symbols, left_to_right)
        flat = ours.sample(length, count, seed=0)[1].ravel().astype(np.int64)
        case = f"{states} states{' left to right' * left_to_right}, {symbols:,} symbols, {count:,} x {length:,}"
        for name, ask, ask_peer in hidden_questions(ours, flat, np.full(count, length)):
            np.testing.assert_allclose(ask(), ask_peer(peers[1]), rtol=1e-6, atol=1e-8)
            theirs = min(best_time(functools.partial(ask_peer, peer), budget=0.05) for peer in peers)
            table.compare(f"{case}: {name}", best_time(ask, budget=0.05), theirs)
    return table


def as_pyagrum(net):
    """The same network, with node i for variable i."""
    peer = pyagrum.BayesNet()
    for var in net.vars:
        peer.add(pyagrum.RangeVariable(f"v{var.label}", "", 0, var.states - 1))
    peer.beginTopologyTransformation()
    for factor in net.factors:
        for parent in factor.vars[-2::-1]:
            peer.addArc(parent.label, factor.vars[-1].label)
    peer.endTopologyTransformation()
    for i, factor in enumerate(net.factors):
        peer.cpt(i).fillWith(factor.values.ravel().tolist())
    return peer


def sampling(quick):
    table = comparison(
        "Forward sampling",
        f"pyAgrum {pyagrum.__version__}",
        "Ours is `fx.sample`, which returns a DataFrame. The peer's is `BNDatabaseGenerator.drawSamples`, without its "
        "conversion to one. Both sides' samples are checked to have the same mean log-likelihood.",
    )
    for name, rows in [("asia", 1000), ("alarm", 100_000), ("hepar2", 20_000), ("pigs", 5000)][: 2 if quick else None]:
        net = fx.load(next((SHARED / "data/bn").glob(f"{name}.bif*")))
        generator = pyagrum.BNDatabaseGenerator(peer := as_pyagrum(net))
        scores = fx.JunctionTree(net).infer_batch(fx.sample(net, 2000, seed=0), query=[]).log_z
        assert abs(generator.drawSamples(2000) * np.log(2) / 2000 - scores.mean()) < 0.2 * scores.std(), peer
        ours = best_time(functools.partial(fx.sample, net, rows))
        table.compare(f"{name}, {rows:,} rows", ours, best_time(functools.partial(generator.drawSamples, rows)))
    return table


def graph_questions(net, peer, size):
    random = np.random.default_rng(0)
    triples = [random.choice(size, 22, replace=False).tolist() for _ in range(10)]
    nodes = [triple[0] for triple in triples]
    return [
        (
            "10 d-separations",
            lambda: [net.d_separated(a, b, given) for a, b, *given in triples],
            lambda: [peer.isIndependent([a], [b], given) for a, b, *given in triples],
        ),
        ("10 ancestor sets", lambda: [set(net.ancestors(i)) for i in nodes], lambda: list(map(peer.ancestors, nodes))),
        (
            "10 Markov blankets",
            lambda: [{i, *net.markov_blanket(i)} for i in nodes],
            lambda: [pyagrum.MarkovBlanket(peer, i).nodes() for i in nodes],
        ),
        ("moral graph's edges", lambda: set(net.moral_graph().edges), lambda: peer.moralGraph().edges()),
    ]


def graph_queries(quick):
    table = comparison(
        "Graph queries",
        f"pyAgrum {pyagrum.__version__}",
        "Random networks in which each variable has up to three parents among the 200 before it.",
    )
    for size in (1000,) if quick else (1000, 5000):
        random = np.random.default_rng(size)
        parents = {i: np.unique(random.integers(max(0, i - 200), i, 3)).tolist() for i in range(1, size)}
        net = fx.BayesianNetwork({i: np.full([2] * (len(parents.get(i, ())) + 1), 0.5) for i in range(size)}, parents)
        for name, ask, ask_peer in graph_questions(net, as_pyagrum(net), size):
            assert ask() == ask_peer()
            table.compare(f"{size:,} variables: {name}", best_time(ask), best_time(ask_peer))
    return table


def run(quick: bool) -> list[Table]:
    return [hidden(quick), sampling(quick), graph_queries(quick)]

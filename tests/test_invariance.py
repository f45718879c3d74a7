"""Permuting columns, states, parents, rows and index, or changing the container, changes no answer.

Each question takes a `Forms`, which hands out the same tables, arcs and rows plainly or shuffled in some container.
"""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import factorix as fx
from factorix.labelled import is_labelled

STATES = {"A": ["no", "yes"], "B": [2, 0, 1], "C": ["lo", "mid", "hi"], "D": [1, 2], "E": ["u", "v"]}
PARENTS = {"A": [], "B": [], "C": ["A", "B"], "D": ["C"], "E": ["B", "D"]}
ARCS = [(parent, child) for child, parents in PARENTS.items() for parent in parents]
RANDOM = np.random.default_rng(0)
CPDS = {
    name: RANDOM.dirichlet(np.full(len(STATES[name]), 0.7), [len(STATES[parent]) for parent in parents])
    for name, parents in PARENTS.items()
}
NETWORK = fx.BayesianNetwork(CPDS, PARENTS, STATES)
ROWS = pd.DataFrame({name: list(cells) for name, cells in fx.sample(NETWORK, 300, seed=0).items()}).set_axis(
    [f"case {k}" for k in range(300)]
)
CASES = ROWS[["B", "D"]][:12]
SOFT = RANDOM.random((12, 3))
MOVES, EMISSION = RANDOM.dirichlet(np.ones(3), 3), RANDOM.dirichlet(np.ones(2), 3)
EDGES = [(0, 1), (1, 2), (0, 3), (2, 3)]


class Forms:
    """With no seed, everything is an array or a list in the declared order."""

    def __init__(self, seed=None):
        self.plain, self.random, self.turns = seed is None, np.random.default_rng(seed), itertools.count(seed or 0)

    def shuffled(self, items):
        items = list(items)
        return items if self.plain else [items[k] for k in self.random.permutation(len(items))]

    def mapping(self, given):
        return dict(self.shuffled(given.items()))

    def choice(self, *makers):
        """The containers take turns, so that a few seeds put every one of them in every place."""
        return makers[next(self.turns) % len(makers)]()

    def table(self, values, names, states=None, named=True):
        if self.plain:
            return np.asarray(values)
        states = states or [STATES[name] for name in names]
        array = xr.DataArray(values, dict(zip(names, map(list, states))), names)
        array = array.isel({name: self.shuffled(range(array.sizes[name])) for name in names})
        nested = array.to_series().to_dict()
        if not named:
            return self.choice(lambda: nested, lambda: array.to_pandas().rename_axis(None).T.rename_axis(None).T)
        array = array.transpose(*self.shuffled(names))
        series = array.to_series().sample(frac=1, random_state=self.random)
        variables = [fx.Var(label, count) for label, count in enumerate(array.shape)]
        labels = {name: array[name].values.tolist() for name in names}
        graph = fx.FactorGraph(
            fx.Factor(variables, array.values), names=dict(zip(variables, array.dims)), states=labels
        )
        return self.choice(
            lambda: array,
            lambda: series,
            lambda: series.unstack() if len(names) > 1 else series.rename_axis(None),
            lambda: series.reset_index(name="p"),
            lambda: graph.factors[0],
            lambda: nested,
        )

    def arcs(self, arcs, kind=nx.DiGraph):
        if self.plain:
            return arcs
        arcs = self.shuffled(arcs)
        frame = pd.DataFrame(arcs, columns=["from", "to"])
        return self.choice(
            lambda: iter(arcs),
            lambda: kind(arcs),
            lambda: kind(arcs).edges(),
            lambda: frame[["to", "from"]],
            lambda: np.array(arcs),
            lambda: pl.from_pandas(frame),
        )

    def frame(self, frame):
        return frame.loc[self.shuffled(frame.index), self.shuffled(frame.columns)]

    def rows(self, frame):
        if self.plain:
            return frame
        frame = self.frame(frame)
        return self.choice(
            lambda: frame,
            lambda: pl.from_pandas(frame),
            lambda: pa.Table.from_pandas(frame, preserve_index=False).to_reader(),
            lambda: frame.to_dict("list"),
            lambda: frame.to_dict("records"),
            lambda: frame.astype("category"),
        )

    def case(self, evidence):
        if self.plain:
            return evidence
        gaps = {name: gap for name, gap in zip("ACE", [None, np.nan, pd.NA]) if name not in evidence}
        given = self.mapping(evidence | gaps)
        return self.choice(lambda: given, lambda: pd.Series(given, dtype=object))

    def states(self):
        return {name: self.shuffled(states) for name, states in self.mapping(STATES).items()}

    def network(self):
        """The same network with its variables, states and parents in other orders."""
        if self.plain:
            return NETWORK
        tables = {name: NETWORK.cpd(name) for name in self.shuffled(STATES)}
        return fx.BayesianNetwork(tables, self.shuffled(ARCS), self.states())

    def findings(self):
        return {"evidence": self.case({"D": 2}), "likelihood": {"C": self.soft("C", [0.1, 0.5, 0.9])}}

    def soft(self, name, weights):
        return self.table(weights, [name])

    def soft_rows(self):
        frame = self.frame(pd.DataFrame(SOFT, CASES.index, STATES["C"]))
        if self.plain:
            return {"C": SOFT}
        return self.choice(
            lambda: {"C": frame},
            lambda: {"C": dict(frame.items())},
            lambda: {"C": frame.stack()},
            lambda: {"C": xr.DataArray(frame, dims=["row", "C"]).T},
            lambda: pd.concat({"C": frame}, axis=1),
            lambda: xr.DataArray(frame, dims=["row", "state"]).expand_dims(variable=["C"], axis=1),
        )


def entries(factor):
    """A factor's values, with its variables and states in the order of `STATES`."""
    names = sorted(factor.names)
    ordered = factor.marginal(names)
    return [ordered[x if len(x) > 1 else x[0]] for x in itertools.product(*map(STATES.get, names))]


def beliefs(result):
    return [result.log_z, *entries(result.marginal(list(STATES)))]


def joint(model):
    return beliefs(fx.infer(model))


def chosen(best):
    return [best.log_score, *(STATES[name].index(state) for name, state in sorted(best.assignment.items()))]


def batch_frame(batch):
    return batch.to_pandas().loc[CASES.index, [(name, state) for name in "AE" for state in STATES[name]]]


def tables(f, transform=lambda table: table):
    return {(*PARENTS[name], name): f.table(transform(CPDS[name]), [*PARENTS[name], name]) for name in f.shuffled(CPDS)}


def cpds(f):
    return {scope[-1]: table for scope, table in tables(f).items()}


def by_position(f):
    """Mappings have no names for their axes, so the parents keep their order."""
    return f.mapping(PARENTS)


def bayesian_network(f):
    return joint(fx.BayesianNetwork(cpds(f), by_position(f), f.states()))


def network_from_arcs(f):
    return joint(fx.BayesianNetwork({name: NETWORK.cpd(name) for name in STATES}, f.arcs(ARCS)))


def noisy_nodes(f):
    chances = f.mapping({"A": 0.8, "E": 0.3})
    proposals = {
        "A": f.table([[1, 0, 0], [0.2, 0.5, 0.3]], ["A", "C"]),
        "E": f.table([[1, 0, 0], [0.6, 0.1, 0.3]], ["E", "C"]),
    }
    nodes = {
        "D": fx.NoisyOr(f.choice(lambda: chances, lambda: pd.Series(chances)), leak=0.1),
        "C": fx.NoisyMax(f.mapping(proposals), f.soft("C", [0.9, 0.06, 0.04])),
    }
    first = fx.BayesianNetwork({"A": [0.3, 0.7], "B": [0.2, 0.3, 0.5], "E": [0.4, 0.6]} | nodes, states=STATES)
    parents = {name: f.shuffled("AE") for name in nodes}
    return joint(fx.BayesianNetwork({name: first.cpd(name) for name in STATES}, parents, f.states()))


def intervention(f):
    setting = {"lo": 0.2, "mid": 0.3, "hi": 0.5} if f.plain else f.soft("C", [0.2, 0.3, 0.5])
    return joint(f.network().do(f.mapping({"C": setting, "B": 0})))


def markov_network(f):
    return joint(fx.MarkovNetwork(tables(f), f.states()))


def markov_network_from_energies(f):
    return joint(fx.MarkovNetwork.from_energies(tables(f, np.sqrt), f.states()))


def markov_properties(f):
    whole = fx.infer(NETWORK).marginal(list(STATES)).values
    return list(NETWORK.moral_graph().markov_properties(f.table(whole, list(STATES))).values())


def pairwise_models(f):
    unary, table = np.arange(1, 9.0).reshape(4, 2), [[2, 1], [1, 3]]
    frame = unary if f.plain else f.frame(pd.DataFrame(unary))
    field = unary[:, 0] / 9 if f.plain else frame[0] / 9
    models = [
        fx.FactorGraph.pairwise(frame, f.arcs(EDGES, nx.Graph), table),
        fx.MarkovNetwork.from_pairwise_energies(frame, f.arcs(EDGES, nx.Graph)),
        fx.MarkovNetwork.ising(f.arcs(EDGES, nx.Graph), 0.3, field),
        fx.MarkovNetwork.potts(f.arcs(EDGES, nx.Graph), 2, 0.3, frame),
        fx.generators.ising(f.arcs(EDGES, nx.Graph), coupling=0, field=0, mean_coupling=0.4),
        fx.generators.parity_code([[0, 1, 2]], frame),
    ]
    return [fx.infer(model).to_numpy() for model in models]


def bare_factor(f):
    return fx.Factor([fx.Var(0, 3), fx.Var(1, 2)], f.table(EMISSION, ["x", "y"], [range(3), range(2)], False)).values


def networkx_tables(f):
    graph = nx.DiGraph(ARCS)
    for name, table in cpds(f).items():
        graph.add_node(name, table=table, parents=PARENTS[name], states=f.shuffled(STATES[name]))
    return joint(fx.from_networkx(graph))


def conversions(f):
    model = f.network()
    return [joint(fx.from_networkx(fx.to_networkx(model, kind))) for kind in ("network", "factor_graph")]


def single_questions(f):
    model = f.network()
    return [
        *beliefs(fx.infer(model, **f.findings())),
        *beliefs(fx.JunctionTree(model).infer(**f.findings())),
        *joint(model.clamp(**f.findings())),
        *chosen(fx.most_probable(model, **f.findings())),
        *chosen(fx.most_probable(model, **f.findings(), over=f.shuffled("AB"))),
        *(x for best in fx.top_assignments(model, 3, **f.findings()) for x in chosen(best)),
        fx.log_z_gradient(model, **f.findings()).log_z,
        fx.JunctionTree(NETWORK).cost(f.case({"D": 2})).width,
        *entries(model.cpd("C").reduce(f.case({"A": "yes"}))),
    ]


def assignments(f):
    x = f.mapping({"A": "no", "B": 0, "C": "hi", "D": 1, "E": "v"})
    model, given = f.network(), f.choice(lambda: x, lambda: pd.Series(x))
    return [model.log_score(given), model.moral_graph().energy(given), *chosen(fx.most_probable(model, start=given))]


def other_askers(f):
    drawn = fx.sample(NETWORK, 20, **f.findings(), seed=0)
    errors = fx.compare(NETWORK, ["bp"], **f.findings())["bp"].log_z_error
    value, _ = fx.back_propagate(NETWORK, "bethe", **f.findings())
    picture = fx.draw(NETWORK, evidence=f.case({"D": 2})).dot
    return [*(STATES["C"].index(state) for state in drawn["C"]), errors, value, *picture.encode()]


def batches(f):
    engine = fx.JunctionTree(f.network())
    best = engine.most_probable_batch(f.frame(CASES), likelihood=f.soft_rows()).to_pandas().loc[CASES.index]
    return [
        *batch_frame(engine.infer_batch(f.frame(CASES), likelihood=f.soft_rows())).to_numpy().ravel(),
        *(STATES[name].index(state) for name in STATES for state in best[name]),
        *np.sort(engine.infer_batch(f.rows(CASES)).log_z),
        fx.log_z_gradient(engine, data=f.frame(CASES), likelihood=f.soft_rows()).log_z,
    ]


def fitting(f):
    counts = {"C": f.table(CPDS["C"] * 5, ["A", "B", "C"])}
    weights = pd.Series(np.arange(1.0, 301), ROWS.index)
    return [
        joint(fx.fit(f.arcs(ARCS), f.rows(ROWS), prior=1).model),
        joint(fx.fit(f.network(), f.rows(ROWS), prior=1).update(f.rows(ROWS[:50])).model),
        joint(fx.fit(NETWORK, f.rows(ROWS), prior=counts).model),
        joint(fx.fit(NETWORK, f.frame(ROWS), prior=1, weights=weights[f.shuffled(ROWS.index)]).model),
    ]


def structures(f):
    learnt = fx.learn_structure(f.rows(ROWS), required=f.arcs([("E", "A")]), forbidden=f.arcs([("C", "D"), ("D", "C")]))
    return [
        *joint(learnt),
        *(arc in learnt.edges for arc in itertools.product(STATES, STATES)),
        fx.structure_score(f.network(), f.rows(ROWS)),
        fx.structural_hamming_distance(learnt, f.network()),
    ]


def classifiers(f):
    training = f.frame(ROWS)
    fitted = [each.fit(training.drop(columns="A"), training["A"]) for each in (fx.NaiveBayes(), fx.NetworkClassifier())]
    return [each.predict_proba(ROWS[f.shuffled("BCDE")][:9]) for each in fitted]


def chains(f):
    hidden, symbols = STATES["C"], STATES["E"]
    moves, first = f.table(MOVES, ["from", "to"], [hidden] * 2, named=False), f.soft("C", [0.2, 0.3, 0.5])
    chain = fx.MarkovChain(moves, first, states=hidden)
    emission = f.table(EMISSION, ["C", "E"], named=False)
    model = fx.HiddenMarkovModel(moves, emission, first, states=f.shuffled(hidden), symbols=f.shuffled(symbols))
    return [
        *chain.distribution(2, f.soft("C", [0.7, 0.1, 0.2])),
        chain.log_likelihood(hidden),
        model.log_likelihood("uvv"),
    ]


def emitting_chains(f):
    hidden = STATES["C"]
    moves, means = f.table(MOVES, ["from", "to"], [hidden] * 2, named=False), f.table(EMISSION, ["C", "E"], named=False)
    points = pd.DataFrame({"u": [0, 2, 1], "v": [3, 1, 1]})[f.shuffled(["u", "v"])]
    options = {"states": f.shuffled(hidden), "columns": f.shuffled(STATES["E"])} if is_labelled(means) else {}
    options = {"states": hidden, "columns": STATES["E"]} | (options if is_labelled(moves) else {})
    rows = pd.DataFrame(np.log(MOVES), columns=hidden)[f.shuffled(hidden)]
    crf = fx.ChainCRF().fit(points, ["x", "y", "y"])
    return [
        fx.GaussianHMM(moves, means, means, **options).log_likelihood(points),
        fx.PoissonHMM(moves, means, **options).log_likelihood(log_likelihood=rows),
        *crf.predict_proba(points[f.shuffled(["u", "v"])])[:, 0],
    ]


def dynamic_networks(f):
    now, then = ("C", 0), ("C", 1)
    tables = {
        now: f.table([0.2, 0.3, 0.5], ["C"], named=False),
        then: f.table(MOVES, ["a", "b"], [STATES["C"]] * 2, False),
    }
    arcs = f.choice(lambda: [(now, then)], lambda: nx.DiGraph([(now, then)]), lambda: nx.DiGraph([(now, then)]).edges)
    model = fx.DynamicBayesianNetwork(tables, arcs, {"C": f.shuffled(STATES["C"])})
    last = fx.infer(model.unroll(3)).marginal(("C", 2))
    tracker = model.online()
    tracker.update(likelihood={"C": f.soft("C", [0.7, 0.1, 0.2])})
    ahead = tracker.forecast(2).to_pandas()["C"]
    return [each for state in STATES["C"] for each in (last[state], *ahead[state])]


QUESTIONS = [
    *(bayesian_network, network_from_arcs, noisy_nodes, intervention, markov_network, markov_network_from_energies),
    *(markov_properties, pairwise_models, bare_factor, networkx_tables, conversions, single_questions, assignments),
    *(other_askers, batches, fitting, structures, classifiers, dynamic_networks, chains, emitting_chains),
]


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question.__name__)
def test_order_and_container_change_no_answer(question):
    plain = question(Forms())
    for seed in range(6):
        np.testing.assert_allclose(question(Forms(seed)), plain, atol=1e-9, err_msg=f"seed {seed}")


def test_the_plain_answer_is_the_product_of_the_tables():
    np.testing.assert_allclose(joint(NETWORK)[1:], np.einsum("a,b,abc,cd,bde->abcde", *CPDS.values()).ravel())

"""A random model of every class that .factorix holds, and all that can be seen of each.

To store the files of a new version of the format: python tests/saved_models.py tests/released/factorix-VERSION
"""

import datetime
import decimal
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import factorix as fx

ODD_NAMES = [
    *(0, 1.5, True, None, "1", "é\n油", b"\xff", 2**70, float("inf"), (1, ("a", 2.0)), frozenset([3])),
    *(datetime.date(2020, 2, 29), datetime.datetime(2020, 1, 1, 3), decimal.Decimal("0.10"), np.float32(0.1)),
    *(pd.Interval(0, 2.5), pd.Timestamp("2020-01-01", tz="UTC"), pd.Period("2020-03"), np.datetime64("2021-01")),
]


def picked(rng, count):
    return [ODD_NAMES[k] for k in rng.permutation(len(ODD_NAMES))[:count]]


def rows_of(rng, *shape):
    return rng.dirichlet(np.ones(shape[-1]), shape[:-1])


def graph(rng):
    a, b, c, d, lone = (fx.Var(int(label), 2) for label in rng.choice(10**12, 5, replace=False))
    shared = fx.Factor([b, a], rng.random((2, 2)))
    factors = [shared, shared.shared_with([c, d]), fx.Factor([], 3), fx.Factor.potts([a, c], 2)]
    factors += [fx.Factor.parity([a, b, d]), fx.Factor.sparse([d, a], [[0, 1], [1, 1], [0, 0]], rng.random(3))]
    factors += [fx.Factor.noisy_or([c, a], b, rng.random(2)), fx.Factor.truncated_linear([a, d], 2000, 3)]
    factors.append(fx.Factor([c, b], log_values=rng.normal(0, 1e5, (2, 2))))
    return fx.FactorGraph(factors, [lone], states={a: picked(rng, 2)})


def network(rng):
    causes = {f"cause {i}": rows_of(rng, 2) for i in range(60)}
    name, other = picked(rng, 2)
    tables = {name: rows_of(rng, 3), other: rows_of(rng, 2, 3, 2), "effect": fx.NoisyOr(dict.fromkeys(causes, 0.1))}
    levels = [fx.Level("low", -np.inf, 1), fx.Level("high", 1, 9)]
    model = fx.BayesianNetwork(tables | causes, {other: ["effect", name]}, {name: picked(rng, 3), other: levels})
    model.annotations[name] = fx.Annotation("T", "C\udce9", (1, 2.5), "#00ff00", "S", ["x", "y", "z"], True, {"P": [1]})
    model.annotations.submodels["S"] = fx.Annotation("A group")
    model.annotations.model.title = "The whole"
    return model


def dynamic(rng):
    tables = {"S": rows_of(rng, 2), ("X", 0): rows_of(rng, 2, 2), ("Y", 0): rows_of(rng, 2, 3)}
    tables["X", 1] = fx.NoisyOr(list(rng.random(2)), 0.1)
    parents = {("X", 0): ["S"], ("Y", 0): [("X", 0)], ("X", 1): [("X", 0), "S"]}
    model = fx.DynamicBayesianNetwork(tables, parents, {"Y": picked(rng, 3), "X": [1, 0]})
    model.annotations["Y"].title = "Seen"
    return model


def features(rng):
    return pd.DataFrame({"age": rng.integers(20, 80, 40) + 0.5, "kind": rng.choice(["a", "b"], 40)})


def classifier(estimator, rng):
    return estimator.fit(features(rng), rng.choice([3, 7], 40))


WORDS = [[{"word": "dogs"}, {"word": "bark"}], [{"word": "cats"}, {"word": "bark"}]]
MAKERS = {
    "factor": lambda rng: fx.infer(network(rng)).marginal("effect", "cause 3"),
    "graph": graph,
    "network": network,
    "diagram": lambda rng: fx.InfluenceDiagram(
        {"A": rows_of(rng, 3)},
        {"D": ["A"], "U": ["D", "A"]},
        decisions={"D": picked(rng, 2)},
        utilities={"U": rng.normal(size=(2, 3)), "V": 4},
        weights={"U": 0.5},
    ),
    "field": lambda rng: fx.MarkovNetwork({("A", "B"): rng.random((2, 3))}, {"B": picked(rng, 3)}),
    "energies": lambda rng: fx.MarkovNetwork.grid(rng.random((2, 2, 3)) * 1e4, "quadratic", pairwise_weight=900),
    "dynamic": dynamic,
    "unrolled": lambda rng: dynamic(rng).unroll(4),
    "chain": lambda rng: fx.MarkovChain(rows_of(rng, 3, 3), rows_of(rng, 3), picked(rng, 3)),
    "hidden": lambda rng: fx.HiddenMarkovModel(rows_of(rng, 2, 2), rows_of(rng, 2, 3), symbols=picked(rng, 3)),
    "gaussian": lambda rng: fx.GaussianHMM(rows_of(rng, 2, 2), rng.normal(size=(2, 2)), rng.random((2, 2)) + 1),
    "poisson": lambda rng: fx.PoissonHMM(rows_of(rng, 2, 2), rng.random((2, 2)) + 1, states=picked(rng, 2)),
    "crf": lambda rng: fx.ChainCRF(l2=1 + rng.random()).fit(WORDS, [[1, "b"], ["b", "b"]]),
    "naive_bayes": lambda rng: classifier(fx.NaiveBayes(bins={"age": [40]}), rng),
    "network_classifier": lambda rng: classifier(fx.NetworkClassifier("tan", bins=3), rng),
    "unfitted_classifier": lambda rng: fx.NetworkClassifier([("a", "b")], "a", prior=rng.random()),
}


def typed(states):
    return [(repr(state), getattr(state, "low", None), getattr(state, "high", None)) for state in states]


def described(model):
    """All that can be seen of a model, as plain data that differs if a type or a digit does."""
    seen = [type(model).__name__]
    if isinstance(model, fx.Factor):
        numbers = (
            model.log_values
            if model.kind == "log_dense"
            else model.values
            if model.kind == "dense"
            else model.parameters
        )
        seen += [model.kind, repr(model.vars), repr(model.names), list(map(typed, model.states)), numbers.tolist()]
    elif isinstance(model, fx.FactorGraph):
        seen += [
            repr(model.vars),
            [typed(model.states(var)) for var in model.vars],
            repr(getattr(model, "edges", None)),
        ]
        seen += [list(map(described, model.factors)), [model._core.table_id(f) for f in range(len(model.factors))]]
    elif isinstance(model, fx.DynamicBayesianNetwork):
        seen += [model.static, described(model.unroll(3))]
    elif isinstance(model, fx.MarkovChain | fx.HiddenMarkovModel):
        seen.append(described(model.unroll(2)))
    elif isinstance(model, fx.GaussianHMM | fx.PoissonHMM):
        seen += [typed(model.states), model.transition.tolist(), model.smooth([[1, 0], [2, 3]]).round(9).tolist()]
    elif isinstance(model, fx.ChainCRF):
        seen += [model.l2, model.weights_.tolist(), model.transitions_.tolist(), repr(model.predict(WORDS))]
    else:
        seen.append(repr([getattr(model, name, None) for name in ("network", "target", "prior", "bins")]))
        if hasattr(model, "network_"):
            X = features(np.random.default_rng(9))
            seen += [
                described(model.network_),
                typed(model.predict(X).tolist()),
                model.predict_proba(X).round(9).tolist(),
            ]
    if hasattr(model, "annotations"):
        notes = model.annotations
        seen += [
            ascii([(key, note.given()) for key, note in each.items()])
            for each in (notes, notes.submodels, {0: notes.model})
        ]
    return seen


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    lines = []
    for name, make in MAKERS.items():
        fx.save(model := make(np.random.default_rng(0)), folder / f"{name}.factorix")
        lines.append(f"{json.dumps(name)}: {json.dumps(described(model))}")
    (folder / "described.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

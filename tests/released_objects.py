"""One object of every class that pickles, and what each answers.

Running this file stores them for the installed release: `python tests/released_objects.py tests/released/VERSION`.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np

import factorix as fx

ENGINES = [
    "BP",
    "CBP",
    "FBP",
    "GBP",
    "LC",
    "MR",
    "TRWBP",
    "DecMAP",
    "Enumeration",
    "Gibbs",
    "JunctionTree",
    "MeanField",
    "MiniBucket",
    "TreeEP",
]
FORMATS = ["bif", "fg", "net", "uai", "xdsl", "xml"]
ROWS = {
    "age": [21.5, 35.0, 48.25, 62.0, 30.5, 55.0, 41.0, 69.5] * 4,
    "smoker": ["no", "no", "yes", "yes", "yes", "no", "no", "yes"] * 4,
    "ill": ["no", "no", "yes", "yes", "no", "no", "yes", "yes"] * 4,
}
FEATURES = {name: ROWS[name] for name in ("age", "smoker")}


def factors():
    a, b, c, d = fx.Var(0, 3), fx.Var(7, 3), fx.Var(2, 2), fx.Var(3, 2)
    return {
        "dense": fx.Factor([b, c], np.arange(6.0).reshape(3, 2)),
        "potts": fx.Factor.potts([a, b], 3, 0.5),
        "linear": fx.Factor.truncated_linear([a, b], 0.3, 1.5),
        "quadratic": fx.Factor.truncated_quadratic([a, b], 0.2),
        "parity": fx.Factor.parity([c, d], 0.9, 0.2),
        "noisy_or": fx.Factor.noisy_or([c], d, [0.7], leak=0.1),
        "sparse": fx.Factor.sparse([a, c], [[0, 1], [2, 0], [1, 1]], [2, 3, 4]),
    }


def clinic():
    nodes = {
        "Flu": {"no": 0.9, "yes": 0.1},
        "Dose": {1: 0.5, 2: 0.3, 5: 0.2},
        "Fever": fx.NoisyOr({"Flu": 0.9}, leak=0.01),
        "Pain": fx.NoisyMax({"Flu": [[1, 0, 0], [0.2, 0.5, 0.3]]}, [0.9, 0.1, 0]),
        "Ill": fx.Deterministic(lambda flu, dose: "yes" if flu == "yes" and dose < 5 else "no"),
    }
    return fx.BayesianNetwork(nodes, parents={"Ill": ["Flu", "Dose"]})


def objects():
    ring = fx.MarkovNetwork.ising([(0, 1), (1, 2), (2, 3), (3, 0)], 0.3, 0.1)
    umbrella = fx.DynamicBayesianNetwork(
        {("Rain", 0): [0.5, 0.5], ("Rain", 1): [[0.7, 0.3], [0.2, 0.8]], ("Hat", 0): [[0.8, 0.2], [0.1, 0.9]]},
        parents={("Rain", 1): [("Rain", 0)], ("Hat", 0): [("Rain", 0)]},
        states={"Rain": ["no", "yes"], "Hat": ["no", "yes"]},
    )
    fit = fx.fit([("age", "ill"), ("smoker", "ill")], ROWS, bins={"age": [40]}, prior=1)
    Path("rows.csv").write_text("x,y\n1,a\n2,\n3,b\n", encoding="utf-8")
    table = fx.read_table("rows.csv")
    Path("rows.csv").unlink()
    return {
        "var": fx.Var(5, 3),
        "var_set": fx.VarSet([fx.Var(5, 3), fx.Var(1, 2)]),
        **factors(),
        "named_factor": fx.infer(clinic()).marginal("Dose", "Flu"),
        "graph": fx.FactorGraph(factors().values()),
        "shared_tables": fx.FactorGraph.pairwise(np.arange(1.0, 7).reshape(3, 2), [(0, 1), (2, 1)], [[1, 2], [3, 4]]),
        "network": clinic(),
        "intervened": clinic().do({"Flu": "yes"}),
        "field": ring,
        "energies": fx.MarkovNetwork.from_energies({"A": [0, 1], ("A", "B"): [[0, 2], [3, np.inf]]}),
        "image": fx.MarkovNetwork.grid(np.arange(12.0).reshape(2, 2, 3) % 5, "linear", pairwise_weight=0.5),
        "dynamic": umbrella,
        "unrolled": umbrella.unroll(3),
        "chain": fx.MarkovChain({"sun": {"sun": 0.9, "rain": 0.1}, "rain": {"sun": 0.4, "rain": 0.6}}, initial="rain"),
        "hidden": fx.HiddenMarkovModel(
            [[0.8, 0.2], [0.3, 0.7]], [[0.5, 0.5], [0.9, 0.1]], states=["fair", "bent"], symbols=["H", "T"]
        ),
        "noisy_or_node": fx.NoisyOr({"A": 0.9}, leak=0.01),
        "noisy_max_node": fx.NoisyMax({"A": [[1, 0], [0.2, 0.8]]}, [0.9, 0.1]),
        "deterministic_node": fx.Deterministic(abs),
        "auto_engine": fx.Engine(clinic()),
        **{f"engine_{name}": getattr(fx, name)(ring) for name in ENGINES},
        "damped_engine": fx.BP(ring, damping=0.25, max_iter=500),
        "fit": fit,
        "equivalence_class": fx.equivalence_class(clinic()),
        "naive_bayes": fx.NaiveBayes(bins={"age": [40]}).fit(FEATURES, ROWS["ill"]),
        "unfitted_classifier": fx.NaiveBayes(bins={"age": [40]}),
        "network_classifier": fx.NetworkClassifier("tan", bins={"age": [40]}).fit(FEATURES, ROWS["ill"]),
        "given_classifier": fx.NetworkClassifier(fit.model, "ill"),
        "table": table,
        "table_file": fx.TableFile("rows.csv", delimiter=";"),
        "picture": fx.Picture("digraph { a -> b }"),
    }


def marginals(result):
    return {repr(key): values.tolist() for key, values in result.marginals().items()}


def answers(thing):
    """What a user would ask of `thing`, as plain data."""
    if isinstance(thing, fx.Factor):
        return [repr(thing.vars), thing.kind, thing.values.tolist()]
    if isinstance(thing, fx.FactorGraph):
        result = fx.infer(thing)
        states = [repr(list(thing.states(key))) for key in result.marginals()]
        arcs = repr(list(thing.edges)) if isinstance(thing, fx.BayesianNetwork) else None
        return [marginals(result), result.log_z, states, arcs, [factor.kind for factor in thing.factors]]
    if isinstance(thing, fx.Engine):
        sampled = isinstance(thing, fx.Gibbs | fx.CBP | fx.DecMAP)
        return [thing.method, answers(thing.model), None if sampled else marginals(thing.infer())]
    if isinstance(thing, fx.DynamicBayesianNetwork):
        return answers(thing.unroll(4))
    if isinstance(thing, fx.MarkovChain):
        return [list(thing.states), thing.distribution(2).tolist()]
    if isinstance(thing, fx.HiddenMarkovModel):
        return [list(thing.states), thing.smooth("HHT").tolist()]
    if isinstance(thing, fx.NoisyOr | fx.NoisyMax | fx.Deterministic):
        return answers(fx.BayesianNetwork({"A": [0.3, 0.7], "B": thing}, parents={"B": ["A"]}))
    if isinstance(thing, fx.Fit):
        return [answers(thing.model), thing.method, thing.rows, thing.log_likelihood.tolist(), thing.converged]
    if isinstance(thing, fx.NaiveBayes | fx.NetworkClassifier):
        if isinstance(thing, fx.NaiveBayes) and not hasattr(thing, "classes_"):
            thing = thing.fit(FEATURES, ROWS["ill"])
        return [thing.predict_proba(FEATURES).tolist(), thing.predict(FEATURES).tolist()]
    if isinstance(thing, fx.Picture):
        return thing.dot
    if isinstance(thing, fx.TableFile):
        return [str(thing.path), thing.delimiter]
    if hasattr(thing, "columns"):
        return {name: thing[name].tolist() for name in thing.columns}
    return [repr(sorted(part)) if isinstance(part, set | frozenset) else repr(part) for part in thing]


def store(folder):
    folder.mkdir(parents=True)
    expected = {}
    for name, thing in objects().items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(thing))
        expected[f"{name}.pickle"] = [type(thing).__name__, answers(thing)]
    for suffix in FORMATS:
        path = folder / f"fitted.{suffix}"
        fx.save(objects()["fit"].model, path)
        expected[path.name] = [type(fx.load(path)).__name__, answers(fx.load(path))]
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in expected.items()]
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    store(Path(sys.argv[1]))

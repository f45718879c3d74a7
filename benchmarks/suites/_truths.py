"""Models that are out of exact reach in a second, and whose marginals are known all the same.

Each family yields cases in a fixed order. Only some in even places were used for tuning; the others are held out.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

import factorix as fx
from harness import SHARED, workloads

from ._grid_reference import solve_grid

UAI = SHARED / "data" / "uai"
SMALL = "1MB"  # puts a model that the junction tree can solve out of its reach


@dataclass
class Case:
    name: str
    model: fx.FactorGraph
    truth: Callable[[], np.ndarray] | None = None  # by default from the junction tree, given all the memory
    evidence: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)

    def marginals(self):
        return self.truth() if self.truth else fx.infer(self.model, self.evidence, method="jtree").to_numpy()


def published_marginals(path, model):
    words = path.read_text().split()[2:]
    marginals, at = np.zeros((len(model.vars), max(var.states for var in model.vars))), 0
    for row, var in zip(marginals, model.vars):
        row[: var.states] = words[at + 1 : at + 1 + var.states]
        at += 1 + var.states
    return marginals


def competition(folders, limits):
    paths = sorted(path for folder in folders for path in (UAI / folder).glob("*.MAR"))
    for limit, answers in itertools.product(limits, paths):
        stem = answers.with_suffix("")
        model = fx.load(stem if stem.exists() else f"{stem}.gz")
        evidence = fx.load_evidence(f"{stem}.evid", model)
        truth = partial(published_marginals, answers, model)
        yield Case(f"{stem.stem}, {limit}", model, truth, evidence, {"memory_limit": limit})


def uai():
    """Most are exact in a megabyte, by slicing, so all are tried in far less too."""
    folders = ["Alchemy", "CSP", "DBN", "Grids", "ObjectDetection", "Pedigree", "Promedus", "Segmentation"]
    return competition(folders, [SMALL, "50kB"])


def linkage():
    return competition(["linkage"], ["20MB", SMALL])


def spin_grid(name, unary, tables):
    edges = workloads().grid_edges(math.isqrt(len(unary)))
    return Case(name, fx.FactorGraph.pairwise(unary, edges, tables), lambda: solve_grid(unary, tables)[0])


def glasses():
    for side, coupling in [(32, 0.5), (36, 0.5), (40, 1.0), (32, 1.0), (32, 2.0), (40, 2.0)]:
        spins = workloads().ising(workloads().grid_edges(side), coupling, seed=side)
        yield spin_grid(f"{side}x{side}, J={coupling}", spins.unary, spins.tables)


def ferromagnets():
    """Below the critical temperature, in fields too weak to choose a mode."""
    shapes = [(40, 0.6, 1e-4, 0), (36, 0.5, 3e-4, 0), (32, 0.45, 0, 0.02), (32, 0.8, 0, 0.02), (36, 1.0, 0, 0.01)]
    for seed, (side, coupling, mean, spread) in enumerate([*shapes, (40, 0.44, 2e-4, 0.01)]):
        fields = np.random.default_rng(seed).normal(mean, spread, side * side)
        tables = np.tile(np.exp(coupling * np.array([[1, -1], [-1, 1]])), (2 * side * (side - 1), 1, 1))
        yield spin_grid(f"{side}x{side}, J={coupling}", np.exp(np.outer(fields, [-1, 1])), tables)


def potts():
    """Ordered, with a mode for each colour."""
    shapes = [(3, 14, 1.3), (3, 14, 1.1), (4, 11, 1.4), (4, 11, 1.8), (5, 10, 1.5), (6, 9, 1.6)]
    for seed, (colours, side, coupling) in enumerate(shapes):
        unary = np.exp(np.random.default_rng(seed).normal(0, 0.06, (side * side, colours)))
        model = fx.FactorGraph.pairwise(unary, workloads().grid_edges(side), np.exp(coupling * np.eye(colours)))
        yield Case(f"{colours} colours, {side}x{side}, J={coupling}", model, options={"memory_limit": SMALL})


def complete_marginals(count, coupling, fields):
    """The weight of a state depends on its spins' sum alone, but for the fields, which a polynomial adds up."""

    def log_z(own_fields, offset):
        sums = np.zeros(1)
        for h in own_fields:
            sums = np.logaddexp(np.append(sums - h, -np.inf), np.append(-np.inf, sums + h))
        totals = 2 * np.arange(len(sums)) - len(own_fields) + offset
        return np.logaddexp.reduce(sums + coupling * totals**2 / 2)

    logs = np.array([[log_z(np.delete(fields, i), s) + s * fields[i] for s in (-1, 1)] for i in range(count)])
    return np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))


def complete_graphs():
    shapes = [(60, 3, 0.05), (80, 2, 0.05), (150, 1.2, 0.03), (120, 1.0, 0.1), (100, -20, 0.5), (70, -40, 1.0)]
    for seed, (count, strength, spread) in enumerate(shapes):
        fields, coupling = np.random.default_rng(seed).normal(0, spread, count), strength / count
        table = np.exp(coupling * np.array([[1, -1], [-1, 1]]))
        edges = list(itertools.combinations(range(count), 2))
        model = fx.FactorGraph.pairwise(np.exp(np.outer(fields, [-1, 1])), edges, table)
        yield Case(f"{count} spins, nJ={strength}", model, lambda a=(count, coupling, fields): complete_marginals(*a))


def deep_networks():
    """Each node has three parents among the 36 before it. A low concentration makes rows nearly deterministic."""
    shapes = itertools.product([(1.0, 0), (0.1, 0), (0.5, 30), (0.1, 40)], [300, 400])
    for seed, ((concentration, findings), count) in enumerate(shapes):
        random = np.random.default_rng(seed)
        parents = {i: sorted(set(random.integers(max(0, i - 36), i, 3).tolist())) for i in range(1, count)}
        tables = {i: random.dirichlet([concentration] * 2, [2] * len(parents.get(i, []))) for i in range(count)}
        model = fx.BayesianNetwork(tables, parents)
        drawn = fx.sample(model, 1, seed=seed)
        evidence = {int(i): int(drawn[i][0]) for i in random.choice(count, findings, replace=False)}
        name = f"{count} nodes, concentration {concentration}, {findings} findings"
        yield Case(name, model, evidence=evidence, options={"memory_limit": "100kB"})


def codeword_marginals(checks, scores):
    """Sum over every codeword, as a pair of words from two halves of a basis. Bit i gains scores[i] if it is 0."""
    basis = np.eye(len(scores), dtype=int)
    for check in checks:
        odd = basis[:, check].sum(axis=1) % 2 == 1
        basis = np.concatenate([basis[~odd], basis[odd][1:] ^ basis[odd][:1]])
    a, b = (
        1.0 - 2 * (np.array(list(itertools.product([0, 1], repeat=len(half)))) @ half % 2)
        for half in np.array_split(basis, 2)
    )
    weights = (a * scores) @ b.T
    weights = np.exp(weights - weights.max())
    spins = ((weights @ b) * a).sum(axis=0) / weights.sum()
    return np.stack([1 + spins, 1 - spins], axis=1).clip(0) / 2


def codes():
    """The posterior of a code with three checks on each bit, after a Gaussian channel."""
    shapes = [(88, 4, 1.3), (84, 4, 1.2), (84, 4, 1.5), (88, 4, 1.6), (48, 6, 0.9), (48, 6, 1.1)]
    for seed, (bits, width, noise) in enumerate(shapes):
        random = np.random.default_rng(seed)
        variables = [fx.Var(i, 2) for i in range(bits)]
        scores = (1 + noise * random.normal(size=bits)) / noise**2
        factors = [fx.Factor([var], np.exp([score, -score])) for var, score in zip(variables, scores)]
        checks = np.concatenate([random.permutation(bits).reshape(-1, width) for _ in range(3)])
        factors += [fx.Factor.parity([variables[i] for i in check]) for check in checks]
        name, model = f"{bits} bits, {len(checks)} checks, noise {noise}", fx.FactorGraph(factors)
        yield Case(name, model, lambda a=(checks, scores): codeword_marginals(*a), options={"memory_limit": SMALL})


def formulas():
    """Random 3-SAT, and two public instances."""
    for seed, (count, ratio) in enumerate([(64, 1.6), (60, 1.7), (44, 3.0), (46, 2.5), (40, 3.8), (40, 3.6)]):
        random, factors = np.random.default_rng(seed), []
        for _ in range(int(ratio * count)):
            table = np.ones((2, 2, 2))
            table[tuple(random.integers(0, 2, 3))] = 0
            factors.append(fx.Factor([fx.Var(int(i), 2) for i in random.choice(count, 3, replace=False)], table))
        yield Case(f"{count} variables, ratio {ratio}", fx.FactorGraph(factors), options={"memory_limit": SMALL})
    for name in ("c432.isc.cnf", "2bitcomp_5.cnf"):
        yield Case(name, fx.load(UAI / "SAT" / f"{name}.uai"), options={"memory_limit": "100kB"})


FAMILIES = {
    "UAI 2014": uai,
    "Linkage": linkage,
    "Spin glasses": glasses,
    "Ferromagnets": ferromagnets,
    "Potts models": potts,
    "Complete graphs": complete_graphs,
    "Deep networks": deep_networks,
    "Codes": codes,
    "Formulas": formulas,
}

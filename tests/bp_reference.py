"""Weighted belief propagation straight from its equations, in numpy, and models to try it on."""

from typing import NamedTuple

import numpy as np

import factorix as fx


class Reference(NamedTuple):
    marginals: list
    factor_beliefs: list
    log_z: float


def entropy(p):
    return -np.sum(p[p > 0] * np.log(p[p > 0]))


def flood(graph, sweeps, *, weights=None, damping=0.0, reduce=np.sum):
    """Parallel updates on a graph of positive tables whose labels are 0, 1, ...; unary factors are there at once."""
    factors = [([var.label for var in f.vars], np.array(f.values)) for f in graph.factors]
    weights = np.ones(len(factors)) if weights is None else np.broadcast_to(weights, len(factors))
    messages = [
        [table ** (1 / c) if len(scope) == 1 else np.ones(k) for k in table.shape]
        for (scope, table), c in zip(factors, weights)
    ]

    def marginals():
        beliefs = [np.ones(var.states) for var in graph.vars]
        for (scope, _), sent, c in zip(factors, messages, weights):
            for i, message in zip(scope, sent):
                beliefs[i] = beliefs[i] * message**c
        return [b / b.sum() for b in beliefs]

    def factor_belief(f, beliefs):
        scope, table = factors[f]
        cavities = [beliefs[i] / message for i, message in zip(scope, messages[f])]
        product = table ** (1 / weights[f])
        for cavity in np.ix_(*cavities):
            product = product * cavity
        return product / product.sum(), cavities

    for _ in range(sweeps):
        beliefs = marginals()
        for f, (scope, _) in enumerate(factors):
            product, cavities = factor_belief(f, beliefs)
            for axis, cavity in enumerate(cavities):
                new = reduce(product, axis=tuple(a for a in range(len(scope)) if a != axis)) / cavity
                messages[f][axis] = messages[f][axis] ** damping * (new / new.sum()) ** (1 - damping)

    beliefs = marginals()
    joints = [factor_belief(f, beliefs)[0] for f in range(len(factors))]
    return Reference(beliefs, joints, free_energy_estimate(graph, beliefs, joints, weights))


def free_energy_estimate(graph, beliefs, joints, weights):
    """The fractional Bethe estimate of log Z at these beliefs."""
    total = sum(entropy(b) for b in beliefs)
    for factor, joint, c in zip(graph.factors, joints, weights):
        total += np.sum(joint * np.log(factor.values))
        total += c * (entropy(joint) - sum(entropy(beliefs[var.label]) for var in factor.vars))
    return total


def grid_edges(side):
    index = np.arange(side * side).reshape(side, side)
    pairs = [(index[:, :-1], index[:, 1:]), (index[:-1], index[1:])]
    return np.concatenate([np.stack([a.ravel(), b.ravel()], axis=1) for a, b in pairs])


def grid(side, states, *, seed=0, strength=0.5):
    random, edges = np.random.default_rng(seed), grid_edges(side)
    tables = np.exp(strength * random.normal(size=(len(edges), states, states)))
    return fx.FactorGraph.pairwise(np.exp(random.normal(size=(side * side, states))), edges, tables)


def tangle(seed, *, size=24, states=(2, 3), arities=(1, 2, 2, 3)):
    """Positive factors on random scopes, with loops and with trees that hang from them."""
    random = np.random.default_rng(seed)
    variables = [fx.Var(i, random.choice(states)) for i in range(size)]
    factors = []
    for _ in range(3 * size // 2):
        scope = [variables[i] for i in random.choice(size, random.choice(arities), replace=False)]
        factors.append(fx.Factor(scope, np.exp(0.4 * random.normal(size=[var.states for var in scope]))))
    return fx.FactorGraph(factors, variables)


def assert_same_answer(result, expected, atol=1e-8):
    np.testing.assert_allclose(result.to_numpy(), expected.to_numpy(), atol=atol, rtol=0)
    np.testing.assert_allclose(result.log_z, expected.log_z, atol=atol, rtol=atol / 100)

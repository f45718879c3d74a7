"""Small networks, rows drawn from them, and EM by brute force, all in numpy."""

import numpy as np

import factorix as fx


def random_network(rng, size=5, concentration=1.0):
    counts = rng.integers(2, 4, size)
    parents = {f"v{i}": [f"v{p}" for p in rng.permutation(i)[: rng.integers(0, 3)]] for i in range(size)}
    tables = {
        name: rng.dirichlet([concentration] * counts[i], [counts[int(p[1:])] for p in parents[name]])
        for i, name in enumerate(parents)
    }
    order = rng.permutation(list(tables)).tolist()  # so that labels do not follow the arcs
    return fx.BayesianNetwork({name: tables[name] for name in order}, parents)


def axes(model):
    index = {var: i for i, var in enumerate(model.vars)}
    return [[index[var] for var in factor.vars] for factor in model.factors]


def joint(model):
    parts = [part for factor, own in zip(model.factors, axes(model)) for part in (factor.values, own)]
    table = np.einsum(*parts, list(range(len(model.vars))))
    return table / table.sum()


def draw(model, count, rng, missing=0.0):
    table = joint(model)
    rows = np.column_stack(np.unravel_index(rng.choice(table.size, count, p=table.ravel()), table.shape))
    return np.where(rng.random(rows.shape) < missing, -1, rows)


def expectation(model, rows):
    """Return the log likelihood, and the expected count of each joint state."""
    table, total = joint(model), 0.0
    counts = np.zeros_like(table)
    for row, weight in zip(*np.unique(rows, axis=0, return_counts=True)):
        where = tuple(slice(None) if cell < 0 else cell for cell in row)
        total += weight * np.log(table[where].sum())
        counts[where] += weight * table[where] / table[where].sum()
    return total, counts


def family_counts(model, counts):
    return [np.einsum(counts, list(range(counts.ndim)), own) for own in axes(model)]


def normalised(table):
    return table / table.sum(axis=-1, keepdims=True)


def assert_same_tables(first, second, tolerance=1e-10):
    for one, other in zip(first.factors, second.factors, strict=True):
        np.testing.assert_allclose(one.values, other.values, atol=tolerance, rtol=0)

"""Random models on square grids."""

import numpy as np

import factorix as fx


def grid_edges(side):
    cells = np.arange(side * side).reshape(side, side)
    return [*zip(cells[:, :-1].flat, cells[:, 1:].flat), *zip(cells[:-1].flat, cells[1:].flat)]


def spin_glass(side, coupling, *, seed=0, states=2, forbidden=0):
    """Each edge favours or disfavours equal states; a fraction `forbidden` of its entries is zero."""
    random, edges = np.random.default_rng(seed), grid_edges(side)
    tables = np.exp(random.normal(scale=coupling, size=(len(edges), 1, 1)) * (2 * np.eye(states) - 1))
    unary = np.exp(random.normal(scale=0.4, size=(side * side, states)))
    return fx.FactorGraph.pairwise(unary, edges, tables * (random.random(tables.shape) >= forbidden))

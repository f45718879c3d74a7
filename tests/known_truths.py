"""Models too wide for elimination, whose answers follow from a closed form."""

import itertools

import numpy as np

import factorix as fx

SPINS = np.array([-1, 1])


def hellinger(p, q):
    return np.sqrt(((np.sqrt(p) - np.sqrt(q)) ** 2).sum(axis=-1) / 2).mean()


class Magnet:
    """Every pair of spins is coupled alike, so a state's weight depends only on how many are up."""

    def __init__(self, count, coupling, field=0.0):
        edges = list(itertools.combinations(range(count), 2))
        unary = np.tile(np.exp(field * SPINS), (count, 1))
        self.model = fx.FactorGraph.pairwise(unary, edges, np.exp(coupling * np.outer(SPINS, SPINS)))
        up = np.arange(count + 1)
        log_ways = np.concatenate([[0], np.cumsum(np.log((count - up[:-1]) / up[1:]))])
        scores = log_ways + coupling * ((2 * up - count) ** 2 - count) / 2 + field * (2 * up - count)
        self.log_z = np.logaddexp.reduce(scores)
        chances, down = np.exp(scores - self.log_z), count - up
        pairs = np.array([[down * (down - 1), down * up], [up * down, up * (up - 1)]])
        self.pair = pairs @ chances / (count * (count - 1))
        self.single = self.pair.sum(axis=1)


def wide_network(side=42):
    """A directed grid, and beside it D = (B != C), where B and C are noisy copies of A. P(D = 1) is 0.0198."""
    random, tables, parents = np.random.default_rng(0), {}, {}
    for i, j in itertools.product(range(side), repeat=2):
        parents[i, j] = [(a, b) for a, b in ((i - 1, j), (i, j - 1)) if min(a, b) >= 0]
        tables[i, j] = random.dirichlet([1, 1], [2] * len(parents[i, j]))
    copy = [[0.99, 0.01], [0.01, 0.99]]
    tables |= {"A": [0.5, 0.5], "B": copy, "C": copy, "D": np.eye(2)[[[0, 1], [1, 0]]]}
    return fx.BayesianNetwork(tables, parents | {"B": ["A"], "C": ["A"], "D": ["B", "C"]})


def formula(variables, clauses, seed):
    random, factors = np.random.default_rng(seed), []
    for _ in range(clauses):
        table = np.ones((2, 2, 2))
        table[tuple(random.integers(0, 2, 3))] = 0
        factors.append(fx.Factor([fx.Var(int(i), 2) for i in random.choice(variables, 3, replace=False)], table))
    return fx.FactorGraph(factors)

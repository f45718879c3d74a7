"""Small random models, and answers for them from numpy alone."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import factorix as fx


class _Parts(NamedTuple):
    variables: list  # in no particular order
    tables: list  # (positions in `variables`, array) pairs
    evidence: dict
    likelihood: dict


class Case(_Parts):
    @property
    def graph(self):
        factors = [fx.Factor([self.variables[i] for i in scope], table) for scope, table in self.tables]
        return fx.FactorGraph(factors, self.variables)

    @cached_property
    def joint(self):
        """The unnormalised product with the evidence applied, with an axis for each of `variables`."""
        parts = [(table, scope) for scope, table in self.tables]
        for i, var in enumerate(self.variables):
            weights = np.array(self.likelihood.get(var, np.ones(var.states)), dtype=float)
            if var in self.evidence:
                weights *= np.arange(var.states) == self.evidence[var]
            parts.append((weights, [i]))
        return np.einsum(*[item for part in parts for item in part], range(len(self.variables)))

    def marginal(self, *variables, reduce=np.sum):
        """The normalised marginal (or, with np.max, max-marginal), with axes in this order."""
        axes = [self.variables.index(var) for var in variables]
        moved = self.joint.transpose(axes + [i for i in range(len(self.variables)) if i not in axes])
        table = reduce(moved, axis=tuple(range(len(axes), moved.ndim)))
        return table / table.sum()


@lru_cache(4096)  # every test is given the same seeds
def random_case(seed, *, most_vars=6, forest=False, zeros=True, evidence=True):
    """One-state variables, sparse labels, unsorted, empty and repeated scopes and several components all occur.

    Tests share the case, so they must not change it.
    """
    random = np.random.default_rng(seed)
    n = int(random.integers(1, most_vars + 1))
    labels = random.choice(10**9 if random.random() < 0.5 else n, n, replace=False)
    variables = [fx.Var(label, random.choice([1, 2, 2, 2, 3, 3, 4])) for label in labels]
    sparsity = random.choice([0, 0.1, 0.3]) if zeros else 0
    component, tables = list(range(n)), []
    for _ in range(random.integers(0, 2 * n + 2)):
        scope = random.permutation(n)[: random.choice([0, 1, 1, 2, 2, 2, 2, 3, 3])].tolist()
        if forest:
            scope = list({component[i]: i for i in scope}.values())
            joined = {component[i] for i in scope}
            component = [min(joined) if c in joined else c for c in component]
        shape = [variables[i].states for i in scope]
        tables.append((scope, np.exp(random.normal(size=shape)) * (random.random(shape) >= sparsity * bool(scope))))
    hard = {var: int(random.integers(var.states)) for var in variables if evidence and random.random() < 0.2}
    soft = {var: random.uniform(0.1, 2, var.states) for var in variables if evidence and random.random() < 0.15}
    return Case(variables, tables, hard, soft)


def assert_all_close(found, expected, atol):
    """Compare two lists of arrays in one call, since each call costs more than most inference here."""
    assert list(map(np.shape, found)) == list(map(np.shape, expected))
    np.testing.assert_allclose(*(np.concatenate([[], *arrays], axis=None) for arrays in (found, expected)), atol=atol)


def cases(**options):
    """A hypothesis strategy; see `random_case` for the options."""
    return st.integers(0, 2**32).map(lambda seed: random_case(seed, **options))

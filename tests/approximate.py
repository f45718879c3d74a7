"""What the tests of the approximate methods share."""

import warnings

import numpy as np
import pytest

import factorix as fx
from oracle import assert_all_close


def grid_pairs(side):
    index = np.arange(side * side).reshape(side, side)
    return np.array([*zip(index[:, :-1].flat, index[:, 1:].flat), *zip(index[:-1].flat, index[1:].flat)])


def random_grid(side, *, states=2, spread=0.6, seed=0):
    random, pairs = np.random.default_rng(seed), grid_pairs(side)
    unary = np.exp(random.normal(0, 0.4, (side * side, states)))
    return fx.FactorGraph.pairwise(unary, pairs, np.exp(random.normal(0, spread, (len(pairs), states, states))))


def opposed_pulls(repeats=4):
    """A = B = C, with A and C pulled apart by factors far beyond the range of a double. P(A=0) is 1/4."""
    a, b, c = (fx.Var(i, 2) for i in range(3))
    pulls = [fx.Factor([a], [1, 1e-200]), fx.Factor([c], [1e-200, 1])] * repeats
    return [fx.Factor([a, b], np.eye(2)), fx.Factor([b, c], np.eye(2)), fx.Factor([b], [1, 3]), *pulls]


def quietly(graph, method, evidence=None, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fx.ConvergenceWarning)
        return fx.infer(graph, evidence, method=method, **options)


def answer(case, method, **options):
    return quietly(case.graph, method, case.evidence, likelihood=case.likelihood, **options)


def assert_exact(case, method, **options):
    """Every marginal, one joint of variables that need share no factor, and log Z; or the right error."""
    z = case.joint.sum()
    if z == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            answer(case, method, **options)
        return
    result = answer(case, method, **options)
    assert result.converged
    assert result.log_z == pytest.approx(np.log(z), abs=1e-7)
    groups = [*([var] for var in case.variables), case.variables[:3]]
    found = [result.marginal(*group).values for group in groups]
    found += [result.factor_marginal(f).values for f in range(len(case.tables))]
    groups += [[case.variables[i] for i in scope] for scope, _ in case.tables]
    assert_all_close(found, [case.marginal(*group) for group in groups], 1e-7)


def worst_error(result, reference):
    return np.abs(result.to_numpy() - reference.to_numpy()).max()

import copy
import gc
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorix as fx

A, B = fx.Var(0, 2), fx.Var(1, 3)
TABLE = np.arange(1.0, 7).reshape(3, 2)
POOL = [fx.Var(label, states) for label, states in [(9, 2), (3, 3), (10**12, 1), (0, 4), (5, 2), (4, 9)]]


@st.composite
def factors(draw):
    scope = draw(st.lists(st.sampled_from(POOL), unique=True))
    return fx.Factor(scope, np.random.default_rng(draw(st.integers(0, 99))).uniform(0.1, 2, [v.states for v in scope]))


def over_pool(factor):
    """The factor's values with an axis for each variable of the pool."""
    parts = [factor.values, [POOL.index(var) for var in factor.vars], np.ones([var.states for var in POOL]), range(6)]
    return np.einsum(*parts, range(6))


def test_values_follow_the_callers_order_and_flat_the_labels():
    f = fx.Factor([A, B], TABLE.T)
    g = fx.Factor([B, A], TABLE)
    assert (f.vars, g.vars) == ((A, B), (B, A))
    np.testing.assert_array_equal(g.values, TABLE)
    assert f.flat.tolist() == g.flat.tolist() == [1, 2, 3, 4, 5, 6]
    assert f == g == fx.Factor([A, B], g.flat)
    assert (f[1, 2], g[2, 1]) == (6, 6)


def test_views_are_writable_share_one_copy_and_outlive_the_factor():
    source = TABLE.copy()
    f = fx.Factor([B, A], source)
    source[:] = 0
    values, flat = f.values, f.flat
    values[2, 0] = 50
    assert f.sum() == 66
    del f
    gc.collect()
    assert flat.tolist() == [1, 2, 3, 4, 50, 6]


@given(factors(), factors(), st.sampled_from([operator.mul, operator.truediv, operator.add, operator.sub]))
def test_binary_operations_act_entry_by_entry(f, g, operation):
    result = operation(f, g)
    assert result.vars == f.vars + tuple(var for var in g.vars if var not in f.vars)
    np.testing.assert_allclose(over_pool(result), operation(over_pool(f), over_pool(g)))
    np.testing.assert_allclose(operation(np.float64(2), f).values, operation(2, f.values))


@given(factors(), st.data())
def test_marginals_and_slices_match_numpy(f, data):
    kept = data.draw(st.permutations(f.vars))[: data.draw(st.integers(0, len(f.vars)))]
    moved = np.moveaxis(f.values, [f.vars.index(var) for var in kept], range(len(kept)))
    rest = tuple(range(len(kept), moved.ndim))
    np.testing.assert_allclose(f.marginal(kept).values, moved.sum(axis=rest))
    np.testing.assert_allclose(f.log().max_marginal(kept).values, np.log(moved).max(axis=rest))
    np.testing.assert_array_equal(f.reduce({var: var.states - 1 for var in kept}).values, moved[(-1,) * len(kept)])


def test_a_large_table_with_many_short_axes():
    variables = [fx.Var(label, 2 + label % 2) for label in np.random.default_rng(0).permutation(13)]
    table = np.random.default_rng(1).random([var.states for var in variables])
    f, g = fx.Factor(variables, table), fx.Factor(variables[::-1], table.T**2)
    np.testing.assert_array_equal(f.values, table)
    np.testing.assert_allclose((g / f).log().exp().values, table.T)
    p = table / table.sum()
    assert f.entropy() == pytest.approx(-(p * np.log(p)).sum())
    assert fx.Factor(B, [0, 1, np.inf]).log().flat.tolist() == [-np.inf, 0, np.inf]


def test_entrywise_functions_entropy_and_distances():
    f, p, q = fx.Factor([B, A], TABLE), fx.Factor(B, [0.5, 0.5, 0]), fx.Factor(B, [0.25, 0.25, 0.5])
    np.testing.assert_allclose((f**1.5).values, TABLE**1.5)
    np.testing.assert_allclose(f.log().exp().values, TABLE)
    np.testing.assert_allclose((f * 2e307).normalized().values, TABLE / 21)
    assert (q / p).flat.tolist() == [0.5, 0.5, 0]
    assert p.entropy() == pytest.approx(np.log(2))
    expected = {"l1": 1, "linf": 0.5, "tv": 0.5, "kl": np.log(2), "hellinger": np.sqrt(1 - np.sqrt(0.5))}
    assert {kind: p.distance(q, kind) for kind in expected} == pytest.approx(expected)
    assert q.distance(p, "kl") == np.inf


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: fx.Factor([A, B], TABLE), ValueError, r"shape \(2, 3\), not \(3, 2\)"),
        (lambda: fx.Factor([A, A]), ValueError, "variable 0 appears twice"),
        (lambda: fx.Factor([A], [1, np.nan]), ValueError, "NaN at linear state 1"),
        (lambda: fx.Factor([A], ["x", 1]), ValueError, "numbers"),
        (lambda: fx.Factor([0], [1, 2]), TypeError, "expected a Var"),
        (lambda: fx.Factor([A]) * fx.Factor([fx.Var(0, 3)]), ValueError, "in one place"),
        (lambda: fx.Factor([A]).marginal(B), KeyError, "no variable"),
        (lambda: fx.Factor([A], [1, -1]).log(), ValueError, "logarithm is NaN"),
        (lambda: fx.Factor([A], [0, 0]).normalized(), ValueError, "zero everywhere"),
        (lambda: fx.Factor([fx.Var(i, 2) for i in range(39)]), MemoryError, "4.4 TB"),
        (lambda: fx.Factor([fx.Var(i, 2) for i in range(200)]), MemoryError, "limit"),
    ],
)
def test_bad_input_raises_our_error_and_the_fitting_built_in(make, error, cause):
    with pytest.raises(error, match=cause) as caught:
        make()
    assert isinstance(caught.value, fx.FactorixError)


def test_only_the_view_is_refused_past_numpys_limit_on_axes():
    variables = [fx.Var(i, 2 if i < 4 else 1) for i in range(70)]
    f = fx.Factor(variables, np.arange(16.0))
    with pytest.raises(fx.TooLarge, match="axes.*use `flat`"):
        _ = f.values
    for method in ("enumeration", "jtree", "bp"):
        result = fx.infer(fx.FactorGraph([f]), method=method)
        np.testing.assert_allclose(result.marginal(0).values, [56 / 120, 64 / 120])
        np.testing.assert_allclose(result.factor_marginal(0).flat, f.flat / 120)


def test_factors_pickle_copy_and_print():
    f = fx.Factor([B, A], TABLE)
    for twin in (pickle.loads(pickle.dumps(f)), copy.copy(f), copy.deepcopy(f), eval(repr(f), vars(fx))):
        assert (twin, twin.vars) == (f, f.vars)
        assert not np.shares_memory(twin.flat, f.flat)
    assert str(f).splitlines()[:3] == ["1  0  value", "0  0  1", "0  1  2"]

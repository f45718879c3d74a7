"""Arithmetic on two factors against numpy, on shapes that cut a table into runs in every way."""

import operator

import numpy as np
import pytest

import factorix as fx

SHAPES = [(), (1, 1), (3, 3, 3), (257,), (1000, 3), (2, 700), (3, 100, 2, 5), (3,) * 7, (7, 1, 90, 130), (2,) * 17]


def spread(factor, variables):
    """The table with an axis for each of `variables`."""
    order = sorted(range(len(factor.vars)), key=lambda a: variables.index(factor.vars[a]))
    return factor.values.transpose(order).reshape([var.states if var in factor.vars else 1 for var in variables])


def quotient(x, y):
    return np.where(y == 0, 0, x / np.where(y == 0, 1, y))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_each_operand_is_repeated_along_the_axes_that_it_lacks(shape):
    random, variables = np.random.default_rng(len(shape)), [fx.Var(i, k) for i, k in enumerate(shape)]
    for _ in range(4):
        holders = random.integers(1, 4, len(shape))
        scopes = [[variables[i] for i in random.permutation(len(shape)) if holders[i] & bit] for bit in (1, 2)]
        f, g = (fx.Factor(scope, random.integers(0, 9, [var.states for var in scope])) for scope in scopes)
        for operation in operator.mul, operator.truediv, operator.add, operator.sub:
            expected = (quotient if operation is operator.truediv else operation)(
                *(spread(h, variables) for h in (f, g))
            )
            assert np.array_equal(spread(operation(f, g), variables), expected)


@pytest.mark.parametrize("at", [0, 255, 256, 99_998])
def test_a_nan_or_an_underflow_is_noticed_in_any_run(at):
    f = fx.Factor([fx.Var(0, 99_999)])
    f.flat[at] = 1e-200
    assert (f * f).log_values[at] == pytest.approx(2 * np.log(1e-200))
    f.flat[at] = np.inf
    with pytest.raises(fx.InvalidInput, match=f"difference is NaN at linear state {at}$"):
        f - f

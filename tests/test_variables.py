import copy
import itertools
import pickle

import pytest

import factorix as fx

A, B, C = fx.Var(2, 2), fx.Var(10**15, 3), fx.Var(7, 4)


def test_a_set_is_ordered_by_label_and_has_set_operators():
    assert list(fx.VarSet([B, A, C, A])) == [A, C, B]
    assert fx.VarSet(A, B) | fx.VarSet(C) == fx.VarSet(A, B, C)
    assert fx.VarSet(A, B) & fx.VarSet(B, C) == fx.VarSet(B)
    assert fx.VarSet(A, B) - fx.VarSet(B, C) == fx.VarSet(A)
    assert fx.VarSet(A) < fx.VarSet(A, B)
    assert fx.VarSet(A, B).size == 6


def test_the_lowest_label_changes_fastest_in_a_linear_state():
    variables = fx.VarSet(B, C, A)
    for linear, (b, c, a) in enumerate(itertools.product(range(3), range(4), range(2))):
        assert variables.linear_state({A: a, B: b, C: c}) == linear
        assert variables.states_at(linear) == (a, c, b)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: fx.Var(-1, 2), "label"),
        (lambda: fx.Var(0, 0), "states"),
        (lambda: fx.Var(0.5, 2), "integer"),
        (lambda: fx.VarSet(A, fx.Var(2, 5)), "variable 2 has [25] states in one place and [25] in another"),
        (lambda: fx.VarSet(A).linear_state([2]), "no state 2"),
        (lambda: fx.VarSet(A).states_at(2), "not below 2"),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises(fx.InvalidInput, match=cause):
        make()


def test_variables_pickle_copy_and_print():
    for value in (A, fx.VarSet(A, B)):
        assert pickle.loads(pickle.dumps(value)) == copy.deepcopy(value) == eval(repr(value), vars(fx)) == value

"""A long column of measurements, which is read with numpy, means what its cells do one at a time."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorix as fx
from factorix.cells import StateFinder, real_number, real_numbers

STATES = [
    ("<-1", "-1..0", "0..0", "0..2.5", ">=2.5"),
    ("0..1", "1..3"),
    ("(0, 1]", "(1, 2]", "(2.5, 3]"),
    tuple(pd.interval_range(-1, 2, closed="left")),
    (fx.Level("low", -1, 0), fx.Level("none", 0), fx.Level("high", 0, 2.5)),
    (fx.Level("1", 2, 3), fx.Level("2", 0, 2)),
]
NUMBERS = st.floats() | st.integers(-4, 8).map(lambda k: k / 2) | st.integers(-2, 4)
CELLS = NUMBERS | NUMBERS.map(str) | st.sampled_from([None, True, "NA", "?", "", "low", "0..1", "1,5", " 2 ", "x"])


@given(st.sampled_from(STATES), st.lists(NUMBERS, min_size=1, max_size=12) | st.lists(CELLS, min_size=1, max_size=12))
def test_many_cells_at_once_are_matched_as_each_is_alone(states, cells):
    find = StateFinder(states)
    assert find.each(cells * 40) == list(map(find, cells)) * 40


@pytest.mark.parametrize("spell", [float, repr, lambda x: repr(x).replace(".", ",")])
def test_bins_of_a_long_column_hold_equal_counts_whatever_its_gaps(spell):
    cells = [spell(x) for x in np.random.default_rng(0).normal(size=400).tolist()] + [None, "NA", np.nan, "?"] * 5
    fit = fx.fit([], {"x": cells}, bins=4)
    np.testing.assert_allclose(fit.model.cpd("x").values, 0.25, atol=1e-6)


@given(st.lists(st.text("-+.019eE", max_size=5) | NUMBERS.map(str) | st.sampled_from(["1_0", "\uff11"]), max_size=3))
def test_texts_spell_the_same_numbers_together_as_alone(cells):
    np.testing.assert_array_equal(real_numbers(cells), np.array(list(map(real_number, cells)), float))

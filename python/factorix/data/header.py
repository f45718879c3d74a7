"""Whether a row of a file is a header: the first one, or a later one that equals it."""

from __future__ import annotations

import itertools
import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cells import UNKNOWN, StateFinder, is_marker, is_missing, is_numeral, whole_number
from .columns import Column

_TELLING_ROWS = 8
"""With fewer rows below it, a cell that does not recur says nothing: a case would have such cells too."""
_JOINED_ROWS = 10
"""Files that were joined have at least so many rows for each copy of the header."""


class _Below:
    """One cell of a row, and the cells below it."""

    def __init__(self, cell: str, below: Sequence[str]) -> None:
        self.cell, self.is_number = cell, is_numeral(cell)
        self.counts = Counter(below)
        for value in [value for value in self.counts if is_missing(value) or is_marker(value)]:
            del self.counts[value]
        self.recurs = cell in self.counts
        self.over_numbers = bool(self.counts) and all(map(is_numeral, self.counts))
        self.singles = sum(count == 1 for count in self.counts.values())

    @property
    def stands_out(self) -> bool:
        """Whether the cell is new, in a column whose cells mostly are not."""
        rows = self.counts.total()
        return not self.recurs and (rows < _TELLING_ROWS or 2 * self.singles < rows)


def _columns(row: Sequence[str], below: Sequence[Sequence[str]]) -> list[_Below]:
    columns = itertools.chain(zip(*(each for each in below if len(each) == len(row))), itertools.repeat(()))
    return [_Below(cell, cells) for cell, cells in zip(row, columns) if not (is_missing(cell) or is_marker(cell))]


def is_header(row: list[str], below: Sequence[list[str]], names: Collection[str] = ()) -> bool | None:
    """Return whether a row names the columns, and None if it could as well be a case.

    `names` are those of a model's variables, if one is at hand.
    """
    filled = [cell for cell in row if cell]
    if filled and len(set(filled)) == len(filled) and all(cell in names for cell in filled):
        wholes = list(map(whole_number, filled))  # numbers, out of order, that recur are as likely states
        shuffled = None not in wholes and wholes != sorted(wholes)  # type: ignore[type-var]
        return None if shuffled and all(c.recurs for c in _columns(row, below)) else True
    others = [each for each in below if each != row]
    copies, cells = len(below) - len(others), _columns(row, others)
    words, figures = [c for c in cells if not c.is_number], [c for c in cells if c.is_number and c.over_numbers]
    again = sum(c.recurs for c in cells)
    if not cells or any(c.is_number and not c.cell.lstrip("-").isdecimal() for c in figures):
        return False
    if words and len(words) == len(cells) and all(c.over_numbers for c in words):
        return True
    often = copies > 1 and _JOINED_ROWS * copies > len(below)
    if not often and any(c.over_numbers or (c.cell in names and not c.recurs) for c in words):
        return True
    if _numbers_rows(row, below):
        return True
    strangers = bool(names) and not any(cell in names for cell in filled)
    wholes = [whole_number(c.cell) for c in cells if c.is_number]
    counts_up = all(a is not None and a + 1 == b for a, b in itertools.pairwise(wholes))  # 0, 1, 2, or years
    if counts_up and (len(wholes) > 1 or row == ["0"]) and not any(c.recurs for c in words) and not strangers:
        return True if not often and again < len(cells) and (wholes[0] == 0 or 2 * again < len(cells)) else None
    if often or 2 * again > len(cells):
        return False
    if figures:
        return False if 2 * again == len(cells) or strangers else None
    if again == 0:
        return (
            None if copies and len(below) < _JOINED_ROWS * copies and not any(c.over_numbers for c in words) else True
        )
    return True if sum(c.stands_out for c in cells) > again else None


def _numbers_rows(row: list[str], below: Sequence[list[str]]) -> bool:
    """Return whether the first column has no name and a different label in each row, as pandas and R write it."""
    labels = {each[0] for each in below}
    distinct = len(row) > 1 and len(set(row)) == len(row)
    return distinct and not row[0] and len(labels) == len(below) > 1 and all(map(str.isdecimal, labels))


def has_second_header(row: list[str], below: Sequence[list[str]]) -> bool:
    """Return whether a row, which is not the first, is all words that no case would have."""
    if len(row) < 2 or len(below) < _TELLING_ROWS or any(map(is_numeral, row)) or row in below:
        return False
    cells = _columns(row, below)
    return len(cells) == len(row) and all(c.over_numbers or not (c.recurs or c.singles) for c in cells)


class Repeats:
    """The rows that equal the header. They are cases if each of their cells is a value of its column.

    Parameters
    ----------
    states : mapping
        For some columns, the states that a model declares.
    """

    def __init__(self, names: Sequence[Any], states: Mapping[Any, Sequence[Any]]) -> None:
        self._names = names
        self._values = {name for name in states if StateFinder(states[name]).named(name) != UNKNOWN}
        self._in_succession = False
        self.count = 0

    @property
    def are_cases(self) -> bool:
        """Whether they are, as far as the chunks so far show. Joined files do not give two headers in succession."""
        return len(self._values) == len(self._names) or (self._in_succession and all(map(is_numeral, self._names)))

    def add(self, columns: Mapping[Any, Column]) -> NDArray[np.bool_] | None:
        """Take in a chunk, and return which of its rows equal the header, if any might."""
        holding = [name for name, column in columns.items() if name in column.values]
        if len(holding) < len(columns) or len(columns) < 2:
            self._values.update(holding)
            return None
        holds = {name: column.holds(name) for name, column in columns.items()}
        repeats: NDArray[np.bool_] = np.logical_and.reduce(list(holds.values()))
        self._values.update(name for name, rows in holds.items() if (rows & ~repeats).any())
        self._in_succession |= bool((repeats[1:] & repeats[:-1]).any())
        self.count += int(repeats.sum())
        return repeats

    def report(self, source: str) -> None:
        """Warn if rows of numbers are left out, since they might be cases with a rare value."""
        if self.count and not self.are_cases and all(map(is_numeral, self._names)):
            warnings.warn(f"{source}: {self.count} rows are left out as repeats of the header", stacklevel=2)

"""What one cell means: nothing, a number, or one of a variable's states."""

from __future__ import annotations

import contextlib
import datetime
import math
import numbers
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .arguments import Floats
from .intervals import Intervals, interval_ends
from .levels import are_levels, level_of

MISSING = -1
UNKNOWN = -2

BLANKS = frozenset(["", "?", "NaN", "nan"])
"""Texts that are missing in any column."""
MARKERS = frozenset(["NA", "N/A", "#N/A", "NULL", ".", "*"])
"""What R, spreadsheets, databases, SAS and Stata, and Minitab and GeNIe write for a missing number, in any case."""

_MANY = 30  # cells, which take as long one by one as the calls to numpy do
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,30})(\.0+)?")
_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[iI]nf)")
_FIGURES = re.compile(r"[-+.0-9eE]*")
"""Of texts that have only these characters, `float` takes just those that `_NUMBER` does, and much sooner."""
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def is_missing(cell: Any) -> bool:
    """Return whether a cell is empty, a question mark, or any library's NaN or null."""
    if isinstance(cell, str):
        return cell.strip() in BLANKS
    if isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def is_marker(cell: Any) -> bool:
    """Return whether a cell is one of the texts that are missing among numbers."""
    return isinstance(cell, str) and cell.strip().upper() in MARKERS


def composed(text: str) -> str:
    """Return text with each accent joined to its letter, which some systems store apart."""
    return unicodedata.normalize("NFC", text)


def whole_number(cell: Any) -> int | None:
    """Return the integer that a cell is or plainly spells: 1, 1.0, "1" and "1.0", but not "01" or True."""
    if isinstance(cell, str):
        match = _WHOLE.fullmatch(cell)
        return int(match[1]) if match else None
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else None
    return int(cell) if isinstance(cell, numbers.Integral) and not isinstance(cell, bool) else None


def real_number(cell: Any) -> float | None:
    """Return the number that a cell is or spells."""
    if type(cell) is float:
        return cell
    if isinstance(cell, str):
        return float(cell) if _NUMBER.fullmatch(cell.strip()) else None
    if isinstance(cell, bool | complex) or not isinstance(cell, numbers.Number):
        return None
    try:
        return float(cell)  # type: ignore[arg-type]
    except OverflowError:
        return None


def real_numbers(cells: Sequence[Any]) -> Floats:
    """Return the number that each cell is or spells, and NaN for one that is none."""
    kinds = set(map(type, cells))
    if kinds == {str} and _FIGURES.fullmatch("".join(cells)):
        with contextlib.suppress(ValueError):
            return np.array([float(cell or "nan") for cell in cells])
    return np.array(cells if kinds == {float} else list(map(real_number, cells)), float)


def is_numeral(cell: Any) -> bool:
    """Return whether a cell is a number, or spells one with a point or a comma."""
    return real_number(cell.replace(",", ".") if isinstance(cell, str) else cell) is not None


def with_points(values: Sequence[Any]) -> Sequence[Any]:
    """Return a column's values with its commas as decimal points, if that is all that they can be."""
    commas = [value for value in values if isinstance(value, str) and "," in value]
    if all(map(_THOUSANDS.fullmatch, commas)) or not all(map(is_numeral, commas)):
        return values
    if any(isinstance(value, str) and "." in value and is_numeral(value) for value in values):
        return values
    return [value.replace(",", ".") if isinstance(value, str) else value for value in values]


def _moment(cell: Any) -> datetime.datetime | None:
    """Return the time that a cell is, or spells in ISO 8601. A date is its midnight."""
    if not isinstance(cell, str | datetime.date | np.datetime64) or not _ISO_DATE.match(text := str(cell).strip()):
        return None
    try:
        return datetime.datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        return None


def _positions(keys: Iterable[Any]) -> dict[Any, int]:
    """Return where each key is, and `UNKNOWN` for one that is in two places."""
    found: dict[Any, int] = {}
    for k, key in enumerate(keys):
        if key is not None:
            found[key] = UNKNOWN if key in found else k
    return found


class StateFinder:
    """Finds the state that a cell equals or is spelt as, or the interval that it falls in."""

    def __init__(self, states: Sequence[Any]) -> None:
        self._states = states
        self._listed = () if isinstance(states, range) else states
        self._equal = {state: k for k, state in enumerate(self._listed)}
        self._levels = are_levels(self._listed)

    def __call__(self, cell: Any) -> int:
        """Return the position of the cell's state, or `MISSING`, or `UNKNOWN`."""
        if type(cell) is str and cell in self._equal:
            return self._equal[cell]
        if not isinstance(cell, str):
            if is_missing(cell):
                return self._equal.get(None, MISSING) if cell is None else MISSING
            if self._levels and (found := self._holding(cell)) != UNKNOWN:
                return found
        if (found := self.named(cell)) != UNKNOWN:
            return found
        if (found := self._holding(cell)) != UNKNOWN:
            return found
        return MISSING if is_missing(cell) or (is_marker(cell) and self._are_numbers) else UNKNOWN

    def each(self, cells: Sequence[Any]) -> list[int]:
        """Return what a call would for each cell."""
        if len(cells) < _MANY or not self.takes_measurements or any(map(is_numeral, self._listed)):
            return list(map(self, cells))
        # All the numbers between two neighbouring ends of states have one answer, so only one of them is looked up.
        ends = np.unique([(s.low, s.high) for s in self._listed] if self._levels else interval_ends(self._listed))
        numbers = real_numbers(cells)
        stretches = ends.searchsorted(numbers, "left") + ends.searchsorted(numbers, "right")
        samples = np.full(2 * len(ends) + 1, np.nan)
        samples[stretches[numbers == numbers]] = numbers[numbers == numbers]
        found: list[int] = np.array(list(map(self._holding, samples.tolist())))[stretches].tolist()
        for k in np.flatnonzero(np.isnan(numbers)).tolist():
            found[k] = self(cells[k])
        return found

    def named(self, cell: Any) -> int:
        """Return the position of the state that is the cell, however it is spelt, or `UNKNOWN`."""
        found = self._equal.get(cell)
        if found is not None:
            return found
        text = cell.strip() if isinstance(cell, str) else str(cell)
        found = self._spelt.get(composed(text))
        if found is not None:
            return found
        if text.lower() in ("true", "false"):
            return self._truth(cell, text)
        whole = whole_number(text if isinstance(cell, str) else cell)
        if whole is not None:
            if isinstance(self._states, range):
                return self._states.index(whole) if whole in self._states else UNKNOWN
            spellings = self._equal.get(whole), self._spelt.get(str(whole)), self._spelt.get(f"{whole}.0")
            return next((found for found in spellings if found is not None), UNKNOWN)
        if (number := real_number(cell)) is not None:
            return UNKNOWN if number.is_integer() else self._equal.get(number, UNKNOWN)
        return self._moments.get(_moment(cell), UNKNOWN)

    @cached_property
    def takes_measurements(self) -> bool:
        """Whether the states stand for numbers other than their names."""
        return self._levels or bool(self._intervals)

    @cached_property
    def takes_numbers(self) -> bool:
        """Whether some number names a state, or falls in one, and might also be taken for another's position."""
        if self.takes_measurements:
            return True
        given = [float(state) if isinstance(state, bool | np.bool_) else real_number(state) for state in self._listed]
        return any(number not in (None, k) for k, number in enumerate(given))

    @cached_property
    def _spelt(self) -> dict[Any, int]:
        return _positions(composed(str(state).strip()) for state in self._listed)

    @cached_property
    def _are_numbers(self) -> bool:
        return self.takes_measurements or all(is_numeral(state) or is_marker(state) for state in self._listed)

    @cached_property
    def _intervals(self) -> Intervals:
        return Intervals(self._states)

    @cached_property
    def _moments(self) -> dict[Any, int]:
        return _positions(map(_moment, self._listed))

    def _truth(self, cell: Any, text: str) -> int:
        """Match a real boolean, on either side, to its spelling in any case: readers turn TRUE into True."""
        if isinstance(cell, bool) and isinstance(self._states, range):
            return self.named(int(cell))
        for state, k in self._equal.items():
            if (isinstance(cell, bool) or isinstance(state, bool)) and str(state).lower() == text.lower():
                return k
        return UNKNOWN

    def _holding(self, cell: Any) -> int:
        number = real_number(cell) if self.takes_measurements else None
        if number is None or math.isnan(number):
            return UNKNOWN
        found = level_of(self._listed, number) if self._levels else self._intervals.find(number)
        return UNKNOWN if found is None else found

"""What one cell means: nothing, a number, or one of a variable's states."""

from __future__ import annotations

import bisect
import math
import numbers
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from .bins import cut_points

MISSING = -1
UNKNOWN = -2

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,30})(\.0+)?")
_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[iI]nf)")


def is_missing(cell: Any) -> bool:
    """Return whether a cell is empty, NaN or a question mark."""
    if isinstance(cell, str):
        return cell.strip() in ("", "?", "NaN", "nan")
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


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
    if isinstance(cell, str):
        return float(cell) if _NUMBER.fullmatch(cell.strip()) else None
    if isinstance(cell, bool | complex) or not isinstance(cell, numbers.Number):
        return None
    try:
        return float(cell)  # type: ignore[arg-type]
    except OverflowError:
        return None


class StateFinder:
    """Finds the state that a cell equals or is spelt as, or the bin that it falls in."""

    def __init__(self, states: Sequence[Any]) -> None:
        self._states = states
        listed = () if isinstance(states, range) else states
        self._equal = {state: k for k, state in enumerate(listed)}
        self._spelt = {composed(str(state)): k for k, state in enumerate(listed)}

    def __call__(self, cell: Any) -> int:
        """Return the position of the cell's state, or `MISSING`, or `UNKNOWN`."""
        found = self._equal.get(cell)
        if found is not None:
            return found
        text = cell.strip() if isinstance(cell, str) else str(cell)
        if (cell is None or isinstance(cell, float)) and is_missing(cell):
            return MISSING
        found = self._spelt.get(composed(text))
        if found is not None:
            return found
        if is_missing(cell):
            return MISSING
        return self._truth(cell, text) if text.lower() in ("true", "false") else self._number(cell, text)

    def _truth(self, cell: Any, text: str) -> int:
        """Match a real boolean, on either side, to its spelling in any case: readers turn TRUE into True."""
        if isinstance(cell, bool) and isinstance(self._states, range):
            return self._number(int(cell), text)
        for state, k in self._equal.items():
            if (isinstance(cell, bool) or isinstance(state, bool)) and str(state).lower() == text.lower():
                return k
        return UNKNOWN

    def _number(self, cell: Any, text: str) -> int:
        whole = whole_number(text if isinstance(cell, str) else cell)
        if whole is not None:
            if isinstance(self._states, range):
                return self._states.index(whole) if whole in self._states else UNKNOWN
            for found in (self._equal.get(whole), self._spelt.get(str(whole)), self._spelt.get(f"{whole}.0")):
                if found is not None:
                    return found
        number = real_number(cell)
        if number is None:
            return UNKNOWN
        if not hasattr(self, "_cuts"):
            self._cuts = cut_points(self._states)
        if self._cuts:
            return bisect.bisect_right(self._cuts, number)
        return UNKNOWN if number.is_integer() else self._equal.get(number, UNKNOWN)

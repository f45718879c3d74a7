"""States that are intervals of numbers. The interval is the state's name, so any file format remembers it."""

from __future__ import annotations

import bisect
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .errors import InvalidInput

_END = r"\s*([-+]?(?:(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf))\s*"
_BRACKETS = re.compile(rf"([\[\](]){_END}[,;]{_END}([\[\])])", re.IGNORECASE)


class _Interval(NamedTuple):
    low: float
    open_below: bool
    high: float
    closed_above: bool
    state: int


def interval_names(edges: Iterable[float]) -> tuple[str, ...]:
    """Return the states between rising edges, such as ``<20``, ``20..35`` and ``>=35`` for infinite outer ones.

    Each includes its lower end, the last includes its upper end too, and ``0..0`` is a point.
    """
    points = [float(edge) + 0.0 for edge in edges]
    if len(points) < 2 or not all(a <= b for a, b in itertools.pairwise(points)):
        raise InvalidInput(f"the edges of intervals must be two or more numbers in rising order, not {points}")
    ends = [repr(point).removesuffix(".0") for point in points]
    if len(ends) == 2:
        return ("..".join(ends),)
    return tuple(
        f"<{b}" if a == "-inf" else f">={a}" if b == "inf" else f"{a}..{b}" for a, b in itertools.pairwise(ends)
    )


def interval_edges(states: Sequence[Any]) -> list[float]:
    """Return the edges of states that are rising intervals, end to end and closed on the left; else nothing."""
    found = _intervals(states)
    joined = all(a.high == b.low and (not a.closed_above or a.low == a.high) for a, b in itertools.pairwise(found))
    if not found or not joined or any(each.open_below and each.low > -math.inf for each in found):
        return []
    return [found[0].low, *(each.high for each in found)]


def interval_ends(states: Sequence[Any]) -> list[tuple[float, float]]:
    """Return the two ends of each state, if all are intervals; else nothing."""
    return [(each.low, each.high) for each in _intervals(states)]


class Intervals:
    """Finds the state that holds a number. It is false unless all the states are intervals, and none overlap."""

    def __init__(self, states: Sequence[Any]) -> None:
        found = sorted(_intervals(states))
        self._points = {each.low: each.state for each in found if each.low == each.high}
        spans = [each for each in found if each.low < each.high]
        apart = all((a.high, a.closed_above) <= (b.low, b.open_below) for a, b in itertools.pairwise(spans))
        self._spans = spans if apart else []
        self._starts = [(each.low, each.open_below) for each in self._spans]

    def __bool__(self) -> bool:
        return bool(self._spans)

    def find(self, number: float) -> int | None:
        """Return the position of the state that holds `number`, if one does."""
        if number in self._points:
            return self._points[number]
        k = bisect.bisect_right(self._starts, (number, False)) - 1
        if k < 0:
            return None
        _, _, high, closed_above, state = self._spans[k]
        return state if number < high or (closed_above and number == high) else None


def _intervals(states: Sequence[Any]) -> list[_Interval]:
    return [] if isinstance(states, range) or not len(states) else _dotted(states) or _bracketed(states)


def _dotted(states: Sequence[Any]) -> list[_Interval]:
    """Read the states that `interval_names` makes."""
    if not isinstance(states[0], str) or not (states[0].startswith("<") or ".." in states[0]):
        return []
    try:
        lows = [-math.inf if s[:1] == "<" else float(s.removeprefix(">=").partition("..")[0]) for s in map(str, states)]
        edges = [*lows, float(str(states[-1]).partition("..")[2] or "inf")]
        if interval_names(edges) != tuple(states):
            return []
    except ValueError:
        return []
    return [_Interval(a, False, b, k == len(lows) - 1, k) for k, (a, b) in enumerate(itertools.pairwise(edges))]


def _bracketed(states: Sequence[Any]) -> list[_Interval]:
    """Read pandas's intervals, and their spellings there and elsewhere: ``(0, 5]``, ``[0,5)`` and ``[0;5[``."""
    found = []
    for k, state in enumerate(states):
        if not (match := _BRACKETS.fullmatch(str(state))):
            return []
        found.append(_Interval(float(match[2]), match[1] != "[", float(match[3]), match[4] == "]", k))
    pairs = all(each.open_below and not each.closed_above for each in found)  # (0, 1) is as likely a tuple
    return [] if pairs or any(each.low > each.high for each in found) else found

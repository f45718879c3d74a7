"""Bins as states. They are spelt ``<20``, ``20..35``, ``>=35``, so a model remembers them through any file format."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..errors import InvalidInput


def bin_names(cuts: Iterable[float]) -> tuple[str, ...]:
    """Return the states for rising cut points. Each bin includes its lower end."""
    points = [float(cut) + 0.0 for cut in cuts]
    if not points or not all(map(math.isfinite, points)) or any(a >= b for a, b in itertools.pairwise(points)):
        raise InvalidInput(f"cut points must be one or more finite numbers in rising order, not {points}")
    ends = [repr(point).removesuffix(".0") for point in points]
    return (f"<{ends[0]}", *(f"{a}..{b}" for a, b in itertools.pairwise(ends)), f">={ends[-1]}")


def cut_points(states: Sequence[Any]) -> list[float]:
    """Return the cut points of states that `bin_names` made, and none for any other states."""
    if len(states) < 2 or not isinstance(states[0], str) or not states[0].startswith("<"):
        return []
    try:
        cuts = [float(str(state).removeprefix(">=").partition("..")[0]) for state in states[1:]]
        return cuts if bin_names(cuts) == tuple(states) else []
    except ValueError:
        return []


def quantile_cuts(values: Sequence[float], counts: Sequence[int], bins: int) -> list[float]:
    """Return cut points, among the values, for at most `bins` bins with about as many rows in each."""
    if bins < 2:
        raise InvalidInput(f"a column needs at least 2 bins, not {bins}")
    order = np.argsort(values)
    rising = np.asarray(values)[order]
    below = np.concatenate([[0], np.cumsum(np.asarray(counts)[order])])
    bins = min(bins, len(rising))
    if bins < 2:
        return [float(rising[0])]
    places = np.searchsorted(below, np.arange(1, bins) * below[-1] / bins).clip(1, len(rising) - 1)
    return sorted({_shortest_between(float(rising[k - 1]), float(rising[k])) for k in places})


def _shortest_between(low: float, high: float) -> float:
    """Return a number with few digits above `low` and at most `high`."""
    guesses = (float(f"{end:.{digits}g}") for digits in range(1, 18) for end in (high, (low + high) / 2))
    return next((guess for guess in guesses if low < guess <= high and math.isfinite(guess)), math.nextafter(low, high))

"""Where to cut a column of measurements into bins."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..arguments import Floats
from ..errors import InvalidInput
from ..intervals import interval_names

Bins: TypeAlias = int | str | Mapping[Any, int | str | Sequence[float]] | None

_LLOYD_STEPS = 300  # each costs one binary search for each bin, and few columns need a tenth of them


@dataclass(frozen=True)
class Binning:
    """How one column is to be cut."""

    method: str
    """"quantile", "width", "kmeans", "mdl", or "cuts" for given cut points."""
    count: int = 2
    cuts: tuple[float, ...] = ()
    target: Hashable | None = None
    """The column of classes, for "mdl"."""

    @classmethod
    def of(cls, given: Any, target: Hashable | None) -> Binning:
        """Read a number of bins, cut points, or text such as "kmeans:4". "mdl" alone predicts `target`."""
        if not isinstance(given, str | numbers.Integral):
            try:
                cuts = tuple(map(float, given))
            except (TypeError, ValueError):
                cuts = ()
            if not cuts or not all(map(math.isfinite, cuts)) or any(a >= b for a, b in itertools.pairwise(cuts)):
                raise InvalidInput(f"cut points must be one or more finite numbers in rising order, not {given!r}")
            return cls("cuts", cuts=cuts)
        method, _, rest = str(given).strip().partition(":")
        if method.lower() == "mdl":
            if not rest and target is None:
                raise InvalidInput("MDL bins need a column of classes: name it as in 'mdl:COLUMN', or give a target")
            return cls("mdl", target=rest or target)
        method, count = (method.lower(), rest) if rest else ("quantile", method)
        if method not in _UNSUPERVISED or not (count.isascii() and count.isdecimal()):
            raise InvalidInput(f"expected a number of bins N, 'width:N', 'kmeans:N' or 'mdl', not {given!r}")
        if int(count) < 2:
            raise InvalidInput(f"a column needs at least 2 bins, not {count}")
        return cls(method, int(count))

    def states(self, values: Floats, classes: Any, weights: Floats) -> tuple[str, ...]:
        """Return the bins for rows with these values, numbers of classes and weights."""
        cuts: Sequence[float] = self.cuts
        rising, places = np.unique(values, return_inverse=True)
        if self.method == "mdl":
            counts = np.zeros((len(rising), classes.max(initial=0) + 1))
            np.add.at(counts, (places, classes), weights)
            cuts = _cuts_below(rising, _mdl_places(counts))
        elif not cuts:
            finite = np.isfinite(rising)
            rising, counts = rising[finite], np.bincount(places, weights, len(finite))[finite].astype(float)
            cuts = rising.tolist() if len(rising) < 2 else _UNSUPERVISED[self.method](rising, counts, self.count)
        return interval_names([-math.inf, *cuts, math.inf])


def _quantile_places(counts: Floats, bins: int) -> Any:
    below, bins = np.concatenate([[0], np.cumsum(counts)]), min(bins, len(counts))
    return np.searchsorted(below, np.arange(1, bins) * below[-1] / bins).clip(1, len(counts) - 1)


def _quantile_cuts(rising: Floats, counts: Floats, bins: int) -> list[float]:
    return _cuts_below(rising, _quantile_places(counts, bins))


def _width_cuts(rising: Floats, _: Floats, bins: int) -> list[float]:
    """Return evenly spaced cuts, rounded only where that moves no value to another bin."""
    bins = min(bins, 10**6)
    even = np.linspace(rising[0] / 2, rising[-1] / 2, bins + 1)[1:-1] * 2  # halved, so that the span cannot overflow
    slack = (rising[-1] / 2 - rising[0] / 2) / bins / 500  # a thousandth of a bin
    above = np.searchsorted(rising, even).clip(1, len(rising) - 1)
    lows, highs = np.maximum(even - slack, rising[above - 1]), np.minimum(even + slack, rising[above])
    return sorted(set(map(_shortest_between, lows.tolist(), highs.tolist())))


def _kmeans_cuts(rising: Floats, counts: Floats, bins: int) -> list[float]:
    """Return the best result of Lloyd's algorithm from three starts: equal counts, equal widths, the widest gaps."""
    bins = min(bins, len(rising))
    scaled = rising / np.abs(rising).max()
    scaled -= np.average(scaled, weights=counts)
    weight_below, sum_below = (np.concatenate([[0], np.cumsum(terms)]) for terms in (counts, counts * scaled))

    def settled(places: Any) -> tuple[float, list[int]]:
        for _ in range(_LLOYD_STEPS):
            ends = np.unique([0, *places, len(rising)])
            weights = np.diff(weight_below[ends])
            means = np.diff(sum_below[ends]) / weights
            places = np.searchsorted(scaled, (means[1:] + means[:-1]) / 2)
            if np.array_equal(places, ends[1:-1]):
                break
        return float(weights @ means**2), ends[1:-1].tolist()  # the variance between the bins

    even = np.searchsorted(scaled, np.linspace(scaled[0], scaled[-1], bins + 1)[1:-1])
    gaps = np.argsort(-np.diff(scaled), kind="stable")[: bins - 1] + 1
    return _cuts_below(rising, max(map(settled, [_quantile_places(counts, bins), even, gaps]))[1])


_UNSUPERVISED = {"quantile": _quantile_cuts, "width": _width_cuts, "kmeans": _kmeans_cuts}


def _bits(counts: Floats) -> Any:
    """Return the number of rows times the entropy of their classes, which lie along the last axis."""
    shares = np.divide(counts, counts.sum(-1, keepdims=True), out=np.ones_like(counts), where=counts > 0)
    return -(counts * np.log2(shares)).sum(-1)


def _mdl_places(counts: Floats) -> list[int]:
    """Split at the greatest gain in information for as long as that shortens the description of the classes.

    U. Fayyad and K. Irani, "Multi-interval discretization of continuous-valued attributes for classification
    learning", IJCAI 1993. `counts` has a row for each value, in rising order, and a column for each class.
    """
    places, waiting = [], [(0, len(counts))]
    while waiting:
        start, end = waiting.pop()
        part = counts[start:end]
        rows = part.sum()
        if end - start < 2 or rows <= 1:
            continue
        left, right = np.cumsum(part, 0)[:-1], np.cumsum(part[::-1], 0)[-2::-1]
        k = int(np.argmin((_bits(left) + _bits(right)).round(9)))  # rounding errors break no tie
        sides = np.array([part.sum(0), left[k], right[k]])
        bits, classes, signs = _bits(sides), (sides > 0).sum(1), np.array([1, -1, -1])
        cost = math.log2(rows - 1) + math.log2(3 ** int(classes[0]) - 2) - signs @ (classes * bits / sides.sum(1))
        if signs @ bits > max(cost, 0):
            places.append(start + k + 1)
            waiting += [(start, places[-1]), (places[-1], end)]
    return places


def _cuts_below(rising: Floats, places: Any) -> list[float]:
    """Return a cut between the value at each of `places` and the one before."""
    return sorted({_shortest_between(float(rising[k - 1]), float(rising[k])) for k in places})


def _shortest_between(low: float, high: float) -> float:
    """Return a number with few digits above `low` and at most `high`."""
    guesses = (float(f"{end:.{digits}g}") for digits in range(1, 18) for end in (high, (low + high) / 2))
    return next((guess for guess in guesses if low < guess <= high and math.isfinite(guess)), math.nextafter(low, high))

"""The values of one column, counted, and the states that they suggest."""

from __future__ import annotations

import itertools
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arguments import Floats
from ..cells import composed, is_marker, is_missing, is_numeral, real_number, real_numbers, whole_number, with_points
from ..errors import InvalidInput
from .bins import Binning
from .columns import Column

_MOST_VALUES, _POOL = 200_000, 16
"""Past so many values, which can only be binned, neighbours are pooled, so that memory stays bounded."""
_MOST_FRACTIONS, _MOST_WHOLE, _MOST_TEXTS = 20, 50, 100
"""More values than this are no states. Lists of countries or trades are long, and those of doses are short."""
_MOST_CODES = 12
"""Where bins are asked for, more whole numbers than this are measurements. Months and scales of 0 to 10 are not."""
_MOST_POSITIONS = 1000
"""A larger number in an array is no position, unless the column has as many values."""


@dataclass
class Census:
    """How often each value of a column occurs. Those of chunks add up."""

    counts: Counter[Any] = field(default_factory=Counter)
    declared: bool = False
    spelt: bool = False
    usual_markers: bool = True
    """Nothing has said which markers are missing, so the usual ones are if they are among numbers."""
    weights: Counter[Any] | None = None
    """By (value, class), where bins depend on weights or classes."""
    fault: InvalidInput | None = None

    @classmethod
    def of(cls, column: Column) -> Census:
        """Count a column."""
        census = cls(Counter(), column.declared, column.spelt, column.missing is None)
        counts = [1] * len(column.values) if column.declared else column.counts().tolist()
        dict.update(census.counts, itertools.compress(zip(column.values, counts), counts))
        if len(census.counts) < len(counts) - counts.count(0):  # some value is listed twice
            census.counts = _pooled(itertools.compress(zip(column.values, counts), counts))
        for value in [*filter(is_missing, _not_numbers(list(census.counts))), *(column.missing or ())]:
            del census.counts[value]
        return census

    def weigh(self, column: Column, classes: Column | None, weights: Floats | None) -> None:
        """Add up the weights of the rows by value and class, leaving out those whose class is missing."""
        labels = [None, *classes.values] if classes else [None]
        known = Census.of(classes).without_markers().counts if classes else {None}
        label_codes = classes.codes.astype(np.int64) + 1 if classes else 0
        pairs, places = np.unique((column.codes.astype(np.int64) + 1) * len(labels) + label_codes, return_inverse=True)
        values, self.weights = [None, *column.values], Counter()
        for pair, weight in zip(pairs.tolist(), np.bincount(places, weights).tolist()):
            value, label = values[pair // len(labels)], labels[pair % len(labels)]
            if weight > 0 and value in self.counts and label in known:
                self.weights[value, label] = self.weights.get((value, label), 0) + weight

    def add(self, other: Census) -> None:
        """Take in a later chunk."""
        self.counts.update(other.counts)
        self.fault = self.fault or other.fault
        if self.weights is not None:
            self.weights.update(other.weights)
        if len(self.counts) > _MOST_VALUES:
            rising = sorted(self.without_markers().counts, key=_sort_key)
            head = {value: rising[k - k % _POOL] for k, value in enumerate(rising)}
            self.counts = _pooled((head[value], count) for value, count in self.counts.items())
            if self.weights is not None:
                self.weights = _pooled(((head[v], label), w) for (v, label), w in self.weights.items() if v in head)

    def without_markers(self) -> Census:
        """Forget the usual markers if all the other values are numbers."""
        others = _not_numbers(list(self.counts)) if self.usual_markers and not self.declared else []
        markers = list(filter(is_marker, others))
        if 0 < len(markers) < len(self.counts) and all(is_marker(value) or is_numeral(value) for value in others):
            for marker in markers:
                del self.counts[marker]
        return self

    def numbers(self) -> list[float] | None:
        """Return the values as numbers, if they all are."""
        values = list(self.counts)
        found = real_numbers(values)
        if np.isnan(found).any():
            found = real_numbers(with_points(values))
        return None if np.isnan(found).any() else found.tolist()

    def has_only_numerals(self) -> bool:
        """Return whether each value is a number, in any spelling, or a marker for a missing one."""
        return all(is_numeral(value) or is_marker(value) for value in _not_numbers(list(self.counts)))

    def too_many(self, max_states: int | None) -> bool:
        """Return whether the values look like measurements or identifiers."""
        count = len(self.counts)
        if max_states is not None:
            return count > max_states
        if self.declared or count <= _MOST_FRACTIONS:
            return False
        if count > _MOST_TEXTS or 2 * count > self.counts.total():
            return True
        values = self.numbers()
        return values is not None and (count > _MOST_WHOLE or not all(value.is_integer() for value in values))

    def is_measurement(self, bins: int, max_states: int | None) -> bool:
        """Return whether the column is one of those that are meant when so many bins are asked for in general."""
        values = self.numbers()
        if values is None or max_states is not None or self.declared:
            return values is not None and self.too_many(max_states)
        codes = all(value.is_integer() for value in values)
        return len(values) > max(bins, _MOST_CODES if codes else 0) or self.too_many(None)

    def check_for_slips(self, name: Any) -> None:
        """Warn if some value seems a slip rather than a state. In a file, a word that is spelt two ways is refused."""
        texts = [] if self.declared else [value for value in self.counts if isinstance(value, str)]
        plain: dict[str, str] = {}
        doubt = ""
        for text in texts:
            letters = (c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c)[0] not in "CZ")
            twin = plain.setdefault("".join(letters).casefold().rstrip("."), text)
            if composed(twin) == composed(text) or len(text) < 2:
                continue
            if self.spelt and max(len(twin), len(text)) > 2:  # shorter ones are often codes, such as AA and Aa
                raise InvalidInput(
                    f"column {name!r} has both {twin!a} and {text!a}. If they are one state, spell them alike; "
                    "if they are two, declare the column's states (states, --states)"
                )
            doubt = f"{twin!a} and {text!a} look alike, but are taken as different states"
        words = [text for text in texts if not is_numeral(text)]
        if 0 < sum(self.counts[word] for word in words) <= min(2, self.counts.total() / 5):
            doubt = f"{words[0]!r} is taken as a state, although nearly all the cells are numbers"
        if doubt:
            warnings.warn(f"column {name!r}: {doubt}", stacklevel=2)

    def states(self) -> tuple[Any, ...]:
        """Return declared values in their order; others in rising order, which does not depend on that of the rows."""
        if self.declared:
            return tuple(self.counts)
        values = list(self.counts)
        if (self.spelt or not any(isinstance(v, str) for v in values)) and None not in map(whole_number, values):
            values = list(map(whole_number, values))
        by_spelling: dict[str, Any] = {}
        for value in sorted(values, key=_sort_key):
            whole = None if isinstance(value, str) else whole_number(value)
            by_spelling.setdefault(composed(str(value if whole is None else whole).strip()), value)
        return tuple(by_spelling.values())

    def positions(self) -> tuple[int, ...] | None:
        """Return the states from 0 to the largest value, if the values can be positions with -1 for missing."""
        wholes = [whole_number(value) for value in self.counts]
        found = [k for k in wholes if k is not None and -1 <= k < max(_MOST_POSITIONS, len(wholes))]
        return tuple(range(max(found, default=-1) + 1)) if len(found) == len(wholes) else None

    def binned(self, name: Any, binning: Binning) -> tuple[str, ...]:
        """Return the column's bins."""
        figures = self.numbers()
        if figures is None:
            text = min((value for value in self.counts if real_number(value) is None), key=is_numeral)
            hint = "; say whether its comma marks decimals (decimal, --decimal)" if is_numeral(text) else ""
            hint = hint or "; if it means missing, say so (missing, --missing)"
            raise InvalidInput(f"column {name!r} cannot be binned: {text!r} is not a number{hint}")
        if self.weights is None:
            return binning.states(np.array(figures), None, np.array(list(self.counts.values()), float))
        number, classes = dict(zip(self.counts, figures)), dict[Any, int]()
        rows = [
            (number[v], classes.setdefault(c, len(classes)), w) for (v, c), w in self.weights.items() if v in number
        ]
        values, labels, weights = np.array(rows, float).reshape(-1, 3).T
        return binning.states(values, labels.astype(np.intp), weights)


def _not_numbers(values: list[Any]) -> list[Any]:
    """Return the values that need a closer look, which are few in a long column of measurements."""
    return values if len(values) <= _MOST_TEXTS else [values[k] for k in np.flatnonzero(np.isnan(real_numbers(values)))]


def _pooled(items: Iterable[tuple[Any, int]]) -> Counter[Any]:
    total = Counter[Any]()
    for key, count in items:
        total[key] += count
    return total


def _sort_key(value: Any) -> tuple[bool, float, bool, str]:
    number = real_number(value)
    return number is None, number or 0.0, isinstance(value, str), str(value)

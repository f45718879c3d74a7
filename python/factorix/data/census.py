"""The states of variables that no model has declared, from the values in their columns."""

from __future__ import annotations

import numbers
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import _core
from ..errors import InvalidInput, UnknownName
from .bins import bin_names, quantile_cuts
from .cells import composed, is_missing, real_number, whole_number
from .columns import Column
from .table import Table

Bins = int | Mapping[Any, int | Sequence[float]] | None

_MOST_VALUES = 200_000


@dataclass
class Census:
    """How often each value of a column occurs. Those of chunks add up."""

    counts: Counter[Any] = field(default_factory=Counter)
    declared: bool = False
    spelt: bool = False
    numbered: bool = False

    @classmethod
    def of(cls, column: Column, numbered: bool) -> Census:
        """Count a column."""
        census = cls(Counter(), column.declared, column.spelt, numbered)
        counts = [1] * len(column.values) if column.declared else column.counts().tolist()
        for value, count in zip(column.values, counts, strict=True):
            if count and not is_missing(value) and not (numbered and value == -1):
                census.counts[value] += count
        return census

    def add(self, other: Census) -> None:
        """Take in a later chunk. Past `_MOST_VALUES` values, which can only be binned, neighbours are pooled."""
        self.counts.update(other.counts)
        if len(self.counts) > _MOST_VALUES:
            rising = sorted(self.counts, key=_sort_key)
            pools = (rising[k : k + 16] for k in range(0, len(rising), 16))
            self.counts = Counter({pool[0]: sum(map(self.counts.__getitem__, pool)) for pool in pools})

    def numbers(self) -> list[float] | None:
        """Return the values as numbers, if they all are."""
        found = [number for number in map(real_number, self.counts) if number is not None]
        return found if len(found) == len(self.counts) else None

    def too_many(self, max_states: int | None) -> bool:
        """Return whether the values look like measurements or identifiers."""
        count = len(self.counts)
        if max_states is not None:
            return count > max_states
        if self.declared or count <= 20:
            return False
        values = self.numbers()
        most = 100 if values is None else 50 if all(value.is_integer() for value in values) else 20
        return count > most or 2 * count > self.counts.total()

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
        words = [text for text in texts if real_number(text) is None]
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
            by_spelling.setdefault(composed(str(value if whole is None else whole)), value)
        return tuple(by_spelling.values())


def _sort_key(value: Any) -> tuple[bool, float, bool, str]:
    number = real_number(value)
    return number is None, number or 0.0, isinstance(value, str), str(value)


def take_census(table: Table) -> dict[Any, Census]:
    """Count the values of each column."""
    table.convert(table.columns)
    return {name: Census.of(table.column(name), table.numbered) for name in table.columns}


def merge_censuses(parts: Iterable[dict[Any, Census]]) -> dict[Any, Census]:
    """Add up the censuses of chunks."""
    total: dict[Any, Census] = {}
    for part in parts:
        for name, census in part.items():
            if total.setdefault(name, census) is not census:
                total[name].add(census)
    return total


def find_states(
    censuses: Mapping[Any, Census], states: Mapping[Any, Sequence[Any]] | None, bins: Bins, max_states: int | None
) -> dict[Any, tuple[Any, ...]]:
    """Return the states of each column: as given in `states`, as bins, or else its values.

    Names in `states` that are no column follow, as hidden variables.

    Raises
    ------
    InvalidInput
        Naming every column of measurements or identifiers that `bins` does not cover.
    """
    declared = {str(name): name for name in states or {}}
    chosen = dict(bins) if isinstance(bins, Mapping) else {...: bins}
    others = chosen.pop(..., None)
    chosen = _by_spelling(chosen, censuses)
    found, refused = {}, []
    for name, census in censuses.items():
        if str(name) in declared:
            found[name] = _listed_states(states, declared.pop(str(name)))
        elif not census.counts:
            raise InvalidInput(f"column {name!r} is empty in every row, so its states are unknown; leave it out")
        elif str(name) in chosen:
            found[name] = _binned(name, census, chosen[str(name)])
        elif not census.too_many(max_states):
            census.check_for_slips(name)
            found[name] = _state_numbers(name, census) if census.numbered else census.states()
        elif others is not None and census.numbers():
            found[name] = _binned(name, census, others)
        else:
            refused.append(f"{name!r} ({len(census.counts)} different {'numbers' if census.numbers() else 'texts'})")
    if refused:
        raise InvalidInput(
            f"these columns look like measurements or identifiers, not states: {', '.join(refused)}. "
            "Leave them out (--drop), bin the numbers (bins, --bins), or allow more states (max_states, --max-states)"
        )
    return found | {name: _listed_states(states, name) for name in declared.values()}


def _listed_states(states: Any, name: Any) -> tuple[Any, ...]:
    given = range(int(states[name])) if isinstance(states[name], numbers.Integral) else states[name]
    if isinstance(given, str) or not isinstance(given, Collection) or not 0 < len(given) <= 10**6:
        raise InvalidInput(f"the states of {name!r} must be a list of them, or their number, not {states[name]!r}")
    return tuple(given)


def _state_numbers(name: Any, census: Census) -> tuple[int, ...]:
    largest = 0
    for value in census.counts:
        whole = whole_number(value)
        if whole is None or not 0 <= whole < max(1000, len(census.counts)):
            raise InvalidInput(
                f"column {name!r} has {value!r}, but an array holds state numbers that count from 0; "
                "pass other values as a DataFrame or a mapping of columns"
            )
        largest = max(largest, whole)
    return tuple(range(largest + 1))


def _by_spelling(option: Mapping[Any, Any], columns: Iterable[Any]) -> dict[str, Any]:
    known = [str(name) for name in columns]
    for name in map(str, option):
        if name not in known:
            raise UnknownName(f"bins are given for {name!r}, which is not a column{_core.suggestion(name, known)}")
    return {str(name): value for name, value in option.items()}


def _binned(name: Any, census: Census, bins: Any) -> tuple[str, ...]:
    values = census.numbers()
    if values is None:
        text = next(value for value in census.counts if real_number(value) is None)
        hint = "; for a decimal comma, give the file's decimal mark" if "," in str(text) else ""
        raise InvalidInput(f"column {name!r} cannot be binned: {text!r} is not a number{hint}")
    try:
        if isinstance(bins, numbers.Integral):
            return bin_names(quantile_cuts(values, list(census.counts.values()), int(bins)))
        return bin_names(bins)
    except (ValueError, TypeError) as error:
        raise InvalidInput(f"the bins of column {name!r}: {error}") from None

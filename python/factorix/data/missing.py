"""Which cells stand for a missing value: the markers that the caller declares, or the usual ones."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from .. import _core
from ..arguments import abridged
from ..cells import BLANKS, MARKERS, real_number
from ..errors import InvalidType, UnknownName
from .columns import Column

Missing: TypeAlias = str | float | Collection[Any] | Mapping[Any, Any] | None
"""Markers for every column; or a mapping from columns to theirs, in which the key ``...`` stands for the rest."""

# Looking a few spellings up in a set is far quicker than putting every value of a column in upper case.
_USUAL = frozenset(case(marker) for marker in MARKERS for case in (str.upper, str.lower, str.title, str.capitalize))


def declared_markers(missing: Missing, columns: Sequence[Any]) -> dict[Any, list[Any]]:
    """Return the markers of each column that `missing` speaks for."""
    if missing is None:
        return {}
    given = dict(missing) if isinstance(missing, Mapping) else {...: missing}
    found = dict.fromkeys(columns, _listed(given.pop(...))) if ... in given else {}
    spelt = {str(name): name for name in columns}
    for name, markers in given.items():
        if str(name) not in spelt:
            hint = _core.suggestion(str(name), list(spelt))
            raise UnknownName(f"missing is given for {name!r}, which is not a column{hint}")
        found[spelt[str(name)]] = _listed(markers)
    return found


def _listed(markers: Any) -> list[Any]:
    listed = [markers] if isinstance(markers, str) or not isinstance(markers, Iterable) else list(markers)
    if not all(isinstance(marker, str) or real_number(marker) is not None for marker in listed):
        raise InvalidType(f"missing must list texts or numbers, such as ['NA', -999], not {markers!r}")
    return listed


def marked(column: Column, markers: Collection[Any]) -> Column:
    """Return a column in which these markers are missing, and no others. A number matches however it is spelt."""
    texts = {str(marker).strip() for marker in markers}
    figures = set(map(real_number, markers)) - {None}
    found = (v for v in column.values if str(v).strip() in texts or (figures and real_number(v) in figures))
    return replace(column, missing=frozenset(found))


class Survey:
    """What the chunks of a file say of the usual markers. One that is missing among numbers is so in every column.

    Parameters
    ----------
    declared : mapping
        What `declared_markers` returned. Those columns are not surveyed.
    states : mapping
        For some columns, the spellings of the states that a model declares. Those are no markers.
    """

    def __init__(self, declared: Mapping[Any, list[Any]], states: Mapping[Any, Collection[str]]) -> None:
        self._declared, self._states = declared, states
        self._markers: dict[Any, set[str]] = {}
        self._with_numbers: set[Any] = set()
        self._with_words: set[Any] = set()

    @property
    def has_markers(self) -> bool:
        """Whether any were met, so that what they mean depends on the rest of the file."""
        return any(self._markers.values())

    def add(self, columns: Mapping[Any, Column]) -> None:
        """Take in a chunk."""
        for name, column in columns.items():
            if name in self._declared or column.declared:
                continue
            values = set(column.values) - BLANKS - {name}  # the name is there if the header is repeated
            self._markers.setdefault(name, set()).update((values & _USUAL).difference(self._states.get(name, ())))
            if name not in self._with_words and (others := values - _USUAL):
                (self._with_numbers if _are_numerals(others) else self._with_words).add(name)

    def applied(self, columns: Mapping[Any, Column]) -> dict[Any, Column]:
        """Return a chunk with its missing values marked."""
        missing = self._missing()
        return {
            name: marked(column, self._declared[name])
            if name in self._declared
            else replace(column, missing=frozenset(missing & self._markers.get(name, set())))
            for name, column in columns.items()
        }

    def report(self, source: str) -> None:
        """Warn if a marker is taken as missing in a column of text."""
        missing = self._missing()
        touched = [name for name, found in self._markers.items() if name in self._with_words and found & missing]
        if touched:
            markers = sorted(missing & set().union(*(self._markers[name] for name in touched)))
            warnings.warn(
                f"{source}: {abridged(markers)} is missing among numbers, and so also in the text of "
                f"{abridged(touched)}. If it is a state there, list that column's own markers (missing, --missing)",
                stacklevel=2,
            )

    def _missing(self) -> set[str]:
        return set().union(*(self._markers[name] for name in self._with_numbers - self._with_words))


def _are_numerals(texts: Iterable[str]) -> bool:
    try:
        for text in texts:
            float(text.replace(",", "."))
    except ValueError:
        return False
    return True

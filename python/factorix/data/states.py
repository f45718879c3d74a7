"""The states of variables that no model has declared, from the values in their columns."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from .. import _core
from ..arguments import Floats
from ..errors import InvalidInput, UnknownName
from .bins import Binning, Bins
from .census import Census
from .table import Coding, Table

States: TypeAlias = Mapping[Any, Sequence[Hashable]] | None
Censuses: TypeAlias = dict[Any, Census]


@dataclass(frozen=True)
class StateRules:
    """What the caller said of the states. The first three are the options of `fit`."""

    states: States = None
    bins: Bins = None
    max_states: int | None = None
    target: Hashable | None = None
    """The column of classes, which bins in general leave alone, and which MDL bins predict."""
    needed: Collection[str] | None = None
    """The spellings of the columns that must be variables, if not all. Others are left out if they cannot be."""

    def count(self, table: Table, weights: Floats | None = None) -> Censuses:
        """Count the values of each column of a table, or of a chunk of one."""
        binnings, found = self._binnings(table.columns), {}
        table.convert(name for name in table.columns if self._is_needed(name))
        for name in table.columns:
            try:
                column = table.column(name)
            except InvalidInput as error:
                found[name] = Census(fault=error)
                continue
            census = found[name] = Census.of(column)
            binning = binnings.get(str(name), binnings.get(...))
            if binning and census.has_only_numerals():
                classes = None if binning.target is None else table.column(binning.target)
                if classes or weights is not None or column.declared:
                    census.weigh(column, classes, weights)
        return found

    def find(self, parts: Iterable[Censuses], coding: Coding = "states") -> dict[Any, tuple[Any, ...]]:
        """Return the states of each column: as given, as bins, or else its values. Hidden variables follow.

        `coding` says what the numbers of an array are; None if that is not known.

        Raises
        ------
        InvalidInput
            Naming every column of measurements or identifiers that the bins do not cover.
        """
        censuses: Censuses = {}
        for part in parts:
            for name, census in part.items():
                if censuses.setdefault(name, census) is not census:
                    censuses[name].add(census)
        declared = {str(name): name for name in self.states or {}}
        found = {name: self._listed(declared.pop(str(name))) for name in censuses if str(name) in declared}
        binnings, plain, refused = self._binnings(censuses), {}, []
        for name, census in censuses.items():
            try:
                if name in found:
                    continue
                if binning := self._binning(name, census.without_markers(), binnings):
                    found[name] = census.binned(name, binning)
                elif not census.too_many(self.max_states):
                    census.check_for_slips(name)
                    plain[name] = census
                elif self._is_needed(name):
                    refused.append(
                        f"{name!r} ({len(census.counts)} different {'numbers' if census.numbers() else 'texts'})"
                    )
            except InvalidInput:
                if self._is_needed(name) or str(name) in binnings:
                    raise
        if refused:
            raise InvalidInput(
                f"these columns look like measurements or identifiers, not states: {', '.join(refused)}. Leave them "
                "out (--drop), bin the numbers (bins, --bins), or allow more states (max_states, --max-states)"
            )
        found |= _plain_states(plain, coding)
        return {name: found[name] for name in censuses if name in found} | {
            name: self._listed(name) for name in declared.values()
        }

    def _is_needed(self, name: Any) -> bool:
        return self.needed is None or str(name) in self.needed

    def _binning(self, name: Any, census: Census, binnings: Mapping[Any, Binning]) -> Binning | None:
        """Return how to bin a column, if it is to be."""
        if census.fault:
            raise census.fault
        if not census.counts:
            raise InvalidInput(f"column {name!r} is empty in every row, so its states are unknown; leave it out")
        general = binnings.get(...)
        if str(name) in binnings or general is None:
            return binnings.get(str(name))
        if name == self.target or (general.target is not None and str(name) == str(general.target)):
            return general if census.too_many(self.max_states) and census.numbers() and not general.target else None
        return general if census.is_measurement(general.count, self.max_states) else None

    def _binnings(self, columns: Iterable[Any]) -> dict[Any, Binning]:
        """Return the bins by the spelling of their column, and those for all measurements under ``...``."""
        given = self.bins if isinstance(self.bins, Mapping) else {} if self.bins is None else {...: self.bins}
        known, found = [str(name) for name in columns], dict[Any, Binning]()
        for name, each in given.items():
            if name is not ... and str(name) not in known:
                hint = _core.suggestion(str(name), known)
                raise UnknownName(f"bins are given for {str(name)!r}, which is not a column{hint}")
            try:
                found[name if name is ... else str(name)] = Binning.of(each, self.target)
            except InvalidInput as error:
                raise InvalidInput(f"the bins{'' if name is ... else f' of column {name!r}'}: {error}") from None
        return found

    def _listed(self, name: Any) -> tuple[Any, ...]:
        given: Any = (self.states or {})[name]
        states = range(int(given)) if isinstance(given, numbers.Integral) else given
        if isinstance(states, str) or not isinstance(states, Collection) or not 0 < len(states) <= 10**6:
            raise InvalidInput(f"the states of {name!r} must be a list of them, or their number, not {given!r}")
        return tuple(states)


def _plain_states(censuses: Censuses, coding: Coding) -> dict[Any, tuple[Any, ...]]:
    """Return the states of columns that are not binned. An array holds positions if it can, in every column."""
    positions = {} if coding == "states" else {name: census.positions() for name, census in censuses.items()}
    unfit = [name for name, states in positions.items() if states is None]
    if coding == "states" or (unfit and coding is None):
        return {name: census.states() for name, census in censuses.items()}
    if unfit:
        raise InvalidInput(f"column {unfit[0]!r} has numbers that are no positions, which count from 0")
    for name, census in censuses.items():
        if not positions[name]:
            raise InvalidInput(f"column {name!r} is empty in every row, so its states are unknown; leave it out")
        if coding is None and set(census.counts) == {-1, 1} and not any(0 in each.counts for each in censuses.values()):
            raise InvalidInput(
                f"column {name!r} could hold the states -1 and 1, or positions with -1 for missing; "
                "say which with coding='states' or coding='positions'"
            )
    return {name: states for name, states in positions.items() if states}

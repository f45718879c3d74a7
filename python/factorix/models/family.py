"""A node and its parents while their table is being read, and the errors that name the node and the row."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from ..arguments import Floats, abridged, whole_number
from ..errors import InvalidInput, InvalidType, TooLarge, UnknownName
from ..factor import MOST_AXES, Factor
from ..names import Names
from ..variables import Var, trusted_vars

States: TypeAlias = Mapping[Any, int | Sequence[Hashable]]

MOST_ENTRIES = 2**26
"""Of a table that is filled in here, rather than given as an array."""


def declared_states(states: Any, what: str) -> Sequence[Hashable]:
    """Return states that were declared as a count or as an ordered collection of names."""
    if isinstance(states, (int, np.integer)):
        return range(whole_number(states, f"the number of {what}", 1, 2**30))
    if isinstance(states, range) and states == range(len(states)) and states:
        return states
    if type(states) not in (list, tuple) and (
        isinstance(states, str | Set | Mapping) or not isinstance(states, Iterable)
    ):
        raise InvalidType(f"the {what} must be a list of names or a count, not {states!r}")
    listed = tuple(states.tolist() if hasattr(states, "tolist") else states)
    try:
        distinct = len(set(listed))
    except TypeError:
        distinct = 0
    if not distinct:
        raise InvalidInput(f"the {what} must be one or more hashable names, not {states!r}")
    if distinct < len(listed):
        raise InvalidInput(f"the {what} must all differ, but are {abridged(listed)}")
    return listed


class Family:
    """Variable `child` of a network in the making, whose parents' states are known. Its own may not be yet."""

    def __init__(self, names: Names, child: int, parents: Sequence[int]) -> None:
        self.names, self.child, self.parents = names, child, parents
        self.rows = tuple(map(names.counts.item, parents))

    @property
    def name(self) -> Hashable:
        """What the child goes by."""
        return self.names.key(self.child)

    @property
    def parent_names(self) -> list[Hashable]:
        """What the parents go by."""
        return list(map(self.names.key, self.parents))

    @property
    def count(self) -> int:
        """The child's number of states, or 0 while that is unknown."""
        count: int = self.names.counts.item(self.child)
        return count

    @property
    def vars(self) -> tuple[Var, ...]:
        """The parents, then the child. In a network in the making, labels are indices."""
        return trusted_vars([*zip(self.parents, self.rows), (self.child, self.count)])

    def suggest(self, states: int | Sequence[Hashable]) -> None:
        """Give the child these states, unless it has some."""
        if not self.count:
            known = declared_states(states, f"states of {self.name!r}")
            self.names.counts[self.child] = len(known)
            self.names.state_names[self.child] = None if isinstance(known, range) else known  # type: ignore[index]

    def place(self, row: Sequence[int] = ()) -> str:
        """Return words for the row where the first few parents have these state numbers."""
        given = ", ".join(f"{self.names.key(i)}={self.names.states(i)[s]}" for i, s in zip(self.parents, row))
        return f"the table of {self.name!r}" + (f" given {given}" if given else "")

    def state(self, i: int, state: Any, row: Sequence[int] = ()) -> int:
        """Return the number of a state of variable `i`, which was met in `row`."""
        try:
            return self.names.state(i, state)
        except UnknownName as error:
            raise UnknownName(f"in {self.place(row)}: {error}") from None

    def check_size(self) -> None:
        """Raise `TooLarge` unless the whole table can be filled in."""
        entries = math.prod(self.rows) * max(self.count, 1)
        if entries > MOST_ENTRIES or len(self.rows) >= MOST_AXES:
            raise TooLarge(
                f"{self.place()} would have {entries:,} entries over {len(self.rows)} parents; "
                f"the limits are {MOST_ENTRIES:,} and {MOST_AXES - 1}"
            )

    def factor(self, table: Floats) -> Factor:
        """Return the factor for an array with an axis for each parent, or one for them all, and then the child's."""
        if not (count := self.count) and table.ndim and table.size:
            self.names.counts[self.child] = count = table.shape[-1]
        shape = (*self.rows, count)
        if not count or (table.shape != shape and table.shape != (math.prod(self.rows), count)):
            axes = ", ".join(map(str, [*self.parent_names, self.name]))
            wanted = f"shape {shape}" if self.count else "probabilities along an axis"
            raise InvalidInput(f"{self.place()} needs {wanted} for ({axes}), not {table.shape}")
        if (bad := _core.first_non_weight(table)) < table.size:
            at = [int(s) for s in np.unravel_index(bad, shape)]
            raise InvalidInput(f"{self.place(at)} has {table.flat[bad]}, which is no probability")
        pairs = list(zip((*self.parents, self.child), shape))
        return Factor._wrap(_core.dense_factor(pairs, pairs, table))


class Node(ABC):
    """A rule that stands for a conditional table."""

    is_function = False

    @property
    def parents(self) -> list[Hashable]:
        """The parents, if the rule names them."""
        return []

    @abstractmethod
    def factor(self, family: Family) -> Factor:
        """Return the table for one node."""

"""Nodes of a Bayesian network that are given by a rule instead of a table."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import floats
from ..errors import InvalidInput, InvalidType
from ..factor import Factor
from ..labelled import is_pandas, labels_of
from .family import Family, Node
from .tables import distribution, read_table

_AFFIRMATIVE = {"1", "true", "t", "yes", "y", "on", "present", "positive"}
_NEGATIVE = {"0", "false", "no", "off", "absent", "negative", "none"}  # "f" and "n" may be female and north


def _keyed(given: Any) -> Any:
    """Return a Series as a mapping, or as a list if it has no labels of its own, and anything else as it is."""
    if not is_pandas(given) or given.ndim != 1:
        return given
    if given.index.has_duplicates:
        raise InvalidInput(f"a parent is listed twice in {given.index.tolist()}")
    return given.tolist() if isinstance(labels_of(given.index), range) else given.to_dict()


def _named_in(given: Any) -> list[Hashable]:
    return list(keyed) if isinstance(keyed := _keyed(given), Mapping) else []


def _by_parent(given: Any, family: Family, what: str) -> list[Any]:
    """Return an item for each parent, from a mapping or from a list in the parents' order."""
    given = given.to_dict() if is_pandas(given) and set(given.index) == set(family.parent_names) else _keyed(given)
    if isinstance(given, Mapping):
        if set(given) == set(family.parent_names):
            return [given[name] for name in family.parent_names]
    elif isinstance(given, list | tuple | np.ndarray) and len(given) == len(family.parents):
        return list(given)
    raise InvalidInput(f"{family.place()} needs {what} for each of its parents {family.parent_names}, not {given!r}")


@dataclass(frozen=True)
class NoisyOr(Node):
    """A binary node that each binary parent, when on, turns on independently. Its cost is linear in the parents.

    Parameters
    ----------
    probabilities : mapping or sequence
        The chance that each parent alone turns the node on. A mapping also says who the parents are.
    leak : float
        The chance that the node is on when every parent is off.
    on : mapping, optional
        The state that means "on", for the node or any parent. By default it is the second state, unless the first is
        a word for yes (1, true, t, yes, y, on, present, positive) or the second is one for no (0, false, no, off,
        absent, negative, none).

    Examples
    --------
    >>> net = fx.BayesianNetwork({"Flu": [0.5, 0.5], "Cold": [0, 1], "Fever": NoisyOr({"Flu": 0.8, "Cold": 0.5})})
    >>> net.cpd("Fever").values[1, 1]
    array([0.1, 0.9])
    """

    probabilities: Mapping[Any, float] | Sequence[float]
    leak: float = 0.0
    on: Mapping[Any, Hashable] | None = None

    @property
    def parents(self) -> list[Hashable]:
        """The parents, if `probabilities` is a mapping."""
        return _named_in(self.probabilities)

    def _on_state(self, family: Family, i: int) -> int:
        name, states = family.names.key(i), family.names.states(i)
        if len(states) != 2:
            raise InvalidInput(f"{family.place()} is a noisy-OR, but {name!r} has {len(states)} states; use NoisyMax")
        if self.on is not None and name in self.on:
            return family.state(i, self.on[name])
        words = [str(state).lower() for state in states]
        first, second = ((word in _AFFIRMATIVE) - (word in _NEGATIVE) for word in words)
        return 0 if first > second else 1

    def factor(self, family: Family) -> Factor:
        """Return the table for one node."""
        family.suggest(2)
        members = {*family.parent_names, family.name}
        if self.on is not None and not (isinstance(self.on, Mapping) and members.issuperset(self.on)):
            raise InvalidInput(f"in {family.place()}, `on` must map it or its parents to states, not be {self.on!r}")
        chances = floats([self.leak, *_by_parent(self.probabilities, family, "a probability")], family.place())
        for source, chance in zip(["the leak", *family.parent_names], chances):
            if chance.ndim or not 0 <= chance <= 1:
                raise InvalidInput(f"{family.place()} has {chance} for {source}, which is no probability")
        *parents, child = family.vars
        on_first = not self._on_state(family, family.child)
        rows = np.column_stack([np.append(1, 1 - chances), np.append(0, chances)])
        quiet, leak, *fired = rows[:, ::-1] if on_first else rows
        proposals = [
            [quiet, row] if self._on_state(family, i) else [row, quiet] for i, row in zip(family.parents, fired)
        ]
        return Factor.noisy_max(parents, child, proposals, leak, highest_first=on_first)


@dataclass(frozen=True)
class NoisyMax(Node):
    """A node whose states are grades, lowest first: each parent proposes one independently, and the highest wins.

    Parameters
    ----------
    proposals : mapping or sequence
        For each parent, the table that the node would have if that were its only parent and there were no leak, in
        any form that `BayesianNetwork` takes. A mapping also says who the parents are.
    leak : sequence or mapping, optional
        One more proposal, made whatever the parents are. By default it is the lowest grade.
    """

    proposals: Mapping[Any, Any] | Sequence[Any]
    leak: ArrayLike | Mapping[Any, float] | None = None

    @property
    def parents(self) -> list[Hashable]:
        """The parents, if `proposals` is a mapping."""
        return _named_in(self.proposals)

    def factor(self, family: Family) -> Factor:
        """Return the table for one node."""
        given = _by_parent(self.proposals, family, "a table of proposals")
        alone = [Family(family.names, family.child, [i]) for i in family.parents]
        blocks = [read_table(table, one).values for table, one in zip(given, alone)]
        if self.leak is None and not family.count:
            raise InvalidInput(f"{family.place()} has neither a parent nor a leak")
        leak = np.eye(1, family.count)[0] if self.leak is None else distribution(self.leak, family)
        *parents, child = family.vars
        try:
            return Factor.noisy_max(parents, child, blocks, leak)
        except InvalidInput:
            rows = [(one.place([s]), row) for one, block in zip(alone, blocks) for s, row in enumerate(block)]
            rows.append((f"the leak of {family.name!r}", leak))
            place, row = max(rows, key=lambda item: abs(item[1].sum() - 1) if item[1].min() >= 0 else np.inf)
            raise InvalidInput(f"{place} must be probabilities that sum to 1, not {row.tolist()}") from None


@dataclass(frozen=True)
class Deterministic(Node):
    """A node whose state is a function of its parents' states.

    Parameters
    ----------
    function : callable
        Called once for each joint state of the parents, with their states in order. Unless the node's states are
        declared, they are the values that it returns, in the order in which they first appear.

    Examples
    --------
    >>> dice = {"A": [1 / 3] * 3, "B": [1 / 3] * 3, "Sum": Deterministic(lambda a, b: a + b)}
    >>> fx.BayesianNetwork(dice, parents={"Sum": ["A", "B"]}).states("Sum")
    [0, 1, 2, 3, 4]
    """

    function: Callable[..., Hashable]
    is_function = True

    def factor(self, family: Family) -> Factor:
        """Return the table for one node."""
        if not callable(self.function):
            raise InvalidType(f"{family.place()} needs a function, not {self.function!r}")
        family.check_size()
        first_row: dict[Hashable, int] = {}
        firsts = []
        for row, states in enumerate(itertools.product(*map(family.names.states, family.parents))):
            try:
                value = self.function(*states)
                firsts.append(first_row.setdefault(value.item() if isinstance(value, np.generic) else value, row))
            except Exception as error:
                place = family.place(_unravel(row, family))
                raise InvalidInput(f"the function for {place} failed: {error!r}") from error
        family.suggest(list(first_row))
        family.check_size()
        numbers = np.zeros(len(firsts), dtype=np.int64)
        for value, row in first_row.items():
            numbers[row] = family.state(family.child, value, _unravel(row, family))
        table = np.zeros((len(firsts), family.count))
        table[np.arange(len(firsts)), numbers[firsts]] = 1
        return family.factor(table)


def _unravel(row: int, family: Family) -> list[int]:
    return [int(state) for state in np.unravel_index(row, family.rows)]

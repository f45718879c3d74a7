"""Variables, and sets of them ordered by label."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from . import _core
from .arguments import whole_number
from .errors import InvalidInput, InvalidType


class Var(tuple[int, int]):
    """A discrete variable. Equal labels mean the same variable.

    Parameters
    ----------
    label : int
        Not negative. Labels may be sparse and large.
    states : int
        The number of states, which count from 0.

    Examples
    --------
    >>> fx.Var(7, 3).states
    3
    """

    __slots__ = ()

    def __new__(cls, label: int, states: int) -> Var:  # noqa: D102
        return tuple.__new__(
            cls, (whole_number(label, "a label"), whole_number(states, f"the number of states of {label}", 1, 2**30))
        )

    @property
    def label(self) -> int:
        """The number that identifies the variable."""
        return self[0]

    @property
    def states(self) -> int:
        """How many states it has."""
        return self[1]

    def __getnewargs__(self) -> tuple[int, int]:
        return self[0], self[1]

    def __repr__(self) -> str:
        return f"Var({self[0]}, {self[1]})"


def trusted_vars(pairs: Iterable[tuple[int, int]]) -> tuple[Var, ...]:
    """Return the core's (label, states) pairs as variables, unchecked."""
    return tuple([tuple.__new__(Var, pair) for pair in pairs])


def var_list(variables: Var | Iterable[Var]) -> list[Var]:
    """Return one variable, or any collection of them, as a list."""
    many = type(variables) is list or (isinstance(variables, Iterable) and not isinstance(variables, Var))
    listed: list[Any] = list(variables) if many else [variables]
    for each in listed:
        if not isinstance(each, Var):
            raise InvalidType(f"expected a Var, not {each!r}")
    return listed


class VarSet(Set[Var]):
    """An immutable set of variables, ordered by label. It has the operators of a `frozenset`.

    Examples
    --------
    >>> a, b = fx.Var(0, 2), fx.Var(1, 3)
    >>> both = fx.VarSet([b, a])
    >>> both.linear_state({a: 1, b: 2}), both.states_at(5)
    (5, (1, 2))
    """

    __slots__ = ("_members", "_vars")

    def __init__(self, variables: Var | Iterable[Var] = (), *more: Var) -> None:
        self._vars = trusted_vars(_core.sorted_vars(var_list(variables) + var_list(more)))
        self._members = frozenset(self._vars)

    @property
    def labels(self) -> tuple[int, ...]:
        """The labels, in increasing order."""
        return tuple(var.label for var in self._vars)

    @property
    def size(self) -> int:
        """The number of joint states."""
        return math.prod(var.states for var in self._vars)

    def linear_state(self, states: Mapping[Var, int] | Sequence[int]) -> int:
        """Return the position in a table of a joint state; the lowest label changes fastest."""
        if isinstance(states, Mapping):
            if missing := [var for var in self._vars if var not in states]:
                raise InvalidInput(f"no state is given for {missing[0]}")
            states = [states[var] for var in self._vars]
        return _core.linear_state(self._vars, [whole_number(s, "a state", high=2**30) for s in states])

    def states_at(self, linear: int) -> tuple[int, ...]:
        """Return the state of each variable at a position in a table: the inverse of `linear_state`."""
        return tuple(_core.states_at(self._vars, whole_number(linear, "a linear state")))

    def __contains__(self, var: object) -> bool:
        return var in self._members

    def __iter__(self) -> Iterator[Var]:
        return iter(self._vars)

    def __len__(self) -> int:
        return len(self._vars)

    def __getitem__(self, position: int) -> Var:
        return self._vars[position]

    def __hash__(self) -> int:
        return hash(self._members)

    def __reduce__(self) -> tuple[Any, ...]:
        return VarSet, (self._vars,)

    def __repr__(self) -> str:
        return f"VarSet({list(self._vars)})"

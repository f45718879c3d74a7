"""Dynamic Bayesian networks: two time slices that unroll to any length."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..arguments import position, whole_number
from ..errors import InvalidInput, InvalidType, TooLarge, UnknownName
from ..factor import Factor
from ..names import Names, VarLike
from ..variables import Var
from .arrays import select
from .bayesian import BayesianNetwork, Parents, network_of, parent_lists
from .family import States

MOST_UNROLLED = 10**8
"""Arcs and variables in all."""


class Step(NamedTuple):
    """A variable at one time. It equals the plain pair (name, time), and is written to files as ``name_time``."""

    name: Hashable
    time: int

    def __str__(self) -> str:
        return f"{self.name}_{self.time}"

    def __repr__(self) -> str:
        return repr(tuple(self))


class _Steps(Sequence[Step]):
    """The names of an unrolled network, each made when it is asked for."""

    def __init__(self, names: Sequence[Hashable], length: int) -> None:
        self.names, self.length = names, length

    def __len__(self) -> int:
        return len(self.names) * self.length

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        time, i = divmod(position(index, len(self), "variable"), len(self.names))
        return Step(self.names[i], time)

    def __iter__(self) -> Iterator[Step]:
        return (Step(name, time) for time, name in itertools.product(range(self.length), self.names))


class _UnrolledNames(Names):
    """Finds (name, time) by arithmetic, so that a long network needs no dictionary of all its names."""

    def __init__(self, one_slice: Names, length: int) -> None:
        states = list(one_slice.state_names) * length if any(one_slice.state_names or ()) else None  # type: ignore[arg-type]
        counts = np.tile(one_slice.counts, length)
        super().__init__(np.arange(len(counts)), counts, _Steps(one_slice.keys, length), states)
        self._in_slice, self._length = {name: i for i, name in enumerate(one_slice.keys)}, length

    def find(self, key: VarLike) -> int | None:
        if isinstance(key, Var) or not isinstance(key, tuple):
            return super().find(key)
        if len(key) != 2 or not isinstance(key[0], Hashable) or not isinstance(key[1], int | np.integer):
            return None
        i = self._in_slice.get(key[0])
        return None if i is None or not 0 <= key[1] < self._length else int(key[1]) * len(self._in_slice) + i

    def is_variable(self, key: tuple[Any, ...]) -> bool:
        return isinstance(key, Var) or (
            len(key) == 2 and isinstance(key[1], int | np.integer) and key[0] in self._in_slice
        )


class DynamicBayesianNetwork:
    """A Bayesian network that repeats in time.

    Variables are pairs (name, 0) in the first slice and (name, 1) in each later one. A variable of slice 1 may have
    parents in either slice. A name with no table for slice 1 has its table and parents of slice 0 at all times.

    Parameters
    ----------
    cpds, parents
        As for `BayesianNetwork`, over such pairs.
    states : mapping, optional
        Each name's states.

    Examples
    --------
    >>> weather = fx.DynamicBayesianNetwork(
    ...     {("Rain", 0): [0.5, 0.5], ("Rain", 1): [[0.7, 0.3], [0.3, 0.7]], ("Wet", 0): [[0.8, 0.2], [0.1, 0.9]]},
    ...     parents={("Rain", 1): [("Rain", 0)], ("Wet", 0): [("Rain", 0)]},
    ... )
    >>> fx.infer(weather.unroll(2), {("Wet", 0): 1, ("Wet", 1): 1}).marginal(("Rain", 1)).values.round(3)
    array([0.117, 0.883])
    """

    def __init__(self, cpds: Mapping[Any, Any], parents: Parents = (), states: States | None = None) -> None:
        if not isinstance(cpds, Mapping) or not isinstance(states or {}, Mapping):
            raise InvalidType("cpds must map pairs (name, slice) to tables, and states must map names to states")
        arcs = parent_lists(parents, cpds)
        for key in itertools.chain(cpds, *arcs.values()):
            if not (isinstance(key, tuple) and len(key) == 2 and key[1] in (0, 1)):
                raise InvalidInput(f"a variable of a dynamic network is (name, 0) or (name, 1), not {key!r}")
            if (key[0], 0) not in cpds:
                raise UnknownName(f"{key[0]!r} has no table for slice 0")
        names = [name for name, time in cpds if time == 0]
        if not names:
            raise InvalidInput("a dynamic network needs at least one variable")
        if unknown := [key for key in arcs if key not in cpds] + [key for key in states or () if key not in names]:
            raise UnknownName(f"{unknown[0]!r} has parents or states, but no table")
        declared = {(name, 0): listed for name, listed in (states or {}).items()}
        first = BayesianNetwork({Step(name, 0): cpds[name, 0] for name in names}, _first_slice_arcs(arcs), declared)
        tables = {Step(name, time): cpds.get((name, time)) for time in (0, 1) for name in names}
        for name in names:
            tables[Step(name, 0)], arcs[name, 0] = first.cpd((name, 0)), list(first.parents((name, 0)))
            if (name, 1) not in cpds:
                tables[Step(name, 1)] = tables[Step(name, 0)]
                arcs[name, 1] = [(parent[0], 1) for parent in arcs[name, 0]]  # type: ignore[index]
        core, known = network_of(tables, arcs, {step: first._names.states(names.index(step.name)) for step in tables})
        arrays = core.to_arrays()
        for i, name in enumerate(names):
            if (name, 1) not in cpds:
                arrays["table_id"][len(names) + i] = arrays["table_id"][i]
        self._slice = Names(first._names.labels, first._names.counts, names, first._names.state_names)
        core = _core.Graph.from_arrays(select(arrays, np.arange(len(tables))))
        self._slices = BayesianNetwork._wrap(core.annotated(*known.as_text(), True), known)

    @property
    def names(self) -> list[Hashable]:
        """The names of the variables in one slice."""
        return list(self._slice.keys)

    @property
    def edges(self) -> list[tuple[Hashable, Hashable]]:
        """The arcs of the first two slices, as (parent, child)."""
        return self._slices.edges

    def states(self, name: Hashable) -> list[Hashable]:
        """Return the states of a variable."""
        return list(self._slice.states(self._slice.index(name)))

    def cpd(self, key: tuple[Hashable, int]) -> Factor:
        """Return the table of (name, 0) or (name, 1)."""
        return self._slices.cpd(key)

    def unroll(self, length: int) -> BayesianNetwork:
        """Return the network over (name, 0), ..., (name, length - 1). Its slices share one copy of each table.

        Its variables are in order of time, and within a slice in the order of `names`.
        """
        length, width = whole_number(length, "the length", low=1), len(self._slice)
        two = self._slices._core.to_arrays()
        if length * int(two["scope_begin"][-1] - two["scope_begin"][width]) > MOST_UNROLLED:
            raise TooLarge(f"{length:,} slices would have over {MOST_UNROLLED:,} variables and arcs")
        names = _UnrolledNames(self._slice, length)
        source = np.where(names.labels < width, names.labels, width + names.labels % width)
        arrays = select(two, source) | {"labels": names.labels, "states": names.counts}
        shift = np.repeat((names.labels - source).astype(np.uint32), np.diff(arrays["scope_begin"]))
        arrays["scope"] += shift
        arrays["given"] += shift
        return BayesianNetwork._wrap(_core.Graph.from_arrays(arrays).annotated([], [], True), names)

    def _from_unrolled(self, network: BayesianNetwork) -> DynamicBayesianNetwork:
        """Return this model with the tables of `network`, which has the shape of ``unroll(n)`` for some n >= 2."""
        twin = object.__new__(type(self))
        core = self._slices._core.with_numbers(network._core.to_arrays()["numbers"])
        twin.__dict__ = self.__dict__ | {"_slices": self._slices._with_core(core)}
        return twin

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.names}>"

    def _repr_html_(self) -> str | None:
        return self._slices._repr_html_()


def _first_slice_arcs(arcs: Mapping[Any, list[Any]]) -> dict[Any, list[Any]]:
    first = {child: parents for child, parents in arcs.items() if child[1] == 0}
    for child, parents in first.items():
        if later := [parent for parent in parents if parent[1] == 1]:
            raise InvalidInput(f"the arc from {later[0]!r} to {child!r} goes back in time")
    return first

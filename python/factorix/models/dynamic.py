"""Dynamic Bayesian networks: two time slices that unroll to any length."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..annotation import Annotations
from ..arguments import position, whole_number
from ..errors import InvalidInput, InvalidType, UnknownName
from ..factor import Factor
from ..graph import carried
from ..labelled import axis_names, is_labelled
from ..names import Names, VarLike
from ..variables import Var
from .arrays import select
from .bayesian import BayesianNetwork, Parents, network_of, parent_lists
from .family import Family, Node, States
from .online import Tracker
from .tables import read_table


class Step(NamedTuple):
    """A variable at one time. It equals the plain pair (name, time), and is written to files as ``name_time``."""

    name: Hashable
    time: int

    def __str__(self) -> str:
        return f"{self.name}_{self.time}"

    def __repr__(self) -> str:
        return repr(tuple(self))


class _Steps(Sequence[Hashable]):
    """The names of an unrolled network, each made when it is asked for."""

    static: Sequence[Hashable] = ()

    def __init__(self, static: Sequence[Hashable], names: Sequence[Hashable], length: int) -> None:
        self.static, self.names, self.length = static, names, length

    def __len__(self) -> int:
        return len(self.static) + len(self.names) * self.length

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        index = position(index, len(self), "variable")
        if index < len(self.static):
            return self.static[index]
        time, i = divmod(index - len(self.static), len(self.names))
        return Step(self.names[i], time)

    def __iter__(self) -> Iterator[Hashable]:
        yield from self.static
        yield from (Step(name, time) for time, name in itertools.product(range(self.length), self.names))


class UnrolledNames(Names):
    """Finds (name, time) by arithmetic, so that a long network needs no dictionary of all its names."""

    def __init__(self, one_slice: Names, num_static: int, length: int) -> None:
        keys, listed = one_slice.keys, list(one_slice.state_names or ())
        states = listed[:num_static] + listed[num_static:] * length if any(listed) else None
        counts = np.concatenate([one_slice.counts[:num_static], np.tile(one_slice.counts[num_static:], length)])
        super().__init__(np.arange(len(counts)), counts, _Steps(keys[:num_static], keys[num_static:], length), states)
        self.one_slice, self.num_static, self.length = one_slice, num_static, length
        self._static = {name: i for i, name in enumerate(keys[:num_static])}
        self._in_slice = {name: i for i, name in enumerate(keys) if i >= num_static}

    def find(self, key: VarLike) -> int | None:
        """Return the index of a pair (name, time), a static variable, a `Var` or a label, or None."""
        if isinstance(key, Var) or not isinstance(key, tuple):
            return self._static[key] if isinstance(key, str) and key in self._static else super().find(key)
        if len(key) != 2 or not isinstance(key[0], Hashable) or not isinstance(key[1], int | np.integer):
            return None
        i = self._in_slice.get(key[0])
        return None if i is None or not 0 <= key[1] < self.length else int(key[1]) * len(self._in_slice) + i

    def is_variable(self, key: tuple[Any, ...]) -> bool:
        """Return whether a tuple is one variable rather than several."""
        return isinstance(key, Var) or (
            len(key) == 2 and isinstance(key[1], int | np.integer) and key[0] in self._in_slice
        )


class ByPosition(Node):
    """A factor of any kind as a node's table, whose axes and states are in order already, whatever it calls them."""

    def __init__(self, table: Factor) -> None:
        self.table = table

    def factor(self, family: Family) -> Factor:
        """Return the table for one node."""
        if self.table.kind != "noisy_max":
            return family.factor(self.table.values)
        family.suggest(self.table.shape[-1])
        return self.table.copy().shared_with(family.vars)


class _Labelled(Node):
    """A table with labels, whose axes may be called by names alone instead of by (name, slice)."""

    def __init__(self, table: Any) -> None:
        self.table = table

    def factor(self, family: Family) -> Factor:
        names = family.names
        bare = [key[0] if isinstance(key, Step) else key for key in names.keys]
        wanted = Counter(bare[i] for i in (*family.parents, family.child))
        given = Counter(axis_names(self.table, wanted))
        # A name that stands for both slices must be on both of their axes, which are then taken in order.
        if all(given[name] in (0, count) for name, count in wanted.items()) and set(given) <= {None, *wanted}:
            family = Family(Names(names.labels, names.counts, bare, names.state_names), family.child, family.parents)
        return read_table(self.table, family)


class DynamicBayesianNetwork:
    """A Bayesian network that repeats in time.

    Variables are pairs (name, 0) in the first slice and (name, 1) in each later one. A variable of slice 1 may have
    parents in either slice. A name with no table for slice 1 has its table and parents of slice 0 at all times.
    A variable that is given by its name alone is static: it has one state for all time, and may be a parent of any.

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

    _num_static = 0

    def __init__(self, cpds: Mapping[Any, Any], parents: Parents = (), states: States | None = None) -> None:
        if not isinstance(cpds, Mapping) or not isinstance(states or {}, Mapping):
            raise InvalidType("cpds must map pairs (name, slice) to tables, and states must map names to states")
        arcs = parent_lists(parents, cpds)
        static, names = _variables(cpds, arcs)
        columns = dict(zip([*static, *names], [*static, *(Step(name, 0) for name in names)]))
        if unknown := [key for key in arcs if key not in cpds] + [key for key in states or () if key not in columns]:
            raise UnknownName(f"{unknown[0]!r} has parents or states, but no table")
        cpds = {key: _with_bare_names(table, columns) if key in arcs else table for key, table in cpds.items()}
        first = BayesianNetwork(
            {key: cpds[key] for key in columns.values()},
            {child: listed for child, listed in arcs.items() if _time(child) < 1},
            {columns[name]: listed for name, listed in (states or {}).items()},
        )
        tables: dict[Hashable, Any] = {key: ByPosition(first.cpd(key)) for key in columns.values()}
        declared = {key: first._names.states(i) for i, key in enumerate(tables)}
        arcs |= {key: first.parents(key) for key in tables}
        _require_forwards(arcs)
        for name in names:
            tables[Step(name, 1)], declared[name, 1] = cpds.get((name, 1), tables[name, 0]), declared[name, 0]
            if (name, 1) not in cpds:
                arcs[name, 1] = [(key[0], 1) if isinstance(key, tuple) else key for key in arcs[name, 0]]
        core, known = network_of(tables, arcs, declared)
        arrays = core.to_arrays()
        for i, name in enumerate(names, len(static)):
            if (name, 1) not in cpds:
                arrays["table_id"][len(names) + i] = arrays["table_id"][i]
        # The static variables, and then those of a slice. `_slices` has those, and then the variables of slice 1.
        self._slice = Names(first._names.labels, first._names.counts, list(columns), first._names.state_names)
        self._num_static = len(static)
        core = _core.Graph.from_arrays(select(arrays, np.arange(len(tables))))
        self._slices = BayesianNetwork._wrap(core.annotated(*known.as_text(), True), known)
        for name, key in columns.items():
            if isinstance(cpds[key], Node) and cpds[key].is_function:
                self.annotations[name].deterministic = True

    @property
    def names(self) -> list[Hashable]:
        """The names of the variables in one slice."""
        return list(self._slice.keys[self._num_static :])

    @property
    def static(self) -> list[Hashable]:
        """The names of the variables that do not change with time."""
        return list(self._slice.keys[: self._num_static])

    @cached_property
    def annotations(self) -> Annotations:
        """Titles, comments and layout, by name. They are read from files and written back."""
        return Annotations(self._slice)

    @property
    def edges(self) -> list[tuple[Hashable, Hashable]]:
        """The arcs of the first two slices, as (parent, child)."""
        return self._slices.edges

    def states(self, name: Hashable) -> list[Hashable]:
        """Return the states of a variable."""
        return list(self._slice.states(self._slice.index(name)))

    def cpd(self, key: Hashable) -> Factor:
        """Return the table of (name, 0), (name, 1) or a static variable."""
        return self._slices.cpd(key)

    def unroll(self, length: int) -> BayesianNetwork:
        """Return the network over (name, 0), ..., (name, length - 1). Its slices share one copy of each table.

        The static variables come first. The rest are in order of time, and within a slice in the order of `names`.
        """
        length, static = whole_number(length, "the length", low=1), self._num_static
        core = _core.unrolled(self._slices._core, static, len(self._slice), length, None)
        return BayesianNetwork._wrap(core, UnrolledNames(self._slice, static, length))

    def online(self) -> Tracker:
        """Return a tracker, which filters a stream one row at a time and forecasts from where it stands."""
        return Tracker(self)

    def _own_keys(self) -> list[Hashable]:
        """Return the variables of `_slices` but those of slice 1 that only repeat slice 0."""
        table_id, later = self._slices._core.table_id, len(self._slice)
        width = later - self._num_static
        return [key for i, key in enumerate(self._slices.names) if i < later or table_id(i) != table_id(i - width)]

    def _saved_fields(self) -> dict[str, Any]:
        keys, core, index = self._own_keys(), self._slices._core, self._slices._names.index
        return {
            "tables": {key: Factor._wrap(core.factor(index(key))) for key in keys},
            "parents": {key: self._slices.parents(key) for key in keys},
            "states": {name: self._slice.states(i) for i, name in enumerate(self._slice.keys)},
        }

    @classmethod
    def _from_saved_fields(cls, fields: dict[str, Any]) -> DynamicBayesianNetwork:
        tables = {key: ByPosition(table) for key, table in fields["tables"].items()}
        return cls(tables, fields["parents"], fields["states"])

    def _from_unrolled(self, network: BayesianNetwork) -> DynamicBayesianNetwork:
        """Return this model with the tables of `network`, which has the shape of ``unroll(n)`` for some n >= 2."""
        twin = object.__new__(type(self))
        core = self._slices._core.with_numbers(network._core.to_arrays()["numbers"])
        twin.__dict__ = self.__dict__ | {"_slices": self._slices._with_core(core)}
        return carried(self, twin)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.names}" + (f", static {self.static}>" if self.static else ">")

    def _repr_html_(self) -> str | None:
        return self._slices._repr_html_()


def _with_bare_names(table: Any, names: Mapping[Any, Any]) -> Any:
    is_named = not isinstance(table, Node) and is_labelled(table) and any(n in names for n in axis_names(table, names))
    return _Labelled(table) if is_named else table


def _time(key: Any) -> int:
    """Return a variable's slice. A static one comes before them all."""
    return int(key[1]) if isinstance(key, tuple) else -1


def _variables(cpds: Mapping[Any, Any], arcs: Mapping[Any, list[Any]]) -> tuple[list[Hashable], list[Hashable]]:
    """Return the static names, and those of a slice."""
    for key in itertools.chain(cpds, arcs, *arcs.values()):
        if (len(key) != 2 or key[1] not in (0, 1)) if isinstance(key, tuple) else key not in cpds:
            raise InvalidInput(f"a variable of a dynamic network is (name, 0), (name, 1) or static, not {key!r}")
        if isinstance(key, tuple) and (key[0], 0) not in cpds:
            raise UnknownName(f"{key[0]!r} has no table for slice 0")
        if not isinstance(key, tuple) and (key, 0) in cpds:
            raise InvalidInput(f"{key!r} is both static and in a slice")
    names = [key[0] for key in cpds if _time(key) == 0]
    if not names:
        raise InvalidInput("a dynamic network needs at least one variable (name, 0)")
    _require_forwards(arcs)
    return [key for key in cpds if _time(key) < 0], names


def _require_forwards(arcs: Mapping[Any, list[Any]]) -> None:
    for child, parents in arcs.items():
        for parent in parents:
            if _time(parent) > _time(child):
                cause = "goes back in time" if _time(child) == 0 else "ends at a static variable"
                raise InvalidInput(f"the arc from {parent!r} to {child!r} {cause}")

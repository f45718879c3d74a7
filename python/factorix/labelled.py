"""Tables that carry labels, matched by them to variables and states.

Series, frames, xarrays, factors and mappings are recognised by what they offer, so that no library is imported.
"""

from __future__ import annotations

import math
from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _core
from .arguments import Floats, Integers, abridged, floats
from .errors import InvalidInput, UnknownName

AxisStates: TypeAlias = Sequence[Hashable] | None
"""The states along an axis, or None where they are not known."""


class _Axis(NamedTuple):
    """An axis as it was given. `codes` broadcasts to the values, and says which of `labels` each belongs to."""

    name: Hashable
    labels: AxisStates
    codes: Integers


def is_pandas(given: Any) -> bool:
    """Return whether this is a DataFrame or a Series."""
    return hasattr(given, "iloc")


def is_frame(given: Any) -> bool:
    """Return whether this is a table with named columns, of pandas, polars or Arrow."""
    return hasattr(given, "columns") and (is_pandas(given) or hasattr(given, "to_pandas"))


def _is_factor(given: Any) -> bool:
    return hasattr(given, "max_marginal") and hasattr(given, "scope")


def is_labelled(given: Any) -> bool:
    """Return whether a table carries labels, or is a list of rows that do."""
    if type(given) is np.ndarray:
        return False
    if isinstance(given, list | tuple):
        return bool(given) and not isinstance(given[0], float | int) and any(map(is_labelled, given))
    return isinstance(given, Mapping) or is_pandas(given) or is_frame(given) or _is_factor(given) or _is_xarray(given)


def _is_xarray(given: Any) -> bool:
    return hasattr(given, "dims") and hasattr(given, "coords")


def labels_of(index: Any) -> Sequence[Hashable]:
    """Return the labels in a pandas index, as a `range` if they are only the numbers that pandas gives by default."""
    default = type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)
    return range(len(index)) if default else index.tolist()


def positions(labels: Sequence[Any], states: Sequence[Hashable], what: str, name: Hashable = None) -> Integers:
    """Return the position in `states` of each label, which matches a state as a cell of data does.

    A `range` of labels is a library's default numbering. It counts positions, unless its numbers are the states.
    """
    if len(labels) == len(states) and (labels == states or list(labels) == list(states)):
        return np.arange(len(labels))
    if isinstance(labels, range) and len(labels) != len(states):
        raise InvalidInput(f"{what} has {len(labels)} entries for {len(states)} states{_of(name)}")
    from .cells import StateFinder

    find = StateFinder(states)
    found = np.array([find(label) if isinstance(label, Hashable) else -1 for label in labels], dtype=np.int64)
    if isinstance(labels, range):
        if (found < 0).any() or len(set(found.tolist())) < len(found):
            return np.arange(len(labels))
        if states[0] is True:
            raise InvalidInput(f"{what} is numbered 0, 1, which could be positions or False, True; name the states")
    if (found < 0).any():
        owner, label = "there is" if name is None else f"{name!r} has", labels[int((found < 0).argmax())]
        raise UnknownName(f"in {what}: {owner} no state {label!r}; its states are {abridged(states)}")
    return found


def as_pandas(table: Any) -> Any:
    """Return a frame or a Series of any library as one of pandas."""
    return table if is_pandas(table) else table.to_pandas()


def in_order(given: Any, labels: AxisStates, what: str) -> Any:
    """Return a frame's columns, or a Series, as an array in the order of `labels`; anything else as it is."""
    if not is_frame(given) and not is_pandas(given):
        return given
    table = as_pandas(given)
    own, values = labels_of(table.axes[-1]), table.to_numpy()
    if labels is None and not all(isinstance(label, int) for label in own):
        return values
    labels = range(len(own)) if labels is None else labels
    places = positions(own, labels, what)
    if sorted(places.tolist()) != list(range(len(labels))):
        raise InvalidInput(f"{what} must have each of {abridged(labels)} once, not {abridged(own)}")
    return values[..., np.argsort(places)]


def aligned(
    given: Any,
    names: Sequence[Hashable],
    states: Sequence[AxisStates],
    what: str,
    *,
    fill: float | None = None,
    others: Container[Hashable] = (),
) -> Floats:
    """Return a table as an array with an axis for each of `names`, whose entries follow `states`.

    A table with no labels comes back as it stands, and its shape is the caller's to check.

    Parameters
    ----------
    given : array_like, Series, DataFrame, DataArray, Factor or mapping
        A frame is wide or long, with its variables as index levels or columns. A mapping is nested, or keyed by
        tuples of states.
    names : sequence
        Axes that have names are matched to these, and the rest are taken in order. None accepts any name, and so
        does the axis of a table that has only one.
    states : sequence
        The states along each axis. None keeps the order in the table.
    what : str
        Names the table in errors.
    fill : float, optional
        The value of a state that is left out along the last axis. By default that is an error.
    others : container
        Other variables of the model. An axis that is named after one is never taken for something else.
    """
    return with_states(given, names, states, what, fill=fill, others=others)[0]


def with_states(
    given: Any,
    names: Sequence[Hashable],
    states: Sequence[AxisStates],
    what: str,
    *,
    fill: float | None = None,
    others: Container[Hashable] = (),
) -> tuple[Floats, list[AxisStates]]:
    """Return what `aligned` does, and `states` with each None replaced by the table's own labels, if it has any."""
    if not is_labelled(given):
        return floats(given, what), list(states)
    reader = _Reader(list(names), list(states), what, fill, others)
    return reader.read(given, ()), [None if isinstance(a, range) else a for a in reader.states]


def axis_names(given: Any, variables: Container[Hashable] = ()) -> list[Hashable]:
    """Return the names that a table gives its axes, with None for each that has none.

    A column of a frame counts as an axis if it is called after one of `variables`.
    """
    if _is_factor(given):
        return list(given.names) if given._names and given._names.variables else [None] * len(given.vars)
    if _is_xarray(given):
        return [None if dim == f"dim_{a}" else dim for a, dim in enumerate(given.dims)]
    if is_frame(given):
        given = _indexed(given, variables)
        return [*given.index.names, *given.columns.names]
    return list(given.index.names) if is_pandas(given) else []


def _indexed(frame: Any, variables: Container[Hashable]) -> Any:
    """Return a pandas frame with the columns that hold variables moved to its index, unless that holds some."""
    frame = as_pandas(frame)
    if list(frame.index.names) != [None] or isinstance(labels_of(frame.columns), range):
        return frame
    # A column of numbers that is called by a number holds the entries for the state with that number.
    keys = [
        key for key, cells in frame.items() if key in variables and (isinstance(key, str) or cells.dtype.kind != "f")
    ]
    return frame.set_index(keys) if 0 < len(keys) < frame.shape[1] else frame


def _coordinate(array: Any, dim: Hashable, what: str) -> AxisStates:
    """Return the labels along one dimension of an xarray: its index, or else its only coordinate."""
    if dim in array.indexes:
        return labels_of(array.indexes[dim])
    along = [name for name, coordinate in array.coords.items() if coordinate.dims == (dim,)]
    if len(along) > 1:
        raise InvalidInput(f"{what} has the coordinates {along} along {dim!r}; make the one with the states its index")
    return array[along[0]].values.tolist() if along else None


def _levels(index: Any, shape: tuple[int, ...]) -> list[_Axis]:
    if index.nlevels == 1:
        return [_Axis(index.name, labels_of(index), np.arange(len(index)).reshape(shape))]
    found = [index.get_level_values(level).factorize(use_na_sentinel=False) for level in range(index.nlevels)]
    return [_Axis(name, labels.tolist(), codes.reshape(shape)) for name, (codes, labels) in zip(index.names, found)]


class _Reader:
    """Reads one table. States that are not known are those of the first row that has any."""

    def __init__(
        self, names: list[Hashable], states: list[AxisStates], what: str, fill: float | None, others: Container[Any]
    ) -> None:
        self.names, self.states, self.what, self.fill, self.others = names, states, what, fill, others

    def read(self, given: Any, row: tuple[int, ...]) -> Floats:
        """Return the part of the table in which the first axes are at the positions in `row`."""
        if len(row) == len(self.names) or not is_labelled(given):
            return self._plain(given, row)
        if isinstance(given, Mapping | list | tuple):
            return self._nested(given, row)
        values, axes = self._axes(given, row)
        return self._scattered(values, self._ordered(axes, row), row)

    def _place(self, row: Sequence[int]) -> str:
        axes: Any = zip(self.names, self.states, row)
        parts = [f"{states[s]}" if name is None else f"{name}={states[s]}" for name, states, s in axes]
        return self.what + (f" given {', '.join(parts)}" if parts else "")

    def _known(self, a: int, labels: Sequence[Hashable]) -> Sequence[Hashable]:
        """Return the states along axis `a`, which become `labels` if it has none yet."""
        known = self.states[a]
        if known is None:
            known = self.states[a] = labels if isinstance(labels, range) else tuple(dict.fromkeys(labels))
        return known

    def _plain(self, given: Any, row: tuple[int, ...]) -> Floats:
        values, axes = floats(given, self._place(row)), range(len(row), len(self.names))
        if values.ndim != len(axes) or not values.size:
            wanted = f"an entry for each state of {abridged(self.names[len(row) :])}" if axes else "one number"
            raise InvalidInput(f"{self._place(row)} needs {wanted}, not {given!r:.60}")
        for a, count in zip(axes, values.shape):
            if count != len(known := self._known(a, range(count))):
                unit = "probabilities" if self.fill == 0 and a == axes[-1] else "entries"
                raise InvalidInput(f"{self._place(row)} has {count} {unit} for {len(known)} states{_of(self.names[a])}")
        return values

    def _nested(self, given: Any, row: tuple[int, ...]) -> Floats:
        a, place = len(row), self._place(row)
        if isinstance(given, Mapping):
            items = self._grouped(given, a) if a + 1 < len(self.names) else list(given.items())
            labels = [key for key, _ in items]
            states = self._known(a, labels)
            parts = list(zip(positions(labels, states, place, self.names[a]).tolist(), (inner for _, inner in items)))
        else:
            states, parts = self._known(a, range(len(given))), list(enumerate(given))
            if len(parts) != len(states):
                raise InvalidInput(f"{place} needs an entry for each state{_of(self.names[a])}, not {given!r:.60}")
        found: dict[int, Any] = {}
        for s, inner in parts:
            if s in found:
                raise InvalidInput(f"{self._place((*row, s))} is listed twice")
            found[s] = inner if type(inner) is float and a + 1 == len(self.names) else self.read(inner, (*row, s))
        if not found:
            raise InvalidInput(f"{place} needs an entry for each state{_of(self.names[a])}, but is empty")
        if len(found) < len(states) and (self.fill is None or a + 1 < len(self.names)):
            raise InvalidInput(f"{self._place((*row, min(set(range(len(states))) - found.keys())))} is missing")
        return np.array([found.get(s, self.fill) for s in range(len(states))], dtype=np.float64)

    def _grouped(self, given: Mapping[Any, Any], a: int) -> list[tuple[Hashable, Any]]:
        """Return a mapping's items, with each key that is a tuple of several states nested under its first."""
        items: list[tuple[Hashable, Any]] = []
        groups: dict[Hashable, dict[Any, Any]] = {}
        for key, inner in given.items():
            if not (isinstance(key, tuple) and 0 < len(key) <= len(self.names) - a) or key in (self.states[a] or ()):
                items.append((key, inner))
            elif len(key) == 1:
                items.append((key[0], inner))
            else:
                groups.setdefault(key[0], {})[key[1:] if len(key) > 2 else key[1]] = inner
        return [*items, *groups.items()]

    def _axes(self, given: Any, row: tuple[int, ...]) -> tuple[Floats, list[_Axis]]:
        wanted, place = self.names[len(row) :], self._place(row)
        if _is_factor(given) or _is_xarray(given):
            if not getattr(given, "fits_floats", True):
                raise InvalidInput(f"{place} is a factor whose values are beyond the range of floats; normalise it")
            values = floats(given.values, place)
            if _is_factor(given):
                labels = list(given.states) if given._names else [None] * values.ndim
            else:
                labels = [_coordinate(given, dim, place) for dim in given.dims]
            codes = np.indices(values.shape, sparse=True)
            return values, list(map(_Axis, axis_names(given), labels, codes))
        if not is_frame(given):
            return floats(given.to_numpy(), place), _levels(given.index, (-1,))
        frame = _indexed(given, [*wanted, "state"] if len(wanted) == 1 and len(given) > 1 else wanted)
        values = floats(frame.to_numpy(), place)
        rows, columns = _levels(frame.index, (-1, 1)), _levels(frame.columns, (1, -1))
        if len(rows) + len(columns) > len(wanted):
            if len(frame) == 1 and len(columns) == len(wanted) and not set(frame.index.names) & set(wanted) - {None}:
                return values, columns
            if frame.shape[1] == 1:
                return values, rows
        return values, rows + columns

    def _ordered(self, axes: list[_Axis], row: tuple[int, ...]) -> list[_Axis]:
        """Return the given axes in the order of the wanted ones."""
        wanted = self.names[len(row) :]
        slots: list[_Axis | None] = [None] * len(wanted)
        rest = []
        for axis in axes:
            a = next((a for a, name in enumerate(wanted) if slots[a] is None and _same(axis.name, name)), None)
            if a is None:
                rest.append(axis)
            else:
                slots[a] = axis
        free = [a for a, slot in enumerate(slots) if slot is None]
        for a, axis in zip(free, rest):
            any_name = wanted[a] is None or len(wanted) == 1 or axis.name == "state"
            if axis.name is None or (any_name and axis.name not in self.others):
                slots[a] = axis
        if len(axes) != len(wanted) or any(slot is None for slot in slots):
            raise InvalidInput(
                f"{self._place(row)} needs an axis, an index level or a column for each of {wanted}, "
                f"not {[axis.name for axis in axes]}; a plain array is read by position"
            )
        return [slot for slot in slots if slot is not None]

    def _scattered(self, values: Floats, axes: list[_Axis], row: tuple[int, ...]) -> Floats:
        """Return the array that has each value where its labels say."""
        place, where, shape = self._place(row), [], []
        for a, axis in enumerate(axes, len(row)):
            labels = range(axis.codes.size) if axis.labels is None else axis.labels
            states = self._known(a, labels)
            if axis.labels is None and len(labels) != len(states):
                raise InvalidInput(f"{place} has {len(labels)} entries for {len(states)} states{_of(self.names[a])}")
            at = axis.codes if axis.labels is None else positions(labels, states, place, self.names[a])[axis.codes]
            where.append(np.broadcast_to(at, values.shape).ravel())
            shape.append(len(states))
        if not values.size:
            raise InvalidInput(f"{place} is empty")
        _core.require_memory(16.0 * math.prod(shape), place)  # the table and its counts
        flat = np.ravel_multi_index(where, shape)
        counts = np.bincount(flat, minlength=math.prod(shape)).reshape(shape)
        missing = counts == 0 if self.fill is None else ~counts.any(axis=-1)
        if (twice := counts.ravel()[flat] > 1).any():
            cell = tuple(int(s) for s in np.unravel_index(flat[twice.argmax()], shape))
            whole_row = len(cell) > 1 and (counts[cell[:-1]] > 1).all()
            raise InvalidInput(f"{self._place(row + (cell[:-1] if whole_row else cell))} is listed twice")
        if missing.any():
            raise InvalidInput(f"{self._place((*row, *np.argwhere(missing)[0].tolist()))} is missing")
        table = np.full(counts.shape, self.fill, dtype=np.float64)
        table.ravel()[flat] = values.ravel()
        return table


def _of(name: Hashable) -> str:
    return "" if name is None else f" of {name!r}"


def _same(given: Hashable, name: Hashable) -> bool:
    """Return whether an axis is called after a variable, as a file would spell it or as `to_xarray` does."""
    return given is not None and name is not None and (given == name or str(given) in (str(name), f"{name}_state"))

"""Tables as the core takes them: a state number for each cell."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..arguments import abridged
from ..cells import MISSING, UNKNOWN, StateFinder, composed, is_marker, whole_number, with_points
from ..errors import InvalidInput, UnknownName
from ..names import Names
from .columns import Column
from .missing import Missing
from .sources import as_file, as_table
from .table import Coding, Table

_BLOCK_CELLS = 1 << 20  # 4 MB of state numbers, which stay in the cache until they are counted
_LEAST_ROWS = 1024  # in a block, so that the calls for each column do not take most of the time


@dataclass(frozen=True)
class Encoded:
    """A column of state numbers, with -1 for a missing cell, for each of `variables`, which are indices.

    An array of state numbers is passed on as it is: the core checks their range. `index` is that of a pandas frame.
    """

    rows: int
    variables: list[int]
    columns: list[NDArray[np.int32]]
    index: Any = None

    def cases(self, weights: NDArray[np.float64] | None = None) -> _core.Cases:
        """Return the core's view of these rows."""
        return _core.Cases(self.rows, self.variables, self.columns, weights=weights)

    def table(self, names: Names) -> Table:
        """Return these rows as a table of positions, which needs no further matching."""
        columns = {names.key(i): column for i, column in zip(self.variables, self.columns, strict=True)}
        return Table(columns, self.rows, numbered=True, index=self.index).replaced(coding="positions")


def encode(
    data: Any, names: Names, *, ignore_others: bool = False, coding: Coding = None, missing: Missing = None
) -> Encoded:
    """Match the columns of `data` to a model's variables, and their cells to its states.

    Parameters
    ----------
    data : DataFrame, Arrow table, array, mapping of columns, list of rows, `Table` or path
    names : Names
        The model's names.
    ignore_others : bool
        Skip columns that are not variables of the model, rather than refuse them.
    coding : {"states", "positions"}, optional
        What the numbers of an array are, where they could be either.
    missing : list or mapping, optional
        The markers of missing values, for all columns or by column.

    Raises
    ------
    UnknownName
        For a column or a cell that the model does not know, naming the row, the column and the states.
    """
    if isinstance(data, Encoded):
        return data
    if file := as_file(data):
        data = file.expecting(names)
    return Encoder(as_table(data, coding=coding, missing=missing), names, ignore_others=ignore_others).all()


def encode_cells(cells: Any, states: Sequence[Any], what: str = "cells") -> NDArray[np.int32]:
    """Return the state number of each of `cells`, a list or a column, and -1 where it is missing."""
    table = Table({what: cells}, len(cells))
    coder = _CellCoder(table, what, states, None)
    if coder.complaint:
        raise UnknownName(coder.complaint)
    return coder.write(slice(None), np.empty(len(table), np.int32))


def variable_of(column: Any, names: Names) -> int | None:
    """Return the index of the variable that a column is called after."""
    if type(column) is str and column in names._by_name:
        return names._by_name[column]
    spelt_first = isinstance(column, int) and column not in names._by_name  # a number may also be a label
    for key in (str(column), column) if spelt_first else (column, str(column), whole_number(column)):
        if key is not None and (i := names.find(key)) is not None:
            return i
    return None


class Encoder:
    """A table whose columns and distinct cells have been matched to a model's.

    If `lenient`, a cell that is no state counts as missing, and `unknown` says where the first of each column is.
    """

    def __init__(
        self, table: Table, names: Names, *, ignore_others: bool = False, lenient: bool = False, threads: int = 0
    ) -> None:
        self._rows, self._index = len(table), table.index
        self._keys = _match_columns(table, names, ignore_others)
        used = set(self._keys.values())
        self.others = [key for key in table.columns if key not in used]
        table.convert([key for key in used if type(table.raw(key)) is not np.ndarray], threads)
        self._coders = _coders(table, {key: names.states(i) for i, key in self._keys.items()})
        self.unknown = [coder.complaint for coder in self._coders if coder.complaint]
        if self.unknown and not lenient:
            raise UnknownName(self.unknown[0])

    @property
    def variables(self) -> list[int]:
        """The variables that have a column."""
        return list(self._keys)

    def all(self) -> Encoded:
        """Return every row."""
        encoded = self._encode(slice(0, self._rows), np.empty((len(self._coders), self._rows), np.int32))
        return replace(encoded, index=self._index)

    def blocks(self, most_bytes: float) -> Iterator[tuple[slice, Encoded]]:
        """Yield the rows in blocks that stay in the cache. Each block overwrites the one before."""
        step = max(_LEAST_ROWS, int(min(_BLOCK_CELLS, most_bytes / 4)) // (len(self._coders) + 1))
        room = np.empty((len(self._coders), min(step, self._rows)), np.int32)
        for first in range(0, self._rows, step):
            rows = slice(first, min(first + step, self._rows))
            yield rows, self._encode(rows, room[:, : rows.stop - first])

    def _encode(self, rows: slice, room: NDArray[np.int32]) -> Encoded:
        columns = [coder.write(rows, out) for coder, out in zip(self._coders, room, strict=True)]
        return Encoded(rows.stop - rows.start, self.variables, columns)


def _match_columns(table: Table, names: Names, ignore_others: bool) -> dict[int, Any]:
    """Return the column of each variable that has one."""
    keys = table.columns
    if table.positional and len(keys) == len(names) and keys == list(range(len(keys))):
        return dict(enumerate(keys))
    if table.positional:
        spelt = {str(names.key(i)): i for i in range(len(names))}
        columns = {str(key) for key in keys}
        if not (columns <= spelt.keys() or (ignore_others and columns >= spelt.keys())):
            raise InvalidInput(f"the {len(keys)} columns have no names, so there must be one for each of the "
                               f"{len(names)} variables, in the model's order")  # fmt: skip
        return {spelt[str(key)]: key for key in keys if str(key) in spelt}
    found: dict[int, Any] = {}
    indices = [variable_of(key, names) for key in keys]
    if None in indices:  # a file spells a name, such as a tuple, as text
        spelt = {composed(str(name).strip()): i for i, name in enumerate(names.variables or ())}
        indices = [spelt.get(composed(str(key).strip())) if i is None else i for key, i in zip(keys, indices)]
    for key, i in zip(keys, indices):
        if i is None and not ignore_others:
            hint = _core.suggestion(str(key), [str(names.key(k)) for k in range(min(len(names), 10_000))])
            raise UnknownName(f"column {key!r} is not a variable of the model{hint}")
        if i in found:
            raise InvalidInput(f"the columns {found[i]!r} and {key!r} are the same variable")
        if i is not None:
            found[i] = key
    return dict(sorted(found.items()))


def _coders(table: Table, states: Mapping[Any, Sequence[Any]]) -> list[_CellCoder]:
    """Return a coder for each column. All the columns of an array are read the same way: the only way that fits."""
    coding = table.coding or ("positions" if table.numbered and not table.positional else None)
    if not table.numbered or coding:
        return [_CellCoder(table, key, each, coding) for key, each in states.items()]
    # Many columns have the same states, and asking of each would outweigh a small batch.
    takes_numbers = lru_cache(None, typed=True)(lambda *each: StateFinder(each).takes_numbers)
    doubtful = [key for key, each in states.items() if not isinstance(each, range) and takes_numbers(*each)]
    # The first rows mostly suffice to rule one reading out, which saves two passes over the rest.
    for rows in (table.replaced({key: _first_rows(table.raw(key)) for key in doubtful}), table):
        by_state = {key: _CellCoder(rows, key, states[key], "states") for key in doubtful}
        by_position = {key: _CellCoder(rows, key, states[key], "positions") for key in doubtful}
        faults = [[c.complaint for c in coders.values() if c.complaint] for coders in (by_state, by_position)]
        if faults[0] and not faults[1]:
            return [_CellCoder(table, key, range(len(each)), "positions") for key, each in states.items()]
        if faults[1] and not faults[0]:
            return [
                _CellCoder(table, key, each, "states" if key in by_state else "positions")
                for key, each in states.items()
            ]
    if all(faults):
        raise UnknownName(f"{faults[0][0]}. Nor can the array be positions: {faults[1][0]}")
    for key in () if any(faults) else doubtful:
        if not np.array_equal(by_state[key].of_values(), by_position[key].of_values()):
            raise InvalidInput(
                f"column {key!r} could hold the states {abridged(states[key], 5)}, or their positions from 0 with -1 "
                "for missing; say which with coding='states' or coding='positions', or name the columns"
            )
    return [by_state.get(key) or _CellCoder(table, key, each, "positions") for key, each in states.items()]


def _first_rows(cells: Any) -> Any:
    return cells.take(slice(_LEAST_ROWS)) if isinstance(cells, Column) else cells[:_LEAST_ROWS]


class _CellCoder:
    """Turns the cells of one column into state numbers."""

    def __init__(self, table: Table, key: Any, states: Sequence[Any], coding: Coding) -> None:
        self.complaint = ""
        raw = table.raw(key)
        in_array = type(raw) is np.ndarray and raw.dtype.kind in "iuf"
        find = StateFinder(states)
        # Numbers in an array, named or not, are positions unless they could be taken for other states.
        by_position = coding == "positions" or ((table.numbered or in_array) and not find.takes_numbers)
        trusted = table.numbered and in_array and raw.dtype == np.int32  # the core checks their range
        ready = by_position and in_array and (trusted or _are_positions(raw, len(states)))
        self._positions = raw if ready else None
        self._table, self._key = table, key
        if ready:
            return
        self._column = column = table.column(key)
        if by_position:
            states = range(len(states))
            find = StateFinder(states)
        found = find.each(column.values)
        if UNKNOWN in found and find.takes_measurements:
            found = find.each(with_points(column.values))
        for k, value in enumerate(column.values if UNKNOWN in found else ()):
            if found[k] == UNKNOWN and str(value).startswith("'") and str(value)[1:].lstrip()[:1] in set("=+-@"):
                found[k] = find.named(value[1:])  # the apostrophe kept a spreadsheet from running it
        for k, value in enumerate(column.values if column.missing else ()):
            if value in (column.missing or ()) and find.named(value) == UNKNOWN:
                found[k] = MISSING
        if UNKNOWN in found:
            if in_array or table.numbered or by_position:
                found = [MISSING if k == UNKNOWN and value == -1 else k for value, k in zip(column.values, found)]
            self.complaint = _complaint(table, key, np.array([*found, MISSING]) == UNKNOWN, states)
        self._states = np.maximum(np.array([MISSING, *found], np.int32), MISSING)

    def of_values(self) -> NDArray[np.int32]:
        """Return the state number of each distinct value that some row holds."""
        column = self._table.column(self._key)
        found = self._states[1:] if self._positions is None else np.array(column.values, np.int32)
        return found[column.counts() > 0]

    def write(self, rows: slice, out: NDArray[np.int32]) -> NDArray[np.int32]:
        """Return the state numbers of these rows, in `out` unless they are at hand already."""
        if self._positions is None:
            codes = self._column.codes[rows]
            if codes.dtype == np.int8:
                _core.recode8(codes, self._states, out)
            else:
                _core.recode32(codes.astype(np.int32, copy=False), self._states, out)
        elif self._positions.dtype == np.int32 and self._positions.flags.aligned:
            given: NDArray[np.int32] = self._positions[rows]
            return given
        else:
            out[:] = self._positions[rows]
        return out


def _are_positions(cells: NDArray[Any], count: int) -> bool:
    return cells.dtype.kind != "f" and (len(cells) == 0 or bool(cells.min() >= -1 and cells.max() < count))


def _complaint(table: Table, key: Any, unknown: NDArray[np.bool_], states: Sequence[Any]) -> str:
    """Return what is wrong with the first row that holds a value marked in `unknown`, if any does."""
    column = table.column(key)
    wrong = unknown[column.codes]
    if not wrong.any():
        return ""
    row = int(wrong.argmax())
    cell = column.values[column.codes[row]]
    hint = _core.suggestion(cell, [s for s in states[:1000] if isinstance(s, str)]) if isinstance(cell, str) else ""
    if is_marker(cell):
        hint = " (if it means missing, say so with missing or --missing)"
    return f"{table.place(row, key)}: {cell!r} is not a state{hint}; the states are {abridged(states, 20)}"

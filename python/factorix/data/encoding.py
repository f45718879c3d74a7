"""Tables as the core takes them: a state number for each cell."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..errors import InvalidInput, UnknownName
from ..names import Names, abridged
from .bins import cut_points
from .cells import MISSING, UNKNOWN, StateFinder, real_number, whole_number
from .columns import Column
from .files import TableFile
from .sources import as_table
from .table import Table


@dataclass(frozen=True)
class Encoded:
    """A column of state numbers, with -1 for a missing cell, for each of `variables`, which are indices.

    An array of state numbers is passed on as it is: the core checks their range.
    """

    rows: int
    variables: list[int]
    columns: list[NDArray[np.int32]]

    def cases(self, weights: NDArray[np.float64] | None = None) -> _core.Cases:
        """Return the core's view of these rows."""
        return _core.Cases(self.rows, self.variables, self.columns, weights=weights)


def encode(data: Any, names: Names, *, ignore_others: bool = False) -> Encoded:
    """Match the columns of `data` to a model's variables, and their cells to its states.

    Parameters
    ----------
    data : DataFrame, Arrow table, array, mapping of columns, list of rows, `Table` or path
    names : Names
        The model's names.
    ignore_others : bool
        Skip columns that are not variables of the model, rather than refuse them.

    Raises
    ------
    UnknownName
        For a column or a cell that the model does not know, naming the row, the column and the states.
    """
    if isinstance(data, Encoded):
        return data
    if isinstance(data, str | os.PathLike):
        data = TableFile(data)
    return Encoder(
        as_table(data.expecting(names) if isinstance(data, TableFile) else data), names, ignore_others=ignore_others
    ).all()


def encode_cells(cells: Any, states: Sequence[Any], what: str = "cells") -> NDArray[np.int32]:
    """Return the state number of each of `cells`, a list or a column, and -1 where it is missing."""
    table = Table({what: cells}, len(cells))
    coder = _CellCoder(table, what, states)
    if coder.complaint:
        raise UnknownName(coder.complaint)
    return coder.write(slice(None), np.empty(len(table), np.int32))


def variable_of(column: Any, names: Names) -> int | None:
    """Return the index of the variable that a column is called after."""
    for key in (column, str(column), whole_number(column)):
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
        self._rows = len(table)
        self._keys = _match_columns(table, names, ignore_others)
        used = set(self._keys.values())
        self.others = [key for key in table.columns if key not in used]
        table.convert([key for key in used if type(table.raw(key)) is not np.ndarray], threads)
        self._coders = [_CellCoder(table, key, names.states(i)) for i, key in self._keys.items()]
        self.unknown = [coder.complaint for coder in self._coders if coder.complaint]
        if self.unknown and not lenient:
            raise UnknownName(self.unknown[0])

    @property
    def variables(self) -> list[int]:
        """The variables that have a column."""
        return list(self._keys)

    def all(self) -> Encoded:
        """Return every row."""
        return self._encode(slice(0, self._rows), np.empty((len(self._coders), self._rows), np.int32))

    def blocks(self) -> Iterator[tuple[slice, Encoded]]:
        """Yield the rows in blocks that stay in the cache. Each block overwrites the one before."""
        step = max(1024, (1 << 20) // (len(self._coders) + 1))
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
    for key in keys:
        i = variable_of(key, names)
        if i is None and not ignore_others:
            hint = _core.suggestion(str(key), [str(names.key(k)) for k in range(min(len(names), 10_000))])
            raise UnknownName(f"column {key!r} is not a variable of the model{hint}")
        if i in found:
            raise InvalidInput(f"the columns {found[i]!r} and {key!r} are the same variable")
        if i is not None:
            found[i] = key
    return dict(sorted(found.items()))


class _CellCoder:
    """Turns the cells of one column into state numbers."""

    def __init__(self, table: Table, key: Any, states: Sequence[Any]) -> None:
        self.complaint = ""
        raw = table.raw(key)
        in_array = type(raw) is np.ndarray and raw.dtype.kind in "iuf"
        numbered = table.numbered and not cut_points(states)
        # Numbers in a named array are positions too, unless they could be taken for the names of states.
        by_position = numbered or (in_array and (isinstance(states, range) or not _look_like_numbers(states)))
        ready = by_position and in_array and ((numbered and raw.dtype == np.int32) or _are_positions(raw, len(states)))
        self._positions = raw if ready else None
        if self._positions is not None:
            return
        self._column = table.column(key)
        states = range(len(states)) if by_position else states
        find = StateFinder(states)
        found = [find(value) for value in self._column.values]
        if UNKNOWN in found:
            if in_array or numbered:
                pairs = zip(self._column.values, found, strict=True)
                found = [MISSING if state == UNKNOWN and value == -1 else state for value, state in pairs]
            self.complaint = _complaint(table, key, self._column, np.array([*found, MISSING]) == UNKNOWN, states)
        self._states = np.maximum(np.array([MISSING, *found], np.int32), MISSING)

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


def _look_like_numbers(states: Sequence[Any]) -> bool:
    return bool(cut_points(states)) or any(isinstance(s, bool) or real_number(s) is not None for s in states)


def _are_positions(cells: NDArray[Any], count: int) -> bool:
    return cells.dtype.kind != "f" and (len(cells) == 0 or bool(cells.min() >= -1 and cells.max() < count))


def _complaint(table: Table, key: Any, column: Column, unknown: NDArray[np.bool_], states: Sequence[Any]) -> str:
    """Return what is wrong with the first row that holds a value marked in `unknown`, if any does."""
    wrong = unknown[column.codes]
    if not wrong.any():
        return ""
    row = int(wrong.argmax())
    cell = column.values[column.codes[row]]
    hint = _core.suggestion(cell, [s for s in states[:1000] if isinstance(s, str)]) if isinstance(cell, str) else ""
    return f"{table.place(row, key)}: {cell!r} is not a state{hint}; the states are {abridged(states, 20)}"

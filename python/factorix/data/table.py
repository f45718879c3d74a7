"""A table of data, whichever library or file it came from."""

from __future__ import annotations

import copy
import functools
from collections.abc import Hashable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..cells import is_missing, real_number, with_points
from ..errors import InvalidInput, InvalidType, UnknownName
from .columns import Column, as_column
from .missing import Missing, declared_markers, marked

Coding: TypeAlias = Literal["states", "positions"] | None
"""Whether the numbers of an array are the states themselves, or their positions from 0."""


class Table:
    """Named columns of equal length, as `read_table` returns them. Every function that takes data takes one.

    Attributes
    ----------
    positional : bool
        The columns had no names, and go by their positions.
    numbered : bool
        The cells are the numbers of an array or of a .tab file, with -1 for a missing one.
    coding : {"states", "positions", None}
        What those numbers are. None leaves it to whichever fits.
    index : pandas.Index or None
        That of the frame that the rows came from.
    source : str
        Where the rows came from, for errors.
    first_row : int
        The number of the first row in that source.
    """

    coding: Coding = None
    index: Any = None

    def __init__(
        self,
        columns: Mapping[Any, Any],
        rows: int,
        *,
        positional: bool = False,
        numbered: bool = False,
        source: str = "",
        first_row: int = 0,
        index: Any = None,
    ) -> None:
        self._columns = dict(columns)
        self._rows = rows
        self.positional = positional
        self.numbered = numbered
        self.source = source
        self.first_row = first_row
        self.index = index

    @property
    def columns(self) -> list[Any]:
        """The names of the columns."""
        return list(self._columns)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self._rows, len(self._columns)

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        return f"<Table of {self._rows} rows: {', '.join(map(str, self._columns))}>"

    def __getitem__(self, name: Hashable) -> NDArray[np.object_]:
        """Return the cells of a column."""
        return self.column(name).cells()

    def key(self, name: Hashable) -> Any:
        """Return the name of the column that is called, or spelt, `name`."""
        if type(name) is not str and not isinstance(name, Hashable):
            raise InvalidType(f"expected the name of a column, not {name!r:.60}")
        if name in self._columns:
            return name
        spellings = {str(key): key for key in self._columns}
        if str(name) not in spellings:
            raise UnknownName(f"there is no column {name!r}{_core.suggestion(str(name), list(spellings))}")
        return spellings[str(name)]

    def raw(self, name: Hashable) -> Any:
        """Return a column as it was given, if it has not been converted yet."""
        return self._columns[self.key(name)]

    def column(self, name: Hashable) -> Column:
        """Return a column as codes and values. It is converted on first use."""
        key = self.key(name)
        try:
            column = self._columns[key] = as_column(self._columns[key])
        except InvalidInput as error:
            raise type(error)(f"column {key!r}: {error}") from None
        return column

    def convert(self, names: Iterable[Hashable], threads: int = 0) -> None:
        """Convert long columns now, side by side, rather than on first use."""
        waiting = [name for name in names if not isinstance(self.raw(name), Column)]
        if self._rows >= 100_000 and len(waiting) > 1 and _core.thread_count(threads) > 1:
            with ThreadPoolExecutor(_core.thread_count(threads)) as pool:
                list(pool.map(self.column, waiting))

    def select(self, names: Iterable[Hashable]) -> Table:
        """Return a table of these columns."""
        keys = [self.key(name) for name in _listed(names)]
        return self.replaced({key: self._columns[key] for key in keys})

    def drop(self, names: Iterable[Hashable]) -> Table:
        """Return a table without these columns."""
        unwanted = {self.key(name) for name in _listed(names)}
        return self.select([key for key in self._columns if key not in unwanted])

    def take(self, rows: Any) -> Table:
        """Return the rows that a slice, a mask or an array of positions picks."""
        picked = np.arange(self._rows)[rows]
        index = None if self.index is None else self.index[picked]
        columns = {key: self.column(key).take(picked) for key in self._columns}
        return self.replaced(columns, _rows=len(picked), first_row=0, index=index)

    def marked(self, missing: Missing) -> Table:
        """Return a table in which these markers stand for missing values."""
        markers = declared_markers(missing, self.columns)
        return self.replaced(self._columns | {key: marked(self.column(key), each) for key, each in markers.items()})

    def replaced(self, columns: Mapping[Any, Any] | None = None, **attributes: Any) -> Table:
        """Return a table with other columns or attributes, and the rest as they are."""
        twin = copy.copy(self)
        vars(twin).update(attributes, _columns=self._columns if columns is None else dict(columns))
        return twin

    def numbers(self, name: Hashable) -> NDArray[np.float64]:
        """Return a column in which every cell must be a number. A row of nothing but delimiters gets 0."""
        column = self.column(name)
        gaps = [is_missing(value) or value in (column.missing or ()) for value in column.values]
        values = [None if gap else real_number(value) for gap, value in zip(gaps, with_points(column.values))]
        found: NDArray[np.float64] = np.array([*values, None], dtype=float)[column.codes]
        if (blank := self.blank_rows()) is not None:
            found[blank] = 0
        if np.isnan(found).any():
            row = int(np.isnan(found).argmax())
            raise InvalidInput(f"{self.place(row, name)}: {column.take([row]).cells()[0]!r} is not a number")
        return found

    def blank_rows(self) -> NDArray[np.bool_] | None:
        """Return which rows of a text file are nothing but delimiters, as spreadsheets leave them, if any can be."""
        columns = list(self._columns.values())
        all_have_blanks = all(isinstance(c, Column) and c.spelt and "" in c.values for c in columns)
        if self.numbered or len(columns) < 2 or not all_have_blanks:
            return None
        return np.asarray(functools.reduce(np.logical_and, (column.holds("") for column in columns)))

    def place(self, row: int, name: Hashable) -> str:
        """Return where a cell is, for an error."""
        return f"{self.source + ': ' if self.source else ''}row {self.first_row + row}, column {name!r}"


def _listed(names: Any) -> list[Any]:
    """Return one name, or several, as a list."""
    return [names] if isinstance(names, str | int) else list(names)


def require_distinct(names: Iterable[Hashable], source: str = "") -> None:
    """Raise if two columns are spelt alike."""
    seen = set()
    for name in map(str, names):
        if name in seen:
            raise InvalidInput(f"{source + ': ' if source else ''}two columns are called {name!r}")
        seen.add(name)

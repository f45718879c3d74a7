"""Anything that holds rows, as a `Table`."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from ..arguments import abridged
from ..errors import InvalidInput
from ..extras import require
from ..labelled import is_pandas
from .columns import is_arrow
from .files import TableFile
from .missing import Missing
from .table import Coding, Table, require_distinct


def as_table(data: Any, *, coding: Coding = None, missing: Missing = None) -> Table:
    """Return a frame, an Arrow stream, an array, a mapping of columns, a list of rows or a file as a `Table`."""
    if coding not in (None, "states", "positions"):
        raise InvalidInput(f"coding must be 'states' or 'positions', not {coding!r}")
    file = as_file(data, missing)
    table = file.read() if file else _in_memory(data) if missing is None else _in_memory(data).marked(missing)
    return table if coding is None else table.replaced(coding=coding)


def as_file(data: Any, missing: Missing = None) -> TableFile | None:
    """Return a path or a `TableFile` as the latter, with these markers if any are given; None for other data."""
    if isinstance(data, str | os.PathLike):
        return TableFile(data, missing=missing)
    if not isinstance(data, TableFile):
        return None
    return data if missing is None else dataclasses.replace(data, missing=missing)


def is_dask(data: object) -> bool:
    """Return whether `data` is a Dask DataFrame."""
    return hasattr(type(data), "map_partitions") and hasattr(type(data), "to_delayed")


def in_row_order(given: Any, index: Any, what: str) -> Any:
    """Return a pandas Series or DataFrame with its rows in the order of a table's `index`; anything else as it is.

    Labels that differ are refused, unless one side has only pandas's default ones, which label nothing.
    """
    if index is None or not is_pandas(given) or given.index.equals(index):
        return given
    if given.index.is_unique and len(index) == len(given) and index.is_unique:
        places = given.index.get_indexer(index)
        if (places >= 0).all():
            return given.iloc[places]
    if len(index) != len(given) or is_default_index(index) or is_default_index(given.index):
        return given
    apart = sorted(set(given.index) ^ set(index), key=str)
    cause = f"only one of them has {abridged(apart, 3)}" if apart else "its labels repeat, in another order"
    raise InvalidInput(
        f"the index of {what} is not that of the table: {cause}. To pair them by position, pass an array"
    )


def is_default_index(index: Any) -> bool:
    """Return whether a pandas index just counts from 0."""
    return index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))


def _in_memory(data: Any) -> Table:
    kind = type(data)
    if isinstance(data, Table):
        return data
    if is_dask(data):
        return _in_memory(data.compute())
    if hasattr(kind, "to_pandas") and hasattr(kind, "coords"):  # xarray
        return _in_memory(data.to_pandas() if len(data.coords) or isinstance(data, Mapping) else data.to_numpy())
    if hasattr(kind, "toarray"):  # scipy's sparse matrices, whose absent entries are zeros
        return _from_array(data.toarray())
    if isinstance(data, Mapping):
        index = next((cells.index for cells in data.values() if is_pandas(cells)), None)
        columns = [(name, in_row_order(cells, index, f"column {name!r}")) for name, cells in data.items()]
        return _from_columns(columns).replaced(index=index)
    if is_pandas(data) and data.ndim == 2:
        return _from_columns(list(data.items()), len(data)).replaced(index=data.index)
    if hasattr(kind, "lazy") and hasattr(kind, "collect_schema"):  # its columns know more than Arrow's do
        return _from_columns([(series.name, series) for series in data.lazy().collect().iter_columns()])
    if is_arrow(data) and not is_pandas(data):
        return _from_arrow(data)
    if hasattr(data, "__array__"):
        return _from_array(np.asanyarray(data))
    if isinstance(data, list | tuple):
        return _from_rows(data)
    raise InvalidInput(f"expected a table of data, such as a DataFrame, an array or a file, not {kind.__name__}")


def _from_arrow(data: Any) -> Table:
    pa = require("pyarrow", "'factorix[data]'")
    try:
        arrow = pa.table(data)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"cannot read this {type(data).__name__} as a table of data: {error}") from None
    columns = zip(arrow.column_names, arrow.columns, strict=True)
    return _from_columns([each for each in columns if not each[0].startswith("__index_level_")], arrow.num_rows)


def _from_columns(columns: list[tuple[Any, Any]], rows: int | None = None) -> Table:
    require_distinct(name for name, _ in columns)
    for name, cells in columns:
        if isinstance(cells, str | Mapping) or not isinstance(cells, Sized) or getattr(cells, "ndim", 1) != 1:
            raise InvalidInput(f"column {name!r} must be a list or a one-dimensional array, with a cell for each row")
        rows = len(cells) if rows is None else rows
        if len(cells) != rows:
            raise InvalidInput(f"column {name!r} has {len(cells)} rows, but column {columns[0][0]!r} has {rows}")
    return Table(dict(columns), rows or 0)


def _from_array(array: Any) -> Table:
    if array.dtype.names and array.ndim == 1:
        return _from_columns([(name, array[name]) for name in array.dtype.names])
    if array.ndim != 2:
        raise InvalidInput(
            f"an array of data has a row for each case and a column for each variable, not {array.shape}"
        )
    array = array if hasattr(array, "mask") else np.asarray(array)
    if array.dtype.kind in "iu" and array.dtype != np.int32 and array.size and -1 <= array.min() <= array.max() < 2**30:
        array = array.astype(np.int32)  # at once, since a column at a time would cross the whole array each time
    return Table(dict(enumerate(array.T)), len(array), positional=True, numbered=array.dtype.kind in "iuf")


def _from_rows(rows: list[Any] | tuple[Any, ...]) -> Table:
    if rows and (len(getattr(rows[0], "shape", ())) > 1 or isinstance(rows[0], TableFile | os.PathLike)):
        raise InvalidInput("expected one table, not a list of them; join them first")
    if rows and (is_pandas(rows[0]) or hasattr(rows[0], "_asdict")):  # rows that name their cells
        rows = [row.to_dict() if is_pandas(row) else row._asdict() if hasattr(row, "_asdict") else row for row in rows]
    if all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return _from_columns([(name, [row.get(name) for row in rows]) for name in names], len(rows))
    for k, row in enumerate(rows):
        if isinstance(row, str | Mapping) or not isinstance(row, Sized) or len(row) != len(rows[0]):
            raise InvalidInput(f"row {k}: the rows must all be mappings, or all be lists of one length")
    if all(type(cell) is int or isinstance(cell, np.integer) for row in rows for cell in row):
        return _from_array(np.array(rows))
    return Table(dict(enumerate(zip(*rows, strict=True))), len(rows), positional=True)

"""Anything that holds rows, as a `Table`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from ..errors import InvalidInput
from .columns import library_of
from .files import TableFile
from .table import Table, require_distinct


def as_table(data: Any) -> Table:
    """Return a frame, an Arrow table, an array, a mapping of columns, a list of rows or a file as a `Table`."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return TableFile(data).read()
    if isinstance(data, TableFile):
        return data.read()
    if isinstance(data, Mapping):
        return _from_columns(list(data.items()))
    if is_dask(data):
        return as_table(data.compute())
    library = library_of(data)
    if library == "pandas" and data.ndim == 2:
        return _from_columns(list(data.items()), len(data))
    if library == "polars" and hasattr(data, "lazy"):
        return _from_columns([(series.name, series) for series in data.lazy().collect()])
    if library == "pyarrow" and hasattr(data, "column_names"):
        return _from_columns(list(zip(data.column_names, data.columns, strict=True)), data.num_rows)
    if hasattr(data, "__array__"):
        return _from_array(np.asanyarray(data))
    if isinstance(data, list | tuple):
        return _from_rows(data)
    raise InvalidInput(f"expected a table of data, such as a DataFrame, an array or a file, not {type(data).__name__}")


def is_dask(data: object) -> bool:
    """Return whether `data` is a Dask DataFrame."""
    return library_of(data) == "dask" and hasattr(data, "map_partitions")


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
    if all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return _from_columns([(name, [row.get(name) for row in rows]) for name in names], len(rows))
    for k, row in enumerate(rows):
        if isinstance(row, str | Mapping) or not isinstance(row, Sized) or len(row) != len(rows[0]):
            raise InvalidInput(f"row {k}: the rows must all be mappings, or all be lists of one length")
    if all(type(cell) is int for row in rows for cell in row):
        return _from_array(np.array(rows))
    return Table(dict(enumerate(zip(*rows, strict=True))), len(rows), positional=True)

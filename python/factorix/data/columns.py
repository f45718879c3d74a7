"""A column from any library, as its distinct values and a small code for each row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..errors import InvalidInput


@dataclass(frozen=True)
class Column:
    """Row r holds ``values[codes[r]]``, or nothing where its code is -1. A value may be listed twice, or be unused."""

    codes: NDArray[Any]
    values: list[Any]
    declared: bool = False
    """The values are categories: they are the states, in this order, whether they occur or not."""
    spelt: bool = False
    """The values are the text of a file, which has no types."""

    def take(self, rows: Any) -> Column:
        """Return the rows that a slice, a mask or an array of positions picks."""
        return replace(self, codes=self.codes[rows])

    def counts(self) -> NDArray[np.int64]:
        """Return how many rows hold each of `values`."""
        count = _core.count_codes8 if self.codes.dtype == np.int8 else _core.count_codes32
        return count(self.codes, len(self.values))[1:]

    def cells(self) -> NDArray[np.object_]:
        """Return each row's value, and None for a row with none."""
        return object_array([*self.values, None]).take(self.codes)


def object_array(items: Sequence[Any]) -> NDArray[np.object_]:
    """Return a one-dimensional array of the very items, even if they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


def library_of(thing: object) -> str:
    """Return the package that a frame or a column comes from, without importing any."""
    packages = [kind.__module__.partition(".")[0] for kind in type(thing).__mro__]
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow", "numpy", "dask")), "")


def as_column(cells: Any) -> Column:
    """Convert a list, or a numpy, pandas, polars or Arrow column."""
    if isinstance(cells, Column):
        return cells
    readers = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow, "numpy": _from_numpy}
    reader = readers.get(library_of(cells))
    return reader(cells) if reader else _from_numpy(object_array(list(cells)))


def _from_numpy(cells: NDArray[Any]) -> Column:
    if cells.ndim != 1:
        raise InvalidInput(f"a column has one axis, not the shape {cells.shape}")
    if hasattr(cells, "mask"):
        column = _from_numpy(np.ma.getdata(cells))
        column.codes[np.ma.getmaskarray(cells)] = -1
        return column
    if cells.dtype.kind in "US" and cells.size:
        offsets = np.arange(len(cells) + 1) * cells.itemsize
        codes, firsts = _core.factorize_text(offsets, np.ascontiguousarray(cells).view(np.uint8), None)
        return Column(codes, cells[firsts].astype(str).tolist())
    if cells.dtype.kind not in "biufMm":
        return _from_objects(cells.astype(object, copy=False))
    if cells.itemsize not in (1, 4, 8):
        cells = cells.astype(float if cells.dtype.kind == "f" else np.int32)
    codes, firsts = _core.factorize_numbers(cells)
    values = cells[firsts]
    if values.dtype.kind == "f" and values.itemsize == 4:
        values = values.astype(str).astype(float)  # so that a float32 0.1 is spelt 0.1
    if values.dtype.kind == "M":
        values = values.astype("datetime64[us]")
    return Column(codes, values.tolist())


def _from_objects(cells: NDArray[np.object_]) -> Column:
    if (few := _core.factorize_objects(cells)) is not None:
        codes, values = few[0], cells[few[1]].tolist()
    else:
        items = cells.tolist()
        values = list(_distinct(items))
        numbers = dict(zip(values, range(len(values)), strict=True))
        codes = np.fromiter(map(numbers.__getitem__, items), np.int32, len(items))
    _distinct(values)
    return Column(codes, [_plain(value) for value in values])


def _distinct(items: list[Any]) -> dict[Any, None]:
    try:
        return dict.fromkeys(items)
    except TypeError as error:
        raise InvalidInput(f"a cell must hold one plain value ({error})") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def _from_pandas(series: Any) -> Column:
    cells = getattr(series, "array", series)
    if hasattr(cells, "categories"):
        return Column(cells.codes, cells.categories.tolist(), declared=True)
    if getattr(cells.dtype, "storage", None) == "pyarrow":
        return _from_arrow(cells.__arrow_array__())
    if cells.dtype.kind in "biuf" and not isinstance(series.dtype, np.dtype):
        filled = cells.to_numpy(dtype=cells.dtype.numpy_dtype, na_value=cells.dtype.numpy_dtype.type(0))
        return _from_numpy(np.ma.masked_array(filled, cells.isna()))
    return _from_numpy(np.asarray(cells))


def _from_polars(series: Any) -> Column:
    import polars as pl

    declared = series.dtype == pl.Enum
    if series.dtype in (pl.String, pl.Categorical):
        text = series.cast(pl.String)
        series = text.cast(pl.Enum(text.unique().drop_nulls()))
    if series.dtype == pl.Enum:
        codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return Column(codes, list(series.dtype.categories), declared=declared)
    if series.dtype.is_integer() and series.null_count():
        return _from_numpy(np.ma.masked_array(series.fill_null(0).to_numpy(), series.is_null().to_numpy()))
    return _from_numpy(series.to_numpy())


def _from_arrow(cells: Any) -> Column:
    import pyarrow as pa

    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    kind = cells.type
    if pa.types.is_dictionary(kind):
        codes = cells.indices.cast(pa.int32()).fill_null(-1).to_numpy()
        return Column(codes, cells.dictionary.to_pylist(), declared=True)
    if pa.types.is_string_view(kind):
        return _from_arrow(cells.cast(pa.large_string()))
    nulls = cells.is_null().to_numpy(zero_copy_only=False) if cells.null_count else None
    if len(cells) and kind in (pa.string(), pa.large_string()):
        wide = kind == pa.large_string()
        _, starts, text = cells.buffers()
        offsets = np.frombuffer(starts, np.int64 if wide else np.int32)[cells.offset : cells.offset + len(cells) + 1]
        codes, firsts = _core.factorize_text(offsets, np.frombuffer(text or b"", np.uint8), nulls)
        return Column(codes, [cells[row].as_py() for row in firsts.tolist()])
    if nulls is not None and pa.types.is_integer(kind):
        return _from_numpy(np.ma.masked_array(cells.fill_null(0).to_numpy(), nulls))
    return _from_numpy(cells.to_numpy(zero_copy_only=False))

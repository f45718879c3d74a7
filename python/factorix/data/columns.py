"""A column from any library, as its distinct values and a small code for each row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..errors import InvalidInput, InvalidType
from ..extras import require
from ..labelled import is_pandas

_VALUE_BYTES = 64  # a short string, and its place in a list


@dataclass(frozen=True)
class Column:
    """Row r holds ``values[codes[r]]``, or nothing where its code is -1. A value may be listed twice, or be unused."""

    codes: NDArray[Any]
    values: list[Any]
    declared: bool = False
    """The values are categories: they are the states, in this order, whether they occur or not."""
    spelt: bool = False
    """The values are the text of a file, which has no types."""
    missing: frozenset[Any] | None = None
    """The values that are missing unless a model has them as states. None leaves that to the usual rule."""

    @property
    def nbytes(self) -> int:
        """About how much memory the column takes."""
        return self.codes.nbytes + _VALUE_BYTES * len(self.values)

    def take(self, rows: Any) -> Column:
        """Return the rows that a slice, a mask or an array of positions picks."""
        return replace(self, codes=self.codes[rows])

    def counts(self) -> NDArray[np.int64]:
        """Return how many rows hold each of `values`."""
        count = _core.count_codes8 if self.codes.dtype == np.int8 else _core.count_codes32
        return count(self.codes, len(self.values))[1:]

    def cells(self) -> NDArray[np.object_]:
        """Return each row's value, and None for a row with none or with a marker for that."""
        values = [None if value in self.missing else value for value in self.values] if self.missing else self.values
        return object_array([*values, None]).take(self.codes)

    def holds(self, value: Any) -> NDArray[np.bool_]:
        """Return which rows hold `value`."""
        return np.array([*(each == value for each in self.values), False]).take(self.codes)


def object_array(items: Sequence[Any]) -> NDArray[np.object_]:
    """Return a one-dimensional array of the very items, even if they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


def is_arrow(thing: object) -> bool:
    """Return whether a table or a column, of whatever library, offers Arrow's C interface."""
    return hasattr(type(thing), "__arrow_c_stream__") or hasattr(type(thing), "__arrow_c_array__")


def as_column(cells: Any) -> Column:
    """Convert a list, or a numpy, pandas or Arrow column. Polars and others come through Arrow's interface."""
    if isinstance(cells, Column):
        return cells
    if isinstance(cells, np.ndarray):
        return _from_numpy(cells)
    if is_pandas(cells) or hasattr(cells, "isna"):  # a Series, an Index, or the array behind one
        return _from_pandas(cells)
    if is_arrow(cells):
        column = _from_arrow(cells)
        # The categories of polars's Categorical, unlike those of its Enum, are whatever the process has met so far.
        return replace(column, declared=False) if str(getattr(cells, "dtype", "")).startswith("Categorical") else column
    return _from_numpy(np.asarray(cells) if hasattr(cells, "__array__") else object_array(list(cells)))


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
    if values.dtype.kind in "Mm":
        values = values.astype(f"{values.dtype.kind}8[us]")  # the finest that Python's own types hold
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
        raise InvalidType(f"each cell of the argument must be a string, a number or the like ({error})") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return _from_numpy(np.array([value])).values[0] if value.dtype.kind in "fMm" else value.item()
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def _from_pandas(series: Any) -> Column:
    cells = getattr(series, "array", series)
    if hasattr(cells, "categories"):
        categories = cells.categories
        in_arrow = getattr(categories.dtype, "storage", None) == "pyarrow"  # which pandas lists five times as slowly
        values = categories.array.__arrow_array__().to_pylist() if in_arrow else categories.tolist()
        return Column(cells.codes, values, declared=True)
    if getattr(cells.dtype, "storage", None) == "pyarrow":
        return _from_arrow(cells.__arrow_array__())
    if cells.dtype.kind in "biuf" and hasattr(series.dtype, "numpy_dtype"):
        filled = cells.to_numpy(dtype=cells.dtype.numpy_dtype, na_value=cells.dtype.numpy_dtype.type(0))
        return _from_numpy(np.ma.masked_array(filled, cells.isna()))
    return _from_numpy(np.asarray(cells))


def _from_arrow(cells: Any) -> Column:
    pa = require("pyarrow", "'factorix[data]'")
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        cells = pa.chunked_array(cells) if hasattr(cells, "__arrow_c_stream__") else pa.array(cells)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    kind = cells.type
    if pa.types.is_dictionary(kind):
        codes = cells.indices.cast(pa.int32()).fill_null(-1).to_numpy()
        return Column(codes, cells.dictionary.to_pylist(), declared=True)
    if pa.types.is_string_view(kind):
        return _from_arrow(cells.cast(pa.large_string()))
    if pa.types.is_timestamp(kind) and kind.tz:  # numpy would drop the zone
        return replace(_from_arrow(cells.dictionary_encode()), declared=False)
    nulls = cells.is_null().to_numpy(zero_copy_only=False) if cells.null_count else None
    if len(cells) and kind in (pa.string(), pa.large_string()):
        wide = kind == pa.large_string()
        _, starts, text = cells.buffers()
        offsets = np.frombuffer(starts, np.int64 if wide else np.int32)[cells.offset : cells.offset + len(cells) + 1]
        codes, firsts = _core.factorize_text(offsets, np.frombuffer(text or b"", np.uint8), nulls)
        view, ends = memoryview(text or b""), zip(offsets[firsts].tolist(), offsets[firsts + 1].tolist())
        return Column(codes, [str(view[start:end], "utf-8") for start, end in ends])
    if nulls is not None and pa.types.is_integer(kind):
        return _from_numpy(np.ma.masked_array(cells.fill_null(0).to_numpy(), nulls))
    return _from_numpy(cells.to_numpy(zero_copy_only=False))

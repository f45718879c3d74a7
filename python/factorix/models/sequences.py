"""One sequence or many, as callers give them and as the core takes them."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping, Sequence, Set, Sized
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from ..arguments import Floats, abridged, floats, integers
from ..errors import InvalidInput, InvalidType, UnknownName
from ..labelled import aligned, as_pandas, in_order, is_frame, is_labelled, labels_of
from .arrays import offsets_of

NONE = np.zeros(0)
"""An array argument of the core that is left out."""


class Layout:
    """How sequences that now lie end to end were given, so that they can be answered in kind."""

    def __init__(self, kind: Literal["one", "flat", "rows", "list"], counts: Any, shape: tuple[int, ...] = ()) -> None:
        self._kind, self._shape = kind, shape
        self.offsets = np.array([0, *counts], np.int64) if kind == "one" else offsets_of(counts)

    def per_sequence(self, values: Floats) -> Any:
        """Return a number for one sequence, or the array of them for many."""
        return values.item() if self._kind == "one" else values

    def per_step(self, values: NDArray[Any]) -> Any:
        """Return an array with a row for each step, cut up as the sequences were."""
        if self._kind == "list":
            return [values[start:end] for start, end in itertools.pairwise(self.offsets.tolist())]
        return values.reshape(*self._shape, *values.shape[1:]) if self._kind == "rows" else values

    def place(self, row: int) -> str:
        """Return the words for a row, counted over all the sequences."""
        n = int(np.searchsorted(self.offsets, row, "right")) - 1
        return f"row {row}" + (f" (step {row - self.offsets[n]} of sequence {n})" if len(self.offsets) > 2 else "")


def flat_layout(steps: int, lengths: ArrayLike | None) -> tuple[Literal["one", "flat"], Any]:
    """Return the kind and the lengths of one flat sequence, which `lengths` may split."""
    if lengths is None:
        return "one", [steps]
    counts = integers(lengths, "lengths")
    if counts.ndim != 1 or (counts < 0).any() or counts.sum() != steps:
        raise InvalidInput(f"lengths must split one flat sequence: they sum to {counts.sum()}, not {steps}")
    return "flat", counts


class Sequences(Layout):
    """Sequences of symbols end to end as `codes`, with -1 for a missing one. In a table they are in `column`."""

    def __init__(
        self, data: Any, alphabet: Sequence[Hashable], lengths: ArrayLike | None = None, column: str = "symbol"
    ) -> None:
        if type(data) is np.ndarray and data.ndim == 1:  # the usual case, where small calls count
            super().__init__(*flat_layout(len(data), lengths))
            self.codes = self._encode(data, alphabet)
            return
        if is_frame(data) or (isinstance(data, Mapping) and column in data):
            data = _cells_of(data, column)
        if isinstance(data, Set | Mapping) or not hasattr(data, "__iter__") or getattr(data, "ndim", 1) not in (1, 2):
            raise InvalidType(f"expected a sequence, a list of them or a 2-D array, not {data!r:.60}")
        if not hasattr(data, "ndim"):
            data = list(data)
        shape: Any = getattr(data, "shape", ())
        many = len(shape) == 2 or _are_sequences(data, alphabet)
        if many and (len(data) > 1 or lengths is not None) and _is_column(data):
            data, many = data[:, 0] if len(shape) == 2 else _chained(data), False
        if not many:
            cells = data
            super().__init__(*flat_layout(len(data), lengths))
        elif lengths is not None:
            raise InvalidInput("lengths must split one flat sequence, but these are many already")
        elif len(shape) == 2:
            cells = data.ravel()
            super().__init__("rows", np.full(len(data), shape[1]), shape)
        else:
            data = [_flat(one, column) for one in data]
            cells = _chained(data)
            super().__init__("list", [len(one) for one in data])
        self.codes = self._encode(cells, alphabet)

    def _encode(self, cells: Any, alphabet: Sequence[Hashable]) -> NDArray[np.int32]:
        from ..data import encode_cells  # which is slow to load, and few programs need

        try:
            return encode_cells(cells, alphabet, "sequence")
        except UnknownName:
            for n, (start, end) in enumerate(itertools.pairwise(self.offsets)):  # again, to name the one at fault
                encode_cells(cells[start:end], alphabet, f"sequence {n}")
            raise


class NumberRows(Layout):
    """Sequences with a row of numbers for each step, end to end as `values`.

    A row has `width` numbers, if that is known. The columns of a frame are matched to `labels`; without those, the
    first frame's become `labels`.
    """

    def __init__(
        self, data: Any, lengths: ArrayLike | None, what: str, width: int | None, labels: Sequence[Hashable] | None
    ) -> None:
        self._what, self._width, self.labels = what, width, labels
        if lengths is None and isinstance(data, list | tuple) and self._are_sequences(data):
            parts = [self._rows(one, f"sequence {n} of {what}") for n, one in enumerate(data)]
            self.values: Floats = np.concatenate(parts)
            super().__init__("list", [len(part) for part in parts])
        elif lengths is None and getattr(data, "ndim", 0) == 3 and not is_labelled(data):
            cube = floats(data, what)
            self.values = self._rows(cube.reshape(cube.shape[0] * cube.shape[1], cube.shape[2]), what)
            super().__init__("rows", np.full(len(cube), cube.shape[1]), cube.shape[:2])
        else:
            self.values = self._rows(data, what)
            super().__init__(*flat_layout(len(self.values), lengths))

    def _are_sequences(self, items: Sequence[Any]) -> bool:
        if not all(isinstance(item, Sized) and not isinstance(item, str | Mapping) for item in items):
            return False
        first = next((item for item in items if len(item)), None)
        if first is None or is_frame(first) or getattr(first, "ndim", 1) > 1 or isinstance(next(iter(first)), Sized):
            return bool(items)
        sizes = set(map(len, items))  # of rows, or of sequences with one number a step
        return sizes != {1} if self._width == 1 else self._width is None and len(sizes) > 1

    def _rows(self, given: Any, what: str) -> Floats:
        if is_frame(given):
            frame = as_pandas(given)
            columns, rows = labels_of(frame.columns), floats(frame.to_numpy(), what)
            if self.labels is None:
                self.labels = None if isinstance(columns, range) else columns
            elif len(columns) == len(self.labels):
                rows = floats(in_order(frame, self.labels, f"the columns of {what}"), what)
        elif self.labels is not None and is_labelled(given) and getattr(given, "ndim", 2) == 2:
            rows = aligned(given, [None, None], [None, self.labels], what)
        else:
            rows = floats(given, what)
        if rows.ndim == 1 and (self._width in (None, 1) or not rows.size):
            rows = rows.reshape(len(rows), self._width or 1)
        if self._width is None and rows.ndim == 2 and len(rows):
            self._width = rows.shape[1]
        if rows.ndim != 2 or (len(rows) and rows.shape[1] != self._width):
            raise InvalidInput(
                f"{what} must have a row of {self._width or 'some'} numbers for each step, not shape {rows.shape}"
            )
        return rows if len(rows) else np.zeros((0, self._width or 1))

    def require(self, fine: NDArray[np.bool_], rule: str) -> None:
        """Raise for the first value that is not `fine`."""
        if not fine.all():
            row, column = divmod(int(fine.argmin()), fine.shape[1])
            raise InvalidInput(
                f"{self.place(row)} of {self._what} has {self.values[row, column]} in column {column}; {rule}"
            )

    def matrix(self) -> _core.StepMatrix:
        """Return the values for the core."""
        return _core.StepMatrix(self.values, NONE, NONE, *self.values.shape)


def _cells_of(table: Any, column: str) -> Any:
    """Return a table's column of steps; or, if its columns are only numbered, an array with a sequence in each row."""
    if isinstance(table, Mapping):
        return table[column]
    frame = as_pandas(table)
    names = frame.columns.tolist()
    if names.count(column) == 1 or len(names) == 1:
        return frame.iloc[:, names.index(column) if column in names else 0]
    if not all(isinstance(name, int) for name in names):
        raise InvalidInput(
            f"a table of steps needs one column {column!r}, not {abridged(names)}; "
            "if each row is a sequence, pass an array"
        )
    return frame.to_numpy()


def _flat(sequence: Any, column: str) -> Any:
    """Return one of many sequences, which may be a frame or a column, as a flat one."""
    cells = _cells_of(sequence, column) if is_frame(sequence) else sequence
    return cells[:, 0] if getattr(cells, "shape", ())[1:] == (1,) else cells


def _is_column(rows: Any) -> bool:
    if getattr(rows, "ndim", 1) == 2:
        return bool(rows.shape[1] == 1)
    return all(
        isinstance(row, Sized) and not isinstance(row, str) and getattr(row, "ndim", 1) == len(row) == 1 for row in rows
    )


def _are_sequences(data: Any, alphabet: Sequence[Hashable]) -> bool:
    """Return whether the items of a list are sequences rather than symbols. Strings can be, over single letters."""
    if not len(data):
        return False
    first = next(iter(data))
    if isinstance(first, str):
        letters = not isinstance(alphabet, range) and all(isinstance(s, str) and len(s) == 1 for s in alphabet)
        return letters and any(isinstance(item, str) and len(item) > 1 for item in data)
    return isinstance(first, Sized) and not (isinstance(first, tuple) and first in alphabet)


def _chained(sequences: Any) -> Any:
    for n, one in enumerate(sequences):
        if not isinstance(one, Sized) or getattr(one, "ndim", 1) != 1:
            raise InvalidInput(f"sequence {n} must be a list or a 1-D array like the others, not {one!r:.60}")
    if all(isinstance(one, np.ndarray) for one in sequences):
        return np.concatenate([one for one in sequences if len(one)] or [np.zeros(0, np.int32)])
    return list(itertools.chain.from_iterable(sequences))

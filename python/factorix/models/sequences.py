"""One sequence or many, as callers give them and as the core takes them."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence, Set, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import Floats, integers
from ..errors import InvalidInput, InvalidType, UnknownName
from .arrays import offsets_of
from .tables import is_pandas


class Sequences:
    """Sequences end to end as `codes`, with -1 for a missing item. It remembers their layout, to answer in kind."""

    def __init__(self, data: Any, alphabet: Sequence[Hashable], lengths: ArrayLike | None = None) -> None:
        if isinstance(data, Set | dict) or not hasattr(data, "__iter__") or getattr(data, "ndim", 1) not in (1, 2):
            raise InvalidType(f"expected a sequence, a list of them or a 2-D array, not {data!r:.60}")
        if is_pandas(data) and data.ndim == 2:
            data = data.to_numpy()
        if not hasattr(data, "ndim"):
            data = list(data)
        self._layout = "one"
        self._shape: tuple[int, ...] = getattr(data, "shape", ())
        if lengths is not None:
            cells = data[:, 0] if self._shape[1:] == (1,) else data
            self._layout, counts = "flat", integers(lengths, "lengths")
            if counts.ndim != 1 or (counts < 0).any() or counts.sum() != len(cells) or getattr(cells, "ndim", 1) > 1:
                raise InvalidInput(
                    f"lengths must split one flat sequence: they sum to {counts.sum()}, not {len(cells)}"
                )
        elif len(self._shape) == 2:
            if len(data) > 1 and data.shape[1] == 1:
                raise InvalidInput("a single column could be one sequence or many; flatten it, or give lengths")
            self._layout, cells, counts = "rows", data.ravel(), np.full(len(data), data.shape[1])
        elif _are_sequences(data, alphabet):
            self._layout, cells, counts = "list", _chained(data), np.array([len(one) for one in data])
        else:
            cells, counts = data, np.array([len(data)])
        self.offsets = offsets_of(counts)
        self.codes = self._encode(cells, alphabet)

    def _encode(self, cells: Any, alphabet: Sequence[Hashable]) -> NDArray[np.int32]:
        from ..data import encode_cells

        try:
            return encode_cells(cells, alphabet, "sequence")
        except UnknownName:
            for n, (start, end) in enumerate(itertools.pairwise(self.offsets)):  # again, to name the one at fault
                encode_cells(cells[start:end], alphabet, f"sequence {n}")
            raise

    def per_sequence(self, values: Floats) -> Any:
        """Return a number for one sequence, or the array of them for many."""
        return values.item() if self._layout == "one" else values

    def per_step(self, values: NDArray[Any]) -> Any:
        """Return an array with a row for each step, cut up as the sequences were."""
        if self._layout == "list":
            return [values[start:end] for start, end in itertools.pairwise(self.offsets.tolist())]
        return values.reshape(*self._shape, *values.shape[1:]) if self._layout == "rows" else values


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

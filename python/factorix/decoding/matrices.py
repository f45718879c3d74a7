"""Matrices over GF(2), from arrays, sparse matrices, alist files and stim's detector error models."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arguments import Floats, Integers, floats
from ..errors import FormatError, InvalidInput, TooLarge
from ..extras import require
from ..labelled import in_order, is_pandas, labels_of
from ..models.arrays import offsets_of
from ..paths import name_of, printable, read_text, suffix_of

Labels = Sequence[Hashable] | None

_MOST_ERRORS = 10**7
"""In a detector error model once its repeats are written out. Reading so many takes about a minute."""


class BinaryMatrix(NamedTuple):
    """The columns of each row's ones, end to end, and the labels of a frame."""

    starts: Integers
    ones: Integers
    columns: int
    row_labels: Labels = None
    column_labels: Labels = None

    @property
    def rows(self) -> int:
        """The number of rows."""
        return len(self.starts) - 1

    def lists(self) -> list[Integers]:
        """Return the columns of each row's ones."""
        return np.split(self.ones, self.starts[1:-1])[: self.rows]


class Code(NamedTuple):
    """Checks, with the priors and the observables if their source has them."""

    checks: BinaryMatrix
    priors: Floats | None = None
    observables: BinaryMatrix | None = None


def _of_ones(rows: Any, columns: Any, shape: tuple[int, int]) -> BinaryMatrix:
    rows, columns = np.asarray(rows, np.int64), np.asarray(columns, np.int64)
    if max(len(rows), *shape) >= 2**32 - 1:
        raise TooLarge("a code may have fewer than 2^32 checks, bits and ones")
    order = np.argsort(rows * shape[1] + columns, kind="stable")
    return BinaryMatrix(offsets_of(np.bincount(rows, minlength=shape[0])), columns[order], shape[1])


def bits_of(given: Any, what: str) -> NDArray[np.uint8]:
    """Return a matrix of zeros and ones as bytes. Bytes are left for their reader to check."""
    array = given if isinstance(given, np.ndarray) and given.dtype.kind in "biu" else floats(given, what)
    if array.ndim != 2:
        raise InvalidInput(f"{what} must be a matrix, not of shape {array.shape}")
    if array.dtype.kind == "b" or array.dtype == np.uint8:
        return np.asarray(array).view(np.uint8)
    if (wrong := (array != 0) & (array != 1)).any():
        row, column = np.argwhere(wrong)[0]
        raise InvalidInput(f"row {row} of {what} has {array[row, column]} in column {column}; each must be 0 or 1")
    return np.asarray(array, np.uint8)


def read_matrix(given: Any, what: str, column_labels: Labels = None) -> BinaryMatrix:
    """Return a dense or sparse matrix, or a frame whose columns are matched to `column_labels` if there are any."""
    row_labels = None
    if is_pandas(given) and given.ndim == 2:
        row_labels, column_labels = labels_of(given.index), column_labels or labels_of(given.columns)
    if hasattr(given, "tocoo") and len(given.shape) == 2:
        entries = given.tocoo(copy=True)
        entries.sum_duplicates()
        rows, columns, values, shape = entries.row, entries.col, entries.data, entries.shape
    else:
        dense = bits_of(in_order(given, column_labels, f"the columns of {what}"), what)
        rows, columns = np.nonzero(dense)
        values, shape = dense[rows, columns], dense.shape
    if (wrong := (values != 0) & (values != 1)).any():
        at = wrong.argmax()
        raise InvalidInput(f"row {rows[at]} of {what} has {values[at]} in column {columns[at]}; each must be 0 or 1")
    named = [None if isinstance(labels, range) else labels for labels in (row_labels, column_labels)]
    matrix = _of_ones(rows[values != 0], columns[values != 0], shape)
    return matrix._replace(row_labels=named[0], column_labels=named[1])


def read_code(given: Any) -> Code:
    """Return a matrix, a detector error model, or a file of either."""
    if isinstance(given, str | os.PathLike):
        name = name_of(given)
        if suffix_of(name) != "dem":
            return Code(read_alist(read_text(name), printable(name)))
        stim, text = require("stim", "stim"), read_text(name)
        try:
            given = stim.DetectorErrorModel(text)
        except (ValueError, IndexError) as error:
            raise FormatError(f"{printable(name)}: {error}") from None
    if hasattr(given, "detector_error_model"):
        given = given.detector_error_model(approximate_disjoint_errors=True)
    return _read_error_model(given) if hasattr(given, "num_detectors") else Code(read_matrix(given, "the checks"))


def _read_error_model(model: Any) -> Code:
    """Make a bit of each distinct effect. Errors with one effect cancel in pairs, and a decomposition is ignored."""
    if max(model.num_errors, model.num_detectors, model.num_observables) > _MOST_ERRORS:
        raise TooLarge(f"a detector error model may have at most {_MOST_ERRORS:,} errors, detectors and observables")
    chances: dict[frozenset[int], float] = {}
    for instruction in model.flattened():
        if instruction.type != "error":
            continue
        effect: set[int] = set()  # detector d as d, and observable k as ~k
        for target in instruction.targets_copy():
            if not target.is_separator():
                effect ^= {target.val if target.is_relative_detector_id() else ~target.val}
        before, chance = chances.get(key := frozenset(effect), 0.0), instruction.args_copy()[0]
        chances[key] = before * (1 - chance) + chance * (1 - before)
    targets = np.array([target for key in chances for target in key], np.int64)
    bits, detected = np.repeat(np.arange(len(chances)), [len(key) for key in chances]), targets >= 0
    checks = _of_ones(targets[detected], bits[detected], (model.num_detectors, len(chances)))
    observables = _of_ones(~targets[~detected], bits[~detected], (model.num_observables, len(chances)))
    return Code(checks, np.array(list(chances.values())), observables)


def read_alist(text: str, name: str) -> BinaryMatrix:
    """Read MacKay's format: two sizes, two largest weights, every weight, and each column's and each row's ones.

    Positions count from 1, and zeros pad the lists. Line breaks carry no meaning. Both halves must agree.
    """
    numbers, lines = list[int](), list[int]()
    for line, content in enumerate(text.splitlines(), 1):
        words = content.partition("#")[0].replace(",", " ").split()
        for word in words:
            if not (word.isascii() and word.isdigit() and len(word) <= 10):
                raise FormatError(f"{name}, line {line}: an alist file holds only whole numbers, not {word[:40]!r}")
        numbers += map(int, words)
        lines += [line] * len(words)
    if len(numbers) < 4 or len(numbers) < (head := 4 + numbers[0] + numbers[1]):
        raise FormatError(f"{name}: the file ends before the weights of all its columns and rows")
    bits, checks = numbers[:2]
    weights, listed = np.array(numbers[4:head], np.int64), np.array(numbers[head:], np.int64)
    places, listed = np.flatnonzero(listed) + head, listed[listed != 0] - 1
    half = int(weights[:bits].sum())
    if half != weights[bits:].sum() or len(listed) != 2 * half:
        raise FormatError(
            f"{name}: its columns have weights of {half} in all, and its rows {weights[bits:].sum()}, "
            f"but it lists {len(listed)} positions"
        )
    owners = np.repeat(np.concatenate([np.arange(bits), np.arange(checks)]), weights)
    rows, columns = np.concatenate([listed[:half], owners[half:]]), np.concatenate([owners[:half], listed[half:]])

    def refuse(wrong: Iterable[int], cause: str) -> None:
        for at in wrong:
            raise FormatError(
                f"{name}, line {lines[places[at]]}: check {rows[at] + 1} and bit {columns[at] + 1} {cause}"
            )

    refuse(np.flatnonzero((rows >= checks) | (columns >= bits)), f"do not fit {checks} checks of {bits} bits")
    keys = rows * bits + columns
    for start, other in (0, half), (half, 0):
        own = keys[start : start + half]
        refuse(start + np.setdiff1d(np.arange(half), np.unique(own, return_index=True)[1]), "are listed twice")
        refuse(start + np.flatnonzero(~np.isin(own, keys[other : other + half])), "are joined in only half of the file")
    return _of_ones(rows[half:], columns[half:], (checks, bits))

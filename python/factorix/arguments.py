"""Checks that turn what callers pass into what the core takes."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InvalidInput, InvalidType, OutOfRange

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]


def abridged(items: Sequence[Any], most: int = 12) -> str:
    """Return the first few items as text."""
    return ", ".join(map(repr, items[:most])) + (", ..." if len(items) > most else "")


def aligned_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return rows of text as lines, with their cells in columns."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def whole_number(value: Any, what: str, low: int = 0, high: int = 2**63 - 1) -> int:
    """Return `value` as an integer from `low` to `high`; `what` names it in the error."""
    try:
        number = operator.index(value)
    except TypeError:
        raise InvalidType(f"{what} must be an integer, not {value!r}") from None
    if not low <= number <= high:
        raise InvalidInput(f"{what} must be from {low} to {high}, not {number}")
    return number


def position(value: Any, length: int, what: str) -> int:
    """Return a position in a list of `length` items, counting a negative one from the end."""
    number = whole_number(value, f"the position of a {what}", low=-(2**63))
    if not -length <= number < length:
        raise OutOfRange(f"there is no {what} {number}: the model has {length}")
    return number % length


def floats(values: ArrayLike, what: str) -> Floats:
    """Return `values` as an array of real numbers; `what` names it in the error."""
    try:
        array = np.asarray(values)
        if array.dtype.kind != "c":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{what} must be a rectangular array of numbers: {error}") from None
    raise InvalidType(f"{what} must be real numbers, not complex ones")


def integers(values: ArrayLike, what: str) -> Integers:
    """Return `values` as an array of integers, refusing any that would be rounded."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iub":
        return values.astype(np.int64, copy=False)
    real = floats(values, what)
    if not (np.isfinite(real).all() and (real == np.round(real)).all()):
        raise InvalidInput(f"{what} must be whole numbers")
    return real.astype(np.int64)


def checked_weights(weights: Any, rows: int, first_row: int = 0) -> Floats:
    """Return a finite weight, not negative, for each of so many rows."""
    numbers = floats(weights, "the weights")
    if numbers.shape != (rows,):
        raise InvalidInput(f"there are {rows} rows, but the weights have shape {numbers.shape}")
    wrong = ~((numbers >= 0) & (numbers < float("inf")))
    if wrong.any():
        raise InvalidInput(f"row {first_row + wrong.argmax()}: a weight cannot be {numbers[wrong.argmax()]}")
    return numbers

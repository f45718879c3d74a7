"""Python's values as JSON that keeps their types. Reading makes only the types listed here, and runs no other code."""

from __future__ import annotations

import datetime
import decimal
import fractions
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..errors import InvalidType
from ..frames import pandas
from ..levels import Level
from ..models.dynamic import Step
from ..variables import Var

PLAIN = {str, int, bool, type(None)}
"""The types that JSON holds as they are, with finite floats and lists."""


def _timestamp(text: str, zone: str | None) -> Any:
    stamp = pandas().Timestamp(text)
    return stamp if zone is None else stamp.tz_convert(zone)


def _decimal(text: str) -> decimal.Decimal:
    return decimal.Decimal(text) if isinstance(text, str) else decimal.Decimal(int(text))


# By the name in the file: the class, the arguments that describe a value, and the function that takes them.
_TYPES: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "Level": (Level, lambda level: [str(level), level.low, level.high], Level),
    "Step": (Step, list, Step),
    "Var": (Var, list, Var),
    "tuple": (tuple, list, lambda *items: items),
    "set": (set, list, lambda *items: set(items)),
    "frozenset": (frozenset, list, lambda *items: frozenset(items)),
    "dict": (Mapping, lambda items: [list(items), list(items.values())], lambda k, v: dict(zip(k, v, strict=True))),
    "range": (range, lambda span: [span.start, span.stop, span.step], range),
    "float": (float, lambda number: [repr(float(number))], float),
    "complex": (complex, lambda number: [number.real, number.imag], complex),
    "bytes": (bytes, lambda data: [data.hex()], bytes.fromhex),
    "ellipsis": (type(...), lambda _: [], lambda: ...),
    "datetime": (datetime.datetime, lambda time: [time.isoformat()], datetime.datetime.fromisoformat),
    "date": (datetime.date, lambda day: [day.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda time: [time.isoformat()], datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda span: [span.days, span.seconds, span.microseconds], datetime.timedelta),
    "Decimal": (decimal.Decimal, lambda number: [str(number)], _decimal),
    "Fraction": (fractions.Fraction, lambda x: [x.numerator, x.denominator], lambda a, b: fractions.Fraction(a, b)),
}
# pandas's are known by name, so that it is loaded only for a file that has one.
_PANDAS: dict[str, tuple[Callable[[Any], Any], Callable[..., Any]]] = {
    "Interval": (lambda span: [span.left, span.right, span.closed], lambda *ends: pandas().Interval(*ends)),
    "Timestamp": (lambda time: [time.isoformat(), getattr(time.tz, "key", None)], _timestamp),
    "Timedelta": (lambda span: [span.value], lambda nanoseconds: pandas().Timedelta(nanoseconds)),
    "Period": (lambda span: [span.ordinal, span.freqstr], lambda n, freq: pandas().Period(ordinal=n, freq=freq)),
}


def _numpy_scalar(dtype: str, data: bytes) -> Any:
    return np.frombuffer(data, np.dtype(dtype)).reshape(())[()]  # refuses a dtype that holds objects


def _object_array(shape: list[int], items: list[Any]) -> Any:
    return np.fromiter(items, object, len(items)).reshape(shape)


MAKERS: dict[str, Callable[..., Any]] = {
    **{name: make for name, (_, _, make) in _TYPES.items()},
    **{f"pandas.{name}": make for name, (_, make) in _PANDAS.items()},
    "numpy.scalar": _numpy_scalar,
    "numpy.objects": _object_array,
}


def is_plain(value: Any) -> bool:
    return type(value) in PLAIN or (type(value) is float and math.isfinite(value))


def taken_apart(value: Any) -> tuple[str, list[Any]]:
    """Return the key in `MAKERS` and the arguments that make a value again."""
    kind = type(value)
    if isinstance(value, np.generic) and value.itemsize:
        return "numpy.scalar", [value.dtype.str, value.tobytes()]
    if isinstance(value, np.ndarray):
        return "numpy.objects", [list(value.shape), list(value.flat)]
    if kind.__module__.startswith("pandas") and kind.__name__ in _PANDAS:
        return f"pandas.{kind.__name__}", _PANDAS[kind.__name__][0](value)
    for name, (base, arguments, _) in _TYPES.items():
        if isinstance(value, base):
            return name, arguments(value)
    hint = "; save its .model" if hasattr(value, "model") else ""
    raise InvalidType(f".factorix holds models, and names that are plain data, but not a {kind.__name__}{hint}")

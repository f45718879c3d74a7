"""Names and states that are more than text: numbers, intervals, and names that a format cannot spell.

What a format has no place for travels in properties of our own, which other programs ignore:

- ``factorix_name``, ``factorix_states``: JSON objects from the identifiers in the file to the true names;
- ``factorix_types``: the type of the name, and then that of every state or of each, such as ``str int``;
- ``factorix_levels``: the two ends of each `Level`.
"""

from __future__ import annotations

import functools
import itertools
import math
import numbers
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..intervals import interval_edges, interval_names
from ..levels import Level, are_levels
from ._spelling import number, spelt

_PARSERS: dict[str, Callable[[str], Hashable]] = {
    "str": lambda text: text,
    "int": int,
    "float": float,
    "bool": {"True": True, "False": False}.__getitem__,
}
_TYPES: dict[str, Any] = {"str": str, "bool": (bool, np.bool_), "int": numbers.Integral, "float": (float, np.floating)}
PLAIN = "str str"
STAND_IN_FOR_INFINITY = 1e300
"""As the outer end of an interval. No measurement comes near it."""


class Scale(NamedTuple):
    """The number that each state stands for, or the ends of their intervals, which are one more."""

    values: list[float]
    intervals: bool

    def rises(self) -> bool:
        return all(a < b or (self.intervals and a == b) for a, b in itertools.pairwise(self.values))

    def ends(self) -> list[tuple[float, float]]:
        pairs = itertools.pairwise(self.values) if self.intervals else zip(self.values, self.values)
        return [(min(pair), max(pair)) for pair in pairs]

    def names(self) -> Sequence[Hashable]:
        """Return the states that a file has if it gives only these values."""
        if not self.intervals:
            return [number(value) for value in self.values]
        return interval_names(self.values) if self.rises() else interval_names(self.values[::-1])[::-1]


def type_word(value: Any) -> str:
    """Return the type that a name will have when it is read back. Whatever is not a number becomes text."""
    return next((word for word, types in _TYPES.items() if isinstance(value, types)), "str")


def state_types(states: Sequence[Any]) -> str:
    words = ["int"] if isinstance(states, range) else list(map(type_word, states))
    return words[0] if len(set(words)) == 1 else " ".join(words)


def scale_of(states: Sequence[Any]) -> Scale | None:
    """Return the numbers or the adjoining intervals that states stand for."""
    if isinstance(states, range):
        return None
    if are_levels(states):
        ends = [(level.low, level.high) for level in states]
        rising, falling = [ends[0][0], *(high for _, high in ends)], [ends[0][1], *(low for low, _ in ends)]
        scales = Scale(rising[1:], False), Scale(rising, True), Scale(falling, True)
        return next((scale for scale in scales if scale.ends() == ends), None)
    if all(type_word(state) in ("int", "float") and abs(state) <= 2**53 for state in states):
        return Scale([float(state) for state in states], False)
    edges = interval_edges(states)
    return Scale(edges, True) if edges else None


def spelt_levels(states: Sequence[Any]) -> str:
    return spelt((end for level in states for end in (level.low, level.high)), " ")


def renaming(ids: Sequence[Any], names: Sequence[str]) -> str:
    """Return the value of ``factorix_name`` or ``factorix_states``, which is empty if none is needed."""
    changed = {str(id_): name for id_, name in zip(ids, names, strict=True) if str(id_) != name}
    if not changed:
        return ""
    import json

    return json.dumps(changed)


def renamed(ids: Sequence[Any], value: str | None) -> Sequence[Any]:
    """Undo `renaming`. Raises `ValueError` if the value is not what that makes."""
    if value is None:
        return ids
    import json

    try:
        names = json.loads(value)
        return [each if (name := names.get(str(each))) is None else str.encode(name).decode() for each in ids]
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise ValueError("factorix_name and factorix_states should be JSON objects from identifiers to names") from None


def typed(texts: Sequence[Any], words: Sequence[str]) -> Sequence[Any]:
    """Return names with their types. They stay as they are if they no longer fit, as after an edit elsewhere."""
    if len(words) not in (1, len(texts)) or words == ["str"]:
        return texts
    try:
        parsers = itertools.cycle([_PARSERS[word] for word in words])
        found = [parse(str(text)) for text, parse in zip(texts, parsers)]
    except (KeyError, ValueError):
        return texts
    return found if len(set(found)) == len(found) else texts


@functools.lru_cache(maxsize=64)
def restored(
    texts: tuple[str, ...], values: tuple[float, ...], unnamed: bool, names: str | None, types: str, levels: str | None
) -> tuple[Any, ...] | None:
    """Return the states of a node as `Names` holds them, which is None for the numbers from 0.

    The file gives `texts`, unless they are `unnamed`, and perhaps `values`. The rest are our own properties.
    """
    unbounded = [math.copysign(math.inf, x) if abs(x) == STAND_IN_FOR_INFINITY else x for x in values]
    scale = Scale(unbounded, True) if len(values) > len(texts) else Scale(list(values), False) if values else None
    states = typed(renamed(scale.names() if scale and unnamed else texts, names), types.split()[1:])
    ends = scale.ends() if scale else []
    if levels is not None:
        flat = list(map(float, levels.split()))
        ends = list(zip(flat[::2], flat[1::2]))
    if len(set(states)) < len(states):
        raise ValueError("two states have one name")
    if len(ends) == len(states) and all(isinstance(state, str) for state in states):
        return tuple(Level(state, *pair) for state, pair in zip(states, ends))
    return None if all(type(state) is int and state == s for s, state in enumerate(states)) else tuple(states)

"""States that have a name and also stand for a number or an interval, as those of Hugin, Netica and GeNIe may."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class Level(str):
    """The name of a state that stands for the numbers from `low` to just below `high`, or for one if they are equal.

    It equals its name. Evidence and data may give either the name or a number; the highest interval includes its end.

    Examples
    --------
    >>> doses = [fx.Level("low", 0, 10), fx.Level("high", 10, 60)]
    >>> doses == ["low", "high"], level_of(doses, 10)
    (True, 1)
    """

    low: float
    high: float

    def __new__(cls, name: str, low: float, high: float | None = None) -> Level:  # noqa: D102
        level = super().__new__(cls, name)
        level.low, level.high = float(low), float(low if high is None else high)
        return level

    def __getnewargs__(self) -> tuple[str, float, float]:  # type: ignore[override]
        return str(self), self.low, self.high


def are_levels(states: Sequence[Any]) -> bool:
    """Return whether every state is a `Level`."""
    return len(states) > 0 and all(isinstance(state, Level) for state in states)


def level_of(levels: Sequence[Level], number: float) -> int | None:
    """Return the position of the one level that stands for a number, or None if none or several do."""
    found = (
        [k for k, level in enumerate(levels) if level.low == number == level.high]
        or [k for k, level in enumerate(levels) if level.low <= number < level.high]
        or [k for k, level in enumerate(levels) if level.high == number == max(each.high for each in levels)]
    )
    return found[0] if len(found) == 1 else None

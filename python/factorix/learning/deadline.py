"""The time limit of a fit."""

from __future__ import annotations

import math
import time
from typing import Any

from ..errors import InvalidInput, OutOfTime
from ..progress import Listener

_GRACE = 0.025  # seconds in which a small job gets to its first model, however low the limit


class Deadline:
    """Ends the work that is under way when the time is up, as Ctrl-C would. The clock starts when this is made.

    The engines are not told the limit. They would answer roughly to meet it, and the fit would take that for an E-step.
    """

    def __init__(self, time_limit: Any = None) -> None:
        try:
            seconds = math.inf if time_limit is None else float(time_limit)
        except (TypeError, ValueError):
            seconds = math.nan
        if not seconds > 0:
            raise InvalidInput(f"time_limit must be a number of seconds above 0, not {time_limit!r}")
        started = time.monotonic()
        self._end, self._last_call = started + seconds, started + max(seconds, _GRACE)

    @property
    def left(self) -> float | None:
        """The seconds that are left, as an option for the core, which takes only positive ones."""
        return None if self._end == math.inf else max(self._end - time.monotonic(), 1e-9)

    def check(self, *_: object) -> None:
        """Raise `OutOfTime` if the time is up. It serves as a listener."""
        if time.monotonic() > self._last_call:
            raise OutOfTime("the time limit came before there was any model; raise it, or learn from fewer rows")

    def listener(self, other: Listener | None) -> Listener | None:
        """Return a listener that tells `other`, and then checks the time."""
        if self._end == math.inf:
            return other

        def both(stage: str, done: float, total: float) -> None:
            if other:
                other(stage, done, total)
            self.check()

        return both

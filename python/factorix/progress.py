"""Progress bars for long runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Listener: TypeAlias = Callable[[str, float, float], object]
"""Called with the stage, the work done, and the total work or 0. It may raise to stop the run."""
ProgressLike: TypeAlias = bool | Listener | None
T = TypeVar("T")


class _Bar:
    """A bar on stderr. It appears at the first report, which a short run never makes."""

    def __init__(self) -> None:
        self._display: Progress | None = None

    def __call__(self, stage: str, done: float, total: float) -> None:
        if self._display is None:
            from rich.console import Console
            from rich.progress import Progress, TimeElapsedColumn

            columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()
            self._display = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
            self._display.add_task("")
            self._display.start()
        self._display.update(
            self._display.task_ids[0], description=stage or "working", completed=done, total=total or 2 * done + 1
        )

    def close(self, finished: bool) -> None:
        if self._display is not None:
            if finished:
                self._display.update(self._display.task_ids[0], completed=1, total=1)
            self._display.stop()


def watched(progress: ProgressLike, work: Callable[..., T], *arguments: object) -> T:
    """Return ``work(*arguments, listener)``: a bar listens for True, None for False, or else `progress` itself."""
    if not progress or callable(progress):
        return work(*arguments, progress or None)
    bar, finished = _Bar(), False
    try:
        answer = work(*arguments, bar)
        finished = True
        return answer
    finally:
        bar.close(finished)

"""What the results of analyses share: how they were obtained, and how they show themselves."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from ..arguments import aligned_lines
from ..frames import index_of, pandas
from ..markup import BAR, MOST_ROWS, OBSERVED_BAR, table_html
from ..results import Answer
from .axes import new_axes

_PRINTED_ROWS = 20  # about what a terminal shows
_AXIS_WIDTH = 45  # characters that fit under the bars beside the longest labels
_LONGEST_LABEL = 60  # characters, beyond which labels squeeze the bars out of a plot


AnyAnswer = TypeVar("AnyAnswer", bound=Answer[Any])


@dataclass
class Provenance:
    """How the least certain of the answers that an analysis rests on was obtained."""

    method: str = ""
    exact: bool = True
    converged: bool = True

    def noted(self, answer: AnyAnswer) -> AnyAnswer:
        """Return `answer`, having noted that the analysis rests on it."""
        if not self.method or (self.exact and not answer.exact):
            self.method = answer.method
        self.exact &= answer.exact
        self.converged &= answer.converged
        return answer


class Report:
    """A table of results.

    Attributes
    ----------
    method : str
        The method of inference that it rests on; the approximate one, if there was one.
    exact : bool
        Whether the figures are exact, to rounding.
    converged : bool
        Whether every run of inference converged.
    """

    def __init__(self, how: Provenance | Answer[Any]) -> None:
        self.method, self.exact, self.converged = how.method, how.exact, how.converged

    def _title(self) -> str:
        raise NotImplementedError

    def _columns(self, top: int | None) -> dict[str, Sequence[Any]]:
        """Return the first `top` rows of the table, or all."""
        raise NotImplementedError

    def _length(self) -> int:
        return len(next(iter(self._columns(None).values())))

    def _quality(self) -> str:
        return "exact" if self.exact else "approximate" if self.converged else "approximate, NOT converged"

    def _caption(self) -> str:
        return f"{self._title()} ({self.method}, {self._quality()})"

    def _cells(self, top: int) -> tuple[list[str], list[list[str]]]:
        """Return the header and the first rows as text. Figures are rounded, and states are not."""
        columns = self._columns(top)
        texts = [
            [f"{cell:.4g}" if isinstance(cell, float) and name != "state" else str(cell) for cell in cells]
            for name, cells in columns.items()
        ]
        return list(columns), [list(row) for row in zip(*texts)]

    def to_pandas(self) -> Any:
        """Return the table as a DataFrame. How it was obtained is in its ``attrs``."""
        frame = pandas().DataFrame({name: index_of(cells) for name, cells in self._columns(None).items()})
        frame.attrs.update(method=self.method, exact=self.exact, converged=self.converged)
        return frame

    def __repr__(self) -> str:
        header, rows = self._cells(_PRINTED_ROWS)
        hidden = self._length() - len(rows)
        return "\n".join(
            [self._caption(), *aligned_lines([header, *rows]), *[f"... and {hidden:,} more"] * (hidden > 0)]
        )

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # or IPython would print a ranking as any dictionary

    def _repr_html_(self) -> str:
        header, rows = self._cells(MOST_ROWS)
        return table_html(self._caption(), header, rows, self._length() - len(rows))

    def _bars(
        self, ax: Any, labels: Sequence[object], ends: Any, axis: str, base: float = 0.0, **more: ArrayLike
    ) -> Any:
        """Draw a row for each label, with a bar from `base` to each of its `ends`, and return the axes."""
        ax = ax or new_axes(figsize=(8, 1.5 + 0.3 * len(labels)))  # inches
        for series in ends:
            colours = [BAR if end >= base else OBSERVED_BAR for end in series]
            ax.barh(range(len(labels)), [end - base for end in series], left=base, color=colours, **more)
        shown = [text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…" for text in map(str, labels)]
        ax.set_yticks(range(len(labels)), shown, parse_math=False)  # a name stays text
        ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)
        ax.axvline(base, color="black", linewidth=0.8)
        lines = textwrap.wrap(axis, _AXIS_WIDTH) + [f"({self._quality()})"] * (not self.exact)
        ax.set_xlabel("\n".join(lines), parse_math=False)
        ax.grid(axis="x", alpha=0.3)
        ax.set_axisbelow(True)
        return ax

"""What all plots need of matplotlib."""

from collections.abc import Sequence
from typing import Any

from ..extras import require


def new_axes(**figure: Any) -> Any:
    """Return the axes of a new figure."""
    return require("matplotlib.pyplot", "'factorix[draw]'").subplots(layout="constrained", **figure)[1]


def add_legend(ax: Any, lines: Sequence[Any], names: Sequence[str]) -> None:
    """Add a legend in which each name stays text, even if it looks like a formula."""
    for text in ax.legend(lines, names).get_texts():
        text.set_parse_math(False)

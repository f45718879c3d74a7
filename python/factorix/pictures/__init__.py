"""Pictures of models, and curves of convergence and learning."""

from typing import Any

from .. import markup
from ._curves import plot_convergence, plot_learning_curve
from ._draw import draw
from ._picture import Picture

__all__ = ["Picture", "draw", "plot_convergence", "plot_learning_curve"]


def factor_html(factor: Any) -> str:
    """Return a factor as a table."""
    return markup.factor_html(factor._core, factor.names, factor.states)


def model_html(model: Any) -> str:
    """Return a model as a graph or a table."""
    return markup.model_html(type(model).__name__, model._core, model._names, lambda: draw(model).svg)

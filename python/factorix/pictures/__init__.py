"""Pictures of models, tables for notebooks, and curves of convergence and learning."""

from ._curves import plot_convergence, plot_learning_curve
from ._draw import draw
from ._html import factor_html, model_html, result_html
from ._picture import Picture

__all__ = ["Picture", "draw", "factor_html", "model_html", "plot_convergence", "plot_learning_curve", "result_html"]

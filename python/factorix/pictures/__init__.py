"""Pictures of models, and curves of convergence and learning."""

from ._curves import plot_convergence, plot_learning_curve
from ._draw import draw
from ._picture import Picture

__all__ = ["Picture", "draw", "plot_convergence", "plot_learning_curve"]

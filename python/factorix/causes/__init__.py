"""The effects of interventions where some causes are hidden, and counterfactuals."""

from .effects import Effect, effect
from .twins import Bounds, counterfactual

__all__ = ["Bounds", "Effect", "counterfactual", "effect"]

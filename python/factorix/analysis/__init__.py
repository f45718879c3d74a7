"""The questions that follow a posterior: what to test next, why it is so, and what it rests on."""

from .explanation import Explanation, explain
from .information import Ranking, arc_information, value_of_information
from .numeric import Moments, moments
from .parameters import Sensitivity, sensitivity

__all__ = [
    "Explanation",
    "Moments",
    "Ranking",
    "Sensitivity",
    "arc_information",
    "explain",
    "moments",
    "sensitivity",
    "value_of_information",
]

"""Influence diagrams, and the plans that maximise their expected utility."""

from .diagram import InfluenceDiagram
from .plan import Plan, decide

__all__ = ["InfluenceDiagram", "Plan", "decide"]

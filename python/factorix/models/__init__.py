"""Models as people think of them. Each is, or unrolls to, a `FactorGraph`."""

from .bayesian import BayesianNetwork
from .nodes import Deterministic, NoisyMax, NoisyOr

__all__ = ["BayesianNetwork", "Deterministic", "NoisyMax", "NoisyOr"]

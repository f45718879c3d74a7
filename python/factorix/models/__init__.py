"""Models as people think of them. Each is, or unrolls to, a `FactorGraph`."""

from .bayesian import BayesianNetwork
from .chain import MarkovChain
from .dynamic import DynamicBayesianNetwork
from .hidden import HiddenMarkovModel, Viterbi
from .markov import MarkovNetwork
from .nodes import Deterministic, NoisyMax, NoisyOr
from .sampling import sample
from .separation import Independence

__all__ = [
    "BayesianNetwork",
    "Deterministic",
    "DynamicBayesianNetwork",
    "HiddenMarkovModel",
    "Independence",
    "MarkovChain",
    "MarkovNetwork",
    "NoisyMax",
    "NoisyOr",
    "Viterbi",
    "sample",
]

"""Models as people think of them. Each is, or unrolls to, a `FactorGraph`."""

from .bayesian import BayesianNetwork
from .chain import MarkovChain
from .crf import ChainCRF
from .dynamic import DynamicBayesianNetwork
from .emissions import GaussianHMM, PoissonHMM
from .hidden import HiddenMarkovModel
from .markov import MarkovNetwork
from .nodes import Deterministic, NoisyMax, NoisyOr
from .online import Forecast, Tracker
from .questions import Viterbi
from .sampling import sample
from .separation import Independence

__all__ = [
    "BayesianNetwork",
    "ChainCRF",
    "Deterministic",
    "DynamicBayesianNetwork",
    "Forecast",
    "GaussianHMM",
    "HiddenMarkovModel",
    "Independence",
    "MarkovChain",
    "MarkovNetwork",
    "NoisyMax",
    "NoisyOr",
    "PoissonHMM",
    "Tracker",
    "Viterbi",
    "sample",
]

# The public names of this package. Type checkers read it, and so does _lazy.py.
from .bayesian import BayesianNetwork as BayesianNetwork
from .chain import MarkovChain as MarkovChain
from .crf import ChainCRF as ChainCRF
from .dynamic import DynamicBayesianNetwork as DynamicBayesianNetwork
from .emissions import GaussianHMM as GaussianHMM, PoissonHMM as PoissonHMM
from .hidden import HiddenMarkovModel as HiddenMarkovModel
from .markov import MarkovNetwork as MarkovNetwork
from .nodes import Deterministic as Deterministic, NoisyMax as NoisyMax, NoisyOr as NoisyOr
from .online import Forecast as Forecast, Tracker as Tracker
from .questions import Viterbi as Viterbi
from .sampling import sample as sample
from .separation import Independence as Independence

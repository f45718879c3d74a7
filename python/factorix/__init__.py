"""Fast inference and learning for factor graphs, Bayesian networks and Markov random fields."""

from importlib import import_module
from typing import Any

from ._core import __version__, available_instruction_sets, instruction_set
from .batches import BatchResult, MapBatchResult
from .embedding import get_include
from .engines import (
    BP,
    CBP,
    FBP,
    GBP,
    LC,
    MR,
    TRWBP,
    DecMAP,
    Engine,
    Enumeration,
    Gibbs,
    JunctionTree,
    MeanField,
    MiniBucket,
    TreeEP,
)
from .errors import (
    ConvergenceWarning,
    FactorixError,
    FileError,
    FormatError,
    ImpossibleEvidence,
    InvalidInput,
    OutOfTime,
    TooLarge,
    UnknownName,
    Unsupported,
)
from .factor import Factor
from .graph import FactorGraph
from .inference import infer, most_probable, top_assignments
from .options import methods, read_aliases
from .results import MapResult, Result
from .variables import Var, VarSet

_ON_USE = {
    "formats": ["load", "save", "load_evidence", "load_query"],
    "models": [
        "BayesianNetwork",
        "MarkovNetwork",
        "MarkovChain",
        "HiddenMarkovModel",
        "DynamicBayesianNetwork",
        "sample",
    ],
    "learning": ["fit", "learn_structure"],
    "classifiers": ["NaiveBayes", "NetworkClassifier"],
    "pictures": ["draw"],
    "comparison": ["compare"],
    "gradients": ["log_z_gradient"],
}


def __getattr__(name: str) -> Any:
    for module, names in _ON_USE.items():
        if name in names:
            globals()[name] = getattr(import_module(f".{module}", __name__), name)
            return globals()[name]
    raise AttributeError(f"module 'factorix' has no attribute {name!r}")

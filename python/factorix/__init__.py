"""Fast inference and learning for factor graphs, Bayesian networks and Markov random fields."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

# These load on first use, so that importing the package stays quick.
_ON_USE = {
    "backprop": ["back_propagate"],
    "classifiers": ["NaiveBayes", "NetworkClassifier"],
    "comparison": ["Comparison", "compare"],
    "converters": ["from_networkx", "from_pgmpy", "from_pyagrum", "to_networkx", "to_pgmpy", "to_pyagrum"],
    "data": ["TableFile", "read_table"],
    "formats": [
        "dumps",
        "load",
        "load_evidence",
        "load_evidence_cases",
        "load_query",
        "loads",
        "save",
        "save_evidence",
    ],
    "gradients": ["Gradient", "log_z_gradient"],
    "learning": [
        "EquivalenceClass",
        "Fit",
        "equivalence_class",
        "fit",
        "learn_structure",
        "structural_hamming_distance",
        "structure_score",
    ],
    "models": [
        "BayesianNetwork",
        "Deterministic",
        "DynamicBayesianNetwork",
        "HiddenMarkovModel",
        "MarkovChain",
        "MarkovNetwork",
        "NoisyMax",
        "NoisyOr",
        "sample",
    ],
    "pictures": ["Picture", "draw", "plot_convergence", "plot_learning_curve"],
}

if TYPE_CHECKING:
    from . import generators
    from .backprop import back_propagate
    from .classifiers import NaiveBayes, NetworkClassifier
    from .comparison import Comparison, compare
    from .converters import from_networkx, from_pgmpy, from_pyagrum, to_networkx, to_pgmpy, to_pyagrum
    from .data import TableFile, read_table
    from .formats import dumps, load, load_evidence, load_evidence_cases, load_query, loads, save, save_evidence
    from .gradients import Gradient, log_z_gradient
    from .learning import (
        EquivalenceClass,
        Fit,
        equivalence_class,
        fit,
        learn_structure,
        structural_hamming_distance,
        structure_score,
    )
    from .models import (
        BayesianNetwork,
        Deterministic,
        DynamicBayesianNetwork,
        HiddenMarkovModel,
        MarkovChain,
        MarkovNetwork,
        NoisyMax,
        NoisyOr,
        sample,
    )
    from .pictures import Picture, draw, plot_convergence, plot_learning_curve

__all__ = [
    "BP",
    "CBP",
    "FBP",
    "GBP",
    "LC",
    "MR",
    "TRWBP",
    "BatchResult",
    "BayesianNetwork",
    "Comparison",
    "ConvergenceWarning",
    "DecMAP",
    "Deterministic",
    "DynamicBayesianNetwork",
    "Engine",
    "Enumeration",
    "EquivalenceClass",
    "Factor",
    "FactorGraph",
    "FactorixError",
    "FileError",
    "Fit",
    "FormatError",
    "Gibbs",
    "Gradient",
    "HiddenMarkovModel",
    "ImpossibleEvidence",
    "InvalidInput",
    "JunctionTree",
    "MapBatchResult",
    "MapResult",
    "MarkovChain",
    "MarkovNetwork",
    "MeanField",
    "MiniBucket",
    "NaiveBayes",
    "NetworkClassifier",
    "NoisyMax",
    "NoisyOr",
    "OutOfTime",
    "Picture",
    "Result",
    "TableFile",
    "TooLarge",
    "TreeEP",
    "UnknownName",
    "Unsupported",
    "Var",
    "VarSet",
    "__version__",
    "available_instruction_sets",
    "back_propagate",
    "compare",
    "draw",
    "dumps",
    "equivalence_class",
    "fit",
    "from_networkx",
    "from_pgmpy",
    "from_pyagrum",
    "generators",
    "get_include",
    "infer",
    "instruction_set",
    "learn_structure",
    "load",
    "load_evidence",
    "load_evidence_cases",
    "load_query",
    "loads",
    "log_z_gradient",
    "methods",
    "most_probable",
    "plot_convergence",
    "plot_learning_curve",
    "read_aliases",
    "read_table",
    "sample",
    "save",
    "save_evidence",
    "structural_hamming_distance",
    "structure_score",
    "to_networkx",
    "to_pgmpy",
    "to_pyagrum",
    "top_assignments",
]


def __getattr__(name: str) -> Any:
    if name == "generators" or name in _ON_USE:
        return import_module(f".{name}", __name__)
    for module, names in _ON_USE.items():
        if name in names:
            globals()[name] = getattr(import_module(f".{module}", __name__), name)
            return globals()[name]
    raise AttributeError(f"module 'factorix' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

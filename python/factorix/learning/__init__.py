"""Learning tables and structure from data."""

from .comparing import EquivalenceClass, equivalence_class, structural_hamming_distance
from .fitting import Fit, fit
from .scoring import structure_score
from .structure import learn_structure
from .uncertainty import CredibleInterval

__all__ = [
    "CredibleInterval",
    "EquivalenceClass",
    "Fit",
    "equivalence_class",
    "fit",
    "learn_structure",
    "structural_hamming_distance",
    "structure_score",
]

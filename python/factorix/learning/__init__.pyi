# The public names of this package. Type checkers read it, and so does _lazy.py.
from .comparing import EquivalenceClass as EquivalenceClass, equivalence_class as equivalence_class, structural_hamming_distance as structural_hamming_distance
from .fitting import Fit as Fit, fit as fit
from .scoring import structure_score as structure_score
from .structure import learn_structure as learn_structure
from .uncertainty import CredibleInterval as CredibleInterval

# The one list of the package's public names. Type checkers and the manual read it, and so does _lazy.py.
from . import generators as generators
from ._core import __version__ as __version__
from ._core import available_instruction_sets as available_instruction_sets, instruction_set as instruction_set
from .analysis.explanation import Explanation as Explanation, explain as explain
from .analysis.information import Ranking as Ranking, arc_information as arc_information
from .analysis.information import value_of_information as value_of_information
from .analysis.numeric import Moments as Moments, moments as moments
from .analysis.parameters import Sensitivity as Sensitivity, sensitivity as sensitivity
from .analysis.strength import ArcStrength as ArcStrength, arc_strength as arc_strength
from .analysis.validation import Validation as Validation, cross_validate as cross_validate
from .annotation import Annotation as Annotation, Annotations as Annotations
from .backprop import back_propagate as back_propagate
from .batches import BatchResult as BatchResult, MapBatchResult as MapBatchResult
from .causes.effects import Effect as Effect, effect as effect
from .causes.twins import Bounds as Bounds, counterfactual as counterfactual
from .classifiers import NaiveBayes as NaiveBayes, NetworkClassifier as NetworkClassifier
from .comparison import Comparison as Comparison, compare as compare
from .converters import from_networkx as from_networkx, from_pgmpy as from_pgmpy, from_pyagrum as from_pyagrum
from .converters import to_networkx as to_networkx, to_pgmpy as to_pgmpy, to_pyagrum as to_pyagrum
from .data import TableFile as TableFile, read_table as read_table
from .embedding import get_include as get_include
from .decisions import InfluenceDiagram as InfluenceDiagram, Plan as Plan, decide as decide
from .decoding import Decoder as Decoder, Decoding as Decoding
from .engines import Cost as Cost, Engine as Engine
from .engines import BP as BP, CBP as CBP, FBP as FBP, GBP as GBP, LC as LC, MR as MR, TRWBP as TRWBP
from .engines import DecMAP as DecMAP, Enumeration as Enumeration, Gibbs as Gibbs, JunctionTree as JunctionTree
from .engines import IJGP as IJGP, TRWS as TRWS, Anneal as Anneal, MinCut as MinCut, Tempering as Tempering
from .engines import BlockGibbs as BlockGibbs, Compile as Compile
from .engines import MeanField as MeanField, MiniBucket as MiniBucket, TreeEP as TreeEP
from .errors import ConvergenceWarning as ConvergenceWarning, FileWarning as FileWarning
from .errors import FactorixError as FactorixError, FileError as FileError, FormatError as FormatError
from .errors import ImpossibleEvidence as ImpossibleEvidence, InvalidInput as InvalidInput, InvalidType as InvalidType
from .errors import MissingExtra as MissingExtra, OutOfRange as OutOfRange, OutOfTime as OutOfTime
from .errors import NotIdentifiable as NotIdentifiable
from .errors import TooLarge as TooLarge, UnknownName as UnknownName, Unsupported as Unsupported
from .factor import Factor as Factor
from .formats import dumps as dumps, load as load, loads as loads, save as save
from .formats import load_evidence as load_evidence, load_evidence_cases as load_evidence_cases
from .formats import load_query as load_query, save_evidence as save_evidence
from .gradients import Gradient as Gradient, log_z_gradient as log_z_gradient
from .graph import FactorGraph as FactorGraph
from .inference import infer as infer, most_probable as most_probable, top_assignments as top_assignments
from .learning import EquivalenceClass as EquivalenceClass, equivalence_class as equivalence_class
from .learning import Fit as Fit, fit as fit, learn_structure as learn_structure, structure_score as structure_score
from .learning import CredibleInterval as CredibleInterval, structural_hamming_distance as structural_hamming_distance
from .levels import Level as Level
from .models import BayesianNetwork as BayesianNetwork, MarkovNetwork as MarkovNetwork, sample as sample
from .models import ChainCRF as ChainCRF, GaussianHMM as GaussianHMM, PoissonHMM as PoissonHMM
from .models import Deterministic as Deterministic, NoisyMax as NoisyMax, NoisyOr as NoisyOr
from .models import DynamicBayesianNetwork as DynamicBayesianNetwork, Forecast as Forecast, Tracker as Tracker
from .models import HiddenMarkovModel as HiddenMarkovModel, MarkovChain as MarkovChain
from .options import methods as methods, read_aliases as read_aliases
from .pictures import Picture as Picture, draw as draw
from .pictures import plot_convergence as plot_convergence, plot_learning_curve as plot_learning_curve
from .results import MapResult as MapResult, Result as Result
from .variables import Var as Var, VarSet as VarSet

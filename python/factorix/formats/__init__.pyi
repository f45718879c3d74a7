# The public names of this package. Type checkers read it, and so does _lazy.py.
from ._evidence import load_evidence as load_evidence, load_evidence_cases as load_evidence_cases, load_query as load_query
from ._evidence import save_evidence as save_evidence
from ._models import dumps as dumps, load as load, load_graph as load_graph
from ._models import loads as loads, save as save

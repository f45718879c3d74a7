"""Models and evidence in files: our own format, BIF, XMLBIF, Hugin, GeNIe, Netica, UAI and libDAI's formats."""

from ._evidence import load_evidence, load_evidence_cases, load_query, save_evidence
from ._models import dumps, load, load_graph, loads, save

__all__ = [
    "dumps",
    "load",
    "load_evidence",
    "load_evidence_cases",
    "load_graph",
    "load_query",
    "loads",
    "save",
    "save_evidence",
]

"""Models and evidence in files: BIF, XMLBIF, Hugin, GeNIe, UAI and libDAI's formats."""

from ._evidence import load_evidence, load_evidence_cases, load_query, save_evidence
from ._models import dumps, load, loads, save

__all__ = ["dumps", "load", "load_evidence", "load_evidence_cases", "load_query", "loads", "save", "save_evidence"]

"""Models to and from pgmpy, pyAgrum and networkx, and answers to pandas and xarray. Each is imported on use."""

from ._answers import to_pandas, to_xarray
from ._networkx import from_networkx, to_networkx
from ._pgmpy import from_pgmpy, to_pgmpy
from ._pyagrum import from_pyagrum, to_pyagrum

__all__ = [
    "from_networkx",
    "from_pgmpy",
    "from_pyagrum",
    "to_networkx",
    "to_pandas",
    "to_pgmpy",
    "to_pyagrum",
    "to_xarray",
]

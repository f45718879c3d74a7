"""Models to and from those of other libraries."""

from ._networkx import from_networkx, to_networkx
from ._pgmpy import from_pgmpy, to_pgmpy
from ._pyagrum import from_pyagrum, to_pyagrum

__all__ = ["from_networkx", "from_pgmpy", "from_pyagrum", "to_networkx", "to_pgmpy", "to_pyagrum"]

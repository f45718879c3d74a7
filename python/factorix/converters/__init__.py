"""Models to and from those of other libraries."""

from typing import Any

from ..frames import as_series, as_xarray
from ._networkx import from_networkx, to_networkx
from ._pgmpy import from_pgmpy, to_pgmpy
from ._pyagrum import from_pyagrum, to_pyagrum

__all__ = ["from_networkx", "from_pgmpy", "from_pyagrum", "to_networkx", "to_pgmpy", "to_pyagrum"]


def to_pandas(factor: Any) -> Any:
    """Return a factor as a Series."""
    return as_series(factor.values, factor.names, factor.states)


def to_xarray(factor: Any) -> Any:
    """Return a factor as a DataArray."""
    return as_xarray(factor.values, factor.names, factor.states)

"""Errors and warnings. Every error derives from `FactorixError` and from the fitting built-in."""

from ._core import FactorixError as FactorixError
from ._core import FileError as FileError
from ._core import FormatError as FormatError
from ._core import ImpossibleEvidence as ImpossibleEvidence
from ._core import InvalidInput as InvalidInput
from ._core import OutOfTime as OutOfTime
from ._core import TooLarge as TooLarge
from ._core import UnknownName as UnknownName
from ._core import Unsupported as Unsupported

# Where inference has found findings that clash, it sets these on the error.
for _attribute in ("evidence", "likelihood", "minimal"):
    setattr(ImpossibleEvidence, _attribute, None)


class InvalidType(InvalidInput, TypeError):
    """An argument of the wrong type."""


class OutOfRange(InvalidInput, IndexError):
    """A position past the end of a list, such as a graph's factors."""


class NotIdentifiable(InvalidInput):
    """A causal question whose answer does not follow from the graph and what can be observed.

    Attributes
    ----------
    hedge : pair of lists, or None
        Where hidden causes are the obstacle: some variables, and the wider set that they are confounded with.
    """

    hedge: tuple[list[object], list[object]] | None = None


class ConvergenceWarning(UserWarning):
    """A run stopped before it converged, so its answer may be far off."""


class FileWarning(UserWarning):
    """A file was read after a doubtful repair, or was saved without something that its format cannot hold."""


class MissingExtra(Unsupported, ImportError):
    """A feature needs a library that is not installed."""

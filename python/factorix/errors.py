"""Errors and warnings. Every error derives from `FactorixError` and from the fitting built-in."""

from ._core import (
    FactorixError,
    FileError,
    FormatError,
    ImpossibleEvidence,
    InvalidInput,
    OutOfTime,
    TooLarge,
    UnknownName,
    Unsupported,
)

__all__ = [
    "ConvergenceWarning",
    "FactorixError",
    "FileError",
    "FileWarning",
    "FormatError",
    "ImpossibleEvidence",
    "InvalidInput",
    "InvalidType",
    "MissingExtra",
    "NotIdentifiable",
    "OutOfRange",
    "OutOfTime",
    "TooLarge",
    "UnknownName",
    "Unsupported",
]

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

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


class ConvergenceWarning(UserWarning):
    """A run stopped before it converged, so its answer may be far off."""


class FileWarning(UserWarning):
    """A file was read after a doubtful repair, or was saved without something that its format cannot hold."""


class MissingExtra(Unsupported, ImportError):
    """A feature needs a library that is not installed."""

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
    "FormatError",
    "ImpossibleEvidence",
    "InvalidInput",
    "InvalidType",
    "OutOfRange",
    "OutOfTime",
    "TooLarge",
    "UnknownName",
    "Unsupported",
]


class InvalidType(InvalidInput, TypeError):
    """An argument of the wrong type."""


class OutOfRange(InvalidInput, IndexError):
    """A position past the end of a list, such as a graph's factors."""


class ConvergenceWarning(UserWarning):
    """A run stopped before it converged, so its answer may be far off."""

"""Sequences for a fit. The model is unrolled with its tables shared, and EM fits that network like any other."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..arguments import Floats
from ..data.encoding import Encoded, Encoder, encode_cells
from ..data.sources import as_table
from ..errors import InvalidInput, UnknownName
from ..graph import FactorGraph
from .rows import EStep, Job, checked_weights


def is_sequence_model(model: object) -> bool:
    """Return whether a model is a chain, a hidden Markov model or a dynamic network."""
    return hasattr(model, "_from_unrolled")


class Sequences:
    pass

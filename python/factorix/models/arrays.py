"""Cutting and joining models as flat arrays (``_core.Graph.to_arrays``), with no loop in Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arguments import Integers

Arrays: TypeAlias = dict[str, NDArray[Any]]


def offsets_of(lengths: NDArray[Any] | Sequence[int]) -> Integers:
    """Return where each of some lists starts when they lie end to end, and then their total length."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ragged_take(offsets: NDArray[Any], chosen: NDArray[Any]) -> tuple[Integers, Integers]:
    """Return the offsets of the `chosen` lists once they lie end to end, and where their items were."""
    starts = offsets.astype(np.int64)
    lengths = np.diff(starts)[chosen]
    taken = offsets_of(lengths)
    return taken, np.arange(taken[-1]) + np.repeat(starts[chosen] - taken[:-1], lengths)


def select(model: Arrays, factors: NDArray[Any]) -> Arrays:
    """Return the model with these factors. One that is repeated shares its table, and unused tables are dropped."""
    scope_begin, members = ragged_take(model["scope_begin"], factors)
    table_id = model["table_id"][factors]
    used = np.bincount(table_id, minlength=len(model["table_kind"])) > 0
    table_offset, entries = ragged_take(model["table_offset"], np.flatnonzero(used))
    return model | {
        "scope_begin": scope_begin,
        "scope": model["scope"][members],
        "given": model["given"][members],
        "table_id": (np.cumsum(used) - 1)[table_id],
        "table_offset": table_offset,
        "table_kind": model["table_kind"][used],
        "numbers": model["numbers"][entries],
    }


def joined(first: Arrays, second: Arrays) -> Arrays:
    """Return the model with the factors of both, which have the same variables."""
    shifted = second | {
        "scope_begin": second["scope_begin"][1:] + first["scope_begin"][-1],
        "table_offset": second["table_offset"][1:] + first["table_offset"][-1],
        "table_id": second["table_id"] + len(first["table_kind"]),
    }
    return first | {key: np.concatenate([first[key], shifted[key]]) for key in first.keys() - {"labels", "states"}}

"""What directed and undirected networks share: sets of variables by name, and statements of independence."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidInput
from ..names import Names, VarLike

Variables = VarLike | Iterable[VarLike]


class Independence(NamedTuple):
    """The statement that the variables in `a` are independent of those in `b`, given those in `given`."""

    a: tuple[Hashable, ...]
    b: tuple[Hashable, ...]
    given: tuple[Hashable, ...]

    def __str__(self) -> str:
        a, b, given = (", ".join(map(str, part)) for part in self)
        return f"{a} _|_ {b}" + (f" | {given}" if given else "")


def keys_at(names: Names, indices: Iterable[int]) -> list[Hashable]:
    """Return what these variables go by."""
    listed = indices.tolist() if isinstance(indices, np.ndarray) else indices
    return list(map(names.keys.__getitem__, listed))


def pairs_at(names: Names, first: NDArray[Any], second: NDArray[Any]) -> list[tuple[Hashable, Hashable]]:
    """Return pairs of variables by name."""
    return list(zip(keys_at(names, first), keys_at(names, second)))


def disjoint_sets(names: Names, a: Variables, b: Variables, given: Variables) -> tuple[list[int], ...]:
    """Return the indices in the three sets of a question about independence, which must not overlap."""
    first, second, known = names.indices(a), names.indices(b), names.indices(given)
    if twice := set(first).intersection(second) or set(known).intersection(first + second):
        raise InvalidInput(f"{names.key(min(twice))!r} is in two of the three sets, which must not overlap")
    return first, second, known

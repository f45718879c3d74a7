"""Potentials from energies, which floating point may be too narrow for, and pairwise models built from them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Set
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..arguments import Floats, Integers, floats, integers
from ..errors import InvalidInput
from ..factor import Factor
from .arrays import joined, select

REACH = 700.0
"""The largest magnitude of energy whose potential is a normal floating-point number, with a margin."""
_MOST_CONSTANTS = 10**7


def potentials(energies: Floats, place: Callable[[int], str]) -> tuple[Floats, float]:
    """Return exp(-energy) for tables that lie along the first axis, and the total energy taken out to fit the range.

    A table is shifted only if it must be. `place` names a table for an error.
    """
    if not energies.size or -REACH <= energies.min() <= energies.max() <= REACH:
        return np.exp(-energies), 0.0
    tables = energies.reshape(len(energies), -1)
    low = tables.min(axis=1)
    if not (low > -np.inf).all():
        at = int((low > -np.inf).argmin())
        raise InvalidInput(f"{place(at)} has an energy of {low[at]}; only +inf may stand beside finite ones")
    low[low == np.inf] = 0
    high = np.where(tables < np.inf, tables, low[:, None]).max(axis=1)
    if (high - low).max() > 2 * REACH:
        at = int((high - low).argmax())
        raise InvalidInput(
            f"{place(at)} has energies from {low[at]:g} to {high[at]:g}, but potentials can span only {2 * REACH:g}; "
            "cap them or lower their weight, and use inf for what is forbidden"
        )
    shift = np.where((low < -REACH) | (high > REACH), np.maximum(low, high - REACH), 0)
    return np.exp(shift[:, None] - tables).reshape(energies.shape), math.fsum(shift)


def finite(value: Any, what: str) -> float:
    """Return one finite number; `what` names it in the error."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InvalidInput(f"{what} must be one finite number, not {value!r:.60}")
    return float(value)


def weighted(energies: Floats, weight: Any) -> Floats:
    """Return weight times energy, where a term of weight 0 vanishes even if it is infinite."""
    with np.errstate(invalid="ignore", over="ignore"):
        product: Floats = weight * energies
    return product if np.all(weight) else np.where(weight == 0, 0.0, product)


def with_energy(core: _core.Graph, energy: float) -> _core.Graph:
    """Return the model times exp(-energy), which takes as many constant factors as keep each within range."""
    count = math.ceil(abs(energy) / REACH)
    if not count:
        return core
    if count > _MOST_CONSTANTS:
        raise InvalidInput(f"the energies share an offset of {energy:g} in all, which is too large; subtract it")
    constant = _core.Graph([Factor((), math.exp(-energy / count))._core], []).to_arrays()
    return _core.Graph.from_arrays(joined(core.to_arrays(), select(constant, np.zeros(count, dtype=np.int64))))


def edge_list(edges: Any) -> Integers:
    """Return pairs of labels as an array of shape (m, 2)."""
    pairs = integers(list(edges) if isinstance(edges, Iterator | Set) else edges, "edges")
    if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2):
        raise InvalidInput(f"edges needs shape (m, 2), not {pairs.shape}")
    return pairs.reshape(-1, 2)


def grid_edges(height: int, width: int, periodic: bool = False) -> Integers:
    """Return the edges of a grid whose labels run along its rows: all the edges across, then all those down."""
    index = np.arange(height * width).reshape(height, width)
    if periodic and min(height, width) < 3:
        raise InvalidInput(f"a periodic grid needs sides of at least 3, not {height} and {width}")
    across = (index, np.roll(index, -1, axis=1)) if periodic else (index[:, :-1], index[:, 1:])
    down = (index, np.roll(index, -1, axis=0)) if periodic else (index[:-1], index[1:])
    return np.concatenate([np.stack(ends, axis=-1).reshape(-1, 2) for ends in (across, down)])


def pairwise_model(unary: Floats, edges: Integers, cost: str | ArrayLike, weight: ArrayLike, cap: float) -> _core.Graph:
    """Return the model whose energy is the sum of `unary` and, over the edges, of ``weight * min(cost, cap)``."""
    states, weights = unary.shape[1], floats(weight, "the weight")
    if weights.shape not in ((), (len(edges),)) or not np.isfinite(weights).all():
        raise InvalidInput(f"the edges need one finite weight, or {len(edges)} of them, not {weights!r:.60}")
    if not (isinstance(cap, Real) and cap > 0):
        raise InvalidInput(f"the cap must be above 0, not {cap}")
    shared, weights = weights.ndim == 0, weights.reshape(-1, 1)
    if not isinstance(cost, str):
        kind, tables = "dense", floats(cost, "the pairwise energies")
        if tables.shape not in ((states, states), (len(edges), states, states)):
            raise InvalidInput(
                f"the pairwise energies need shape {(states, states)} or {(len(edges), states, states)}, "
                f"not {tables.shape}"
            )
        shared, costs = shared and tables.ndim == 2, np.minimum(tables, cap).reshape(-1, states * states)
    elif cost in ("potts", "agreement"):
        kind, costs = "potts", np.array([[0, min(1, cap)] if cost == "potts" else [-1, 0]], dtype=np.float64)
    elif cost not in ("linear", "quadratic"):
        raise InvalidInput(f"the pairwise energy must be an array, 'potts', 'linear' or 'quadratic', not {cost!r}")
    elif (weights < 0).any():
        gaps = np.abs(np.subtract.outer(np.arange(states), np.arange(states)))
        return pairwise_model(unary, edges, gaps ** (1 if cost == "linear" else 2), weight, cap)
    else:
        kind, numbers, offset = f"truncated_{cost}", np.insert(weights, 1, min(cap, 2.0**60), axis=1), 0.0
    if not kind.startswith("truncated"):
        numbers, offset = potentials(weighted(costs, weights), lambda e: "every edge" if shared else f"edge {e}")
    own, own_offset = potentials(unary, lambda i: f"variable {i}")
    core = _core.Graph.pairwise(states, own, edges, numbers, shared, kind)
    return with_energy(core, own_offset + offset * (len(edges) if shared else 1))

"""Pairwise models from arrays of energies."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..arguments import Floats, Integers, floats
from ..errors import InvalidInput
from ..labelled import aligned, is_labelled, with_states
from ..numbered import numbered


def check_energies(logs: Floats, place: Callable[[int], str]) -> None:
    """Refuse log potentials of +inf or NaN. `place` names the table at a position along the first axis."""
    if logs.size and not logs.max() < np.inf:
        worst = logs.reshape(len(logs), -1).max(axis=1)
        at = int((worst < np.inf).argmin())
        raise InvalidInput(f"{place(at)} has an energy of {-worst[at]}; only +inf may stand beside finite ones")


def finite(value: Any, what: str) -> float:
    """Return one finite number; `what` names it in the error."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InvalidInput(f"{what} must be one finite number, not {value!r:.60}")
    return float(value)


def weighted(energies: Floats, weight: Any) -> Floats:
    """Return weight times energy, where a term of weight 0 vanishes even if it is infinite."""
    if isinstance(weight, float) and abs(weight) == 1:  # the usual case, where nothing can go wrong
        return weight * energies
    with np.errstate(invalid="ignore", over="ignore"):
        product: Floats = weight * energies
    return product if np.all(weight) else np.where(weight == 0, 0.0, product)


def quadratic_terms(matrix: Any) -> tuple[list[Hashable] | None, Floats, Integers, Floats]:
    """Return x'Qx for binary x as any names, the linear terms, and the pairs i < j with their non-zero terms."""
    names = None
    if isinstance(matrix, Mapping) and not hasattr(matrix, "tocoo"):
        if not all(isinstance(key, tuple) and len(key) == 2 for key in matrix):
            raise InvalidInput("each key of Q must be a pair of variables, such as ('a', 'b') or ('a', 'a')")
        ends = list(itertools.chain.from_iterable(matrix))
        names = list(dict.fromkeys(ends))
        if set(names) == set(range(len(names))):
            names.sort()
        count, index = len(names), dict(zip(names, itertools.count()))
        rows, columns = np.fromiter(map(index.__getitem__, ends), np.int64, len(ends)).reshape(-1, 2).T
        terms = floats(list(matrix.values()), "Q")
    else:
        if is_labelled(matrix):
            labels = with_states(matrix, [None, None], [None, None], "Q")[1][0]
            names = None if labels is None else list(labels)
            matrix = numbered(matrix, 2, "Q") if names is None else aligned(matrix, [None, None], [names, names], "Q")
        matrix = matrix.tocoo() if hasattr(matrix, "tocoo") else floats(matrix, "Q")
        if matrix.ndim != 2 or (count := matrix.shape[0]) != matrix.shape[1]:
            raise InvalidInput(f"Q must be square, not of shape {matrix.shape}")
        if isinstance(matrix, np.ndarray):
            upper = np.triu(matrix + matrix.T, 1)
            pairs = np.argwhere(upper)
            return names, matrix.diagonal(), pairs, upper[upper != 0]
        rows, columns, terms = matrix.row.astype(np.int64), matrix.col.astype(np.int64), floats(matrix.data, "Q")
    if terms.shape != rows.shape:
        raise InvalidInput("Q needs one number for each pair of variables")
    apart = rows != columns
    linear = np.bincount(rows[~apart], terms[~apart], count).astype(np.float64)
    keys, place = np.unique((np.minimum(rows, columns) * count + np.maximum(rows, columns))[apart], return_inverse=True)
    totals = np.bincount(place, terms[apart], len(keys)).astype(np.float64)
    return names, linear, np.stack(np.divmod(keys[totals != 0], count), axis=1), totals[totals != 0]


def pairwise_model(
    unary: Floats, edges: Integers, cost: str | ArrayLike, weight: ArrayLike, cap: float, unary_weight: float = 1.0
) -> _core.Graph:
    """Return the model whose energy is the sum of ``unary_weight * unary`` and of ``weight * min(cost, cap)``."""
    states, weights = unary.shape[1], floats(weight, "the weight")
    if weights.shape not in ((), (len(edges),)) or not np.isfinite(weights).all():
        raise InvalidInput(f"the edges need one finite weight, or {len(edges)} of them, not {weights!r:.60}")
    if not (isinstance(cap, Real) and cap > 0):
        raise InvalidInput(f"the cap must be above 0, not {cap}")
    shared, weights = weights.ndim == 0, weights.reshape(-1, 1)
    if not isinstance(cost, str):
        kind, tables = "dense", numbered(cost, 2, "the pairwise energies")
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
        return pairwise_model(
            unary,
            edges,
            gaps ** (1 if cost == "linear" else 2),
            weights[0, 0] if shared else weights[:, 0],
            cap,
            unary_weight,
        )
    else:
        kind, numbers = f"truncated_{cost}", np.insert(weights, 1, min(cap, 2.0**60), axis=1)  # no gap reaches 2^60
    if not kind.startswith("truncated"):
        if kind == "potts":  # a column at a time, since numpy is slow on many rows of two
            numbers = np.stack([weights[:, 0] * -each for each in costs[0]], axis=1)
        else:
            numbers = weighted(costs, -weights)
        kind = f"log_{kind}"
        check_energies(numbers, lambda e: "every edge" if shared else f"edge {e}")
    own = weighted(unary, -unary_weight)
    check_energies(own, lambda i: f"variable {i}")
    return _core.Graph.pairwise(states, own, edges, numbers, shared, kind, True)

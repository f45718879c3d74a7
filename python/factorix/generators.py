"""Random models for tests and benchmarks, and the graphs that they stand on. The same seed gives the same model."""

from __future__ import annotations

import heapq
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from .arcs import MOST_EDGES, edge_array, grid_edges
from .arguments import Floats, Integers, integers, whole_number
from .errors import InvalidInput, TooLarge
from .factor import Factor
from .graph import FactorGraph
from .labelled import aligned, is_pandas
from .models import MarkovNetwork
from .models.arrays import joined, offsets_of

__all__ = [
    "grid_edges",
    "ising",
    "ldpc",
    "ldpc_checks",
    "pairwise",
    "parity_code",
    "potts",
    "regular_edges",
    "tree_edges",
]


def _random(seed: int | None, stream: int) -> np.random.Generator:
    """Each purpose has its own stream, so that one seed may serve a graph and its tables."""
    return np.random.default_rng(None if seed is None else [whole_number(seed, "the seed"), stream])


def _limited(count: int, what: str) -> None:
    if count > MOST_EDGES:
        raise TooLarge(f"that would be {count:,} {what}; the limit is {MOST_EDGES:,}")


def tree_edges(n: int, *, seed: int | None = None) -> Integers:
    """Return the edges of a tree drawn uniformly from all those on `n` labels, by decoding a Prüfer sequence."""
    _limited(n := whole_number(n, "the number of variables", low=2), "variables")
    inner = _random(seed, 0).integers(n, size=n - 2)
    waiting = np.bincount(inner, minlength=n).tolist()
    leaves, removed = [i for i in range(n) if not waiting[i]], []
    for i in inner.tolist():
        removed.append(heapq.heappop(leaves))
        waiting[i] -= 1
        if not waiting[i]:
            heapq.heappush(leaves, i)
    return np.sort(np.column_stack([[*removed, leaves[0]], np.append(inner, leaves[1])]), axis=1)


def _untangle(pairs: Integers, bipartite: bool, random: np.random.Generator) -> Integers:
    """Return a random pairing with no loop or repeat, by swapping the ends of each such pair with another's."""
    span = int(pairs.max(initial=0)) + 1
    while True:
        if not bipartite:
            pairs = random.permuted(pairs, axis=1)
        keys = pairs[:, 0] * span + pairs[:, 1] if bipartite else pairs.min(axis=1) * span + pairs.max(axis=1)
        present, first = np.unique(keys, return_index=True)
        faulty = np.ones(len(pairs), dtype=np.bool_)
        faulty[first] = False if bipartite else pairs[first, 0] == pairs[first, 1]
        if not faulty.any():
            return pairs
        mine = random.permutation(np.flatnonzero(faulty))[: max(1, len(pairs) // 2)]
        theirs = random.choice(np.setdiff1d(np.arange(len(pairs)), mine), len(mine), replace=False)
        made = np.array([[pairs[mine, 0], pairs[theirs, 1]], [pairs[theirs, 0], pairs[mine, 1]]])
        made = made if bipartite else np.sort(made, axis=1)
        clashes = np.isin(made[:, 0] * span + made[:, 1], present).sum(axis=0)
        swap = (clashes == 0) | (random.random(len(mine)) < 0.05)  # now and then regardless, so as never to be stuck
        pairs[mine[swap], 1], pairs[theirs[swap], 1] = pairs[theirs[swap], 1], pairs[mine[swap], 1]


def regular_edges(n: int, degree: int = 3, *, seed: int | None = None) -> Integers:
    """Return the edges of a random graph on `n` labels, each with `degree` neighbours. It is close to uniform."""
    n = whole_number(n, "the number of variables", low=1)
    degree = whole_number(degree, f"the degree of a graph on {n} variables", high=n - 1)
    if n * degree % 2:
        raise InvalidInput(f"no graph on {n} variables has degree {degree}: their product must be even")
    _limited(n * degree // 2, "edges")
    if 2 * degree >= n:  # the sparser complement is easier to draw
        present = np.triu(np.ones((n, n), dtype=np.bool_), 1)
        present[tuple(regular_edges(n, n - 1 - degree, seed=seed).T)] = False
        return np.argwhere(present)
    random = _random(seed, 1)
    pairs = np.sort(_untangle(random.permutation(np.arange(n).repeat(degree)).reshape(-1, 2), False, random), axis=1)
    return pairs[np.lexsort(pairs.T[::-1])]


def _gaussian(random: np.random.Generator, deviation: float, what: str, *shape: int) -> Floats:
    if not 0 <= deviation < math.inf:
        raise InvalidInput(f"the {what} is a standard deviation, so it cannot be {deviation}")
    _limited(math.prod(shape), "numbers")
    return random.normal(0, deviation, shape)


def _sized(edges: ArrayLike, n: int | None) -> tuple[Integers, int]:
    pairs = edge_array(edges)
    return pairs, int(pairs.max(initial=-1)) + 1 if n is None else whole_number(n, "the number of variables")


def ising(
    edges: ArrayLike,
    *,
    coupling: float = 1.0,
    field: float = 1.0,
    mean_coupling: float = 0.0,
    n: int | None = None,
    seed: int | None = None,
) -> MarkovNetwork:
    """Return a spin glass: `MarkovNetwork.ising` with Gaussian couplings and fields.

    Parameters
    ----------
    edges : array_like, shape (m, 2)
    coupling, field : float
        Standard deviations.
    mean_coupling : float
        Above 0 for a ferromagnet.
    n : int, optional
        The number of variables, if some come after the last that has an edge.

    Examples
    --------
    >>> len(ising(grid_edges(3, 4), coupling=0.5, seed=0).edges)
    17
    """
    (pairs, n), random = _sized(edges, n), _random(seed, 2)
    couplings = mean_coupling + _gaussian(random, coupling, "coupling", len(pairs))
    return MarkovNetwork.ising(pairs, couplings, _gaussian(random, field, "field", n))


def potts(
    edges: ArrayLike,
    states: int = 3,
    *,
    coupling: float = 1.0,
    field: float = 1.0,
    mean_coupling: float = 0.0,
    n: int | None = None,
    seed: int | None = None,
) -> MarkovNetwork:
    """Return `MarkovNetwork.potts` with Gaussian couplings and fields. The parameters are as for `ising`."""
    (pairs, n), random = _sized(edges, n), _random(seed, 2)
    fields = _gaussian(random, field, "field", n, whole_number(states, "states", low=1))
    return MarkovNetwork.potts(
        pairs, states, mean_coupling + _gaussian(random, coupling, "coupling", len(pairs)), fields
    )


def pairwise(
    edges: ArrayLike,
    states: int = 2,
    *,
    coupling: float = 1.0,
    field: float = 1.0,
    mean_coupling: float = 0.0,
    n: int | None = None,
    seed: int | None = None,
) -> MarkovNetwork:
    """Return a model whose every energy is Gaussian, less `mean_coupling` where two states agree; see `ising`."""
    (pairs, n), random = _sized(edges, n), _random(seed, 2)
    unary = _gaussian(random, field, "field", n, whole_number(states, "states", low=1))
    tables = _gaussian(random, coupling, "coupling", len(pairs), states, states)
    tables[:, np.arange(states), np.arange(states)] -= mean_coupling
    return MarkovNetwork.from_pairwise_energies(unary, pairs, tables)


def ldpc_checks(bits: int, bit_degree: int = 3, check_degree: int = 6, *, seed: int | None = None) -> Integers:
    """Return a random regular low-density parity-check code: a row of bit numbers for each check."""
    bits, bit_degree = whole_number(bits, "the number of bits", low=1), whole_number(bit_degree, "a bit's degree", 1)
    check_degree = whole_number(check_degree, f"the degree of a check on {bits} bits", 1, max(1, bits // 2))
    if bits * bit_degree % check_degree:
        raise InvalidInput(f"{bits} bits in {bit_degree} checks each do not fill checks of {check_degree} bits exactly")
    _limited(bits * bit_degree, "edges")
    random, ends = _random(seed, 3), np.arange(bits * bit_degree)
    pairs = _untangle(np.column_stack([ends // check_degree, random.permutation(ends // bit_degree)]), True, random)
    return np.sort(pairs[:, 1].reshape(-1, check_degree), axis=1)


def parity_code(checks: Any, likelihoods: ArrayLike) -> FactorGraph:
    """Return the posterior over the words of a code. Factor i is bit i's likelihood, and the checks follow.

    Parameters
    ----------
    checks : sequence of sequences of int
        The bits of each check, which must hold an even number of ones.
    likelihoods : array_like, shape (bits, 2)
        The chance of what was received, given each bit's value. Use ones, to give them to `infer_batch` instead.
    """
    order = range(len(likelihoods)) if is_pandas(likelihoods) else None  # type: ignore[arg-type]
    unary = aligned(likelihoods, [None, None], [order, range(2)], "the likelihoods")
    if unary.ndim != 2 or unary.shape[1] != 2:
        raise InvalidInput(f"the likelihoods need shape (bits, 2), not {unary.shape}")
    regular = isinstance(checks, np.ndarray) and checks.ndim == 2
    members = integers(checks.ravel() if regular else [bit for check in checks for bit in check], "the checks")
    starts = offsets_of(np.full(len(checks), checks.shape[1]) if regular else [len(check) for check in checks])
    places = np.repeat(np.arange(len(checks)), np.diff(starts))
    repeated = np.ones(len(members), dtype=np.bool_)
    repeated[np.unique(places * len(unary) + members, return_index=True)[1]] = False
    for wrong in (members < 0) | (members >= len(unary)), repeated:
        if wrong.any():
            raise InvalidInput(f"check {places[wrong.argmax()]} must list different bits from 0 to {len(unary) - 1}")
    degrees, table_id = np.unique(np.diff(starts), return_inverse=True)  # only checks of one shape may share a table
    parity = FactorGraph([Factor.parity([]) for _ in degrees])._core.to_arrays()
    parity |= {"scope_begin": starts, "scope": members, "given": members, "table_id": table_id}
    bits = FactorGraph.pairwise(unary, [], [])._core.to_arrays()
    return FactorGraph._wrap(_core.Graph.from_arrays(joined(bits, parity)))


def ldpc(
    bits: int, bit_degree: int = 3, check_degree: int = 6, *, noise: float = 0.05, seed: int | None = None
) -> FactorGraph:
    """Return the decoding problem of a random code, when each bit of the word of zeros flips with chance `noise`.

    The code is linear and the channel symmetric, so that every word is as hard to decode as that one.
    """
    if not 0 <= noise <= 1:
        raise InvalidInput(f"the noise is a probability, so it cannot be {noise}")
    checks = ldpc_checks(bits, bit_degree, check_degree, seed=seed)
    flipped = _random(seed, 4).random((bits, 1)) < noise
    return parity_code(checks, np.where(flipped, [noise, 1 - noise], [1 - noise, noise]))

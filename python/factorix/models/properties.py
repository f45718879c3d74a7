"""The Markov properties of an undirected graph, as statements about variable indices, and a test of one."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from ..arguments import Floats

Statement: TypeAlias = tuple[list[int], list[int], list[int]]
Neighbours: TypeAlias = Sequence[set[int]]


def pairwise(neighbours: Neighbours) -> Iterator[Statement]:
    """Two variables with no edge are independent given all the others."""
    for i, j in itertools.combinations(range(len(neighbours)), 2):
        if j not in neighbours[i]:
            yield [i], [j], [k for k in range(len(neighbours)) if k not in (i, j)]


def local(neighbours: Neighbours) -> Iterator[Statement]:
    """A variable is independent of the rest given its neighbours."""
    for i, around in enumerate(neighbours):
        if rest := [k for k in range(len(neighbours)) if k != i and k not in around]:
            yield [i], rest, sorted(around)


def global_(neighbours: Neighbours) -> Iterator[Statement]:
    """Given any set, each piece that it leaves is independent of the later ones. That implies every separation."""
    everything = range(len(neighbours))
    for given in itertools.chain.from_iterable(itertools.combinations(everything, size) for size in everything):
        rest = set(everything).difference(given)
        while rest:
            piece = [min(rest)]
            rest.remove(piece[0])
            for i in piece:
                piece.extend(neighbours[i] & rest)
                rest -= neighbours[i]
            if rest:
                yield sorted(piece), sorted(rest), list(given)


PROPERTIES = {"pairwise": pairwise, "local": local, "global": global_}


def holds(joint: Floats, statement: Statement, tolerance: float) -> bool:
    """Return whether P(a, b, given) P(given) = P(a, given) P(b, given) throughout, to a relative tolerance."""
    a, b, given = statement
    sizes = [int(np.prod([joint.shape[i] for i in part])) for part in (given, a, b)]
    table = joint.transpose(*given, *a, *b, *(i for i in range(joint.ndim) if i not in given + a + b))
    table = table.reshape(*sizes, -1).sum(axis=3)
    totals = table.sum(axis=(1, 2), keepdims=True)
    table = table / np.where(totals > 0, totals, 1)
    return np.allclose(table, table.sum(axis=2, keepdims=True) * table.sum(axis=1, keepdims=True), tolerance, 0)


def enumerate_cliques(neighbours: Neighbours, most: int | None) -> Iterator[tuple[int, ...]]:
    """Yield every clique of at most `most` variables, smallest first."""
    level: list[tuple[tuple[int, ...], set[int]]]
    level = [((i,), {j for j in around if j > i}) for i, around in enumerate(neighbours)]
    yield from (clique for clique, _ in level)
    for _ in range(1, len(neighbours) if most is None else min(most, len(neighbours))):
        grown = []
        for clique, candidates in level:
            for i in sorted(candidates):
                yield (*clique, i)
                grown.append(((*clique, i), {j for j in candidates & neighbours[i] if j > i}))
        level = grown

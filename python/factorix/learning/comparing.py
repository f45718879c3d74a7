"""Comparing structures by the independences that they state."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

from .. import _core
from ..arguments import abridged
from ..errors import InvalidInput, InvalidType
from ..graph import FactorGraph

Edge = tuple[Hashable, Hashable]


class EquivalenceClass(NamedTuple):
    """The edges that all networks with the same independences share."""

    directed: list[Edge]
    """The (parent, child) arcs that point the same way in all of them."""
    undirected: list[Edge]


def by_name(name: Hashable) -> tuple[int, Any]:
    """Return a key that sorts variables by their names, whatever their types."""
    return (0, name) if isinstance(name, int) else (1, str(name))


def require_network(model: object) -> None:
    """Raise unless `model` is a Bayesian network."""
    if not isinstance(model, FactorGraph) or not model._core.is_network:
        raise InvalidType(f"expected a BayesianNetwork, not {type(model).__name__}")


def equivalence_class(network: FactorGraph) -> EquivalenceClass:
    """Return a network's completed partially directed graph: all that data can tell of its arcs.

    Examples
    --------
    >>> rows = {"A": [0, 1], "B": [0, 1], "C": [0, 1]}
    >>> fx.equivalence_class(fx.fit([("A", "B"), ("B", "C")], rows).model)
    EquivalenceClass(directed=[], undirected=[('A', 'B'), ('B', 'C')])
    """
    require_network(network)
    keys = network._names.keys
    directed, undirected = ([(keys[a], keys[b]) for a, b in edges] for edges in _core.equivalence_class(network._core))
    if getattr(network, "_arcs_by_name", False):
        undirected = [(a, b) if by_name(a) < by_name(b) else (b, a) for a, b in undirected]
        for edges in directed, undirected:
            edges.sort(key=lambda edge: tuple(map(by_name, edge)))
    return EquivalenceClass(directed, undirected)


def structural_hamming_distance(first: FactorGraph, second: FactorGraph, *, skeleton: bool = False) -> int:
    """Return how many pairs of variables two networks' equivalence classes join differently.

    With `skeleton`, only whether a pair is joined counts, and not the direction.
    """

    def joints(network: FactorGraph) -> dict[frozenset[Hashable], Edge | None]:
        directed, undirected = equivalence_class(network)
        arrows = {frozenset(arc): None if skeleton else arc for arc in directed}
        return arrows | dict.fromkeys(map(frozenset, undirected))

    one, other = joints(first), joints(second)
    if apart := set(first._names.keys) ^ set(second._names.keys):
        raise InvalidInput(f"only one of the networks has {abridged(sorted(apart, key=str))}")
    return len(one.keys() ^ other.keys()) + sum(one[pair] != other[pair] for pair in one.keys() & other.keys())

"""Arcs and edges, however they are given: as pairs, a networkx graph or view, a frame, or lists of parents."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Mapping, Set
from typing import Any

import numpy as np

from .arguments import Integers, integers, whole_number
from .errors import InvalidInput, InvalidType, TooLarge
from .labelled import is_frame

MOST_EDGES = 10**8
"""Of a graph that is made here, so that a mistaken size is refused before it takes gigabytes."""

_TAILS = {"from", "parent", "source", "src", "tail", "cause"}
_HEADS = {"to", "child", "target", "dst", "head", "effect"}
_UNDIRECTED_VIEWS = {"EdgeView", "EdgeDataView", "MultiEdgeView", "MultiEdgeDataView"}


def read_arcs(given: Any, what: str = "the arcs", variables: Container[Hashable] = ()) -> list[tuple[Any, Any]]:
    """Return arcs as (parent, child) pairs, each child's parents in the order given.

    Parameters
    ----------
    given : iterable of pairs, networkx graph or edge view, frame, array or mapping
        A frame has two columns, or columns such as "from" and "to". A mapping gives each child's parents.
    what : str
        Names the argument in errors.
    variables : container
        The variables, by which a name that is a tuple is told from a tuple of names.
    """
    if type(given).__name__ in _UNDIRECTED_VIEWS or (_is_graph(given) and not given.is_directed()):
        raise InvalidType(f"{what} need directions, but the networkx graph is undirected; use a DiGraph")
    return _pairs(given.in_edges() if _is_graph(given) else given, what, variables, "(parent, child) pairs")


def read_edges(given: Any, what: str = "the edges") -> list[tuple[Any, Any]]:
    """Return edges as pairs in the order given, from whatever `read_arcs` takes or an undirected graph."""
    return _pairs(given.edges() if _is_graph(given) else given, what, (), "pairs")


def edge_array(given: Any, what: str = "edges") -> Integers:
    """Return edges between labels as an array of shape (m, 2). An array or a list takes no loop in Python."""
    pairs = integers(given if isinstance(given, np.ndarray | list | tuple) else read_edges(given, what), what)
    if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2):
        raise InvalidInput(f"{what} needs shape (m, 2), not {pairs.shape}")
    return pairs.reshape(-1, 2)


def grid_edges(height: int, width: int | None = None, *, periodic: bool = False) -> Integers:
    """Return the edges of a grid, square by default, whose labels run along its rows. A periodic one is a torus.

    All the edges across come first, and then all those down.
    """
    height = whole_number(height, "the height", low=1)
    width = height if width is None else whole_number(width, "the width", low=1)
    if 2 * height * width > MOST_EDGES:
        raise TooLarge(f"that would be {2 * height * width:,} edges; the limit is {MOST_EDGES:,}")
    if periodic and min(height, width) < 3:
        raise InvalidInput(f"a periodic grid needs sides of at least 3, not {height} and {width}")
    index = np.arange(height * width).reshape(height, width)
    across = (index, np.roll(index, -1, axis=1)) if periodic else (index[:, :-1], index[:, 1:])
    down = (index, np.roll(index, -1, axis=0)) if periodic else (index[:-1], index[1:])
    edges = np.empty((across[0].size + down[0].size, 2), dtype=np.int64)
    for ends, part in zip((across, down), np.split(edges, [across[0].size])):
        np.stack(ends, axis=-1, out=part.reshape(*ends[0].shape, 2))
    return edges


def nodes_of(given: Any) -> list[Hashable]:
    """Return the nodes of a networkx graph, which need be in no edge, and none for any other form."""
    return list(given.nodes) if _is_graph(given) else []


def is_parent_mapping(given: Any) -> bool:
    """Return whether this maps children to parents. A networkx edge view is a mapping too, but also a set."""
    return isinstance(given, Mapping) and not isinstance(given, Set)


def _is_graph(given: Any) -> bool:
    return hasattr(given, "is_directed") and hasattr(given, "edges")


def _in_order(items: Any) -> Any:
    """Return a set's items in an order that does not change from one process to the next."""
    if not isinstance(items, set | frozenset):
        return items.tolist() if isinstance(items, np.ndarray) else items
    return sorted(items, key=repr)


def _pairs(given: Any, what: str, variables: Container[Hashable], kind: str) -> list[tuple[Any, Any]]:
    if is_frame(given):
        return _frame_pairs(given, what)
    if is_parent_mapping(given):
        return [(parent, child) for child, parents in given.items() for parent in _listed(parents, variables)]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InvalidType(f"{what} must be a list of {kind}, a networkx graph or a frame, not {given!r:.60}")
    pairs = []
    for item in _in_order(given):
        if type(item) is tuple and len(item) == 2 and type(item[0]) is type(item[1]) is str:  # the usual case
            pairs.append(item)
            continue
        ends = () if isinstance(item, str | bytes | Mapping | Set) or not isinstance(item, Iterable) else item
        ends = tuple(_in_order(ends))
        if len(ends) == 3 and isinstance(ends[2], Mapping):  # networkx's edges(data=True)
            ends = ends[:2]
        if len(ends) != 2 or not all(isinstance(end, Hashable) for end in ends):
            raise InvalidType(f"{what} must be a list of {kind}, but it holds {item!r:.60}")
        pairs.append(ends)
    return pairs


def _listed(parents: Any, variables: Container[Hashable]) -> Any:
    if type(parents) is list:
        return parents
    if isinstance(parents, tuple) and all(isinstance(part, Hashable) for part in parents) and parents in variables:
        return [parents]
    return [parents] if isinstance(parents, str) or not isinstance(parents, Iterable) else _in_order(parents)


def _frame_pairs(frame: Any, what: str) -> list[tuple[Any, Any]]:
    columns = list(getattr(frame, "column_names", frame.columns))
    tails, heads = ([key for key in columns if str(key).strip().lower() in words] for words in (_TAILS, _HEADS))
    if len(columns) == 2 and len(tails) < 2 and len(heads) < 2:
        ends = columns[::-1] if columns[0] in heads or columns[1] in tails else columns
    elif len(tails) == len(heads) == 1:
        ends = tails + heads
    else:
        raise InvalidInput(f"{what} need two columns, or columns called 'from' and 'to', not {columns}")
    cells = [frame[key].to_pylist() if hasattr(frame[key], "to_pylist") else frame[key].to_list() for key in ends]
    return list(zip(*cells))

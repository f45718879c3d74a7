"""Variables and networks that are made from the columns of a table."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from .. import _core
from ..data.census import Bins, find_states, merge_censuses, take_census
from ..data.files import TableFile
from ..data.sources import is_dask
from ..data.table import Table
from ..errors import InvalidInput, InvalidType
from ..graph import FactorGraph
from ..models import BayesianNetwork
from ..names import Names
from ..variables import Var
from .rows import names_column

States = Mapping[Any, Sequence[Hashable]] | None


def variables_in(source: Any, weights: Any, states: States, bins: Bins, max_states: int | None) -> FactorGraph:
    """Return a model with no factors, and a variable for each column and for each further name in `states`."""
    left_out = [weights] if names_column(weights) else []

    def census(table: Table) -> Any:
        return take_census(table.drop(left_out) if left_out else table)

    parts: Iterable[Any]
    if is_dask(source):
        from ..distributed import map_tables

        parts = map_tables(census, source)
    else:
        parts = map(census, source.chunks() if isinstance(source, TableFile) else [source])
    found = find_states(merge_censuses(parts), states, bins, max_states)
    if not found:
        raise InvalidInput("the table has no columns, or no rows")
    return model_over(found)


def model_over(states: Mapping[Any, Sequence[Hashable]]) -> FactorGraph:
    """Return a model with no factors over these variables, in this order."""
    variables = [Var(label, len(each)) for label, each in enumerate(states.values())]
    return FactorGraph((), variables, names=dict(zip(variables, states)), states=dict(zip(variables, states.values())))


def arc_indices(arcs: Any, names: Names, what: str) -> list[tuple[int, int]]:
    """Return (parent, child) pairs, or a mapping from each child to its parents, as pairs of indices."""
    if isinstance(arcs, Mapping):
        return [(parent, names.index(child)) for child, parents in arcs.items() for parent in names.indices(parents)]
    if isinstance(arcs, str) or not isinstance(arcs, Iterable):
        raise InvalidType(f"{what} must be a list of (parent, child) pairs, not {arcs!r}")
    pairs = []
    for arc in arcs:
        if isinstance(arc, str) or not isinstance(arc, Sequence) or len(arc) != 2:
            raise InvalidType(f"{what} must be a list of (parent, child) pairs, but it holds {arc!r}")
        pairs.append((names.index(arc[0]), names.index(arc[1])))
    return pairs


def network_with(arcs: Any, variables: FactorGraph) -> BayesianNetwork:
    """Return a network with these arcs and uniform tables."""
    names = variables._names
    parents: list[list[int]] = [[] for _ in range(len(names))]
    for parent, child in dict.fromkeys(arc_indices(arcs, names, "the arcs")):
        if parent == child:
            raise InvalidInput(f"{names.key(child)!r} cannot be its own parent")
        parents[child].append(parent)
    return BayesianNetwork._wrap(_core.uniform_network(variables._core, parents), names)

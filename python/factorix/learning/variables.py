"""Variables and networks that are made from the columns of a table."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .. import _core
from ..arcs import is_parent_mapping, nodes_of, read_arcs
from ..data.encoding import variable_of
from ..data.states import Censuses, StateRules
from ..data.table import Table
from ..errors import InvalidInput
from ..graph import FactorGraph
from ..models import BayesianNetwork
from ..names import Names
from .deadline import Deadline
from .rows import Source, split_weights


def _count(rules: StateRules, weights: Any, table: Table) -> Censuses:
    return rules.count(*split_weights(table, weights))


def variables_in(source: Source, rules: StateRules, deadline: Deadline | None = None) -> FactorGraph:
    """Return a model with no factors, and a variable for each column and for each further name with states."""
    parts = source.map(functools.partial(_count, rules, source.weights), deadline or Deadline())
    found = rules.find(parts, source.coding_of_numbers)
    if not found:
        raise InvalidInput("the table has no columns, or no rows")
    if not rules.states and source.coding_of_numbers is None:  # the states came from the numbers, so there is no doubt
        source.data = source.data.replaced(coding="states")
    return model_over(found)


def model_over(states: Mapping[Any, Sequence[Hashable]]) -> FactorGraph:
    """Return a model with no factors over these variables, in this order."""
    listed = list(map(tuple, states.values()))
    core = _core.Graph([], list(enumerate(map(len, listed))))
    names = Names.of(core, list(states), listed)
    names.check()
    return FactorGraph._wrap(core.annotated(*names.as_text(), False), names)


def arc_indices(arcs: Any, names: Names, what: str) -> list[tuple[int, int]]:
    """Return arcs, in any form, as pairs of indices."""

    def index(key: Any) -> int:
        found = variable_of(key, names)
        return names.index(key) if found is None else found

    return [(index(parent), index(child)) for parent, child in read_arcs(arcs, what, set(names.keys))]


def network_over(arcs: Any, source: Source, rules: StateRules, deadline: Deadline) -> BayesianNetwork:
    """Return a network with these arcs over the columns. One that is in no arc and cannot be a variable is left out."""
    listed = arcs if is_parent_mapping(arcs) else read_arcs(arcs)  # an iterator can be read only once
    pairs = read_arcs(listed)
    named: Iterable[Any] = [*nodes_of(arcs), *(end for arc in pairs for end in arc)]
    if is_parent_mapping(arcs):
        named = [*named, *arcs, *arcs.values()]
    return network_with(listed, variables_in(source, replace(rules, needed=set(map(str, named)) or None), deadline))


def network_with(arcs: Any, variables: FactorGraph) -> BayesianNetwork:
    """Return a network with these arcs and uniform tables."""
    names = variables._names
    parents: list[list[int]] = [[] for _ in range(len(names))]
    for parent, child in dict.fromkeys(arc_indices(arcs, names, "the arcs")):
        if parent == child:
            raise InvalidInput(f"{names.key(child)!r} cannot be its own parent")
        parents[child].append(parent)
    return BayesianNetwork._wrap(_core.uniform_network(variables._core, parents), names)

"""Conditional tables from arrays and from whatever carries labels."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..arguments import Floats, floats
from ..errors import InvalidInput, InvalidType
from ..factor import Factor
from ..labelled import axis_names, is_labelled, is_pandas, with_states
from .family import Family, Node


def parents_named_by(table: Any, variables: Mapping[Any, Any], child: Hashable) -> list[Hashable]:
    """Return the parents that a table names: as a factor's variables, or as axes, index levels or columns."""
    if type(table) in (np.ndarray, list, dict):
        return []
    named = axis_names(table, variables)
    if isinstance(table, Factor):
        return [name for name in (named if child in named else named[:-1]) if name not in (None, child)]
    return [name for name in named if name is not None and name in variables and name != child]


def read_table(table: Any, family: Family) -> Factor:
    """Return the factor for a table in any of the forms that `BayesianNetwork` lists."""
    if type(table) is np.ndarray and table.dtype == np.float64:
        return family.factor(table)
    if isinstance(table, Node):
        return table.factor(family)
    if callable(table):
        raise InvalidType(f"{family.place()} is a function; wrap it in Deterministic")
    if isinstance(table, Factor) and table.vars:
        return _from_factor(table, family)
    if is_labelled(table):
        family.check_size()
        variables = family.names._by_name
        if is_pandas(table) and table.ndim == 2 and table.columns.nlevels == 1 and table.columns.name not in variables:
            table = table.rename_axis(columns=None)  # a title such as "col_0", over the child's states
        return family.factor(_aligned(table, family, family.name, variables))
    return family.factor(floats(table, family.place()))


def distribution(given: Any, family: Family) -> Floats:
    """Return a probability for each of the child's states, whatever its parents. One that is left out has none."""
    alone = Family(family.names, family.child, [])
    row = _aligned(given, alone, family.name, family.names._by_name)
    if row.ndim == 1 and row.size:
        family.suggest(len(row))
    if row.shape != (family.count,):
        raise InvalidInput(f"{family.place()} needs one probability for each state, not {given!r:.60}")
    return row


def _aligned(table: Any, family: Family, child: Hashable, others: Any = ()) -> Floats:
    """Return a table as an array. If the child has no states yet, it gets those that the table names."""
    names, wanted = family.names, [*family.parent_names, child]
    known = [*map(names.states, family.parents), names.states(family.child) if family.count else None]
    values, states = with_states(table, wanted, known, family.place(), fill=0.0, others=others)
    if states[-1] is not None:
        family.suggest(states[-1])
    return values


def _from_factor(table: Factor, family: Family) -> Factor:
    """A factor's last variable stands for the child, unless another has the child's name."""
    named = axis_names(table)
    child = family.name if family.name in named or named[-1] is None else named[-1]
    if table.kind == "noisy_max" and named[-1] in (child, None):
        family.suggest(table.states[-1])
        *parents, own = family.vars
        by_name = dict(zip(family.parent_names, parents))
        if named[-1] is not None and set(named[:-1]) == set(by_name):
            parents = [by_name[name] for name in named[:-1]]
        # The rule is kept wherever its parameters mean the same here; otherwise it is spelt out as a table.
        states = [list(family.names.states(var.label)) for var in (*parents, own)]
        fits = table.shape == tuple(map(len, states)) and (named[-1] is None or set(named[:-1]) == set(by_name))
        if fits and (table._names is None or list(map(list, table.states)) == states):
            return table.copy().shared_with([*parents, own])
    return family.factor(_aligned(table, family, child))

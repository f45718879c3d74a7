"""A model as plain names and arrays, which is the form that other libraries are converted through."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import Floats
from ..errors import InvalidInput, UnknownName
from ..factor import Factor
from ..formats._models import core_of, wrapped
from ..graph import FactorGraph
from ..labelled import aligned
from ..variables import Var

Table: TypeAlias = tuple[Sequence[Hashable], ArrayLike]
"""The names of some variables, and an array with an axis for each."""


def model_from(states: Mapping[Hashable, Sequence[Hashable]], tables: Iterable[Table], *, network: bool) -> FactorGraph:
    """Return a model with variables labelled in the order of `states`.

    A network has a table for each variable in that order, over its parents and then itself.
    """
    variables = {name: Var(label, len(each)) for label, (name, each) in enumerate(states.items())}
    factors = []
    for scope, table in tables:
        if unknown := [name for name in scope if name not in variables]:
            raise UnknownName(f"a table is over {unknown[0]!r}, which is not a variable of the model")
        members, what = [variables[name] for name in scope], f"the table over {tuple(scope)}"
        values = aligned(table, scope, [states[name] for name in scope], what, others=variables)
        if values.shape != (shape := tuple(var.states for var in members)):
            raise InvalidInput(f"{what} needs shape {shape}, not {values.shape}")
        factors.append(Factor(members, values))
    names = {var: name for name, var in variables.items()}
    graph = FactorGraph(factors, names, names=names, states={var: states[name] for var, name in names.items()})
    return wrapped(graph._core.as_network(*graph._names.as_text()), graph._names) if network else graph


def tables_of(model: FactorGraph) -> list[tuple[list[int], Floats]]:
    """Return each factor as the indices of its variables and a copy of its full table."""
    core_of(model)
    core = model._in_floats("a conversion")._core
    return [(core.given_scope(f), np.array(Factor._wrap(core.factor(f)).values)) for f in range(core.num_factors)]


def field_tables(model: FactorGraph) -> list[tuple[list[int], Floats]]:
    """Return tables with the same product, as other libraries' Markov networks need them.

    No two have the same variables, none is a constant, and every variable is in one.
    """
    merged: dict[tuple[int, ...], Floats] = {}
    tables, counts = tables_of(model), model._names.counts
    tables += [([i], np.ones(counts[i])) for i in range(len(counts)) if not model._core.factors_of(i)]
    for scope, table in tables:
        if not scope and not len(counts):
            raise InvalidInput("a model with no variables cannot be converted")
        key = tuple(sorted(scope)) or (0,)
        ordered = table.transpose(np.argsort(scope)) if scope else np.full(counts[0], table)
        merged[key] = merged[key] * ordered if key in merged else ordered
    return [(list(scope), table) for scope, table in merged.items()]

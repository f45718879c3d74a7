"""Which tables a fit ties, fixes or gives a prior, from names to the core's indices."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from typing import Any, TypeAlias

import numpy as np

from ..arguments import Floats, position
from ..errors import InvalidInput, InvalidType
from ..graph import FactorGraph
from ..labelled import aligned, axis_names, is_labelled

Use: TypeAlias = tuple[int, list[int]]
"""A factor, and its variables in the order of the shared table's axes, the first fastest."""
Tie: TypeAlias = tuple[list[Use], list[float]]
"""Factors that share a table, and its pseudo-counts."""


def factor_indices(model: FactorGraph, keys: Any) -> list[int]:
    """Return the factors of a network's variables, or else those at the given positions."""
    if model._core.is_network:
        return model._names.indices(keys)
    listed = keys if isinstance(keys, Iterable) else [keys]
    return [position(key, model._core.num_factors, "factor") for key in listed]


def _use(model: FactorGraph, key: Any, order: Any = None) -> Use:
    core, names = model._core, model._names
    f = names.index(key) if core.is_network else position(key, core.num_factors, "factor")
    if order is None:
        return f, core.given_scope(f)[::-1]
    return f, [*names.indices(order), *([f] if core.is_network else [])][::-1]


def ties(model: FactorGraph, groups: Any, priors: Mapping[Any, Any]) -> list[Tie]:
    """Return each group of tied tables, and each other table that has a prior of its own."""
    tied: list[Tie] = []
    for group in groups:
        if isinstance(group, str) or not isinstance(group, Iterable):
            raise InvalidType(f"tied is a list of groups, such as [['A', 'B']], but it holds {group!r}")
        orders = group.items() if isinstance(group, Mapping) else ((key, None) for key in group)
        tied.append(([_use(model, key, order) for key, order in orders], []))
    table_id = model._core.table_id
    tie_of = {table_id(f): tie for tie in tied for f, _ in tie[0]}
    for key, given in priors.items():
        f, axes = _use(model, key)
        if table_id(f) not in tie_of:
            tied.append(([(f, axes)], []))
            tie_of[table_id(f)] = tied[-1]
        uses, counts = tie_of[table_id(f)]
        if counts:
            raise InvalidInput(f"{key!r} has a prior, and so has a table that it is tied to; give only one")
        pseudo = _shaped(model, f, given, f"the prior of {key!r}")
        order = dict(uses).get(f, axes)
        if sorted(order) == sorted(axes):  # else the core names the fault
            counts.extend(pseudo.T.transpose([axes.index(i) for i in order]).ravel("F").tolist())
    return tied


def _shaped(model: FactorGraph, f: int, values: Any, what: str) -> Floats:
    """Return values broadcast to the shape of factor f."""
    names, scope = model._names, model._core.given_scope(f)
    shape = tuple(names.counts[scope].tolist())
    if is_labelled(values) and _has_one_axis(values, model):  # over the variable that it names, or else the last
        named = [a for a, i in enumerate(scope) if [names.key(i)] == axis_names(values)]
        axes = named or [len(scope) - 1]
    else:
        axes = list(range(len(scope)))
    keys, states = [names.key(scope[a]) for a in axes], [names.states(scope[a]) for a in axes]
    array = aligned(values, keys, states, what, others=set(names.keys) - set(keys) if is_labelled(values) else ())
    if is_labelled(values):
        array = array.reshape([size if a in axes else 1 for a, size in enumerate(shape)])
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise InvalidInput(f"{what} needs shape {shape}, not {array.shape}") from None


def _has_one_axis(values: Any, model: FactorGraph) -> bool:
    if not isinstance(values, Mapping):
        return len(axis_names(values)) == 1
    states = {state for each in model._names.state_names or () for state in each or () if isinstance(state, tuple)}
    return all(isinstance(x, Number) and (not isinstance(key, tuple) or key in states) for key, x in values.items())


def feature_terms(model: FactorGraph, name: Any, feature: Any) -> Sequence[tuple[int, list[float]]]:
    """Return a feature as each factor with its values in storage order."""
    if not isinstance(feature, Mapping):
        raise InvalidType(f"feature {name!r} must map positions of factors to arrays, not be {type(feature).__name__}")
    terms = []
    for key, values in feature.items():
        f = position(key, model._core.num_factors, "factor")
        given = model._core.given_scope(f)
        stored = _shaped(model, f, values, f"feature {name!r}, for factor {f},")
        terms.append((f, stored.transpose([given.index(i) for i in model._core.scope(f)]).ravel("F").tolist()))
    return terms

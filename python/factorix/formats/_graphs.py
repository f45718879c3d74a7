"""The fields under which a .factorix file keeps a factor graph, of any class, or a lone factor."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from ..factor import Factor
from ..graph import FactorGraph
from ..models import BayesianNetwork
from ..models.dynamic import UnrolledNames
from ..names import Names

# The core uses names only in its messages, and past this many variables spelling them would take most of a load.
_MOST_SPELT = 100_000


def fields_of(model: FactorGraph | Factor) -> dict[str, Any]:
    if isinstance(model, Factor):
        names = model._names and model._names.subset(map(model._names.index, model.vars))
        model = FactorGraph._wrap(_core.Graph([model._core], []), names)
    fields: dict[str, Any] = {**model._core.to_arrays(), "network": model._core.is_network}
    if np.array_equal(fields["given"], fields["scope"]):
        del fields["given"]
    names = model._names
    if isinstance(names, UnrolledNames):
        fields |= {"static": names.num_static, "length": names.length}
        names = names.one_slice
    if names.variables:
        fields["names"] = list(names.variables)
    if names.state_names:
        # Equal lists are stored once. Text is compared by value; other states by identity, since 1 equals True.
        keys = [tuple(each) if each and set(map(type, each)) == {str} else id(each) for each in names.state_names]
        distinct = dict(zip(keys, names.state_names))
        number = {key: k for k, key in enumerate(distinct)}
        fields["state_lists"] = [list(each or ()) for each in distinct.values()]
        fields["state_list"] = np.array([number[key] for key in keys], dtype=np.uint32)
    if attributes := {key: value for key, value in model._own_attributes().items() if key != "annotations"}:
        fields["attributes"] = attributes
    return fields


def _names(core: _core.Graph, fields: dict[str, Any]) -> Names:
    labels, counts, variables, states = core.labels(), core.states(), fields.get("names"), None
    size = len(fields["names"]) if "length" in fields else len(labels)
    if variables is not None and not (isinstance(variables, list) and len(variables) == len(set(variables)) == size):
        raise ValueError("there must be a list with a different name for each variable")
    if "state_lists" in fields:
        lists, chosen = [tuple(each) or None for each in fields["state_lists"]], fields["state_list"]
        lengths = np.array([len(each or ()) for each in lists])[chosen]
        if lengths.shape != (size,) or (lengths[lengths != counts[:size]] > 0).any():
            raise ValueError("the states that are named are not those of the variables")
        if any(len(set(each)) < len(each) for each in lists if each):
            raise ValueError("a state is named twice")
        states = [lists[k] for k in chosen.tolist()]
    names = Names(labels[:size], counts[:size], variables, states)
    if "length" not in fields:
        return names
    static, length = fields["static"], fields["length"]
    if 0 <= static < size and length > 0 and static + (size - static) * length == len(labels) == labels[-1] + 1:
        unrolled = UnrolledNames(names, static, length)
        if np.array_equal(unrolled.counts, counts):
            return unrolled
    raise ValueError("the variables are not those of one slice, repeated")


def _require_network(fields: dict[str, Any], core: _core.Graph) -> None:
    """Check the arcs. The rows are left as they were saved, even if a write had spoilt them."""
    ends = fields["scope_begin"].astype(np.int64)
    if core.num_factors != core.num_vars or not np.diff(ends).all():
        raise ValueError("a network needs one table for each variable")
    if not np.array_equal(fields["given"][ends[1:] - 1], np.arange(core.num_vars)):
        raise ValueError("each table of a network must end with its own variable")
    if (fields["given"] > np.repeat(np.arange(core.num_vars), np.diff(ends))).any():
        core.annotated([], [], True).topological_order()  # refuses a cycle


def made_from(cls: Any, fields: dict[str, Any]) -> Any:
    fields.setdefault("given", fields["scope"])
    core, is_network = _core.Graph.from_arrays(fields), bool(fields["network"]) or issubclass(cls, BayesianNetwork)
    if is_network:
        _require_network(fields, core)
    names = _names(core, fields)
    if issubclass(cls, Factor):
        return FactorGraph._wrap(core, names).factors[0].copy()
    spelt = (
        not isinstance(names, UnrolledNames) and len(names) <= _MOST_SPELT and names.counts.sum() <= 10 * _MOST_SPELT
    )
    model = cls._wrap(core.annotated(*(names.as_text() if spelt else ([], [])), is_network), names)
    for key, value in fields.get("attributes", {}).items():
        if key in vars(model) or callable(getattr(cls, key, None)) or key == "annotations":
            raise ValueError(f"a model cannot have an attribute {key!r}")
        vars(model)[key] = value
    return model

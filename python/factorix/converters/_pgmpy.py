"""pgmpy's discrete models."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..arguments import Floats
from ..errors import InvalidInput, InvalidType
from ..extras import require
from ..graph import FactorGraph
from ..labelled import positions
from ._tables import field_tables, model_from, tables_of


def _aligned(factor: Any, states: dict[Hashable, list[Hashable]]) -> Floats:
    """Return a factor's values with each axis in the order of `states`. Each factor of pgmpy has its own order."""
    values: Floats = np.asarray(factor.values, dtype=np.float64)
    for axis, name in enumerate(factor.variables):
        own, known = list(factor.state_names[name]), states[name]
        # Numbers from 0 are what pgmpy fills in where no names were given.
        numbered = all(state == s and type(state) is not bool for s, state in enumerate(own))
        places = positions(range(len(own)) if numbered else own, known, f"the table over {factor.variables}", name)
        if sorted(places.tolist()) != list(range(len(known))):
            raise InvalidInput(f"{name!r} has the states {known} in one table and {own} in another")
        values = values if own == known else values.take(places.argsort(), axis)
    return values


def _from_network(model: Any) -> FactorGraph:
    cpds = {cpd.variable: cpd for cpd in model.cpds}
    for name in model.nodes:
        if name not in cpds:
            raise InvalidInput(f"{name!r} has no CPD")
        if set(cpds[name].variables[1:]) != set(model.predecessors(name)):
            raise InvalidInput(f"the CPD of {name!r} is given {cpds[name].variables[1:]}, which are not its parents")
    states = {name: list(cpds[name].state_names[name]) for name in model.nodes}
    tables = [([*cpds[name].variables[1:], name], np.moveaxis(_aligned(cpds[name], states), 0, -1)) for name in states]
    return model_from(states, tables, network=True)


def _from_factors(model: Any) -> FactorGraph:
    states: dict[Hashable, list[Hashable]] = {}
    for factor in model.factors:
        for name in factor.variables:
            if name not in states or states[name] == list(range(len(states[name]))):
                states[name] = list(factor.state_names[name])
    if isinstance(model, require("pgmpy.models", "pgmpy").DiscreteMarkovNetwork):
        if missing := [name for name in model.nodes if name not in states]:
            raise InvalidInput(f"{missing[0]!r} is in no factor, so its states are not known")
        states = {name: states[name] for name in model.nodes}
    return model_from(states, [(f.variables, _aligned(f, states)) for f in model.factors], network=False)


def from_pgmpy(model: Any) -> FactorGraph:
    """Return a copy of a pgmpy model, with its names and states.

    A ``DiscreteBayesianNetwork`` gives a `BayesianNetwork`. A ``DiscreteMarkovNetwork``, ``FactorGraph`` or
    ``JunctionTree`` gives a `FactorGraph`. Continuous and dynamic models are refused.
    """
    models = require("pgmpy.models", "pgmpy")
    if isinstance(model, models.DiscreteBayesianNetwork) and all(hasattr(cpd, "values") for cpd in model.cpds):
        return _from_network(model)
    if isinstance(model, models.DiscreteMarkovNetwork | models.FactorGraph | models.ClusterGraph):
        return _from_factors(model)
    raise InvalidType(f"expected one of pgmpy's discrete, static models, not {type(model).__name__}")


def to_pgmpy(model: FactorGraph) -> Any:
    """Return a ``DiscreteBayesianNetwork`` for a network, and else a ``DiscreteMarkovNetwork`` with the same Z."""
    models, factors = require("pgmpy.models", "pgmpy"), require("pgmpy.factors.discrete", "pgmpy")
    is_network = isinstance(model, FactorGraph) and model._core.is_network
    tables = tables_of(model) if is_network else field_tables(model)
    keys = model.names
    made = models.DiscreteBayesianNetwork() if is_network else models.DiscreteMarkovNetwork()
    made.add_nodes_from(keys)
    # pgmpy's own add_edge and add_cpds search the whole model at each call, for faults that ours cannot have.
    networkx = require("networkx", "pgmpy")
    for scope, table in tables:
        members = [keys[i] for i in scope]
        states = {keys[i]: list(model._names.states(i)) for i in scope}
        if is_network:
            *parents, child = members
            networkx.DiGraph.add_edges_from(made, [(parent, child) for parent in parents])
            columns = table.reshape(-1, table.shape[-1]).T
            given = (parents, list(table.shape[:-1])) if parents else (None, None)
            made.cpds.append(factors.TabularCPD(child, len(columns), columns, *given, state_names=states))
        else:
            made.add_edges_from([(a, b) for k, a in enumerate(members) for b in members[:k]])
            made.factors.append(factors.DiscreteFactor(members, table.shape, table.ravel(), state_names=states))
    return made

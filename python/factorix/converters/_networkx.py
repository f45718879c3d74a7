"""networkx graphs, with states and tables as attributes."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np

from .. import _core
from ..errors import InvalidInput, InvalidType
from ..extras import require
from ..formats._models import core_of, wrapped
from ..graph import FactorGraph
from ._tables import Table, model_from, tables_of


def to_networkx(model: FactorGraph, kind: Literal["network", "factor_graph", "markov"] | None = None) -> Any:
    """Return a model as a networkx graph, in which each variable is a node with the attribute ``states``.

    Parameters
    ----------
    kind : str, optional
        ``"network"``, the default for one: a ``DiGraph`` whose nodes have ``parents`` and ``table``, with axes for the
        parents and then the node. ``"factor_graph"``, the default otherwise: a bipartite ``Graph`` with a node
        ``("factor", f)`` for each factor, which has ``variables`` and ``table``. ``"markov"``: a ``Graph`` that joins
        the variables that share a factor, with no tables.
    """
    networkx, core = require("networkx", "networkx"), core_of(model)
    kind = kind or ("network" if core.is_network else "factor_graph")
    if kind not in ("network", "factor_graph", "markov"):
        raise InvalidInput(f"kind must be 'network', 'factor_graph' or 'markov', not {kind!r}")
    keys = model.names
    graph = networkx.DiGraph() if kind == "network" else networkx.Graph()
    graph.add_nodes_from((key, {"states": list(model._names.states(i))}) for i, key in enumerate(keys))
    if kind == "network":
        for scope, table in tables_of(model if core.is_network else wrapped(_core.network_of(core))):
            *parents, child = (keys[i] for i in scope)
            graph.add_node(child, parents=parents, table=table)
            graph.add_edges_from((parent, child) for parent in parents)
    elif kind == "markov":
        for f in range(core.num_factors):
            graph.add_edges_from(itertools.combinations([keys[i] for i in core.given_scope(f)], 2))
    else:
        networkx.set_node_attributes(graph, 0, "bipartite")
        for f, (scope, table) in enumerate(tables_of(model)):
            if (node := ("factor", f)) in graph:
                raise InvalidInput(f"a variable is named {node}, as the node of that factor would be")
            graph.add_node(node, bipartite=1, variables=[keys[i] for i in scope], table=table)
            graph.add_edges_from((node, keys[i]) for i in scope)
    return graph


def _network_tables(graph: Any, states: dict[Hashable, Sequence[Hashable]]) -> list[Table]:
    tables: list[Table] = []
    has_tables = any("table" in data for data in graph.nodes.values())
    for node, data in graph.nodes.items():
        parents = list(data.get("parents", graph.predecessors(node)))
        if set(parents) != set(graph.predecessors(node)):
            raise InvalidInput(f"{node!r} lists the parents {parents}, which are not the nodes that point to it")
        if has_tables and "table" not in data:
            raise InvalidInput(f"{node!r} has no table, but other nodes do")
        shape = [len(states[member]) for member in (*parents, node)]
        _core.require_memory(24 * np.prod(shape, dtype=float), f"the table of {node!r}")
        tables.append(([*parents, node], data["table"] if has_tables else np.full(shape, 1 / shape[-1])))
    return tables


def _field_tables(graph: Any, states: dict[Hashable, Sequence[Hashable]]) -> list[Table]:
    tables: list[Table] = []
    for node, data in graph.nodes.items():
        if "table" in data:
            tables.append(([node] if node in states else data["variables"], data["table"]))
        elif node not in states:
            raise InvalidInput(f"the factor {node!r} has no table")
    for a, b, data in graph.edges(data=True):
        if a in states and b in states:
            tables.append(([a, b], data["table"] if "table" in data else np.ones((len(states[a]), len(states[b])))))
    return tables


def from_networkx(graph: Any, *, states: int | Sequence[Hashable] = 2) -> FactorGraph:
    """Return the model in a networkx graph with the attributes that `to_networkx` writes.

    A directed graph gives a `BayesianNetwork`, with uniform tables if no node has one. An undirected graph gives a
    `FactorGraph`; there a variable may have a ``table`` too, and so may an edge between two variables, with its axes
    in the order of ``graph.edges``. An edge with no table gets one of ones.

    Parameters
    ----------
    states : int or sequence
        The states, or their number, of the nodes that have no attribute ``states``.
    """
    if not isinstance(graph, require("networkx", "networkx").Graph):
        raise InvalidType(f"expected a networkx graph, not {type(graph).__name__}")
    given = {node: data.get("states", states) for node, data in graph.nodes.items() if "variables" not in data}
    named: dict[Hashable, Sequence[Hashable]] = {
        node: range(each) if isinstance(each, int | np.integer) else list(each) for node, each in given.items()
    }
    if empty := [node for node, each in named.items() if not each]:
        raise InvalidInput(f"{empty[0]!r} has no states")
    tables = _network_tables(graph, named) if graph.is_directed() else _field_tables(graph, named)
    return model_from(named, tables, network=graph.is_directed())

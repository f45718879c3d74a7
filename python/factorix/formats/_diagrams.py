"""The decisions and utilities of a file, around the network of its chance nodes."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from .. import _core
from ..decisions.diagram import InfluenceDiagram
from ..decisions.problem import Nodes
from ..errors import FormatError, InvalidInput
from ..models import BayesianNetwork
from ..models.dag import Dag, bits_of
from ..models.products import Table, require_room


def diagram_of(draft: _core.NetworkDraft, network: BayesianNetwork) -> InfluenceDiagram:
    """Return the diagram of a draft, in whose `network` the nodes that are not chance nodes are roots."""
    nodes = [draft.node(i) for i in range(len(draft))]
    counts = network._names.counts.tolist()
    decisions = {i: node.parents for i, node in enumerate(nodes) if node.kind == "decision"}
    utilities, sums = {}, {}
    for i, node in enumerate(nodes):
        if node.slice is not None or "dynamic" in dict(node.properties):
            raise _refusal(draft, i, "is temporal, in a diagram with a decision or utility; unroll it in GeNIe first")
        if node.kind == "utility":
            values = node.table.reshape([counts[j] for j in node.parents])
            mirrored = tuple(axis for axis, j in enumerate(node.parents) if nodes[j].mirrored)
            utilities[i] = Table(node.parents, np.flip(values, mirrored).copy() if mirrored else values)
        elif node.kind == "combined_utility":
            sums[i] = node
    try:
        if not sums:
            return InfluenceDiagram._wrap(Nodes(network, decisions, utilities, {}))
        return _weighted(network, decisions, utilities, _weights(draft, sums, counts))
    except FormatError:
        raise
    except InvalidInput as error:
        raise FormatError(f"{draft.where(nodes[min([*decisions, *utilities, *sums])].declared)}{error}") from None


def _refusal(draft: _core.NetworkDraft, i: int, why: str) -> FormatError:
    return FormatError(f"{draft.where(draft.node(i).declared)}{draft.node(i).name!r} {why}")


def _combined(operation: np.ufunc, first: Table, second: Table, counts: list[int]) -> Table:
    scope = list(dict.fromkeys([*first.scope, *second.scope]))
    require_room([counts[i] for i in scope], "a weighted utility")
    return Table(scope, np.asarray(operation(first.over(scope), second.over(scope))))


def _weights(draft: _core.NetworkDraft, sums: Mapping[int, _core.DraftNode], counts: list[int]) -> dict[int, Table]:
    """Return the weight in the total of each of GeNIe's MAU nodes and of their parents. It may depend on decisions."""
    order = Dag(bits_of(sums[i].parents) if i in sums else 0 for i in range(len(counts))).order
    if circular := sums.keys() - set(order):
        raise _refusal(draft, min(circular), "is a sum of utilities that includes itself")
    weights: dict[int, Table] = {}
    for i in [i for i in reversed(order) if i in sums]:
        node = sums[i]
        if node.table_properties:
            raise _refusal(draft, i, "combines utilities by an expression; only weighted sums are supported")
        if chance := [j for j in node.parents if draft.node(j).kind == "chance"]:
            raise _refusal(draft, i, f"sums utilities, and so cannot have the parent {draft.node(chance[0]).name!r}")
        choices = [j for j in node.parents if draft.node(j).kind == "decision"]
        terms = [j for j in node.parents if j not in choices]
        shape = [*(counts[j] for j in choices), len(terms)]
        if node.table.size != math.prod(shape):
            raise _refusal(draft, i, f"needs {math.prod(shape)} weights for its utilities, but has {node.table.size}")
        own, given = weights.setdefault(i, Table([], np.ones(()))), node.table.reshape(shape)
        for k, j in enumerate(terms):
            share = _combined(np.multiply, own, Table(choices, given[..., k]), counts)
            weights[j] = _combined(np.add, weights[j], share, counts) if j in weights else share
    return weights


def _weighted(
    network: BayesianNetwork, decisions: Mapping[int, list[int]], utilities: dict[int, Table], weights: dict[int, Table]
) -> InfluenceDiagram:
    """Return the diagram without its MAU nodes. A weight that depends on decisions goes into its utility's table."""
    keys, counts = network.names, network._names.counts.tolist()
    chance = [key for i, key in enumerate(keys) if i not in decisions and i not in utilities and i not in weights]
    plain = {keys[i]: float(weights[i].values) for i in utilities if i in weights and not weights[i].scope}
    for i in utilities:
        if i in weights and weights[i].scope:
            utilities[i] = _combined(np.multiply, utilities[i], weights[i], counts)
    parents = {**decisions, **{i: table.scope for i, table in utilities.items()}}
    return InfluenceDiagram(
        {key: network.cpd(key) for key in chance},
        {key: network.parents(key) for key in chance} | {keys[i]: [keys[j] for j in parents[i]] for i in parents},
        {key: network._names.states(network._names.index(key)) for key in chance},
        decisions={keys[i]: network._names.states(i) for i in decisions},
        utilities={keys[i]: table.values for i, table in utilities.items()},
        weights=plain,
    )

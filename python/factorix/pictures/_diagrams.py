"""An influence diagram as a Bayesian network, whose circuit then gives expected utilities.

A utility becomes a variable with two states (G. Cooper, "A method for using belief networks as influence diagrams",
1988), and a decision gets a switch, which either follows the best policy or forces one option.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..decisions import InfluenceDiagram, decide
from ..models import BayesianNetwork
from ._scene import Scene


def switched_network(scene: Scene) -> tuple[BayesianNetwork, dict[int, dict[str, Any]]]:
    """Return the network for a scene's diagram, and what the page needs to know of each node."""
    diagram: InfluenceDiagram = scene.diagram
    names = diagram._names
    plan = decide(diagram, likelihood=scene.findings()["likelihood"])
    tables: dict[Hashable, Any] = {}
    parents: dict[Hashable, list[int]] = {}
    facts: dict[int, dict[str, Any]] = {}
    switch = {names.index(key): len(names) + k for k, key in enumerate(diagram.decisions)}
    for i, key in enumerate(names.keys):
        parents[i], facts[i] = names.indices(diagram.parents(key)), {}
        if i in switch:
            policy, count = plan.policy(key), names.counts.item(i)
            forced = [np.broadcast_to(option, policy.shape) for option in np.eye(count)]
            tables[i] = np.stack([policy.values, *forced])
            parents[i] = [switch[i], *names.indices(policy.vars[:-1])]
            tables[switch[i]] = np.full(count + 1, 1 / (count + 1))
            facts[i]["knows"] = _cards(scene, _known(diagram, key)) if plan.optimal else []
            facts[i]["worth"] = list(plan.utilities(key).values())
            facts[i]["affects"] = _cards(scene, diagram._network.descendants(key))
        elif diagram.kind(key) == "utility":
            values = diagram.utility(key).values * diagram.weights[key]
            low, high = float(values.min()), float(values.max())
            pairs = np.stack([high - values, values - low], axis=-1)
            tables[i] = pairs / (high - low) if high > low else np.full(pairs.shape, 0.5)
            facts[i]["range"] = low, high
        else:
            tables[i] = diagram.cpd(key).values
    network = BayesianNetwork(tables, parents)
    first = {key: network._names.offsets.item(k) for k, key in enumerate(network._names.keys)}
    for i, known in facts.items():
        known.update({"first": first[i]} | ({"switch": first[switch[i]]} if i in switch else {}))
    return network, facts


def _known(diagram: InfluenceDiagram, decision: Hashable) -> list[Hashable]:
    """Return what a decision knows: its parents, the decisions that lead to it, and their parents."""
    above, seen = [decision], {decision}
    for key in above:
        above += [parent for parent in diagram.parents(key) if parent not in seen]
        seen.update(diagram.parents(key))
    decisions = [key for key in above if diagram.kind(key) == "decision"]
    return decisions[1:] + [parent for key in decisions for parent in diagram.parents(key)]


def _cards(scene: Scene, keys: list[Hashable]) -> list[int]:
    wanted = set(scene.model._names.indices(keys))
    return [k for k, i in enumerate(scene.shown) if i in wanted]

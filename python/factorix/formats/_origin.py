"""What a network knows of where its arcs and numbers came from, without which causal questions would be misanswered.

It travels in properties of our own. Each is a list of numbers:

- ``factorix_fitted``, of the network: 1 if its tables were fitted to data;
- ``factorix_unseen``: 1 if that data never showed the node;
- ``factorix_undirected``: the positions of the parents whose arcs might as well point the other way;
- ``factorix_invented``: the rows, the last parent fastest, that are uniform for want of any numbers.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from ..models import BayesianNetwork


def write_origin(network: BayesianNetwork, common: dict[str, str], own: dict[int, dict[str, str]]) -> None:
    """Add to the properties of the network, and to those of each node."""
    if network._is_fitted:
        common["factorix_fitted"] = "1"
    found = {(i, "unseen"): [1] for i in network._unseen}
    found |= {(i, "invented"): list(rows) for i, rows in network._invented}
    for parent, child in network._reversible:
        if parent in (parents := network._core.given_scope(child)):  # unless `do` has cut the arc
            found.setdefault((child, "undirected"), []).append(parents.index(parent))
    for (i, key), numbers in found.items():
        own.setdefault(i, {})[f"factorix_{key}"] = " ".join(map(str, numbers))


def read_origin(network: BayesianNetwork, common: Mapping[str, str], own: Mapping[int, Mapping[str, str]]) -> None:
    """Undo `write_origin`. A number that no longer fits, as after an edit elsewhere, is passed over."""
    unseen, reversible, invented = [], [], []
    for i, properties in own.items():
        parents = network._core.given_scope(i)[:-1]
        if _numbers(properties, "unseen", 2) == [1]:
            unseen.append(i)
        reversible += [[parents[k], i] for k in _numbers(properties, "undirected", len(parents))]
        if rows := _numbers(properties, "invented", math.prod(map(network._names.counts.item, parents))):
            invented.append((i, rows))
    found = {"_is_fitted": "factorix_fitted" in common, "_unseen": unseen, "_reversible": reversible}
    vars(network).update({key: value for key, value in (found | {"_invented": invented}).items() if value})


def _numbers(properties: Mapping[str, str], key: str, end: int) -> list[int]:
    words = properties.get(f"factorix_{key}", "").split()
    return [int(word) for word in words if word.isdecimal() and len(word) < 20 and int(word) < end]

"""``factorix info``."""

from __future__ import annotations

from typing import Any

import click
import numpy as np

from ..engines import JunctionTree
from ..errors import TooLarge
from ..formats import load_graph
from ._question import json_option, print_json
from ._tables import print_table


@click.command("info", short_help="Print a model's size, and the cost of an exact answer.")
@click.argument("path", metavar="MODEL")
@json_option
def command(path: str, as_json: bool) -> None:
    """Print the size and shape of MODEL, and what exact inference would take."""
    model = load_graph(path)
    arrays = model._core.to_arrays()
    numbers = arrays["numbers"]
    is_full = np.repeat(arrays["table_kind"] == 0, np.diff(arrays["table_offset"]).astype(np.intp))
    components, _, forest = model._core.components()
    facts: dict[str, Any] = {
        "kind": "Bayesian network" if model._core.is_network else "factor graph",
        "variables": len(arrays["states"]),
        "factors": len(model.factors),
        "most_states": int(arrays["states"].max(initial=0)),
        "largest_scope": int(np.diff(arrays["scope_begin"]).max(initial=0)),
        "table_entries": len(numbers),
        "zero_entries": int((numbers[is_full] == 0).sum() + np.isneginf(numbers).sum()),  # the second are in logarithms
        "components": components,
    }
    # A network's arcs never form a cycle. It is a polytree if they form none whichever way they are followed.
    facts |= {"acyclic": True, "polytree": forest} if model._core.is_network else {"acyclic": forest}
    try:
        cost = JunctionTree(model)._core.cost([])
        if cost is not None:
            facts |= {"junction_tree_log2_largest_table": round(cost[2], 1), "junction_tree_bytes": round(cost[1])}
    except TooLarge as error:
        facts["junction_tree"] = str(error)
    if as_json:
        print_json(facts)
    else:
        print_table(["model", path], [[key.replace("_", " "), str(value)] for key, value in facts.items()])

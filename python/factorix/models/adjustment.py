"""The minimal sets of variables to adjust for.

A set is valid if it has no descendant of a node on a causal path, and separates treatment from outcome once the first
arc of each such path is cut. The minimal sets are then minimal separators in the moral graph of the ancestors.
B. van der Zander, M. Liśkiewicz and J. Textor, "Separators and adjustment sets in causal graphs: complete criteria
and an algorithmic framework", Artificial Intelligence 270, 2019.
"""

from __future__ import annotations

from collections.abc import Iterator

from .dag import members, reach, union
from .identification import CausalGraph


def minimal_adjustments(graph: CausalGraph, treatment: int, outcome: int) -> Iterator[int]:
    """Yield each minimal adjustment set once."""
    parents, children = graph.dag.parents, graph.dag.children
    causal = reach(children, treatment) & reach(parents, outcome, ~treatment) & ~treatment
    allowed = ~(reach(children, causal, ~treatment) | treatment | outcome | graph.hidden)
    cut = [each & ~treatment if causal >> i & 1 else each for i, each in enumerate(parents)]
    moral = [0] * len(cut)
    for i in members(reach(cut, treatment | outcome)):
        for j in members(family := cut[i] | 1 << i):
            moral[j] |= family

    def closest(side: int) -> int | None:
        """Return the minimal separator nearest to some nodes on the treatment's side, if there is one."""
        side = reach(moral, side, ~allowed)
        if side & outcome:
            return None
        border = union(moral, side) & ~side
        return union(moral, reach(moral, outcome, ~border)) & border

    # Every other separator comes from an earlier one, by moving one of its nodes to the treatment's side.
    found = [] if (first := closest(treatment)) is None else [first]
    known = set(found)
    yield from found
    for separator in found:
        side = reach(moral, treatment, ~separator)
        for i in members(separator):
            if (following := closest(side | 1 << i)) is not None and following not in known:
                known.add(following)
                found.append(following)
                yield following

"""A directed acyclic graph for algorithms that ask many small questions of it. A set of nodes is an integer's bits."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from ..errors import InvalidInput


def bits_of(nodes: Iterable[int]) -> int:
    """Return the set of these nodes."""
    found = 0
    for i in nodes:
        found |= 1 << i
    return found


def members(nodes: int) -> list[int]:
    """Return the nodes of a set, in rising order."""
    found = []
    while nodes:
        found.append(i := nodes.bit_length() - 1)
        nodes ^= 1 << i
    return found[::-1]


def union(sets: Sequence[int], nodes: int) -> int:
    """Return the union of ``sets[i]`` for each i of `nodes`."""
    found = 0
    while nodes:
        found |= sets[i := nodes.bit_length() - 1]
        nodes ^= 1 << i
    return found


def reach(steps: Sequence[int], start: int, within: int = -1) -> int:
    """Return `start` and the nodes that can be reached from it by `steps` that end `within` a set."""
    found = new = start
    while new:
        new = union(steps, new) & within & ~found
        found |= new
    return found


class Dag:
    """The graph in which node i has the set ``parents[i]``."""

    def __init__(self, parents: Iterable[int]) -> None:
        self.parents = list(parents)

    @cached_property
    def children(self) -> list[int]:
        """The set of each node's children."""
        found = [0] * len(self.parents)
        for child, parents in enumerate(self.parents):
            bit = 1 << child
            while parents:
                found[i := parents.bit_length() - 1] |= bit
                parents ^= 1 << i
        return found

    @cached_property
    def order(self) -> list[int]:
        """The nodes, each after its parents. Those on or below a cycle are left out."""
        if not any(parents >> i for i, parents in enumerate(self.parents)):
            return list(range(len(self.parents)))
        waiting = [parents.bit_count() for parents in self.parents]
        found = [i for i, count in enumerate(waiting) if not count]
        for i in found:
            for child in members(self.children[i]):
                waiting[child] -= 1
                if not waiting[child]:
                    found.append(child)
        return found

    @cached_property
    def ancestry(self) -> list[int]:
        """The set of each node and its ancestors."""
        found = [0] * len(self.parents)
        for i in self.order:
            above, parents = 1 << i, self.parents[i]
            while parents:
                above |= found[parents.bit_length() - 1]
                parents &= ~above
            found[i] = above
        return found

    def requisite(self, targets: int, known: int, above_known: int, roots: int = 0) -> tuple[int, int]:
        """Return the nodes whose tables, and the known nodes whose states, bear on P(targets | known).

        This is Shachter's Bayes-ball (UAI 1998). `above_known` includes the known nodes and their ancestors, outside
        which no ball bounces back. The known nodes in `roots` are taken to have lost their parents and their tables.
        """
        from_child, from_parent, risen, fallen, visited = targets, 0, 0, 0, 0
        while arrived := from_child | from_parent:
            visited |= arrived
            rising = (from_child & ~known | from_parent & known) & ~risen
            falling = arrived & above_known & ~known & ~fallen
            risen, fallen = risen | rising, fallen | falling
            from_child = union(self.parents, rising)
            from_parent = union(self.children, falling) & above_known & ~roots if falling else 0
        return risen, visited & known


def parents_first(parents: Sequence[Sequence[int]], keys: Sequence[Hashable], what: str) -> Iterable[int]:
    """Return the nodes, each after its `parents`, or raise an error that lists a cycle."""
    if all(parent < child for child, listed in enumerate(parents) for parent in listed):
        return range(len(parents))
    import graphlib

    try:
        return list(graphlib.TopologicalSorter(dict(enumerate(parents))).static_order())
    except graphlib.CycleError as cycle:
        raise InvalidInput(f"{what} has a cycle: {' -> '.join(str(keys[i]) for i in cycle.args[1])}") from None


def require_acyclic(dag: Dag, keys: Sequence[Hashable], what: str) -> None:
    """Raise an error that lists a cycle, if there is one."""
    if len(dag.order) < len(keys):
        parents_first(list(map(members, dag.parents)), keys, what)

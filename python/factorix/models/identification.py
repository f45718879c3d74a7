"""Whether the effect of an intervention follows from the distribution of the variables that can be observed.

Conditions become interventions wherever rule 2 of the do-calculus allows (I. Shpitser and J. Pearl, "Identification of
conditional interventional distributions", UAI 2006). What is left is a product over districts, each identified as in
J. Tian and J. Pearl, "A general identification condition for causal effects", AAAI 2002. The procedure is complete:
where it fails, two models agree on all that can be observed and differ on the effect.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..arcs import read_edges
from ..arguments import abridged
from ..errors import InvalidInput, NotIdentifiable
from ..graph import FactorGraph
from ..names import Names
from .dag import Dag, bits_of, members, reach, union
from .separation import Variables


@dataclass(frozen=True)
class CausalGraph:
    """A graph with a set of hidden nodes. Each confounded pair has a hidden parent, numbered after the named nodes."""

    names: Names
    dag: Dag
    hidden: int

    @staticmethod
    def of(
        names: Names, parents: Iterable[int], hidden: Variables, confounded: Any, unseen: Iterable[int]
    ) -> CausalGraph:
        """Return the graph with these sets of parents, and with the caller's hidden nodes and confounded pairs."""
        sets, unknown = list(parents), bits_of([*names.indices(hidden), *unseen])
        for a, b in read_edges(confounded, "confounded"):
            if (i := names.index(a)) == (j := names.index(b)):
                raise InvalidInput(f"{a!r} cannot be confounded with itself")
            cause = 1 << len(sets)
            sets[i], sets[j], unknown = sets[i] | cause, sets[j] | cause, unknown | cause
            sets.append(0)
        return CausalGraph(names, Dag(sets), unknown)

    def listed(self, nodes: int) -> str:
        """Return the names of some nodes, for a message."""
        return abridged([self.names.key(i) for i in members(nodes) if i < len(self.names)])

    def without_confounding(self, outcome: int, do: int, given: int) -> int:
        """Return those of `given` that it makes no difference to set rather than observe."""
        moved, known = 0, do | given
        while given & ~moved:
            above = reach(self.dag.parents, given & ~moved, ~(do | moved)) | known
            tables, _ = self.dag.requisite(outcome, known, above, do | moved)
            if given & ~tables == moved:
                break
            moved = given & ~tables
        return moved

    def require_visible(self, nodes: int) -> None:
        """Raise `NotIdentifiable` if any of these nodes is hidden."""
        if unknown := nodes & self.hidden:
            raise NotIdentifiable(f"{self.listed(unknown)} is hidden, so no data can tell an effect that involves it")

    def require_identifiable(self, outcome: int, do: int, given: int = 0) -> None:
        """Raise `NotIdentifiable` unless P(outcome | do, given) is identified."""
        if not self.hidden:
            return
        self.require_visible(outcome | do | given)
        moved = self.without_confounding(outcome, do, given)
        projection = Projection(self.dag, self.hidden, outcome | given & ~moved, do | moved)
        if hedge := projection.hedge():
            inner, outer = hedge
            causes = [h for h in members(self.hidden) if (self._affected(h) & outer).bit_count() > 1]
            named = f" ({self.listed(bits_of(causes))})" if min(causes) < len(self.names) else ""
            error = NotIdentifiable(
                f"the effect of {self.listed(do)} on {self.listed(outcome)} is not identifiable: hidden causes{named} "
                f"link {self.listed(outer & ~inner)} with {self.listed(inner)}, "
                "and arcs lead from the first to the second too"
            )
            error.hedge = self._keys(inner), self._keys(outer)
            raise error

    def _affected(self, h: int) -> int:
        return union(self.dag.children, reach(self.dag.children, 1 << h, self.hidden))

    def _keys(self, nodes: int) -> list[object]:
        return [self.names.key(i) for i in members(nodes)]


def parent_sets(network: FactorGraph) -> list[int]:
    """Return the set of each variable's parents."""
    core = network._core
    return [bits_of(core.scope(i)) ^ 1 << i for i in range(core.num_vars)]


class Projection:
    """The visible ancestors of an outcome, with the arcs and the confounding that the hidden nodes leave among them.

    Attributes
    ----------
    nodes : int
    parents, siblings : list of int
        For each node, those with a directed path to it, and those that share a cause, through hidden nodes alone.
    causes : int
        The nodes that are still ancestors of the outcome after the intervention.
    """

    def __init__(self, dag: Dag, hidden: int, outcome: int, do: int) -> None:
        self.nodes = reach(dag.parents, outcome) & ~hidden
        self.parents, self.siblings = dag.parents.copy(), [0] * len(dag.parents)
        behind = {
            i: members(reach(dag.parents, dag.parents[i] & hidden, hidden))
            for i in members(self.nodes)
            if dag.parents[i] & hidden
        }
        affected = dict[int, int]()
        for i, causes in behind.items():
            for h in causes:
                self.parents[i] = (self.parents[i] | dag.parents[h]) & ~hidden
                affected[h] = affected.get(h, 0) | 1 << i
        for i, causes in behind.items():
            for h in causes:
                self.siblings[i] |= affected[h]
        self._confounded = bits_of(behind)
        self.causes = reach(self.parents, outcome, ~do)

    def districts(self, nodes: int) -> Iterable[int]:
        """Yield the parts of `causes` that confounding holds together, if they meet `nodes`."""
        while nodes:
            yield (district := reach(self.siblings, nodes & -nodes, self.causes))
            nodes &= ~district

    def narrowing(self, district: int) -> Sequence[tuple[int, int]]:
        """Return Tian's steps towards a district: each wider district, and the ancestors of this one within it.

        The district is identified if the last ancestors are the district itself.
        """
        steps, above = [], self.nodes
        while True:
            wider = reach(self.siblings, district, above)
            steps.append((wider, above := reach(self.parents, district, wider)))
            if above in (district, wider):
                return steps

    def hedge(self) -> tuple[int, int] | None:
        """Return a district that is not identified and the wider one that it cannot be freed from, if there is one."""
        for district in self.districts(self.causes & self._confounded):
            if (last := self.narrowing(district)[-1][1]) != district:
                return district, last
        return None

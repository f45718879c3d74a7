"""The nodes of an influence diagram by index, and one question put to them: the evidence, and who knows what."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..arguments import abridged
from ..errors import InvalidInput, InvalidType
from ..inference import infer
from ..models import BayesianNetwork
from ..models.dag import Dag, bits_of, members, reach, require_acyclic, union
from ..models.products import Queries, Table
from ..names import Evidence, Likelihood, VarLike
from .induction import Induction


@dataclass
class Nodes:
    """A diagram by index. In `network` each decision is a uniform root, and each utility a root of one state."""

    network: BayesianNetwork
    decisions: dict[int, list[int]]
    """The parents of each."""
    utilities: dict[int, Table]
    weights: dict[int, float]
    """Those that are not 1."""
    dag: Dag = field(init=False, repr=False)

    def __post_init__(self) -> None:
        keys = self.network._names.keys
        dag = Dag(bits_of(self.parents(i)) for i in range(len(keys)))
        if below := union(dag.children, bits_of(self.utilities)):
            child = members(below)[0]
            parent = next(i for i in self.parents(child) if i in self.utilities)
            raise InvalidInput(f"the utility {keys[parent]!r} cannot be a parent of {keys[child]!r}")
        require_acyclic(dag, keys, "the diagram")
        self.dag = dag

    def parents(self, i: int) -> Sequence[int]:
        """Return the parents of any node."""
        if i in self.utilities:
            return self.utilities[i].scope
        return self.decisions[i] if i in self.decisions else self.network._core.given_scope(i)[:-1]

    def snapshot(self) -> Nodes:
        """Return the same nodes with tables of their own, checked again since a write may have spoilt a row."""
        twin, core, names = Nodes.__new__(Nodes), self.network._core.copy(), self.network._names
        try:
            core = core.as_network((), ())
        except InvalidInput:
            core = core.as_network(*names.as_text())  # the same error, with names
        vars(twin).update(vars(self), network=BayesianNetwork._wrap(core, names))
        return twin

    def weighted(self, i: int) -> Table:
        """Return a utility times its weight."""
        table = self.utilities[i]
        return Table(table.scope, np.asarray(table.values * self.weights[i])) if i in self.weights else table

    def decision(self, key: VarLike) -> int:
        """Return the index of what should be a decision."""
        names = self.network._names
        if (i := names.index(key)) not in self.decisions:
            known = abridged([names.key(d) for d in self.decisions]) or "none"
            raise InvalidInput(f"{names.key(i)!r} is not a decision; the decisions are {known}")
        return i


@dataclass(frozen=True)
class Problem:
    """A diagram with its evidence. The graph `informed` has all that each decision knows, remembered or not."""

    nodes: Nodes
    informed: Dag
    observed: Mapping[int, int]
    soft: Sequence[tuple[int, list[float]]]
    no_forgetting: bool

    @staticmethod
    def of(
        nodes: Nodes,
        evidence: Evidence | None,
        likelihood: Likelihood | None,
        order: Iterable[VarLike] | None,
        no_forgetting: bool,
        queries: Queries,
    ) -> Problem:
        """Return the problem that the arguments of `decide` pose, once they are checked."""
        nodes, names, dag = nodes.snapshot(), nodes.network._names, nodes.dag
        pairs, soft = names.observed(evidence), names.likelihoods(likelihood)
        if order is not None:
            dag = _in_order(nodes, order, no_forgetting)
        informed = _with_memory(dag, nodes.decisions) if no_forgetting and len(nodes.decisions) > 1 else dag
        problem = Problem(nodes, informed, dict(pairs), soft, no_forgetting)
        if pairs or soft:
            problem._check_findings()
            infer(nodes.network, evidence, likelihood=likelihood, query=[], **queries.settings())  # names any clash
        return problem

    def _check_findings(self) -> None:
        keys, decisions = self.nodes.network._names.keys, self.nodes.decisions
        for i, _ in self.soft:
            if i in decisions:
                raise InvalidInput(f"{keys[i]!r} is a decision, which can be taken but has no likelihood")
        still_open, ancestry = bits_of(decisions.keys() - self.observed.keys()), self.dag().ancestry
        for i in [*self.observed, *dict(self.soft)]:
            if i in self.nodes.utilities:
                raise InvalidInput(f"{keys[i]!r} is a utility, which cannot be observed")
            if above := ancestry[i] & still_open:
                listed = abridged([keys[d] for d in members(above)])
                raise InvalidInput(
                    f"{keys[i]!r} cannot be known yet: it depends on {listed}; add what was decided to the evidence"
                )

    def dag(self) -> Dag:
        """Return the graph in which the decisions already taken have no parents, and soft evidence is a child."""
        taken = [d for d in self.observed if d in self.nodes.decisions]
        if not taken and not self.soft:
            return self.informed
        dag = Dag(self.informed.parents + [1 << i for i, _ in self.soft])
        dag.order = [*self.informed.order, *range(len(self.informed.parents), len(dag.parents))]
        for d in taken:
            dag.parents[d] = 0
        return dag

    def solved(self, queries: Queries) -> tuple[float, Induction]:
        """Return the greatest expected utility found, and the policies."""
        nodes, network = self.nodes, self.nodes.network
        soft = {
            len(self.informed.parents) + k: Table([i], np.array(weights)) for k, (i, weights) in enumerate(self.soft)
        }
        utilities = list(map(nodes.weighted, nodes.utilities))
        decisions, keys = bits_of(nodes.decisions), network._names.keys
        induction = Induction(network._core, keys, self.dag(), decisions, utilities, self.observed, soft, queries)
        return induction.solve(), induction

    def gains(self, before: VarLike | None, candidates: Any, queries: Queries) -> tuple[dict[Hashable, float], bool]:
        """Return what it is worth to see each candidate before a decision, or as soon as it can be seen."""
        nodes, names, dag = self.nodes, self.nodes.network._names, self.dag()
        told = bits_of(nodes.decisions.keys() - self.observed.keys())
        if before is not None:
            if (d := nodes.decision(before)) in self.observed:
                raise InvalidInput(f"{names.key(d)!r} is already taken, so nothing can be seen before it")
            told &= reach(dag.children, 1 << d) if self.no_forgetting else 1 << d
        base, first = self.solved(queries)
        gains, optimal = dict[Hashable, float](), first.optimal
        for i in range(len(names)) if candidates is None else names.indices(candidates):
            is_chance = i not in nodes.decisions and i not in nodes.utilities
            learners = told & ~dag.ancestry[i]
            if not is_chance or (learners != told if before is not None else told and not learners):
                if candidates is None:
                    continue
                why = "depends on the decision that it is to inform" if is_chance else "is not a chance node"
                raise InvalidInput(f"{names.key(i)!r} cannot be observed in time: it {why}")
            if i not in self.observed:
                parents = [each | 1 << i if learners >> j & 1 else each for j, each in enumerate(self.informed.parents)]
                value, informed = replace(self, informed=Dag(parents)).solved(queries)
                rounding = 1e-13 * max(abs(value), abs(base))
                gains[names.key(i)] = value - base if value - base > rounding else 0.0
                optimal &= informed.optimal
        return gains, optimal and queries.exact


def _in_order(nodes: Nodes, order: Iterable[VarLike], no_forgetting: bool) -> Dag:
    """Return the graph with an arc from each decision to the next."""
    if isinstance(order, str | set | frozenset) or not isinstance(order, Iterable):
        raise InvalidType(f"order must be a list of the decisions, not {order!r}")
    if not no_forgetting:
        raise InvalidInput("an order tells what is remembered, so it has no use with no_forgetting=False")
    listed, keys = list(map(nodes.decision, order)), nodes.network._names.keys
    if sorted(listed) != sorted(nodes.decisions):
        raise InvalidInput(f"order must list each decision once: {abridged([keys[d] for d in nodes.decisions])}")
    dag = Dag(nodes.dag.parents)
    for earlier, later in pairwise(listed):
        dag.parents[later] |= 1 << earlier
    require_acyclic(dag, keys, "with the decisions in this order, the diagram")
    return dag


def _with_memory(dag: Dag, decisions: Mapping[int, Any]) -> Dag:
    """Return the graph in which each decision knows all that the decisions above it knew and chose."""
    informed, ancestry, all_decisions = Dag(dag.parents), dag.ancestry, bits_of(decisions)
    informed.order, informed.ancestry = dag.order, ancestry  # the new arcs only shorten paths
    for d in [i for i in dag.order if i in decisions]:
        earlier = ancestry[d] & all_decisions ^ 1 << d
        informed.parents[d] |= earlier
        while earlier:
            informed.parents[d] |= informed.parents[last := earlier.bit_length() - 1]
            earlier &= ~ancestry[last]
    return informed

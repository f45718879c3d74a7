"""The best policies of an influence diagram, by backward induction over queries to the engine.

A decision d can be settled once no other open policy bears on Q(r, d) = E[the utilities below d | r, d], where r is
what d observes. Its policy is then argmax Q, and those utilities give way to the one table max Q. Every decision is
settled so if nothing is forgotten. Otherwise the rest are enumerated or, if too many, improved one at a time.
S. Lauritzen and D. Nilsson, "Representing and solving decision problems with limited information", Management
Science 47(9), 2001.
"""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from ..arguments import Floats
from ..factor import MOST_AXES
from ..models.dag import Dag, bits_of, members, union
from ..models.products import Queries, Table, ratio, require_room

MOST_STRATEGIES = 1024
"""That are tried one by one. At a few queries each, this many take a fraction of a second."""
# Measured: within these sizes, multiplying everything out takes less time than setting up a run of the engine.
_FEW_TABLES, _FEW_PRODUCTS = 12, 2048
_FEW_ENTRIES = 256  # of a sum of utilities; a larger one would widen the junction tree by more than it saves
_RUNS_A_CASE = 2  # a run for all marginals passes messages both ways, and one for a single utility only inwards
_LEAST_WEIGHT = 1e-100  # of the evidence; the engine takes over long before a product of floats could lose it
_TIE = 1e-12  # of a utility's size; a smaller gain may be rounding, and taking it could go round in circles


class Induction:
    """A diagram in the course of being solved. Nodes go by index, and soft evidence is an observed child.

    Attributes
    ----------
    choices : dict
        For each settled decision, the number of its option for each joint state of the observations that matter.
    optimal : bool
        Whether every step so far is proved to lose nothing.
    """

    def __init__(
        self,
        core: _core.Graph,
        names: Sequence[Any],
        dag: Dag,
        decisions: int,
        utilities: Sequence[Table],
        observed: Mapping[int, int],
        soft: Mapping[int, Table],
        queries: Queries,
    ) -> None:
        self.core, self.names, self.observed, self.queries = core, names, observed, queries
        self.counts: list[int] = core.states().tolist()
        self.tables = dict(soft)
        self.evidence, self.taken = bits_of([*observed, *soft]), decisions & bits_of(observed)
        self.open = decisions & ~self.taken
        self.choices: dict[int, Table] = {}
        self.optimal = True
        self._use(dag, [table.given(observed) for table in utilities])

    def _use(self, dag: Dag, utilities: Sequence[Table]) -> None:
        self.dag, self.above_evidence = dag, union(dag.ancestry, self.evidence)
        self.utilities = [(self._ancestry(table), table) for table in utilities]

    def _ancestry(self, table: Table) -> int:
        found, ancestry = 0, self.dag.ancestry
        for i in table.scope:
            found |= ancestry[i]
        return found

    def solve(self) -> float:
        """Settle every decision, and return the expected utility."""
        while self.open:
            if self._settle_all_possible() or self._drop_idle_arcs():
                continue
            sizes = {d: self._log_policies(d) for d in members(self.open)}
            if sum(sizes.values()) - max(sizes.values()) <= math.log2(MOST_STRATEGIES):
                return self._best_of_all(min(sizes, key=sizes.__getitem__))
            self._improve_in_turn()
        left = [table for _, table in self.utilities]
        worth = self._worth(None, [table for table in left if table.scope])
        assert worth is not None
        return math.fsum([float(worth.values), *(float(table.values) for table in left if not table.scope)])

    def _requisite(self, targets: int, d: int | None) -> tuple[int, int]:
        """Return the tables, and the variables besides the evidence, that bear on `targets` as d is taken."""
        known, above = self.evidence, self.above_evidence
        if d is not None:
            known, above = known | self.dag.parents[d] | 1 << d, above | self.dag.ancestry[d]
        tables, seen = self.dag.requisite(targets, known, above)
        return tables, seen & ~self.evidence

    def _below(self, d: int) -> list[Table]:
        bit = 1 << d
        return [table for above, table in self.utilities if above & bit]

    def _expected(self, utility: Table, tables: int, seen: int) -> Table:
        """Return the mean of a utility under some tables, given the evidence and the variables `seen`."""
        if not tables:
            return utility
        scope, values = members(seen), utility.values
        if (mean := self._multiplied_out(utility, tables, scope, bool(tables & (seen | self.evidence)))) is not None:
            return Table(scope, mean)
        # The engine takes no negative entry. One more variable chooses among a constant, the gains and the losses, so
        # one query gives all three sums. Shifting instead would let one huge penalty round the other numbers away.
        parts = np.zeros((3, *values.shape))
        np.subtract(np.maximum(values, 0, out=parts[1, ...]), values, out=parts[2, ...])
        parts[0] = scale = parts.item(parts.argmax()) or 1.0
        switch = len(self.dag.parents)
        factors = [*self._factors(tables), Table([switch, *utility.scope], parts).factor()]
        wanted = [(switch, 3), *[(i, self.counts[i]) for i in scope]]
        sums, _ = self.queries.joint(factors, wanted, self.observed)
        return Table(scope, ratio(sums[1] - sums[2], sums[0]) * scale)

    def _multiplied_out(self, utility: Table, tables: int, scope: list[int], conditions: bool) -> Floats | None:
        """Return the mean as a plain sum of products, or None unless it has so few that planning would take longer."""
        if tables.bit_count() > _FEW_TABLES or not self.queries.is_plain:
            return None
        nodes, core = members(tables), self.core
        axes = {i: axis for axis, i in enumerate({*scope, *nodes} - self.observed.keys())}
        products = math.prod([self.counts[i] for i in axes if i < len(self.counts)]) * len(nodes)
        # One table, which gives the utility's only variable, takes a single pass however large it is.
        if len(axes) >= MOST_AXES or (products > _FEW_PRODUCTS and not len(nodes) == len(utility.scope) == 1):
            return None
        operands: list[Any] = []
        for i in nodes:
            if i not in self.tables and core.kind(i) != "dense":
                return None
            table = self.tables.get(i) or Table(core.given_scope(i), core.values(i))
            own, values = table.given(self.observed) if self.observed else table
            operands += values, [axes[j] for j in own]
        kept = [axes[i] for i in scope]
        total: Floats = np.einsum(*operands, utility.values, [axes[i] for i in utility.scope], kept)
        if not conditions:
            return total
        shared = {axis for each in operands[1::2] for axis in each}
        operands += [part for i in scope if axes[i] not in shared for part in (np.ones(self.counts[i]), [axes[i]])]
        weight = np.einsum(*operands, kept)
        return ratio(total, weight) if not self.evidence or _LEAST_WEIGHT < weight.max() < 1 / _LEAST_WEIGHT else None

    def _worth(self, d: int | None, below: list[Table], unknown: int = 0) -> Table | None:
        """Return Q, with the axis of d last; or None if it depends on the policy of a decision in `unknown`."""
        tables, seen = self._requisite(bits_of([i for table in below for i in table.scope]), d)
        if tables & unknown:
            return None
        scope = [] if d is None else [*members(seen & ~(1 << d)), d]
        shape = [self.counts[i] for i in scope]
        if d is not None:
            require_room(shape, f"the policy of {self.names[d]!r}")
        worth = np.zeros(shape)
        if len(below) > _RUNS_A_CASE * worth.size:  # a run for each case is then less work than one for each utility
            graph = _core.Graph(self._factors(tables), [])
            for case in np.ndindex(*shape):
                worth[case] = self.queries.mean(graph, below, {**self.observed, **dict(zip(scope, case))})
        else:
            below = self._merged(below)
            for table in below:
                needs = (tables, seen) if len(below) == 1 else self._requisite(bits_of(table.scope), d)
                worth += self._expected(table, *needs).over(scope)
        return Table(scope, worth)

    def _merged(self, utilities: list[Table]) -> list[Table]:
        """Return the same total in fewer tables, since each costs a query."""
        merged = utilities[:1]
        for table in utilities[1:]:
            scope = list({*merged[-1].scope, *table.scope})
            if len(scope) < MOST_AXES - 1 and math.prod([self.counts[i] for i in scope]) <= _FEW_ENTRIES:
                merged[-1] = Table(scope, np.asarray(merged[-1].over(scope) + table.over(scope)))
            else:
                merged.append(table)
        return merged

    def _factors(self, tables: int) -> list[_core.Factor]:
        return [self.tables[i].factor() if i in self.tables else self.core.factor(i) for i in members(tables)]

    def _settle_all_possible(self) -> bool:
        before = self.open
        for d in [d for d in reversed(self.dag.order) if before >> d & 1]:
            bit = 1 << d
            if (worth := self._worth(d, self._below(d), self.open)) is None:
                continue
            scope = worth.scope[:-1]
            self.choices[d] = Table(scope, np.asarray(worth.values.argmax(axis=-1)))
            value = Table(scope, np.asarray(np.maximum.reduce(worth.values, axis=-1)))
            self.utilities = [each for each in self.utilities if not each[0] & bit]
            self.utilities.append((self._ancestry(value), value))
            self.open ^= bit
        return self.open != before

    def _drop_idle_arcs(self) -> bool:
        """Let each open decision forget what it has no use for, and return whether there was any such thing."""
        dropped = False
        for d in members(self.open):
            _, seen = self._requisite(bits_of(i for table in self._below(d) for i in table.scope), d)
            if self.dag.parents[d] & ~seen:
                parents = self.dag.parents.copy()
                parents[d] &= seen
                self._use(Dag(parents), [table for _, table in self.utilities])
                dropped = True
        return dropped

    def _shape(self, d: int) -> list[int]:
        shape = [self.counts[i] for i in members(self.dag.parents[d])]
        require_room([*shape, self.counts[d]], f"the policy of {self.names[d]!r}")
        return shape

    def _log_policies(self, d: int) -> float:
        return math.prod(self._shape(d)) * math.log2(self.counts[d])

    def _follow(self, d: int, options: Any) -> None:
        """Make d a chance node that takes these options, one for each joint state of its parents."""
        self.choices[d] = choice = Table(members(self.dag.parents[d]), np.reshape(options, self._shape(d)))
        self.tables[d] = as_policy(choice, d, self.counts[d])
        self.open &= ~(1 << d)

    def _best_of_all(self, d: int) -> float:
        best, choices = -math.inf, self.choices
        for options in itertools.product(range(self.counts[d]), repeat=math.prod(self._shape(d))):
            branch = copy.copy(self)
            branch.tables, branch.choices = dict(self.tables), dict(self.choices)
            branch._follow(d, options)
            if (value := branch.solve()) > best:
                best, choices = value, branch.choices
            self.optimal &= branch.optimal
        self.choices, self.open = choices, 0
        return best

    def _improve_in_turn(self) -> None:
        """Single policy updating: from policies that choose at random, to ones that no single decision can better."""
        decisions = [d for d in reversed(self.dag.order) if self.open >> d & 1]
        for d in decisions:
            uniform = np.full([*self._shape(d), self.counts[d]], 1 / self.counts[d])
            self.tables[d] = Table([*members(self.dag.parents[d]), d], uniform)
        self.optimal, improved = False, True
        while improved:
            improved = False
            for d in decisions:
                worth = self._worth(d, self._below(d))
                assert worth is not None
                scope = [*members(self.dag.parents[d]), d]
                values = np.broadcast_to(worth.over(scope), [self.counts[i] for i in scope])
                options = values.argmax(axis=-1)
                if d in self.choices:
                    held = self.choices[d].values
                    gain = values.max(axis=-1) - np.take_along_axis(values, held[..., None], -1)[..., 0]
                    better = gain > _TIE * sum(np.abs(table.values).max() for table in self._below(d))
                    if not better.any():
                        continue
                    options = np.where(better, options, held)
                self._follow(d, options)
                improved = True


def as_policy(choice: Table, d: int, count: int) -> Table:
    """Return the conditional table of a decision that takes the options numbered in `choice`."""
    return Table([*choice.scope, d], (choice.values[..., None] == np.arange(count)).astype(float))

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
from ..models.dag import Dag, bits_of, members, union
from ..models.products import Queries, Table, ratio, require_room

MOST_STRATEGIES = 1024
"""That are tried one by one. At a few queries each, this many take a fraction of a second."""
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
        self.tables = {i: table.factor() for i, table in soft.items()}
        self.evidence, self.taken = bits_of([*observed, *soft]), decisions & bits_of(observed)
        self.open = decisions & ~self.taken
        self.choices: dict[int, Table] = {}
        self.optimal = True
        self._use(dag, [table.given(observed) for table in utilities])

    def _use(self, dag: Dag, utilities: Sequence[Table]) -> None:
        self.dag, self.above_evidence = dag, union(dag.ancestry, self.evidence)
        self.utilities = [(self._ancestry(table), table) for table in utilities]

    def _ancestry(self, table: Table) -> int:
        return union(self.dag.ancestry, bits_of(table.scope))

    def solve(self) -> float:
        """Settle every decision, and return the expected utility."""
        while self.open:
            if self._settle_all_possible() or self._drop_idle_arcs():
                continue
            sizes = {d: self._log_policies(d) for d in members(self.open)}
            if sum(sizes.values()) - max(sizes.values()) <= math.log2(MOST_STRATEGIES):
                return self._best_of_all(min(sizes, key=sizes.__getitem__))
            self._improve_in_turn()
        return math.fsum(float(self._expected(table, None).values) for _, table in self.utilities)

    def _requisite(self, targets: int, d: int | None) -> tuple[int, int]:
        """Return the tables, and the variables besides the evidence, that bear on `targets` as d is taken."""
        known, above = self.evidence, self.above_evidence
        if d is not None:
            known, above = known | self.dag.parents[d] | 1 << d, above | self.dag.ancestry[d]
        tables, seen = self.dag.requisite(targets, known, above)
        return tables, seen & ~self.evidence

    def _below(self, d: int) -> list[Table]:
        return [table for above, table in self.utilities if above >> d & 1]

    def _expected(self, utility: Table, d: int | None, requisite: tuple[int, int] | None = None) -> Table:
        """Return the mean of a utility given the evidence, and given d and its observations."""
        tables, seen = requisite or self._requisite(bits_of(utility.scope), d)
        if not tables:
            return utility
        scope, values = members(seen), utility.values
        # The engine takes no negative entry. One more variable chooses among 1, the gains and the losses, so that a
        # single query gives all three sums. Shifting instead would let one huge penalty round the other numbers away.
        scale = float(np.abs(values).max()) or 1.0
        parts = np.ones((3, *values.shape))
        np.maximum(values / scale, 0, out=parts[1, ...])
        np.maximum(values / -scale, 0, out=parts[2, ...])
        switch = len(self.dag.parents)
        factors = [self.tables[i] if i in self.tables else self.core.factor(i) for i in members(tables)]
        factors.append(Table([switch, *utility.scope], parts).factor())
        wanted = [(switch, 3), *[(i, self.counts[i]) for i in scope]]
        (total, gains, losses), _ = self.queries.joint(factors, wanted, self.observed)
        return Table(scope, ratio((gains - losses) * scale, total))

    def _worth(self, d: int, unknown: int = 0) -> Table | None:
        """Return Q, with the axis of d last; or None if it depends on the policy of a decision in `unknown`."""
        below = self._below(d)
        needs = [self._requisite(bits_of(table.scope), d) for table in below]
        seen = 0
        for tables, each in needs:
            if tables & unknown:
                return None
            seen |= each
        scope = [*members(seen & ~(1 << d)), d]
        shape = [self.counts[i] for i in scope]
        require_room(shape, f"the policy of {self.names[d]!r}")
        worth = np.zeros(shape)
        for table, need in zip(below, needs):
            worth += self._expected(table, d, need).over(scope)
        return Table(scope, worth)

    def _settle_all_possible(self) -> bool:
        before = self.open
        for d in [d for d in reversed(self.dag.order) if before >> d & 1]:
            if (worth := self._worth(d, self.open)) is None:
                continue
            scope = worth.scope[:-1]
            self.choices[d] = Table(scope, np.asarray(worth.values.argmax(axis=-1)))
            value = Table(scope, np.asarray(worth.values.max(axis=-1)))
            self.utilities = [each for each in self.utilities if not each[0] >> d & 1]
            self.utilities.append((self._ancestry(value), value))
            self.open ^= 1 << d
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
        self.tables[d] = as_policy(choice, d, self.counts[d]).factor()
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
            self.tables[d] = Table([d], np.full(self.counts[d], 1 / self.counts[d])).factor()
        self.optimal, improved = False, True
        while improved:
            improved = False
            for d in decisions:
                worth = self._worth(d)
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

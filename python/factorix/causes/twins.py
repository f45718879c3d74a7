"""Counterfactuals, by a twin network: the world as it was, beside a copy of whatever the intervention changes.

A table gives a variable's distribution for each state of its parents, but not how its values in the two worlds go
together where the parents differ. That joint lies between Fréchet's bounds max(0, p + q - 1) and min(p, q), which meet
if either row is certain. No table is negative, so putting in each bound gives a bound on the answer.
A. Balke and J. Pearl, "Probabilistic evaluation of counterfactual queries", AAAI 1994.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from .. import _core
from ..arguments import Floats, abridged
from ..errors import InvalidInput, InvalidType, NotIdentifiable, Unsupported
from ..factor import Factor
from ..inference import infer
from ..models import BayesianNetwork
from ..models.dag import Dag, bits_of, members, reach
from ..models.identification import parent_sets
from ..models.products import Queries, Table, require_room
from ..models.separation import Variables
from ..names import Evidence
from ..variables import Var
from .effects import require_given_rows

_ROUNDING = 1e-10  # bounds that are closer than this are one number


class Bounds(NamedTuple):
    """Two factors, between which each true probability is certain to lie."""

    lower: Factor
    upper: Factor


class _Twins:
    """The tables of both worlds. Variable i has the label i, and further labels are handed out as they are needed."""

    def __init__(self, model: BayesianNetwork) -> None:
        self.model, self.counts = model, model._names.counts.tolist()
        self.twin: dict[int, int] = {}
        """The label in the other world, of each variable that may differ there."""
        self.known: list[_core.Factor] = []
        self.lower: list[_core.Factor] = []
        self.upper: list[_core.Factor] = []
        self.undetermined: dict[int, None] = {}

    def fresh(self, count: int) -> int:
        self.counts.append(count)
        return len(self.counts) - 1

    def _copy(self, i: int, scope: Sequence[int]) -> _core.Factor:
        return self.model.factors[i].copy().shared_with([Var(j, self.counts[j]) for j in scope])._core

    def add(self, i: int, was: bool, would_be: bool) -> None:
        """Add the table of a variable for the world that was, for the other, or for both."""
        scope, factor = self.model._core.given_scope(i), self.model.factors[i]
        if not would_be:
            self.known.append(self._copy(i, scope))
            return
        self.twin[i] = self.fresh(self.counts[i])
        if not was:
            self.known.append(self._copy(i, [self.twin.get(j, j) for j in scope]))
        elif factor.kind == "noisy_max":
            self._add_noisy_max(i, scope[:-1], factor)
        else:
            self._add_pair(i, Table(scope, factor.values))

    def _add_noisy_max(self, i: int, parents: list[int], factor: Factor) -> None:
        """Each proposal is a mechanism of its own, and the highest of them is a function."""
        count = self.counts[i]
        leak, *blocks = np.split(factor.parameters.reshape(-1, count), np.cumsum([1, *factor.shape[:-1]])[:-1])
        proposals = [self.fresh(count) for _ in range(len(parents) + 1)]
        self.known.append(Table(proposals[-1:], leak[0]).factor())
        for parent, proposal, block in zip(parents, proposals, blocks):
            if parent in self.twin:
                self.twin[proposal] = self.fresh(count)
                self._add_pair(i, Table([parent, proposal], block))
            else:
                self.known.append(Table([parent, proposal], block).factor())
        for world in ({}, self.twin):
            *sources, child = [Var(world.get(j, j), count) for j in [*proposals, i]]
            highest = Factor.noisy_max(
                sources, child, [np.eye(count)] * len(sources), highest_first=factor.highest_first
            )
            self.known.append(highest._core)

    def _add_pair(self, i: int, table: Table) -> None:
        """Add a table for both worlds, which is one of variable i's mechanisms."""
        other = Table([self.twin.get(j, j) for j in table.scope], table.values)
        if np.isin(table.values, (0, 1)).all():
            self.known += [table.factor(), other.factor()]
            return
        scope = list(dict.fromkeys([*table.scope, *other.scope]))
        require_room([self.counts[j] for j in scope], f"the two worlds of {self.model._names.key(i)!r}")
        p, q = table.over(scope), other.over(scope)
        *same_parents, same_state = [
            Table([j, k], np.eye(self.counts[j], dtype=bool)).over(scope)
            for j, k in zip(table.scope, other.scope)
            if j != k
        ]
        unchanged = math.prod(same_parents)
        upper = np.where(unchanged, p * same_state, np.minimum(p, q))
        lower = np.where(unchanged, upper, np.maximum(np.minimum(p, q) - (1 - np.maximum(p, q)), 0))
        self.lower.append(Table(scope, lower).factor())
        self.upper.append(Table(scope, upper).factor())
        if not np.array_equal(lower, upper):
            self.undetermined[i] = None


@overload
def counterfactual(
    model: BayesianNetwork,
    outcome: Variables,
    do: Mapping[Any, Any],
    evidence: Evidence | None = None,
    *,
    bounds: Literal[True],
    **options: Any,
) -> Bounds: ...
@overload
def counterfactual(
    model: BayesianNetwork, outcome: Variables, do: Mapping[Any, Any], evidence: Evidence | None = None, **options: Any
) -> Factor: ...
def counterfactual(
    model: BayesianNetwork,
    outcome: Variables,
    do: Mapping[Any, Any],
    evidence: Evidence | None = None,
    *,
    bounds: bool = False,
    assume_tables: bool = False,
    **options: Any,
) -> Factor | Bounds:
    """Return what an outcome would have been under an intervention, in a case where the evidence was in fact seen.

    Each variable's own randomness is taken to be independent of the others', and to be the same in both worlds.

    Parameters
    ----------
    outcome : variable or sequence
    do : mapping
        The state that each variable would have been set to.
    evidence : mapping, optional
        What was seen. It may include the outcome and the variables of `do`.
    bounds : bool
        Whether to return a lower and an upper bound, which any tables allow. They need not be the tightest.
    assume_tables : bool
        Whether to take as true the tables of variables that `fit` never saw, and the rows that a file did not give.
    **options
        As for `infer`. The default `method` is "jtree".

    Raises
    ------
    NotIdentifiable
        Unless the bounds meet, as they do when every table that matters is deterministic or a `NoisyOr`.

    Examples
    --------
    >>> net = fx.BayesianNetwork({"Flu": [0.5, 0.5], "Fever": fx.NoisyOr({"Flu": 0.5}, leak=0.2)})
    >>> fx.counterfactual(net, "Fever", do={"Flu": 0}, evidence={"Flu": 1, "Fever": 1}).values.round(3)
    array([0.667, 0.333])
    """
    if not isinstance(model, BayesianNetwork) or not hasattr(do, "items"):
        raise InvalidType("a counterfactual needs a BayesianNetwork, and `do` must map variables to states")
    names, queries, dag = model._names, Queries(options), Dag(parent_sets(model))
    targets, seen = names.indices(outcome), dict(names.observed(evidence))
    settings = {(i := names.index(key)): names.state(i, state) for key, state in do.items()}
    if not targets or len(set(targets)) < len(targets) or not settings.keys().isdisjoint(targets):
        raise InvalidInput("there must be an outcome, and no variable of it may be set or listed twice")
    log_evidence = infer(model, evidence, query=[], **queries.settings()).log_z
    changed, held = bits_of(i for i in settings if seen.get(i) != settings[i]), bits_of(settings)
    needed = reach(dag.parents, bits_of(targets), ~held)
    twinned = reach(dag.children, changed, needed) & needed
    factual = reach(dag.parents, bits_of(seen) | needed & ~twinned)
    if not assume_tables and (unseen := (factual | twinned) & bits_of(model._unseen)):
        raise NotIdentifiable(
            f"the answer rests on {abridged([names.key(i) for i in members(unseen)])}, which `fit` never saw, so that "
            "other tables would fit as well; pass assume_tables=True to take these as true"
        )
    if not assume_tables:
        require_given_rows(model, held, settings, twinned)
    twins = _Twins(model)
    for i in members(changed):
        twins.twin[i] = twins.fresh(twins.counts[i])
        seen[twins.twin[i]] = settings[i]
    for i in dag.order:
        if (factual | twinned) >> i & 1:
            twins.add(i, bool(factual >> i & 1), bool(twinned >> i & 1))
    wanted = [(twins.twin.get(i, i), twins.counts[i]) for i in targets]
    require_room([count for _, count in wanted], "the counterfactual")
    lower, upper = _bounds(twins, wanted, seen, log_evidence, queries)
    if not queries.exact:
        raise Unsupported(f"a counterfactual needs exact inference, which {queries.method!r} did not give")
    found = Bounds(*(Factor._wrap(Factor(list(map(names.var, targets)), each)._core, names) for each in (lower, upper)))
    if bounds or (upper - lower).max() <= _ROUNDING:
        return found if bounds else found.upper
    raise NotIdentifiable(
        f"the tables of {abridged([names.key(i) for i in twins.undetermined])} do not say what would have happened "
        "with other parents in the same case; make them Deterministic or NoisyOr, or pass bounds=True"
    )


def _bounds(
    twins: _Twins, wanted: list[tuple[int, int]], seen: Mapping[int, int], log_evidence: float, queries: Queries
) -> tuple[Floats, Floats]:
    upper, log_upper = queries.joint(twins.known + twins.upper, wanted, seen)
    if not twins.undetermined:
        return upper, upper
    lower, log_lower = queries.joint(twins.known + twins.lower, wanted, seen)
    with np.errstate(divide="ignore"):
        lower, upper = (
            np.exp(np.minimum(np.log(p) + total - log_evidence, 0))
            for p, total in [(lower, log_lower), (upper, log_upper)]
        )
    # Each probability is also 1 less those of the other states.
    lower, upper = np.maximum(lower, 1 - (upper.sum() - upper)), np.minimum(upper, 1 - (lower.sum() - lower))
    return np.clip(lower, 0, upper.clip(0)), upper.clip(0)

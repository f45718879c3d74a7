"""The formula for an identified effect: how it is derived, spelt and evaluated. Sets of variables are bits."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ..arguments import Floats
from ..models.dag import bits_of, members, reach, union
from ..models.identification import CausalGraph, Projection
from ..models.products import Queries, Table, ratio, require_room

_ROUNDING = 1e-11  # in a distribution's total; any more that it lacks fell on rows that the data leave undefined


@dataclass(frozen=True)
class Term:
    """The observed P(heads | given), for one variable."""

    heads: int
    given: int

    @property
    def free(self) -> int:
        """The variables that it is a function of."""
        return self.heads | self.given


@dataclass(frozen=True)
class Sum:
    """A sum over some variables of a product of distributions."""

    over: int
    factors: tuple[Formula, ...]

    @cached_property
    def heads(self) -> int:
        """The variables that it is a distribution of."""
        return sum(factor.heads for factor in self.factors) & ~self.over

    @cached_property
    def free(self) -> int:
        """The variables that it is a function of."""
        return union([factor.free for factor in self.factors], (1 << len(self.factors)) - 1) & ~self.over


@dataclass(frozen=True)
class Conditional:
    """The distribution of some heads of `joint`, given its other ones."""

    heads: int
    joint: Formula

    @property
    def free(self) -> int:
        """The variables that it is a function of."""
        return self.joint.free


Formula: TypeAlias = Term | Sum | Conditional


def _summed(over: int, factors: Sequence[Formula]) -> Formula:
    """Return a sum without the factors that only sum to 1."""
    kept, used = list[Formula](), 0
    earlier = [0, *itertools.accumulate((factor.free for factor in factors), operator.or_)]
    for k, factor in reversed(list(enumerate(factors))):
        if factor.heads & (earlier[k] | used | ~over):
            kept.append(factor)
            used |= factor.free
        else:
            over &= ~factor.heads
    return kept[0] if len(kept) == 1 and not over else Sum(over, tuple(reversed(kept)))


def _district(projection: Projection, district: int, rank: Mapping[int, int]) -> Formula:
    """Return Tian's Q: the distribution of a district when all else is set."""

    def in_order(nodes: int) -> list[int]:
        return sorted(members(nodes), key=rank.__getitem__)

    factors: dict[int, Formula] = {}
    above = 0
    for wider, narrower in projection.narrowing(district):
        earlier, last, factors = 0, factors, {}
        for i in in_order(above or wider):
            earlier |= 1 << i
            if not last:
                linked = reach(projection.siblings, 1 << i, earlier)
                factors[i] = Term(1 << i, (linked | union(projection.parents, linked)) ^ 1 << i)
            elif wider >> i & 1:
                joint = _summed(bits_of(last) & ~earlier, list(last.values()))
                factors[i] = Conditional(1 << i, joint) if isinstance(joint, Sum) and joint.over else last[i]
        above = narrower
    return _summed(bits_of(factors) & ~district, list(factors.values()))


def formula_of(graph: CausalGraph, outcome: int, do: int) -> Formula:
    """Return the formula for an effect that is identifiable.

    Fewer variables make a shorter formula that needs fewer data, so it tries first with none but those asked about,
    and then with the parents of those that are set.
    """
    dag, asked, everything = graph.dag, outcome | do, (1 << len(graph.dag.parents)) - 1
    for used in (asked, asked | union(dag.parents, do), everything):
        projection = Projection(dag, graph.hidden | everything & ~used, outcome, do)
        if not projection.hedge():
            break
    rank = {i: k for k, i in enumerate(dag.order)}
    factors: list[Formula] = []
    for district in projection.districts(projection.causes):
        found = _district(projection, district, rank)
        factors += found.factors if isinstance(found, Sum) and not found.over else [found]
    factors.sort(key=lambda factor: max(map(rank.__getitem__, members(factor.heads))))
    over = projection.causes & ~outcome
    return factors[0] if len(factors) == 1 and not over else Sum(over, tuple(factors))


def terms_of(formula: Formula) -> Iterator[Term]:
    """Yield the observed distributions that a formula is made of."""
    if isinstance(formula, Term):
        yield formula
    else:
        for part in formula.factors if isinstance(formula, Sum) else [formula.joint]:
            yield from terms_of(part)


def spelt(formula: Formula, names: Mapping[int, str], outer: int) -> str:
    """Return a formula as text. A variable that is summed over gets a prime if it is among the `outer` ones too."""

    def listed(nodes: int) -> str:
        return ", ".join(names[i] for i in members(nodes))

    if isinstance(formula, Term):
        return f"P({listed(formula.heads)}{f' | {listed(formula.given)}' if formula.given else ''})"
    if isinstance(formula, Conditional):
        joint = formula.joint if isinstance(formula.joint, Sum) else Sum(0, (formula.joint,))
        total = _summed(joint.over | formula.heads, joint.factors)
        return f"[{spelt(formula.joint, names, outer)}] / [{spelt(total, names, outer)}]"
    names = {**names, **{i: names[i] + "'" for i in members(formula.over & outer)}}
    parts = [spelt(factor, names, outer | formula.over) for factor in formula.factors]
    for k, factor in enumerate(formula.factors[:-1]):
        parts[k] = parts[k] if isinstance(factor, Term) else f"[{parts[k]}]"
    return " ".join([f"sum_{{{listed(formula.over)}}}"] * bool(formula.over) + parts)


@dataclass
class Evaluation:
    """Gives formulas their values. `joint` returns counts or probabilities for some variables.

    A row with no data counts as zeros, so wherever one matters a distribution falls short of 1.
    """

    joint: Callable[[list[int]], Floats]
    counts: Sequence[int]
    queries: Queries

    def table(self, formula: Formula, states: Mapping[int, int]) -> Table:
        """Return the value of a formula, where some of its free variables have these states."""
        if isinstance(formula, Term):
            scope = [*members(formula.given), *members(formula.heads)]
            require_room([self.counts[i] for i in scope], "a term of the formula")
            counts = self.joint(scope)
            return Table(scope, ratio(counts, counts.sum(axis=-1, keepdims=True))).given(states)
        if isinstance(formula, Conditional):
            joint = self.distribution(formula.joint, states)
            total = joint.values.sum(axis=_axes(joint.scope, formula.heads), keepdims=True)
            return Table(joint.scope, ratio(joint.values, total)).given(states)
        states = {i: s for i, s in states.items() if not formula.over >> i & 1}
        scope = [i for i in members(formula.free) if i not in states]
        require_room([self.counts[i] for i in scope], "a sum in the formula")
        tables = [self.table(factor, states).factor() for factor in formula.factors]
        values, log_total = self.queries.joint(tables, [(i, self.counts[i]) for i in scope], {})
        return Table(scope, values * np.exp(log_total))

    def distribution(self, formula: Formula, states: Mapping[int, int]) -> Table:
        """Return the value over all states of the heads, with zeros wherever the data do not define it wholly."""
        scope, values = self.table(formula, {i: s for i, s in states.items() if not formula.heads >> i & 1})
        return Table(scope, values * (values.sum(axis=_axes(scope, formula.heads), keepdims=True) > 1 - _ROUNDING))


def _axes(scope: Sequence[int], nodes: int) -> tuple[int, ...]:
    return tuple(axis for axis, i in enumerate(scope) if nodes >> i & 1)

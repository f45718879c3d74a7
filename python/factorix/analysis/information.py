"""Mutual information: of each possible observation with a target, and along each arc.

I(T; X) = sum_t P(t) KL(P(X | t) || P(X)), so one run for each state of T ranks every X at once.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..arguments import Floats, abridged, whole_number
from ..engines import Variables
from ..errors import ImpossibleEvidence, InvalidInput, InvalidType
from ..graph import FactorGraph
from ..names import Evidence, Likelihood, Names
from .inquiry import Inquiry, Target
from .report import Provenance, Report

_NOISE = 1e-24  # nats; errors of 1e-13 in the marginals of independent variables give less than this


class Ranking(Report, dict[Hashable, float]):
    """A dictionary from each variable (or arc) to its value, best first.

    Attributes
    ----------
    unit : {"nats", "utility"}
    costs : dict or None
        With costs, the order is by nats for each unit of cost, or by utility less cost.
    method, exact, converged
        How the values were obtained.
    """

    def __init__(
        self,
        values: Mapping[Hashable, float],
        how: Provenance,
        title: str,
        *,
        unit: str = "nats",
        costs: Mapping[Hashable, float] | None = None,
        of_arcs: bool = False,
    ) -> None:
        if costs is not None and (unpriced := [key for key in values if key not in costs]):
            raise InvalidInput(f"no cost is given for the candidates {abridged(unpriced)}")
        Report.__init__(self, how)
        self.unit, self.costs = unit, None if costs is None else dict(costs)
        self._heading, self._of_arcs = title, of_arcs
        self.update(sorted(values.items(), key=lambda item: (-self._merit(*item), -item[1])))

    def _merit(self, key: Hashable, value: float) -> float:
        if self.costs is None:
            return value
        if self.unit == "utility":
            return value - self.costs[key]
        return value / self.costs[key] if self.costs[key] else math.inf if value else 0.0

    def _title(self) -> str:
        return self._heading

    def _columns(self, top: int | None) -> dict[str, Sequence[Any]]:
        keys: list[Any] = list(self)[:top]
        columns: dict[str, Sequence[Any]] = (
            {"from": [arc[0] for arc in keys], "to": [arc[1] for arc in keys]} if self._of_arcs else {"variable": keys}
        )
        columns["information" if self.unit == "nats" else "value"] = [self[key] for key in keys]
        if self.costs is not None:
            columns["cost"] = [self.costs[key] for key in keys]
            columns["per_cost" if self.unit == "nats" else "net"] = [self._merit(key, self[key]) for key in keys]
        return columns

    def plot(self, top: int = 15, *, ax: Any = None) -> Any:
        """Draw the best `top` as bars, on `ax` or else in a new figure, and return the axes."""
        keys: list[Any] = list(self)[: whole_number(top, "top", low=1)]
        labels = [f"{key[0]} → {key[1]}" for key in keys] if self._of_arcs else keys
        costed = "" if self.costs is None else ", for each unit of cost" if self.unit == "nats" else ", less the cost"
        merits = np.array([self._merit(key, self[key]) for key in keys])
        free = np.isinf(merits)  # these run to the edge of the plot
        merits[free] = 1.2 * merits[~free].max(initial=0) or 1.0
        labels = [f"{label} (free)" if is_free else label for label, is_free in zip(labels, free)]
        return self._bars(ax, labels, [merits], self._heading + costed)


def _divergences(weights: Floats, conditionals: Floats) -> Floats:
    """Return the part of I(T; X) that falls on each state of X, given P(t) and a row P(X | t) for each t."""
    marginal = weights @ conditionals
    ratio = np.divide(conditionals, marginal, out=np.ones_like(conditionals), where=marginal > 0)
    # r log r - (r - 1) is never negative, and is of the second order in r - 1, so rounding leaves no trace.
    terms: Floats = weights @ (marginal * (ratio * np.log(np.where(ratio > 0, ratio, 1)) - (ratio - 1)))
    return terms


def _nats(total: float) -> float:
    return total if total > _NOISE else 0.0


def _candidates(names: Names, candidates: Any, costs: Any) -> tuple[Any, dict[Hashable, float] | None]:
    """Return the variables to rank, or None for all, and the checked costs."""
    if costs is None:
        return candidates, None
    if not hasattr(costs, "items"):
        raise InvalidType(f"costs must map variables to numbers, not be {type(costs).__name__}")
    found: dict[Hashable, float] = {}
    for given, cost in costs.items():
        key = names.key(names.index(given))
        if key in found:
            raise InvalidInput(f"{key!r} has two costs")
        if not isinstance(cost, Real) or not 0 <= float(cost) < math.inf:
            raise InvalidInput(f"the cost of {key!r} must be a finite number that is not negative, not {cost!r}")
        found[key] = float(cost)
    return list(found) if candidates is None else candidates, found


def _information(inquiry: Inquiry, target: Target) -> tuple[int, str, Floats]:
    """Return the index of the target, how it is written, and its mutual information with each variable."""
    names = inquiry.names
    t, state, weights = inquiry.target(target, share=0.25)
    possible = np.flatnonzero(weights).tolist()
    conditionals = np.zeros((len(weights), names.offsets[-1]))
    weights = weights.copy()
    for done, s in enumerate(possible):
        try:
            given = inquiry.infer(1 / (len(possible) - done), also={names.var(t): names.states(t)[s]})
            conditionals[s] = given._core.marginals()
        except ImpossibleEvidence:  # an approximation gave it some weight
            weights[s] = 0
    if not weights.any():
        raise ImpossibleEvidence(f"the evidence is impossible with every state of {names.key(t)!r}")
    weights /= weights.sum()
    if state is not None:
        others = np.where(np.arange(len(weights)) == state, 0, weights)
        conditionals = np.stack([conditionals[state], others @ conditionals / (others.sum() or 1)])
        weights = np.array([weights[state], others.sum()])
    written = f"{names.key(t)}" + ("" if state is None else f" = {names.states(t)[state]}")
    return t, written, np.add.reduceat(_divergences(weights, conditionals), names.offsets[:-1])


def value_of_information(
    model: Any,
    target: Target | None = None,
    evidence: Evidence | None = None,
    *,
    likelihood: Likelihood | None = None,
    candidates: Variables | None = None,
    costs: Mapping[Any, float] | None = None,
    **options: Any,
) -> Ranking:
    """Rank the unobserved variables by what observing each would tell about a target.

    The value is the mutual information with the target given the evidence, in nats: by how much the observation is
    expected to lower the target's entropy. For an influence diagram it is the gain in expected utility.

    Parameters
    ----------
    target : variable or mapping
        With a state, as in ``{"Disease": "flu"}``, only whether the variable has that state counts. For an
        influence diagram, it is optionally the decision before which the observation is made.
    evidence, likelihood : mapping, optional
        As for `infer`.
    candidates : sequence, optional
        The only variables to rank. By default they are all that are unobserved or, with `costs`, all that have one.
    costs : mapping, optional
        What each observation costs. The order is then by nats for each unit of cost, or by utility less cost.
    **options
        `method` and its options, as for `infer`. `time_limit` covers the whole analysis.

    Examples
    --------
    >>> tables = {"Flu": [0.5, 0.5], "Cough": [[0.6, 0.4], [0.4, 0.6]], "Swab": [[1, 0], [0, 1]]}
    >>> net = fx.BayesianNetwork(tables, parents={"Cough": ["Flu"], "Swab": ["Flu"]})
    >>> {name: round(nats, 3) for name, nats in fx.value_of_information(net, "Flu").items()}
    {'Swab': 0.693, 'Cough': 0.02}
    """
    if hasattr(model, "_value_of_information"):  # an influence diagram
        wanted, priced = _candidates(model._names, candidates, costs)
        gains, exact = model._value_of_information(
            target, evidence, likelihood=likelihood, candidates=wanted, **options
        )
        how = Provenance(options.get("method", "auto"), exact)
        return Ranking(gains, how, "Gain in expected utility", unit="utility", costs=priced)
    inquiry = Inquiry(model, evidence, likelihood, options)
    if target is None:
        raise InvalidInput("give a target: the variable that the observations are to tell about")
    names = inquiry.names
    wanted, priced = _candidates(names, candidates, costs)
    indices = range(len(names)) if wanted is None else names.indices(wanted)
    t, written, nats = _information(inquiry, target)
    totals = nats.tolist()
    values = {names.keys[i]: _nats(totals[i]) for i in indices if i != t and i not in inquiry.observed}
    return Ranking(values, inquiry, f"Information about {written}, in nats", costs=priced)


def arc_information(
    model: FactorGraph, evidence: Evidence | None = None, *, likelihood: Likelihood | None = None, **options: Any
) -> Ranking:
    """Rank the arcs of a network, as (parent, child), by the mutual information of their ends, in nats.

    The edges of a `MarkovNetwork` are ranked likewise. The other parameters are those of `infer`.

    Examples
    --------
    >>> net = fx.BayesianNetwork({"A": [0.5, 0.5], "B": [[1, 0], [0, 1]]}, parents={"B": ["A"]})
    >>> round(fx.arc_information(net)["A", "B"], 3)
    0.693
    """
    inquiry = Inquiry(model, evidence, likelihood, options)
    if not hasattr(model, "edges"):
        raise InvalidType(f"only a BayesianNetwork or a MarkovNetwork has arcs or edges, not a {type(model).__name__}")
    result, arcs = inquiry.infer(), model.edges
    alike = defaultdict(list)
    for k, (a, b) in enumerate(arcs):
        joint = result.marginal(a, b).values
        alike[joint.shape].append((k, joint))
    nats = np.zeros(len(arcs))
    for group in alike.values():  # one pass for all the arcs of a shape
        places, joints = zip(*group)
        weights = np.sum(joints, axis=-1, keepdims=True)
        nats[list(places)] = _divergences(weights.swapaxes(1, 2), joints / np.where(weights > 0, weights, 1)).sum(
            axis=(1, 2)
        )
    values = dict(zip(arcs, map(_nats, nats.tolist())))
    return Ranking(values, inquiry, "Mutual information along each arc, in nats", of_arcs=True)

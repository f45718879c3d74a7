"""The mean and spread of a variable whose states are numbers or intervals."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..arguments import Floats, abridged, floats
from ..cells import real_number
from ..errors import InvalidInput, InvalidType
from ..graph import FactorGraph
from ..intervals import interval_ends
from ..labelled import aligned
from ..levels import are_levels
from ..names import Evidence, Likelihood, VarLike
from ..results import Result
from .inquiry import Inquiry
from .report import Report


class Moments(Report):
    """The mean and spread of one variable.

    Attributes
    ----------
    variable : name or label
    mean, variance, std : float
    method, exact, converged
        How the probabilities were obtained.
    """

    def __init__(self, how: Result, variable: Hashable, weights: Floats, low: Floats, high: Floats) -> None:
        super().__init__(how)
        middle = (low + high) / 2
        self.variable, self.mean = variable, float(weights @ middle)
        self.variance = float(weights @ ((middle - self.mean) ** 2 + (high - low) ** 2 / 12))
        self.std = math.sqrt(self.variance)
        self._binned = bool((low < high).any())

    def _title(self) -> str:
        return "Mean and standard deviation" + (", taking each interval as evenly filled" if self._binned else "")

    def _columns(self, top: int | None) -> dict[str, Sequence[Any]]:
        return {"variable": [self.variable], "mean": [self.mean], "std": [self.std]}


def ends_of(states: Sequence[Any]) -> list[tuple[float, float]]:
    """Return the lowest and highest number that each state stands for, or nothing if some state stands for none."""
    if are_levels(states):
        return [(level.low, level.high) for level in states]
    numbers = [float(state) if isinstance(state, bool | np.bool_) else real_number(state) for state in states]
    points = [(number, number) for number in numbers if number is not None and math.isfinite(number)]
    return points if len(points) == len(states) else interval_ends(states)


def moments(
    model: FactorGraph | Result,
    var: VarLike,
    evidence: Evidence | None = None,
    *,
    likelihood: Likelihood | None = None,
    values: Any = None,
    limits: tuple[float, float] | None = None,
    **options: Any,
) -> Moments:
    """Return the posterior mean, variance and standard deviation of a variable whose states are numbers or intervals.

    Within an interval, all values count as equally likely.

    Parameters
    ----------
    model : FactorGraph or Result
    evidence, likelihood : mapping, optional
        As for `infer`.
    values : mapping or sequence, optional
        The number that each state stands for, in place of what its name says.
    limits : pair of floats, optional
        Where intervals such as ``<20`` and ``>=65`` end. Without that, they have no mean.
    **options
        `method` and its options, as for `infer`.

    Examples
    --------
    >>> net = fx.BayesianNetwork({"Age": {"<20": 0.25, "20..60": 0.5, ">=60": 0.25}})
    >>> fx.moments(net, "Age", limits=(0, 100)).mean
    42.5
    """
    if not isinstance(model, Result):
        inquiry = Inquiry(model, evidence, likelihood, options)
        model = inquiry.infer(query=inquiry.names.index(var))
    elif evidence is not None or likelihood is not None or options:
        raise InvalidType("a result has its evidence and options already; give the model instead")
    names = model._names
    key, states = names.key(i := names.index(var)), names.states(i)
    if values is not None:
        points = aligned(values, [key], [states], f"the values of {key!r}")
        if points.shape != (len(states),) or not np.isfinite(points).all():
            raise InvalidInput(f"the values of {key!r} must be a finite number for each of its {len(states)} states")
        ends = np.column_stack([points, points])
    elif not (ends := np.array(ends_of(states))).size:
        raise InvalidInput(f"the states of {key!r} are not numbers or intervals: {abridged(states)}; give `values`")
    if limits is not None:
        outer, inner = floats(limits, "limits"), ends[np.isfinite(ends)]
        closed = np.where(np.isinf(ends), outer, ends) if outer.shape == (2,) else np.array([[np.nan, np.nan]])
        if not np.isfinite(closed).all() or (closed[:, 0] > closed[:, 1]).any():
            around = f", around {inner.min():g} to {inner.max():g}" if inner.size else ""
            raise InvalidInput(f"limits must be the lowest and the highest value of {key!r}{around}, not {limits!r}")
        ends = closed
    weights = model.marginal(names.var(i)).values
    if unbounded := [state for state, each, p in zip(states, ends, weights) if p > 0 and np.isinf(each).any()]:
        raise InvalidInput(f"{key!r} has no mean while {abridged(unbounded)} has no end; give limits=(lowest, highest)")
    return Moments(model, key, weights[weights > 0], *ends[weights > 0].T)

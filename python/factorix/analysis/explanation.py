"""Why a posterior is what it is: each finding's Shapley share of it, and the conflict among the findings.

The share of finding i is the mean, over all orders of the findings, of v(those before i, and i) - v(those before i),
where v is the log odds of the target (L. S. Shapley, "A value for n-person games", 1953). The conflict is
log(P(e_1) ... P(e_n) / P(e)) (F. V. Jensen and others, "Analysis in HUGIN of data conflict", UAI 1990).
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Floats, whole_number
from ..errors import OutOfTime
from ..graph import FactorGraph
from ..names import Evidence, Likelihood
from .coalitions import Coalitions
from .inquiry import Inquiry, Target
from .report import Report

_MOST_EXACT = 20  # findings; the table of their subsets takes 16 MB, and doubles with each one more
_ORDERS = 200  # which puts the standard error at about a hundredth of the largest share
_BATCH_CELLS = 1 << 22  # findings times rows, which bounds the memory of a batch


class _Shares(NamedTuple):
    """The shares and their standard errors; and the log odds given no finding and given all."""

    shares: Floats
    errors: Floats
    ends: Floats
    scale: str
    orders: int = 0


class Explanation(Report):
    """How far each finding moved the target.

    Attributes
    ----------
    target : dict
        The variable and its state.
    shares : dict
        Each finding's share by its variable's name, largest first in size. They sum to the whole change from `prior`
        to `posterior`, on `scale`.
    scale : {"log odds", "probability"}
        It is the probability only where the findings make the target certain or impossible.
    errors : dict
        The standard error that sampling leaves in each share, which is 0 where all subsets were used.
    samples : int
        How many random orders were used, or 0.
    prior, posterior : float
        The probability of the target given no finding, and given all.
    conflict : float or None
        Above 0, the findings are rarer together than if they were independent, so one may be wrong, or the case
        outside the model. It is None under a method that gives no log Z.
    method, exact, converged
        How the shares were obtained. Sampled ones are not exact.
    """

    def __init__(self, inquiry: Inquiry, target: int, state: int, found: _Shares, conflict: float | None) -> None:
        super().__init__(inquiry)
        names = inquiry.names
        self.exact &= not found.orders
        self.target = {names.key(target): names.states(target)[state]}
        self.scale, self.samples, self.conflict = found.scale, found.orders, conflict
        self.prior, self.posterior = _probability(found.ends).tolist()
        indices = list(dict.fromkeys([*inquiry.observed, *(i for i, _ in inquiry.soft)]))
        order = np.argsort(-np.abs(found.shares), kind="stable").tolist()
        self.shares: dict[Hashable, float] = {names.key(indices[k]): found.shares.item(k) for k in order}
        self.errors: dict[Hashable, float] = {names.key(indices[k]): found.errors.item(k) for k in order}
        self._states = {names.key(i): names.states(i)[s] for i, s in inquiry.observed.items()}

    def _event(self) -> str:
        return "".join(f"{key} = {state}" for key, state in self.target.items())

    def _title(self) -> str:
        why = ", since the findings leave no doubt" if self.scale == "probability" else ""
        conflict = "" if self.conflict is None else f"; conflict {round(self.conflict, 12) + 0.0:.3g}"
        change = f"P({self._event()}) went from {self.prior:.4g} to {self.posterior:.4g}"
        return f"{change}{conflict}. Shares of the {self.scale}{why}"

    def _quality(self) -> str:
        return super()._quality() + (f", from {self.samples} random orders" if self.samples else "")

    def _columns(self, top: int | None) -> dict[str, Sequence[Any]]:
        keys = list(self.shares)[:top]
        columns: dict[str, Sequence[Any]] = {
            "variable": keys,
            "state": [self._states.get(key, "(soft)") for key in keys],
            "share": [self.shares[key] for key in keys],
        }
        return columns | ({"error": [self.errors[key] for key in keys]} if self.samples else {})

    def plot(self, top: int = 15, *, ax: Any = None) -> Any:
        """Draw the largest `top` shares as bars, on `ax` or else in a new figure, and return the axes."""
        columns = self._columns(whole_number(top, "top", low=1))
        labels = [f"{key} = {state}" for key, state in zip(columns["variable"], columns["state"])]
        whiskers: dict[str, Any] = {"xerr": columns["error"]} if self.samples else {}
        return self._bars(ax, labels, [columns["share"]], f"Share of the {self.scale} of {self._event()}", **whiskers)


def _probability(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))


def _on_scale(log_odds: Floats) -> tuple[Floats, str]:
    return (log_odds, "log odds") if np.isfinite(log_odds).all() else (_probability(log_odds), "probability")


def _from_every_subset(log_odds: Floats, n: int) -> _Shares:
    """Return the shares, given the log odds of all 2**n subsets, in time proportional to their number."""
    values, scale = _on_scale(log_odds)
    values = values - values[0]
    sizes = np.zeros(1, np.int8)
    for _ in range(n):
        sizes = np.concatenate([sizes, sizes + 1])
    # The chance that a given set of k others comes just before a finding. It is 0 for k = n, and for k = -1.
    chance = np.array([1 / (n * math.comb(n - 1, k)) for k in range(n)] + [0.0])
    without = chance[sizes] @ values
    terms, shares = (chance + np.roll(chance, 1))[sizes] * values, np.zeros(n)
    for i in range(n):
        absent, present = terms.reshape(2, -1)
        shares[i], terms = present.sum() - without, absent + present
    return _Shares(shares, np.zeros(n), log_odds[[0, -1]], scale)


def _from_random_orders(coalitions: Coalitions, orders: int, seed: int, timed: bool) -> _Shares:
    """Return estimated shares. Each order is also used backwards, which cancels all interactions between pairs."""
    n, random = len(coalitions.findings), np.random.default_rng(seed)
    ends = coalitions.log_odds(np.repeat([[False], [True]], n, axis=1), share=0.2)
    pairs, most = (orders + 1) // 2, max(1, _BATCH_CELLS // (2 * n * n))
    places, paths, done = [], [], 0
    while done < pairs:
        count = min(most, pairs - done, max(done, 2) if timed else pairs)  # a late batch must not lose everything
        forwards = random.permuted(np.tile(np.arange(n), (count, 1)), axis=1)
        place = np.stack([forwards, n - 1 - forwards], axis=1)
        try:
            subsets = place[:, :, None, :] < np.arange(1, n)[:, None]
            paths.append(coalitions.log_odds(subsets.reshape(-1, n)).reshape(count, 2, n - 1))
        except OutOfTime:
            if done < 2:
                raise
            break
        places.append(place)
        done += count
    padded = np.pad(np.concatenate(paths), [(0, 0), (0, 0), (1, 1)], constant_values=ends)
    values, scale = _on_scale(padded)
    draws = np.take_along_axis(np.diff(values), np.concatenate(places), axis=2).mean(axis=1)
    return _Shares(draws.mean(axis=0), draws.std(axis=0, ddof=1) / math.sqrt(done), ends, scale, 2 * done)


def _conflict(logs: Floats) -> float:
    """Return the conflict, given log P of no finding, of each alone, and of all, up to one constant."""
    return float((logs[1:-1] - logs[0]).sum() - (logs[-1] - logs[0]))


def explain(
    model: FactorGraph,
    target: Target,
    evidence: Evidence | None = None,
    *,
    likelihood: Likelihood | None = None,
    samples: int | None = None,
    **options: Any,
) -> Explanation:
    """Share out among the findings the change that they make to the log odds of a target.

    Up to 20 findings get their exact Shapley values, where inference is exact. Otherwise the values are estimated
    from random orders of the findings, and each has a standard error.

    Parameters
    ----------
    target : mapping or variable
        A variable and its state, as in ``{"Disease": "flu"}``. A variable alone stands for its likeliest state.
    evidence, likelihood : mapping, optional
        The findings, as for `infer`.
    samples : int, optional
        Use this many random orders, however few the findings are. By default there are 200, where any are needed.
    **options
        `method` and its options, as for `infer`. `time_limit` covers the whole analysis, and may cut the orders short.

    Examples
    --------
    >>> tables = {"Flu": [0.5, 0.5], "Cough": [[0.8, 0.2], [0.2, 0.8]], "Fever": [[0.9, 0.1], [0.3, 0.7]]}
    >>> net = fx.BayesianNetwork(tables, parents={"Cough": ["Flu"], "Fever": ["Flu"]})
    >>> why = fx.explain(net, {"Flu": 1}, {"Cough": 1, "Fever": 0})
    >>> {name: round(share, 3) for name, share in why.shares.items()}, why.conflict > 0
    ({'Cough': 1.386, 'Fever': -1.099}, True)
    """
    inquiry = Inquiry(model, evidence, likelihood, options)
    orders = _ORDERS if samples is None else whole_number(samples, "samples", low=4)
    t, state, posterior = inquiry.target(target, share=0.1)
    state = int(posterior.argmax()) if state is None else state
    coalitions = Coalitions(inquiry, t, state)
    n = len(coalitions.findings)
    table = coalitions.every_subset() if samples is None and inquiry.exact and n <= _MOST_EXACT else None
    if table is not None:
        alone = table[:, [0, *(1 << k for k in range(n)), -1]].sum(axis=0)
        with np.errstate(divide="ignore"):
            found = _from_every_subset(np.log(table[1]) - np.log(table[0]), n)
        return Explanation(inquiry, t, state, found, _conflict(np.log(alone)))
    logs = coalitions.log_probabilities(np.vstack([np.zeros(n, bool), np.eye(n, dtype=bool), np.ones(n, bool)]), 0.2)
    if n < 2 or (samples is None and 2**n <= orders * n):
        subsets = (np.arange(2**n)[:, None] >> np.arange(n)[::-1] & 1).astype(bool)
        found = _from_every_subset(coalitions.log_odds(subsets, share=0.9), n)
    else:
        found = _from_random_orders(coalitions, orders, options.get("seed") or 0, inquiry.timed)
    return Explanation(inquiry, t, state, found, None if logs is None else _conflict(logs))

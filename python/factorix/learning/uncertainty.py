"""What a fitted network's tables rest on, and how far that lets a posterior be trusted."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .. import _core
from ..arguments import Floats, Integers, whole_number
from ..engines import Engine
from ..errors import InvalidInput, Unsupported
from ..factor import Factor
from ..frames import index_of, pandas
from ..markup import table_html
from ..models import BayesianNetwork
from ..names import Evidence, Likelihood, VarLike
from . import tables
from .request import Request
from .rows import EStep

_LEAST_LOG = -200  # of a drawn entry, so that rounding cannot make the evidence impossible
_BURN_IN = 0.1  # further draws that a chain discards, as a share of those kept


@dataclass(frozen=True, eq=False)
class CredibleInterval:
    """The range in which each state's probability lies. ``interval[state]`` is its (low, high).

    Attributes
    ----------
    variable, states
    estimate, low, high : ndarray
        For each state: its probability under the fitted tables, and the ends of its interval.
    level : float
    exact : bool
        Whether every run of inference was. The ends are always estimates, from random draws of the tables.
    """

    variable: Hashable
    states: list[Hashable]
    estimate: Floats
    low: Floats
    high: Floats
    level: float
    exact: bool

    def __getitem__(self, state: Hashable) -> tuple[float, float]:
        return dict(zip(self.states, zip(self.low.tolist(), self.high.tolist())))[state]

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each state."""
        columns = {"estimate": self.estimate, "low": self.low, "high": self.high}
        return pandas().DataFrame(columns, index_of(self.states, self.variable))

    def _cells(self) -> tuple[str, list[list[str]]]:
        rows = zip(self.states, self.estimate, self.low, self.high)
        caption = f"{100 * self.level:g}% credible intervals of {self.variable}{'' if self.exact else ' (approximate)'}"
        return caption, [[str(state), *(f"{p:.3g}" for p in figures)] for state, *figures in rows]

    def __repr__(self) -> str:
        caption, rows = self._cells()
        return "\n".join([caption, *("{}: {} ({} to {})".format(*row) for row in rows)])

    def _repr_html_(self) -> str:
        caption, rows = self._cells()
        return table_html(caption, ["state", "estimate", "low", "high"], rows, 0)


class Posterior:
    """The distribution of a fitted network's tables: each row is Dirichlet, by its counts plus pseudo-counts."""

    def __init__(self, network: Any, request: Request, statistics: _core.Statistics) -> None:
        if not isinstance(network, BayesianNetwork) or request.em is not None:
            raise Unsupported("counts and intervals are for a BayesianNetwork, fitted without an .em file")
        self._network, self._request, self._statistics = network, request, statistics
        self._counts, learner = statistics.counts, _core.Learner(network._core, "auto", [])
        self._first = [learner.first_count(f) for f in range(len(network._names))]

    def counts(self, key: VarLike) -> Factor:
        """Return the counts of a variable's table."""
        table, first = self._network.cpd(key).copy(), self._first[self._network._names.index(key)]
        if table.kind != "dense":
            raise Unsupported(f"{key!r} is a {table.kind} node, so it has no table of counts")
        table.flat[:] = self._counts[first : first + table.flat.size]
        return table

    def interval(
        self,
        key: VarLike,
        evidence: Evidence | None,
        likelihood: Likelihood | None,
        level: float,
        draws: int,
        seed: int,
        e_step: EStep | None,
    ) -> CredibleInterval:
        """Return the quantiles of a posterior over draws of the tables."""
        if not isinstance(level, Real) or not 0 < level < 1:
            raise InvalidInput(f"level must be between 0 and 1, such as 0.95, not {level!r}")
        draws, rng = whole_number(draws, "draws", low=10), np.random.default_rng(whole_number(seed, "seed", low=0))
        network, names, complete = self._network.copy(), self._network._names, self._statistics.complete
        if not complete and (other := [k for k in names.keys if network.cpd(k).kind != "dense"]):
            raise Unsupported(f"after EM, an interval needs a table for every variable, but {other[0]!r} has none")
        if not complete and e_step is None:
            raise Unsupported(
                "with missing cells an interval needs the rows, which a fit does not keep once it is pickled or "
                "updated, or if they did not fit in memory"
            )
        var, engine = names.var(i := names.index(key)), Engine(network)
        estimate = engine.infer(evidence, likelihood=likelihood, query=[var])
        mentioned = [i, *(j for j, _ in names.observed(evidence)), *(j for j, _ in names.likelihoods(likelihood))]
        relevant = set(_core.ancestors(network._core, mentioned).tolist() if complete else range(len(names)))
        groups = [group for group in self._groups() if relevant.intersection(group[0])]
        alike: dict[tuple[int, ...], list[Any]] = {}  # tables with as many copies and states are drawn together
        for _, places, pseudo_counts in groups:
            alike.setdefault(places.shape[::2], []).append((places, pseudo_counts))
        blocks = [[np.concatenate(parts, axis=-2) for parts in zip(*each)] for each in alike.values()]
        numbers, counts, exact = np.zeros(len(self._counts)), self._counts, estimate.exact and self._statistics.exact
        views = {f: network.factors[f].flat for f in range(len(names)) if network.factors[f].kind == "dense"}
        for f, view in views.items():
            numbers[self._first[f] : self._first[f] + view.size] = view
        copies = [(views[f], numbers[self._first[f] :][: views[f].size]) for factors, _, _ in groups for f in factors]
        found = []
        for _ in range(draws if complete else draws + int(_BURN_IN * draws)):
            for places, pseudo_counts in blocks:
                numbers[places] = _dirichlet(counts[places].sum(0) + pseudo_counts, rng)
            for view, entries in copies:
                view[:] = entries
            result = engine.infer(evidence, likelihood=likelihood, query=[var])
            found.append(result.marginal(var).values)
            exact &= result.exact
            counts = counts if complete or e_step is None else e_step(numbers).counts
        drawn = np.array(found[-draws:])
        low, high = np.quantile(drawn if complete else _widened(drawn), [(1 - level) / 2, (1 + level) / 2], axis=0)
        states = list(names.states(i))
        return CredibleInterval(names.key(i), states, estimate.marginal(var).values, low, high, float(level), exact)

    def _groups(self) -> list[tuple[list[int], Integers, Floats]]:
        """Return each table that was learnt: its factors, its places in each copy, and its pseudo-counts."""
        network, request, core = self._network, self._request, self._network._core
        ties = tables.ties(network, request.tied, request.priors)
        taken = {core.table_id(f) for f in tables.factor_indices(network, request.fixed)}
        taken |= {core.table_id(f) for uses, _ in ties for f, _ in uses}
        sharing: dict[int, list[int]] = {}
        for f in range(core.num_factors):
            sharing.setdefault(core.table_id(f), []).append(f)
        free = [f for table, (f, *_) in sharing.items() if table not in taken and core.kind(f) == "dense"]
        ties += [([(f, core.given_scope(f)[::-1])], []) for f in free]
        each, spread = request.pseudo_counts
        groups = []
        for uses, given in ties:
            copies = {core.table_id(f): self._places(f, axes) for f, axes in uses}
            places = np.array(list(copies.values()))
            shape = places.shape[1:]
            pseudo = np.reshape(given, shape) if given else np.full(shape, each + spread / places[0].size)
            # With no prior, a state that was never seen would be certainly impossible. Perks's prior is one case a row.
            pseudo[pseudo.sum(1) == 0] = 1 / places.shape[2]
            groups.append(([f for table in copies for f in sharing[table]], places, pseudo))
        return groups

    def _places(self, f: int, axes: list[int]) -> Integers:
        """Return where each entry of a table is among the counts, in a row for each joint state of the parents."""
        scope, states = self._network._core.scope(f), self._network._names.counts
        stored = np.arange(states[scope].prod()).reshape(states[scope], order="F")
        return self._first[f] + stored.transpose([scope.index(i) for i in axes[::-1]]).reshape(-1, states[f])


def _dirichlet(weights: Floats, rng: np.random.Generator) -> Floats:
    """Draw each row. Gamma(a) is Gamma(a + 1) exp(-Exponential / a), whose logarithm holds however small a is."""
    with np.errstate(divide="ignore", over="ignore"):
        logs = np.log(rng.standard_gamma(weights + 1)) - rng.standard_exponential(weights.shape) / weights
    rows: Floats = np.exp(np.maximum(logs - logs.max(1, keepdims=True), _LEAST_LOG)) * (weights > 0)
    rows /= rows.sum(1, keepdims=True)
    return rows


def _widened(chain: Floats) -> Floats:
    """Return a chain of probabilities with the spread that it would have if the missing cells were drawn too.

    Each step draws the tables from the counts that are expected under the last ones. If a share J of the information
    is missing and V is the variance given complete rows, the chain has variance V / (1 - J^2) and autocorrelation J,
    while the posterior has variance V / (1 - J). The log odds are stretched to match, so that all stay probabilities.
    """
    inside = chain.clip(np.exp(_LEAST_LOG), 1 - np.finfo(float).eps)
    odds = np.log(inside / (1 - inside))
    apart = odds - odds.mean(0)
    correlation = (apart[1:] * apart[:-1]).sum(0) / np.maximum((apart**2).sum(0), np.finfo(float).tiny)
    stretched = odds.mean(0) + apart * np.sqrt(1 + correlation.clip(0, 1))
    return np.where(np.ptp(chain, axis=0) > 0, 1 / (1 + np.exp(-stretched)), chain)


def experienced(network: Any, experience: Any, fixed: Any) -> dict[Hashable, Floats]:
    """Return the pseudo-counts that make each row of a network's tables weigh as much as so many cases."""
    if not isinstance(network, BayesianNetwork):
        raise InvalidInput("experience weighs the tables of a given BayesianNetwork; anything else takes a prior")
    names, table_id, priors = network._names, network._core.table_id, {}
    done = {table_id(f) for f in tables.factor_indices(network, fixed)}
    by_variable = isinstance(experience, Mapping) or hasattr(experience, "items")
    for key, cases in experience.items() if by_variable else ((key, experience) for key in names.keys):
        if not isinstance(cases, Real) or not 0 <= float(cases) < np.inf:
            raise InvalidInput(f"the experience of {key!r} must be a number of cases, 0 or more, not {cases!r:.60}")
        table, f = network.cpd(key), names.index(key)
        if table_id(f) in done or not (table.kind == "dense" or table.kind.startswith("noisy")):
            continue
        if table.kind != "dense":
            raise Unsupported(f"{key!r} is a {table.kind} node, which has no table to weigh; list it in fixed")
        done.add(table_id(f))
        priors[names.key(f)] = float(cases) * table.values
    return priors

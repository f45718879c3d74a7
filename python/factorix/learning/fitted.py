"""A fitted model with the account of its fit, which can go on with further rows."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from .. import _core
from ..arguments import Floats
from ..data import Coding, Missing, TableFile
from ..errors import InvalidInput, Unsupported
from ..factor import Factor
from ..graph import FactorGraph
from ..models import BayesianNetwork
from ..names import Evidence, Likelihood, VarLike
from ..progress import ProgressLike
from .deadline import Deadline
from .request import Request
from .rows import EStep, Source
from .sequences import SequenceModel, Unrolled
from .uncertainty import CredibleInterval, Posterior

Model = TypeVar("Model")


@dataclass(frozen=True, eq=False)
class Fit(Generic[Model]):
    """A fitted model, and how it was obtained.

    Attributes
    ----------
    model
        Of the class that was given, which is itself unchanged.
    method : str
        "counting", "em", "likelihood" or "pseudo-likelihood".
    exact : bool
        Whether every E-step was.
    converged, interrupted : bool
    iterations : int
        Of the best start.
    rows : float
        The sum of the rows' weights.
    feature_weights : dict
        The weight of each of a Markov network's `features`.
    table_rows, unseen_rows : int
        How many rows of conditional tables were fitted, and how many of them had no data. Without a prior, those are
        as they were given.
    new_zeros : int
        How many entries were positive and are now zero. A case that needs one is impossible; a prior prevents that.
    """

    model: Model
    method: str
    exact: bool
    converged: bool
    interrupted: bool
    iterations: int
    rows: float
    feature_weights: dict[Hashable, float]
    _traces: tuple[list[float], list[float]]
    _statistics: _core.Statistics
    _request: Request
    table_rows: int = 0
    unseen_rows: int = 0
    new_zeros: int = 0
    _e_step: EStep | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_e_step", "_posterior")}

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self.model, self._request, self._statistics)

    def counts(self, key: VarLike) -> Factor:
        """Return how many rows each entry of a variable's table rests on, without the prior.

        It has the shape of the table. Where cells are missing, the counts are the expected ones.
        """
        return self._posterior.counts(key)

    def interval(
        self,
        key: VarLike,
        evidence: Evidence | None = None,
        *,
        likelihood: Likelihood | None = None,
        level: float = 0.95,
        draws: int = 2000,
        seed: int = 0,
    ) -> CredibleInterval:
        """Return a credible interval for each state's probability given some evidence, with equal tails.

        It reflects how few rows the tables rest on, and takes the arcs as right. It comes from `draws` random sets of
        tables, each of which costs one run of inference and, if cells were missing, one pass over those rows.

        Examples
        --------
        >>> fit = fx.fit([], {"coin": ["heads"] * 7 + ["tails"] * 3}, prior=1)
        >>> low, high = fit.interval("coin")["heads"]
        >>> round(low, 1), round(high, 1)
        (0.4, 0.9)
        """
        return self._posterior.interval(key, evidence, likelihood, level, draws, seed, self._e_step)

    @property
    def log_likelihood(self) -> Floats:
        """The log likelihood of all the rows after each iteration; their log pseudo-likelihood if that was fitted."""
        return self._trace(0)

    @property
    def objective(self) -> Floats:
        """What the fit maximises, after each iteration: `log_likelihood` plus the log prior, or less the penalty."""
        return self._trace(1)

    def _trace(self, which: int) -> Floats:
        if not self._traces[which]:
            raise Unsupported(f"method '{self._request.method}' gives no likelihood; 'jtree' and 'bp' do")
        return np.array(self._traces[which])

    def update(
        self,
        data: Any,
        *,
        weights: Any = None,
        lengths: Any = None,
        coding: Coding = None,
        missing: Missing = None,
        progress: ProgressLike = False,
    ) -> Fit[Model]:
        """Return the fit to the earlier rows and these, without reading the earlier ones again.

        That is exact if the earlier rows were complete. Otherwise they keep the expected counts that they last had.
        """
        if self.method == "pseudo-likelihood":
            raise Unsupported("pseudo-likelihood has no sufficient statistics; fit all the rows together")
        start = self._request.base if self._request.features else self.model
        deadline = Deadline(self._request.options.get("time_limit"))
        rows = rows_for(start, data, self._request.method, lengths, weights, coding, missing)
        return run_fit(self._request.resumed(), start, rows, deadline, progress, self._statistics)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "interrupted" if self.interrupted else "not converged"
        score = f", log likelihood {self._traces[0][-1]:.10g}" if self._traces[0] else ""
        notes = f"; {self.unseen_rows} of {self.table_rows} table rows had no data" if self.unseen_rows else ""
        notes += f"; {self.new_zeros} entries became zero" if self.new_zeros else ""
        how = f"{state} after {self.iterations} iterations{score}{notes}"
        return f"<Fit by {self.method} to {self.rows:.12g} rows: {how}>"


def run_fit(
    request: Request,
    model: Any,
    rows: Source | Unrolled,
    deadline: Deadline,
    progress: ProgressLike,
    earlier: _core.Statistics | None = None,
) -> Fit[Any]:
    """Return the fit that is asked for, to these rows and any `earlier` ones."""
    fitted, best, interrupted, e_step = request.run(model, rows, deadline, progress, earlier)
    statistics = best.statistics
    if isinstance(fitted, BayesianNetwork):
        vars(fitted).pop("_unseen", None)
        vars(fitted).pop("_invented", None)
        fitted._is_fitted = True
        if unseen := [i for i, seen in enumerate(statistics.observed[: len(fitted._names)]) if not seen]:
            fitted._unseen = unseen
    if request.em is None and isinstance(model, FactorGraph) and not model._core.is_network:
        method = "pseudo-likelihood" if request.is_pseudo else "likelihood"
    else:
        method = "counting" if statistics.complete and request.em is None else "em"
    return Fit(
        fitted,
        method,
        statistics.exact,
        best.converged and not interrupted,
        interrupted,
        best.iterations,
        statistics.weight,
        dict(zip(request.features, best.weights)),
        (best.log_likelihood, best.objective),
        statistics,
        request,
        *best.coverage,
        e_step if isinstance(e_step, _core.TrainingSet) and not statistics.complete else None,
    )


def rows_for(
    model: Any, data: Any, method: str, lengths: Any, weights: Any, coding: Coding, missing: Missing
) -> Source | Unrolled:
    """Return the data as the rows or the sequences that this kind of model is fitted to."""
    if isinstance(model, SequenceModel):
        return Unrolled(model, data, method, lengths, weights, coding, missing)
    if lengths is not None:
        raise InvalidInput("lengths are for the sequences of a chain, a hidden Markov model or a dynamic network")
    source = Source(data, weights, coding, missing)
    if isinstance(model, FactorGraph) and isinstance(source.data, TableFile):
        source.data = source.data.expecting(model._names)
    return source

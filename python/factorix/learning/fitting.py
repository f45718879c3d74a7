"""Fitting a model's tables to data."""

from __future__ import annotations

import inspect
import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar, overload

import numpy as np

from .. import _core
from ..arguments import Floats
from ..data import Coding, Missing, TableFile
from ..data.bins import Bins
from ..data.states import StateRules, States
from ..errors import InvalidInput, InvalidType, Unsupported
from ..factor import Factor
from ..formats import load
from ..graph import FactorGraph
from ..labelled import is_frame, is_pandas
from ..models import BayesianNetwork
from ..models.baum_welch import EmissionFit, NumericHMM
from ..names import Evidence, Likelihood, VarLike
from ..progress import ProgressLike
from .deadline import Deadline
from .request import Request, limits_of
from .rows import EStep, Source
from .sequences import SequenceModel, Unrolled
from .uncertainty import CredibleInterval, Posterior, experienced
from .variables import network_over

Model = TypeVar("Model")
Numeric = TypeVar("Numeric", bound=NumericHMM)
_Request = Request  # the name under which the first release stored it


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
        rows = _rows_for(start, data, self._request.method, lengths, weights, coding, missing)
        return _fitted(self._request.resumed(), start, rows, deadline, progress, self._statistics)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "interrupted" if self.interrupted else "not converged"
        score = f", log likelihood {self._traces[0][-1]:.10g}" if self._traces[0] else ""
        notes = f"; {self.unseen_rows} of {self.table_rows} table rows had no data" if self.unseen_rows else ""
        notes += f"; {self.new_zeros} entries became zero" if self.new_zeros else ""
        how = f"{state} after {self.iterations} iterations{score}{notes}"
        return f"<Fit by {self.method} to {self.rows:.12g} rows: {how}>"


@overload
def fit(model: Numeric, data: Any, **options: Any) -> EmissionFit[Numeric]: ...
@overload
def fit(model: str | os.PathLike[str], data: Any, **options: Any) -> Fit[Any]: ...
@overload
def fit(model: Iterable[Any], data: Any, **options: Any) -> Fit[BayesianNetwork]: ...
@overload
def fit(model: Model, data: Any, **options: Any) -> Fit[Model]: ...
def fit(
    model: Any,
    data: Any,
    *,
    weights: Any = None,
    lengths: Any = None,
    prior: float | Mapping[Any, Any] | None = None,
    experience: float | Mapping[Any, float] | None = None,
    fixed: Any = (),
    tied: Iterable[Any] = (),
    features: Mapping[Hashable, Mapping[int, Any]] | None = None,
    em: str | os.PathLike[str] | None = None,
    method: str = "auto",
    states: States = None,
    bins: Bins = None,
    max_states: int | None = None,
    coding: Coding = None,
    missing: Missing = None,
    progress: ProgressLike = False,
    **options: Any,
) -> Any:
    """Fit a model's tables to data: by counting where the rows are complete, and by EM where they are not.

    Ctrl-C ends the fit with a warning and returns the best model so far.

    Parameters
    ----------
    model : model, arcs or path
        A `BayesianNetwork`, `MarkovChain`, `HiddenMarkovModel` or `DynamicBayesianNetwork`; any other `FactorGraph`,
        which is fitted as a Markov network; or the arcs of a network over the columns of `data`, as (parent, child)
        pairs, a networkx graph or a frame. A model with Gaussian or Poisson emissions is passed to its own `fit`.
        A model's file may have arcs and no numbers.
    data : DataFrame, Arrow stream, array, mapping of columns, path or Dask DataFrame
        One case a row. A variable with no column is hidden. A file is read in chunks. For a chain or a hidden Markov
        model, sequences; for a dynamic network, a table for each sequence, with a row for each step.
    weights : array_like or column, optional
        How many times each row, or sequence, counts.
    lengths : array_like or column, optional
        Those of the sequences, if `data` holds them end to end; or the column that says which one each row is of.
    prior : float or mapping, optional
        A pseudo-count for every entry, or those of some variables' tables: labelled, or arrays that broadcast.
    experience : float or mapping, optional
        In place of a prior: how many cases each row of the given network's tables is worth, for all variables or for
        some by name. The fit then blends those tables with the data.
    fixed : list, optional
        The tables to leave as they are: variables of a network; "initial", "transition" or "emission"; or else
        positions of factors.
    tied : list, optional
        Groups of tables to keep equal. A group is a list, or a mapping from each member to the order of its parents
        (of its variables, in a Markov network).
    features : mapping, optional
        Log-linear features of a Markov network, by name. Each maps positions of factors to arrays of their shape, and
        gets one weight w, which multiplies those factors by ``exp(w * array)``. Nothing else is then fitted.
    em : path, optional
        One of libDAI's .em files. The fit then has libDAI's update, start, trace and stopping rule.
    method : str
        The engine of the E-step or the gradient, such as ``"bp[damping=0.2]"``. By default it is exact where it can be.
    states : mapping, optional
        With arcs for a model: the states of any variables. Others take those of their columns.
    bins : int, str or mapping, optional
        With arcs: how to cut each column of measurements, or some columns by name. 4 is four bins of equal counts;
        there are also "width:4", "kmeans:4", "mdl:CLASS" and, by name, a list of cut points.
    max_states : int, optional
        With arcs: the most values that a column may have. By default, measurements and identifiers are refused.
    coding : {"states", "positions"}, optional
        What the numbers of an array are, where they could be either.
    missing : list or mapping, optional
        The markers of missing values, for all columns or by column, in place of the usual ones.
    progress : bool or callable

    Other Parameters
    ----------------
    equivalent_sample_size : float
        The weight of BDeu's prior, spread evenly over the entries of each table as pseudo-counts. Also `bdeu`.
    max_iter : int
        500 for EM, and 2000 for a Markov network.
    tol : float
        EM stops at a relative change of 1e-8 in its objective, a Markov network at a gradient of 1e-6 a row.
    restarts : int
        Further starts of EM, from random tables with the given zeros. By default none, or 4 if the given tables had
        to be disturbed for a hidden variable.
    start : {"auto", "given", "random"}
        "auto" is the given tables, disturbed only if they hide a hidden variable's states or rule out a row.
    accelerate : bool, default True
    objective : {"likelihood", "pseudo"}
    l2 : float, default 0
        For a Markov network: what to maximise, less ``l2 / 2`` times the sum of the squared weights.
    threads, time_limit, memory_limit, seed

    Raises
    ------
    UnknownName
        If a cell is not a state of its variable.
    ImpossibleEvidence
        If a fixed table rules out a row.
    OutOfTime
        If `time_limit` ends the fit before its first iteration is done.

    Examples
    --------
    >>> rows = {"rain": ["no", "no", "no", "yes"], "grass": ["dry", "dry", "wet", "wet"]}
    >>> fx.fit([("rain", "grass")], rows, prior=1).model.cpd("grass").values.round(2)
    array([[0.6 , 0.4 ],
           [0.33, 0.67]])
    """
    if isinstance(model, str | os.PathLike):
        model = load(model, allow_incomplete=True)
    if isinstance(model, NumericHMM):
        unused = {"prior": prior, "tied": tied or None, "features": features, "em": em, "states": states, "bins": bins}
        unused |= {"experience": experience, "max_states": max_states, "coding": coding, "missing": missing}
        unused |= {"method": None if method == "auto" else method}
        unused |= {key: value for key, value in options.items() if key not in inspect.signature(model.fit).parameters}
        if refused := [key for key, value in unused.items() if value is not None]:
            raise InvalidInput(f"the fit of a {type(model).__name__} takes no {', '.join(refused)}")
        given = {key: value for key, value in options.items() if value is not None}
        return model.fit(data, lengths, weights=weights, fixed=fixed, progress=progress, **given)
    deadline = Deadline(options.get("time_limit"))
    is_model = isinstance(model, FactorGraph | SequenceModel)
    if is_model and (states is not None or bins is not None or max_states is not None):
        raise InvalidInput("states, bins and max_states are for a list of arcs; a model has its states already")
    if not is_model and not isinstance(model, Iterable) and not is_frame(model):
        raise InvalidType(f"expected a model or a list of arcs, not {type(model).__name__}")
    rows = _rows_for(model, data, method, lengths, weights, coding, missing)
    if isinstance(rows, Source) and not is_model:
        rows.fit_in(limits_of(options))
        model = network_over(model, rows, StateRules(states, bins, max_states), deadline)
    if experience is not None:
        if prior is not None or options.get("equivalent_sample_size") or options.get("bdeu"):
            raise InvalidInput("experience makes the given tables the prior, so there can be no other")
        prior = experienced(model if is_model else None, experience, fixed)
    if is_pandas(prior) and prior.ndim == 1:  # type: ignore[union-attr]
        prior = dict(prior.items())  # type: ignore[union-attr]
    if prior is not None and not isinstance(prior, Mapping):
        options, prior = options | {"prior": prior}, None
    request = Request(method, options, prior or {}, fixed, list(tied), features or {}, em, model if features else None)
    return _fitted(request, model, rows, deadline, progress)


def _fitted(
    request: Request,
    model: Any,
    rows: Source | Unrolled,
    deadline: Deadline,
    progress: ProgressLike,
    earlier: _core.Statistics | None = None,
) -> Fit[Any]:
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


def _rows_for(
    model: Any, data: Any, method: str, lengths: Any, weights: Any, coding: Coding, missing: Missing
) -> Source | Unrolled:
    if isinstance(model, SequenceModel):
        return Unrolled(model, data, method, lengths, weights, coding, missing)
    if lengths is not None:
        raise InvalidInput("lengths are for the sequences of a chain, a hidden Markov model or a dynamic network")
    source = Source(data, weights, coding, missing)
    if isinstance(model, FactorGraph) and isinstance(source.data, TableFile):
        source.data = source.data.expecting(model._names)
    return source

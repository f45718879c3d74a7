"""Fitting a model's tables to data."""

from __future__ import annotations

import inspect
import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeVar, overload

from ..data import Coding, Missing
from ..data.bins import Bins
from ..data.states import StateRules, States
from ..errors import InvalidInput, InvalidType
from ..formats import load
from ..graph import FactorGraph
from ..labelled import is_frame, is_pandas
from ..models import BayesianNetwork
from ..models.baum_welch import EmissionFit, NumericHMM
from ..progress import ProgressLike
from .deadline import Deadline
from .fitted import Fit as Fit  # pickles name it here
from .fitted import rows_for, run_fit
from .request import Request, limits_of
from .rows import Source
from .sequences import SequenceModel
from .uncertainty import experienced
from .variables import network_over

Model = TypeVar("Model")
Numeric = TypeVar("Numeric", bound=NumericHMM)
_Request = Request  # the name under which the first release stored it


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
    rows = rows_for(model, data, method, lengths, weights, coding, missing)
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
    return run_fit(request, model, rows, deadline, progress)

"""Learning the arcs of a Bayesian network."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable
from typing import Any, overload

from .. import _core
from ..data import Coding, Missing
from ..data.bins import Bins
from ..data.sources import as_table
from ..data.states import StateRules, States
from ..errors import InvalidInput, Unsupported
from ..models import BayesianNetwork, DynamicBayesianNetwork
from ..progress import ProgressLike, watched
from .deadline import Deadline
from .search import Search, smoothing_of
from .series import learn_dynamic


@overload
def learn_structure(data: Any, method: str = ..., *, lags: int, **options: Any) -> DynamicBayesianNetwork: ...
@overload
def learn_structure(data: Any, method: str = ..., *, lags: None = ..., **options: Any) -> BayesianNetwork: ...
def learn_structure(
    data: Any,
    method: str = "tabu",
    *,
    score: str = "bic",
    max_parents: int | None = None,
    required: Any = (),
    forbidden: Any = (),
    tiers: Iterable[Any] = (),
    start: Any = (),
    interventions: Any = None,
    target: Hashable | None = None,
    root: Hashable | None = None,
    weights: Any = None,
    states: States = None,
    bins: Bins = None,
    max_states: int | None = None,
    coding: Coding = None,
    missing: Missing = None,
    prior: float | None = None,
    lags: int | None = None,
    lengths: Any = None,
    progress: ProgressLike = False,
    **options: Any,
) -> BayesianNetwork | DynamicBayesianNetwork:
    """Return a Bayesian network over the columns of a table, with its arcs and tables learnt.

    Its variables are in the order of the columns, on which its arcs and tables do not depend. Where cells are
    missing, PC tests on the rows that have the cells it needs, and the other methods run inside structural EM.

    Data cannot tell the direction of every arc. The network's `undirected_edges` lists those that point one way only
    because a network needs them to.

    Parameters
    ----------
    data : DataFrame, Arrow table, array, mapping of columns or path
        It is held in memory.
    method : {"tabu", "hill-climbing", "chow-liu", "tan", "pc"}
        "tabu" is hill climbing with a tabu list and restarts. "tan" is tree-augmented naive Bayes.
    score : {"bic", "aic", "bdeu", "k2", "likelihood"}
        What hill climbing maximises.
    max_parents : int, optional
    required, forbidden : arcs
        (parent, child) pairs, a networkx graph or a frame.
    tiers : list of lists of columns
        The earliest first. No arc goes from a later tier to an earlier one; a column in no tier is free.
    start : BayesianNetwork or arcs
        The graph that hill climbing starts from, such as an expert's. It may drop or reverse any of these arcs.
    interventions : column or mapping, optional
        For rows from experiments: the column that names the variables that were set in each row, or a mapping from
        each such variable to whether it was set in each row.
    target : column, optional
        The class, for "tan" and for MDL bins.
    root : column, optional
        Where a tree starts.
    weights : array_like or column, optional
        How many times each row counts.
    states, bins, max_states, coding, missing
        As for `fit`.
    prior : float, optional
        A pseudo-count for each entry of the tables. By default they get BDeu's prior, so that no row is impossible.
    lags : int, optional
        The rows are the steps of series, and a variable may have parents up to so many steps back. The result is then
        a `DynamicBayesianNetwork`, arcs are between pairs such as ("Rain", 0) and ("Rain", 1), and `weights` are for
        whole sequences.
    lengths : array_like or column, optional
        With `lags`: those of the sequences, or the column that names them. `data` may also be a list of tables.
    progress : bool or callable

    Other Parameters
    ----------------
    equivalent_sample_size : float, default 1
        The weight of BDeu's prior.
    tabu : int
        Moves without a gain before a climb gives up: 10 for "tabu", 0 for "hill-climbing".
    restarts : int
        How often to disturb the best graph and climb again: for each variable 5 for "tabu", 2 for "hill-climbing".
    test : {"g2", "chi2"}
    alpha : float, default 0.01
    max_condition : int, optional
        PC's test, its level, and the most variables that it conditions on.
    rounds : int, default 10
        Most rounds of structural EM.
    threads, time_limit, memory_limit, seed

    Examples
    --------
    >>> rows = {"rain": ["no", "yes"] * 20, "wet": ["no", "yes"] * 20, "coin": [0, 0, 1, 1] * 10}
    >>> fx.learn_structure(rows, forbidden=[("wet", "rain")]).edges
    [('rain', 'wet')]
    """
    options |= {"score": score, "max_parents": max_parents, "target": target, "root": root, "prior": prior}
    options |= {"tiers": tiers, "start": start}
    if lags is not None:
        if interventions is not None:
            raise Unsupported("interventions cannot be combined with lags")
        again: Any = functools.partial(learn_structure, method=method, progress=progress, **options)
        read = functools.partial(as_table, coding=coding, missing=missing)
        rules = StateRules(states, bins, max_states, None)
        smoothing = smoothing_of(prior, options.get("equivalent_sample_size"))
        return learn_dynamic(again, read, data, lags, lengths, weights, rules, required, forbidden, smoothing)
    if lengths is not None:
        raise InvalidInput("lengths are for series; give lags too")
    deadline = Deadline(options.get("time_limit"))
    options |= {"required": required, "forbidden": forbidden, "interventions": interventions, "weights": weights}
    options |= {"states": states, "bins": bins, "max_states": max_states, "coding": coding, "missing": missing}
    search = Search.of(data, method, **options)
    asked = search.for_core(time_limit=deadline.left)
    parents, reversible = watched(progress, lambda listener: _core.learn_arcs(*asked, deadline.listener(listener)))
    arcs = [(parent, child) for child, each in enumerate(parents) for parent in each]
    return search.network(arcs, reversible, deadline.left, progress)

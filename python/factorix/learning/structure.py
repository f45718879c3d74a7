"""Learning the arcs of a Bayesian network."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any, overload

from .. import _core
from ..data import Coding, Missing
from ..data.bins import Bins
from ..data.encoding import Encoder
from ..data.sources import as_file, as_table
from ..data.states import StateRules, States
from ..errors import InvalidInput, UnknownName
from ..graph import FactorGraph
from ..models import BayesianNetwork, DynamicBayesianNetwork
from ..progress import ProgressLike, watched
from .comparing import by_name, require_network
from .deadline import Deadline
from .fitting import fit
from .request import texts_of
from .rows import Source, split_cases
from .series import learn_dynamic
from .variables import arc_indices, model_over, network_with, variables_in

LEARNT_TOL = 1e-6
"""Where EM stops on arcs that were learnt, which are far less sure than its last digits."""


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
        How often to disturb the best graph and climb again: 5 for each variable for "tabu", 0 for "hill-climbing".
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
    size = options.get("equivalent_sample_size") or 1
    smoothing = {"equivalent_sample_size": size} if prior is None else {"prior": prior}
    if lags is not None:
        options |= {"score": score, "max_parents": max_parents, "target": target, "root": root, "prior": prior}
        search = functools.partial(learn_structure, method=method, progress=progress, **options)
        read, rules = (
            functools.partial(as_table, coding=coding, missing=missing),
            StateRules(states, bins, max_states, None),
        )
        return learn_dynamic(search, read, data, lags, lengths, weights, rules, required, forbidden, smoothing)
    if lengths is not None:
        raise InvalidInput("lengths are for series; give lags too")
    deadline = Deadline(options.get("time_limit"))
    source = Source(*split_cases(as_table(data, coding=coding, missing=missing), weights))
    target, root = (None if key is None else source.data.key(key) for key in (target, root))
    variables = variables_in(source, StateRules(states, bins, max_states, target))
    table, keys = source.data, variables._names.keys
    if len(keys) > len(table.columns):
        raise UnknownName(f"states are given for {keys[len(table.columns)]!r}, which is not a column")
    # Ties go to the lower index, so the search takes the variables in the order of their names.
    ordered = model_over({key: variables.states(key) for key in sorted(keys, key=by_name)})
    names = ordered._names
    cases = Encoder(table, names).all().cases(source.weights)
    method = str(method).replace("_", "-")
    texts = texts_of(
        options | {"method": method, "score": score, "max_parents": max_parents, "time_limit": deadline.left}
    )
    arcs = arc_indices(required, names, "required"), arc_indices(forbidden, names, "forbidden")
    only_for_bins = bins is not None and method.lower() != "tan"
    target_at, root_at = (
        None if key is None else names.index(key) for key in (None if only_for_bins else target, root)
    )
    asked = ordered._core, cases, texts, *arcs, target_at, root_at
    parents = watched(progress, lambda listener: _core.learn_arcs(*asked, deadline.listener(listener)))
    network = network_with([(names.key(i), key) for key, each in zip(names.keys, parents) for i in each], variables)
    network._arcs_by_name = True
    common = {key: options.get(key) for key in ("threads", "memory_limit", "seed")} | {"time_limit": deadline.left}
    return fit(network, table, weights=source.weights, tol=LEARNT_TOL, progress=progress, **smoothing, **common).model


def structure_score(
    network: FactorGraph,
    data: Any,
    score: str = "bic",
    *,
    equivalent_sample_size: float = 1,
    weights: Any = None,
    coding: Coding = None,
    missing: Missing = None,
) -> float:
    """Return the score of a network's arcs on rows without missing cells, in nats. Higher is better.

    The parameters are those of `learn_structure`. The network's tables play no part.
    """
    require_network(network)
    if file := as_file(data):
        data = file.expecting(network._names)
    table, row_weights = split_cases(as_table(data, coding=coding, missing=missing), weights)
    cases = Encoder(table, network._names, ignore_others=True).all().cases(row_weights)
    options = texts_of({"score": score, "equivalent_sample_size": equivalent_sample_size})
    return _core.structure_score(network._core, cases, options)

"""Learning the arcs of a Bayesian network."""

from __future__ import annotations

import time
import warnings
from collections.abc import Hashable, Iterable
from typing import Any

from .. import _core
from ..data.census import Bins
from ..data.encoding import Encoder, variable_of
from ..data.sources import as_table
from ..errors import TooLarge, UnknownName
from ..graph import FactorGraph
from ..models import BayesianNetwork
from ..progress import ProgressLike, watched
from .comparing import require_network
from .fitting import fit, texts_of
from .rows import split_cases
from .variables import States, arc_indices, variables_in


def learn_structure(
    data: Any,
    method: str = "tabu",
    *,
    score: str = "bic",
    max_parents: int | None = None,
    required: Iterable[tuple[Hashable, Hashable]] = (),
    forbidden: Iterable[tuple[Hashable, Hashable]] = (),
    target: Hashable | None = None,
    root: Hashable | None = None,
    weights: Any = None,
    states: States = None,
    bins: Bins = None,
    max_states: int | None = None,
    prior: float | None = None,
    progress: ProgressLike = False,
    **options: Any,
) -> BayesianNetwork:
    """Return a Bayesian network over the columns of a table, with its arcs and tables learnt.

    Its variables are in the order of their names, so nothing depends on the order of the columns. Where cells are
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
    required, forbidden : list of (parent, child)
    target : column, optional
        The class, for "tan".
    root : column, optional
        Where a tree starts.
    weights : array_like or column, optional
        How many times each row counts.
    states, bins, max_states
        As for `fit`.
    prior : float, optional
        A pseudo-count for each entry of the tables. By default they get BDeu's prior, so that no row is impossible.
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
    started = time.monotonic()
    table, row_weights = split_cases(as_table(data), weights)
    table = table.select(sorted(table.columns, key=lambda name: (0, name) if isinstance(name, int) else (1, str(name))))
    variables = variables_in(table, None, states, bins, max_states)
    names = variables._names
    encoded = Encoder(table, names).all()
    if len(encoded.variables) < len(names):
        raise UnknownName(f"states are given for {names.key(len(encoded.variables))!r}, which is not a column")
    texts = texts_of(options | {"method": str(method).replace("_", "-"), "score": score, "max_parents": max_parents})
    arcs = arc_indices(required, names, "required"), arc_indices(forbidden, names, "forbidden")
    target_at, root_at = (None if key is None else variable_of(table.key(key), names) for key in (target, root))
    asked = variables._core, encoded.cases(row_weights), texts, *arcs, target_at, root_at
    core = watched(progress, lambda listener: _core.learn_structure(*asked, listener))
    smoothing = {"bdeu": options.get("equivalent_sample_size") or 1} if prior is None else {"prior": prior}
    common = {key: options.get(key) for key in ("threads", "time_limit", "memory_limit", "seed")}
    if limit := common["time_limit"]:
        common["time_limit"] = max(float(limit) - (time.monotonic() - started), float(limit) / 10)
    network = BayesianNetwork._wrap(core, names)
    return fit_learnt(network, table, weights=row_weights, progress=progress, **smoothing, **common)


def fit_learnt(network: BayesianNetwork, data: Any, **options: Any) -> BayesianNetwork:
    """Fit a network whose width nobody chose, and which may be too wide for a junction tree."""
    try:
        found = fit(network, data, tol=1e-6, **options)
    except TooLarge:
        warnings.warn("the network is too wide for exact EM, so its tables are fitted with BP", stacklevel=3)
        found = fit(network, data, tol=1e-5, method="bp", **options)
    return found.model


def structure_score(
    network: FactorGraph, data: Any, score: str = "bic", *, equivalent_sample_size: float = 1, weights: Any = None
) -> float:
    """Return the score of a network's arcs on rows without missing cells, in nats. Higher is better.

    The parameters are those of `learn_structure`. The network's tables play no part.
    """
    require_network(network)
    table, row_weights = split_cases(as_table(data), weights)
    cases = Encoder(table, network._names, ignore_others=True).all().cases(row_weights)
    options = texts_of({"score": score, "equivalent_sample_size": equivalent_sample_size})
    return _core.structure_score(network._core, cases, options)

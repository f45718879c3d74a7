"""The score of given arcs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _core
from ..arguments import Floats, abridged
from ..data import Coding, Missing, Table
from ..data.bins import Bins
from ..data.encoding import Encoder
from ..data.sources import as_file, as_table
from ..data.states import StateRules, States
from ..errors import InvalidInput, Unsupported
from ..graph import FactorGraph
from ..models import BayesianNetwork
from .comparing import require_network
from .deadline import Deadline
from .experiments import listed_rows, split_experiments
from .fitting import fit
from .request import texts_of
from .rows import Source
from .variables import network_over

_log_gamma = np.vectorize(math.lgamma, otypes=[float])


def structure_score(
    network: Any,
    data: Any,
    score: str = "bic",
    *,
    equivalent_sample_size: float = 1,
    weights: Any = None,
    interventions: Any = None,
    states: States = None,
    bins: Bins = None,
    max_states: int | None = None,
    coding: Coding = None,
    missing: Missing = None,
) -> float:
    """Return the score of some arcs on a table, in nats. Higher is better.

    Where cells are missing, the likelihood is that of the observed cells, under the tables that EM finds. The scores
    "bdeu" and "k2" then have no closed form, and are Cheeseman and Stutz's approximation.

    Parameters
    ----------
    network : BayesianNetwork or arcs
        A network's tables play no part. Arcs are over all the columns, as for `fit`.
    data, score, equivalent_sample_size, weights, interventions, states, bins, max_states, coding, missing
        As for `learn_structure`.

    Examples
    --------
    >>> rows = {"rain": ["no", "yes"] * 20, "wet": ["no", "yes"] * 20}
    >>> fx.structure_score([("rain", "wet")], rows) > fx.structure_score([], rows)
    True
    """
    if is_model := isinstance(network, FactorGraph):
        require_network(network)
        if states is not None or bins is not None or max_states is not None:
            raise InvalidInput("states, bins and max_states are for a list of arcs; a model has its states already")
    if is_model and (file := as_file(data)):
        data = file.expecting(network._names)
    table, weights, masks = split_experiments(as_table(data, coding=coding, missing=missing), weights, interventions)
    if not is_model:
        source = Source(table, weights)
        network, table = network_over(network, source, StateRules(states, bins, max_states), Deadline()), source.data
    cells = Encoder(table, network._names, ignore_others=True).all()
    texts = texts_of({"score": score, "equivalent_sample_size": equivalent_sample_size})
    options = _core.StructureOptions(texts, [], [], [], listed_rows(masks, network._names), None, None)
    if absent := [key for i, key in enumerate(network._names.keys) if i not in cells.variables]:
        raise InvalidInput(f"a score needs a column for each variable, but there is none for {abridged(absent)}")
    seen = sum((column >= 0 for column in cells.columns), np.zeros(cells.rows, np.int32))
    counted = (seen > 0) * (1.0 if weights is None else weights)
    if (seen[counted > 0] == len(cells.columns)).all():
        return _core.structure_score(network._core, cells.cases(weights), options)
    if masks:
        raise Unsupported("rows with missing cells cannot be scored under interventions; leave those rows out")
    return _score_with_gaps(
        network, cells.table(network._names), counted, str(score).lower(), float(equivalent_sample_size)
    )


def _score_with_gaps(network: FactorGraph, table: Table, weights: Floats, score: str, size: float) -> float:
    """P. Cheeseman and J. Stutz, "Bayesian classification (AutoClass): theory and results", 1996."""
    parents = [list(network._core.given_scope(i)[:-1]) for i in range(len(network._names))]
    blank = BayesianNetwork._wrap(_core.uniform_network(network._core, parents), network._names)
    priors: dict[str, dict[str, Any]] = {"bdeu": {"equivalent_sample_size": size}, "k2": {"prior": 1}}
    smoothing = priors.get(score, {})
    found = fit(blank, table, weights=weights, **smoothing)
    total = float(found.log_likelihood[-1])
    for key in blank.names:
        counts, fitted = found.counts(key).values, found.model.cpd(key).values
        if not smoothing:
            each = {"bic": math.log(max(found.rows, 1)) / 2, "aic": 1}.get(score, 0)
            total -= each * (counts.size - counts.size // counts.shape[-1])
            continue
        entry = 1 if score == "k2" else size / counts.size
        row = entry * counts.shape[-1]
        total += (_log_gamma(counts + entry) - math.lgamma(entry) - counts * np.log(fitted)).sum()
        total -= (_log_gamma(counts.sum(-1) + row) - math.lgamma(row)).sum()
    return float(total)

"""Learning the arcs of a dynamic network. Each window of successive steps is one row of an ordinary search."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ..arcs import read_arcs
from ..arguments import Floats, checked_weights, whole_number
from ..data import Table
from ..data.states import StateRules
from ..errors import InvalidInput
from ..frames import pandas
from ..labelled import is_pandas
from ..models import BayesianNetwork, DynamicBayesianNetwork
from ..models.dynamic import Step
from .fitting import fit
from .rows import Source
from .steps import StepReader, is_row
from .variables import model_over, network_with, variables_in


def learn_dynamic(
    search: Callable[..., BayesianNetwork],
    read: Callable[[Any], Table],
    series: Any,
    lags: int,
    lengths: Any,
    weights: Any,
    rules: StateRules,
    required: Any,
    forbidden: Any,
    smoothing: Mapping[str, Any],
) -> DynamicBayesianNetwork:
    """Return the network that ``search(table, states=, weights=, required=, forbidden=)`` finds over the windows."""
    lags = whole_number(lags, "lags", low=1)
    table, lengths = _end_to_end(series, lengths, read)
    names = variables_in(Source(table.drop(lengths) if isinstance(lengths, str) else table, None), rules)._names
    steps, offsets = StepReader(names, read).read(table, lengths)
    lengths = np.diff(offsets)
    if lengths.max(initial=0) <= lags:
        raise InvalidInput(f"lags={lags} needs a sequence of more than {lags} steps")
    times = np.ones(len(lengths)) if weights is None else checked_weights(weights, len(lengths))
    cells = {names.key(i): np.where(steps[i] < 0, np.nan, steps[i]) for i in range(len(names))}
    counts = dict(zip(cells, names.counts.tolist()))

    ends = np.flatnonzero(np.arange(offsets[-1]) - offsets[:-1].repeat(lengths) >= lags)
    windows = {Step(name, 1 - back): cells[name][ends - back] for back in range(lags, -1, -1) for name in cells}
    into_past = [(parent, child) for child in windows if child.time < 1 for parent in windows if parent != child]
    found = search(
        windows,
        states={key: range(counts[key.name]) for key in windows},
        weights=None if weights is None else times.repeat(lengths)[ends],
        required=read_arcs(required, "required", windows),
        forbidden=[*read_arcs(forbidden, "forbidden", windows), *into_past],
    )
    if any(child[1] < 1 for _, child in found.edges):  # type: ignore[index]
        raise InvalidInput("this method cannot keep arcs from going back in time; use 'tabu' or 'hill-climbing'")

    within = [(parent[0], child[0]) for parent, child in found.edges if parent[1] == 1]  # type: ignore[index]
    starts = offsets[:-1][lengths > 0]
    blank = network_with(within, model_over({name: range(count) for name, count in counts.items()}))
    first_steps = {name: column[starts] for name, column in cells.items()}
    first = fit(blank, first_steps, weights=times[lengths > 0], **smoothing)
    return _assembled(first.model, found, {name: names.states(i) for i, name in enumerate(cells)})


def _end_to_end(series: Any, lengths: Any, read: Callable[[Any], Table]) -> tuple[Table, Any]:
    """Return all the steps as one table, so that every sequence has the same states and bins."""
    if isinstance(series, np.ndarray) and series.ndim == 3:
        series = list(series)
    if not isinstance(series, list | tuple) or lengths is not None or all(map(is_row, series)):
        return read(series), lengths
    if all(isinstance(part, np.ndarray) and part.shape[1:] == series[0].shape[1:] for part in series):
        return read(np.concatenate(series)), list(map(len, series))
    if all(map(is_pandas, series)):  # which keeps the order of their categories
        return read(pandas().concat(series, ignore_index=True)), list(map(len, series))
    parts = [read(part) for part in series]
    keys = dict.fromkeys(key for part in parts for key in part.columns)
    columns = {key: [cell for p in parts for cell in (p[key] if key in p.columns else [None] * len(p))] for key in keys}
    return read(columns), list(map(len, parts))


def _assembled(
    first: BayesianNetwork, windows: BayesianNetwork, states: dict[Hashable, Sequence[Hashable]]
) -> DynamicBayesianNetwork:
    """Join the first slice's tables to the later ones. A parent further back than one step is handed on by copies."""
    tables: dict[Hashable, Floats] = {(name, 0): first.cpd(name).values for name in states}
    parents = {(name, 0): [(parent, 0) for parent in first.parents(name)] for name in states}

    @functools.cache
    def held(name: Hashable, time: int) -> tuple[Hashable, int]:
        """Return the variable that has the value of `name` at `time`, where the new slice is at 1."""
        if time >= 0:
            return name, time
        source, copy = held(name, time + 1), f"{name}_lag{-time}"
        if copy in states:
            raise InvalidInput(f"the column {copy!r} has the name that an earlier value of {name!r} needs; rename it")
        states[copy], parents[copy, 1] = states[name], [source]
        tables[copy, 0], tables[copy, 1] = windows.cpd((name, time)).values, np.eye(len(states[name]))
        return copy, 0

    for name in list(states):
        parents[name, 1] = [held(*parent) for parent in windows.parents((name, 1))]  # type: ignore[misc]
        tables[name, 1] = windows.cpd((name, 1)).values
    return DynamicBayesianNetwork(tables, parents, states)

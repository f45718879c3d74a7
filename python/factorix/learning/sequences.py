"""Sequences for a fit. The model is unrolled with its tables shared, and EM fits that network like any other."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..arguments import Floats, Integers, integers
from ..data.encoding import Encoded, encode
from ..data.sources import as_table, is_dask
from ..errors import InvalidInput, UnknownName, Unsupported
from ..models import DynamicBayesianNetwork, HiddenMarkovModel, MarkovChain
from ..models.arrays import offsets_of
from ..models.sequences import Sequences
from ..names import Names
from .rows import EStep, Job, checked_weights

SequenceModel: TypeAlias = MarkovChain | HiddenMarkovModel | DynamicBayesianNetwork
Steps: TypeAlias = dict[int, NDArray[np.int32]]
"""For some variables of a slice, their states in all steps of all sequences, end to end."""

_TABLES = {"initial": ("state", 0), "transition": ("state", 1), "emission": ("symbol", 0)}


class Unrolled:
    """A model's sequences, and its `network`, which is long enough for them."""

    def __init__(self, model: SequenceModel, data: Any, lengths: Any, method: str) -> None:
        if is_dask(data):
            raise Unsupported("sequences are fitted in one process; compute the Dask DataFrame first")
        self._model = model
        if isinstance(model, DynamicBayesianNetwork):
            self._width = len(model.names)
            self._steps, self._offsets = _read_tables(data, lengths, model._slice)
        else:
            hidden = isinstance(model, HiddenMarkovModel)
            read = Sequences(data, model._symbols if isinstance(model, HiddenMarkovModel) else model._states, lengths)
            self._width, self._steps, self._offsets = 1 + hidden, {int(hidden): read.codes}, read.offsets
        self._lengths = np.diff(self._offsets)
        # The junction tree of a chain is forward-backward, which needs no long network.
        self._is_chain = method == "jtree" and not isinstance(model, DynamicBayesianNetwork)
        self.network = model.unroll(2 if self._is_chain else int(self._lengths.max(initial=2)))

    def variables(self, key: Any) -> list[Hashable]:
        """Return the variables of `network` whose tables a key stands for."""
        if isinstance(self._model, DynamicBayesianNetwork):
            if key not in self._model.names:
                return [key]
            tables = {self.network._core.table_id(self.network._names.index((key, t))): (key, t) for t in (0, 1)}
            return list(tables.values())
        known = list(_TABLES)[: self._width + 1]
        if key not in known:
            raise UnknownName(f"the model has no table {key!r}; it has {', '.join(map(repr, known))}")
        return [_TABLES[key]]

    def e_step(self, job: Job) -> EStep:
        """Return the E-step over the sequences."""
        count = len(self._lengths)
        weights = np.ones(count) if job.weights is None else checked_weights(job.weights, count)
        weights = weights * (self._lengths > 0)
        return self._forward_backward(job, weights) if self._is_chain else self._by_length(job, weights)

    def _by_length(self, job: Job, weights: Floats) -> EStep:
        """Make each sequence a row of the network, cut to its length."""
        rows, order = job.new_set(), np.argsort(self._lengths, kind="stable")
        for length, first, count in zip(*np.unique(self._lengths[order], return_index=True, return_counts=True)):
            members = order[first : first + count]
            places = np.arange(length)[:, None] + self._offsets[members]
            variables = [t * self._width + i for i in self._steps for t in range(length)]
            columns = [column for cells in self._steps.values() for column in cells[places]]
            if length:
                rows.add(Encoded(count, variables, columns).cases(weights[members]), first, length * self._width)

        def statistics(numbers: Floats) -> _core.Statistics:
            found = rows(numbers)
            if found.impossible_row is not None:
                found.impossible_row = order[found.impossible_row]
            return found

        return statistics

    def _forward_backward(self, job: Job, weights: Floats) -> EStep:
        (codes,), core = self._steps.values(), self.network._core
        size = len(core.to_arrays()["numbers"])
        numbered = core.with_numbers(np.arange(size, dtype=float))
        initial, *emission, transition = (numbered.values(f).astype(np.intp) for f in range(self._width + 1))
        observed = ([0, 1] if emission else [1]) * 2
        if not emission and codes.min(initial=0) >= 0:
            entries = transition[np.roll(codes, 1), codes]
            starts = self._offsets[:-1][self._lengths > 0]
            entries[starts] = initial[codes[starts]]
            counted = np.bincount(entries, weights.repeat(self._lengths), size)
            rows = job.new_set()
            rows.carry(_core.Statistics(counted, weight=weights.sum(), observed=observed))
            return rows

        def statistics(numbers: Floats) -> _core.Statistics:
            seen = numbers[emission[0]] if emission else np.eye(len(initial))
            tables = numbers[initial], numbers[transition], seen
            logs, *expected = _core.chain_counts(*tables, codes, self._offsets, weights, job.threads, None)
            counts = np.zeros(size)
            for places, table in zip([initial, transition, *emission], expected):
                counts[places] = table
            possible = logs > -np.inf
            ruled_out = np.flatnonzero(~possible & (weights > 0))
            log_mass = (logs[possible] * weights[possible]).sum()
            found = _core.Statistics(counts, log_mass, weights.sum(), observed, complete=False)
            found.impossible_row = ruled_out[0] if len(ruled_out) else None
            return found

        return statistics


def _read_tables(data: Any, lengths: Any, names: Names) -> tuple[Steps, Integers]:
    """Read a table for each sequence, or one table of them all, with a row for each step or for each sequence."""
    if isinstance(data, np.ndarray) and data.ndim == 3:
        return _read_tables(data.reshape(-1, data.shape[2]), [data.shape[1]] * len(data), names)
    if isinstance(data, list | tuple) and lengths is None and not all(map(_is_row, data)):
        parts = [_encoded(table, names, f"sequence {n}") for n, table in enumerate(data)]
        seen = [dict(zip(part.variables, part.columns)) for part in parts]
        steps = {
            i: np.concatenate([own.get(i, np.full(part.rows, -1, np.int32)) for own, part in zip(seen, parts)])
            for i in set().union(*seen)
        }
        return steps, offsets_of(np.array([part.rows for part in parts]))
    table = as_table(data)
    if table.columns and all(isinstance(key, tuple) and key not in names.keys for key in table.columns):
        return _read_wide(table, names)
    encoded = _encoded(table, names, "the table")
    counts = np.array([encoded.rows]) if lengths is None else integers(lengths, "lengths")
    if counts.ndim != 1 or (counts < 0).any() or counts.sum() != encoded.rows:
        raise InvalidInput(f"lengths must split the {encoded.rows} rows, but they sum to {counts.sum()}")
    return dict(zip(encoded.variables, encoded.columns)), offsets_of(counts)


def _is_row(item: Any) -> bool:
    cells = item.values() if isinstance(item, Mapping) else item if isinstance(item, list | tuple) else [[]]
    return all(isinstance(cell, str) or not hasattr(cell, "__len__") for cell in cells)


def _encoded(table: Any, names: Names, what: str) -> Encoded:
    try:
        return encode(table, names)
    except InvalidInput as error:
        raise type(error)(f"{what}: {error}") from None


def _read_wide(table: Any, names: Names) -> tuple[Steps, Integers]:
    """Read columns called (name, time), such as those of a sample from the unrolled network."""
    for key in table.columns:
        if len(key) != 2 or not isinstance(key[1], int | np.integer) or not 0 <= key[1] < 10**6:
            raise UnknownName(f"column {key!r} is not a pair (name, time)")
    length, steps = 1 + max(time for _, time in table.columns), {}
    for name, time in table.columns:
        encoded = _encoded({name: table.raw((name, time))}, names, f"time {time}")
        if encoded.variables[0] not in steps:
            steps[encoded.variables[0]] = np.full((len(table), length), -1, np.int32)
        steps[encoded.variables[0]][:, time] = encoded.columns[0]
    return {i: cells.ravel() for i, cells in steps.items()}, np.arange(len(table) + 1) * length

"""Sequences for a fit. The model is unrolled with its tables shared, and EM fits that network like any other."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from ..arguments import Floats, Integers, checked_weights
from ..data import Coding, Encoded, Missing, as_table
from ..data.sources import is_dask
from ..errors import UnknownName, Unsupported
from ..labelled import aligned, is_pandas
from ..models import DynamicBayesianNetwork, HiddenMarkovModel, MarkovChain
from ..models.sequences import Sequences
from ..names import Names
from ..progress import Listener
from .deadline import Deadline
from .rows import EStep, Job
from .steps import StepReader, Steps, has_columns, static_states
from .variables import model_over

SequenceModel: TypeAlias = MarkovChain | HiddenMarkovModel | DynamicBayesianNetwork

_TABLES = {"initial": ("state", 0), "transition": ("state", 1), "emission": ("symbol", 0)}


class Unrolled:
    """A model's sequences, and its `network`, which is long enough for them."""

    def __init__(
        self, model: SequenceModel, data: Any, method: str, lengths: Any, weights: Any, coding: Coding, missing: Missing
    ) -> None:
        if is_dask(data):
            raise Unsupported("sequences are fitted in one process; compute the Dask DataFrame first")
        self._model, self.weights, self._static = model, weights, 0
        self._steps: Steps
        self._offsets: Integers
        self.prepared = functools.partial(as_table, coding=coding, missing=missing)
        if isinstance(model, DynamicBayesianNetwork):
            self._width, self._static, self._is_chain = len(model.names), model._num_static, False
            self._read(model._slice, data, lengths)
            self._statics = static_states(self._steps, self._offsets, model._slice, self._static)
        else:
            alphabets = {"state": model._states}
            if isinstance(model, HiddenMarkovModel):
                alphabets["symbol"] = model._symbols
            self._width, self._statics = len(alphabets), {}
            if has_columns(data, alphabets):
                self._read(model_over(alphabets)._names, data, lengths)
            else:
                column, alphabet = list(alphabets.items())[-1]
                read = Sequences(data, alphabet, lengths, column)
                self._steps, self._offsets = {self._width - 1: read.codes}, read.offsets
            complete = [i for i, codes in self._steps.items() if codes.min(initial=0) >= 0]
            self._is_counted = len(complete) == self._width
            # The junction tree of a chain is forward-backward, which needs no long network.
            self._is_chain = method in ("auto", "jtree") and (
                self._is_counted or list(self._steps) == [self._width - 1]
            )
        self._lengths = np.diff(self._offsets)
        self.network = model.unroll(2 if self._is_chain else int(self._lengths.max(initial=2)))

    def _read(self, names: Names, data: Any, lengths: Any) -> None:
        reader = StepReader(names, self.prepared)
        self._steps, self._offsets = reader.read(data, lengths)
        if reader.labels is not None and is_pandas(self.weights):
            self.weights = aligned(self.weights, [lengths], [reader.labels], "the weights")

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

    def e_step(self, job: Job, deadline: Deadline) -> EStep:
        """Return the E-step over the sequences."""
        count = len(self._lengths)
        weights = np.ones(count) if job.weights is None else checked_weights(job.weights, count)
        weights = weights * (self._lengths > 0)
        return (self._forward_backward if self._is_chain else self._by_length)(job, weights, deadline.listener(None))

    def _by_length(self, job: Job, weights: Floats, listener: Listener | None) -> EStep:
        """Make each sequence a row of the network, cut to its length."""
        rows, order = job.new_set(), np.argsort(self._lengths, kind="stable")
        for length, first, count in zip(*np.unique(self._lengths[order], return_index=True, return_counts=True)):
            members = order[first : first + count]
            places = np.arange(length)[:, None] + self._offsets[members]
            columns = {i: cells[members] for i, cells in self._statics.items()}
            for i in self._steps.keys() - self._statics.keys():
                columns.update(zip(range(i, i + length * self._width, self._width), self._steps[i][places]))
            if length:
                cases = Encoded(count, list(columns), list(columns.values())).cases(weights[members])
                rows.add(cases, first, self._static + length * self._width)

        def statistics(numbers: Floats) -> _core.Statistics:
            found = rows(numbers, listener)
            if found.impossible_row is not None:
                found.impossible_row = order[found.impossible_row]
            return found

        return statistics

    def _forward_backward(self, job: Job, weights: Floats, listener: Listener | None) -> EStep:
        codes, core = self._steps[self._width - 1], self.network._core
        size = len(core.to_arrays()["numbers"])
        numbered = core.with_numbers(np.arange(size, dtype=float))
        initial, *emission, transition = (numbered.values(f).astype(np.intp) for f in range(self._width + 1))
        observed = ([0, 1] if emission else [1]) * 2
        if self._is_counted:
            states, starts = self._steps[0], self._offsets[:-1][self._lengths > 0]
            entries, each = transition[np.roll(states, 1), states], weights.repeat(self._lengths)
            entries[starts] = initial[states[starts]]
            counted = sum(np.bincount(at, each, size) for at in [entries, *(e[states, codes] for e in emission)])
            rows = job.new_set()
            rows.carry(_core.Statistics(counted, weight=weights.sum(), observed=[1] * len(observed)))
            return rows

        def statistics(numbers: Floats) -> _core.Statistics:
            seen = numbers[emission[0]] if emission else np.eye(len(initial))
            tables = numbers[initial], numbers[transition], seen
            logs, *expected = _core.chain_counts(*tables, codes, self._offsets, weights, job.threads, listener)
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

"""The log odds of a target given subsets of the findings: all subsets from one query, or chosen ones from a batch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..arguments import Floats
from ..batches import BatchResult
from ..data import Encoded
from ..engines import Engine
from ..errors import ImpossibleEvidence, OutOfTime, TooLarge, Unsupported
from ..graph import FactorGraph
from ..inference import infer
from ..models.arrays import Arrays, joined, offsets_of
from .inquiry import Inquiry

_TINY = 1e-280  # a smaller probability may have lost digits to underflow
_COMMON_OPTIONS = "time_limit", "memory_limit", "threads", "progress"


class Finding(NamedTuple):
    """All that is known of variable `i`: its `state`, or else -1; and a weight for each state, the largest being 1."""

    i: int
    state: int
    weights: Floats


def _with_switches(model: FactorGraph, tables: list[tuple[int, Floats, Floats]]) -> FactorGraph:
    """Return a model labelled by index, with a new binary variable for each (variable, weights if off, if on)."""
    old, count = len(model._names), len(tables)
    scope = np.array([member for k, table in enumerate(tables) for member in (table[0], old + k)], np.uint32)
    added: Arrays = {
        "scope_begin": np.arange(0, 2 * count + 1, 2),
        "scope": scope,
        "given": scope,
        "table_id": np.arange(count),
        "table_offset": offsets_of([2 * len(table[1]) for table in tables]),
        "table_kind": np.zeros(count, np.uint8),  # dense
        "numbers": np.concatenate([row for table in tables for row in table[1:]]),
    }
    variables = {"labels": np.arange(old + count), "states": np.append(model._names.counts, [2] * count)}
    return FactorGraph._wrap(_core.Graph.from_arrays(joined(model._core.to_arrays(), added) | variables))


class Coalitions:
    """Asks about the event that variable `target` is in `state`."""

    def __init__(self, inquiry: Inquiry, target: int, state: int) -> None:
        self._inquiry, self._target, self._state = inquiry, target, state
        names = inquiry.names
        self._event = (np.arange(names.counts[target]) == state).astype(float)
        found = {i: Finding(i, s, (np.arange(names.counts[i]) == s).astype(float)) for i, s in inquiry.observed.items()}
        for i, given in inquiry.soft:
            if i not in inquiry.observed:  # where it would only scale Z
                weights = np.array(given) / max(given) * (found[i].weights if i in found else 1)
                found[i] = Finding(i, -1, weights / weights.max())
        self.findings = list(found.values())
        self._model: FactorGraph | None = None
        self._engine: Engine | None = None

    def every_subset(self) -> Floats | None:
        """Return P(S, not event) and P(S, event), in proportion, for each subset S; or None if that is out of reach.

        Each finding gets a switch: a new binary variable, with a factor that applies the finding when it is on. The
        joint marginal of the switches then holds every subset, and the junction tree shares the work among them. The
        shape is (2, 2**n), and finding 0 is the highest bit of a subset's number.
        """
        tables = [(self._target, 1 - self._event, self._event)]
        tables += [(each.i, np.ones(len(each.weights)), each.weights) for each in self.findings]
        model = _with_switches(self._inquiry.model, tables)
        switches = list(range(len(self._inquiry.names), len(model._names)))
        options = {key: value for key, value in self._inquiry.options(0.5).items() if key in _COMMON_OPTIONS}
        try:
            result = infer(model, query=switches[:1], method="jtree", **options)
            table = result.marginal(switches).values.reshape(2, -1)
        except (TooLarge, OutOfTime):
            return None
        self._inquiry.method = result.method
        least = table[:, -1]  # each finding can only lower an entry
        if least.min() > _TINY:
            return table
        ruled_out = least.max() > _TINY and np.isinf(self.log_odds(np.ones((1, len(self.findings)), bool))[0])
        return table if ruled_out else None

    def _batch(self, subsets: NDArray[np.bool_], share: float, event: Floats | None = None) -> BatchResult:
        inquiry, rows = self._inquiry, len(subsets)
        if self._model is None:
            self._model = model = inquiry.model
            if model._core.is_network and inquiry.unnormalised() is None:
                self._model = FactorGraph([model.factors[i] for i in inquiry.ancestral(self._target)])
        if self._engine is None or inquiry.timed:
            self._engine = Engine(self._model, **inquiry.options(share))
        var, index = inquiry.names.var, self._model._names.index
        hard, soft = {}, {}
        for finding, present in zip(self.findings, subsets.T):
            if finding.state >= 0:
                hard[index(var(finding.i))] = np.where(present, np.int32(finding.state), np.int32(-1))
            else:
                soft[var(finding.i)] = np.where(present[:, None], finding.weights, 1.0)
        target = var(self._target)
        if event is not None:
            soft[target] = soft.get(target, 1.0) * np.tile(event, (rows, 1))
        cases = Encoded(rows, list(hard), list(hard.values()))
        return self._engine.infer_batch(cases, likelihood=soft, query=[target])

    def log_odds(self, subsets: NDArray[np.bool_], share: float = 0.5) -> Floats:
        """Return the log odds of the event given each subset, which is a row with a flag for each finding."""
        batch = self._inquiry.noted(self._batch(subsets, share))
        if batch.impossible.any():
            raise ImpossibleEvidence("the evidence is impossible, since a part of it is")
        posterior = batch.marginal(self._inquiry.names.var(self._target))
        sides = np.stack([posterior @ (1 - self._event), posterior[:, self._state]])
        with np.errstate(divide="ignore"):
            logs = np.log(sides)
        # Only log Z can tell the certain from the extremely likely.
        if batch.exact and (extreme := sides.min(axis=0) < _TINY).any():
            for side, event in enumerate([1 - self._event, self._event]):
                logs[side, extreme] = self._batch(subsets[extreme], share, event).log_z
        odds: Floats = logs[1] - logs[0]
        return odds

    def log_probabilities(self, subsets: NDArray[np.bool_], share: float) -> Floats | None:
        """Return log P(S) for each subset, up to one constant, or None if the method cannot give it."""
        try:
            return self._inquiry.noted(self._batch(subsets, share)).log_z
        except Unsupported:
            return None

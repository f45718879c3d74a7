"""Filtering a stream through a dynamic network, and forecasting from where it stands.

All that the past says of the future is in the joint belief over the interface: the static variables, and those with a
child in the next slice. So each step is one question about that belief and one slice.
K. Murphy, "Dynamic Bayesian networks: representation, inference and learning", PhD thesis, Berkeley, 2002.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..arguments import Floats, Integers, abridged, whole_number
from ..engines import JunctionTree
from ..errors import ImpossibleEvidence, TooLarge
from ..extras import require
from ..factor import Factor
from ..graph import FactorGraph
from ..inference import infer
from ..names import Evidence, Likelihood, Names
from ..results import Result
from ..variables import Var
from .arrays import Arrays, joined, select

_MOST_JOINT_STATES = 2**26
"""Of the interface's unobserved variables. A step holds several tables of this size, of half a gigabyte each."""
_LEAST_PLAIN_LOG = -600
"""A probability above this keeps all its digits as a float, with room to spare for a step's own products."""
_MOST_CHAIN_STATES = 512
"""Up to here, a product with the interface's transition matrix is quicker than a slice of a junction tree."""
_MOST_UNROLLED = 10**8
"""Arcs and variables in a forecast, as for `unroll`."""
_MOST_KEPT_GRAPHS = 32
"""There is one for each pattern of gaps in two successive rows, and most streams have few patterns."""


@functools.cache
def _kind_in_logs() -> Any:
    return FactorGraph([Factor([Var(0, 2)], log_values=[0, 2 * _LEAST_PLAIN_LOG])])._core.to_arrays()["table_kind"]


class Forecast(Mapping[Hashable, Floats]):
    """Each variable's distribution at the coming steps, by name, as an array of shape (steps, states).

    Attributes
    ----------
    exact : bool
        False only if the network was too entangled for that.
    """

    def __init__(self, names: Names, rows: Floats, exact: bool) -> None:
        self._names, self._rows, self.exact = names, rows, exact

    def __getitem__(self, name: Any) -> Floats:
        i = self._names.index(name)
        return self._rows[:, self._names.offsets[i] : self._names.offsets[i + 1]]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._names.keys)

    def __len__(self) -> int:
        return len(self._names)

    def to_pandas(self) -> Any:
        """Return a frame with a row for each step ahead, from 1, and a column for each (variable, state)."""
        pandas = require("pandas", "pandas")
        pairs = [(name, state) for i, name in enumerate(self._names.keys) for state in self._names.states(i)]
        columns = pandas.MultiIndex.from_tuples(pairs, names=["variable", "state"])
        return pandas.DataFrame(self._rows, pandas.RangeIndex(1, len(self._rows) + 1, name="ahead"), columns)

    def __repr__(self) -> str:
        return f"<Forecast of {abridged(self._names.keys)} for {len(self._rows)} steps>"

    def _repr_html_(self) -> Any:
        return self.to_pandas()._repr_html_()


class _Belief(NamedTuple):
    """The interface after a step: the states of those observed, and the log probabilities of the rest together."""

    known: dict[int, int]
    hidden: tuple[int, ...]
    logs: Floats

    @property
    def least(self) -> float:
        return float(self.logs.min(initial=0, where=self.logs > -np.inf))


class Tracker:
    """Follows a stream exactly, in constant time and memory for each step. `DynamicBayesianNetwork.online` makes one.

    Attributes
    ----------
    steps : int
        How many rows it has taken.
    log_likelihood : float
        The log probability of them all.
    """

    def __init__(self, model: Any) -> None:
        self._slice, self._static, self._two = model._slice, model._num_static, model._slices._core.to_arrays()
        self.steps, self.log_likelihood = 0, 0.0
        two, size = self._two, len(self._slice)
        parents = two["scope"][two["scope_begin"][size] :]
        self._interface: list[int] = sorted({*range(self._static), *parents[parents < size].tolist()})
        # No product of one entry from each table is lower, unless it is 0. A rule multiplies one number for each axis.
        least = np.minimum.reduceat(
            np.where(two["numbers"] > 0, two["numbers"], 1), two["table_offset"][:-1].astype(np.intp)
        )
        powers = np.where(two["table_kind"][two["table_id"]] == 0, 1, np.diff(two["scope_begin"]))
        self._least_step = float(powers @ np.log(least[two["table_id"]]))
        self._belief: _Belief | None = None
        self._graphs: dict[Hashable, FactorGraph] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_chain", "_names")} | {"_graphs": {}}

    def update(self, row: Evidence | None = None, *, likelihood: Likelihood | None = None) -> Result:
        """Take the next step's observations, by name, and return the beliefs given all the rows so far.

        The result's variables are this step's and the static ones, by name; and as (name, -1), those of the step
        before that have a child in this one. Its `log_z` is the row's log probability given the earlier rows.

        Raises
        ------
        ImpossibleEvidence
            If the earlier rows rule this one out. The tracker then stays as it was.
        """
        seen, soft = dict(self._slice.observed(row)), self._slice.likelihoods(likelihood)
        for i, state in self._belief.known.items() if self._belief else ():
            if i < self._static and seen.setdefault(i, state) != state:
                raise ImpossibleEvidence(f"step {self.steps}: {self._slice.key(i)!r} is static, but changes")
        hidden = tuple(i for i in self._interface if i not in seen)
        graph, found = self._window(1, tuple(map(self._now, hidden)))
        found |= {self._now(i): state for i, state in seen.items()}
        evidence = {graph._names.var(i): graph._names.states(i)[state] for i, state in found.items()}
        try:
            result = infer(graph, evidence, likelihood=likelihood, method="jtree")
        except ImpossibleEvidence:
            raise ImpossibleEvidence(f"step {self.steps}: the row has probability 0, given those before") from None
        least = self._least_step + sum(math.log(min(filter(None, weights)) / max(weights)) for _, weights in soft)
        logs = self._joint_logs(graph, result, hidden, found, likelihood, least)
        self._belief = _Belief({i: seen[i] for i in self._interface if i in seen}, hidden, logs)
        self.steps, self.log_likelihood = self.steps + 1, self.log_likelihood + result.log_z
        return result

    def _joint_logs(
        self, graph: FactorGraph, result: Result, hidden: Sequence[int], found: dict[int, int], soft: Any, least: float
    ) -> Floats:
        """Return the new belief. A state too unlikely for a float may come back, so it gets a question of its own."""
        if not hidden:
            return np.zeros(())
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(result.factor_marginal(len(graph.factors) - 1).values)
        if (
            least + (self._belief.least if self._belief else 0) < _LEAST_PLAIN_LOG
            and (low := logs < _LEAST_PLAIN_LOG).any()
        ):
            rows = np.full((low.sum(), len(graph.vars)), -1)
            rows[:, list(found)], rows[:, [self._now(i) for i in hidden]] = list(found.values()), np.argwhere(low)
            weights = {graph._names.var(i): np.tile(w, (len(rows), 1)) for i, w in graph._names.likelihoods(soft)}
            batch = JunctionTree(graph).infer_batch(rows, likelihood=weights or None, query=[], coding="positions")
            logs[low] = batch.log_z - result.log_z
        return logs

    def forecast(self, steps: int, **options: Any) -> Forecast:
        """Return each variable's distribution at each of the next `steps` steps. The options are as for `infer`."""
        steps, names = whole_number(steps, "the number of steps", low=1), self._names
        if steps * int(self._two["scope_begin"][-1]) > _MOST_UNROLLED:
            raise TooLarge(f"a forecast of {steps:,} steps is too long")
        shape = self._slice.counts[self._interface].tolist()
        if self._belief is None or options.keys() - {"threads"} or self._chain is None:
            result = infer(*self._window(steps, None), **options)
            flat = result._core.marginals()
            return Forecast(
                names, flat[len(flat) - steps * int(names.offsets[-1]) :].reshape(steps, -1).copy(), result.exact
            )
        (transition, readout), joints = self._chain, np.zeros((steps, *shape))
        joints[(0, *(self._belief.known.get(i, slice(None)) for i in self._interface))] = np.exp(self._belief.logs)
        joints = joints.reshape(steps, -1)
        for before, after in itertools.pairwise(joints):
            np.dot(before, transition, out=after)
        return Forecast(names, joints @ readout / joints.sum(axis=1, keepdims=True), True)

    @functools.cached_property
    def _names(self) -> Names:
        return self._slice.subset(range(self._static, len(self._slice)))  # type: ignore[no-any-return]

    @functools.cached_property
    def _chain(self) -> tuple[Floats, Floats] | None:
        """The interface as a Markov chain, if it is small and a slice is narrow enough for that."""
        if math.prod(self._slice.counts[self._interface].tolist()) > _MOST_CHAIN_STATES:
            return None
        try:
            return self._matrices()
        except TooLarge:
            return None

    def _matrices(self) -> tuple[Floats, Floats]:
        """Return for each joint state of the interface the next one's distribution, and each variable's in turn."""
        shape, past = self._slice.counts[self._interface].tolist(), len(self._interface)
        count, fixed = math.prod(shape), math.prod(shape[: self._static])
        both = tuple(sorted({*range(past), *map(self._now, self._interface)}))
        graph = FactorGraph._wrap(self._new_window(1, (), both, False))
        joint = infer(graph, method="jtree", threads=1).factor_marginal(len(graph.factors) - 1).values
        # The static variables are on both sides, and keep their states.
        transition = count * joint.reshape(fixed, -1, 1, count // fixed) * np.eye(fixed)[:, None, :, None]
        rows = np.full((count, past + len(self._names)), -1, np.int32)
        rows[:, :past] = np.argwhere(np.ones(shape))
        plain, new = FactorGraph._wrap(self._new_window(1, (), None, False)), range(past, rows.shape[1])
        batch = JunctionTree(plain, threads=1).infer_batch(rows, query=new)
        return transition.reshape(count, count), np.hstack([batch.marginal(i) for i in new])

    def _now(self, i: int) -> int:
        """Return the index in a window of a slice's variable at its first new step."""
        return i if i < self._static or self._belief is None else i + len(self._interface) - self._static

    def _window(self, length: int, linked: tuple[int, ...] | None) -> tuple[FactorGraph, dict[int, int]]:
        """Return the graph of the present belief and `length` more slices, and what is observed of the interface."""
        belief = self._belief
        in_logs = belief is not None and belief.least < _LEAST_PLAIN_LOG
        held = None if belief is None else tuple(map(self._interface.index, belief.hidden))
        if (key := (length, held, linked, in_logs)) not in self._graphs:
            if len(self._graphs) >= _MOST_KEPT_GRAPHS:
                self._graphs.clear()
            self._graphs[key] = FactorGraph._wrap(
                self._new_window(*key), None if linked is None else self._step_names()
            )
        graph = self._graphs[key]
        if belief is None:
            return graph, {}
        if in_logs:
            graph.factors[0].log_values[...] = belief.logs
        else:
            graph.factors[0].values[...] = np.exp(belief.logs)
        return graph, {k: belief.known[i] for k, i in enumerate(self._interface) if i in belief.known}

    def _sources(self) -> list[int]:
        """Return the variable of a slice that each one in a window of one step stands for."""
        size = len(self._slice)
        return [*range(size)] if self._belief is None else [*self._interface, *range(self._static, size)]

    def _step_names(self) -> Names:
        sources, past, listed = (
            self._sources(),
            0 if self._belief is None else len(self._interface),
            self._slice.state_names,
        )
        keys = [
            (self._slice.key(i), -1) if self._static <= k < past else self._slice.key(i) for k, i in enumerate(sources)
        ]
        return Names(np.arange(len(keys)), self._slice.counts[sources], keys, listed and [listed[i] for i in sources])

    def _new_window(
        self, length: int, held: Sequence[int] | None, linked: Sequence[int] | None, in_logs: bool
    ) -> _core.Graph:
        """Return `length` slices after the interface, or from the start if nothing is `held`.

        The first table is over the variables that are `held`, and the last over those that are `linked`, if any.
        """
        two, size, width = self._two, len(self._slice), len(self._slice) - self._static
        before = np.arange(size) if held is None else np.array(self._interface, np.int64)
        later = np.arange((length - (held is None)) * width)
        factors = np.concatenate([before if held is None else before[:0], size + later % width])
        arrays = select(two, factors)
        shift = np.repeat(
            np.concatenate([np.zeros(len(factors) - len(later), np.int64), later - later % width]),
            np.diff(arrays["scope_begin"]),
        )
        kept = np.concatenate([before, size + later])  # as they are numbered in the unrolled network
        for order in "scope", "given":
            arrays[order] = np.searchsorted(kept, arrays[order] + shift * (arrays[order] >= self._static))
        states = two["states"][np.concatenate([before, size + later % width])]
        if held is not None:
            arrays = joined(self._table(held, states, in_logs), arrays)
        if linked is not None:
            arrays = joined(arrays, self._table(linked, states, False))
        return _core.Graph.from_arrays(arrays | {"labels": np.arange(len(kept)), "states": states})

    def _table(self, members: Sequence[int], states: Integers, in_logs: bool) -> Arrays:
        """Return the arrays of one table of ones."""
        scope = np.array(members, np.int64)
        if (count := math.prod(states[scope].tolist())) > _MOST_JOINT_STATES:
            names = abridged([self._slice.key(i) for i in np.take(self._sources(), scope)])
            raise TooLarge(
                f"the unobserved variables that link one step to the next, {names}, have over "
                f"{_MOST_JOINT_STATES:,} joint states; unroll the network and use an approximate method"
            )
        return {
            "scope_begin": np.array([0, len(scope)]),
            "scope": scope,
            "given": scope,
            "table_id": np.zeros(1, np.int64),
            "table_offset": np.array([0, count]),
            "table_kind": _kind_in_logs() if in_logs else np.zeros(1, np.uint8),
            "numbers": np.full(count, 0.0 if in_logs else 1.0),
        }

    def __repr__(self) -> str:
        return f"<Tracker after {self.steps} steps: log likelihood {self.log_likelihood:.10g}>"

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
from ..arguments import Floats, abridged, whole_number
from ..engines import Engine
from ..errors import ImpossibleEvidence, TooLarge
from ..factor import Factor
from ..frames import pandas, state_index
from ..graph import FactorGraph
from ..inference import infer
from ..names import Evidence, Likelihood, Names
from ..results import Result
from ..variables import trusted_vars
from .separation import keys_at

_MOST_JOINT_STATES = 2**26
"""Of the interface's unobserved variables. A step holds several tables of this size, of half a gigabyte each."""
_LEAST_PLAIN_LOG = -600
"""A probability above this keeps all its digits as a float, with room to spare for a step's own products."""
_MOST_CHAIN_STATES = 512
"""Up to here, a product with the interface's transition matrix is quicker than a slice of a junction tree."""
_CHAIN_SLICES, _SLICES_FOR_EACH_STATE = 16, 0.25
"""Measured: finding that matrix takes as long as so many slices, and so many more for each of its rows. Forecasts
unroll the network until they have spent as much, which at worst doubles the time of the better choice."""
_MOST_FORECAST = 10**8
"""Variables in all the steps, as for `unroll`."""
_ONE_THREAD = (("threads", "1"),)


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
        ahead = pandas().RangeIndex(1, len(self._rows) + 1, name="ahead")
        return pandas().DataFrame(self._rows, ahead, state_index(self._names, range(len(self))))

    def __repr__(self) -> str:
        return f"<Forecast of {abridged(self._names.keys)} for {len(self._rows)} steps>"

    def _repr_html_(self) -> Any:
        return self.to_pandas()._repr_html_()


class _Belief(NamedTuple):
    """The interface after a step: the states of those observed, and the joint distribution of the rest."""

    known: dict[int, int]
    hidden: Factor


class Tracker:
    """Follows a stream exactly, in constant time and memory for each step. `DynamicBayesianNetwork.online` makes one.

    Attributes
    ----------
    steps : int
        How many rows it has taken.
    log_likelihood : float
        The log probability of them all.
    """

    # A step's graph is made of the tables of one of the model's two slices, and keeps their labels.

    def __init__(self, model: Any) -> None:
        core, size = model._slices._core.copy(), len(model._slice)
        self._slice: Names = model._slice
        self._static: int = model._num_static
        self._slices = FactorGraph._wrap(core, model._slices._names)
        parents = {i for f in range(size, core.num_factors) for i in core.scope(f) if i < size}
        self._interface = sorted(parents.union(range(self._static)))
        self._belief: _Belief | None = None
        self._steps_ahead = 0  # of all forecasts so far
        self.steps, self.log_likelihood = 0, 0.0

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not hasattr(Tracker, key)}  # but cached properties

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
        hidden = [i for i in self._interface if i not in seen]
        graph, found = self._step(hidden), dict(self._known()) | {self._index(i): state for i, state in seen.items()}
        weights = [(self._index(i), each) for i, each in soft]
        try:
            answer = _core.infer((graph._core, "jtree", ()), list(found.items()), weights, None, None, None)
        except ImpossibleEvidence:
            raise ImpossibleEvidence(f"step {self.steps}: the row has probability 0, given those before") from None
        joint, variables = answer.factor_marginal(graph._core.num_factors - 1).values(), self._vars(hidden, False)
        if joint.item(joint.argmin()) > math.exp(_LEAST_PLAIN_LOG):
            table = Factor._wrap(_core.dense_factor(variables, variables, joint))
        else:
            with np.errstate(divide="ignore"):
                logs = np.log(joint, out=joint)
            if self._least_log(weights) < _LEAST_PLAIN_LOG:  # a state too unlikely for a float may come back
                low = logs < _LEAST_PLAIN_LOG
                columns = dict(zip(map(self._index, hidden), low.nonzero())) | found
                logs[low] = _log_masses(graph, int(low.sum()), columns, weights) - answer.log_z()
            table = Factor(trusted_vars(variables), log_values=logs)
        self._belief = _Belief({i: seen[i] for i in self._interface if i in seen}, table)
        self.steps, self.log_likelihood = self.steps + 1, self.log_likelihood + answer.log_z()
        return Result(answer, graph)

    def forecast(self, steps: int, **options: Any) -> Forecast:
        """Return each variable's distribution at each of the next `steps` steps. The options are as for `infer`."""
        steps, names = whole_number(steps, "the number of steps", low=1), self._names
        if steps * len(names) > _MOST_FORECAST:
            raise TooLarge(f"a forecast of {steps:,} steps is too long")
        shape = list(map(self._slice.counts.item, self._interface))
        self._steps_ahead += steps
        repaid = self._steps_ahead >= _CHAIN_SLICES + _SLICES_FOR_EACH_STATE * min(math.prod(shape), _MOST_CHAIN_STATES)
        if self._belief is None or options.keys() - {"threads"} or not repaid or self._chain is None:
            return self._unrolled_forecast(steps, options)
        (transition, readout), (known, table) = self._chain, self._belief
        joints = np.zeros([steps, *shape])
        now = table._core.values() if table._core.kind == "dense" else np.exp(table.log_values)
        joints[(0, *[known.get(i, slice(None)) for i in self._interface])] = now
        joints = joints.reshape(steps, -1)
        for before, after in itertools.pairwise(joints):
            before.dot(transition, after)
        return Forecast(names, joints.dot(readout) / np.add.reduce(joints, 1, keepdims=True), True)

    def _unrolled_forecast(self, steps: int, options: dict[str, Any]) -> Forecast:
        belief, names = self._belief, self._names
        start, length = (None, steps) if belief is None else (belief.hidden._core, steps + 1)
        core = _core.unrolled(self._slices._core, self._static, len(self._slice), length, start)
        result = infer(FactorGraph._wrap(core), None if belief is None else belief.known, **options)
        rows = result._core.marginals()[-steps * sum(names.counts.tolist()) :]
        return Forecast(names, rows.reshape(steps, -1), result.exact)

    def _vars(self, indices: Sequence[int], later: bool) -> list[Any]:
        """Return some of a slice's variables as (label, states), in the first slice or in a later one."""
        shift, count = later * (len(self._slice) - self._static), self._slice.counts.item
        return [(i if i < self._static else i + shift, count(i)) for i in indices]

    def _index(self, i: int) -> int:
        """Return the index in the next step's graph of a slice's variable. The interface comes first there."""
        return i if i < self._static or self._belief is None else i + len(self._interface) - self._static

    def _known(self) -> list[tuple[int, int]]:
        """Return what is observed of the interface, by index in the next step's graph."""
        known = self._belief.known if self._belief else {}
        return [(k, known[i]) for k, i in enumerate(self._interface) if i in known]

    def _step(self, hidden: Sequence[int]) -> FactorGraph:
        """Return the graph of the next step. Its last table is of ones, and joins the `hidden` variables."""
        if math.prod(map(self._slice.counts.item, hidden)) > _MOST_JOINT_STATES:
            raise TooLarge(
                f"the unobserved variables that link one step to the next, {abridged(keys_at(self._slice, hidden))}, "
                f"have over {_MOST_JOINT_STATES:,} joint states; unroll the network and use an approximate method"
            )
        link = _core.Factor(self._vars(hidden, self._belief is not None))
        if self._belief is None:
            first = map(self._slices._core.factor, range(len(self._slice)))
            return FactorGraph._wrap(_core.Graph([*first, link], ()), self._slice)
        tables, past = self._later_tables, self._vars(self._interface, False)
        return FactorGraph._wrap(_core.Graph([self._belief.hidden._core, *tables, link], past), self._step_names)

    def _least_log(self, soft: Sequence[tuple[int, list[float]]]) -> float:
        """Return a bound below the log probability of every joint state that is possible in the next step."""
        before = self._belief.hidden.log_values if self._belief else np.zeros(())
        spread = sum(math.log(min(filter(None, weights))) - math.log(max(weights)) for _, weights in soft)
        return float(before.min(initial=0, where=before > -np.inf)) + self._least_product + spread

    @functools.cached_property
    def _least_product(self) -> float:
        """No positive product of an entry from each table has a lower log. A rule multiplies a number for each axis."""
        two = self._slices._core.to_arrays()
        positive, starts = np.where(two["numbers"] > 0, two["numbers"], 1), two["table_offset"][:-1].astype(np.intp)
        powers = np.where(two["table_kind"][two["table_id"]] == 0, 1, np.diff(two["scope_begin"]))
        return float(powers @ np.log(np.minimum.reduceat(positive, starts)[two["table_id"]]))

    @functools.cached_property
    def _later_tables(self) -> list[_core.Factor]:
        core = self._slices._core
        return list(map(core.factor, range(len(self._slice), core.num_factors)))

    @functools.cached_property
    def _names(self) -> Names:
        """Those of the variables that change with time."""
        return self._slice.subset(range(self._static, len(self._slice))) if self._static else self._slice

    @functools.cached_property
    def _step_names(self) -> Names:
        """Those of the graph of any step but the first."""
        both = self._slices._names
        names = both.subset([*self._interface, *range(len(self._slice), len(both))])
        past = [self._slice.key(i) if i < self._static else (self._slice.key(i), -1) for i in self._interface]
        return Names(names.labels, names.counts, [*past, *self._names.keys], names.state_names)

    @functools.cached_property
    def _chain(self) -> tuple[Floats, Floats] | None:
        """For each joint state of the interface: the next one's distribution, and each variable's in turn.

        None unless the interface is small and a slice is narrow enough.
        """
        past = self._vars(self._interface, False)
        shape = [states for _, states in past]
        count, fixed = math.prod(shape), math.prod(shape[: self._static])
        if count > _MOST_CHAIN_STATES:
            return None
        new = self._vars(range(self._static, len(self._slice)), True)
        following = self._vars(self._interface[self._static :], True)
        links = [_core.Factor(past + following), *(_core.Factor([*past, var]) for var in new)]
        try:
            graph = _core.Graph(links + self._later_tables, ())
            answer = _core.infer((graph, "jtree", _ONE_THREAD), (), (), None, None, None)
            transition, *readouts = [answer.factor_marginal(f).values().reshape(count, -1) for f in range(len(links))]
        except TooLarge:
            return None
        if self._static:  # they are on both sides, and keep their states
            transition = transition.reshape(fixed, -1, 1, count // fixed) * np.eye(fixed)[:, None, :, None]
        return count * transition.reshape(count, count), count * np.concatenate(readouts, axis=1)

    def __repr__(self) -> str:
        return f"<Tracker after {self.steps} steps: log likelihood {self.log_likelihood:.10g}>"


def _log_masses(graph: FactorGraph, rows: int, states: Mapping[int, Any], soft: Sequence[Any]) -> Floats:
    """Return log Z for some cases, in which each of `states` is one for all or a column. All have the same `soft`."""
    columns = [np.full(rows, column, np.int32) for column in states.values()]
    cases = _core.Cases(rows, list(states), columns, [(i, np.tile(weights, (rows, 1))) for i, weights in soft])
    masses: Floats = Engine(graph, "jtree")._core.infer_batch(cases, [], 0.0, None).log_z()
    return masses

"""What hidden Markov models of numbers share, and their fitting. The core does each E-step."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from ..arguments import Floats, abridged, checked_weights, whole_number
from ..errors import ConvergenceWarning, InvalidInput, UnknownName
from ..progress import Listener, ProgressLike, watched
from .chain import MarkovChain, sample_steps
from .family import declared_states
from .hidden import HiddenChain
from .questions import require_possible
from .sampling import named
from .sequences import NONE, Layout, NumberRows, Sequences

Model = TypeVar("Model", bound="NumericHMM")

_CLUSTERED_STEPS, _CLUSTER_ROUNDS = 10_000, 20
"""k-means only starts a fit, so it looks at a sample of the steps for a few rounds."""


@dataclass(frozen=True, eq=False)
class EmissionFit(Generic[Model]):
    """A fitted `GaussianHMM` or `PoissonHMM`. The attributes are as in `Fit`."""

    model: Model
    method: str
    converged: bool
    iterations: int
    log_likelihood: Floats = field(repr=False)


class NumericHMM(HiddenChain):
    """A hidden Markov model that emits a row of numbers at each step. Each parameter has an entry for each state."""

    _parameter_names: ClassVar[tuple[str, ...]]

    def _set(self, columns: Sequence[Hashable] | None, *parameters: Floats) -> None:
        self._columns, self._parameters = None if columns is None else list(columns), parameters
        if columns is not None and not len(columns) == len(set(columns)) == parameters[0].shape[1]:
            raise InvalidInput(f"columns must be {parameters[0].shape[1]} different names, not {abridged(columns)}")

    @property
    def columns(self) -> list[Hashable] | None:
        """The names of the numbers in a row, if they have any."""
        return None if self._columns is None else list(self._columns)

    @staticmethod
    def _prepare(rows: NumberRows) -> Floats:
        """Check the values, and return each step's part of the log-likelihood that no parameter changes, if any."""
        raise NotImplementedError

    @staticmethod
    def _emissions(matrix: _core.StepMatrix, offsets: Floats, parameters: Sequence[Floats]) -> _core.Emissions:
        raise NotImplementedError

    def _statistics(self, points: Floats, weights: Floats, state: int) -> Floats:
        """Return the statistics of the core's emissions, for steps that are known to be in one state."""
        raise NotImplementedError

    @staticmethod
    def _scale(values: Floats) -> Floats:
        """Return what `_maximised` needs to know of the data as a whole."""
        return NONE

    @staticmethod
    def _maximised(moments: Floats, old: Sequence[Floats], fixed: set[str], scale: Floats) -> list[Floats]:
        """Return the likeliest parameters, given a row of mean statistics for each state."""
        raise NotImplementedError

    def _draw(self, states: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
        raise NotImplementedError

    def _rows(self, sequences: Any, lengths: ArrayLike | None) -> NumberRows:
        return NumberRows(sequences, lengths, "the observations", self._parameters[0].shape[1], self._columns)

    def _observed(self, sequences: Any, lengths: ArrayLike | None) -> tuple[Layout, Any]:
        rows = self._rows(sequences, lengths)
        return rows, self._emissions(rows.matrix(), self._prepare(rows), self._parameters)

    def sample(
        self, length: int, n: int | None = None, *, seed: int | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return random states and a row of observations for each: one sequence, or arrays with `n` of them."""
        numbers = sample_steps(self._chain.unroll(length), n, seed)
        return named(self._states, numbers), self._draw(numbers, np.random.default_rng(seed))

    @classmethod
    def _clustered(cls, sequences: Any, states: Any, lengths: Any, seed: int) -> tuple[NumberRows, Any, Floats]:
        """Return the rows, the states, and a centre for each by k-means++ (Arthur and Vassilvitskii, 2007)."""
        rows, names = NumberRows(sequences, lengths, "the observations", None, None), declared_states(states, "states")
        cls._prepare(rows)
        if not rows.values.size:
            raise InvalidInput("there are no observations")
        random = np.random.default_rng(whole_number(seed, "seed"))
        sample = rows.values[random.choice(len(rows.values), min(len(rows.values), _CLUSTERED_STEPS), replace=False)]
        middle, units = sample.mean(axis=0), np.where(sample.std(axis=0) > 0, sample.std(axis=0), 1)
        points = (sample - middle) / units
        centres, gaps = np.empty((len(names), points.shape[1])), np.ones(len(points))
        for k in range(len(centres)):
            centres[k] = points[random.choice(len(points), p=gaps / gaps.sum() if gaps.any() else None)]
            squares = ((points - centres[k]) ** 2).sum(axis=1)
            gaps = np.minimum(gaps, squares) if k else squares
        for _ in range(_CLUSTER_ROUNDS):
            nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
            for k in np.unique(nearest):
                centres[k] = points[nearest == k].mean(axis=0)
        return rows, names, centres[np.argsort(centres[:, 0])] * units + middle

    def fit(
        self: Model,
        sequences: Any,
        lengths: ArrayLike | None = None,
        *,
        labels: Any = None,
        weights: ArrayLike | None = None,
        fixed: str | Iterable[str] = (),
        max_iter: int = 500,
        tol: float = 1e-8,
        threads: int = 0,
        progress: ProgressLike = False,
    ) -> EmissionFit[Model]:
        """Fit a new model by Baum-Welch, starting from this one; or by counting, if the steps have `labels`.

        Parameters
        ----------
        labels : optional
            The state of every step, laid out as the sequences are.
        weights : array_like, optional
            How many times each sequence counts.
        fixed : list, optional
            What to leave as it is: "initial", "transition", or a parameter of the emissions such as "means".
        max_iter, tol
            It stops after so many iterations, or at a relative gain of `tol` in the log-likelihood.
        """
        rows, held = self._rows(sequences, lengths), {fixed} if isinstance(fixed, str) else set(fixed)
        names, offsets = ("initial", "transition", *self._parameter_names), self._prepare(rows)
        if unknown := held - set(names):
            raise UnknownName(f"the model has no {unknown.pop()!r} to fix; it has {', '.join(map(repr, names))}")
        count = len(rows.offsets) - 1
        times = np.ones(count) if weights is None else checked_weights(weights, count)
        if not times @ np.diff(rows.offsets) > 0:
            raise InvalidInput("there are no observations to fit")
        if not tol >= 0:
            raise InvalidInput(f"tol must be at least 0, not {tol!r}")
        most, threads = whole_number(max_iter, "max_iter"), whole_number(threads, "threads")
        matrix, scale = rows.matrix(), self._scale(rows.values)

        def maximise(old: list[Floats], first: Floats, moves: Floats, statistics: Floats) -> list[Floats]:
            totals, seen = statistics[0], statistics[0] > 0
            emitted = self._maximised((statistics[1:] / np.where(seen, totals, 1)).T, old[2:], held, scale)
            for new, given in zip(emitted, old[2:]):
                new[~seen] = given[~seen]
            out = moves.sum(axis=1, keepdims=True)
            fitted = [first / first.sum(), np.divide(moves, out, out=old[1].copy(), where=out > 0), *emitted]
            return [given if name in held else new for name, given, new in zip(names, old, fitted)]

        def expect(tables: list[Floats], listener: Listener | None) -> tuple[float, list[Floats]]:
            emissions = self._emissions(matrix, offsets, tables[2:])
            logs, *counts = _core.chain_counts(
                tables[0], tables[1], NONE, emissions, rows.offsets, times, threads, listener
            )
            logs[times == 0] = 0
            require_possible(logs)
            return float((times * logs).sum()), counts

        def run(listener: Listener | None) -> tuple[list[Floats], list[float], bool]:
            tables, trace = [self._initial, self._transition, *self._parameters], list[float]()
            if labels is not None:
                tables = maximise(tables, *self._counted(rows, labels, times))
                return tables, [expect(tables, listener)[0]], True
            before, counts = expect(tables, None)
            while len(trace) < most:
                tables = maximise(tables, *counts)
                now, counts = expect(tables, None)
                trace.append(now)
                if listener:
                    listener("iterations", len(trace), 0 if tol else most)
                if tol and now - before <= tol * abs(before):
                    return tables, trace, True
                before = now
            return tables, trace, False

        tables, trace, converged = watched(progress, run)
        if tol and not converged:
            message = f"the fit had not converged after {most} iterations; raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        model = self._with_tables(tables, rows.labels)
        return EmissionFit(model, "em" if labels is None else "counting", converged, len(trace), np.array(trace))

    def _with_tables(self: Model, tables: list[Floats], columns: Sequence[Hashable] | None) -> Model:
        """Return a model with these tables, which come of an M-step and need none of the constructor's checks."""
        initial, transition, *parameters = held = [np.array(table, order="C") for table in tables]
        for table in held:
            table.flags.writeable = False
        model, chain = object.__new__(type(self)), object.__new__(MarkovChain)
        for each in model, chain:
            each._states, each._initial, each._transition = self._states, initial, transition
        model._chain = chain
        model._set(columns, *parameters)
        return model

    def _counted(self, rows: NumberRows, labels: Any, times: Floats) -> tuple[Floats, Floats, Floats]:
        """Return what an E-step would, for steps whose states are known."""
        read, k, lengths = Sequences(labels, self._states, None, "state"), len(self._states), np.diff(rows.offsets)
        codes = read.codes.astype(np.intp)
        if len(codes) != len(rows.values) or (len(read.offsets) > 2 and not np.array_equal(read.offsets, rows.offsets)):
            raise InvalidInput("labels must have one state for each step, in sequences of the same lengths")
        if codes.min() < 0:
            raise InvalidInput(f"{rows.place(int(codes.argmin()))} has no label; label every step, or none")
        each, starts = times.repeat(lengths), rows.offsets[:-1][lengths > 0]
        onward = each.copy()
        onward[starts] = 0
        moves = np.bincount(np.roll(codes, 1) * k + codes, onward, k * k).reshape(k, k)
        statistics = [self._statistics(rows.values[codes == i], each[codes == i], i) for i in range(k)]
        return np.bincount(codes[starts], each[starts], k).astype(float), moves.astype(float), np.transpose(statistics)

    def _saved_fields(self) -> dict[str, Any]:
        parameters = dict(zip(self._parameter_names, self._parameters))
        return self._chain._saved_fields() | parameters | {"columns": self._columns}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._transition, *self._parameters, self._initial, self._states, self._columns)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self._states)} states, {self._parameters[0].shape[1]} numbers a step>"

"""Hidden Markov models that emit numbers: Gaussian measurements and Poisson counts."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..arguments import Floats, floats
from ..errors import InvalidInput
from ..labelled import aligned, is_frame, is_labelled, positions, with_states
from .baum_welch import NumericHMM
from .chain import indexed
from .sequences import NONE, NumberRows

_LEAST_VARIANCE = 1e-6
"""As a share of the data's own. A state that settles on one point would otherwise have an unbounded likelihood."""
_LEAST_RATE = 1e-3
"""As a share of the data's mean, for a first guess only, since Baum-Welch never leaves a rate of 0."""


def _by_state(given: Any, states: Sequence[Hashable], columns: Any, what: str) -> tuple[Floats, Any]:
    """Return a number, a row or a matrix for each state in turn, and the names of the columns if there are any."""
    given = indexed(given)
    first: Any = next(iter(given.values()), 0) if isinstance(given, Mapping) else None
    if not is_labelled(given):
        values = floats(given, what)
    elif _has_one_axis(given, states):
        values = aligned(given, [None], [states], what)
    elif is_frame(first) or np.ndim(first) == 2:
        found = dict(zip(positions(list(given), states, what).tolist(), given.values()))
        values = floats([_square(found[i], columns, what) for i in sorted(found)], what)
    elif isinstance(given, list | tuple) and is_frame(given[0]):
        values = floats([_square(one, columns, what) for one in given], what)
    else:
        values, (_, columns) = with_states(given, [None, None], [states, columns], what)
    if values.shape[:1] != (len(states),) or not values.size:
        raise InvalidInput(f"{what} need an entry for each of the {len(states)} states, not shape {values.shape}")
    values = np.array(values[:, None] if values.ndim == 1 else values, order="C")
    _require(np.isfinite(values), states, f"{what} must be finite")
    values.flags.writeable = False
    return values, columns


def _has_one_axis(given: Any, states: Sequence[Hashable]) -> bool:
    if isinstance(given, Mapping):
        return all(
            not hasattr(value, "__len__") and (key in states or not isinstance(key, tuple))
            for key, value in given.items()
        )
    return getattr(given, "ndim", 0) == 1 and getattr(getattr(given, "index", None), "nlevels", 1) == 1


def _square(matrix: Any, columns: Any, what: str) -> Floats:
    labels = list(matrix.columns) if columns is None and is_frame(matrix) else columns
    return aligned(matrix, [None, None], [labels, labels], what)


def _require(fine: NDArray[np.bool_], states: Sequence[Hashable], rule: str) -> None:
    if not fine.all():
        raise InvalidInput(f"{rule}, unlike those of state {states[int(np.argwhere(~fine)[0, 0])]!r}")


class GaussianHMM(NumericHMM):
    """A Markov chain whose states each emit a measurement, or several, from a normal distribution.

    It answers the questions of `HiddenMarkovModel`. A sequence has a row of measurements for each step, or is flat if
    there is only one.

    Parameters
    ----------
    transition, initial, states
        The hidden chain, as for `MarkovChain`.
    means : array_like, mapping or DataFrame
        A number or a row for each state.
    covariances : array_like, mapping or DataFrame
        For each state, the variances of independent measurements, or a whole covariance matrix.
    columns : sequence, optional
        The names of the measurements, by which the columns of a frame are matched. By default those of `means`.

    Examples
    --------
    >>> level = fx.GaussianHMM([[0.9, 0.1], [0.1, 0.9]], means=[0, 3], covariances=[1, 1], states=["low", "high"])
    >>> level.viterbi([0.2, 1.7, -0.4, 2.9, 3.3]).states.tolist()
    ['low', 'low', 'low', 'high', 'high']
    """

    _parameter_names = ("means", "covariances")

    def __init__(
        self,
        transition: Any,
        means: Any,
        covariances: Any,
        initial: Any = None,
        states: Sequence[Hashable] | None = None,
        columns: Sequence[Hashable] | None = None,
    ) -> None:
        super().__init__(transition, initial, states)
        means, columns = _by_state(means, self._states, columns, "the means")
        covariances, _ = _by_state(covariances, self._states, columns, "the covariances")
        if means.ndim != 2 or covariances.shape not in (means.shape, (*means.shape, means.shape[-1])):
            raise InvalidInput(f"means of shape {means.shape} and covariances of shape {covariances.shape} do not fit")
        variances = covariances if covariances.ndim == 2 else covariances.diagonal(0, 1, 2)
        _require(variances > 0, self._states, "variances must be positive")
        if covariances.ndim == 3:
            deviations = np.sqrt(variances)
            correlations = covariances / deviations[:, :, None] / deviations[:, None]
            symmetric = np.isclose(correlations, correlations.swapaxes(1, 2))
            _require(symmetric, self._states, "covariances must be symmetric")
            least = means.shape[1] * np.finfo(float).eps  # an eigenvalue that rounding alone could leave
            _require(np.linalg.eigvalsh(correlations) > least, self._states, "covariances must be positive definite")
        self._set(columns, means, covariances)

    @property
    def means(self) -> Floats:
        """A row for each state, read-only."""
        return self._parameters[0]

    @property
    def covariances(self) -> Floats:
        """For each state a row of variances or a matrix, as they were given; read-only."""
        return self._parameters[1]

    @classmethod
    def guess(
        cls,
        sequences: Any,
        states: int | Sequence[Hashable],
        lengths: Any = None,
        *,
        covariance: Literal["diagonal", "full"] = "diagonal",
        seed: int = 0,
    ) -> GaussianHMM:
        """Return a start for `fit`: means by k-means, the data's own variances, and uniform transitions."""
        if covariance not in ("diagonal", "full"):
            raise InvalidInput(f"covariance must be 'diagonal' or 'full', not {covariance!r}")
        rows, names, centres = cls._clustered(sequences, states, lengths, seed)
        variances = np.tile(_spread(rows.values), (len(names), 1))
        covariances = variances if covariance == "diagonal" else variances[:, None] * np.eye(centres.shape[1])
        return cls(np.full((len(names),) * 2, 1 / len(names)), centres, covariances, None, names, rows.labels)

    @staticmethod
    def _prepare(rows: NumberRows) -> Floats:
        rows.require(np.isfinite(rows.values), "measurements must be finite")
        return NONE

    @staticmethod
    def _emissions(matrix: _core.StepMatrix, offsets: Floats, parameters: Sequence[Floats]) -> _core.Emissions:
        means, covariances = parameters
        if covariances.ndim == 2:
            return _core.Emissions.gaussian(matrix, means.T, covariances.T**-0.5)
        whitening = np.linalg.inv(np.linalg.cholesky(covariances))
        return _core.Emissions.gaussian(matrix, means.T, whitening.transpose(1, 2, 0)[np.tril_indices(means.shape[1])])

    def _statistics(self, points: Floats, weights: Floats, state: int) -> Floats:
        gaps = points - self.means[state]
        full = self.covariances.ndim == 3
        squares = ((weights * gaps.T) @ gaps)[np.tril_indices(gaps.shape[1])] if full else weights @ gaps**2
        return np.concatenate([[weights.sum()], weights @ gaps, squares])

    @staticmethod
    def _scale(values: Floats) -> Floats:
        return _spread(values)

    @staticmethod
    def _maximised(moments: Floats, old: Sequence[Floats], fixed: set[str], scale: Floats) -> list[Floats]:
        (means, covariances), width = old, old[0].shape[1]
        shift = moments[:, :width] * ("means" not in fixed)
        if covariances.ndim == 2:
            return [means + shift, np.maximum(moments[:, width:] - shift**2, _LEAST_VARIANCE * scale)]
        scatter, (rows, columns) = np.empty_like(covariances), np.tril_indices(width)
        scatter[:, rows, columns] = scatter[:, columns, rows] = moments[:, width:]
        units = np.outer(np.sqrt(scale), np.sqrt(scale))
        sizes, axes = np.linalg.eigh((scatter - shift[:, :, None] * shift[:, None]) / units)
        return [means + shift, (axes * np.maximum(sizes, _LEAST_VARIANCE)[:, None]) @ axes.swapaxes(1, 2) * units]

    def _draw(self, states: NDArray[Any], random: np.random.Generator) -> Floats:
        noise = random.standard_normal((*states.shape, self.means.shape[1]))
        for state, covariance in enumerate(self.covariances):
            root = np.linalg.cholesky(covariance) if covariance.ndim == 2 else np.diag(np.sqrt(covariance))
            noise[states == state] = noise[states == state] @ root.T + self.means[state]
        return noise


def _spread(values: Floats) -> Floats:
    """Return each column's variance, or 1 if it has none."""
    return np.array([(column.var() if np.ptp(column) else 0) or 1.0 for column in values.T])


class PoissonHMM(NumericHMM):
    """A Markov chain whose states each emit a count, or several independent ones, from a Poisson distribution.

    It is used as `GaussianHMM` is.

    Parameters
    ----------
    transition, initial, states, columns
        As for `GaussianHMM`.
    rates : array_like, mapping or DataFrame
        The mean count in each state, or a row of them.

    Examples
    --------
    >>> calls = fx.PoissonHMM([[0.9, 0.1], [0.1, 0.9]], rates=[1, 8], states=["quiet", "busy"])
    >>> calls.viterbi([0, 2, 9, 7]).states.tolist()
    ['quiet', 'quiet', 'busy', 'busy']
    """

    _parameter_names = ("rates",)

    def __init__(
        self,
        transition: Any,
        rates: Any,
        initial: Any = None,
        states: Sequence[Hashable] | None = None,
        columns: Sequence[Hashable] | None = None,
    ) -> None:
        super().__init__(transition, initial, states)
        rates, columns = _by_state(rates, self._states, columns, "the rates")
        if rates.ndim != 2:
            raise InvalidInput(f"the rates must be a number or a row for each state, not of shape {rates.shape}")
        _require(rates >= 0, self._states, "rates must not be negative")
        self._set(columns, rates)

    @property
    def rates(self) -> Floats:
        """A row for each state, read-only."""
        return self._parameters[0]

    @classmethod
    def guess(
        cls, sequences: Any, states: int | Sequence[Hashable], lengths: Any = None, *, seed: int = 0
    ) -> PoissonHMM:
        """Return a start for `fit`: rates by k-means, and uniform transitions."""
        rows, names, centres = cls._clustered(sequences, states, lengths, seed)
        rates = np.maximum(centres, _LEAST_RATE * rows.values.mean(axis=0))
        return cls(np.full((len(names),) * 2, 1 / len(names)), rates, None, names, rows.labels)

    @staticmethod
    def _prepare(rows: NumberRows) -> Floats:
        counts = rows.values
        rows.require(
            (counts >= 0) & (counts < 2**53) & (counts == np.floor(counts)), "counts must be whole and not negative"
        )
        most = int(counts.max(initial=0))
        known, places = (
            (range(most + 1), counts.astype(np.intp)) if most < counts.size else np.unique(counts, return_inverse=True)
        )
        log_factorials = np.array([math.lgamma(count + 1) for count in known])
        return np.asarray(log_factorials[places.reshape(counts.shape)] @ -np.ones(counts.shape[1]))

    @staticmethod
    def _emissions(matrix: _core.StepMatrix, offsets: Floats, parameters: Sequence[Floats]) -> _core.Emissions:
        with np.errstate(divide="ignore"):
            return _core.Emissions.linear(matrix, np.log(parameters[0].T), -parameters[0].sum(axis=1), offsets)

    def _statistics(self, points: Floats, weights: Floats, state: int) -> Floats:
        return np.concatenate([[weights.sum()], weights @ points])

    @staticmethod
    def _maximised(moments: Floats, old: Sequence[Floats], fixed: set[str], scale: Floats) -> list[Floats]:
        return [moments]

    def _draw(self, states: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
        return np.asarray(random.poisson(self.rates[states]))

"""Measures of predicted probabilities against what happened."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arguments import Floats
from ..errors import InvalidInput

_CALIBRATION_BINS = 10  # of equal width, as is usual for a reliability diagram
_DIGITS = 12  # probabilities that differ only by rounding are tied


@dataclass(frozen=True, eq=False)
class Predictions:
    """For each row, the posterior of a target, the number of its actual state, and a weight that is 0 if unscored."""

    target: Hashable
    states: list[Hashable]
    probabilities: Floats
    truth: Any
    weights: Floats
    index: Any

    def __post_init__(self) -> None:
        if not self.weights.any():
            raise InvalidInput(f"no held-out row has a state of {self.target!r} to compare with")

    def confusion(self) -> Floats:
        """Return the weight of the rows by their actual state, down, and their likeliest, across."""
        count, likeliest = len(self.states), self.probabilities.round(_DIGITS).argmax(1)
        cells = np.bincount(self.truth.clip(0) * count + likeliest, self.weights, count**2)
        return cells.reshape(count, count).astype(float)

    def accuracy(self) -> float:
        """Return the share of the rows whose likeliest state is the actual one."""
        return float(self.confusion().trace() / self.weights.sum())

    def log_loss(self) -> float:
        """Return the mean of minus the log probability of the actual state."""
        rows = np.flatnonzero(self.weights)
        with np.errstate(divide="ignore"):
            return float(np.average(-np.log(self.probabilities[rows, self.truth[rows]]), weights=self.weights[rows]))

    def auc(self) -> float | None:
        """Return the chance that a row in a state ranks above a row in another, averaged over the states."""
        areas = []
        for s in range(len(self.states)):
            ranks = np.unique(self.probabilities[:, s].round(_DIGITS), return_inverse=True)[1]
            ins, outs = (np.bincount(ranks, self.weights * side) for side in (self.truth == s, self.truth != s))
            if ins.any() and outs.any():
                areas.append(ins @ (outs.cumsum() - outs / 2) / ins.sum() / outs.sum())
        return float(np.mean(areas)) if areas else None

    def calibration(self, s: int) -> tuple[Floats, Floats, Floats]:
        """Return, for each bin of a state's probability that has rows, their weight and predicted and actual shares."""
        p = self.probabilities[:, s]
        bins = np.minimum(p * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
        rows, predicted, actual = (np.bincount(bins, self.weights * each) for each in (1, p, self.truth == s))
        used = rows > 0
        return rows[used].astype(float), predicted[used] / rows[used], actual[used] / rows[used]

    def calibration_error(self) -> float:
        """Return the mean over states and rows of the distance between a bin's predicted and actual shares."""
        tables = map(self.calibration, range(len(self.states)))
        return float(np.mean([np.average(abs(said - actual), weights=rows) for rows, said, actual in tables]))

"""Maximum-likelihood decoding on the junction tree."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import Floats
from ..engines import JunctionTree
from ..errors import ImpossibleEvidence, TooLarge
from ..generators import parity_code
from .matrices import BinaryMatrix

Bits = NDArray[np.uint8]

_MOST_OBSERVABLES = 12
"""Each of their joint values takes a pass over the tree."""


def chances_of(llr: Floats) -> Floats:
    """Return P(0) and P(1) along a new last axis."""
    return np.exp(-np.logaddexp(0, np.stack([-llr, llr], axis=-1)))  # type: ignore[no-any-return]


class ExactDecoder:
    """A model with a variable for each bit, and an observed one for the parity of each check and each observable."""

    def __init__(self, checks: BinaryMatrix, observables: BinaryMatrix | None, llr: Floats, **options: Any) -> None:
        self._observables = 0 if observables is None else observables.rows
        if self._observables > _MOST_OBSERVABLES:
            raise TooLarge(f"exact decoding takes at most {_MOST_OBSERVABLES} observables, not {self._observables}")
        parities = checks.lists() + ([] if observables is None else observables.lists())
        self._bits = checks.columns
        scopes = [[*bits.tolist(), self._bits + k] for k, bits in enumerate(parities)]
        self._engine = JunctionTree(
            parity_code(scopes, np.vstack([chances_of(llr), np.ones((len(scopes), 2))])), **options
        )

    def _cases(self, syndromes: Bits, llr: Floats | None) -> tuple[NDArray[np.int32], dict[int, Floats] | None]:
        rows = np.full((len(syndromes), self._bits + syndromes.shape[1] + self._observables), -1, np.int32)
        rows[:, self._bits : self._bits + syndromes.shape[1]] = syndromes
        return rows, None if llr is None else dict(enumerate(chances_of(llr.T)))

    def likeliest_bits(self, syndromes: Bits, llr: Floats | None) -> tuple[Bits, Floats]:
        """Return the most probable bits of each shot, and their probability."""
        rows, likelihood = self._cases(syndromes, llr)
        best = self._engine.most_probable_batch(rows, likelihood=likelihood)
        _require_possible(best.log_score)
        log_z = self._engine.infer_batch(rows, likelihood=likelihood, query=[]).log_z
        return best.to_numpy()[:, : self._bits].astype(np.uint8), np.exp(best.log_score - log_z)

    def likeliest_observables(self, syndromes: Bits, llr: Floats | None) -> tuple[Bits, Floats]:
        """Return the most probable joint value of each shot's observables, and its probability."""
        rows, likelihood = self._cases(syndromes, llr)
        values = np.array(list(itertools.product((0, 1), repeat=self._observables)), np.uint8)
        best, most, total = np.zeros(len(rows), np.intp), np.full(len(rows), -np.inf), np.full(len(rows), -np.inf)
        for k, value in enumerate(values):
            rows[:, rows.shape[1] - self._observables :] = value
            log_z = self._engine.infer_batch(rows, likelihood=likelihood, query=[]).log_z
            best[log_z > most], most, total = k, np.maximum(most, log_z), np.logaddexp(total, log_z)
        _require_possible(most)
        return values[best], np.exp(most - total)

    def llr(self, syndromes: Bits, llr: Floats | None) -> Floats:
        """Return each bit's posterior log-likelihood ratio."""
        rows, likelihood = self._cases(syndromes, llr)
        batch = self._engine.infer_batch(rows, likelihood=likelihood, query=range(self._bits))
        with np.errstate(divide="ignore"):
            logs = np.log([batch.marginal(bit) for bit in range(self._bits)]).reshape(self._bits, len(rows), 2)
        return (logs[..., 0] - logs[..., 1]).T


def _require_possible(logs: Floats) -> None:
    if logs.min(initial=0) == -np.inf:
        raise ImpossibleEvidence(f"row {logs.argmin()} is impossible: no bits of positive probability meet its checks")

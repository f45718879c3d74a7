"""The questions that every chain answers, whatever its steps emit."""

from __future__ import annotations

import functools
import os
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from ..arguments import Floats, whole_number
from ..errors import ImpossibleEvidence, InvalidInput
from ..progress import ProgressLike, watched
from .sampling import named
from .sequences import NONE, Layout, NumberRows


class Viterbi(NamedTuple):
    """The likeliest path of hidden states, and its log probability jointly with what was seen; or those of many."""

    states: Any
    log_probability: Any


def require_possible(logs: Floats) -> None:
    """Raise for the first sequence whose log probability is minus infinity."""
    if (logs[0] if len(logs) == 1 else logs.min(initial=0)) == -np.inf:
        raise ImpossibleEvidence(f"sequence {logs.argmin()} has probability zero; `log_likelihood` finds all such")


class ChainQuestions:
    """A chain of states, and the questions about sequences of it.

    Each question takes `sequences` of the model's own observations, or else `log_likelihood`: for each step, a row
    with the log-likelihood of its observation in each state, from any model of emissions. Many sequences are a list,
    an array with one more axis, or one flat sequence with `lengths`, and the answer is laid out likewise. `threads`
    and `progress` are as for `Engine`.
    """

    _states: Sequence[Hashable]
    _initial: Floats
    _transition: Floats

    @property
    def states(self) -> list[Hashable]:
        """The states, in the order of every array's axes."""
        return list(self._states)

    @property
    def transition(self) -> Floats:
        """The transition matrix, read-only."""
        return self._transition

    @property
    def initial(self) -> Floats:
        """The distribution of the first state, read-only."""
        return self._initial

    def _observed(self, sequences: Any, lengths: ArrayLike | None) -> tuple[Layout, Any]:
        """Return the layout of the model's own observations, and their symbols or `_core.Emissions`."""
        raise NotImplementedError

    def _symbol_table(self) -> Floats:
        """Return each state's distribution of symbols, or nothing if it emits none."""
        return NONE

    @functools.cached_property
    def _core(self) -> _core.Chain:
        return _core.Chain(self._initial, self._transition, self._symbol_table())

    def _read(self, sequences: Any, lengths: ArrayLike | None, log_likelihood: Any) -> tuple[Layout, Any]:
        if (sequences is None) == (log_likelihood is None):
            raise InvalidInput("give either sequences or log_likelihood")
        if log_likelihood is None:
            return self._observed(sequences, lengths)
        rows = NumberRows(log_likelihood, lengths, "log_likelihood", len(self._states), self._states)
        return rows, _core.Emissions.given(rows.matrix())

    def _ask(self, question: Any, read: tuple[Layout, Any], threads: int, progress: ProgressLike) -> Any:
        most = whole_number(threads, "threads")
        return watched(progress, lambda listener: question(read[1], read[0].offsets, most, listener))

    def _posteriors(self, question: Any, read: tuple[Layout, Any], threads: int, progress: ProgressLike) -> Any:
        logs, rows = self._ask(question, read, threads, progress)
        require_possible(logs)
        return read[0].per_step(rows.reshape(-1, len(self._states)))

    def log_likelihood(
        self,
        sequences: Any = None,
        lengths: ArrayLike | None = None,
        *,
        log_likelihood: Any = None,
        threads: int = 0,
        progress: ProgressLike = False,
    ) -> Any:
        """Return the log probability of one sequence, or an array with that of each. An impossible one gets -inf."""
        read = self._read(sequences, lengths, log_likelihood)
        return read[0].per_sequence(self._log_likelihoods(read, threads, progress))

    def _log_likelihoods(self, read: tuple[Layout, Any], threads: int, progress: ProgressLike) -> Any:
        return self._ask(self._core.log_likelihood, read, threads, progress)

    def filter(
        self,
        sequences: Any = None,
        lengths: ArrayLike | None = None,
        *,
        log_likelihood: Any = None,
        threads: int = 0,
        progress: ProgressLike = False,
    ) -> Any:
        """Return each step's distribution of states given the observations up to it, of shape (steps, states).

        Raises `ImpossibleEvidence` for a sequence of probability zero, as do all the questions but `log_likelihood`.
        """
        return self._posteriors(self._core.filter, self._read(sequences, lengths, log_likelihood), threads, progress)

    def smooth(
        self,
        sequences: Any = None,
        lengths: ArrayLike | None = None,
        *,
        log_likelihood: Any = None,
        threads: int = 0,
        progress: ProgressLike = False,
    ) -> Any:
        """Return each step's distribution of states given the whole sequence, of shape (steps, states)."""
        return self._posteriors(self._core.smooth, self._read(sequences, lengths, log_likelihood), threads, progress)

    def viterbi(
        self,
        sequences: Any = None,
        lengths: ArrayLike | None = None,
        *,
        log_likelihood: Any = None,
        threads: int = 0,
        progress: ProgressLike = False,
    ) -> Viterbi:
        """Return the likeliest path of states as a whole, which need not pass through each step's likeliest state."""
        read = self._read(sequences, lengths, log_likelihood)
        logs, paths = self._ask(self._core.viterbi, read, threads, progress)
        require_possible(logs)
        return Viterbi(read[0].per_step(named(self._states, paths)), read[0].per_sequence(logs))

    def sample_paths(
        self,
        sequences: Any = None,
        lengths: ArrayLike | None = None,
        *,
        log_likelihood: Any = None,
        n: int | None = None,
        seed: int | None = None,
        threads: int = 0,
        progress: ProgressLike = False,
    ) -> Any:
        """Return a path of states drawn from each sequence's posterior; or `n` of them, of shape (n, steps)."""
        read = self._read(sequences, lengths, log_likelihood)
        draws = 1 if n is None else whole_number(n, "n", high=2**31 - 1)
        seed = int.from_bytes(os.urandom(7), "little") if seed is None else whole_number(seed, "seed")
        logs, numbers = self._ask(functools.partial(self._core.sample_paths, draws, seed), read, threads, progress)
        require_possible(logs)
        paths: NDArray[Any] = named(self._states, numbers)
        if n is None:
            return read[0].per_step(paths)
        cut = read[0].per_step(paths.reshape(read[0].offsets[-1], draws))
        return [one.T for one in cut] if isinstance(cut, list) else cut.swapaxes(-1, -2)

    def expected_transitions(
        self,
        sequences: Any = None,
        lengths: ArrayLike | None = None,
        *,
        log_likelihood: Any = None,
        threads: int = 0,
        progress: ProgressLike = False,
    ) -> Floats:
        """Return the expected number of moves from each state to each, summed over the sequences."""
        read = self._read(sequences, lengths, log_likelihood)
        tables = self._initial, self._transition, self._symbol_table()

        def count(steps: Any, offsets: Any, most: int, listener: Any) -> Any:
            return _core.chain_counts(*tables, steps, offsets, None, most, listener)

        logs, _, moves, _ = self._ask(count, read, threads, progress)
        require_possible(logs)
        return np.asarray(moves)

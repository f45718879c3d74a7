"""Hidden Markov models with discrete symbols."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from ..arguments import Floats, whole_number
from ..errors import ImpossibleEvidence
from ..progress import ProgressLike, watched
from .bayesian import BayesianNetwork
from .chain import MarkovChain, checked_table, sample_steps
from .dynamic import DynamicBayesianNetwork
from .sampling import named
from .sequences import Sequences


class Viterbi(NamedTuple):
    """The likeliest path of hidden states, and its log probability jointly with the symbols; or those of many."""

    states: Any
    log_probability: Any


class HiddenMarkovModel:
    """A Markov chain that is seen only through a symbol that each state emits.

    Each question takes one sequence (a list, a 1-D array or a string) or many: a list of sequences of any lengths, a
    2-D array with one in each row, or one flat sequence with `lengths`. The answer is laid out likewise. None, NaN and
    ``?`` are missing symbols, as is -1 in an array. `threads` and `progress` are as for `Engine`.

    Parameters
    ----------
    transition, initial, states
        The hidden chain, as for `MarkovChain`.
    emission : array_like, mapping or DataFrame
        A row for each state, which is the distribution of its symbol.
    symbols : sequence, optional
        Their names. By default they are those that the first row of `emission` names, or else numbers from 0.

    Examples
    --------
    >>> coins = fx.HiddenMarkovModel(
    ...     [[0.8, 0.2], [0.2, 0.8]], [[0.5, 0.5], [0.95, 0.05]], states=["fair", "bent"], symbols=["H", "T"]
    ... )
    >>> coins.viterbi("TTHHHH").states.tolist()
    ['fair', 'fair', 'bent', 'bent', 'bent', 'bent']
    """

    def __init__(
        self,
        transition: Any,
        emission: Any,
        initial: Any = None,
        states: Sequence[Hashable] | None = None,
        symbols: Sequence[Hashable] | None = None,
    ) -> None:
        self._chain = MarkovChain(transition, initial, states)
        self._states = self._chain._states
        self._emission, self._symbols = checked_table("symbol", emission, self._states, symbols)
        self._core = _core.Chain(self.initial, self.transition, self._emission)

    @property
    def chain(self) -> MarkovChain:
        """The chain of hidden states."""
        return self._chain

    @property
    def states(self) -> list[Hashable]:
        """The hidden states, in the order of every array's axes."""
        return self._chain.states

    @property
    def symbols(self) -> list[Hashable]:
        """The symbols, in the order of the columns of `emission`."""
        return list(self._symbols)

    @property
    def initial(self) -> Floats:
        """The distribution of the first state, read-only."""
        return self._chain.initial

    @property
    def transition(self) -> Floats:
        """The transition matrix, read-only."""
        return self._chain.transition

    @property
    def emission(self) -> Floats:
        """Each state's distribution of symbols, read-only."""
        return self._emission

    def _run(self, question: Any, data: Sequences, threads: int, progress: ProgressLike) -> Any:
        most = whole_number(threads, "threads")
        return watched(progress, lambda listener: question(data.codes, data.offsets, most, listener))

    def _steps(self, question: Any, data: Sequences, threads: int, progress: ProgressLike) -> tuple[Floats, Any]:
        logs, steps = self._run(question, data, threads, progress)
        if logs.min(initial=0) == -np.inf:
            raise ImpossibleEvidence(f"sequence {logs.argmin()} has probability zero; `log_likelihood` finds all such")
        return logs, steps

    def log_likelihood(
        self, sequences: Any, lengths: ArrayLike | None = None, *, threads: int = 0, progress: ProgressLike = False
    ) -> Any:
        """Return the log probability of one sequence, or an array with that of each. An impossible one gets -inf."""
        data = Sequences(sequences, self._symbols, lengths)
        return data.per_sequence(self._run(self._core.log_likelihood, data, threads, progress))

    def filter(
        self, sequences: Any, lengths: ArrayLike | None = None, *, threads: int = 0, progress: ProgressLike = False
    ) -> Any:
        """Return each step's distribution of states given the symbols up to it, of shape (steps, states).

        Raises `ImpossibleEvidence` for a sequence of probability zero, as do `smooth` and `viterbi`.
        """
        data = Sequences(sequences, self._symbols, lengths)
        return data.per_step(self._steps(self._core.filter, data, threads, progress)[1].reshape(-1, len(self._states)))

    def smooth(
        self, sequences: Any, lengths: ArrayLike | None = None, *, threads: int = 0, progress: ProgressLike = False
    ) -> Any:
        """Return each step's distribution of states given the whole sequence, of shape (steps, states)."""
        data = Sequences(sequences, self._symbols, lengths)
        return data.per_step(self._steps(self._core.smooth, data, threads, progress)[1].reshape(-1, len(self._states)))

    def viterbi(
        self, sequences: Any, lengths: ArrayLike | None = None, *, threads: int = 0, progress: ProgressLike = False
    ) -> Viterbi:
        """Return the likeliest path of states as a whole, which need not pass through each step's likeliest state."""
        data = Sequences(sequences, self._symbols, lengths)
        logs, paths = self._steps(self._core.viterbi, data, threads, progress)
        return Viterbi(data.per_step(named(self._states, paths)), data.per_sequence(logs))

    def sample(
        self, length: int, n: int | None = None, *, seed: int | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return random states and their symbols: one sequence of each, or arrays with `n` rows."""
        numbers = sample_steps(self.unroll(length), n, seed)
        return named(self._states, numbers[..., ::2]), named(self._symbols, numbers[..., 1::2])

    def unroll(self, length: int) -> BayesianNetwork:
        """Return the network over ("state", t) and ("symbol", t) for t below `length`, for any other question."""
        cpds = {("state", 0): self.initial, ("symbol", 0): self._emission, ("state", 1): self.transition}
        parents = {("state", 1): [("state", 0)], ("symbol", 0): [("state", 0)]}
        return DynamicBayesianNetwork(cpds, parents, {"state": self._states, "symbol": self._symbols}).unroll(length)

    def _from_unrolled(self, network: BayesianNetwork) -> HiddenMarkovModel:
        """Return a model with the tables of `network`, which has the shape of ``unroll(n)`` for some n >= 2."""
        initial, emission, transition = (factor.values for factor in network.factors[:3])
        return HiddenMarkovModel(transition, emission, initial, self._states, self._symbols)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.transition, self._emission, self.initial, self._states, self._symbols)

    def __repr__(self) -> str:
        return f"<HiddenMarkovModel: {len(self._states)} states, {len(self._symbols)} symbols>"

"""Hidden Markov models with discrete symbols."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ..arguments import Floats
from .bayesian import BayesianNetwork
from .chain import MarkovChain, checked_table, sample_steps
from .dynamic import DynamicBayesianNetwork
from .questions import ChainQuestions
from .questions import Viterbi as Viterbi  # pickles name it here
from .sampling import named
from .sequences import Layout, Sequences


class HiddenChain(ChainQuestions):
    """A Markov chain that is seen only through what its states emit."""

    def __init__(self, transition: Any, initial: Any, states: Sequence[Hashable] | None) -> None:
        self._chain = chain = MarkovChain(transition, initial, states)
        self._states, self._initial, self._transition = chain._states, chain.initial, chain.transition

    @property
    def chain(self) -> MarkovChain:
        """The chain of hidden states."""
        return self._chain


class HiddenMarkovModel(HiddenChain):
    """A Markov chain that is seen only through a symbol that each state emits.

    Each question takes one sequence (a list, a 1-D array, a column, a string, or a frame with a column "symbol") or
    many: a list of sequences of any lengths, a 2-D array with one in each row, or one flat sequence with `lengths`.
    The answer is laid out likewise. None, NaN and ``?`` are missing symbols, as is -1 in an array. In place of
    symbols, a question takes `log_likelihood`, as for `MarkovChain`. `threads` and `progress` are as for `Engine`.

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
        super().__init__(transition, initial, states)
        self._emission, self._symbols = checked_table("symbol", emission, self._states, symbols)

    @property
    def symbols(self) -> list[Hashable]:
        """The symbols, in the order of the columns of `emission`."""
        return list(self._symbols)

    @property
    def emission(self) -> Floats:
        """Each state's distribution of symbols, read-only."""
        return self._emission

    def _observed(self, sequences: Any, lengths: ArrayLike | None) -> tuple[Layout, Any]:
        data = Sequences(sequences, self._symbols, lengths)
        return data, data.codes

    def _symbol_table(self) -> Floats:
        return self._emission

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

    def _saved_fields(self) -> dict[str, Any]:
        return self._chain._saved_fields() | {"emission": self._emission, "symbols": self._symbols}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.transition, self._emission, self.initial, self._states, self._symbols)

    def __repr__(self) -> str:
        return f"<HiddenMarkovModel: {len(self._states)} states, {len(self._symbols)} symbols>"

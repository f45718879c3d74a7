"""Markov chains."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import Floats, abridged, whole_number
from ..errors import InvalidInput, Unsupported
from ..labelled import as_pandas, is_frame, is_labelled, is_pandas, with_states
from ..progress import ProgressLike
from . import stationary
from .bayesian import BayesianNetwork, network_of
from .dynamic import DynamicBayesianNetwork
from .family import declared_states
from .questions import ChainQuestions
from .sampling import draw, named
from .sequences import Layout, Sequences


def indexed(table: Any) -> Any:
    """Return a frame with its columns of labels as its index. A chain's axes have no names to find them by."""
    if not is_frame(table):
        return table
    frame = as_pandas(table)
    keys = [name for name, cells in frame.items() if any(isinstance(cell, str) for cell in cells)]
    keys = keys or [name for name in frame.columns if name == "state" and name not in frame.index]
    return frame.set_index(keys) if keys and frame.index.names == [None] else frame


def checked_table(what: str, table: Any, given: Sequence[Hashable] | None, states: Any) -> tuple[Floats, Any]:
    """Return a read-only distribution over `states`, or one for each state in `given`, and the states as found."""
    axes = [states] if given is None else [given, states]
    table, (*_, states) = with_states(indexed(table), [None] * len(axes), axes, f"the table of {what}", fill=0.0)
    cpds: dict[str, Any] = {what: table}
    declared = {} if states is None else {what: states}
    if given is not None:
        cpds["state"], declared["state"] = np.eye(1, len(given))[0], given
    core, names = network_of(cpds, {what: [] if given is None else ["state"]}, declared)
    values = np.array(core.values(0), order="C")
    values.flags.writeable = False
    return values, names.states(0)


def _states_of(transition: Any) -> Any:
    transition = indexed(transition)
    if is_pandas(transition) and transition.ndim == 2 and transition.index.nlevels == 1:
        return transition.index
    if isinstance(transition, Mapping) and all(hasattr(row, "__len__") for row in transition.values()):
        return list(transition)
    if isinstance(transition, Mapping) and all(isinstance(pair, tuple) and pair for pair in transition):
        return list(dict.fromkeys(pair[0] for pair in transition))
    table, (states, _) = with_states(transition, [None, None], [None, None], "the transition matrix", fill=0.0)
    if states is not None:
        return states
    shape = table.shape
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InvalidInput(f"the transition matrix must be square, not of shape {shape}")
    return shape[0]


def sample_steps(network: BayesianNetwork, n: int | None, seed: int | None) -> NDArray[Any]:
    """Return draws from an unrolled network as state numbers: one list of them, or `n` rows."""
    numbers = draw(network, 1 if n is None else n, seed=seed).T
    return numbers[0] if n is None else numbers


class MarkovChain(ChainQuestions):
    """A sequence of states, each of which depends only on the one before.

    Its own observations are the states themselves, some of which may be missing. To see it through anything else,
    give the questions a row of log-likelihoods for each step: ``chain.smooth(log_likelihood=rows)``.

    Parameters
    ----------
    transition : array_like, mapping or DataFrame
        A row for each state, which is the distribution of the next: ``transition[a][b]`` is the chance of b after a.
    initial : array_like or mapping, optional
        The distribution of the first state. By default it is uniform.
    states : sequence, optional
        Their names. By default they are those of the transition matrix's rows, or else numbers from 0.

    Examples
    --------
    >>> weather = fx.MarkovChain({"sun": {"sun": 0.9, "rain": 0.1}, "rain": {"sun": 0.4, "rain": 0.6}})
    >>> weather.distribution(2, start="rain"), weather.stationary_distribution()
    (array([0.6, 0.4]), array([0.8, 0.2]))
    """

    def __init__(self, transition: Any, initial: Any = None, states: Sequence[Hashable] | None = None) -> None:
        self._states = declared_states(_states_of(transition) if states is None else states, "states")
        self._transition = checked_table("next state", transition, self._states, self._states)[0]
        uniform = np.full(len(self._states), 1 / len(self._states))
        self._initial = self._checked_start(uniform if initial is None else initial)

    def _checked_start(self, start: Any) -> Floats:
        """Return a distribution that was given as such, or as one state."""
        is_one = start in self._states if isinstance(start, tuple) else isinstance(start, Hashable)
        if is_one and not is_labelled(start):
            start = {start: 1.0}
        return checked_table("first state", start, None, self._states)[0]

    def _observed(self, sequences: Any, lengths: ArrayLike | None) -> tuple[Layout, Any]:
        data = Sequences(sequences, self._states, lengths, "state")
        return data, data.codes

    def _symbol_table(self) -> Floats:
        return np.eye(len(self._states))

    def n_step(self, n: int) -> Floats:
        """Return the matrix of the chances of being in each state `n` steps after each."""
        return stationary.power(self._transition, whole_number(n, "the number of steps"), np.eye(len(self._states)))

    def distribution(self, n: int, start: Any = None) -> Floats:
        """Return the distribution after `n` steps from `start`: a state, a distribution, or by default `initial`."""
        first = self._initial if start is None else self._checked_start(start)
        return stationary.power(self._transition, whole_number(n, "the number of steps"), first.copy())

    def stationary_distribution(self, start: Any = None) -> Floats:
        """Return the share of time spent in each state in the long run, which exists even if the chain is periodic.

        It depends on `start` (as for `distribution`) only if there are several `closed_classes`.
        """
        first = self._initial if start is None else self._checked_start(start)
        classes = stationary.closed_classes(self._transition)
        shares = stationary.absorption(self._transition, classes, first) if len(classes) > 1 else np.ones(1)
        return shares @ np.array([stationary.equilibrium(self._transition, members) for members in classes])  # type: ignore[no-any-return]

    def stationary_distributions(self) -> Floats:
        """Return one row for each of `closed_classes`. The stationary distributions are the mixtures of these."""
        classes = stationary.closed_classes(self._transition)
        return np.array([stationary.equilibrium(self._transition, members) for members in classes])

    def communicating_classes(self) -> list[list[Hashable]]:
        """Return the sets of states that all reach one another. An irreducible chain has just one."""
        return [named(self._states, each).tolist() for each in stationary.communicating_classes(self._transition)]

    def closed_classes(self) -> list[list[Hashable]]:
        """Return the communicating classes that the chain never leaves. Every other state is transient."""
        return [named(self._states, each).tolist() for each in stationary.closed_classes(self._transition)]

    def period(self, state: Hashable | None = None) -> int:
        """Return the greatest common divisor of the times at which a state can recur, or 0 if it cannot.

        The state may be left out if the chain is irreducible, since all then have the same period.
        """
        classes = stationary.communicating_classes(self._transition)
        if state is None and len(classes) > 1:
            raise Unsupported("the chain is reducible, so its states may differ in period; name one")
        number = 0 if state is None else self._checked_start({state: 1.0}).argmax()
        return stationary.period(self._transition, next(members for members in classes if number in members))

    def _log_likelihoods(self, read: tuple[Layout, Any], threads: int, progress: ProgressLike) -> Any:
        data, codes = read
        if not isinstance(codes, np.ndarray) or codes.min(initial=0) < 0:
            return super()._log_likelihoods(read, threads, progress)
        counts = np.diff(data.offsets)
        starts, totals = data.offsets[:-1][counts > 0], np.zeros(len(counts))
        chances = self._transition[np.roll(codes, 1), codes]
        chances[starts] = self._initial[codes[starts]]
        with np.errstate(divide="ignore"):
            totals[counts > 0] = np.add.reduceat(np.log(chances), starts)
        return totals

    def sample(self, length: int, n: int | None = None, *, seed: int | None = None) -> NDArray[Any]:
        """Return a random sequence of states, or an array with `n` of them as its rows."""
        return named(self._states, sample_steps(self.unroll(length), n, seed))

    def unroll(self, length: int) -> BayesianNetwork:
        """Return the network over ("state", 0), ..., ("state", length - 1), for any other question."""
        cpds = {("state", 0): self._initial, ("state", 1): self._transition}
        return DynamicBayesianNetwork(cpds, {("state", 1): [("state", 0)]}, {"state": self._states}).unroll(length)

    def _from_unrolled(self, network: BayesianNetwork) -> MarkovChain:
        """Return a chain with the tables of `network`, which has the shape of ``unroll(n)`` for some n >= 2."""
        return MarkovChain(network.factors[1].values, network.factors[0].values, self._states)

    def _saved_fields(self) -> dict[str, Any]:
        return {"transition": self._transition, "initial": self._initial, "states": self._states}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._transition, self._initial, self._states)

    def __repr__(self) -> str:
        return f"<MarkovChain: {len(self._states)} states ({abridged(self._states, 6)})>"

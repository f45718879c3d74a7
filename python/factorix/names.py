"""The layer of names over labels: from what users call variables and states to indices, and back.

Here and in the other modules that every program loads, what only some programs need is imported where it is used.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from .arguments import Floats, Integers, abridged, floats, integers
from .errors import InvalidInput, InvalidType, UnknownName
from .variables import Var, trusted_vars

VarLike: TypeAlias = Hashable
"""A `Var`, a name or a label."""
Evidence: TypeAlias = Mapping[Any, Any]
Likelihood: TypeAlias = Mapping[Any, ArrayLike | Mapping[Any, float]] | Floats
StateNames: TypeAlias = Sequence[Sequence[Hashable] | None]
_INTEGERS = int, np.integer
_MOST_LOOKUPS, _LONGEST_LOOKUP = 20_000, 256  # bound the memory that speeding up repeated evidence may take


def _check_distinct(items: Sequence[Hashable], what: str) -> None:
    seen = set()
    for item in items:
        if item in seen:
            raise InvalidInput(f"{item!r} names two {what}")
        seen.add(item)


class Names:
    """The variables of one model, by index (label order), with any names. Names may be of any hashable type."""

    def __init__(
        self,
        labels: Integers,
        counts: Integers,
        variables: Sequence[Hashable] | None = None,
        states: StateNames | None = None,
    ) -> None:
        self.labels = labels
        self.counts = counts
        self.variables = variables or None
        self.state_names = states or None
        self._lookups: dict[Hashable, tuple[int, dict[Hashable, int]]] = {}
        self._asked = False

    @classmethod
    def of(
        cls, graph: _core.Graph, variables: Sequence[Hashable] | None = None, states: StateNames | None = None
    ) -> Names:
        """Return the names for a core graph: those given, by index, or else its own."""
        if variables is None and states is None:
            variables, states = graph.variable_names(), graph.state_names()
        return cls(graph.labels(), graph.states(), variables, states)

    def check(self) -> None:
        """Raise `InvalidInput` for a repeated name, or the wrong number of state names."""
        _check_distinct(self.variables or (), "variables")
        for i, states in enumerate(self.state_names or ()):
            if states and len(states) != self.counts[i]:
                raise InvalidInput(f"{self.key(i)!r} has {self.counts[i]} states, but {len(states)} state names")
            if states and len(set(states)) < len(states):
                _check_distinct(states, f"states of {self.key(i)!r}")

    def as_text(self) -> tuple[list[str], list[list[str]]]:
        """Return the names of variables and states as the core holds them."""
        return list(map(str, self.variables or ())), [list(map(str, s or ())) for s in self.state_names or ()]

    def subset(self, indices: Iterable[int]) -> Names:
        """Return the names of only some variables."""
        kept = sorted(indices)
        variables = self.variables and [self.variables[i] for i in kept]
        states = self.state_names and [self.state_names[i] for i in kept]
        return Names(self.labels[kept], self.counts[kept], variables, states)

    def __len__(self) -> int:
        return len(self.labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return Names, (self.labels, self.counts, self.variables, self.state_names)

    @cached_property
    def keys(self) -> Sequence[Hashable]:
        """What each variable goes by: its name, or else its label."""
        return self.variables or self.labels.tolist()

    @cached_property
    def offsets(self) -> Integers:
        """Where each variable starts in an array with an entry for every state, and then that array's length."""
        offsets = np.zeros(len(self.counts) + 1, dtype=np.int64)
        np.add.accumulate(self.counts, out=offsets[1:])
        return offsets

    @cached_property
    def _by_name(self) -> dict[Hashable, int]:
        return {name: i for i, name in enumerate(self.variables or ())}

    def key(self, i: int) -> Hashable:
        """Return the name of variable `i`, or else its label."""
        return self.variables[i] if self.variables else int(self.labels[i])

    def var(self, i: int) -> Var:
        """Return variable `i`."""
        return trusted_vars([(self.labels.item(i), self.counts.item(i))])[0]

    def states(self, i: int) -> Sequence[Hashable]:
        """Return the states of variable `i` as declared, or else their numbers."""
        return (self.state_names and self.state_names[i]) or range(self.counts.item(i))

    def find(self, key: VarLike) -> int | None:
        """Return the index of a `Var`, a name or a label, or None. A name wins over a label."""
        if isinstance(key, Var):
            i = self._with_label(key[0])
            if i is not None and self.counts.item(i) != key[1]:
                raise InvalidInput(f"variable {key.label} has {self.counts[i]} states in the model, not {key.states}")
            return i
        try:
            i = self._by_name.get(key)
        except TypeError:
            raise InvalidType(f"expected a Var, a name or a label, not {key!r}") from None
        if i is None and isinstance(key, _INTEGERS) and not self._has_numbers_for_names:
            i = self._with_label(int(key))
            if i is not None and self.variables and self._by_name.get(str(key), i) != i:
                raise InvalidInput(f"{key} could be the variable named '{key}', or {self.key(i)!r}, whose label it is")
        return i

    @cached_property
    def _has_numbers_for_names(self) -> bool:
        """Then a number that is no name is a mistake, and must not be taken for some other variable's label."""
        return any(isinstance(name, _INTEGERS) for name in self.variables or ())

    def _with_label(self, label: int) -> int | None:
        labels = self.labels
        if 0 <= label < len(labels) and labels.item(label) == label:
            return label
        i = int(labels.searchsorted(label)) if 0 <= label < 2**63 else len(labels)
        return i if i < len(labels) and labels.item(i) == label else None

    def index(self, key: VarLike) -> int:
        """Return the index of a `Var`, a name or a label."""
        i = self._by_name.get(key) if type(key) is str else self.find(key)
        if i is None:
            hint = _core.suggestion(key, [str(name) for name in self.variables or ()]) if isinstance(key, str) else ""
            raise UnknownName(f"the model has no variable {key!r}{hint}")
        return i

    def indices(self, keys: VarLike | Iterable[VarLike]) -> list[int]:
        """Return the indices of one variable or of a collection of them."""
        if (
            isinstance(keys, (str, int))
            or not isinstance(keys, Iterable)
            or (isinstance(keys, tuple) and self.is_variable(keys))
        ):
            return [self.index(keys)]
        return [self.index(key) for key in keys]

    def listed(self, arguments: tuple[Any, ...]) -> list[int]:
        """Return the indices of variables that were passed one by one, or as one collection."""
        return self.indices(arguments[0]) if len(arguments) == 1 else [self.index(key) for key in arguments]

    def is_variable(self, key: tuple[Any, ...]) -> bool:
        """Return whether a tuple is one variable, as a `Var` or a name, rather than several."""
        return isinstance(key, Var) or (all(isinstance(part, Hashable) for part in key) and key in self._by_name)

    def state(self, i: int, state: Any, may_be_missing: bool = False) -> int:
        """Return the number of a state of variable `i`: the one that equals `state`, or else as for a cell of data."""
        states = self.states(i)
        if type(state) in (int, str) and state in states:
            return states.index(state)
        from .cells import MISSING, UNKNOWN, StateFinder

        cell = state.item() if isinstance(state, np.floating) else state
        found = StateFinder(states)(cell) if isinstance(cell, Hashable) else UNKNOWN
        if found >= 0 or (found == MISSING and may_be_missing):
            return found
        raise UnknownName(f"{self.key(i)!r} has no state {state!r}; its states are {abridged(states)}")

    def observed(self, evidence: Evidence | None) -> list[tuple[int, int]]:
        """Return hard evidence as (variable index, state number) pairs. A missing value observes nothing."""
        if evidence is None:
            return []
        if not hasattr(evidence, "items"):
            raise InvalidType(f"evidence must map variables to states, not be {type(evidence).__name__}")
        if lookups := self._lookups:
            try:
                return [((known := lookups[key])[0], known[1][state]) for key, state in evidence.items()]
            except (KeyError, TypeError):
                pass
        pairs, repeated, self._asked = [], self._asked, True  # lookups pay only from the second question on
        for key, state in evidence.items():
            i = self.index(key)
            if (number := self.state(i, state, True)) >= 0:
                pairs.append((i, number))
            if repeated and key not in lookups and len(lookups) < _MOST_LOOKUPS and self.counts[i] <= _LONGEST_LOOKUP:
                lookups[key] = i, {name: s for s, name in enumerate(self.states(i))}
        return pairs

    def likelihoods(self, likelihood: Likelihood | None) -> list[tuple[int, list[float]]]:
        """Return soft evidence as (variable index, weights) pairs. A state that a mapping leaves out weighs 0."""
        if likelihood is None:
            return []
        if isinstance(likelihood, np.ndarray):
            return [(i, weights.tolist()) for i, weights in self.unpadded(likelihood)]
        from .labelled import aligned, is_pandas

        given: Any = likelihood
        if is_pandas(given) and given.ndim == 1 and given.index.nlevels == 2:  # such as a row of a batch's frame
            level = int(given.index.names[0] == "state")
            likelihood = {key: part.droplevel(level) for key, part in given.groupby(level=level, sort=False)}
        if not isinstance(likelihood, Mapping):
            raise InvalidType(f"likelihood must map variables to weights, not be {type(likelihood).__name__}")
        pairs = []
        for key, given in likelihood.items():
            i, what = self.index(key), f"the likelihood of {key!r}"
            weights = aligned(given, [self.key(i)], [self.states(i)], what, fill=0.0, others=self._by_name)
            if weights.ndim != 1:
                raise InvalidInput(f"{what} must be one weight a state, not shape {weights.shape}")
            pairs.append((i, weights.tolist()))
        return pairs

    def unpadded(self, likelihood: ArrayLike, *leading: str) -> list[tuple[int, Floats]]:
        """Return each variable's part of one array of shape (*leading, variables, most states)."""
        weights, shape = floats(likelihood, "the likelihood"), (len(self), int(self.counts.max(initial=0)))
        if weights.shape[len(leading) :] != shape:
            wanted = ", ".join(map(str, (*leading, *shape)))
            raise InvalidInput(f"as one array, the likelihood needs shape ({wanted}), not {weights.shape}")
        return [(i, weights[..., i, :count]) for i, count in enumerate(self.counts.tolist())]

    def assignment(
        self, given: Any, coding: Literal["states", "positions"] | None = None, known: Iterable[tuple[int, int]] = ()
    ) -> list[int]:
        """Return a state number for every variable, from a mapping or a Series that `known` completes, or an array.

        `coding` says whether an array holds the states themselves or their positions, where both readings fit.
        """
        from .labelled import is_pandas, labels_of

        if isinstance(given, Mapping) or (is_pandas(given) and not isinstance(labels_of(given.index), range)):
            found = dict(known) | dict(self.observed(given))
            if missing := [key for i, key in enumerate(self.keys) if i not in found]:
                raise InvalidInput(f"the assignment has no state for {abridged(missing)}")
            return [found[i] for i in range(len(self))]
        if coding not in (None, "states", "positions"):
            raise InvalidInput(f"coding must be 'states' or 'positions', not {coding!r}")
        if is_pandas(given) and self._has_numbers_for_names:
            return self.assignment(given.to_dict(), coding, known)
        array = integers(given, "the states").ravel()
        if len(array) != len(self):
            raise InvalidInput(f"an assignment needs a state for each of the {len(self)} variables, not {len(array)}")
        numbers: list[int] = array.tolist()
        outside = (array < 0) | (array >= self.counts)
        named = coding != "positions" and self.state_names and all(s in self.states(i) for i, s in enumerate(numbers))
        if named or coding == "states":
            as_states = [self.state(i, s) for i, s in enumerate(numbers)]
            if coding is None and as_states != numbers and not outside.any():
                raise InvalidInput(
                    "these numbers could be states or their positions; say which with coding='states' or 'positions'"
                )
            return as_states
        if outside.any():
            i = int(outside.argmax())
            raise UnknownName(f"state numbers count from 0, and {self.key(i)!r} has no state number {numbers[i]}")
        return numbers

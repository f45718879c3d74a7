"""The makers of structured factors, which keep a few parameters instead of a table."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from .arguments import floats, integers
from .errors import InvalidInput
from .variables import Var, var_list

Made = TypeVar("Made", bound="StructuredMakers")


class StructuredMakers:
    """The class methods of `Factor` that make each structured kind."""

    __slots__ = ()
    _wrap: ClassVar[Callable[..., Any]]

    @classmethod
    def potts(
        cls: type[Made], vars: Iterable[Var], same: float, different: float | None = None, *, log: bool = False
    ) -> Made:
        """Return the factor over two variables that is `same` where their states are equal, else `different`.

        By default that is 1. With `log`, both are given as logarithms, of any size.
        """
        return cls._structured("potts", vars, [same, _or(different, 1, log)], log)

    @classmethod
    def truncated_linear(cls: type[Made], vars: Iterable[Var], weight: float, cap: float = math.inf) -> Made:
        """Return ``exp(-weight * min(|a - b|, cap))`` over two variables."""
        return cls._structured("truncated_linear", vars, [weight, cap])

    @classmethod
    def truncated_quadratic(cls: type[Made], vars: Iterable[Var], weight: float, cap: float = math.inf) -> Made:
        """Return ``exp(-weight * min((a - b) ** 2, cap))`` over two variables."""
        return cls._structured("truncated_quadratic", vars, [weight, cap])

    @classmethod
    def parity(
        cls: type[Made], vars: Iterable[Var], even: float | None = None, odd: float | None = None, *, log: bool = False
    ) -> Made:
        """Return the factor over binary variables that is `even` where an even number of them are 1, else `odd`.

        By default they are 1 and 0. With `log`, both are given as logarithms, of any size.
        """
        return cls._structured("parity", vars, [_or(even, 1, log), _or(odd, 0, log)], log)

    @classmethod
    def noisy_or(
        cls: type[Made], parents: Iterable[Var], child: Var, probabilities: ArrayLike, leak: float = 0.0
    ) -> Made:
        """Return P(child | parents), all binary.

        A parent in state 1 turns the child on with its own probability, and `leak` does so by itself.
        """
        chances = floats(probabilities, "the probabilities").ravel().tolist()
        made: Made = cls._wrap(_core.noisy_or(var_list(parents), var_list(child)[0], chances, leak))
        return made

    @classmethod
    def noisy_max(
        cls: type[Made],
        parents: Iterable[Var],
        child: Var,
        proposals: Sequence[ArrayLike],
        leak: ArrayLike | None = None,
        *,
        highest_first: bool = False,
    ) -> Made:
        """Return P(child | parents) where each parent proposes a state independently and the largest wins.

        Parameters
        ----------
        proposals : sequence of array_like
            For each parent, a distribution over the child's states for each of its own: shape (parent's, child's).
        leak : array_like, optional
            One more proposal, made whatever the parents are. By default it is the lowest grade, "off".
        highest_first : bool
            Whether the child's states run from the highest grade down, so that the earliest proposal wins.
        """
        *sources, target = variables = var_list(parents) + var_list(child)
        blocks = [floats(block, "the proposals") for block in proposals]
        if [block.shape for block in blocks] != (shapes := [(source.states, target.states) for source in sources]):
            raise InvalidInput(f"the proposals need shapes {shapes}, not {[block.shape for block in blocks]}")
        kind, off = ("noisy_min", target.states - 1) if highest_first else ("noisy_max", 0)
        first = np.eye(1, target.states, off) if leak is None else floats(leak, "the leak")
        return cls._structured(kind, variables, np.concatenate([first, *blocks], axis=None))

    @classmethod
    def sparse(
        cls: type[Made], vars: Iterable[Var], states: ArrayLike, values: ArrayLike | None = None, *, log: bool = False
    ) -> Made:
        """Return the factor that is `values` at the rows of `states`, one column a variable, and 0 elsewhere.

        By default the values are 1. With `log`, they are given as logarithms, of any size.
        """
        variables, rows = var_list(vars), integers(states, "the states")
        weights = floats(_or(values, 1, log), "the values")
        if rows.size == 0:
            rows = rows.reshape(0, len(variables))
        if rows.ndim != 2 or rows.shape[1] != len(variables) or weights.shape not in ((), rows.shape[:1]):
            raise InvalidInput(f"a sparse factor needs rows of {len(variables)} states, and one value or one a row")
        return cls._structured("sparse", variables, np.column_stack([rows, np.broadcast_to(weights, len(rows))]), log)

    @classmethod
    def clause(cls: type[Made], vars: Iterable[Var], signs: ArrayLike) -> Made:
        """Return the disjunction of binary variables: 0 where no literal holds, else 1.

        A sign that is true or positive asks for state 1; one that is false, zero or negative asks for state 0.
        """
        given = floats(signs, "the signs").ravel().tolist()
        if any(map(math.isnan, given)):
            raise InvalidInput("a clause needs signs that are true, false or finite numbers, not NaN")
        made: Made = cls._wrap(_core.clause(var_list(vars), [sign > 0 for sign in given]))
        return made

    @classmethod
    def _structured(
        cls: type[Made], kind: str, variables: Iterable[Var], numbers: ArrayLike, log: bool = False
    ) -> Made:
        stored = f"log_{kind}" if log else kind
        made: Made = cls._wrap(_core.structured_factor(stored, var_list(variables), floats(numbers, "the parameters")))
        return made


def _or(given: Any, default: float, log: bool) -> Any:
    """Return what was given, or else the default value or its logarithm."""
    if given is not None:
        return given
    return default if not log else math.log(default) if default else -math.inf

"""The makers of structured factors, which keep a few parameters instead of a table."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from .arguments import floats, integers
from .errors import InvalidInput
from .variables import Var, var_list

if TYPE_CHECKING:
    from .factor import Factor


class StructuredMakers:
    """The class methods of `Factor` that make each structured kind."""

    __slots__ = ()
    _wrap: ClassVar[Callable[..., Factor]]

    @classmethod
    def potts(cls, vars: Iterable[Var], same: float, different: float = 1.0) -> Factor:
        """Return the factor over two variables that is `same` where their states are equal, else `different`."""
        return cls._structured("potts", vars, [same, different])

    @classmethod
    def truncated_linear(cls, vars: Iterable[Var], weight: float, cap: float = math.inf) -> Factor:
        """Return ``exp(-weight * min(|a - b|, cap))`` over two variables."""
        return cls._structured("truncated_linear", vars, [weight, cap])

    @classmethod
    def truncated_quadratic(cls, vars: Iterable[Var], weight: float, cap: float = math.inf) -> Factor:
        """Return ``exp(-weight * min((a - b) ** 2, cap))`` over two variables."""
        return cls._structured("truncated_quadratic", vars, [weight, cap])

    @classmethod
    def parity(cls, vars: Iterable[Var], even: float = 1.0, odd: float = 0.0) -> Factor:
        """Return the factor over binary variables that is `even` where an even number of them are 1, else `odd`."""
        return cls._structured("parity", vars, [even, odd])

    @classmethod
    def noisy_or(cls, parents: Iterable[Var], child: Var, probabilities: ArrayLike, leak: float = 0.0) -> Factor:
        """Return P(child | parents), all binary.

        A parent in state 1 turns the child on with its own probability, and `leak` does so by itself.
        """
        chances = floats(probabilities, "the probabilities").ravel().tolist()
        return cls._wrap(_core.noisy_or(var_list(parents), var_list(child)[0], chances, leak))

    @classmethod
    def noisy_max(
        cls, parents: Iterable[Var], child: Var, proposals: Sequence[ArrayLike], leak: ArrayLike | None = None
    ) -> Factor:
        """Return P(child | parents) where each parent proposes a state independently and the largest wins.

        Parameters
        ----------
        proposals : sequence of array_like
            For each parent, a distribution over the child's states for each of its own: shape (parent's, child's).
        leak : array_like, optional
            One more proposal, made whatever the parents are. By default it is state 0, which is "off".
        """
        *sources, target = variables = var_list(parents) + var_list(child)
        blocks = [floats(block, "the proposals") for block in proposals]
        if [block.shape for block in blocks] != (shapes := [(source.states, target.states) for source in sources]):
            raise InvalidInput(f"the proposals need shapes {shapes}, not {[block.shape for block in blocks]}")
        first = np.eye(1, target.states) if leak is None else floats(leak, "the leak")
        return cls._structured("noisy_max", variables, np.concatenate([first, *blocks], axis=None))

    @classmethod
    def sparse(cls, vars: Iterable[Var], states: ArrayLike, values: ArrayLike = 1.0) -> Factor:
        """Return the factor that is `values` at the rows of `states`, one column a variable, and 0 elsewhere."""
        variables, rows, weights = var_list(vars), integers(states, "the states"), floats(values, "the values")
        if rows.size == 0:
            rows = rows.reshape(0, len(variables))
        if rows.ndim != 2 or rows.shape[1] != len(variables) or weights.shape not in ((), rows.shape[:1]):
            raise InvalidInput(f"a sparse factor needs rows of {len(variables)} states, and one value or one a row")
        return cls._structured("sparse", variables, np.column_stack([rows, np.broadcast_to(weights, len(rows))]))

    @classmethod
    def _structured(cls, kind: str, variables: Iterable[Var], numbers: ArrayLike) -> Factor:
        return cls._wrap(_core.structured_factor(kind, var_list(variables), floats(numbers, "the parameters")))

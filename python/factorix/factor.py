"""Factors: functions of a few variables, with their algebra."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, Literal

import numpy as np

from . import _core
from .arguments import Floats
from .errors import InvalidInput, InvalidType
from .factor_table import MOST_AXES as MOST_AXES
from .factor_table import FactorTable
from .names import Evidence, Names, VarLike
from .structured import StructuredMakers
from .variables import Var, var_list

_Operation = Callable[[_core.Factor, _core.Factor], _core.Factor]
_new = object.__new__
_TIMES, _OVER, _PLUS, _MINUS = _core.Factor.times, _core.Factor.over, _core.Factor.plus, _core.Factor.minus


def _by_number(evidence: dict[Any, Any]) -> bool:
    """Whether each key is a `Var` with the number of one of its states, which the core takes as they are."""
    for key, state in evidence.items():  # a generator would take as long as slicing a small table
        if type(key) is not Var or type(state) is not int or not 0 <= state < key[1]:
            return False
    return True


def _wrap(table: _core.Factor, names: Names | None = None) -> Factor:
    factor = _new(Factor)
    factor._table = table
    factor._names = names
    return factor


class Factor(FactorTable, StructuredMakers):
    """A function of a few discrete variables.

    Parameters
    ----------
    vars : sequence of Var
        In any order, which `values` keeps.
    values : array_like, optional
        One axis for each of `vars`; it is copied. A flat list is read by linear state, like `flat`. The default is
        all ones.
    log_values : array_like, optional
        The logarithms of the values instead, which may be far beyond the range of floats. Minus infinity is a zero.

    Examples
    --------
    >>> a, b = fx.Var(0, 2), fx.Var(1, 3)
    >>> f = fx.Factor([b, a], [[1, 2], [3, 4], [5, 6]])
    >>> f.marginal(a).values
    array([ 9., 12.])
    >>> (f * f).reduce({a: 1}).values
    array([ 4., 16., 36.])
    """

    __slots__ = ()
    __array_ufunc__ = None  # so that a numpy scalar times a factor is a factor

    _wrap = staticmethod(_wrap)

    def shared_with(self, vars: Iterable[Var]) -> Factor:
        """Return a factor over other variables with the very same table.

        A write to either changes both, and a graph that is given both stores the table once.
        """
        return _wrap(self._core.shared_with(var_list(vars)))

    def _resolve(self, keys: tuple[Any, ...]) -> tuple[Var, ...]:
        if (len(keys) == 1 and type(keys[0]) is Var) or all(type(key) is Var for key in keys):
            return keys
        names = self._own_names()
        return tuple([names.var(i) for i in names.listed(keys)])

    def marginal(self, *vars: VarLike | Iterable[VarLike]) -> Factor:
        """Return the sum over every variable but `vars`, which become the result's axes in that order."""
        return _wrap(self._core.marginal(self._resolve(vars)), self._names)

    def max_marginal(self, *vars: VarLike | Iterable[VarLike]) -> Factor:
        """Return the maximum over every variable but `vars`."""
        return _wrap(self._core.max_marginal(self._resolve(vars)), self._names)

    def reduce(self, evidence: Evidence) -> Factor:
        """Return the slice at the observed states, without those variables. A `Var` that it lacks is ignored."""
        if self._names is None and type(evidence) is dict and _by_number(evidence):
            return _wrap(self._core.reduce(evidence))
        names = self._own_names()
        relevant = {key: s for key, s in evidence.items() if not isinstance(key, Var) or names.find(key) is not None}
        observed = {names.var(i): state for i, state in names.observed(relevant)}
        return _wrap(self._core.reduce(observed), self._names)

    def normalized(self) -> Factor:
        """Return the factor scaled to sum to 1."""
        return _wrap(self._core.normalized(), self._names)

    def log(self) -> Factor:
        """Return the natural logarithm of each entry."""
        return _wrap(self._core.log(), self._names)

    def exp(self) -> Factor:
        """Return the exponential of each entry."""
        return _wrap(self._core.exp(), self._names)

    def sum(self) -> float:
        """Return the sum of all entries."""
        return self._core.marginal(()).at([])

    def max(self) -> float:
        """Return the largest entry."""
        return self._core.max_marginal(()).at([])

    def entropy(self) -> float:
        """Return the entropy of the normalised factor, in nats."""
        return self._core.entropy()

    def distance(self, other: Factor, kind: Literal["l1", "linf", "tv", "kl", "hellinger"] = "tv") -> float:
        """Return a distance to a factor over the same variables, with both taken as they stand.

        ``"tv"`` is total variation, half of ``"l1"``; ``"kl"`` is KL(self || other) in nats.
        """
        if not isinstance(other, Factor):
            raise InvalidType(f"expected a Factor, not {other!r}")
        return self._core.distance(other._core, kind)

    def copy(self) -> Factor:
        """Return a factor with a table of its own."""
        table = self._core
        if table.kind == "dense":
            return _wrap(table.dense(), self._names)
        if table.kind == "log_dense":
            return _wrap(table.dense_logs().as_logs(), self._names)
        return _wrap(_core.structured_factor(table.kind, table.vars, table.flat()), self._names)

    def _combine(self, operation: _Operation, other: Factor | float, reflected: bool = False) -> Factor:
        if isinstance(other, Factor):
            right, names = other._core, self._names if self._names is other._names else None
        elif isinstance(other, Real):
            right, names = Factor((), other)._core, self._names
        else:
            return NotImplemented  # type: ignore[no-any-return]
        return _wrap(operation(right, self._core) if reflected else operation(self._core, right), names)

    def __mul__(self, other: Factor | float) -> Factor:
        if type(other) is type(self) is Factor and self._names is other._names:  # spares small tables a call
            return _wrap(_TIMES(self._table, other._table), self._names)
        return self._combine(_TIMES, other)

    def __truediv__(self, other: Factor | float) -> Factor:
        """Divide entry by entry. Dividing by zero gives zero, so that a state which is ruled out stays so."""
        if type(other) is type(self) is Factor and self._names is other._names:
            return _wrap(_OVER(self._table, other._table), self._names)
        return self._combine(_OVER, other)

    def __rtruediv__(self, other: float) -> Factor:
        return self._combine(_OVER, other, reflected=True)

    def __add__(self, other: Factor | float) -> Factor:
        return self._combine(_PLUS, other)

    def __sub__(self, other: Factor | float) -> Factor:
        return self._combine(_MINUS, other)

    def __rsub__(self, other: float) -> Factor:
        return self._combine(_MINUS, other, reflected=True)

    __rmul__ = __mul__
    __radd__ = __add__

    def __neg__(self) -> Factor:
        return self * -1.0

    def __pow__(self, power: float) -> Factor:
        return _wrap(self._core.power(power), self._names)

    def __eq__(self, other: object) -> bool:
        """Whether both are the same function, whatever the order of their axes."""
        if not isinstance(other, Factor):
            return NotImplemented
        a, b = self._core, other._core
        if a.kind == b.kind and "dense" not in a.kind and a.vars == b.vars and np.array_equal(a.flat(), b.flat()):
            return True
        expand = _core.Factor.dense if a.fits_floats and b.fits_floats else _core.Factor.dense_logs
        return sorted(a.vars) == sorted(b.vars) and np.array_equal(expand(a).flat(), expand(b).flat())

    def __copy__(self) -> Factor:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        names = self._names and self._names.subset(self._names.indices(self.vars))
        return _restore, (1, self._stored_kind(), self.vars, self.copy().parameters, names)


def _restore(version: int, kind: str, variables: tuple[Var, ...], numbers: Floats, names: Names | None) -> Factor:
    """Unpickle a factor. Saved pickles name this function, so it keeps its name and reads every version."""
    if version != 1:
        raise InvalidInput(f"this factor was pickled by a newer Factorix (format {version})")
    factor = Factor(variables, numbers) if kind.endswith("dense") else Factor._structured(kind, variables, numbers)
    if kind == "log_dense":
        factor._table = factor._table.as_logs()
    factor._names = names
    return factor

"""Factors: functions of a few variables, with their algebra."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from .arguments import Floats, floats
from .errors import InvalidInput, InvalidType, TooLarge
from .names import Evidence, Names, VarLike
from .structured import StructuredMakers
from .variables import Var, VarSet, trusted_vars, var_list

MOST_AXES = 64 if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else 32


def _read_only(array: Floats) -> Floats:
    array.flags.writeable = False
    return array


def _dense(variables: list[Var], values: ArrayLike, what: str) -> _core.Factor:
    shape = tuple([var[1] for var in variables])
    if not isinstance(values, np.ndarray):
        from .labelled import is_labelled

        values = _by_label(values, variables, what) if is_labelled(values) else values
    table = floats(values, f"a factor's {what}")
    if table.shape == shape:
        return _core.dense_factor(variables, variables, table)
    if table.shape == (math.prod(shape),):
        return _core.dense_factor(variables, sorted(variables, reverse=True), table)
    raise InvalidInput(f"a factor over {variables} needs {what} of shape {shape}, not {table.shape}")


def _by_label(values: Any, variables: list[Var], what: str) -> Floats:
    """Return a labelled table with its axes in the order of `variables`, whose states go by their numbers."""
    if isinstance(values, Factor):
        if not values.fits_floats:
            raise InvalidInput("this factor is beyond the range of floats; pass its log_values, or copy() it")
        if sorted(values.vars) == sorted(variables):
            return values.values.transpose([values.vars.index(var) for var in variables])
    labels, states = [var.label for var in variables], [range(var.states) for var in variables]
    from .labelled import aligned

    return aligned(values, labels, states, f"a factor's {what}")


class Factor(StructuredMakers):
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

    __slots__ = ("_names", "_table")
    __array_ufunc__ = None  # so that a numpy scalar times a factor is a factor
    _names: Names | None
    _table: _core.Factor

    def __init__(
        self, vars: Var | Iterable[Var] = (), values: ArrayLike | None = None, *, log_values: ArrayLike | None = None
    ) -> None:
        variables = var_list(vars)
        self._names = None
        if log_values is None:
            self._table = _core.Factor(variables) if values is None else _dense(variables, values, "values")
        elif values is None:
            self._table = _dense(variables, log_values, "log values").exp()
        else:
            raise InvalidInput("a factor takes values or log_values, not both")

    @staticmethod
    def _wrap(table: _core.Factor, names: Names | None = None) -> Factor:
        factor = Factor.__new__(Factor)
        factor._table, factor._names = table, names
        return factor

    @property
    def _core(self) -> _core.Factor:
        return self._table

    def shared_with(self, vars: Iterable[Var]) -> Factor:
        """Return a factor over other variables with the very same table.

        A write to either changes both, and a graph that is given both stores the table once.
        """
        return Factor._wrap(self._core.shared_with(var_list(vars)))

    @property
    def vars(self) -> tuple[Var, ...]:
        """The variables, in the order given."""
        return trusted_vars(self._core.vars)

    @property
    def scope(self) -> VarSet:
        """The variables, ordered by label."""
        return VarSet(self.vars)

    @property
    def names(self) -> tuple[Hashable, ...]:
        """What each of `vars` goes by: its name in the model that the factor came from, or else its label."""
        names = self._own_names()
        return tuple(names.key(names.index(var)) for var in self.vars)

    @property
    def states(self) -> tuple[Sequence[Hashable], ...]:
        """The states along each axis: their names, or else their numbers."""
        names = self._own_names()
        return tuple(names.states(names.index(var)) for var in self.vars)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of states of each of `vars`."""
        return tuple(var.states for var in self.vars)

    @property
    def kind(self) -> str:
        """``"dense"``, or the name of the method that made a structured factor (``"noisy_max"`` for noisy-OR too).

        It starts with ``"log_"`` if the factor holds logarithms, because its entries are beyond the range of floats.
        """
        return "noisy_max" if self.highest_first else self._stored_kind()

    @property
    def highest_first(self) -> bool:
        """Whether this is a noisy-MAX whose child's states run from the highest grade down."""
        return self._stored_kind() == "noisy_min"

    @property
    def fits_floats(self) -> bool:
        """False if an entry might be too small or too large for a float, so that only `log_values` can be trusted."""
        return self.kind == "dense" or self._core.fits_floats

    @property
    def parameters(self) -> Floats:
        """A copy of the numbers that the factor stores."""
        return self._core.flat().copy()

    @property
    def values(self) -> Floats:
        """The table as a writable view, with an axis for each of `vars`; a read-only copy unless `kind` is dense."""
        self._check_axes()
        return self._view() if self.kind == "dense" else _read_only(self._core.dense().values())

    @property
    def log_values(self) -> Floats:
        """The logarithms of `values`, of any size: a writable view if `kind` is log_dense, else a read-only copy."""
        self._check_axes()
        return self._view() if self.kind == "log_dense" else _read_only(self._core.dense_logs().values())

    def _check_axes(self) -> None:
        if (axes := self._arity()) > MOST_AXES:
            raise TooLarge(f"a numpy array has at most {MOST_AXES} axes, but the factor has {axes}; use `flat`")

    @property
    def flat(self) -> Floats:
        """The table by linear state, the lowest label fastest, as a writable view.

        It is a read-only copy unless `kind` is dense, and for a shared table that is stored in another order.
        """
        return self._flat_view() if self._is_canonical() else _read_only(self._core.dense().flat())

    def _stored_kind(self) -> str:
        return self._table.kind

    def _arity(self) -> int:
        return self._table.arity

    def _is_canonical(self) -> bool:
        return self._table.is_canonical

    def _view(self) -> Floats:
        return self._table.values()

    def _flat_view(self) -> Floats:
        return self._table.flat()

    def _own_names(self) -> Names:
        if self._names is not None:
            return self._names
        labels, counts = np.array(sorted(self.vars), dtype=np.int64).reshape(-1, 2).T
        return Names(labels, counts)

    def _resolve(self, keys: tuple[Any, ...]) -> Sequence[Var]:
        if (len(keys) == 1 and type(keys[0]) is Var) or all(type(key) is Var for key in keys):
            return keys
        names = self._own_names()
        return [names.var(i) for i in names.listed(keys)]

    def marginal(self, *vars: VarLike | Iterable[VarLike]) -> Factor:
        """Return the sum over every variable but `vars`, which become the result's axes in that order."""
        return Factor._wrap(self._core.marginal(self._resolve(vars)), self._names)

    def max_marginal(self, *vars: VarLike | Iterable[VarLike]) -> Factor:
        """Return the maximum over every variable but `vars`."""
        return Factor._wrap(self._core.max_marginal(self._resolve(vars)), self._names)

    def reduce(self, evidence: Evidence) -> Factor:
        """Return the slice at the observed states, without those variables. A `Var` that it lacks is ignored."""
        if self._names is None and all(
            type(k) is Var and type(s) is int and 0 <= s < k[1] for k, s in evidence.items()
        ):
            return Factor._wrap(self._core.reduce(list(evidence.items())))
        names = self._own_names()
        relevant = {key: s for key, s in evidence.items() if not isinstance(key, Var) or names.find(key) is not None}
        observed = [(names.var(i), state) for i, state in names.observed(relevant)]
        return Factor._wrap(self._core.reduce(observed), self._names)

    def normalized(self) -> Factor:
        """Return the factor scaled to sum to 1."""
        return Factor._wrap(self._core.normalized(), self._names)

    def log(self) -> Factor:
        """Return the natural logarithm of each entry."""
        return Factor._wrap(self._core.log(), self._names)

    def exp(self) -> Factor:
        """Return the exponential of each entry."""
        return Factor._wrap(self._core.exp(), self._names)

    def sum(self) -> float:
        """Return the sum of all entries."""
        return self._core.marginal([]).at([])

    def max(self) -> float:
        """Return the largest entry."""
        return self._core.max_marginal([]).at([])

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
            return Factor._wrap(table.dense(), self._names)
        if table.kind == "log_dense":
            return Factor._wrap(table.dense_logs().as_logs(), self._names)
        return Factor._wrap(_core.structured_factor(table.kind, table.vars, table.flat()), self._names)

    def to_pandas(self) -> Any:
        """Return the table as a pandas object, labelled by names and states."""
        from .frames import as_series

        return as_series(self.values, self.names, self.states)

    def to_xarray(self) -> Any:
        """Return the table as an xarray object, labelled by names and states."""
        from .frames import as_xarray

        return as_xarray(self.values, self.names, self.states)

    def _combine(self, operation: str, other: Factor | float, reflected: bool = False) -> Factor:
        if isinstance(other, Factor):
            left, right, names = self._core, other._core, self._names if self._names is other._names else None
        elif isinstance(other, Real):
            left, right, names = self._core, Factor((), other)._core, self._names
        else:
            return NotImplemented  # type: ignore[no-any-return]
        if reflected:
            left, right = right, left
        return Factor._wrap(getattr(left, operation)(right), names)

    def __mul__(self, other: Factor | float) -> Factor:
        if type(other) is type(self) is Factor and self._names is other._names:  # for small tables, most of the time
            return Factor._wrap(self._table.times(other._table), self._names)
        return self._combine("times", other)

    def __truediv__(self, other: Factor | float) -> Factor:
        """Divide entry by entry. Dividing by zero gives zero, so that a state which is ruled out stays so."""
        return self._combine("over", other)

    def __rtruediv__(self, other: float) -> Factor:
        return self._combine("over", other, reflected=True)

    def __add__(self, other: Factor | float) -> Factor:
        return self._combine("plus", other)

    def __sub__(self, other: Factor | float) -> Factor:
        return self._combine("minus", other)

    def __rsub__(self, other: float) -> Factor:
        return self._combine("minus", other, reflected=True)

    __rmul__ = __mul__
    __radd__ = __add__

    def __neg__(self) -> Factor:
        return self * -1.0

    def __pow__(self, power: float) -> Factor:
        return Factor._wrap(self._core.power(power), self._names)

    def __getitem__(self, states: Any) -> float:
        """Return the entry for a state of each of `vars`, by name where states have names."""
        names, variables = self._own_names(), self.vars
        given = [states] if len(variables) == 1 or not isinstance(states, tuple) else states
        if len(given) != len(variables):
            raise InvalidInput(f"expected a state for each of {self.names}, not {states!r}")
        return self._core.at([names.state(names.index(var), state) for var, state in zip(variables, given)])

    __iter__ = None  # or Python would iterate through __getitem__

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype) if copy else np.asarray(self.values, dtype=dtype)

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

    def __repr__(self) -> str:
        if self.kind not in ("dense", "log_dense"):
            return f"<Factor {self.kind} over {self.names}>"
        if self._arity() > MOST_AXES:
            return f"<Factor over {self.names}>"
        table = np.array2string(self._core.values(), separator=", ", threshold=64)
        return f"Factor({list(self.vars)}, {'' if self.kind == 'dense' else 'log_values='}{table})"

    def __str__(self) -> str:
        """Lay the first entries out as a table, one joint state a line."""
        most, table = 32, self._core
        joint = itertools.islice(itertools.product(*(range(min(count, most)) for count in self.shape)), most)
        states = self.states
        lines = [[*map(str, self.names), "value"]]
        lines += [[*(str(axis[s]) for axis, s in zip(states, x)), _entry_text(table, x)] for x in joint]
        widths = [max(map(len, column)) for column in zip(*lines)]
        text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        hidden = math.prod(self.shape) - most
        return text + (f"\n... and {hidden} more" if hidden > 0 else "")

    def _repr_html_(self) -> str:
        from .markup import factor_html

        return factor_html(self._core, self.names, self.states)


def _entry_text(table: _core.Factor, states: Sequence[int]) -> str:
    if table.fits_floats or not _core.log_reach < abs(logarithm := table.log_at(states)) < math.inf:
        return f"{table.at(states):.6g}"
    return f"exp({logarithm:.6g})"


def _restore(version: int, kind: str, variables: tuple[Var, ...], numbers: Floats, names: Names | None) -> Factor:
    """Unpickle a factor. Saved pickles name this function, so it keeps its name and reads every version."""
    if version != 1:
        raise InvalidInput(f"this factor was pickled by a newer Factorix (format {version})")
    factor = Factor(variables, numbers) if kind.endswith("dense") else Factor._structured(kind, variables, numbers)
    if kind == "log_dense":
        factor._table = factor._table.as_logs()
    factor._names = names
    return factor

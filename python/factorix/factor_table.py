"""The table of a factor: how it is given, viewed and shown. `factor.py` adds the algebra."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from .arguments import Floats, floats
from .errors import InvalidInput, TooLarge
from .names import Names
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
    if isinstance(values, FactorTable):
        if not values.fits_floats:
            raise InvalidInput("this factor is beyond the range of floats; pass its log_values, or copy() it")
        if sorted(values.vars) == sorted(variables):
            return values.values.transpose([values.vars.index(var) for var in variables])
    labels, states = [var.label for var in variables], [range(var.states) for var in variables]
    from .labelled import aligned

    return aligned(values, labels, states, f"a factor's {what}")


class FactorTable:
    """The members of `Factor` that read its table."""

    __slots__ = ("_names", "_table")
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

    @property
    def _core(self) -> _core.Factor:
        return self._table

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
        own: _core.Factor | None = getattr(self, "_table", None)  # a factor in a graph has none
        if own is not None and (view := own.dense_values(MOST_AXES)) is not None:
            return view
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

    def to_pandas(self) -> Any:
        """Return the table as a pandas object, labelled by names and states."""
        from .frames import as_series

        return as_series(self.values, self.names, self.states)

    def to_xarray(self) -> Any:
        """Return the table as an xarray object, labelled by names and states."""
        from .frames import as_xarray

        return as_xarray(self.values, self.names, self.states)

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

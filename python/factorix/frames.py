"""Plain arrays with names and states, as pandas and xarray objects. States keep their declared order and type."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from .arguments import Floats
from .extras import require
from .names import Names


def pandas() -> Any:
    """Return the library."""
    return require("pandas", "pandas")


def index_of(items: Iterable[Hashable], name: Hashable = None) -> Any:
    """Return an index whose items keep their types, tuples and mixtures included."""
    listed = list(items)
    dtype = object if len(set(map(type, listed))) > 1 else None
    return pandas().Index(listed, dtype=dtype, name=name, tupleize_cols=False)


class Categories:
    """Makes categorical columns. Those with the same states share a type, which takes far longer to make."""

    def __init__(self) -> None:
        self._pandas, self._types = pandas(), dict[str, Any]()

    def column(self, states: Sequence[Hashable], numbers: Any) -> Any:
        """Return the column with these state numbers, and -1 for none."""
        if (spelt := repr(states)) not in self._types:  # equal states may differ in type, as 1 and True do
            self._types[spelt] = self._pandas.CategoricalDtype(index_of(states))
        return self._pandas.Categorical.from_codes(numbers, dtype=self._types[spelt])


def state_index(names: Names, indices: Sequence[int]) -> Any:
    """Return an index of the (variable, state) pairs of some variables."""
    counts = names.counts[indices]
    variables = np.repeat(np.arange(len(counts)), counts)
    level: Iterable[Hashable]
    if names.state_names is None:
        states = np.arange(len(variables)) - np.repeat(np.cumsum(counts) - counts, counts)
        level = range(counts.max(initial=0))
    else:
        level = codes = dict[Hashable, int]()
        states = np.array([codes.setdefault(state, len(codes)) for i in indices for state in names.states(i)], int)
    levels = [index_of(names.keys[i] for i in indices), index_of(level)]
    return pandas().MultiIndex(levels, [variables, states], names=["variable", "state"])


def as_series(values: Floats, names: Sequence[Hashable], states: Sequence[Sequence[Hashable]]) -> Any:
    """Return a copy of a table as a Series with an index level for each axis."""
    levels = [index_of(each, name) for name, each in zip(names, states)]
    if len(levels) > 1:
        levels = [pandas().MultiIndex(levels, np.indices(values.shape).reshape(len(levels), -1), names=names)]
    return pandas().Series(values.flatten(), levels[0] if levels else None, name="value")


def as_xarray(values: Floats, names: Sequence[Hashable], states: Sequence[Sequence[Hashable]]) -> Any:
    """Return a copy of a table as a DataArray with a dimension for each axis."""
    return require("xarray", "xarray").DataArray(np.array(values), dict(zip(names, map(index_of, states))), list(names))

"""Factors and results as pandas and xarray objects."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..batches import BatchResult, MapBatchResult
from ..errors import InvalidType
from ..extras import require
from ..factor import Factor
from ..names import Names
from ..results import MapResult, Result

Convertible: TypeAlias = Factor | Result | MapResult | BatchResult | MapBatchResult


def _index(pandas: Any, items: Iterable[Hashable], name: Hashable = None) -> Any:
    """Return an index whose items keep their types, tuples and mixtures included."""
    listed = list(items)
    dtype = object if len(set(map(type, listed))) > 1 else None
    return pandas.Index(listed, dtype=dtype, name=name, tupleize_cols=False)


def _state_index(pandas: Any, names: Names, indices: Sequence[int]) -> Any:
    """Return the (variable, state) pairs of some variables, in their declared order."""
    counts = names.counts[indices]
    variables = np.repeat(np.arange(len(counts)), counts)
    if names.state_names is None:
        states, level = (
            np.arange(len(variables)) - np.repeat(np.cumsum(counts) - counts, counts),
            range(counts.max(initial=0)),
        )
    else:
        codes: dict[Hashable, int] = {}
        states = np.array([codes.setdefault(state, len(codes)) for i in indices for state in names.states(i)], int)
        level = list(codes)  # type: ignore[assignment]
    levels = [_index(pandas, (names.keys[i] for i in indices)), _index(pandas, level)]
    return pandas.MultiIndex(levels, [variables, states], names=["variable", "state"])


def _refusal(answer: object) -> InvalidType:
    return InvalidType(f"expected a factor or a result, not {type(answer).__name__}")


def to_pandas(answer: Convertible) -> Any:
    """Return a factor or a result as a pandas object, with states in their declared order.

    A `Factor` gives a Series with an index level for each variable. A `Result` gives a DataFrame with the columns
    ``variable``, ``state`` and ``probability``, and a `MapResult` a Series of states. Batches give a DataFrame with a
    row for each case: a column for each (variable, state), or for assignments a categorical column for each variable.
    """
    pandas = require("pandas", "pandas")
    if isinstance(answer, Factor):
        levels = [_index(pandas, states, name) for name, states in zip(answer.names, answer.states)]
        if len(levels) < 2:
            return pandas.Series(answer.values.flatten(), index=levels[0] if levels else None, name="value")
        codes = np.indices(answer.shape).reshape(len(levels), -1)
        return pandas.Series(
            answer.values.flatten(), pandas.MultiIndex(levels, codes, names=answer.names), name="value"
        )
    if isinstance(answer, Result):
        frame = _state_index(pandas, answer._names, range(len(answer._names))).to_frame(index=False)
        return frame.assign(probability=answer._core.marginals())
    if isinstance(answer, MapResult):
        states = answer.assignment
        return pandas.Series(_index(pandas, states.values()), _index(pandas, states, "variable"), name="state")
    if isinstance(answer, BatchResult):
        marginals = answer.marginals()
        columns = _state_index(pandas, answer._names, [answer._names.index(key) for key in marginals])
        return pandas.DataFrame(np.hstack([np.empty((len(answer), 0)), *marginals.values()]), columns=columns)
    if isinstance(answer, MapBatchResult):
        names, numbers = answer._names, answer.to_numpy()
        each = [
            pandas.Categorical.from_codes(numbers[:, i], _index(pandas, names.states(i))) for i in range(len(names))
        ]
        return pandas.DataFrame(dict(enumerate(each))).set_axis(_index(pandas, names.keys), axis=1)
    raise _refusal(answer)


def to_xarray(answer: Convertible) -> Any:
    """Return a factor or a result as an xarray object, with states as coordinates.

    A `Factor` gives a DataArray with a dimension for each variable. A result gives a Dataset with an array for each
    variable: its probabilities along the dimension ``"<name>_state"``, or its state in an assignment. Batches have
    the dimension ``"row"`` too. How the answer was obtained is in ``attrs``.
    """
    xarray, pandas = require("xarray", "xarray"), require("pandas", "xarray")
    if isinstance(answer, Factor):
        coords = {name: _index(pandas, states) for name, states in zip(answer.names, answer.states)}
        return xarray.DataArray(np.array(answer.values), coords=coords, dims=list(coords))
    if isinstance(answer, Result | BatchResult):
        rows, marginals = ["row"] * isinstance(answer, BatchResult), answer.marginals()
        arrays: dict[Hashable, Any] = {key: ([*rows, f"{key}_state"], p.copy()) for key, p in marginals.items()}
        coords = {f"{key}_state": _index(pandas, answer._model.states(key)) for key in marginals}
    elif isinstance(answer, MapResult):
        arrays, coords = {key: ((), np.fromiter([s], object).reshape(())) for key, s in answer.assignment.items()}, {}
    elif isinstance(answer, MapBatchResult):
        arrays, coords = {key: ("row", states) for key, states in answer.assignment.items()}, {}
    else:
        raise _refusal(answer)
    # netCDF has no booleans.
    return xarray.Dataset(
        arrays, coords, {"method": answer.method, "exact": int(answer.exact), "converged": int(answer.converged)}
    )

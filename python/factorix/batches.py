"""Many cases at once: their evidence on the way in, and their answers on the way out."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from .arguments import Floats, floats
from .errors import InvalidInput, InvalidType, UnknownName, Unsupported
from .frames import Categories, index_of, pandas, state_index
from .graph import FactorGraph
from .labelled import aligned, axis_names, is_frame, is_labelled, is_pandas, labels_of, positions
from .names import Names, VarLike
from .results import Answer, Core

_ALWAYS_EXACT = "jtree", "enumeration", "compile"


class Batch:
    """A table of hard evidence, soft evidence or both, matched to a model. `reading` is passed on to `encode`.

    Attributes
    ----------
    cases : _core.Cases
    index : pandas.Index or None
        The labels of the rows: those of the table, or else of the first likelihood that has any.
    observed : list of int
        The variables that have a column in the table.
    """

    def __init__(self, data: Any, likelihood: Any, names: Names, **reading: Any) -> None:
        from .data import encode

        encoded = None if data is None else encode(data, names, **reading)
        self.index: Any = encoded.index if encoded else None
        self._names = names
        soft = [(i, self._weights(i, given)) for i, given in _by_variable(likelihood, names)]
        if encoded is None and not soft:
            raise InvalidInput("a batch needs a table of cases, or likelihoods")
        rows, self.observed = (encoded.rows, encoded.variables) if encoded else (len(soft[0][1]), [])
        for i, weights in soft:
            if len(weights) != rows:
                raise InvalidInput(f"the likelihood of {names.key(i)!r} has {len(weights)} rows, but there are {rows}")
        self.cases = _core.Cases(rows, self.observed, encoded.columns if encoded else [], soft)

    def _weights(self, i: int, given: Any) -> Floats:
        """Return one variable's likelihood, of shape (rows, states). A state that has no column weighs 0."""
        key, states = self._names.key(i), self._names.states(i)
        what = f"the likelihood of {key!r}"
        if is_frame(given) and not is_pandas(given):
            given = {state: given[state].to_numpy() for state in getattr(given, "column_names", given.columns)}
        elif hasattr(given, "dims") and given.ndim == 2 and given.indexes:
            across = str(axis_names(given)[0]) in (str(key), f"{key}_state", "state")
            given = (given.T if across else given).to_pandas()
        elif is_pandas(given) and given.ndim == 1 and given.index.nlevels == 2:
            given = given.unstack(key if key in given.index.names else -1, fill_value=0, sort=False)
        if isinstance(given, Mapping) or is_frame(given):
            labels = labels_of(given.columns) if is_pandas(given) else list(given)
            order = positions(labels, states, what, key).tolist()
            if not order or len(set(order)) < len(order):
                raise InvalidInput(f"{what} needs one column for each state, not {list(labels)}")
            if is_pandas(given):
                columns = floats(self._in_row_order(given, what).to_numpy(), what)
            else:
                columns = floats([self._in_row_order(column, what) for column in given.values()], what).T
            weights = np.zeros((*columns.shape[:-1], len(states)))
            weights[..., order] = columns
        else:
            weights = aligned(given, [None, key], [None, states], what, fill=0.0)
        if weights.ndim != 2 or weights.shape[1] != len(states):
            raise InvalidInput(f"{what} needs shape (rows, {len(states)}), not {weights.shape}")
        return weights

    def _in_row_order(self, given: Any, what: str) -> Any:
        from .data.sources import in_row_order

        if not is_pandas(given):
            return given
        if self.index is None:
            self.index = given.index
        return in_row_order(given, self.index, what)


def _by_variable(likelihood: Any, names: Names) -> list[tuple[int, Any]]:
    """Return each variable's part of a mapping, of one array, or of a frame with (variable, state) columns."""
    if likelihood is None:
        return []
    if is_pandas(likelihood) and likelihood.ndim == 2 and likelihood.columns.nlevels == 2:
        frame = likelihood.swaplevel(axis=1) if likelihood.columns.names[0] == "state" else likelihood
        codes, keys = frame.columns.get_level_values(0).factorize()
        return [(names.index(key), frame.iloc[:, codes == k].droplevel(0, axis=1)) for k, key in enumerate(keys)]
    if hasattr(likelihood, "coords") and getattr(likelihood, "ndim", 0) == 3:
        dim = "variable" if "variable" in likelihood.dims else likelihood.dims[1]
        if dim in likelihood.coords:
            return [(names.index(key), likelihood.isel({dim: k})) for k, key in enumerate(likelihood.get_index(dim))]
    if isinstance(likelihood, Mapping):
        return [(names.index(key), given) for key, given in likelihood.items()]
    if is_labelled(likelihood):
        raise InvalidType(
            "likelihood must map variables to weights, or be an array (rows, variables, states) or a frame with a "
            f"column for each (variable, state), not this {type(likelihood).__name__}"
        )
    return names.unpadded(likelihood, "rows")


class _BatchAnswer(Answer[Core]):
    """An answer for each row of a table, about some variables."""

    __slots__ = ("_index", "_reported")

    def __init__(self, core: Any, model: FactorGraph, batch: Batch, reported: Sequence[int] | None) -> None:
        super().__init__(core, model)
        self._index = batch.index
        self._reported: Sequence[int] = range(len(self._names)) if reported is None else list(dict.fromkeys(reported))

    def __len__(self) -> int:
        core: Any = self._core
        return int(core.rows)

    @property
    def impossible(self) -> NDArray[np.bool_]:
        """Which rows have evidence of probability zero."""
        core: Any = self._core
        return np.isneginf(core.log_z() if isinstance(core, _core.BatchBeliefs) else core.log_score())

    def _row_coords(self) -> dict[Hashable, Any]:
        return {} if self._index is None else {"row": ("row", self._index.to_flat_index().to_numpy())}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} rows, {self.impossible.sum()} impossible: {self._summary()}>"


class BatchResult(_BatchAnswer[_core.BatchBeliefs]):
    """Marginals and log Z for each row of a table. An impossible row has marginals of zero."""

    __slots__ = ()

    @property
    def log_z(self) -> Floats:
        """The logarithm of Z for each row, and minus infinity for an impossible one."""
        if not self._core.has_log_z:
            raise Unsupported(f"method '{self.method}' gives no log Z; 'jtree' and 'bp' do")
        return self._core.log_z()

    @property
    def converged_rows(self) -> NDArray[np.bool_]:
        """Which rows converged; `converged` says whether all did."""
        return self._core.converged().astype(np.bool_)

    @property
    def error(self) -> Floats:
        """Each row's `Result.error`, with NaN where it is not known."""
        return self._core.error()

    def marginal(self, var: VarLike) -> Floats:
        """Return one variable's probabilities, of shape (rows, states), as a view into the batch."""
        i = self._names.index(var)
        if not self._core.has(i):
            raise UnknownName(f"{var!r} was not in this batch's query")
        return self._marginal(i)

    def _marginal(self, i: int) -> Floats:
        return self._core.marginal(i, self._names.counts.item(i)).T

    def marginals(self) -> dict[Hashable, Floats]:
        """Return `marginal` for every variable in the query, by name (or label)."""
        return {self._names.key(i): self._marginal(i) for i in sorted(self._reported)}

    def to_numpy(self) -> Floats:
        """Return all marginals as an array of shape (rows, variables, most states), padded with zeros.

        The variables are in the order of the query, or else of the model.
        """
        counts = self._names.counts[self._reported]
        padded = np.zeros((len(counts), counts.max(initial=0), len(self)))  # as the core holds them: rows fastest
        for block, i, count in zip(padded, self._reported, counts.tolist()):
            block[:count] = self._core.marginal(i, count)
        return padded.transpose(2, 0, 1)

    def to_pandas(self) -> Any:
        """Return a DataFrame with the index of the frame that went in, and a column for each (variable, state)."""
        numbers = np.hstack([np.empty((len(self), 0)), *self.marginals().values()])
        return pandas().DataFrame(numbers, self._index, state_index(self._names, sorted(self._reported)))

    def to_xarray(self) -> Any:
        """Return a Dataset as `Result.to_xarray` does, with the dimension ``"row"`` too."""
        return self._marginal_dataset(self.marginals(), ["row"], self._row_coords())

    def _shortfall(self) -> str:
        converged, error = self.converged_rows, self.error
        worst = f", with an estimated error of up to {np.nanmax(error):.2g}" if (error > 0).any() else ""
        return f"did not converge on {(~converged).sum()} of {len(self)} rows{worst}; `converged_rows` says which"


class MapBatchResult(_BatchAnswer[_core.BatchOptima]):
    """A most probable assignment for each row of a table."""

    __slots__ = ()

    @property
    def log_score(self) -> Floats:
        """The log score of each row's assignment, and minus infinity for an impossible row."""
        return self._core.log_score()

    @property
    def optimal(self) -> NDArray[np.bool_]:
        """Which rows' assignments are proved to be the best."""
        return self._core.optimal().astype(np.bool_)

    @property
    def assignment(self) -> dict[Hashable, NDArray[Any]]:
        """Each variable's `states`, by name (or label), evidence included and any summed out left out."""
        return {self._names.key(i): self.states(self._names.var(i)) for i in self._reported}

    def states(self, var: VarLike) -> NDArray[Any]:
        """Return one variable's state in each row: names, with None where it has none, or else numbers."""
        i = self._names.index(var)
        numbers, declared = self.to_numpy()[:, i], self._names.states(i)
        if isinstance(declared, range):
            return numbers
        return np.fromiter([*declared, None], dtype=object)[numbers]

    def to_numpy(self) -> NDArray[np.int32]:
        """Return the state numbers, of shape (rows, variables), with -1 in an impossible row and where summed out."""
        return self._core.states(len(self._names)).T

    def to_pandas(self) -> Any:
        """Return a DataFrame with the index of the frame that went in, and a categorical column for each variable."""
        names, numbers, types = self._names, self.to_numpy(), Categories()
        columns = {i: types.column(names.states(i), numbers[:, i]) for i in self._reported}
        index = pandas().RangeIndex(len(self)) if self._index is None else self._index
        return pandas().DataFrame(columns, index).set_axis(index_of(map(names.key, self._reported)), axis=1)

    def to_xarray(self) -> Any:
        """Return a Dataset with each variable's states along the dimension ``"row"``."""
        return self._dataset({key: ("row", states) for key, states in self.assignment.items()}, self._row_coords())

    def _shortfall(self) -> str:
        unproved = (~self.optimal & ~self.impossible).sum()
        return f"stopped early, so {unproved} of {len(self)} rows may have a better assignment; `optimal` says which"


def batch_columns(batch: BatchResult, columns: Sequence[str]) -> list[NDArray[Any]]:
    """Return the arrays that `column_types` names."""
    first = [batch.log_z] if columns[0] == "log_z" else []
    last = [batch.converged_rows, batch.error] if columns[-1] == "error" else []
    return [*first, *(column for i in batch._reported for column in batch._marginal(i).T), batch.impossible, *last]


def column_types(method: str, names: Names, wanted: Sequence[int]) -> list[tuple[str, type]]:
    """Return the columns of a batch as one flat table, which must be known before any row is answered."""
    first = ["log_z"] if _core.gives_log_z(method) else []
    numbers = [*first, *(f"{names.key(i)}={state}" for i in wanted for state in names.states(i))]
    doubts = [] if method in _ALWAYS_EXACT else [("converged", bool), ("error", float)]
    return [*((name, float) for name in numbers), ("impossible", bool), *doubts]

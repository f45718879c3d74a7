"""Many cases at once: their evidence on the way in, and their answers on the way out."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from .arguments import Floats, floats
from .errors import InvalidInput, UnknownName, Unsupported
from .names import Names, VarLike
from .results import Answer


def cases_of(data: Any, likelihood: Mapping[Any, ArrayLike] | None, names: Names) -> _core.Cases:
    """Return a table of hard evidence, arrays of soft evidence or both, as the core takes them."""
    from .data import encode

    soft = []
    for key, given in (likelihood or {}).items():
        i, weights = names.index(key), floats(given, f"the likelihood of {key!r}")
        if weights.ndim != 2 or weights.shape[1] != names.counts[i]:
            raise InvalidInput(f"the likelihood of {key!r} needs shape (rows, {names.counts[i]}), not {weights.shape}")
        soft.append((i, weights))
    if data is not None:
        encoded = encode(data, names)
        return _core.Cases(encoded.rows, encoded.variables, encoded.columns, soft)
    if not soft:
        raise InvalidInput("a batch needs a table of cases, or likelihoods")
    return _core.Cases(len(soft[0][1]), [], [], soft)


class BatchResult(Answer[_core.BatchBeliefs]):
    """Marginals and log Z for each row of a table. An impossible row has marginals of zero."""

    __slots__ = ()

    def __len__(self) -> int:
        return self._core.rows

    @property
    def log_z(self) -> Floats:
        """The logarithm of Z for each row, and minus infinity for an impossible one."""
        if not self._core.has_log_z:
            raise Unsupported(f"method '{self.method}' gives no log Z; 'jtree' and 'bp' do")
        return self._core.log_z()

    @property
    def impossible(self) -> NDArray[np.bool_]:
        """Which rows have evidence of probability zero."""
        return np.isneginf(self._core.log_z())

    @property
    def converged_rows(self) -> NDArray[np.bool_]:
        """Which rows converged; `converged` says whether all did."""
        return self._core.converged().astype(np.bool_)

    def marginal(self, var: VarLike) -> Floats:
        """Return one variable's probabilities, of shape (rows, states), as a view into the batch."""
        i = self._names.index(var)
        if not self._core.has(i):
            raise UnknownName(f"{var!r} was not in this batch's query")
        return self._core.marginal(i, self._names.counts.item(i)).T

    def marginals(self) -> dict[Hashable, Floats]:
        """Return `marginal` for every variable in the query, by name (or label)."""
        return {key: self.marginal(self._names.var(i)) for i, key in enumerate(self._names.keys) if self._core.has(i)}

    def __repr__(self) -> str:
        return f"<BatchResult of {len(self)} rows, {self.impossible.sum()} impossible: {self._summary()}>"


class MapBatchResult(Answer[_core.BatchOptima]):
    """A most probable assignment for each row of a table."""

    __slots__ = ()

    def __len__(self) -> int:
        return self._core.rows

    @property
    def log_score(self) -> Floats:
        """The log score of each row's assignment, and minus infinity for an impossible row."""
        return self._core.log_score()

    @property
    def impossible(self) -> NDArray[np.bool_]:
        """Which rows have evidence of probability zero."""
        return np.isneginf(self.log_score)

    @property
    def optimal(self) -> NDArray[np.bool_]:
        """Which rows' assignments are proved to be the best."""
        return self._core.optimal().astype(np.bool_)

    @property
    def assignment(self) -> dict[Hashable, NDArray[Any]]:
        """Each variable's `states`, by name (or label)."""
        return {key: self.states(self._names.var(i)) for i, key in enumerate(self._names.keys)}

    def states(self, var: VarLike) -> NDArray[Any]:
        """Return one variable's state in each row: names, with None for an impossible row, or else numbers."""
        i = self._names.index(var)
        numbers, declared = self.to_numpy()[:, i], self._names.states(i)
        if isinstance(declared, range):
            return numbers
        return np.fromiter([*declared, None], dtype=object)[numbers]

    def to_numpy(self) -> NDArray[np.int32]:
        """Return the state numbers, of shape (rows, variables), with -1 throughout an impossible row."""
        return self._core.states(len(self._names)).T

    def __repr__(self) -> str:
        return f"<MapBatchResult of {len(self)} rows, {self.impossible.sum()} impossible: {self._summary()}>"

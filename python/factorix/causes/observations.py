"""Where the observed distribution comes from: rows of data, or a model of them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arguments import Floats
from ..data.encoding import encode, variable_of
from ..data.sources import as_table
from ..data.states import StateRules
from ..errors import InvalidInput
from ..graph import FactorGraph
from ..inference import infer
from ..learning.rows import Source, split_cases
from ..learning.variables import variables_in
from ..models.products import Queries
from ..names import Names


def _with_states(graph: Names, states: Mapping[int, Sequence[Any]]) -> Names:
    """Return the graph's names with these states. Its other variables are not used, and get one state."""
    listed = [states.get(i, range(1)) for i in range(len(graph))]
    named = [None if isinstance(each, range) else each for each in listed]
    return Names(np.arange(len(graph)), np.array(list(map(len, listed))), graph.keys, named)


def _absent(graph: Names, i: int) -> InvalidInput:
    return InvalidInput(f"the data have nothing on {graph.key(i)!r}; if it was not observed, list it in `hidden`")


class Modelled:
    """The distribution of the variables `used`, which a model has under the same names."""

    def __init__(self, graph: Names, used: list[int], model: FactorGraph, queries: Queries) -> None:
        self._model, self._queries = model, queries
        for i in used:
            if graph.key(i) not in model or model._names.index(graph.key(i)) in getattr(model, "_unseen", ()):
                raise _absent(graph, i)
        self.names = _with_states(graph, {i: model._names.states(model._names.index(graph.key(i))) for i in used})

    def joint(self, scope: list[int]) -> Floats:
        """Return the probabilities of some variables' joint states."""
        keys = [self.names.key(i) for i in scope]
        result = infer(self._model, query=keys, **self._queries.settings())
        self._queries.exact &= result.exact
        return result.marginal(keys).values


class Counted:
    """The counts of the variables `used` in rows of data. Their states are the graph's if `has_states`."""

    def __init__(self, graph: Names, used: list[int], has_states: bool, data: Any, weights: Any, prior: Any) -> None:
        if not isinstance(prior, int | float) or not 0 <= prior < math.inf:
            raise InvalidInput(f"prior must be a finite number that is not negative, not {prior!r}")
        table, self._weights = split_cases(as_table(data), weights)
        columns = {variable_of(column, graph): column for column in table.columns}
        if lacking := [i for i in used if i not in columns]:
            raise _absent(graph, lacking[0])
        table = table.select([columns[i] for i in used])
        if has_states:
            states = {i: graph.states(i) for i in used}
        else:
            source = Source(table)
            found, table = variables_in(source, StateRules())._names, source.data
            states = {i: found.states(found.index(columns[i])) for i in used}
        self.names, self._prior, self._table = _with_states(graph, states), prior, table
        encoded = encode(table, self.names)
        self._codes = dict(zip(encoded.variables, encoded.columns))
        self._columns = columns

    def joint(self, scope: list[int]) -> Floats:
        """Return the count of each joint state of some variables."""
        shape, cells = [self.names.counts.item(i) for i in scope], np.zeros(len(self._table), np.intp)
        for i, count in zip(scope, shape):
            codes = self._codes[i]
            if len(codes) and not 0 <= codes.min() <= codes.max() < count:
                raise InvalidInput(
                    f"{self._table.place(int(np.argmax((codes < 0) | (codes >= count))), self._columns[i])} has no "
                    "state, and leaving rows out could bias the effect; fit a network to them, and give that as `data`"
                )
            cells *= count
            cells += codes
        return np.asarray(np.bincount(cells, self._weights, math.prod(shape)).reshape(shape) + self._prior, float)

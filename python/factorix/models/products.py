"""Sums over products of a few tables, put to the engine. A variable's label is its index in some model."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..arguments import Floats
from ..engines import Engine
from ..errors import ImpossibleEvidence, OutOfTime, TooLarge
from ..factor import MOST_AXES
from ..graph import FactorGraph

_SMALL = 2**20  # entries, of a table that needs no look at the machine's memory
_COPIES = 4  # of a table that are alive while it is worked on


class Table(NamedTuple):
    """An array with an axis for each variable of `scope`."""

    scope: Sequence[int]
    values: NDArray[Any]

    def over(self, scope: Sequence[int]) -> Floats:
        """Return the values with an axis for each variable of a wider scope, of length 1 for those that are new."""
        if self.scope == scope:
            return self.values
        own = {i: axis for axis, i in enumerate(self.scope)}
        ordered = self.values.transpose([own[i] for i in scope if i in own])
        return ordered[(*[slice(None) if i in own else None for i in scope], ...)]

    def given(self, states: Mapping[int, int]) -> Table:
        """Return the part where some variables have these states."""
        if states.keys().isdisjoint(self.scope):
            return self
        part = self.values[(*[states.get(i, slice(None)) for i in self.scope], ...)]
        return Table([i for i in self.scope if i not in states], part)

    def factor(self) -> _core.Factor:
        """Return the table as the core holds one."""
        pairs = list(zip(self.scope, self.values.shape))
        return _core.dense_factor(pairs, pairs, self.values)


def require_room(shape: Sequence[int], what: str) -> None:
    """Raise `TooLarge` unless a table of this shape can be worked on."""
    if len(shape) >= MOST_AXES:
        raise TooLarge(f"{what} would be a table over {len(shape)} variables; the limit is {MOST_AXES - 1}")
    if (entries := math.prod(shape)) > _SMALL:
        _core.require_memory(8.0 * _COPIES * entries, f"{what}, a table over {len(shape)} variables,")


def ratio(above: Floats, below: Floats) -> Floats:
    """Return a quotient that is 0 wherever `below` is, as `above` must be there too."""
    return np.asarray(above / (below + (below == 0)))


class Queries:
    """Runs of the engine with the same options, which share one time limit."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = dict(options)
        self.method: str = self.options.pop("method", "jtree")
        self.exact, self.is_plain = True, self.method == "jtree" and not self.options
        self._began = time.monotonic()

    def settings(self) -> dict[str, Any]:
        """Return the arguments for the next run."""
        settings: dict[str, Any] = self.options | {"method": self.method}
        if isinstance(limit := settings.get("time_limit"), int | float) and limit > 0:
            settings["time_limit"] = limit - (time.monotonic() - self._began)
            if settings["time_limit"] <= 0:
                raise OutOfTime(f"the time limit of {limit:g} s was reached")
        return settings

    def joint(
        self, tables: list[_core.Factor], wanted: Sequence[tuple[int, int]], observed: Mapping[int, int]
    ) -> tuple[Floats, float]:
        """Return the distribution of some (label, count) pairs under a product of tables, and the log of its total.

        Where the total is 0, so is the distribution.
        """
        labels = [label for label, _ in wanted]
        result, index = self._run(_core.Graph(tables, wanted), labels, observed)
        if result is None:
            return np.zeros([count for _, count in wanted]), -math.inf
        return result.marginal([index[label] for label in labels]).values(), result.log_z()

    def mean(self, graph: _core.Graph, terms: Sequence[Table], observed: Mapping[int, int]) -> float:
        """Return the expected sum of some tables given the evidence, from one run; or 0 if that is impossible."""
        result, index = self._run(graph, None, observed)
        if result is None:
            return 0.0
        means = []
        for scope, values in (term.given(observed) for term in terms):
            means.append(np.vdot(result.marginal([index[i] for i in scope]).values(), values) if scope else values)
        return math.fsum(means)

    def _run(
        self, graph: _core.Graph, wanted: list[int] | None, observed: Mapping[int, int]
    ) -> tuple[_core.Result | None, dict[int, int]]:
        """Return the result, unless the evidence is impossible, and the index of each label."""
        index = {label: i for i, label in enumerate(graph.labels().tolist())}
        findings = [(index[label], state) for label, state in observed.items() if label in index]
        # Where the options need no layer of names, it would take longer than most of these runs.
        asked = (graph, self.method, ()) if self.is_plain else Engine(FactorGraph._wrap(graph), **self.settings())._core
        try:
            result = _core.infer(asked, findings, (), wanted and [index[label] for label in wanted], None, None)
        except ImpossibleEvidence:
            return None, index
        self.exact &= result.info.exact
        return result, index

"""A search for arcs, read and checked once so that it can run on the rows or on resamples of them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from ..arguments import Floats
from ..data import Coding, Missing, Table
from ..data.bins import Bins
from ..data.encoding import Encoded, Encoder
from ..data.sources import as_table
from ..data.states import StateRules, States
from ..errors import InvalidInput, InvalidType, UnknownName
from ..graph import FactorGraph
from ..models import BayesianNetwork
from ..names import Names
from ..progress import ProgressLike
from .comparing import by_name
from .experiments import Masks, fit_around, listed_rows, split_experiments
from .fitting import fit
from .request import texts_of
from .rows import Source
from .variables import arc_indices, model_over, network_with, variables_in

Arcs = list[tuple[int, int]]

LEARNT_TOL = 1e-6
"""Where EM stops on arcs that were learnt, which are far less sure than its last digits."""


def smoothing_of(prior: float | None, size: float | None) -> dict[str, Any]:
    """Return the prior of a learnt network's tables as options of `fit`. By default it is BDeu's, of weight 1."""
    return {"equivalent_sample_size": size or 1} if prior is None else {"prior": prior}


@dataclass(frozen=True)
class Search:
    """Ties go to the lower index, so the core gets the variables in the order of their names, as `ordered` has them."""

    variables: FactorGraph
    """In the order of the columns."""
    ordered: FactorGraph
    cells: Encoded
    weights: Floats | None
    experiments: Masks
    options: dict[str, Any]
    prior: float | None
    arcs: tuple[Arcs, Arcs, Arcs]
    """Those that are required, those that are forbidden, and those to start from."""
    target: int | None
    root: int | None

    @classmethod
    def of(
        cls,
        data: Any,
        method: str,
        *,
        required: Any = (),
        forbidden: Any = (),
        tiers: Iterable[Any] = (),
        start: Any = (),
        interventions: Any = None,
        target: Hashable | None = None,
        root: Hashable | None = None,
        weights: Any = None,
        states: States = None,
        bins: Bins = None,
        max_states: int | None = None,
        coding: Coding = None,
        missing: Missing = None,
        prior: float | None = None,
        **options: Any,
    ) -> Search:
        """Read the arguments of `learn_structure`."""
        table = as_table(data, coding=coding, missing=missing)
        table, weights, experiments = split_experiments(table, weights, interventions)
        source = Source(table, weights)
        target, root = (None if key is None else table.key(key) for key in (target, root))
        variables = variables_in(source, StateRules(states, bins, max_states, target))
        table, keys = source.data, variables._names.keys
        if len(keys) > len(table.columns):
            raise UnknownName(f"states are given for {keys[len(table.columns)]!r}, which is not a column")
        ordered = model_over({key: variables.states(key) for key in sorted(keys, key=by_name)})
        names, method = ordered._names, str(method).replace("_", "-")
        arcs = (
            arc_indices(required, names, "required"),
            arc_indices(forbidden, names, "forbidden") + _against_tiers(tiers, table, names),
            arc_indices(start.edges if isinstance(start, BayesianNetwork) else start, names, "start"),
        )
        only_for_bins = bins is not None and method.lower() != "tan"
        ends = (None if key is None else names.index(key) for key in (None if only_for_bins else target, root))
        cells = Encoder(table, names).all()
        return cls(variables, ordered, cells, weights, experiments, options | {"method": method}, prior, arcs, *ends)

    def for_core(self, **changes: Any) -> tuple[_core.Graph, _core.Cases, _core.StructureOptions]:
        """Return the first arguments of the core's searches, with some options changed."""
        rows = listed_rows(self.experiments, self.ordered._names)
        options = _core.StructureOptions(texts_of(self.options | changes), *self.arcs, rows, self.target, self.root)
        return self.ordered._core, self.cells.cases(self.weights), options

    def network(
        self, arcs: Arcs, reversible: Arcs, time_limit: float | None = None, progress: ProgressLike = False
    ) -> BayesianNetwork:
        """Return the network with these arcs, and its tables fitted to the rows."""
        keys, index = self.ordered._names.keys, self.variables._names.index
        network = network_with([(keys[a], keys[b]) for a, b in arcs], self.variables)
        network._arcs_by_name = True
        network._reversible = [[index(keys[a]), index(keys[b])] for a, b in reversible]
        options = {key: self.options.get(key) for key in ("threads", "memory_limit", "seed")}
        options |= {"time_limit": time_limit, "weights": self.weights, "tol": LEARNT_TOL, "progress": progress}
        options |= smoothing_of(self.prior, self.options.get("equivalent_sample_size"))
        if self.experiments:
            return fit_around(network, dict(zip(keys, self.cells.columns)), self.experiments, options)
        return fit(network, self.cells.table(self.ordered._names), **options).model


def _against_tiers(tiers: Iterable[Any], table: Table, names: Names) -> Arcs:
    """Return the arcs that would go from a later tier to an earlier one."""
    if isinstance(tiers, str | set | frozenset | dict) or not isinstance(tiers, Iterable):
        raise InvalidType(f"tiers must be a list of lists of columns, the earliest first, not {tiers!r:.60}")
    tier_of: dict[int, int] = {}
    for k, tier in enumerate(tiers):
        is_one = (
            isinstance(tier, str) or not isinstance(tier, Iterable) or (type(tier) is tuple and tier in table.columns)
        )
        for key in [tier] if is_one else tier:
            if tier_of.setdefault(names.index(table.key(key)), k) != k:
                raise InvalidInput(f"{key!r} is in two tiers")
    tiers_at = np.array([tier_of.get(i, np.nan) for i in range(len(names))]) if tier_of else np.zeros(0)
    return [(a, b) for a, b in np.argwhere(tiers_at[:, None] > tiers_at).tolist()]

"""Rows from experiments. A row in which a variable was set says nothing of how that variable follows its parents.

G. Cooper and C. Yoo, "Causal discovery from a mixture of experimental and observational data", UAI 1999.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arguments import Floats
from ..cells import is_missing
from ..data import Table
from ..data.sources import in_row_order
from ..errors import InvalidInput, InvalidType, UnknownName
from ..models import BayesianNetwork
from ..names import Names
from .fitting import fit
from .rows import names_column, split_cases
from .variables import model_over, network_with

Masks: TypeAlias = dict[Hashable, NDArray[np.bool_]]
"""For each variable that was ever set, whether it was in each row."""


def split_experiments(table: Table, weights: Any, interventions: Any) -> tuple[Table, Floats | None, Masks]:
    """Return what `split_cases` does, less any column of interventions, and the rows in which each variable was set."""
    if interventions is None:
        return *split_cases(table, weights), {}
    if names_column(interventions):
        table, weights = split_cases(table, weights)
        return table.drop(interventions), weights, _named_in(table, table.key(interventions))
    if not isinstance(interventions, Mapping):
        raise InvalidType(
            "interventions must be a column that names the variables set in each row, or map each of those variables "
            f"to True or False for each row; not a {type(interventions).__name__}"
        )
    blank, masks = table.blank_rows(), {}
    for key, given in interventions.items():
        mask = np.asarray(in_row_order(given, table.index, f"the interventions on {key!r}"))
        if mask.shape != (len(table),) or mask.dtype.kind not in "biuf" or not np.isin(mask, (0, 1)).all():
            raise InvalidInput(f"the interventions on {key!r} must be True or False for each of the {len(table)} rows")
        masks[table.key(key)] = mask.astype(bool)[slice(None) if blank is None else ~blank]
    return *split_cases(table, weights), {key: mask for key, mask in masks.items() if mask.any()}


def _named_in(table: Table, key: Hashable) -> Masks:
    """Read a column whose cells are empty, or name one variable, or several with commas between them."""
    column, others, masks = table.column(key), table.drop([key]), Masks()
    spelt = set(map(str, others.columns))
    for code, cell in enumerate(column.values):
        rows = column.codes == code
        if not rows.any() or (str(cell) not in spelt and (is_missing(cell) or cell in (column.missing or ()))):
            continue
        for name in [str(cell)] if str(cell) in spelt else map(str.strip, str(cell).split(",")):
            try:
                found = others.key(name)
            except UnknownName as error:
                raise UnknownName(
                    f"{table.place(int(rows.argmax()), key)} must name the variables that were set, or be empty, but "
                    f"{error}. For codes, pass a mapping such as interventions={{'X': rows[{key!r}] == 1}}"
                ) from None
            masks[found] = masks.get(found, False) | rows
    return masks


def listed_rows(masks: Masks, names: Names) -> list[list[int]]:
    """Return the interventions as the core takes them."""
    rows = {names.index(key): np.flatnonzero(mask).tolist() for key, mask in masks.items()}
    return [rows.get(i, []) for i in range(len(names))] if masks else []


def fit_around(
    network: BayesianNetwork, cells: Mapping[Hashable, NDArray[np.int32]], masks: Masks, options: dict[str, Any]
) -> BayesianNetwork:
    """Fill in a network's tables from state numbers. A variable that was ever set gets a switch as its last parent."""
    names, keys = network._names, network.names
    switches = {names.index(key): len(keys) + k for k, key in enumerate(masks)}
    columns = [*(cells[key] for key in keys), *(mask.astype(np.int32) for mask in masks.values())]
    counts = [*names.counts.tolist(), *[2] * len(masks)]
    arcs = [(names.index(parent), i) for i, key in enumerate(keys) for parent in network.parents(key)]
    arcs += [(switch, i) for i, switch in switches.items()]
    switched = network_with(arcs, model_over(dict(enumerate(map(range, counts)))))
    if size := options.pop("equivalent_sample_size", None):  # spread over the tables as they are without switches
        options["prior"] = {i: size / network.cpd(key).values.size for i, key in enumerate(keys)}
    fitted = fit(switched, np.array(columns).T, coding="positions", **options).model
    for i, key in enumerate(keys):
        table = fitted.cpd(i).values
        network.cpd(key).values[...] = table[..., 0, :] if i in switches else table
    network._is_fitted = True
    return network

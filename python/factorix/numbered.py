"""Arrays for models whose variables, states and edges go by numbers from 0. Labelled ones are put in that order."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .arguments import Floats, Integers, floats
from .errors import InvalidInput
from .labelled import aligned, is_labelled, is_pandas, labels_of


def numbered(table: Any, axes: int, what: str) -> Floats:
    """Return a table as an array. `axes` is how many it has, unless it is a Series, a frame or an xarray."""
    if not is_labelled(table):
        return floats(table, what)
    if is_pandas(table):
        axes = min(axes, sum(index.nlevels for index in table.axes))
    unnamed = [None] * (table.ndim if hasattr(table, "dims") else axes)
    shape = aligned(table, unnamed, unnamed, what).shape
    return aligned(table, unnamed, [range(count) for count in shape], what)


def per_edge(values: Any, edges: Any, pairs: Integers, what: str) -> Floats:
    """Return one number, or one for each of `pairs`, which were given as `edges`.

    Labelled numbers are matched by their pair of variables, or else by the index of a frame of edges.
    """
    if not (isinstance(values, Mapping) or (is_pandas(values) and values.ndim == 1)):
        return numbered(values, 1, what)
    if is_pandas(values) and is_pandas(edges) and values.index.equals(edges.index):
        return floats(values.to_numpy(), what)
    items = list(values.items())
    if not all(isinstance(key, tuple) and len(key) == 2 for key, _ in items):
        return aligned(values, [None], [labels_of(edges.index) if is_pandas(edges) else range(len(pairs))], what)
    unused = dict(items)
    if len(unused) < len(items):
        raise InvalidInput(f"{what} lists an edge twice")
    found = []
    for a, b in pairs.tolist():
        if (key := (a, b) if (a, b) in unused else (b, a)) not in unused:
            raise InvalidInput(f"{what} has no number for the edge {(a, b)}")
        found.append(unused.pop(key))
    if unused:
        raise InvalidInput(f"{what} has a number for {next(iter(unused))}, which is no further edge")
    return floats(np.array(found), what)

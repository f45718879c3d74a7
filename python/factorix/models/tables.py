"""Conditional tables from arrays, nested dictionaries and pandas objects."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..arguments import Floats, floats
from ..errors import InvalidInput, InvalidType, UnknownName
from ..factor import Factor
from .family import Family


def is_pandas(table: Any) -> bool:
    """Return whether this is a DataFrame or a Series, without importing pandas."""
    return hasattr(table, "iloc")


def parents_named_by(table: Any, variables: Mapping[Any, int], child: Hashable) -> list[Hashable]:
    """Return the parents that another network's factor names, or a pandas object in its index or columns."""
    if isinstance(table, Factor) and table._names is not None and table._names.variables:
        return list(table.names[:-1])
    if not is_pandas(table):
        return []
    columns = [column for column in getattr(table, "columns", ()) if isinstance(column, str)]
    if columns and table.index.names != [None]:  # the parents are in the index, so every column is a state
        columns = []
    return [name for name in [*table.index.names, *columns] if name in variables and name != child]


def read_table(table: Any, family: Family) -> Factor:
    """Return the factor for a table in any of the forms that `BayesianNetwork` lists."""
    if type(table) is np.ndarray and table.dtype == np.float64:
        return family.factor(table)
    if callable(table):
        raise InvalidType(f"{family.place()} is a function; wrap it in Deterministic")
    if isinstance(table, Factor) and table.vars:
        family.suggest(table.states[-1])
        if table.kind == "noisy_max" and table.shape == (*family.rows, family.count):
            return table.copy().shared_with(family.vars)
    if is_pandas(table):
        return family.factor(_filled(_frame_rows(table, family), family))
    if isinstance(table, Mapping):
        return family.factor(_filled(_nested_rows(table, family), family))
    return family.factor(floats(table, family.place()))


def distribution(given: Any, family: Family, row: Sequence[int] = ()) -> Floats:
    """Return one row, from a list of probabilities or from a mapping in which a state that is left out has none."""
    if is_pandas(given):
        given = given.to_dict()
    numbers = floats(list(given.values()) if isinstance(given, Mapping) else given, family.place(row))
    if numbers.ndim != 1 or not numbers.size:
        raise InvalidInput(f"{family.place(row)} must be one probability for each state, not {given!r}")
    family.suggest(list(given) if isinstance(given, Mapping) else len(numbers))
    if not isinstance(given, Mapping):
        if len(numbers) != family.count:
            raise InvalidInput(f"{family.place(row)} has {len(numbers)} probabilities for {family.count} states")
        return numbers
    try:
        states = [family.state(family.child, state, row) for state in given]
    except UnknownName as error:
        raise UnknownName(f"{error} (as declared, or else as its first row names them)") from None
    return np.bincount(states, numbers, family.count).astype(np.float64, copy=False)


def _nested_rows(table: Any, family: Family, row: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Yield each row's parent states and what it holds. A key is a state of the next parent, or a tuple of several."""
    if len(row) == len(family.parents):
        yield row, table
    elif isinstance(table, Mapping):
        left = family.parents[len(row) :]
        for key, inner in table.items():
            several = isinstance(key, tuple) and 0 < len(key) <= len(left) and key not in family.names.states(left[0])
            states = [family.state(i, state, row) for i, state in zip(left, key if several else [key])]
            yield from _nested_rows(inner, family, (*row, *states))
    elif isinstance(table, list | tuple | np.ndarray) and len(table) == family.rows[len(row)]:
        for state, inner in enumerate(table):
            yield from _nested_rows(inner, family, (*row, state))
    else:
        parent = family.parent_names[len(row)]
        raise InvalidInput(f"{family.place(row)} needs an entry for each state of {parent!r}, not {table!r}")


def _frame_rows(frame: Any, family: Family) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Yield the rows of a wide table (a column for each state), or of a long one (one column of probabilities)."""
    if frame.ndim == 1 and not family.parents:
        yield (), frame
        return
    frame = frame.to_frame() if frame.ndim == 1 else frame
    members = [*family.parent_names, family.name]
    if frame.index.names == [None] and (keys := [name for name in members if name in list(frame.columns)]):
        frame = frame.set_index(keys)
    long = frame.shape[1] == 1 and frame.index.nlevels == len(members) and (family.parents or len(frame) > 1)
    wanted, levels = members if long else members[:-1], list(frame.index.names)
    if not wanted and len(frame) == 1:
        yield (), frame.iloc[0]
        return
    if len(levels) != len(wanted) or (set(levels) != {None} and set(levels) != set(wanted)):
        raise InvalidInput(f"{family.place()} needs an index level or a column for each of {wanted}, not {levels}")
    axes = [frame.index.get_level_values(levels.index(name) if name in levels else a) for a, name in enumerate(wanted)]
    columns, gathered = frame.columns.tolist(), dict[tuple[int, ...], dict[Hashable, Any]]()
    if len(set(columns)) < len(columns):
        raise InvalidInput(f"{family.place()} repeats a column: {columns}")
    if long:
        family.suggest(list(dict.fromkeys(axes[-1].tolist())))
    for cells, values in zip(zip(*(axis.tolist() for axis in axes)), frame.to_numpy().tolist()):
        row = tuple(family.state(i, cell) for i, cell in zip(family.parents, cells))
        if not long:
            yield row, dict(zip(columns, values))
        elif cells[-1] in gathered.setdefault(row, {}):
            raise InvalidInput(f"{family.place(row)} lists state {cells[-1]!r} twice")
        else:
            gathered[row][cells[-1]] = values[0]
    yield from gathered.items()


def _filled(rows: Iterator[tuple[tuple[int, ...], Any]], family: Family) -> Floats:
    """Return the array of these rows, of which there must be exactly one for each joint state of the parents."""
    family.check_size()
    found: dict[tuple[int, ...], Floats] = {}
    for row, given in rows:
        if row in found:
            raise InvalidInput(f"{family.place(row)} is listed twice")
        found[row] = distribution(given, family, row)
    try:
        return np.array([found[row] for row in np.ndindex(family.rows)])
    except KeyError as missing:
        raise InvalidInput(f"{family.place(missing.args[0])} is missing") from None

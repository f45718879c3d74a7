"""Tables whose rows are the steps of sequences."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arguments import Integers
from ..cells import is_missing
from ..data import Encoded, Table, TableFile
from ..data.columns import is_arrow
from ..data.encoding import variable_of
from ..data.sources import as_file
from ..errors import InvalidInput, UnknownName
from ..models.arrays import offsets_of
from ..models.sequences import flat_layout
from ..names import Names
from .rows import matched

Steps: TypeAlias = dict[int, NDArray[np.int32]]
"""For some variables of a slice, their states in all steps of all sequences, end to end."""

_MOST_STEPS = 10**6  # a column's time says how much to allocate, so an absurd one is refused


def has_columns(data: Any, names: Collection[str]) -> bool:
    """Return whether `data` is a file, or one or more tables with a column for some of `names`."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, os.PathLike | TableFile) or (isinstance(data, str) and os.path.isfile(data)):
        return True
    columns = first if isinstance(first, Mapping) else getattr(first, "column_names", getattr(first, "columns", ()))
    return any(isinstance(column, str) and column in names for column in columns) or (
        is_arrow(first) and hasattr(first, "read_all")
    )


class StepReader:
    """Reads the steps of the variables in `names`, from whatever `as_table` makes a table of."""

    def __init__(self, names: Names, as_table: Callable[[Any], Table]) -> None:
        self._names, self._as_table = names, as_table
        self.labels: list[Any] | None = None
        """What the sequences are called, if a column named them."""

    def read(self, data: Any, lengths: Any) -> tuple[Steps, Integers]:
        """Read a table for each sequence, or one table of them all, with a row for each step or for each sequence."""
        if isinstance(data, np.ndarray) and data.ndim == 3:
            return self.read(data.reshape(-1, data.shape[2]), [data.shape[1]] * len(data))
        if isinstance(data, list | tuple) and lengths is None and not all(map(is_row, data)):
            if all(isinstance(part, np.ndarray) and part.shape[1:] == data[0].shape[1:] for part in data):
                return self.read(np.concatenate(data), list(map(len, data)))  # one reading for all their numbers
            parts = [self._encoded(table, f"sequence {n}") for n, table in enumerate(data)]
            seen = [dict(zip(part.variables, part.columns)) for part in parts]
            steps = {
                i: np.concatenate([own.get(i, np.full(part.rows, -1, np.int32)) for own, part in zip(seen, parts)])
                for i in set().union(*seen)
            }
            return steps, offsets_of([part.rows for part in parts])
        table = self._table(data)
        if any(self._step_of(key, table) for key in table.columns):
            return self._read_wide(table)
        if isinstance(lengths, str):
            table, lengths, self.labels = _grouped(table, lengths)
        elif lengths is None:
            self._require_one_sequence(table)
        encoded = self._encoded(table, "the table")
        _, counts = flat_layout(encoded.rows, lengths)
        return dict(zip(encoded.variables, encoded.columns)), offsets_of(counts)

    def _table(self, data: Any) -> Table:
        file = as_file(data)
        return self._as_table(file.expecting(self._names) if file else data)

    def _encoded(self, data: Any, what: str) -> Encoded:
        try:
            return matched(self._table(data), self._names).all()
        except InvalidInput as error:
            raise type(error)(f"{what}: {error}") from None

    def _require_one_sequence(self, table: Table) -> None:
        """Raise if a column that is no variable has its values in runs, as one that tells sequences apart does."""
        for key in table.columns if not table.positional else ():
            if variable_of(key, self._names) is None:
                codes = table.column(key).codes
                runs = 1 + np.count_nonzero(codes[1:] != codes[:-1])
                if 1 < runs < len(codes) and runs == len(np.unique(codes)):
                    raise InvalidInput(
                        f"column {key!r} may divide the rows into {runs} sequences; if it does, pass lengths={key!r}, "
                        f"and if they are one sequence, lengths=[{len(codes)}]"
                    )

    def _step_of(self, key: Any, table: Table) -> tuple[Any, int] | None:
        """Return the name and time of a column that is called (name, time), which a file spells name_time."""
        if variable_of(key, self._names) is not None:
            return None
        name, _, time = str(key).rpartition("_")
        if time.isdecimal() and variable_of(name, self._names) is not None and name not in table.columns:
            key = name, int(time)
        if isinstance(key, str) and key.startswith("(") and len(key) < 1000:
            try:
                key = ast.literal_eval(key)
            except (ValueError, SyntaxError, TypeError):
                return None
        if not isinstance(key, tuple):
            return None
        if len(key) != 2 or not isinstance(key[1], int | np.integer) or not 0 <= key[1] < _MOST_STEPS:
            raise UnknownName(f"column {key!r} is not a pair (name, time)")
        return key[0], int(key[1])

    def _read_wide(self, table: Table) -> tuple[Steps, Integers]:
        """Read a row for each sequence, such as a sample of the unrolled network. A plain column holds at all times."""
        times = {key: self._step_of(key, table) for key in table.columns}
        length, steps = 1 + max(step[1] for step in times.values() if step), {}
        for key, step in times.items():
            if step or variable_of(key, self._names) is not None:
                name, when = step or (key, slice(None))
                column = table.replaced({name: table.raw(key)})
                encoded = self._encoded(column, f"column {key!r}")
                if encoded.variables[0] not in steps:
                    steps[encoded.variables[0]] = np.full((len(table), length), -1, np.int32)
                steps[encoded.variables[0]].T[when] = encoded.columns[0]
        return {i: cells.ravel() for i, cells in steps.items()}, np.arange(len(table) + 1) * length


def is_row(item: Any) -> bool:
    """Return whether an item of a list is one step, rather than a table of them."""
    cells = item.values() if isinstance(item, Mapping) else item if isinstance(item, list | tuple) else [[]]
    return all(isinstance(cell, str) or not hasattr(cell, "__len__") for cell in cells)


def _grouped(table: Table, key: str) -> tuple[Table, Integers, list[Any]]:
    """Return the rows sequence by sequence, as the column `key` first names them, and their lengths and names."""
    numbers: dict[Any, int] = {}
    cells = table[key]
    if gaps := [row for row, cell in enumerate(cells) if is_missing(cell)]:
        raise InvalidInput(f"{table.place(gaps[0], key)}: the cell is missing, so the row is of no sequence")
    owners = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.int64)
    return table.drop(key).take(np.argsort(owners, kind="stable")), np.bincount(owners), list(numbers)


def static_states(steps: Steps, offsets: Integers, names: Names, count: int) -> Steps:
    """Return each sequence's one state of those of the first `count` variables that have a column."""
    found = {}
    for i in steps.keys() & range(count):
        owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        found[i] = states = np.full(len(offsets) - 1, -1, np.int32)
        np.maximum.at(states, owners, steps[i])
        if (changed := (steps[i] >= 0) & (steps[i] != states[owners])).any():
            raise InvalidInput(f"sequence {owners[changed.argmax()]}: {names.key(i)!r} is static, but changes")
    return found

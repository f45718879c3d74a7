"""The rows of a fit, wherever they are, as one function from tables to sufficient statistics."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from .. import _core
from ..arguments import Floats, abridged, checked_weights
from ..data.encoding import Encoder
from ..data.files import TableFile
from ..data.missing import Missing
from ..data.sources import as_file, as_table, in_row_order, is_dask
from ..data.table import Coding, Table
from ..errors import InvalidInput, InvalidType
from ..graph import FactorGraph
from ..names import Names
from .deadline import Deadline

EStep: TypeAlias = Callable[[Floats], _core.Statistics]
Texts: TypeAlias = list[tuple[str, str]]

_ROWS_SHARE = 1 / 4  # of the memory limit; the engine, the tables and the reader have the rest
_MOST_HELD = 64e6  # bytes of a file's chunks that are kept between two readings; as much as the reader itself takes
_CHUNK_COPIES = 8  # pyarrow reads ahead, and holds an offset for each cell


class Source:
    """Rows and their weights: `data` is a `Table`, or else a `TableFile` or a Dask DataFrame, which come in chunks."""

    def __init__(self, data: Any, weights: Any = None, coding: Coding = None, missing: Missing = None) -> None:
        self.weights, self.is_dask = weights, is_dask(data)
        self._room: float = 0
        self._held: list[Table] = []
        self.prepared = functools.partial(as_table, coding=coding, missing=missing if self.is_dask else None)
        """Applies the caller's options to a chunk."""
        if self.is_dask and weights is not None and not names_column(weights):
            raise InvalidType("with a Dask DataFrame, the weights must be the name of a column")
        self.data: Any = (
            data if self.is_dask else as_file(data, missing) or as_table(data, coding=coding, missing=missing)
        )

    @property
    def coding_of_numbers(self) -> Coding:
        """What the cells are; None for an array that has not been said to be either."""
        table = self.data
        if isinstance(table, TableFile):
            return "positions" if table.holds_positions() else "states"
        if self.is_dask or not table.numbered:
            return "states"
        coding: Coding = table.coding or (None if table.positional else "positions")
        return coding

    def tables(self, deadline: Deadline) -> Iterator[Table]:
        """Return the chunks of a file, unless there is an array of weights for all its rows; or else one table."""
        in_chunks = isinstance(self.data, TableFile) and (self.weights is None or names_column(self.weights))
        for k, chunk in enumerate(self._held or (self.data.chunks() if in_chunks else [self.data])):
            if k:
                deadline.check()
            yield self.prepared(chunk)

    def fit_in(self, common: Texts) -> float:
        """Make a file's chunks small enough for the memory limit, and return the bytes that kept rows may take."""
        room = self._room = _core.memory_budget(common) * _ROWS_SHARE
        if isinstance(self.data, TableFile):
            self.data = replace(self.data, chunk_bytes=int(min(self.data.chunk_bytes, room / _CHUNK_COPIES)))
        return room

    def map(self, function: Callable[[Table], Any], deadline: Deadline) -> Iterable[Any]:
        """Return what a function makes of each chunk, wherever that is."""
        if not self.is_dask:
            return map(function, self._holding(self.tables(deadline)))
        from ..distributed import map_tables

        prepared = self.prepared
        return map_tables(lambda table: function(prepared(table)), self.data)

    def _holding(self, tables: Iterator[Table]) -> Iterator[Table]:
        """Yield the chunks of a file, and keep them if they are small, so that it need not be read again."""
        held, room = list[Table](), min(self._room, _MOST_HELD)
        for table in tables:
            room -= sum(table.raw(name).nbytes for name in table.columns) if isinstance(self.data, TableFile) else room
            held = [*held, table] if room > 0 else []
            yield table
        self._held = held


@dataclass
class Job:
    """What it takes to turn rows into statistics. It can be sent to another process, which then plans for itself."""

    model: FactorGraph
    method: str
    common: Texts
    pseudo: bool
    weights: Any
    """None, the name of a column, or a number for each row."""
    prepared: Callable[[Table], Table]
    _learner: _core.Learner | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_learner": None}

    @property
    def learner(self) -> _core.Learner:
        """The model with its engine."""
        if self._learner is None:
            self._learner = _core.Learner(self.model._core, self.method, self.common)
        return self._learner

    @property
    def threads(self) -> int:
        """The most threads to use, or 0 for all."""
        return int(float(dict(self.common).get("threads", 0)))

    def new_set(self) -> _core.TrainingSet:
        """Return a set with no rows yet."""
        return _core.TrainingSet(self.learner, self.pseudo)

    def match(self, table: Table) -> tuple[Encoder, Floats | None]:
        """Return the table matched to the model, and its rows' weights."""
        table, weights = split_weights(self.prepared(table), self.weights)
        if weights is None and (blank := table.blank_rows()) is not None:
            weights = (~blank).astype(float)
        return matched(table, self.model._names, self.threads), weights

    def blocks(self, table: Table) -> Iterator[tuple[_core.Cases, int]]:
        """Yield a table's rows a block at a time, each with the number of its first row."""
        encoder, weights = self.match(table)
        for picked, block in encoder.blocks(_core.memory_budget(self.common) * _ROWS_SHARE / 2):
            yield block.cases(None if weights is None else weights[picked]), table.first_row + picked.start


def matched(table: Table, names: Names, threads: int = 0) -> Encoder:
    """Return a table matched to a model. Other columns are ignored, with a warning if a variable has none."""
    encoder = Encoder(table, names, ignore_others=True, threads=threads)
    if encoder.others and not encoder.variables:
        known = abridged(names.keys)
        raise InvalidInput(f"none of the columns {abridged(encoder.others)} is a variable of the model: {known}")
    if encoder.others and len(encoder.variables) < len(names) and table.first_row == 0:
        seen = set(encoder.variables)
        hidden = [key for i, key in enumerate(names.keys) if i not in seen]
        message = f"{abridged(hidden)} taken as hidden, for want of a column; {abridged(encoder.others)} not used"
        warnings.warn(message, stacklevel=2)
    return encoder


def names_column(weights: Any) -> bool:
    """Return whether `weights` is the name of a column."""
    return isinstance(weights, str | int)


def split_weights(table: Table, weights: Any) -> tuple[Table, Floats | None]:
    """Return a table without its column of weights, and the checked weights."""
    if weights is None:
        return table, None
    if names_column(weights):
        table, weights = table.drop(weights), table.numbers(weights)
    return table, checked_weights(in_row_order(weights, table.index, "the weights"), len(table), table.first_row)


def split_cases(table: Table, weights: Any) -> tuple[Table, Floats | None]:
    """Return what `split_weights` does, less a file's rows of nothing but delimiters."""
    blank = table.blank_rows()
    table, checked = split_weights(table, weights)
    if blank is None or not blank.any():
        return table, checked
    return table.take(~blank), None if checked is None else checked[~blank]


def e_step(job: Job, source: Source, deadline: Deadline) -> EStep:
    """Return the E-step. The rows are read once if the distinct ones with gaps fit in memory, and else every time."""
    if source.is_dask:
        from ..distributed import distributed_e_step

        return distributed_e_step(job, source.data)
    room = source.fit_in(job.common)

    def sets() -> Iterator[_core.TrainingSet]:
        rows = job.new_set()
        for table in source.tables(deadline):
            for k, block in enumerate(job.blocks(table)):
                if k:
                    deadline.check()
                rows.add(*block)
                if rows.bytes() > room:
                    yield rows
                    rows = job.new_set()
        yield rows

    def streamed(numbers: Floats) -> _core.Statistics:
        return sum((rows(numbers, deadline.listener(None)) for rows in sets()), job.new_set()(numbers))

    first = next(sets())
    return first if first.bytes() <= room else streamed

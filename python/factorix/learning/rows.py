"""The rows of a fit, wherever they are, as one function from tables to sufficient statistics."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .. import _core
from ..arguments import Floats, floats
from ..data.encoding import Encoder
from ..data.files import TableFile
from ..data.sources import as_table, is_dask
from ..data.table import Table
from ..errors import InvalidInput, InvalidType
from ..graph import FactorGraph
from ..names import abridged

EStep: TypeAlias = Callable[[Floats], _core.Statistics]
Texts: TypeAlias = list[tuple[str, str]]


@dataclass
class Job:
    """What it takes to turn rows into statistics. It can be sent to another process, which then plans for itself."""

    model: FactorGraph
    method: str
    common: Texts
    pseudo: bool
    weights: Any
    """None, the name of a column, or a number for each row."""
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
        table, weights = split_weights(table, self.weights)
        if weights is None and (blank := table.blank_rows()) is not None:
            weights = (~blank).astype(float)
        names = self.model._names
        encoder = Encoder(table, names, ignore_others=True, threads=self.threads)
        if encoder.others and not encoder.variables:
            known = abridged(names.keys)
            raise InvalidInput(f"none of the columns {abridged(encoder.others)} is a variable of the model: {known}")
        if encoder.others and len(encoder.variables) < len(names) and table.first_row == 0:
            seen = set(encoder.variables)
            hidden = [key for i, key in enumerate(names.keys) if i not in seen]
            message = f"{abridged(hidden)} taken as hidden, for want of a column; {abridged(encoder.others)} not used"
            warnings.warn(message, stacklevel=2)
        return encoder, weights

    def add(self, rows: _core.TrainingSet, table: Table) -> None:
        """Add a table to a set."""
        encoder, weights = self.match(table)
        for picked, block in encoder.blocks():
            rows.add(block.cases(None if weights is None else weights[picked]), table.first_row + picked.start)


def names_column(weights: Any) -> bool:
    """Return whether `weights` is the name of a column."""
    return isinstance(weights, str | int)


def split_weights(table: Table, weights: Any) -> tuple[Table, Floats | None]:
    """Return a table without its column of weights, and the checked weights."""
    if weights is None:
        return table, None
    if names_column(weights):
        table, weights = table.drop(weights), table.numbers(weights)
    return table, checked_weights(weights, len(table), table.first_row)


def split_cases(table: Table, weights: Any) -> tuple[Table, Floats | None]:
    """Return what `split_weights` does, less a file's rows of nothing but delimiters."""
    blank = table.blank_rows()
    table, checked = split_weights(table, weights)
    if blank is None or not blank.any():
        return table, checked
    return table.take(~blank), None if checked is None else checked[~blank]


def checked_weights(weights: Any, rows: int, first_row: int = 0) -> Floats:
    """Return a finite weight, not negative, for each of so many rows."""
    numbers = floats(weights, "the weights")
    if numbers.shape != (rows,):
        raise InvalidInput(f"there are {rows} rows, but the weights have shape {numbers.shape}")
    wrong = ~((numbers >= 0) & (numbers < float("inf")))
    if wrong.any():
        raise InvalidInput(f"row {first_row + wrong.argmax()}: a weight cannot be {numbers[wrong.argmax()]}")
    return numbers


def as_source(data: Any) -> Any:
    """Return data as a `TableFile`, a Dask DataFrame or a `Table`."""
    if isinstance(data, str | os.PathLike):
        return TableFile(data)
    return data if isinstance(data, TableFile) or is_dask(data) else as_table(data)


def e_step(job: Job, source: Any) -> EStep:
    """Return the E-step over what `as_source` gave."""
    if is_dask(source):
        from ..distributed import distributed_e_step

        if job.weights is not None and not names_column(job.weights):
            raise InvalidType("with a Dask DataFrame, the weights must be the name of a column")
        return distributed_e_step(job, source)
    if isinstance(source, TableFile):
        source = source.expecting(job.model._names)
        if job.weights is None or names_column(job.weights):
            return _file_e_step(job, source)
    rows = job.new_set()
    job.add(rows, as_table(source))
    return rows


def _file_e_step(job: Job, file: TableFile) -> EStep:
    """Read a file once if its distinct rows with gaps fit in memory, and otherwise again in every iteration."""
    room = _core.memory_budget(job.common) / 4

    def sets() -> Iterator[_core.TrainingSet]:
        rows = job.new_set()
        for chunk in file.chunks():
            job.add(rows, chunk)
            if rows.bytes() > room:
                yield rows
                rows = job.new_set()
        yield rows

    def streamed(numbers: Floats) -> _core.Statistics:
        return sum((rows(numbers) for rows in sets()), job.new_set()(numbers))

    first = next(sets())
    return first if first.bytes() <= room else streamed

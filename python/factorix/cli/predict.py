"""``factorix predict``."""

from __future__ import annotations

import functools
import io
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from ..batches import BatchResult
from ..data import Encoded, Table, TableFile
from ..data.encoding import Encoder
from ..engines import Engine
from ..errors import InvalidInput, UnknownName
from ..extras import require
from ..formats import load_graph
from ..learning.deadline import Deadline
from ._data import table_file, table_options
from ._question import method_options, show_progress, variable
from ._tables import delimiter_for, rows_output_option, spreadsheet_text, write_out

_STATUSES = "exact", "approximate", "not converged", "impossible"
_CELLS_AT_ONCE = 1 << 20  # of output, which may be far wider than the input


def _filled_rows(table: Table) -> NDArray[Any]:
    blank = table.blank_rows()
    return np.arange(len(table)) if blank is None else np.flatnonzero(~blank)


class _Predictor:
    """Turns chunks of cases into chunks of delimited text."""

    def __init__(
        self, new_engine: Callable[..., Engine], query: list[int], keep: list[str], ignore: list[str], verbatim: bool
    ) -> None:
        self._new_engine, self._engine = new_engine, new_engine()
        self._names, self._query = self._engine.model._names, query
        self._keep, self._ignore = keep, ignore
        self._text = str if verbatim else spreadsheet_text
        self._pa, self._csv = (require(name, "'factorix[data]'") for name in ("pyarrow", "pyarrow.csv"))
        self.rows = self.impossible = 0
        self._header = list(keep)
        for i in query:
            key = self._names.key(i)
            self._header += [*(f"{key}={state}" for state in self._names.states(i)), f"likeliest {key}"]
        self._header.append("status")
        if twice := [name for name in keep if self._header.count(name) > 1]:
            self._header[: len(keep)] = [f"{name} (kept)" if name in twice else name for name in keep]

    def _evidence(self, table: Table) -> Encoded:
        """Return the cases without the queried variables, whose columns would give the answer away."""
        names = self._names
        kept, ignored = ({table.key(name) for name in each} for each in (self._keep, self._ignore))
        if not table.positional:
            spelt = {str(key): i for i, key in enumerate(names.keys)}
            ignored |= {key for key in table.columns if spelt.get(str(key)) in self._query}
        encoder = Encoder(table.drop(ignored), names, ignore_others=True)
        if strays := [key for key in encoder.others if key not in kept]:
            try:
                names.index(str(strays[0]))
            except UnknownName as error:
                advice = f"copy column {strays[0]!r} with --keep, or skip it with --ignore"
                raise UnknownName(f"{table.source}: {error}; {advice}") from None
        cases = encoder.all()
        used = [k for k, i in enumerate(cases.variables) if i not in self._query]
        return Encoded(cases.rows, [cases.variables[k] for k in used], [cases.columns[k] for k in used])

    def _array(self, kind: str, absent: NDArray[np.bool_], *buffers: Any) -> Any:
        """Return an Arrow array. `pyarrow.array` would import pandas, which takes longer than most files do."""
        parts = [np.packbits(~absent, bitorder="little"), *buffers]
        return self._pa.Array.from_buffers(
            self._pa.type_for_alias(kind), len(absent), [*map(self._pa.py_buffer, parts)]
        )

    def _labels(self, values: Sequence[Any], codes: NDArray[Any], absent: NDArray[np.bool_]) -> Any:
        """Return the text of the value that each code stands for."""
        texts = [self._text(value).encode() for value in values]
        offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        listed = self._array("string", np.array([value is None for value in values], bool), offsets, b"".join(texts))
        return listed.take(self._array("int64", absent, codes.astype(np.int64)))

    def _answers(self, batch: BatchResult) -> Iterator[Any]:
        impossible = batch.impossible
        for i in self._query:
            marginal = batch.marginal(self._names.var(i))
            yield from (self._array("float64", impossible, column) for column in marginal.T.copy())
            yield self._labels(self._names.states(i), marginal.argmax(axis=1), impossible)
        quality = 0 if batch.exact else np.where(batch.converged_rows, 1, 2)
        yield self._labels(_STATUSES, np.where(impossible, 3, quality), np.zeros(len(batch), bool))

    def _written(self, columns: list[Any], delimiter: str) -> bytes:
        text, options = io.BytesIO(), self._csv.WriteOptions(include_header=False, delimiter=delimiter)
        self._csv.write_csv(self._pa.Table.from_arrays(columns, list(map(str, range(len(columns))))), text, options)
        return text.getvalue()

    def parts(self, file: TableFile, delimiter: str, deadline: Deadline) -> Iterator[bytes]:
        """Yield the header and the rows. Nothing is yielded until the first chunk has been accepted.

        Under a time limit the file is read twice, since each batch gets the share of the time that it has of the rows.
        """
        file = file.expecting(self._names)
        total = 0 if deadline.left is None else sum(len(_filled_rows(table)) for table in file.chunks())
        header = self._written(
            [self._labels([name], np.zeros(1), np.zeros(1, bool)) for name in self._header], delimiter
        )
        step, query = 1 + _CELLS_AT_ONCE // len(self._header), [self._names.var(i) for i in self._query]
        for table in file.chunks():
            cases, filled = self._evidence(table), _filled_rows(table)
            kept = [table.column(name) for name in self._keep]
            texts = [self._labels(each.values, each.codes[filled], each.codes[filled] < 0) for each in kept]
            for first in range(0, len(filled), step):
                rows = filled[first : first + step]
                part = Encoded(len(rows), cases.variables, [column[rows] for column in cases.columns])
                seconds = deadline.left and deadline.left * len(rows) / (total - self.rows)
                engine = self._new_engine(time_limit=seconds) if seconds else self._engine
                batch = engine.infer_batch(part, query=query)
                self.rows, self.impossible = self.rows + len(rows), self.impossible + int(batch.impossible.sum())
                copied = [each.slice(first, step) for each in texts]
                yield header + self._written([*copied, *self._answers(batch)], delimiter)
                header = b""
        yield header


@click.command("predict", short_help="Write probabilities for each case in a table.")
@click.argument("path", metavar="MODEL")
@click.argument("cases", metavar="CASES")
@click.option("-q", "--query", multiple=True, required=True, metavar="NAME", help="What to predict; may be repeated.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy this column to the output; may be repeated.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Do not use this column; may be repeated.")
@rows_output_option
@click.option("--verbatim", is_flag=True, help="Put no apostrophe before text that a spreadsheet would run, as =A1.")
@table_options
@method_options
def command(
    path: str,
    cases: str,
    query: list[str],
    keep: list[str],
    ignore: list[str],
    output: str | None,
    verbatim: bool,
    **options: Any,
) -> None:
    """Write the posterior of some variables for each row of CASES, a table of any length.

    Empty cells are unobserved. A column for a queried variable is never used as evidence. A time limit is for the
    whole file.
    """
    delimiter = delimiter_for(output)
    if output and all(map(os.path.isfile, (output, cases))) and os.path.samefile(output, cases):
        raise InvalidInput(f"the output would replace the cases, {cases}; name another file")
    model, file = load_graph(path), table_file(cases, options)
    wanted = list(dict.fromkeys(model._names.index(variable(model, text)) for text in query))
    deadline = Deadline(options.pop("time_limit"))
    new_engine = functools.partial(Engine, model, progress=show_progress(), **options)
    predictor = _Predictor(new_engine, wanted, list(dict.fromkeys(keep)), list(ignore), verbatim)
    write_out(output, predictor.parts(file, delimiter, deadline))
    if predictor.impossible:
        count = f"{predictor.impossible} of {predictor.rows} cases"
        click.echo(f"Warning: the model finds {count} impossible, so they have no probabilities", err=True)

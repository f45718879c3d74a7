"""``factorix predict``."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Sequence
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
from ._data import table_file, table_options
from ._question import show_progress, variable
from ._tables import delimiter_for, rows_output_option, spreadsheet_text, write_out

_STATUSES = "exact", "approximate", "not converged", "impossible"
_CELLS_AT_ONCE = 1 << 20  # of output, which may be far wider than the input


class _Predictor:
    """Turns chunks of cases into chunks of delimited text."""

    def __init__(self, engine: Engine, query: list[int], keep: list[str], ignore: list[str], verbatim: bool) -> None:
        self._engine, self._names, self._query = engine, engine.model._names, query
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

    def _labels(self, values: Sequence[Any], codes: NDArray[Any], absent: NDArray[np.bool_]) -> Any:
        texts = self._pa.array([None if value is None else self._text(value) for value in values], self._pa.string())
        return texts.take(self._pa.array(codes, mask=absent))

    def _answers(self, batch: BatchResult) -> Iterator[Any]:
        impossible = batch.impossible
        for i in self._query:
            marginal = batch.marginal(self._names.var(i))
            yield from (self._pa.array(column, mask=impossible) for column in marginal.T)
            yield self._labels(self._names.states(i), marginal.argmax(axis=1), impossible)
        quality = np.zeros(len(batch), int) if batch.exact else np.where(batch.converged_rows, 1, 2)
        yield self._pa.array(_STATUSES).take(np.where(impossible, 3, quality))

    def _written(self, columns: list[Any], delimiter: str) -> bytes:
        text, options = io.BytesIO(), self._csv.WriteOptions(include_header=False, delimiter=delimiter)
        self._csv.write_csv(self._pa.table(columns, names=list(map(str, range(len(columns))))), text, options)
        return text.getvalue()

    def parts(self, file: TableFile, delimiter: str) -> Iterator[bytes]:
        """Yield the header and the rows. Nothing is yielded until the first chunk has been accepted."""
        header = self._written([[self._text(name)] for name in self._header], delimiter)
        step, query = 1 + _CELLS_AT_ONCE // len(self._header), [self._names.var(i) for i in self._query]
        for table in file.expecting(self._names).chunks():
            cases, blank = self._evidence(table), table.blank_rows()
            kept = [table.column(name) for name in self._keep]
            texts = [self._labels(each.values, each.codes, each.codes < 0) for each in kept]
            filled = np.arange(len(table)) if blank is None else np.flatnonzero(~blank)
            for first in range(0, len(filled), step):
                rows = filled[first : first + step]
                part = Encoded(len(rows), cases.variables, [column[rows] for column in cases.columns])
                batch = self._engine.infer_batch(part, query=query)
                self.rows, self.impossible = self.rows + len(rows), self.impossible + int(batch.impossible.sum())
                yield header + self._written([*(each.take(rows) for each in texts), *self._answers(batch)], delimiter)
                header = b""
        yield header


@click.command("predict")
@click.argument("path", metavar="MODEL")
@click.argument("cases", metavar="CASES")
@click.option("-q", "--query", multiple=True, required=True, metavar="NAME", help="What to predict; may be repeated.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy this column to the output; may be repeated.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Do not use this column; may be repeated.")
@rows_output_option
@click.option("--verbatim", is_flag=True, help="Put no apostrophe before text that a spreadsheet would run, as =A1.")
@table_options
@click.option("--method", default="auto", show_default=True, help="A method and its options: 'bp[damping=0.2]'.")
@click.option("--memory-limit", metavar="SIZE", help="Such as 2GB.")
@click.option("--threads", type=int, help="Most threads to use.")
@click.option("--seed", type=int, help="Seeds every random choice.")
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

    Empty cells are unobserved. A column for a queried variable is never used as evidence.
    """
    delimiter = delimiter_for(output)
    if output and all(map(os.path.isfile, (output, cases))) and os.path.samefile(output, cases):
        raise InvalidInput(f"the output would replace the cases, {cases}; name another file")
    model, file = load_graph(path), table_file(cases, options)
    wanted = list(dict.fromkeys(model._names.index(variable(model, text)) for text in query))
    engine = Engine(model, progress=show_progress(), **options)
    predictor = _Predictor(engine, wanted, list(dict.fromkeys(keep)), list(ignore), verbatim)
    write_out(output, predictor.parts(file, delimiter))
    if predictor.impossible:
        count = f"{predictor.impossible} of {predictor.rows} cases"
        click.echo(f"Warning: the model finds {count} impossible, so they have no probabilities", err=True)

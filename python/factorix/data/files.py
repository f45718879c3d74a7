"""Tables in files, read whole or in chunks by pyarrow. Text stays text: nothing is guessed about a cell's type."""

from __future__ import annotations

import contextlib
import csv
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import FactorixError, FileError, FormatError, InvalidInput, Unsupported
from .ambiguity import refuse_margins, with_decimal_points
from .cells import UNKNOWN, StateFinder
from .columns import Column, as_column
from .layout import Layout, arff_layout, delimited_layout
from .table import Table, require_distinct

if TYPE_CHECKING:
    from ..names import Names

_HEAD_BYTES = 1 << 20
_HEAD_LINES = 2000


@dataclasses.dataclass(frozen=True)
class TableFile:
    """A CSV, TSV, ARFF, libDAI .tab or Parquet file, and how to read it. Pass one wherever a path would do.

    Parameters
    ----------
    path : str or path
        A text file may be compressed (.gz, .bz2, .zst).
    header : bool, optional
        Whether the first row names the columns. By default it does, unless its cells recur in the rows below.
    delimiter : str, optional
        By default whichever of comma, tab, semicolon, bar and space splits the first lines evenly.
    encoding : str
    decimal : {".", ","}, optional
        The decimal mark of numbers. By default a point, except where that might mark thousands, which is an error.
    chunk_bytes : int
        About how much of the file `chunks` holds at a time.
    """

    path: str | os.PathLike[str]
    _: dataclasses.KW_ONLY
    header: bool | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    chunk_bytes: int = 8 << 20
    _expected: frozenset[str] = dataclasses.field(default=frozenset(), repr=False)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InvalidInput(f"the decimal mark is a point or a comma, not {self.decimal!r}")
        if self.delimiter is not None and (len(self.delimiter.encode()) != 1 or self.delimiter in '\r\n"'):
            raise InvalidInput(f"a delimiter is one character, such as a comma or a tab, not {self.delimiter!r}")

    def expecting(self, names: Names) -> TableFile:
        """Return the same file, knowing that a first row of these names is a header."""
        return dataclasses.replace(self, _expected=frozenset(str(names.key(i)) for i in range(len(names))))

    def read(self) -> Table:
        """Return all the rows."""
        with self._reading() as pa:
            layout, schema, batches = self._open(pa)
            return self._table(pa.Table.from_batches(list(batches), schema), layout, 0)

    def chunks(self) -> Iterator[Table]:
        """Yield the rows a chunk at a time."""
        with self._reading() as pa:
            layout, _, batches = self._open(pa)
            first_row = 0
            for batch in batches:
                yield self._table(batch, layout, first_row)
                first_row += batch.num_rows

    @contextlib.contextmanager
    def _reading(self) -> Iterator[Any]:
        try:
            import pyarrow.csv
        except ImportError as error:
            raise Unsupported("reading a table from a file needs pyarrow: pip install 'factorix[data]'") from error
        try:
            yield pyarrow
        except FormatError as error:
            raise FormatError(f"{os.fspath(self.path)}: {error}") from None
        except FactorixError:
            raise
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise FileError(f"cannot read {os.fspath(self.path)}: {cause}") from None
        except (pyarrow.ArrowException, UnicodeError, LookupError, csv.Error) as error:
            hint = f"; if it is not {self.encoding}, give its encoding" if "utf" in str(error).lower() else ""
            raise FormatError(f"{os.fspath(self.path)}: {error}{hint}") from None

    def _open(self, pa: Any) -> tuple[Layout | None, Any, Iterator[Any]]:
        path = Path(self.path)
        suffixes = [s for s in map(str.lower, path.suffixes) if s not in (".gz", ".bz2", ".zst", ".lz4")] or [""]
        if suffixes[-1] in (".parquet", ".pq"):
            import pyarrow.parquet

            file = pyarrow.parquet.ParquetFile(path)
            rows = max(1, self.chunk_bytes // (4 * len(file.schema_arrow) + 4))
            return None, file.schema_arrow, file.iter_batches(rows)
        with pa.input_stream(path) as stream:
            head = stream.read(_HEAD_BYTES)
        whole = len(head) < _HEAD_BYTES
        text = head.decode(self.encoding, "strict" if whole else "ignore").removeprefix("\ufeff")
        if suffixes[-1] == ".arff":
            layout = arff_layout(text)
        else:
            lines = text.splitlines(keepends=True)
            start = "".join(lines[: _HEAD_LINES if whole else max(1, min(_HEAD_LINES, len(lines) - 1))])
            layout = delimited_layout(start, suffixes[-1], self.delimiter, self.header, self._expected.__contains__)
        schema = pa.schema([(str(k), pa.string()) for k in range(len(layout.names))])
        if whole and len(text.splitlines()) <= layout.skip:
            return layout, schema, iter(())
        return layout, schema, self._open_text(pa, layout, schema)

    def _open_text(self, pa: Any, layout: Layout, schema: Any) -> Iterator[Any]:
        def on_uneven(row: Any) -> str:
            return "skip" if row.text.strip()[:1] in ("", layout.comment) else "error"

        reading = pa.csv.ReadOptions(
            column_names=schema.names,
            skip_rows=layout.skip,
            encoding=self.encoding,
            block_size=max(self.chunk_bytes, 1 << 16),
            use_threads=False,  # so that an error knows its row
        )
        parsing = pa.csv.ParseOptions(
            delimiter=layout.delimiter,
            quote_char=layout.quote,
            newlines_in_values=layout.comment is None,
            ignore_empty_lines=len(layout.names) > 1,
            invalid_row_handler=on_uneven,
        )
        with pa.csv.open_csv(self.path, reading, parsing, pa.csv.ConvertOptions(column_types=schema)) as reader:
            yield from reader

    def _table(self, arrow: Any, layout: Layout | None, first_row: int) -> Table:
        names = layout.names if layout else [name if name[:8] != "__index_" else "" for name in arrow.column_names]
        columns = [(name, cells) for name, cells in zip(names, arrow.columns, strict=True) if name != ""]
        source = os.fspath(self.path)
        require_distinct((name for name, _ in columns), source)
        if layout is None:
            return Table(dict(columns), arrow.num_rows, source=source, first_row=first_row)
        spelt = {name: _text_column(cells, layout, name, self.decimal) for name, cells in columns}
        rows = arrow.num_rows
        if len(spelt) > 1 and all(name in column.values for name, column in spelt.items()):  # files that were joined
            cases = ~np.logical_and.reduce([column.cells() == name for name, column in spelt.items()])
            spelt, rows = {name: column.take(cases) for name, column in spelt.items()}, int(cases.sum())
        refuse_margins(spelt, rows, first_row)
        return Table(
            spelt,
            rows,
            positional=layout.positional,
            numbered=layout.numbered,
            source=source,
            first_row=first_row,
        )


def _text_column(cells: Any, layout: Layout, name: Any, decimal: str | None) -> Column:
    column = as_column(cells)
    values = [value.strip() for value in column.values]
    # A space between the delimiter and a quote hides the quote from the reader.
    values = [v[1:-1] if len(v) > 1 and v[0] == v[-1] == layout.quote else v for v in values]
    values = with_decimal_points(values, decimal, layout.delimiter, name)
    if name not in layout.states:
        return Column(column.codes, values, spelt=True)
    states = np.array([*map(StateFinder(layout.states[name]), values), -1], np.int32)
    if UNKNOWN in states:
        raise FormatError(f"attribute {name!r} does not declare the value {values[int(states.argmin())]!r}")
    return Column(states[column.codes], layout.states[name], declared=True)


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Table:
    """Read a CSV, TSV, ARFF, libDAI .tab or Parquet file. The options are those of `TableFile`.

    Cells stay as they are spelt, but for the spaces around them: ``None``, ``NA``, ``TRUE`` and ``01`` are not
    converted. Title lines above the header, blank lines and columns with an empty name are left out.

    Raises
    ------
    FormatError
        If a row has the wrong number of fields, or the text is not in `encoding`.
    """
    return TableFile(path, header=header, delimiter=delimiter, encoding=encoding, decimal=decimal).read()

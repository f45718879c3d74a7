"""Tables in files, read whole or in chunks by pyarrow. Text stays text: nothing is guessed about a cell's type."""

from __future__ import annotations

import contextlib
import csv
import dataclasses
import io
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..cells import UNKNOWN, StateFinder, is_numeral
from ..errors import FactorixError, FileError, FormatError, InvalidInput
from ..extras import require
from ..names import Names
from .ambiguity import refuse_margins, with_decimal_points
from .columns import Column, as_column
from .header import Repeats
from .layout import GAPS, SPACES, arff_layout, delimited_layout, split_aligned
from .missing import Missing, Survey, declared_markers
from .table import Table, require_distinct
from .workbooks import WORKBOOKS, sheet_as_csv

_HEAD_CHARACTERS, _HEAD_LINES = 1 << 20, 2000
"""How much of a file shows its layout: enough rows for most values to recur."""
_LEAST_CHUNK = 1 << 16  # pyarrow needs a whole row in each block
_HELD_CHUNKS = 8
"""Chunks wait in memory, in up to so many times `chunk_bytes`, while their meaning depends on the rest of the file."""


@dataclasses.dataclass(frozen=True)
class TableFile:
    """A file of delimited or aligned text, a workbook, or an ARFF, libDAI .tab or Parquet file, and how to read it.

    Pass one wherever a path would do.

    Parameters
    ----------
    path : str or path
        A text file may be compressed (.gz, .bz2, .zst).
    header : bool, optional
        Whether the first row names the columns. By default its cells decide, and if they cannot, that is an error.
    delimiter : str, optional
        By default whichever of comma, tab, semicolon, bar and spaces splits the first lines evenly.
    encoding : str
    decimal : {".", ","}, optional
        The decimal mark of numbers. By default a point, except where that might mark thousands, which is an error.
    missing : list or mapping, optional
        The markers of missing values, for all columns or by column, in place of the usual ones. An empty cell, NaN
        and ``?`` are always missing.
    sheet : str, optional
        Which sheet of a workbook, if several hold data.
    chunk_bytes : int
        About how much of the file `chunks` holds at a time.
    """

    path: str | os.PathLike[str]
    _: dataclasses.KW_ONLY
    header: bool | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    missing: Missing = dataclasses.field(default=None, hash=False)
    sheet: str | None = None
    chunk_bytes: int = 8 << 20
    _names: Names | None = dataclasses.field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InvalidInput(f"the decimal mark is a point or a comma, not {self.decimal!r}")
        if self.delimiter is not None and (len(self.delimiter.encode()) != 1 or self.delimiter in '\r\n"'):
            raise InvalidInput(f"a delimiter is one character, such as a comma or a tab, not {self.delimiter!r}")

    def expecting(self, names: Names) -> TableFile:
        """Return the same file, knowing a model's names: a first row of them is a header, and a state is no marker."""
        return dataclasses.replace(self, _names=names)

    def holds_positions(self) -> bool:
        """Return whether this is one of libDAI's .tab files, whose cells are the positions of states."""
        with self._reading() as pa:
            return self._suffix == ".tab" and _Text(self, pa, self._suffix).layout.numbered

    @property
    def _suffix(self) -> str:
        suffixes = [s for s in map(str.lower, Path(self.path).suffixes) if s not in (".gz", ".bz2", ".zst", ".lz4")]
        return "".join(suffixes[-1:])

    def read(self) -> Table:
        """Return all the rows."""
        (table,) = self._tables(whole=True)
        return table

    def chunks(self) -> Iterator[Table]:
        """Yield the rows a chunk at a time."""
        return self._tables(whole=False)

    def _tables(self, whole: bool) -> Iterator[Table]:
        with self._reading() as pa:
            suffix = self._suffix
            if self.sheet is not None and suffix not in WORKBOOKS:
                raise FormatError("only a workbook has sheets")
            yield from self._parquet(whole) if suffix in (".parquet", ".pq") else _Text(self, pa, suffix).tables(whole)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[Any]:
        require("pyarrow.csv", "'factorix[data]'")
        pa = require("pyarrow", "'factorix[data]'")
        try:
            yield pa
        except FormatError as error:
            raise FormatError(f"{os.fspath(self.path)}: {error}") from None
        except FactorixError:
            raise
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise FileError(f"cannot read {os.fspath(self.path)}: {cause}") from None
        except (pa.ArrowException, UnicodeError, LookupError, csv.Error) as error:
            hint = f"; if it is not {self.encoding}, give its encoding" if "utf" in str(error).lower() else ""
            raise FormatError(f"{os.fspath(self.path)}: {error}{hint}") from None

    def _parquet(self, whole: bool) -> Iterator[Table]:
        file, source = require("pyarrow.parquet", "'factorix[data]'").ParquetFile(self.path), os.fspath(self.path)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        require_distinct(names, source)
        first_row = 0
        for batch in [file.read()] if whole else file.iter_batches(max(1, self.chunk_bytes // (4 * len(names) + 4))):
            columns = {name: batch.column(name) for name in names}
            yield Table(columns, batch.num_rows, source=source, first_row=first_row).marked(self.missing)
            first_row += batch.num_rows


class _Text:
    """One reading of a text file, or of a sheet as text."""

    def __init__(self, file: TableFile, pa: Any, suffix: str) -> None:
        self._file, self._pa, self._source = file, pa, os.fspath(file.path)
        self._content = sheet_as_csv(self._source, file.sheet).encode() if suffix in WORKBOOKS else None
        self._encoding = "utf-8" if self._content is not None else file.encoding
        names = file._names or Names(np.zeros(0, np.int64), np.zeros(0, np.int64))
        known = {str(key).strip(): i for i, key in enumerate(names.keys)}
        with self._lines() as text:
            lines = io.StringIO(text.read(_HEAD_CHARACTERS) + text.readline(), newline="")
        head = lines.read() if suffix == ".arff" else "".join(itertools.islice(lines, _HEAD_LINES))
        head = head.removeprefix("\ufeff")
        delimiter = "," if self._content is not None else file.delimiter
        layout = (
            arff_layout(head) if suffix == ".arff" else delimited_layout(head, suffix, delimiter, file.header, known)
        )
        if layout.delimiter in (SPACES, GAPS):
            with self._lines() as text:
                self._content = "".join(split_aligned(text, layout.delimiter)).encode()
            layout, self._encoding = dataclasses.replace(layout, delimiter="\t"), "utf-8"
        lines.seek(0)
        self.layout, self._has_rows = layout, any(itertools.islice(lines, layout.skip, None))
        self._columns = [name for name in layout.names if name != ""]
        require_distinct(self._columns, self._source)
        self._declared = declared_markers(file.missing, self._columns)
        if layout.positional and len(self._columns) == len(names):
            known = {str(i): i for i in range(len(names))}
        self._states = {name: names.states(known[str(name)]) for name in self._columns if str(name) in known}

    def tables(self, whole: bool) -> Iterator[Table]:
        """Yield the chunks, or one table of all the rows."""
        layout, first_row = self.layout, 0
        for columns, rows in self._settled(whole):
            refuse_margins(columns, rows, first_row)
            where = {"source": self._source, "first_row": first_row}
            yield Table(columns, rows, positional=layout.positional, numbered=layout.numbered, **where)  # type: ignore[arg-type]
            first_row += rows

    def _settled(self, whole: bool) -> Iterator[tuple[dict[Any, Column], int]]:
        """Yield each chunk once it is known what its markers mean, and whether its repeats of the header are cases."""
        spelt = {name: () if isinstance(each, range) else set(map(str, each)) for name, each in self._states.items()}
        survey, repeats = Survey(self._declared, spelt), Repeats(self._columns, self._states)
        numeric_names = all(str(name) == name and is_numeral(name) for name in self.layout.names)
        if self._file.header is None and repeats.are_cases and numeric_names:
            warnings.warn(
                f"{self._source}: the first row is taken as a header, since it has the model's names. "
                "It could also be a case; say which (header=True or False, --header or --no-header)",
                stacklevel=2,
            )
        held: list[tuple[dict[Any, Column], int]] | None = []
        done, room = 0, _HELD_CHUNKS * self._file.chunk_bytes
        for columns, rows in self._parsed(whole):
            survey.add(columns)
            repeats.add(columns)
            if held == [] and not survey.has_markers and (not repeats.count or repeats.are_cases):
                yield survey.applied(columns), rows
                done += 1
            elif held is not None:
                room -= sum(column.nbytes for column in columns.values())
                held = [*held, (columns, rows)] if whole or room > 0 else None
        survey.report(self._source)
        repeats.report(self._source)
        for columns, rows in itertools.islice(self._parsed(whole), done, None) if held is None else held:
            if repeats.count and not repeats.are_cases and (headers := repeats.add(columns)) is not None:
                columns, rows = {name: each.take(~headers) for name, each in columns.items()}, int((~headers).sum())
            yield survey.applied(columns), rows

    def _stream(self) -> Any:
        return self._pa.input_stream(self._source) if self._content is None else self._pa.BufferReader(self._content)

    def _lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self._stream(), self._encoding, newline="")

    def _parsed(self, whole: bool) -> Iterator[tuple[dict[Any, Column], int]]:
        pa, names = self._pa, self.layout.names
        schema = pa.schema([(str(k), pa.string()) for k in range(len(names))])
        batches: Iterable[Any] = self._batches(schema) if self._has_rows else ()
        for batch in [pa.Table.from_batches(list(batches), schema)] if whole else batches:
            columns = {name: self._column(name, cells) for name, cells in zip(names, batch.columns) if name != ""}
            yield columns, len(batch)

    def _batches(self, schema: Any) -> Iterator[Any]:
        layout, arrow = self.layout, self._pa.csv

        def on_uneven(row: Any) -> str:
            return "skip" if row.text.strip()[:1] in ("", layout.comment) else "error"

        reading = arrow.ReadOptions(
            column_names=schema.names,
            skip_rows=layout.skip,
            encoding=self._encoding,
            block_size=max(self._file.chunk_bytes, _LEAST_CHUNK),
            use_threads=False,  # so that an error knows its row
        )
        parsing = arrow.ParseOptions(
            delimiter=layout.delimiter,
            quote_char=layout.quote,
            newlines_in_values=layout.comment is None,
            ignore_empty_lines=len(layout.names) > 1,
            invalid_row_handler=on_uneven,
        )
        converting = arrow.ConvertOptions(
            column_types=schema,
            check_utf8=False,  # each distinct value is decoded later, which checks it once
            null_values=["NA"],
            strings_can_be_null=layout.quotes_text,
            quoted_strings_can_be_null=False,
        )
        with self._stream() as stream, arrow.open_csv(stream, reading, parsing, converting) as reader:
            yield from reader

    def _column(self, name: Any, cells: Any) -> Column:
        try:
            layout, column = self.layout, as_column(cells)
        except UnicodeDecodeError as error:
            raise FormatError(
                f"column {name!r} has {error.object!r:.60}, which is not UTF-8; give its encoding"
            ) from None
        codes, values = column.codes, [value.strip() for value in column.values]
        # A space between the delimiter and a quote hides the quote from the reader.
        values = [v[1:-1] if len(v) > 1 and v[0] == v[-1] == layout.quote else v for v in values]
        values = with_decimal_points(values, self._file.decimal, layout.delimiter, name)
        if cells.null_count and name in self._declared:  # the caller says whether a bare NA is missing
            codes, values = np.where(codes < 0, len(values), codes.astype(np.int32)), [*values, "NA"]
        if name not in layout.states:
            return Column(codes, values, spelt=True)
        states = np.array([*map(StateFinder(layout.states[name]), values), -1], np.int32)
        if UNKNOWN in states:
            raise FormatError(f"attribute {name!r} does not declare the value {values[int(states.argmin())]!r}")
        return Column(states[codes], layout.states[name], declared=True)


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    missing: Missing = None,
    sheet: str | None = None,
) -> Table:
    """Read delimited or aligned text, a workbook, or an ARFF, libDAI .tab or Parquet file. See `TableFile` for options.

    Cells stay as they are spelt, but for the spaces around them: ``None``, ``TRUE`` and ``01`` are not converted, and
    ``NA`` only where it means missing. Titles above the header, blank lines and columns with no name are left out.

    Raises
    ------
    FormatError
        If a row has the wrong number of fields, the text is not in `encoding`, or the file can be read in two ways.
    """
    return TableFile(
        path, header=header, delimiter=delimiter, encoding=encoding, decimal=decimal, missing=missing, sheet=sheet
    ).read()

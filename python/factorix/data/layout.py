"""How a text file lays out its table, judged from its first lines."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..errors import FormatError
from .cells import real_number, whole_number


@dataclass(frozen=True)
class Layout:
    """What a reader needs to know."""

    names: list[Any]
    """One for each field; an empty one marks a field to leave out."""
    skip: int
    """The lines before the first row."""
    delimiter: str
    quote: str = '"'
    positional: bool = False
    numbered: bool = False
    states: dict[str, list[str]] = field(default_factory=dict)
    comment: str | None = None


Rows = list[tuple[int, list[str]]]
"""The rows that are not blank, each with the number of its last line."""


def _split(text: str, delimiter: str, quote: str = '"') -> Rows:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, quotechar=quote, skipinitialspace=delimiter != " "
    )
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return [(line, row) for line, row in rows if len(row) > 1 or any(row)]


def _usual_width(rows: Rows) -> tuple[float, int]:
    """Return the share of the rows that have the commonest number of fields, and that number."""
    count, width = max((count, width) for width, count in Counter(len(row) for _, row in rows).items())
    return count / len(rows), width


def _delimiter(text: str, suffix: str) -> str:
    sample = "\n".join(text.splitlines()[:60])
    usual = "\t" if suffix in (".tsv", ".tab") else ","
    shapes = {mark: _usual_width(_split(sample, mark)) for mark in dict.fromkeys([usual, ",", "\t", ";", "|"])}
    if splitting := [mark for mark, (_, width) in shapes.items() if width > 1]:
        return max(splitting, key=shapes.__getitem__)
    return " " if suffix not in (".csv", ".tsv") and _usual_width(_split(sample, " "))[0] == 1 else usual


def _is_header(row: list[str], below: Rows, is_name: Callable[[str], bool]) -> bool:
    """Return whether a row names the columns: a row of data has cells that come again further down."""
    cells = [(k, cell) for k, cell in enumerate(row) if cell]
    distinct = len({cell for _, cell in cells}) == len(cells)
    if cells and distinct and (all(is_name(cell) for _, cell in cells) or row == [str(k) for k in range(len(row))]):
        return True
    if any(real_number(cell) is not None and whole_number(cell) is None for _, cell in cells):
        return False
    again = sum(any(other[k : k + 1] == [cell] for _, other in below) for k, cell in cells)
    return 2 * again < len(cells) + (distinct and again == 0)


def _spans_columns(row: list[str], below: list[str], is_name: Callable[[str], bool]) -> bool:
    """Return whether a row looks like the headings of groups of columns, whose own names are in the next."""
    named = all(cell and real_number(cell) is None for cell in below)
    return named and len(row) > 2 and 2 * row.count("") >= len(row) and not any(map(is_name, row))


def _title_rows(rows: Rows, width: int, header: bool | None, is_name: Callable[[str], bool]) -> int:
    """Return how many rows come before the table. A spreadsheet pads them to its width."""
    count = 0
    for k, (_, row) in enumerate(rows[:-1]):
        if len(row) != width and (len(row) <= max(1, width // 2) or row[0].startswith("#")):
            count = k + 1
        elif _spans_columns(row, rows[k + 1][1], is_name) and _is_header(rows[k + 1][1], rows[k + 2 :], is_name):
            continue
        elif any(row[1:]) or width == 1 or (row[0] and is_name(row[0])):
            named = header or (header is None and all(row[1:2]) and _is_header(row, rows[k + 1 :], is_name))
            return k if named else count
    return count


def delimited_layout(
    text: str, suffix: str, delimiter: str | None, header: bool | None, is_name: Callable[[str], bool]
) -> Layout:
    """Return the layout of CSV, TSV or libDAI's .tab."""
    if not text.strip():
        raise FormatError("the file is empty")
    if suffix == ".tab" and (labels := re.match(r"([0-9]+(?:\t[0-9]+)*)\r?\n\r?\n", text)):
        return Layout([int(label) for label in labels[1].split("\t")], 2, "\t", numbered=True)
    delimiter = delimiter or _delimiter(text, suffix)
    rows = _split(text, delimiter)
    first = _title_rows(rows, _usual_width(rows)[1], header, is_name)
    line, row = rows[first]
    if _is_header(row, rows[first + 1 :], is_name) if header is None else header:
        return Layout(row, line, delimiter)
    return Layout(list(range(len(row))), rows[first - 1][0] if first else 0, delimiter, positional=True)


_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(?:\{(.*)\}|\S.*)""", re.IGNORECASE)


def arff_layout(text: str) -> Layout:
    """Return the layout of Weka's ARFF, whose nominal attributes declare their states."""
    names: list[str] = []
    states: dict[str, list[str]] = {}
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if line.strip().lower() == "@data":
            return Layout(names, number, ",", quote="'", states=states, comment="%")
        if match := _ATTRIBUTE.match(line.strip()):
            names.append(match[1] or match[2] or match[3])
            if match[4]:
                states[names[-1]] = _split(match[4], ",", "'")[0][1]
    raise FormatError("there is no @data line")

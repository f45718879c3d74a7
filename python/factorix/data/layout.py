"""How a text file lays out its table, judged from its first lines."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..arguments import abridged
from ..cells import is_marker, is_missing, is_numeral
from ..errors import FormatError
from .header import has_second_header, is_header

SPACES, GAPS = " +", "  +"
"""In place of a delimiter: any run of spaces, or only runs of two or more. Text is aligned with either."""

_SAMPLE_LINES = 60  # enough to outnumber any titles, and few enough to split once for each delimiter
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_RULE = re.compile(r":?(-{3,}|={3,}):?")  # under the header of a table that was printed
_BARE_IN_R = re.compile(r"TRUE|FALSE|[-+0-9: ]+")  # besides numbers and NA: logicals, dates and times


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
    quotes_text: bool = False
    """All text is in quotes, as R writes it, so that a bare NA is no text."""


Rows: TypeAlias = list[tuple[int, list[str]]]
"""The rows that are not blank, each with the number of its last line."""


def split_aligned(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Yield lines that `SPACES` or `GAPS` divide, with a tab between their fields. Quotes stay as they are."""
    pattern = re.compile(_QUOTED.pattern + r"(?!\S)|" + (r"\S+" if delimiter == SPACES else r"\S+(?: \S+)*"))
    return ("\t".join(pattern.findall(line)) + "\n" for line in lines)


def _split(text: str, delimiter: str, quote: str = '"') -> Rows:
    lines: Iterable[str] = io.StringIO(text, newline="")
    if delimiter in (SPACES, GAPS):
        lines, delimiter = split_aligned(lines, delimiter), "\t"
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=delimiter != " ")
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return [(line, row) for line, row in rows if len(row) > 1 or any(row)]


def _usual_width(rows: Rows) -> int:
    return max(((count, width) for width, count in Counter(len(row) for _, row in rows).items()), default=(0, 1))[1]


def _even_rows(rows: Rows) -> Rows:
    """Return the longest run of rows that have the usual number of fields, if that is over one."""
    width = _usual_width(rows)
    runs = (list(run) for even, run in itertools.groupby(rows, lambda row: len(row[1]) == width > 1) if even)
    return max(runs, key=len, default=[])


def _delimiter(text: str, suffix: str) -> str:
    """Return the delimiter that splits most lines evenly. A tie goes against the comma, which is common in cells."""
    sample = "".join(itertools.islice(io.StringIO(text, newline=""), _SAMPLE_LINES))
    runs = {mark: _even_rows(_split(sample, mark)) for mark in "\t;|,"}
    best = max(runs, key=lambda mark: len(runs[mark]))
    cells = [row for _, row in runs[best]]
    if len(cells) > 1 and is_header(cells[0], cells[1:]) and not any('"' in cell for cell in cells[0]):
        return best
    splits = {mark: _split(sample, mark) for mark in (" ", GAPS, SPACES)}
    aligned = {mark: _even_rows(rows) for mark, rows in splits.items()}
    # Single spaces are the quickest to read, but only if there are no runs of them, or runs mean empty cells.
    if aligned[" "] != aligned[SPACES] and len(aligned[SPACES]) >= len(aligned[" "]):
        del aligned[" "]
    space = max(aligned, key=lambda mark: (len(aligned[mark]), mark != GAPS))
    run = aligned[space]
    whole = len(run) > 1 and run[-1] == splits[space][-1] and 2 * len(run) >= len(splits[space])
    # A .csv file with one column may well have two words in each cell.
    telling = suffix not in (".csv", ".tsv") or '"' in sample or "  " in sample or _usual_width(run) > 2
    if whole and telling and (len(run) > len(cells) or any('"' in cell for row in cells[1:2] for cell in row)):
        return space
    if not cells and sum("  " in line.strip() for line in sample.splitlines()) * 2 > len(splits[SPACES]):
        raise FormatError("the columns seem aligned by spaces, but some rows lack a cell; write NA or ? for each gap")
    return best if cells else "\t" if suffix in (".tsv", ".tab") else ","


def _spans_columns(row: list[str], below: list[str], names: Collection[str]) -> bool:
    """Return whether a row looks like the headings of groups of columns, whose own names are in the next."""
    named = all(cell and not is_numeral(cell) for cell in below)
    return named and len(row) > 2 and 2 * row.count("") >= len(row) and not any(cell in names for cell in row)


def _title_rows(rows: Rows, header: bool | None, names: Collection[str]) -> int:
    """Return how many rows come before the table. A spreadsheet pads them to its width."""
    cells, width, count = [row for _, row in rows], _usual_width(rows), 0
    for k, row in enumerate(cells[:-1]):
        if len(row) != width:
            if _short_header(row, cells[k + 1 :], width):
                return k
            if len(row) <= max(1, width // 2) or row[0].startswith("#"):
                count = k + 1
            continue
        after = cells[k + 1]
        if row[0].startswith("# ") and after[0].startswith("# "):
            count = k + 1
            continue
        if _spans_columns(row, after, names) and is_header(after, cells[k + 2 :], names):
            continue
        n = next((n for n in range(k + 1, len(cells)) if len(cells[n]) == width), k)
        after = cells[n]
        if header is not False and not any(cell in names for cell in row) and has_second_header(after, cells[n + 1 :]):
            if not any(row[1:]) or rows[n][0] > rows[k][0] + 1 or all(cell in names for cell in after):
                continue
            if header is None:
                raise FormatError(
                    f"either {abridged(row, 3)} or {abridged(after, 3)} could be the header; remove the one that is "
                    "a title or units, or, if the second is a case, say so (header=True, --header)"
                )
        if any(row[1:]) or width == 1 or row[0] in names:
            named = header or (header is None and all(row[1:2]) and is_header(row, cells[k + 1 :], names) is not False)
            # A row that is nearly as wide may be a header that lacks a name, unless the next is plainly the header.
            return k if named and (count == k or not any(map(is_numeral, row))) else count
    return count


def _short_header(row: list[str], below: list[list[str]], width: int) -> list[str] | None:
    """Return a header that is one name short with an empty name added: for names of rows, or for a last delimiter."""
    if len(row) != width - 1 or not all(row) or len(below[0]) != width or row[0].startswith("#"):
        return None
    below = [each for each in below if len(each) == width]
    if len(below) > 1 and is_header(below[0], below[1:]):
        return None
    if not any(each[-1] for each in below):
        return [*row, ""] if len(row) > 1 else None
    firsts = [each[0] for each in below]
    counted = all(map(str.isdecimal, firsts))
    return ["", *row] if len(set(firsts)) == len(firsts) and (counted or len(row) > 1) else None


def _quotes_text(text: str, delimiter: str) -> bool:
    """Return whether some text is quoted that need not be, and none is bare."""
    mark = delimiter[0]
    if all(mark in quoted or '""' in quoted or "\n" in quoted for quoted in _QUOTED.findall(text)):
        return False
    bare = {cell.strip() for cell in re.split(f"[\r\n{re.escape(mark)}]", _QUOTED.sub("", text))}
    return all(is_numeral(cell) or is_marker(cell) or is_missing(cell) or _BARE_IN_R.fullmatch(cell) for cell in bare)


def delimited_layout(
    text: str, suffix: str, delimiter: str | None, header: bool | None, names: Collection[str]
) -> Layout:
    """Return the layout of delimited or aligned text, or of libDAI's .tab. `names` are those of a model's variables."""
    if not text.strip():
        raise FormatError("the file is empty")
    if suffix == ".tab" and (labels := re.match(r"([0-9]+(?:\t[0-9]+)*)\r?\n\r?\n", text)):
        return Layout([int(label) for label in labels[1].split("\t")], 2, "\t", numbered=True)
    if delimiter == " " and len(_even_rows(_split(text, SPACES))) >= len(_even_rows(_split(text, " "))):
        delimiter = " " if _split(text, SPACES) == _split(text, " ") else SPACES
    delimiter = delimiter or _delimiter(text, suffix)
    rows = _split(text, delimiter)
    if not rows:
        raise FormatError("the file is empty")
    first = _title_rows(rows, header, names)
    (line, row), below = rows[first], [each for _, each in rows[first + 1 :]]
    start = rows[first - 1][0] if first else 0
    lines = list(io.StringIO(text, newline=""))
    quotes_text = _quotes_text("".join(lines[start:]), delimiter)
    if header is not False and below and (longer := _short_header(row, below, _usual_width(rows))):
        return Layout(longer, line, delimiter, quotes_text=quotes_text)
    if header is None:
        quoted_alone = len(_QUOTED.findall(lines[line - 1])) == len(row) and '"' not in "".join(lines[line:])
        header = (quoted_alone and bool(below)) or is_header(row, below, names)
    if header is None:
        raise FormatError(
            f"the first row ({abridged(row, 5)}) could be a header or a case; say which "
            "(header=True or header=False, --header or --no-header)"
        )
    if header:
        if below and any(below[0]) and all(not cell or _RULE.fullmatch(cell) for cell in below[0]):
            line = rows[first + 1][0]
        return Layout(row, line, delimiter, quotes_text=quotes_text)
    return Layout(list(range(len(row))), start, delimiter, positional=True, quotes_text=quotes_text)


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

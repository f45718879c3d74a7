"""Tables for the terminal and for files. They are laid out as plain text, which stays fast for a million rows."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

import click

from ..cells import is_numeral
from ..errors import InvalidInput
from ..paths import suffix_of, write_parts

_DELIMITERS = {"csv": ",", "tsv": "\t", "txt": ",", "": ","}
rows_output_option = click.option(
    "-o", "--output", metavar="FILE", help="A .csv or .tsv file, perhaps .gz.  [default: CSV on stdout]"
)


def bar(probability: float, width: int = 24) -> str:
    """Return a bar in proportion to `probability`: of blocks, or of # where the output's encoding may have none."""
    if not (getattr(sys.stdout, "encoding", None) or "utf").lower().startswith("utf"):
        return "#" * round(probability * width)
    whole, eighths = divmod(round(probability * width * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


def _width(text: str) -> int:
    from rich.cells import cell_len  # which would add a twentieth to the time of a small question

    return cell_len(text)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns under a bold header. Control characters in a cell are shown, not obeyed."""
    cells = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in [header, *rows]]
    sizes = [[len(cell) if cell.isascii() else _width(cell) for cell in row[:-1]] for row in cells]
    widths = [max(column) + 2 for column in zip(*sizes)]
    lines = [
        ("".join(cell + " " * (width - size) for cell, size, width in zip(row, used, widths)) + row[-1]).rstrip()
        for row, used in zip(cells, sizes)
    ]
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def delimiter_for(output: str | None) -> str:
    """Return the delimiter that the name of an output file asks for."""
    if (suffix := suffix_of(output or "")) not in _DELIMITERS:
        raise InvalidInput(f"rows are written as .csv or .tsv, not as {output}")
    return _DELIMITERS[suffix]


def write_out(output: str | None, parts: Iterable[bytes]) -> None:
    """Write to a file, or with none to standard output."""
    if output:
        write_parts(output, parts)
    else:
        for part in parts:
            click.echo(part, nl=False)


def spreadsheet_text(cell: object) -> str:
    """Return a cell as text, after an apostrophe if a spreadsheet would otherwise run it as a formula."""
    text = str(cell)
    runs = text.lstrip()[:1] in ("=", "+", "-", "@") or text[:1] in ("\t", "\r")
    return f"'{text}" if runs and not (is_numeral(text) and text[-1] != "f") else text  # -inf would be a name

"""``factorix sample``."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from ..formats import load_graph
from ..models.sampling import draw
from ..names import Names
from ._question import evidence_from, evidence_options, run_options, show_progress
from ._tables import delimiter_for, rows_output_option, spreadsheet_text, write_out

# States such as "+" and "-5..0" call nothing, and stay as they are.
_FORMULA = re.compile(r"\s*([=@].|[+-].*[(|!=])", re.DOTALL)
_CELLS_AT_ONCE = 1 << 18


def _fields(cells: Iterable[Hashable], delimiter: str) -> list[str]:
    """Return each cell as it stands in a row. Quoting each state once is far faster than quoting every cell."""
    fields = []
    for cell in cells:
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerow([spreadsheet_text(cell) if _FORMULA.match(str(cell)) else cell])
        fields.append(text.getvalue().removesuffix("\r\n"))
    return fields


def _text(names: Names, numbers: NDArray[Any], delimiter: str) -> Iterator[bytes]:
    yield (delimiter.join(_fields(names.keys, delimiter)) + "\n").encode()
    states = (state for i in range(len(names)) for state in names.states(i))
    fields = np.array(_fields(states, delimiter), dtype=object)
    step = 1 + _CELLS_AT_ONCE // (len(names) + 1)
    for first in range(0, numbers.shape[1], step):
        rows = fields[numbers[:, first : first + step].T + names.offsets[:-1]].tolist()
        yield ("\n".join(map(delimiter.join, rows)) + "\n").encode()


@click.command("sample", short_help="Draw random cases from a model.")
@click.argument("path", metavar="MODEL")
@click.option("-n", "--rows", type=int, default=10, show_default=True, help="How many samples.")
@evidence_options
@rows_output_option
@run_options
def command(path: str, rows: int, output: str | None, **options: Any) -> None:
    """Print independent, exact samples of MODEL, given any evidence."""
    delimiter, model = delimiter_for(output), load_graph(path)
    evidence = evidence_from(model, options)
    numbers = draw(model, rows, evidence, progress=show_progress(), **options)
    write_out(output, _text(model._names, numbers, delimiter))

"""What a spreadsheet adds to a table that would pass for cases or states, and is refused rather than guessed at."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..cells import is_marker, is_missing, is_numeral, real_number
from ..errors import FormatError
from .columns import Column

_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}(\.[0-9]{3})+")


def with_decimal_points(values: Sequence[str], decimal: str | None, delimiter: str, name: Any) -> list[str]:
    """Return a column's values with numbers respelt so that their only point is the decimal mark."""
    if decimal == ",":
        plain = [v.replace(".", "") if _GROUPED.fullmatch(v.partition(",")[0]) else v for v in values]
        respelt = [v.replace(",", ".") for v in plain]
        return [old if real_number(new) is None else new for old, new in zip(values, respelt)]
    if decimal is None and delimiter == ";":
        pointed = [v for v in values if "." in v]
        if pointed and all(map(_GROUPED.fullmatch, pointed)) and any(v.isdecimal() for v in values):
            raise FormatError(
                f"in column {name!r}, the point in {pointed[0]!r} may mark thousands or decimals; "
                "give the file's decimal mark (decimal, --decimal)"
            )
    return list(values)


def refuse_margins(columns: Mapping[Any, Column], rows: int, first_row: int) -> None:
    """Raise `FormatError` if the first row of a chunk of text columns gives units, or the last gives totals."""
    listed = list(columns.values())
    if len(listed) < 2 or rows < 3 or any(column.declared for column in listed):
        return
    if _gives_totals(listed):
        raise FormatError(f"row {first_row + rows - 1} looks like totals, not a case; remove it")
    if first_row == 0 and _gives_units(listed):
        raise FormatError("the row below the header looks like units, not a case; remove it")


def _cell(column: Column, row: int) -> str:
    return "" if column.codes[row] < 0 else str(column.values[column.codes[row]])


def _is_alone(column: Column, row: int) -> bool:
    return int(column.holds(_cell(column, row)).sum()) == 1


def _gives_totals(columns: list[Column]) -> bool:
    if not _TOTAL.fullmatch(_cell(columns[0], -1)):
        return False
    others = [_cell(column, -1) for column in columns[1:]]
    if any(cell and real_number(cell) is None for cell in others):
        return False
    sums = (sum(real_number(cell) or 0 for cell in column.cells()[:-1]) for column in columns[1:])
    adds_up = any(cell and math.isclose(float(cell), total) for cell, total in zip(others, sums))
    return _is_alone(columns[0], -1) and (adds_up or "" in others)


def _gives_units(columns: list[Column]) -> bool:
    """Return whether the first row has words only over columns of numbers, and brackets or a gap besides."""
    cells = [_cell(column, 0) for column in columns]
    filled = [(cell, column) for cell, column in zip(cells, columns) if cell]
    if not filled or not ("" in cells or all(cell[0] in "([" for cell in cells)):
        return False
    return all(
        not is_missing(cell)
        and not is_marker(cell)
        and cell.lower() != "none"
        and {v for v in column.values if not (is_numeral(v) or is_missing(v) or is_marker(v))} == {cell}
        and len(column.values) > 2
        and _is_alone(column, 0)
        for cell, column in filled
    )

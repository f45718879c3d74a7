"""A sheet of an Excel or OpenDocument workbook, as text, so that it is read by the same rules as any other table."""

from __future__ import annotations

import csv
import io
from typing import Any

from ..arguments import abridged
from ..errors import FormatError
from ..extras import require

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def sheet_as_csv(path: str, sheet: str | None) -> str:
    """Return the sheet of this name, or else the only one that holds data."""
    calamine = require("python_calamine", "'factorix[excel]'")
    try:
        with open(path, "rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise FormatError(f"there is no sheet {sheet!r}; there are {abridged(book.sheet_names)}")
        wanted = book.sheet_names if sheet is None else [sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted}
        filled = [name for name, each in sheets.items() if each.height]
        if len(filled) > 1:
            raise FormatError(f"the sheets {abridged(filled)} all hold data; choose one (sheet, --sheet)")
        rows = sheets[filled[0]].to_python() if filled else []
    except calamine.CalamineError as error:
        raise FormatError(f"cannot be read as a workbook: {error}") from None
    text = io.StringIO()
    csv.writer(text).writerows(map(_plain, row) for row in rows)
    return text.getvalue()


def _plain(cell: Any) -> Any:
    """Return a whole number as the sheet shows it; a workbook stores every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell

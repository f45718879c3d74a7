"""The arguments that the commands which learn from a table share."""

from __future__ import annotations

from typing import Any

import click

from ..data import TableFile
from ._question import stacked

table_options = stacked(
    click.option(
        "--header/--no-header", default=None, help="Whether the first row names the columns.  [default: guess]"
    ),
    click.option("--delimiter", metavar="CHARACTER", help="Between fields; \\t for a tab.  [default: guess]"),
    click.option("--encoding", default="utf-8", show_default=True, help="Of the text."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark of numbers."),
    click.option(
        "--missing",
        multiple=True,
        metavar="[COLUMN=]A,B,...",
        help="The markers of missing values, in all columns or in one; may be repeated.  [default: NA, NULL and "
        "the like among numbers]",
    ),
    click.option("--sheet", metavar="NAME", help="Which sheet of a workbook."),
)
weights_option = click.option("--weights", metavar="COLUMN", help="How many times each row counts.")
output_option = click.option("-o", "--output", metavar="FILE", help="Save the model, in the format of its suffix.")


def table_file(path: str, options: dict[str, Any]) -> TableFile:
    """Return the file as `table_options` describe it, and take those out of `options`."""
    reading = {name: options.pop(name) for name in ("header", "delimiter", "encoding", "decimal", "sheet")}
    if reading["delimiter"] == "\\t":
        reading["delimiter"] = "\t"
    return TableFile(path, missing=_markers(options.pop("missing")), **reading)


def _markers(texts: list[str]) -> dict[Any, list[str]] | None:
    """Return the markers by column; those for all columns are under the key ``...``."""
    markers: dict[Any, list[str]] = {}
    for text in texts:
        name, _, listed = text.rpartition("=")
        markers.setdefault(name or ..., []).extend(filter(None, listed.split(",")))
    return markers or None

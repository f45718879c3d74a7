"""``factorix compare``."""

from __future__ import annotations

from typing import Any

import click

from ..comparison import USUAL_METHODS, compare
from ..formats import load_graph
from ._question import evidence_from, evidence_options, json_option, print_json, run_options, show_progress
from ._tables import print_table


@click.command("compare", short_help="Time several methods, and measure their errors.")
@click.argument("path", metavar="MODEL")
@click.argument("methods", metavar="[METHOD]...", nargs=-1)
@evidence_options
@click.option("--baseline", default="jtree", show_default=True, help="The method that errors are measured against.")
@click.option("--factors", is_flag=True, help="Also measure the factors' marginals.")
@click.option("--plot", metavar="FILE", help="Plot error against time, as .png, .svg or .pdf.")
@run_options
@json_option
def command(path: str, methods: list[str], plot: str | None, as_json: bool, **options: Any) -> None:
    """Print each METHOD's time, iterations and errors on MODEL, against the exact answer."""
    model = load_graph(path)
    evidence = evidence_from(model, options)
    table = compare(model, methods or USUAL_METHODS, evidence, progress=show_progress(), **options)
    if as_json:
        print_json({"baseline": table.baseline.method, "exact": table.baseline.exact, "trials": table.to_dicts()})
    else:
        header, *rows = table._cells()
        print_table(header, rows)
        click.echo(f"\nErrors are total variation distances from {table.baseline._summary()}")
    if plot is not None:
        table.plot(plot)

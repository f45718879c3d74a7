"""``factorix map``."""

from __future__ import annotations

from typing import Any

import click

from ..formats import load_graph
from ..inference import most_probable
from ._question import evidence_from, evidence_options, json_option, method_options, print_json, show_progress, variable
from ._tables import print_table


@click.command("map")
@click.argument("path", metavar="MODEL")
@evidence_options
@click.option("-q", "--query", multiple=True, metavar="NAME", help="Report only this variable; may be repeated.")
@click.option("--over", multiple=True, metavar="NAME", help="Maximise over these only, and sum out the rest.")
@method_options
@json_option
def command(
    path: str,
    observed: list[str],
    evidence_file: str | None,
    query: list[str],
    over: list[str],
    as_json: bool,
    **options: Any,
) -> None:
    """Print the most probable assignment of MODEL."""
    model = load_graph(path)
    shown = set(model._names.indices([variable(model, text) for text in query]))
    maximised = [variable(model, text) for text in over] or None
    evidence = evidence_from(model, observed, evidence_file)
    best = most_probable(model, evidence, over=maximised, progress=show_progress(), **options)
    states = {str(key): s for key, s in best.assignment.items() if not shown or model._names.index(key) in shown}
    if as_json:
        how = {name: getattr(best, name) for name in ("method", "optimal", "log_score", "upper_bound")}
        print_json(how | {"assignment": states})
        return
    print_table(["variable", "state"], [[key, str(state)] for key, state in states.items()])
    proof = "optimal" if best.optimal else f"not proved optimal (upper bound {best.upper_bound:.10g})"
    click.echo(f"\n{best.method}, {proof}; log score = {best.log_score:.10g}")

"""``factorix map``."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import click

from ..errors import InvalidInput
from ..formats import load_graph
from ..graph import FactorGraph
from ..inference import most_probable
from . import _question as question
from ._tables import print_table


def _start_from(model: FactorGraph, path: Path) -> dict[Any, Any]:
    """Return the assignment in a file that ``--json`` wrote."""
    try:
        states = dict(json.loads(path.read_bytes())["assignment"])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InvalidInput(f'{path} must be JSON with an "assignment", as factorix map --json prints') from error
    return {question.variable(model, str(name)): state for name, state in states.items()}


@click.command("map", short_help="Print the most probable assignment.")
@click.argument("path", metavar="MODEL")
@question.evidence_options
@question.likelihood_option
@question.do_option
@click.option("-q", "--query", multiple=True, metavar="NAME", help="Report only this variable; may be repeated.")
@click.option("--over", multiple=True, metavar="NAME", help="Maximise over these only, and sum out the rest.")
@click.option(
    "--start",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Begin from the assignment in the output of an earlier --json.",
)
@question.method_options
@question.json_option
def command(path: str, query: list[str], over: list[str], start: Path | None, as_json: bool, **options: Any) -> None:
    """Print the most probable assignment of MODEL."""
    model = question.intervened(load_graph(path), options.pop("do"))
    shown = set(model._names.indices([question.variable(model, text) for text in query]))
    maximised = [question.variable(model, text) for text in over] or None
    evidence = question.evidence_from(model, options)
    options["likelihood"] = question.likelihood_from(model, options["likelihood"])
    first = _start_from(model, start) if start else None
    best = most_probable(model, evidence, over=maximised, start=first, progress=question.show_progress(), **options)
    states = {str(key): s for key, s in best.assignment.items() if not shown or model._names.index(key) in shown}
    if as_json:
        how = question.attributes(best, "method", "optimal", "log_score", "upper_bound")
        if len(best._core.read_scores()):
            how |= {
                "reads": best.reads.tolist(),
                "read_scores": [x if x > -math.inf else None for x in best.read_scores.tolist()],
            }
        question.print_json(how | {"assignment": states})
        return
    print_table(["variable", "state"], [[key, str(state)] for key, state in states.items()])
    proof = (
        "optimal" if best.optimal else f"not proved optimal (upper bound {best.upper_bound:.10g}, gap {best.gap:.3g})"
    )
    click.echo(f"\n{best.method}, {proof}; log score = {best.log_score:.10g}")

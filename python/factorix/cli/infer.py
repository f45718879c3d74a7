"""``factorix infer``."""

from __future__ import annotations

from typing import Any

import click

from ..errors import OutOfTime, TooLarge, Unsupported
from ..formats import load_graph
from ..inference import infer
from . import _question as question
from ._tables import bar, print_table


@click.command("infer", short_help="Print each variable's probabilities, given evidence.")
@click.argument("path", metavar="MODEL")
@question.evidence_options
@question.likelihood_option
@question.do_option
@click.option("-q", "--query", multiple=True, metavar="NAME", help="Report only this variable; may be repeated.")
@question.method_options
@question.json_option
def command(path: str, query: list[str], as_json: bool, **options: Any) -> None:
    """Print the marginals of MODEL and its log Z."""
    model = question.intervened(load_graph(path), options.pop("do"))
    names = model._names
    wanted = [names.key(names.index(question.variable(model, text))) for text in query]
    evidence = question.evidence_from(model, options)
    options["likelihood"] = question.likelihood_from(model, options["likelihood"])
    result = infer(model, evidence, query=wanted or None, progress=question.show_progress(), **options)
    marginals = {key: result.marginal(key).values for key in wanted} if wanted else result.marginals()
    try:
        log_z = result.log_z
    except (Unsupported, TooLarge, OutOfTime):  # a query may be within reach where the whole model is not
        log_z = None
    if as_json:
        how = question.attributes(result, "method", "exact", "converged", "iterations")
        how |= {} if result.exact else {"error": result.error}
        question.print_json(how | {"log_z": log_z, "marginals": {str(k): p.tolist() for k, p in marginals.items()}})
        return
    rows = [
        ["" if s else str(key), str(state), f"{p:.4f}" if p == 0 or p >= 1e-4 else f"{p:.2e}", bar(p)]
        for key, marginal in marginals.items()
        for s, (state, p) in enumerate(zip(model.states(key), marginal.tolist()))
    ]
    print_table(["variable", "state", "probability", ""], rows)
    summary = result._summary() + ("" if log_z is None else f"; log Z = {log_z:.10g}")
    if not result.exact and (bounds := result.log_z_bounds) != (-float("inf"), float("inf")):
        summary += f", certainly between {bounds[0]:.10g} and {bounds[1]:.10g}"
    click.echo(f"\n{summary}")

"""``factorix infer``."""

from __future__ import annotations

from typing import Any

import click

from ..errors import OutOfTime, TooLarge, Unsupported
from ..formats import load_graph
from ..inference import infer
from ._question import (
    evidence_from,
    evidence_options,
    intervened,
    json_option,
    likelihood_from,
    method_options,
    print_json,
    show_progress,
    variable,
    what_if_options,
)
from ._tables import bar, print_table


@click.command("infer")
@click.argument("path", metavar="MODEL")
@evidence_options
@what_if_options
@click.option("-q", "--query", multiple=True, metavar="NAME", help="Report only this variable; may be repeated.")
@method_options
@json_option
def command(
    path: str,
    observed: list[str],
    evidence_file: str | None,
    soft: list[str],
    do: list[str],
    query: list[str],
    as_json: bool,
    **options: Any,
) -> None:
    """Print the marginals of MODEL and its log Z."""
    model = intervened(load_graph(path), do)
    names = model._names
    wanted = [names.key(names.index(variable(model, text))) for text in query]
    evidence = evidence_from(model, observed, evidence_file)
    likelihood = likelihood_from(model, soft)
    result = infer(model, evidence, likelihood=likelihood, query=wanted or None, progress=show_progress(), **options)
    marginals = {key: result.marginal(key).values for key in wanted} if wanted else result.marginals()
    try:
        log_z = result.log_z
    except (Unsupported, TooLarge, OutOfTime):  # a query may be within reach where the whole model is not
        log_z = None
    if as_json:
        how = {name: getattr(result, name) for name in ("method", "exact", "converged", "iterations")}
        how |= {} if result.exact else {"error": result.error}
        print_json(how | {"log_z": log_z, "marginals": {str(key): p.tolist() for key, p in marginals.items()}})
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

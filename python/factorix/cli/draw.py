"""``factorix draw``."""

from __future__ import annotations

from typing import Any

import click

from ..formats import load_graph
from ..inference import infer
from ..pictures._draw import KINDS, draw
from ..pictures._picture import FORMATS
from ._question import evidence_from, evidence_options, method_options, show_progress


@click.command("draw")
@click.argument("path", metavar="MODEL")
@click.argument("target", metavar="[PICTURE]", required=False)
@click.option("-o", "--output", metavar="PICTURE", help="The same as the second argument.")
@click.option("--format", type=click.Choice(FORMATS), help="[default: PICTURE's suffix, or dot]")
@click.option("--kind", type=click.Choice(KINDS), help="[default: network for one, else factor_graph]")
@click.option("--posteriors/--no-posteriors", default=None, help="Show marginals as bars.  [default: given evidence]")
@evidence_options
@method_options
def command(
    path: str,
    target: str | None,
    output: str | None,
    format: str | None,
    kind: Any,
    posteriors: bool | None,
    observed: list[str],
    evidence_file: str | None,
    **options: Any,
) -> None:
    """Draw MODEL to PICTURE (.svg, .png, .pdf or .dot), or else to standard output."""
    if target and output:
        raise click.UsageError("give the picture's name once")
    model = load_graph(path)
    evidence = evidence_from(model, observed, evidence_file)
    if kind != "junction_tree" and (bool(evidence) if posteriors is None else posteriors):
        picture = draw(infer(model, evidence, progress=show_progress(), **options), kind=kind)
    else:
        picture = draw(model, kind=kind, evidence=evidence, posteriors=bool(posteriors))
    if name := target or output:
        picture.save(name, format=format)
    else:
        click.echo(picture.to_bytes(format or "dot"), nl=False)

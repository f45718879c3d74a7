"""``factorix draw``."""

from __future__ import annotations

from typing import Any

import click

from ..formats import load
from ..inference import infer
from ..pictures._draw import DIRECTIONS, KINDS, _scene_of, draw
from ..pictures._picture import FORMATS
from . import _question as question


@click.command("draw", short_help="Draw a picture of a model, or a page to click.")
@click.argument("path", metavar="MODEL")
@click.argument("target", metavar="[PICTURE]", required=False)
@click.option("-o", "--output", metavar="PICTURE", help="The same as the second argument.")
@click.option("--format", type=click.Choice(FORMATS), help="[default: PICTURE's suffix, or dot]")
@click.option("--kind", type=click.Choice(KINDS), help="[default: network for one, else factor_graph]")
@click.option("--posteriors/--no-posteriors", default=None, help="Show marginals as bars.  [default: given evidence]")
@click.option("--around", multiple=True, metavar="NAME", help="Draw only the part near a variable; may be repeated.")
@click.option("--depth", type=int, default=1, show_default=True, help="How many arcs away --around reaches.")
@click.option("--strength", is_flag=True, help="Make each arc as wide as the mutual information of its ends.")
@click.option("--direction", type=click.Choice(DIRECTIONS), help="[default: whichever fits a page better]")
@click.option("--size", type=(float, float), metavar="WIDTH HEIGHT", help="The page to fit, in inches.")
@click.option("--positions/--no-positions", default=None, help="Keep the file's layout.  [default: if it has one]")
@question.likelihood_option
@question.evidence_options
@question.method_options
def command(
    path: str,
    target: str | None,
    output: str | None,
    format: str | None,
    kind: Any,
    posteriors: bool | None,
    **options: Any,
) -> None:
    """Draw MODEL to PICTURE (.svg, .png, .pdf, .dot, or .html for an interactive page), or to standard output."""
    if target and output:
        raise click.UsageError("give the picture's name once")
    subject = load(path)
    model = _scene_of(subject).model
    looks = {name: options.pop(name) for name in ("depth", "strength", "direction", "size", "positions")}
    looks |= {"kind": kind, "around": [question.variable(model, name) for name in options.pop("around")] or None}
    evidence = question.evidence_from(model, options)
    likelihood = question.likelihood_from(model, options.pop("likelihood")) or None
    posteriors = kind != "junction_tree" and (bool(evidence or likelihood) if posteriors is None else posteriors)
    if posteriors and subject is model:
        result = infer(model, evidence, likelihood=likelihood, progress=question.show_progress(), **options)
        picture = draw(result, **looks)
    else:
        picture = draw(subject, evidence=evidence, likelihood=likelihood, posteriors=posteriors, **looks)
    if name := target or output:
        picture.save(name, format=format)
    else:
        click.echo(picture.to_bytes(format or "dot"), nl=False)

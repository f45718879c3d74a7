"""``factorix explain``."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import click

from ..analysis.explanation import explain
from ..analysis.information import arc_information, value_of_information
from ..analysis.inquiry import Target
from ..analysis.numeric import ends_of, moments
from ..analysis.parameters import sensitivity
from ..analysis.report import Report
from ..errors import InvalidInput, Unsupported
from ..formats import load_graph
from ..graph import FactorGraph
from . import _question as question
from ._tables import print_table


def _target(model: FactorGraph, text: str) -> tuple[Hashable, Target]:
    """Return the variable in ``NAME`` or ``NAME=STATE``, and the target."""
    names = model._names
    if question.variable(model, text) in model or "=" not in text:
        key = names.key(names.index(question.variable(model, text)))
        return key, key
    i, state = question.setting(model, text, "-q needs NAME or NAME=STATE")
    return names.key(i), {names.key(i): state}


def _costs(model: FactorGraph, items: list[str]) -> dict[Hashable, float] | None:
    usage = "--costs needs NAME=NUMBER"
    given = question.settings_from(model, items, usage)
    try:
        return {key: float(text) for key, text in given.items()} or None
    except ValueError as error:
        raise InvalidInput(f"{usage}: {error}") from None


def _as_json(report: Report, top: int) -> dict[str, Any]:
    facts = "target", "prior", "posterior", "scale", "conflict", "method", "exact", "converged"
    columns = report._columns(top)
    rows = [
        {name: None if cell == math.inf else cell for name, cell in zip(columns, row)} for row in zip(*columns.values())
    ]
    return {name: getattr(report, name) for name in facts if hasattr(report, name)} | {"rows": rows}


@click.command("explain", short_help="Explain a posterior, and rank the next tests.")
@click.argument("path", metavar="MODEL")
@click.option("-q", "--query", metavar="NAME[=STATE]", help="The target.  [default state: the likeliest]")
@question.evidence_options
@question.likelihood_option
@question.do_option
@click.option("--costs", multiple=True, metavar="NAME=NUMBER", help="What a test costs; repeat it for each to rank.")
@click.option("--change", type=float, help="Move each parameter by this fraction, such as 0.1.  [default: from 0 to 1]")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="Most rows in each ranking.")
@question.method_options
@question.json_option
def command(
    path: str, query: str | None, costs: list[str], change: float | None, top: int, as_json: bool, **options: Any
) -> None:
    """Print why a target's posterior is what it is, what to observe next, and which parameters it rests on.

    With no target, print the mutual information along each arc of MODEL.
    """
    model = question.intervened(load_graph(path), options.pop("do"))
    evidence = question.evidence_from(model, options)
    options["likelihood"] = question.likelihood_from(model, options["likelihood"])
    options["progress"] = question.show_progress()
    reports: dict[str, Report] = {}
    if query is None:
        if costs or change is not None or not model._core.is_network:
            raise InvalidInput("name a target with -q NAME or -q NAME=STATE")
        reports["arcs"] = arc_information(model, evidence, **options)
    else:
        key, target = _target(model, query)
        priced = _costs(model, costs)
        if options["time_limit"] is not None:
            options["time_limit"] /= 4  # for each of the analyses
        reports["findings"] = why = explain(model, target, evidence, **options)
        ends = [] if isinstance(model._names.states(model._names.index(key)), range) else ends_of(model.states(key))
        if ends and all(math.isfinite(high - low) for low, high in ends):
            reports["moments"] = moments(model, key, evidence, **options)
        reports["tests"] = value_of_information(model, target, evidence, costs=priced, **options)
        try:
            if model._core.is_network:
                reports["parameters"] = sensitivity(model, why.target, evidence, change=change, **options)
        except Unsupported as error:
            click.echo(f"Warning: no sensitivity analysis: {error}", err=True)
    lengths = {name: max(report._length(), 1) if name == "findings" else top for name, report in reports.items()}
    if as_json:
        question.print_json({name: _as_json(each, lengths[name]) for name, each in reports.items()})
        return
    for k, (name, report) in enumerate(reports.items()):
        caption = report._caption()
        click.echo("\n" * bool(k) + (caption if caption.isprintable() else repr(caption)))
        header, rows = report._cells(lengths[name])
        if rows:
            print_table(header, rows)

"""``factorix uai``."""

from __future__ import annotations

import math
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import click

from ..errors import ImpossibleEvidence, InvalidInput
from ..formats import load_evidence_cases, load_graph, load_query
from ..graph import FactorGraph
from ..inference import infer, most_probable
from ..paths import printable, read_bytes
from ._question import method_options, show_progress
from ._tables import write_out


def _beside(path: str, suffix: str) -> str | None:
    """Return the competition's file of this kind for a model, if it is there."""
    stem = path[: -len(".gz")] if path.lower().endswith(".gz") else path
    found = [name for name in (stem + suffix, f"{stem}{suffix}.gz") if Path(name).expanduser().is_file()]
    if len(found) > 1 and read_bytes(found[0]).split() != read_bytes(found[1]).split():
        option = "--evidence" if suffix == ".evid" else "--query"
        raise InvalidInput(f"{found[0]} and {found[1]} differ; choose one with {option}")
    return found[0] if found else None


def _described(path: str | None, cases: list[Any]) -> str:
    if path is None:
        return "no evidence"
    amount = f"{len(cases)} cases" if len(cases) > 1 else f"{len(cases[0])} observed"
    return f"evidence from {printable(path)} ({amount})"


def _solve(task: str, model: FactorGraph, evidence: Any, query: list[Hashable], options: dict[str, Any]) -> list[Any]:
    """Return the numbers of one solution line."""
    if task == "PR":
        try:
            return [infer(model, evidence, query=[], **options).log_z / math.log(10)]
        except ImpossibleEvidence:
            return [-math.inf]
    if task == "MAR":
        marginals = infer(model, evidence, **options).marginals().values()
        return [len(model.vars), *(number for p in marginals for number in (len(p), *p.tolist()))]
    states = most_probable(model, evidence, over=query if task == "MMAP" else None, **options).to_numpy().tolist()
    if task == "MMAP":
        return [len(query), *(number for i in model._names.indices(query) for number in (i, states[i]))]
    return [len(states), *states]


@click.command("uai", short_help="Solve a task of the UAI competition.")
@click.argument("path", metavar="MODEL")
@click.argument("task", type=click.Choice(["PR", "MAR", "MAP", "MPE", "MMAP"], case_sensitive=False))
@click.option(
    "--evidence", "evidence_file", metavar="FILE", help="By default MODEL.evid or MODEL.evid.gz, if there is one."
)
@click.option("--query", "query_file", metavar="FILE", help="The variables of MMAP; by default MODEL.query.")
@click.option("-o", "--output", metavar="FILE", help="Write the result here instead of printing it.")
@method_options
def command(
    path: str, task: str, evidence_file: str | None, query_file: str | None, output: str | None, **options: Any
) -> None:
    """Solve a task of the UAI competition on MODEL, and write its result file.

    PR is the logarithm of Z to base 10. MAP and MPE are two names for one task. Several cases of evidence give their
    number, and then a line for each; a time limit applies to each.
    """
    model = load_graph(path)
    evidence_file = evidence_file or _beside(path, ".evid")
    cases = load_evidence_cases(evidence_file, model) if evidence_file else [{}]
    click.echo(f"Using {_described(evidence_file, cases)}.", err=True)
    query = []
    if task == "MMAP":
        query_file = query_file or _beside(path, ".query")
        if query_file is None:
            raise InvalidInput("MMAP needs its variables: give --query FILE")
        query = load_query(query_file, model)
    options["progress"] = show_progress()
    lines = [task] if len(cases) == 1 else [task, str(len(cases))]
    lines += [" ".join(map(repr, _solve(task, model, evidence, query, options))) for evidence in cases]
    write_out(None if output == "-" else output, [f"{line}\n".encode() for line in lines])

"""The arguments that every command which puts a question to a model shares."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import click

from ..errors import InvalidInput
from ..formats import load_evidence
from ..graph import FactorGraph

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def stacked(*decorators: Decorator) -> Decorator:
    """Return one decorator that applies all of these, as if they were written in this order."""

    def apply(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


evidence_options = stacked(
    click.option("-e", "observed", multiple=True, metavar="NAME=STATE", help="Observe a variable; may be repeated."),
    click.option("--evidence", "evidence_file", metavar="FILE", help="Read evidence from a file, such as a UAI .evid."),
)
run_options = stacked(
    click.option("--aliases", metavar="FILE", help="One of libDAI's alias files."),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Stop with the best answer so far."),
    click.option("--memory-limit", metavar="SIZE", help="Such as 2GB."),
    click.option("--threads", type=int, help="Most threads to use."),
    click.option("--seed", type=int, help="Seeds every random choice."),
)
method_options = stacked(
    click.option("--method", default="auto", show_default=True, help="A method and its options: 'bp[damping=0.2]'."),
    run_options,
)
json_option = stacked(click.option("--json", "as_json", is_flag=True, help="Print JSON, in full precision."))


def variable(model: FactorGraph, text: str) -> Hashable:
    """Return the variable that was typed as its name, or else as its label."""
    return int(text) if text not in model and text.isdecimal() and text.isascii() else text


def evidence_from(model: FactorGraph, observed: Iterable[str], evidence_file: str | None) -> dict[Any, Any]:
    """Return the evidence that `evidence_options` gave."""
    names = model._names
    pairs = names.observed(load_evidence(evidence_file, model)) if evidence_file else []
    for item in observed:
        splits = [(item[:at].strip(), item[at + 1 :].strip()) for at, sign in enumerate(item) if sign == "="]
        if not splits:
            raise InvalidInput(f"-e needs NAME=STATE, not {item!r}")
        # A name or a state may itself hold an equals sign, as in >=7.5.
        name, state = next((split for split in splits if variable(model, split[0]) in model), splits[0])
        pairs.append((i := names.index(variable(model, name)), names.state(i, state)))
    states: dict[int, int] = {}
    for i, number in pairs:
        if states.setdefault(i, number) != number:
            raise InvalidInput(f"{names.key(i)!r} is observed in two different states")
    return {names.key(i): names.states(i)[number] for i, number in states.items()}


def show_progress() -> bool:
    """Return whether someone is watching stderr."""
    return sys.stderr.isatty()


def print_json(answer: dict[str, Any]) -> None:
    """Print strict JSON, in which an infinite bound is null."""
    click.echo(json.dumps({k: None if isinstance(v, float) and math.isinf(v) else v for k, v in answer.items()}))

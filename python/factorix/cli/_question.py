"""The arguments that every command which puts a question to a model shares."""

from __future__ import annotations

import json
import math
import re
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
likelihood_option = click.option(
    "-l",
    "--likelihood",
    multiple=True,
    metavar="NAME=W1,W2,...",
    help="Soft evidence: a weight for each state, in order or as STATE:W; may be repeated.",
)
do_option = click.option(
    "--do", multiple=True, metavar="NAME=STATE", help="Set a variable from outside; may be repeated."
)
limit_options = stacked(
    click.option("--time-limit", type=float, metavar="SECONDS", help="Stop with the best answer so far."),
    click.option("--memory-limit", metavar="SIZE", help="Such as 2GB."),
    click.option("--threads", type=int, help="Most threads to use."),
    click.option("--seed", type=int, help="Seeds every random choice."),
)
run_options = stacked(click.option("--aliases", metavar="FILE", help="One of libDAI's alias files."), limit_options)
method_options = stacked(
    click.option("--method", default="auto", show_default=True, help="A method and its options: 'bp[damping=0.2]'."),
    run_options,
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, in full precision.")


def variable(model: FactorGraph, text: str) -> Hashable:
    """Return the variable that was typed as its name, or else as its label."""
    return int(text) if text not in model and text.isdecimal() and text.isascii() else text


def setting(model: FactorGraph, item: str, usage: str) -> tuple[int, str]:
    """Return the index of the variable in ``NAME=TEXT``, and the text."""
    splits = [(item[:at].strip(), item[at + 1 :].strip()) for at, sign in enumerate(item) if sign == "="]
    if not splits:
        raise InvalidInput(f"{usage}, not {item!r}")
    # A name or a state may itself hold an equals sign, as in >=7.5.
    name, text = next((split for split in splits if variable(model, split[0]) in model), splits[0])
    return model._names.index(variable(model, name)), text


def settings_from(model: FactorGraph, items: Iterable[str], usage: str) -> dict[Hashable, str]:
    """Return the text that a repeated option gave for each variable."""
    found: dict[Hashable, str] = {}
    for item in items:
        i, text = setting(model, item, usage)
        if found.setdefault(key := model._names.key(i), text) != text:
            raise InvalidInput(f"{usage} only once for {key!r}")
    return found


def likelihood_from(model: FactorGraph, items: Iterable[str]) -> dict[Hashable, Any]:
    """Return the soft evidence that `--likelihood` gave: weights in the states' order, or each after its state."""
    usage = "--likelihood needs NAME=W1,W2,... or NAME=STATE:W,..."
    found: dict[Hashable, Any] = {}
    for key, text in settings_from(model, items, usage).items():
        by_state = re.findall(r"\s*(.+?)\s*:([^:,]*)(?:,|$)", text)  # a state may itself hold a comma or a colon
        try:
            weights = [float(weight) for _, weight in by_state] or [float(weight) for weight in text.split(",")]
            if by_state and not re.search(r":[^:,]*$", text):
                raise ValueError
        except ValueError:
            raise InvalidInput(f"{usage}, not {text!r} for {key!r}") from None
        found[key] = dict(zip((state for state, _ in by_state), weights)) or weights
        if len(found[key]) < len(weights):
            raise InvalidInput(f"--likelihood lists a state of {key!r} twice")
    return found


def intervened(model: FactorGraph, items: Iterable[str]) -> FactorGraph:
    """Return the model after the interventions that `--do` gave."""
    interventions = settings_from(model, items, "--do needs NAME=STATE")
    if interventions and not hasattr(model, "do"):
        raise InvalidInput("--do needs a Bayesian network; this model has no arcs to say what causes what")
    return getattr(model, "do")(interventions) if interventions else model  # noqa: B009


def evidence_from(model: FactorGraph, options: dict[str, Any]) -> dict[Any, Any]:
    """Return the evidence that `evidence_options` gave, and take those out of `options`."""
    names, evidence_file = model._names, options.pop("evidence_file")
    pairs = names.observed(load_evidence(evidence_file, model)) if evidence_file else []
    for item in options.pop("observed"):
        i, state = setting(model, item, "-e needs NAME=STATE")
        pairs.append((i, names.state(i, state)))
    states: dict[int, int] = {}
    for i, number in pairs:
        if states.setdefault(i, number) != number:
            raise InvalidInput(f"{names.key(i)!r} is observed in two different states")
    return {names.key(i): names.states(i)[number] for i, number in states.items()}


def attributes(answer: object, *names: str) -> dict[str, Any]:
    """Return some attributes of an answer by name, for `print_json`."""
    return {name: getattr(answer, name) for name in names}


def show_progress() -> bool:
    """Return whether someone is watching stderr."""
    return sys.stderr.isatty()


def print_json(answer: dict[str, Any]) -> None:
    """Print strict JSON, in which an infinite bound is null."""
    finite = {k: None if isinstance(v, float) and math.isinf(v) else v for k, v in answer.items()}
    click.echo(json.dumps(finite, default=str))

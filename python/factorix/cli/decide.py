"""``factorix decide``: the options of an influence diagram, and their utilities."""

from __future__ import annotations

import itertools
from typing import Any

import click

from ..analysis.information import value_of_information
from ..decisions import InfluenceDiagram, Plan, decide
from ..errors import InvalidInput
from ..formats import load
from . import _question as question
from ._tables import print_table

_MOST_RULES = 40  # about what a terminal shows


def _as_json(plan: Plan) -> dict[str, Any]:
    decisions: dict[Any, dict[str, Any]] = {}
    for key, option, utility, probability in plan._rows():
        entry = decisions.setdefault(key, {"decision": key, "options": []})
        entry["options"].append({"option": option, "utility": utility, "probability": probability})
    for key, entry in decisions.items():
        entry["observations"] = plan.policy(key).names[:-1]
        entry["policy"] = [{"when": states, "take": option} for states, option in plan.rules(key).items()]
    facts = question.attributes(plan, "expected_utility", "optimal", "exact", "method")
    return facts | {"decisions": list(decisions.values())}


def _print(plan: Plan) -> None:
    click.echo(f"Plan with {plan._summary()}")
    if rows := [[str(d), str(option), f"{u:.6g}", f"{p:.4g}"] for d, option, u, p in plan._rows()]:
        click.echo()
        print_table(["decision", "option", "utility", "probability"], rows)
    for key in plan.decisions:
        if len(rules := plan.rules(key)) > 1:
            click.echo()
            header = [*(f"if {name}" for name in plan.policy(key).names[:-1]), f"then {key}"]
            shown = itertools.islice(rules.items(), _MOST_RULES)
            print_table(header, [[*map(str, states), str(option)] for states, option in shown])
            if len(rules) > _MOST_RULES:
                click.echo(f"... and {len(rules) - _MOST_RULES:,} more rules, which --json lists")


@click.command("decide", short_help="Find the best decisions in an influence diagram.")
@click.argument("path", metavar="DIAGRAM")
@question.evidence_options
@question.likelihood_option
@click.option("--order", multiple=True, metavar="DECISION", help="The next decision in order; repeat it for each.")
@click.option(
    "--no-forgetting/--forgetting", default=True, help="With --forgetting, a decision knows only its parents."
)
@click.option("--information", is_flag=True, help="Also print what it is worth to observe each chance node.")
@question.limit_options
@question.json_option
def command(path: str, order: list[str], information: bool, as_json: bool, **options: Any) -> None:
    """Print each option of an influence diagram with its expected utility, and the best policies.

    An option's utility is that of taking it whatever else is seen. Its probability is how often the best plan takes it.
    """
    diagram = load(path)
    if not isinstance(diagram, InfluenceDiagram):
        raise InvalidInput(f"{path} has no decision or utility node; `factorix infer` gives posteriors")
    evidence = question.evidence_from(diagram._network, options)
    options = {name: value for name, value in options.items() if value is not None}
    options["order"] = [question.variable(diagram._network, d) for d in order] or None
    options["likelihood"] = question.likelihood_from(diagram._network, options["likelihood"]) or None
    plan = decide(diagram, evidence, **options)
    gains = value_of_information(diagram, None, evidence, **options) if information else None
    if as_json:
        more = {} if gains is None else {"information": [{"variable": k, "value": v} for k, v in gains.items()]}
        question.print_json(_as_json(plan) | more)
        return
    _print(plan)
    if gains:
        click.echo(f"\nGain in expected utility{'' if gains.exact else ' (NOT proved)'}")
        print_table(*gains._cells(len(gains)))

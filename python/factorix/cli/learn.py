"""``factorix learn``."""

from __future__ import annotations

from typing import Any

import click
import numpy as np

from ..classifiers import NetworkClassifier
from ..data import Table
from ..errors import InvalidInput
from ..formats import save
from ..learning import learn_structure
from ..learning.rows import split_cases
from ..learning.variables import variables_in
from ._data import output_option, run_options, table_file, table_options
from ._question import json_option, print_json, show_progress
from ._tables import print_table


@click.command("learn")
@click.argument("data")
@output_option
@table_options
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave out a column; may be repeated.")
@click.option("--states", multiple=True, metavar="COLUMN=A,B,...", help="A column's states, in order; may be repeated.")
@click.option("--bins", multiple=True, metavar="[COLUMN=]N", help="Bin this column, or all columns of measurements.")
@click.option("--max-states", type=int, help="Take columns of up to this many values as states.")
@click.option("--method", type=click.Choice(["tabu", "hill-climbing", "chow-liu", "tan", "pc"]), default="tabu")
@click.option("--score", type=click.Choice(["bic", "aic", "bdeu", "k2"]), default="bic")
@click.option("--max-parents", type=int, help="Most parents of any variable.")
@click.option("--require", nargs=2, multiple=True, metavar="PARENT CHILD", help="An arc that must be there.")
@click.option("--forbid", nargs=2, multiple=True, metavar="PARENT CHILD", help="An arc that must not.")
@click.option("--restarts", type=int, help="How often to disturb the best graph and climb again.")
@click.option("--test", type=click.Choice(["g2", "chi2"]), help="PC's test of independence.")
@click.option("--alpha", type=float, help="PC's level of significance.")
@click.option("--prior", type=float, metavar="COUNT", help="A pseudo-count for every entry.  [default: BDeu's]")
@click.option("--target", metavar="COLUMN", help="The class, for tan and for the accuracy.")
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Keep back this share of the rows, and report how often their target is predicted.",
)
@run_options
@json_option
def command(
    data: str,
    output: str | None,
    drop: list[str],
    require: list[tuple[str, str]],
    forbid: list[tuple[str, str]],
    target: str | None,
    holdout: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Learn a Bayesian network from DATA, a CSV, TSV, ARFF or Parquet file.

    Columns without a header are called 0, 1, ...
    """
    table, weights = split_cases(table_file(data, options).read().drop(drop), options.pop("weights"))
    key = None if target is None else table.key(target)
    if holdout and key is None:
        raise InvalidInput("--holdout needs --target, the column to predict")
    if key is not None and not holdout and options["method"] != "tan":
        raise InvalidInput("--target is for --holdout or --method tan")
    declared, bins = _states(options.pop("states"), table), _bins(options.pop("bins"), table)
    variables = variables_in(table, None, declared, bins, options.pop("max_states"))
    held = _held_out(len(table), holdout, options["seed"])
    network = learn_structure(
        table.take(~held),
        required=[(table.key(a), table.key(b)) for a, b in require],
        forbidden=[(table.key(a), table.key(b)) for a, b in forbid],
        target=key if options["method"] == "tan" else None,
        weights=None if weights is None else weights[~held],
        states={name: variables.states(name) for name in table.columns},
        progress=show_progress(),
        **options,
    )
    if output:
        save(network, output)
    accuracy = None
    if holdout:
        rows = table.take(held)
        rows.positional = False
        accuracy = NetworkClassifier(network, key).score(rows, sample_weight=None if weights is None else weights[held])
    names, learnt_from = network._names.keys, int((~held).sum())
    if as_json:
        states = {str(name): network.states(name) for name in names}
        spelt = {name: [s if isinstance(s, int) else str(s) for s in each] for name, each in states.items()}
        edges = [[str(a), str(b)] for a, b in network.edges]
        print_json({"rows": learnt_from, "states": spelt, "edges": edges, "accuracy": accuracy})
        return
    lines = [[str(v), str(len(network.states(v))), ", ".join(map(str, network.parents(v)))] for v in names]
    print_table(["variable", "states", "parents"], lines)
    click.echo(f"\n{len(network.edges)} arcs from {learnt_from} rows" + (f"; saved to {output}" if output else ""))
    if accuracy is not None:
        click.echo(f"Accuracy on {held.sum()} held-out rows: {accuracy:.4f}")


def _held_out(rows: int, share: float | None, seed: int | None) -> Any:
    if not share:
        return np.zeros(rows, bool)
    return np.random.default_rng(abs(seed or 0)).permutation(rows) < max(1, round(share * rows))


def _states(texts: list[str], table: Table) -> dict[Any, list[str]]:
    states = {}
    for text in texts:
        name, _, listed = text.partition("=")
        if not listed:
            raise InvalidInput(f"--states needs COLUMN=A,B,..., not {text!r}")
        states[table.key(name)] = [state.strip() for state in listed.split(",")]
    return states


def _bins(texts: list[str], table: Table) -> dict[Any, int] | None:
    """Return the bins by column; those for all columns of measurements are under the key ``...``."""
    bins = {}
    for text in texts:
        name, _, count = text.rpartition("=")
        if not (count.isascii() and count.isdecimal()):
            raise InvalidInput(f"--bins needs a number, or COLUMN=NUMBER, not {text!r}")
        bins[table.key(name) if name else ...] = int(count)
    return bins or None

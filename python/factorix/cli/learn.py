"""``factorix learn``."""

from __future__ import annotations

from typing import Any

import click
import numpy as np

from ..arguments import Floats
from ..data import Table, encode
from ..data.states import StateRules
from ..engines import Engine
from ..errors import InvalidInput
from ..formats import save
from ..graph import FactorGraph
from ..learning import learn_structure
from ..learning.rows import Source, split_cases
from ..learning.variables import variables_in
from ._data import output_option, run_options, table_file, table_options
from ._question import json_option, print_json, show_progress
from ._tables import print_table

_SHOWN_STATES = 20  # about two lines


@click.command("learn")
@click.argument("data")
@output_option
@table_options
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave out a column; may be repeated.")
@click.option("--states", multiple=True, metavar="COLUMN=A,B,...", help="A column's states, in order; may be repeated.")
@click.option(
    "--bins",
    multiple=True,
    metavar="[COLUMN=]HOW",
    help="Bin this column, or all measurements: N bins of equal counts, width:N, kmeans:N, mdl or cuts A,B,...",
)
@click.option("--max-states", type=int, help="Take columns of up to this many values as states.")
@click.option("--method", type=click.Choice(["tabu", "hill-climbing", "chow-liu", "tan", "pc"]), default="tabu")
@click.option("--score", type=click.Choice(["bic", "aic", "bdeu", "k2"]), default="bic")
@click.option("--max-parents", type=int, help="Most parents of any variable.")
@click.option(
    "--required", "--require", nargs=2, multiple=True, metavar="PARENT CHILD", help="An arc that must be there."
)
@click.option("--forbidden", "--forbid", nargs=2, multiple=True, metavar="PARENT CHILD", help="An arc that must not.")
@click.option("--restarts", type=int, help="How often to disturb the best graph and climb again.")
@click.option("--test", type=click.Choice(["g2", "chi2"]), help="PC's test of independence.")
@click.option("--alpha", type=float, help="PC's level of significance.")
@click.option("--prior", type=float, metavar="COUNT", help="A pseudo-count for every entry.  [default: BDeu's]")
@click.option("--equivalent-sample-size", type=float, metavar="SIZE", help="The weight of BDeu's prior.  [default: 1]")
@click.option("--target", metavar="COLUMN", help="The class, for tan, for MDL bins and for the accuracy.")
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
    required: list[tuple[str, str]],
    forbidden: list[tuple[str, str]],
    target: str | None,
    holdout: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Learn a Bayesian network from DATA, a text file, a workbook, or an ARFF or Parquet file.

    It prints what it read, and the arcs. Columns without a header are called 0, 1, ...
    """
    table, weights = split_cases(table_file(data, options).read().drop(drop), options.pop("weights"))
    key = None if target is None else table.key(target)
    if holdout and key is None:
        raise InvalidInput("--holdout needs --target, the column to predict")
    declared, bins = _states(options.pop("states"), table), _bins(options.pop("bins"), table)
    if key is not None and not holdout and options["method"] != "tan" and "mdl" not in (bins or {}).values():
        raise InvalidInput("--target is for --holdout, --method tan or --bins mdl")
    held = _held_out(len(table), holdout, options["seed"])
    # The held-out rows may bring states, but play no part in choosing the bins.
    source = Source(table, ~held * (1.0 if weights is None else weights) if holdout else weights)
    variables = variables_in(source, StateRules(declared, bins, options.pop("max_states"), key))
    network = learn_structure(
        table.take(~held) if holdout else table,
        required=[(table.key(a), table.key(b)) for a, b in required],
        forbidden=[(table.key(a), table.key(b)) for a, b in forbidden],
        target=key if options["method"] == "tan" else None,
        weights=None if weights is None else weights[~held],
        states={name: variables.states(name) for name in table.columns},
        progress=show_progress(),
        **options,
    )
    if output:
        save(network, output)
    accuracy = (
        _accuracy(network, table.take(held), key, None if weights is None else weights[held]) if holdout else None
    )
    names, learnt_from = network._names.keys, int((~held).sum())
    gaps = [int((cells < 0).sum()) for cells in encode(table, network._names).columns]
    if as_json:
        states = {str(name): network.states(name) for name in names}
        spelt = {name: [s if isinstance(s, int) else str(s) for s in each] for name, each in states.items()}
        edges, missing = [[str(a), str(b)] for a, b in network.edges], dict(zip(states, gaps))
        print_json({"rows": learnt_from, "missing": missing, "states": spelt, "edges": edges, "accuracy": accuracy})
        return
    click.echo(f"Read {len(table)} rows of {len(names)} columns, with {sum(gaps)} missing cells\n")
    lines = [[str(v), str(gap), _joined(network.states(v))] for v, gap in zip(names, gaps)]
    print_table(["column", "missing", "states"], lines)
    click.echo()
    print_table(["variable", "parents"], [[str(v), ", ".join(map(str, network.parents(v)))] for v in names])
    click.echo(f"\n{len(network.edges)} arcs from {learnt_from} rows" + (f"; saved to {output}" if output else ""))
    if accuracy is not None:
        click.echo(f"Accuracy on {held.sum()} held-out rows: {accuracy:.4f}")


def _joined(states: list[Any]) -> str:
    return ", ".join(map(str, states[:_SHOWN_STATES])) + (f", ... ({len(states)})" if states[_SHOWN_STATES:] else "")


def _accuracy(network: FactorGraph, rows: Table, target: Any, weights: Floats | None) -> float:
    """Return the share of the rows with a class for which it is the likeliest."""
    cases = encode(rows, network._names)
    at = cases.variables.index(network._names.index(target))
    truth, cases.columns[at] = cases.columns[at], np.full(len(rows), -1, np.int32)
    likeliest = Engine(network).infer_batch(cases, query=[target]).marginal(target).argmax(axis=1)
    counted = (truth >= 0) * (1.0 if weights is None else weights)
    if not counted.any():
        raise InvalidInput("no held-out row has a class to compare with")
    return float(np.average(likeliest == truth, weights=counted))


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


def _bins(texts: list[str], table: Table) -> dict[Any, Any] | None:
    """Return the bins by column; those for all columns of measurements are under the key ``...``."""
    bins = {}
    for text in texts:
        name, _, how = text.rpartition("=")
        bins[table.key(name) if name else ...] = how.strip(",").split(",") if "," in how else how.strip()
    return bins or None

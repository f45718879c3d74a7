"""``factorix fit``."""

from __future__ import annotations

from typing import Any

import click

from ..errors import InvalidInput, Unsupported
from ..formats import load, save
from ..graph import FactorGraph
from ..learning import fit
from ..learning.sequences import SequenceModel
from ._data import output_option, table_file, table_options, weights_option
from ._question import attributes, json_option, limit_options, print_json, show_progress, variable
from ._tables import print_table


@click.command("fit", short_help="Fit a model's tables to a table of data.")
@click.argument("path", metavar="MODEL")
@click.argument("data")
@output_option
@table_options
@weights_option
@click.option("--lengths", metavar="COLUMN", help="Says which sequence each row is of, for a model of sequences.")
@click.option("--prior", type=float, metavar="COUNT", help="A pseudo-count for every entry.")
@click.option("--equivalent-sample-size", "--bdeu", type=float, metavar="SIZE", help="The weight of BDeu's prior.")
@click.option("--experience", type=float, metavar="CASES", help="How many cases each row of MODEL's tables is worth.")
@click.option("--fixed", multiple=True, metavar="TABLE", help="Leave this variable's table (or this factor) as it is.")
@click.option("--tied", "--tie", multiple=True, metavar="TABLE,TABLE...", help="Keep these tables equal.")
@click.option("--em", metavar="FILE", help="One of libDAI's .em files, to be run as libDAI does.")
@click.option("--method", default="auto", show_default=True, help="The engine of the E-step.")
@click.option("--max-iter", type=int, help="Most iterations.")
@click.option("--tol", type=float, help="Stop at this relative change.")
@click.option("--restarts", type=int, help="Further starts of EM, from random tables.")
@click.option("--start", type=click.Choice(["auto", "given", "random"]), help="The tables that EM starts from.")
@click.option("--objective", type=click.Choice(["likelihood", "pseudo"]), help="For a Markov network.")
@click.option("--l2", type=float, help="The penalty on a Markov network's weights.")
@limit_options
@json_option
def command(
    path: str, data: str, output: str | None, fixed: list[str], tied: list[str], as_json: bool, **options: Any
) -> None:
    """Fit the tables of MODEL to the rows of DATA, a text, ARFF, .tab or Parquet file of any size, or a workbook."""
    model = load(path, allow_incomplete=True)
    if not isinstance(model, FactorGraph | SequenceModel):
        raise InvalidInput(f"{path} holds a {type(model).__name__}, which this command cannot fit")
    file = table_file(data, options)
    groups = [_tables(model, group.split(",")) for group in tied]
    found = fit(model, file, fixed=_tables(model, fixed), tied=groups, progress=show_progress(), **options)
    if output:
        save(found.model, output)
    try:
        trace = found.log_likelihood.tolist()
    except Unsupported:
        trace = []
    if as_json:
        how = attributes(found, "method", "exact", "converged", "iterations", "rows")
        print_json(how | attributes(found, "table_rows", "unseen_rows", "new_zeros") | {"log_likelihood": trace})
        return
    print_table(["iteration", "log likelihood"], [[str(k), f"{value:.10g}"] for k, value in enumerate(trace, 1)])
    click.echo(f"\n{repr(found).strip('<>')}")
    click.echo(f"Saved to {output}" if output else "Not saved: give -o FILE to keep the model")


def _tables(model: Any, texts: list[str]) -> list[Any]:
    return [variable(model, text.strip()) if isinstance(model, FactorGraph) else text.strip() for text in texts]

"""``factorix learn``."""

from __future__ import annotations

from typing import Any

import click

from ..analysis.strength import ArcStrength, arc_strength
from ..analysis.validation import Validation, cross_validate
from ..data import Table, encode
from ..errors import InvalidInput
from ..formats import load_graph, save
from ..learning import learn_structure
from ..learning.comparing import require_network
from ..learning.rows import split_cases
from ..models import BayesianNetwork
from ._data import output_option, table_file, table_options, weights_option
from ._question import attributes, json_option, limit_options, print_json, show_progress
from ._tables import print_table

_SHOWN_STATES = 20  # about two lines


@click.command("learn", short_help="Learn a Bayesian network from a table of data.")
@click.argument("data")
@output_option
@table_options
@weights_option
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave out a column; may be repeated.")
@click.option("--states", multiple=True, metavar="COLUMN=A,B,...", help="A column's states, in order; may be repeated.")
@click.option(
    "--bins",
    multiple=True,
    metavar="[COLUMN=]HOW",
    help="Bin this column, or all measurements: N bins of equal counts, width:N, kmeans:N, mdl or cuts:A,B,...",
)
@click.option("--max-states", type=int, help="Take columns of up to this many values as states.")
@click.option(
    "--method",
    type=click.Choice(["tabu", "hill-climbing", "chow-liu", "tan", "pc"]),
    help="[default: tabu; with --bootstrap and no --interventions, hill-climbing]",
)
@click.option("--score", type=click.Choice(["bic", "aic", "bdeu", "k2"]), default="bic", help="[default: bic]")
@click.option("--max-parents", type=int, help="Most parents of any variable.")
@click.option(
    "--required", "--require", nargs=2, multiple=True, metavar="PARENT CHILD", help="An arc that must be there."
)
@click.option("--forbidden", "--forbid", nargs=2, multiple=True, metavar="PARENT CHILD", help="An arc that must not.")
@click.option("--tiers", multiple=True, metavar="COLUMN,...", help="One tier; repeat it for each, the earliest first.")
@click.option("--start", metavar="MODEL", help="A network whose arcs the search starts from.")
@click.option("--interventions", metavar="COLUMN", help="Names the variables that an experiment set in each row.")
@click.option("--restarts", type=int, help="How often to disturb the best graph and climb again.")
@click.option("--test", type=click.Choice(["g2", "chi2"]), help="PC's test of independence.")
@click.option("--alpha", type=float, help="PC's level of significance.")
@click.option("--prior", type=float, metavar="COUNT", help="A pseudo-count for every entry.  [default: BDeu's]")
@click.option("--equivalent-sample-size", type=float, metavar="SIZE", help="The weight of BDeu's prior.  [default: 1]")
@click.option("--target", metavar="COLUMN", help="The class, for tan, for MDL bins and to be predicted.")
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Keep back this share of the rows, and score the model on them.",
)
@click.option("--folds", type=click.IntRange(2), metavar="N", help="Score the search by cross-validation as well.")
@click.option(
    "--bootstrap",
    "--resamples",
    type=click.IntRange(1),
    metavar="N",
    help="Learn from N resamples, print each arc's strength, and keep the averaged network.",
)
@click.option("--threshold", type=click.FloatRange(0, 1), help="With --bootstrap, keep the arcs stronger than this.")
@limit_options
@json_option
def command(
    data: str,
    output: str | None,
    drop: list[str],
    holdout: float | None,
    folds: int | None,
    bootstrap: int | None,
    threshold: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Learn a Bayesian network from DATA, a text file, a workbook, or an ARFF or Parquet file.

    It prints what it read, and the arcs; A -- B is one whose direction the data cannot tell. Columns without a header
    are called 0, 1, ...
    """
    table, options["weights"] = split_cases(table_file(data, options).read().drop(drop), options["weights"])
    if sum(map(bool, (holdout, folds, bootstrap))) > 1:
        raise InvalidInput("give only one of --holdout, --folds and --bootstrap")
    if threshold is not None and not bootstrap:
        raise InvalidInput("--threshold is for --bootstrap")
    method, target = options.pop("method"), options.pop("target")
    options |= _search_options(table, options) | {"progress": show_progress()}
    for_search = method == "tan" or "mdl" in (options["bins"] or {}).values()
    if target is not None and not (holdout or folds or for_search):
        raise InvalidInput("--target is for --holdout, --folds, --method tan or --bins mdl")
    scores = strengths = None
    if holdout or folds:
        scores = cross_validate(table, method or "tabu", target=target, folds=folds or 2, holdout=holdout, **options)
    options["target"] = target if for_search else None
    if bootstrap:
        strengths = arc_strength(table, method, resamples=bootstrap, **options)
        network = strengths.network(threshold)
    else:
        network = scores.models[0] if scores and holdout else learn_structure(table, method or "tabu", **options)
    if output:
        save(network, output)
    names = network.names
    learnt_from = int((scores.fold < 0).sum()) if scores and holdout else len(table)
    gaps = [int((cells < 0).sum()) for cells in encode(table, network._names, ignore_others=True).columns]
    if as_json:
        read = {"rows": learnt_from, "missing": dict(zip(map(str, names), gaps))}
        print_json(read | _json(network, scores, strengths))
        return
    click.echo(f"Read {len(table)} rows of {len(names)} columns, with {sum(gaps)} missing cells\n")
    lines = [[str(v), str(gap), _joined(network.states(v))] for v, gap in zip(names, gaps)]
    print_table(["column", "missing", "states"], lines)
    click.echo()
    _print_arcs(network, strengths)
    click.echo(f"\n{len(network.edges)} arcs from {learnt_from} rows" + (f"; saved to {output}" if output else ""))
    if undirected := len(network.undirected_edges):
        click.echo(f"The data cannot tell the direction of the {undirected} shown as --")
    if scores:
        click.echo(f"\n{scores!r}")


def _search_options(table: Table, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that name columns or files, as `learn_structure` takes them."""
    found: dict[str, Any] = {"states": _states(options["states"], table), "bins": _bins(options["bins"], table)}
    found |= {key: [(table.key(a), table.key(b)) for a, b in options[key]] for key in ("required", "forbidden")}
    found["tiers"] = [[t] if t in table.columns else [name.strip() for name in t.split(",")] for t in options["tiers"]]
    found["start"] = load_graph(options["start"], allow_incomplete=True) if options["start"] else ()
    if options["start"]:
        require_network(found["start"])
    return found


def _print_arcs(network: BayesianNetwork, strengths: ArcStrength | None) -> None:
    undirected = set(network.undirected_edges)
    lines = [[str(a), "--" if (a, b) in undirected else "->", str(b)] for a, b in network.edges]
    for line, arc in zip(lines, network.edges):
        line += [f"{strengths.strength(*arc):.2f}", f"{strengths.direction(*arc):.2f}"] if strengths else []
    print_table(["from", "", "to", *(["strength", "direction"] if strengths else [])], lines)


def _json(network: BayesianNetwork, scores: Validation | None, strengths: ArcStrength | None) -> dict[str, Any]:
    states = {str(v): [s if isinstance(s, int) else str(s) for s in network.states(v)] for v in network.names}
    answer: dict[str, Any] = {"states": states, "accuracy": scores and scores.accuracy}
    answer |= {key: [[str(a), str(b)] for a, b in getattr(network, key)] for key in ("edges", "undirected_edges")}
    if scores:
        answer |= attributes(scores, "log_likelihood", "log_loss", "auc", "calibration_error")
        answer |= attributes(scores, "baseline", "baseline_log_likelihood", "baseline_log_loss")
        answer["confusion"] = scores._own and scores._own.confusion().tolist()
    if strengths:
        answer |= {key: [getattr(strengths, key)(*arc) for arc in network.edges] for key in ("strength", "direction")}
        answer["threshold"] = strengths.threshold
    return answer


def _joined(states: list[Any]) -> str:
    return ", ".join(map(str, states[:_SHOWN_STATES])) + (f", ... ({len(states)})" if states[_SHOWN_STATES:] else "")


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
        how = how.strip()
        is_cuts = how.startswith("cuts:") or (":" not in how and any(mark in how for mark in ",.-"))
        bins[table.key(name) if name else ...] = how.removeprefix("cuts:").strip(",").split(",") if is_cuts else how
    return bins or None

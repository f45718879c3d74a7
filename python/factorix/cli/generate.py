"""``factorix generate``."""

from __future__ import annotations

import warnings
from typing import Any

import click

from .. import generators
from ..arguments import Integers
from ..errors import FileWarning
from ..formats import dumps, save
from ..graph import FactorGraph
from ._question import stacked

_output_options = stacked(
    click.option("--seed", type=int, help="The same seed gives the same model."),
    click.option("-o", "--output", metavar="FILE", help="A .uai or .fg file.  [default: UAI on stdout]"),
)
_strength_options = stacked(
    click.option("--coupling", default=1.0, help="Standard deviation of the pairwise energies."),
    click.option("--mean-coupling", default=0.0, help="Above 0, neighbours tend to agree."),
    click.option("--field", default=1.0, help="Standard deviation of the unary energies."),
    _output_options,
)
_table_options = stacked(
    click.option("--states", default=2, help="Two make an Ising model, and more make random tables."),
    click.option("--potts", is_flag=True, help="Make a Potts model instead."),
    _strength_options,
)
_grid_options = stacked(
    click.argument("height", type=int),
    click.argument("width", type=int, required=False),
    click.option("--periodic", is_flag=True, help="Join opposite sides."),
)


def _write(model: FactorGraph, output: str | None) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FileWarning)  # a random model has no names or forms of the user's to lose
        if output:
            save(model, output)
        else:
            click.echo(dumps(model, "uai"), nl=False)


def _write_pairwise(edges: Integers, n: int, states: int, potts: bool, output: str | None, **options: Any) -> None:
    if states == 2 and not potts:
        _write(generators.ising(edges, n=n, **options), output)
    else:
        _write((generators.potts if potts else generators.pairwise)(edges, states, n=n, **options), output)


def _write_grid(height: int, width: int | None, periodic: bool, **options: Any) -> None:
    _write_pairwise(generators.grid_edges(height, width, periodic=periodic), height * (width or height), **options)


@click.group("generate", short_help="Make a random model, for tests.", context_settings={"show_default": True})
def command() -> None:
    """Make a random model: a grid, a regular graph, a tree, a Potts model or an LDPC code."""


@command.command("grid")
@_grid_options
@_table_options
def _grid(**options: Any) -> None:
    """A grid of HEIGHT by WIDTH variables, square by default."""
    _write_grid(**options)


@command.command("potts")
@_grid_options
@click.option("--states", default=3, help="Of each variable.")
@_strength_options
def _potts(**options: Any) -> None:
    """A Potts model on a grid of HEIGHT by WIDTH variables."""
    _write_grid(potts=True, **options)


@command.command("regular")
@click.argument("variables", type=int)
@click.option("--degree", default=3, help="Neighbours of each variable.")
@_table_options
def _regular(variables: int, degree: int, **options: Any) -> None:
    """A random graph whose VARIABLES all have the same number of neighbours."""
    _write_pairwise(generators.regular_edges(variables, degree, seed=options["seed"]), variables, **options)


@command.command("tree")
@click.argument("variables", type=int)
@_table_options
def _tree(variables: int, **options: Any) -> None:
    """A random tree on so many VARIABLES."""
    _write_pairwise(generators.tree_edges(variables, seed=options["seed"]), variables, **options)


@command.command("ldpc")
@click.argument("bits", type=int)
@click.option("--bit-degree", default=3, help="Checks on each bit.")
@click.option("--check-degree", default=6, help="Bits in each check.")
@click.option("--noise", default=0.05, help="The chance that the channel flips a bit.")
@_output_options
def _ldpc(output: str | None, **options: Any) -> None:
    """A random code on so many BITS, having received a noisy copy of the word of zeros."""
    _write(generators.ldpc(**options), output)

"""``factorix convert``."""

import click

from ..formats import load, save


@click.command("convert")
@click.argument("source")
@click.argument("target")
def command(source: str, target: str) -> None:
    """Write the model in SOURCE to TARGET, in the format that its suffix names."""
    save(load(source), target)

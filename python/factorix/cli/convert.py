"""``factorix convert``."""

import click

from ..formats import load, save


@click.command("convert", short_help="Convert a model from one file format to another.")
@click.argument("source")
@click.argument("target")
@click.option("--from", "source_format", metavar="FORMAT", help="The format of SOURCE, if its suffix does not say.")
@click.option("--to", "target_format", metavar="FORMAT", help="The format of TARGET, if its suffix does not say.")
@click.option("--encoding", help="The text encoding of SOURCE, if it is not UTF-8.")
def command(
    source: str, target: str, source_format: str | None, target_format: str | None, encoding: str | None
) -> None:
    """Write the model in SOURCE to TARGET, in the format that its suffix names."""
    save(load(source, format=source_format, encoding=encoding), target, format=target_format)

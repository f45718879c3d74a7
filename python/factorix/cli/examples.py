"""``factorix examples``."""

from __future__ import annotations

from pathlib import Path

import click

from ..embedding import get_include
from ..errors import InvalidInput

INSTALLED = Path(get_include()).with_name("examples")


@click.command("examples", short_help="Copy the manual's example files into a folder.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="examples")
def command(folder: Path) -> None:
    """Copy the model, the table and the scripts that the manual uses into FOLDER, which is by default "examples"."""
    files = {folder / path.name: path.read_bytes() for path in sorted(INSTALLED.iterdir()) if path.is_file()}
    if changed := [path for path, content in files.items() if path.exists() and path.read_bytes() != content]:
        raise InvalidInput(f"{changed[0]} is there already, and differs; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
        click.echo(path)

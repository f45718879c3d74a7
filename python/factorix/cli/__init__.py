"""The command line. Each command is the function `command` of the module that has its name."""

from __future__ import annotations

import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

import click

from .._core import __version__, instruction_set
from ..embedding import get_include
from ..errors import FactorixError

Command = TypeVar("Command", bound=Callable[..., Any])


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Imports a command only when it is run, and turns bad input into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f".{cmd_name}", __name__).command if cmd_name in self.list_commands(ctx) else None

    def main(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe holds only its code page
        options.setdefault("windows_expand_args", False)  # it would turn a state named $$ into $
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: click.echo(f"Warning: {message}", err=True)
            return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (FactorixError, OSError, MemoryError, ImportError) as error:
            raise _Failure(str(error) or type(error).__name__) from error


def _printing(flag: str, text: Callable[[], object], help: str) -> Callable[[Command], Command]:
    """Return an option that prints ``text()`` and exits."""

    def show(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
        if wanted:
            try:
                click.echo(text())
            except FactorixError as error:
                raise _Failure(str(error)) from error
            ctx.exit()

    return click.option(flag, is_flag=True, is_eager=True, expose_value=False, callback=show, help=help)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@_printing(
    "--version", lambda: f"factorix {__version__} ({instruction_set()})", "Show the version and instruction set."
)
@_printing(
    "--cmake-dir",
    lambda: os.path.join(os.path.dirname(get_include()), "share", "cmake", "factorix"),
    "Show the folder for find_package.",
)
def main() -> None:
    """Inference and learning for factor graphs, Bayesian networks and Markov random fields."""

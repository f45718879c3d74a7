"""What loads on first use: libraries that only some features need, and the package's own upper layers."""

import sys
from importlib import import_module
from typing import Any

from .errors import MissingExtra


def require(module: str, package: str) -> Any:
    """Return `module`, or raise a `MissingExtra` that says to install `package`."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(f"this needs {module.partition('.')[0]}: pip install {package}") from error


def offered(name: str) -> Any:
    """Return one of the package's public functions or classes, such as "to_pgmpy", which loads only now.

    This is how a class offers, as a method, a conversion or a picture that a higher layer makes of it. The class
    knows only the name; the package, which is above every layer, knows where it lives.
    """
    return getattr(sys.modules["factorix"], name)

"""Libraries that only some features need."""

from importlib import import_module
from typing import Any


def require(module: str, package: str) -> Any:
    """Return `module`, or raise an `ImportError` that says to install `package`."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"this needs {module.partition('.')[0]}: pip install {package}") from error

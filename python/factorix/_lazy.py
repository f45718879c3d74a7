"""The package's public names, which ``__init__.pyi`` lists and which load on first use."""

import os
from importlib import import_module
from typing import Any


def _read_homes() -> dict[str, str]:
    """Return the module of each public name, from the lines ``from .module import A as A, B as B`` of the stub."""
    with open(os.path.join(os.path.dirname(__file__), "__init__.pyi"), encoding="utf-8") as stub:
        lines = [line.replace(",", " ").split() for line in stub if line.startswith("from ")]
    return {name: words[1] for words in lines for name in words[3::3]}


_HOMES = _read_homes()


def public_names() -> list[str]:
    """Return what can be imported, which the classifiers cannot without scikit-learn."""
    from importlib.util import find_spec

    absent = None if find_spec("sklearn") else ".classifiers"
    return [name for name, home in _HOMES.items() if home != absent]


def attribute(name: str) -> Any:
    """Return a public name or a submodule, and leave it in the package for next time."""
    if name == "__all__":
        return public_names()
    if _HOMES.get(name, ".") != ".":
        found = getattr(import_module(_HOMES[name], "factorix"), name)
        setattr(import_module("factorix"), name, found)
        return found
    from importlib.util import find_spec

    if name.isidentifier() and not name.startswith("_") and find_spec(f"factorix.{name}"):
        return import_module(f"factorix.{name}")
    raise AttributeError(f"module 'factorix' has no attribute {name!r}")

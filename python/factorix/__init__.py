"""Fast inference and learning for factor graphs, Bayesian networks and Markov random fields."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from . import _core  # noqa: F401 (so that a broken installation fails here; all else loads on first use)


def _read_homes() -> dict[str, str]:
    """Return the module of each public name, from the lines ``from .module import A as A, B as B`` of the stub."""
    with open(os.path.join(os.path.dirname(__file__), "__init__.pyi"), encoding="utf-8") as stub:
        lines = [line.replace(",", " ").split() for line in stub if line.startswith("from ")]
    return {name: words[1] for words in lines for name in words[3::3]}


_HOMES = _read_homes()


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if _HOMES.get(name, ".") != ".":
        globals()[name] = getattr(import_module(_HOMES[name], __name__), name)
        return globals()[name]
    if name.isidentifier() and not name.startswith("_") and find_spec(f"{__name__}.{name}"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module 'factorix' has no attribute {name!r}")


def __dir__() -> list[str]:
    """List what can be imported, which the classifiers cannot without scikit-learn."""
    absent = None if find_spec("sklearn") else ".classifiers"
    return [name for name, home in _HOMES.items() if home != absent]

"""A package's public names, which its ``__init__.pyi`` lists and which load on first use."""

import os
from importlib import import_module
from typing import Any


def attach(namespace: dict[str, Any]) -> None:
    """Give the package with these globals the names in its stub's lines ``from .module import A as A, B as B``."""
    package = namespace["__name__"]
    with open(os.path.join(os.path.dirname(namespace["__file__"]), "__init__.pyi"), encoding="utf-8") as stub:
        lines = [line.replace(",", " ").split() for line in stub if line.startswith("from ")]
    homes = {name: words[1] for words in lines for name in words[3::3]}

    def public_names() -> list[str]:
        """Return what can be imported, which the classifiers cannot without scikit-learn."""
        from importlib.util import find_spec

        absent = None if find_spec("sklearn") else ".classifiers"
        return [name for name, home in homes.items() if home != absent]

    def attribute(name: str) -> Any:
        """Return a public name or a submodule, and leave it in the package for next time."""
        if name == "__all__":
            return public_names()
        if homes.get(name, ".") != ".":
            return namespace.setdefault(name, getattr(import_module(homes[name], package), name))
        from importlib.util import find_spec

        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    namespace.update(__getattr__=attribute, __dir__=public_names)

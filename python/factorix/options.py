"""Methods by name, and their options on the way to the core, which reads and checks them as text."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from . import _core
from .errors import InvalidType
from .names import Names

Aliases: TypeAlias = "Mapping[str, str] | str | os.PathLike[str]"


def methods() -> dict[str, str]:
    """Return the name of every method, with a line on what it is."""
    return dict(_core.method_summaries())


def describe_options(method: str) -> str:
    """Return a method's options, each with its default and help, as the body of a docstring section."""
    lines = []
    for option in _core.method_options(method):
        facts = ["{" + ", ".join(option.choices) + "}"] if option.choices else []
        facts.append(f"default {option.default}" if option.default else "optional")
        lines += [f"{option.name} : {', '.join(facts)}", f"    {option.help}"]
    return "\n".join(lines)


def read_aliases(path: str | os.PathLike[str]) -> dict[str, str]:
    """Return the method string that each alias in one of libDAI's alias files stands for, fully expanded."""
    from .paths import name_of, printable, read_text

    name = name_of(path)
    return dict(_core.read_aliases(read_text(name), printable(name)))


def expand(method: str, aliases: Aliases | None) -> str:
    """Return `method` with its name replaced if that is an alias. Options that it gives itself win."""
    if not isinstance(method, str):
        raise InvalidType(f"a method is a string such as 'bp' or 'BP[updates=SEQMAX]', not {method!r}")
    if aliases is None:
        return method
    meanings = aliases if isinstance(aliases, Mapping) else read_aliases(aliases)
    meaning = meanings.get(method.partition("[")[0].strip())
    return method if meaning is None else _core.with_settings(meaning, method)


def settings(method: str, options: Mapping[str, Any], names: Names) -> list[tuple[str, str]]:
    """Return keyword options as text. None leaves an option at its default."""
    pairs = []
    for key, value in options.items():
        if value is None:
            continue
        if type(value) in (int, float, str, bool):
            pairs.append((key, str(value)))
            continue
        if _is_list(value) and any(o.holds_labels and o.name == key for o in _core.method_options(method)):
            value = _labels(value, names)
        pairs.append((key, option_text(value)))
    return pairs


def option_text(value: Any) -> str:
    """Return one option's value as the core reads it."""
    if isinstance(value, np.ndarray | np.generic | np.dtype):
        value = value.name if isinstance(value, np.dtype) else value.tolist()
    if isinstance(value, type):
        return value.__name__  # such as numpy.float32
    return f"[{','.join(map(option_text, value))}]" if _is_list(value) else str(value)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | type)


def _labels(value: Any, names: Names) -> Any:
    """Return nested lists of variables as the same lists of labels."""
    if _is_list(value) and not (isinstance(value, tuple) and names.is_variable(value)):
        return [_labels(item, names) for item in value]
    return names.var(names.index(value)).label

"""Evidence and queries in files."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from .. import _core
from ..errors import FormatError, InvalidInput, UnknownName
from ..graph import FactorGraph
from ..names import Evidence
from ..paths import PathLike, name_of, printable, read_bytes, read_text, suffix_of, write_bytes
from ._models import core_of


def _json_cases(text: str, model: FactorGraph, name: str) -> list[list[tuple[int, int]]]:
    import json

    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{name}: broken JSON: {error}") from None
    cases = found if isinstance(found, list) else [found]
    if not cases or not all(isinstance(case, dict) for case in cases):
        raise FormatError(f"{name}: expected an object from names to states, or a list of those")
    spelt = {str(key): key for key in model._names.keys}
    try:
        return [model._names.observed({spelt.get(key, key): state for key, state in case.items()}) for case in cases]
    except UnknownName as error:
        raise UnknownName(f"{name}: {error}") from None


def load_evidence_cases(path: PathLike, model: FactorGraph) -> list[dict[Hashable, Any]]:
    """Return every case in a file of evidence, of which there is at least one; see `load_evidence`."""
    core, name = core_of(model), name_of(path)
    if suffix_of(name) == "json":
        cases = _json_cases(read_text(name), model, printable(name))
    else:
        cases = _core.read_uai_evidence(read_bytes(name), core, printable(name))
    names = model._names
    return [{names.key(i): names.states(i)[s] for i, s in case} for case in cases]


def load_evidence(path: PathLike, model: FactorGraph) -> dict[Hashable, Any]:
    """Return the evidence in a file, as a mapping from name (or label) to state.

    Parameters
    ----------
    path : str or path
        A UAI ``.evid`` file in either of its forms, which numbers the variables of `model` from 0; or a ``.json`` file
        with an object from names to states.

    Raises
    ------
    FormatError
        If the file is broken, or does not fit the model.
    InvalidInput
        If it has several cases. `factorix.formats.load_evidence_cases` reads those.
    """
    cases = load_evidence_cases(path, model)
    if len(cases) > 1:
        raise InvalidInput(f"{path} has {len(cases)} cases, not one; factorix.formats.load_evidence_cases reads all")
    return cases[0]


def save_evidence(evidence: Evidence, path: PathLike, model: FactorGraph) -> None:
    """Write one case of evidence as `load_evidence` reads it: JSON if `path` ends in ``.json``, and else UAI."""
    core, name, names = core_of(model), name_of(path), model._names
    observed = names.observed(evidence)
    if suffix_of(name) == "json":
        import json

        write_bytes(name, json.dumps({str(names.key(i)): str(names.states(i)[s]) for i, s in observed}).encode())
    else:
        write_bytes(name, _core.write_uai_evidence(observed, core))


def load_query(path: PathLike, model: FactorGraph) -> list[Hashable]:
    """Return the variables in a UAI ``.query`` file, by name (or label), for ``most_probable(model, over=...)``."""
    core, name = core_of(model), name_of(path)
    return [model._names.key(i) for i in _core.read_uai_query(read_bytes(name), core, printable(name))]

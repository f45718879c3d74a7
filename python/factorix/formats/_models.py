"""Models to and from files and text."""

from __future__ import annotations

import re

from .. import _core
from ..errors import InvalidInput, InvalidType
from ..graph import FactorGraph
from ..names import Names
from ..paths import PathLike, name_of, printable, read_bytes, read_text, suffix_of, write_bytes

_BY_SUFFIX = {
    "fg": "fg",
    "uai": "uai",
    "bif": "bif",
    "net": "hugin",
    "hugin": "hugin",
    "xdsl": "xdsl",
    "xmlbif": "xmlbif",
    "bifxml": "xmlbif",
    "xml": "xmlbif",
}
_READERS = {"fg": _core.read_fg, "uai": _core.read_uai, "bif": _core.read_bif, "hugin": _core.read_hugin}
_WRITERS = {"fg": _core.write_fg, "uai": _core.write_uai, "bif": _core.write_bif, "hugin": _core.write_hugin}
_STARTS_AS_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<|\xff\xfe<|\xfe\xff\x00<")


def _format_named(name: str, format: str | None) -> str:
    wanted = suffix_of(name) if format is None else str(format).lower().lstrip(".")
    if wanted == "oobn":  # Hugin's classes, which its reader refuses by name
        return "hugin"
    if wanted not in _BY_SUFFIX:
        what = f"cannot tell the format of {printable(name)}" if format is None else f"there is no format {format!r}"
        raise InvalidInput(f"{what}; the formats and their suffixes are {', '.join(_BY_SUFFIX)}")
    return _BY_SUFFIX[wanted]


def wrapped(core: _core.Graph, names: Names | None = None) -> FactorGraph:
    """Return a core graph as a `BayesianNetwork` if it is one, and else as a `FactorGraph`."""
    if not core.is_network:
        return FactorGraph._wrap(core, names)
    from ..models import BayesianNetwork

    return BayesianNetwork._wrap(core, names)


def core_of(model: FactorGraph) -> _core.Graph:
    """Return the core graph of what should be a model."""
    if not isinstance(model, FactorGraph):
        raise InvalidType(f"expected a FactorGraph or a BayesianNetwork, not {type(model).__name__}")
    return model._core


def _parse(data: bytes, name: str, format: str, is_utf8: bool) -> FactorGraph:
    # BIF and XMLBIF go by each other's suffixes, and .xml may be GeNIe's too.
    if format == "xdsl" or (format in ("bif", "xmlbif") and _STARTS_AS_XML.match(data)):
        from . import _xdsl, _xml, _xmlbif

        file = _xml.Document(data, name, is_utf8=is_utf8)
        if file.root.tag not in ("bif", "smile"):
            file.fail(file.root, f"expected <BIF> for XMLBIF or <smile> for XDSL, but found <{file.root.tag}>")
        return wrapped((_xdsl if file.root.tag == "smile" else _xmlbif).read(file))
    return wrapped(_READERS["bif" if format == "xmlbif" else format](data, name))


def _serialise(model: FactorGraph, format: str) -> bytes:
    core = core_of(model)
    if format not in ("fg", "uai") and not core.variable_names():  # some large models spell their names only on demand
        core = core.annotated(*model._names.as_text(), core.is_network)
    if format in _WRITERS:
        return _WRITERS[format](core)
    from . import _xdsl, _xmlbif

    return _xdsl.write(core) if format == "xdsl" else _xmlbif.write(core)


def load(path: PathLike, *, format: str | None = None, encoding: str | None = None) -> FactorGraph:
    """Read a model from a file, which may be gzipped.

    Parameters
    ----------
    path : str or path
        Its suffix gives the format: ``.bif``, ``.xmlbif`` (``.xml``, ``.bifxml``), ``.net``, ``.xdsl``, ``.uai`` or
        ``.fg``, and then perhaps ``.gz``.
    format : str, optional
        One of those suffixes, for a file that is named otherwise.
    encoding : str, optional
        Such as ``"latin-1"``. The default is UTF-8, or what an XML file declares.

    Returns
    -------
    FactorGraph
        A `BayesianNetwork` for the network formats. UAI and ``.fg`` tables are taken as they stand.

    Raises
    ------
    FormatError
        If the file is broken, or has a kind of node that is not supported. The message gives its line.
    FileError
        If it cannot be read.
    TooLarge
        If it declares more than fits in memory.
    """
    name = name_of(path)
    data = read_bytes(name) if encoding is None else read_text(name, encoding).encode()
    return _parse(data, printable(name), _format_named(name, format), encoding is not None)


def save(model: FactorGraph, path: PathLike, *, format: str | None = None) -> None:
    """Write a model to a file, which is either whole afterwards or as it was.

    Numbers read back exactly. Names are written as text, except to ``.uai`` and ``.fg``, which have none.

    Parameters
    ----------
    path, format
        As for `load`.

    Raises
    ------
    InvalidInput
        If the format holds only Bayesian networks and the model is not one, or if it cannot hold a name.
    FileError
        If the file cannot be written.
    """
    name = name_of(path)
    write_bytes(name, _serialise(model, _format_named(name, format)))


def loads(text: str | bytes, format: str) -> FactorGraph:
    """Read a model from the text of a file; see `load`.

    Examples
    --------
    >>> fx.infer(fx.formats.loads("MARKOV 1 2  1 1 0  2 1 3", "uai")).marginal(0).values
    array([0.25, 0.75])
    """
    if not isinstance(text, str | bytes):
        raise InvalidType(f"expected text or bytes, not {type(text).__name__}")
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return _parse(data, "<text>", _format_named("", format), isinstance(text, str))


def dumps(model: FactorGraph, format: str) -> str:
    """Return the text that `save` would write."""
    return _serialise(model, _format_named("", format)).decode()

"""Models to and from files and text."""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any, Literal, overload

from .. import _core
from ..errors import FileWarning, InvalidInput, InvalidType
from ..extras import offered
from ..graph import FactorGraph
from ..models import BayesianNetwork
from ..names import Names
from ..paths import PathLike, decoded, name_of, opened, printable, read_bytes, suffix_of, write_bytes
from ._incoming import Incoming
from ._outgoing import NetworkFormat, Outgoing, lost_in_tables

OWN = "factorix"
_TABLES: dict[str, tuple[Callable[[bytes, str], _core.Graph], Callable[[_core.Graph], bytes] | None]] = {
    "uai": (_core.read_uai, _core.write_uai),
    "fg": (_core.read_fg, _core.write_fg),
    "cnf": (_core.read_cnf, None),
}
"""The reader and the writer of each format that has only factors."""
_NETWORKS = {
    "bif": "_bif.BIF",
    **dict.fromkeys(["xmlbif", "bifxml", "xml"], "_bif.XMLBIF"),
    **dict.fromkeys(["net", "hugin"], "_hugin.NET"),
    "oobn": "_hugin.OOBN",
    "xdsl": "_xdsl.XDSL",
    **dict.fromkeys(["dne", "dnet"], "_netica.DNE"),
}
"""Where each suffix's `NetworkFormat` is. Loading them all would take longer than reading most files."""
_STARTS_AS_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<|\xff\xfe<|\xfe\xff\x00<")
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]{0,200}?encoding\s*=\s*["']([\w.-]+)|\xff\xfe|\xfe\xff""", re.IGNORECASE)
_XML_ROOT = re.compile(rb"<(?:[\w.-]{1,40}:)?(smile|bif)[\s>]", re.IGNORECASE)


@functools.cache
def _network_format(suffix: str) -> NetworkFormat:
    module, name = _NETWORKS[suffix].split(".")
    found: NetworkFormat = getattr(import_module(f".{module}", __package__), name)
    return found


def _format_named(name: str, format: str | None) -> str:
    wanted = suffix_of(name) if format is None else str(format).lower().lstrip(".")
    if wanted not in _NETWORKS and wanted not in _TABLES and wanted != OWN:
        what = f"cannot tell the format of {printable(name)}" if format is None else f"there is no format {format!r}"
        raise InvalidInput(f"{what}; the formats and their suffixes are {', '.join([OWN, *_NETWORKS, *_TABLES])}")
    return wanted


def wrapped(core: _core.Graph, names: Names | None = None) -> FactorGraph:
    """Return a core graph as a `BayesianNetwork` if it is one, and else as a `FactorGraph`."""
    return (BayesianNetwork if core.is_network else FactorGraph)._wrap(core, names)


def core_of(model: FactorGraph) -> _core.Graph:
    """Return the core graph of what should be a model."""
    if not isinstance(model, FactorGraph):
        raise InvalidType(f"expected a FactorGraph or a BayesianNetwork, not {type(model).__name__}")
    return model._core


def _parse(data: bytes, name: str, suffix: str, encoding: str | None, allow_incomplete: bool) -> Any:
    if suffix == OWN:
        import io

        from . import _archive

        return _archive.read(io.BytesIO(data), name)
    may_be_xml = suffix in ("bif", "xmlbif", "bifxml", "xml", "xdsl")  # these go by each other's suffixes
    if encoding is None and may_be_xml and not data.isascii() and (declared := _XML_ENCODING.match(data)):
        encoding = (declared[1] or b"utf-16").decode()
    if encoding is not None:
        data = decoded(data, name, encoding).encode(errors="surrogatepass")
    if suffix in _TABLES:
        return FactorGraph._wrap(_TABLES[suffix][0](data, name))
    if may_be_xml and (data[:1] == b"<" or _STARTS_AS_XML.match(data)):
        root = _XML_ROOT.search(data)
        suffix = "xdsl" if (root[1].lower() == b"smile" if root else suffix == "xdsl") else "xmlbif"
    elif may_be_xml and suffix != "xdsl":
        suffix = "bif"
    format = _network_format(suffix)
    return Incoming(format.draft(data, name), data, allow_incomplete).model(format.notes)


def _serialise(model: Any, suffix: str) -> tuple[bytes, list[str]]:
    """Return the file, and words for each thing that it could not hold."""
    if suffix == OWN:
        from . import _archive

        return _archive.write(model), []
    classes = _network_format(suffix).classes if suffix in _NETWORKS else ["FactorGraph"]
    if not any(isinstance(model, offered(name)) for name in classes):
        raise InvalidType(f"expected a model that .{suffix} can hold, not {type(model).__name__}; .{OWN} holds any")
    if suffix in _TABLES:
        if (write := _TABLES[suffix][1]) is None:
            raise InvalidInput(f".{suffix} is read, but not written; .{OWN} holds any model")
        return write(model._core), lost_in_tables(model, keeps_labels=suffix == "fg")
    network = Outgoing(model, format := _network_format(suffix))
    return format.write(network), network.lost


def _report(lost: list[str], where: str) -> None:
    if lost:
        listed = "; ".join(dict.fromkeys(lost))
        warnings.warn(f"{where} does not keep {listed}. A .{OWN} file keeps everything", FileWarning, stacklevel=3)


def load(
    path: PathLike, *, format: str | None = None, encoding: str | None = None, allow_incomplete: bool = False
) -> Any:
    """Read a model from a file, which may be gzipped.

    Parameters
    ----------
    path : str or path
        Its suffix gives the format: ``.factorix``, ``.bif``, ``.xmlbif`` (``.xml``, ``.bifxml``), ``.net``, ``.oobn``,
        ``.xdsl``, ``.dne``, ``.uai``, ``.fg`` or ``.cnf``, and then perhaps ``.gz``.
    format : str, optional
        One of those suffixes, for a file that is named otherwise.
    encoding : str, optional
        Such as ``"latin-1"``. The default is UTF-8, or what an XML file declares.
    allow_incomplete : bool
        Whether rows that are missing or all zero are to be uniform, for a network that is about to be fitted.

    Returns
    -------
    model
        What was saved, from ``.factorix``. A `BayesianNetwork` from the network formats, or a
        `DynamicBayesianNetwork` if it has a temporal plate, or an `InfluenceDiagram` if it has a decision or a
        utility. A `FactorGraph` from the rest.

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
    if format is None and name.endswith(".factorix"):  # its arrays are read one by one, with no copy of the whole
        from . import _archive

        with opened(name) as file:
            return _archive.read(file, printable(name))
    data = read_bytes(name)
    return _parse(data, printable(name), _format_named(name, format), encoding, allow_incomplete)


def load_graph(path: PathLike, **options: Any) -> FactorGraph:
    """Read a file as `load` does, and refuse it unless it holds a `FactorGraph` or a network of that class."""
    model = load(path, **options)
    if not isinstance(model, FactorGraph):
        hint = "; in Python, save its unroll(length)" if hasattr(model, "unroll") else ""
        if isinstance(model, offered("InfluenceDiagram")):
            raise InvalidInput(f"{printable(name_of(path))} has decision or utility nodes; `factorix decide` solves it")
        raise InvalidInput(f"{printable(name_of(path))} holds a {type(model).__name__}, not a graph or network{hint}")
    return model


def save(model: Any, path: PathLike, *, format: str | None = None) -> None:
    """Write a model to a file, which is either whole afterwards or as it was.

    Numbers read back exactly. ``.factorix`` holds any model or classifier with nothing lost.

    Parameters
    ----------
    path, format
        As for `load`.

    Raises
    ------
    InvalidInput
        If the format cannot hold this class of model, one of its names, or the range of its numbers.
    FileError
        If the file cannot be written.

    Warns
    -----
    FileWarning
        Naming whatever else the format has no place for.
    """
    name = name_of(path)
    data, lost = _serialise(model, _format_named(name, format))
    write_bytes(name, data)
    _report(lost, printable(name))


def loads(text: str | bytes, format: str, *, allow_incomplete: bool = False) -> Any:
    """Read a model from the text of a file; see `load`.

    Examples
    --------
    >>> fx.infer(fx.formats.loads("MARKOV 1 2  1 1 0  2 1 3", "uai")).marginal(0).values
    array([0.25, 0.75])
    """
    if not isinstance(text, str | bytes):
        raise InvalidType(f"expected text or bytes, not {type(text).__name__}")
    if isinstance(text, str):  # it is decoded already, whatever it declares
        declared = _XML_ENCODING.match(data := _bytes_of(text))
        text = data[: declared.start(1)] + b"utf-8" + data[declared.end(1) :] if declared and declared[1] else data
    return _parse(text, "<text>", _format_named("", format), None, allow_incomplete)


def _bytes_of(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeError as error:
        raise InvalidInput(f"<text>: {error}") from None


@overload
def dumps(model: Any, format: Literal["factorix"]) -> bytes: ...
@overload
def dumps(model: Any, format: str) -> str: ...
def dumps(model: Any, format: str) -> str | bytes:
    """Return the text that `save` would write, or the bytes for ``"factorix"``."""
    suffix = _format_named("", format)
    data, lost = _serialise(model, suffix)
    _report(lost, f"the format {suffix}")
    return data if suffix == OWN else data.decode(errors="surrogateescape")

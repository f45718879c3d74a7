"""BIF and XMLBIF. Both have properties of free text, in which annotations are kept as ``key = value``."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from .. import _core
from ..annotation import Annotation, Notes
from ._incoming import Incoming
from ._outgoing import NetworkFormat, Outgoing, as_bytes
from ._spelling import Properties, line_feeds, position_in, spelt, unquoted

_FIELDS = {"description": "title", "comment": "comment", "colour": "colour"}  # "description" is pyAgrum's word
# Readers cut properties at these marks whether or not they are in quotes, so they are written as in a web address.
_MARKS = re.compile(r'[\x00-\x1f"\\;{}=]|%(?=[0-7][0-9A-F])|/(?=[/*])')
_CODES = re.compile("%([0-7][0-9A-F])")


def _note(properties: Properties, tables: Properties, program: str) -> Annotation:
    note, extras = Annotation(), dict[str, Any]()
    for kind, text in properties:
        if kind == "name" and text != "unknown":
            note.title = text
        if kind != "property":
            continue
        key, _, value = (part.strip() for part in unquoted(text).partition("="))
        if key == "position" and position_in(value):
            note.position = position_in(value)
        elif key in _FIELDS and (key != "colour" or re.fullmatch("#[0-9a-fA-F]{6}", unquoted(value))):
            setattr(note, _FIELDS[key], _CODES.sub(lambda code: chr(int(code[1], 16)), unquoted(value)))
        else:
            extras.setdefault("properties", []).append(line_feeds(text))
    if texts := [line_feeds(text) for kind, text in tables if kind == "property"]:
        extras["table"] = texts
    note.extras = {program: extras} if extras else {}
    return note


def _notes(file: Incoming, program: str) -> Notes:
    nodes = {i: file.draft.node(i) for i in file.draft.annotated_nodes()}
    variables = {file.keys[i]: _note(node.properties, node.table_properties, program) for i, node in nodes.items()}
    return Notes(_note(file.draft.properties, [], program), variables)


def _properties(network: Outgoing, note: Annotation, own: dict[str, str], name: str, quote: str) -> list[str]:
    """Return the text of each property of a node or of the network, whose title is left out if it is `name`."""
    texts = [f"position = ({spelt(note.position, ', ')})"] if note.position else []
    for key, field in _FIELDS.items():
        if (text := getattr(note, field)) and (field != "title" or text != name):
            texts.append(f"{key} = {quote}{_MARKS.sub(lambda mark: f'%{ord(mark[0]):02X}', text)}{quote}")
    return [*texts, *network.extras(note).get("properties", ()), *(f'{key} = "{text}"' for key, text in own.items())]


def _name(note: Annotation) -> str:
    """Return the network's name. Other readers take only a word, so any other title goes into a property."""
    return note.title if note.title.isascii() and note.title.isidentifier() else "unknown"


def _contents(network: Outgoing, quote: str, escaped: Callable[[str], str]) -> tuple[Any, list[Any], list[Any]]:
    """Return the properties of the network, of each node and of each table, for the core's writers."""

    def listed(texts: list[str]) -> list[Any]:
        return as_bytes([("property", escaped(text)) for text in texts])

    note, described = network.notes.model, network.noted.keys() | network.own.keys() | network.utilities.keys()
    head = [("name", _name(note)), *listed(_properties(network, note, network.common, _name(note), quote))]
    nodes: list[Any] = [()] * (max(described, default=-1) + 1)
    tables = nodes.copy()
    for i in described:
        note, name = network.note(i), str(network.names.key(i))
        nodes[i] = listed(_properties(network, note, network.own_properties(i, False), name, quote))
        tables[i] = listed(network.extras(note).get("table", []))
    for i, values in network.utilities.items():
        tables[i].insert(0, ("table", spelt(values.ravel().tolist(), " ")))
    return head, nodes, tables


def _write_bif(network: Outgoing) -> bytes:
    return _core.bif_text(network.core, *_contents(network, '"', str))


def _write_xmlbif(network: Outgoing) -> bytes:
    return _core.xmlbif_text(network.core, *_contents(network, "", network.xml), network.diagram_nodes)


_KEEPS = "title", "comment", "position", "colour"
BIF = NetworkFormat(_core.bif_draft, lambda file: _notes(file, "BIF"), _write_bif, "BIF", _KEEPS, ("FactorGraph",))
XMLBIF = NetworkFormat(_core.xmlbif_draft, lambda file: _notes(file, "XMLBIF"), _write_xmlbif, "XMLBIF", _KEEPS)

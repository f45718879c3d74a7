"""BIF and XMLBIF. Both have properties of free text, in which annotations are kept as ``key = value``."""

from __future__ import annotations

import re
from typing import Any

from .. import _core
from ..annotation import Annotation, Notes
from ..errors import InvalidInput
from ._incoming import Incoming
from ._outgoing import NetworkFormat, Outgoing, as_bytes
from ._spelling import NOT_IN_XML, XML_DECLARATION, Properties, line_feeds, position_in, spelt, unquoted, xml_escaped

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


def _node_properties(network: Outgoing, quote: str) -> dict[int, list[str]]:
    return {
        i: _properties(network, network.note(i), network.own_properties(i, False), str(network.names.key(i)), quote)
        for i in network.noted.keys() | network.own.keys()
    }


def _name(note: Annotation) -> str:
    """Return the network's name. Other readers take only a word, so any other title goes into a property."""
    return note.title if note.title.isascii() and note.title.isidentifier() else "unknown"


def _write_bif(network: Outgoing) -> bytes:
    def listed(texts: dict[int, list[str]]) -> list[Any]:
        each: list[Any] = [()] * (max(texts, default=-1) + 1)
        for i, own in texts.items():
            each[i] = as_bytes(("property", text) for text in own)
        return each

    note = network.notes.model
    head = [("property", text) for text in _properties(network, note, network.common, _name(note), '"')]
    tables = {i: texts for i, each in network.noted.items() if (texts := network.extras(each).get("table"))}
    nodes = listed(_node_properties(network, '"'))
    return _core.bif_text(network.core, as_bytes([("name", _name(note)), *head]), nodes, listed(tables))


def _spelt(name: str) -> str:
    if not name.isalnum() and (name != name.strip(" \t\r\n") or NOT_IN_XML.search(name)):
        cause = "it has a control character, or a blank at one end"
        raise InvalidInput(f"XMLBIF cannot hold the name {name!r}: {cause}; .factorix holds any")
    return xml_escaped(name)


def _write_xmlbif(network: Outgoing) -> bytes:
    def elements(texts: list[str]) -> str:
        return "".join([f"  <PROPERTY>{network.xml(text)}</PROPERTY>\n" for text in texts])

    text, note = _core.NetworkText(network.core), network.notes.model
    names, properties = [_spelt(name) for name in text.names], _node_properties(network, "")
    parts = [XML_DECLARATION, f'<BIF VERSION="0.3">\n<NETWORK>\n<NAME>{_name(note)}</NAME>\n']
    parts.append(elements(_properties(network, note, network.common, _name(note), "")))
    for i, (name, states) in enumerate(zip(names, text.states, strict=True)):
        outcomes = "".join([f"  <OUTCOME>{_spelt(state)}</OUTCOME>\n" for state in states])
        own = elements(properties[i]) if i in properties else ""
        kind = network.kind(i).replace("chance", "nature")
        parts.append(f'<VARIABLE TYPE="{kind}">\n  <NAME>{name}</NAME>\n{outcomes}{own}</VARIABLE>\n')
    for i, name in enumerate(names):
        given = "".join([f"  <GIVEN>{names[parent]}</GIVEN>\n" for parent in network.parents(text, i)])
        own = elements(network.extras(network.noted[i]).get("table", [])) if i in network.noted else ""
        rows = (
            f"    {spelt(network.utilities[i].ravel().tolist(), ' ')}\n"
            if i in network.utilities
            else text.rows(i, "    ")
        )
        table = "" if network.kind(i) == "decision" else f"  <TABLE>\n{rows}  </TABLE>\n"
        parts.append(f"<DEFINITION>\n  <FOR>{name}</FOR>\n{given}{table}{own}</DEFINITION>\n")
    parts.append("</NETWORK>\n</BIF>\n")
    return "".join(parts).encode()


_KEEPS = "title", "comment", "position", "colour"
BIF = NetworkFormat(_core.bif_draft, lambda file: _notes(file, "BIF"), _write_bif, "BIF", _KEEPS, ("FactorGraph",))
XMLBIF = NetworkFormat(_core.xmlbif_draft, lambda file: _notes(file, "XMLBIF"), _write_xmlbif, "XMLBIF", _KEEPS)

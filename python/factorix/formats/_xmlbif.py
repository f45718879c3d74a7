"""XMLBIF. In version 0.3 a table has the child fastest; in 0.2, JavaBayes's old dialect, it has the child slowest."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from .. import _core
from ..errors import InvalidInput
from . import _xml


def read(file: _xml.Document) -> _core.Graph:
    network, draft = file.one(file.root, "network"), file.new_draft()
    tables = []
    for element in network:
        if element.tag == "variable":
            _read_variable(file, element, draft)
        elif element.tag in ("definition", "probability"):
            tables.append(element)
        elif element.tag not in ("name", "property"):
            file.fail(element, f"<{element.tag}> is not a part of XMLBIF that is supported")
    is_new = _xml.attribute(file.root, "version") == "0.3"
    for element in tables:
        _read_table(file, element, draft, child_slowest=element.tag == "probability" and not is_new)
    return draft.build()


def _read_variable(file: _xml.Document, element: Element, draft: _core.NetworkDraft) -> None:
    name = file.text(file.one(element, "name"))
    for kind in (_xml.attribute(element, "type", "nature"), *file.texts(element, "type")):
        if kind.lower() not in ("nature", "chance", "discrete"):
            file.fail(element, f"{name!r} is a {kind} node; only networks of discrete chance nodes are supported")
    draft.add_variable(name, name, file.texts(element, "outcome", "value"), id(element))


def _read_table(file: _xml.Document, element: Element, draft: _core.NetworkDraft, *, child_slowest: bool) -> None:
    draft.begin_table([file.text(file.one(element, "for")), *file.texts(element, "given")], id(element))
    for part in element:
        if part.tag == "table":
            draft.set_all(file.numbers(part), child_slowest, id(part))
        elif part.tag == "default":
            draft.set_default(file.numbers(file.one(part, "table") if len(part) else part), id(part))
        elif part.tag == "entry":
            draft.set_row(file.texts(part, "value"), file.numbers(file.one(part, "table")), id(part))
        elif part.tag not in ("for", "given", "property"):
            file.fail(part, f"<{part.tag}> is not a part of an XMLBIF table")
    draft.end_table()


def _spelt(name: str) -> str:
    if name.isalnum():
        return name
    if not _xml.can_hold(name):
        raise InvalidInput(f"XMLBIF cannot hold the name {name!r}: it has a control character, or a blank at one end")
    return _xml.escape(name)


def write(graph: _core.Graph) -> bytes:
    network = _core.NetworkText(graph)
    names = [_spelt(name) for name in network.names]
    parts = [_xml.DECLARATION, '<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>\n']
    for name, states in zip(names, network.states, strict=True):
        outcomes = "".join(f"  <OUTCOME>{_spelt(state)}</OUTCOME>\n" for state in states)
        parts.append(f'<VARIABLE TYPE="nature">\n  <NAME>{name}</NAME>\n{outcomes}</VARIABLE>\n')
    for i, name in enumerate(names):
        given = "".join(f"  <GIVEN>{names[parent]}</GIVEN>\n" for parent in network.parents(i))
        table = network.rows(i, "    ")
        parts.append(f"<DEFINITION>\n  <FOR>{name}</FOR>\n{given}  <TABLE>\n{table}  </TABLE>\n</DEFINITION>\n")
    parts.append("</NETWORK>\n</BIF>\n")
    return "".join(parts).encode()

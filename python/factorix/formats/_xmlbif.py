"""XMLBIF. In version 0.3 a table has the child fastest; in 0.2, JavaBayes's old dialect, it has the child slowest."""

from __future__ import annotations

from .. import _core
from ..errors import InvalidInput
from . import _xml


def read(root: _xml.Element) -> _core.Graph:
    network = root.one("network")
    draft = _core.NetworkDraft(root.source)
    for element in network.children:
        if element.tag == "variable":
            _read_variable(element, draft)
        elif element.tag not in ("definition", "probability", "name", "property"):
            element.fail(f"<{element.tag}> is not a part of XMLBIF that is supported")
    is_new = root.attribute("version") == "0.3"
    for element in network.all("definition", "probability"):
        _read_table(element, draft, child_slowest=element.tag == "probability" and not is_new)
    return draft.build()


def _read_variable(element: _xml.Element, draft: _core.NetworkDraft) -> None:
    name = element.one("name").text
    for kind in (element.attribute("type", "nature"), *(child.text for child in element.all("type"))):
        if kind.lower() not in ("nature", "chance", "discrete"):
            element.fail(f"{name!r} is a {kind} node; only networks of discrete chance nodes are supported")
    draft.add_variable(name, name, [state.text for state in element.all("outcome", "value")], element.line)


def _read_table(element: _xml.Element, draft: _core.NetworkDraft, *, child_slowest: bool) -> None:
    draft.begin_table([element.one("for").text, *(parent.text for parent in element.all("given"))], element.line)
    for part in element.children:
        if part.tag == "table":
            draft.set_all(part.numbers(), child_slowest, part.line)
        elif part.tag == "default":
            draft.set_default((part.optional("table") or part).numbers(), part.line)
        elif part.tag == "entry":
            draft.set_row([state.text for state in part.all("value")], part.one("table").numbers(), part.line)
        elif part.tag not in ("for", "given", "property"):
            part.fail(f"<{part.tag}> is not a part of an XMLBIF table")
    draft.end_table()


def _spelt(name: str) -> str:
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

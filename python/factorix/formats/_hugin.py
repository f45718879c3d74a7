"""The annotations of Hugin's networks and classes. The core reads and writes the rest."""

from __future__ import annotations

from typing import Any

from .. import _core
from ..annotation import Annotation, Notes
from ..levels import are_levels
from ._incoming import Incoming, foreign
from ._outgoing import NetworkFormat, Outgoing, as_bytes
from ._spelling import Properties, line_feeds, point_of, position_in, quoted, spelt, unquoted
from ._states import STAND_IN_FOR_INFINITY

_PROGRAM = "Hugin"


def _note(properties: Properties) -> Annotation:
    given = dict(foreign(properties))
    title, comment = unquoted(given.pop("label", "")), unquoted(given.pop("HR_Desc", ""))
    note = Annotation(title, comment, position_in(given.pop("position", "")))
    if given.get("node_size") == "(80 40)":  # what we write for want of one
        del given["node_size"]
    if given:
        note.extras[_PROGRAM] = {"attributes": [[key, line_feeds(value)] for key, value in given.items()]}
    return note


def _notes(file: Incoming) -> Notes:
    notes = Notes(_note(file.draft.properties))
    for i in file.draft.annotated_nodes():
        node = file.draft.node(i)
        note = notes.variables[file.keys[i]] = _note(node.properties)
        if table := [[key, line_feeds(value)] for key, value in node.table_properties]:
            note.extras.setdefault(_PROGRAM, {}).update(file.facts(i), table=table)
    return notes


def _attributes(network: Outgoing, note: Annotation, own: dict[str, str]) -> dict[str, str]:
    attributes = {"label": quoted(note.title)} if note.title else {}
    if note.position:
        attributes["position"] = f"({spelt(point_of(note.position), ' ')})"
    if note.comment:
        attributes["HR_Desc"] = quoted(note.comment)
    return attributes | dict(network.extras(note).get("attributes", ())) | {k: quoted(v) for k, v in own.items()}


def _node(network: Outgoing, i: int) -> list[Any]:
    scale = network.scales.get(i)
    scale = scale if scale and scale.rises() else None  # Hugin takes no other order
    attributes = _attributes(network, network.note(i), network.own_properties(i, scale is not None))
    if scale:
        attributes["subtype"] = "interval" if scale.intervals else "number"
        # pyAgrum cannot read -infinity, so that is written only for states that came from a file or were given so.
        infinity = "infinity" if are_levels(network.names.states(i)) else str(STAND_IN_FOR_INFINITY)
        attributes["state_values"] = f"({spelt(scale.values, ' ', infinity)})"
    return as_bytes(attributes.items())


def _nested(numbers: list[Any]) -> str:
    inner = "\n    ".join(map(_nested, numbers)) if isinstance(numbers[0], list) else spelt(numbers, " ")
    return f"({inner})"


def _write(network: Outgoing, as_class: bool = False) -> bytes:
    head = _attributes(network, network.notes.model, network.common)
    if as_class:
        head = {"class": "Network", "inputs": "()", "outputs": "()"} | head
    if "class" in head:
        head["class"] = _core.identifiers([head["class"]])[0]
    nodes: list[Any] = [()] * len(network.names)
    tables = nodes.copy()
    for i in network.noted.keys() | network.own.keys() | network.scales.keys():
        nodes[i] = _node(network, i)
        # Hugin would make the table again from its expression, and so undo a fit.
        if (table := network.extras(network.note(i)).get("table")) and network.has_same_table(i):
            tables[i] = as_bytes(table)
        elif table:
            network.lost.append("the expressions and experience counts of tables that have changed")
    for i, values in network.utilities.items():
        tables[i] = [*tables[i], ("data", _nested(values.tolist()) if values.ndim else _nested([values.item()]))]
    return _core.hugin_text(network.core, as_bytes(head.items()), nodes, tables, network.diagram_nodes)


NET = NetworkFormat(_core.hugin_draft, _notes, _write, _PROGRAM, ("title", "comment", "position"))
OOBN = NET._replace(write=lambda network: _write(network, as_class=True))

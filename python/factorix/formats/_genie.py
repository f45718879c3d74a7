"""What a GeNIe file says beside its tables: the layout in <extensions>, and settings such as those for diagnosis."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .. import _core
from ..annotation import Annotation, Notes
from ..errors import InvalidInput
from ._incoming import Incoming
from ._outgoing import BOX, Outgoing
from ._spelling import line_feeds, position_in, spelt

PROGRAM = "GeNIe"
_DEFINITION = {
    "state",
    "intervals",
    "parents",
    "probabilities",
    "resultingstates",
    "strengths",
    "parameters",
    "utilities",
}
_ACROSS, _DOWN = BOX[0] // 2, BOX[1] // 2  # from the centre of a box to its edges
_FILL = '<interior color="e5f6f7" />'
_STYLE = {"outline": '<outline color="000080" />', "font": '<font color="000000" name="Arial" size="8" />'}
_ROOT = {"version": "1.0", "id": "unknown", "numsamples": "10000"}


class _Element(NamedTuple):
    tag: str
    attributes: dict[str, str]
    text: str
    inner: list[Any]
    source: str

    def children(self, *tags: str) -> list[_Element]:
        return [_Element(*child) for child in self.inner if not tags or child[0] in tags]

    def others(self, *tags: str) -> list[str]:
        """Return the source of each child that is none of these, and is not a property of our own."""
        children = [child for child in self.children() if child.tag not in tags]
        return [
            line_feeds(each.source) for each in children if not each.attributes.get("id", "").startswith("factorix_")
        ]

    def attributes_but(self, *keys: str) -> dict[str, str]:
        return {key: value for key, value in self.attributes.items() if key.lower() not in keys}


def _keep(note: Annotation, **extras: Any) -> None:
    if given := {key: value for key, value in extras.items() if value}:
        note.extras.setdefault(PROGRAM, {}).update(given)


def read_notes(file: Incoming) -> Notes:
    root, notes = _Element(*_core.xml_tree(file.data)), Notes()
    by_id = {}
    for key, node in zip(file.keys, root.children("nodes")[0].children()):
        note = by_id[node.attributes.get("id")] = notes.variables[key] = Annotation()
        note.deterministic = node.tag == "deterministic"
        states = [state.attributes_but("id") for state in node.children("state")]
        _keep(note, attributes=node.attributes_but("id", "dynamic"), states=any(states) and states)
        _keep(note, elements=node.others(*_DEFINITION))
    _keep(notes.model, attributes={key: value for key, value in root.attributes.items() if _ROOT.get(key) != value})
    _keep(notes.model, elements=root.others("properties", "nodes", "dynamic", "extensions"))
    for child in root.children():
        if child.tag == "properties":
            _keep(notes.model, properties=child.others())
        elif child.tag == "dynamic":
            _keep(notes.model, dynamic=child.attributes)
        elif child.tag == "extensions":
            _keep(notes.model, extensions=child.others("genie"))
            for genie in child.children("genie"):
                name = genie.attributes.get("name", "")
                notes.model.title = "" if name == "unknown" else name
                _keep(notes.model, layout_attributes=genie.attributes_but("version", "app", "name"))
                _read_layout(genie, notes.model, "", by_id, notes)
    return notes


def _read_layout(element: _Element, note: Annotation, key: str, nodes: Mapping[Any, Annotation], notes: Notes) -> None:
    """Read the look of the network, a submodel or a node, and of all that it holds."""
    style, rest, arcs = dict[str, str](), [], []
    for child in element.children():
        text, id_ = child.text.replace("\\n", "\n"), child.attributes.get("id", "")
        if child.tag in ("name", "comment"):
            setattr(note, "title" if child.tag == "name" else "comment", text)
        elif child.tag == "position":
            note.position = position_in(text)
        elif child.tag == "interior" and re.fullmatch("[0-9a-fA-F]{6}", child.attributes.get("color", "")):
            note.colour = "#" + child.attributes["color"]
        elif child.tag in _STYLE:
            style |= {} if child.source == _STYLE[child.tag] else {child.tag: child.source}
        elif child.tag in ("node", "submodel"):
            is_node = child.tag == "node"
            inner = nodes.get(id_, Annotation()) if is_node else notes.submodels.setdefault(id_, Annotation())
            inner.submodel = key
            _keep(inner, layout_attributes=child.attributes_but("id"))
            _read_layout(child, inner, id_, nodes, notes)
        elif child.tag == "arccomment":
            arcs.append([child.attributes.get("parent"), child.attributes.get("child"), line_feeds(child.source)])
        elif child.tag != "interior":
            rest.append(line_feeds(child.source))
    _keep(note, style=style, layout=rest, arcs=arcs)


class Layout:
    """Writes the elements that `read_notes` reads."""

    def __init__(self, network: Outgoing) -> None:
        self.network = network

    def attributes(self, given: Mapping[str, str]) -> str:
        return "".join([f' {key}="{self.network.xml(value)}"' for key, value in given.items()])

    def sources(self, sources: Sequence[str], indent: str) -> str:
        return "".join([f"{indent}{source}\n" for source in sources]) if sources else ""

    def root(self) -> str:
        given = self.network.extras(self.network.notes.model).get("attributes", {})
        return f"<smile{self.attributes(_ROOT | given)}>\n"

    def _text(self, tag: str, text: str, indent: str) -> str:
        text = text if text.isalnum() else self.network.xml(line_feeds(text).replace("\n", "\\n"))  # as GeNIe does
        return f"{indent}<{tag}>{text}</{tag}>\n"

    def _opening(self, tag: str, id_: str, note: Annotation, name: str, position: Sequence[float]) -> str:
        if len(position) == 2:
            x, y = round(position[0]), round(position[1])
            box = f"{x - _ACROSS} {y - _DOWN} {x + _ACROSS} {y + _DOWN}"
        else:
            box = " ".join([str(round(edge)) for edge in position])
        fill = f'<interior color="{note.colour[1:]}" />' if note.colour else _FILL
        attributes, style, rest = "", _STYLE, self._text("comment", note.comment, " " * 8) if note.comment else ""
        if note.extras:
            extras = self.network.extras(note)
            attributes, style = self.attributes(extras.get("layout_attributes", {})), style | extras.get("style", {})
            rest += self.sources(extras.get("layout", ()), " " * 8)
        return (
            f'      <{tag} id="{id_}"{attributes}>\n{self._text("name", note.title or name, " " * 8)}        {fill}\n'
            f"        {style['outline']}\n        {style['font']}\n        <position>{box}</position>\n{rest}"
        )

    def extensions(
        self,
        nodes: Mapping[int, tuple[str, str]],
        positions: Mapping[int, Sequence[float]],
        arcs: set[tuple[str, str]],
        plate: bool,
    ) -> str:
        """Return <extensions>. `nodes` has the identifier and the name of each."""
        network, note = self.network, self.network.notes.model
        extras = network.extras(note)
        held: dict[str, list[str]] = {key: [] for key in ["", *network.notes.submodels]}
        for i, (id_, name) in nodes.items():
            own = network.note(i)
            held.setdefault(own.submodel, []).append(
                f"{self._opening('node', id_, own, name, positions[i])}      </node>\n"
            )
        layout = extras.get("layout", [])
        if plate and not any(source.startswith("<plate") for source in layout):
            corner = [max(position[axis - 2] for position in positions.values()) + 2 * BOX[axis] for axis in (0, 1)]
            layout = [f'<plate leftwidth="20" rightwidth="20">0 0 {spelt(map(round, corner), " ")}</plate>', *layout]
        head = {"version": "1.0", "app": "Factorix", "name": note.title or "unknown"}
        head |= extras.get("layout_attributes", {})
        parts = [f"  <extensions>\n    <genie{self.attributes(head)}>\n"]
        parts += [self._text("comment", note.comment, " " * 6) if note.comment else "", self.sources(layout, " " * 6)]
        parts += self._nested(held)
        parts.append(self.sources([source for *arc, source in extras.get("arcs", ()) if tuple(arc) in arcs], " " * 6))
        parts += ["    </genie>\n", self.sources(extras.get("extensions", ()), "    "), "  </extensions>\n"]
        return "".join(parts)

    def _nested(self, held: dict[str, list[str]]) -> list[str]:
        """Return the nodes and submodels of the network, each submodel around what it holds."""
        submodels = {key: self.network.notes.submodels.get(key) or Annotation() for key in held if key}
        if not submodels:
            return held[""]
        ids = dict(zip(submodels, _core.identifiers(list(submodels))))
        inside: dict[str, list[str]] = {}
        for key, note in submodels.items():
            inside.setdefault(note.submodel if note.submodel in submodels else "", []).append(key)

        def content(outer: str) -> list[str]:
            parts = held.pop(outer)
            for key in inside.get(outer, ()):
                position = submodels[key].position or BOX
                parts.append(self._opening("submodel", ids[key], submodels[key], key, position))
                parts += [*content(key), "      </submodel>\n"]
            return parts

        parts = content("")
        if held:
            raise InvalidInput(f"the submodel {next(iter(held))!r} is inside itself, or inside one that is")
        return parts

"""Netica's annotations, and the writing of its files. The core reads the rest."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from .. import _core
from ..annotation import Annotation, Notes
from ._incoming import Incoming, foreign
from ._outgoing import NetworkFormat, Outgoing
from ._spelling import STRING, Properties, line_feeds, point_of, position_in, quoted, spelt, unquoted
from ._states import Scale, renaming

_PROGRAM = "Netica"
_LONGEST_NAME = 30
_DERIVED = "belief", "chance"  # the first would be stale after any change, and Netica works it out again
_ABOUT_PARENTS = "inputs", "equation", "EqnDirty"
_ABOUT_TABLE = "numcases", "ExperBase", "fading"
_OWN_FIELD = re.compile(rf"\bfactorix_\w+\s*=\s*{STRING}\s*;\s*")
_CENTRE = re.compile(r"\bcenter\s*=\s*\(([^()]*)\)\s*;\s*")
_LINK = re.compile(r"\blink\s+\w+\s*\{[^{}]*\}\s*;\s*")
_SET_COLOUR = re.compile(r"\bNodeSet\s+(\w+)\s*\{\s*Color\s*=\s*0x[0-9a-fA-F]{2}([0-9a-fA-F]{6})\s*;\s*\}\s*;\s*")
_OUR_SET = "Colour_"


def _note(properties: Properties) -> tuple[Annotation, dict[str, str]]:
    """Return the fields that every block may have, and the statements that are left."""
    given = {key: line_feeds(value) for key, value in foreign(properties) if key not in _DERIVED}
    for key in [key for key in given if key.startswith("user ")]:
        given[key] = _OWN_FIELD.sub("", given[key])
        if not given[key].strip("{} \t\n"):
            del given[key]
    return Annotation(unquoted(given.pop("title", "")), unquoted(given.pop("comment", ""))), given


def _first(statements: dict[str, str], kind: str) -> str:
    """Return the key of the first block of a kind, such as "visual V1", or nothing."""
    return next((key for key in statements if key.startswith(f"{kind} ")), "")


def _set_colours(statements: dict[str, str]) -> dict[str, str]:
    """Return the colour of each node that is in a set with one. The set that is listed last wins."""
    found: dict[str, str] = {}
    for name, colour in _SET_COLOUR.findall(statements.get(_first(statements, "visual"), "")):
        members = statements.get(f"NodeSet {name}", "").partition("(")[2].partition(")")[0]
        found |= dict.fromkeys(re.findall(r"\w+", members), f"#{colour.lower()}")
    return found


def _notes(file: Incoming) -> Notes:
    model, statements = _note(file.draft.properties)
    notes, colours = Notes(model), _set_colours(statements)
    if visual := _first(statements, "visual"):
        statements[visual] = _SET_COLOUR.sub(lambda m: "" if m[1].startswith(_OUR_SET) else m[0], statements[visual])
    kept = {key: value for key, value in statements.items() if not key.startswith(f"NodeSet {_OUR_SET}")}
    model.extras[_PROGRAM] = {"statements": kept}
    for i, key in enumerate(file.keys):
        node = file.draft.node(i)
        note, given = _note(node.properties)
        note.colour, note.deterministic = colours.get(node.id, ""), node.deterministic
        titles = [unquoted(title) for title in re.findall(STRING, given.get("statetitles", ""))]
        if titles and len(titles) == len(node.states):
            note.state_titles = titles
            del given["statetitles"]
        if centre := _CENTRE.search(given.get(visual := _first(given, "visual"), "")):
            note.position, given[visual] = position_in(centre[1]), _CENTRE.sub("", given[visual])
        note.extras[_PROGRAM] = {"statements": given, "impossible": node.impossible_rows, **file.facts(i)}
        notes.variables[key] = note
    return notes


def _put(statements: dict[str, str], key: str, inner: Iterable[str], *, first: bool = False) -> None:
    """Add statements to the block `key`, which is made if need be."""
    if added := "".join(f"\n\t\t{each};" for each in inner):
        body = statements.get(key, "{}")[1:-1].strip()
        body = body and f"\n\t\t{body}"
        statements[key] = f"{{{added + body if first else body + added}\n\t\t}}"


def _described(note: Annotation, title: str, statements: dict[str, str], own: dict[str, str]) -> dict[str, str]:
    fields = {key: quoted(text) for key, text in [("title", title), ("comment", note.comment)] if text} | statements
    _put(fields, _first(fields, "user") or "user U1", (f"{key} = {quoted(text)}" for key, text in own.items() if text))
    return fields


def _lines(statements: dict[str, str], indent: str) -> str:
    return "".join(f"{indent}{key} {'' if ' ' in key else '= '}{value};\n" for key, value in statements.items())


def _listed(items: Iterable[str]) -> str:
    return f"({', '.join(items)})"


class _Writer:
    def __init__(self, network: Outgoing) -> None:
        self.network, self.text = network, _core.NetworkText(network.core)
        self.names, self.states = self.text.names, self.text.states
        self.ids = _core.identifiers(self.names, _LONGEST_NAME)

    def file(self) -> bytes:
        network, note, order = self.network, self.network.notes.model, self.network.order(self.text)
        kept = dict(network.extras(note).get("statements", {}))
        name = kept.pop("bnet", None) or _core.identifiers([note.title or "unknown"], _LONGEST_NAME)[0]
        visual = _first(kept, "visual") or "visual V1"
        kept.setdefault(visual, "{\n\tdefdispform = BELIEFBARS;\n\tnodelabeling = TITLE;\n\t}")
        self._add_colours(kept, visual)
        statements = _described(note, note.title, kept, network.common)
        # These name nodes, and so must follow them.
        last = {key: statements.pop(key) for key in list(statements) if key.startswith(("NodeSet ", "ElimOrder"))}
        positions = network.positions(order, lambda i: network.parents(self.text, i))
        parts = [f"// ~->[DNET-1]->~\n\nbnet {name} {{\n", _lines(statements, "")]
        parts += [f"\nnode {self.ids[i]} {{\n{self._node(i, visual, positions[i])}\t}};\n" for i in order]
        return "".join([*parts, _lines(last, ""), "};\n"]).encode(errors="surrogateescape")

    def _add_colours(self, statements: dict[str, str], visual: str) -> None:
        """Netica colours sets of nodes. Add a set for each colour that those of the file do not give."""
        given, groups = _set_colours(statements), dict[str, list[str]]()
        for i, note in sorted(self.network.noted.items()):
            if note.colour and note.colour.lower() != given.get(self.ids[i]):
                groups.setdefault(note.colour[1:].lower(), []).append(self.ids[i])
        _put(statements, visual, (f"NodeSet {_OUR_SET}{colour} {{Color = 0x00{colour};}}" for colour in groups))
        statements |= {f"NodeSet {_OUR_SET}{colour}": f"{{Nodes = {_listed(ids)};}}" for colour, ids in groups.items()}

    def _node(self, i: int, visual: str, position: Sequence[float]) -> str:
        network, note, names, scale = self.network, self.network.note(i), self.states[i], self.network.scales.get(i)
        if isinstance(network.names.states(i), range):
            scale = Scale(list(range(len(names))), False)
        # States that are only their numbers or intervals need no names.
        unnamed = scale is not None and list(map(str, scale.names())) == names
        state_ids = names if unnamed else _core.identifiers(names, _LONGEST_NAME)
        results = network.results(self.text, i, note)
        kind = network.kind(i)
        head = {"kind": "NATURE" if kind == "chance" else kind.upper()}
        head["discrete"] = "FALSE" if kind == "utility" or (scale and scale.intervals) else "TRUE"
        head["chance"] = "CHANCE" if results is None and kind == "chance" else "DETERMIN"
        if not unnamed and kind != "utility":
            head["states"] = _listed(state_ids)
        if titles := note.state_titles or (names if state_ids != names else []):
            head["statetitles"] = _listed(map(quoted, titles))
        if scale:
            head["levels"] = f"({spelt(scale.values, ', ', 'INFINITY')})"
        kept = self._kept(i, note)
        head |= {key: kept.pop(key) for key in ("inputs",) if key in kept}
        head["parents"] = _listed(self.ids[parent] for parent in network.parents(self.text, i))
        if kind == "chance":
            head |= self._table(i, results, [f"#{s}" for s in range(len(names))] if unnamed else state_ids)
        elif kind == "utility":
            head["functable"] = f"\n\t\t({spelt(network.utilities[i].ravel().tolist(), ', ')})"
        _put(kept, _first(kept, "visual") or visual, [f"center = ({spelt(point_of(position), ', ')})"], first=True)
        own = network.own_properties(i, scale is not None)
        own |= {
            "factorix_name": renaming([self.ids[i]], [self.names[i]]),
            "factorix_states": renaming(state_ids, names),
        }
        title = note.title or (self.names[i] if self.names[i] != self.ids[i] else "")
        return _lines(head | _described(note, title, kept, own), "\t")

    def _kept(self, i: int, note: Annotation) -> dict[str, str]:
        """Return the statements from the node's file that are still true."""
        kept = dict(self.network.extras(note).get("statements", {}))
        if not kept:
            return kept
        same_parents = self.network.has_same_parents(i)
        stale = (() if same_parents else _ABOUT_PARENTS) + (() if self.network.has_same_table(i) else _ABOUT_TABLE)
        if any(key in kept for key in stale):
            self.network.lost.append("the equations and experience counts of tables that have changed")
        if not same_parents and (visual := _first(kept, "visual")):
            kept[visual] = _LINK.sub("", kept[visual])
        return {key: value for key, value in kept.items() if key not in stale}

    def _table(self, i: int, results: list[int] | None, states: list[str]) -> dict[str, str]:
        rows: list[Any] = self.text.rows(i).splitlines() if results is None else [states[s] for s in results]
        impossible = self.network.extras(self.network.note(i)).get("impossible")
        for row in impossible if impossible and results is None and self.network.has_same_table(i) else ():
            rows[row] = " ".join(["@imposs"] * len(states))
        body = "\n".join(rows).replace(" ", ", ").replace("\n", ",\n\t\t ")
        return {"probs" if results is None else "functable": f"\n\t\t({body})"}


_KEEPS = "title", "comment", "position", "colour", "state_titles", "deterministic"
DNE = NetworkFormat(_core.netica_draft, _notes, lambda net: _Writer(net).file(), _PROGRAM, _KEEPS)

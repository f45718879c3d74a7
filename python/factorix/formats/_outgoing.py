"""A model on its way into another program's format, and what will be lost on the way."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from ..annotation import Annotation, Notes
from ..arguments import Floats
from ..errors import InvalidInput
from ..extras import offered
from ..graph import FactorGraph
from ..levels import are_levels
from ..models import BayesianNetwork
from ..names import Names
from ._incoming import Incoming, table_digest
from ._origin import write_origin
from ._spelling import NOT_IN_XML, xml_escaped
from ._states import PLAIN, Scale, scale_of, spelt_levels, state_types, type_word

if TYPE_CHECKING:
    from ..decisions import InfluenceDiagram

BOX = 110, 45
"""The width and height of a node that has none of its own, which fit a name of some twenty letters."""
_SPACING = 130, 90
_BLANK = Annotation()
_FIELDS = {
    "title": "titles",
    "comment": "comments",
    "position": "positions",
    "colour": "colours",
    "submodel": "submodels",
    "state_titles": "the titles of states",
    "deterministic": "the form of deterministic nodes",
}
_FORMS = "the form of structured factors, which become full tables"


class NetworkFormat(NamedTuple):
    """How to read and write one format for networks."""

    draft: Callable[[bytes, str], _core.NetworkDraft]
    notes: Callable[[Incoming], Notes]
    write: Callable[[Outgoing], bytes]
    program: str
    """Its key in `Annotation.extras`."""
    keeps: tuple[str, ...]
    """The fields of `Annotation` that it has a place for, and "noisy_max" and "weights" if it has one for those."""
    classes: tuple[str, ...] = ("FactorGraph", "InfluenceDiagram")


def _notes_of(model: Any) -> Notes:
    annotations = vars(model).get("annotations")
    return Notes() if annotations is None else annotations._notes


def _lost_notes(notes: Notes, keeps: Sequence[str], program: str) -> list[str]:
    if not notes.variables and not notes.model:
        return []
    fields, programs = set[str](), set[str]()
    for key, note in [(None, notes.model), *notes.variables.items()]:
        fields |= note.given().keys() - ({"title"} if note.title == str(key) else set())
        programs |= note.extras.keys()
    lost = [words for field, words in _FIELDS.items() if field in fields and field not in keeps]
    return lost + [f"what only {other} reads" for other in sorted(programs - {program})]


def _lost_forms(core: _core.Graph, keeps_noisy_max: bool) -> list[str]:
    kept = ("noisy_max", "noisy_min") if keeps_noisy_max else ()
    expands = any(kind not in kept for _, kind in _core.structured_factors(core))
    return [_FORMS] * expands + ["the sharing of tables"] * _core.shares_tables(core)


def lost_in_tables(model: FactorGraph, keeps_labels: bool) -> list[str]:
    """Return words for what a format of bare tables loses."""
    names, lost = model._names, []
    if not keeps_labels and len(names) and names.labels[-1] != len(names) - 1:
        lost.append(f"the labels of the variables, which are numbered from 0 to {len(names) - 1} instead")
    if names.variables:
        lost.append("the names of the variables")
    if any(names.state_names or ()):
        lost.append("the names of the states")
    if model._core.is_network:
        lost.append("the arcs, so that it loads as a plain FactorGraph")
    return lost + _lost_forms(model._core, False) + _lost_notes(_notes_of(model), (), "")


def _checked(note: Annotation, owner: Any, states: int) -> None:
    texts = [note.title, note.comment, note.colour, note.submodel, *note.state_titles]
    try:
        placed = len(note.position) in (0, 2, 4) and all(map(math.isfinite, note.position))
    except TypeError:
        placed = False
    for holds, rule in [
        (all(isinstance(text, str) for text in texts), "titles, comments, colours and submodels must be text"),
        (placed, "a position is two or four finite numbers"),
        (re.fullmatch("(#[0-9a-fA-F]{6})?", str(note.colour)), "a colour is written as '#rrggbb'"),
        (len(note.state_titles) in (0, states), "there must be one title for each state"),
    ]:
        if not holds:
            raise InvalidInput(f"in the annotation of {owner!r}, {rule}")


class Outgoing:
    """The variables of a network by index, with all that a writer needs to know of them besides their tables."""

    def __init__(self, model: Any, format: NetworkFormat) -> None:
        self.notes = _notes_of(model)
        self.lost = _lost_notes(self.notes, format.keeps, format.program)
        self.diagram_nodes: dict[Any, tuple[str, list[int]]] = {}
        """The kind and the parents of each decision and utility. In `core` these are roots."""
        self.utilities: dict[int, Floats] = {}
        self.weights: dict[int, float] = {}
        if not isinstance(model, FactorGraph) and isinstance(model, offered("InfluenceDiagram")):
            self._take_diagram(model, "weights" in format.keeps)
            model = model._network
        self.model, self._program = model, format.program
        self.names: Names = model._names if isinstance(model, FactorGraph) else model._slice
        self.noted = {self.names.index(key): note for key, note in self.notes.variables.items() if note}
        for i, note in self.noted.items():
            _checked(note, self.names.key(i), self.names.counts.item(i))
        for key, note in [("the model", self.notes.model), *self.notes.submodels.items()]:
            if note:
                _checked(note, key, 0)
        self.scales: dict[int, Scale] = {}
        self.common: dict[str, str] = {}
        self.own: dict[int, dict[str, str]] = {}
        self._find_types()
        if isinstance(model, BayesianNetwork):
            write_origin(model, self.common, self.own)
        if isinstance(model, FactorGraph):
            core = model._core
            self.lost += _lost_forms(core, "noisy_max" in format.keeps)
            # Some large models spell their names only on demand.
            if not _core.has_names(core):
                variables, states = self.names.as_text()
                core = core.annotated(variables, states, core.is_network)
            self.core = core

    def _take_diagram(self, diagram: InfluenceDiagram, keeps_weights: bool) -> None:
        nodes = diagram._nodes
        self._order = nodes.dag.order
        self.diagram_nodes = {i: ("decision", list(parents)) for i, parents in nodes.decisions.items()}
        for i, table in nodes.utilities.items():
            self.diagram_nodes[i] = "utility", list(table.scope)
            self.utilities[i] = (table if keeps_weights else nodes.weighted(i)).values
        if keeps_weights:
            self.weights = nodes.weights
        elif nodes.weights:
            self.lost.append("the weights of the utilities apart from their tables, which are multiplied by them")

    def kind(self, i: int) -> str:
        return self.diagram_nodes[i][0] if i in self.diagram_nodes else "chance"

    def parents(self, text: _core.NetworkText, i: int) -> list[int]:
        return self.diagram_nodes[i][1] if i in self.diagram_nodes else text.parents(i)

    def order(self, text: _core.NetworkText) -> list[int]:
        """Return the nodes, each after its parents."""
        return self._order if self.diagram_nodes else text.order()

    def _find_types(self) -> None:
        """Fill in `scales`, and our own properties for the network (`common`) and for each node (`own`)."""
        keys, lists = self.names.keys, self.names.state_names or [None] * len(self.names)
        kinds = set(map(type, itertools.chain(keys, *filter(None, lists))))
        if any(not issubclass(kind, str | int | float | np.integer | np.floating | np.bool_) for kind in kinds):
            self.lost.append("the types of names and states that are neither text nor numbers")
        if kinds == {int} and not any(lists):
            self.common["factorix_types"] = "int int"
            return
        if kinds == {str} and all(states and str(states[0]).replace("_", "").isalnum() for states in lists):
            return  # words are no intervals
        known: dict[Any, tuple[str, Scale | None]] = {None: ("int", None)}
        types = []
        for i, (key, states) in enumerate(zip(keys, lists)):
            # Text is the common case, and many variables have the same states. But 1, 1.0 and True are all equal.
            same = None if not states else tuple(states) if kinds == {str} else id(states)
            if same not in known:
                known[same] = state_types(states or ()), scale_of(states or ())
            words, scale = known[same]
            types.append(f"{type_word(key)} {words}")
            if scale:
                self.scales[i] = scale
            if kinds != {str} and are_levels(states or ()):
                self.own[i] = {"factorix_levels": spelt_levels(states or ())}
        if len(set(types)) == 1 and types[0] != PLAIN:
            self.common["factorix_types"] = types[0]
            return
        for i, words in enumerate(types):
            if words != PLAIN:
                self.own.setdefault(i, {})["factorix_types"] = words

    def note(self, i: int) -> Annotation:
        return self.noted.get(i, _BLANK)

    def extras(self, note: Annotation) -> dict[str, Any]:
        """Return what a file of this format said that has no field of its own."""
        found: dict[str, Any] = note.extras.get(self._program, {})
        return found

    def has_same_parents(self, i: int) -> bool:
        """Return whether variable i has the parents that it had in its file."""
        if not self.core.is_network:
            return "parents" not in self.extras(self.note(i))
        listed = self.diagram_nodes[i][1] if i in self.diagram_nodes else self.core.given_scope(i)[:-1]
        parents = [str(self.names.key(j)) for j in listed]
        return bool(self.extras(self.note(i)).get("parents") == parents)

    def has_same_table(self, i: int) -> bool:
        return self.has_same_parents(i) and self.extras(self.note(i)).get("digest") == table_digest(self.core, i)

    def own_properties(self, i: int, has_scale: bool) -> dict[str, str]:
        """Return our own properties of variable i. If the file has its scale, that gives the ends of its levels."""
        return {key: value for key, value in self.own.get(i, {}).items() if not has_scale or key != "factorix_levels"}

    def results(self, text: _core.NetworkText, i: int, note: Annotation) -> list[int] | None:
        """Return the state for each row, if the variable is marked as deterministic and still is."""
        if not note.deterministic or i in self.diagram_nodes or text.graph.kind(i) != "dense":
            return None
        rows = text.entries(i).reshape(-1, text.graph.values(i).shape[-1])
        return rows.argmax(axis=1).tolist() if np.count_nonzero(rows) == len(rows) else None

    def xml(self, text: str) -> str:
        """Return an annotation as the text of an element."""
        if not text.isprintable() and NOT_IN_XML.search(text):
            self.lost.append("control characters in annotations, and bytes that were read without their encoding")
            text = NOT_IN_XML.sub("\ufffd", text)
        return xml_escaped(text)

    def positions(self, order: Iterable[int], parents: Callable[[int], list[int]]) -> dict[int, Sequence[float]]:
        """Return each node's position. One that has none goes in a row below those of its parents."""
        depth: dict[int, int] = {}
        filled = [0] * (len(self.names) + 2)
        lowest = round(max((note.position[-1] for note in self.noted.values() if note.position), default=0))
        placed: dict[int, Sequence[float]] = {}
        for i in order:
            depth[i] = row = 1 + max([-1, *map(depth.__getitem__, parents(i))])
            own = _SPACING[0] * filled[row] + BOX[0], _SPACING[1] * row + BOX[1] + lowest
            placed[i] = tuple(self.note(i).position) or own
            filled[row] += 1
        return placed


def as_bytes(properties: Iterable[Sequence[str]]) -> list[Any]:
    """Return properties for the core's writers, with bytes that were not UTF-8 as they were."""
    return [(key.encode(errors="surrogateescape"), text.encode(errors="surrogateescape")) for key, text in properties]

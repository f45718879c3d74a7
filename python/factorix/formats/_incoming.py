"""From the draft of a network file, in any format, to a model with its names, states and annotations."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from ..annotation import Annotations, Notes
from ..errors import FileWarning, FormatError, TooLarge
from ..factor import Factor
from ..models import BayesianNetwork
from ..names import Names
from ._origin import read_origin
from ._spelling import Properties, unquoted
from ._states import PLAIN, renamed, restored, typed


def table_digest(core: _core.Graph, i: int) -> str:
    """Return a fingerprint of a table, so that what a file says about it is written back only while it is true."""
    import hashlib

    table = Factor._wrap(core.factor(i))
    return hashlib.sha256((table.values if table.kind == "dense" else table.parameters).tobytes()).hexdigest()[:16]


def _own(properties: Properties) -> dict[str, str]:
    return {key: unquoted(value) for key, value in properties if key.startswith("factorix_")} if properties else {}


def foreign(properties: Properties) -> Properties:
    """Return the properties that are not our own."""
    return [(key, value) for key, value in properties if not key.startswith("factorix_")]


def _notes_within(names: Names, read_notes: Callable[[Incoming], Notes], file: Incoming) -> Notes:
    """Return a file's notes, but for those on GeNIe's MAU nodes, which have become weights."""
    notes = read_notes(file)
    notes.variables = {key: note for key, note in notes.variables.items() if key in names._by_name}
    return notes


class Incoming:
    """A file that has been parsed. Variable i of `core` is node i of `draft`, and is called `keys[i]`."""

    def __init__(self, draft: _core.NetworkDraft, data: bytes, allow_incomplete: bool) -> None:
        self.draft, self.data, self._allow_incomplete = draft, data, allow_incomplete
        self.core = draft.build(allow_incomplete)
        self.keys: list[Any] = self.core.variable_names()

    def model(self, read_notes: Callable[[Incoming], Notes]) -> Any:
        """Return the model of the class that the file calls for."""
        draft = self.draft
        listed = draft.unusual_nodes()
        unusual = dict(zip(listed, map(draft.node, listed))) if listed else {}
        network = self._network(unusual)
        model: Any = network
        names = network._names
        gaps = unusual and {i: node for i, node in unusual.items() if node.zero_rows or node.impossible_rows}
        if unusual and any(node.kind != "chance" for node in unusual.values()):
            from ._diagrams import diagram_of

            model = diagram_of(draft, network)
            names = model._names
            if len(names) < len(self.keys):
                read_notes = partial(_notes_within, names, read_notes)
        elif unusual and any(node.slice is not None for node in unusual.values()):
            model = self._dynamic(network)
            names = model._slice
        if gaps and not self._allow_incomplete:
            self._note_invented_rows(network, gaps)
        if draft.doubtful_rows:
            others = f" So were {draft.doubtful_rows - 1} more such rows." if draft.doubtful_rows > 1 else ""
            message = f"{draft.first_doubt}, though it looks like probabilities. It was rescaled to sum to 1.{others}"
            warnings.warn(message, FileWarning, stacklevel=4)
        model.annotations = Annotations(names, partial(read_notes, self))
        return model

    def facts(self, i: int) -> dict[str, Any]:
        """Return what `Outgoing.extras` needs to tell whether the parents or the table of node i have changed."""
        return {
            "parents": [str(self.keys[j]) for j in self.draft.node(i).parents],
            "digest": table_digest(self.core, i),
        }

    def _network(self, unusual: dict[int, _core.DraftNode]) -> BayesianNetwork:
        core = self.core.copy()  # `self.core` stays as it was read, whatever is written to the model
        states: list[Any] = core.state_names()
        common = _own(self.draft.properties)
        if not common and not unusual:
            return BayesianNetwork._wrap(core, Names(core.labels(), core.states(), self.keys, states))
        # The network's types are those of every node that has none of its own. Many nodes have the same states.
        texts, types = states.copy(), common.get("factorix_types", PLAIN)
        ids, keys, respelt = self.keys.copy(), self.keys, False
        properties = {i: own for i, node in unusual.items() if (own := _own(node.properties))}
        if types != PLAIN:
            states = [restored(tuple(each), (), False, None, types, None) for each in texts]
            keys[:] = typed(ids, types.split()[:1])
        for i, node in unusual.items():
            if node.slice == 1:
                states[i] = states[node.first_copy]
                continue
            own, values = common | properties.get(i, {}), node.values
            types, unnamed = own.get("factorix_types", PLAIN), bool(values) and node.named_by_value
            respelt = respelt or unnamed or "factorix_name" in own or "factorix_states" in own
            try:
                if own:
                    keys[i] = typed(renamed([ids[i]], own.get("factorix_name")), types.split()[:1])[0]
                values = values[::-1] if values and node.mirrored else values
                given = own.get("factorix_states"), types, own.get("factorix_levels")
                states[i] = restored(tuple(texts[i]), tuple(values), unnamed, *given)
            except ValueError as error:
                raise FormatError(f"{self.draft.where(node.declared)}in {node.name!r}, {error}") from None
        names = Names(core.labels(), core.states(), keys, states)
        if len(set(keys)) < len(keys):
            last = {key: i for i, key in enumerate(keys)}
            twin = next(last[key] for i, key in enumerate(keys) if last[key] != i)
            raise FormatError(
                f"{self.draft.where(self.draft.node(twin).declared)}two variables are named {keys[twin]!r}"
            )
        network = BayesianNetwork._wrap(core.annotated(*names.as_text(), True) if respelt else core, names)
        if common or properties:
            read_origin(network, common, properties)
        return network

    def _dynamic(self, network: BayesianNetwork) -> Any:
        from ..models.dynamic import ByPosition, DynamicBayesianNetwork, Step

        nodes = [self.draft.node(i) for i in range(len(self.draft))]
        names = [self.keys[node.first_copy if node.slice == 1 else i] for i, node in enumerate(nodes)]
        keys = [name if node.slice is None else Step(name, node.slice) for name, node in zip(names, nodes)]
        defined = [i for i, node in enumerate(nodes) if not node.repeats_definition]
        return DynamicBayesianNetwork(
            {keys[i]: ByPosition(network.factors[i]) for i in defined},
            {keys[i]: [keys[j] for j in nodes[i].parents] for i in defined},
            {name: network._names.states(i) for i, name in enumerate(names)},
        )

    def _note_invented_rows(self, network: BayesianNetwork, nodes: dict[int, _core.DraftNode]) -> None:
        """Refuse a row of zeros unless its parents' states have probability 0, so that only `do` can reach it."""
        zeros = {i: dict(zip(self._in_model(i, rows), rows)) for i, node in nodes.items() if (rows := node.zero_rows)}
        for i in zeros:
            if (
                not nodes[i].parents or nodes[i].slice is not None
            ):  # two slices do not show what can occur in later ones
                raise FormatError(self.draft.zero_row_complaint(i, nodes[i].zero_rows[0], ""))
        try:
            reached = (
                next(network._reachable_rows({i: list(rows) for i, rows in zeros.items()}), None) if zeros else None
            )
            why = ", and its parents' states can occur"
        except TooLarge:
            reached = min((i, min(rows)) for i, rows in zeros.items())
            why = ", and the network is too wide to show that its parents' states cannot occur"
        if reached:
            raise FormatError(self.draft.zero_row_complaint(reached[0], zeros[reached[0]][reached[1]], why))
        invented = {i: self._in_model(i, node.zero_rows + node.impossible_rows) for i, node in nodes.items()}
        network._invented = list((dict(network._invented) | invented).items())

    def _in_model(self, i: int, rows: list[int]) -> list[int]:
        """Return the numbers of some rows of node i in the model, where a parent's states may be in reverse."""
        parents = list(map(self.draft.node, self.draft.node(i).parents))
        if not any(parent.mirrored for parent in parents):
            return rows
        shape = [len(parent.states) for parent in parents]
        mirrored = tuple(axis for axis, parent in enumerate(parents) if parent.mirrored)
        numbers = np.flip(np.arange(math.prod(shape)).reshape(shape), mirrored)
        return [numbers.item(row) for row in rows]

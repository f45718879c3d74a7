"""The writing of GeNIe's XDSL, which the core reads. Tables have the child fastest and the first parent slowest."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from ..errors import InvalidInput
from ..factor import Factor
from ..graph import FactorGraph
from ..models import DynamicBayesianNetwork
from ..models.dynamic import ByPosition
from ..models.products import Table
from ..variables import Var
from ._genie import PROGRAM, Layout, read_notes
from ._outgoing import NetworkFormat, Outgoing
from ._spelling import XML_DECLARATION, spelt, xml_escaped
from ._states import Scale, renaming

_SLICES = "10"  # how far GeNIe unrolls a new network by default


def _identifiers(names: list[str]) -> list[str]:
    """Return GeNIe's identifiers, which may have letters of any script."""
    ids = _core.identifiers(names)
    if ids == names:
        return ids
    return [name if name.isidentifier() and not name.isascii() else id_ for name, id_ in zip(names, ids, strict=True)]


def _in_words(scale: Scale) -> list[str]:
    """Return intervals as words, which make better identifiers than their usual spelling does."""
    words = []
    for ends in scale.ends():
        low, high = (spelt([end], "").replace("-", "minus").replace(".", "_") for end in ends)
        words.append(f"below_{high}" if low == "minusinf" else f"from_{low}" + (f"_to_{high}" if high != "inf" else ""))
    return words if len(set(words)) == len(words) else [f"{word}_{s}" for s, word in enumerate(words)]


@functools.lru_cache(maxsize=64)
def _state_ids(names: tuple[str, ...], words: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    """Return the identifiers of some states, made from `words` if there are any, and the way back to the names."""
    ids = _identifiers(list(names))
    if words:
        ids = _core.identifiers([name if name == id_ else word for name, id_, word in zip(names, ids, words)])
    return tuple(ids), renaming(ids, names)


@functools.lru_cache(maxsize=64)
def _state_elements(ids: tuple[str, ...], settings: tuple[str, ...]) -> str:
    return "".join([f'      <state id="{id_}"{own} />\n' for id_, own in zip(ids, settings)])


def _proposals(factor: Factor) -> list[Any]:
    """Return the leak of a noisy-MAX factor as a table of one row, and then the table of each parent."""
    return np.split(factor.parameters.reshape(-1, factor.shape[-1]), np.cumsum([1, *factor.shape[:-1]])[:-1])


def _off_states(factor: Factor) -> list[int] | None:
    """Return a state of each parent in which it has no effect, as GeNIe needs. None unless it is such a noisy-MAX."""
    if factor.kind != "noisy_max":
        return None
    effects = [block[:, :-1] if factor.highest_first else block[:, 1:] for block in _proposals(factor)[1:]]
    off = [np.flatnonzero(~block.any(axis=1)) for block in effects]
    return [int(states[-1]) for states in off] if all(map(len, off)) else None


def _over(factor: Factor, parents: list[Any], wanted: list[Any], sizes: list[int]) -> Any:
    """Return a table over the parents `wanted`, which include its own in some order. The others have no effect."""
    if parents == wanted:
        return ByPosition(factor)
    if factor.kind == "noisy_max":
        leak, *blocks = _proposals(factor)
        lowest = np.eye(leak.shape[1])[-1 if factor.highest_first else 0]
        blocks = [
            blocks[parents.index(key)] if key in parents else np.tile(lowest, (n, 1)) for key, n in zip(wanted, sizes)
        ]
        *given, child = (Var(label, n) for label, n in enumerate([*sizes, len(lowest)]))
        return ByPosition(Factor.noisy_max(given, child, blocks, leak[0], highest_first=factor.highest_first))
    table = Table([*map(wanted.index, parents), len(wanted)], factor.values).over(range(len(wanted) + 1))
    return np.broadcast_to(table, (*sizes, table.shape[-1]))


def _as_plate(model: DynamicBayesianNetwork, lost: list[str]) -> DynamicBayesianNetwork:
    """Return the same model as GeNIe needs it: each later table has the parents of the first, then delayed ones."""
    slices = model._slices
    parents: dict[Any, list[Any]] = {key: slices.parents(key) for key in model._own_keys()}
    wanted = dict(parents)
    for name in (name for name in model.names if (name, 1) in parents):
        delayed = [key for key in parents[name, 1] if isinstance(key, tuple) and key[1] == 0]
        now = [(key[0], 0) if isinstance(key, tuple) else key for key in parents[name, 1] if key not in delayed]
        wanted[name, 0] = list(dict.fromkeys([*parents[name, 0], *now]))
        # Only a node with a temporal arc can have a second table, so one that has none gets an idle arc from itself.
        later = [(key[0], 1) if isinstance(key, tuple) else key for key in wanted[name, 0]]
        wanted[name, 1] = later + (delayed or [(name, 0)])
    if any(len(wanted[key]) > len(parents[key]) for key in parents):
        lost.append("the exact arcs, since GeNIe needs the same ones in every slice; those added have no effect")
    sizes = {key: [slices.var(parent).states for parent in listed] for key, listed in wanted.items()}
    tables = {key: _over(slices.cpd(key), parents[key], wanted[key], sizes[key]) for key in parents}
    try:
        return DynamicBayesianNetwork(tables, wanted, {name: model.states(name) for name in model._slice.keys})
    except InvalidInput as error:
        raise InvalidInput(
            f"GeNIe needs the same arcs in every slice, but then {error}; save it as .factorix"
        ) from None


class _Writer:
    """Variable i of the file is that of `network`. A plate's later copies follow, `width` places on."""

    def __init__(self, network: Outgoing) -> None:
        self.network, self.layout, self.count = network, Layout(network), len(network.names)
        self.width, self.later = 0, list[int]()
        if isinstance(network.model, FactorGraph):
            core = network.core if network.core.is_network else _core.network_of(network.core)
        else:
            plate = _as_plate(network.model, network.lost)
            self.width, self.later = len(plate.names), plate._slices._names.indices(plate._own_keys()[self.count :])
            names = [str(key) for key in network.names.keys]
            names += [f"{name} (order 1)" for name in names[self.count - self.width :]]
            core = plate._slices._core.annotated(names, plate._slices._core.state_names(), True)
        # GeNIe lists the grades of a noisy-MAX node highest first, so the states of one that does not are mirrored.
        noisy = {f: Factor._wrap(core.factor(f)) for f, _ in _core.structured_factors(core)}
        rising = {
            self._first(f) for f, table in noisy.items() if _off_states(table) is not None and not table.highest_first
        }
        self.mirrored = [self._first(i) in rising for i in range(core.num_vars)] if rising else [False] * core.num_vars
        self.structured = noisy.keys()
        self.text = _core.NetworkText(core, self.mirrored)
        self.core, self.names, self.states = self.text.graph, self.text.names[: self.count], self.text.states
        self.ids = _identifiers(self.names)
        self.state_ids: dict[int, tuple[str, ...]] = {}

    def _first(self, i: int) -> int:
        return i if i < self.count else i - self.width

    def file(self) -> bytes:
        network, layout, extras = self.network, self.layout, self.network.extras(self.network.notes.model)
        order = [i for i in network.order(self.text) if i < self.count]  # GeNIe needs parents first
        parents = {i: network.parents(self.text, i) for i in [*order, *self.later]}
        parts = [XML_DECLARATION, layout.root()]
        if properties := layout.sources(extras.get("properties", ()), "    ") + _properties(network.common):
            parts.append(f"  <properties>\n{properties}  </properties>\n")
        parts += ["  <nodes>\n", *(self._node(i, parents[i]) for i in order)]
        nodes = {i: (self.ids[i], self.names[i] if self.names[i].isprintable() else self.ids[i]) for i in order}
        if network.weights:  # one more node, which sums the utilities
            total, parents[self.count] = _core.identifiers([*self.ids, "total utility"])[-1], list(network.utilities)
            weights = spelt([network.weights.get(i, 1.0) for i in network.utilities], " ")
            parts.append(f'    <mau id="{total}">\n{self._parents(parents[self.count])}')
            parts.append(f"      <weights>{weights}</weights>\n    </mau>\n")
            nodes[self.count] = total, "Total utility"
            self.ids.append(total)
        parts.append("  </nodes>\n")
        if self.width:
            parts.append(f"  <dynamic{layout.attributes({'numslices': _SLICES} | extras.get('dynamic', {}))}>\n")
            for i in self.later:
                delayed = [j for j in parents[i] if self.count - self.width <= j < self.count]
                tag, definition = self._definition(i, delayed)
                parts.append(f'    <{tag} id="{self.ids[i - self.width]}" order="1">\n{definition}    </{tag}>\n')
            parts.append("  </dynamic>\n")
        arcs = (
            {(self.ids[self._first(j)], self.ids[self._first(i)]) for i in parents for j in parents[i]}
            if "arcs" in extras
            else set()
        )
        parts.append(layout.sources(extras.get("elements", ()), "  "))
        parts.append(layout.extensions(nodes, network.positions(nodes, parents.__getitem__), arcs, self.width > 0))
        return "".join([*parts, "</smile>\n"]).encode(errors="replace")

    def _node(self, i: int, parents: list[int]) -> str:
        network, names = self.network, self.states[i]
        extras = network.extras(network.noted[i]) if i in network.noted else {}
        scale, step = network.scales.get(i), -1 if self.mirrored[i] else 1
        scale = scale if scale and scale.intervals and scale.rises() and step == 1 else None
        ids, true_names = _state_ids(tuple(names), tuple(_in_words(scale)) if scale else ())
        self.state_ids[i] = ids[::step]
        settings = tuple(map(self.layout.attributes, extras["states"])) if "states" in extras else ("",) * len(ids)
        body = "" if i in network.utilities else _state_elements(self.state_ids[i], settings)
        if scale:
            body += f"      <intervals>{spelt(scale.values, ' ')}</intervals>\n"
        tag, definition = self._definition(i, parents)
        body += definition
        attributes = ' dynamic="plate"' if i >= self.count - self.width else ""
        if extras:
            attributes += self.layout.attributes(extras.get("attributes", {}))
            body += self.layout.sources(extras.get("elements", ()), " " * 6)
        if true_names or step < 0 or i in network.own or self.ids[i] != self.names[i]:
            own = {"factorix_name": renaming([self.ids[i]], [self.names[i]]), "factorix_states": true_names}
            own["factorix_mirrored"] = "true" if step < 0 else ""
            body += _properties(own | network.own_properties(i, scale is not None))
        return f'    <{tag} id="{self.ids[i]}"{attributes}>\n{body}    </{tag}>\n'

    def _parents(self, parents: Sequence[int]) -> str:
        return f"      <parents>{' '.join([self.ids[j] for j in parents])}</parents>\n" if parents else ""

    def _definition(self, i: int, parents: Sequence[int]) -> tuple[str, str]:
        """Return the kind of a node, and the elements for the parents that it lists and for its numbers."""
        head = self._parents(parents)
        if i in self.network.utilities:
            values = np.flip(self.network.utilities[i], tuple(a for a, j in enumerate(parents) if self.mirrored[j]))
            return "utility", f"{head}      <utilities>{spelt(np.ravel(values).tolist(), ' ')}</utilities>\n"
        if i in self.network.diagram_nodes:
            return "decision", head
        if i in self.structured:
            factor = Factor._wrap(self.core.factor(i))
            if (off := _off_states(factor)) is not None and factor.highest_first:
                return "noisymax", head + _noisy_max(factor, off)
            self.network.lost.append(f"the form of {self.names[self._first(i)]!r}, which GeNIe's noisy-MAX cannot take")
        note = self.network.noted.get(self._first(i))
        if note is not None and (results := self.network.results(self.text, i, note)) is not None:
            states = " ".join([self.state_ids[self._first(i)][s] for s in results])
            return "deterministic", f"{head}      <resultingstates>{states}</resultingstates>\n"
        entries = self.text.rows(i)[:-1].replace("\n", " ")
        return "cpt", f"{head}      <probabilities>{entries}</probabilities>\n"


def _noisy_max(factor: Factor, off: list[int]) -> str:
    leak, *blocks = _proposals(factor)
    orders = [[*(s for s in range(len(block)) if s != last), last] for block, last in zip(blocks, off)]
    numbers = np.concatenate([*(block[order] for block, order in zip(blocks, orders)), leak], axis=None)
    states = " ".join(str(s) for order in orders for s in order)
    strengths = f"      <strengths>{states}</strengths>\n" if orders else ""
    return f"{strengths}      <parameters>{spelt(numbers.tolist(), ' ')}</parameters>\n"


def _properties(own: dict[str, str]) -> str:
    return "".join(
        [f'      <property id="{key}">{xml_escaped(text)}</property>\n' for key, text in own.items() if text]
    )


XDSL = NetworkFormat(
    _core.xdsl_draft,
    read_notes,
    lambda network: _Writer(network).file(),
    PROGRAM,
    ("title", "comment", "position", "colour", "submodel", "deterministic", "noisy_max", "weights"),
    ("FactorGraph", "DynamicBayesianNetwork", "InfluenceDiagram"),
)

"""GeNIe's XDSL. Tables have the child fastest and the first parent slowest.

Nodes and states are known by identifiers, so that any other name travels in properties of our own, as JSON.
"""

from __future__ import annotations

import json
from collections import Counter
from xml.etree.ElementTree import Element

import numpy as np

from .. import _core
from ..arguments import Floats
from . import _xml

_ONLY_CHANCE = "only networks of discrete chance nodes are supported"


def read(file: _xml.Document) -> _core.Graph:
    nodes, draft = file.one(file.root, "nodes"), file.new_draft()
    states: dict[str, list[str]] = {}
    for node in nodes:
        node_id = node.get("id", "")
        if node.tag not in _TABLES:
            file.fail(node, f"{node_id!r} is a node of the kind <{node.tag}>; {_ONLY_CHANCE}")
        if node.get("dynamic"):
            file.fail(node, f"{node_id!r} is a temporal node of a dynamic network; unroll the network in GeNIe first")
        # Nodes whose states are intervals or points need not name them.
        states[node_id] = [state.get("id") or str(s) for s, state in enumerate(node.findall("state"))]
        name = _true_names(file, node, "factorix_name", [node_id])[0]
        draft.add_variable(node_id, name, _true_names(file, node, "factorix_states", states[node_id]), id(node))
    for dynamic in file.root.findall("dynamic"):
        if len(dynamic):
            file.fail(dynamic, "this is a dynamic network, with temporal arcs; unroll it in GeNIe first")
    for node in nodes:
        listed = file.optional(node, "parents")
        family = [node.get("id", ""), *([] if listed is None else file.text(listed).split())]
        draft.begin_table(family, id(node))  # refuses a table that is too large before it is made
        entries, element = _TABLES[node.tag](file, node, [states[member] for member in family])
        draft.set_all(entries, False, id(element))
        draft.end_table()
    return draft.build()


def _true_names(file: _xml.Document, node: Element, key: str, ids: list[str]) -> list[str]:
    """Return `ids` with the replacements that the property `key` lists."""
    for element in node.findall("property"):
        if element.get("id") != key:
            continue
        try:
            names = json.loads(file.text(element))
            return [str.encode(names.get(each, each)).decode() for each in ids]
        except (ValueError, TypeError, AttributeError, RecursionError):
            file.fail(element, f"the property {key} should be a JSON object from identifiers to names")
    return ids


Table = tuple[Floats, Element]


def _listed_table(file: _xml.Document, node: Element, _states: list[list[str]]) -> Table:
    element = file.one(node, "probabilities")
    return file.numbers(element), element


def _deterministic_table(file: _xml.Document, node: Element, states: list[list[str]]) -> Table:
    element = file.one(node, "resultingstates")
    results = file.text(element).split()
    number = {state: s for s, state in enumerate(states[0])}
    rows = int(np.prod([len(each) for each in states[1:]]))
    if len(results) != rows:
        file.fail(element, f"{node.get('id')!r} needs {rows} resulting states, but has {len(results)}")
    if unknown := [result for result in results if result not in number]:
        file.fail(element, f"{node.get('id')!r} has no state {unknown[0]!r}")
    table = np.zeros((rows, len(number)))
    table[np.arange(rows), [number[result] for result in results]] = 1
    return table.ravel(), element


def _strength_orders(file: _xml.Document, node: Element, sizes: list[int]) -> list[list[int]]:
    """Return each parent's states from the strongest to the one that is off."""
    element = file.optional(node, "strengths")
    if element is None or not file.text(element):
        return [list(range(size)) for size in sizes]
    listed = file.numbers(element)
    orders = np.split(listed, np.cumsum(sizes)[:-1])
    if len(listed) != sum(sizes) or any(sorted(order) != list(range(len(order))) for order in orders):
        file.fail(element, f"the strengths of {node.get('id')!r} must list each state of each parent once")
    return [order.astype(int).tolist() for order in orders]


def _noisy_max_table(file: _xml.Document, node: Element, states: list[list[str]]) -> Table:
    """Expand a node where the leak and each parent propose a state, and the earliest-listed proposal wins."""
    width, sizes = len(states[0]), [len(each) for each in states[1:]]
    element = file.one(node, "parameters")
    numbers = file.numbers(element)
    if len(numbers) != (needed := (sum(sizes) + 1) * width):
        file.fail(element, f"{node.get('id')!r} needs {needed} parameters, but has {len(numbers)}")
    if numbers.max() > 1 + 1e-6:
        file.fail(element, f"the parameters of {node.get('id')!r} are probabilities, but one is {numbers.max()}")
    proposals = numbers.reshape(-1, width)
    from_here = np.cumsum(proposals[:, ::-1], axis=1)[:, ::-1]
    later = np.column_stack([from_here[:, 1:], np.zeros(len(proposals))])
    # The chances that the earliest proposal so far is y, and that it is after y. No difference is ever taken, so
    # that small probabilities keep their digits.
    equal, after, start = proposals[-1:], later[-1:], 0
    for order in _strength_orders(file, node, sizes):
        rows = start + np.argsort(order)
        equal = (equal[:, None] * from_here[rows] + after[:, None] * proposals[rows]).reshape(-1, width)
        after = (after[:, None] * later[rows]).reshape(-1, width)
        start += len(order)
    return equal.ravel(), element


_TABLES = {"cpt": _listed_table, "deterministic": _deterministic_table, "noisymax": _noisy_max_table}


def _identifiers(names: list[str]) -> list[str]:
    """Return GeNIe's identifiers, which may have letters of any script."""
    ids = _core.identifiers(names)
    return [name if name.isidentifier() and not name.isascii() else id_ for name, id_ in zip(names, ids, strict=True)]


def _property(key: str, ids: list[str], names: list[str]) -> str:
    changed = {id_: name for id_, name in zip(ids, names, strict=True) if id_ != name}
    return f'      <property id="{key}">{_xml.escape(json.dumps(changed))}</property>\n' if changed else ""


def write(graph: _core.Graph) -> bytes:
    network = _core.NetworkText(graph)
    names, states = network.names, network.states
    ids = _identifiers(names)
    parents = {i: network.parents(i) for i in range(len(ids))}
    order = network.order()  # GeNIe needs parents first

    parts = [_xml.DECLARATION, '<smile version="1.0" id="unknown" numsamples="10000">\n  <nodes>\n']
    for i in order:
        state_ids = _identifiers(states[i])
        parts.append(f'    <cpt id="{ids[i]}">\n')
        parts += [f'      <state id="{state}" />\n' for state in state_ids]
        if parents[i]:
            parts.append(f"      <parents>{' '.join(ids[parent] for parent in parents[i])}</parents>\n")
        entries = network.rows(i, "").rstrip().replace("\n", " ")
        parts.append(f"      <probabilities>{entries}</probabilities>\n")
        parts.append(_property("factorix_name", [ids[i]], [names[i]]))
        parts.append(_property("factorix_states", state_ids, states[i]) + "    </cpt>\n")
    parts.append('  </nodes>\n  <extensions>\n    <genie version="1.0" app="Factorix" name="unknown">\n')
    for i, position in _positions(order, parents).items():
        parts.append(_LOOKS.format(ids[i], _xml.escape(names[i]) if _xml.can_hold(names[i]) else ids[i], position))
    parts.append("    </genie>\n  </extensions>\n</smile>\n")
    return "".join(parts).encode()


_LOOKS = """\
      <node id="{}">
        <name>{}</name>
        <interior color="e5f6f7" />
        <outline color="000080" />
        <font color="000000" name="Arial" size="8" />
        <position>{}</position>
      </node>
"""


def _positions(order: list[int], parents: dict[int, list[int]]) -> dict[int, str]:
    """Return a box for each node, in a row below those of its parents."""
    depth: dict[int, int] = {}
    filled: Counter[int] = Counter()
    boxes = {}
    for i in order:
        depth[i] = max((depth[parent] + 1 for parent in parents[i]), default=0)
        left, top = 20 + 130 * filled[depth[i]], 20 + 90 * depth[i]
        filled[depth[i]] += 1
        boxes[i] = f"{left} {top} {left + 110} {top + 45}"
    return boxes

"""One offline page: a model's compiled circuit, its layout, and the scripts in ``assets`` that evaluate and show it."""

from __future__ import annotations

import base64
import dataclasses
import html
import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from .. import _core
from ..errors import InvalidInput, TooLarge
from ..graph import FactorGraph
from ._diagrams import switched_network
from ._layout import Placement, Point, layered, oriented
from ._placed import route_round
from ._scene import Scene, text_width

MOST_TERMS = 1_000_000
"""At this size the file has some 12 MB, and a click no longer feels immediate."""
MOST_CARDS, MOST_BARS, MOST_ARCS = 2_000, 20_000, 20_000  # beyond these a browser takes seconds to open the page
_SCRIPTS = ("circuit.js", "analysis.js", "address.js", "board.js", "panel.js", "main.js")
# Pixels. A card's rows and title lines have these heights in page.css too.
_ROW, _TITLE_LINE, _MARGINS = 22, 16, 16
_NARROWEST, _WIDEST, _BESIDE_STATE = 200, 340, 142  # a card, and what a row needs for its bar and figures
_LETTER, _TITLE_LETTER = 8.0, 8.4  # in the widest of the usual system fonts
_MOST_TITLE_LINES, _MOST_ROWS = 3, 12  # a longer title is cut, and more rows scroll
_SCREEN = (1100.0, 800.0)


class Page:
    """A self-contained web page on which a click enters a finding. It shows itself in a notebook.

    Attributes
    ----------
    html : str
        The whole document.
    """

    def __init__(self, html: str) -> None:
        self.html = html

    def _repr_html_(self) -> str:
        looks = "width:100%;height:560px;border:1px solid #ccd3dc;resize:vertical"
        return (
            f'<iframe title="Model" sandbox="allow-scripts" style="{looks}" srcdoc="{html.escape(self.html)}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Page: {len(self.html):,} characters, in .html>"


def page_of(scene: Scene) -> Page:
    """Return the page of a scene, or raise `TooLarge` with the size."""
    names = scene.model._names
    if not scene.shown:
        raise InvalidInput("a page needs at least one variable to show")
    scene = dataclasses.replace(scene, shown=sorted({*scene.shown, *scene.observed, *scene.soft, *scene.roles}))
    scene.positions = scene.positions and scene.has_positions()
    _require_at_most(len(scene.shown), MOST_CARDS, "variables")
    _require_at_most(int(names.counts[scene.shown].sum()), MOST_BARS, "states")
    model, extras = (scene.model, {}) if scene.diagram is None else switched_network(scene)
    circuit = _circuit(model)
    if not scene.arcs and not model._core.is_network:
        scene.join_neighbours()
        scene.keep_around(scene.shown, 0)
    _require_at_most(len(scene.arcs), MOST_ARCS, "arcs")

    sizes = {i: _card_size(scene, i) for i in scene.shown}
    pairs = [arc[:2] for arc in scene.arcs]
    if not model._core.is_network and not all(arc.directed for arc in scene.arcs):
        pairs = oriented(sizes, pairs)
    if places := scene.fixed_places(sizes):
        route_round(places, sizes, pairs)
    else:
        places = layered(sizes, pairs, scene.page if scene.size else _SCREEN, scene.direction)
    card = {i: k for k, i in enumerate(scene.shown)}
    about = scene.annotations.model if scene.annotations is not None else None
    data = {
        "title": about.title if about else "",
        "comment": about.comment if about else "",
        "circuit": circuit,
        "variables": [_variable(scene, i, places, sizes[i]) | extras.get(i, {}) for i in scene.shown],
        "arcs": [
            {"tail": card[a], "head": card[b], "directed": arc.directed, "width": arc.width}
            | {"route": places.routes.get((a, b))}
            for (a, b), arc in zip(pairs, scene.arcs)
        ],
    }
    _require_distinct((_text(names.key(i)) for i in scene.shown), "variables")
    return Page(
        Template(_asset("page.html")).substitute(
            style=_asset("page.css"),
            script="\n".join(map(_asset, _SCRIPTS)),
            data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),  # no tag can close
        )
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _require_at_most(count: int, most: int, what: str) -> None:
    if count > most:
        raise TooLarge(f"the page would show {count:,} {what}, and the limit is {most:,}; draw a part with around=")


def _text(name: object) -> str:
    """Return a name as an address can spell it, which rules out half of a surrogate pair."""
    return re.sub("[\ud800-\udfff]", "\ufffd", str(name))


def _require_distinct(spellings: Iterable[str], what: str) -> None:
    for spelling, count in Counter(spellings).items():
        if count > 1:
            raise InvalidInput(f"{count} {what} are spelt {spelling!r}, so a page's address cannot tell them apart")


def _packed(values: Any) -> dict[str, str]:
    """Return an array in the narrowest of JavaScript's types that holds it."""
    dtype = np.dtype(np.float64) if values.dtype.kind == "f" else np.min_scalar_type(int(values.max(initial=0)))
    return {"type": dtype.name, "bytes": base64.b64encode(values.astype(dtype.newbyteorder("<")).tobytes()).decode()}


def _circuit(model: FactorGraph) -> dict[str, Any]:
    try:
        weights, log_parameters, lengths, operands = _core.flat_circuit(model._core, MOST_TERMS)
    except TooLarge as error:
        raise TooLarge(f"too large for a page: {error}; a picture, such as SVG, has no such limit") from None
    arrays = {"logParameters": log_parameters, "lengths": lengths, "operands": operands}
    return {"weights": weights} | {name: _packed(array) for name, array in arrays.items()}


def _title_lines(title: str, width: float) -> int:
    letters = (width - _MARGINS) / _TITLE_LETTER * len(title) / (text_width(title) or 1)
    return len(textwrap.wrap(title, max(int(letters), 8), max_lines=_MOST_TITLE_LINES)) or 1


def _card_size(scene: Scene, i: int) -> Point:
    states = [""] if scene.roles.get(i) == "utility" else scene.state_titles(i)
    width = round(min(max(_BESIDE_STATE + _LETTER * max(map(text_width, states)), _NARROWEST), _WIDEST))
    return width, _MARGINS + _TITLE_LINE * _title_lines(scene.title(i), width) + _ROW * min(len(states), _MOST_ROWS)


def _variable(scene: Scene, i: int, places: Placement, size: Point) -> dict[str, Any]:
    names, note = scene.model._names, scene.note(i)
    states = [_text(state) for state in names.states(i)]
    _require_distinct(states, f"states of {names.key(i)!r}")
    (x, y), (width, height) = places.centres[i], size
    return {
        "name": _text(names.key(i)),
        "title": scene.title(i),
        "lines": _title_lines(scene.title(i), width),
        "comment": note.comment,
        "colour": note.colour if re.fullmatch("#[0-9a-fA-F]{6}", note.colour) else "",
        "role": scene.roles.get(i, "chance"),
        "states": states,
        "stateTitles": scene.state_titles(i),
        "first": names.offsets.item(i),
        "box": [round(x - width / 2), round(y - height / 2), width, height],
        "finding": scene.observed.get(i),
        "likelihood": scene.soft.get(i),
    }

"""What a picture and a page both show of a model: which variables, under what titles, joined how, and where."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple
from unicodedata import east_asian_width

from ..annotation import Annotation, Annotations
from ..errors import InvalidInput, InvalidType, TooLarge
from ..graph import FactorGraph
from ..models.dynamic import Step
from ._layout import LAYER_GAP, Placement, Point, Sizes, layered
from ._placed import spread

MOST_ITEMS = 1_000_000
PAGE = (10.0, 8.0)
"""Inches. A layout aims at this shape, which suits a screen, a slide, and half of a printed page."""
_NO_NOTE = Annotation()
_THINNEST, _THICKEST = 0.5, 5.0


class Arc(NamedTuple):
    """A line between two variables, by index."""

    tail: int
    head: int
    directed: bool = True
    width: float = 1.0


def text_width(text: str) -> float:
    """Estimate the width of a line in small letters. Capitals are wider, and East Asian characters wider still."""
    return sum(1.7 if east_asian_width(c) in "WF" or c in "MWmw" else 1.2 if c.isupper() else 1 for c in text)


def require_drawable(items: int) -> None:
    """Refuse a graph with more nodes or edges than can be written out in a few seconds."""
    if items > MOST_ITEMS:
        raise TooLarge(f"the picture would have about {items:,} nodes or edges; the limit is {MOST_ITEMS:,}")


@dataclass
class Scene:
    """A model and how to show it. Variables go by index."""

    model: FactorGraph
    annotations: Annotations | None
    shown: list[int]
    arcs: list[Arc] = field(default_factory=list)
    observed: dict[int, int] = field(default_factory=dict)
    soft: dict[int, list[float]] = field(default_factory=dict)
    roles: Mapping[int, str] = field(default_factory=dict)  # "decision" or "utility"
    diagram: Any = None
    direction: str | None = None
    size: Point | None = None
    positions: bool = False
    of_variables: bool = True  # false for a junction tree

    @property
    def page(self) -> Point:
        """The size to aim at, in points."""
        width, height = self.size or PAGE
        return 72 * width, 72 * height

    def findings(self) -> dict[str, Any]:
        """Return the evidence and the likelihood, as `infer` takes them."""
        names = self.model._names
        return {
            "evidence": {names.key(i): names.states(i)[s] for i, s in self.observed.items()},
            "likelihood": {names.key(i): weights for i, weights in self.soft.items()} or None,
        }

    def note(self, i: int) -> Annotation:
        """Return a variable's annotation, which in a dynamic network is that of its name."""
        if not self._notes:
            return _NO_NOTE
        key = self.model._names.key(i)
        return self._notes.get(key) or self._notes.get(key.name if isinstance(key, Step) else key, _NO_NOTE)

    @cached_property
    def _notes(self) -> dict[Hashable, Annotation]:
        return dict(self.annotations or {})

    def title(self, i: int) -> str:
        """Return what to call a variable. A title that others have too is followed by its name."""
        key, title = self.model._names.key(i), self.note(i).title.strip()
        name = str(key.name if isinstance(key, Step) else key)
        if title and title != name and self._titles[title] > 1:
            title += f" ({name})"
        return f"{title or name} [{key.time}]" if isinstance(key, Step) else title or name

    @cached_property
    def _titles(self) -> Counter[str]:
        return Counter(note.title.strip() for note in self._notes.values())

    def state_titles(self, i: int) -> list[str]:
        """Return what to call a variable's states."""
        titles = itertools.chain(self.note(i).state_titles, itertools.repeat(""))
        return [title or str(state) for state, title in zip(self.model._names.states(i), titles)]

    def join_parents(self, core: Any, undirected: Iterable[tuple[Hashable, Hashable]]) -> None:
        """Take the arcs of a network, of which the `undirected` ones get no arrowhead."""
        open_ = {frozenset(map(self.model._names.index, edge)) for edge in undirected}
        pairs = ((p, i) for i in self.shown for p in core.given_scope(i)[:-1])
        self.arcs = [Arc(p, i, frozenset((p, i)) not in open_) for p, i in pairs]

    def join_neighbours(self) -> None:
        """Join the variables that share a factor."""
        core = self.model._core
        scopes = [sorted(core.scope(f)) for f in range(core.num_factors)]
        require_drawable(sum(len(scope) ** 2 // 2 for scope in scopes))
        pairs = {pair for scope in scopes for pair in itertools.combinations(scope, 2)}
        self.arcs = [Arc(a, b, False) for a, b in sorted(pairs)]

    def keep_around(self, centres: Iterable[int], depth: int) -> None:
        """Show only the variables that are at most `depth` arcs from the centres."""
        kept = set(centres)
        for _ in range(depth):
            reached = {v for arc in self.arcs if arc.tail in kept or arc.head in kept for v in arc[:2]}
            if reached <= kept:
                break
            kept |= reached
        self.shown = sorted(kept)
        self.arcs = [arc for arc in self.arcs if arc.tail in kept and arc.head in kept]

    def weigh_arcs(self, strengths: Mapping[Any, float]) -> None:
        """Make each arc as wide as its strength, which is listed by its ends in either order."""
        given = {}
        for pair, value in strengths.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise InvalidType(f"strength must map pairs (parent, child) to numbers, but has the key {pair!r}")
            if not hasattr(value, "__float__") or not 0 <= value < math.inf:
                raise InvalidInput(f"the strength of {pair!r} must be a finite number from 0 up, not {value!r}")
            given[tuple(map(self.model._names.index, pair))] = float(value)
        values = [given.get((a, b), given.get((b, a), 0.0)) for a, b, *_ in self.arcs]
        unit = (_THICKEST - _THINNEST) / (max(values, default=0) or 1)
        self.arcs = [arc._replace(width=round(_THINNEST + unit * v, 2)) for arc, v in zip(self.arcs, values)]

    def has_positions(self) -> bool:
        """Return whether the annotations place every variable, on one sheet and not all at one point."""
        if not self._notes:
            return False
        notes = [self.note(i) for i in self.shown]
        placed = all(len(note.position) in (2, 4) and all(map(math.isfinite, note.position)) for note in notes)
        apart = len({tuple(note.position) for note in notes}) > len(notes) // 2
        return placed and apart and len({note.submodel for note in notes}) == 1

    def steps(self) -> dict[int, Step]:
        """Return the variables that belong to a slice of time."""
        return {i: key for i in self.shown if isinstance(key := self.model._names.key(i), Step)}

    def fixed_places(self, sizes: Sizes) -> Placement | None:
        """Return the places that slices of time or the annotations dictate, if they do."""
        if steps := self.steps():
            return self._by_slice(steps, sizes)
        if not self.positions:
            return None
        boxes = {i: self.note(i).position for i in self.shown}
        middles = {i: ((box[0] + box[-2]) / 2, (box[1] + box[-1]) / 2) for i, box in boxes.items()}
        return spread(middles, sizes, self.page)

    def _by_slice(self, steps: Mapping[int, Step], sizes: Sizes) -> Placement:
        """Lay out one slice, and repeat it from left to right. Static variables go in a row above."""
        first: dict[Hashable, int] = {}
        twin = {i: first.setdefault(step.name, i) for i, step in steps.items()}
        last = max(step.time for step in steps.values())
        within = [(a, b) for a, b, *_ in self.arcs if a in steps and b in steps and steps[a].time == steps[b].time]
        arcs = [(twin[a], twin[b]) for a, b in within if steps[a].time == last]  # slices may differ in their arcs
        width, height = (max(size[axis] for size in sizes.values()) for axis in (0, 1))
        column = dict.fromkeys(first.values(), (width, height))
        one = layered(column, arcs, (self.page[0] / 2, self.page[1]), "down").centres
        left, right = min(x for x, _ in one.values()), max(x for x, _ in one.values())
        period = right - left + width + 2 * LAYER_GAP
        centres = {i: (one[twin[i]][0] - left + step.time * period, one[twin[i]][1]) for i, step in steps.items()}
        static = [i for i in self.shown if i not in steps]
        middle = sum(x for x, _ in centres.values()) / len(centres)
        for k, i in enumerate(static):
            centres[i] = middle + (k - (len(static) - 1) / 2) * (width + LAYER_GAP), -height / 2 - LAYER_GAP / 2
        return Placement(centres)

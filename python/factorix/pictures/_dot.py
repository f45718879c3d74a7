"""Graphs in Graphviz's DOT language. Nodes go by number, so that a name only ever appears as escaped text."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Iterable, Sequence

import numpy as np

from ..arguments import Floats
from ..markup import BAR, OBSERVED_BAR, TRACK, as_text
from ._layout import Placement, Point, fitted_layers, layered
from ._picture import MOST_LAID_OUT
from ._placed import route_round
from ._scene import Arc, Scene, text_width

MOST_STATES = 12
_BAR_WIDTH = 64
_TITLE_WIDTH = 24  # characters in a line of a title
_LETTER, _LINE_HEIGHT = 7, 15  # points, for estimating the size of a node
# Nodes and edges up to which Graphviz does each job in a few seconds.
_MOST_POLISHED, _MOST_LAYERED, _MOST_ROUTED_FREELY, _MOST_SPRUNG = 400, 4000, 200, 1500
_FILL, _OBSERVED_FILL, _LINE = "#eef4fb", "#fdebd3", "#5b6675"
_TABLE = '<TABLE BORDER="0" CELLSPACING="0" {}>{}</TABLE>'
_SHAPES = {
    "chance": ", shape=ellipse, style=filled",
    "decision": ', style=filled, fillcolor="#e3f3e4"',
    "utility": ', shape=diamond, style=filled, fillcolor="#f3e8f7"',
}


def probability(p: float) -> str:
    """Return a percentage, or for a rare event a number such as 7e-7. Only the certain is 100%."""
    if p in (0, 1):
        return f"{p:.0%}"
    if p < 0.001:
        digits, exponent = f"{p:.1e}".split("e")
        return f"{digits.removesuffix('.0')}e{int(exponent)}"
    return "&gt;99.9%" if p >= 0.9995 else f"{p:.1%}"


def _label(name: object) -> str:
    """Graphviz expands backslash escapes even in HTML labels, and refuses an empty element."""
    return as_text(name).replace("\\", "\\\\") or " "


def _width(text: str) -> float:
    """Estimate the width of a line, generously."""
    return _LETTER * text_width(html.unescape(as_text(text)))


def _bar(p: float, colour: str) -> str:
    filled = round(p * _BAR_WIDTH)
    cells = "".join(
        f'<TD FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="9" BGCOLOR="{fill}"></TD>'
        for width, fill in ((filled, colour), (_BAR_WIDTH - filled, TRACK))
        if width
    )
    return _TABLE.format(f'CELLPADDING="0" FIXEDSIZE="TRUE" WIDTH="{_BAR_WIDTH}" HEIGHT="9"', f"<TR>{cells}</TR>")


class Drawing:
    """A scene, perhaps with marginals, as any kind of graph."""

    def __init__(self, scene: Scene, marginals: Floats | None = None, caption: str = "") -> None:
        self.scene, self.names, self.marginals, self.caption = scene, scene.model._names, marginals, caption

    def network(self) -> str:
        scene = self.scene
        if len(scene.shown) + len(scene.arcs) > _MOST_LAYERED or self._is_placed:
            return self._of_variables("digraph", scene.arcs, "->")
        sizes = {i: self._size(i) for i in scene.shown}
        pairs = [arc[:2] for arc in scene.arcs]
        direction, _, folded = fitted_layers(sizes, pairs, scene.page, scene.direction)
        size = len(sizes) + len(pairs)
        if size <= _MOST_POLISHED and not folded:  # Graphviz does this best, but it can neither fold nor bundle
            items = [*map(self._variable, scene.shown), *(self._arc(arc, "->") for arc in scene.arcs)]
            return self._graph("digraph", self._layered(size, direction, 0.45), items)
        places = layered(sizes, pairs, scene.page, scene.direction, slide=0 if scene.roles else 0.3)
        nodes = [self._variable(i, places, sizes[i]) for i in scene.shown]
        arcs = [self._arc(arc, "->", places.routes.get(arc[:2])) for arc in scene.arcs]
        return self._graph("digraph", "layout=nop2", nodes + arcs)

    def markov(self) -> str:
        return self._of_variables("graph", self.scene.arcs, "--")

    def factor_graph(self) -> str:
        core, shown = self.scene.model._core, set(self.scene.shown)
        factors = [f for f in range(core.num_factors) if shown.issuperset(core.scope(f))]
        square = f'shape=square, style=filled, fillcolor="{_LINE}", width=0.14, height=0.14, fixedsize=true, label=""'
        nodes = [f'f{f} [{square}, tooltip="factor {f}"]' for f in factors]
        edges = [f"f{f} -- v{i}" for f in factors for i in core.scope(f)]
        items = [*map(self._variable, self.scene.shown), *nodes, *edges]
        return self._graph("graph", self._sprung(len(items)), items)

    def junction_tree(self, cliques: Sequence[Sequence[int]], edges: Iterable[tuple[int, int]]) -> str:
        nodes = [f"c{c} [label=<{self._listed(clique)}>]" for c, clique in enumerate(cliques)]
        links = []
        for e, (a, b) in enumerate(edges):
            if shared := sorted(set(cliques[a]) & set(cliques[b])):
                looks = 'style=filled, fillcolor=white, color="#b8c0cc", fontsize=9, height=0.2, margin="0.06,0.03"'
                nodes.append(f"s{e} [{looks}, label=<{self._listed(shared)}>]")
                links += [f"c{a} -- s{e}", f"s{e} -- c{b}"]
        size = len(nodes) + len(links)
        layout = self._layered(size, self.scene.direction, 0.2) if size <= _MOST_LAYERED else self._sprung(size)
        return self._graph("graph", layout, nodes + links)

    @property
    def _is_placed(self) -> bool:
        return len(self.scene.shown) <= MOST_LAID_OUT and (self.scene.positions or bool(self.scene.steps()))

    @property
    def _edge_length(self) -> float:
        """In inches."""
        return 1.0 if self.marginals is None else 2.4

    @staticmethod
    def _layered(size: int, direction: str | None, spacing: float) -> str:
        layout = f"layout=dot, rankdir={'LR' if direction == 'right' else 'TB'}, ranksep={spacing}, nodesep=0.25"
        return layout + ", nslimit=2, mclimit=0.3, splines=line" * (size > _MOST_POLISHED)

    def _sprung(self, size: int) -> str:
        if size <= _MOST_ROUTED_FREELY:
            return 'layout=neato, overlap=false, sep="+10", pack=true, splines=true'
        springs = "layout=neato, maxiter=200, pack=true, scale=1.5"
        if size > _MOST_SPRUNG:  # this layout has about the same extent whatever the size
            springs = f"layout=sfdp, K=3, scale={self._edge_length * (size / _MOST_POLISHED) ** 0.5:.1f}"
        # Unlike the default way of parting nodes, this one stays quick. It needs that room, or it stacks them up.
        return f'{springs}, overlap=vpsc, sep="+8"'

    def _of_variables(self, kind: str, arcs: list[Arc], line: str) -> str:
        """Return a graph whose variables are where the scene puts them, or else where springs do."""
        scene, size = self.scene, len(self.scene.shown) + len(arcs)
        sizes = {i: self._size(i) for i in scene.shown} if self._is_placed else {}
        places = scene.fixed_places(sizes) if sizes else None
        if places and size > _MOST_ROUTED_FREELY:
            route_round(places, sizes, [arc[:2] for arc in arcs])
            nodes = [self._variable(i, places, sizes[i]) for i in scene.shown]
            return self._graph(
                kind, "layout=nop2", nodes + [self._arc(a, line, places.routes.get(a[:2])) for a in arcs]
            )
        items = [self._variable(i, places) for i in scene.shown] + [self._arc(arc, line) for arc in arcs]
        return self._graph(kind, "layout=nop, splines=true" if places else self._sprung(size), items)

    def _arc(self, arc: Arc, line: str, route: list[Point] | None = None) -> str:
        looks = ["dir=none"] * (line == "->" and not arc.directed) + [f"penwidth={arc.width}"] * (arc.width != 1)
        looks += ["style=dashed"] * (self.scene.roles.get(arc.head) == "decision")
        if route:
            *spline, tip = (f"{x},{-y}" for x, y in route)
            looks.append('pos="{}"'.format(" ".join([f"e,{tip}", *spline] if arc.directed else [*spline[:-1], tip])))
        return f"v{arc.tail} {line} v{arc.head}" + (f" [{', '.join(looks)}]" if looks else "")

    def _graph(self, kind: str, layout: str, items: list[str]) -> str:
        if self.scene.size:
            layout += ', size="{:f},{:f}"'.format(*self.scene.size)
        caption = f", label=<{_label(self.caption)}>" if self.caption else ""
        lines = [
            f"graph [{layout}, pad=0.15, outputorder=edgesfirst]",
            f'graph [fontname=Helvetica, fontsize=10, fontcolor="{_LINE}"{caption}]',
            f'node [shape=box, style="rounded,filled", fillcolor="{_FILL}", color="{_LINE}", fontname=Helvetica, '
            'fontsize=11, width=0.35, height=0.32, margin="0.1,0.05"]',
            f'edge [color="{_LINE}", arrowsize=0.7, len={self._edge_length}]',
            *items,
        ]
        return f"{kind} model {{\n" + "".join(f"  {line};\n" for line in lines) + "}\n"

    def _listed(self, indices: Sequence[int]) -> str:
        """Return the names of some variables, three to a line."""
        marked = f'<FONT COLOR="{OBSERVED_BAR}">{{}}</FONT>'
        words = [(marked if i in self.scene.observed else "{}").format(_label(self.names.key(i))) for i in indices]
        return "<BR/>".join(", ".join(words[k : k + 3]) for k in range(0, len(words), 3)) or " "

    def _variable(self, i: int, places: Placement | None = None, size: Point | None = None) -> str:
        scene, role = self.scene, self.scene.roles.get(i, "chance")
        is_oval = scene.roles and self.marginals is None  # bars would not fit an oval
        looks = _SHAPES[role] if role != "chance" or is_oval else ""
        if i in scene.observed:
            looks += f', fillcolor="{_OBSERVED_FILL}", color="{OBSERVED_BAR}", penwidth=2'
        elif i in scene.soft:
            looks += f', style="rounded,filled,dashed", color="{OBSERVED_BAR}", penwidth=2'
        if places:
            looks += f', pos="{places.centres[i][0]:.1f},{-places.centres[i][1]:.1f}!"'
        if size:
            looks += f", width={size[0] / 72:.3f}, height={size[1] / 72:.3f}"
        return f"v{i} [label=<{self._content(i)}>{looks}]"

    def _heading(self, i: int) -> list[str]:
        """Return a variable's title in lines, with its finding where no bars show that."""
        scene, title = self.scene, self.scene.title(i)
        lines = textwrap.wrap(title, _TITLE_WIDTH, max_lines=4, placeholder="…") if scene.note(i).title else []
        lines = lines or [title]
        if i in scene.observed and self.marginals is None:
            lines[-1] += f" = {scene.state_titles(i)[scene.observed[i]]}"
        return lines + ["(soft evidence)"] * (i in scene.soft)

    def _has_bars(self, i: int) -> bool:
        return self.marginals is not None and self.scene.roles.get(i) != "utility"

    def _size(self, i: int) -> Point:
        """Estimate the width and height of a variable's node."""
        lines = self._heading(i)
        width, rows = max(map(_width, lines)), len(lines)
        if self._has_bars(i):
            states = self.scene.state_titles(i)
            width = max(width, max(map(_width, states)) + _width(">99.9%") + _BAR_WIDTH)
            rows += min(len(states), MOST_STATES)
        around = 2 if self.scene.roles.get(i) == "utility" else 1.4 if self.scene.roles else 1  # a diamond, an oval
        return around * (width + 2.5 * _LETTER), around * _LINE_HEIGHT * (rows + 0.7)

    def _content(self, i: int) -> str:
        name = "<BR/>".join(map(_label, self._heading(i)))
        if self.marginals is None or not self._has_bars(i):
            return name
        states = self.scene.state_titles(i)
        marginal = self.marginals[self.names.offsets[i] : self.names.offsets[i + 1]]
        order = np.argsort(-marginal, kind="stable")
        shown = len(order) if len(order) <= MOST_STATES else MOST_STATES - 1
        rows = [(_label(states[s]), marginal.item(s)) for s in sorted(order[:shown].tolist())]
        if shown < len(order):
            rows.append((f"<I>{len(order) - shown} others</I>", marginal[order[shown:]].sum()))
        colour = OBSERVED_BAR if i in self.scene.observed else BAR
        body = "".join(
            f'<TR><TD ALIGN="RIGHT"><FONT POINT-SIZE="9">{state}</FONT></TD><TD>{_bar(p, colour)}</TD>'
            f'<TD ALIGN="RIGHT"><FONT POINT-SIZE="9">{probability(p)}</FONT></TD></TR>'
            for state, p in rows
        )
        return _TABLE.format('CELLPADDING="1"', f'<TR><TD COLSPAN="3"><B>{name}</B></TD></TR>{body}')

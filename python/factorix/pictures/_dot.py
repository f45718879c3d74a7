"""Graphs in Graphviz's DOT language. Nodes go by number, so that a name only ever appears as escaped text."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..arguments import Floats
from ..errors import TooLarge
from ..graph import FactorGraph
from ..markup import BAR, OBSERVED_BAR, TRACK, as_text, percent

MOST_STATES = 12
MOST_ITEMS = 1_000_000
_BAR_WIDTH = 64
_FILL, _OBSERVED_FILL, _LINE = "#eef4fb", "#fdebd3", "#5b6675"
_TABLE = '<TABLE BORDER="0" CELLSPACING="0" {}>{}</TABLE>'


def _label(name: object) -> str:
    """Graphviz expands backslash escapes even in HTML labels, and refuses an empty element."""
    return as_text(name).replace("\\", "\\\\") or " "


def _bar(p: float, colour: str) -> str:
    filled = round(p * _BAR_WIDTH)
    cells = "".join(
        f'<TD FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="9" BGCOLOR="{fill}"></TD>'
        for width, fill in ((filled, colour), (_BAR_WIDTH - filled, TRACK))
        if width
    )
    return _TABLE.format(f'CELLPADDING="0" FIXEDSIZE="TRUE" WIDTH="{_BAR_WIDTH}" HEIGHT="9"', f"<TR>{cells}</TR>")


class Drawing:
    """A model with what is to be shown of it: observed states by variable index, and perhaps marginals."""

    def __init__(
        self, model: FactorGraph, observed: Mapping[int, int], marginals: Floats | None = None, caption: str = ""
    ) -> None:
        self.core, self.names = model._core, model._names
        self.observed, self.marginals, self.caption = observed, marginals, caption
        self._require_drawable(len(self.names) + self.core.num_factors)

    def network(self) -> str:
        arcs = [f"v{p} -> v{i}" for i in range(len(self.names)) for p in self.core.given_scope(i)[:-1]]
        return self._graph("digraph", self._variables(), arcs, layered=True)

    def markov(self) -> str:
        scopes = [sorted(self.core.scope(f)) for f in range(self.core.num_factors)]
        self._require_drawable(sum(len(scope) ** 2 // 2 for scope in scopes))
        pairs = sorted({pair for scope in scopes for pair in itertools.combinations(scope, 2)})
        return self._graph("graph", self._variables(), [f"v{a} -- v{b}" for a, b in pairs], layered=False)

    def factor_graph(self) -> str:
        factors = range(self.core.num_factors)
        square = f'shape=square, style=filled, fillcolor="{_LINE}", width=0.14, height=0.14, fixedsize=true, label=""'
        nodes = self._variables() + [f'f{f} [{square}, tooltip="factor {f}"]' for f in factors]
        return self._graph(
            "graph", nodes, [f"f{f} -- v{i}" for f in factors for i in self.core.scope(f)], layered=False
        )

    def junction_tree(self, cliques: Sequence[Sequence[int]], edges: Iterable[tuple[int, int]]) -> str:
        nodes = [f"c{c} [label=<{self._listed(clique)}>]" for c, clique in enumerate(cliques)]
        links = []
        for e, (a, b) in enumerate(edges):
            if shared := sorted(set(cliques[a]) & set(cliques[b])):
                looks = 'style=filled, fillcolor=white, color="#b8c0cc", fontsize=9, height=0.2, margin="0.06,0.03"'
                nodes.append(f"s{e} [{looks}, label=<{self._listed(shared)}>]")
                links += [f"c{a} -- s{e}", f"s{e} -- c{b}"]
        return self._graph("graph", nodes, links, layered=True, spacing=0.2)

    @property
    def _edge_length(self) -> float:
        """In inches. Moving overlapping nodes apart afterwards is slow, so they start far enough apart."""
        return 1.0 if self.marginals is None else 2.4

    @staticmethod
    def _require_drawable(items: int) -> None:
        if items > MOST_ITEMS:
            raise TooLarge(f"the picture would have about {items:,} nodes or edges; the limit is {MOST_ITEMS:,}")

    def _graph(self, kind: str, nodes: list[str], edges: list[str], *, layered: bool, spacing: float = 0.45) -> str:
        size = len(nodes) + len(edges)
        if layered and size <= 4000:
            layout = f"layout=dot, ranksep={spacing}, nodesep=0.25" + (
                ", nslimit=2, mclimit=0.3, splines=line" * (size > 400)
            )
        elif size <= 200:
            layout = 'layout=neato, overlap=false, sep="+10", pack=true, splines=true'
        elif size <= 1500:
            layout = "layout=neato, maxiter=200, pack=true"
        else:
            layout = f"layout=sfdp, K={3 * self._edge_length}"
        caption = f", label=<{_label(self.caption)}>" if self.caption else ""
        lines = [
            f"graph [{layout}, pad=0.15, outputorder=edgesfirst]",
            f'graph [fontname=Helvetica, fontsize=10, fontcolor="{_LINE}"{caption}]',
            f'node [shape=box, style="rounded,filled", fillcolor="{_FILL}", color="{_LINE}", fontname=Helvetica, '
            'fontsize=11, width=0.35, height=0.32, margin="0.1,0.05"]',
            f'edge [color="{_LINE}", arrowsize=0.7, len={self._edge_length}]',
            *nodes,
            *edges,
        ]
        return f"{kind} model {{\n" + "".join(f"  {line};\n" for line in lines) + "}\n"

    def _listed(self, indices: Sequence[int]) -> str:
        """Return the names of some variables, three to a line."""
        words = [_label(self.names.key(i)) for i in indices]
        words = [
            f'<FONT COLOR="{OBSERVED_BAR}">{w}</FONT>' if i in self.observed else w for i, w in zip(indices, words)
        ]
        return "<BR/>".join(", ".join(words[k : k + 3]) for k in range(0, len(words), 3)) or " "

    def _variables(self) -> list[str]:
        marked = f', fillcolor="{_OBSERVED_FILL}", color="{OBSERVED_BAR}", penwidth=2'
        return [f"v{i} [label=<{self._content(i)}>{marked * (i in self.observed)}]" for i in range(len(self.names))]

    def _content(self, i: int) -> str:
        name, states = _label(self.names.key(i)), self.names.states(i)
        if self.marginals is None:
            return f"{name} = {_label(states[self.observed[i]])}" if i in self.observed else name
        marginal = self.marginals[self.names.offsets[i] : self.names.offsets[i + 1]]
        order = np.argsort(-marginal, kind="stable")
        shown = len(order) if len(order) <= MOST_STATES else MOST_STATES - 1
        rows = [(_label(states[s]), marginal.item(s)) for s in sorted(order[:shown].tolist())]
        if shown < len(order):
            rows.append((f"<I>{len(order) - shown} others</I>", marginal[order[shown:]].sum()))
        colour = OBSERVED_BAR if i in self.observed else BAR
        body = "".join(
            f'<TR><TD ALIGN="RIGHT"><FONT POINT-SIZE="9">{state}</FONT></TD><TD>{_bar(p, colour)}</TD>'
            f'<TD ALIGN="RIGHT"><FONT POINT-SIZE="9">{percent(p)}</FONT></TD></TR>'
            for state, p in rows
        )
        return _TABLE.format('CELLPADDING="1"', f'<TR><TD COLSPAN="3"><B>{name}</B></TD></TR>{body}')

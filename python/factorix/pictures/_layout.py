"""Where boxes go: in layers that fit a page. Lengths are in points, and y runs down.

The layered method is that of K. Sugiyama, S. Tagawa and M. Toda, IEEE Trans. Systems, Man and Cybernetics 11(2), 1981.
"""

from __future__ import annotations

import graphlib
import itertools
import math
import operator
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..inference import most_probable
from ..models import MarkovNetwork

Point: TypeAlias = tuple[float, float]
Sizes: TypeAlias = Mapping[int, Point]
Pairs: TypeAlias = Sequence[tuple[int, int]]

GAP, LAYER_GAP = 18.0, 40.0  # between neighbours, and between layers, where arrowheads need room
_LANE = 12.0  # what the arcs from one node, which run together, take of a layer that they pass through
_ARROW = 8.0  # the straight end of an arc
_SLACK = 1.15  # how much broader than its broadest layer a drawing may be, to straighten arcs
_MOST_LANES = 50_000  # ordering more takes over a second, and nobody could follow so many arcs
_MOST_CUTS = 40  # each lowers some nodes by a layer or more, and a network of hundreds needs about twenty
_SLOPE, _MOST_GAPS = (
    0.06,
    3,
)  # below this slope arcs merge to the eye, so a gap between layers grows, up to so many times
_SWEEPS = 8  # the order of a layer seldom changes after these
_WORTH_A_CHANGE = 1.15  # the gain in scale for which a plainer layout is given up


@dataclass
class Placement:
    """The centre of each box, and for some arcs a route: the points of a cubic Bezier spline, and then its tip."""

    centres: dict[int, Point]
    routes: dict[tuple[int, int], list[Point]] = field(default_factory=dict)


def _neighbours(nodes: Iterable[int], arcs: Pairs) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
    parents: dict[int, list[int]] = {v: [] for v in nodes}
    children: dict[int, list[int]] = {v: [] for v in parents}
    for a, b in arcs:
        parents[b].append(a)
        children[a].append(b)
    return parents, children


def oriented(nodes: Iterable[int], edges: Pairs) -> list[tuple[int, int]]:
    """Return undirected edges as arcs with no cycle, pointing the way that a breadth-first search goes."""
    before, after = _neighbours(nodes, edges)
    place: dict[int, int] = {}
    for start in before:
        queue = [start]
        for v in queue:
            if v not in place:
                place[v] = len(place)
                queue += before[v] + after[v]
    return [(a, b) if place[a] < place[b] else (b, a) for a, b in edges]


def _shortened(rank: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return ranks under which the arcs, by their ends, are shortest in sum and still point down.

    The best set of nodes to lower is closed under the arcs that span one layer, so a minimum cut finds it (J.-C.
    Picard, "Maximal closure of a graph and applications to combinatorial problems", Management Science 22, 1976).
    """
    tails, heads = ends.T
    stretch = np.bincount(heads, minlength=len(rank)) - np.bincount(tails, minlength=len(rank))
    unary = np.outer(stretch + 0.5 / len(rank), [0, 1])  # of two sets that gain as much, the smaller
    for _ in range(_MOST_CUTS):
        slack = rank[heads] - rank[tails] - 1
        closure = MarkovNetwork.from_pairwise_energies(unary, ends[slack == 0], np.array([[0, 0], [np.inf, 0]]))
        lowered = most_probable(closure, method="mincut").to_numpy()
        if not lowered.any():
            break
        rank = rank + lowered * slack[lowered[tails] > lowered[heads]].min()
    return rank


def _ranks(nodes: Iterable[int], arcs: Pairs) -> list[list[int]]:
    """Return layers in which arcs point down and are short. In each, nodes that hang from above come first."""
    parents, children = _neighbours(nodes, arcs)
    rank: dict[int, int] = {}
    for v in graphlib.TopologicalSorter(parents).static_order():
        rank[v] = 1 + max((rank[p] for p in parents[v]), default=-1)
    for v in reversed(rank):  # a good start saves most of the cuts
        if len(children[v]) > len(parents[v]):
            rank[v] = min(rank[c] for c in children[v]) - 1
    if arcs:
        index = {v: k for k, v in enumerate(rank)}
        ends = np.array([(index[a], index[b]) for a, b in arcs])
        rank = dict(zip(rank, _shortened(np.array(list(rank.values())), ends).tolist()))
    layers = defaultdict(list)
    for v in sorted(rank, key=lambda v: (len(children[v]) - len(parents[v]), v)):
        layers[rank[v]].append(v)
    return [layers[r] for r in sorted(layers)]


def _turned(sizes: Sizes, direction: str | None) -> Sizes:
    return {v: (h, w) for v, (w, h) in sizes.items()} if direction == "right" else sizes


def _reaches(level: Mapping[int, int], arcs: Pairs) -> dict[int, int]:
    """Return the last layer to which each node has an arc."""
    last: dict[int, int] = {}
    for a, b in arcs:
        last[a] = max(last.get(a, 0), level[b])
    return last


def _scale(layers: list[list[int]], sizes: Sizes, arcs: Pairs, page: Point) -> float:
    """Estimate by how much a drawing in these layers must be scaled to fill the page."""
    level = {v: k for k, layer in enumerate(layers) for v in layer}
    starting = [0] * (len(layers) + 1)
    for a, end in _reaches(level, arcs).items():
        starting[level[a] + 1] += 1
        starting[end] -= 1
    passing = itertools.accumulate(starting)
    breadth = max(sum(sizes[v][0] + GAP for v in layer) + _LANE * lanes for layer, lanes in zip(layers, passing))
    depth = sum(max(sizes[v][1] for v in layer) + LAYER_GAP for layer in layers)
    return min(page[0] / breadth, page[1] / depth, 1)


def fitted_layers(sizes: Sizes, arcs: Pairs, page: Point, direction: str | None) -> tuple[str, list[list[int]], bool]:
    """Return the direction and layers that fill a page best, and whether any wide layer was folded into several."""
    ranks = _ranks(sizes, arcs)
    best, found = 0.0, (direction or "down", ranks, False)
    widest = most = max(map(len, ranks), default=0)
    while most > 1:
        parts = ((layer, math.ceil(len(layer) / most)) for layer in ranks)
        layers = [part.tolist() for layer, count in parts for part in np.array_split(layer, count)]
        for way in [direction] if direction else ["down", "right"]:
            scale = _scale(layers, _turned(sizes, way), arcs, page if way == "down" else (page[1], page[0]))
            if scale > best * _WORTH_A_CHANGE:
                best, found = scale, (way, layers, most < widest)
        most = most * 3 // 4
    return found


def _packed(wanted: Sequence[float], breadths: Sequence[float], room: float) -> list[float]:
    """Return the centres nearest to those wanted that are in order, apart and in the room (pool adjacent violators)."""
    least = [end - breadth / 2 for end, breadth in zip(itertools.accumulate(breadths), breadths)]
    pools: list[tuple[float, int]] = []
    for x, offset in zip(wanted, least):
        total, count = x - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            total, count = total + pools[-1][0], count + pools.pop()[1]
        pools.append((total, count))
    spare = room - sum(breadths)
    shifts = (min(max(total / count, 0), spare) for total, count in pools for _ in range(count))
    return [shift + offset for shift, offset in zip(shifts, least)]


def layered(sizes: Sizes, arcs: Pairs, page: Point, direction: str | None, slide: float = 0.4) -> Placement:
    """Place boxes in layers, each near the mean of its neighbours, with lanes for the arcs that pass a layer.

    An arc meets a box at most `slide` of its breadth from the middle of a side.
    """
    direction, layers, _ = fitted_layers(sizes, arcs, page, direction)
    sizes = _turned(sizes, direction)
    level = {v: k for k, layer in enumerate(layers) for v in layer}
    depths = [max(sizes[v][1] for v in layer) for layer in layers]
    reaches, unused = _reaches(level, arcs), itertools.count(-1, -1)
    is_routed = sum(level[b] - level[a] for a, b in arcs) <= _MOST_LANES
    trunks = {a: [a, *(next(unused) for _ in range(level[a] + 1, end) if is_routed)] for a, end in reaches.items()}
    for a, trunk in trunks.items():
        for k, lane in enumerate(trunk[1:], level[a] + 1):
            layers[k].insert(len(layers[k]) // 2, lane)
    chains = {(a, b): [*trunks[a][: level[b] - level[a]], b] for a, b in arcs}
    links = sorted({link for chain in chains.values() for link in itertools.pairwise(chain)})
    above, below = _neighbours(itertools.chain(*layers), links)
    breadth = {v: sizes[v][0] + GAP if v >= 0 else _LANE for v in above}
    room = _SLACK * max(sum(map(breadth.__getitem__, layer)) for layer in layers)
    x = dict.fromkeys(above, room / 2)
    both = {v: above[v] + below[v] for v in x}
    for sweep, near in enumerate([above, below] * _SWEEPS + [both] * _SWEEPS, -2 * _SWEEPS):
        # The last few sweeps draw each long arc towards one straight line.
        lanes = [trunk[1:] for trunk in trunks.values() if trunk[1:] and sweep >= _SWEEPS // 2]
        lines = {v: line for each in lanes for line in [statistics.median(x[u] for u in each)] for v in each}
        for layer in reversed(layers) if near is below else layers:
            wanted = {v: sum([x[u] for u in near[v]]) / len(near[v]) if near[v] else x[v] for v in layer}
            if near is not both:  # which only straightens
                layer.sort(key=wanted.__getitem__)
            x.update(zip(layer, _packed([lines.get(v, wanted[v]) for v in layer], [breadth[v] for v in layer], room)))
    layer_of, gaps = {v: k for k, layer in enumerate(layers) for v in layer}, [LAYER_GAP] * len(layers)
    for a, b in links:
        gaps[layer_of[a]] = max(gaps[layer_of[a]], min(_SLOPE * abs(x[a] - x[b]), _MOST_GAPS * LAYER_GAP))
    tops = itertools.accumulate(map(operator.add, depths, gaps), initial=LAYER_GAP)
    middles = [top + depth / 2 for top, depth in zip(tops, depths)]

    def port(v: int, other: int) -> float:
        """Return where an arc meets a box: towards its other end, so that arrowheads do not pile up."""
        return x[v] + slide * sizes[v][0] * math.tanh((x[other] - x[v]) / (2 * sizes[v][0]))

    def route(a: int, b: int) -> list[Point]:
        chain = chains[a, b]
        across = [port(a, chain[1]), *(x[lane] for lane in chain[1:-1]), port(b, chain[-2])]
        tip = across[-1], middles[level[b]] - sizes[b][1] / 2
        points = [(across[0], middles[level[a]] + sizes[a][1] / 2)]
        for k, (here, there) in enumerate(itertools.pairwise(across), level[a]):
            start = middles[k] + depths[k] / 2
            end = min(start + gaps[k], tip[1] - _ARROW)
            points += [points[-1], (here, start), (here, start)]
            points += [(here, (start + end) / 2), (there, (start + end) / 2), (there, end)]
        return [*points, points[-1], *[(tip[0], tip[1] - _ARROW)] * 2, tip]

    def placed(across: float, along: float) -> Point:
        return (round(across, 1), round(along, 1)) if direction == "down" else (round(along, 1), round(across, 1))

    routes = {arc: [placed(*point) for point in route(*arc)] for arc in arcs if is_routed}
    return Placement({v: placed(x[v], middles[level[v]]) for v in sizes}, routes)

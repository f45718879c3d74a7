"""Boxes whose arrangement is given, as by a file: how far apart they go, and how arcs get round them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping

import numpy as np

from ..arguments import Floats
from ._layout import GAP, Pairs, Placement, Point, Sizes

_FREED, _MOST_ENLARGED = 0.6, 4.0  # the share of boxes that enlarging should free, and its limit; the rest move down
_KEPT_FREE = 0.95  # the share that shrinking must leave free, where the file's boxes were the larger
_STRETCHES = 1, 1.4, 2  # of heights against widths; a box with bars is taller than the one that the file placed
_CLEARANCE = GAP / 3  # between an arc and a box that it passes
_BEND = 8.0  # how far before a corner an arc starts to turn; its last piece is as long, which an arrowhead covers
_MOST_OBSTACLES, _MOST_ROUTED = 16, 1000  # for one arc, and arcs; beyond these, routing takes seconds
_CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])


def _scaled(xy: Floats, wh: Floats) -> Floats:
    needs = []
    for k in range(len(xy)):
        with np.errstate(divide="ignore"):
            needs.append(np.delete(((wh + wh[k]) / 2 / abs(xy - xy[k])).min(axis=1), k).max(initial=0))
    usual, crowded = np.quantile(np.minimum(needs, _MOST_ENLARGED), [_FREED, _KEPT_FREE]).tolist()
    xy = xy * max(usual, min(crowded, 1))
    order = np.argsort(xy[:, 1], kind="stable")
    for done, k in enumerate(order):
        earlier = order[:done]
        column = earlier[abs(xy[earlier, 0] - xy[k, 0]) < (wh[earlier, 0] + wh[k, 0] - GAP) / 2]
        xy[k, 1] = (xy[column, 1] + (wh[column, 1] + wh[k, 1]) / 2).max(initial=xy[k, 1])
    return xy


def spread(points: Mapping[int, Point], sizes: Sizes, page: Point) -> Placement:
    """Scale an arrangement that was made for other boxes, and move down any box that still covers another."""
    xy, wh = np.array([points[v] for v in sizes], dtype=float), np.array(list(sizes.values())) + GAP
    tried = (_scaled(xy * [1, stretch], wh) for stretch in _STRETCHES)
    best = min(tried, key=lambda centres: (((centres + wh / 2).max(0) - (centres - wh / 2).min(0)) / page).max())
    return Placement({v: (x, y) for v, (x, y) in zip(sizes, best.tolist())})


def _crossings(starts: Floats, ends: Floats, centres: Floats, halves: Floats) -> Floats:
    """Return, for each segment and box, how far along it leaves the box, from 0 to 1; 0 if it never is inside."""
    step = (ends - starts)[..., None, :]
    towards = centres - starts[..., None, :]
    times = np.stack([towards - halves, towards + halves]) / np.where(step == 0, 1e-9, step)
    enters, leaves = times.min(axis=0).max(axis=-1).clip(0), times.max(axis=0).min(axis=-1).clip(max=1)
    return np.where(enters < leaves, leaves, 0)


def _shortest(points: Floats, is_blocked: Floats) -> Floats | None:
    """Return the shortest path from the first point to the second, by Bellman and Ford's relaxation."""
    lengths = np.where(is_blocked, np.inf, np.linalg.norm(points - points[:, None], axis=-1))
    np.fill_diagonal(lengths, np.inf)
    left = np.where(np.arange(len(points)) == 1, 0, np.inf)
    while ((shorter := (lengths + left).min(axis=1)) < left).any():
        left = np.minimum(left, shorter)
    path = [0]
    while path[-1] != 1 and left[0] < np.inf and len(path) <= len(points):
        path.append(int((lengths[path[-1]] + left).argmin()))
    return points[path] if path[-1] == 1 else None


def _detour(a: int, b: int, centres: Floats, halves: Floats) -> Floats | None:
    """Return a path from the middle of one box to that of another round the corners of those between, if it needs one.

    It takes as obstacles only the boxes that earlier attempts ran into.
    """
    path: Floats | None = centres[[a, b]]
    obstacles: list[int] = []
    while path is not None:
        struck = _crossings(path[:-1], path[1:], centres, halves + _CLEARANCE / 2).sum(axis=0)
        struck[[a, b]] = 0
        if not struck.any():
            return path if obstacles else None
        obstacles += np.flatnonzero(struck).tolist()
        if len(obstacles) > _MOST_OBSTACLES:
            break
        corners = (centres[obstacles, None] + _CORNERS * (halves[obstacles, None] + _CLEARANCE)).reshape(-1, 2)
        outside = (abs(corners[:, None] - centres[[a, b]]) > halves[[a, b]]).any(axis=-1).all(axis=-1)
        points = np.concatenate([centres[[a, b]], corners[outside]])
        starts, ends = np.broadcast_arrays(points[:, None], points)
        path = _shortest(
            points, _crossings(starts, ends, centres[obstacles], halves[obstacles] + _CLEARANCE / 2).sum(-1)
        )
    return None


def _spline(path: Floats) -> list[Point]:
    """Return a path with its corners rounded, in the form of `Placement.routes`."""
    points = [path[0]]
    for before, after in itertools.pairwise(path):
        turn = (after - before) * min(_BEND / (math.dist(before, after) or 1), 0.5)
        points += [before, before, before + turn, before + turn, after - turn, after - turn]
    return [(x, y) for x, y in np.round([*points, path[-1]], 1).tolist()]


def route_round(places: Placement, sizes: Sizes, arcs: Pairs) -> None:
    """Give a route to each arc that would pass behind a box if it were straight."""
    index = {v: k for k, v in enumerate(sizes)}
    centres, halves = np.array([places.centres[v] for v in sizes]), np.array(list(sizes.values())) / 2
    for a, b in arcs if len(arcs) <= _MOST_ROUTED else ():
        if (path := _detour(index[a], index[b], centres, halves)) is not None:
            for end, near, box in (0, 1, [index[a]]), (-1, -2, [index[b]]):
                inside = _crossings(path[end], path[near], centres[box], halves[box])
                path[end] += inside * (path[near] - path[end])
            places.routes[a, b] = _spline(path)

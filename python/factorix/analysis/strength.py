"""How often each arc comes back when the rows are resampled, and the network of those that mostly do.

N. Friedman, M. Goldszmidt and A. Wyner, "Data analysis with Bayesian networks: a bootstrap approach", UAI 1999.
M. Scutari and R. Nagarajan, "Identifying significant edges in graphical models of molecular networks", Artificial
Intelligence in Medicine 57, 2013.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from .. import _core
from ..arguments import Floats, whole_number
from ..errors import InvalidInput
from ..learning.deadline import Deadline
from ..learning.search import Arcs, Search
from ..models import BayesianNetwork
from ..progress import ProgressLike, watched
from .report import Provenance, Report

CLEAR_DIRECTION = 0.75
"""From here on, the resamples that direct an arc this way outnumber those against by half of all that have it."""
_LEANING = 0.6  # a smaller majority may be chance, and following it would make colliders that the data do not show
_TASKS_PER_THREAD = 4  # so that a slow worker does not hold up the rest


class ArcStrength(Report):
    """The strength and direction of every arc. Printed, it lists each pair that some resample joined.

    Attributes
    ----------
    resamples : int
    method : str
        The search.
    threshold : float
        The arcs that are stronger than this are significant. It is Scutari and Nagarajan's estimate, which comes to the
        greatest strength that is not above one half.
    """

    def __init__(self, search: Search, arrows: Floats, resamples: int) -> None:
        super().__init__(Provenance(search.options["method"], exact=False))
        self._search, self._names, self.resamples = search, search.ordered._names, resamples
        joined = arrows + arrows.T
        self._strength = joined / resamples
        self._direction = np.divide(arrows, joined, out=np.zeros_like(arrows), where=joined > 0)
        self.threshold = float(self._strength[self._strength <= 0.5].max())

    def strength(self, a: Hashable, b: Hashable) -> float:
        """Return the share of the resamples that join two variables, either way."""
        return float(self._strength[self._names.index(a), self._names.index(b)])

    def direction(self, parent: Hashable, child: Hashable) -> float:
        """Return the share of those in which the arc points this way. A reversible arc counts half."""
        return float(self._direction[self._names.index(parent), self._names.index(child)])

    def to_pandas(self) -> Any:
        """Return a DataFrame of from, to, strength and direction, with a row for each ordered pair, strongest first."""
        frame = super().to_pandas()
        frame.attrs = {"method": self.method, "resamples": self.resamples, "threshold": self.threshold}
        return frame

    def network(self, threshold: float | None = None) -> BayesianNetwork:
        """Return the averaged network, with its tables fitted to all the rows.

        It has the arcs that are stronger than `threshold`, by default the significant ones, and any that every resample
        has. Each points the way that most resamples do. One that would close a cycle with stronger ones, or exceed
        `max_parents`, is turned round if any resample allows that, and is otherwise left out. Arcs whose direction is
        below 0.75 are the network's `undirected_edges`.
        """
        threshold = self.threshold if threshold is None else threshold
        if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
            raise InvalidInput(f"the threshold is a strength, from 0 to 1, not {threshold!r}")
        pairs = [arc for arc in self._joined() if self._strength[arc] > threshold or self._strength[arc] == 1]
        arcs = _acyclic(pairs, self._direction, self._search.options.get("max_parents"))
        return self._search.network(sorted(arcs), [arc for arc in arcs if self._direction[arc] < CLEAR_DIRECTION])

    def plot(self, ax: Any = None, top: int = 30) -> Any:
        """Draw the strengths of the `top` strongest arcs and the threshold, and return the matplotlib axes."""
        rows = self._cells(whole_number(top, "top", low=1))[1]
        strengths = [self._strength[arc] for arc in self._joined()[: len(rows)]]
        ax = self._bars(ax, [" ".join(row[:3]) for row in rows], [strengths], "")
        ax.set_xlabel(f"share of {self.resamples} resamples")
        ax.axvline(self.threshold, color="black", linestyle="--", linewidth=0.8)
        return ax

    def _ranked(self, chosen: Any) -> Arcs:
        tails, heads = np.nonzero(chosen)
        order = np.lexsort((-self._direction[tails, heads], -self._strength[tails, heads]))
        return list(zip(tails[order].tolist(), heads[order].tolist()))

    def _joined(self) -> Arcs:
        """Return each pair that was ever joined, the way that it mostly points."""
        return self._ranked((self._direction > 0.5) | np.triu(self._direction == 0.5))

    def _caption(self) -> str:
        return f"Arcs in {self.resamples} resamples ({self.method}); significant above {self.threshold:.3g}"

    def _length(self) -> int:
        return len(self._joined())

    def _columns(self, top: int | None) -> dict[str, Sequence[Any]]:
        keys = self._names.keys
        arcs = self._ranked(~np.eye(len(keys), dtype=bool)) if top is None else self._joined()[:top]
        arrows = {} if top is None else {"": ["->" if self._direction[a] >= CLEAR_DIRECTION else "--" for a in arcs]}
        return {
            "from": [keys[a] for a, _ in arcs],
            **arrows,
            "to": [keys[b] for _, b in arcs],
            "strength": [float(self._strength[arc]) for arc in arcs],
            "direction": [float(self._direction[arc]) for arc in arcs],
        }


def _acyclic(pairs: Arcs, direction: Floats, max_parents: Any) -> Arcs:
    """Direct the pairs, which come strongest first."""
    size, arcs = len(direction), Arcs()
    leads, room = np.eye(size, dtype=bool), np.full(size, size if max_parents is None else int(max_parents))

    def add(a: int, b: int) -> None:
        for parent, child in ((a, b), (b, a)):
            if direction[parent, child] > 0 and room[child] > 0 and not leads[child, parent]:
                leads[leads[:, parent]] |= leads[child]
                room[child] -= 1
                arcs.append((parent, child))
                return

    for pair in pairs:
        if direction[pair] >= _LEANING:
            add(*pair)
    level = [pair for pair in pairs if direction[pair] < _LEANING]
    place = _order_without_colliders(arcs, level, direction) if level else {}
    for pair in level:
        add(*sorted(pair, key=place.__getitem__))
    return arcs


def _order_without_colliders(arcs: Arcs, edges: Arcs, direction: Floats) -> dict[int, int]:
    """Return each variable's place in an order that keeps the arcs, and makes few new colliders of the edges.

    It takes away the last variable again and again, as D. Dor and M. Tarsi do to extend a partly directed graph.
    """
    around: dict[int, set[int]] = {i: set() for i in range(len(direction))}
    children: dict[int, set[int]] = {i: set() for i in around}
    for a, b in arcs + edges:
        around[a].add(b)
        around[b].add(a)
    for a, b in arcs:
        children[a].add(b)

    def cost(i: int) -> tuple[int, float]:
        loose = [j for j in around[i] if i not in children[j]]
        colliders = sum(k != j and k not in around[j] for j in loose for k in around[i])
        return colliders, sum(0.5 - direction[j, i] for j in loose)

    place = {}
    while around:
        last = min((i for i in reversed(around) if not children[i] & around[i]), key=cost)
        for j in around.pop(last):
            around[j].remove(last)
        place[last] = len(around)
    return place


def arc_strength(
    data: Any,
    method: str | None = None,
    *,
    resamples: int = 200,
    seed: int | None = 0,
    client: Any = None,
    progress: ProgressLike = False,
    **options: Any,
) -> ArcStrength:
    """Learn a structure from each of many resamples of a table, and count how often each arc comes back.

    Arcs are counted on equivalence classes, so an arc whose direction a resample cannot tell counts half each way.
    The same seed gives the same answer on any number of threads or workers.

    Parameters
    ----------
    data : DataFrame, Arrow table, array, mapping of columns or path
    method : str, optional
        As for `learn_structure`. The default is "hill-climbing", which here breaks its ties at random and by default
        makes no restarts. With `interventions` it is "tabu", since directions then decide the score, and one climb
        seldom reverses a path.
    resamples : int
    seed : int
    client : dask.distributed.Client, optional
        Runs the resamples on its workers, each of which gets all the rows.
    progress : bool or callable
    **options
        Those of `learn_structure`, but for `lags`. Bins are chosen once, from all the rows.

    Raises
    ------
    OutOfTime
        If `time_limit` passes before the last resample is done.

    Examples
    --------
    >>> rows = {"rain": ["no", "yes"] * 20, "wet": ["no", "yes"] * 20}
    >>> found = fx.arc_strength(rows)
    >>> found.strength("rain", "wet"), found.direction("rain", "wet")
    (1.0, 0.5)
    """
    deadline, resamples = Deadline(options.get("time_limit")), whole_number(resamples, "resamples", low=1)
    method = method or ("hill-climbing" if options.get("interventions") is None else "tabu")
    if str(method).lower().replace("_", "-") == "hill-climbing" and options.get("restarts") is None:
        options["restarts"] = 0
    search = Search.of(data, method, seed=seed, **options)
    if client is None:
        asked = search.for_core(time_limit=deadline.left)
        arrows = watched(progress, lambda listener: _core.resampled_arcs(*asked, 0, resamples, listener))
    else:
        arrows = watched(progress, lambda listener: _on_cluster(client, search, resamples, deadline, listener))
    return ArcStrength(search, arrows.reshape(len(search.ordered._names), -1), resamples)


def _count(search: Search, first: int, last: int, seconds: float | None) -> Floats:
    return _core.resampled_arcs(*search.for_core(threads=1, time_limit=seconds), first, last, None)


def _on_cluster(client: Any, search: Search, resamples: int, deadline: Deadline, listener: Any) -> Floats:
    if not hasattr(client, "submit") or not hasattr(client, "nthreads"):
        raise InvalidInput(f"client must be a dask.distributed.Client, not {type(client).__name__}")
    from dask.delayed import delayed

    tasks = min(resamples, _TASKS_PER_THREAD * max(1, sum(client.nthreads().values())))
    ends = [resamples * k // tasks for k in range(tasks + 1)]
    held, count = delayed(search, traverse=False), delayed(_count)
    parts = client.compute([count(held, *span, deadline.left) for span in itertools.pairwise(ends)])
    arrows, heard = np.zeros(len(search.ordered._names) ** 2), deadline.listener(listener)
    for done, part in zip(ends[1:], parts):
        arrows += part.result()
        if heard:
            heard("resamples", done, resamples)
    return arrows

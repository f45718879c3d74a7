"""The long run of a Markov chain, from its transition matrix.

Distributions come from state reduction (W. Grassmann, M. Taksar and D. Heyman, Operations Research 33(5), 1985), which
never subtracts, and so keeps its digits where a chain is nearly reducible and a linear solver loses them all.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..arguments import Floats, Integers
from ..errors import Unsupported

_BLOCK = 64


def power(transition: Floats, steps: int, start: Floats) -> Floats:
    """Return ``start @ transition ** steps``. Each square is rescaled, or rounding would double with the steps."""
    if start.ndim == 1 and steps <= len(transition):
        for _ in range(steps):
            start = start @ transition
        return start / float(start.sum())
    while steps:
        if steps % 2:
            start = start @ transition
        if steps := steps // 2:
            transition = transition @ transition
            transition /= transition.sum(axis=1, keepdims=True)
    return start


def _depth_first(arcs: NDArray[np.bool_], root: int, unseen: NDArray[np.bool_]) -> list[int]:
    """Return the unseen states that `root` reaches, in the order in which the search leaves them."""
    path, left = [root], []
    unseen[root] = False
    while path:
        onward = arcs[path[-1]] & unseen
        if onward[state := int(onward.argmax())]:
            unseen[state] = False
            path.append(state)
        else:
            left.append(path.pop())
    return left


def communicating_classes(transition: Floats) -> list[Integers]:
    """Return the sets of states that all reach one another, in order of their first states (Kosaraju's two passes)."""
    arcs = transition > 0
    unseen = np.ones(len(arcs), dtype=np.bool_)
    order = [state for root in range(len(arcs)) if unseen[root] for state in _depth_first(arcs, root, unseen)]
    backwards, unseen = np.ascontiguousarray(arcs.T), ~unseen
    classes = [np.sort(_depth_first(backwards, root, unseen)) for root in reversed(order) if unseen[root]]
    return sorted(classes, key=lambda members: members[0])


def closed_classes(transition: Floats) -> list[Integers]:
    """Return the communicating classes that the chain never leaves."""
    classes = communicating_classes(transition)
    return [members for members in classes if not np.delete(transition[members], members, axis=1).any()]


def period(transition: Floats, members: Integers) -> int:
    """Return the greatest common divisor of the lengths of a class's cycles, or 0 if it has none."""
    arcs = transition[np.ix_(members, members)] > 0
    level = np.full(len(arcs), -1)
    frontier, depth = np.array([0]), 0
    while frontier.size:
        level[frontier] = depth
        frontier, depth = np.flatnonzero(arcs[frontier].any(axis=0) & (level < 0)), depth + 1
    sources, targets = np.nonzero(arcs)
    return int(np.gcd.reduce(level[sources] + 1 - level[targets]))


def _reduce(chain: Floats, kept: int) -> Floats:
    """Remove every state from `kept` on, in place, so that ``chain[:kept, :kept]`` is the chain seen only there.

    Returns each state's chance of moving to an earlier one, at its removal. A block's updates are one matrix product.
    """
    leaving = np.ones(len(chain))
    for end in range(len(chain), kept, -_BLOCK):
        start = max(kept, end - _BLOCK)
        for n in range(end - 1, start - 1, -1):
            chain[n, :n] += chain[n, n + 1 : end] @ chain[n + 1 : end, :n]
            chain[:n, n] += chain[:n, n + 1 : end] @ chain[n + 1 : end, n]
            leaving[n] = chain[n, :n].sum()
            if leaving[n] < 1e-300:
                raise Unsupported("the chance of leaving some set of states is too small for floating point")
            chain[n, :n] /= leaving[n]
        chain[:start, :start] += chain[:start, start:end] @ chain[start:end, :start]
    return leaving


def equilibrium(transition: Floats, members: Integers) -> Floats:
    """Return the stationary distribution that lives on one closed class."""
    chain = transition[np.ix_(members, members)]
    leaving = _reduce(chain, 1)
    logs = np.zeros(len(members))  # since a state may be likelier than the one before by any factor, again and again
    with np.errstate(divide="ignore"):
        for n in range(1, len(members)):
            inflow = logs[:n] + np.log(chain[:n, n])
            top = max(inflow.max(), -1e300)
            logs[n] = top + np.log(np.exp(inflow - top).sum() / leaving[n])
    weights = np.zeros(len(transition))
    weights[members] = np.exp(logs - logs.max())
    return weights / float(weights.sum())


def absorption(transition: Floats, classes: list[Integers], start: Floats) -> Floats:
    """Return the chance of ending in each of the closed classes."""
    transient = np.setdiff1d(np.arange(len(start)), np.concatenate(classes))
    rows = np.vstack([start, transition[transient]])
    count = len(classes)
    chain = np.zeros((count + len(rows),) * 2)  # each class as one state, then the start, then the transient states
    chain[count:, :count] = np.column_stack([rows[:, members].sum(axis=1) for members in classes])
    chain[count:, count + 1 :] = rows[:, transient]
    _reduce(chain, count + 1)
    return chain[count, :count]

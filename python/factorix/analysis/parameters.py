"""How a posterior depends on each parameter of a Bayesian network.

When one entry of a table is set to x and the rest of its row covaries in proportion, P(target, e) and P(not target, e)
are both linear in x, so the posterior is a ratio of two lines (E. Castillo, J. M. Gutierrez and A. S. Hadi,
"Sensitivity analysis in discrete Bayesian networks", 1997). Two gradients give the lines for every entry at once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Floats, abridged, whole_number
from ..errors import ImpossibleEvidence, InvalidInput, InvalidType, Unsupported
from ..factor import Factor
from ..gradients import log_z_gradient
from ..graph import FactorGraph
from ..inference import infer
from ..names import Evidence, Likelihood, VarLike
from .inquiry import Inquiry, Target
from .report import Report

# The gradient is by the logarithm of an entry, which says nothing at a zero. So zeros are raised to _FLOOR, which no
# float can tell from 0 in a sum; and whatever is then below _VANISHED, relative to P(e), is what that has left of a 0.
_FLOOR, _VANISHED = 1e-100, 1e-60
_AGREEMENT, _ROUNDING = 1e-9, 1e-13  # between two exact runs, and within one
_LARGEST_EXPANSION = 1 << 16  # entries of a noisy-OR or the like; nobody reads a larger table entry by entry


def _finding(key: Hashable, state: Any) -> str:
    """Return a variable and its state. One such as ">=65" is set apart, or its signs would run into ours."""
    return f"{key} = {state}" if str(state)[:1] in "<=>" else f"{key}={state}"


def _others(numbers: Floats) -> Floats:
    """Return, for each entry, the sum of the others along the last axis. Subtracting it from the total loses digits."""
    sums = np.zeros_like(numbers)
    sums[..., 1:] = numbers[..., :-1].cumsum(axis=-1)
    sums[..., :-1] += numbers[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return sums


class _Lines(NamedTuple):
    """For each entry of a table, P(not target, e) and P(target, e) over today's P(e), as lines in that entry.

    The arrays have the shape of a table, or of a stack of them. `at_0` and `at_1` have the two sides on one more axis.
    """

    table: Floats
    derivative: Floats
    today: Floats
    at_0: Floats
    at_1: Floats

    @classmethod
    def of(cls, tables: Floats, parts: Floats) -> _Lines:
        """Take a stack of tables with no zeros, and the terms of the two probabilities, of shape (2, *tables.shape)."""
        rows = parts.sum(axis=-1).reshape(2, len(tables), -1)
        elsewhere = _others(rows).reshape(*parts.shape[:-1], 1)
        own = parts / tables
        rest = _others(parts) / _others(tables) if tables.shape[-1] > 1 else own
        against, towards = rows.sum(axis=-1).reshape(2, -1, *[1] * (tables.ndim - 1))
        derivative = ((own - rest)[1] * against - (own - rest)[0] * towards) / (against + towards) ** 2
        return cls(
            np.where(tables > _FLOOR, tables, 0.0),
            np.where(np.abs(derivative) > _VANISHED, derivative, 0.0),
            np.broadcast_to(towards / (against + towards), tables.shape),
            np.moveaxis(elsewhere + rest, 0, -1),
            np.moveaxis(elsewhere + own, 0, -1),
        )

    def posterior(self, x: Floats | float) -> Floats:
        """Return the posterior with each entry in turn set to `x`, or its limit if that rules out the evidence."""
        against, towards = (self.at_0[..., side] * (1 - x) + self.at_1[..., side] * x for side in (0, 1))
        total = against + towards
        found: Floats = np.divide(towards, total, out=self.today.copy(), where=total > _VANISHED)
        return np.where(found > _VANISHED, found, 0.0)


_Stacks = list[tuple[list[int], _Lines]]
"""The variables whose tables have one shape, with their lines, for each shape."""


class Sensitivity(Report):
    """How the posterior of a target depends on each entry of each table, changed one at a time.

    When an entry changes, the rest of its row keeps its proportions, or shares equally if it was all zeros. As a
    table, it has a row for each entry that can move the posterior, those that move it furthest first. Of the two
    entries in a binary row, which say the same, only the second is listed.

    Attributes
    ----------
    target : dict
        The variable and its state.
    posterior : float
    change : float or None
        How far `range` lets each entry move.
    skipped : list
        The variables, such as wide noisy-ORs, whose tables are too large to write out.
    method, exact, converged
        How the figures were obtained.
    """

    def __init__(
        self,
        inquiry: Inquiry,
        target: dict[Hashable, Any],
        posterior: float,
        change: float | None,
        stacks: _Stacks,
        skipped: list[int],
    ) -> None:
        super().__init__(inquiry)
        self.target, self.posterior, self.change = target, posterior, change
        self._names, self._stacks = inquiry.names, stacks
        self._places = {i: (lines, k) for members, lines in stacks for k, i in enumerate(members)}
        self._families = [inquiry.model._core.given_scope(i) for i in range(len(self._names))]
        self.skipped = [self._names.key(i) for i in skipped]

    def _find(self, key: VarLike) -> _Lines:
        """Return a variable's lines, which are level if its table has no bearing on the posterior."""
        i = self._names.index(key)
        if self._names.key(i) in self.skipped:
            raise Unsupported(f"the table of {self._names.key(i)!r} is a rule with too many entries to write out")
        if i not in self._places:
            zeros = np.zeros([*self._names.counts[self._families[i]], 2])
            return _Lines(zeros[..., 0], zeros[..., 0], zeros[..., 0] + self.posterior, zeros, zeros)
        lines, k = self._places[i]
        return _Lines(*(array[k] for array in lines))

    def derivative(self, var: VarLike) -> Floats:
        """Return the derivative of the posterior by each entry of a variable's table, shaped as ``cpd(var).values``."""
        return self._find(var).derivative.copy()

    def at(self, var: VarLike, value: float) -> Floats:
        """Return, for each entry of a variable's table, what the posterior would be if that entry were `value`."""
        if not isinstance(value, Real) or not 0 <= value <= 1:
            raise InvalidInput(f"an entry is a probability from 0 to 1, not {value!r}")
        return self._find(var).posterior(value)

    def range(self, var: VarLike) -> tuple[Floats, Floats]:
        """Return the lowest and the highest posterior that each entry of a variable's table could give."""
        return self._range(self._find(var))

    def _range(self, lines: _Lines) -> tuple[Floats, Floats]:
        if self.change is None:
            ends = lines.posterior(0.0), lines.posterior(1.0)
        else:
            step = self.change * np.minimum(lines.table, 1 - lines.table)
            ends = lines.posterior(lines.table - step), lines.posterior(lines.table + step)
        return np.minimum(*ends), np.maximum(*ends)  # a ratio of lines is monotonic

    @cached_property
    def _ranked(self) -> Floats:
        """A row for each listed entry: its variable, its place in the table, its value, derivative, low and high."""
        blocks = [np.zeros((0, 6))]
        for members, lines in self._stacks:
            table, size = lines.table, lines.table[0].size
            figures = [np.repeat(members, size), np.arange(table.size) % size, table, lines.derivative]
            block = np.column_stack([each.ravel() for each in [*figures, *self._range(lines)]])
            blocks.append(block[1::2] if table.shape[-1] == 2 else block)
        rows = np.concatenate(blocks)
        rows = rows[rows[:, 5] - rows[:, 4] > _ROUNDING * rows[:, 5]]
        ranked: Floats = rows[np.lexsort((rows[:, 0], rows[:, 4] - rows[:, 5]))]
        return ranked

    def _event(self) -> str:
        return "".join(f"P({key} = {state})" for key, state in self.target.items())

    def _moves(self) -> str:
        return "goes from 0 to 1" if self.change is None else f"changes by up to {100 * self.change:g}%"

    def _title(self) -> str:
        skipped = f", but for those of {abridged(self.skipped)}" if self.skipped else ""
        return f"{self._event()} = {self.posterior:.4g}, and its range as each parameter {self._moves()}{skipped}"

    def _length(self) -> int:
        return len(self._ranked)

    def _columns(self, top: int | None) -> dict[str, Sequence[Any]]:
        names, rows = self._names, self._ranked[:top]
        variables, states, given = [], [], []
        for i, place in rows[:, :2].astype(int).tolist():
            family = []
            for j in reversed(self._families[i]):
                place, s = divmod(place, names.counts.item(j))
                family.append((names.key(j), names.states(j)[s]))
            variables.append(family[0][0])
            states.append(family[0][1])
            given.append(", ".join(_finding(key, state) for key, state in family[:0:-1]))
        figures = dict(zip(["value", "derivative", "low", "high"], rows[:, 2:].T.tolist()))
        return {"variable": variables, "state": states, "given": given, **figures}

    def plot(self, top: int = 12, *, ax: Any = None) -> Any:
        """Draw a tornado plot of the `top` widest ranges, on `ax` or else in a new figure, and return the axes."""
        columns = self._columns(whole_number(top, "top", low=1))
        labels = [
            f"P({_finding(key, state)}{' | ' * bool(given)}{given})"
            for key, state, given in zip(columns["variable"], columns["state"], columns["given"])
        ]
        axis = f"{self._event()} as each parameter {self._moves()}"
        return self._bars(ax, labels, [columns["low"], columns["high"]], axis, self.posterior)


def _lines(inquiry: Inquiry, target: int, state: int, unraised: Floats) -> tuple[_Stacks, list[int]]:
    """Return the lines of each table that bears on the posterior, and the variables whose tables are too large."""
    names, relevant = inquiry.names, inquiry.ancestral(target)
    factors = {i: inquiry.model.factors[i] for i in relevant}
    skipped = [
        i for i, f in factors.items() if f.kind != "dense" and np.prod(f.shape, dtype=float) > _LARGEST_EXPANSION
    ]
    tables = {i: np.maximum(factor.values, _FLOOR) for i, factor in factors.items() if i not in skipped}
    added = [Factor(names.var(i), weights) for i, weights in inquiry.soft]
    model = FactorGraph([*(Factor(f.vars, tables[i]) if i in tables else f for i, f in factors.items()), *added])
    evidence, var = {names.var(i): s for i, s in inquiry.observed.items()}, names.var(target)
    posterior = inquiry.noted(infer(model, evidence, query=[var], **inquiry.options(1 / 3))).marginal(var).values
    if inquiry.exact and np.abs(posterior - unraised).max() > _AGREEMENT:
        raise Unsupported(f"the posterior rests so heavily on a zero that raising it to {_FLOOR} changes it")
    event = (np.arange(var.states) == state).astype(float)
    alike = defaultdict(list)
    for i, table in tables.items():
        alike[table.shape].append(i)
    parts = {shape: np.zeros((2, len(members), *shape)) for shape, members in alike.items()}
    position = {i: f for f, i in enumerate(relevant)}
    for side, weights in enumerate([1 - event, event]):
        try:
            options = inquiry.options(1 / (2 - side))
            gradient = inquiry.noted(log_z_gradient(model, evidence, likelihood={var: weights}, **options))
        except ImpossibleEvidence:  # a likelihood rules this side out, whatever the tables are
            continue
        for shape, members in alike.items():
            parts[shape][side] = (posterior @ weights) * np.array([gradient[position[i]] for i in members])
    stacked = {shape: np.array([tables[i] for i in members]) for shape, members in alike.items()}
    return [(members, _Lines.of(stacked[shape], parts[shape])) for shape, members in alike.items()], skipped


def sensitivity(
    model: FactorGraph,
    target: Target,
    evidence: Evidence | None = None,
    *,
    likelihood: Likelihood | None = None,
    change: float | None = None,
    **options: Any,
) -> Sensitivity:
    """Return the derivative of a posterior by every parameter of a network, and how far each could move it.

    Parameters
    ----------
    model : BayesianNetwork
    target : mapping or variable
        A variable and its state, as in ``{"Disease": "flu"}``. A variable alone stands for its likeliest state.
    evidence, likelihood : mapping, optional
        As for `infer`.
    change : float, optional
        For the ranges, each entry moves either way by this fraction of its distance from 0 or 1, whichever is nearer.
        By default it takes any value from 0 to 1.
    **options
        `method` and its options, as for `infer`. `time_limit` covers the whole analysis.

    Examples
    --------
    >>> net = fx.BayesianNetwork({"Flu": [0.9, 0.1], "Fever": [[0.8, 0.2], [0.3, 0.7]]}, parents={"Fever": ["Flu"]})
    >>> fx.sensitivity(net, {"Fever": 1}).derivative("Flu")
    array([-0.5,  0.5])
    """
    inquiry = Inquiry(model, evidence, likelihood, options)
    names = inquiry.names
    if not model._core.is_network:
        raise InvalidType("sensitivity needs a BayesianNetwork, whose rows sum to 1; for others, see log_z_gradient")
    if change is not None and not (isinstance(change, Real) and 0 < change <= 1):
        raise InvalidInput(f"change must be above 0 and at most 1, such as 0.1 for 10%, not {change!r}")
    if (broken := inquiry.unnormalised()) is not None:
        raise InvalidInput(f"the table of {names.key(broken)!r} has a row that does not sum to 1")
    t, state, posterior = inquiry.target(target, share=0.25)
    state = int(posterior.argmax()) if state is None else state
    stacks, skipped = _lines(inquiry, t, state, posterior)
    event = {names.key(t): names.states(t)[state]}
    return Sensitivity(inquiry, event, posterior.item(state), change, stacks, skipped)

"""What a notebook shows. Large things are cut short, and say so."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterable, Sequence

from ..errors import Unsupported
from ..factor import Factor
from ..graph import FactorGraph
from ..results import MapResult, Result
from ._draw import draw
from ._picture import graphviz_command
from ._text import BAR, OBSERVED_BAR, TRACK, as_text

MOST_ROWS, MOST_COLUMNS, MOST_AXES = 60, 12, 20
MOST_DRAWN = 150
_LEFT = ' style="text-align:left"'


def _row(headings: Iterable[str], cells: Iterable[str] = ()) -> str:
    return (
        f"<tr>{''.join(f'<th{_LEFT}>{h}</th>' for h in headings)}{''.join(f'<td{_LEFT}>{c}</td>' for c in cells)}</tr>"
    )


def _table(caption: str, head: str, rows: Iterable[str], hidden: int, what: str) -> str:
    more = f"<p>… and {hidden:,} more {what}</p>" if hidden > 0 else ""
    return f"<div><p>{caption}</p><table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>{more}</div>"


def _some(names: Sequence[object], most: int = 8) -> str:
    return ", ".join(map(as_text, names[:most])) + (", …" if len(names) > most else "")


def factor_html(factor: Factor) -> str:
    """Return a factor as a table, with a column for each state of its last variable if there are few."""
    names, states, shape, table = factor.names, factor.states, factor.shape, factor._core
    caption = f"{'Factor' if factor.kind == 'dense' else f'A {factor.kind} factor'} over ({_some(names)})"
    if len(shape) > MOST_AXES:
        return f"<p>{caption}: {len(shape)} variables</p>"
    across = len(shape) > 1 and shape[-1] <= MOST_COLUMNS
    down = shape[:-1] if across else shape
    columns = [(s,) for s in range(shape[-1])] if across else [()]
    titles = [f"{as_text(names[-1])} = {as_text(state)}" for state in states[-1]] if across else ["value"]
    joint = itertools.islice(itertools.product(*(range(min(count, MOST_ROWS)) for count in down)), MOST_ROWS)
    rows = (
        _row((as_text(axis[s]) for axis, s in zip(states, x)), (f"{table.at(x + last):.6g}" for last in columns))
        for x in joint
    )
    head = _row([*map(as_text, names[: len(down)]), *titles])
    return _table(caption, head, rows, math.prod(down) - MOST_ROWS, "rows")


def _bar(p: float, colour: str) -> str:
    inner = f'<div style="width:{100 * p:.1f}%;height:100%;background:{colour}"></div>'
    return f'<div style="width:8em;height:0.8em;background:{TRACK}">{inner}</div>'


def _marginal_rows(result: Result, i: int, observed: bool) -> list[str]:
    names = result._names
    marginal, states = result.marginal(names.var(i)).values, names.states(i)
    title = as_text(names.key(i)) + (" <i>(observed)</i>" if observed else "")
    rows = [
        _row(["" if s else title], [as_text(states[s]), f"{p:.4g}", _bar(p, OBSERVED_BAR if observed else BAR)])
        for s, p in enumerate(marginal[:MOST_ROWS].tolist())
    ]
    return rows + [_row([""], [f"… and {len(marginal) - MOST_ROWS:,} more states"])] * (len(marginal) > MOST_ROWS)


def result_html(result: Result | MapResult) -> str:
    """Return marginals as a table with bars, or an assignment as a table of states."""
    names = result._names
    if isinstance(result, MapResult):
        numbers = result.to_numpy()
        (assigned,) = (numbers >= 0).nonzero()
        rows = [_row([as_text(names.key(i))], [as_text(names.states(i)[numbers[i]])]) for i in assigned[:MOST_ROWS]]
        proof = "optimal" if result.optimal else f"not proved optimal; upper bound {result.upper_bound:.6g}"
        caption = f"{as_text(result.method)}: log score {result.log_score:.6g}, {proof}"
        return _table(caption, _row(["variable", "state"]), rows, len(assigned) - MOST_ROWS, "variables")
    caption, known = as_text(result._summary()), result._core.known()  # showing a query must not solve the whole model
    with contextlib.suppress(Unsupported):
        caption += "" if known else f"; log Z = {result.log_z:.6g}"
    observed, rows, shown = dict(result._core.observed()), [], 0
    for i in itertools.compress(range(len(names)), known or itertools.repeat(True)):
        if len(rows) >= 2 * MOST_ROWS:
            break
        rows += _marginal_rows(result, i, i in observed)
        shown += 1
    return _table(caption, _row(["variable", "state", "probability", ""]), rows, len(names) - shown, "variables")


def _is_small(model: FactorGraph) -> bool:
    core = model._core
    nodes = core.num_vars + (0 if core.is_network else core.num_factors)
    return 0 < nodes <= MOST_DRAWN and sum(len(core.scope(f)) for f in range(core.num_factors)) <= 4 * MOST_DRAWN


def model_html(model: FactorGraph) -> str:
    """Return a model as a graph if it is small and Graphviz is installed, and else as a table of its variables."""
    core, names = model._core, model._names
    caption = f"{as_text(type(model).__name__)}: {len(names):,} variables, {core.num_factors:,} factors"
    if _is_small(model) and graphviz_command():
        svg = draw(model).svg.partition("<svg")[2]
        return f'<div><p>{caption}</p><svg style="max-width:100%;height:auto"{svg}</div>'
    rows = []
    for i in range(min(len(names), MOST_ROWS)):
        related = core.given_scope(i)[:-1] if core.is_network else core.markov_blanket(i)
        rows.append(_row([as_text(names.key(i))], [_some(names.states(i)), _some([names.key(j) for j in related[:9]])]))
    head = _row(["variable", "states", "parents" if core.is_network else "neighbours"])
    return _table(caption, head, rows, len(names) - MOST_ROWS, "variables")

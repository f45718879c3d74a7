"""Names and plain arrays as HTML, for notebooks and pictures. Large things are cut short, and say so."""

from __future__ import annotations

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Container, Hashable, Iterable, Sequence

from . import _core
from .arguments import Floats, Integers
from .errors import MissingExtra
from .names import Names

BAR, OBSERVED_BAR, TRACK = "#3b78b5", "#d9822b", "#e6e9ee"
# About what a screen shows, in rows, columns, characters of a name, and nodes of a legible graph.
MOST_ROWS, MOST_COLUMNS, MOST_AXES, _LONGEST, MOST_DRAWN = 60, 12, 20, 60, 150
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"
_LEFT = ' style="text-align:left"'


def as_text(name: object, longest: int = _LONGEST) -> str:
    """Return markup that shows `name` literally, cut short if it is very long."""
    import html  # whose table of entities would slow every program's start

    text = re.sub(_UNPRINTABLE, "\ufffd", str(name))
    return html.escape(text if len(text) <= longest else text[: longest - 1] + "…")


def _row(headings: Iterable[str], cells: Iterable[str] = ()) -> str:
    return (
        f"<tr>{''.join(f'<th{_LEFT}>{h}</th>' for h in headings)}{''.join(f'<td{_LEFT}>{c}</td>' for c in cells)}</tr>"
    )


def _table(caption: str, head: Iterable[str], rows: Iterable[str], hidden: int, what: str = "variables") -> str:
    more = f"<p>… and {hidden:,} more {what}</p>" if hidden > 0 else ""
    return f"<div><p>{caption}</p><table><thead>{_row(head)}</thead><tbody>{''.join(rows)}</tbody></table>{more}</div>"


def table_html(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]], hidden: int) -> str:
    """Return rows of text as a table, which says that `hidden` more are left out."""
    body = (_row([as_text(row[0])], map(as_text, row[1:])) for row in rows)
    return _table(as_text(caption, len(caption)), map(as_text, header), body, hidden, "rows")


def _some(names: Sequence[object], most: int = 8) -> str:
    return ", ".join(map(as_text, names[:most])) + (", …" if len(names) > most else "")


def factor_html(table: _core.Factor, names: Sequence[Hashable], states: Sequence[Sequence[Hashable]]) -> str:
    """Return a factor as a table, with a column for each state of its last variable if there are few."""
    shape = tuple(map(len, states))
    caption = f"{'Factor' if table.kind == 'dense' else f'A {table.kind} factor'} over ({_some(names)})"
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
    return _table(caption, [*map(as_text, names[: len(down)]), *titles], rows, math.prod(down) - MOST_ROWS, "rows")


def _bar(p: float, colour: str) -> str:
    inner = f'<div style="width:{100 * p:.1f}%;height:100%;background:{colour}"></div>'
    return f'<div style="width:8em;height:0.8em;background:{TRACK}">{inner}</div>'


def marginals_html(
    caption: str, names: Names, marginals: Iterable[tuple[int, Floats]], observed: Container[int]
) -> str:
    """Return marginals, each with its variable's index, as a table with bars. Only the first few are read."""
    rows, shown = [], 0
    for i, marginal in marginals:
        title = as_text(names.key(i)) + (" <i>(observed)</i>" if i in observed else "")
        for s, p in enumerate(marginal[:MOST_ROWS].tolist()):
            cells = [as_text(names.states(i)[s]), f"{p:.4g}", _bar(p, OBSERVED_BAR if i in observed else BAR)]
            rows.append(_row(["" if s else title], cells))
        rows += [_row([""], [f"… and {len(marginal) - MOST_ROWS:,} more states"])] * (len(marginal) > MOST_ROWS)
        shown += 1
        if len(rows) >= 2 * MOST_ROWS:
            break
    return _table(as_text(caption, len(caption)), ["variable", "state", "probability", ""], rows, len(names) - shown)


def assignment_html(caption: str, names: Names, numbers: Integers) -> str:
    """Return the state numbers that are not negative as a table of states."""
    (assigned,) = (numbers >= 0).nonzero()
    rows = [_row([as_text(names.key(i))], [as_text(names.states(i)[numbers[i]])]) for i in assigned[:MOST_ROWS]]
    return _table(as_text(caption, len(caption)), ["variable", "state"], rows, len(assigned) - MOST_ROWS)


def model_html(kind: str, core: _core.Graph, names: Names, view: Callable[[], str]) -> str:
    """Return a model as its `view` if it is small and can be drawn, and else as a table of its variables."""
    caption = f"{as_text(kind)}: {len(names):,} variables, {core.num_factors:,} factors"
    nodes = core.num_vars + (0 if core.is_network else core.num_factors)
    if 0 < nodes <= MOST_DRAWN and sum(len(core.scope(f)) for f in range(core.num_factors)) <= 4 * MOST_DRAWN:
        with contextlib.suppress(MissingExtra):
            return f"<div><p>{caption}</p>{view()}</div>"
    rows = []
    for i in range(min(len(names), MOST_ROWS)):
        related = core.given_scope(i)[:-1] if core.is_network else core.markov_blanket(i)
        rows.append(_row([as_text(names.key(i))], [_some(names.states(i)), _some([names.key(j) for j in related[:9]])]))
    head = ["variable", "states", "parents" if core.is_network else "neighbours"]
    return _table(caption, head, rows, len(names) - MOST_ROWS)

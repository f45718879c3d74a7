"""Which findings make evidence impossible. Nothing here runs until some evidence has proved to be so."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Any

from . import _core
from .errors import FactorixError, ImpossibleEvidence
from .graph import FactorGraph

Finding = tuple[int, Any]
"""A variable's index, with the number of its state or a list of weights."""
_LEAST_SECONDS, _RUNS = 1.0, 10  # the search may take a second, or as long as ten runs like the one that failed
_SHARE = 0.1  # of that time for one test, so that a hard one leaves time for the others
_MOST_NAMED = 20  # in the message; the attribute has all
_NO_START: tuple[Any, None] = None, None  # and no listener
_LIMIT_IN_METHOD = r"(?:time_limit|maxtime)\s*=\s*([^,\]]+)"


class _Search:
    """U. Junker, "QuickXplain", AAAI 2004: k findings that clash are found among n in about 2k log(n / k) tests."""

    def __init__(self, model: FactorGraph, seconds: float, options: Mapping[str, Any]) -> None:
        self._graph, self._each, self._deadline = model._core, _SHARE * seconds, monotonic() + seconds
        self._common = [(key, str(options[key])) for key in ("threads", "memory_limit") if options.get(key) is not None]
        self._narrow = True
        self.minimal = True

    def clashes(self, findings: Sequence[Finding]) -> bool:
        """Return whether these are proved to be impossible together. If neither is proved, `minimal` is lost."""
        hard = [each for each in findings if isinstance(each[1], int)]
        soft = [each for each in findings if not isinstance(each[1], int)]
        while (left := self._deadline - monotonic()) > 0:
            settings = [*self._common, ("time_limit", str(min(left, self._each)))]
            try:
                if self._narrow:
                    _core.infer((self._graph, "jtree", settings), hard, soft, [], *_NO_START)
                else:  # with fewer findings a model is wider, but one possible assignment is proof enough
                    _core.most_probable((self._graph, "auto", settings), hard, soft, None, *_NO_START)
            except ImpossibleEvidence:
                return True
            except FactorixError:
                if not self._narrow:
                    break
                self._narrow = False
            else:
                return False
        self.minimal = False
        return False

    def needed(self, given: list[Finding], findings: list[Finding], grown: bool = True) -> list[Finding]:
        """Return those of `findings` that are needed to clash with `given`, as all of them are known to."""
        if grown and self.clashes(given):
            return []
        if len(findings) < 2:
            return findings
        if monotonic() >= self._deadline:
            self.minimal = False
            return findings
        first, second = findings[: len(findings) // 2], findings[len(findings) // 2 :]
        later = self.needed(given + first, second)
        return self.needed(given + later, first, bool(later)) + later


def _seconds(spent: float, method: str, options: Mapping[str, Any]) -> float:
    """Return how long the search may take. Of a time limit, it uses at most half of what the run has left."""
    seconds = max(_LEAST_SECONDS, _RUNS * spent)
    for limit in [options.get("time_limit"), options.get("maxtime"), *re.findall(_LIMIT_IN_METHOD, method)]:
        with contextlib.suppress(TypeError, ValueError):
            seconds = min(seconds, (float(limit) - spent) / 2)  # type: ignore[arg-type]
    return seconds


def name_clash(
    error: ImpossibleEvidence,
    model: FactorGraph,
    findings: tuple[Sequence[Finding], Sequence[Finding]],
    recipe: tuple[str, Mapping[str, Any]],
    spent: float,
) -> None:
    """Add to `error` a set of the hard and soft `findings` that clash, after a run that took `spent` seconds."""
    names, (hard, soft) = model._names, findings
    if len(dict(hard)) < len(set(hard)):  # the error already names the variable that has two states
        return
    search = _Search(model, _seconds(spent, *recipe), recipe[1])
    clash = search.needed([], [*dict(hard).items(), *(each for each in soft if 0 in each[1])])
    evidence = {names.key(i): names.states(i)[s] for i, s in clash if isinstance(s, int)}
    likelihood = {names.key(i): weights for i, weights in clash if not isinstance(weights, int)}
    listed = [f"{key}={state}" for key, state in evidence.items()] + [f"the likelihood of {key}" for key in likelihood]
    text = ", ".join(listed[:_MOST_NAMED]) + (f" and {len(listed) - _MOST_NAMED} more" * (len(listed) > _MOST_NAMED))
    if not listed:
        cause = "the model allows no assignment, whatever the evidence"
    elif not search.minimal:
        cause = f"there was no time to narrow the clash down further than {text}"
    else:
        cause = f"{text} cannot occur" if len(listed) == 1 else f"these findings clash: {text}"
    error.args = (f"{error}; {cause}",)
    vars(error).update(evidence=evidence, likelihood=likelihood, minimal=search.minimal)

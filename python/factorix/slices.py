"""The slices of a junction tree that exceeds its memory limit, solved on a Dask cluster.

A slice is the same question with a few more variables observed. Z is the sum of the slices' Z, a marginal is their
marginals weighted by it, and the best assignment is the best of theirs.
"""

from __future__ import annotations

import itertools
import pickle
from typing import Any

import numpy as np

from . import _core
from .engines import JunctionTree, Variables
from .errors import ImpossibleEvidence, InvalidInput, InvalidType
from .graph import FactorGraph
from .names import Evidence, Likelihood
from .results import MapResult, Result

Part = tuple[float, Any]  # a log Z with marginals, or a log score with states
_MOST_TASKS = 256


def _combined(parts: list[Part], maximise: bool) -> Part:
    possible = [part for part in parts if part[0] > -np.inf]
    if maximise or not possible:
        return max(possible, key=lambda part: part[0], default=(-np.inf, None))
    log_z = float(np.logaddexp.reduce([part[0] for part in possible]))
    return log_z, sum(np.exp(own - log_z) * marginals for own, marginals in possible)


def _solve(parcel: bytes, slices: list[Any], likelihoods: Any, maximise: bool, over: list[int] | None) -> Part:
    total: Part = (-np.inf, None)
    for observed in slices:
        core = pickle.loads(parcel)._core  # a new engine, which plans for this slice's evidence alone
        try:
            if maximise:
                best = _core.most_probable(core, observed, likelihoods, over, None, None)
                part: Part = best.log_score, best.states()
            else:
                result = _core.infer(core, observed, likelihoods, None, None, None)
                part = result.log_z(), result.marginals()
        except ImpossibleEvidence:
            continue
        total = _combined([total, part], maximise)
    return total


class Slices:
    """One question for the junction tree, with `memory_limit` applying to each task of a `dask.distributed.Client`."""

    def __init__(
        self,
        client: Any,
        model: FactorGraph,
        evidence: Evidence | None,
        likelihood: Likelihood | None,
        method: str,
        options: dict[str, Any],
    ) -> None:
        if not (hasattr(client, "scatter") and hasattr(client, "compute")):
            raise InvalidType(f"client must be a dask.distributed.Client, not {type(client).__name__}")
        if str(method).lower() not in {"auto", "jtree"}:
            raise InvalidInput(f"a client runs the slices of method 'jtree', with options as keywords; not {method!r}")
        self._client, self._model, self._engine = client, model, JunctionTree(model, **options)
        self._findings = list(model._names.observed(evidence)), model._names.likelihoods(likelihood)
        self._slowdown = float(options.get("max_slowdown", 16))

    def infer(self) -> Result:
        """Return the marginals and log Z."""
        log_z, marginals = self._run(False, None)
        return Result(_core.exact_result(self._engine._core, *self._findings, marginals, log_z), self._model)

    def most_probable(self, over: Variables | None) -> MapResult:
        """Return the most probable assignment, of all variables or of those in `over`."""
        score, states = self._run(True, None if over is None else self._model._names.indices(over))
        core = _core.exact_optimum(self._engine._core, *self._findings, states, score, over is not None)
        return MapResult(core, self._model)

    def _run(self, maximise: bool, over: list[int] | None) -> Part:
        from .distributed import _delayed as delayed

        counts, (observed, likelihoods) = self._model._names.counts, self._findings
        chosen = _core.sliced_vars(self._engine._core, observed, likelihoods, maximise, over, self._slowdown)
        choices = [[(i, state) for state in range(counts[i])] for i in chosen if i < len(counts)]
        slices = [[*observed, *states] for states in itertools.product(*choices)]
        parcel = delayed(pickle.dumps(self._engine))
        groups = [delayed(slices[k::_MOST_TASKS], traverse=False) for k in range(min(len(slices), _MOST_TASKS))]
        parts = [delayed(_solve)(parcel, group, likelihoods, maximise, over) for group in groups]
        total: Part = self._client.compute(delayed(_combined)(parts, maximise), sync=True)
        if total[0] == -np.inf:
            raise ImpossibleEvidence("the evidence is impossible: every slice has probability 0")
        return total

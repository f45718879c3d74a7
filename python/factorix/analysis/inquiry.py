"""What every analysis starts from: a model, its findings, and one time limit for all the runs that it makes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core
from ..arguments import Floats
from ..errors import InvalidInput, InvalidType
from ..graph import FactorGraph
from ..inference import infer
from ..learning.deadline import Deadline
from ..names import Evidence, Likelihood, VarLike
from ..results import Result
from .report import Provenance

Target = VarLike | Mapping[Any, Any]
"""A variable, or a mapping from one variable to one of its states."""
_ROUNDING = 1e-9  # by how much a row of probabilities may miss 1


class Inquiry(Provenance):
    """Runs inference for one analysis, and remembers how the least certain of its answers was obtained.

    Attributes
    ----------
    observed : dict
        The state number of each observed variable, by index.
    soft : list
        Each likelihood, as the index of its variable and its weights.
    """

    def __init__(
        self, model: FactorGraph, evidence: Evidence | None, likelihood: Likelihood | None, options: dict[str, Any]
    ) -> None:
        if not isinstance(model, FactorGraph):
            raise InvalidType(f"expected a model such as a BayesianNetwork, not {type(model).__name__}")
        self.model, self.names = model, model._names
        self.evidence, self.likelihood = evidence, likelihood
        self.observed, self.soft = dict(self.names.observed(evidence)), self.names.likelihoods(likelihood)
        self._options, self._deadline = options, Deadline(options.get("time_limit"))
        self.timed = self._deadline.left is not None

    def options(self, share: float = 1.0) -> dict[str, Any]:
        """Return the options for a run that may take this share of the time that is left."""
        left = self._deadline.left
        return self._options if left is None else self._options | {"time_limit": share * left}

    def infer(self, share: float = 1.0, *, also: Evidence | None = None, query: int | None = None) -> Result:
        """Return the posterior given the findings and `also`, of all variables or of the one with index `query`."""
        evidence = self.evidence if also is None else {**dict(() if self.evidence is None else self.evidence), **also}
        wanted = None if query is None else [self.names.var(query)]
        return self.noted(infer(self.model, evidence, likelihood=self.likelihood, query=wanted, **self.options(share)))

    def target(self, target: Target, share: float) -> tuple[int, int | None, Floats]:
        """Return the index of a target, the number of its state if it names one, and its posterior."""
        state = None
        if isinstance(target, Mapping):
            if len(target) != 1:
                raise InvalidInput(f"the target is one variable, or maps one variable to a state, not {target!r:.80}")
            ((key, given),) = target.items()
            state = self.names.state(i := self.names.index(key), given)
        else:
            i = self.names.index(target)
        if i in self.observed:
            raise InvalidInput(f"the target {self.names.key(i)!r} is observed, so leave it out of the evidence")
        return i, state, self.infer(share, query=i).marginal(self.names.var(i)).values

    def unnormalised(self) -> int | None:
        """Return the index of a network's variable whose table was overwritten with rows that do not sum to 1."""
        core = self.model._core
        dense = [i for i in range(core.num_factors) if core.kind(i) == "dense"]
        sums = [np.add.reduce(core.values(i), axis=-1).ravel() for i in dense]
        wrong = np.abs(np.concatenate([[], *sums]) - 1) > _ROUNDING
        return int(np.repeat(dense, list(map(len, sums)))[wrong.argmax()]) if wrong.any() else None

    def ancestral(self, target: int) -> list[int]:
        """Return the target, the findings and their ancestors in a network. No other table bears on the posterior."""
        mentioned = [target, *self.observed, *(i for i, _ in self.soft)]
        return sorted(_core.ancestors(self.model._core, mentioned).tolist())

"""The gradient of log Z with respect to the logarithms of the tables.

The derivative by the logarithm of an entry is the probability of that entry's states, so one pass gives them all.
"""

from __future__ import annotations

from collections.abc import Iterator
from time import monotonic
from typing import Any

import numpy as np

from . import _core
from .arguments import Floats, position
from .batches import Batch
from .data import Coding, Missing
from .engines import Engine
from .errors import ImpossibleEvidence, InvalidInput, InvalidType, Unsupported
from .graph import FactorGraph
from .names import Evidence, Likelihood, Names
from .progress import watched
from .results import Answer


class Gradient(Answer[_core.ExpectedCounts]):
    """An array for each factor: ``gradient[i]`` has the shape of ``model.factors[i].values``.

    Factors that share a table share its gradient, which is the sum over all of them.
    """

    __slots__ = ("_has_log_z", "_tables")

    def __init__(self, core: _core.ExpectedCounts, engine: Engine) -> None:
        super().__init__(core, engine.model)
        self._has_log_z = _core.gives_log_z(engine.method)
        self._tables = FactorGraph._wrap(engine.model._core.with_numbers(core.counts()))

    @property
    def log_z(self) -> float:
        """The value whose gradient this is: log Z with the evidence applied, summed over the rows of any data."""
        if not self._has_log_z:
            raise Unsupported(f"method '{self.method}' gives no log Z; 'jtree' and 'bp' do")
        return float(self._core.log_z().sum())

    @property
    def error(self) -> float | None:
        """The `Result.error` of the marginals that the gradient is made of."""
        return self._core.info.error

    def __len__(self) -> int:
        return len(self._tables.factors)

    def __getitem__(self, index: int) -> Floats:
        factor = self._tables.factors[position(index, len(self), "factor")]
        if factor.kind not in ("dense", "log_dense"):
            raise Unsupported(f"factor {index} is {factor.kind}, and has no table; see Result.factor_marginal")
        return factor.values

    def __iter__(self) -> Iterator[Floats]:
        return (self[index] for index in range(len(self)))

    def stack(self, start: int = 0, stop: int | None = None) -> Floats:
        """Return the arrays of factors `start` to `stop`, which have one shape, as one array.

        For ``FactorGraph.pairwise(unary, edges, tables)``, ``stack(0, len(unary))`` has the shape of `unary`, and
        ``stack(len(unary))`` that of `tables` unless they are one shared table.
        """
        factors = range(len(self))[start:stop]
        if not factors:
            raise InvalidInput(f"there are no factors from {start} to {stop}")
        shape = self[factors.start].shape
        return _core.stacked_tables(self._tables._core, factors.start, factors.stop).reshape(len(factors), *shape)

    def __repr__(self) -> str:
        return f"<Gradient for {len(self)} factors: {self._summary()}>"


def _one_case(names: Names, evidence: Evidence | None, likelihood: Likelihood | None) -> _core.Cases:
    observed = dict(pairs := names.observed(evidence))
    if any(observed[i] != state for i, state in pairs):
        raise ImpossibleEvidence("a variable is observed in two different states")
    soft = [(i, np.array([weights], dtype=float)) for i, weights in names.likelihoods(likelihood)]
    return _core.Cases(1, list(observed), [np.array([state], dtype=np.int32) for state in observed.values()], soft)


def log_z_gradient(
    model: FactorGraph | Engine,
    evidence: Evidence | None = None,
    *,
    likelihood: Any = None,
    data: Any = None,
    coding: Coding = None,
    missing: Missing = None,
    **options: Any,
) -> Gradient:
    """Return the gradient of log Z with respect to the logarithm of every table, and log Z itself.

    Parameters
    ----------
    model : FactorGraph or Engine
        An engine keeps its plan from one step of training to the next, and sees writes to the tables.
    evidence, likelihood : mapping, optional
        As for `infer`.
    data : array, table or path, optional
        Instead of `evidence`, cases (and likelihoods) as for `Engine.infer_batch`. The answer is the sum over them.
    coding, missing : optional
        How to read `data`, as for `Engine.infer_batch`.
    **options
        `method` and its options, as for `infer`. By default the gradient is exact where that fits.

    Raises
    ------
    ImpossibleEvidence
        If the evidence, or a row of the data, has probability zero.

    Examples
    --------
    >>> a, b = fx.Var(0, 2), fx.Var(1, 2)
    >>> fx.log_z_gradient(fx.FactorGraph([fx.Factor([a, b], [[1, 2], [3, 4]])]))[0]
    array([[0.1, 0.2],
           [0.3, 0.4]])
    """
    if isinstance(model, Engine) and options:
        raise InvalidType(f"an engine has its options already, so {', '.join(options)} cannot be given")
    if data is not None and evidence is not None:
        raise InvalidType("give either evidence or data, not both")
    engine = model if isinstance(model, Engine) else Engine(model, **options)
    names = engine._names
    cases = (
        _one_case(names, evidence, likelihood)
        if data is None
        else Batch(data, likelihood, names, coding=coding, missing=missing).cases
    )
    began = monotonic()
    core = watched(engine._progress, _core.expected_counts, engine._core, cases)
    if (impossible := np.flatnonzero(np.isneginf(core.log_z()))).size:
        culprit = "the evidence" if data is None else f"row {impossible[0]} of the data"
        error = ImpossibleEvidence(f"{culprit} has probability 0, so log Z has no gradient")
        if data is None:
            engine._name_clash(error, (names.observed(evidence), names.likelihoods(likelihood)), began)
        raise error
    return Gradient(core, engine)._checked(2)

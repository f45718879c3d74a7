"""One question, one call."""

from __future__ import annotations

from typing import Any

from .engines import Engine, Start, Variables
from .graph import FactorGraph
from .names import Evidence, Likelihood
from .results import MapResult, Result


class _OneOff(Engine):
    """An engine that will answer once."""

    __slots__ = ()
    _once = True


def infer(
    model: FactorGraph,
    evidence: Evidence | None = None,
    *,
    likelihood: Likelihood | None = None,
    query: Variables | None = None,
    method: str = "auto",
    start: Result | None = None,
    client: Any = None,
    **options: Any,
) -> Result:
    """Return the marginals and log Z of a model.

    Parameters
    ----------
    evidence : mapping, optional
        The observed state of each observed variable, by name where states have names.
    likelihood : mapping, optional
        Soft evidence: a weight for each state of a variable. It acts as one more factor, so it scales Z.
    query : sequence, optional
        The only variables needed at once. Anything else is computed when first read.
    method : str
        By default exact where that fits, and otherwise the best approximation at hand; the result says which.
    start : Result, optional
        An earlier result to start from, for a method that iterates.
    client : dask.distributed.Client, optional
        Solves the junction tree's slices on this cluster; `memory_limit` then applies to each task.
    **options
        `time_limit`, `memory_limit`, `threads`, `seed`, `progress`, `aliases`, and the method's own; see `Engine`.

    Raises
    ------
    ImpossibleEvidence
        If the evidence has probability zero. It names findings that clash, and holds them in its attributes
        `evidence` and `likelihood`; `minimal` says whether each of them is proved to be needed.

    Examples
    --------
    >>> a, b = fx.Var(0, 2), fx.Var(1, 2)
    >>> graph = fx.FactorGraph([fx.Factor([a, b], [[1, 2], [3, 4]])])
    >>> fx.infer(graph, {b: 0}).marginal(a).values
    array([0.25, 0.75])
    """
    if client is not None:
        from .slices import Slices

        return Slices(client, model, evidence, likelihood, method, options).infer()
    return _OneOff(model, method, **options).infer(evidence, likelihood=likelihood, query=query, start=start)


def most_probable(
    model: FactorGraph,
    evidence: Evidence | None = None,
    *,
    likelihood: Likelihood | None = None,
    over: Variables | None = None,
    method: str = "auto",
    start: Start | None = None,
    client: Any = None,
    **options: Any,
) -> MapResult:
    """Return the most probable assignment: of all variables, or of those in `over` with the rest summed out.

    `start` may also be an assignment for a search to improve on: a `MapResult`, a mapping from each unobserved
    variable to its state, or an array of state numbers. The other parameters are those of `infer`.

    Examples
    --------
    >>> a, b = fx.Var(0, 2), fx.Var(1, 2)
    >>> graph = fx.FactorGraph([fx.Factor([a, b], [[5, 1], [4, 4]])])
    >>> fx.most_probable(graph).assignment, fx.most_probable(graph, over=[a]).assignment
    ({0: 0, 1: 0}, {0: 1})
    """
    if client is not None:
        from .slices import Slices

        return Slices(client, model, evidence, likelihood, method, options).most_probable(over)
    return _OneOff(model, method, **options).most_probable(evidence, likelihood=likelihood, over=over, start=start)


def top_assignments(
    model: FactorGraph,
    k: int,
    evidence: Evidence | None = None,
    *,
    likelihood: Likelihood | None = None,
    **options: Any,
) -> list[MapResult]:
    """Return the `k` most probable assignments, best first; fewer if no more are possible.

    The other parameters are those of `infer`.
    """
    return _OneOff(model, **options).top_assignments(k, evidence, likelihood=likelihood)

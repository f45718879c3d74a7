"""Independent, exact draws from a model or its posterior."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..arguments import whole_number
from ..errors import InvalidType
from ..frames import Categories
from ..graph import FactorGraph
from ..names import Evidence, Likelihood, Names
from ..options import settings
from ..progress import ProgressLike, watched


def sample(
    model: FactorGraph,
    n: int,
    evidence: Evidence | None = None,
    *,
    likelihood: Likelihood | None = None,
    seed: int | None = None,
    progress: ProgressLike = False,
    **options: Any,
) -> Any:
    """Return `n` independent, exact draws from a model, given any evidence.

    A Bayesian network is sampled forwards, whatever its size; only the ancestors of the evidence need a junction tree.
    Any other model needs one for all its variables. Where that does not fit and most factors have a zero, as in a
    formula, the draws come from the circuit of method ``compile``.

    Parameters
    ----------
    evidence, likelihood : mapping, optional
        Hard and soft evidence, as for `infer`.
    seed : int, optional
        The same seed gives the same rows, on any number of threads. Without one, every call differs.
    **options
        `threads`, `time_limit` and `memory_limit`.

    Returns
    -------
    pandas.DataFrame or dict
        A column for each variable, which is categorical where states have names. Without pandas, a dictionary of
        arrays. `fit` and `infer_batch` take either.

    Raises
    ------
    ImpossibleEvidence
        If the evidence has probability zero.
    TooLarge
        If the junction tree does not fit in memory. `Gibbs` then gives approximate samples.

    Examples
    --------
    >>> net = fx.BayesianNetwork({"A": [0.5, 0.5], "B": [[1, 0], [0, 1]]}, parents={"B": ["A"]})
    >>> fx.sample(net, 3, {"B": 1})["A"].tolist()
    [1, 1, 1]
    """
    numbers = draw(model, n, evidence, likelihood, progress, seed=seed, **options)
    try:
        import pandas
    except ImportError:
        names = model._names
        return {key: named(names.states(i), numbers[i]) for i, key in enumerate(names.keys)}
    return _frame(pandas, model._names, numbers)


def draw(
    model: FactorGraph,
    n: int,
    evidence: Evidence | None = None,
    likelihood: Likelihood | None = None,
    progress: ProgressLike = False,
    **options: Any,
) -> NDArray[Any]:
    """Return `sample` as state numbers, of shape (variables, n)."""
    if not isinstance(model, FactorGraph):
        hint = "; unroll it to a length first" if hasattr(model, "unroll") else ""
        raise InvalidType(f"expected a model such as a FactorGraph, not {type(model).__name__}{hint}")
    names, n = model._names, whole_number(n, "the number of samples")
    if options.get("seed") is None:
        options["seed"] = int.from_bytes(os.urandom(7), "little")
    small = any(names.state_names or ()) and names.counts.max() < 127  # as pandas stores categories
    sampler = _core.sample8 if small else _core.sample32
    asked = model._core, n, names.observed(evidence), names.likelihoods(likelihood), settings("jtree", options, names)
    return watched(progress, lambda listener: sampler(*asked, listener)).reshape(len(names), n)


def named(states: Sequence[Hashable], numbers: NDArray[Any]) -> NDArray[Any]:
    """Return an array of state numbers as the states themselves, each of its own type."""
    if isinstance(states, range):
        return numbers.astype(np.int32, copy=False)
    plain = {type(state) for state in states} in ({int}, {float}, {bool})
    return (np.array(states) if plain else np.fromiter(states, dtype=object)).take(numbers)


def _frame(pandas: Any, names: Names, numbers: NDArray[Any]) -> Any:
    keys = pandas.Index(list(names.keys), tupleize_cols=False)
    if not any(names.state_names or ()):
        return pandas.DataFrame(numbers.T, columns=keys, copy=False)
    columns, types = {}, Categories()
    for i, column in enumerate(numbers):
        states = names.states(i)
        plain = isinstance(states, range) or any(state is None or state != state for state in states)
        columns[i] = named(states, column) if plain else types.column(states, column)
    frame = pandas.DataFrame(columns, copy=False)
    frame.columns = keys
    return frame

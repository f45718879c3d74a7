"""Back-propagation through belief propagation."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from .engines import BP
from .graph import FactorGraph
from .names import Evidence, Likelihood

_MISSING = 2**32 - 1


def back_propagate(
    model: FactorGraph,
    cost: str = "factor_entropy",
    *,
    evidence: Evidence | None = None,
    likelihood: Likelihood | None = None,
    assignment: Evidence | None = None,
    **options: Any,
) -> tuple[float, list[NDArray[np.float64]]]:
    """Return a function of BP's beliefs, and its gradient with respect to the logarithm of every table.

    Parameters
    ----------
    model : FactorGraph
        Its factors must all have tables. Factors that share a table each get their own term of the gradient.
    cost : str
        ``"variable_entropy"`` or ``"factor_entropy"``: minus the summed entropies. ``"bethe"``: minus log Z.
        ``"gibbs_b"``, ``"gibbs_b2"`` or ``"gibbs_exp"``: the sum over the variables of b, b²/2 or exp(b), where b is
        the belief in `assignment`; with ``"_factor"`` appended, the same over the factors.
    evidence, likelihood : mapping, optional
        As for `infer`.
    assignment : mapping, optional
        A state for every variable, for the costs that need one.
    **options
        Options for `BP`.

    Returns
    -------
    value : float
    gradient : list of ndarray
        One array for each factor, shaped like its `values`.

    Raises
    ------
    OutOfTime
        If BP reaches no stable fixed point.

    Examples
    --------
    >>> coin = fx.FactorGraph([fx.Factor([fx.Var(0, 2)], [1, 3])])
    >>> fx.back_propagate(coin, "gibbs_b", assignment={0: 1})
    (0.75, [array([-0.1875,  0.1875])])
    """
    engine = BP(model, **options)
    names = engine._names
    states = dict(names.observed(assignment))
    value, flat = _core.back_propagate(
        engine._core,
        names.observed(evidence),
        names.likelihoods(likelihood),
        str(cost),
        [states.get(i, _MISSING) for i in range(len(names))],
    )
    shapes = ([var.states for var in factor.vars] for factor in model.factors)
    return value, [np.reshape(entries, shape) for entries, shape in zip(flat, shapes, strict=True)]

"""Classifiers that are scikit-learn estimators. They accept missing values, and match columns by name."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from .arguments import Floats
from .data.bins import Bins
from .data.states import States
from .data.table import Table
from .errors import InvalidInput
from .estimator import Classifier
from .graph import FactorGraph
from .learning import fit, learn_structure
from .learning.search import LEARNT_TOL
from .learning.variables import network_with


class NaiveBayes(Classifier):
    """Naive Bayes for discrete features.

    Parameters
    ----------
    prior : float
        A pseudo-count for each entry of each table.
    target : column, optional
        The name of the class.
    states, bins, max_states
        As for `fit`.

    Attributes
    ----------
    classes_ : ndarray
    network_ : BayesianNetwork

    Examples
    --------
    >>> X = {"sky": ["clear", "clear", "grey", None], "wind": ["low", "high", "high", "high"]}
    >>> fx.NaiveBayes().fit(X, ["dry", "dry", "rain", "rain"]).predict({"sky": ["grey"], "wind": [None]}).tolist()
    ['rain']
    """

    def __init__(
        self,
        *,
        prior: float = 1.0,
        target: Hashable | None = None,
        states: States = None,
        bins: Bins = None,
        max_states: int | None = None,
    ) -> None:
        self.prior, self.target, self.states, self.bins, self.max_states = prior, target, states, bins, max_states

    def _learn(self, table: Table, target: Hashable, weights: Floats | None) -> FactorGraph:
        variables = self._variables(table, target, weights)
        network = network_with([(target, name) for name in table.columns if name != target], variables)
        return fit(network, table, weights=weights, prior=self.prior, tol=1e-12, max_iter=5000).model


class NetworkClassifier(Classifier):
    """A classifier over any network: it predicts the variable `target` from the others.

    Parameters
    ----------
    network : model, arcs or str
        A model, which can predict as it is, and whose tables `fit` refits; the arcs of one; or the method with which
        `learn_structure` is to find them.
    target : column, optional
        The name of the class.
    prior : float
        A pseudo-count for each entry of each table of a Bayesian network.
    states, bins, max_states
        As for `fit`.
    options : mapping, optional
        Further arguments for `learn_structure`, if that is used, or else for `fit`.

    Attributes
    ----------
    classes_ : ndarray
    network_ : BayesianNetwork
    """

    def __init__(
        self,
        network: Any = "tan",
        target: Hashable | None = None,
        *,
        prior: float = 1.0,
        states: States = None,
        bins: Bins = None,
        max_states: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.network, self.target, self.prior, self.options = network, target, prior, options
        self.states, self.bins, self.max_states = states, bins, max_states

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_") or isinstance(self.network, FactorGraph)

    def _ready(self) -> None:
        is_given = isinstance(self.network, FactorGraph) and not hasattr(self, "n_features_in_")
        if is_given and self.network is not getattr(self, "network_", None):
            self._adopt(self.network, self._own_target(), None)
        super()._ready()

    def _own_target(self) -> Hashable:
        if self.target is None:
            raise InvalidInput("a classifier over a given model needs the name of its class as target")
        key: Hashable = self.network._names.key(self.network._names.index(self.target))
        return key

    def _renamed(self, table: Table, features: list[Any], target: Hashable) -> tuple[Table, list[Any]]:
        """Give the columns of an array the names of a given model's other variables."""
        if not isinstance(self.network, FactorGraph):
            return table, features
        own = [key for key in self.network._names.keys if key != self._own_target()]
        if features != list(range(len(own))) or table.columns[-1] != target:
            return table, features
        return table.replaced(dict(zip([*own, target], map(table.raw, table.columns)))), own

    def _learn(self, table: Table, target: Hashable, weights: Floats | None) -> FactorGraph:
        options = {"weights": weights, "prior": self.prior, **(self.options or {})}
        if isinstance(self.network, FactorGraph):
            unused = {} if self.network._core.is_network else {"prior": None}
            return fit(self.network, table, **options | unused).model
        variables = self._variables(table, target, weights)
        if not isinstance(self.network, str):
            return fit(network_with(self.network, variables), table, **{"tol": LEARNT_TOL} | options).model
        states = {name: variables.states(name) for name in table.columns}
        own: dict[str, Any] = {"target": target} if self.network == "tan" else {}
        learnt: FactorGraph = learn_structure(table, self.network, states=states, **own, **options)
        return learnt

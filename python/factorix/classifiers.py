"""Classifiers with scikit-learn's estimator interface. They accept missing values, and do not need scikit-learn."""

from __future__ import annotations

import inspect
import sys
import warnings
from collections.abc import Hashable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arguments import Floats
from .data.cells import MISSING, StateFinder
from .data.census import Bins, Census
from .data.columns import as_column, library_of, object_array
from .data.encoding import Encoded, Encoder
from .data.sources import as_table
from .data.table import Table
from .engines import Engine
from .errors import ImpossibleEvidence, InvalidInput, TooLarge
from .graph import FactorGraph
from .learning import fit, learn_structure
from .learning.rows import checked_weights
from .learning.structure import fit_learnt
from .learning.variables import States, network_with, variables_in

Self = TypeVar("Self", bound="_Classifier")


class NotFitted(InvalidInput, AttributeError):
    """A classifier was asked to predict before it was fitted."""


class _Classifier:
    """Predicts one variable of `network_` from those of the others that a row has."""

    target: Hashable | None
    states: States
    bins: Bins
    max_states: int | None
    network_: FactorGraph
    target_: Hashable
    classes_: NDArray[Any]

    def _learn(self, table: Table, target: Hashable, weights: ArrayLike | None) -> FactorGraph:
        raise NotImplementedError

    def fit(self: Self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the rows of `X` and their classes `y`, or else its column `target`. Any cell may be missing."""
        table = _named(X)
        features = table.columns
        if y is None:
            if self.target is None:
                raise InvalidInput("a classifier needs y, or the name of the class's column as its target")
            target = table.key(self.target)
            features.remove(target)
        else:
            target = self.target if self.target is not None else _free_name(y, features)
            if target in features:
                raise InvalidInput(f"y is given, but X has a column {target!r} too")
            table = _named({name: table.raw(name) for name in features} | {target: _labels(y, len(table))}, len(table))
        self._adopt(self._learn(table, target, sample_weight), target)
        self._features = features
        self.n_features_in_ = len(features)
        if all(isinstance(name, str) for name in features):
            self.feature_names_in_ = object_array(features)
        return self

    def _variables(self, table: Table, target: Hashable) -> FactorGraph:
        """Return the columns as variables. The class may have any number of states, unless it is a measurement."""
        classes, states = Census.of(table.column(target), False), dict(self.states or {})
        if classes.counts and target not in states and not (isinstance(self.bins, Mapping) and target in self.bins):
            if classes.too_many(self.max_states) and not all(x.is_integer() for x in classes.numbers() or ()):
                raise InvalidInput(f"the class {target!r} is continuous; to predict its bins, name it in bins")
            classes.check_for_slips(target)
            states[target] = classes.states()
        return variables_in(table, None, states, self.bins, self.max_states)

    def _adopt(self, network: FactorGraph, target: Hashable) -> None:
        self.network_, self.target_ = network, target
        states: list[Any] = network.states(target)
        alike = len(set(map(type, states))) == 1 and isinstance(states[0], str | int | float)
        self._order = np.argsort(states) if alike else np.arange(len(states))  # scikit-learn's metrics expect this
        self.classes_ = (np.array(states) if alike else object_array(states))[self._order]
        self._features = [key for key in network._names.keys if key != target]
        self._engine = Engine(network, "jtree")

    def _ready(self) -> None:
        if not hasattr(self, "network_"):
            theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
            error = type("NotFitted", (NotFitted, theirs), {}) if theirs else NotFitted
            raise error(f"this {type(self).__name__} is not fitted yet: call fit first")

    def _evidence(self, X: Any) -> Encoded:
        """Return the state numbers of the rows, with the class and any unknown values unobserved."""
        table, names = _named(X), self.network_._names
        if table.positional and table.shape[1] == len(self._features) + 1 and self.target_ in table.columns:
            table = table.drop([self.target_])
        if table.positional:
            if table.shape[1] != len(self._features):
                raise InvalidInput(f"X has {table.shape[1]} features, but the classifier has {len(self._features)}")
            table = _named({name: table.raw(k) for name, k in zip(self._features, table.columns)}, len(table))
        table = table.select([name for name in table.columns if str(name) != str(self.target_)])
        encoder = Encoder(table, names, ignore_others=True, lenient=True)
        if encoder.others and not encoder.variables:
            raise InvalidInput("none of the columns of X is a feature of the classifier")
        if encoder.unknown:
            warnings.warn(
                f"values that the classifier has not seen count as missing: {encoder.unknown[0]}", stacklevel=3
            )
        return encoder.all()

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each of `classes_` for each row. A feature without a column is missing."""
        self._ready()
        cases, names = self._evidence(X), self.network_._names
        target = names.var(names.index(self.target_))
        try:
            batch = self._engine.infer_batch(cases, query=[target])
        except TooLarge:
            warnings.warn("the network is too wide for exact inference, so BP predicts", stacklevel=2)
            batch = Engine(self.network_, "bp").infer_batch(cases, query=[target])
        if batch.impossible.any():
            raise ImpossibleEvidence(f"row {batch.impossible.argmax()} has probability 0 in every class; use a prior")
        return batch.marginal(target)[:, self._order]

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        classes: NDArray[Any] = self.classes_[likeliest]
        return classes

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on the rows whose class, in `y` or else in the column `target`, is not missing."""
        table = _named(X)
        likeliest = self.predict_proba(table).argmax(axis=1)
        labels = table.column(self.target_) if y is None else _labels(y, len(table))
        truth = np.array([*map(StateFinder(self.network_.states(self.target_)), labels.values), MISSING])[labels.codes]
        weights = np.ones(len(table)) if sample_weight is None else checked_weights(sample_weight, len(table))
        weights = weights * (truth != MISSING)
        if not weights.any():
            raise InvalidInput("no row has a class to compare with")
        return float(np.average(truth == self._order[likeliest], weights=weights))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments of the constructor."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self: Self, **params: Any) -> Self:
        """Change arguments of the constructor, for the next `fit`."""
        for name, value in params.items():
            if name not in self.get_params():
                raise InvalidInput(f"{type(self).__name__} has no parameter {name!r}")
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True, categorical=True, string=True)
        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags(), input_tags=inputs)

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [f"{k}={v!r}" for k, v in self.get_params().items() if v is not defaults[k].default]
        return f"{type(self).__name__}({', '.join(changed)})"


def _named(data: Any, rows: int | None = None) -> Table:
    """Return a table in which the numbers of an array are values like any other, as they are to scikit-learn."""
    table = as_table(data) if rows is None else Table(data, rows)
    return Table({name: table.raw(name) for name in table.columns}, len(table), positional=table.positional)


def _labels(y: Any, rows: int) -> Any:
    if not library_of(y) and hasattr(y, "__array__"):
        y = np.asarray(y)
    if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
        y = np.asarray(y)[:, 0]
    column = as_column(y)
    if len(column.codes) != rows:
        raise InvalidInput(f"X has {rows} rows, but y has {len(column.codes)}")
    return column


def _free_name(y: Any, taken: list[Any]) -> Hashable:
    name = getattr(y, "name", None) if library_of(y) in ("pandas", "polars") else None
    name = name if isinstance(name, str) and name else "class"
    while name in taken:
        name += "_"
    return str(name)


class NaiveBayes(_Classifier):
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
    >>> fx.NaiveBayes().fit(X, ["dry", "dry", "rain", "rain"]).predict({"sky": ["grey"]}).tolist()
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

    def _learn(self, table: Table, target: Hashable, weights: ArrayLike | None) -> FactorGraph:
        variables = self._variables(table, target)
        network = network_with([(target, name) for name in table.columns if name != target], variables)
        return fit(network, table, weights=weights, prior=self.prior, tol=1e-12, max_iter=5000).model


class NetworkClassifier(_Classifier):
    """A classifier over any network: it predicts the variable `target` from the others.

    Parameters
    ----------
    network : model, list of (parent, child), or str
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

    def _ready(self) -> None:
        if not hasattr(self, "network_") and isinstance(self.network, FactorGraph):
            self._adopt(self.network, self._own_target())
        super()._ready()

    def _own_target(self) -> Hashable:
        if self.target is None:
            raise InvalidInput("a classifier over a given model needs the name of its class as target")
        key: Hashable = self.network._names.key(self.network._names.index(self.target))
        return key

    def _learn(self, table: Table, target: Hashable, weights: ArrayLike | None) -> FactorGraph:
        options = {"weights": weights, "prior": self.prior, **(self.options or {})}
        if isinstance(self.network, FactorGraph):
            if all(isinstance(name, int) for name in table.columns if name != target):
                features = [key for key in self.network._names.keys if key != self._own_target()]
                if len(features) + 1 == table.shape[1] and table.columns[-1] == target:
                    table = _named(dict(zip([*features, target], map(table.raw, table.columns))), len(table))
            return fit(
                self.network, table, **options | ({} if self.network._core.is_network else {"prior": None})
            ).model
        variables = self._variables(table, target)
        if not isinstance(self.network, str):
            return fit_learnt(network_with(self.network, variables), table, **options)
        states = {name: variables.states(name) for name in table.columns}
        own: dict[str, Any] = {"target": target} if self.network == "tan" else {}
        return learn_structure(table, self.network, states=states, **own, **options)

"""What makes a classifier a scikit-learn estimator: its methods, and the reading of `X` and `y`."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arguments import Floats, abridged
from .cells import MISSING, UNKNOWN, StateFinder
from .data.bins import Bins
from .data.census import Census
from .data.columns import Column, as_column, is_arrow, object_array
from .data.encoding import Encoded, Encoder, variable_of
from .data.sources import as_table, in_row_order, is_default_index
from .data.states import StateRules, States
from .data.table import Table
from .engines import Engine
from .errors import ImpossibleEvidence, InvalidInput, InvalidType
from .extras import require
from .graph import FactorGraph
from .labelled import is_pandas
from .learning.rows import Source, split_weights
from .learning.variables import variables_in

if not TYPE_CHECKING:
    require("sklearn", "'factorix[sklearn]'")

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, column_or_1d

Self = TypeVar("Self", bound="Classifier")


class NotFitted(InvalidInput, NotFittedError):  # type: ignore[misc]
    """A classifier was asked to predict before it was fitted."""


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts one variable of `network_` from those of the others that a row has."""

    target: Hashable | None
    states: States
    bins: Bins
    max_states: int | None
    network_: FactorGraph
    target_: Hashable
    classes_: NDArray[Any]

    def _learn(self, table: Table, target: Hashable, weights: Floats | None) -> FactorGraph:
        raise NotImplementedError

    def fit(self: Self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the rows of `X` and their classes `y`, or else its column `target`. Any cell may be missing."""
        table, weights = split_weights(_table(X), sample_weight)
        features = table.columns
        if y is None:
            if self.target is None:
                raise InvalidInput("a classifier requires y to be passed, but the target y is None; or name its column")
            target = table.key(self.target)
            features.remove(target)
        else:
            target = self.target if self.target is not None else _free_name(y, features)
            if target in features:
                raise InvalidInput(f"y is given, but X has a column {target!r} too")
            table = table.replaced({name: table.raw(name) for name in features} | {target: _labels(y, table)})
        if weights is not None and not weights.all():
            if not weights.any():
                raise InvalidInput("every sample weight is zero")
            table, weights = table.take(weights > 0), weights[weights > 0]
        table, features = self._renamed(table.replaced(positional=False), features, target)
        self._adopt(self._learn(table, target, weights), target, features)
        return self

    def _renamed(self, table: Table, features: list[Any], target: Hashable) -> tuple[Table, list[Any]]:
        return table, features

    def _variables(self, table: Table, target: Hashable, weights: Floats | None) -> FactorGraph:
        """Return the columns as variables. The class may have any number of states, unless it is a measurement."""
        classes, states = Census.of(table.column(target)).without_markers(), dict(self.states or {})
        if classes.counts and target not in states and not (isinstance(self.bins, Mapping) and target in self.bins):
            if classes.too_many(self.max_states) and not all(x.is_integer() for x in classes.numbers() or ()):
                raise InvalidInput(f"the class {target!r} is continuous; to predict its bins, name it in bins")
            if any(np.isinf(classes.numbers() or ())):
                raise InvalidInput("Input y contains infinity, which is no class")
            classes.check_for_slips(target)
            states[target] = classes.states()
        return variables_in(Source(table, weights), StateRules(states, self.bins, self.max_states, target))

    def _adopt(self, network: FactorGraph, target: Hashable, features: list[Any] | None) -> None:
        """Take a network, and the columns that it was fitted to, if it was."""
        states: list[Any] = network.states(target)
        self.network_, self.target_ = network, target
        alike = len(set(map(type, states))) == 1 and isinstance(states[0], str | int | float)
        self._order = np.argsort(states) if alike else np.arange(len(states))  # scikit-learn's metrics expect this
        self.classes_ = (np.array(states) if alike else object_array(states))[self._order]
        self._features = [key for key in network._names.keys if key != target] if features is None else features
        self._engine = Engine(network)
        self.__dict__.pop("feature_names_in_", None)
        if features is not None:
            self.n_features_in_ = len(features)
            if all(isinstance(name, str) for name in features):
                self.feature_names_in_ = object_array(features)

    def _ready(self) -> None:
        if not hasattr(self, "network_"):
            raise NotFitted(f"this {type(self).__name__} is not fitted yet: call fit first")

    def _matched(self, table: Table) -> Table:
        """Return the columns of the features: by name, or by position where `X` or the features have no names."""
        features, name = self._features, type(self).__name__
        if str(self.target_) in map(str, table.columns) and not (table.positional and table.shape[1] == len(features)):
            table = table.drop([self.target_])
        given = {str(column) for column in table.columns}
        unnamed = all(isinstance(key, int) for key in features) and given.isdisjoint(map(str, features))
        if table.positional or unnamed:
            if table.shape[1] != len(features):
                count = table.shape[1]
                raise InvalidInput(f"X has {count} features, but {name} is expecting {len(features)} features as input")
            if not table.positional:
                warnings.warn(f"X has feature names, but {name} was fitted without feature names", stacklevel=4)
            return table.replaced(dict(zip(features, map(table.raw, table.columns))), positional=False)
        names = self.network_._names
        if absent := [key for key in features if str(key) not in given and variable_of(key, names) is not None]:
            others = [column for column in table.columns if variable_of(column, names) is None]
            message = f"X lacks the features {abridged(absent)}" + (f", but has {abridged(others)}" if others else "")
            if others or hasattr(self, "n_features_in_"):
                raise InvalidInput(f"{message}. Give a feature that is unknown as a column of missing values")
            warnings.warn(f"{message}, which count as missing", stacklevel=4)  # a given model may hide some
        return table

    def _evidence(self, X: Any) -> Encoded:
        """Return the state numbers of the rows, with the class and any unknown values unobserved."""
        encoder = Encoder(self._matched(_table(X)), self.network_._names, ignore_others=True, lenient=True)
        if encoder.unknown:
            message = f"values that the classifier has not seen count as missing: {encoder.unknown[0]}"
            warnings.warn(message, stacklevel=3)
        return encoder.all()

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each of `classes_` for each row."""
        self._ready()
        names = self.network_._names
        target = names.var(names.index(self.target_))
        batch = self._engine.infer_batch(self._evidence(X), query=[target])
        if batch.impossible.any():
            raise ImpossibleEvidence(f"row {batch.impossible.argmax()} has probability 0 in every class; use a prior")
        if not batch.exact:
            warnings.warn("the network is too wide for exact inference, so these are estimates", stacklevel=2)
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
        table, weights = split_weights(_table(X), sample_weight)
        likeliest = self.predict_proba(table).argmax(axis=1)
        labels = table.column(self.target_) if y is None else _labels(y, table)
        find = StateFinder(self.network_.states(self.target_))
        found = [MISSING if value in (labels.missing or ()) else find(value) for value in labels.values]
        truth = np.array([*found, MISSING])[labels.codes]
        weights = (truth != MISSING) * (1.0 if weights is None else weights)
        if not weights.any():
            raise InvalidInput("no row has a class to compare with")
        if not weights[truth != UNKNOWN].any():
            strangers, known = [v for v, k in zip(labels.values, found) if k == UNKNOWN], self.classes_.tolist()
            raise InvalidInput(f"none of the labels {abridged(strangers, 5)} is a class: {abridged(known, 5)}")
        return float(np.average(truth == self._order[likeliest], weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.categorical = inputs.string = inputs.sparse = True
        return tags

    def _saved_fields(self) -> dict[str, Any]:
        """Return what a file keeps: the parameters and, once fitted, the network, its class and its columns."""
        fitted = hasattr(self, "n_features_in_")
        learnt = {"network": self.network_, "target": self.target_, "features": self._features} if fitted else {}
        return {"params": self.get_params(deep=False)} | learnt

    @classmethod
    def _from_saved_fields(cls: type[Self], fields: Mapping[str, Any]) -> Self:
        classifier = cls(**fields["params"])
        if "network" in fields:
            if not isinstance(fields["network"], FactorGraph):
                raise InvalidType(f"a classifier's network must be a model, not {type(fields['network']).__name__}")
            classifier._adopt(fields["network"], fields["target"], list(fields["features"]))
        return classifier


def _table(X: Any) -> Table:
    """Return a table in which the numbers of an array are values like any other, as they are to scikit-learn."""
    if hasattr(X, "toarray") or (isinstance(X, np.ndarray) and not X.dtype.names and not hasattr(X, "mask")):
        X = _checked(check_array, np.asarray(X) if isinstance(X, np.matrix) else X, **_ANY_CELLS)
    table = as_table(X)
    return table.replaced(numbered=table.numbered and not table.positional)


_ANY_CELLS = {"dtype": None, "accept_sparse": True, "ensure_all_finite": False}


def _checked(check: Any, given: Any, **options: Any) -> Any:
    """Run one of scikit-learn's checks, with its error as ours."""
    try:
        return check(given, **options)
    except ValueError as error:
        raise InvalidInput(str(error)) from None


def _labels(y: Any, table: Table) -> Column:
    ordered = in_row_order(y, table.index, "y")
    if ordered is not y and (is_default_index(table.index) or is_default_index(y.index)):
        raise InvalidInput(  # the default may be what is left of an index that was reset after a shuffle
            "the index of y is that of X in another order; pass y.loc[X.index] to pair them by label, "
            "or y.to_numpy() to pair them by position"
        )
    y = ordered
    if not (is_pandas(y) or is_arrow(y)) and hasattr(y, "__array__"):
        y = np.asanyarray(y)
    if len(getattr(y, "shape", ())) > 1 or (isinstance(y, list) and y and isinstance(y[0], list)):
        y = _checked(column_or_1d, y, warn=True)
    column = as_column(y)
    if len(column.codes) != len(table):
        raise InvalidInput(f"X has {len(table)} rows, but y has {len(column.codes)}")
    return column


def _free_name(y: Any, taken: list[Any]) -> Hashable:
    name = getattr(y, "name", None)
    name = name if isinstance(name, str) and name else "class"
    while name in taken:
        name += "_"
    return str(name)

"""Linear-chain conditional random fields."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from ..arguments import Floats, whole_number
from ..errors import ConvergenceWarning, InvalidInput, UnknownName
from ..progress import ProgressLike, watched
from .features import read_features
from .sampling import named
from .sequences import NONE, Layout


class ChainCRF:
    """A linear-chain conditional random field, which labels each step of a sequence from its features.

    A labelling scores the features of each step times the weights of its label, plus a weight for each pair of
    neighbouring labels. `X` is a dense or sparse matrix with a row for each step, which `lengths` splits into
    sequences; or a list of sequences, each a matrix or a list of feature dictionaries as sklearn-crfsuite takes them.
    `y` and the answers are laid out likewise.

    Parameters
    ----------
    l2 : float
        The loss is minus the log-likelihood, plus `l2` times the sum of the squared weights. It is CRFsuite's ``c2``.
    max_iter : int
        Most iterations of L-BFGS.
    tol : float
        Stop when three iterations running each lower the loss by no more than this share; 0 runs to `max_iter`.
    threads : int
        Most threads to use; 0 for one on each processor.

    Attributes
    ----------
    classes_ : list
        The labels, in sorted order if they have one.
    features_ : list or None
        The names of the features, if they have any.
    weights_, transitions_ : ndarray
        Of shapes (features, labels) and (labels, labels).
    losses_ : ndarray
        The loss at the start and after each iteration. `loss_` is the last.
    converged_ : bool

    Examples
    --------
    >>> X = [[{"word": word} for word in text.split()] for text in ["dogs bark", "cats sleep", "dogs sleep"]]
    >>> tagger = fx.ChainCRF().fit(X, [["noun", "verb"]] * 3)
    >>> tagger.predict([[{"word": "cats"}, {"word": "purr"}]])
    [['noun', 'verb']]
    """

    classes_: list[Hashable]
    features_: list[Hashable] | None
    weights_: Floats
    transitions_: Floats
    losses_: Floats
    converged_: bool

    def __init__(self, l2: float = 1.0, max_iter: int = 100, tol: float = 1e-6, threads: int = 0) -> None:
        self.l2, self.max_iter, self.tol, self.threads = l2, max_iter, tol, threads

    @property
    def loss_(self) -> float:
        """The loss at the fitted weights."""
        return float(self.losses_[-1])

    def fit(self, X: Any, y: Any, lengths: ArrayLike | None = None, *, progress: ProgressLike = False) -> ChainCRF:
        """Train on labelled sequences, and return this model."""
        for name, value in ("l2", self.l2), ("tol", self.tol):
            if not (isinstance(value, int | float | np.number) and 0 <= value < math.inf):
                raise InvalidInput(f"{name} must be a finite number, at least 0, not {value!r}")
        options = self.l2, whole_number(self.max_iter, "max_iter"), self.tol, whole_number(self.threads, "threads")
        layout, matrix, names = read_features(X, lengths)
        classes, codes = _coded(y, layout)
        if not classes:
            raise InvalidInput("there are no steps to train on")
        weights, transitions, self.losses_, self.converged_ = watched(
            progress, lambda listener: _core.fit_crf(matrix, codes, len(classes), layout.offsets, *options, listener)
        )
        self.classes_, self.features_ = classes, None if names is None else list(names)
        self.weights_, self.transitions_ = weights.reshape(-1, len(classes)), transitions.reshape(-1, len(classes))
        if self.tol and not self.converged_:
            message = f"the fit had not converged after {len(self.losses_) - 1} iterations; raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _ask(self, question: str, X: Any, lengths: ArrayLike | None) -> tuple[Layout, Any]:
        """Return the layout, and the values that a question of the core's chain gives for each step."""
        if not hasattr(self, "weights_"):
            raise InvalidInput("this ChainCRF has not been fitted; call fit first")
        layout, matrix, _ = read_features(X, lengths, len(self.weights_), self.features_)
        scores = _core.Emissions.linear(matrix, self.weights_, np.zeros(len(self.classes_)), NONE)
        ask = getattr(_core.Chain.scored(self.transitions_, len(self.classes_)), question)
        logs, steps = ask(scores, layout.offsets, whole_number(self.threads, "threads"), None)
        if not (fine := np.isfinite(logs)).all():
            raise InvalidInput(f"the scores of sequence {fine.argmin()} overflow; scale its features down")
        return layout, steps

    def predict(self, X: Any, lengths: ArrayLike | None = None) -> Any:
        """Return the likeliest labelling of each sequence: an array, or lists of labels for a list of sequences."""
        layout, paths = self._ask("viterbi", X, lengths)
        labels = layout.per_step(named(self.classes_, paths))
        return [one.tolist() for one in labels] if isinstance(labels, list) else labels

    def predict_proba(self, X: Any, lengths: ArrayLike | None = None) -> Any:
        """Return each step's distribution over `classes_`, given its whole sequence."""
        layout, rows = self._ask("smooth", X, lengths)
        return layout.per_step(rows.reshape(-1, len(self.classes_)))

    def score(self, X: Any, y: Any, lengths: ArrayLike | None = None) -> float:
        """Return the share of the steps that `predict` labels as in `y`."""
        layout, paths = self._ask("viterbi", X, lengths)
        classes, codes = _coded(y, layout)
        ours = {label: k for k, label in enumerate(self.classes_)}
        if not ours.keys() & set(classes):
            raise UnknownName(f"none of the labels in y is one of the model's, such as {self.classes_[0]!r}")
        return float(np.mean(np.array([ours.get(label, -1) for label in classes])[codes] == paths))

    def _saved_fields(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def _from_saved_fields(cls, fields: dict[str, Any]) -> ChainCRF:
        model = cls(*(fields[name] for name in ("l2", "max_iter", "tol", "threads")))
        fitted = "classes_", "features_", "weights_", "transitions_", "losses_", "converged_"
        vars(model).update({name: fields[name] for name in fitted if "weights_" in fields})
        return model

    def __repr__(self) -> str:
        if not hasattr(self, "weights_"):
            return "<ChainCRF: not fitted>"
        return f"<ChainCRF: {len(self.classes_)} labels, {len(self.weights_)} features, loss {self.loss_:.6g}>"


def _coded(y: Any, layout: Layout) -> tuple[list[Hashable], NDArray[Any]]:
    """Return the distinct labels, and the position among them of each step's."""
    labels: Sequence[Any] | NDArray[Any] = np.asarray(y) if hasattr(y, "shape") else list(y)
    lengths = np.diff(layout.offsets)
    if isinstance(labels, np.ndarray) and labels.shape[1:] == (1,):
        labels = labels[:, 0]
    if len(labels) and (
        isinstance(labels[0], list) or getattr(labels[0], "ndim", 0) or len(labels) == len(lengths) != lengths.sum()
    ):
        if len(labels) != len(lengths):
            raise InvalidInput(f"X has {len(lengths)} sequences, but y has {len(labels)}")
        for n, (one, length) in enumerate(zip(labels, lengths.tolist())):
            if not hasattr(one, "__len__") or isinstance(one, str) or len(one) != length:
                raise InvalidInput(f"sequence {n} of y needs a label for each of its {length} steps, not {one!r:.60}")
        labels = list(itertools.chain.from_iterable(one.tolist() if hasattr(one, "tolist") else one for one in labels))
    if len(labels) != layout.offsets[-1]:
        raise InvalidInput(f"X has {layout.offsets[-1]} steps, but y has {len(labels)} labels")
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iubU":
        distinct, codes = np.unique(labels, return_inverse=True)
        return distinct.tolist(), codes
    labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
    classes = list(dict.fromkeys(labels))
    for label in classes:
        if label is None or (str(label) in ("nan", "<NA>", "NaT") and not isinstance(label, str)):
            step = next(t for t, one in enumerate(labels) if one is label)
            raise InvalidInput(f"{layout.place(step)} of y has no label")
    plain = all(isinstance(label, str | int | float | np.generic) for label in classes)
    if plain and len({isinstance(label, str) for label in classes}) == 1:
        classes.sort()
    place = {label: k for k, label in enumerate(classes)}
    codes = np.array([place[label] for label in labels], np.int32)
    return [label.item() if isinstance(label, np.generic) else label for label in classes], codes

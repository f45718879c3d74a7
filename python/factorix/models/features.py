"""The features of sequences' steps, as callers give them and as the core takes them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..arguments import floats
from ..errors import InvalidInput, InvalidType
from .sequences import Layout, NumberRows, flat_layout

_FINITE = "features must be finite"


def read_features(
    X: Any, lengths: ArrayLike | None, width: int | None = None, names: Sequence[Hashable] | None = None
) -> tuple[Layout, _core.StepMatrix, Sequence[Hashable] | None]:
    """Return the layout, the matrix and the features' names, if they have any. A fit gives no `width`."""
    if hasattr(X, "tocsr"):
        layout, matrix = Layout(*flat_layout(X.shape[0], lengths)), X.tocsr()
        if width not in (None, X.shape[1]):
            raise InvalidInput(f"X needs {width} features, as in training, not {X.shape[1]}")
        return layout, _sparse(layout, matrix.data, matrix.indptr, matrix.indices, X.shape[1]), names
    if not hasattr(X, "shape") and hasattr(X, "__iter__") and not isinstance(X, str | Mapping):
        X = list(X)
    depth = _depth_of_steps(X) if isinstance(X, list) else 0
    if not depth:
        rows = NumberRows(X, lengths, "X", width, names)
        rows.require(np.isfinite(rows.values), _FINITE)
        return rows, rows.matrix(), rows.labels
    if width is not None and names is None:
        raise InvalidInput("the model was trained on features with no names, so X must be a matrix")
    if depth == 2 and lengths is not None:
        raise InvalidInput("lengths must split one flat sequence, but these are many already")
    layout = Layout("list", [len(one) for one in X]) if depth == 2 else Layout(*flat_layout(len(X), lengths))
    known = {name: column for column, name in enumerate(names or ())}
    starts, indices, values = [0], list[int](), list[Any]()
    for step in (step for one in X for step in one) if depth == 2 else X:
        try:
            for name, value in _named_features(step, None):
                column = known.setdefault(name, len(known)) if width is None else known.get(name)
                if column is not None:
                    indices.append(column)
                    values.append(value)
        except TypeError as error:
            raise InvalidType(f"{layout.place(len(starts) - 1)} of X: {error}") from None
        starts.append(len(indices))
    return layout, _sparse(layout, values, starts, indices, len(known)), list(known)


def _depth_of_steps(X: list[Any]) -> int:
    """Return 1 for a list of dictionaries, 2 for lists of steps with named features, and 0 for numbers."""
    for item in X:
        if isinstance(item, Mapping):
            return 1
        for step in item if isinstance(item, list | tuple) else [0]:
            if isinstance(step, Mapping):
                return 2
            if isinstance(step, str):
                return 1
            if not isinstance(step, list | tuple | set) or step:
                return 2 if isinstance(step, list | tuple | set) and isinstance(next(iter(step)), str) else 0
    return 0


def _named_features(step: Any, prefix: str | None) -> Iterator[tuple[Hashable, Any]]:
    """Yield names and values as python-crfsuite does: text is a feature of value 1, named after its key and itself."""
    if isinstance(step, list | tuple | set):
        for text in sorted(step) if isinstance(step, set) else step:
            if not isinstance(text, str):
                raise TypeError(f"a list of features must hold text, not {text!r}")
            yield text if prefix is None else f"{prefix}:{text}", 1.0
    elif isinstance(step, dict | Mapping):
        for key, value in step.items():
            name = key if prefix is None else f"{prefix}:{key}"
            if isinstance(value, str):
                yield f"{name}:{value}", 1.0
            elif hasattr(value, "__float__"):
                yield name, float(value)
            else:
                yield from _named_features(value, str(name))
    else:
        what = "a step" if prefix is None else f"feature {prefix!r}"
        raise TypeError(f"{what} cannot be {step!r:.40}; features are numbers, text, or lists or dictionaries of them")


def _sparse(layout: Layout, values: Any, starts: Any, indices: Any, width: int) -> _core.StepMatrix:
    numbers = floats(values, "X")
    if not (fine := np.isfinite(numbers)).all():
        row = int(np.searchsorted(starts, fine.argmin(), "right")) - 1
        raise InvalidInput(f"{layout.place(row)} of X has {numbers[fine.argmin()]}; {_FINITE}")
    return _core.StepMatrix(numbers, starts, indices, len(starts) - 1, width)

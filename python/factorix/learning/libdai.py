"""libDAI's .em files: maximisation steps, each a list of conditional tables and the factors that share them."""

from __future__ import annotations

import math
import os
import re

from ..errors import FormatError, InvalidInput
from ..graph import FactorGraph
from ..paths import read_text
from .tables import Tie, Use


class _Reader:
    def __init__(self, text: str, model: FactorGraph) -> None:
        self._text, self._model = text, model
        self._tokens = re.finditer(r"\[[^\]]*\]|[^\s\[]+|\[", text)
        self._at = 0

    @property
    def line(self) -> int:
        return self._text.count("\n", 0, self._at) + 1

    def steps(self) -> list[list[Tie]]:
        steps = [
            [self._block() for _ in range(self._number("the number of tables in a step"))]
            for _ in range(self._number("the number of steps", 1))
        ]
        if (extra := next(self._tokens, None)) is not None:
            self._at = extra.start()
            raise InvalidInput(f"{extra[0][:40]!r} follows the last step")
        return steps

    def _next(self, what: str) -> str:
        token = next(self._tokens, None)
        if token is None:
            raise InvalidInput(f"the file ends before {what}")
        self._at = token.start()
        return token[0]

    def _number(self, what: str, least: int = 0) -> int:
        token = self._next(what)
        if not re.fullmatch("[0-9]{1,19}", token) or int(token) < least:
            raise InvalidInput(f"expected {what}, not {token[:40]!r}")
        return int(token)

    def _settings(self) -> dict[str, float]:
        token = self._next("the options of a table")
        if token[0] + token[-1] != "[]":
            raise InvalidInput(f"expected options such as [target_dim=2,total_dim=4], not {token[:40]!r}")
        settings = {"pseudo_count": 1.0}
        for item in filter(str.strip, token[1:-1].split(",")):
            key, _, value = map(str.strip, item.partition("="))
            if key not in ("target_dim", "total_dim", "pseudo_count"):
                raise InvalidInput(f"there is no option {key!r}; there are target_dim, total_dim and pseudo_count")
            try:
                settings[key] = float(value)
            except ValueError:
                raise InvalidInput(f"{key} must be a number, not {value!r}") from None
        return settings

    def _block(self) -> Tie:
        if (kind := self._next("a table")) != "CondProbEstimation":
            raise InvalidInput(f"expected CondProbEstimation, not {kind[:40]!r}")
        settings = self._settings()
        return [self._use(settings) for _ in range(self._number("the number of factors", 1))], [
            settings["pseudo_count"]
        ]

    def _use(self, settings: dict[str, float]) -> Use:
        core, names = self._model._core, self._model._names
        f = self._number("the position of a factor")
        if f >= core.num_factors:
            raise InvalidInput(f"there is no factor {f} among the model's {core.num_factors}")
        by_label = {int(names.labels[i]): i for i in core.scope(f)}
        labels = [self._number(f"a label of factor {f}") for _ in by_label]
        if not labels or set(labels) != set(by_label):
            raise InvalidInput(f"factor {f} has the labels {sorted(by_label)}, not {labels}")
        axes = [by_label[label] for label in labels]
        counts = names.counts[axes].tolist()
        for key, size in (("target_dim", counts[0]), ("total_dim", math.prod(counts))):
            if settings.get(key, size) != size:
                raise InvalidInput(f"{key} is {settings[key]:g}, but factor {f} needs {size}")
        return f, axes


def read_em(path: str | os.PathLike[str], model: FactorGraph) -> list[list[Tie]]:
    """Return the steps of an .em file, checked against `model`."""
    name = os.fspath(path)
    reader = _Reader(read_text(name), model)
    try:
        return reader.steps()
    except InvalidInput as error:
        raise FormatError(f"{name}:{reader.line}: {error}") from None

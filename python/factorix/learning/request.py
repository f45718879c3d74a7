"""What is asked of a fit, and how the core is made to do it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .. import _core
from ..errors import ConvergenceWarning, InvalidInput, OutOfTime
from ..options import option_text
from ..progress import ProgressLike, watched
from . import tables
from .deadline import Deadline
from .libdai import read_em
from .rows import EStep, Job, Source, Texts, e_step
from .sequences import Unrolled

_RELEASED_NAMES = {"pseudo_count": "prior", "bdeu": "equivalent_sample_size"}
"""What stored fits, and programs written for the first release, call two options."""


def texts_of(options: Mapping[str, Any]) -> Texts:
    """Return the options that are not None as the core reads them."""
    return [(_RELEASED_NAMES.get(key, key), option_text(value)) for key, value in options.items() if value is not None]


def limits_of(options: Mapping[str, Any]) -> Texts:
    """Return the options that the engine of the E-step shares with the fit."""
    return texts_of({key: options.get(key) for key in ("threads", "memory_limit", "seed")})


@dataclass(frozen=True)
class Request:
    """All that was asked of a fit but the model and the rows."""

    method: str
    options: dict[str, Any]
    priors: Mapping[Any, Any]
    fixed: Any
    tied: list[Any]
    features: Mapping[Hashable, Any]
    em: str | os.PathLike[str] | None
    base: Any = field(repr=False)

    @property
    def is_pseudo(self) -> bool:
        """Whether the objective is the pseudo-likelihood."""
        return str(self.options.get("objective")).lower() == "pseudo"

    @property
    def pseudo_counts(self) -> tuple[float, float]:
        """That of each entry, and the one that is spread over each table, where it has no prior of its own."""
        texts = dict(texts_of(self.options))
        return float(texts.get("prior", 0)), float(texts.get("equivalent_sample_size", 0))

    def resumed(self) -> Request:
        """Return the same request for a model that is fitted already."""
        return replace(self, options=self.options | {"start": None, "restarts": None})

    def run(
        self,
        model: Any,
        source: Source | Unrolled,
        deadline: Deadline,
        progress: ProgressLike,
        earlier: _core.Statistics | None,
    ) -> tuple[Any, _core.FitResult, bool, EStep]:
        """Return the fitted model, the core's account of the fit, and whether Ctrl-C ended it."""
        sequences = source if isinstance(source, Unrolled) else None
        graph = sequences.network if sequences else model
        job = Job(graph, self.method, limits_of(self.options), self.is_pseudo, source.weights, source.prepared)
        fitter = self._fitter(job, sequences, self.options | {"time_limit": deadline.left})
        rows = source.e_step(job, deadline) if isinstance(source, Unrolled) else e_step(job, source, deadline)
        if earlier is not None:
            rows = _with_earlier(job, rows, earlier, deadline)
        stop: BaseException | None = None
        try:
            watched(progress, lambda listener: fitter.run(rows, deadline.listener(listener)))
        except (KeyboardInterrupt, OutOfTime) as error:
            stop = error
        best = fitter.best()
        if best is None:
            assert stop is not None
            raise stop
        self._warn(best, isinstance(stop, KeyboardInterrupt))
        fitted = graph._with_core(job.learner.graph(best))
        return model._from_unrolled(fitted) if sequences else fitted, best, isinstance(stop, KeyboardInterrupt), rows

    def _fitter(self, job: Job, sequences: Unrolled | None, options: dict[str, Any]) -> _core.Fitter:
        graph, fixed, priors = job.model, self.fixed, self.priors
        if sequences:
            keys = [fixed] if isinstance(fixed, str) else fixed
            fixed = [each for key in keys for each in sequences.variables(key)]
            priors = {each: counts for key, counts in priors.items() for each in sequences.variables(key)}
        fixed = tables.factor_indices(graph, fixed)
        has_prior = priors or any(options.get(key) for pair in _RELEASED_NAMES.items() for key in pair)
        if self.em is None and not graph._core.is_network:
            if has_prior:
                raise InvalidInput("pseudo-counts are for a Bayesian network; a Markov network takes l2")
            if self.features and (self.tied or fixed):
                raise InvalidInput("with features, only their weights are fitted, so no table can be tied or fixed")
            terms = [tables.feature_terms(graph, *item) for item in self.features.items()]
            return _core.markov_fitter(job.learner, texts_of(options), tables.ties(graph, self.tied, {}), fixed, terms)
        if self.features:
            raise InvalidInput("features are for a Markov network; conditional tables are fitted by EM")
        if self.em is None:
            return _core.em_fitter(job.learner, texts_of(options), [tables.ties(graph, self.tied, priors)], fixed)
        if self.tied or has_prior:
            raise InvalidInput("an .em file gives the ties and the pseudo-counts itself")
        return _core.em_fitter(job.learner, texts_of({"libdai": True} | options), read_em(self.em, graph), fixed)

    def _warn(self, best: _core.FitResult, interrupted: bool) -> None:
        if not best.statistics.exact and self.method == "auto":
            warnings.warn("the model is too wide for exact inference, so the fit rests on estimates", stacklevel=5)
        if interrupted:
            warnings.warn("the fit was interrupted; this is the best model so far", ConvergenceWarning, stacklevel=5)
        elif not best.converged and self.options.get("tol") != 0:
            message = f"the fit had not converged after {best.iterations} iterations; raise max_iter, tol or time_limit"
            warnings.warn(message, ConvergenceWarning, stacklevel=5)


def _with_earlier(job: Job, rows: EStep, earlier: _core.Statistics, deadline: Deadline) -> EStep:
    carried = job.new_set()
    carried.carry(earlier)
    if isinstance(rows, _core.TrainingSet):
        held = rows
        return lambda numbers: held(numbers, deadline.listener(None)) + carried(numbers)
    return lambda numbers: rows(numbers) + carried(numbers)

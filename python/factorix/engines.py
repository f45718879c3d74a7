"""Engines: a method planned once for a model, then run many times."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from . import _core
from .arguments import whole_number
from .batches import BatchResult, MapBatchResult, cases_of
from .errors import InvalidType
from .graph import FactorGraph
from .names import Evidence, Likelihood, VarLike
from .options import Aliases, describe_options, expand, settings
from .progress import ProgressLike, watched
from .results import MapResult, Result

Variables = VarLike | Iterable[VarLike]


class Engine:
    """Any method, planned for a model.

    An engine notices writes to its model's tables, and any number of threads may share it.

    Parameters
    ----------
    model : FactorGraph
    method : str
        A name from `methods`, with any options in brackets, in our spelling or libDAI's: ``"bp[damping=0.2]"``.
    aliases : path or mapping, optional
        One of libDAI's alias files, or what `read_aliases` made of it.
    progress : bool or callable
        True shows a bar on long runs. A callable gets the stage, the work done and the total work.
    **options
        The method's options. All methods take `threads`, `time_limit` (seconds), `memory_limit` and `seed`.
    """

    __slots__ = ("_core", "_model", "_names", "_progress", "_recipe")
    _once: ClassVar[bool] = False

    def __init__(
        self,
        model: FactorGraph,
        method: str = "auto",
        *,
        aliases: Aliases | None = None,
        progress: ProgressLike = False,
        **options: Any,
    ) -> None:
        self._plan(model, expand(method, aliases), progress, options)

    def _plan(self, model: FactorGraph, method: str, progress: ProgressLike, options: dict[str, Any]) -> None:
        if not isinstance(model, FactorGraph):
            raise InvalidType(f"expected a model such as a FactorGraph, not {type(model).__name__}")
        self._model, self._names, self._progress = model, model._names, progress
        self._recipe = method, options
        texts = settings(method, options, self._names)
        self._core = watched(progress, lambda listener: _core.Engine(model._core, method, texts, self._once, listener))

    @property
    def model(self) -> FactorGraph:
        """The model that the engine answers for."""
        return self._model

    @property
    def method(self) -> str:
        """The method's name."""
        return self._core.method

    def infer(
        self,
        evidence: Evidence | None = None,
        *,
        likelihood: Likelihood | None = None,
        query: Variables | None = None,
        start: Result | None = None,
    ) -> Result:
        """Return marginals and log Z.

        Parameters
        ----------
        evidence : mapping, optional
            The observed state of each observed variable, by name where states have names.
        likelihood : mapping, optional
            Soft evidence: a weight for each state of a variable. It acts as one more factor, so it scales Z.
        query : sequence, optional
            The only variables needed at once. Anything else is computed when first read.
        start : Result, optional
            An earlier result to start from, for a method that iterates.

        Raises
        ------
        ImpossibleEvidence
            If the evidence has probability zero. An approximate method raises it only where it meets that.
        """
        core = self._ask(self._core.infer, evidence, likelihood, query, start)
        result = Result(core, self._model)
        if not core.converged():
            result._warn(2 + self._once)
        return result

    def most_probable(
        self,
        evidence: Evidence | None = None,
        *,
        likelihood: Likelihood | None = None,
        over: Variables | None = None,
        start: Result | None = None,
    ) -> MapResult:
        """Return the most probable assignment: of all variables, or of those in `over` with the rest summed out.

        The other parameters are those of `infer`.
        """
        best = MapResult(self._ask(self._core.most_probable, evidence, likelihood, over, start), self._model)
        if not best.converged:
            best._warn(2 + self._once)
        return best

    def _ask(
        self,
        question: Any,
        evidence: Evidence | None,
        likelihood: Likelihood | None,
        variables: Variables | None,
        start: Result | None,
    ) -> Any:
        names = self._names
        if start is not None and not isinstance(start, Result):
            raise InvalidType(f"start must be a Result, not {type(start).__name__}")
        asked = (
            names.observed(evidence),
            () if likelihood is None else names.likelihoods(likelihood),
            None if variables is None else names.indices(variables),
            None if start is None else start._core,
        )
        if not self._progress:
            return question(*asked, None)
        return watched(self._progress, lambda listener: question(*asked, listener))

    def top_assignments(
        self, k: int, evidence: Evidence | None = None, *, likelihood: Likelihood | None = None
    ) -> list[MapResult]:
        """Return the `k` most probable assignments, best first; fewer if no more are possible."""
        asked = whole_number(k, "k", low=1), self._names.observed(evidence), self._names.likelihoods(likelihood)
        ranked = watched(self._progress, lambda listener: self._core.top(*asked, listener))
        results = [MapResult(core, self._model) for core in ranked]
        if not results[-1].converged:
            results[-1]._warn(2 + self._once)
        return results

    def infer_batch(
        self, data: Any = None, *, likelihood: Mapping[Any, ArrayLike] | None = None, query: Variables | None = None
    ) -> BatchResult:
        """Return marginals and log Z for many cases, one a row. An impossible row is flagged, and spoils no other.

        Parameters
        ----------
        data : array, table or path
            A numpy array of state numbers with a column for each variable and -1 for unobserved; or a pandas, polars
            or Arrow table or a file, whose columns name variables and whose empty cells are unobserved. A Dask
            DataFrame gives a lazy Dask DataFrame instead.
        likelihood : mapping, optional
            Soft evidence: an array of shape (rows, states) for each variable.
        query : sequence, optional
            The only variables to report.
        """
        from .data.sources import is_dask

        if is_dask(data):
            from .distributed import infer_batch

            if likelihood is not None:
                raise InvalidType("likelihood cannot be given with a Dask DataFrame")
            return infer_batch(self, data, query)  # type: ignore[no-any-return]
        batch = BatchResult(self._ask_batch(self._core.infer_batch, data, likelihood, query), self._model)
        if not batch.converged:
            batch._warn(2)
        return batch

    def most_probable_batch(
        self, data: Any = None, *, likelihood: Mapping[Any, ArrayLike] | None = None
    ) -> MapBatchResult:
        """Return the most probable assignment for each of many cases, which are given as for `infer_batch`."""
        batch = MapBatchResult(self._ask_batch(self._core.most_probable_batch, data, likelihood, None), self._model)
        if not batch.converged:
            batch._warn(2)
        return batch

    def _ask_batch(
        self, question: Any, data: Any, likelihood: Mapping[Any, ArrayLike] | None, query: Variables | None
    ) -> Any:
        cases = cases_of(data, likelihood, self._names)
        indices = None if query is None else self._names.indices(query)
        return watched(self._progress, lambda listener: question(cases, indices, listener))

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self._model, "method": self._recipe[0], "options": self._recipe[1]}  # never the plan

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._plan(state["model"], state["method"], False, state["options"])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} ({self.method}) for {self._model!r}>"


class _NamedEngine(Engine):
    """An engine whose class fixes the method. Its docstring gains that method's options."""

    __slots__ = ()
    _method: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name is not None:
            cls._method = name
            heading = "\n\nOther Parameters\n----------------\n"
            cls.__doc__ = inspect.cleandoc(cls.__doc__ or "") + heading + describe_options(name)

    def __init__(self, model: FactorGraph, *, progress: ProgressLike = False, **options: Any) -> None:
        self._plan(model, self._method, progress, options)


class Enumeration(_NamedEngine, name="enumeration"):
    """Exact inference by visiting every joint state: the reference for small models."""


class JunctionTree(_NamedEngine, name="jtree"):
    """Exact inference on a junction tree."""


class BP(_NamedEngine, name="bp"):
    """Belief propagation: exact on a forest, and the Bethe approximation elsewhere."""


class FBP(_NamedEngine, name="fbp"):
    """Fractional belief propagation, with a weight for each factor."""


class TRWBP(_NamedEngine, name="trwbp"):
    """Tree-reweighted belief propagation, whose log Z is an upper bound at convergence."""


class MeanField(_NamedEngine, name="mf"):
    """Mean field, whose log Z is a lower bound."""


class TreeEP(_NamedEngine, name="treeep"):
    """Expectation propagation with a tree-shaped approximation."""


class GBP(_NamedEngine, name="gbp"):
    """Generalised belief propagation on a region graph."""


class MR(_NamedEngine, name="mr"):
    """Montanari and Rizzo's loop corrections, for binary pairwise models."""


class LC(_NamedEngine, name="lc"):
    """Loop-corrected belief propagation."""


class Gibbs(_NamedEngine, name="gibbs"):
    """Gibbs sampling with many chains."""


class CBP(_NamedEngine, name="cbp"):
    """Conditioned belief propagation."""


class DecMAP(_NamedEngine, name="decmap"):
    """A most probable assignment by decimation over another method."""


class MiniBucket(_NamedEngine, name="wmb"):
    """Weighted mini-bucket elimination, which bounds log Z."""

"""Engines: a method planned once for a model, then run many times."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from time import monotonic
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from .arguments import whole_number
from .errors import ImpossibleEvidence, InvalidType, Unsupported
from .graph import FactorGraph
from .names import Evidence, Likelihood, VarLike
from .options import Aliases, describe_options, expand, settings
from .progress import ProgressLike, watched
from .results import MapResult, Result

if TYPE_CHECKING:
    from .batches import Batch, BatchResult, MapBatchResult
    from .data import Coding, Missing

Variables = VarLike | Iterable[VarLike]
Start = Result | MapResult | Evidence | ArrayLike


class Cost(NamedTuple):
    """What an exact answer is predicted to take."""

    width: float
    """The base-2 logarithm of the number of entries in the largest table."""
    bytes: int
    """The working memory."""
    seconds: float
    """The time on one thread of a typical machine."""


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
        planning = model._core, method, settings(method, options, self._names) if options else ()
        # For one question the core plans and answers in one call, and so can plan for the evidence.
        self._core: Any = planning if self._once else watched(progress, _core.Engine, *planning)

    @property
    def model(self) -> FactorGraph:
        """The model that the engine answers for."""
        return self._model

    @property
    def method(self) -> str:
        """The method's name."""
        return str(self._core.method)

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
        if start is not None and not isinstance(start, Result):
            raise InvalidType(f"start must be a Result, not {type(start).__name__}")
        core = self._ask(_core.infer, evidence, likelihood, query, start)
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
        start: Start | None = None,
    ) -> MapResult:
        """Return the most probable assignment: of all variables, or of those in `over` with the rest summed out.

        `start` may also be an assignment for a search to improve on: a `MapResult`, a mapping from each unobserved
        variable to its state, or an array of state numbers. The other parameters are those of `infer`.
        """
        core = self._ask(_core.most_probable, evidence, likelihood, over, start)
        return MapResult(core, self._model)._checked(2 + self._once)

    def _ask(
        self,
        question: Any,
        evidence: Evidence | None,
        likelihood: Likelihood | None,
        variables: Variables | None,
        start: Any,
    ) -> Any:
        names = self._names
        observed, indices = names.observed(evidence), None if variables is None else names.indices(variables)
        if isinstance(start, Result):
            start = start._core
        elif start is not None:
            start = self._initial(start, observed, indices)
        return self._answer(
            question, observed, () if likelihood is None else names.likelihoods(likelihood), indices, start
        )

    def _answer(self, question: Any, *asked: Any) -> Any:
        """Return the core's answer. What is `asked` starts with the hard and the soft findings."""
        began = monotonic()
        try:
            if not self._progress:
                return question(self._core, *asked, None)
            return watched(self._progress, question, self._core, *asked)
        except ImpossibleEvidence as error:
            self._name_clash(error, asked[:2], began)
            raise

    def _name_clash(self, error: ImpossibleEvidence, findings: Any, began: float) -> None:
        from .clash import name_clash

        name_clash(error, self._model, findings, self._recipe, monotonic() - began)

    def _initial(self, start: Any, observed: list[tuple[int, int]], over: list[int] | None) -> list[int]:
        """Return an assignment to start from. It may leave out what is observed, or is to be summed out."""
        names = self._names
        summed = set() if over is None else set(range(len(names))).difference(over)
        if isinstance(start, MapResult):
            start = start.to_numpy() if start._names is names else start.assignment
        if isinstance(start, np.ndarray) and start.shape == (len(names),) and summed:
            start = np.where(np.isin(np.arange(len(names)), list(summed)), 0, start)
        return names.assignment(start, "positions", [*((i, 0) for i in summed), *observed])

    def top_assignments(
        self, k: int, evidence: Evidence | None = None, *, likelihood: Likelihood | None = None
    ) -> list[MapResult]:
        """Return the `k` most probable assignments, best first; fewer if no more are possible."""
        findings = self._names.observed(evidence), self._names.likelihoods(likelihood)
        ranked = self._answer(_core.top, *findings, whole_number(k, "k", low=1))
        results = [MapResult(core, self._model) for core in ranked]
        results[-1]._checked(2 + self._once)
        return results

    def cost(self, evidence: Evidence | None = None) -> Cost:
        """Return the width, memory and time of an exact answer, without running it."""
        predicted = self._core.cost(self._names.observed(evidence))
        if predicted is None:
            raise Unsupported(f"method '{self.method}' cannot predict its cost; 'auto' and 'jtree' can")
        operations, size, width = predicted
        return Cost(width, round(size), operations * _core.step_seconds)

    def infer_batch(
        self,
        data: Any = None,
        *,
        likelihood: Any = None,
        query: Variables | None = None,
        coding: Coding = None,
        missing: Missing = None,
    ) -> BatchResult:
        """Return marginals and log Z for many cases, one a row. An impossible row is flagged, and spoils no other.

        Parameters
        ----------
        data : array, table or path
            A numpy array of state numbers with a column for each variable and -1 for unobserved; or a pandas, polars
            or Arrow table or a file, whose columns name variables and whose empty cells are unobserved. A Dask
            DataFrame gives a lazy Dask DataFrame instead.
        likelihood : mapping, array or DataFrame, optional
            Soft evidence: for each variable an array or a frame of shape (rows, states); or all of them in one,
            laid out as by `BatchResult.to_numpy` or `BatchResult.to_pandas`. Frames are matched by index and columns.
        query : sequence, optional
            The only variables to report.
        coding : {"states", "positions"}, optional
            What an array's numbers are, where the states are numbers too and both readings fit.
        missing : list or mapping, optional
            The cells that mean unobserved, in all columns or in each.
        """
        from .batches import BatchResult
        from .data.sources import is_dask

        wanted, reading = None if query is None else self._names.indices(query), {"coding": coding, "missing": missing}
        if is_dask(data):
            if likelihood is not None:
                raise InvalidType("likelihood cannot be given with a Dask DataFrame")
            return self._infer_partitions(data, wanted, reading)  # type: ignore[no-any-return]
        core, batch = self._ask_rows(self._core.infer_batch, data, likelihood, wanted, reading)
        return BatchResult(core, self._model, batch, wanted)._checked(2)

    def most_probable_batch(
        self,
        data: Any = None,
        *,
        likelihood: Any = None,
        over: Variables | None = None,
        coding: Coding = None,
        missing: Missing = None,
    ) -> MapBatchResult:
        """Return `most_probable` for each of many cases, which are given as for `infer_batch`."""
        from .batches import MapBatchResult

        wanted, reading = None if over is None else self._names.indices(over), {"coding": coding, "missing": missing}
        core, batch = self._ask_rows(self._core.most_probable_batch, data, likelihood, wanted, reading)
        reported = None if wanted is None else sorted(wanted + batch.observed)
        return MapBatchResult(core, self._model, batch, reported)._checked(2)

    def _ask_rows(
        self, question: Any, data: Any, likelihood: Any, wanted: list[int] | None, reading: dict[str, Any]
    ) -> tuple[Any, Batch]:
        from .batches import Batch

        start = monotonic()
        batch = Batch(data, likelihood, self._names, **reading)
        return watched(self._progress, question, batch.cases, wanted, monotonic() - start), batch

    def _infer_partitions(self, frame: Any, wanted: list[int] | None, reading: dict[str, Any]) -> Any:
        from .batches import column_types
        from .distributed import map_rows

        indices = range(len(self._names)) if wanted is None else list(dict.fromkeys(wanted))
        types = column_types(self.method, self._names, indices)
        options = reading | {"query": [self._names.var(i) for i in indices]}
        return map_rows(functools.partial(_answer_rows, self, [name for name, _ in types], options), frame, types)

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self._model, "method": self._recipe[0], "options": self._recipe[1]}  # never the plan

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._plan(state["model"], state["method"], False, state["options"])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} ({self.method}) for {self._model!r}>"


def _answer_rows(engine: Engine, columns: list[str], options: dict[str, Any], table: Any) -> list[Any]:
    from .batches import batch_columns

    return batch_columns(engine.infer_batch(table, **options), columns)


class _WithOptions:
    """A class's docstring, followed by its method's options. They are looked up only when it is read."""

    def __init__(self, summary: str, method: str) -> None:
        self._summary, self._method = summary, method

    def __get__(self, instance: object, owner: type) -> str:
        return f"{self._summary}\n\nOther Parameters\n----------------\n{describe_options(self._method)}"


class _NamedEngine(Engine):
    """An engine whose class fixes the method. Its docstring gains that method's options."""

    __slots__ = ()
    _method: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name is not None:
            cls._method = name
            cls.__doc__ = _WithOptions(cls.__doc__ or "", name)  # type: ignore[assignment]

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


class BlockGibbs(_NamedEngine, name="block_gibbs"):
    """Gibbs sampling of large blocks by elimination, for zeros and strong couplings."""


class Compile(_NamedEngine, name="compile"):
    """Exact search with propagation and caching, for formulas and other models with many zeros."""


class CBP(_NamedEngine, name="cbp"):
    """Conditioned belief propagation."""


class DecMAP(_NamedEngine, name="decmap"):
    """A most probable assignment by decimation over another method."""


class MiniBucket(_NamedEngine, name="wmb"):
    """Weighted mini-bucket elimination, which bounds log Z."""


class Tempering(_NamedEngine, name="tempering"):
    """Parallel tempering, for strong couplings and several modes."""


class IJGP(_NamedEngine, name="ijgp"):
    """Join-graph propagation, corrected by sampling."""


class TRWS(_NamedEngine, name="trws"):
    """Sequential tree-reweighted message passing: a most probable assignment with a bound."""


class MinCut(_NamedEngine, name="mincut"):
    """Graph cuts: exact for a binary submodular model, and expansion moves otherwise."""


class Anneal(_NamedEngine, name="anneal"):
    """Simulated annealing: a good assignment of a frustrated model."""

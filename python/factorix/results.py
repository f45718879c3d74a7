"""The answers to single questions."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from . import _core
from .arguments import Floats, Integers, position
from .errors import ConvergenceWarning, Unsupported
from .factor import Factor
from .graph import FactorGraph
from .names import Names, VarLike

Core = TypeVar("Core", _core.Result, _core.MapResult, _core.BatchBeliefs, _core.BatchOptima, _core.ExpectedCounts)


class Answer(Generic[Core]):
    """What every result tells about how it was obtained."""

    __slots__ = ("_core", "_model", "_names")

    def __init__(self, core: Core, model: FactorGraph) -> None:
        self._core: Core = core
        self._model = model
        self._names = model._names

    @property
    def method(self) -> str:
        """The method that gave the answer."""
        return self._core.info.method

    @property
    def exact(self) -> bool:
        """Whether the answer is exact, to rounding."""
        return self._core.info.exact

    @property
    def converged(self) -> bool:
        """Whether the method met its stopping rule. That alone does not make an approximation accurate."""
        return self._core.info.converged

    @property
    def iterations(self) -> int:
        """How many sweeps or steps the method made."""
        return self._core.info.iterations

    @property
    def residuals(self) -> Floats:
        """The largest change in each iteration, where the method has such a thing."""
        return np.array(self._core.info.residuals)

    @property
    def diagnostics(self) -> dict[str, float]:
        """Further figures from the method, such as a sampler's ``r_hat`` and ``ess``."""
        return dict(self._core.info.diagnostics)

    def to_pandas(self: Any) -> Any:
        """Return the answer as a pandas object, labelled by names and states."""
        from .converters import to_pandas

        return to_pandas(self)

    def to_xarray(self: Any) -> Any:
        """Return the answer as an xarray object, labelled by names and states."""
        from .converters import to_xarray

        return to_xarray(self)

    def _warn(self, stacklevel: int) -> None:
        message = f"{self.method} stopped after {self.iterations} iterations without converging; do not trust it yet"
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel + 1)

    def _summary(self) -> str:
        quality = "exact" if self.exact else "approximate" if self.converged else "NOT converged"
        return f"{self.method}, {quality}"

    def __reduce__(self) -> tuple[Any, ...]:
        raise Unsupported("a result holds a plan and cannot be pickled; keep its arrays or factors instead")

    def __copy__(self) -> Answer[Core]:
        return self  # it never changes

    def __deepcopy__(self, memo: dict[int, Any]) -> Answer[Core]:
        return self


class Assignment(dict[Hashable, Any]):
    """States by name (or label), which can be looked up by `Var` too."""

    def __init__(self, names: Names, numbers: Sequence[int]) -> None:
        if names.state_names is None:
            super().__init__((key, s) for key, s in zip(names.keys, numbers) if s >= 0)
        else:
            super().__init__((names.key(i), names.states(i)[s]) for i, s in enumerate(numbers) if s >= 0)
        self._names = names

    def __missing__(self, key: VarLike) -> Any:
        name = self._names.key(self._names.index(key))
        if name not in self:
            raise KeyError(f"{key!r} was summed out, so it has no state")
        return self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Marginals(Mapping[Hashable, Floats]):
    """The probabilities of each variable's states, by name (or label)."""

    __slots__ = ("_flat", "_names")

    def __init__(self, names: Names, flat: Floats) -> None:
        self._names, self._flat = names, flat

    def __getitem__(self, key: VarLike) -> Floats:
        i = self._names.index(key)
        return self._flat[self._names.offsets.item(i) : self._names.offsets.item(i + 1)]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._names.keys)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        shown = [f"{key!r}: {self[key]!r}" for key in self._names.keys[:50]]
        return "{" + ",\n ".join(shown + ["..."] * (len(self) > 50)) + "}"


class Result(Answer[_core.Result]):
    """Marginals and log Z. It keeps answering for its own run, whatever happens to the engine or the tables."""

    __slots__ = ()

    @property
    def log_z(self) -> float:
        """The natural logarithm of Z with the evidence applied: log P(evidence) for a Bayesian network."""
        return self._core.log_z()

    @property
    def log_z_bounds(self) -> tuple[float, float]:
        """An interval that is certain to hold the true `log_z`; infinite where the method proves nothing."""
        return self._core.log_z_bounds()

    @property
    def evidence(self) -> dict[Hashable, Any]:
        """The observed state of each observed variable."""
        return {self._names.key(i): self._names.states(i)[s] for i, s in self._core.observed()}

    @property
    def samples(self) -> Integers:
        """The draws that a sampling method kept, as state numbers of shape (draws, variables)."""
        draws = self._core.samples()
        if draws.size == 0:
            raise Unsupported(f"this run of {self.method} kept no samples; see the options of method 'gibbs'")
        return draws.astype(np.int64).reshape(-1, len(self._names))

    def marginal(self, *vars: VarLike | Iterable[VarLike]) -> Factor:
        """Return the joint marginal of any variables, each a `Var`, a name or a label, with axes in this order."""
        return Factor._wrap(self._core.marginal(self._names.listed(vars)), self._names)

    def factor_marginal(self, index: int) -> Factor:
        """Return the marginal over the variables of ``model.factors[index]``."""
        f = position(index, self._model._core.num_factors, "factor")
        return Factor._wrap(self._core.factor_marginal(f), self._names)

    def marginals(self) -> Mapping[Hashable, Floats]:
        """Return the probabilities of every variable's states, by name (or label)."""
        return Marginals(self._names, self._core.marginals())

    def likeliest_states(self) -> dict[Hashable, Any]:
        """Return each variable's own likeliest state. For the likeliest joint assignment, see `most_probable`."""
        return Assignment(self._names, self._core.likeliest_states())

    def to_numpy(self) -> Floats:
        """Return all marginals as an array of shape (variables, most states), padded with zeros."""
        flat, counts = self._core.marginals(), self._names.counts
        shape = len(counts), counts.max(initial=0)
        if flat.size == shape[0] * shape[1]:
            return flat.reshape(shape)
        padded = np.zeros(shape)
        padded[np.arange(shape[1]) < counts[:, None]] = flat
        return padded

    def __repr__(self) -> str:
        return f"<Result of {len(self._names)} variables: {self._summary()}>"

    def _repr_html_(self) -> str:
        from .pictures import result_html

        return result_html(self)


class MapResult(Answer[_core.MapResult]):
    """A most probable assignment, with how sure it is. Its probability is never zero."""

    __slots__ = ("_assignment", "_max_marginals")
    _assignment: Assignment
    _max_marginals: Result

    @property
    def assignment(self) -> dict[Hashable, Any]:
        """The state of each variable by name (or label), evidence included and any summed out left out."""
        if not hasattr(self, "_assignment"):
            self._assignment = Assignment(self._names, self.to_numpy().tolist())
        return self._assignment

    @property
    def log_score(self) -> float:
        """The logarithm of the product of the factors at the assignment, summed over any other variables."""
        return self._core.log_score

    @property
    def upper_bound(self) -> float:
        """No assignment has a higher `log_score`; infinite where the method proves nothing."""
        return self._core.upper_bound

    @property
    def optimal(self) -> bool:
        """Whether the assignment is proved to be the best."""
        return self._core.optimal

    def max_marginal(self, *vars: VarLike | Iterable[VarLike]) -> Factor:
        """Return, for each state of `vars`, the best score of an assignment that has it, scaled to sum to 1."""
        return self.max_marginals().marginal(*vars)

    def max_marginals(self) -> Result:
        """Return a result whose marginals are all the max-marginals."""
        if not hasattr(self, "_max_marginals"):
            self._max_marginals = Result(self._core.max_marginals(), self._model)
            if self.converged and not self._max_marginals.converged:
                self._max_marginals._warn(2)
        return self._max_marginals

    def to_numpy(self) -> Integers:
        """Return the state number of each variable in label order, with -1 for one that was summed out."""
        return self._core.states()

    def __repr__(self) -> str:
        proof = "optimal" if self.optimal else f"upper bound {self.upper_bound:.6g}"
        return f"<MapResult of {len(self._names)} variables: {self.method}, log score {self.log_score:.6g}, {proof}>"

    def _repr_html_(self) -> str:
        from .pictures import result_html

        return result_html(self)

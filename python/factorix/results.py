"""The answers to single questions."""

from __future__ import annotations

import contextlib
import itertools
import math
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from . import _core
from .arguments import Floats, Integers, position
from .errors import ConvergenceWarning, Unsupported
from .extras import require
from .factor import Factor
from .graph import FactorGraph
from .names import Names, VarLike

Core = TypeVar("Core", _core.Result, _core.MapResult, _core.BatchBeliefs, _core.BatchOptima, _core.ExpectedCounts)
Kind = TypeVar("Kind", bound="Answer[Any]")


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
        """Under "auto", whether routes that fail differently agree; else whether the method met its stopping rule."""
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

    def _dataset(self, arrays: Mapping[Hashable, Any], coords: Mapping[Hashable, Any]) -> Any:
        how = {"method": self.method, "exact": int(self.exact), "converged": int(self.converged)}  # netCDF has no bool
        return require("xarray", "xarray").Dataset(arrays, coords, how)

    def _marginal_dataset(self, marginals: Mapping[Hashable, Floats], rows: list[str], coords: Any) -> Any:
        from .frames import index_of

        states = {f"{key}_state": index_of(self._model.states(key)) for key in marginals}
        return self._dataset(
            {key: ([*rows, f"{key}_state"], p.copy()) for key, p in marginals.items()}, coords | states
        )

    def _shortfall(self) -> str:
        """Return what an answer that has not converged lacks, to follow the method's name."""
        error = self._core.info.error
        doubt = "do not trust it yet" if error is None else f"its estimated error is {error:.2g}"
        return f"stopped after {self.iterations} iterations without converging; {doubt}"

    def _checked(self: Kind, stacklevel: int) -> Kind:
        """Return this answer, with a warning if it has not converged."""
        if not self.converged:
            self._warn(stacklevel + 1)
        return self

    def _warn(self, stacklevel: int) -> None:
        advice = self._core.info.advice
        message = f"{self.method} {self._shortfall()}" + (f". {advice}" if advice else "")
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel + 1)

    def _summary(self) -> str:
        quality, error = (
            "exact" if self.exact else "approximate" if self.converged else "NOT converged",
            self._core.info.error,
        )
        return f"{self.method}, {quality}" + ("" if self.exact or error is None else f", estimated error {error:.2g}")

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
    def error(self) -> float | None:
        """The estimated mean Hellinger distance from the true marginals: 0 if exact, and None if not known."""
        return self._core.info.error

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
        return self._core.padded_marginals()

    def to_pandas(self) -> Any:
        """Return a DataFrame with the columns ``variable``, ``state`` and ``probability``."""
        from .frames import state_index

        frame = state_index(self._names, range(len(self._names))).to_frame(index=False)
        return frame.assign(probability=self._core.marginals())

    def to_xarray(self) -> Any:
        """Return a Dataset with each variable's probabilities along the dimension ``"<name>_state"``.

        How the answer was obtained is in its ``attrs``.
        """
        return self._marginal_dataset(self.marginals(), [], {})

    def __repr__(self) -> str:
        return f"<Result of {len(self._names)} variables: {self._summary()}>"

    def _repr_html_(self) -> str:
        from .markup import marginals_html

        names, caption, known = self._names, self._summary(), self._core.known()
        with contextlib.suppress(Unsupported):  # showing a query must not solve the whole model
            caption += "" if known else f"; log Z = {self.log_z:.6g}"
        shown = itertools.compress(range(len(names)), known or itertools.repeat(True))
        marginals = ((i, self.marginal(names.var(i)).values) for i in shown)
        return marginals_html(caption, names, marginals, dict(self._core.observed()))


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
    def gap(self) -> float:
        """The most by which the best `log_score` can exceed this one: 0 if optimal, infinite if nothing is proved."""
        return 0.0 if self.optimal else max(self.upper_bound - self.log_score, 0.0)

    @property
    def optimal(self) -> bool:
        """Whether the assignment is proved to be the best."""
        return self._core.optimal

    @property
    def reads(self) -> Integers:
        """The assignments that an annealer kept, best first, as state numbers of shape (reads, variables)."""
        states = self._core.reads()
        if states.size == 0:
            raise Unsupported("this run kept no reads; ask method 'anneal' for reads=n")
        return states.astype(np.int64).reshape(-1, len(self._names))

    @property
    def read_scores(self) -> Floats:
        """The log score of each of `reads`."""
        return self._core.read_scores()[: len(self.reads)]

    def max_marginal(self, *vars: VarLike | Iterable[VarLike]) -> Factor:
        """Return, for each state of `vars`, the best score of an assignment that has it, scaled to sum to 1."""
        return self.max_marginals().marginal(*vars)

    def max_marginals(self) -> Result:
        """Return a result whose marginals are all the max-marginals."""
        if not hasattr(self, "_max_marginals"):
            self._max_marginals = Result(self._core.max_marginals(), self._model)
            if self.converged:
                self._max_marginals._checked(2)
        return self._max_marginals

    def to_numpy(self) -> Integers:
        """Return the state number of each variable in label order, with -1 for one that was summed out."""
        return self._core.states()

    def to_pandas(self) -> Any:
        """Return the assignment as a Series of states."""
        from .frames import index_of, pandas

        return pandas().Series(index_of(self.assignment.values()), index_of(self.assignment, "variable"), name="state")

    def to_xarray(self) -> Any:
        """Return the assignment as a Dataset with a scalar for each variable."""
        return self._dataset(
            {key: ((), np.fromiter([s], object).reshape(())) for key, s in self.assignment.items()}, {}
        )

    def _shortfall(self) -> str:
        found = f"found a log score of {self.log_score:.6g} without converging on a proof that it is the best"
        return found + (f"; the optimum is at most {self.gap:.3g} higher" if math.isfinite(self.gap) else "")

    def _summary(self) -> str:
        proof = (
            "optimal" if self.optimal else f"not proved optimal; upper bound {self.upper_bound:.6g}, gap {self.gap:.6g}"
        )
        return f"{self.method}, log score {self.log_score:.6g}, {proof}"

    def __repr__(self) -> str:
        return f"<MapResult of {len(self._names)} variables: {self._summary()}>"

    def _repr_html_(self) -> str:
        from .markup import assignment_html

        return assignment_html(self._summary(), self._names, self.to_numpy())

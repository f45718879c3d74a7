"""Several methods on one question, each timed and measured against the exact answer."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from .arguments import aligned_lines
from .errors import ConvergenceWarning, FileError, ImpossibleEvidence, InvalidInput, OutOfTime, TooLarge, Unsupported
from .extras import require
from .graph import FactorGraph
from .inference import infer
from .names import Evidence, Likelihood
from .options import Aliases, read_aliases
from .results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

USUAL_METHODS = ("bp", "mf", "trwbp", "treeep", "gbp", "gibbs")


@dataclass(frozen=True)
class Trial:
    """How one method did. An error is a total variation distance; None stands for what the method did not give.

    Attributes
    ----------
    method : str
        As the caller spelt it.
    seconds : float
        Planning and one run.
    max_error, mean_error : float
        Over the variables that are not observed.
    max_factor_error, mean_factor_error : float
        Over the factors, if they were asked for.
    log_z_error : float
        The method's log Z minus the baseline's.
    failure : str
        Why the method gave no answer.
    """

    method: str
    seconds: float | None = None
    iterations: int | None = None
    converged: bool | None = None
    max_error: float | None = None
    mean_error: float | None = None
    max_factor_error: float | None = None
    mean_factor_error: float | None = None
    log_z_error: float | None = None
    failure: str | None = None


class Comparison(Sequence[Trial]):
    """The trials of `compare`, by position or by method. It prints as a table.

    Attributes
    ----------
    baseline : Result
        What the errors are measured against.
    """

    def __init__(self, trials: Iterable[Trial], baseline: Result) -> None:
        self._trials, self.baseline = list(trials), baseline

    def __len__(self) -> int:
        return len(self._trials)

    @overload
    def __getitem__(self, key: int | str) -> Trial: ...
    @overload
    def __getitem__(self, key: slice) -> list[Trial]: ...
    def __getitem__(self, key: int | str | slice) -> Trial | list[Trial]:
        return {trial.method: trial for trial in self}[key] if isinstance(key, str) else self._trials[key]

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return a dictionary for each trial, as `pandas.DataFrame` and `json.dumps` take them."""
        return [asdict(trial) for trial in self]

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """Return a matplotlib figure of the largest error against time, and save it if there is a `path`."""
        figure: Figure = require("matplotlib.figure", "matplotlib").Figure(figsize=(7, 4.5), layout="constrained")
        axes = figure.add_subplot(xscale="log", yscale="log", xlabel="seconds", ylabel="largest error of a marginal")
        for trial in self:
            if trial.seconds is None or trial.max_error is None:
                continue
            point = trial.seconds, max(trial.max_error, 1e-16)
            axes.plot(*point, "o" if trial.converged else "x", color="C0" if trial.converged else "C3")
            label = trial.method + ("" if trial.converged else " (not converged)")
            axes.annotate(label, point, xytext=(0, 6), textcoords="offset points", ha="center", parse_math=False)
        axes.margins(0.15)
        axes.grid(alpha=0.3)
        try:
            if path is not None:
                figure.savefig(path)
        except OSError as error:
            raise FileError(f"cannot write {path}: {error.strerror}") from None
        except ValueError as error:
            raise InvalidInput(f"cannot write {path}: {error}") from None
        return figure

    def _cells(self) -> list[list[str]]:
        """The table, with its header first."""
        formats = {"seconds": ".3g", "iterations": "d", "max_error": ".3e", "mean_error": ".3e"}
        if any(trial.max_factor_error is not None for trial in self):
            formats |= {"max_factor_error": ".3e", "mean_factor_error": ".3e"}
        formats["log_z_error"] = "+.3e"
        rows = [["method", *(name.replace("_z", " Z").replace("_", " ") for name in formats), "outcome"]]
        for trial in self:
            numbers = ["-" if (x := getattr(trial, name)) is None else format(x, how) for name, how in formats.items()]
            outcome = trial.failure or ("converged" if trial.converged else "not converged")
            rows.append([trial.method, *numbers, outcome])
        return rows

    def __repr__(self) -> str:
        return "\n".join(aligned_lines(self._cells()))


def compare(
    model: FactorGraph,
    methods: str | Iterable[str] = USUAL_METHODS,
    evidence: Evidence | None = None,
    *,
    likelihood: Likelihood | None = None,
    baseline: str | Result = "jtree",
    factors: bool = False,
    aliases: Aliases | None = None,
    **options: Any,
) -> Comparison:
    """Run several methods, and return each one's time, iterations and errors.

    A method that cannot answer for this model has a `failure`, and spoils no other.

    Parameters
    ----------
    methods : sequence of str
        Names with any options in brackets, in our spelling or libDAI's, or aliases.
    baseline : str or Result
        The method, or its answer to the same question, that errors are measured against.
    factors : bool
        Also measure the factors' marginals. That takes many more runs of a method which has none of its own.
    **options
        For every method: `time_limit` (which the baseline is free of), `memory_limit`, `threads`, `seed`, `progress`.

    Examples
    --------
    >>> a, b = fx.Var(0, 2), fx.Var(1, 2)
    >>> table = fx.compare(fx.FactorGraph([fx.Factor([a, b], [[9, 1], [1, 4]])]), ["bp", "mf"])
    >>> table["bp"].max_error < 1e-12, table["mf"].log_z_error < 0
    (True, True)
    """
    if isinstance(aliases, str | os.PathLike):
        aliases = read_aliases(aliases)
    options |= {"evidence": evidence, "likelihood": likelihood, "aliases": aliases}
    if not isinstance(baseline, Result):
        try:
            baseline = infer(model, method=baseline, **(options | {"time_limit": None}))
        except TooLarge as error:
            raise TooLarge(f"there is no answer to compare with, as {error}; give another baseline") from None
    elif list(baseline.marginals()) != model.names:
        raise InvalidInput("the baseline is a result for a model with other variables")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # each trial says so itself
        names = [methods] if isinstance(methods, str) else methods
        return Comparison([_trial(model, name, baseline, factors, options) for name in names], baseline)


def _trial(model: FactorGraph, method: str, baseline: Result, factors: bool, options: dict[str, Any]) -> Trial:
    try:
        start = time.perf_counter()
        result = infer(model, method=method, **options)
        seconds = time.perf_counter() - start
        errors = np.abs(result.to_numpy() - baseline.to_numpy()).sum(axis=1) / 2
        observed = result.evidence
        errors = errors[[name not in observed for name in model.names]] if observed else errors
        factor_errors = [
            np.abs(result.factor_marginal(f).values - baseline.factor_marginal(f).values).sum() / 2
            for f in range(len(model.factors) if factors else 0)
        ]
        most, mean = _max_and_mean(np.array(factor_errors)) if factors else (None, None)
        log_z_error = _log_z_error(result, baseline)
    except (Unsupported, TooLarge, OutOfTime, ImpossibleEvidence) as error:
        return Trial(method, failure=str(error))
    return Trial(method, seconds, result.iterations, result.converged, *_max_and_mean(errors), most, mean, log_z_error)


def _max_and_mean(errors: np.ndarray[Any, Any]) -> tuple[float, float]:
    return float(errors.max(initial=0)), float(errors.sum() / max(errors.size, 1))


def _log_z_error(result: Result, baseline: Result) -> float | None:
    try:
        return result.log_z - baseline.log_z
    except Unsupported:
        return None

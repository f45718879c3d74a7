"""Curves of convergence and of learning, drawn with matplotlib."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..analysis.axes import add_legend, new_axes
from ..arguments import Floats, floats
from ..errors import InvalidInput


def _named(runs: Any) -> list[tuple[str | None, Any]]:
    """Return one run, a list of runs or a mapping from names to runs, as (name, run) pairs."""
    if isinstance(runs, Mapping):
        return [(str(name), run) for name, run in runs.items()]
    is_several = isinstance(runs, list | tuple) and len(runs) > 0 and not np.isscalar(runs[0])
    return [(None, run) for run in (runs if is_several else [runs])]


def _trace(run: Any, attribute: str) -> Floats:
    values = floats(getattr(run, attribute, run), f"a run without `{attribute}`")
    if values.ndim != 1 or not values.size:
        raise InvalidInput(f"{run!r} has no trace of {attribute} to plot")
    return values


def _plot(curves: list[tuple[str | None, Floats]], title: str, ax: Any) -> Any:
    ax = ax or new_axes()
    lines = [ax.plot(np.arange(1, len(y) + 1), y, marker="." if len(y) <= 50 else None)[0] for _, y in curves]
    named = [(line, name) for line, (name, _) in zip(lines, curves) if name is not None]
    if named:
        add_legend(ax, *zip(*named))
    ax.set(xlabel="iteration", ylabel=title)
    ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.3)
    return ax


def plot_convergence(results: Any, *, ax: Any = None) -> Any:
    """Plot the largest change in each iteration on a logarithmic scale, and return the axes.

    Parameters
    ----------
    results : Result, list or mapping
        One result of an iterative method, several, or a mapping from names for the legend to results.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    """
    curves = []
    for name, result in _named(results):
        name = getattr(result, "method", None) if name is None else name
        suffix = "" if getattr(result, "converged", True) else " (not converged)"
        curves.append((name and name + suffix, _trace(result, "residuals")))
    ax = _plot(curves, "largest change", ax)
    if any((y > 0).any() for _, y in curves):
        ax.set_yscale("log")
    return ax


def plot_learning_curve(fits: Any, *, ax: Any = None) -> Any:
    """Plot the log-likelihood at each iteration of `fit`, and return the axes.

    Parameters
    ----------
    fits : result of `fit`, list or mapping
        One fit, several, or a mapping from names for the legend to fits. A sequence of numbers may stand for a fit.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    """
    return _plot([(name, _trace(fit, "log_likelihood")) for name, fit in _named(fits)], "log-likelihood", ax)

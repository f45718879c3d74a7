"""How well a way of learning predicts rows that it has not seen."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ..arcs import is_parent_mapping, read_arcs
from ..arguments import Floats, Integers, aligned_lines, whole_number
from ..batches import BatchResult
from ..data import Coding, Missing, Table
from ..data.bins import Bins
from ..data.encoding import Encoder, variable_of
from ..data.sources import as_file, as_table
from ..data.states import StateRules, States
from ..engines import Engine
from ..errors import InvalidInput, InvalidType, Unsupported
from ..formats import load
from ..frames import index_of, pandas
from ..graph import FactorGraph
from ..learning import fit, learn_structure
from ..learning.comparing import require_network
from ..learning.deadline import Deadline
from ..learning.rows import Source, split_cases
from ..learning.variables import network_over, variables_in
from ..markup import BAR
from ..models import BayesianNetwork
from .axes import add_legend, new_axes
from .predictions import Predictions
from .report import Provenance, Report

_PRIORS = ("prior", "experience", "equivalent_sample_size", "bdeu")


class Validation(Report):
    """Scores on rows that were held out, each beside a baseline that takes every variable on its own.

    Attributes
    ----------
    rows : float
        How many rows were scored, by weight.
    log_likelihood, baseline_log_likelihood : float
        The mean over those rows of the log probability of their observed cells.
    models : list of BayesianNetwork
        The model of each fold.
    fold : ndarray
        The fold in which each row was held out, or -1.
    target, states
        The column that was predicted from all the others, and its states. Without one, they and the figures below are
        None.
    accuracy, baseline : float
        How often the likeliest state was right, and how often the commonest state of the training rows was.
    log_loss, baseline_log_loss : float
        The mean of minus the log probability of the right state.
    auc : float or None
        The area under the ROC curve, averaged over each state against the rest. None if only one state occurs.
    calibration_error : float
        The mean distance between the predicted and the observed shares in `calibration`.
    """

    def __init__(
        self,
        how: Provenance,
        models: list[BayesianNetwork],
        fold: Integers,
        weights: Floats,
        logs: Floats,
        predictions: list[Predictions] | None,
    ) -> None:
        super().__init__(how)
        scored = (fold >= 0) & (weights > 0)
        self.models, self.fold, self.rows = models, fold, float(weights[scored].sum())
        means = np.average(logs[:, scored], 1, weights[scored])
        self.log_likelihood, self.baseline_log_likelihood = map(float, means)
        own, plain = predictions or (None, None)
        self._own, self._plain = own, plain
        self.target: Hashable | None = own.target if own else None
        self.states: list[Any] | None = list(own.states) if own else None
        self.accuracy, self.baseline = (each.accuracy() if each else None for each in (own, plain))
        self.log_loss, self.baseline_log_loss = (each.log_loss() if each else None for each in (own, plain))
        self.auc: float | None = own.auc() if own else None
        self.calibration_error: float | None = own.calibration_error() if own else None

    @property
    def confusion(self) -> Any:
        """A DataFrame of how many rows of each actual state, down, were given each likeliest state, across."""
        own = self._predictions()
        return pandas().DataFrame(own.confusion(), index_of(own.states, "actual"), index_of(own.states, "predicted"))

    @property
    def calibration(self) -> Any:
        """A DataFrame with, for each state and tenth of probability, the rows and the predicted and observed shares."""
        own = self._predictions()
        rows = [(state, *each) for s, state in enumerate(own.states) for each in zip(*own.calibration(s))]
        return pandas().DataFrame(rows, columns=["state", "rows", "predicted", "observed"])

    @property
    def probabilities(self) -> Any:
        """A DataFrame of the target's posterior in each row that was held out."""
        own, held = self._predictions(), self.fold >= 0
        index = np.flatnonzero(held) if own.index is None else own.index[held]
        return pandas().DataFrame(own.probabilities[held], index, index_of(own.states, own.target))

    def plot(self, ax: Any = None) -> Any:
        """Draw the calibration of each state (of the rarer, if there are two), and return the matplotlib axes."""
        own = self._predictions()
        ax = ax or new_axes()
        ax.plot([0, 1], [0, 1], color="black", linestyle="--", linewidth=0.8)
        shown = [int(own.confusion().sum(1).argmin())] if len(own.states) == 2 else range(len(own.states))
        lines = [ax.plot(*own.calibration(s)[1:], "o-", color=BAR if len(shown) == 1 else None)[0] for s in shown]
        add_legend(ax, lines, [f"{own.target} = {own.states[s]}" for s in shown])
        ax.set(xlabel="predicted probability", ylabel="observed share")
        return ax

    def _predictions(self) -> Predictions:
        if self._own is None:
            raise InvalidInput("nothing was predicted; give cross_validate a target")
        return self._own

    def _title(self) -> str:
        folds = f" in {len(self.models)} folds" if len(self.models) > 1 else ""
        return f"Scores on {self.rows:.12g} held-out rows{folds}" + (f", predicting {self.target}" if self._own else "")

    def _columns(self, top: int | None) -> dict[str, Sequence[Any]]:
        rows: list[tuple[Any, ...]] = [("log likelihood", self.log_likelihood, self.baseline_log_likelihood)]
        if self._own and self._plain:
            rows += [("accuracy", self.accuracy, self.baseline), ("log loss", self.log_loss, self.baseline_log_loss)]
            rows += [("AUC", self.auc, 0.5)] * (self.auc is not None)
            rows += [("calibration error", self.calibration_error, self._plain.calibration_error())]
        return dict(zip(["measure", "model", "baseline"], zip(*rows)))

    def _confusion_text(self) -> str:
        own = self._predictions()
        counts, names = own.confusion(), list(map(str, own.states))
        rows = [["actual \\ predicted", *names], *([n, *(f"{c:.12g}" for c in row)] for n, row in zip(names, counts))]
        never = [name for name, actual, said in zip(names, counts.sum(1), counts.sum(0)) if actual and not said]
        return "\n".join(aligned_lines(rows) + [f"It never predicts {own.target} = {', '.join(never)}."] * bool(never))

    def __repr__(self) -> str:
        return super().__repr__() + (f"\n\n{self._confusion_text()}" if self._own else "")

    def _repr_html_(self) -> str:
        import html

        return super()._repr_html_() + (f"<pre>{html.escape(self._confusion_text())}</pre>" if self._own else "")


def cross_validate(
    data: Any,
    model: Any = "tabu",
    *,
    target: Hashable | None = None,
    folds: int = 10,
    holdout: float | None = None,
    seed: int | None = 0,
    weights: Any = None,
    states: States = None,
    bins: Bins = None,
    max_states: int | None = None,
    coding: Coding = None,
    missing: Missing = None,
    **options: Any,
) -> Validation:
    """Learn from all but one fold of the rows and score on that one, for each fold in turn.

    The arcs, the tables and the bins all come from the training rows alone. Only the lists of states, and the bins of
    the target, come from all the rows.

    Parameters
    ----------
    data : DataFrame, Arrow table, array, mapping of columns or path
    model : str, arcs, BayesianNetwork or path
        A method of `learn_structure`; or else arcs or a network, whose tables alone are fitted.
    target : column, optional
        What to predict from the other columns. Each fold then has about the same share of each of its states.
    folds : int
    holdout : float, optional
        In place of folds, hold out this share of the rows once.
    seed : int
    weights, states, bins, max_states, coding, missing
        As for `fit`. A row is held out with all its weight.
    **options
        For `learn_structure` or `fit`. Unless they give a prior, the tables get BDeu's. `time_limit` is for all folds.

    Examples
    --------
    >>> rows = {"rain": ["no", "no", "no", "yes"] * 20, "wet": ["no", "no", "no", "yes"] * 20}
    >>> scores = fx.cross_validate(rows, target="wet")
    >>> scores.accuracy, scores.baseline
    (1.0, 0.75)
    """
    deadline = Deadline(options.pop("time_limit", None))
    for key in ("interventions", "lags"):
        if options.pop(key, None) is not None:
            raise Unsupported(f"cross_validate scores independent rows that were only observed, so it takes no {key}")
    if isinstance(model, os.PathLike) or (isinstance(model, str) and "." in model):
        model = load(model, allow_incomplete=True)
    if is_network := isinstance(model, FactorGraph):
        require_network(model)
        if states is not None or bins is not None or max_states is not None:
            raise InvalidInput("states, bins and max_states are for a list of arcs; a model has its states already")
        data = file.expecting(model._names) if (file := as_file(data)) else data
    elif not isinstance(model, str) and not is_parent_mapping(model):
        model = read_arcs(model)
    source = Source(*split_cases(as_table(data, coding=coding, missing=missing), weights))
    rules = StateRules(states, bins, max_states, None if target is None else source.data.key(target))
    whole = _variables(model, source, rules)
    table, names = source.data, whole._names
    times = np.ones(len(table)) if source.weights is None else source.weights
    cells = Encoder(table, names, ignore_others=True).all()
    if is_network:
        table = cells.table(names)
    at = None if rules.target is None else variable_of(rules.target, names)
    if rules.target is not None and at not in cells.variables:
        raise InvalidInput(f"the target {rules.target!r} is not a variable of the model")
    truth = np.zeros(len(table), np.int32) if at is None else cells.columns[cells.variables.index(at)].copy()
    fold = _folds(np.where(times > 0, truth, -2), folds, holdout, seed)
    if at is not None and not is_network:
        rules = replace(rules, states={**(states or {}), names.key(at): names.states(at)})
    common = {key: options[key] for key in ("threads", "memory_limit") if options.get(key) is not None}
    how, logs, models = Provenance(), np.zeros((2, len(table))), []
    posteriors = np.zeros((2, len(table), 0 if at is None else names.counts[at]))
    for k in range(count := int(fold.max()) + 1):
        held = fold == k
        # The held-out rows may bring states, but with no weight they play no part in choosing the bins.
        start = whole if bins is None else _variables(model, Source(table, times * ~held), rules)
        given = {"weights": None if source.weights is None else times[~held], "seed": seed} | options
        given["time_limit"] = deadline.left and deadline.left / (count - k)
        models.append(network := _learnt(model, start, table.take(~held), rules.target, given))
        unseen = Encoder(table.take(held), network._names, ignore_others=True).all()
        for which, each in enumerate([network, _independent(network, table, times * ~held)]):
            engine = Engine(each, **common)
            logs[which, held] = how.noted(engine.infer_batch(unseen, query=[])).log_z
            if at is not None:
                blind = [np.full_like(c, -1) if i == at else c for i, c in zip(unseen.variables, unseen.columns)]
                result = how.noted(engine.infer_batch(replace(unseen, columns=blind), query=[names.key(at)]))
                posteriors[which, held] = _posteriors(result, names.key(at), np.flatnonzero(held), table)
    predictions = None
    if at is not None:
        counted = times * (fold >= 0) * (truth >= 0)
        states_of = list(names.states(at))
        predictions = [Predictions(names.key(at), states_of, p, truth, counted, table.index) for p in posteriors]
    return Validation(how, models, fold, times, logs, predictions)


def _variables(model: Any, source: Source, rules: StateRules) -> FactorGraph:
    """Return the given network, a network with the given arcs, or the variables for a search."""
    if isinstance(model, FactorGraph):
        return model
    return variables_in(source, rules) if isinstance(model, str) else network_over(model, source, rules, Deadline())


def _learnt(model: Any, start: FactorGraph, rows: Table, target: Hashable, options: dict[str, Any]) -> Any:
    if isinstance(model, str):
        states = {key: start.states(key) for key in start.names}
        return learn_structure(rows, model, states=states, target=target if model.lower() == "tan" else None, **options)
    if all(options.get(key) is None for key in _PRIORS):
        options = options | {"equivalent_sample_size": 1}
    return fit(start, rows, **options).model


def _independent(network: BayesianNetwork, table: Table, weights: Floats) -> BayesianNetwork:
    """Return the network without arcs, with BDeu's prior."""
    names, cells = network._names, Encoder(table, network._names, ignore_others=True).all()
    shares = {key: np.full(count, 1 / count) for key, count in zip(names.keys, names.counts.tolist())}
    for i, column in zip(cells.variables, cells.columns):
        shares[names.key(i)] += np.bincount(column + 1, weights, names.counts[i] + 1)[1:]
    states = {key: network.states(key) for key in shares}
    return BayesianNetwork({key: row / row.sum() for key, row in shares.items()}, states=states)


def _posteriors(result: BatchResult, target: Hashable, rows: Integers, table: Table) -> Floats:
    if (impossible := np.flatnonzero(result.impossible)).size:
        raise InvalidInput(
            f"row {table.first_row + rows[impossible[0]]} is impossible under the model of its fold, so its "
            f"{target!r} cannot be predicted; give the tables a prior with no zeros"
        )
    return result.marginal(target)


def _folds(strata: Integers, folds: Any, holdout: Any, seed: int | None) -> Integers:
    """Deal the shuffled rows of one stratum after another into the folds. Those of stratum -2 are never held out."""
    order = np.random.default_rng(whole_number(seed or 0, "seed", low=0)).permutation(np.flatnonzero(strata > -2))
    order, fold = order[np.argsort(strata[order], kind="stable")], np.full(len(strata), -1)
    if holdout is None:
        if (folds := whole_number(folds, "folds", low=2)) > len(order):
            raise InvalidInput(f"{folds} folds need as many rows, but there are {len(order)}")
        fold[order] = np.arange(len(order)) % folds
        return fold
    if not isinstance(holdout, Real):
        raise InvalidType(f"holdout must be a share of the rows, such as 0.2, not {holdout!r}")
    if not 0 < float(holdout) < 1 or (count := max(1, round(float(holdout) * len(order)))) >= len(order):
        raise InvalidInput(
            f"holdout must be a share that leaves some of the {len(order)} rows to learn from, not {holdout}"
        )
    fold[order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]] = 0
    return fold

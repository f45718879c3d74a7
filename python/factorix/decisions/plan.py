"""The answer to an influence diagram."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from ..arguments import Floats
from ..errors import InvalidType
from ..factor import Factor
from ..frames import index_of, pandas
from ..inference import infer
from ..markup import MOST_ROWS, table_html
from ..models import BayesianNetwork
from ..models.products import Queries, Table
from ..names import Evidence, Likelihood, VarLike
from ..results import Result
from .diagram import InfluenceDiagram
from .induction import as_policy
from .problem import Problem


class Plan:
    """A policy for every decision, from `decide`. It keeps answering for the tables as they were then.

    Attributes
    ----------
    expected_utility : float
        Of following the policies, given the evidence.
    optimal : bool
        Whether it is proved that no policies do better with the same information.
    exact : bool
        Whether the figures are exact, to rounding.
    method : str
        The method of inference.
    """

    def __init__(self, problem: Problem, queries: Queries) -> None:
        self._problem, self._names = problem, problem.nodes.network._names
        self._options: dict[str, Any] = queries.options | {"method": queries.method}
        self.expected_utility, solved = problem.solved(queries)
        self.method, self.exact, self.optimal = queries.method, queries.exact, solved.optimal and queries.exact
        taken = problem.observed.keys() & problem.nodes.decisions.keys()
        self._choices = solved.choices | {d: Table([], np.array(problem.observed[d])) for d in taken}
        self._worth: dict[int, dict[Hashable, float]] = {}

    @property
    def decisions(self) -> list[Hashable]:
        """The decisions, each after those that it knows of."""
        return [self._names.key(i) for i in self._problem.dag().order if i in self._choices]

    def policy(self, decision: VarLike) -> Factor:
        """Return a table over the observations that matter and then the decision, with a 1 for each option to take.

        Of options that are equally good it takes one, and any option where the observations cannot occur.
        """
        return Factor._wrap(self._policy(self._problem.nodes.decision(decision)), self._names)

    def _policy(self, d: int) -> _core.Factor:
        return as_policy(self._choices[d], d, self._names.counts.item(d)).factor()

    def rules(self, decision: VarLike) -> dict[tuple[Hashable, ...], Hashable]:
        """Return the option to take for each joint state of the observations, which are in the order of `policy`."""
        d = self._problem.nodes.decision(decision)
        scope, numbers = self._choices[d]
        options = map(self._names.states(d).__getitem__, numbers.ravel().tolist())
        return dict(zip(itertools.product(*map(self._names.states, scope)), options))

    def utilities(self, decision: VarLike) -> dict[Hashable, float]:
        """Return the expected utility of each option, given the evidence and no more.

        That is of taking the option whatever else is seen, with the other decisions made to suit it. A decision that
        the evidence has taken has only that option.
        """
        problem, d = self._problem, self._problem.nodes.decision(decision)
        if d not in self._worth:
            worth, queries = {}, Queries(self._options)
            for s, option in enumerate(self._names.states(d)):
                if problem.observed.get(d, s) == s:
                    worth[option] = replace(problem, observed={**problem.observed, d: s}).solved(queries)[0]
            self._worth[d] = worth
        return dict(self._worth[d])

    @property
    def network(self) -> BayesianNetwork:
        """The network of the chance nodes and the decisions, whose tables are their policies. It has no evidence."""
        core, names = self._problem.nodes.network._core, self._names
        kept = [i for i in range(len(names)) if i not in self._problem.nodes.utilities]
        tables = [self._policy(i) if i in self._choices else core.factor(i) for i in kept]
        names = names.subset(kept)
        return BayesianNetwork._wrap(_core.Graph(tables, []).annotated(*names.as_text(), True), names)

    @cached_property
    def _posterior(self) -> Result:
        names, problem = self._names, self._problem
        evidence = {names.key(i): names.states(i)[s] for i, s in problem.observed.items()}
        soft = {names.key(i): weights for i, weights in problem.soft}
        return infer(self.network, evidence, likelihood=soft, **self._options)

    def marginal(self, *vars: VarLike | Iterable[VarLike]) -> Factor:
        """Return the joint posterior of any chance nodes and decisions, when the policies are followed."""
        return self._posterior.marginal(*vars)

    def marginals(self) -> Mapping[Hashable, Floats]:
        """Return the posterior of every chance node and decision, when the policies are followed."""
        return self._posterior.marginals()

    def _rows(self) -> Iterable[tuple[Hashable, Hashable, float, float]]:
        for key in self.decisions:
            chosen = dict(zip(self._names.states(self._names.index(key)), self.marginal(key).values.tolist()))
            yield from ((key, option, utility, chosen[option]) for option, utility in self.utilities(key).items())

    def to_pandas(self) -> Any:
        """Return a row for each option: its expected utility, and the probability that the plan takes it."""
        columns = list(zip(*self._rows())) or [()] * len(_COLUMNS)
        frame = pandas().DataFrame({name: index_of(list(cells)) for name, cells in zip(_COLUMNS, columns)})
        frame.attrs.update(expected_utility=self.expected_utility, optimal=self.optimal, exact=self.exact)
        return frame

    def _summary(self) -> str:
        proof = "optimal" if self.optimal else "NOT proved optimal"
        return f"expected utility {self.expected_utility:.6g} ({proof}{'' if self.exact else ', approximate'})"

    def __repr__(self) -> str:
        return f"<Plan: {self._summary()}>"

    def _repr_html_(self) -> str:
        rows = [[str(d), str(s), f"{u:.6g}", f"{p:.4g}"] for d, s, u, p in itertools.islice(self._rows(), MOST_ROWS)]
        options = sum(1 if d in self._problem.observed else self._names.counts.item(d) for d in self._choices)
        return table_html(f"Plan with {self._summary()}", _COLUMNS, rows, options - len(rows))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_posterior"}


_COLUMNS = "decision", "option", "utility", "probability"


def decide(
    diagram: InfluenceDiagram,
    evidence: Evidence | None = None,
    *,
    likelihood: Likelihood | None = None,
    order: Iterable[VarLike] | None = None,
    no_forgetting: bool = True,
    **options: Any,
) -> Plan:
    """Return the policies that maximise the expected utility of an influence diagram.

    Parameters
    ----------
    evidence, likelihood : mapping, optional
        What is known before any open decision is taken, as for `infer`. Evidence on a decision takes it.
    order : sequence, optional
        The order in which the decisions are taken. By default one precedes another if a directed path says so.
    no_forgetting : bool
        Whether each decision knows all that earlier ones knew and chose. If not, it knows only its parents.
    **options
        As for `infer`. The default `method` is "jtree", and `time_limit` covers the whole call.

    Raises
    ------
    InvalidInput
        For evidence on a node that depends on a decision which the evidence does not take.
    TooLarge
        If a policy, or a table on the way to it, does not fit in memory.

    Examples
    --------
    >>> diagram = fx.InfluenceDiagram(
    ...     {"rain": {"no": 0.7, "yes": 0.3}},
    ...     parents={"take": ["rain"], "comfort": ["rain", "take"]},
    ...     decisions={"take": ["no", "yes"]},
    ...     utilities={"comfort": [[100, 80], [-50, 70]]},
    ... )
    >>> fx.decide(diagram).rules("take")
    {('no',): 'no', ('yes',): 'yes'}
    """
    if not isinstance(diagram, InfluenceDiagram):
        raise InvalidType(f"expected an InfluenceDiagram, not {type(diagram).__name__}")
    queries = Queries(options)
    return Plan(Problem.of(diagram._nodes, evidence, likelihood, order, no_forgetting, queries), queries)

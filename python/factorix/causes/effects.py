"""The effect of an intervention, where it follows from what can be observed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..arcs import is_parent_mapping, nodes_of, read_arcs, read_edges
from ..arguments import Floats
from ..errors import ImpossibleEvidence, InvalidInput, InvalidType, NotIdentifiable
from ..factor import Factor
from ..graph import FactorGraph
from ..models import BayesianNetwork
from ..models.dag import Dag, bits_of, members, reach, require_acyclic
from ..models.identification import CausalGraph, parent_sets
from ..models.products import Queries, Table, require_room
from ..models.separation import Variables
from ..names import Evidence, Names
from .formulas import Conditional, Evaluation, Formula, formula_of, spelt, terms_of


class _Question:
    """P(outcome | do, given), for sets of nodes."""

    def __init__(self, graph: CausalGraph, outcome: int, do: int, given: int) -> None:
        if twice := outcome & (do | given) | do & given:
            raise InvalidInput(f"{graph.listed(twice)} may be only one of an outcome, an intervention and evidence")
        graph.require_identifiable(outcome, do, given)
        self.graph, self.outcome, self.do, self.given = graph, outcome, do, given

    @cached_property
    def formula(self) -> Formula:
        """Gives the outcome together with whatever evidence must still be conditioned on."""
        moved = self.graph.without_confounding(self.outcome, self.do, self.given)
        return formula_of(self.graph, self.outcome | self.given & ~moved, self.do | moved)

    def text(self) -> str:
        names, formula = dict(enumerate(map(str, self.graph.names.keys))), self.formula

        def listed(nodes: int) -> str:
            return ", ".join(names[i] for i in members(nodes))

        asked = self.outcome | self.do | self.given
        left = ", ".join([f"do({listed(self.do)})"] * bool(self.do) + [listed(self.given)] * bool(self.given))
        right = formula if formula.heads == self.outcome else Conditional(self.outcome, formula)
        idle = f", for any {listed(formula.free & ~asked)}" if formula.free & ~asked else ""
        return f"P({listed(self.outcome)}{left and f' | {left}'}) = {spelt(right, names, asked | formula.free)}{idle}"


class Effect(Factor):
    """The distribution that `effect` returns: a `Factor` that also tells how it follows from observations.

    Attributes
    ----------
    exact : bool
        Whether the sums were exact, to rounding.
    """

    __slots__ = ("_question", "exact")

    def __init__(self, table: Table, names: Names, question: _Question, exact: bool) -> None:
        pairs = [names.var(i) for i in table.scope]
        super().__init__(pairs, table.values)
        self._names, self._question, self.exact = names, question, exact

    @property
    def formula(self) -> str:
        """The effect in terms of the distribution of the variables that are observed."""
        return self._question.text()

    def __reduce__(self) -> tuple[Any, ...]:
        assert self._names is not None
        return Effect, (Table(self._names.indices(self.vars), self.values), self._names, self._question, self.exact)


def effect(
    model: Any,
    outcome: Variables,
    do: Mapping[Any, Any] | Variables,
    evidence: Evidence | None = None,
    *,
    hidden: Variables = (),
    confounded: Any = (),
    data: Any = None,
    weights: Any = None,
    prior: float = 0.0,
    **options: Any,
) -> Effect:
    """Return the distribution of an outcome after an intervention, if what can be observed determines it.

    Parameters
    ----------
    model : BayesianNetwork or arcs
        The causal graph. With `data` it may be only the arcs, in any form that `fit` takes.
    outcome : variable or sequence
    do : mapping, variable or sequence
        The state that each variable is set to. Variables given without states become the result's first axes.
    evidence : mapping, optional
        What is observed after the intervention.
    hidden : sequence, optional
        The variables that cannot be observed. Those that a network's `fit` never saw are hidden too.
    confounded : iterable of pairs, optional
        Pairs of variables that have a hidden common cause.
    data : table or model, optional
        The numbers come from these rows, or from this model of them, in place of the tables of `model`.
    weights : array_like or column, optional
        How many times each row counts.
    prior : float
        A pseudo-count for every entry of each table that is counted from the rows.
    **options
        As for `infer`. The default `method` is "jtree".

    Raises
    ------
    NotIdentifiable
        If models that agree on all that can be observed differ on the effect, or if the data lack cases that it needs.

    Examples
    --------
    >>> rows = {"X": [0, 0, 0, 1, 1, 1], "Z": [0, 0, 1, 0, 1, 1], "Y": [0, 0, 1, 0, 1, 1]}
    >>> found = fx.effect([("Z", "X"), ("Z", "Y"), ("X", "Y")], "Y", do={"X": 1}, data=rows)
    >>> found.values, found.formula
    (array([0.5, 0.5]), 'P(Y | do(X)) = sum_{Z} P(Z) P(Y | Z, X)')
    """
    graph, queries = _graph_of(model, hidden, confounded, data is not None), Queries(options)
    names, parents = graph.names, graph.dag.parents
    settings: Any = do if hasattr(do, "items") else {}
    if evidence is not None and not hasattr(evidence, "items"):
        raise InvalidType(f"evidence must map variables to states, not be {type(evidence).__name__}")
    axes, targets = [] if settings is do else names.indices(do), names.indices(outcome)
    if not targets or len(set(axes + targets)) < len(axes + targets):
        raise InvalidInput("there must be an outcome, and no variable may be asked about twice")
    set_nodes = bits_of(axes + [names.index(key) for key, _ in settings.items()])
    source = None
    if data is not None:
        from .observations import Counted, Modelled

        asked = bits_of(targets + [names.index(key) for key, _ in ({} if evidence is None else evidence).items()])
        graph.require_visible(asked | set_nodes)
        used = members((reach(parents, asked) | set_nodes) & ~graph.hidden)
        has_states = isinstance(model, BayesianNetwork)
        is_model = isinstance(data, FactorGraph)
        source = (
            Modelled(names, used, data, queries) if is_model else Counted(names, used, has_states, data, weights, prior)
        )
        names = source.names
    if (weights is not None or prior) and (data is None or isinstance(data, FactorGraph)):
        raise InvalidInput("weights and prior are for rows of data")
    seen = dict(names.observed(evidence))
    states = seen | {(i := names.index(key)): names.state(i, state) for key, state in settings.items()}
    question = _Question(graph, bits_of(targets), set_nodes, bits_of(seen))
    if isinstance(model, BayesianNetwork) and model._reversible:
        _require_directions(model, question)
    numbers = model if data is None else data
    if graph.hidden and isinstance(numbers, BayesianNetwork) and numbers._is_fitted:
        _require_room_for_confounding(numbers, question)
    require_room([names.counts.item(i) for i in axes + targets], "the effect")
    if source is None:
        joint = _from_tables(model, question, axes + targets, states, queries)
    else:
        joint = _from_formula(
            Evaluation(source.joint, names.counts.tolist(), queries), question, axes + targets, states
        )
    totals = joint.sum(axis=tuple(range(len(axes), joint.ndim)), keepdims=True)
    if not totals.all():
        raise ImpossibleEvidence(f"the evidence on {graph.listed(question.given)} is impossible after the intervention")
    return Effect(Table(axes + targets, joint / totals), names, question, queries.exact)


def _graph_of(model: Any, hidden: Variables, confounded: Any, has_data: bool) -> CausalGraph:
    if isinstance(model, BayesianNetwork):
        return CausalGraph.of(model._names, parent_sets(model), hidden, confounded, model._unseen)
    if hasattr(model, "_names") or not has_data:
        raise InvalidType(f"expected a BayesianNetwork, or arcs together with `data`, not {type(model).__name__}")
    arcs = read_arcs(model)
    confounded = read_edges(confounded, "confounded")
    ends = [end for pair in [*arcs, *confounded] for end in pair]
    keys = list(dict.fromkeys([*nodes_of(model), *(model if is_parent_mapping(model) else ()), *ends]))
    names, parents = Names(np.arange(len(keys)), np.ones(len(keys), np.int64), keys), [0] * len(keys)
    for parent, child in arcs:
        parents[names.index(child)] |= 1 << names.index(parent)
    require_acyclic(Dag(parents), keys, "the graph")
    return CausalGraph.of(names, parents, hidden, confounded, ())


def _require_directions(model: BayesianNetwork, question: _Question) -> None:
    """Refuse if a path that may be causal leaves the intervention by an arc that might as well point the other way."""
    steps = question.graph.dag.parents.copy()
    for parent, child in model._reversible:
        steps[parent] |= 1 << child
    upstream = reach(steps, question.outcome | question.given, ~question.do)
    for arc in model._reversible:
        if bits_of(arc) & question.do and bits_of(arc) & upstream:
            raise NotIdentifiable(
                f"the data did not tell the direction of the arc between {question.graph.listed(bits_of(arc))}, "
                "on which the effect depends; give arcs whose directions you know, with this network as `data`"
            )


def _require_room_for_confounding(fitted: BayesianNetwork, question: _Question) -> None:
    """Refuse a fitted network whose arcs have erased a dependence that a hidden cause leaves, and the formula needs."""
    graph, key = question.graph, question.graph.names.key
    for term in terms_of(question.formula):
        (head,) = members(term.heads)
        for i in members(term.given & ~graph.dag.parents[head]):
            if fitted.d_separated([key(head)], [key(i)], list(map(key, members(term.given ^ 1 << i)))):
                raise NotIdentifiable(
                    f"the effect rests on how {key(head)!r} depends on {key(i)!r} through a hidden cause, which the "
                    "fitted network's arcs cannot hold; give the rows as `data`, or a network fitted with that arc"
                )


def require_given_rows(model: BayesianNetwork, do: int, states: Mapping[int, int], tables: int) -> None:
    """Refuse if setting `do`, to these states or else to any, leads to a row of `tables` that a file did not give."""
    if invented := [(i, rows) for i, rows in model._invented if tables >> i & 1]:
        names = model._names
        chosen = {i: [names.states(i)[states[i]]] if i in states else names.states(i) for i in members(do)}
        cut = model.do({names.var(i): dict.fromkeys(s, 1 / len(s)) for i, s in chosen.items()}, assume_tables=True)
        cut._invented = invented
        cut._require_given_rows()


def _from_tables(
    model: BayesianNetwork, question: _Question, scope: Sequence[int], states: Mapping[int, int], queries: Queries
) -> Floats:
    """All models with this graph and observed distribution have the same effect, so that of the given one is it."""
    core, names = model._core, model._names
    above = reach(question.graph.dag.parents, question.outcome | question.given, ~question.do)
    require_given_rows(model, question.do, states, above)
    tables = [core.factor(i) for i in members(above & (1 << len(names)) - 1)]
    labelled = {names.labels.item(i): s for i, s in states.items()}
    return queries.joint(tables, [names.var(i) for i in scope], labelled)[0]


def _from_formula(evaluation: Evaluation, question: _Question, scope: list[int], states: Mapping[int, int]) -> Floats:
    formula = question.formula
    table = evaluation.distribution(formula, states)
    if idle := [i for i in table.scope if i not in scope and i not in states]:
        # In theory any state of these gives the same answer. Estimates differ, so they count by their frequencies.
        kept = [i for i in table.scope if i not in idle]
        table = Table(kept, np.tensordot(table.over(kept + idle), evaluation.joint(idle), len(idle)))
    heads = tuple(axis for axis, i in enumerate(table.scope) if formula.heads >> i & 1)
    if not (totals := table.values.sum(axis=heads, keepdims=True)).all():
        raise NotIdentifiable(
            f"the data have no case for a condition that {question.text()} needs; give more rows, or a `prior`"
        )
    values = Table(table.scope, table.values / totals).given(states).over(scope)
    return np.broadcast_to(values, [evaluation.counts[i] for i in scope])

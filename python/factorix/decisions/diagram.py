"""Influence diagrams: Bayesian networks with decisions to take and utilities to gain."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np

from .. import _core
from ..annotation import Annotations
from ..arguments import Floats, abridged
from ..errors import InvalidInput, InvalidType, MissingExtra, UnknownName
from ..extras import offered
from ..factor import Factor
from ..graph import carried
from ..labelled import aligned, axis_names
from ..markup import MOST_DRAWN
from ..models.bayesian import BayesianNetwork, Parents, parent_lists
from ..models.dag import members
from ..models.family import Family, States, declared_states
from ..models.products import Queries, Table
from ..models.separation import keys_at
from ..names import Evidence, Likelihood, Names, VarLike
from .problem import Nodes, Problem


class InfluenceDiagram:
    """A directed acyclic graph of chance nodes, decisions and utilities. `decide` solves it.

    Parameters
    ----------
    cpds : mapping
        The table of each chance node, in any form that `BayesianNetwork` takes.
    parents : mapping or iterable of pairs, optional
        As for `BayesianNetwork`, for nodes of all three kinds. A decision's parents are what is known when it is taken.
    states : mapping, optional
        The states of any chance nodes.
    decisions : mapping
        Each decision's options, as a list of names or a count.
    utilities : mapping
        For each utility, a number of any sign for each joint state of its parents: an array with an axis for each
        parent, a flat list with the last parent changing fastest, or a table that is labelled by their states.
    weights : mapping, optional
        The total utility is the sum of each one times its weight, which is 1 by default.

    Examples
    --------
    >>> diagram = fx.InfluenceDiagram(
    ...     {"rain": {"no": 0.7, "yes": 0.3}},
    ...     parents={"comfort": ["rain", "take"]},
    ...     decisions={"take": ["no", "yes"]},
    ...     utilities={"comfort": [[100, 80], [-50, 70]]},
    ... )
    >>> round(fx.decide(diagram).expected_utility, 6)
    77.0
    """

    _nodes: Nodes

    def __init__(
        self,
        cpds: Mapping[Any, Any],
        parents: Parents = (),
        states: States | None = None,
        *,
        decisions: States | None = None,
        utilities: Mapping[Any, Any] | None = None,
        weights: Mapping[Any, float] | None = None,
    ) -> None:
        decisions, utilities = {} if decisions is None else decisions, {} if utilities is None else utilities
        states, weights = {} if states is None else states, {} if weights is None else weights
        given = {"cpds": cpds, "states": states, "decisions": decisions, "utilities": utilities}
        for what, mapping in given.items():
            if not isinstance(mapping, Mapping):
                raise InvalidType(f"{what} must be a mapping from the nodes' names, not {type(mapping).__name__}")
        if twice := [key for key, count in Counter([*cpds, *decisions, *utilities]).items() if count > 1]:
            raise InvalidInput(f"{twice[0]!r} names two nodes; each is a chance node, a decision or a utility")
        options = {key: declared_states(each, f"options of {key!r}") for key, each in decisions.items()}
        options |= dict.fromkeys(utilities, ("utility",))
        for key in states:
            if key in options and declared_states(states[key], f"states of {key!r}") != options[key]:
                raise InvalidInput(f"{key!r} is not a chance node, so `states` cannot give it other states")
        roots = {key: np.full(len(each), 1 / len(each)) for key, each in options.items()}
        lists = parent_lists(_ordered(parents, decisions), {**cpds, **roots, **utilities})
        chance = {key: listed for key, listed in lists.items() if key not in options}
        network = BayesianNetwork({**cpds, **roots}, chance, {**states, **options})
        names = network._names
        tables = {}
        for key, table in utilities.items():
            named = [name for name in axis_names(table, names._by_name) if name in names._by_name and name != key]
            family = Family(names, names.index(key), _indices(names, key, lists.get(key, named)))
            if utility := next((name for name in family.parent_names if name in utilities), None):
                raise InvalidInput(f"the utility {utility!r} cannot be a parent of {key!r}; use `weights` to combine")
            tables[family.child] = Table(family.parents, _utility(table, family))
        informed = {names.index(key): _indices(names, key, lists.get(key, [])) for key in decisions}
        self._nodes = Nodes(network, informed, tables, _weights(names, weights, tables))
        if "annotations" in vars(network):
            self.annotations = vars(network).pop("annotations")

    @classmethod
    def _wrap(cls, nodes: Nodes) -> InfluenceDiagram:
        diagram = cls.__new__(cls)
        diagram._nodes = nodes
        return diagram

    @property
    def _network(self) -> BayesianNetwork:
        return self._nodes.network

    @property
    def _names(self) -> Names:
        return self._nodes.network._names

    @cached_property
    def annotations(self) -> Annotations:
        """Titles, comments and layout, by node. They are read from files and written back."""
        return Annotations(self._names)

    @property
    def names(self) -> list[Hashable]:
        """The nodes of all three kinds."""
        return list(self._names.keys)

    @property
    def chance_nodes(self) -> list[Hashable]:
        """The nodes that have probabilities."""
        return [key for key in self._names.keys if self.kind(key) == "chance"]

    @property
    def decisions(self) -> list[Hashable]:
        """The decisions, each after any from which a directed path leads to it."""
        return keys_at(self._names, [i for i in self._nodes.dag.order if i in self._nodes.decisions])

    @property
    def utilities(self) -> list[Hashable]:
        """The utility nodes."""
        return keys_at(self._names, self._nodes.utilities)

    @property
    def weights(self) -> dict[Hashable, float]:
        """The weight of each utility in the total."""
        return {self._names.key(i): self._nodes.weights.get(i, 1.0) for i in self._nodes.utilities}

    @property
    def edges(self) -> list[tuple[Hashable, Hashable]]:
        """The arcs, as (parent, child)."""
        return [(parent, key) for key in self._names.keys for parent in self.parents(key)]

    def kind(self, key: VarLike) -> Literal["chance", "decision", "utility"]:
        """Return which kind of node this is."""
        i = self._names.index(key)
        return "decision" if i in self._nodes.decisions else "utility" if i in self._nodes.utilities else "chance"

    def states(self, key: VarLike) -> list[Hashable]:
        """Return the states of a chance node or the options of a decision. A utility has none."""
        return [] if self.kind(key) == "utility" else self._network.states(key)

    def parents(self, key: VarLike) -> list[Hashable]:
        """Return a node's parents, in the order of its table's axes."""
        return keys_at(self._names, self._nodes.parents(self._names.index(key)))

    def children(self, key: VarLike) -> list[Hashable]:
        """Return the nodes that have this one as a parent."""
        return keys_at(self._names, members(self._nodes.dag.children[self._names.index(key)]))

    def cpd(self, key: VarLike) -> Factor:
        """Return the table of a chance node, as `BayesianNetwork.cpd` does."""
        self._require(key, "chance")
        return self._network.cpd(key)

    def utility(self, key: VarLike) -> Factor:
        """Return a copy of a utility's table, without its weight, as a factor over its parents."""
        self._require(key, "utility")
        return Factor._wrap(self._nodes.utilities[self._names.index(key)].factor(), self._names)

    def _require(self, key: VarLike, kind: str) -> None:
        if self.kind(key) != kind:
            raise InvalidInput(f"{key!r} is a {self.kind(key)} node, not a {kind} node")

    def __contains__(self, key: VarLike) -> bool:
        return key in self._network

    def copy(self) -> InfluenceDiagram:
        """Return a diagram with tables of its own."""
        return carried(self, self._wrap(replace(self._nodes, network=self._network.copy())))

    __copy__ = copy

    def _value_of_information(
        self,
        target: VarLike | None,
        evidence: Evidence | None,
        *,
        likelihood: Likelihood | None,
        candidates: Any,
        order: Iterable[VarLike] | None = None,
        no_forgetting: bool = True,
        **options: Any,
    ) -> tuple[dict[Hashable, float], bool]:
        queries = Queries(options)
        problem = Problem.of(self._nodes, evidence, likelihood, order, no_forgetting, queries)
        return problem.gains(target, candidates, queries)

    def _saved_fields(self) -> dict[str, Any]:
        nodes = self._nodes
        return {
            "network": nodes.network,
            "decisions": [[i, list(parents)] for i, parents in nodes.decisions.items()],
            "utilities": [[i, list(u.scope), u.values, nodes.weights.get(i, 1.0)] for i, u in nodes.utilities.items()],
        }

    @classmethod
    def _from_saved_fields(cls, fields: Mapping[str, Any]) -> InfluenceDiagram:
        network, names = fields["network"], fields["network"]._names
        decisions, tables, weights = {}, {}, {}
        for i, parents, *numbers in [*fields["decisions"], *fields["utilities"]]:
            if min([i, *parents]) < 0 or i in decisions or i in tables or network.parents(names.key(i)):
                raise InvalidInput("a decision or a utility must be a root of the network, and be listed once")
            family = Family(names, i, _indices(names, names.key(i), keys_at(names, parents)))
            if numbers:
                tables[i], weights[names.key(i)] = Table(family.parents, _utility(numbers[0], family)), numbers[1]
            else:
                decisions[i] = list(family.parents)
        return cls._wrap(Nodes(network, decisions, tables, _weights(names, weights, tables)))

    def __getstate__(self) -> dict[str, Any]:
        attributes = {key: value for key, value in vars(self).items() if key != "_nodes"}
        return {"version": 1, **self._saved_fields(), "attributes": attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] != 1:
            raise InvalidInput(f"this diagram was pickled by a newer Factorix (format {state['version']})")
        vars(self).update(state["attributes"], _nodes=self._from_saved_fields(state)._nodes)

    def __repr__(self) -> str:
        kinds = {"chance nodes": self.chance_nodes, "decisions": self.decisions, "utilities": self.utilities}
        parts = [f"{kind} ({abridged(keys, 4)})" for kind, keys in kinds.items()]
        return f"<InfluenceDiagram: {', '.join(parts)}>"

    def _repr_html_(self) -> str | None:
        if 0 < len(self._names) <= MOST_DRAWN:
            with contextlib.suppress(MissingExtra):
                return f"<div>{offered('draw')(self)._view()}</div>"
        return None


def _ordered(parents: Parents, decisions: Mapping[Any, Any]) -> Parents:
    """Return the parents with those of decisions as lists, since there no order matters and a set will do."""
    if not isinstance(parents, Mapping):
        return parents
    sets = {key: each for key, each in parents.items() if key in decisions and isinstance(each, set | frozenset)}
    return {**parents, **{key: sorted(each, key=str) for key, each in sets.items()}}


def _indices(names: Names, child: Hashable, parents: list[Hashable]) -> list[int]:
    for parent in parents:
        if parent not in names._by_name:
            hint = _core.suggestion(parent, list(map(str, names.keys))) if isinstance(parent, str) else ""
            raise UnknownName(f"{parent!r} is a parent of {child!r}, but is no node of the diagram{hint}")
    if len(set(parents)) < len(parents):
        raise InvalidInput(f"{child!r} has the same parent twice: {parents}")
    return names.indices(parents)


def _utility(table: Any, family: Family) -> Floats:
    """Return a utility's numbers, with an axis for each parent."""
    names = family.names
    family.check_size()
    states = list(map(names.states, family.parents))
    values = aligned(table, family.parent_names, states, family.place(), others=names._by_name)
    if values.shape not in (family.rows, (math.prod(family.rows),)):
        axes = ", ".join(map(str, family.parent_names))
        raise InvalidInput(f"{family.place()} needs shape {family.rows} for its parents ({axes}), not {values.shape}")
    values = values.reshape(family.rows).copy()
    if not (finite := np.isfinite(values)).all():
        at = [int(s) for s in np.unravel_index(finite.argmin(), family.rows)]
        raise InvalidInput(f"{family.place(at)} has {values[tuple(at)]}; a utility must be finite")
    return values


def _weights(names: Names, weights: Any, utilities: Mapping[int, Table]) -> dict[int, float]:
    if not hasattr(weights, "items"):
        raise InvalidType(f"weights must map utilities to numbers, not be {type(weights).__name__}")
    found = {}
    for key, weight in weights.items():
        if (i := names.index(key)) not in utilities:
            raise InvalidInput(f"{key!r} has a weight, but is not a utility")
        if not isinstance(weight, Real) or not math.isfinite(weight):
            raise InvalidInput(f"the weight of {key!r} must be a finite number, not {weight!r}")
        found[i] = float(weight)
    return {i: weight for i, weight in found.items() if weight != 1}

"""Bayesian networks: factor graphs in which factor i is the conditional table of variable i."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _core
from ..arcs import is_parent_mapping, read_arcs
from ..arguments import whole_number
from ..errors import InvalidInput, InvalidType, NotIdentifiable, TooLarge, UnknownName
from ..factor import Factor
from ..graph import FactorGraph, carried
from ..labelled import is_labelled, is_pandas
from ..names import Names, VarLike
from .arrays import joined, select
from .dag import bits_of, members, parents_first
from .family import Family, Node, States, declared_states
from .separation import Variables, disjoint_sets, keys_at, pairs_at
from .tables import distribution, parents_named_by, read_table

if TYPE_CHECKING:
    from .identification import CausalGraph
    from .markov import MarkovNetwork

Parents: TypeAlias = Mapping[Any, Any] | Iterable[tuple[Any, Any]]
_MOST_SETS = 10_000  # of adjustment sets, whose number can be exponential; this many take about a second


class BayesianNetwork(FactorGraph):
    """A directed acyclic graph of named variables, each with a distribution given its parents.

    Parameters
    ----------
    cpds : mapping
        Each variable's table, by name, in any order. A table is one of:

        - an array with an axis for each parent and then one for the variable, or with one row for each joint state of
          the parents, the last parent changing fastest;
        - dictionaries, nested by parent or keyed by tuples of the parents' states, that end in lists of
          probabilities or in dictionaries from state to probability;
        - a DataFrame with an index level or a column for each parent and a column for each state; or a DataFrame or
          Series in long form, with the variable itself as one more level or column;
        - an xarray, or a `Factor` such as another network's `cpd`, whose last variable may stand for this one;
        - a `NoisyOr`, a `NoisyMax` or a `Deterministic`.

        Whatever names its variables or states is matched by those names.
    parents : mapping, iterable of pairs, networkx graph or DataFrame, optional
        Each variable's parents, in the order of its table's axes; or the arcs as (parent, child). A table that names
        its parents needs no entry.
    states : mapping, optional
        Each variable's states. By default they are those that its table's first row names, or else numbers from 0.

    Raises
    ------
    InvalidInput
        For a cycle, a wrong shape, or a row that does not sum to 1 but for rounding. It names the node and the row.

    Examples
    --------
    >>> rain = {"no": 0.8, "yes": 0.2}
    >>> grass = {"no": {"dry": 0.9, "wet": 0.1}, "yes": {"dry": 0.4, "wet": 0.6}}
    >>> net = fx.BayesianNetwork({"Rain": rain, "Grass": grass}, parents={"Grass": ["Rain"]})
    >>> fx.infer(net, {"Grass": "wet"}).marginal("Rain").values
    array([0.4, 0.6])
    """

    _arcs_by_name = False  # a learnt network lists its arcs in an order that the order of the columns does not affect
    _reversible: Sequence[Sequence[int]] = ()  # learnt arcs whose direction is arbitrary, by index
    _unseen: Sequence[int] = ()
    _is_fitted = False
    _invented: Sequence[tuple[int, Sequence[int]]] = ()  # each table's rows that its file had no numbers for

    def __init__(self, cpds: Mapping[Any, Any], parents: Parents = (), states: States | None = None) -> None:
        if not isinstance(cpds, Mapping):
            raise InvalidType(f"cpds must map each variable's name to its table, not be {type(cpds).__name__}")
        self._core, self._names = network_of(cpds, parent_lists(parents, cpds), states or {})
        for name, table in cpds.items():
            if type(table) is not np.ndarray and isinstance(table, Node) and table.is_function:
                self.annotations[name].deterministic = True

    @property
    def edges(self) -> list[tuple[Hashable, Hashable]]:
        """The arcs, as (parent, child)."""
        counts, parents = _core.parent_lists(self._core)
        pairs = pairs_at(self._names, parents, np.repeat(np.arange(len(counts)), counts))
        if self._arcs_by_name:
            pairs.sort(key=lambda arc: (0, arc[1]) if isinstance(arc[1], int) else (1, str(arc[1])))
        return pairs

    @property
    def undirected_edges(self) -> list[tuple[Hashable, Hashable]]:
        """Those of the `edges` that were learnt, and whose direction the data could not tell."""
        marked = {(self._names.key(a), self._names.key(b)) for a, b in self._reversible}
        return [arc for arc in self.edges if arc in marked] if marked else []

    @property
    def unseen_variables(self) -> list[Hashable]:
        """The variables that `fit` saw in no row, so that the data need not determine their tables."""
        return keys_at(self._names, self._unseen)

    def parents(self, key: VarLike) -> list[Hashable]:
        """Return a variable's parents, in the order of its table's axes."""
        return keys_at(self._names, self._core.given_scope(self._names.index(key))[:-1])

    def children(self, key: VarLike) -> list[Hashable]:
        """Return the variables that have this one as a parent."""
        i = self._names.index(key)
        return keys_at(self._names, [child for child in self._core.factors_of(i) if child != i])

    def ancestors(self, key: VarLike) -> list[Hashable]:
        """Return the variables from which a directed path leads to this one."""
        found = _core.ancestors(self._core, [i := self._names.index(key)])
        return keys_at(self._names, found[found != i])

    def descendants(self, key: VarLike) -> list[Hashable]:
        """Return the variables to which a directed path leads from this one."""
        found = _core.descendants(self._core, [i := self._names.index(key)])
        return keys_at(self._names, found[found != i])

    def d_separated(self, a: Variables, b: Variables, given: Variables = ()) -> bool:
        """Return whether the graph alone makes `a` independent of `b` given `given`.

        Each is a variable or a collection of them, and no two may overlap.
        """
        first, second, known = disjoint_sets(self._names, a, b, given)
        return _core.d_separated(self._core, first, second, known)

    def moral_graph(self) -> MarkovNetwork:
        """Return the same distribution as an undirected network, in which each variable's parents are joined too."""
        from .markov import MarkovNetwork

        return carried(self, MarkovNetwork._wrap(self._titled(self._core, False), self._names))

    def topological_order(self) -> list[Hashable]:
        """Return the variables, each after its parents."""
        return keys_at(self._names, self._core.topological_order())

    def cpd(self, key: VarLike) -> Factor:
        """Return a variable's table. Its `values` is a view with an axis for each parent, then the variable's own."""
        return self.factors[self._names.index(key)]

    def adjustment_sets(
        self,
        treatment: Variables,
        outcome: Variables,
        *,
        hidden: Variables = (),
        confounded: Any = (),
        limit: int | None = None,
    ) -> list[set[Hashable]]:
        """Return the minimal sets Z for which P(outcome | do(treatment)) is sum_Z P(outcome | treatment, Z) P(Z).

        The smallest come first. ``[set()]`` means that no adjustment is needed, and ``[]`` that none will do.

        Parameters
        ----------
        hidden, confounded
            As for `effect`.
        limit : int, optional
            Stop once so many are found. Without it, more than 10,000 raise `TooLarge`.
        """
        from .adjustment import minimal_adjustments

        first, second, _ = disjoint_sets(self._names, treatment, outcome, ())
        graph = self._causal_graph(hidden, confounded)
        graph.require_visible(bits_of(first + second))
        most = _MOST_SETS + 1 if limit is None else whole_number(limit, "limit", 1)
        found = list(itertools.islice(minimal_adjustments(graph, bits_of(first), bits_of(second)), most))
        if limit is None and len(found) > _MOST_SETS:
            raise TooLarge(f"there are more than {_MOST_SETS:,} minimal adjustment sets; give a `limit`")
        return [set(keys_at(self._names, members(each))) for each in sorted(found, key=lambda z: (z.bit_count(), z))]

    def do(self, interventions: Mapping[Any, Any], *, assume_tables: bool = False) -> BayesianNetwork:
        """Return the network in which some variables are set from outside, and so lose their parents.

        Parameters
        ----------
        interventions : mapping
            For each variable its state, or a mapping, a Series or a `Factor` of probabilities to set it at random.
        assume_tables : bool
            Whether to take the tables as true, although `fit` never saw some variables or a file left some rows out.

        Raises
        ------
        NotIdentifiable
            If there are `unseen_variables`, and other tables that fit as well would give the rest another distribution.
            Or if the intervention leads to a row that the network's file marked as impossible, or filled with zeros.
        """
        if not isinstance(interventions, Mapping) and not is_pandas(interventions):
            raise InvalidType(f"interventions must map variables to states, not be {type(interventions).__name__}")
        names, tables = self._names, list[Factor]()
        order = np.arange(len(names))
        for key, setting in interventions.items():
            i = names.index(key)
            if order[i] != i:
                raise InvalidInput(f"{names.key(i)!r} is set twice")
            order[i] = len(names) + len(tables)
            row = setting if is_labelled(setting) else {names.states(i)[names.state(i, setting)]: 1.0}
            checked, _ = network_of({names.key(i): distribution(row, Family(names, i, []))}, {}, {})
            tables.append(Factor(names.var(i), checked.flat(0)))
        if self._unseen and not assume_tables:
            self._require_identifiable(bits_of(np.flatnonzero(order >= len(names)).tolist()))
        roots = FactorGraph(tables)._core.to_arrays()
        roots["scope"] = roots["given"] = np.array([names.index(key) for key, _ in interventions.items()], np.uint32)
        core = _core.Graph.from_arrays(select(joined(self._core.to_arrays(), roots), order))
        cut = carried(self, BayesianNetwork._wrap(self._titled(core, True), names))
        vars(cut).update({key: vars(self)[key] for key in vars(self).keys() & {"_reversible", "_unseen", "_is_fitted"}})
        if invented := [(i, rows) for i, rows in self._invented if order[i] == i]:
            cut._invented = invented
            if not assume_tables:
                cut._require_given_rows()
        return cut

    def _reachable_rows(self, rows: Mapping[int, Sequence[int]]) -> Iterator[tuple[int, int]]:
        """Yield each variable with those of its `rows` whose parents' states can occur, the last parent fastest."""
        from ..inference import infer

        result = infer(self, query=list(map(self._names.var, rows)), method="jtree")
        for i, listed in rows.items():
            chances = result.factor_marginal(i).values.sum(axis=-1).ravel()
            yield from ((i, row) for row in listed if chances[row] > 0)

    def _require_given_rows(self) -> None:
        for i, row in self._reachable_rows(dict(self._invented)):
            family = Family(self._names, i, self._core.given_scope(i)[:-1])
            states = [int(s) for s in np.unravel_index(row, family.rows)]
            if family.count > 1 and not np.ptp(self.factors[i].values[tuple(states)]):  # else it was written since
                raise NotIdentifiable(
                    f"the intervention leads to {family.place(states)}, for which the file gave no probabilities; "
                    "write them, or pass assume_tables=True to `do` to take them as uniform"
                )

    def _causal_graph(self, hidden: Variables, confounded: Any) -> CausalGraph:
        from .identification import CausalGraph, parent_sets

        return CausalGraph.of(self._names, parent_sets(self), hidden, confounded, self._unseen)

    def _require_identifiable(self, do: int) -> None:
        graph = self._causal_graph((), ())
        try:
            graph.require_identifiable((1 << len(self._names)) - 1 & ~(graph.hidden | do), do)
        except NotIdentifiable as error:
            error.args = (
                f"`fit` never saw {graph.listed(graph.hidden)}, and {error}. `effect` may still answer for one "
                "outcome; to take the fitted tables as true, pass assume_tables=True to `do`",
            )
            raise

    def _titled(self, core: _core.Graph, network: bool) -> _core.Graph:
        """Return a core graph over the same variables, with whatever names this one's holds."""
        return core.annotated(self._core.variable_names(), self._core.state_names(), network)


def parent_lists(parents: Parents, cpds: Mapping[Any, Any]) -> dict[Hashable, list[Hashable]]:
    """Return the parents of each child, from a mapping or from arcs. A set will do where a table names its axes."""
    given: Any = parents
    if type(given) is dict and set(map(type, given.values())) <= {list}:  # the usual case
        return {child: listed.copy() for child, listed in given.items()}
    by_child = is_parent_mapping(given)
    lists: dict[Hashable, list[Hashable]] = {child: [] for child in given} if by_child else {}
    for parent, child in read_arcs(given, "parents", cpds):
        lists.setdefault(child, []).append(parent)
    for child, listed in lists.items():
        unordered = isinstance(given[child] if by_child else given, (set, frozenset))
        if unordered and len(listed) > 1 and set(_named_parents(cpds.get(child), cpds, child)) != set(listed):
            raise InvalidType(f"the parents of {child!r} must be a list, since their order matters, not a set")
    return lists


def _named_parents(table: Any, variables: Mapping[Any, Any], child: Hashable) -> list[Hashable]:
    return table.parents if isinstance(table, Node) else parents_named_by(table, variables, child)


def network_of(
    cpds: Mapping[Any, Any], parents: Mapping[Hashable, list[Hashable]], states: States
) -> tuple[_core.Graph, Names]:
    """Return the checked network, whose labels follow the order of `cpds`, and its names."""
    index = {name: i for i, name in enumerate(cpds)}

    def number(name: Hashable, role: str) -> int:
        try:
            return index[name]
        except (KeyError, TypeError):
            hint = _core.suggestion(name, list(map(str, index))) if isinstance(name, str) else ""
            raise UnknownName(f"{name!r} {role}, but has no table{hint}") from None

    if not isinstance(states, Mapping):
        raise InvalidType(f"states must map variables to their states, not be {type(states).__name__}")
    names = Names(np.arange(len(index)), np.zeros(len(index), dtype=np.int64), list(index), [None] * len(index))
    for name, declared in states.items():
        Family(names, number(name, "has states"), []).suggest(declared_states(declared, f"states of {name!r}"))
    for name in itertools.filterfalse(index.__contains__, parents):
        number(name, "has parents")
    arcs = {}
    for name, table in cpds.items():
        listed = parents.get(name)
        if listed is None:
            listed = _named_parents(table, index, name)
        try:
            arcs[index[name]] = above = [index[parent] for parent in listed]
        except (KeyError, TypeError):
            above = [number(parent, f"is a parent of {name!r}") for parent in listed]  # which says who is unknown
        if len(set(above)) < len(above):
            raise InvalidInput(f"{name!r} has the same parent twice: {listed}")
    tables, factors = list(cpds.values()), {}
    for i in parents_first(list(arcs.values()), names.keys, "the network"):
        factors[i] = read_table(tables[i], Family(names, i, arcs[i]))
    core = _core.Graph([factors[i]._core for i in range(len(index))], [])
    return core.as_network(*names.as_text()), names

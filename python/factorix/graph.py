"""The factor graph: the one model that every engine runs on."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from numpy.typing import ArrayLike

from . import _core
from ._core import Graph as CoreGraph
from .arguments import Floats, abridged, position
from .errors import InvalidInput, InvalidType
from .extras import offered
from .factor import Factor
from .names import Evidence, Likelihood, Names, VarLike
from .variables import Var, VarSet, trusted_vars, var_list

if TYPE_CHECKING:
    from .annotation import Annotations

Graph = TypeVar("Graph", bound="FactorGraph")
Model = TypeVar("Model")
_PAIR_KINDS = ("potts", "log_potts", "truncated_linear", "truncated_quadratic")


class FactorGraph:
    """A distribution proportional to a product of factors.

    Its shape is fixed, but its tables can be written through ``graph.factors[i].values``, and every engine sees that
    at its next run.

    Parameters
    ----------
    factors : iterable of Factor
        They are copied. Entries must be finite and not negative.
    vars : iterable of Var, optional
        Further variables, which need be in no factor.
    names : mapping, optional
        A name for each variable, keyed by `Var` or label.
    states : mapping, optional
        The names of the states of any variables, keyed by `Var`, name or label.

    Examples
    --------
    >>> a, b = fx.Var(0, 2), fx.Var(1, 2)
    >>> graph = fx.FactorGraph([fx.Factor([a, b], [[1, 2], [3, 4]])], names={a: "A", b: "B"})
    >>> fx.infer(graph).marginal("A").values
    array([0.3, 0.7])
    """

    _core: CoreGraph
    _names: Names

    def __init__(
        self,
        factors: Iterable[Factor] = (),
        vars: Iterable[Var] = (),
        *,
        names: Mapping[Any, Hashable] | None = None,
        states: Mapping[Any, Sequence[Hashable]] | None = None,
    ) -> None:
        if isinstance(factors, Factor):
            factors = [factors]
        core = _core.Graph(_tables_of(factors), var_list(vars))
        known = Names.of(core)
        if names:
            renamed = {known.index(key): name for key, name in names.items()}
            known = Names.of(core, [renamed.get(i, label) for i, label in enumerate(known.keys)])
        if states:
            listed = {known.index(key): tuple(each) for key, each in states.items()}
            known = Names.of(core, known.variables, [listed.get(i) for i in range(len(known))])
        known.check()
        self._core = core.annotated(*known.as_text(), False) if names or states else core
        self._names = known

    @classmethod
    def _wrap(cls: type[Graph], core: CoreGraph, names: Names | None = None) -> Graph:
        """Return a model around a core graph, with these names or else the core's own."""
        graph = cls.__new__(cls)
        graph._core, graph._names = core, Names.of(core) if names is None else names
        return graph

    def _with_core(self: Graph, core: CoreGraph) -> Graph:
        """Return a model of the same class and names around another core graph, such as one with other numbers."""
        twin = self._wrap(core, self._names)
        twin.__dict__ = self.__dict__ | twin.__dict__
        return carried(self, twin)

    def _in_floats(self: Graph, purpose: str) -> Graph:
        """Return an equal model whose tables all fit floats, or raise an error that names the factor and `purpose`."""
        return self if self._core.fits_floats() else self._with_core(self._core.in_floats(purpose))

    @cached_property
    def annotations(self) -> Annotations:
        """Titles, comments and layout, by variable. They are read from files and written back."""
        from .annotation import Annotations

        return Annotations(self._names)

    @staticmethod
    def pairwise(unary: ArrayLike, edges: ArrayLike, tables: ArrayLike | Factor) -> FactorGraph:
        """Return a pairwise model over variables labelled 0 to n - 1, built with no loop in Python.

        Parameters
        ----------
        unary : array_like, shape (n, k)
            Potentials. They become factors 0 to n - 1.
        edges : array_like, shape (m, 2)
            Pairs of labels. Edge e becomes factor n + e.
        tables : array_like or Factor
            Potentials of shape (m, k, k), indexed by the states of an edge's first and second variable; or one table
            that all edges share, as an array (k, k) or as a factor over two variables, which may be structured.
        """
        from .arcs import edge_array
        from .numbered import numbered

        potentials, pairs = numbered(unary, 2, "unary"), edge_array(edges)
        if potentials.ndim != 2:
            raise InvalidInput(f"unary needs shape (variables, states), not {potentials.shape}")
        k, m = potentials.shape[1], pairs.size // 2
        if isinstance(tables, Factor) and tables.kind in _PAIR_KINDS:
            kind, numbers, shape = tables.kind, tables.parameters, tables.shape
        elif isinstance(tables, Factor):
            kind, numbers = ("dense", tables.values) if tables.fits_floats else ("log_dense", tables.log_values)
            shape = tables.shape
        else:
            numbers = numbered(tables, 2, "tables")
            kind, shape = "dense", numbers.shape if numbers.size else (0, k, k)
        if shape not in ((k, k), (m, k, k)):
            raise InvalidInput(f"tables needs shape {(m, k, k)} or {(k, k)}, not {shape}")
        return FactorGraph._wrap(_core.Graph.pairwise(k, potentials, pairs, numbers, shape == (k, k), kind))

    @property
    def vars(self) -> tuple[Var, ...]:
        """The variables, ordered by label."""
        return trusted_vars(zip(self._names.labels.tolist(), self._names.counts.tolist()))

    @property
    def names(self) -> list[Hashable]:
        """What each of `vars` goes by: its name, or else its label."""
        return list(self._names.keys)

    @property
    def factors(self) -> Sequence[Factor]:
        """The factors. Their `values` are views into the graph."""
        return _Factors(self)

    def var(self, key: VarLike) -> Var:
        """Return the variable with this name or label."""
        return self._names.var(self._names.index(key))

    def states(self, key: VarLike) -> list[Hashable]:
        """Return the states of a variable in their declared order: their names, or else their numbers."""
        return list(self._names.states(self._names.index(key)))

    def __contains__(self, key: VarLike) -> bool:
        return self._names.find(key) is not None

    def factors_of(self, key: VarLike) -> list[int]:
        """Return the positions in `factors` of those that contain a variable."""
        return self._core.factors_of(self._names.index(key))

    def markov_blanket(self, key: VarLike) -> list[Hashable]:
        """Return the variables that share a factor with this one, by name or else label."""
        return [self._names.key(i) for i in self._core.markov_blanket(self._names.index(key))]

    def neighbors(self, key: VarLike) -> VarSet:
        """Return the variables that share a factor with this one, as a `VarSet`."""
        return VarSet(self._names.var(i) for i in self._core.markov_blanket(self._names.index(key)))

    def components(self) -> list[list[Hashable]]:
        """Return the variables of each connected component, by name or else label."""
        count, component_of, _ = self._core.components()
        members: list[list[Hashable]] = [[] for _ in range(count)]
        for key, component in zip(self._names.keys, component_of):
            members[component].append(key)
        return members

    def is_forest(self) -> bool:
        """Return whether the factor graph has no cycle. Two factors over the same pair make one."""
        return self._core.components()[2]

    def is_tree(self) -> bool:
        """Return whether the factor graph is connected and has no cycle."""
        count, _, acyclic = self._core.components()
        return acyclic and count <= 1

    def clamp(self, evidence: Evidence | None = None, likelihood: Likelihood | None = None) -> FactorGraph:
        """Return a graph over the same variables with the evidence built in, so that its Z is Z times P(evidence)."""
        core = self._core.absorb(self._names.observed(evidence), self._names.likelihoods(likelihood))
        return carried(self, FactorGraph._wrap(core.annotated(*self._names.as_text(), False), self._names))

    def log_score(
        self, assignment: Evidence | ArrayLike, *, coding: Literal["states", "positions"] | None = None
    ) -> float:
        """Return the logarithm of the product of all factors at an assignment.

        That is a mapping or a Series with a state for every variable, or an array in the order of `vars`. `coding`
        says whether an array holds the states themselves or their positions, where both readings fit.
        """
        return self._core.log_score(self._names.assignment(assignment, coding))

    def to_pgmpy(self) -> Any:
        """Return the same model for pgmpy."""
        return offered("to_pgmpy")(self)

    def to_pyagrum(self) -> Any:
        """Return the same model for pyAgrum."""
        return offered("to_pyagrum")(self)

    def to_networkx(self, **options: Any) -> Any:
        """Return the model's graph for networkx; see `factorix.to_networkx` for the options."""
        return offered("to_networkx")(self, **options)

    def copy(self: Graph) -> Graph:
        """Return a model with tables of its own."""
        return self._with_core(self._core.copy())

    def __copy__(self: Graph) -> Graph:
        return self.copy()

    def __deepcopy__(self: Graph, memo: dict[int, Any]) -> Graph:
        import copy

        twin = self.copy()
        twin.__dict__.update(copy.deepcopy(self._own_attributes(), memo))
        return twin

    def _own_attributes(self) -> dict[str, Any]:
        return {key: value for key, value in self.__dict__.items() if key not in ("_core", "_names")}

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": 1,
            "arrays": self._core.to_arrays(),
            "network": self._core.is_network,
            "names": self._names.variables,
            "states": self._names.state_names,
            "attributes": self._own_attributes(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] != 1:
            raise InvalidInput(f"this model was pickled by a newer Factorix (format {state['version']})")
        core = _core.Graph.from_arrays(state["arrays"])
        self._names = Names.of(core, state["names"], state["states"])
        self._core = core.annotated(*self._names.as_text(), state["network"])
        self.__dict__.update(state["attributes"])

    def __repr__(self) -> str:
        first = abridged([self._names.key(i) for i in range(min(len(self._names), 7))], 6)
        return f"<{type(self).__name__}: {len(self._names)} variables ({first}), {self._core.num_factors} factors>"

    def _repr_html_(self) -> str | None:
        from .markup import model_html

        return model_html(type(self).__name__, self._core, self._names, lambda: offered("draw")(self)._view())


def carried(source: Any, target: Model) -> Model:
    """Return `target`, a model over the same variables as `source`, with a copy of any annotations of that."""
    if (annotations := vars(source).get("annotations")) is not None:
        vars(target)["annotations"] = annotations.copy()
    return target


def _tables_of(factors: Iterable[Factor]) -> list[_core.Factor]:
    """Return the core factors. Those that share a table in a graph that they come from share it here too."""
    tables = []
    first_user: dict[tuple[int, int], tuple[FactorGraph, _core.Factor]] = {}
    for factor in factors:
        if not isinstance(factor, Factor):
            raise InvalidType(f"expected a Factor, not {factor!r}")
        table = factor._core
        if isinstance(factor, _GraphFactor) and factor._graph._core.shares_table(factor._index):
            key = id(factor._graph), factor._graph._core.table_id(factor._index)
            table = first_user.setdefault(key, (factor._graph, table))[1].shared_with(table.vars)
        tables.append(table)
    return tables


class _GraphFactor(Factor):
    """A factor that lives in a graph."""

    __slots__ = ("_graph", "_index")

    def __init__(self, graph: FactorGraph, index: int) -> None:
        self._graph, self._index, self._names = graph, index, graph._names

    @property
    def _core(self) -> _core.Factor:
        return self._graph._core.factor(self._index)

    @property
    def vars(self) -> tuple[Var, ...]:
        return tuple(map(self._graph._names.var, self._graph._core.given_scope(self._index)))

    def _stored_kind(self) -> str:
        return self._graph._core.kind(self._index)

    def shared_with(self, vars: Iterable[Var]) -> Factor:
        raise InvalidInput("a factor in a graph cannot share its table with one outside; share a copy() of it")

    def _arity(self) -> int:
        return len(self._graph._core.scope(self._index))

    def _is_canonical(self) -> bool:
        scope = self._graph._core.scope(self._index)
        return self.kind == "dense" and scope == sorted(scope)

    def _view(self) -> Floats:
        core = self._graph._core
        return core.values(self._index) if self.kind == "dense" else core.log_values(self._index)

    def _flat_view(self) -> Floats:
        return self._graph._core.flat(self._index)


class _Factors(Sequence[Factor]):
    """The factors of a graph, each made when it is asked for."""

    def __init__(self, graph: FactorGraph) -> None:
        self._graph = graph

    def __len__(self) -> int:
        return self._graph._core.num_factors

    @overload
    def __getitem__(self, index: int) -> Factor: ...
    @overload
    def __getitem__(self, index: slice) -> list[Factor]: ...
    def __getitem__(self, index: int | slice) -> Factor | list[Factor]:
        if isinstance(index, slice):
            return [_GraphFactor(self._graph, f) for f in range(len(self))[index]]
        return _GraphFactor(self._graph, position(index, len(self), "factor"))

    def __repr__(self) -> str:
        return f"[{abridged(self, 5)}]"

"""Markov networks, or Markov random fields: undirected models given by potentials or by energies."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from ..arguments import Floats, floats, whole_number
from ..errors import InvalidInput, InvalidType, TooLarge
from ..factor import Factor
from ..graph import FactorGraph
from ..inference import infer
from ..names import Names
from ..variables import Var
from . import properties
from .arrays import offsets_of
from .energies import edge_list, finite, grid_edges, pairwise_model, potentials, weighted, with_energy
from .family import MOST_ENTRIES, States, declared_states
from .separation import Independence, Variables, disjoint_sets, keys_at, pairs_at

Terms: TypeAlias = Mapping[Any, ArrayLike] | Iterable[tuple[Any, ArrayLike]]
Cost: TypeAlias = Literal["potts", "linear", "quadratic"] | ArrayLike
Property: TypeAlias = Literal["pairwise", "local", "global"]

_MOST_CHECKED = 12
_MOST_SPREAD = 10**8


class MarkovNetwork(FactorGraph):
    """A distribution proportional to a product of potentials. Variables that share one are joined by an edge.

    Parameters
    ----------
    potentials : mapping, or iterable of pairs
        From a name, or a tuple of names, to an array with an axis for each.
    states : mapping, optional
        Each variable's states. By default they are numbers from 0. Variables are ordered as here, then as they appear.

    Examples
    --------
    >>> agree = [[3, 1], [1, 3]]
    >>> net = fx.MarkovNetwork({("A", "B"): agree, ("B", "C"): agree})
    >>> fx.infer(net, {"A": 0}).marginal("C").values, net.separated("A", "C", given="B")
    (array([0.625, 0.375]), True)
    """

    def __init__(self, potentials: Terms, states: States | None = None) -> None:
        self._core, self._names = _network_of(_terms(potentials, states), states, 0.0)

    @staticmethod
    def from_energies(
        energies: Terms, states: States | None = None, *, unary_weight: float = 1.0, pairwise_weight: float = 1.0
    ) -> MarkovNetwork:
        """Return the network whose potentials are exp(-energy). An infinite energy forbids a state.

        Parameters
        ----------
        energies, states
            As for the constructor. The finite energies of one table may differ by up to 1400.
        unary_weight, pairwise_weight : float
            What multiplies the energies over one variable, and those over two.
        """
        weights = {1: finite(unary_weight, "unary_weight"), 2: finite(pairwise_weight, "pairwise_weight")}
        terms, offset = [], 0.0
        for scope, table in _terms(energies, states):
            scaled = weighted(table, weights.get(len(scope), 1.0))
            values, shift = potentials(scaled[None], lambda _, scope=scope: f"the table over {scope}")  # type: ignore[misc]
            terms.append((scope, values[0]))
            offset += shift
        return MarkovNetwork._wrap(*_network_of(terms, states, offset))

    @staticmethod
    def pairwise(unary: ArrayLike, edges: ArrayLike, tables: ArrayLike | Factor) -> MarkovNetwork:
        """Return a network from arrays of potentials, as `FactorGraph.pairwise` does."""
        return MarkovNetwork._wrap(FactorGraph.pairwise(unary, edges, tables)._core)

    @staticmethod
    def from_pairwise_energies(
        unary: ArrayLike,
        edges: ArrayLike,
        pairwise: Cost = "potts",
        *,
        unary_weight: float = 1.0,
        pairwise_weight: ArrayLike = 1.0,
        cap: float = math.inf,
    ) -> MarkovNetwork:
        """Return a network over labels 0 to n - 1 from arrays of energies, with no loop in Python.

        The energy is ``unary_weight * unary[i, x[i]]`` summed over the variables, plus
        ``pairwise_weight * min(pairwise[x[i], x[j]], cap)`` summed over the edges.

        Parameters
        ----------
        unary : array_like, shape (n, k)
        edges : array_like, shape (m, 2)
        pairwise : {"potts", "linear", "quadratic"} or array_like
            1 where two states differ, their distance, or its square, all with messages in O(k); or energies of shape
            (k, k) or (m, k, k).
        pairwise_weight : float or array_like of shape (m,)
        """
        energies = floats(unary, "the unary energies")
        if energies.ndim != 2 or not energies.shape[1]:
            raise InvalidInput(f"the unary energies need shape (variables, states), not {energies.shape}")
        energies = weighted(energies, finite(unary_weight, "unary_weight"))
        core = pairwise_model(energies, edge_list(edges), pairwise, pairwise_weight, cap)
        return MarkovNetwork._wrap(core)

    @staticmethod
    def grid(
        unary: ArrayLike,
        pairwise: Cost = "potts",
        *,
        unary_weight: float = 1.0,
        pairwise_weight: float | tuple[ArrayLike, ArrayLike] = 1.0,
        cap: float = math.inf,
    ) -> MarkovNetwork:
        """Return the network of an image, in which each pixel is joined to its four neighbours.

        Pixel (y, x) has the label ``y * width + x``, so that ``best.to_numpy().reshape(height, width)`` is an image.

        Parameters
        ----------
        unary : array_like, shape (height, width, k)
            The energy of each state at each pixel.
        pairwise_weight : float or pair of array_like
            One for all edges; or those of the edges across, (height, width - 1), and down, (height - 1, width).
        pairwise, unary_weight, cap
            As for `from_pairwise_energies`.
        """
        energies = floats(unary, "the unary energies")
        if energies.ndim != 3 or not energies.size:
            raise InvalidInput(f"the unary energies need shape (height, width, states), not {energies.shape}")
        height, width, k = energies.shape
        weights: Any = pairwise_weight
        if isinstance(weights, tuple | list):
            shapes = (height, width - 1), (height - 1, width)
            if len(weights) != 2:
                raise InvalidInput("pairwise_weight must be a number, or a pair (across, down)")
            weights = np.concatenate([_spread(*each, "pairwise_weight") for each in zip(weights, shapes)], axis=None)
        edges = grid_edges(height, width)
        return MarkovNetwork.from_pairwise_energies(
            energies.reshape(-1, k), edges, pairwise, unary_weight=unary_weight, pairwise_weight=weights, cap=cap
        )

    @staticmethod
    def ising(
        edges: ArrayLike, coupling: ArrayLike = 1.0, field: ArrayLike = 0.0, *, beta: float = 1.0
    ) -> MarkovNetwork:
        """Return spins s, with states -1 and 1, weighted by ``exp(beta * (sum J_ij s_i s_j + sum h_i s_i))``.

        Parameters
        ----------
        edges : array_like, shape (m, 2)
            Pairs of labels from 0; `factorix.generators` makes the usual ones.
        coupling, field : float or array_like
            J for all edges or for each, and h for all spins or for each.
        beta : float
            The inverse temperature.
        """
        pairs, fields, spins = edge_list(edges), floats(field, "the field"), np.array([-1.0, 1.0])
        count = len(fields) if fields.ndim else int(pairs.max(initial=-1)) + 1
        unary = -finite(beta, "beta") * _spread(fields, (count,), "the field")[:, None] * spins
        couplings = beta * floats(coupling, "the coupling")
        core = pairwise_model(unary, pairs, -np.outer(spins, spins), couplings, math.inf)
        return MarkovNetwork._wrap(core, Names.of(core, None, [(-1, 1)] * count))

    @staticmethod
    def potts(
        edges: ArrayLike, states: int, coupling: ArrayLike = 1.0, field: ArrayLike = 0.0, *, beta: float = 1.0
    ) -> MarkovNetwork:
        """Return variables x weighted by ``exp(beta * (sum J_ij [x_i = x_j] + sum h_i(x_i)))``.

        `field` has shape (states,) or (variables, states). The other parameters are as for `ising`.
        """
        pairs, fields = edge_list(edges), floats(field, "the field")
        count = len(fields) if fields.ndim == 2 else int(pairs.max(initial=-1)) + 1
        unary = -finite(beta, "beta") * _spread(fields, (count, whole_number(states, "states", 1, 2**30)), "the field")
        couplings = beta * floats(coupling, "the coupling")
        return MarkovNetwork._wrap(pairwise_model(unary, pairs, "agreement", couplings, math.inf))

    @property
    def edges(self) -> list[tuple[Hashable, Hashable]]:
        """Each pair of variables that share a potential, once."""
        degrees, second = _core.neighbour_lists(self._core)
        first = np.repeat(np.arange(len(degrees)), degrees)
        return pairs_at(self._names, first[first < second], second[first < second])

    def energy(self, assignment: Mapping[Any, Any] | ArrayLike) -> float:
        """Return the total energy of an assignment: minus its `log_score`."""
        return -self.log_score(assignment)

    def _neighbours(self) -> list[set[int]]:
        return [set(each) for each in _split(*_core.neighbour_lists(self._core))]

    def _maximal_cliques(self) -> list[list[int]]:
        return sorted(_split(*_core.maximal_cliques(self._core)))

    def cliques(self, max_size: int | None = None) -> Iterator[list[Hashable]]:
        """Yield every set of variables that are all joined to one another, smallest first."""
        most = None if max_size is None else whole_number(max_size, "max_size", low=1)
        return (keys_at(self._names, clique) for clique in properties.enumerate_cliques(self._neighbours(), most))

    def maximal_cliques(self) -> list[list[Hashable]]:
        """Return the cliques that no larger one contains."""
        keys = self._names.keys
        return [[keys[i] for i in clique] for clique in self._maximal_cliques()]

    def over_maximal_cliques(self) -> MarkovNetwork:
        """Return the same distribution, with the same Z, as one potential for each of `maximal_cliques` in turn.

        Each is the product of the potentials that no earlier clique holds.
        """
        names, cliques, factors, offset = self._names, self._maximal_cliques(), [], 0.0
        holders: list[set[int]] = [set() for _ in range(len(names))]
        for c, clique in enumerate(cliques):
            for i in clique:
                holders[i].add(c)
        totals, constants = [Factor(map(names.var, clique)).log() for clique in cliques], []
        for f, factor in enumerate(self.factors):
            if scope := self._core.scope(f):
                totals[min(set.intersection(*sorted((holders[i] for i in scope), key=len)))] += factor.log()
            else:
                constants.append(factor)
        for clique, total in zip(cliques, totals):
            values, shift = potentials(-total.flat[None], lambda _, c=clique: f"the clique {keys_at(names, c)}")  # type: ignore[misc]
            factors.append(Factor(total.scope, values[0]))
            offset += shift
        graph = FactorGraph(factors + constants)
        return MarkovNetwork._wrap(with_energy(graph._core, offset).annotated(*names.as_text(), False), names)

    def joint(self) -> Factor:
        """Return the whole distribution as one table, with an axis for each of `vars`."""
        if (bits := np.log2(self._names.counts).sum()) > math.log2(MOST_ENTRIES):
            raise TooLarge(f"the joint would have 2^{bits:.3g} entries, but the limit is {MOST_ENTRIES:,}")
        return infer(self, method="enumeration").marginal(self.vars)

    def separated(self, a: Variables, b: Variables, given: Variables = ()) -> bool:
        """Return whether every path from `a` to `b` passes through `given`, which makes them independent given it.

        Each is a variable or a collection of them, and no two may overlap.
        """
        first, second, known = disjoint_sets(self._names, a, b, given)
        return _core.separated(self._core, first, second, known)

    def independencies(self, kind: Property = "local") -> Iterator[Independence]:
        """Yield the statements of one Markov property of the graph.

        Parameters
        ----------
        kind : {"pairwise", "local", "global"}
            Two variables with no edge, given all others; a variable and the rest, given its neighbours; or, given
            each possible set, the pieces that it leaves. There are exponentially many of the last.
        """
        if kind not in properties.PROPERTIES:
            raise InvalidInput(f"kind must be 'pairwise', 'local' or 'global', not {kind!r}")
        statements = properties.PROPERTIES[kind](self._neighbours())
        return (Independence(*(tuple(keys_at(self._names, part)) for part in each)) for each in statements)

    def markov_properties(self, joint: Factor | ArrayLike | None = None, *, tol: float = 1e-9) -> dict[str, bool]:
        """Return whether a distribution has the pairwise, the local and the global Markov property for this graph.

        Each implies the one before, and they are equivalent for a distribution with no zero.

        Parameters
        ----------
        joint : Factor or array_like, optional
            A table with an axis for each of `vars`, of which there may be 12. By default it is the network's own.
        tol : float
            The relative error allowed in each probability.
        """
        if len(self._names) > _MOST_CHECKED:
            raise TooLarge(
                f"checking every independence takes at most {_MOST_CHECKED} variables, not {len(self._names)}"
            )
        given = self.joint() if joint is None else joint
        table = floats(given.marginal(self.vars) if isinstance(given, Factor) else given, "the joint")
        shape = tuple(self._names.counts.tolist())
        if table.shape != shape or not (table.min() >= 0 and 0 < table.sum() < np.inf):
            raise InvalidInput(f"the joint must be probabilities of shape {shape}, not {table!r:.60}")
        return {
            kind: all(properties.holds(table, each, tol) for each in statements(self._neighbours()))
            for kind, statements in properties.PROPERTIES.items()
        }


def _split(lengths: NDArray[Any], items: NDArray[Any]) -> list[list[int]]:
    listed = items.tolist()
    return [listed[start:end] for start, end in itertools.pairwise(offsets_of(lengths).tolist())]


def _spread(values: ArrayLike, shape: tuple[int, ...], what: str) -> Floats:
    array = floats(values, what)
    if math.prod(shape) > max(array.size, _MOST_SPREAD):
        raise TooLarge(f"{what} would need shape {shape}, which is over {_MOST_SPREAD:,} numbers; is a label mistaken?")
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise InvalidInput(f"{what} must be one number or have shape {shape}, not {array.shape}") from None


def _terms(terms: Terms, states: States | None) -> list[tuple[tuple[Hashable, ...], Floats]]:
    """Return each table with the names along its axes."""
    if not isinstance(terms, Iterable) or not isinstance(states or {}, Mapping):
        raise InvalidType("expected a mapping from names to tables, and then one from names to states")
    listed = []
    for term in terms.items() if isinstance(terms, Mapping) else terms:
        if not isinstance(term, tuple | list) or len(term) != 2:
            raise InvalidType(f"expected a pair (names, table), not {term!r:.60}")
        key, table = term[0], floats(term[1], f"the table over {term[0]!r}")
        one_name = isinstance(key, tuple) and table.ndim == 1 and len(key) > 1 and key in (states or ())
        scope = tuple(key) if isinstance(key, tuple | list) and not one_name else (key,)
        if len(scope) != table.ndim or len(set(scope)) < len(scope) or not table.size:
            raise InvalidInput(f"the table over {key!r} needs one axis for each of its names, not shape {table.shape}")
        listed.append((scope, table))
    return listed


def _network_of(
    terms: list[tuple[tuple[Hashable, ...], Floats]], states: States | None, energy: float
) -> tuple[_core.Graph, Names]:
    known = {name: declared_states(each, f"states of {name!r}") for name, each in (states or {}).items()}
    for scope, table in terms:
        for name, count in zip(scope, table.shape):
            if len(known.setdefault(name, range(count))) != count:
                raise InvalidInput(f"{name!r} has {len(known[name])} states, but {count} in the table over {scope}")
        if not 0 <= table.min() <= table.max() < np.inf:
            raise InvalidInput(f"the potentials over {scope} must be finite and not negative; are they energies?")
    variables = {name: Var(label, len(each)) for label, (name, each) in enumerate(known.items())}
    graph = FactorGraph(
        [Factor([variables[name] for name in scope], table) for scope, table in terms], variables.values()
    )
    names = Names.of(graph._core, list(known), [None if isinstance(each, range) else each for each in known.values()])
    return with_energy(graph._core, energy).annotated(*names.as_text(), False), names

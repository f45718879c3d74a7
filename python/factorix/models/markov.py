"""Markov networks, or Markov random fields: undirected models given by potentials or by energies."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from ..arcs import edge_array, grid_edges, nodes_of
from ..arguments import Floats, Integers, integers, whole_number
from ..errors import InvalidInput, TooLarge
from ..factor import Factor
from ..graph import FactorGraph
from ..inference import infer
from ..labelled import aligned
from ..names import Names
from ..numbered import numbered, per_edge
from . import properties
from .arrays import offsets_of
from .energies import finite, pairwise_model, quadratic_terms
from .family import MOST_ENTRIES, States
from .separation import Independence, Variables, disjoint_sets, keys_at, pairs_at
from .terms import Terms, network_from

Cost: TypeAlias = Literal["potts", "linear", "quadratic"] | ArrayLike
Property: TypeAlias = Literal["pairwise", "local", "global"]

_MOST_CHECKED = 12
_MOST_SPREAD = 10**8


class MarkovNetwork(FactorGraph):
    """A distribution proportional to a product of potentials. Variables that share one are joined by an edge.

    Parameters
    ----------
    potentials : mapping, or iterable of pairs
        From a name, or a tuple of names, to an array with an axis for each. A Series, DataFrame, xarray, `Factor` or
        mapping is matched by its labels.
    states : mapping, optional
        Each variable's states. By default they are the labels of its tables, or else numbers from 0. Variables are
        ordered as here, then as they appear.

    Examples
    --------
    >>> agree = [[3, 1], [1, 3]]
    >>> net = fx.MarkovNetwork({("A", "B"): agree, ("B", "C"): agree})
    >>> fx.infer(net, {"A": 0}).marginal("C").values, net.separated("A", "C", given="B")
    (array([0.625, 0.375]), True)
    """

    def __init__(self, potentials: Terms, states: States | None = None) -> None:
        self._core, self._names = network_from(potentials, states)

    @staticmethod
    def from_energies(
        energies: Terms, states: States | None = None, *, unary_weight: float = 1.0, pairwise_weight: float = 1.0
    ) -> MarkovNetwork:
        """Return the network whose potentials are exp(-energy). An infinite energy forbids a state.

        Parameters
        ----------
        energies, states
            As for the constructor. Finite energies may be of any size.
        unary_weight, pairwise_weight : float
            What multiplies the energies over one variable, and those over two.
        """
        weights = {1: finite(unary_weight, "unary_weight"), 2: finite(pairwise_weight, "pairwise_weight")}
        return MarkovNetwork._wrap(*network_from(energies, states, weights))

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
        energies = numbered(unary, 2, "the unary energies")
        if energies.ndim != 2 or not energies.shape[1]:
            raise InvalidInput(f"the unary energies need shape (variables, states), not {energies.shape}")
        pairs = edge_array(edges)
        weights = per_edge(pairwise_weight, edges, pairs, "the weight")
        core = pairwise_model(energies, pairs, pairwise, weights, cap, finite(unary_weight, "unary_weight"))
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
        energies = numbered(unary, 3, "the unary energies")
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
        pairs, fields, spins = edge_array(edges), numbered(field, 1, "the field"), np.array([-1.0, 1.0])
        count = len(fields) if fields.ndim else _count_nodes(edges, pairs)
        unary = -finite(beta, "beta") * _spread(fields, (count,), "the field")[:, None] * spins
        couplings = beta * per_edge(coupling, edges, pairs, "the coupling")
        core = pairwise_model(unary, pairs, -np.outer(spins, spins), couplings, math.inf)
        return MarkovNetwork._wrap(core, Names.of(core, None, [(-1, 1)] * count))

    @staticmethod
    def potts(
        edges: ArrayLike, states: int, coupling: ArrayLike = 1.0, field: ArrayLike = 0.0, *, beta: float = 1.0
    ) -> MarkovNetwork:
        """Return variables x weighted by ``exp(beta * (sum J_ij [x_i = x_j] + sum h_i(x_i)))``.

        `field` has shape (states,) or (variables, states). The other parameters are as for `ising`.
        """
        pairs, fields = edge_array(edges), numbered(field, 2, "the field")
        count = len(fields) if fields.ndim == 2 else _count_nodes(edges, pairs)
        unary = -finite(beta, "beta") * _spread(fields, (count, whole_number(states, "states", 1, 2**30)), "the field")
        couplings = beta * per_edge(coupling, edges, pairs, "the coupling")
        return MarkovNetwork._wrap(pairwise_model(unary, pairs, "agreement", couplings, math.inf))

    @staticmethod
    def qubo(Q: Any) -> MarkovNetwork:
        """Return binary variables x whose energy is ``x @ Q @ x``, so that `most_probable` minimises it.

        Parameters
        ----------
        Q : array_like, sparse matrix, DataFrame or mapping
            A square matrix, or ``{(u, v): bias}`` with any names. The diagonal is linear, and ``Q[i, j]`` and
            ``Q[j, i]`` both count. Only the pairs whose terms do not sum to 0 get an edge.

        Examples
        --------
        >>> net = fx.MarkovNetwork.qubo({("a", "a"): -1, ("b", "b"): -2, ("a", "b"): 5000})
        >>> fx.most_probable(net).assignment
        {'a': 0, 'b': 1}
        """
        names, linear, pairs, terms = quadratic_terms(Q)
        if not (np.isfinite(linear).all() and np.isfinite(terms).all()):
            bad = [*np.argwhere(~np.isfinite(linear)).repeat(2, axis=1), *pairs[~np.isfinite(terms)]][0].tolist()
            raise InvalidInput(f"Q must be finite, but is not at {tuple(names[i] if names else i for i in bad)}")
        core = pairwise_model(np.outer(linear, [0, 1]), pairs, [[0, 0], [0, 1]], terms, math.inf)
        if names is None or names == list(range(len(names))):
            return MarkovNetwork._wrap(core)
        known = Names.of(core, names)
        known.check()
        return MarkovNetwork._wrap(core.annotated(*known.as_text(), False), known)

    @property
    def edges(self) -> list[tuple[Hashable, Hashable]]:
        """Each pair of variables that share a potential, once."""
        degrees, second = _core.neighbour_lists(self._core)
        first = np.repeat(np.arange(len(degrees)), degrees)
        return pairs_at(self._names, first[first < second], second[first < second])

    def energy(
        self, assignment: Mapping[Any, Any] | ArrayLike, *, coding: Literal["states", "positions"] | None = None
    ) -> float:
        """Return the total energy of an assignment: minus its `log_score`."""
        return -self.log_score(assignment, coding=coding)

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
        names, cliques = self._names, self._maximal_cliques()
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
        graph = FactorGraph([total.exp() for total in totals] + constants)
        return MarkovNetwork._wrap(graph._core.annotated(*names.as_text(), False), names)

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
        if isinstance(given, Factor) and not (given._names and given._names.variables):
            given = given.marginal(self.vars).values
        table = aligned(given, self.names, [self._names.states(i) for i in range(len(self._names))], "the joint")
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


def _count_nodes(edges: Any, pairs: Integers) -> int:
    """Return one more than the highest label, counting the nodes of a networkx graph that are in no edge."""
    return int(max(pairs.max(initial=-1), integers(np.array(nodes_of(edges)), "the nodes").max(initial=-1))) + 1


def _spread(values: ArrayLike, shape: tuple[int, ...], what: str) -> Floats:
    array = numbered(values, len(shape), what)
    if math.prod(shape) > max(array.size, _MOST_SPREAD):
        raise TooLarge(f"{what} would need shape {shape}, which is over {_MOST_SPREAD:,} numbers; is a label mistaken?")
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise InvalidInput(f"{what} must be one number or have shape {shape}, not {array.shape}") from None

"""Tables over named variables, as a Markov network is given them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..arguments import Floats, floats
from ..errors import InvalidInput, InvalidType
from ..factor import Factor
from ..graph import FactorGraph
from ..labelled import aligned, is_labelled, with_states
from ..names import Names
from ..variables import Var
from .energies import check_energies, weighted
from .family import States, declared_states

Terms: TypeAlias = Mapping[Any, ArrayLike] | Iterable[tuple[Any, ArrayLike]]
_Known: TypeAlias = dict[Hashable, Sequence[Hashable]]


class _Term(NamedTuple):
    scope: tuple[Hashable, ...]
    table: Floats
    in_logs: bool


def network_from(
    terms: Terms, states: States | None, energy_weights: Mapping[int, float] | None = None
) -> tuple[_core.Graph, Names]:
    """Return the model of some potentials; or of energies, with the weight for each number of variables."""
    if not isinstance(terms, Iterable) or not isinstance(states or {}, Mapping):
        raise InvalidType("expected a mapping from names to tables, and then one from names to states")
    declared = {name: declared_states(each, f"states of {name!r}") for name, each in (states or {}).items()}
    known: _Known = dict(declared)
    listed = [_read(term, declared, known) for term in (terms.items() if isinstance(terms, Mapping) else terms)]
    variables = {name: Var(label, len(each)) for label, (name, each) in enumerate(known.items())}
    factors = [_factor([variables[name] for name in term.scope], term, energy_weights) for term in listed]
    graph = FactorGraph(factors, variables.values())
    names = Names.of(graph._core, list(known), [None if isinstance(each, range) else each for each in known.values()])
    return graph._core.annotated(*names.as_text(), False), names


def _read(term: Any, declared: _Known, known: _Known) -> _Term:
    """Return one table with the names along its axes, and add any new variables to `known`."""
    if not isinstance(term, tuple | list) or len(term) != 2:
        raise InvalidType(f"expected a pair (names, table), not {term!r:.60}")
    key, given = term
    what, labelled = f"the table over {key!r}", is_labelled(given)
    if in_logs := isinstance(given, Factor) and not given.fits_floats:
        given = given.log()
    table = given if labelled else floats(given, what)
    one_name = isinstance(key, tuple) and len(key) > 1 and key in declared and (labelled or table.ndim == 1)
    scope = tuple(key) if isinstance(key, tuple | list) and not one_name else (key,)
    if len(set(scope)) < len(scope) or not (labelled or (len(scope) == table.ndim and table.size)):
        raise InvalidInput(f"{what} needs one axis for each of its names, not shape {np.shape(table)}")
    labels: Sequence[Sequence[Hashable] | None] = [None] * len(scope)
    if labelled:
        table, labels = with_states(given, scope, [None] * len(scope), what, others=known)
    for name, count, own in zip(scope, table.shape, labels):
        numbers = own is None or (all(type(state) is int for state in own) and set(own) == set(range(count)))
        states = known.setdefault(name, range(count) if own is None or numbers else own)
        if name not in declared and numbers != isinstance(states, range):
            raise InvalidInput(f"some tables name the states of {name!r} and some do not; give their order in `states`")
        if len(states) != count:
            raise InvalidInput(f"{name!r} has {len(states)} states, but {count} in the table over {scope}")
    if labelled:
        table = aligned(given, scope, [known[name] for name in scope], what, others=known)
    return _Term(scope, table, in_logs)


def _factor(variables: list[Var], term: _Term, energy_weights: Mapping[int, float] | None) -> Factor:
    scope, table, in_logs = term
    if energy_weights is not None:
        if in_logs:
            raise InvalidInput(f"the table over {scope} is beyond the range of floats; are these potentials?")
        table, in_logs = weighted(table, -energy_weights.get(len(scope), 1.0)), True
        check_energies(np.asarray(table)[None], lambda _: f"the table over {scope}")
    if in_logs:
        return Factor(variables, log_values=table)
    if _core.first_non_weight(table) < table.size:
        raise InvalidInput(f"the potentials over {scope} must be finite and not negative; are they energies?")
    return Factor._wrap(_core.dense_factor(variables, variables, table))

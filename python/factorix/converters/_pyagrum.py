"""pyAgrum's models. A tensor lists its variables with the fastest first, the reverse of an array's axes."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from ..errors import InvalidInput, InvalidType
from ..extras import require
from ..formats._models import core_of
from ..graph import FactorGraph
from ._tables import Table, field_tables, model_from, tables_of


def _table(tensor: Any) -> Table:
    return tensor.names[::-1], tensor.toarray()


def from_pyagrum(model: Any) -> FactorGraph:
    """Return a copy of a pyAgrum model, with its names and with each variable's labels as its states.

    A ``BayesNet`` gives a `BayesianNetwork`, and a ``MarkovRandomField`` a `FactorGraph`. Others are refused.
    """
    gum = require("pyagrum", "pyagrum")
    if not isinstance(model, gum.BayesNet | gum.MarkovRandomField):
        raise InvalidType(f"expected pyAgrum's BayesNet or MarkovRandomField, not {type(model).__name__}")
    nodes = sorted(model.nodes())
    states: dict[Hashable, list[str]] = {(var := model.variable(node)).name(): list(var.labels()) for node in nodes}
    if isinstance(model, gum.BayesNet):
        return model_from(states, [_table(model.cpt(node)) for node in nodes], network=True)
    scopes = sorted(model.factors(), key=sorted)
    return model_from(states, [_table(model.factor(scope)) for scope in scopes], network=False)


def to_pyagrum(model: FactorGraph) -> Any:
    """Return a ``BayesNet`` for a network, and else a ``MarkovRandomField`` with the same Z. Names become text."""
    gum = require("pyagrum", "pyagrum")
    is_network = core_of(model).is_network
    made = gum.BayesNet() if is_network else gum.MarkovRandomField()
    names = [str(key) for key in model.names]
    for i, name in enumerate(names):
        try:
            made.add(gum.LabelizedVariable(name, name, [str(state) for state in model._names.states(i)]))
        except gum.GumException as error:
            raise InvalidInput(f"pyAgrum cannot hold the variable {name!r}: {error}") from None
    for scope, table in tables_of(model) if is_network else field_tables(model):
        if is_network:
            for parent in reversed(scope[:-1]):
                made.addArc(parent, scope[-1])
        tensor = made.cpt(scope[-1]) if is_network else made.addFactor([names[i] for i in scope])
        axis = {names[i]: a for a, i in enumerate(scope)}
        tensor.fillWith(table.transpose([axis[name] for name in tensor.names[::-1]]).ravel().tolist())
    return made

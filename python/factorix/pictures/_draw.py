"""What to draw."""

from __future__ import annotations

from typing import Literal, TypeAlias, get_args

from .. import _core
from ..engines import Engine, JunctionTree
from ..errors import InvalidInput
from ..formats._models import core_of
from ..graph import FactorGraph
from ..inference import infer
from ..models import MarkovNetwork
from ..names import Evidence
from ..paths import PathLike
from ..results import Result
from ._dot import Drawing
from ._picture import Picture

Kind: TypeAlias = Literal["network", "factor_graph", "markov", "junction_tree"]
KINDS: tuple[str, ...] = get_args(Kind)


def draw(
    subject: FactorGraph | Result | Engine,
    path: PathLike | None = None,
    *,
    kind: Kind | None = None,
    evidence: Evidence | None = None,
    posteriors: bool | None = None,
) -> Picture:
    """Return a picture of a model, and save it if `path` is given.

    Parameters
    ----------
    subject : FactorGraph, Result or Engine
        A model; a result, to show its marginals and evidence; or an engine, to compute the marginals with.
    path : str or path, optional
        Ends in ``.svg``, ``.png``, ``.pdf`` or ``.dot``. All but the last need the extra ``factorix[draw]``.
    kind : str, optional
        ``"network"`` for the arcs of a Bayesian network, ``"factor_graph"``, ``"markov"`` for the undirected graph of
        the variables, or ``"junction_tree"``. The default follows from the class of `subject`.
    evidence : mapping, optional
        Observed states, which are marked.
    posteriors : bool, optional
        Whether each variable shows its marginal as bars. By default it does if there is evidence or a result.

    Examples
    --------
    >>> a, b = fx.Var(0, 2), fx.Var(1, 2)
    >>> picture = fx.draw(fx.FactorGraph([fx.Factor([a, b], [[1, 2], [3, 4]])]), evidence={b: 0})
    >>> "75.0%" in picture.dot
    True
    """
    model = subject._model if isinstance(subject, Result) else subject.model if isinstance(subject, Engine) else subject
    core = core_of(model)
    if isinstance(subject, Result):
        if evidence is not None:
            raise InvalidInput("a result has its own evidence; pass the model to draw it with other evidence")
        evidence = subject.evidence
    if posteriors is None:
        posteriors = evidence is not None and kind != "junction_tree"
    if kind is None and isinstance(subject, JunctionTree) and not posteriors:
        kind = "junction_tree"
    kind = kind or ("network" if core.is_network else "markov" if isinstance(model, MarkovNetwork) else "factor_graph")
    if kind not in KINDS:
        raise InvalidInput(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
    if posteriors and kind == "junction_tree":
        raise InvalidInput("a junction tree shows cliques, which have no bars; choose another kind for posteriors")

    drawing = Drawing(model, dict(model._names.observed(evidence)))
    if kind == "network" and not core.is_network:
        drawing.core = _core.network_of(core)
    if posteriors:
        result = _result(subject, evidence)
        drawing.marginals = result._core.marginals()
        drawing.caption = "" if result.exact else result._summary()
    if kind == "junction_tree":
        picture = Picture(drawing.junction_tree(*_core.clique_tree(core)))
    else:
        picture = Picture(getattr(drawing, kind)())
    if path is not None:
        picture.save(path)
    return picture


def _result(subject: FactorGraph | Result | Engine, evidence: Evidence | None) -> Result:
    if isinstance(subject, Result):
        return subject
    return subject.infer(evidence) if isinstance(subject, Engine) else infer(subject, evidence)

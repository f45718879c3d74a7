"""What to draw."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from .. import _core
from ..arguments import floats, whole_number
from ..decisions import InfluenceDiagram, decide
from ..engines import Engine, JunctionTree
from ..errors import InvalidInput, InvalidType
from ..formats._models import core_of
from ..inference import infer
from ..models import DynamicBayesianNetwork, MarkovNetwork
from ..names import Evidence, Likelihood, VarLike
from ..paths import PathLike
from ..results import Result
from ._dot import Drawing
from ._layout import Point
from ._picture import Picture
from ._scene import Arc, Scene, require_drawable

Kind: TypeAlias = Literal["network", "factor_graph", "markov", "junction_tree"]
Direction: TypeAlias = Literal["down", "right"]
KINDS: tuple[str, ...] = get_args(Kind)
DIRECTIONS: tuple[str, ...] = get_args(Direction)


def draw(
    subject: Any,
    path: PathLike | None = None,
    *,
    kind: Kind | None = None,
    evidence: Evidence | None = None,
    likelihood: Likelihood | None = None,
    posteriors: bool | None = None,
    around: VarLike | Iterable[VarLike] | None = None,
    depth: int = 1,
    strength: Any = None,
    direction: Direction | None = None,
    size: Point | None = None,
    positions: bool | None = None,
) -> Picture:
    """Return a picture of a model, and save it if `path` is given.

    Parameters
    ----------
    subject : FactorGraph, DynamicBayesianNetwork, InfluenceDiagram, Result or Engine
        A model; a result, to show its marginals and evidence; or an engine, to compute the marginals with.
    path : str or path, optional
        Ends in ``.svg``, ``.png``, ``.pdf``, ``.dot``, or ``.html`` for an interactive page that works offline. The
        first three need the extra ``factorix[draw]``.
    kind : str, optional
        ``"network"`` for the arcs of a Bayesian network, ``"factor_graph"``, ``"markov"`` for the undirected graph of
        the variables, or ``"junction_tree"``. The default follows from the class of `subject`.
    evidence, likelihood : mapping, optional
        Observed states and soft evidence, as for `infer`. Both are marked.
    posteriors : bool, optional
        Whether each variable shows its marginal as bars. By default it does if there is evidence or a result.
    around : variable or collection of them, optional
        Draw only these and the variables within `depth` arcs of them. Marginals are still those of the whole model.
    strength : bool, mapping or result of `arc_strength`, optional
        Make arcs as wide as they are strong. True takes `arc_information`; a mapping is from (parent, child).
    direction : {"down", "right"}, optional
        Which way arcs point. The default is whichever fits a page better.
    size : (width, height), optional
        The page to fit, in inches. A larger drawing is scaled down.
    positions : bool, optional
        Whether to put variables where ``model.annotations`` does. By default they are if all have a position, unless
        `around`, `direction` or `size` asks for a new layout.

    Examples
    --------
    >>> a, b = fx.Var(0, 2), fx.Var(1, 2)
    >>> picture = fx.draw(fx.FactorGraph([fx.Factor([a, b], [[1, 2], [3, 4]])]), evidence={b: 0})
    >>> "75.0%" in picture.dot
    True
    """
    scene = _scene_of(subject)
    model, names = scene.model, scene.model._names
    if isinstance(subject, Result):
        if evidence is not None or likelihood is not None:
            raise InvalidInput("a result has its own evidence; pass the model to draw it with other evidence")
        evidence, soft = subject.evidence, _core.likelihoods_of(subject._core)
    else:
        soft = names.likelihoods(likelihood)
    scene.observed, scene.soft = dict(names.observed(evidence)), dict(soft)
    if posteriors is None:
        posteriors = (evidence is not None or likelihood is not None) and kind != "junction_tree"
    if kind is None and isinstance(subject, JunctionTree) and not posteriors:
        kind = "junction_tree"
    if kind is None:
        is_plain = not isinstance(model, MarkovNetwork) and (strength is None or strength is False)
        kind = "network" if model._core.is_network else "factor_graph" if is_plain else "markov"
    if kind not in KINDS:
        raise InvalidInput(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
    if kind == "junction_tree" and (posteriors or around is not None):
        raise InvalidInput("a junction tree shows cliques; choose another kind for posteriors or for a part")
    scene.of_variables = kind != "junction_tree"

    if scene.diagram is not None:
        if kind != "network" or strength is True:
            raise InvalidInput("an influence diagram is drawn only as a network, with any strengths as a mapping")
        scene.arcs = [Arc(names.index(a), names.index(b)) for a, b in scene.diagram.edges]
    elif kind == "network":
        core = model._core if model._core.is_network else _core.network_of(model._core)
        scene.join_parents(core, getattr(model, "undirected_edges", ()))
    elif kind == "markov" or around is not None:
        scene.join_neighbours()
    if around is not None:
        scene.keep_around(names.indices(around), whole_number(depth, "depth"))
    if strength is not None and strength is not False:
        if kind not in ("network", "markov"):
            raise InvalidInput(f"strength applies to the kinds network and markov, not {kind}")
        scene.weigh_arcs(_strengths(scene, strength))
    _choose_layout(scene, direction, size, positions, is_part=around is not None)

    drawing = Drawing(scene)
    if posteriors and scene.diagram is not None:
        plan = decide(scene.diagram, **scene.findings())
        utilities = {names.key(i) for i, role in scene.roles.items() if role == "utility"}
        drawing.marginals = np.concatenate([[1.0] if k in utilities else plan.marginal(k).values for k in names.keys])
        drawing.caption = plan._summary()
    elif posteriors:
        result = _result(subject, scene)
        drawing.marginals = result._core.marginals()
        drawing.caption = "" if result.exact else result._summary()
    dot = getattr(drawing, kind)() if scene.of_variables else drawing.junction_tree(*_core.clique_tree(model._core))
    picture = Picture(dot)
    scene.model = copy.copy(model)  # the page is made on first use, from the tables as they are now
    picture._scene = scene
    if path is not None:
        picture.save(path)
    return picture


def _scene_of(subject: Any) -> Scene:
    owner = subject._model if isinstance(subject, Result) else subject.model if isinstance(subject, Engine) else subject
    model = owner._slices if isinstance(owner, DynamicBayesianNetwork) else owner
    if isinstance(owner, InfluenceDiagram):
        roles = {i: kind for i, key in enumerate(owner.names) if (kind := owner.kind(key)) != "chance"}
        shown = list(range(len(owner.names)))
        return Scene(owner._network, owner.annotations, shown, roles=roles, diagram=owner.copy())
    core = core_of(model)
    require_drawable(core.num_vars + core.num_factors)
    return Scene(model, getattr(owner, "annotations", None), list(range(core.num_vars)))


def _result(subject: Any, scene: Scene) -> Result:
    if isinstance(subject, Result):
        return subject
    return subject.infer(**scene.findings()) if isinstance(subject, Engine) else infer(scene.model, **scene.findings())


def _strengths(scene: Scene, strength: Any) -> Mapping[Any, float]:
    if strength is True:
        from ..analysis.information import arc_information

        return arc_information(scene.model, **scene.findings())
    if isinstance(strength, Mapping):
        return strength
    table = strength.to_pandas() if hasattr(strength, "to_pandas") else strength
    if not {"from", "to", "strength"} <= set(getattr(table, "columns", ())):
        raise InvalidType("strength must be True, a mapping from arcs to numbers, or a result of arc_strength")
    return dict(zip(zip(table["from"], table["to"]), table["strength"]))


def _choose_layout(scene: Scene, direction: str | None, size: Any, positions: bool | None, *, is_part: bool) -> None:
    if direction not in (None, *DIRECTIONS):
        raise InvalidInput(f"direction must be one of {', '.join(DIRECTIONS)}, not {direction!r}")
    scene.direction = direction
    if size is not None:
        inches = floats(size, "size")
        if inches.shape != (2,) or not (np.isfinite(inches) & (inches > 0)).all():
            raise InvalidInput(f"size must be a positive width and height in inches, not {size!r}")
        scene.size = inches.item(0), inches.item(1)
    if positions is None:
        scene.positions = not (is_part or direction or scene.size) and scene.has_positions()
    elif positions and not scene.has_positions():
        raise InvalidInput("positions=True needs a position of its own for every variable, all in one submodel")
    else:
        scene.positions = positions

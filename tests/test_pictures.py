"""Pictures and notebook tables show the right things, and names stay text."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

import factorix as fx
from factorix.cli import main
from factorix.pictures import _layout, _picture, _placed, plot_convergence, plot_learning_curve
from factorix.pictures._picture import graphviz_command
from networks import BIF, JOINT, example, random_network

needs_graphviz = pytest.mark.skipif(graphviz_command() is None, reason="needs Graphviz")
MARKUP = ['<b>"x"</b>', "a\\N\\", "&lt; ]]> é"]


def texts(markup):
    return [text.replace("\xa0", " ") for text in ElementTree.fromstring(markup).itertext() if text.strip()]


def test_each_kind_has_the_right_edges():
    def edges(kind):
        return set(re.findall(r"(\w+) -[->] (\w+)", fx.draw(example(), kind=kind).dot))

    assert edges("network") == {("v0", "v2"), ("v1", "v2")}
    assert edges("markov") == {("v0", "v1"), ("v0", "v2"), ("v1", "v2")}
    assert edges("factor_graph") == {("f0", "v0"), ("f1", "v1"), ("f2", "v0"), ("f2", "v1"), ("f2", "v2")}


def test_variables_with_one_title_can_be_told_apart():
    model = example()
    for name, title in {"A": "Level", "B": "Level", "C": "Flow"}.items():
        model.annotations[name].title = title
    assert re.findall(r"label=<(.*)>", fx.draw(model).dot) == ["Level (A)", "Level (B)", "Flow"]


def test_a_chain_has_a_junction_tree_of_pairs():
    chain = fx.FactorGraph.pairwise(np.ones((3, 2)), [[0, 1], [1, 2]], np.eye(2))
    labels = re.findall(r"([cs])\d+ \[.*label=<(.*)>", fx.draw(chain, kind="junction_tree").dot)
    assert sorted(labels) == [("c", "0, 1"), ("c", "1, 2"), ("s", "1")]


@needs_graphviz
def test_bars_show_the_posteriors_and_say_when_they_are_approximate():
    shown = texts(fx.draw(example(), evidence={"C": "c0"}).svg)
    assert shown[shown.index("a1") + 1] == f"{JOINT[1, :, 0].sum() / JOINT[..., 0].sum():.1%}"
    assert shown[shown.index("c0") + 1] == "100%"
    assert "mf, approximate" in fx.draw(fx.infer(example(), method="mf")).dot


@needs_graphviz
@pytest.mark.parametrize("options", [{}, {"posteriors": True}, {"kind": "factor_graph"}, {"kind": "junction_tree"}])
def test_names_stay_text_in_a_picture(options):
    shown = "\n".join(texts(fx.draw(random_network(0, MARKUP, MARKUP), **options).svg))
    assert all(name in shown for name in MARKUP)


def test_names_stay_text_in_a_notebook(monkeypatch):
    model = random_network(0, MARKUP, MARKUP)
    pages = [each._repr_html_() for each in (model, *model.factors, fx.infer(model), fx.most_probable(model))]
    monkeypatch.setattr(_picture, "graphviz_command", lambda: None)
    for page in (*pages, model._repr_html_()):
        assert "<b>" not in page
        assert "<iframe" in page or any(name in "".join(texts(page)) for name in MARKUP)


def test_a_notebook_shows_values_and_cuts_large_things_short():
    assert texts(example().factors[2]._repr_html_())[-4:] == ["a1", "b2", "0.6", "0.4"]
    large = fx.FactorGraph.pairwise(np.ones((50_000, 2)), [], [])
    wide = fx.Factor.potts([fx.Var(0, 10**6), fx.Var(1, 10**6)], 2)
    for each in (large, wide, fx.infer(large), fx.most_probable(large)):
        assert re.search(r"and [\d,]+ more", each._repr_html_()[:100_000])
    with pytest.raises(fx.TooLarge, match="DOT"):
        fx.draw(large).to_bytes("svg")


@needs_graphviz
def test_the_command_draws_to_a_file_or_to_its_output(tmp_path):
    (model := tmp_path / "model.bif").write_text(BIF)
    run = CliRunner().invoke
    assert run(main, ["draw", str(model), str(tmp_path / "a.png"), "-e", "C=c0"]).exit_code == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "C = c0" in run(main, ["draw", str(model), "-e", "C=c0", "--no-posteriors"]).output
    assert run(main, ["draw", str(model), "-o", str(tmp_path / "a.jpg")]).exit_code == 2


def boxes(picture):
    """The left, top, right and bottom of each variable's node, by index, and the points along each arc."""
    nodes, arcs = {}, {}
    for group in ElementTree.fromstring(picture.svg).findall(".//{*}g[@class]"):
        if group.get("class") in ("node", "edge"):
            points = np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", group.find("{*}path").get("d")), dtype=float)
            ends = tuple(map(int, re.findall(r"\d+", group.find("{*}title").text)))
            if len(ends) == 1:
                nodes[ends[0]] = (*points.min(axis=0), *points.max(axis=0))
            else:
                curves = np.lib.stride_tricks.sliding_window_view(points, 4, axis=0)[::3]
                arcs[ends] = curves @ np.array([1, 3, 3, 1]) / 8
    return nodes, arcs


def star(leaves):
    names = [f"a long name for sign {k}" for k in range(leaves)]
    return fx.BayesianNetwork({"cause": [0.5, 0.5]} | dict.fromkeys(names, np.eye(2)), {n: ["cause"] for n in names})


@needs_graphviz
@pytest.mark.parametrize("direction", [None, "down"])
def test_a_wide_network_fits_a_page_with_no_arc_behind_a_node(direction):
    nodes, arcs = boxes(fx.draw(star(45), direction=direction))
    corners = np.array(list(nodes.values()))
    width, height = corners[:, 2:].max(axis=0) - corners[:, :2].min(axis=0)
    assert 1 / 3 < width / height < 3
    for ends, points in arcs.items():
        others = np.array([box for i, box in nodes.items() if i not in ends])[:, None]
        assert not ((others[..., :2] < points) & (points < others[..., 2:])).all(axis=-1).any()


@needs_graphviz
def test_a_files_positions_and_slices_of_time_place_the_nodes():
    model = example()
    for name, position in {"A": (60, 0), "B": (0, 0), "C": (30, -40)}.items():
        model.annotations[name].position = position
    (a, b, c) = map(boxes(fx.draw(model, posteriors=True))[0].get, range(3))
    assert b[2] < a[0]
    assert c[3] < a[1]
    assert "pos=" not in fx.draw(model, positions=False).dot
    tables = {("Rain", 0): [0.5, 0.5], ("Rain", 1): np.eye(2), ("Wet", 0): np.eye(2)}
    weather = fx.DynamicBayesianNetwork(tables, {("Rain", 1): [("Rain", 0)], ("Wet", 0): [("Rain", 0)]})
    rain, wet, next_rain, next_wet = map(boxes(fx.draw(weather))[0].get, range(4))
    assert (rain[1], wet[1]) == (next_rain[1], next_wet[1])
    assert max(rain[2], wet[2]) < min(next_rain[0], next_wet[0])


@pytest.mark.parametrize("seed", range(5))
def test_no_two_boxes_of_a_layout_overlap(seed):
    rng = np.random.default_rng(seed)
    sizes = dict(enumerate(map(tuple, rng.uniform(20, 200, (40, 2)))))
    arcs = sorted({tuple(sorted(rng.choice(40, 2, replace=False).tolist())) for _ in range(50)})
    points = dict(enumerate(map(tuple, rng.integers(0, 8, (40, 2)) * 30)))
    for places in _layout.layered(sizes, arcs, (900, 700), None), _placed.spread(points, sizes, (900, 700)):
        xy, wh = np.array([places.centres[v] for v in sizes]), np.array(list(sizes.values()))
        assert (abs(xy - xy[:, None]) < (wh + wh[:, None]) / 2).all(axis=-1).sum() == len(sizes)


@pytest.mark.parametrize("seed", range(3))
def test_arcs_go_round_boxes_that_a_file_placed(seed):
    rng = np.random.default_rng(seed)
    sizes = dict(enumerate(map(tuple, rng.uniform(40, 120, (15, 2)))))
    places = _placed.spread({v: (v % 5 * 90, v // 5 * 70) for v in sizes}, sizes, (900, 700))
    arcs = [(a, b) for a in sizes for b in range(a) if rng.random() < 0.3]
    _placed.route_round(places, sizes, arcs)
    xy, wh, t = np.array(list(places.centres.values())), np.array(list(sizes.values())), np.linspace(0, 1, 50)
    weights = np.array([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    for a, b in arcs:
        route = np.array(places.routes.get((a, b), xy[[a, a, b, b, b]]))
        points = np.lib.stride_tricks.sliding_window_view(route[:-1], 4, axis=0)[::3] @ weights
        is_behind = (abs(points.transpose(0, 2, 1).reshape(-1, 1, 2) - xy) < wh / 2).all(axis=-1).any(axis=0)
        assert set(np.flatnonzero(is_behind)) <= {a, b}
        assert (abs(route[[0, -1]] - xy[[a, b]]) <= wh[[a, b]] / 2 + 0.1).all()
    assert places.routes


@pytest.mark.parametrize("seed", range(5))
def test_no_other_layers_make_the_arcs_shorter(seed):
    rng = np.random.default_rng(seed)
    arcs = [(a, b) for b in range(6) for a in range(b) if rng.random() < 0.45]
    level = {v: k for k, layer in enumerate(_layout._ranks(range(6), arcs)) for v in layer}
    every = np.indices([6] * 6).reshape(6, -1)
    lengths = np.array([every[b] - every[a] for a, b in arcs])
    assert all(level[a] < level[b] for a, b in arcs)
    assert sum(level[b] - level[a] for a, b in arcs) == lengths.sum(axis=0)[(lengths > 0).all(axis=0)].min()


@needs_graphviz
def test_no_two_nodes_of_a_crowded_undirected_picture_overlap():
    names = [f"a long name for variable {k}" for k in range(60)]
    crowd = fx.MarkovNetwork({(names[k], names[(k + step) % 60]): np.eye(2) for k in range(60) for step in (1, 7, 18)})
    corners = np.array(list(boxes(fx.draw(crowd))[0].values()))
    assert ((corners[:, None, :2] < corners[:, 2:]) & (corners[:, :2] < corners[:, None, 2:])).all(axis=-1).sum() == 60


def test_a_part_strengths_rare_events_and_soft_evidence():
    tables = {"A": [1 - 7e-7, 7e-7], "B": [[0.5, 0.5], [0.4, 0.6]], "C": np.eye(2), "D": np.eye(2)}
    chain = fx.BayesianNetwork(tables, [("A", "B"), ("B", "C"), ("C", "D")])
    assert re.findall(r"v(\d) \[label", fx.draw(chain, around="A", depth=2).dot) == ["0", "1", "2"]
    assert re.findall(r"penwidth=([\d.]+)", fx.draw(chain, strength=True).dot) == ["0.5", "5.0", "5.0"]
    assert re.findall(r"penwidth=([\d.]+)", fx.draw(chain, strength={("C", "B"): 3}).dot) == ["0.5", "5.0", "0.5"]
    assert ">7e-7<" in fx.draw(chain, posteriors=True).dot
    soft = fx.draw(chain, likelihood={"D": [1, 3]}).dot
    assert soft.count("soft evidence") == 1
    assert "75.0%" in soft
    assert soft == fx.draw(fx.infer(chain, likelihood={"D": [1, 3]})).dot


def test_learnt_arcs_and_decisions_have_their_own_looks():
    learnt = fx.learn_structure(fx.sample(star(2), 200, seed=0))
    assert fx.draw(learnt).dot.count("dir=none") == len(learnt.edges) == 2
    diagram = fx.InfluenceDiagram(
        {"rain": [0.7, 0.3]},
        parents={"take": ["rain"], "comfort": ["rain", "take"]},
        decisions={"take": 2},
        utilities={"comfort": [[100, 80], [-50, 70]]},
    )
    dot = fx.draw(diagram).dot
    assert dict(re.findall(r"<(\w+)>, shape=(\w+)", dot)) == {"rain": "ellipse", "comfort": "diamond"}
    assert dot.count("dashed") == 1
    assert "expected utility 91" in fx.draw(diagram, posteriors=True).dot


@pytest.mark.parametrize(
    "option", [{"direction": "up"}, {"size": (0, 1)}, {"positions": True}, {"strength": {("A", "C"): -1}}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(fx.InvalidInput, match=next(iter(option))):
        fx.draw(example(), **option)


def test_curves_plot_the_traces():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    left, right = figure.subplots(1, 2)
    result = fx.infer(example(), {"C": "c0"}, method="mf")
    plot_convergence({"$\\nonsense$": result}, ax=left)
    plot_learning_curve([-9.0, -7.5], ax=right)
    figure.draw_without_rendering()
    assert left.get_yscale() == "log"
    assert left.lines[0].get_ydata().tolist() == result.residuals.tolist()
    assert right.lines[0].get_ydata().tolist() == [-9.0, -7.5]

"""Pictures and notebook tables show the right things, and names stay text."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

import factorix as fx
from factorix.cli import main
from factorix.pictures import _picture, plot_convergence, plot_learning_curve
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
        assert any(name in "".join(texts(page)) for name in MARKUP)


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

"""Influence diagrams in files."""

import json
import pickle
import warnings

import numpy as np
import pytest

import factorix as fx
from diagrams import Case, wildcatter

FORMATS = ["xdsl", "net", "oobn", "xmlbif", "dne", "factorix"]


def through(diagram, format):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fx.FileWarning)
        return fx.loads(fx.dumps(diagram, format), format)


def assert_same(first, second):
    assert set(first.names) == set(second.names)
    for key in first.names:
        facts = [(each.kind(key), each.parents(key), each.states(key)) for each in (first, second)]
        assert facts[0] == facts[1]
        if first.kind(key) == "chance":
            assert np.allclose(first.cpd(key).values, second.cpd(key).values, rtol=1e-12, atol=0)
        elif first.kind(key) == "utility":
            assert np.array_equal(*(each.utility(key).values * each.weights[key] for each in (first, second)))


def awkward():
    """Names that are no identifiers, and a noisy-OR, whose states GeNIe lists the other way round."""
    return fx.InfluenceDiagram(
        {"a b": [0.3, 0.7], 7: fx.NoisyOr({"a b": 0.8, "go <now>": 0.4}, leak=0.1)},
        {"utility": [7, "go <now>"], "go <now>": {"a b"}},
        decisions={"go <now>": [False, True]},
        utilities={"utility": [[1e-300, -2.5], [3e20, 4]], "total_utility": -1},
        weights={"total_utility": 3},
    )


@pytest.mark.parametrize("format", FORMATS)
def test_a_diagram_survives_each_format(format):
    for diagram in [wildcatter(), awkward(), *(Case(seed).diagram() for seed in range(6))]:
        diagram.annotations[diagram.utilities[0]].comment = "In pounds"
        again = through(diagram, format)
        assert_same(diagram, again)
        assert again.annotations[diagram.utilities[0]].comment == "In pounds"
        assert again.weights == diagram.weights or format not in ("xdsl", "factorix")
        assert_same(diagram, through(again, format))
        assert_same(diagram, pickle.loads(pickle.dumps(again)))


def test_a_save_says_what_it_cannot_hold():
    with pytest.warns(fx.FileWarning, match="weights"):
        fx.dumps(Case(0).diagram(), "net")
    for format in ("bif", "uai"):
        with pytest.raises(fx.InvalidInput, match="InfluenceDiagram"):
            fx.dumps(wildcatter(), format)


GENIE = """<smile><nodes><decision id="D"><state id="x"/><state id="y"/></decision>
<utility id="U"><parents>D</parents><utilities>1 2</utilities></utility>
<utility id="V"><utilities>10</utilities></utility>
{}</nodes></smile>"""
MAU = '<mau id="{}"><parents>{}</parents><weights>{}</weights></mau>'


@pytest.mark.parametrize(
    ("sums", "expected"),
    [
        ([("M", "U", "3")], [13, 16]),
        ([("M", "U V", "3 -1"), ("N", "M U", "2 1")], [-13, -6]),
        ([("M", "U D V", "1 2 3 4")], [21, 46]),
    ],
)
def test_a_utility_counts_only_through_the_sums_that_it_is_in(sums, expected):
    diagram = fx.loads(GENIE.format("".join(MAU.format(*each) for each in sums)), "xdsl")
    assert list(fx.decide(diagram).utilities("D").values()) == expected
    assert_same(diagram, through(diagram, "xdsl"))


@pytest.mark.parametrize(
    ("format", "text", "words"),
    [
        ("xdsl", GENIE.format(MAU.format("M", "U V", "1")), "line 4.*'M' needs 2 weights"),
        ("xdsl", GENIE.format(MAU.format("M", "N", "1") + MAU.format("N", "M", "1")), "includes itself"),
        ("xdsl", GENIE.format('<maux id="M"><parents>U</parents><expression>U*U</expression></maux>'), "expression"),
        ("xdsl", GENIE.format("").replace("1 2", "1 2 3"), "line 2.*needs 2 numbers"),
        ("xdsl", GENIE.format("").replace("1 2", "1 inf"), "finite"),
        ("net", "utility U {}", "'U' has no table"),
        ("net", "decision A {states=(a);} decision B {states=(a);} potential (A|B) {} potential (B|A) {}", "cycle"),
    ],
)
def test_a_broken_diagram_is_refused_with_its_place(format, text, words):
    with pytest.raises(fx.FormatError, match=words):
        fx.loads(text, format)


@pytest.mark.filterwarnings("ignore:.*looks like probabilities")
def test_every_field_diagram_gives_its_expected_utility_before_and_after_each_trip(shared):
    entries = json.loads((shared / "reference/field.json").read_text(encoding="utf-8"))["files"]
    entries = [entry for entry in entries if entry["meu"] is not None]
    assert len(entries) >= 8
    for entry in entries:
        diagram = fx.load(shared / "field" / entry["file"])
        for each in [diagram, *(through(diagram, format) for format in FORMATS)]:
            for order in (None, entry["decision_order"]):
                plan = fx.decide(each, order=order)
                assert plan.optimal
                assert plan.expected_utility == pytest.approx(entry["meu"], abs=entry["tolerance"]), entry["file"]


def test_the_public_diagrams_survive_every_format(shared):
    paths = [*(shared / "data").rglob("decision-*"), shared / "field/genie-vehicle-unrolled.xdsl"]
    values = {}
    for path in paths:
        values[path.name] = fx.decide(diagram := fx.load(path)).expected_utility
        for format in FORMATS:
            assert_same(diagram, through(diagram, format))
    assert values["decision-oil-wildcatter.xml"] == pytest.approx(22.5)

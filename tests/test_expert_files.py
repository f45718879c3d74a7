"""Files as experts have them load with the right answers, and go back with all that was in them."""

import copy
import json
import pickle
import warnings

import numpy as np
import pytest

import factorix as fx
from factorix.formats import dumps, loads
from factorix.models.dynamic import ByPosition
from networks import JOINT, ROWS, assert_same, example, joint, random_network

pytestmark = pytest.mark.filterwarnings("error::factorix.errors.FileWarning")
NAMED = ["bif", "xmlbif", "net", "oobn", "xdsl", "dne"]


def through(model, format):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fx.FileWarning)
        data = dumps(model, format)
    return loads(data, format)


NETICA = f"""// ~->[DNET-1]->~
bnet demo {{
comment = "One; \\"two\\"\\n\\
	three";
visual V2 {{ nodefont = font {{shape= "Arial"; size= 9;}}; NodeSet Hot {{Color = 0x00FF8000;}}; }};
node C {{ kind = NATURE; discrete = TRUE; states = (c0, c1); statetitles = ("First", "Second");
  inputs = (X, Y); parents = (A, B); probs = // A; B
  ({ROWS.replace(" ", ", ")}); numcases = 7; equation = "P(C | X, Y) = f"; title = "The child";
  evidence = c1; belief = (0, 1); user U1 {{ rule = "kept"; }};
  visual V2 {{ center = (10, 20); link 1 {{ path = ((1, 2), (3, 4)); }}; }}; }};
node K {{ kind = CONSTANT; discrete = FALSE; parents = (); title = "A caption"; }};
node A {{ states = (a0, a1); parents = (); probs = (0.25, 0.75); }};
node B {{ states = (b0, b1, b2); /* a root */ probs = ((0.2, 0.3, 0.5)); }};
NodeSet Hot {{Nodes = (A);}};
}};"""

GENIE = f"""<?xml version="1.0" encoding="UTF-8"?>
<smile version="1.0" id="Demo" numsamples="77"><properties><property id="by">me</property></properties><nodes>
<cpt id="A" diagtype="target"><state id="a0" fault="true"/><state id="a1"/><probabilities>.25 .75</probabilities></cpt>
<cpt id="B"><state id="b0"/><state id="b1"/><state id="b2"/><probabilities>0.2 0.3 0.5</probabilities></cpt>
<cpt id="C"><state id="c0"/><state id="c1"/><parents>A B</parents><probabilities>{ROWS}</probabilities>
<property id="unit">kg</property></cpt></nodes>
<extensions><genie version="1.0" app="GeNIe" name="A demo"><comment>One\\ntwo &amp; three</comment>
<node id="A"><name>A</name><interior color="ff8000"/><position>1 2 31 42</position></node>
<submodel id="Outer"><name>Out</name><position>5 5 50 50</position><submodel id="Inner"><name>In</name>
<node id="C"><name>The child</name><font color="000000" name="Courier" size="9"/><position>0 0 20 40</position>
<comment><![CDATA[a <b>]]></comment><barchart active="true"/></node></submodel>
<textbox><caption>A caption</caption></textbox></submodel>
<arccomment parent="A" child="C">Strong</arccomment></genie></extensions></smile>"""

HUGIN = f"""class Demo {{ inputs = (A); outputs = (); HR_Desc = "One\\ntwo";
node A {{ states = ("a0" "a1"); HR_Group = "3"; }} node B {{ states = ("b0" "b1" "b2"); }}
node C {{ label = "The child"; position = (10 20); states = ("c0" "c1"); HR_State_0 = "kept"; }}
potential (A) {{ data = (1 3); }} potential (B) {{ data = (2 3 5); }}
potential (C | A B) {{ model_nodes = (); model_data = (Distribution (1, 9)); data = ({ROWS}); }} }}"""

EXPERTS = {
    "dne": (NETICA, ["A caption", 'rule = "kept"', "NodeSet Hot {Nodes", "evidence = c1", '"Second"', "size= 9"]),
    "xdsl": (GENIE, ['fault="true"', 'id="unit"', "Courier", "<barchart", "A caption", '"77"', ">me<", "1 2 31 42"]),
    "oobn": (HUGIN, ["class Demo", "inputs = (A)", 'HR_Group = "3"', 'HR_State_0 = "kept"']),
}


@pytest.mark.parametrize("format", EXPERTS)
def test_a_colleagues_model_is_refitted_and_goes_back_whole(format):
    text, marks = EXPERTS[format]
    for variant in (text, "\ufeff" + text.replace("\n", "\r\n")):
        model = loads(variant.encode(), format)
        np.testing.assert_allclose(joint(model, ["A", "B", "C"]), JOINT)
        assert model.annotations["C"].title == model.annotations["C"]["title"] == "The child"
        assert model.annotations.model.comment.startswith("One")
    unchanged = dumps(model, format)
    assert dumps(loads(unchanged, format), format) == unchanged
    rows = {"A": ["a0", "a1"], "B": ["b0", "b2"], "C": ["c1", "c1"]}
    for changed in (fx.fit(model, rows, prior=1).model, model.do({"C": "c0"}), pickle.loads(pickle.dumps(model))):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*tables that have changed")
            saved = dumps(changed, format)
        assert [mark for mark in marks if mark not in saved] == []
        again = loads(saved, format)
        assert_same(again, changed)
        assert again.annotations["C"].position == model.annotations["C"].position
        assert again.annotations.model.comment == model.annotations.model.comment


def test_what_was_said_of_a_table_or_an_arc_goes_when_that_changes():
    for format, about_table, about_arcs in [
        ("dne", ["numcases"], ["equation", "inputs", "link 1"]),
        ("oobn", ["model_data"], []),
        ("xdsl", [], ["arccomment"]),
    ]:
        model = loads(EXPERTS[format][0], format)
        assert all(mark in dumps(model, format) for mark in about_table + about_arcs)
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            cut = dumps(model.do({"C": "c0"}), format)
            model.cpd("C").values[0, 0] = [0.5, 0.5]
            written = dumps(model, format)
        assert len(heard) == 2 * len(about_table)
        assert [mark for mark in about_table + about_arcs if mark in cut] == []
        assert [mark for mark in about_table + about_arcs if mark in written] == about_arcs


def test_layout_is_read_as_the_file_had_it():
    notes = loads(GENIE, "xdsl").annotations
    assert (notes["A"].position, notes["A"].colour, notes["C"].comment) == ((1, 2, 31, 42), "#ff8000", "a <b>")
    assert (notes["C"].submodel, notes.submodels["Inner"].submodel, notes.submodels["Outer"].title) == (
        "Inner",
        "Outer",
        "Out",
    )
    assert (notes.model.title, notes.model.comment) == ("A demo", "One\ntwo & three")
    again = through(loads(GENIE, "xdsl"), "xdsl").annotations
    assert (again["C"].submodel, again.submodels["Inner"].submodel) == ("Inner", "Outer")
    notes = loads(NETICA, "dne").annotations
    assert (notes["A"].colour, notes["C"].position, notes["C"].state_titles) == (
        "#ff8000",
        (10, 20),
        ["First", "Second"],
    )
    assert notes.model.comment == 'One; "two"\nthree'


@pytest.mark.parametrize("format", NAMED)
def test_any_text_in_an_annotation_stays_text(format):
    model, text = example(), 'a "b"; }; </x> & 100%3B \\ // é油\n/* = */ end'
    model.annotations["B"] = fx.Annotation(text, text, (3, 4))
    model.annotations.model.title = model.annotations.model.comment = text
    again = loads(dumps(model, format), format)
    assert_same(again, model)
    note, whole = again.annotations["B"], again.annotations.model
    assert [note.title, note.comment, whole.title, whole.comment] == [text] * 4
    assert np.reshape(note.position, (-1, 2)).mean(axis=0).tolist() == [3, 4]


def test_a_copy_has_annotations_of_its_own():
    model = loads(GENIE, "xdsl")
    for twin in (model.copy(), copy.deepcopy(model), model.do({"A": "a0"})):
        twin.annotations["C"].title = "changed"
        assert model.annotations["C"].title == "The child"
    with pytest.raises(fx.UnknownName):
        model.annotations["D"]
    model.annotations["A"].colour = '"><b'
    with pytest.raises(fx.InvalidInput, match="annotation of 'A', a colour"):
        dumps(model, "xdsl")


def test_comments_in_another_encoding_go_back_as_they_came(tmp_path):
    path = tmp_path / "model.net"
    path.write_bytes(HUGIN.replace("The child", "bébé").encode("latin-1"))
    assert fx.load(path, encoding="latin-1").annotations["C"].title == "bébé"
    fx.save(fx.load(path), path)
    assert "bébé".encode("latin-1") in path.read_bytes()


SCALED = {
    "net": "node N {{ states = ({labels}); subtype = {subtype}; state_values = ({values}); }} potential (N) {{}}",
    "dne": "bnet n {{ node N {{ discrete = {discrete}; {states} levels = ({values}); probs = (.2, .3, .5); }}; }};",
    "xdsl": '<smile><nodes><cpt id="N">{ids}<intervals>{values}</intervals>'
    "<probabilities>.2 .3 .5</probabilities></cpt></nodes></smile>",
}


def scaled(format, values, names):
    intervals = len(values.split()) == 4
    return SCALED[format].format(
        values=values,
        labels=" ".join(f'"{name}"' for name in names or [""] * 3),
        subtype="interval" if intervals else "number",
        discrete="FALSE" if intervals else "TRUE",
        states=f"states = ({', '.join(names)});" if names else "",
        ids="".join(f'<state id="{name}"/>' for name in names or [""] * 3),
    )


@pytest.mark.parametrize("names", [None, ["low", "mid", "high"]])
@pytest.mark.parametrize(
    ("format", "values", "found"),
    [
        *[(format, "0 10 60 90", {0: 0, 2: 0, 10: 1, 59.5: 1, 90: 2}) for format in SCALED],
        *[(format, "1 2 3.5", {1: 0, 2: 1, 3.5: 2}) for format in ("net", "dne")],
        ("net", "-infinity 0 0 infinity", {-1: 0, 0: 1, 1: 2}),
        ("dne", "INFINITY 1e5 1e-4 0", {1e9: 0, 2: 1, 0: 2}),
        ("dne", "1 0 -1", {1: 0, 0: 1, -1: 2}),
    ],
)
def test_numbered_and_interval_nodes_take_numbers_after_any_trip(format, values, found, names):
    first = loads(scaled(format, values, names), format)
    for model in [first, *(through(first, other) for other in [*NAMED, "factorix"])]:
        assert model.states("N") == (names or first.states("N"))
        assert {x: fx.infer(model, {"N": x}).marginal("N").values.argmax() for x in found} == found
        if "inf" not in values.lower():
            with pytest.raises(fx.UnknownName):
                fx.infer(model, {"N": 91})


def test_our_bins_reach_other_programs_as_intervals():
    model = fx.fit([("age", "ill")], {"age": [40, 55, 70], "ill": [0, 1, 1]}, bins={"age": [51, 59.5]}).model
    for format, mark in [
        ("xdsl", "<intervals>-inf 51 59.5 inf</intervals>"),
        ("xdsl", '<state id="from_51_to_59_5" />'),
        ("net", "state_values = (-1e+300 51 59.5 1e+300)"),
        ("dne", "levels = (-INFINITY, 51, 59.5, INFINITY)"),
    ]:
        assert mark in dumps(model, format)
        assert_same(through(model, format), model)


@pytest.mark.parametrize("format", NAMED)
@pytest.mark.parametrize(
    ("names", "states"), [([2, 0, 1], [3, 1]), ([1.5, "a", True], [False, True]), (["7", 8, "x"], [1, "2", 0.5])]
)
def test_numbers_as_names_and_states_come_back_as_numbers(format, names, states):
    model = random_network(1, names, states)
    again = loads(dumps(model, format), format)
    assert_same(again, model)
    assert {repr((key, again.states(key))) for key in again.names} == {repr((key, states)) for key in names}


def noisy(seed, highest_first):
    """Noisy-MAX nodes as parents of one another and of a table, with each parent off in a random state."""
    rng, states = np.random.default_rng(seed), {"A": ["p", "q", "r"], "B": [5, 7], "N": ["x", "y", "z"], "M": 2}

    def node(sizes, width):
        blocks = [rng.dirichlet(np.ones(width), size) for size in sizes]
        for block in blocks:
            block[rng.integers(len(block))] = np.eye(width)[-1 if highest_first else 0]
        *parents, child = (fx.Var(label, size) for label, size in enumerate([*sizes, width]))
        return ByPosition(
            fx.Factor.noisy_max(parents, child, blocks, rng.dirichlet(np.ones(width)), highest_first=highest_first)
        )

    tables = {"A": [0.2, 0.3, 0.5], "B": [0.4, 0.6], "N": node([2, 3], 3), "M": node([3, 3], 2)}
    tables["T"] = rng.dirichlet([1, 1], (2, 3))
    return fx.BayesianNetwork(tables, {"N": ["B", "A"], "M": ["N", "A"], "T": ["M", "N"]}, states)


@pytest.mark.parametrize("highest_first", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_noisy_max_keeps_its_form_in_genie_and_means_the_same_there(seed, highest_first):
    model = noisy(seed, highest_first)
    text = dumps(model, "xdsl")
    again = loads(text, "xdsl")
    assert_same(again, model)
    assert again.cpd("N").parameters.tolist() == model.cpd("N").parameters.tolist()
    as_genie_sees_it = loads(text.replace("factorix_mirrored", "other"), "xdsl")
    assert as_genie_sees_it.cpd("N").highest_first
    for state in model.states("N"):
        found, right = (fx.infer(each, {"N": state, "T": 1}).log_z for each in (as_genie_sees_it, model))
        assert found == pytest.approx(right)
    with pytest.warns(fx.FileWarning, match="form of structured factors.*factorix"):
        assert_same(loads(dumps(model, "dne"), "dne"), model)


def test_a_noisy_or_of_sixty_parents_goes_to_genie_but_not_into_a_table():
    causes = {f"p{i}": [0.9, 0.1] for i in range(60)}
    model = fx.BayesianNetwork(causes | {"c": fx.NoisyOr(dict.fromkeys(causes, 0.5), 0.01)})
    assert fx.infer(loads(dumps(model, "xdsl"), "xdsl")).marginal("c")[0] == pytest.approx(0.99 * 0.95**60)
    with pytest.raises(fx.TooLarge, match=r"\.factorix keeps its form"):
        dumps(model, "net")


@pytest.mark.parametrize(("format", "mark"), [("xdsl", "<deterministic"), ("dne", "functable")])
def test_a_deterministic_node_keeps_its_form_while_it_is_one(format, mark):
    tables = {"A": [0.3, 0.7], "B": [0.2, 0.3, 0.5], "Sum": fx.Deterministic(lambda a, b: 2 * a + b)}
    model = loads(dumps(fx.BayesianNetwork(tables, {"Sum": ["A", "B"]}), format), format)
    assert model.cpd("Sum").values.argmax(axis=2).tolist() == [[0, 1, 2], [2, 3, 4]]
    assert dumps(model, format).count(mark) == 1
    assert mark not in dumps(fx.fit(model, {"A": [0], "B": [0], "Sum": [0]}, prior=1).model, format)


def test_netica_functions_give_states_by_name_number_or_value():
    head = "bnet n { node A { numstates = 3; probs = (.2, .3, .5); }; node F { parents = (A); "
    for body in [
        "states = (x, y); functable = (y, #0, y);",
        "states = (x, y); probs = (#1, x, y);",
        "discrete = FALSE; levels = (0, 5, 9); functable = (5, 4.5, 9);",
        "levels = (7, -1); functable = ((-1, 7, -1));",
    ]:
        assert fx.infer(loads(head + body + "}; };", "dne")).marginal("F").values == pytest.approx([0.3, 0.7])


PLATE = """<smile><nodes>
<cpt id="S"><state id="s"/><state id="t"/><probabilities>.4 .6</probabilities></cpt>
<cpt id="X" dynamic="plate"><state id="a"/><state id="b"/><parents>S</parents>
<probabilities>.1 .9 .8 .2</probabilities></cpt>
<noisymax id="Y" dynamic="plate"><state id="on"/><state id="off"/><parents>X</parents>
<parameters>.7 .3 0 1 .1 .9</parameters></noisymax></nodes><dynamic numslices="7">
<cpt id="X" order="1"><parents>Y</parents><probabilities>.1 .9 .2 .8 .3 .7 .6 .4</probabilities></cpt>
</dynamic></smile>"""


def test_a_plate_is_a_dynamic_network_and_saves_back():
    model = loads(PLATE, "xdsl")
    assert (model.static, model.names, model.cpd(("Y", 1)).kind) == (["S"], ["X", "Y"], "noisy_max")
    assert fx.infer(model.unroll(3), {"S": "t", ("Y", 1): "on"}).marginal(("X", 2))["a"] == pytest.approx(0.3)
    text = dumps(model, "xdsl")
    assert 'numslices="7"' in text
    assert text.count('order="1"') == 1
    assert_same(loads(text, "xdsl").unroll(3), model.unroll(3))
    with pytest.raises(fx.InvalidInput, match="DynamicBayesianNetwork.*factorix"):
        dumps(model, "bif")


@pytest.mark.parametrize("seed", range(4))
def test_any_dynamic_network_means_the_same_as_a_plate(seed):
    rng = np.random.default_rng(seed)
    parents = {"S": [], ("X", 0): ["S"], ("Y", 0): [("X", 0)], ("X", 1): [("Y", 0), ("X", 0)]}
    parents["Y", 1] = [[("X", 1)], ["S"], [("Y", 0), ("X", 1), "S"], []][seed]
    cpds = {key: rng.dirichlet([1, 1], [2] * len(given)) for key, given in parents.items()}
    if seed == 2:
        cpds["Y", 1] = fx.NoisyOr([0.3, 0.6, 0.9], 0.1)
    model = fx.DynamicBayesianNetwork(cpds, parents, {"X": [3, 1], "Y": ["no way", "yes"]})
    assert_same(through(model, "xdsl").unroll(3), model.unroll(3))


def test_pyagrum_files_are_read_in_its_own_order_and_ours_in_other_libraries(tmp_path):
    gum = pytest.importorskip("pyagrum")
    theirs = gum.fastBN("T[0,10,20,50]->K<-R[2,5]")
    right = theirs.cpt("K")[{"T": 1, "R": 2}]
    for suffix in ("xdsl", "net", "bifxml"):
        gum.saveBN(theirs, str(tmp_path / f"theirs.{suffix}"))
        model = fx.load(tmp_path / f"theirs.{suffix}")
        assert fx.infer(model, {"T": 12.5, "R": 4}).marginal("K").values == pytest.approx(right, abs=1e-5)
    ours = fx.fit([("age", "ill")], {"age": [40, 55, 70], "ill": [0, 1, 1]}, bins={"age": [51, 59]}).model
    ours.annotations["ill"] = fx.Annotation("Is ill; or not = 1", "Two\nlines", (3, 4))
    for suffix in ("xdsl", "bifxml", "net"):
        fx.save(ours, tmp_path / f"ours.{suffix}")
        theirs = gum.loadBN(str(tmp_path / f"ours.{suffix}"))
        assert theirs.cpt(1).toarray()[0].tolist() == [1, 0]


TWO = 'node A {{ states = ("a" "b"); }} node B {{ states = ("c" "d"); }} node C {{ states = ("e" "f"); }}\n'
TWO += "potential (A) {{ data = ({}); }} potential (B | A) {{ data = (1 0 0 1); }}\n"
TWO += "potential (C | A B) {{ data = ({}); }}"


def test_a_row_of_zeros_loads_only_where_it_cannot_be_reached():
    model = loads(TWO.format("1 1", "1 3 0 0 0 0 1 1"), "net")
    assert fx.infer(model).marginal("C").values == pytest.approx([0.375, 0.625])
    reached = TWO.format("1 1e-300", "1 3 0 0 0 0 0 0")
    with pytest.raises(fx.FormatError, match=r"line 3: the row of 'C' for \(A=b, B=d\) sums to 0.*allow_incomplete"):
        loads(reached, "net")
    assert loads(reached, "net", allow_incomplete=True).cpd("C").values[1, 1].tolist() == [0.5, 0.5]


def test_a_file_with_arcs_and_no_numbers_can_be_fitted(tmp_path):
    path = tmp_path / "arcs.dne"
    path.write_text("bnet n { node A { states = (a, b); }; node B { states = (c, d); parents = (A); }; };")
    with pytest.raises(fx.FormatError, match="'A' has no table.*fit"):
        fx.load(path)
    fitted = fx.fit(path, {"A": ["a", "a", "b"], "B": ["c", "d", "d"]}).model
    assert fitted.cpd("B").values.tolist() == [[0.5, 0.5], [0, 1]]


def test_rows_that_look_like_probabilities_with_a_slip_are_reported():
    with pytest.warns(fx.FileWarning, match=r"line 2: the row of 'A' sums to 0.28.*1 more"):
        loads(TWO.format("0.2 0.08", ".9 .9 1 1 30 .5 1 0"), "net")
    rounded = loads(TWO.format("1.0000001 -1.2E-7", "1 1 1 1 1 1 1 1"), "net")
    assert rounded.cpd("A").values.tolist() == [1, 0]


def test_every_reader_parses_decisions_and_utilities():
    states = '<state id="a"/><state id="b"/>'
    outcomes = "<OUTCOME>a</OUTCOME><OUTCOME>b</OUTCOME>"
    for format, draft, text in [
        (
            "net",
            fx._core.hugin_draft,
            "decision D { states = (a b); } utility U {} potential (U | D) { data = (-5 2); }",
        ),
        (
            "dne",
            fx._core.netica_draft,
            "bnet n { node D { kind = DECISION; states = (a, b); functable = (a); };"
            "node U { kind = UTILITY; discrete = FALSE; parents = (D); functable = (-5, 2); }; };",
        ),
        (
            "xdsl",
            fx._core.xdsl_draft,
            f'<smile><nodes><decision id="D">{states}</decision>'
            '<utility id="U"><parents>D</parents><utilities>-5 2</utilities></utility></nodes></smile>',
        ),
        (
            "xml",
            fx._core.xmlbif_draft,
            f'<BIF><NETWORK><VARIABLE TYPE="decision"><NAME>D</NAME>{outcomes}</VARIABLE>'
            '<VARIABLE TYPE="utility"><NAME>U</NAME><OUTCOME>0</OUTCOME></VARIABLE>'
            "<DEFINITION><FOR>U</FOR><GIVEN>D</GIVEN><TABLE>-5 2</TABLE></DEFINITION></NETWORK></BIF>",
        ),
    ]:
        decision, utility = map(draft(text.encode(), "").node, (0, 1))
        assert (decision.kind, decision.states) == ("decision", ["a", "b"])
        assert (utility.kind, utility.parents, utility.table.tolist()) == ("utility", [0], [-5, 2])
        assert fx.decide(loads(text, format)).utilities("D") == {"a": -5, "b": 2}


def test_the_levels_of_r_are_states():
    text = "variable A { type discrete [2] { [0_5], _5_ Inf] }; } probability (A) { table .3, .7; }"
    text += "variable B { type discrete[2] { n, y }; } probability (B | A) { (_5_ Inf]) .4, .6; ([0_5]) .8, .2; }"
    assert fx.infer(loads(text, "bif")).marginal("B")["y"] == pytest.approx(0.48)


def test_a_save_says_what_it_lost():
    sparse = fx.FactorGraph([fx.Factor([fx.Var(1, 2), fx.Var(5, 2)], [[1, 2], [3, 4]])])
    for model, format, words in [
        (sparse, "uai", "the labels"),
        (example(), "fg", "names of the variables; the names of the states; the arcs"),
        (loads(GENIE, "xdsl"), "net", "colours; submodels; what only GeNIe reads"),
        (random_network(0, [("a", 1), "b"]), "bif", "neither text nor numbers"),
    ]:
        with pytest.warns(fx.FileWarning, match=rf"{words}.*\.factorix"):
            dumps(model, format)
    assert loads(dumps(sparse, "fg"), "fg").vars == sparse.vars


@pytest.mark.parametrize("format", ["uai", "fg"])
def test_energies_beyond_the_range_of_floats_are_refused(format):
    with pytest.raises(fx.InvalidInput, match="factorix"):
        dumps(fx.MarkovNetwork.from_energies({("A", "B"): [[0, 5000], [2500, 0]]}), format)
    model = fx.MarkovNetwork.from_energies({"A": [1000, 1001]})
    assert fx.infer(through(model, format)).log_z == pytest.approx(np.logaddexp(-1000, -1001))


def test_every_field_file_gives_its_answers_before_and_after_each_trip(shared):
    entries = json.loads((shared / "reference/field.json").read_text(encoding="utf-8"))["files"]
    assert sum(bool(entry["marginals"]) for entry in entries) >= 17
    for entry in entries:
        path = shared / "field" / entry["file"]
        if entry["meu"] is not None or entry["file"] == "genie-vehicle-unrolled.xdsl":
            continue  # test_diagram_files.py has these
        if not entry["marginals"]:
            with pytest.raises(fx.FormatError, match=r"line \d+: .*'\w+'.*(utilit|DISCONNECTED|sums to 0|missing)"):
                fx.load(path)
            continue
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*looks like probabilities")
            first = fx.load(path)
        for model in (
            first,
            loads(dumps(first, "factorix"), "factorix"),
            loads(dumps(first, entry["format"]), entry["format"]),
        ):
            for key, note in first.annotations.items():
                assert {**model.annotations[key].given(), **note.given(), "extras": 0} == model.annotations[
                    key
                ].given() | {"extras": 0}
            model = model.unroll(10) if entry["kind"] == "temporal" else model
            findings = {key: model.states(key)[s] for key, s in (entry["findings"] or {}).items()}
            for evidence, answers in [({}, entry["marginals"]), (findings, entry["posteriors"] or {})]:
                keys = [(key.split("@")[0], int(key.split("@")[1])) if "@" in key else key for key in answers]
                result = fx.infer(model, evidence, query=keys)
                for key, right in zip(keys, answers.values()):
                    assert result.marginal(key).values == pytest.approx(right, abs=entry["tolerance"]), (path, key)

"""Each format means what its description says, and reads back what it writes."""

import gzip
import os
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorix as fx
from factorix.formats import dumps, load_evidence_cases, loads, save_evidence
from networks import BIF, BIF_HEAD, JOINT, PLANES, ROWS, assert_same, example, joint, random_network

pytestmark = pytest.mark.filterwarnings("ignore:.*does not keep")
NAMED = ["bif", "xmlbif", "net", "xdsl", "dne"]
STATES = {"A": ["a0", "a1"], "B": ["b0", "b1", "b2"], "C": ["c0", "c1"]}


def xmlbif(opening, state, table, body):
    variables = "".join(
        f"<VARIABLE><NAME> {name} </NAME>{''.join(f'<{state}>{s}</{state}>' for s in states)}</VARIABLE>\n"
        for name, states in STATES.items()
    )
    tables = [("A", "<TABLE>0.25 0.75</TABLE>"), ("B", "<TABLE>0.2 <!-- b1 --> 0.3 0.5</TABLE>")]
    tables.append(("C", f"<GIVEN>A</GIVEN><GIVEN>B</GIVEN>{body}"))
    definitions = "".join(f"<{table}><FOR>{name}</FOR>{rest}</{table}>\n" for name, rest in tables)
    return f"{opening}<NETWORK>\n{variables}{definitions}</NETWORK></BIF>"


def xdsl(tag, body):
    return f"""<smile version="1.0"><nodes>
<cpt id="A"><state id="a0"/><state id="a1"/><probabilities>0.25 0.75</probabilities></cpt>
<cpt id="B"><state id="b0"/><state id="b1"/><state id="b2"/><probabilities>0.2 0.3 0.5</probabilities></cpt>
<{tag} id="C"><state id="c0"/><state id="c1"/><parents>A B</parents>{body}</{tag}>
</nodes><extensions><genie><node id="Z"/></genie></extensions></smile>"""


ROWS_BY_NAME = "(a1, b2) .6, .4; (a0 b0) 1e-1 9E-1; (a1, b0) 0.4, 0.6; (a0, b1) 0.2, 0.8; (a0, b2) 0.3, 0.7;"
ENTRIES = "".join(
    f"<ENTRY><VALUE>{a}</VALUE><VALUE>{b}</VALUE><TABLE>{p} {1 - p}</TABLE></ENTRY>"
    for a, b, p in [("a1", "b2", 0.6), ("a0", "b0", 0.1), ("a1", "b0", 0.4), ("a0", "b1", 0.2), ("a0", "b2", 0.3)]
)
SPELLINGS = [
    ("bif", BIF),
    ("bif", BIF_HEAD + f"probability ( C | A, B ) {{ {ROWS_BY_NAME} default 0.5 0.5; }}"),
    ("bif", BIF_HEAD + f"probability(C A B){{{ROWS_BY_NAME} table {'0.5 ' * 12};}}"),
    ("bif", f'Some "free text, on a variable or two.\nprobability ("C" "A" "B") {{ table {PLANES}; }}\n' + BIF_HEAD),
    (
        "bif",
        BIF.replace("demo {", 'my demo { property "a;b // c"; property url = http://x/y;').replace(
            " 0.3,", "/**/0.3//\n"
        ),
    ),
    ("xmlbif", xmlbif('<BIF VERSION="0.3" xmlns="urn:x">', "OUTCOME", "DEFINITION", f"<TABLE>{ROWS}</TABLE>")),
    ("xmlbif", xmlbif('\n<?XML VERSION="1.0"?><BIF>', "VALUE", "PROBABILITY", f"<TABLE>{PLANES}</TABLE>")),
    ("bif", xmlbif("<BIF>", "VALUE", "PROBABILITY", f"<DEFAULT><TABLE>.5 .5</TABLE></DEFAULT>{ENTRIES}")),
    ("xdsl", xdsl("cpt", f"<probabilities>{ROWS}</probabilities>")),
    (
        "net",
        """net { HR_Desc = "50% ; }"; nested = ((1 2) (3)); }
        node A { states = ("a0" "a1"); } discrete node B { states = (b0 b1 b2); } node C{states=("c0" "c1");}
        potential (A |) { data = (1 3); } % weights
        potential (B) { data = (0.2 0.3 0.5); experience = 7; }
        potential (C | A B) { data = (((0.1 0.9) (0.2 0.8) (0.3 0.7)) ((0.4 0.6) (0.5 0.5) (0.6 0.4))); }""",
    ),
    ("uai", f"c a comment\nBAYES 3 2 3 2 3 1 0 1 1 3 0 1 2 # another\n2 .25 .75 3 0.2 0.3 0.5 12 {ROWS}"),
    (
        "fg",
        "# top\n3\n\n1\n0\n2\n2\n1 0.75\n0 0.25\n# between\n1\n1\n3\n3\n0 0.2\n1 0.3\n2 0.5\n\n3\n2 1 0\n2 3 2\n12\n"
        + "".join(f"{k} {p}\n" for k, p in enumerate(ROWS.split())),
    ),
]


@pytest.mark.parametrize(("format", "text"), SPELLINGS, ids=range(len(SPELLINGS)))
def test_every_spelling_of_the_example_reads_the_same_however_it_is_saved(format, text):
    for variant in (text, "\ufeff" + text.replace("\n", "\r\n"), text.replace("\n", "\r") + "\n\n"):
        model = loads(variant.encode(), format)
        np.testing.assert_allclose(joint(model), JOINT, rtol=1e-14)
        assert isinstance(model, fx.BayesianNetwork) == (format in NAMED)
        if format in NAMED:
            assert {name: model.states(name) for name in model.names} == STATES


def test_fg_has_sparse_labels_unlisted_zeros_and_constants():
    model = loads("2\n2\n5 2\n3 2\n3\n0 1.5\n2 4\n4 0.25\n\n0\n\n\n1\n0 7", "fg")
    assert model.factors[0].flat.tolist() == [1.5, 0, 0, 0.25, 4, 0]
    assert loads(dumps(model, "fg"), "fg").vars == (fx.Var(2, 2), fx.Var(5, 3))
    assert fx.infer(model).log_z == pytest.approx(np.log(7 * 5.75))


def test_an_unsorted_uai_scope_survives_every_format():
    model = loads("BAYES 2 3 2 2 1 1 2 1 0 2 0.25 0.75 6 0.1 0.2 0.7 0.5 0.3 0.2", "uai")
    for format in ["uai", "fg", *NAMED]:
        copy = loads(dumps(model, format), format)
        assert fx.infer(copy).marginal(0).values == pytest.approx([0.4, 0.275, 0.325])


def test_genie_deterministic_and_noisy_max_nodes_mean_what_is_described():
    table = loads(xdsl("deterministic", "<resultingstates>c0 c0 c1 c1 c1 c0</resultingstates>"), "xdsl").factors[2]
    assert table.values[..., 1].tolist() == [[0, 0, 1], [1, 1, 0]]
    body = "<strengths>0 1 2 0 1</strengths><parameters>.8 .2 0 1 .6 .4 .3 .7 0 1 .1 .9</parameters>"
    table = loads(xdsl("noisymax", body), "xdsl").factors[2]
    np.testing.assert_allclose(table.values[..., 1], 0.9 * np.outer([0.2, 1], [0.7, 1, 0.4]))


def test_hugin_states_fall_back_on_positions_and_a_potential_without_data_is_uniform():
    model = loads('net {} node A { states = ("" "" ""); } potential (A) {}', "net")
    assert model.states("A") == ["0", "1", "2"]
    assert model.factors[0].values == pytest.approx([1 / 3] * 3)


def test_names_that_other_writers_leave_unquoted_are_read():
    assert loads("node A { states = (<7.5 >=7.5 ); } potential (A) {}", "net").states("A") == ["<7.5", ">=7.5"]
    model = loads(re.sub(r"\bA\b", "wind speed", BIF).replace("a0", "very low"), "bif")
    assert model.states("wind speed") == ["very low", "a1"]


@pytest.mark.parametrize("format", ["uai", "fg", *NAMED])
@pytest.mark.parametrize("seed", range(5))
def test_a_network_reads_back_with_every_digit(format, seed):
    model = random_network(seed)
    copy = loads(dumps(model, format), format)
    order = model.names if format in NAMED else None
    assert sorted(map(sorted, (f.flat.tolist() for f in copy.factors))) == sorted(sorted(f.flat) for f in model.factors)
    np.testing.assert_allclose(joint(copy, order), joint(model), rtol=1e-14)


@pytest.mark.parametrize("format", ["uai", "fg"])
def test_structured_shared_and_absent_factors_are_written_out(format):
    a, b, c, lone = (fx.Var(label, 3) for label in (9, 4, 6, 20))
    table = fx.Factor([a, b], np.arange(9).reshape(3, 3) * 1e-300)
    model = fx.FactorGraph(
        [table, table.shared_with([b, c]) * 1e300, fx.Factor.potts([c, a], 2), fx.Factor([], 3)], [lone]
    )
    np.testing.assert_allclose(joint(loads(dumps(model, format), format)), joint(model), rtol=1e-14)


def test_numbers_are_rounded_correctly():
    rng = np.random.default_rng(0)
    values = rng.random(3000) * 10.0 ** rng.integers(-4, 17, 3000)
    numbers = [f"{x:.{k % 19}{'ffe'[k % 3]}}" for k, x in enumerate(values)] + ["1.", "+2", "5e-324", "007"]
    model = loads(f"MARKOV 1 {len(numbers)} 1 1 0 {len(numbers)} {' '.join(numbers)}", "uai")
    assert model.factors[0].flat.tolist() == [float(number) for number in numbers]


AWKWARD = [
    "wind speed",
    "wind_speed",
    '<b>"x"</b>',
    "a//b",
    "1",
    "table",
    "node",
    "a\\",
    "x,y|(z);",
    "50%",
    "é",
    "油",
    "}",
]


@pytest.mark.parametrize("format", NAMED)
@given(st.lists(st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=4), min_size=3, max_size=3, unique=True))
def test_any_name_reads_back_or_is_refused_on_saving(format, names):
    model = random_network(0, names, names)
    if format == "xmlbif" and any(
        re.search("^[ \t\r\n]|[ \t\r\n]$|[\0-\b\v\f\x0e-\x1f\ufffe\uffff]", n) for n in names
    ):
        with pytest.raises(fx.InvalidInput, match="cannot hold"):
            dumps(model, format)
    else:
        assert_same(loads(dumps(model, format), format), model)


@pytest.mark.parametrize("format", NAMED)
def test_what_a_format_cannot_hold_is_refused_and_the_old_file_stays(format, tmp_path):
    path = tmp_path / f"model.{format}"
    path.write_text("old")
    with pytest.raises(fx.InvalidInput, match="both be written as '1'"):
        fx.save(random_network(0, states=[1, "1"]), path)
    for text in ("MARKOV 1 2 1 1 0 2 1 3", "MARKOV 2 1 1 2 2 0 1 2 1 0 1 1 1 1", "MARKOV 1 2 0"):
        with pytest.raises(fx.InvalidInput, match="only Bayesian networks"):
            fx.save(loads(text, "uai"), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_files_are_gzipped_by_suffix_and_keep_their_links_and_modes(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link.BIF.gz"
    real.touch(0o600)
    link.symlink_to(real)
    fx.save(example(), link)
    assert gzip.decompress(real.read_bytes()).startswith(b"network")
    assert real.stat().st_mode & 0o777 == 0o600
    assert_same(fx.load(link), example())
    real.write_bytes(real.read_bytes()[:-20])
    with pytest.raises(fx.FormatError, match="link.BIF.gz: broken gzip"):
        fx.load(link)


def test_a_file_is_saved_over_while_its_model_lives_and_has_only_line_feeds(tmp_path, monkeypatch):
    for suffix in [*NAMED, "factorix"]:
        path = tmp_path / f"modèle 油.{suffix}"
        fx.save(example(), path)
        model = fx.load(path)
        fx.save(model.do({"A": "a1"}), path)
        assert_same(model, example())
        assert fx.load(path).cpd("A")["a1"] == 1
        assert suffix == "factorix" or b"\r" not in path.read_bytes()

    def held_open(*_):
        error = PermissionError(13, "Access is denied")
        error.winerror = 5
        raise error

    monkeypatch.setattr(os, "replace", held_open)
    with pytest.raises(fx.FileError, match="another program has it open"):
        fx.save(example(), path)
    assert fx.load(path).cpd("A")["a1"] == 1


def test_a_failed_write_leaves_nothing_behind(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(fx.FileError, match="model.bif: No space"):
        fx.save(example(), tmp_path / "model.bif")
    assert not list(tmp_path.iterdir())
    with pytest.raises(FileNotFoundError, match="model.bif"):
        fx.load(tmp_path / "model.bif")


def test_other_encodings_are_declared_or_given(tmp_path):
    path = tmp_path / "model.bif"
    path.write_bytes(("// é\n" + BIF.replace("a0", "été")).encode("latin-1"))
    with pytest.raises(fx.FormatError, match="line 3.*encoding='latin-1'"):
        fx.load(path)
    assert fx.load(path, encoding="latin-1").states("A")[0] == "été"
    for encoding, state in [("ISO-8859-1", "é"), ("GB2312", "油"), ("UTF-16", "油")]:
        text = f'<?xml version="1.0" encoding="{encoding}"?>' + xdsl("cpt", f"<probabilities>{ROWS}</probabilities>")
        assert loads(text.replace("a0", state).encode(encoding), "xdsl").states("A")[0] == state


@pytest.mark.parametrize(
    ("text", "cases"),
    [
        ("2 0 1 2 0", [{"A": "a1", "C": "c0"}]),
        ("2\n0 1\n2 0\n", [{"A": "a1", "C": "c0"}]),
        ("1\r\n2 0 1 2 0\r\n", [{"A": "a1", "C": "c0"}]),
        ("1 2 0 1 2 0", [{"A": "a1", "C": "c0"}]),
        ("2 0 1 2 1", [{"A": "a1", "C": "c1"}]),
        ("2\n0\n1 2 1", [{}, {"C": "c1"}]),
        ("", [{}]),
        ("0", [{}]),
        ("1 0", [{}]),
    ],
)
def test_both_forms_of_evidence_are_told_apart(text, cases, tmp_path):
    (tmp_path / "e.evid").write_text(text)
    assert load_evidence_cases(tmp_path / "e.evid", example()) == cases


def test_evidence_and_queries_fit_the_model(tmp_path):
    path, model = tmp_path / "e", example()
    for name in ("e.evid", "e.json"):
        save_evidence({"B": "b2"}, tmp_path / name, model)
        assert fx.load_evidence(tmp_path / name, model) == {"B": "b2"}
    for text, cause in [
        ("1\n0 2", "line 2: variable 0 has no state 2"),
        ("1 3 0", "no variable 3"),
        ("2\n0\n0", "2 cases"),
    ]:
        path.write_text(text)
        with pytest.raises(fx.InvalidInput, match=cause):
            fx.load_evidence(path, model)
    path.write_text("2 2 0")
    assert fx.load_query(path, model) == ["C", "A"]


REFUSED = {
    "pgmpy-survey.uai": "child changes slowest",
    "agrum-reader3.bif": "'n6' needs 12 numbers",
    "carpo.bif": "incomplete: the row of 'N5'",
    "continuous-hugin-class.oobn": "'continuous'",
    "continuous-smile-tutorial8.xdsl": "equation",
}


def spelt(name):
    return str(name) if isinstance(name, tuple) else name


def test_every_public_model_loads_and_survives_every_format_or_is_refused_by_name(shared):
    paths = [
        p for p in (shared / "data").rglob("*") if re.search(r"\.(bif|fg|uai|\w*xml|net|oobn|xdsl)(\.gz)?$", p.name)
    ]
    assert len(paths) > 100
    paths = [path for path in paths if path.stat().st_size < 100_000]  # the benchmarks read the large ones
    for path in paths:
        if path.name.startswith("decision-"):
            continue  # test_diagram_files.py has these
        if path.name in REFUSED:
            with pytest.raises(fx.FormatError, match=REFUSED[path.name]):
                fx.load(path)
            continue
        model = fx.load(path)
        model = model.unroll(2) if isinstance(model, fx.DynamicBayesianNetwork) else model
        is_network = isinstance(model, fx.BayesianNetwork)
        rng = np.random.default_rng(0)
        sampled = [model.factors[f] for f in rng.permutation(len(model.factors))[:20]]
        for format in ["uai", "fg", *NAMED * is_network]:
            copy = loads(dumps(model, format), format)
            for factor in sampled:
                f = copy.var(spelt(factor.names[-1])).label if format in NAMED else factor._index
                assert np.array_equal(copy.factors[f].values, factor.values), (path.name, format)
                if format in NAMED:
                    assert copy.factors[f].names == tuple(map(spelt, factor.names))
                    assert list(map(list, copy.factors[f].states)) == list(map(list, factor.states))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("formats/bif/javabayes-dog-problem.bif", "formats/xmlbif/javabayes-dog-problem.xml"),
        ("bn/survey.bif", "formats/bif/pgmpy-survey.bif"),
        ("bn/survey.bif", "formats/net/pgmpy-survey.net"),
        ("bn/survey.bif", "formats/xmlbif/pgmpy-survey.xml"),
        ("bn/survey.bif", "formats/xdsl/pgmpy-survey.xdsl"),
    ],
)
def test_one_network_as_two_programs_saved_it_is_the_same(shared, first, second):
    assert_same(fx.load(shared / "data" / first), fx.load(shared / "data" / second), 1e-12)

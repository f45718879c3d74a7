"""A broken or hostile file gets its line and its cause, quickly and in little memory."""

import random
import subprocess
import sys

import pytest

import factorix as fx
from factorix.formats import dumps, loads
from networks import BIF, BIF_HEAD, example

pytestmark = pytest.mark.filterwarnings("ignore::factorix.errors.FileWarning")
TABLE = BIF_HEAD + "probability ( C | A ) {\n"
NODE = 'net {}\nnode A { states = ("x" "y"); }\n'
XML = "<BIF><NETWORK>\n<VARIABLE><NAME>A</NAME><OUTCOME>x</OUTCOME></VARIABLE>\n{}</NETWORK></BIF>"
SMILE = '<smile><nodes>\n<{0} id="A"><state id="x"/><state id="y"/>\n{1}</{0}></nodes></smile>'

DNE = "bnet n {{\nnode A {{ states = (x, y);\n{} }}; }};"

BROKEN = [
    ("fg", "", 1, "the file ends"),
    ("fg", "1\n1\n0\n2\n2\n0 1\n1", 7, "the file ends"),
    ("fg", "1\n1\n0\n2\n1\n2 1", 6, "out of range"),
    ("fg", "1\n1\n0\n2\n2\n0 1\n0 2", 7, "listed twice"),
    ("fg", "1\r\n1\r\n0\r\n2\r\n1\r\n0 -1", 6, "not negative"),
    ("fg", "1\n2\n0 0\n2 2\n0", 2, "appears twice"),
    ("fg", "2\n1\n0\n2\n0\n1\n0\n3\n0", 8, "3 states here, but 2"),
    ("fg", "1\n1\n-1\n2\n0", 3, "label"),
    ("fg", "1\n1\n0\n0\n0", 4, "at least one state"),
    ("fg", "1\n1\n0\n2\n0\n1", 6, "end of the file"),
    ("uai", "\nMARKOFF", 2, "MARKOV or BAYES"),
    ("uai", "MARKOV 1 2 1\n1 1\n2 1 1", 2, "no variable 1"),
    ("uai", "MARKOV 1 2 1\n2 0 0\n4 1 1 1 1", 2, "twice"),
    ("uai", "MARKOV 1 2 1 1 0\n3 1 1 1", 2, "needs 2 entries, not 3"),
    ("uai", "MARKOV 1 2 1 1 0\n2 1\nnan", 3, "finite"),
    ("uai", "MARKOV 1 2 1 1 0\n2 1 1e999", 2, "'1e999'"),
    ("uai", "MARKOV 1 2 1 1 0\n2 0,5 0,5", 2, "'0,5'"),
    ("uai", "MARKOV 99999999999999999999", 1, "below 2"),
    ("uai", "MARKOV 4000000000 2", 1, "file ends long before"),
    ("bif", "hello", 1, "not a BIF file"),
    ("bif", BIF_HEAD, 4, "'C' has no table"),
    ("bif", TABLE + "(a0) 1 0; }", 7, r"'C' for \(A=a1\) is missing"),
    ("bif", TABLE + "(a0) 1 0;\n(a0) 1 0; }", 9, "given twice"),
    ("bif", TABLE + "(a0) 1 0;\n(a1) 0.5 0.6; }", 9, r"\(A=a1\) sums to 1.1"),
    ("bif", TABLE + "(a2) 1 0; }", 8, "no state 'a2'"),
    ("bif", TABLE + "(a0, b0) 1 0; }", 8, "1 parents"),
    ("bif", TABLE + "(a0) 1; }", 8, "needs 2 numbers"),
    ("bif", TABLE + "(a0) 1 0", 8, "the file ends"),
    ("bif", BIF + "probability ( D ) { table 1; }", 8, "'D' is not declared"),
    ("bif", BIF + "probability ( A ) { table 1 0; }", 8, "second table"),
    ("bif", BIF + "variable A { type discrete [1] {x}; }", 8, "declared twice"),
    ("bif", BIF + "variable D { type discrete [2] {x, x}; }", 8, "'x' twice"),
    ("bif", BIF + "variable D { type discrete [3] {x, y}; }", 8, "declares 3 states"),
    ("bif", BIF + "variable D { type continuous; }", 8, "'D', but found 'continuous'"),
    ("bif", BIF + "decision D { }", 8, "decision D"),
    ("bif", BIF + "variable D", 8, "the file ends"),
    ("bif", BIF + "/* open", 8, "never closed"),
    ("bif", BIF.replace("( A ) { table", "( A | C ) { default"), "[57]", "cycle"),
    ("net", NODE + "continuous node X {}", 3, "'X' is declared as 'continuous'"),
    ("net", NODE + "potential (A) { data = (0 0); }", 3, "sums to 0"),
    ("net", NODE + "potential (A | A) { }", 3, "twice"),
    ("net", NODE + "potential (A) { model_nodes = (); model_data = (Binomial (1, 0.5)); }", 3, "expression"),
    ("net", NODE + "potential (A) { data = " + "(" * 200_000, 3, "the file ends"),
    ("net", NODE + 'node B { label = "open; }', 3, "never closed"),
    ("xmlbif", XML.format("<DEFINITION>"), 3, "mismatched tag"),
    ("xmlbif", XML.format("<DEFINITION><FOR>A</FOR><TABLE>\n\nx</TABLE></DEFINITION>"), 5, "found 'x'"),
    ("xmlbif", XML.format("<DEFINITION><FOR>A</FOR><TABLE>1<b>2</b></TABLE></DEFINITION>"), 3, "only text"),
    ("xmlbif", XML.format("<a>" * 200_000 + "</a>" * 200_000), 3, "nested more than"),
    ("xmlbif", '<!DOCTYPE BIF [<!ENTITY a SYSTEM "absent.txt">]><BIF>&a;</BIF>', 1, "entity 'a'"),
    ("xmlbif", '<!DOCTYPE BIF [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><BIF>&b;</BIF>', 1, "entity 'a'"),
    ("xmlbif", "<html/>", 1, "<html>"),
    ("xdsl", SMILE.format("noisyadder", ""), 2, "'A'.*noisyadder"),
    ("xdsl", SMILE.format("deterministic", "<resultingstates>z</resultingstates>"), 3, "no state 'z'"),
    ("xdsl", SMILE.format("noisymax", "<parameters>1</parameters>"), 3, "needs 2 parameters"),
    (
        "xdsl",
        SMILE.format("cpt", '<probabilities>1 0</probabilities><property id="factorix_name">[</property>'),
        2,
        "JSON",
    ),
    ("xdsl", SMILE.format("cpt", "<intervals>0 2 1</intervals>"), 2, "out of order"),
    ("xdsl", SMILE.format("cpt", "<probabilities>1 &x;</probabilities>"), 3, "entities"),
    ("xdsl", SMILE.format("cpt", "<a b=c/>"), 3, "in quotes"),
    ("xdsl", SMILE.format("noisymax", "<parameters>.5 .6</parameters>"), 3, "sums to 1.1"),
    ("xdsl", SMILE.format("cpt", "").replace('"A"', '"A" dynamic="terminal"'), 2, "'A'.*terminal"),
    (
        "xdsl",
        SMILE.format("cpt", "").replace("</smile>", '<dynamic><cpt id="A" order="2"/></dynamic></smile>'),
        3,
        "order '2'",
    ),
    ("net", "class K {\ninstance I : Other (); }", 2, "'I' is declared as 'instance'"),
    ("net", 'node A { states = ("" ""); subtype = interval; state_values = (0 1); }', 1, "need 3 values"),
    ("net", NODE + "potential (A) { data = (1 -0.001); }", 3, "not negative"),
    ("dne", "\0\0binary", 1, "bnet"),
    ("dne", DNE.format("probs = (0.5, 0.6);"), 3, "sums to 1.1"),
    ("dne", DNE.format("probs = (0.5, 0.2, 0.3);"), 3, "needs 2 numbers"),
    ("dne", DNE.format("probs = (@undef, @undef);"), 3, "is missing"),
    ("dne", DNE.format("probs = (0.5, x);"), 3, "found 'x'"),
    ("dne", DNE.format("functable = (#2);"), 3, "no state '#2'"),
    ("dne", DNE.format("parents = (Z);"), 2, "'Z' is not declared"),
    ("dne", DNE.format('equation = "A = 1";'), 2, "'A' has an equation but no table"),
    ("dne", DNE.format("discrete = FALSE;"), 2, "'A' is continuous"),
    ("dne", DNE.format("parents = (A); delays = ((1));"), 2, "time delay"),
    ("dne", DNE.format("user U " + "{" * 200_000), 3, "expected"),
]


@pytest.mark.parametrize(("format", "text", "line", "cause"), BROKEN, ids=range(len(BROKEN)))
def test_a_broken_file_gets_its_name_line_and_cause(format, text, line, cause, tmp_path):
    path = tmp_path / f"broken.{format}"
    path.write_bytes(text.encode())
    with pytest.raises(fx.FormatError, match=rf"broken\.{format}, line {line}: .*{cause}"):
        fx.load(path)


@pytest.mark.parametrize("format", ["fg", "uai", "bif", "net", "xmlbif", "xdsl", "dne", "factorix"])
def test_a_damaged_file_is_refused_or_gives_a_model_that_can_be_saved(format):
    rng, clean = random.Random(0), dumps(example(), format)
    clean = clean if format == "factorix" else clean.encode()
    refused = 0
    for _ in range(600):
        at, other = rng.randrange(len(clean)), rng.randrange(len(clean))
        patch = rng.choice([b"", rng.randbytes(1), clean[other : other + rng.randrange(20)]])
        try:
            model = loads(clean[:at] + patch + clean[at + rng.choice([0, 1, 5, 9999]) :], format)
        except (fx.FormatError, fx.TooLarge):
            refused += 1
        else:
            assert len(loads(dumps(model, "uai"), "uai").vars) == len(model.vars)
    assert refused > 120


def huge_files(n):
    """Small files that each declare one table over n binary variables."""
    numbers, twos, parents = " ".join(map(str, range(n))), "2 " * n, " ".join(f"v{i}" for i in range(1, n))
    yield "fg", f"1 {n} {numbers} {twos} 0"
    yield "uai", f"MARKOV {n} {twos} 1 {n} {numbers} {2**n % 2**64} 1"
    variables = "".join(f"variable v{i} {{ type discrete [2] {{ a, b }}; }}" for i in range(n))
    yield "bif", variables + f"probability (v0 | {parents}) {{ default 1 0; }}"
    yield "net", "".join(f"node v{i} {{ states = (a b); }}" for i in range(n)) + f"potential (v0 | {parents}) {{}}"
    nodes = "".join(f"node v{i} {{ numstates = 2; }};" for i in range(1, n))
    yield "dne", f"bnet n {{ node v0 {{ numstates = 2; parents = ({parents}); }}; {nodes} }};"
    nodes = "".join(f'<cpt id="v{i}"><state/><state/></cpt>' for i in range(1, n))
    child = f'<cpt id="v0"><state/><state/><parents>{parents}</parents></cpt>'
    yield "xdsl", f"<smile><nodes>{child}{nodes}</nodes></smile>"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_a_tiny_file_that_declares_a_huge_table_is_refused_under_a_1_gb_cap(tmp_path):
    cases = [case for n in (26, 40, 64, 1100) for case in huge_files(n)]
    cases += [("uai", "MARKOV 1 1000000000 0"), ("uai", "MARKOV 1 4294967298 0"), ("fg", "1 1 0 1000000000 0")]
    cases.append(("dne", "bnet n { node A { numstates = 1000000000; }; };"))
    for k, (format, text) in enumerate(cases):
        (tmp_path / f"{k}.{format}").write_text(text)
    script = """if True:
        import os, resource
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        import factorix as fx
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        for name in os.listdir():
            try:
                fx.load(name)
            except (fx.TooLarge, fx.FormatError) as error:
                print(error)"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert [", line 1: " in message for message in run.stdout.splitlines()] == [True] * len(cases)

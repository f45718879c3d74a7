"""``factorix predict`` and ``explain``, and what-if questions to ``infer``."""

import csv
import dataclasses
import gzip
import io
import json

import pytest

import factorix as fx
from factorix.cli import predict
from test_cli import GARDEN, run

NET = fx.load(GARDEN)


def rain(evidence, model=NET, **options):
    return pytest.approx(fx.infer(model, evidence, method="enumeration", **options).marginal("rain").values.tolist())


def predicted(folder, text, *options, model=GARDEN, status=0):
    (folder / "cases.csv").write_text(text, encoding="utf-8")
    done = run("predict", model, folder / "cases.csv", *options, status=status)
    return done.stderr if status else list(csv.reader(io.StringIO(done.stdout)))


@pytest.mark.parametrize("weights", ["street=0.2,0.8", "street=wet:0.8, dry:0.2"])
def test_infer_takes_soft_evidence_and_interventions(weights):
    done = run("infer", GARDEN, "-e", "grass=wet", "-l", weights, "--do", "sprinkler=on", "--json")
    expected = rain({"grass": "wet"}, NET.do({"sprinkler": "on"}), likelihood={"street": [0.2, 0.8]})
    assert json.loads(done.stdout)["marginals"]["rain"] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-l", "street=1,2,3"], "needs 2"),
        (["-l", "street=wet:1,2"], "STATE:W"),
        (["-l", "street=wet"], "STATE:W"),
        (["-l", "street=wet:1,wet:2"], "twice"),
        (["-l", "street=damp:1"], "no state 'damp'"),
        (["--do", "rain"], "NAME=STATE"),
        (["--do", "rain=no", "--do", "rain=yes"], "only once"),
        (["--do", "rain=no", "-e", "rain=yes", "-e", "grass=wet"], "rain=yes cannot occur"),
    ],
)
def test_a_bad_what_if_is_named(options, message):
    assert message in run("infer", GARDEN, *options, status=2).stderr


def test_predict_keeps_columns_and_never_uses_the_answer(tmp_path):
    text = "id;street;rain;grass\n007;wet;no;\n;;;\nNA;;maybe;dry\n"
    header, *rows = predicted(tmp_path, text, "-q", "rain", "--keep", "id", "--keep", "rain")
    assert header == ["id", "rain", "rain=no", "rain=yes", "likeliest rain", "status"]
    assert [row[:2] + row[4:] for row in rows] == [["007", "no", "yes", "exact"], ["NA", "maybe", "no", "exact"]]
    assert [list(map(float, row[2:4])) for row in rows] == [rain({"street": "wet"}), rain({"grass": "dry"})]
    assert predicted(tmp_path, "street,grass\n", "-q", "rain") == [header[2:]]
    assert "--ignore" in predicted(tmp_path, text, "-q", "rain", status=2)
    assert "street" in predicted(tmp_path, "streat,grass\nwet,wet\n", "-q", "rain", status=2)
    assert predicted(tmp_path, text, "-q", "rain", "--ignore", "id", "--method", "bp")[1][-1] == "approximate"


def test_predict_writes_text_as_text_and_flags_impossible_rows(tmp_path):
    net = fx.BayesianNetwork({"=y": {"@a": 1, "b": 0}, "x": [[1, 0], [0, 1]]}, parents={"x": ["=y"]})
    fx.save(net, model := tmp_path / "net.factorix")
    text = 'id,x\n=1+1,0\n-2.5,0\n"-2+3,""x""",1\n'
    assert predicted(tmp_path, text, "-q", "=y", "--keep", "id", model=model) == [
        ["id", "'=y=@a", "'=y=b", "likeliest =y", "status"],
        ["'=1+1", "1", "0", "'@a", "exact"],
        ["-2.5", "1", "0", "'@a", "exact"],
        ['\'-2+3,"x"', "", "", "", "impossible"],
    ]
    assert predicted(tmp_path, text, "-q", "=y", "--keep", "id", "--verbatim", model=model)[1][0] == "=1+1"


def test_predict_streams_and_a_late_error_leaves_the_old_output(tmp_path, monkeypatch):
    whole = predict.table_file
    monkeypatch.setattr(predict, "table_file", lambda *given: dataclasses.replace(whole(*given), chunk_bytes=1))
    monkeypatch.setattr(predict, "_CELLS_AT_ONCE", 10_000)
    text, out = (
        "id,street\n" + "".join(f"{k},{'wet' if k % 3 else 'dry'}\n" for k in range(20_000)),
        tmp_path / "o.tsv.gz",
    )
    options = "-q", "rain", "--keep", "id", "-o"
    predicted(tmp_path, text, *options, out)
    before = out.read_bytes()
    _, *rows = csv.reader(io.StringIO(gzip.decompress(before).decode()), delimiter="\t")
    assert [(row[0], row[3]) for row in rows] == [(str(k), "yes" if k % 3 else "no") for k in range(20_000)]
    assert "row 20000" in predicted(tmp_path, text + "x,damp\n", *options, out, status=2)
    assert "would replace" in predicted(tmp_path, text, *options, tmp_path / "cases.csv", status=2)
    assert out.read_bytes() == before
    assert len(list(tmp_path.iterdir())) == 2


def test_explain_prints_the_librarys_analyses():
    options, question = ("-q", "rain=yes", "-e", "grass=wet"), (NET, {"rain": "yes"}, {"grass": "wet"})
    answer = json.loads(run("explain", GARDEN, *options, "--json").stdout)
    assert {row["variable"]: row["share"] for row in answer["findings"]["rows"]} == fx.explain(*question).shares
    assert {row["variable"]: row["information"] for row in answer["tests"]["rows"]} == fx.value_of_information(
        *question
    )
    assert answer["parameters"]["rows"] == fx.sensitivity(*question).to_pandas()[:10].to_dict("records")
    text = run("explain", GARDEN, *options, "--costs", "street=0", "--change", "0.1").stdout
    assert all(words in text for words in ("Shares of the log odds", "per_cost", "up to 10%"))
    assert "along each arc" in run("explain", GARDEN).stdout
    assert "NAME=NUMBER" in run("explain", GARDEN, *options, "--costs", "street=dear", status=2).stderr


def test_info_calls_a_network_acyclic_even_if_it_is_no_polytree():
    facts = json.loads(run("info", GARDEN, "--json").stdout)
    assert (facts["acyclic"], facts["polytree"]) == (True, False)

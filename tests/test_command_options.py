"""The commands take Python's options, under the same names."""

import csv
import inspect
import io
import json
from pathlib import Path

import pytest

import factorix as fx
from factorix.cli import examples, main, predict
from test_cli import GARDEN, run

EXAMPLES = Path(GARDEN).parent
COMMON = {"method", "time_limit", "memory_limit", "threads", "seed", "aliases"}
ABOUT_FILES = {"json", "output", "format", "drop", "keep", "ignore", "verbatim"}
# The functions behind each command, and the options that only choose what it prints or which function it calls.
BEHIND = {
    "infer": ([fx.infer], {"do"}),
    "map": ([fx.most_probable], {"do", "query"}),
    "predict": ([fx.Engine.infer_batch, fx.read_table], set()),
    "explain": ([fx.value_of_information, fx.sensitivity], {"do", "query", "top"}),
    "decide": ([fx.decide], {"information"}),
    "draw": ([fx.draw], set()),
    "compare": ([fx.compare], {"plot"}),
    "fit": ([fx.fit, fx.read_table], set()),
    "learn": (
        [fx.learn_structure, fx.cross_validate, fx.arc_strength, fx.ArcStrength.network, fx.read_table],
        set(),
    ),
}


@pytest.mark.parametrize("name", BEHIND)
def test_each_option_is_spelt_as_in_python_and_each_command_takes_the_limits(name):
    functions, own = BEHIND[name]
    in_python = {word for each in functions for word in inspect.signature(each).parameters}
    in_python |= {word.strip("`,.:") for each in functions for word in each.__doc__.split()}  # as **options
    options = [each for each in main.get_command(None, name).params if each.param_type_name == "option"]
    spellings = [{flag.lstrip("-").replace("-", "_") for flag in each.opts} for each in options]
    assert [each for each in spellings if not each & (in_python | COMMON | ABOUT_FILES | own)] in ([], [{"e"}])
    assert {"time_limit", "memory_limit", "threads", "seed"} <= set().union(*spellings)


def test_predict_shares_its_time_limit_among_the_rows(tmp_path, monkeypatch):
    limits = []

    def engine(model, time_limit=None, **options):
        limits.append(time_limit)
        return fx.Engine(model, time_limit=time_limit, **options)

    monkeypatch.setattr(predict, "Engine", engine)
    monkeypatch.setattr(predict, "_CELLS_AT_ONCE", 4)  # two rows
    (cases := tmp_path / "cases.csv").write_text("grass,street\n" + "wet,dry\n,\ndry,\n" * 4)
    timed = run("predict", GARDEN, cases, "-q", "rain", "--time-limit", 12e6).stdout
    assert limits[1:] == pytest.approx([3e6, 4e6, 6e6, 12e6], rel=1e-3)
    assert [row[2:] for row in csv.reader(io.StringIO(timed))][1:] == [["no", "exact"]] * 8
    assert "above 0" in run("predict", GARDEN, cases, "-q", "rain", "--time-limit", -1, status=2).stderr


def test_map_and_decide_take_soft_evidence(tmp_path):
    best = json.loads(run("map", GARDEN, "-l", "street=1,99", "--do", "sprinkler=on", "--json").stdout)
    expected = fx.most_probable(fx.load(GARDEN).do({"sprinkler": "on"}), likelihood={"street": [1, 99]})
    assert best["assignment"] == expected.assignment
    diagram = fx.InfluenceDiagram(
        {"rain": [0.5, 0.5]}, {"joy": ["rain", "go"]}, decisions={"go": 2}, utilities={"joy": [[0, 8], [0, -4]]}
    )
    fx.save(diagram, path := tmp_path / "walk.factorix")
    plan = json.loads(run("decide", path, "-l", "rain=3,1", "--forgetting", "--json").stdout)
    assert plan["expected_utility"] == pytest.approx(0.75 * 8 - 0.25 * 4)


def test_the_examples_are_copied_and_no_edited_file_is_replaced(tmp_path, monkeypatch):
    if not Path(fx.get_include()).is_dir():  # a package that was not installed has neither headers nor examples
        monkeypatch.setattr(examples, "INSTALLED", EXAMPLES)
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert "patients.csv" in run("examples").stdout
    assert fx.load("examples/garden.bif").names == fx.load(GARDEN).names
    Path("examples/garden.bif").write_text("mine")
    assert "differs" in run("examples", status=2).stderr
    assert Path("examples/garden.bif").read_text() == "mine"

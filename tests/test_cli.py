import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import factorix as fx
from factorix.cli import main

GARDEN = str(Path(__file__).resolve().parents[1] / "examples" / "garden.bif")


def run(*arguments, status=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def test_infer_prints_the_librarys_answer_in_full_precision():
    answer = json.loads(run("infer", GARDEN, "-e", "grass=wet", "-q", "rain", "--json").stdout)
    truth = fx.infer(fx.load(GARDEN), {"grass": "wet"}, method="enumeration")
    assert list(answer) == ["method", "exact", "converged", "iterations", "log_z", "marginals"]
    assert answer["log_z"] == pytest.approx(truth.log_z, abs=1e-14)
    assert answer["marginals"] == {"rain": pytest.approx(truth.marginal("rain").values, abs=1e-14)}


def test_a_query_is_answered_where_log_z_is_out_of_reach(tmp_path):
    wide = fx.generators.ising(fx.generators.grid_edges(40), coupling=0.5, seed=0)
    fx.save(fx.FactorGraph([*wide.factors, fx.Factor([fx.Var(1600, 2)], [1, 3])]), tmp_path / "wide.uai")
    answer = json.loads(run("infer", tmp_path / "wide.uai", "-q", 1600, "--memory-limit", "10MB", "--json").stdout)
    assert (answer["exact"], answer["log_z"], answer["marginals"]) == (True, None, {"1600": [0.25, 0.75]})


def test_learn_takes_declared_states_in_their_order(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "yes,u\nYes,v\n" * 3)
    assert "has both" in run("learn", tmp_path / "a.csv", status=2).stderr
    answer = json.loads(run("learn", tmp_path / "a.csv", "--states", "x=yes,Yes,no", "--json").stdout)
    assert answer["states"]["x"] == ["yes", "Yes", "no"]


def test_people_get_a_table_with_bars():
    lines = run("infer", GARDEN, "-e", "grass=wet", "-q", "grass").stdout.splitlines()
    assert lines[2].split() == ["wet", "1.0000", "█" * 24]
    assert lines[-1].startswith("jtree, exact; log Z = ")


def test_map_and_marginal_map():
    for extra, over in [([], None), (["--over", "rain"], ["rain"])]:
        answer = json.loads(run("map", GARDEN, "-e", "grass=wet", "--json", *extra).stdout)
        truth = fx.most_probable(fx.load(GARDEN), {"grass": "wet"}, over=over, method="enumeration")
        assert list(answer) == ["method", "optimal", "log_score", "upper_bound", "assignment"]
        assert (answer["assignment"], answer["optimal"]) == (truth.assignment, True)


def test_a_model_without_names_goes_by_numbers(tmp_path):
    model, evidence = tmp_path / "garden.uai.gz", tmp_path / "garden.evid"
    run("convert", GARDEN, model)
    evidence.write_text("1 3 1")
    answer = json.loads(run("infer", model, "--evidence", evidence, "-e", "0=0", "--json").stdout)
    assert (answer["marginals"]["3"], answer["marginals"]["0"]) == ([0, 1], [1, 0, 0])
    assert json.loads(run("info", model, "--json").stdout)["variables"] == 5


def test_a_state_may_hold_an_equals_sign(tmp_path):
    path = tmp_path / "m.bif"
    path.write_text("network n {} variable x { type discrete [2] { <7, >=7 }; } probability (x) { table .5, .5; }")
    assert json.loads(run("map", path, "-e", "x=>=7", "--json").stdout)["assignment"] == {"x": ">=7"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["infer", "absent.bif"], "absent.bif"),
        (["infer", GARDEN, "-e", "grass"], "NAME=STATE"),
        (["infer", GARDEN, "-e", "gras=wet"], "did you mean 'grass'"),
        (["infer", GARDEN, "-e", "grass=damp"], "its states are 'dry', 'wet'"),
        (["infer", GARDEN, "-e", "grass=wet", "-e", "grass=dry"], "two different states"),
        (["map", GARDEN, "--method", "bp[speed=9]"], "no option 'speed'"),
    ],
)
def test_bad_input_is_one_message_and_status_2(arguments, cause):
    done = run(*arguments, status=2)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert cause in done.stderr


def test_version_shows_the_instruction_set():
    shown = subprocess.run([sys.executable, "-m", "factorix", "--version"], capture_output=True, text=True).stdout
    assert shown == f"factorix {fx.__version__} ({fx.instruction_set()})\n"


def test_bars_are_plain_where_the_output_is_not_unicode():
    printed = CliRunner(charset="cp1252").invoke(main, ["infer", GARDEN], catch_exceptions=False)
    assert printed.exit_code == 0
    assert "###" in printed.output


def test_an_approximate_answer_shows_its_error(tmp_path):
    fx.save(fx.generators.ising(fx.generators.grid_edges(30), coupling=0.2, seed=0), path := tmp_path / "grid.uai")
    asked = "infer", path, "-q", 0, "--method", "auto[budget=0.1]", "--memory-limit", "2MB"
    assert "estimated error" in run(*asked).stdout
    assert 0 <= json.loads(run(*asked, "--json").stdout)["error"] < 0.03

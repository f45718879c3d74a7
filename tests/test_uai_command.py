import gzip
import math

import pytest
from click.testing import CliRunner

from factorix.cli import main


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "pair.uai"
    path.write_text("MARKOV 2 2 2 1 2 0 1 4 5 1 4 4")
    return path


def solve(*arguments):
    outcome = CliRunner().invoke(main, ["uai", *map(str, arguments)])
    assert outcome.exit_code == 0, outcome.output
    task, *numbers = outcome.stdout.split()
    return task, [float(number) for number in numbers]


def test_each_task_is_written_in_the_competitions_layout(model):
    model.with_suffix(".uai.query").write_text("1 0")
    assert solve(model, "PR") == ("PR", pytest.approx([math.log10(14)]))
    assert solve(model, "mar") == ("MAR", pytest.approx([2, 2, 6 / 14, 8 / 14, 2, 9 / 14, 5 / 14]))
    assert solve(model, "MAP") == ("MAP", [2, 0, 0])
    assert solve(model, "MMAP") == ("MMAP", [1, 0, 1])


def test_evidence_is_found_beside_the_model_or_named(model, tmp_path):
    model.with_suffix(".uai.evid").write_text("1 1 1")
    assert solve(model, "MPE") == ("MPE", [2, 1, 1])
    (tmp_path / "two.evid").write_text("2\n1 0 0\n1 0 1\n")
    expected = [2, math.log10(6), math.log10(8)]
    assert solve(model, "PR", "--evidence", tmp_path / "two.evid")[1] == pytest.approx(expected)


def test_gzipped_evidence_is_found_and_the_evidence_used_is_named(model):
    assert "no evidence" in CliRunner().invoke(main, ["uai", str(model), "PR"]).stderr
    model.with_suffix(".uai.evid.gz").write_bytes(gzip.compress(b"1 1 1"))
    assert solve(model, "PR")[1] == pytest.approx([math.log10(5)])
    assert "pair.uai.evid.gz (1 observed)" in CliRunner().invoke(main, ["uai", str(model), "PR"]).stderr
    model.with_suffix(".uai.evid").write_text("1 1 0")
    assert "choose one with --evidence" in CliRunner().invoke(main, ["uai", str(model), "PR"]).stderr


def test_a_result_file_is_written_only_on_success(model, tmp_path):
    output = tmp_path / "answer"
    outcome = CliRunner().invoke(main, ["uai", str(model), "MMAP", "-o", str(output)])
    assert (outcome.exit_code, output.exists()) == (2, False)
    assert "--query" in outcome.stderr
    CliRunner().invoke(main, ["uai", str(model), "MAP", "-o", str(output)])
    assert output.read_text() == "MAP\n2 0 0\n"


@pytest.mark.parametrize("task", ["PR", "MAR"])
def test_a_published_solution_is_reproduced(shared, task):
    path = shared / "data/uai/Promedus/Promedus_24.uai"
    published = [float(word) for word in path.with_suffix(f".uai.{task}").read_text().split()[1:]]
    assert solve(path, task)[1] == pytest.approx(published, abs=1e-5)

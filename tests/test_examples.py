import runpy
from pathlib import Path

import pytest


def example(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))["main"]


def test_diagnosis_blames_the_tank(capsys):
    assert example("diagnosis")().marginal("Tank")["empty"] > 0.9
    assert "leaves that at 0.40" in capsys.readouterr().out


def test_diagnosis_reads_a_file(shared):
    path = next((shared / "data/bn").glob("asia.bif*"))
    assert example("diagnosis")(path, "smoke=yes").marginal("lung")["yes"] == pytest.approx(0.1)


def test_denoising_removes_most_of_the_noise():
    before, after = example("denoising")()
    assert after < before / 3


def test_stereo_finds_the_square():
    alone, together = example("stereo")()
    assert together < 0.02 < 0.2 < alone


def test_the_image_examples_read_and_write_files(shared, tmp_path):
    images = pytest.importorskip("PIL.Image")
    paths = [tmp_path / f"{name}.png" for name in ("imL", "imR", "gt", "out")]
    for path in paths[:3]:
        images.open(shared / "data/vision" / f"tsukuba-{path.name}").crop((100, 120, 220, 170)).save(path)
    for name, arguments in [("stereo", paths), ("denoising", paths[::3])]:
        worse, better = example(name)(*arguments)
        assert better < 0.7 * worse
        assert images.open(paths[3]).height == 50


def test_decoding_removes_nearly_every_error():
    received, decoded = example("ldpc")()[3]
    assert decoded < received / 100


@pytest.mark.parametrize("code", ["CCSDS_64_128", "MACKAY_504_1008"])
def test_published_codes_decode(shared, code):
    received, decoded = example("ldpc")(shared / f"data/codes/{code}.alist", 32)[3]
    assert decoded < received / 5


def test_the_tagger_uses_a_word_s_neighbours():
    assert example("crf")() == [["article", "noun", "verb"], ["pronoun", "verb", "article", "noun"]]


def test_larger_regions_follow_onsager_more_closely():
    curve = example("ising")()
    assert curve[1.8][3] == pytest.approx(curve[1.8][0], abs=0.002)
    exact, mean_field, bethe, squares = curve[2.2]
    assert exact < squares < bethe < mean_field
    assert curve[2.6][3] < 0.02 < 0.5 < curve[2.6][2]

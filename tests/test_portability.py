"""Nothing assumes POSIX: encodings, line ends, replacing an open file, `spawn` and signals."""

import _thread
import csv
import io
import json
import multiprocessing
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import factorix as fx

ROOT = Path(__file__).resolve().parents[1]
PYTHON = [*os.environ.get("FACTORIX_EMULATOR", "").split(), sys.executable]  # see tools/platforms.py
SUFFIXES = [".bif", ".net", ".xdsl", ".xml", ".bif.gz"]


def weather():
    tables = {"größe": [0.7, 0.3], "雨": [[0.9, 0.1], [0.2, 0.8]]}
    states = {"größe": ["klein", "groß"], "雨": ["无", "有"]}
    return fx.BayesianNetwork(tables, parents={"雨": ["größe"]}, states=states)


def python(*arguments, **environment):
    done = subprocess.run([*PYTHON, *map(str, arguments)], env=os.environ | environment, capture_output=True, input=b"")
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


@pytest.mark.parametrize("encoding", ["cp1252", "cp932"])
def test_tables_are_printed_in_what_the_output_can_hold(encoding, tmp_path):
    fx.save(weather(), tmp_path / "a.xml")
    text = python("-m", "factorix", "infer", tmp_path / "a.xml", PYTHONIOENCODING=encoding).decode(encoding)
    assert ("größe" in text and "\\u96e8" in text) if encoding == "cp1252" else "雨" in text
    assert re.search(r"0\.70* +#{17}\r?$", text, re.MULTILINE)


def test_data_is_printed_whole_whatever_the_output_can_hold(tmp_path):
    fx.save(weather(), tmp_path / "a.xml")
    answer = python("-m", "factorix", "infer", tmp_path / "a.xml", "-e", "雨=有", "--json", PYTHONIOENCODING="cp1252")
    assert json.loads(answer)["marginals"]["größe"][1] == pytest.approx(0.24 / 0.31)
    printed = python("-m", "factorix", "sample", tmp_path / "a.xml", "-n", 50, PYTHONIOENCODING="cp1252")
    rows = list(csv.DictReader(io.StringIO(printed.decode("utf-8"))))
    assert len(rows) == 50
    assert {row["雨"] for row in rows} == {"无", "有"}


def test_files_do_not_depend_on_the_default_encoding(tmp_path):
    fx.save(weather(), tmp_path / "a.xml")
    code = f"""
import sys, factorix as fx
model = fx.load(sys.argv[1] + "/a.xml")
for suffix in {SUFFIXES}:
    fx.save(model, sys.argv[1] + "/b" + suffix)
    print(fx.infer(fx.load(sys.argv[1] + "/b" + suffix)).to_numpy().tolist())
"""
    strict = ["-X", "utf8=0", "-X", "warn_default_encoding", "-W", "error::EncodingWarning", "-c", code, tmp_path]
    answers = python(*strict, LC_ALL="C", PYTHONCOERCECLOCALE="0").splitlines()
    for answer, suffix in zip(answers, SUFFIXES, strict=True):
        np.testing.assert_allclose(json.loads(answer), fx.infer(weather()).to_numpy())
        assert fx.infer(fx.load(tmp_path / f"b{suffix}")).marginal("雨")["有"] == pytest.approx(0.31)


@pytest.mark.filterwarnings("ignore:.*does not keep the names")
@pytest.mark.parametrize("suffix", [*SUFFIXES[:-1], ".uai", ".fg"])
def test_files_are_written_with_one_line_end_and_read_with_either(suffix, tmp_path):
    path = tmp_path / f"模型 é{suffix}"
    fx.save(weather(), path)
    assert b"\r" not in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    np.testing.assert_allclose(fx.infer(fx.load(path)).to_numpy(), fx.infer(weather()).to_numpy())


def test_saving_over_an_open_file_replaces_it_or_leaves_it_whole(tmp_path, monkeypatch):
    """Windows refuses to rename over a file that a program has open. Elsewhere the refusal is played."""
    path = tmp_path / "a.bif"
    fx.save(weather(), path)
    model, before = fx.load(path), path.read_bytes()
    fx.save(model, path)  # loading left nothing open

    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    if os.name != "nt":
        monkeypatch.setattr(os, "replace", refuse)
    with open(path, "rb"), pytest.raises(fx.FileError, match="a.bif"):
        fx.save(fx.BayesianNetwork({"other": [0.5, 0.5]}), path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_models_engines_and_errors_cross_to_a_spawned_process():
    model, context = weather(), multiprocessing.get_context("spawn")
    if len(PYTHON) > 1:
        pytest.skip("an emulated Python cannot start itself")
    with ProcessPoolExecutor(1, mp_context=context) as pool:
        assert pool.submit(rain_in, model, {"größe": "groß"}).result() == pytest.approx(0.8)
        assert pool.submit(rain_in, fx.JunctionTree(model), {}).result() == pytest.approx(0.31)
        with pytest.raises(fx.UnknownName, match="riesig"):
            pool.submit(rain_in, model, {"größe": "riesig"}).result()


def rain_in(asked, evidence):
    result = asked.infer(evidence) if isinstance(asked, fx.Engine) else fx.infer(asked, evidence)
    return result.marginal("雨")["有"]


def ring(size=300):
    edges = np.c_[np.arange(size), (np.arange(size) + 1) % size]
    return fx.FactorGraph.pairwise(np.tile([1.0, 2.0], (size, 1)), edges, np.array([[2.0, 1.0], [1.0, 2.0]]))


def test_ctrl_c_as_windows_delivers_it_stops_a_run():
    """There, another thread notes the key, and no system call is interrupted."""
    engine = fx.Engine(ring(), "gibbs[max_iter=1e12]")
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        engine.infer()


def test_a_run_needs_no_signal_handler_and_so_no_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(fx.infer, ring(), progress=lambda *_: None).result().exact


def test_the_package_names_nothing_that_only_posix_has():
    only_posix = r"import (fcntl|pwd|grp|resource|termios)\b|\bos\.(fork|getuid|fchmod|sched_\w+|mkfifo|sysconf)\b"
    only_posix += r"""|\bSIG(ALRM|HUP|KILL|PIPE|USR\d)\b|["']/(tmp|dev|proc)\b|get_context\(["']fork"""
    for path in (ROOT / "python").rglob("*.py"):
        assert not re.search(only_posix, path.read_text(encoding="utf-8")), path

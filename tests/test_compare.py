import json
import subprocess
import sys

import numpy as np
import pytest

import factorix as fx
from approximate import random_grid


def test_errors_are_distances_from_the_exact_answer():
    graph, evidence = random_grid(3, states=3), {4: 1}
    exact, bp = (fx.infer(graph, evidence, method=method) for method in ("enumeration", "bp"))
    table = fx.compare(graph, ["bp", "jtree", "gibbs[max_iter=20]"], evidence, factors=True)
    distances = np.delete(np.abs(bp.to_numpy() - exact.to_numpy()).sum(axis=1) / 2, 4)
    assert table["bp"] is table[0]
    assert (table[0].max_error, table[0].mean_error) == pytest.approx((distances.max(), distances.mean()))
    assert table[0].log_z_error == pytest.approx(bp.log_z - exact.log_z)
    assert table[0].max_factor_error >= table[0].max_error
    assert table[0].iterations == bp.iterations
    assert table["jtree"].max_factor_error < 1e-12
    assert (table[2].converged, table[2].log_z_error) == (False, None)
    assert "not converged" in str(table).splitlines()[3]


def test_a_method_that_cannot_answer_spoils_no_other():
    table = fx.compare(random_grid(3), ["enumeration[max_states=2]", "mf"])
    assert "max_states" in table[0].failure
    assert table[1].log_z_error < 0


def test_mistakes_are_errors():
    with pytest.raises(fx.UnknownName, match="damping"):
        fx.compare(random_grid(3), ["bp[dampin=0.1]"])
    with pytest.raises(fx.TooLarge, match="another baseline"):
        fx.compare(random_grid(3), ["bp"], baseline="enumeration[max_states=2]")
    with pytest.raises(fx.InvalidInput, match="other variables"):
        fx.compare(random_grid(3), ["bp"], baseline=fx.infer(random_grid(2), method="bp"))


def test_the_plot_has_a_point_for_each_answer(tmp_path):
    pytest.importorskip("matplotlib")
    table = fx.compare(random_grid(3), ["bp", "mf", "enumeration[max_states=2]"])
    [axes] = table.plot(tmp_path / "errors.svg").axes
    assert [line.get_ydata()[0] for line in axes.lines] == [table[0].max_error, table[1].max_error]
    assert (tmp_path / "errors.svg").stat().st_size > 0
    with pytest.raises(fx.FileError):
        table.plot(tmp_path / "absent" / "errors.svg")


def test_the_command(tmp_path):
    fx.save(random_grid(3), tmp_path / "grid.fg")
    (tmp_path / "aliases.conf").write_text("SQUARES: HAK[doubleloop=1,clusters=LOOP,loopdepth=4]\n")
    command = [sys.executable, "-m", "factorix", "compare", "grid.fg", "mf", "SQUARES", "--aliases", "aliases.conf"]

    def output(*more):
        return subprocess.run([*command, *more], cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    mf, squares = json.loads(output("--json", "-e", "0=1"))["trials"]
    assert (
        squares["max_error"] < mf["max_error"] == pytest.approx(fx.compare(random_grid(3), "mf", {0: 1})[0].max_error)
    )
    assert [line.split()[0] for line in output().splitlines()[:3]] == ["method", "mf", "SQUARES"]

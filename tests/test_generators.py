import collections

import numpy as np
import pytest
from click.testing import CliRunner

import factorix as fx
from factorix import generators
from factorix.cli import main


@pytest.mark.parametrize(
    ("n", "degree"), [(1, 0), (4, 3), (5, 2), (6, 2), (10, 3), (9, 4), (40, 19), (40, 30), (5000, 3)]
)
def test_regular_graphs_are_simple_and_regular(n, degree):
    for seed in range(5):
        edges = generators.regular_edges(n, degree, seed=seed)
        assert (np.bincount(edges.ravel(), minlength=n) == degree).all()
        assert (edges[:, 0] < edges[:, 1]).all()
        assert len(np.unique(edges, axis=0)) == len(edges)


def test_trees_are_uniform():
    counts = collections.Counter(str(sorted(generators.tree_edges(4, seed=seed).tolist())) for seed in range(1600))
    assert len(counts) == 16
    assert 60 < min(counts.values()) <= max(counts.values()) < 140
    assert all(generators.ising(generators.tree_edges(n, seed=0)).is_tree() for n in (2, 3, 500))


@pytest.mark.parametrize(("bits", "bit_degree", "check_degree"), [(12, 3, 6), (8, 1, 2), (1000, 3, 4)])
def test_codes_are_regular(bits, bit_degree, check_degree):
    checks = generators.ldpc_checks(bits, bit_degree, check_degree, seed=0)
    assert (np.bincount(checks.ravel()) == bit_degree).all()
    assert (np.diff(checks) > 0).all()
    assert checks.shape[1] == check_degree


@pytest.mark.parametrize("method", ["enumeration", "jtree"])
def test_z_counts_the_words_of_a_code(method):
    code = generators.parity_code([[0, 1, 2, 4], [0, 1, 3, 5], [0, 2, 3, 6], [7, 6]], np.ones((8, 2)))
    assert fx.infer(code, method=method).log_z == pytest.approx(np.log(16))
    with pytest.raises(fx.InvalidInput, match="check 1 must list different bits"):
        generators.parity_code([[0, 1], [1, 1]], np.ones((2, 2)))


@pytest.mark.parametrize(
    ("arguments", "model"),
    [
        ("grid 3 4 --periodic", lambda: generators.ising(generators.grid_edges(3, 4, periodic=True), seed=5)),
        ("grid 1", lambda: generators.ising([], n=1, seed=5)),
        ("potts 3 --mean-coupling 1", lambda: generators.potts(generators.grid_edges(3), mean_coupling=1, seed=5)),
        ("regular 8 --states 3", lambda: generators.pairwise(generators.regular_edges(8, seed=5), 3, seed=5)),
        ("tree 9 --potts --field 0", lambda: generators.potts(generators.tree_edges(9, seed=5), 2, field=0, seed=5)),
        ("ldpc 12 --noise 0.2", lambda: generators.ldpc(12, noise=0.2, seed=5)),
    ],
)
def test_the_command_writes_the_same_model(arguments, model, tmp_path):
    command = ["generate", *arguments.split(), "--seed", "5"]
    printed = fx.formats.loads(CliRunner().invoke(main, command).output, "uai")
    assert CliRunner().invoke(main, [*command, "-o", str(tmp_path / "model.fg")]).exit_code == 0
    for written in (printed, fx.load(tmp_path / "model.fg")):
        assert fx.infer(written).log_z == pytest.approx(fx.infer(model()).log_z)


@pytest.mark.parametrize(
    "arguments",
    [
        "regular 5",
        "regular 3 --degree 3",
        "grid 0",
        "grid 2 --periodic",
        "grid 1000000",
        "ldpc 13",
        "tree 4 --field -1",
    ],
)
def test_the_command_refuses_the_impossible(arguments):
    result = CliRunner().invoke(main, ["generate", *arguments.split()])
    assert (result.exit_code, result.output.count("\n")) == (2, 1)

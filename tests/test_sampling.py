import sys

import numpy as np
import pytest
from click.testing import CliRunner

import factorix as fx
from factorix import generators
from factorix.cli import main
from factorix.models import NoisyMax
from oracle import random_case
from test_bayesian_network import random_network

ROWS = 40_000


def assert_drawn_from(rows, keys, joint):
    joint = joint / joint.sum()
    counts = np.zeros(joint.shape)
    np.add.at(counts, tuple(np.asarray(rows[key]) for key in keys), 1)
    assert not counts[joint == 0].any()
    assert (abs(counts - ROWS * joint) <= 5 * np.sqrt(ROWS * joint) + 4).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_network_is_sampled_from_its_prior_and_its_posterior(seed):
    net, _, _, joint = random_network(seed, size=5)
    assert_drawn_from(fx.sample(net, ROWS, seed=seed), range(5), joint)
    weights = np.linspace(0.2, 3, joint.shape[4])
    joint[1:] = 0
    assert_drawn_from(fx.sample(net, ROWS, {0: 0}, seed=seed), range(5), joint)
    assert_drawn_from(fx.sample(net, ROWS, {0: 0}, likelihood={4: weights}, seed=seed), range(5), joint * weights)


@pytest.mark.parametrize("seed", range(25))
def test_any_model_is_sampled_from_its_posterior(seed):
    case = random_case(seed, most_vars=4)
    if not case.joint.any():
        with pytest.raises(fx.ImpossibleEvidence):
            fx.sample(case.graph, 1, case.evidence, likelihood=case.likelihood)
        return
    rows = fx.sample(case.graph, ROWS, case.evidence, likelihood=case.likelihood, seed=0)
    assert_drawn_from(rows, [var.label for var in case.variables], case.joint)


def test_noisy_max_many_states_and_zeros():
    random = np.random.default_rng(0)
    wide = random.dirichlet(np.ones(200)) * (np.arange(200) % 3 == 1)
    node = NoisyMax({"B": random.dirichlet(np.ones(5), 2), "A": random.dirichlet(np.ones(5), 3)}, [0.8, 0.2, 0, 0, 0])
    net = fx.BayesianNetwork({"C": node, "A": [0.5, 0.5, 0], "B": [0.3, 0.7], "W": wide / wide.sum()})
    for evidence in ({}, {"C": 3}):
        rows = fx.sample(net, ROWS, evidence, seed=1)
        assert_drawn_from(rows, "ABC", fx.infer(net, evidence).marginal("A", "B", "C").values)
        assert_drawn_from(rows, "W", wide)


def test_a_network_whose_rows_were_overwritten_is_sampled_as_inference_sees_it():
    net = fx.BayesianNetwork({"A": [0.5, 0.5], "B": np.eye(2)}, {"B": "A"})
    net.cpd("B").values[1] = [4, 4]
    assert_drawn_from(fx.sample(net, ROWS, seed=0), "AB", np.array([[1, 0], [4, 4]]))


def test_evidence_near_the_roots_needs_no_junction_tree_of_the_whole():
    parents = {}
    for a, b in generators.grid_edges(45).tolist():
        parents.setdefault(b, []).append(a)
    net = fx.BayesianNetwork({i: np.full([2] * (len(parents.get(i, [])) + 1), 0.5) for i in range(45 * 45)}, parents)
    assert np.all(fx.sample(net, 10, {46: 1}, seed=0)[46] == 1)


def test_nodes_do_not_share_their_random_numbers():
    coins = fx.BayesianNetwork({"A": [0.5, 0.5], "B": [0.5, 0.5]})
    rows = fx.sample(coins, 100_000, seed=0)
    assert np.mean(rows["A"] == rows["B"]) == pytest.approx(0.5, abs=0.01)
    assert np.any(fx.sample(coins, 100)["A"] != fx.sample(coins, 100)["A"])


@pytest.mark.parametrize("evidence", [{}, {0: 1}])
def test_the_seed_alone_decides(evidence):
    net = random_network(0)[0]
    one, many, other = (fx.sample(net, 5000, evidence, seed=s, threads=t) for s, t in [(1, 1), (1, 4), (2, 1)])
    assert all(np.array_equal(one[i], many[i]) for i in range(6))
    assert not np.array_equal(one[3], other[3])


def copies():
    cpds = {"X": [0.5, 0.3, 0.2], "Y": np.eye(3), ("t", 0): {True: 0.9, False: 0.1}, "S": {'a,"b"': 0.4, "NA": 0.6}}
    return fx.BayesianNetwork(cpds, {"Y": "X"}, {"X": [2, 0, 1], "Y": [2, 0, 1]})


@pytest.mark.parametrize("with_pandas", [True, False])
def test_samples_hold_names_and_feed_fit_and_batches(with_pandas, monkeypatch):
    net = copies()
    with monkeypatch.context() as patch:
        if with_pandas:
            pytest.importorskip("pandas")
        else:
            patch.setitem(sys.modules, "pandas", None)
        rows, given = fx.sample(net, 5000, seed=0), fx.sample(net, 50, {"X": 0}, seed=0)
        assert isinstance(rows, dict) != with_pandas
        assert len(fx.sample(net, 0)["X"]) == 0
    assert given["Y"].tolist() == [0] * 50
    assert {type(cell) for cell in rows["t", 0].tolist()} == {bool}
    assert fx.fit(net, rows).model.cpd("X").values == pytest.approx([0.5, 0.3, 0.2], abs=0.03)
    assert fx.JunctionTree(net).infer_batch(given).marginal("Y")[:, 1] == pytest.approx(1)


def test_bad_requests_are_refused():
    with pytest.raises(fx.ImpossibleEvidence):
        fx.sample(copies(), 1, {"X": 0, "Y": 1})
    with pytest.raises(fx.TooLarge, match="the sample needs"):
        fx.sample(copies(), 10**15)
    with pytest.raises(fx.InvalidInput, match="number of samples"):
        fx.sample(copies(), -1)
    with pytest.raises(fx.UnknownName, match="threads"):
        fx.sample(copies(), 1, thread=1)


@pytest.mark.parametrize("name", ["rows.csv", "rows.tsv.gz"])
def test_the_command_writes_what_fit_reads(name, tmp_path):
    pytest.importorskip("pyarrow")
    fx.save(copies(), path := str(tmp_path / "model.xdsl"))
    command = ["sample", path, "-n", "3000", "-e", "X=0", "--seed", "1"]
    assert CliRunner().invoke(main, [*command, "-o", str(tmp_path / name)]).exit_code == 0
    fitted = fx.fit(fx.load(path), tmp_path / name).model
    assert fitted.cpd("X")["0"] > 0.99
    assert fitted.cpd("S").values == pytest.approx([0.4, 0.6], abs=0.03)
    assert len(CliRunner().invoke(main, command).output.splitlines()) == 3001
    assert CliRunner().invoke(main, [*command, "-o", str(tmp_path / "rows.xls")]).exit_code == 2

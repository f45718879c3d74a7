"""Tempering, block Gibbs sampling, and the particles that join-graph propagation and mini-buckets guide."""

import numpy as np
import pytest
from hypothesis import given, settings

import factorix as fx
from grids import grid_edges, spin_glass
from known_truths import formula, hellinger
from oracle import cases

pytestmark = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")
SAMPLERS = [
    "tempering[budget=0.03]",
    "block_gibbs[ibound=4,budget=0.05]",
    "ijgp[ibound=1,samples=20000]",
    "wmb[ibound=1,samples=20000]",
]


@pytest.mark.parametrize("method", SAMPLERS)
@settings(max_examples=25)
@given(case=cases())
def test_a_sampler_finds_the_full_sum(method, case):
    question = {"evidence": case.evidence, "likelihood": case.likelihood, "method": method}
    if case.joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            fx.infer(case.graph, **question)
        return
    result = fx.infer(case.graph, **question)
    assert result.method == "block_gibbs" or result.log_z == pytest.approx(np.log(case.joint.sum()), abs=0.15)
    for var in case.variables:
        assert result.marginal(var).values == pytest.approx(case.marginal(var), abs=0.04)
    assert result.marginal(*case.variables[:2]).values == pytest.approx(case.marginal(*case.variables[:2]), abs=0.05)


@pytest.mark.parametrize(
    "method",
    ["tempering[budget=0.3]", "block_gibbs[budget=0.3]", "ijgp[ibound=5,samples=5e4]", "wmb[ibound=5,samples=5e4]"],
)
@pytest.mark.parametrize("model", [spin_glass(12, 1.0), formula(22, 55, seed=0)], ids=["glass", "formula"])
def test_a_samplers_stated_error_is_about_its_true_one(method, model):
    truth, result = fx.infer(model), fx.infer(model, method=method)
    assert result.error / 10 <= hellinger(result.to_numpy(), truth.to_numpy()) <= 3 * result.error < 0.06
    assert result.method == "block_gibbs" or result.log_z == pytest.approx(truth.log_z, abs=0.3)


@pytest.mark.parametrize("colours", [3, 5])
def test_cluster_moves_weigh_the_modes_of_a_frozen_potts_model(colours):
    unary = np.exp(np.random.default_rng(0).normal(0, 0.1, (36, colours)))
    model = fx.FactorGraph.pairwise(unary, grid_edges(6), np.exp(8 * np.eye(colours)))
    result = fx.infer(model, method="tempering", budget=0.05)
    assert result.to_numpy() == pytest.approx(fx.infer(model).to_numpy(), abs=0.005)


def test_tempering_keeps_small_differences_between_huge_energies():
    model = fx.MarkovNetwork.from_energies({"A": [1e8, 0], ("A", "B"): [[0, 1], [1e8, 1e8 + 0.5]]})
    assert fx.infer(model, method="tempering").to_numpy() == pytest.approx(fx.infer(model).to_numpy(), abs=0.01)


def test_tempering_admits_what_single_precision_cannot_hold():
    model = fx.MarkovNetwork.from_energies(
        {"A": [1e8, 0, 0], ("A", "B"): [[0, 1, 2], [1e8, 1e8 + 0.5, 1e8], [1e8] * 3]}
    )
    assert not fx.infer(model, method="tempering").converged

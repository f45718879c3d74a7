"""The default method knows how wrong it is. Work is counted here, so no test races a clock."""

import numpy as np
import pytest

import factorix as fx
from clock import cut_short
from grids import grid_edges, spin_glass
from known_truths import SPINS, Magnet, formula, hellinger, wide_network

may_not_converge = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")
BRIEF = {"budget": 0.3, "memory_limit": "1MB"}


@pytest.mark.parametrize("field", [0, 0.01])
def test_two_modes_get_their_true_weights_in_marginals_joints_and_log_z(field):
    magnet = Magnet(50, 0.06, field)
    result = fx.infer(magnet.model, budget=0.5)
    assert (result.exact, result.converged) == (False, True)
    assert hellinger(result.to_numpy(), magnet.single) <= 3 * result.error + 0.002 < 0.03
    assert result.marginal(0, 1).values == pytest.approx(magnet.pair, abs=0.015)
    assert result.factor_marginal(50).values == pytest.approx(magnet.pair, abs=0.015)
    assert result.log_z == pytest.approx(magnet.log_z, abs=0.3)
    assert result.log_z_bounds[0] <= magnet.log_z <= result.log_z_bounds[1]


def test_a_gradient_sees_both_modes():
    magnet = Magnet(50, 0.06, 0.01)
    gradient = fx.log_z_gradient(magnet.model, budget=0.5)
    assert gradient[0] == pytest.approx(magnet.single, abs=0.02)
    assert gradient[50] / (50 * 49 / 2) == pytest.approx(magnet.pair, abs=0.02)


@may_not_converge
def test_a_ferromagnet_in_a_weak_field_is_not_taken_for_one_of_its_modes():
    # With no field P = 1/2. The field changes the odds by a factor of at most e^(2 * 400 * 0.0004).
    model = fx.FactorGraph.pairwise(
        np.tile(np.exp(4e-4 * SPINS), (400, 1)), grid_edges(20), np.exp(0.7 * np.outer(SPINS, SPINS))
    )
    up = fx.infer(model, **BRIEF | {"memory_limit": "100kB"}).to_numpy()[:, 1]
    assert 0.55 < up.min() <= up.max() < 0.6


@may_not_converge
@pytest.mark.parametrize("budget", [0.003, 0.03, 0.3])
@pytest.mark.parametrize("coupling", [0.3, 1.0, 4.0])
def test_the_stated_error_covers_the_true_one_or_the_run_has_not_converged(coupling, budget):
    model = spin_glass(15, coupling)
    truth, result = fx.infer(model, method="jtree"), fx.infer(model, budget=budget, memory_limit="20kB")
    assert not result.exact
    assert result.log_z_bounds[0] <= truth.log_z <= result.log_z_bounds[1]
    assert result.converged or budget < 0.3 or coupling > 1
    if result.converged:
        assert hellinger(result.to_numpy(), truth.to_numpy()) <= 3 * result.error + 0.002
        assert result.log_z == pytest.approx(truth.log_z, abs=1)


def test_an_answer_that_nothing_checked_warns_and_says_what_would_help():
    with pytest.warns(fx.ConvergenceWarning, match="no time for a second method.*time_limit"):
        result = fx.infer(Magnet(50, 0.06, 0.01).model, budget=1e-5)
    assert (result.method, result.converged, result.error) == ("bp", False, None)


def test_an_unsatisfiable_formula_never_converges_on_a_count():
    with pytest.raises((fx.ImpossibleEvidence, fx.ConvergenceWarning), match="probability 0|may be none"):
        fx.infer(formula(120, 700, seed=0), **BRIEF)


@may_not_converge
def test_a_count_of_models_is_never_under_one():
    assert fx.infer(formula(150, 600, seed=1), budget=0.01, memory_limit="1MB").log_z >= 0


@may_not_converge
def test_a_wide_network_has_the_log_z_of_its_evidence_alone():
    network = wide_network()
    prior, expected = fx.infer(network, budget=0.2), fx.infer(network, query=[(1, 1)]).marginal((1, 1)).values
    assert prior.log_z == pytest.approx(0, abs=1e-9)
    assert prior.marginal((1, 1)).values == pytest.approx(expected, abs=0.02)
    assert prior.to_numpy().sum(axis=1) == pytest.approx(1)
    assert fx.infer(network, {(1, 1): 0}, budget=0.5).log_z == pytest.approx(np.log(expected[0]), abs=1e-7)


@may_not_converge
def test_without_a_time_limit_the_number_of_threads_changes_nothing():
    model = spin_glass(16, 2.0)
    one, two = (fx.infer(model, threads=threads, budget=0.1, memory_limit="20kB") for threads in (1, 2))
    assert (one.method, one.error, one.log_z) == (two.method, two.error, two.log_z)
    assert np.array_equal(one.to_numpy(), two.to_numpy())


@may_not_converge
@pytest.mark.parametrize("budget", [1e-4, 0.01, 0.1])
def test_the_method_that_a_result_names_can_be_asked_for(budget):
    model = spin_glass(14, 1.5)
    name = fx.infer(model, budget=budget, memory_limit="20kB").method
    assert cut_short(lambda limit: fx.infer(model, method=name, time_limit=limit), 0.05).method == name

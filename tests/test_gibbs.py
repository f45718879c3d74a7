import itertools

import numpy as np
import pytest
from hypothesis import given

import factorix as fx
from approximate import answer, quietly, random_grid, worst_error
from clock import cut_short
from oracle import cases


@given(cases(most_vars=7))
def test_a_run_that_converged_is_right_and_no_sample_is_impossible(case):
    if case.joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            answer(case, "gibbs")
        return
    result = answer(case, "gibbs", max_iter=2000, keep_samples=True)
    columns = [case.graph.vars.index(var) for var in case.variables]
    assert (case.joint[tuple(result.samples[:, columns].T)] > 0).all()
    if result.converged:
        for group in [*([var] for var in case.variables), case.variables[:2]]:
            np.testing.assert_allclose(result.marginal(*group).values, case.marginal(*group), atol=0.03)


@pytest.mark.parametrize("states", [2, 3, 7])
def test_frequencies_approach_the_marginals(states):
    graph = random_grid(3, states=states)  # with 7 states the middle is too large to tabulate
    result = fx.infer(graph, {8: 1}, method="gibbs", max_iter=5000)
    assert worst_error(result, fx.infer(graph, {8: 1}, method="jtree")) < 0.01
    assert 1 <= result.diagnostics["r_hat"] < 1.01
    assert 10_000 < result.diagnostics["ess"] <= 32 * 4000


def test_many_neighbours_and_smoothness_terms():
    random = np.random.default_rng(1)
    pairs = list(itertools.combinations(range(14), 2))
    dense = fx.FactorGraph.pairwise(np.ones((14, 2)), pairs, np.exp(random.normal(0, 0.3, (len(pairs), 2, 2))))
    gaps = np.abs(np.arange(12)[:, None] - np.arange(12))
    banded = fx.FactorGraph.pairwise(
        random.uniform(0.1, 1, (5, 12)), list(itertools.combinations(range(5), 2)), np.exp(-0.3 * np.minimum(gaps, 3))
    )
    for graph in dense, banded:
        assert worst_error(fx.infer(graph, method="gibbs", max_iter=4000), fx.infer(graph, method="enumeration")) < 0.01


@pytest.mark.parametrize(
    ("options", "draws"),
    [
        ({"max_iter": 50, "burn_in": 10, "chains": 3}, 40 * 3),
        ({"max_iter": 50, "burn_in": 10, "thin": 7, "chains": 20}, 5 * 20),
        ({"max_iter": 55, "burn_in": 10, "restart": 20, "chains": 1}, 25),
        ({"max_iter": 9, "burn_in": 0, "thin": 9, "chains": 1}, 1),
    ],
)
def test_the_beliefs_are_the_frequencies_in_the_samples(options, draws):
    graph = random_grid(3, states=3)
    result = quietly(graph, "gibbs", keep_samples=True, **options)
    is_state = result.samples[:, :, None] == np.arange(3)
    assert len(result.samples) == draws
    np.testing.assert_allclose(result.to_numpy(), is_state.mean(axis=0))
    np.testing.assert_allclose(result.to_numpy(), quietly(graph, "gibbs", **options).to_numpy())
    pair = np.einsum("na,nb->ab", is_state[:, 0], is_state[:, 1], dtype=float) / draws
    np.testing.assert_allclose(result.marginal(1, 0).values, pair.T)
    np.testing.assert_allclose(result.factor_marginal(9).values, pair)


def test_a_run_cut_short_has_joint_beliefs_from_the_same_samples():
    result = cut_short(lambda limit: quietly(random_grid(4), "gibbs", max_iter=10**9, time_limit=limit), 0.05)
    np.testing.assert_allclose(result.marginal(0, 5).values.sum(axis=1), result.marginal(0).values, atol=1e-12)


def test_r_hat_is_that_of_the_split_chains():
    result = quietly(random_grid(2, spread=2), "gibbs", max_iter=200, burn_in=0, chains=5, keep_samples=True)
    halves = result.samples.reshape(2, 100, 5, 4).transpose(1, 0, 2, 3).reshape(100, 10, 4)
    within, between = halves.var(axis=0, ddof=1).mean(axis=0), halves.mean(axis=0).var(axis=0, ddof=1)
    moving = within > 0
    assert result.diagnostics["r_hat"] == pytest.approx(np.sqrt(0.99 + between[moving] / within[moving]).max())


@pytest.mark.parametrize("chains", [1, 2, 32])
@pytest.mark.parametrize("leak", [0, 1e-30])
def test_stuck_chains_do_not_converge(chains, leak):
    twins = fx.FactorGraph.pairwise(np.ones((6, 2)), [(i, i + 1) for i in range(5)], [[1, leak], [leak, 1]])
    if leak == 0 or chains == 32:
        assert not any(quietly(twins, "gibbs", chains=chains, seed=seed, max_iter=500).converged for seed in range(5))


def test_a_part_that_random_starts_would_miss_is_noticed():
    switch, bits = fx.Var(99, 2), [fx.Var(i, 3) for i in range(30)]
    graph = fx.FactorGraph([fx.Factor([switch, bit], [[1, 1, 0], [0, 0, 3]]) for bit in bits])
    assert not quietly(graph, "gibbs", max_iter=1000).converged


def test_zeros_that_leave_the_states_connected_do_not_hinder():
    hard_core = fx.FactorGraph.pairwise(np.ones((8, 2)), [(i, (i + 1) % 8) for i in range(8)], [[1, 1], [1, 0]])
    assert worst_error(fx.infer(hard_core, method="gibbs"), fx.infer(hard_core, method="enumeration")) < 0.01


def test_the_best_sample_of_a_small_model_is_the_optimum():
    graph = random_grid(3)
    best = fx.most_probable(graph, {4: 0}, method="gibbs", max_iter=1000)
    assert best.assignment == fx.most_probable(graph, {4: 0}, method="enumeration").assignment
    assert not best.optimal


def test_what_it_cannot_do_is_refused():
    graph = random_grid(3)
    with pytest.raises(fx.Unsupported):
        _ = fx.infer(graph, method="gibbs").log_z
    with pytest.raises(fx.InvalidInput, match="burn_in=10"):
        fx.Gibbs(graph, max_iter=10, burn_in=10)
    with pytest.raises(fx.TooLarge):
        fx.Gibbs(graph, max_iter=10**9, keep_samples=True)

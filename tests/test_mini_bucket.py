"""Bounds on Z, and the search for the most probable assignments, against numpy and the junction tree."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorix as fx
from grids import spin_glass
from oracle import Case, cases

seeds = st.integers(0, 2**32)


def tangled_case(seed):
    """Dense enough that small mini-buckets must be split, with zeros, ties and a wide range."""
    random = np.random.default_rng(seed)
    variables = [fx.Var(label, random.choice([2, 2, 3])) for label in range(9)]
    strength, sparsity, tied = random.choice([0.5, 2, 15]), random.choice([0, 0.05, 0.2]), random.random() < 0.3
    tables = []
    for _ in range(22):
        scope = random.permutation(9)[: random.choice([1, 2, 2, 2, 3])].tolist()
        scores = random.normal(size=[variables[i].states for i in scope])
        tables.append(
            (scope, np.exp(strength * (scores.round() if tied else scores)) * (random.random(scores.shape) >= sparsity))
        )
    return Case(variables, tables, {variables[0]: 0} if random.random() < 0.3 else {}, {})


any_case = cases() | seeds.map(tangled_case)


@given(any_case)
def test_whole_buckets_are_exact(case):
    joint = case.joint
    if joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            fx.infer(case.graph, case.evidence, likelihood=case.likelihood, method="wmb")
        return
    result = fx.infer(case.graph, case.evidence, likelihood=case.likelihood, method="wmb")
    assert result.exact
    assert result.log_z == pytest.approx(np.log(joint.sum()), abs=1e-9)
    for var in case.variables:
        assert result.marginal(var).values == pytest.approx(case.marginal(var), abs=1e-9)


@given(seeds.map(tangled_case), st.integers(1, 5), st.integers(1, 8))
def test_the_bounds_hold_log_z(case, ibound, passes):
    z = case.joint.sum()
    try:
        result = fx.infer(case.graph, case.evidence, method="wmb", ibound=ibound, max_iter=passes, samples=512)
    except fx.ImpossibleEvidence:
        assert z == 0
        return
    lower, upper = result.log_z_bounds
    assert lower - 1e-9 <= np.log(z) <= upper + 1e-9 < np.inf
    assert lower <= result.log_z <= upper
    assert result.to_numpy().sum(axis=1) == pytest.approx(1)


def test_larger_mini_buckets_tighten_the_bounds_and_sampling_finds_the_truth():
    model = spin_glass(12, coupling=1.0)
    truth = fx.infer(model, method="jtree")
    results = [fx.infer(model, method="wmb", ibound=ibound, samples=50_000) for ibound in (3, 6, 9)]
    widths = [np.ptp(result.log_z_bounds) for result in results]
    assert widths == sorted(widths, reverse=True)
    assert not results[-1].exact
    assert results[-1].log_z == pytest.approx(truth.log_z, abs=0.03)
    assert results[-1].to_numpy() == pytest.approx(truth.to_numpy(), abs=0.03)


def test_the_number_of_threads_changes_nothing():
    model = spin_glass(18, coupling=1.0)
    one, two = (fx.infer(model, method="wmb", ibound=15, max_iter=2, samples=1000, threads=n) for n in (1, 2))
    assert one.log_z_bounds == two.log_z_bounds
    assert np.array_equal(one.to_numpy(), two.to_numpy())


@given(any_case, st.sampled_from([1, 3, 20]), st.sampled_from([1, 2, 25]))
def test_the_search_ranks_the_best_assignments(case, ibound, count):
    joint = case.joint
    engine = fx.MiniBucket(case.graph, ibound=ibound)
    if joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            engine.top_assignments(count, case.evidence, likelihood=case.likelihood)
        return
    ranked = engine.top_assignments(count, case.evidence, likelihood=case.likelihood)
    places = [tuple(best.assignment[var] for var in case.variables) for best in ranked]
    assert len(set(places)) == len(places)
    assert [best.log_score for best in ranked] == pytest.approx(np.log(np.sort(joint[joint > 0])[::-1][:count]))
    assert [best.log_score for best in ranked] == pytest.approx(np.log([joint[place] for place in places]))
    assert all(best.optimal and best.upper_bound == best.log_score for best in ranked)


@pytest.mark.parametrize("seed", range(4))
def test_branch_and_bound_closes_the_gap_that_small_mini_buckets_leave(seed):
    model = spin_glass(8, coupling=1.0, seed=seed)
    best = fx.most_probable(model, method="wmb", ibound=4, time_limit=100)
    assert best.optimal
    assert best.log_score == pytest.approx(fx.most_probable(model, method="jtree").log_score)


@pytest.mark.parametrize(
    "smoothness",
    [
        lambda pair: fx.Factor.potts(pair, 3.0),
        lambda pair: fx.Factor.potts(pair, 0.3),
        lambda pair: fx.Factor.truncated_linear(pair, 0.4, 2.5),
        lambda pair: fx.Factor.truncated_linear(pair, 0.2),
        lambda pair: fx.Factor.truncated_quadratic(pair, 0.1, 10),
    ],
)
def test_smoothness_terms_give_what_their_tables_do(smoothness):
    random = np.random.default_rng(0)
    unary = np.exp(random.normal(size=(12, 13)))
    edges = [(i + 1, i) for i in range(12) if i % 3 < 2] + [(i, i + 3) for i in range(9)]
    model = fx.FactorGraph.pairwise(unary, edges, smoothness([fx.Var(0, 13), fx.Var(1, 13)]))
    for evidence in ({}, {4: 7}):
        best = fx.most_probable(model, evidence, method="wmb", ibound=8, time_limit=100)
        assert best.optimal
        assert best.log_score == pytest.approx(fx.most_probable(model, evidence, method="jtree").log_score)
        assert fx.infer(model, evidence, method="wmb").log_z == pytest.approx(fx.infer(model, evidence).log_z)


def colouring(edges, colours):
    nodes = np.max(edges) + 1
    return fx.FactorGraph.pairwise(np.ones((nodes, colours)), edges, 1 - np.eye(colours))


def test_a_sudoku_is_solved():
    puzzle = "8..........36......7..9.2...5...7.......457.....1...3...1....68..85...1..9....4.."
    groups = [lambda i: i // 9, lambda i: i % 9, lambda i: (i // 27, i % 9 // 3)]
    edges = [(i, j) for i, j in itertools.combinations(range(81), 2) if any(g(i) == g(j) for g in groups)]
    best = fx.most_probable(colouring(edges, 9), {i: int(c) - 1 for i, c in enumerate(puzzle) if c != "."})
    assert best.optimal
    assert all(best.assignment[i] != best.assignment[j] for i, j in edges)


def test_no_assignment_of_probability_zero_is_returned():
    pigeons = lambda holes: colouring(list(itertools.combinations(range(holes + 1), 2)), holes)  # noqa: E731
    with pytest.raises(fx.ImpossibleEvidence):
        fx.most_probable(pigeons(5), method="wmb", ibound=5)
    with pytest.raises(fx.OutOfTime, match="positive probability"):
        fx.most_probable(pigeons(30), time_limit=0.1)


def test_a_model_that_threads_sweep_in_blocks_gets_the_same_proof():
    random, n = np.random.default_rng(0), 20_000
    edges = [(i, i + step) for step in (1, 2) for i in range(n - step)]
    smooth = fx.Factor.truncated_linear([fx.Var(0, 11), fx.Var(1, 11)], 0.1, 3)
    model = fx.FactorGraph.pairwise(np.exp(random.normal(size=(n, 11))), edges, smooth)
    one, two = (fx.most_probable(model, method="wmb", threads=threads, time_limit=100) for threads in (1, 2))
    assert (one.log_score, one.upper_bound) == (two.log_score, two.upper_bound)
    assert one.log_score - 1e-6 <= fx.most_probable(model, method="jtree").log_score <= one.upper_bound + 1e-6

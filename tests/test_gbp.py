import itertools

import numpy as np
import pytest
from hypothesis import given

import factorix as fx
from approximate import answer, assert_exact, opposed_pulls, quietly, random_grid, worst_error
from oracle import Case, cases


@pytest.mark.parametrize("options", ["regions=bethe,loop=single", "regions=bethe", "regions=min", "init=random"])
@given(case=cases(forest=True, most_vars=8))
def test_exact_on_forests(case, options):
    assert_exact(case, f"gbp[{options}]")


@given(cases(most_vars=8))
def test_a_join_graph_with_room_is_a_junction_tree(case):
    assert_exact(case, "gbp", regions="join_graph", max_entries=1e6)


@pytest.mark.parametrize("loop", ["single", "double"])
@pytest.mark.parametrize("seed", range(8))
def test_exact_when_the_clusters_form_a_junction_tree(seed, loop):
    random = np.random.default_rng(seed)
    variables = [fx.Var(i, int(random.integers(2, 4))) for i in range(9)]
    windows = [list(range(i, i + 4)) for i in range(5)]  # variable 8 is a component of its own
    scopes = [random.permutation(window)[:size].tolist() for window in windows for size in (2, 3)]
    shapes = [[variables[i].states for i in scope] for scope in scopes]
    tables = [random.uniform(0.2, 2, shape) * (random.random(shape) > 0.08) for shape in shapes]
    case = Case(variables, list(zip(scopes, tables)), {variables[3]: 1} if seed % 2 else {}, {})
    assert_exact(case, "gbp", clusters=windows, loop=loop, tol=1e-11)


@pytest.mark.parametrize("regions", ["min", "bethe", "delta", "loop"])
@given(case=cases(most_vars=7))
def test_the_double_loop_never_raises_the_free_energy(case, regions):
    if case.joint.sum() > 0:
        runs = [answer(case, "gbp", regions=regions, inner_iter=3000, tol=1e-11, max_iter=n) for n in (1, 2, 3, 5, 8)]
        slack = 1e-8 if all(table.all() for _, table in case.tables) else 2e-3  # zeros slow the inner loop down
        assert (np.diff([run.log_z for run in runs]) >= -slack).all()


def test_the_free_energy_falls_strictly_on_a_grid():
    steps = [quietly(random_grid(4), "gbp", inner_iter=1000, tol=1e-12, max_iter=n).log_z for n in range(1, 8)]
    assert (np.diff(steps) > 0).all()


@pytest.mark.parametrize("regions", ["auto", "min", "bethe", "delta", "join_graph"])
@given(case=cases(most_vars=8))
def test_no_possible_state_is_ruled_out(case, regions):
    if case.joint.sum() > 0:
        result = answer(case, "gbp", regions=regions, max_entries=8, max_iter=300)
        assert np.isfinite(result.log_z)
        for var in case.variables:
            assert (result.marginal(var).values[case.marginal(var) > 0] > 0).all()


@pytest.mark.parametrize("states", [2, 3])
def test_squares_beat_pairs_and_every_loop_finds_the_same_point(states):
    graph = random_grid(4 if states == 2 else 3, states=states)
    exact, squares = fx.infer(graph, method="enumeration"), fx.infer(graph, method="gbp")
    pairs = fx.infer(graph, method="gbp", regions="min")
    assert worst_error(pairs, fx.infer(graph, method="bp")) < 1e-7
    assert worst_error(squares, exact) < worst_error(pairs, exact) / 10
    assert not squares.exact
    for options in [{"inner_iter": 5}, {"loop": "single", "damping": 0.6}, {"init": "random"}]:
        assert worst_error(fx.infer(graph, method="gbp", regions="loop", **options), squares) < 1e-6


def test_a_diverging_single_loop_says_so():
    with pytest.warns(fx.ConvergenceWarning):
        result = fx.infer(random_grid(6), method="gbp", regions="loop", loop="single", max_iter=2000)
    assert np.isfinite(result.to_numpy()).all()


def test_larger_join_graphs_are_more_accurate():
    graph = random_grid(7, spread=0.8)
    exact = fx.infer(graph, method="gbp", regions="join_graph", max_entries=2**14)
    errors = [worst_error(fx.infer(graph, method="gbp", regions="join_graph", max_entries=n), exact) for n in (4, 64)]
    assert exact.exact
    assert 0 < errors[1] < errors[0]


def test_pulls_beyond_the_range_of_a_double_cancel():
    result = fx.infer(fx.FactorGraph(opposed_pulls()), method="gbp")
    np.testing.assert_allclose(result.to_numpy(), [[0.25, 0.75]] * 3, atol=1e-9)
    assert result.log_z == pytest.approx(np.log(4) + 4 * np.log(1e-200))


def test_a_long_chain_takes_a_few_sweeps():
    unary = np.ones((5000, 2))
    unary[0] = 1, 3
    chain = fx.FactorGraph.pairwise(unary, [(i, i + 1) for i in range(4999)], np.eye(2))
    result = fx.infer(chain, method="gbp")
    assert result.iterations <= 5
    np.testing.assert_allclose(result.marginal(4999).values, [0.25, 0.75])


def test_bad_regions_are_refused():
    graph = random_grid(7)
    with pytest.raises(fx.TooLarge, match="regions"):
        fx.GBP(graph, clusters=[list(range(49))])
    with pytest.raises(fx.InvalidInput, match="not both"):
        fx.GBP(graph, clusters=[[0, 1]], regions="bethe")
    with pytest.raises(fx.UnknownName, match="99"):
        fx.GBP(graph, clusters=[[0, 99]])


def test_auto_regions_stay_small_on_a_dense_graph():
    graph = fx.FactorGraph.pairwise(np.ones((30, 2)), list(itertools.combinations(range(30), 2)), [[1, 1.02], [1, 1]])
    assert worst_error(fx.infer(graph, method="gbp"), fx.infer(graph, method="bp")) < 1e-7


@pytest.mark.parametrize("temperature", [1.0, 1.5, 1.8])
def test_a_cold_ferromagnet_reaches_its_ordered_phase(temperature):
    index = np.arange(36).reshape(6, 6)
    pairs = [pair for axis in (0, 1) for pair in zip(index.flat, np.roll(index, 1, axis).flat)]
    bond = np.exp(np.array([[1, -1], [-1, 1]]) / temperature)
    result = fx.infer(fx.FactorGraph.pairwise(np.exp([[-1e-4, 1e-4]] * 36), pairs, bond), method="gbp")
    onsager = (1 - np.sinh(2 / temperature) ** -4) ** (1 / 8)
    assert result.marginal(0).values @ [-1, 1] == pytest.approx(onsager, abs=2e-3)


def test_a_sweep_that_met_an_underflow_does_not_end_the_run():
    a, b, c, d = (fx.Var(label, 2) for label in range(4))
    logs = [
        ([c, b], [[113, 59], [328, -8]]),
        ([b, c], [[0, -np.inf], [0, -1]]),
        ([b], [-263, 0]),
        ([b], [407, -349]),
        ([d], [-405, -73]),
        ([a, b], [[12, -154], [111, -283]]),
        ([b, d], [[-23, 70], [-245, -297]]),
    ]
    graph = fx.FactorGraph([fx.Factor(scope, np.exp(table)) for scope, table in logs])
    result = fx.infer(graph, {c: 0}, method="gbp", regions="join_graph", max_entries=8)
    assert (result.exact, result.log_z) == (True, pytest.approx(365))

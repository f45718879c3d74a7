import itertools
import re

import numpy as np
import pytest
from hypothesis import assume, given

import factorix as fx
from bp_reference import assert_same_answer, flood, free_energy_estimate, grid, grid_edges, tangle
from clock import cut_short
from oracle import assert_all_close, cases

SCHEDULES = ["coloured", "parallel", "sequential", "random", "residual"]
LOOPY = {
    "binary": lambda: grid(6, 2),
    "three": lambda: grid(5, 3),
    "four": lambda: grid(5, 4),
    "seven": lambda: grid(5, 7),
    "mixed": lambda: tangle(1),
    "wide": lambda: tangle(2, states=(1, 2, 5), arities=(2, 3, 4)),
}
unconverged = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")


@pytest.mark.parametrize("schedule", SCHEDULES)
@given(case=cases(forest=True, most_vars=8))
def test_bp_on_a_forest_equals_the_full_sum_and_maximum(case, schedule):
    engine, joint = fx.BP(case.graph, schedule=schedule, tol=1e-14), case.joint
    if joint.sum() == 0:
        for ask in (engine.infer, engine.most_probable):
            with pytest.raises(fx.ImpossibleEvidence):
                ask(case.evidence, likelihood=case.likelihood)
        return
    result = engine.infer(case.evidence, likelihood=case.likelihood)
    best = engine.most_probable(case.evidence, likelihood=case.likelihood)
    assert (result.exact and best.optimal) or schedule == "parallel"
    assert result.log_z == pytest.approx(np.log(joint.sum()), abs=1e-10)
    assert best.log_score == pytest.approx(np.log(joint.max()), abs=1e-10)
    found = [read(var).values for var in case.variables for read in (result.marginal, best.max_marginal)]
    expected = [case.marginal(var, reduce=reduce) for var in case.variables for reduce in (np.sum, np.max)]
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), rtol=1e-10)
    scopes = [[case.variables[i] for i in scope] for scope, _ in case.tables]
    subsets = [case.variables[::-3], *[scope[:0:-1] for scope in scopes if len(scope) == 3]]
    found = [result.factor_marginal(f).values for f in range(len(scopes))]
    found += [result.marginal(*subset).values for subset in subsets]
    assert_all_close(found, [case.marginal(*each) for each in scopes + subsets], 1e-10)


@unconverged
@pytest.mark.parametrize("method", ["bp", "trwbp", "bp[schedule=parallel]"])
@given(case=cases())
def test_on_any_graph_bp_rules_out_only_what_is_impossible(case, method):
    engine, joint = fx.Engine(case.graph, method, max_iter=200), case.joint
    if joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            engine.most_probable(case.evidence, likelihood=case.likelihood)
        return
    result = engine.infer(case.evidence, likelihood=case.likelihood)
    best = engine.most_probable(case.evidence, likelihood=case.likelihood)
    assert np.isfinite(result.log_z)
    np.testing.assert_allclose(result.to_numpy().sum(axis=1), 1)
    assert not result.exact or case.graph.is_forest()
    assert best.log_score == pytest.approx(np.log(joint[tuple(best.assignment[var] for var in case.variables)]))


@pytest.mark.parametrize("name", LOOPY)
def test_every_schedule_reaches_the_fixed_point_of_the_equations(name):
    graph = LOOPY[name]()
    expected = flood(graph, 40)
    for schedule, damping in itertools.product(SCHEDULES, [0, 0.3]):
        result = fx.BP(graph, schedule=schedule, damping=damping, tol=1e-11).infer()
        assert result.converged
        assert not result.exact
        assert result.log_z == pytest.approx(expected.log_z, abs=1e-8)
        np.testing.assert_allclose(
            np.concatenate(list(result.marginals().values())), np.concatenate(expected.marginals), atol=1e-8
        )
        for f, belief in enumerate(expected.factor_beliefs):
            assert np.abs(result.factor_marginal(f).values - belief).max() < 1e-8


@unconverged
@pytest.mark.parametrize("name", LOOPY)
@pytest.mark.parametrize("damping", [0, 0.4])
def test_a_zero_tolerance_runs_exactly_the_sweeps_asked_for(name, damping):
    graph = LOOPY[name]()
    engine = fx.BP(graph, schedule="parallel", damping=damping, tol=0, max_iter=3)
    for result, reduce in [(engine.infer(), np.sum), (engine.most_probable().max_marginals(), np.max)]:
        assert result.iterations == len(result.residuals) == 3
        expected = flood(graph, 3, damping=damping, reduce=reduce).marginals
        np.testing.assert_allclose(
            np.concatenate(list(result.marginals().values())), np.concatenate(expected), atol=1e-12
        )
    assert fx.BP(graph, tol=0, max_iter=300).infer().iterations == 300


def test_a_run_that_is_cut_short_says_so():
    with pytest.warns(fx.ConvergenceWarning):
        assert not fx.BP(grid(6, 2), max_iter=2).infer().converged
    with pytest.warns(fx.ConvergenceWarning):
        assert not cut_short(lambda limit: fx.BP(grid(6, 2), time_limit=limit).infer(), 1e-9).converged


def test_bp_does_not_call_its_answer_on_a_loop_exact():
    a, b, c, d = (fx.Var(i, 2) for i in range(4))
    copy = [[0.9, 0.1], [0.1, 0.9]]
    result = fx.BP(
        fx.FactorGraph([fx.Factor([a, b], copy), fx.Factor([a, c], copy), fx.Factor.parity([b, c, d])])
    ).infer()
    assert result.marginal(d).values[1] == pytest.approx(0.5)
    assert not result.exact


@pytest.mark.parametrize("scale", [1e-300, 1e300])
@pytest.mark.parametrize("states", [2, 3])
def test_a_long_chain_of_extreme_tables_is_exact(scale, states):
    n, table = 100_000, np.ones((states, states)) + 1e4 * np.eye(states)
    unary = np.full((n, states), scale)
    unary[0, 1:] = 0
    graph = fx.FactorGraph.pairwise(unary, np.stack([np.arange(n - 1), np.arange(1, n)], axis=1), scale * table)
    result = fx.BP(graph).infer()
    assert result.exact
    assert result.log_z == pytest.approx((2 * n - 1) * np.log(scale) + (n - 1) * np.log(table[0].sum()), rel=1e-13)
    memory = (1e4 / (1e4 + states)) ** np.arange(n)
    np.testing.assert_allclose(result.to_numpy()[:, 0], memory + (1 - memory) / states, atol=1e-10)
    assert not fx.BP(graph).most_probable().to_numpy().any()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("states", [2, 3])
def test_thousands_of_children_may_contradict_each_other(states, dtype):
    n, table = 5000, np.full((states, states), 0.1) + (1 - 0.1 * states) * np.eye(states)
    unary = np.ones((n + 1, states))
    unary[0, :2] = 0.3, 0.7
    graph = fx.FactorGraph.pairwise(unary, [(0, child) for child in range(1, n + 1)], table)
    result = fx.BP(graph, dtype=dtype).infer({child: int(child > n // 2) for child in range(1, n + 1)})
    np.testing.assert_allclose(result.marginal(0).values[:2], [0.3, 0.7], rtol=1e-10)
    assert result.log_z == pytest.approx(n / 2 * np.log(0.1 * table[0, 0]), rel=1e-12)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_numbers_beyond_the_range_of_a_double_may_cancel_on_a_loop(schedule):
    graph = grid(4, 3)
    tilt = np.array([1e-300, 1, 1e300])[:, None]
    tilted = list(graph.factors)
    for f, power in [(16, 1), (28, -1)]:  # two edges from variable 0
        tilted[f] = fx.Factor(tilted[f].vars, tilted[f].values * tilt**power)
    assert_same_answer(fx.BP(fx.FactorGraph(tilted), schedule=schedule).infer(), fx.BP(graph).infer())


def test_max_product_does_not_underflow():
    n = 2000
    edges = [(i, i + 1) for i in range(n - 1)]
    best = fx.BP(fx.FactorGraph.pairwise(np.tile([0.001, 0.002], (n, 1)), edges, [[2, 1], [1, 2]])).most_probable()
    assert best.to_numpy().all()
    assert best.log_score == pytest.approx(-11043.615, abs=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_decoding_a_tree_full_of_ties_is_optimal(seed):
    random = np.random.default_rng(seed)
    variables = [fx.Var(label, 2 + seed % 2) for label in random.permutation(9)]
    factors = []
    for child in range(1, 9, 2):
        scope = [variables[random.integers(child)], *variables[child : child + 2]]
        factors.append(fx.Factor(scope, random.integers(1, 3, [var.states for var in scope])))
    graph = fx.FactorGraph(factors)
    assert fx.BP(graph).most_probable().log_score == pytest.approx(fx.Enumeration(graph).most_probable().log_score)


@pytest.mark.parametrize("name", ["maxprodbug", "maxprodbug2", "maxprodbug3", "jtreemapbug"])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_decoding_is_consistent_on_libdais_tied_models(shared, name, schedule):
    graph = fx.load(shared / "data" / "libdai" / f"{name}.fg")
    best = fx.BP(graph, schedule=schedule).most_probable()
    assert best.log_score == pytest.approx(fx.JunctionTree(graph).most_probable().log_score)


@unconverged
def test_decoding_backs_out_of_dead_ends_and_proves_impossibility():
    random = np.random.default_rng(0)
    planted = np.arange(60) % 3
    edges = [(a, b) for a, b in random.integers(60, size=(230, 2)) if planted[a] != planted[b]]
    assert fx.BP(fx.FactorGraph.pairwise(np.ones((60, 3)), edges, 1 - np.eye(3))).most_probable().log_score == 0
    clique = fx.FactorGraph.pairwise(np.ones((4, 3)), list(itertools.combinations(range(4), 2)), 1 - np.eye(3))
    with pytest.raises(fx.ImpossibleEvidence):
        fx.BP(clique).most_probable()


@pytest.mark.parametrize("name", ["binary", "mixed"])
def test_a_warm_start_needs_one_sweep_and_forgets_old_evidence(name):
    graph = LOOPY[name]()
    engine = fx.BP(graph)
    cold = fx.BP(graph, tol=1e-13).infer()
    assert engine.infer(start=engine.infer()).iterations == 1
    assert engine.infer(start=cold).iterations == 1
    assert fx.BP(graph, schedule="parallel").infer(start=cold).iterations == 1
    assert_same_answer(engine.infer(start=engine.infer({0: 1, 7: 0})), cold)
    assert_same_answer(engine.infer({3: 1}, start=cold), engine.infer({3: 1}))


def test_a_warm_start_drops_the_zeros_of_the_run_before():
    graph = fx.FactorGraph.pairwise(np.tile([1, 2, 3], (9, 1)), grid_edges(3), [[0, 1, 1], [1, 1, 1], [1, 1, 1]])
    engine = fx.BP(graph)
    assert_same_answer(engine.infer(start=engine.infer({4: 0})), engine.infer())


def test_a_result_outlives_writes_that_the_next_run_sees():
    graph = grid(4, 2)
    engine = fx.BP(graph)
    before, untouched = engine.infer(), fx.BP(graph.copy()).infer()
    graph.factors[20].values[0, 1] = 0
    assert engine.infer().factor_marginal(20).values[0, 1] == 0
    assert_same_answer(before, untouched)
    np.testing.assert_array_equal(before.factor_marginal(20).values, untouched.factor_marginal(20).values)


@unconverged
@pytest.mark.parametrize("states", [2, 3, 9])
@pytest.mark.parametrize("schedule", ["coloured", "parallel"])
def test_the_number_of_threads_changes_no_bit(states, schedule):
    graph = grid(300 // states, states)
    one, many = (fx.BP(graph, schedule=schedule, max_iter=6, threads=threads).infer() for threads in (1, 4))
    np.testing.assert_array_equal(one.to_numpy(), many.to_numpy())
    assert one.log_z == many.log_z


@pytest.mark.parametrize("name", LOOPY)
def test_float32_converges_to_the_same_answer_in_fewer_digits(name):
    graph = LOOPY[name]()
    single, double = fx.BP(graph, dtype="float32").infer({1: 0}), fx.BP(graph).infer({1: 0})
    assert single.converged
    assert_same_answer(single, double, atol=5e-5)
    assert not np.array_equal(single.to_numpy(), double.to_numpy())


def test_the_rows_of_libdais_regression_file_are_reproduced(shared):
    folder = shared / "data" / "libdai"
    graph, aliases = fx.load(folder / "testfast.fg"), fx.read_aliases(folder / "aliases.conf")
    exact = fx.JunctionTree(graph)
    rows = re.findall(
        r"^((?:F|TRW)?[BM]P\w*) +\t(.*)\n((?:# \(.*\n){16})", (folder / "testfast.out").read_text(), re.MULTILINE
    )
    assert len(rows) > 40
    for name, columns, beliefs in rows:
        result = fx.infer(graph, method=name, aliases=aliases)
        marginals = result.to_numpy()
        joints = [result.factor_marginal(f).values for f in range(len(graph.factors))]
        if "MP" in name:  # the file feeds max-marginals to the Bethe formula, and subtracts this constant
            truth = exact.most_probable().max_marginals()
            log_z_error = free_energy_estimate(graph, marginals, joints, np.ones(len(joints))) - 10.7131771346
        else:
            truth = exact.infer()
            log_z_error = result.log_z - truth.log_z
        of_vars = np.abs(marginals - truth.to_numpy()).sum(axis=1) / 2
        of_factors = [np.abs(joint - truth.factor_marginal(f).values).sum() / 2 for f, joint in enumerate(joints)]
        ours = [of_vars.max(), of_vars.mean(), max(of_factors), np.mean(of_factors), log_z_error]
        np.testing.assert_allclose(ours, np.array(columns.split()[:5], float), rtol=1e-3, err_msg=name)
        np.testing.assert_allclose(marginals.ravel(), np.array(re.findall(r"\d\.\d+e.\d+", beliefs), float), rtol=1e-3)


@pytest.mark.parametrize(("dtype", "power", "atol"), [("float64", 150, 1e-9), ("float32", 12, 1e-4)])
@given(case=cases(forest=True, most_vars=8))
def test_a_forest_stays_exact_when_its_numbers_span_the_whole_range(case, dtype, power, atol):
    graph = case._replace(tables=[(scope, table**power) for scope, table in case.tables]).graph
    assume(case.joint.sum() > 0)
    result, expected = fx.BP(graph, dtype=dtype).infer(case.evidence), fx.Enumeration(graph).infer(case.evidence)
    assert_same_answer(result, expected, atol=atol)


@pytest.mark.parametrize(("dtype", "atol"), [("float64", 1e-9), ("float32", 1e-4)])
@pytest.mark.parametrize("seed", range(20))
def test_a_binary_tree_is_exact_under_extreme_fields(seed, dtype, atol):
    random = np.random.default_rng(seed)
    reach = 7 if dtype == "float32" else 75
    unary = 10 ** random.uniform(-2 * reach, 2 * reach, (9, 2))
    tables = np.exp(random.normal(size=(8, 2, 2))) * 10 ** random.uniform(-reach / 3, reach / 3, (8, 2, 1))
    graph = fx.FactorGraph.pairwise(unary, [(random.integers(i), i) for i in range(1, 9)], tables)
    result, expected = fx.BP(graph, dtype=dtype).infer({4: 1}), fx.Enumeration(graph).infer({4: 1})
    assert_same_answer(result, expected, atol=atol)
    np.testing.assert_allclose(result.factor_marginal(12).values, expected.factor_marginal(12).values, atol=atol)

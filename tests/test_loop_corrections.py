"""MR and LC, against numpy's sums, BP, and libDAI's published numbers."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorix as fx
from clock import cut_short
from oracle import Case, assert_all_close, cases

may_not_converge = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")


def loop_case(seed, *, spins=False):
    """One loop, and a separate pair. Unless `spins`, some of the loop's factors have a third variable."""
    random = np.random.default_rng(seed)
    n = int(random.integers(3, 6))
    scopes = [[i, (i + 1) % n] for i in range(n)] + [[n, n + 1]]
    count = n + 2
    for scope in scopes[:2]:
        if not spins and random.random() < 0.4:
            scope.append(count)
            count += 1
    scopes += [[i] for i in range(count) if random.random() < 0.7]
    variables = [fx.Var(label, 2 if spins else random.integers(2, 4)) for label in random.permutation(count)]
    sparsity, tables = random.choice([0, 0.15]), []
    for scope in scopes:
        shape = [variables[i].states for i in scope]
        tables.append((scope, np.exp(random.normal(size=shape)) * (random.random(shape) >= sparsity)))
    evidence = {var: int(random.integers(var.states)) for var in variables if random.random() < 0.08}
    likelihood = {var: random.uniform(0.1, 2, var.states) for var in variables if random.random() < 0.15}
    return Case(variables, tables, evidence, likelihood)


def grid(side, states=2, coupling=0.5, seed=0):
    index, random = np.arange(side * side).reshape(side, side), np.random.default_rng(seed)
    edges = np.c_[np.r_[index[:, :-1].ravel(), index[:-1].ravel()], np.r_[index[:, 1:].ravel(), index[1:].ravel()]]
    tables = np.exp(random.normal(0, coupling, (len(edges), states, states)))
    return fx.FactorGraph.pairwise(np.exp(random.normal(0, 0.3, (side * side, states))), edges, tables)


def assert_exact(case, atol=1e-7, **options):
    """The method gives numpy's marginals, or refuses impossible evidence. Returns its result, if any."""
    ask = {"evidence": case.evidence, "likelihood": case.likelihood, **options}
    if case.joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            fx.infer(case.graph, **ask)
        return None
    result = fx.infer(case.graph, **ask)
    assert_all_close([result.marginal(v).values for v in case.variables], [*map(case.marginal, case.variables)], atol)
    return result


def worst_error(graph, method):
    return np.abs(fx.infer(graph, method=method).to_numpy() - fx.infer(graph, method="jtree").to_numpy()).max()


@given(st.integers(0, 2**32))
def test_lc_with_full_cavities_is_exact_on_a_single_loop(seed):
    assert_exact(loop_case(seed), method="lc")


@pytest.mark.parametrize("inner", ["jtree", "enumeration"])
@given(case=cases())
def test_lc_with_exact_cavities_is_exact_on_any_model(inner, case):
    result = assert_exact(case, method=f"lc[method={inner}]")
    if result is not None:
        pair = case.variables[:2]  # a belief of its own if they are neighbours, and otherwise one by clamping
        np.testing.assert_allclose(result.marginal(*pair).values, case.marginal(*pair), atol=1e-7)


@pytest.mark.parametrize("cavity", ["full", "pair", "pair2", "uniform"])
@given(case=cases(forest=True))
def test_lc_is_exact_on_forests(cavity, case):
    assert_exact(case, method="lc", cavity=cavity)


@pytest.mark.parametrize("schedule", ["sequential", "random"])
@pytest.mark.parametrize("damping", [0, 0.4])
def test_lc_with_uniform_cavities_is_bp_even_with_zeros(schedule, damping):
    graph = grid(4, states=3)
    for factor in list(graph.factors)[16::3]:
        factor.values[0, 1] = factor.values[2, 2] = 0
    lc = fx.LC(graph, cavity="uniform", schedule=schedule, damping=damping).infer({5: 1})
    np.testing.assert_allclose(lc.to_numpy(), fx.BP(graph).infer({5: 1}).to_numpy(), atol=1e-7)


@pytest.mark.parametrize("cavity", ["response", "clamping", "exact"])
@given(seed=st.integers(0, 2**32))
def test_mr_is_exact_on_a_single_loop(cavity, seed):
    assert_exact(loop_case(seed, spins=True), method="mr", cavity=cavity)


@may_not_converge
@pytest.mark.parametrize(("method", "spins"), [("mr", True), ("mr[cavity=clamping]", True), ("lc", False)])
@pytest.mark.parametrize("power", [5, 20])
def test_a_strongly_coupled_loop_is_exact_or_marked_unconverged(method, spins, power):
    converged = 0
    for seed in range(120):
        case = loop_case(seed, spins=spins)
        case = case._replace(tables=[(scope, table**power) for scope, table in case.tables])
        if (
            case.joint.sum() > 0
            and fx.Engine(case.graph, method).infer(case.evidence, likelihood=case.likelihood).converged
        ):
            converged += assert_exact(case, atol=1e-5, method=method).converged
    assert converged > (75 if spins and power == 20 else 80)  # MR distrusts rounding that such couplings magnify


@pytest.mark.parametrize("method", ["lc[method=jtree]", "cbp[max_levels=30]"])
def test_structured_factors_are_taken(method):
    v = [fx.Var(i, 2) for i in range(12)]
    factors = [fx.Factor([var], [1, 1 + i / 4]) for i, var in enumerate(v)]
    factors += [fx.Factor.parity(v), fx.Factor.potts(v[:2], 3), fx.Factor.noisy_or(v[1:3], v[3], [0.6, 0.7], 0.1)]
    assert worst_error(fx.FactorGraph(factors), method) < 1e-7


@may_not_converge
@pytest.mark.parametrize("cavity", ["response", "clamping"])
@pytest.mark.parametrize("coupling", [10, 50])
def test_mr_does_not_converge_on_magnified_rounding(cavity, coupling):
    trusted = 0
    for seed in range(300):
        random = np.random.default_rng(seed)
        n = int(random.integers(3, 9))
        fields = np.exp(random.normal(size=(n, 2)) * random.choice([0.3, coupling]))
        tables = np.exp(random.normal(size=(n, 1, 1)) * coupling * np.array([[1, -1], [-1, 1]]))
        ring = fx.FactorGraph.pairwise(fields, [(i, (i + 1) % n) for i in range(n)], tables)
        if (result := fx.infer(ring, method="mr", cavity=cavity)).converged:
            np.testing.assert_allclose(result.to_numpy(), fx.infer(ring, method="enumeration").to_numpy(), atol=1e-5)
            trusted += 1
    assert trusted > 100


def test_mr_merges_factors_on_one_pair():
    random = np.random.default_rng(1)
    tables = [(scope, random.uniform(0.2, 3, (2, 2))) for scope in ([0, 1], [1, 0], [1, 2], [2, 0], [0, 2])]
    assert_exact(Case([fx.Var(i, 2) for i in range(3)], tables, {}, {}), method="mr")


def test_mr_takes_a_hub_only_with_linear_updates():
    random = np.random.default_rng(2)
    edges = [[0, k] for k in range(1, 40)]
    star = fx.FactorGraph.pairwise(random.uniform(0.5, 2, (40, 2)), edges, random.uniform(0.5, 2, (39, 2, 2)))
    assert worst_error(star, "mr[updates=linear]") < 1e-8
    with pytest.raises(fx.TooLarge, match="variable 0 has 39 neighbours.*linear"):
        fx.infer(star, method="mr")
    with pytest.raises(fx.TooLarge, match="variable 0 and its 39 neighbours"):
        fx.infer(star, method="lc")


@pytest.mark.parametrize(
    ("states", "cause"), [([2, 3], "variable 1 has 3 states"), ([1, 2], "has 1 state"), ([2, 2, 2], "has 3 variables")]
)
def test_mr_refuses_what_is_not_binary_and_pairwise(states, cause):
    graph = fx.FactorGraph([fx.Factor([fx.Var(i, k) for i, k in enumerate(states)], np.ones(states))])
    with pytest.raises(fx.Unsupported, match=cause):
        fx.MR(graph)


@pytest.mark.parametrize("method", ["mr", "mr[updates=linear]", "mr[cavity=clamping]", "lc", "lc[cavity=pair2]"])
def test_corrections_beat_bp_on_a_grid(method):
    graph = grid(6, coupling=0.7)
    assert worst_error(graph, method) < worst_error(graph, "bp") / 3


@pytest.mark.parametrize("method", ["mr[cavity=clamping]", "lc[cavity=pair]", "lc[cavity=pair2]", "lc"])
def test_the_scale_of_z_does_not_matter(method):
    graph = grid(4)
    expected = fx.infer(graph, method=method).to_numpy()
    for scale in (1e200, 1e-200):
        scaled = fx.FactorGraph([fx.Factor(factor.vars, factor.values * scale) for factor in graph.factors])
        np.testing.assert_allclose(fx.infer(scaled, method=method).to_numpy(), expected, atol=1e-8)


@pytest.mark.parametrize("method", ["mr", "lc", "cbp[max_levels=4]"])
def test_shared_and_structured_tables_answer_like_plain_ones(method):
    random = np.random.default_rng(3)
    unary, edges = random.uniform(0.5, 2, (4, 2)), list(itertools.combinations(range(4), 2))
    table = np.array([[2.0, 1.0], [0.7, 1.5]])
    shared, plain = (fx.FactorGraph.pairwise(unary, edges, t) for t in (table, np.tile(table, (6, 1, 1))))
    np.testing.assert_allclose(*(fx.infer(g, method=method).to_numpy() for g in (shared, plain)), atol=1e-8)


@pytest.mark.parametrize("method", ["mr", "lc"])
def test_an_unconverged_cavity_is_reported(method):
    with pytest.warns(fx.ConvergenceWarning):
        assert not fx.infer(grid(4), method=f"{method}[method=bp[max_iter=2]]").converged


@pytest.mark.parametrize("method", ["mr", "lc", "decmap"])
def test_there_is_no_log_z(method):
    with pytest.raises(fx.Unsupported, match="bp"):
        _ = fx.infer(grid(3), method=method).log_z


@pytest.mark.parametrize("method", ["mr", "lc", "cbp", "decmap"])
def test_a_wrong_inner_method_is_refused_when_planning(method):
    with pytest.raises(fx.UnknownName, match="damping"):
        fx.Engine(grid(2), f"{method}[method=bp[dampin=0.1]]")
    if method != "decmap":
        with pytest.raises(fx.Unsupported, match="needs log Z"):
            fx.Engine(grid(2), f"{method}[method=mr]")


@pytest.mark.parametrize("method", ["mr", "lc", "cbp[max_levels=60]", "decmap"])
def test_a_time_limit_gives_an_answer_marked_unconverged(method):
    with pytest.warns(fx.ConvergenceWarning):
        result = cut_short(lambda limit: fx.infer(grid(12), method=method, time_limit=limit), 1e-6)
    np.testing.assert_allclose(result.to_numpy().sum(axis=1), 1)


@pytest.mark.parametrize("method", ["mr", "lc[schedule=random]", "cbp[choose=random,max_levels=8]", "decmap"])
def test_the_thread_count_changes_no_digit(method):
    one, many = (fx.infer(grid(6), method=method, threads=threads, seed=5).to_numpy() for threads in (1, 4))
    np.testing.assert_array_equal(one, many)


@may_not_converge
@pytest.mark.parametrize("method", ["mr", "mr[updates=linear]", "lc", "cbp[max_levels=4]"])
def test_strong_frustration_gives_probabilities(method):
    for seed in range(4):
        table = fx.infer(grid(4, coupling=6, seed=seed), method=method).to_numpy()
        assert (table >= 0).all()
        np.testing.assert_allclose(table.sum(axis=1), 1)

"""The junction tree against numpy, on every route that a question can take."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import factorix as fx
from oracle import Case, assert_all_close, cases, random_case

HEURISTICS = ["search", "min_fill", "weighted_min_fill", "min_weight", "min_neighbours"]


def wide_case(seed):
    """A model whose cliques are large enough for the vector kernels, with up to a million joint states."""
    random = np.random.default_rng(seed)
    choices = [[2], [2, 3], [2, 3, 5, 7], [3, 11, 17], [2, 131, 140]][seed % 5]
    states = []
    while np.prod(states) * max(choices) < 1e6:
        states.append(int(random.choice(choices)))
    variables = [fx.Var(i, k) for i, k in enumerate(states)]
    tables = []
    for _ in range(3 * len(states)):
        scope = random.permutation(len(states))[: random.integers(2, 5)].tolist()
        shape = [states[i] for i in scope]
        tables.append((scope, random.random(shape) * (random.random(shape) > 0.02)))
    return Case(variables, tables, {}, {variables[0]: random.random(states[0])})


class Remembered(Case):
    """A case that computes its joint table once."""

    @property
    def joint(self):
        if not hasattr(self, "table"):
            self.table = np.ones([var.states for var in self.variables])
            own = [([self.variables.index(var)], weights) for var, weights in self.likelihood.items()]
            for scope, table in self.tables + own:
                shape = [var.states if i in scope else 1 for i, var in enumerate(self.variables)]
                self.table *= table.transpose(np.argsort(scope)).reshape(shape)
        return self.table


def check(engine, case):
    ask = {"evidence": case.evidence, "likelihood": case.likelihood}
    joint = case.joint
    if joint.sum() == 0:
        for question in [engine.infer, engine.most_probable]:
            with pytest.raises(fx.ImpossibleEvidence):
                question(**ask)
        return
    result, best = engine.infer(**ask), engine.most_probable(**ask)
    assert result.exact
    assert best.optimal
    assert result.log_z == pytest.approx(np.log(joint.sum()), abs=1e-10)
    assert best.log_score == pytest.approx(np.log(joint.max()), abs=1e-10)
    assert joint[tuple(best.assignment[var] for var in case.variables)] == pytest.approx(joint.max())
    some = case.variables[:: max(1, len(case.variables) // 4)]
    subsets = [[var] for var in some] + [case.variables[-2:], some[::-2]]
    found = [read(*subset).values for subset in subsets for read in (result.marginal, best.max_marginal)]
    expected = [case.marginal(*subset, reduce=reduce) for subset in subsets for reduce in (np.sum, np.max)]
    for f, (scope, _) in enumerate(case.tables[:6]):
        found.append(result.factor_marginal(f).values)
        expected.append(case.marginal(*[case.variables[i] for i in scope]))
    assert_all_close(found, expected, 1e-12)


def with_other_evidence(case, seed):
    random = np.random.default_rng(seed)
    return case._replace(
        evidence={var: int(random.integers(var.states)) for var in case.variables if random.random() < 0.25},
        likelihood={var: random.choice([0, 0.3, 1, 5], var.states) for var in case.variables if random.random() < 0.1},
    )


def check_marginal_map(engine, case, over):
    if case.joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            engine.most_probable(case.evidence, likelihood=case.likelihood, over=over)
        return
    best = engine.most_probable(case.evidence, likelihood=case.likelihood, over=over)
    table = case.marginal(*over)
    assert table[tuple(best.assignment[var] for var in over)] == pytest.approx(table.max())
    assert best.log_score == pytest.approx(np.log(table.max() * case.joint.sum()), abs=1e-10)


@settings(max_examples=200)
@given(cases(most_vars=8), st.sampled_from(HEURISTICS))
def test_a_first_question_equals_the_full_sum_and_maximum(case, heuristic):
    graph = case.graph

    class Fresh:
        def __getattr__(self, name):
            return getattr(fx.JunctionTree(graph, heuristic=heuristic), name)

    check(Fresh(), case)


@given(cases(most_vars=8))
def test_later_questions_on_one_engine_do_too(case):
    engine = fx.JunctionTree(case.graph)
    for seed in range(4):
        check(engine, with_other_evidence(case, seed))


@pytest.mark.parametrize("seed", range(5))
def test_large_cliques(seed):
    case = Remembered(*wide_case(seed))
    check(fx.JunctionTree(case.graph), case)


@given(cases(most_vars=8), st.integers(1, 3))
def test_marginal_map_maximises_the_sum(case, step):
    check_marginal_map(fx.JunctionTree(case.graph), case, case.variables[::step])


@given(cases(most_vars=8))
def test_a_query_answers_the_rest_when_it_is_read(case):
    ask = {"evidence": case.evidence, "likelihood": case.likelihood, "query": case.variables[:1], "method": "jtree"}
    if case.joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            fx.infer(case.graph, **ask)
        return
    result = fx.infer(case.graph, **ask)
    for var in case.variables:
        np.testing.assert_allclose(result.marginal(var).values, case.marginal(var), atol=1e-12)
    assert result.log_z == pytest.approx(np.log(case.joint.sum()), abs=1e-10)


def grid(side, seed=0):
    index = np.arange(side * side).reshape(side, side)
    edges = np.concatenate([np.stack([a[:, :-1].ravel(), a[:, 1:].ravel()], axis=1) for a in [index, index.T]])
    random = np.random.default_rng(seed)
    return fx.FactorGraph.pairwise(random.random((side * side, 2)), edges, random.random((len(edges), 2, 2)) + 0.2)


def predicted(engine):
    """Operations, bytes, and log2 of the largest table."""
    return engine._core.cost([])


def test_a_query_leaves_out_what_does_not_bear_on_it():
    side, random = 50, np.random.default_rng(0)
    x = [fx.Var(i, 2) for i in range(side * side + 1)]
    tables = []
    for i in range(side * side):  # a directed grid, far too wide to solve whole
        parents = [x[j] for j, there in [(i - 1, i % side), (i - side, i >= side)] if there]
        tables.append(fx.Factor([*parents, x[i]], random.dirichlet([1, 1], [2] * len(parents))))
    result = fx.infer(fx.FactorGraph(tables), {x[0]: 1}, query=[x[1]], method="jtree")
    np.testing.assert_allclose(result.marginal(x[1]).values, tables[1].values[1])
    assert result.log_z == pytest.approx(np.log(tables[0].values[1]))
    beside = fx.FactorGraph([*grid(side).factors, fx.Factor([x[-1]], [1, 3])])
    assert fx.infer(beside, query=[x[-1]], method="jtree").marginal(x[-1]).values == pytest.approx([0.25, 0.75])


def test_a_query_does_not_hide_impossible_evidence_elsewhere():
    x = [fx.Var(i, 2) for i in range(4)]
    odd_cycle = [fx.Factor(pair, [[0, 1], [1, 0]]) for pair in itertools.combinations(x[:3], 2)]
    with pytest.raises(fx.ImpossibleEvidence):
        fx.infer(fx.FactorGraph([*odd_cycle, fx.Factor([x[3]], [1, 1])]), query=[x[3]], method="jtree")


def test_a_result_outlives_later_runs_and_writes():
    a, b = fx.Var(0, 2), fx.Var(1, 2)
    graph = fx.FactorGraph([fx.Factor([a, b], [[1, 0], [1, 2]])])
    engine = fx.JunctionTree(graph)
    results = [engine.infer(evidence) for evidence in [{}, {a: 1}, {b: 0}, {}]]
    graph.factors[0].values[0, 1] = 4  # a zero that the circuit relied on
    assert engine.infer({a: 0}).marginal(b).values == pytest.approx([0.2, 0.8])
    graph.factors[0].values[0, 0] = 12
    for _ in range(3):
        assert engine.infer({b: 0}).log_z == pytest.approx(np.log(13))
        assert engine.infer().log_z == pytest.approx(np.log(19))
    for result in [results[0], results[-1]]:
        np.testing.assert_allclose(result.marginal(a, b).values, [[0.25, 0], [0.25, 0.5]])


def test_a_grid_gets_its_true_width():
    assert predicted(fx.JunctionTree(grid(20), effort=0.1))[2] <= 20
    assert predicted(fx.JunctionTree(grid(20), heuristic="min_fill"))[2] > 25


@pytest.mark.parametrize(("side", "options"), [(16, {"memory_limit": "1MB", "max_slowdown": 1}), (40, {}), (300, {})])
def test_too_wide_a_model_is_refused_with_its_needs(side, options):
    with pytest.raises(fx.TooLarge, match=r"needs .*B of memory, but the limit is"):
        fx.infer(grid(side), method="jtree", **options)


@pytest.mark.parametrize("share", [0.4, 0.15, 0.08])
def test_less_memory_gives_the_same_answers(share):
    graph = grid(16)
    free = fx.JunctionTree(graph)
    limit = int(share * predicted(free)[1])
    tight = fx.JunctionTree(graph, memory_limit=limit, max_slowdown=1000)
    assert predicted(tight)[1] <= limit
    expected, found = free.infer(), tight.infer()
    assert found.log_z == pytest.approx(expected.log_z, abs=1e-10)
    np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(), atol=1e-12)
    np.testing.assert_allclose(found.marginal(3, 100).values, expected.marginal(3, 100).values, atol=1e-12)
    np.testing.assert_allclose(found.factor_marginal(300).values, expected.factor_marginal(300).values, atol=1e-12)
    assert tight.most_probable().assignment == free.most_probable().assignment


def test_slices_of_one_large_clique():
    random = np.random.default_rng(1)
    x = [fx.Var(i, 2 + i % 2) for i in range(14)]
    pairs = itertools.combinations(range(14), 2)
    tables = [([i, j], random.random((x[i].states, x[j].states)) + 0.3) for i, j in pairs]
    tables[0][1][0, 0] = tables[5][1][1, 1] = 0
    case = Remembered(x, tables, {}, {})
    engine = fx.JunctionTree(case.graph, memory_limit="60kB", max_slowdown=1000)
    check(engine, case)
    check_marginal_map(engine, case, x[:9])


def test_threads_do_not_change_a_bit():
    graph = grid(17)
    one, two = (fx.infer(graph, method="jtree", threads=threads) for threads in [1, 2])
    assert one.log_z == two.log_z
    np.testing.assert_array_equal(one.to_numpy(), two.to_numpy())


def test_a_time_limit_ends_the_planning_too():
    with pytest.raises(fx.OutOfTime):
        fx.JunctionTree(grid(100), time_limit=1e-9).cost()


def test_expanding_structured_factors_counts_against_the_memory_limit():
    edges, weights = [(i, i + 1) for i in range(50)], np.linspace(1, 2, 50)
    model = fx.MarkovNetwork.from_pairwise_energies(np.zeros((51, 100)), edges, "linear", pairwise_weight=weights)
    with pytest.raises(fx.TooLarge, match=r"expanding .* the limit is 2 MB"):
        fx.infer(model, method="jtree", memory_limit="2MB")


def test_a_time_limit_ends_an_exact_run():
    with pytest.raises(fx.OutOfTime):
        fx.infer(grid(20), method="jtree", time_limit=1e-4)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_a_long_chain_of_extreme_tables(scale):
    n = 100_000
    edges = np.stack([np.arange(n - 1), np.arange(1, n)], axis=1)
    graph = fx.FactorGraph.pairwise(np.full((n, 2), scale), edges, scale * np.array([[2.0, 1], [1, 2]]))
    engine = fx.JunctionTree(graph)
    for state in [0, 1]:
        result = engine.infer({0: state})
        assert result.log_z == pytest.approx((2 * n - 1) * np.log(scale) + (n - 1) * np.log(3), rel=1e-13)
        np.testing.assert_allclose(result.to_numpy()[:, state], 0.5 + 0.5 * 3.0 ** -np.arange(n), atol=1e-12)
    assert engine.most_probable({5: 1}).to_numpy().all()


def test_children_that_contradict_each_other():
    n, hub = 5000, fx.Var(0, 2)
    children = [fx.Factor([hub, fx.Var(i + 1, 2)], [[0.99, 0.01], [0.01, 0.99]]) for i in range(n)]
    engine = fx.JunctionTree(fx.FactorGraph([fx.Factor([hub], [0.3, 0.7]), *children]))
    for flip in [0, 1, 0]:
        evidence = {i + 1: int(i < n // 2) ^ flip for i in range(n)}
        result = engine.infer(evidence)
        assert result.marginal(hub).values == pytest.approx([0.3, 0.7], abs=1e-10)
        assert result.log_z == pytest.approx(n / 2 * np.log(0.99 * 0.01), rel=1e-12)
        assert engine.most_probable(evidence).assignment[hub] == 1


@pytest.mark.parametrize("seed", range(40))
def test_tables_that_span_the_whole_range(seed):
    case = random_case(seed, most_vars=7, evidence=False)
    random = np.random.default_rng(seed)
    reach = [100, 200, 300][seed % 3]
    case = case._replace(tables=[(s, t * 10.0 ** random.uniform(-reach, reach, t.shape)) for s, t in case.tables])
    graph = case.graph
    engine, reference = fx.JunctionTree(graph), fx.Enumeration(graph)  # which adds logarithms
    for other in [with_other_evidence(case, k) for k in range(4)]:
        ask = {"evidence": other.evidence, "likelihood": other.likelihood}
        try:
            expected = reference.infer(**ask)
        except fx.ImpossibleEvidence:
            with pytest.raises(fx.ImpossibleEvidence):
                engine.infer(**ask)
            continue
        result = engine.infer(**ask)
        assert result.log_z == pytest.approx(expected.log_z, abs=1e-9)
        np.testing.assert_allclose(result.to_numpy(), expected.to_numpy(), atol=1e-10)
        assert engine.most_probable(**ask).log_score == pytest.approx(reference.most_probable(**ask).log_score)


@given(cases(most_vars=12))
def test_cliques_are_maximal_cover_the_factors_and_form_a_junction_tree(case):
    graph = case.graph
    cliques, edges = fx._core.clique_tree(graph._core)
    cliques = [{graph.vars[i] for i in clique} for clique in cliques]
    assert not any(a <= b for a, b in itertools.permutations(cliques, 2))
    assert all(any(set(factor.vars) <= clique for clique in cliques) for factor in graph.factors)
    nodes = [fx.Var(k, 1) for k in range(len(cliques))]
    assert fx.FactorGraph([fx.Factor([nodes[a], nodes[b]], [[1]]) for a, b in edges], nodes).is_tree()
    for var in graph.vars:
        assert sum(var in cliques[a] & cliques[b] for a, b in edges) == sum(var in clique for clique in cliques) - 1

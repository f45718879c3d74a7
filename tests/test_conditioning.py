"""Conditioned BP, back-propagation and decimation."""

import itertools

import numpy as np
import pytest
from hypothesis import given

import factorix as fx
from factorix.backprop import back_propagate
from oracle import Case, assert_all_close, cases, random_case
from test_loop_corrections import assert_exact, grid, may_not_converge, worst_error

COSTS = ["bethe", "variable_entropy", "factor_entropy"]
COSTS += [f"gibbs_{g}{over}" for g in ("b", "b2", "exp") for over in ("", "_factor")]


@pytest.mark.parametrize("clamp", ["variable", "factor"])
@pytest.mark.parametrize("choose", ["random", "entropy", "backprop", "change", "cost"])
@given(case=cases(most_vars=5))
def test_cbp_is_exact_at_full_depth(choose, clamp, case):
    result = assert_exact(case, method="cbp", choose=choose, clamp=clamp, max_levels=1000)
    if result is not None:
        assert result.exact
        assert result.log_z == pytest.approx(np.log(case.joint.sum()), abs=1e-8)
        expected = [case.marginal(*(case.variables[i] for i in scope)) for scope, _ in case.tables]
        assert_all_close([result.factor_marginal(f).values for f in range(len(expected))], expected, 1e-8)


def test_cbp_goes_on_where_bp_is_falsely_certain():
    tables = [([i, (i + 1) % 3], np.eye(2)) for i in range(3)] + [([0], np.array([1.0, 1e3]))]
    assert_exact(Case([fx.Var(i, 2) for i in range(3)], tables, {}, {}), method="cbp[method=bp[tol=0,max_iter=30]]")


def test_cbp_without_splits_is_bp():
    cbp, bp = fx.CBP(grid(4), max_levels=0).infer({3: 1}), fx.BP(grid(4)).infer({3: 1})
    assert not cbp.exact
    assert cbp.log_z == pytest.approx(bp.log_z, abs=1e-9)
    np.testing.assert_allclose(cbp.to_numpy(), bp.to_numpy(), atol=1e-9)


@pytest.mark.parametrize("choose", ["backprop", "cost"])
@pytest.mark.parametrize("cost", COSTS)
def test_every_cost_leads_to_better_answers_than_bp(choose, cost):
    graph = grid(3, coupling=0.8)
    assert worst_error(graph, f"cbp[choose={choose},cost={cost},max_levels=6]") < worst_error(graph, "bp") / 2


@pytest.mark.parametrize(("recursion", "tol"), [("log_z", 0.05), ("belief_change", 1e-4)])
def test_a_recursion_rule_saves_splits(recursion, tol):
    full, pruned = (fx.CBP(grid(5), max_levels=7, recursion=recursion, recursion_tol=t).infer() for t in (0, tol))
    assert 1 < pruned.iterations < full.iterations == 127
    assert pruned.log_z == pytest.approx(full.log_z, abs=0.01)


def test_cbp_stops_below_the_least_gradient():
    assert fx.CBP(grid(4), min_gradient=100).infer().iterations == 0


def test_cbp_keeps_to_its_memory_limit():
    assert fx.CBP(grid(5), memory_limit="400kB").infer().log_z == pytest.approx(
        fx.CBP(grid(5)).infer().log_z, abs=1e-12
    )
    with pytest.raises(fx.TooLarge, match="open branches"):
        fx.CBP(grid(8), max_levels=50, memory_limit="200kB").infer()


def test_cbp_runs_over_other_methods():
    graph = grid(4)
    assert worst_error(graph, "cbp[method=mf,choose=entropy,max_levels=8]") < worst_error(graph, "mf") / 2


def cost_by_numpy(cost, case, x):
    result = fx.BP(case.graph, tol=1e-14, damping=0.2).infer(case.evidence, likelihood=case.likelihood)
    if cost == "bethe":
        return -result.log_z
    if "factor" in cost:
        beliefs = [(scope, result.factor_marginal(f).values) for f, (scope, _) in enumerate(case.tables)]
    else:
        beliefs = [([i], result.marginal(var).values) for i, var in enumerate(case.variables)]
    if "entropy" in cost:
        return sum(b[b > 0] @ np.log(b[b > 0]) for _, b in beliefs)
    chosen = np.array([b[tuple(x[i] for i in scope)] for scope, b in beliefs])
    return {"b": chosen, "b2": chosen**2 / 2, "exp": np.exp(chosen)}[cost.split("_")[1]].sum()


@pytest.mark.parametrize("cost", COSTS)
def test_the_back_propagated_gradient_equals_finite_differences(cost):
    compared = 0
    for seed in range(60):
        case, random = random_case(seed), np.random.default_rng(seed)
        if case.joint.sum() == 0 or not case.tables:
            continue
        x = [int(random.integers(var.states)) for var in case.variables]
        ask = {"evidence": case.evidence, "likelihood": case.likelihood, "tol": 1e-14, "damping": 0.2}
        value, gradient = back_propagate(case.graph, cost, assignment=dict(zip(case.variables, x, strict=True)), **ask)
        direction = [random.normal(size=np.shape(table)) for _, table in case.tables]
        moved = [
            case._replace(tables=[(s, t * np.exp(h * d)) for (s, t), d in zip(case.tables, direction, strict=True)])
            for h in (1e-5, -1e-5)
        ]
        slope = (cost_by_numpy(cost, moved[0], x) - cost_by_numpy(cost, moved[1], x)) / 2e-5
        assert value == pytest.approx(cost_by_numpy(cost, case, x), abs=1e-9)
        assert sum(np.sum(g * d) for g, d in zip(gradient, direction, strict=True)) == pytest.approx(slope, abs=1e-6)
        compared += 1
    assert compared > 30


def test_back_propagation_names_what_it_lacks():
    with pytest.raises(fx.InvalidInput, match="a state for variable 1"):
        back_propagate(grid(2), "gibbs_b", assignment={0: 0})
    with pytest.raises(fx.InvalidInput, match="one of bethe"):
        back_propagate(grid(2), "entropy")
    with pytest.raises(fx.OutOfTime, match="no stable fixed point"):
        back_propagate(grid(3), max_iter=1)


@may_not_converge
@pytest.mark.parametrize("inner", ["method=jtree", "fraction=0", "fraction=1", "guide=sum,warm=0", "method=lc"])
@given(case=cases())
def test_decimation_finds_a_possible_assignment_whenever_there_is_one(inner, case):
    ask = {"evidence": case.evidence, "likelihood": case.likelihood, "method": f"decmap[{inner}]"}
    if case.joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            fx.most_probable(case.graph, **ask)
        return
    best = fx.most_probable(case.graph, **ask)
    score = case.joint[tuple(best.assignment[var] for var in case.variables)]
    assert best.log_score == pytest.approx(np.log(score), abs=1e-9)
    assert best.optimal or inner != "method=jtree"
    assert not best.optimal or score == pytest.approx(case.joint.max())


def colouring(nodes, edges, colours):
    return fx.FactorGraph.pairwise(np.ones((nodes, colours)), edges, 1 - np.eye(colours))


def test_decimation_breaks_ties_consistently():
    ring = colouring(30, [[i, (i + 1) % 30] for i in range(30)], 2)
    assert fx.DecMAP(ring, fraction=1).most_probable().log_score == 0


@may_not_converge
def test_decimation_backs_out_of_a_contradiction():
    # The likelier state of the switch forbids equal colours on a triangle of binary variables, which BP cannot see.
    switch, *corners = (fx.Var(i, 2) for i in range(4))
    table = np.stack([np.ones((2, 2)), 1 - np.eye(2)])
    factors = [fx.Factor([switch, a, b], table) for a, b in itertools.combinations(corners, 2)]
    graph = fx.FactorGraph([fx.Factor([switch], [1, 1000]), *factors])
    assert fx.DecMAP(graph).most_probable().assignment[switch] == 0
    with pytest.raises(fx.OutOfTime, match="max_backtracks"):
        fx.DecMAP(graph, max_backtracks=0).most_probable()


def test_decimation_settles_ties_in_separate_parts_together():
    pairs = colouring(2000, [[i, i + 1] for i in range(0, 2000, 2)], 2)
    best = fx.DecMAP(pairs).most_probable()
    assert best.log_score == 0
    assert best.iterations < 200


def test_decimation_turns_to_marginals_where_max_product_oscillates():
    couplings = np.random.default_rng(0).normal(0, 0.6, 15)[:, None, None] * np.array([[1, -1], [-1, 1]])
    unary = np.random.default_rng(1).uniform(0.8, 1.2, (6, 2))
    graph = fx.FactorGraph.pairwise(unary, list(itertools.combinations(range(6), 2)), np.exp(couplings))
    with pytest.warns(fx.ConvergenceWarning):
        fx.DecMAP(graph, guide="max").most_probable()
    assert fx.DecMAP(graph).most_probable().converged


def test_decimation_proves_that_no_colouring_exists():
    with pytest.raises(fx.ImpossibleEvidence):
        fx.DecMAP(colouring(4, list(itertools.combinations(range(4), 2)), 3)).most_probable()


def test_decimation_refuses_a_marginal_map():
    with pytest.raises(fx.Unsupported, match="auto"):
        fx.DecMAP(grid(2)).most_probable(over=[0])

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorix as fx
from approximate import answer, assert_exact, opposed_pulls, random_grid, worst_error
from oracle import Case, cases


def tree_and_one_factor(seed):
    """A random forest of pairs, and one more factor over two to five variables."""
    random = np.random.default_rng(seed)
    labels = random.permutation(8)
    variables = [
        fx.Var(int(label), int(random.choice([1, 2, 2, 3, 4]) if seed % 2 else seed % 3 + 2)) for label in labels
    ]
    pairs = [[i, int(random.integers(i))] for i in range(1, 8)]
    scopes = [*pairs[: random.integers(5, 8)], [0], [5], random.permutation(8)[: random.integers(2, 6)].tolist()]
    shapes = [[variables[i].states for i in scope] for scope in scopes]
    tables = [np.exp(random.normal(size=shape)) * (random.random(shape) > 0.1) for shape in shapes]
    evidence = {var: 0 for var in variables if random.random() < 0.15}
    return Case(variables, list(zip(scopes, tables)), evidence, {}), [[variables[i] for i in pair] for pair in pairs]


@pytest.mark.parametrize("strength", ["information", "coupling"])
@given(case=cases(forest=True, most_vars=8))
def test_exact_on_forests(case, strength):
    assert_exact(case, "treeep", strength=strength)


@given(st.integers(0, 10**6))
def test_exact_with_one_factor_off_the_tree(seed):
    case, tree = tree_and_one_factor(seed)
    assert_exact(case, "treeep", tree=tree)


def test_the_tail_of_a_triangle_hears_of_the_loop():
    random = np.random.default_rng(0)
    pairs = [[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5]]
    tables = [(pair, np.exp(2 * random.normal(size=(2, 2)))) for pair in pairs]
    assert_exact(Case([fx.Var(i, 2) for i in range(6)], tables, {}, {}), "treeep")


@given(cases(most_vars=8))
def test_no_possible_state_is_ruled_out(case):
    if case.joint.sum() > 0:
        result = answer(case, "treeep", max_iter=8)
        assert np.isfinite(result.log_z)
        for var in case.variables:
            assert (result.marginal(var).values[case.marginal(var) > 0] > 0).all()


@pytest.mark.parametrize("states", [2, 3, 5])
def test_it_beats_bp_and_damping_keeps_the_fixed_point(states):
    graph = random_grid(3, states=states)
    exact, result = fx.infer(graph, method="enumeration"), fx.infer(graph, method="treeep")
    assert worst_error(result, exact) < worst_error(fx.infer(graph, method="bp"), exact)
    assert not result.exact
    damped = fx.infer(graph, method="treeep", damping=0.4)
    assert worst_error(damped, result) < 1e-7
    assert damped.log_z == pytest.approx(result.log_z, abs=1e-7)


def test_pulls_beyond_the_range_of_a_double_cancel():
    graph = fx.FactorGraph([*opposed_pulls(), fx.Factor([fx.Var(0, 2), fx.Var(2, 2)], [[2, 1], [1, 2]])])
    result = fx.infer(graph, method="treeep", tree=[[0, 1], [0, 2]])
    np.testing.assert_allclose(result.to_numpy(), [[0.25, 0.75]] * 3, atol=1e-9)
    assert result.log_z == pytest.approx(np.log(8) + 4 * np.log(1e-200))


def test_a_write_to_the_tables_chooses_the_tree_again():
    graph = random_grid(3)
    engine = fx.TreeEP(graph)
    engine.infer()
    for factor in graph.factors[-4:]:
        factor.values[:] = [[30, 1], [1, 30]]
    assert worst_error(engine.infer(), fx.TreeEP(graph).infer()) == 0


@pytest.mark.parametrize(("tree", "cause"), [([[0, 1], [1, 2], [2, 0]], "cycle"), ([[0, 1, 2]], "3 variables")])
def test_a_bad_tree_is_refused(tree, cause):
    with pytest.raises(fx.InvalidInput, match=cause):
        fx.TreeEP(random_grid(3), tree=tree)

import copy
import gc
import multiprocessing
import pickle

import numpy as np
import pytest
from hypothesis import given

import factorix as fx
from oracle import cases

A, B, C, D = fx.Var(0, 2), fx.Var(5, 2), fx.Var(7, 2), fx.Var(9, 3)


def several_components():
    return fx.FactorGraph([fx.Factor([A, B], [[1, 2], [3, 4]]), fx.Factor(C, [1, 4])], [D])


def ab(states):
    factors = [fx.Factor(A, [0.3, 0.7]), fx.Factor([A, B], [[0.8, 0.2], [0.4, 0.6]])]
    return fx.FactorGraph(factors, names={A: "A", B: "B"}, states={"A": states, "B": states})


def test_neighbours_components_and_trees():
    graph = several_components()
    assert graph.vars == (A, B, C, D)
    assert (graph.neighbors(A), graph.markov_blanket(5), graph.factors_of(C)) == (fx.VarSet(B), [0], [1])
    assert graph.components() == [[0, 5], [7], [9]]
    assert (graph.is_forest(), graph.is_tree()) == (True, False)
    assert fx.FactorGraph([fx.Factor([A, B, C]), fx.Factor([C, D])]).is_tree()
    assert not fx.FactorGraph([fx.Factor([A, B]), fx.Factor([B, A])]).is_forest()


@given(cases())
def test_clamping_and_log_score_agree_with_the_joint_table(case):
    clamped, joint = case.graph.clamp(case.evidence, case.likelihood), case.joint
    for x in list(np.ndindex(joint.shape))[::7]:
        assert np.exp(clamped.log_score(dict(zip(case.variables, x)))) == pytest.approx(joint[x])


def test_a_graph_copies_its_factors_and_its_views_outlive_it():
    f = fx.Factor([B, A], [[1, 2], [3, 4]])
    graph = fx.FactorGraph([f, f])
    f.values[:] = 0
    view = graph.factors[0].values
    view[0, 1] = 20
    assert graph.factors[0].flat.tolist() == [1, 20, 3, 4]
    assert graph.factors[-1].flat.tolist() == [1, 2, 3, 4]
    assert graph.log_score({A: 1, B: 0}) == pytest.approx(np.log(40))
    del graph
    gc.collect()
    assert view.tolist() == [[1, 20], [3, 4]]


@pytest.mark.parametrize("shared", [False, True])
def test_pairwise_equals_the_graph_built_factor_by_factor(shared):
    random = np.random.default_rng(0)
    unary, edges = random.random((4, 3)), [(0, 1), (2, 1), (3, 0), (0, 1)]
    tables = random.random((3, 3) if shared else (4, 3, 3))
    x = [fx.Var(i, 3) for i in range(4)]
    expected = [fx.Factor(x[i], unary[i]) for i in range(4)]
    expected += [fx.Factor([x[i], x[j]], tables if shared else tables[e]) for e, (i, j) in enumerate(edges)]
    for got, wanted in zip(fx.FactorGraph.pairwise(unary, edges, tables).factors, expected, strict=True):
        assert got.vars == wanted.vars
        np.testing.assert_array_equal(got.values, wanted.values)
        np.testing.assert_array_equal(got.flat, wanted.flat)


def test_a_write_to_a_shared_table_changes_every_factor_that_shares_it():
    first = fx.Factor([A, B], [[1, 2], [3, 4]])
    built = fx.FactorGraph([first, first.shared_with([C, B])])
    from_arrays = fx.FactorGraph.pairwise(np.ones((3, 2)), [(0, 1), (2, 1)], first)
    for graph in (built, from_arrays, pickle.loads(pickle.dumps(built)), fx.FactorGraph(built.factors)):
        graph.factors[-2].values[0, 1] += 10
        np.testing.assert_array_equal(graph.factors[-1].values, graph.factors[-2].values)
        assert graph.factors[-1].values[0, 1] in (12, 22)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (
            lambda: fx.FactorGraph([fx.Factor(A), fx.Factor(B, [1, -2])]),
            r"factor 1 over \(5\) has -2 at linear state 1",
        ),
        (lambda: fx.FactorGraph([fx.Factor(A, [1, np.inf])]), "has inf"),
        (lambda: fx.FactorGraph([fx.Factor(A), fx.Factor(fx.Var(0, 3))]), "in one place"),
        (lambda: fx.FactorGraph.pairwise(np.ones((2, 2)), [(0, 2)], np.ones((2, 2))), r"edge 0 is \(0, 2\)"),
        (lambda: fx.FactorGraph.pairwise(np.ones((2, 2)), [(1, 1)], np.ones((2, 2))), "two different labels"),
        (lambda: fx.FactorGraph.pairwise(np.ones((2, 2)), [(0, 0.5)], np.ones((2, 2))), "whole numbers"),
        (lambda: fx.FactorGraph.pairwise(np.ones((2, 2)), [(0, 1)], np.ones((2, 2, 2))), "tables needs shape"),
        (lambda: several_components().factors[2], "no factor 2"),
        (lambda: several_components().log_score({A: 0}), "no state for 5, 7, 9"),
        (lambda: ab(["no", "no"]), "'no' names two states of 'A'"),
        (lambda: ab(["no", "yes"]).clamp({"b": "no"}), "did you mean 'B'"),
        (lambda: ab(["no", "yes"]).clamp({"B": 1}), "'B' has no state 1; its states are 'no', 'yes'"),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises(fx.InvalidInput, match=cause):
        make()


def test_a_numeric_name_is_never_taken_for_a_number():
    result = fx.infer(ab([1, 0]), {"B": 0}, method="enumeration")
    assert result.marginal("A")[0] == pytest.approx(0.875)
    graph = fx.FactorGraph([fx.Factor([A, B])], names={A: 1, B: 2})
    with pytest.raises(fx.UnknownName):
        graph.var(0)


def posterior(graph):
    return fx.infer(graph, {"B": 11}, method="enumeration").marginal("A")


def test_names_and_their_types_survive_a_trip_to_a_spawned_process():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        marginal = pool.apply(posterior, [ab([10, 11])])
    assert (marginal.names, marginal[11]) == (("A",), pytest.approx(0.875))


def test_a_copy_has_tables_of_its_own():
    graph = several_components()
    for twin in (copy.copy(graph), copy.deepcopy(graph), graph.copy(), pickle.loads(pickle.dumps(graph))):
        twin.factors[0].values[:] = 0
        assert (twin.vars, graph.factors[0].sum()) == (graph.vars, 10)
    assert repr(graph) == "<FactorGraph: 4 variables (0, 5, 7, 9), 2 factors>"

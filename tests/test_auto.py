"""The default method: exact where that fits, and honest where it does not."""

import warnings

import numpy as np
import pytest
from hypothesis import given

import factorix as fx
from clock import cut_short
from grids import grid_edges, spin_glass
from oracle import cases

may_not_converge = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")
TINY = "20kB"  # too little for a junction tree on the grids here, however it is sliced


def hellinger(p, q):
    return np.sqrt(((np.sqrt(p) - np.sqrt(q)) ** 2).sum(axis=1) / 2).mean()


@given(cases())
def test_small_models_are_solved_exactly(case):
    joint = case.joint
    if joint.sum() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            fx.infer(case.graph, case.evidence, likelihood=case.likelihood)
        return
    result = fx.infer(case.graph, case.evidence, likelihood=case.likelihood)
    best = fx.most_probable(case.graph, case.evidence, likelihood=case.likelihood)
    assert (result.method, result.exact, best.optimal) == ("jtree", True, True)
    assert result.log_z_bounds == pytest.approx([np.log(joint.sum())] * 2)
    assert result.marginal(*case.variables[:2]).values == pytest.approx(case.marginal(*case.variables[:2]))
    assert best.log_score == pytest.approx(np.log(joint.max()))


def test_an_exact_result_never_yields_an_approximation():
    wide, alone = spin_glass(17, 1.0), fx.Var(1000, 2)
    model = fx.FactorGraph([*wide.factors, fx.Factor([alone], [1, 3])])
    result = fx.infer(model, query=[alone], memory_limit=TINY)
    assert (result.exact, result.marginal(alone)[1]) == (True, pytest.approx(0.75))
    assert "0.75" in result._repr_html_()
    for read in (result.marginals, lambda: result.marginal(0), lambda: result.marginal(0, alone)):
        with pytest.raises(fx.TooLarge, match="this result is exact"):
            read()


def test_a_proved_optimum_never_yields_approximate_max_marginals():
    model = fx.FactorGraph.pairwise(np.tile([1.0, 2.0], (1600, 1)), grid_edges(40), 1 + np.eye(2))
    best = fx.most_probable(model)
    assert best.optimal
    with pytest.raises(fx.TooLarge, match="this result is exact"):
        best.max_marginal(0)


@may_not_converge
@pytest.mark.parametrize("spoilt", [False, True])
def test_the_bound_on_a_networks_evidence_uses_its_rows_only_while_they_sum_to_one(spoilt):
    random = np.random.default_rng(0)
    parents = {i: sorted(set(random.integers(max(0, i - 14), i, 4).tolist())) for i in range(1, 150)}
    model = fx.BayesianNetwork(
        {i: random.dirichlet([1, 1], [2] * len(parents.get(i, []))) for i in range(150)}, parents
    )
    if spoilt:
        model.cpd(149).values[...] *= 1e9
    question = {"evidence": {140: 0, 145: 1}, "likelihood": {3: [5, 2]}}
    result = fx.infer(model, **question, memory_limit="5kB", budget=0.05)
    lower, upper = result.log_z_bounds
    assert lower <= fx.infer(model, **question).log_z <= upper
    assert not result.exact
    assert spoilt or upper < np.log(5)


@may_not_converge
def test_a_huge_glass_gets_bounds_and_probabilities_from_little_work():
    result = fx.infer(spin_glass(120, 1.5), budget=0.04)
    lower, upper = result.log_z_bounds
    assert -np.inf < lower <= result.log_z <= upper < np.inf
    np.testing.assert_allclose(result.to_numpy().sum(axis=1), 1)


def test_an_approximation_is_not_passed_off_as_exact():
    a, b, c, d = (fx.Var(label, 2) for label in range(4))
    copy = [[0.9, 0.1], [0.1, 0.9]]
    model = fx.FactorGraph(
        [fx.Factor([a], [0.5, 0.5]), fx.Factor([a, b], copy), fx.Factor([a, c], copy), fx.Factor.parity([b, c, d])]
    )
    default, loopy = fx.infer(model), fx.infer(model, method="bp")
    assert (default.marginal(d)[1], default.exact) == (pytest.approx(0.18), True)
    assert (loopy.marginal(d)[1], loopy.exact) == (pytest.approx(0.5), False)


@may_not_converge
@pytest.mark.parametrize(("states", "coupling", "forbidden"), [(2, 1.0, 0), (2, 3.0, 0), (3, 1.0, 0.05)])
def test_a_model_too_wide_gets_bounds_and_beats_bp(states, coupling, forbidden):
    model = spin_glass(17 if states == 2 else 12, coupling, states=states, forbidden=forbidden)
    evidence = {5: 1}
    truth, loopy = fx.infer(model, evidence, method="jtree"), fx.infer(model, evidence, method="bp")
    result = fx.infer(model, evidence, memory_limit=TINY, budget=0.1)
    lower, upper = result.log_z_bounds
    assert not result.exact
    assert -np.inf < lower <= truth.log_z <= upper < np.inf
    assert lower <= result.log_z <= upper
    assert hellinger(result.to_numpy(), truth.to_numpy()) < hellinger(loopy.to_numpy(), truth.to_numpy())
    assert result.marginal(20, 21).values.sum(axis=1) == pytest.approx(result.marginal(20).values, abs=1e-3)


@may_not_converge
@pytest.mark.parametrize("seconds", [1e-6, 0.01, 0.1])
def test_any_time_limit_gets_valid_answers(seconds):
    model = spin_glass(60, coupling=1.0)
    result = cut_short(lambda limit: fx.infer(model, time_limit=limit), seconds)
    best = cut_short(lambda limit: fx.most_probable(model, time_limit=limit), seconds)
    assert result.to_numpy().sum(axis=1) == pytest.approx(1)
    assert best.log_score == pytest.approx(model.log_score(best.assignment))
    assert best.log_score < best.upper_bound
    assert best.log_score < result.log_z_bounds[1]
    assert (result.exact, best.optimal, best.exact) == (False, False, False)


@may_not_converge
def test_the_least_work_gets_finite_bounds():
    model = spin_glass(60, coupling=1.0)
    result, best = fx.infer(model, budget=0.01), fx.most_probable(model, budget=0.01)
    assert best.log_score < best.upper_bound < np.inf
    assert best.log_score < result.log_z_bounds[1] < np.inf


def test_evidence_can_make_a_wide_model_exact():
    model = spin_glass(60, coupling=1.0)
    walls = {i: 0 for i in range(3600) if i // 60 % 6 == 0}
    assert fx.infer(model, walls).exact
    assert fx.Engine(model).most_probable(walls).optimal


def test_the_map_of_a_noisy_or_with_a_hundred_parents():
    random = np.random.default_rng(1)
    parents, child = [fx.Var(label, 2) for label in range(100)], fx.Var(100, 2)
    priors, strengths = random.uniform(0.01, 0.1, 100), random.uniform(0.2, 0.9, 100)
    factors = [fx.Factor([var], [1 - p, p]) for var, p in zip(parents, priors)]
    model = fx.FactorGraph([*factors, fx.Factor.noisy_or(parents, child, strengths, leak=1e-3)])
    one_cause = np.log1p(-priors).sum() + np.log(priors / (1 - priors) * (1 - 0.999 * (1 - strengths)))
    ranked = fx.top_assignments(model, 3, {child: 1})
    assert [best.log_score for best in ranked] == pytest.approx(np.sort(one_cause)[::-1][:3])
    best = fx.most_probable(model, {child: 1})
    assert best.optimal
    assert best.assignment[one_cause.argmax()] == 1
    assert sum(fx.most_probable(model).assignment.values()) == 0


@may_not_converge
def test_a_marginal_map_too_wide_is_scored_truly():
    model = spin_glass(14, coupling=1.0)
    over = [i for i in range(196) if (i + i // 14) % 2 == 0]
    best = fx.most_probable(model, over=over, memory_limit=TINY, budget=0.3)
    assert sorted(best.assignment) == over
    assert best.log_score == pytest.approx(fx.infer(model, best.assignment).log_z)
    assert best.log_score <= best.upper_bound < np.inf
    joint = fx.most_probable(model).assignment
    assert best.log_score >= fx.infer(model, {i: joint[i] for i in over}).log_z - 1e-9


@may_not_converge
def test_a_marginal_map_leaves_a_rest_that_may_be_too_wide_as_well():
    best = fx.most_probable(spin_glass(14, coupling=1.0), over=[0, 100], memory_limit=TINY, budget=0.1)
    assert (sorted(best.assignment), best.optimal) == ([0, 100], False)
    assert best.upper_bound >= fx.most_probable(spin_glass(14, coupling=1.0), over=[0, 100]).log_score


@pytest.mark.parametrize("states", [2, 3, 4])
@pytest.mark.parametrize("attractive", [False, True])
def test_a_long_strip_gets_the_optimum_whether_or_not_the_dual_proves_it(states, attractive):
    random, cells = np.random.default_rng(states), np.arange(600).reshape(100, 6)
    edges = np.concatenate([np.stack([a[:-1].ravel(), a[1:].ravel()], axis=1) for a in (cells, cells.T)])
    tables = np.exp(random.normal(size=(len(edges), states, states)) * (0.1 if attractive else 2) + np.eye(states))
    model = fx.FactorGraph.pairwise(np.exp(random.normal(size=(600, states))), edges, tables)
    truth, best = (fx.most_probable(model, method=method) for method in ("jtree", "auto"))
    assert (best.optimal, best.log_score) == (True, pytest.approx(truth.log_score))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fx.ConvergenceWarning)
        dual = fx.most_probable(model, method="wmb", rounds=0)
    assert dual.log_score - 1e-9 <= truth.log_score <= dual.upper_bound + 1e-9
    assert not attractive or dual.upper_bound - dual.log_score < 1


def test_a_large_image_stops_near_its_bound():
    random = np.random.default_rng(0)
    truth = np.add.outer(np.arange(60) // 20, np.arange(60) // 15).ravel()
    costs = np.abs(truth[:, None] + random.normal(size=(3600, 1)) - np.arange(8))
    smooth = fx.Factor.truncated_linear([fx.Var(0, 8), fx.Var(1, 8)], 1.0, 2)
    best = fx.most_probable(fx.FactorGraph.pairwise(np.exp(-costs), grid_edges(60), smooth))
    assert best.upper_bound - best.log_score <= 0.004 * -best.log_score
    assert np.mean(best.to_numpy() == truth) > 0.95


@may_not_converge
def test_a_mode_that_bp_misses_is_found():
    edges = [(i, j) for i in range(24) for j in range(i)]
    magnet = fx.FactorGraph.pairwise(np.tile([1, 1.05], (24, 1)), edges, np.exp(0.5 * np.eye(2)))
    result = fx.infer(magnet, memory_limit=TINY, budget=0.2)
    assert not result.exact
    assert result.to_numpy() == pytest.approx(fx.infer(magnet, method="jtree").to_numpy(), abs=0.05)


@pytest.mark.parametrize("name", ["link", "munin1"])
def test_the_widest_public_networks_are_exact_by_default(shared, name):
    network = fx.load(shared / f"data/bn/{name}.bif.gz")
    assert fx.infer(network).exact
    assert fx.most_probable(network).optimal

"""The approximate methods on energies far beyond the range of floats, against enumeration in logarithms."""

import functools
import itertools
import warnings

import numpy as np
import pytest

import factorix as fx
from approximate import quietly

SEEDS = 12
SCALES = [3, 300, 1e3, 1e6, 1e9]
METHODS = [
    "mf",
    "mf[updates=hard_spin]",
    "treeep[max_iter=100]",
    "gbp[max_iter=100]",
    "gbp[regions=bethe,loop=single,max_iter=100]",
    "gibbs[max_iter=50]",
    "lc[max_iter=50]",
    "lc[cavity=pair,max_iter=50]",
    "cbp[max_levels=2]",
    "cbp[max_levels=2,clamp=factor]",
    "decmap",
]
EXACT = ["gbp[regions=join_graph,max_entries=1e6]", "lc[method=jtree]", "cbp[max_levels=40,choose=entropy]"]


@functools.cache
def steep_model(seed, scale, *, forest=False, binary_pairs=False):
    """A model of every kind of factor, evidence, and the log weight of each assignment. Energies are whole multiples
    of `scale` plus a little, so that steep terms cancel and leave marginals that are not all 0 or 1."""
    random = np.random.default_rng(seed)
    n = int(random.integers(2, 6))
    variables = [fx.Var(i, 2 if binary_pairs else int(random.choice([2, 2, 3]))) for i in range(n)]
    shape = [var.states for var in variables]

    def energies(*size):
        return scale * random.integers(-1, 2, size) + random.normal(size=size)

    scopes = [[i] for i in range(n)] + [[int(random.integers(i)), i] for i in range(1, n)]
    for _ in range(0 if forest else random.integers(1, 4)):
        scopes.append(random.permutation(n)[: 2 if binary_pairs else random.integers(2, 4)].tolist())
    factors, joint, x = [], np.zeros(shape), np.indices(shape)
    for scope in scopes:
        members, kind = [variables[i] for i in scope], random.choice(["dense", "zeros", "potts", "linear", "parity"])
        if kind == "potts" and len(scope) == 2:
            same, different = energies(2)
            factors.append(fx.Factor.potts(members, same, different, log=True))
            joint += np.where(x[scope[0]] == x[scope[1]], same, different)
        elif kind == "linear" and len(scope) == 2:
            factors.append(fx.Factor.truncated_linear(members, scale, 2))
            joint -= scale * np.abs(x[scope[0]] - x[scope[1]])
        elif kind == "parity" and all(var.states == 2 for var in members):
            even, odd = energies(2)
            factors.append(fx.Factor.parity(members, even, odd, log=True))
            joint += np.where(x[scope].sum(axis=0) % 2, odd, even)
        else:
            table = energies(*(var.states for var in members))
            table[(random.random(table.shape) < 0.2) & (kind == "zeros")] = -np.inf
            factors.append(fx.Factor(members, log_values=table))
            joint += table[tuple(x[scope])]
    evidence = {i: int(random.integers(shape[i])) for i in range(n) if random.random() < 0.2}
    for i, state in evidence.items():
        joint[x[i] != state] = -np.inf
    return fx.FactorGraph(factors), evidence, joint


def possible_models(seeds, **options):
    for seed, scale in itertools.product(seeds, SCALES):
        model, evidence, joint = steep_model(seed, scale, **options)
        if joint.max() > -np.inf:
            yield (seed, scale), model, evidence, joint


def assert_right(result, joint, case):
    weights = np.exp(joint - joint.max())
    for i in range(joint.ndim):
        expected = np.moveaxis(weights, i, 0).reshape(joint.shape[i], -1).sum(axis=1) / weights.sum()
        np.testing.assert_allclose(result.marginal(i).values, expected, atol=1e-5, err_msg=str(case))
    if result.method not in ("lc", "mr"):
        assert result.log_z == pytest.approx(np.logaddexp.reduce(joint.ravel()), rel=1e-6, abs=1e-6 * case[1]), case


@pytest.mark.parametrize("method", METHODS)
def test_beliefs_are_sound_whatever_the_energies(method):
    for case, model, evidence, joint in possible_models(range(SEEDS)):
        result = quietly(model, method, evidence)
        np.testing.assert_allclose(result.to_numpy().sum(axis=1), 1, err_msg=str(case))
        lower, upper = result.log_z_bounds
        slack = 1e-9 * case[1]
        assert lower - slack <= np.logaddexp.reduce(joint.ravel()) <= upper + slack, case
        if result.method in ("mf", "treeep", "gbp", "cbp"):
            assert np.isfinite(result.log_z), case
        if result.exact:
            assert_right(result, joint, case)


@pytest.mark.parametrize("method", EXACT)
def test_enough_room_gives_the_exact_answer(method):
    for case, model, evidence, joint in possible_models(range(SEEDS)):
        assert_right(quietly(model, method, evidence), joint, case)


@pytest.mark.parametrize(
    "method", ["gbp[regions=bethe]", "treeep", "lc[cavity=uniform]", "lc[cavity=pair]", "cbp", "mr"]
)
def test_a_tree_is_solved(method):
    for case, model, evidence, joint in possible_models(range(SEEDS), forest=True, binary_pairs=method == "mr"):
        assert_right(quietly(model, method, evidence), joint, case)


def test_mr_on_one_loop_is_right_or_says_that_it_is_not():
    settled = 0
    for case, model, evidence, joint in possible_models(range(SEEDS), binary_pairs=True):
        result = quietly(model, "mr[cavity=exact]", evidence)
        assert np.isfinite(result.to_numpy()).all(), case
        if result.converged and len({frozenset(f.vars) for f in model.factors}) <= 2 * joint.ndim:
            assert_right(result, joint, case)
            settled += 1
    assert settled > SEEDS


@pytest.mark.parametrize("method", ["decmap", "decmap[method=jtree]", "gibbs[max_iter=50]"])
def test_an_assignment_has_its_true_score(method):
    for case, model, evidence, joint in possible_models(range(SEEDS)):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", fx.ConvergenceWarning)
            best = fx.most_probable(model, evidence, method=method)
        assert best.log_score == pytest.approx(joint[tuple(best.to_numpy())], abs=1e-9 * case[1]), case
        assert not best.optimal or best.log_score >= joint.max() - 1e-9 * case[1], case


def test_hard_spins_follow_a_steep_table():
    pair = [fx.Var(0, 2), fx.Var(1, 2)]
    model = fx.FactorGraph([fx.Factor(pair, log_values=[[0, 0], [-1e6, np.log(3) - 1e6]])])
    result = fx.infer(model, {0: 1}, method="mf[updates=hard_spin]")
    np.testing.assert_allclose(result.marginal(1).values, [0.25, 0.75])


@pytest.mark.parametrize("method", ["treeep[max_iter=60]", "gbp[regions=bethe,loop=single,max_iter=300]"])
def test_a_count_of_solutions_far_below_one_has_not_converged(method):
    absurd = 0
    for seed in range(SEEDS):
        random, factors = np.random.default_rng(seed), []
        for _ in range(70):
            table = np.ones((2, 2, 2))
            table[tuple(random.integers(0, 2, 3))] = 0
            factors.append(fx.Factor([fx.Var(int(i), 2) for i in random.choice(10, 3, replace=False)], table))
        try:
            result = quietly(fx.FactorGraph(factors), method)
        except fx.ImpossibleEvidence:
            continue
        absurd += result.log_z < -1
        assert result.log_z >= -1 or not result.converged
    assert absurd > 0

import numpy as np
import pytest

import factorix as fx
from bp_reference import assert_same_answer, grid_edges

pytestmark = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")


def noisy_max(scope, random):
    *parents, child = scope
    chances = [random.dirichlet(np.ones(child.states), parent.states) for parent in parents]
    return fx.Factor.noisy_max(parents, child, chances, random.dirichlet(np.ones(child.states)))


def sparse(scope, random):
    allowed = np.argwhere(np.indices([var.states for var in scope]).sum(axis=0) % 3 != 1)
    return fx.Factor.sparse(scope, allowed, random.uniform(0.5, 2, len(allowed)))


def dense(scope, random):
    return fx.Factor(scope, random.uniform(0.5, 2, [var.states for var in scope]))


KINDS = {  # the state counts to draw from, the arity, and a maker
    "potts": ([5], 2, lambda scope, random: fx.Factor.potts(scope, *random.uniform(0.2, 2, 2))),
    "binary potts": ([2], 2, lambda scope, random: fx.Factor.potts(scope, *random.uniform(0.2, 2, 2))),
    "colouring": ([3, 4], 2, lambda scope, _: fx.Factor.potts(scope, 0, 1)),
    "short linear": ([1, 4, 9], 2, lambda scope, random: fx.Factor.truncated_linear(scope, random.random(), 2.5)),
    "long linear": ([17], 2, lambda scope, random: fx.Factor.truncated_linear(scope, random.random(), 5)),
    "linear": ([1, 2, 12], 2, lambda scope, random: fx.Factor.truncated_linear(scope, random.random())),
    "quadratic": ([9], 2, lambda scope, random: fx.Factor.truncated_quadratic(scope, random.random() / 4, 9.5)),
    "steep": ([12], 2, lambda scope, _: fx.Factor.truncated_quadratic(scope, 5)),
    "soft parity": ([2], 4, lambda scope, random: fx.Factor.parity(scope, *random.uniform(0.2, 2, 2))),
    "parity": ([2], 5, lambda scope, _: fx.Factor.parity(scope)),
    "noisy or": ([2], 4, lambda scope, random: fx.Factor.noisy_or(scope[1:], scope[0], random.random(3), 0.1)),
    "noisy max": ([2, 3], 3, noisy_max),
    "sparse": ([3], 3, sparse),
    "dense pair": ([3], 2, dense),
    "dense": ([3], 3, dense),
}


@pytest.mark.parametrize("share", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_structured_or_shared_factor_sends_the_messages_of_its_table(kind, share):
    counts, arity, make = KINDS[kind]
    random = np.random.default_rng(0)
    variables = [fx.Var(i, counts[-1] if share else random.choice(counts)) for i in range(60)]
    scopes = [[variables[i] for i in random.choice(60, arity, replace=False)] for _ in range(160 // arity)]
    first = make(scopes[0], random)
    factors = [first.shared_with(scope) if share else make(scope, random) for scope in scopes]
    factors += [fx.Factor(var, random.uniform(0.2, 1, var.states)) for var in variables]
    graph, expanded = fx.FactorGraph(factors), fx.FactorGraph([fx.Factor(f.vars, f.values) for f in factors])
    for method in ["bp", "bp[schedule=random]", "fbp[weights=0.9,damping=0.1]"]:
        ours, theirs = (fx.Engine(model, method, tol=0, max_iter=3) for model in (graph, expanded))
        result, expected = ours.infer({0: 0}), theirs.infer({0: 0})
        assert_same_answer(result, expected, atol=1e-10)
        np.testing.assert_allclose(result.factor_marginal(1).values, expected.factor_marginal(1).values, atol=1e-10)
        best, expected = ours.most_probable({0: 0}), theirs.most_probable({0: 0})
        np.testing.assert_allclose(best.max_marginals().to_numpy(), expected.max_marginals().to_numpy(), atol=1e-10)
        assert best.log_score > -np.inf


def test_a_noisy_or_of_a_hundred_parents_is_exact():
    random = np.random.default_rng(0)
    *parents, child = (fx.Var(i, 2) for i in range(101))
    prior, strength, leak = random.uniform(0.001, 0.02, 100), random.uniform(0.1, 0.9, 100), 0.001
    priors = [fx.Factor(var, [1 - p, p]) for var, p in zip(parents, prior)]
    engine = fx.BP(fx.FactorGraph([*priors, fx.Factor.noisy_or(parents, child, strength, leak)]))
    result, silent = engine.infer({child: 1}), (1 - leak) * np.prod(1 - prior * strength)
    assert result.exact
    assert result.log_z == pytest.approx(np.log(1 - silent), abs=1e-12)
    posterior = prior * (1 - silent * (1 - strength) / (1 - prior * strength)) / (1 - silent)
    np.testing.assert_allclose(result.to_numpy()[:100, 1], posterior, rtol=1e-11)
    best = engine.most_probable({child: 1})
    assert np.flatnonzero(best.to_numpy()[:100]) == np.argmax(prior / (1 - prior) * (1 - (1 - leak) * (1 - strength)))
    assert not best.optimal  # it is not proved


def test_a_rare_child_of_a_noisy_or_keeps_its_digits():
    *parents, child = (fx.Var(i, 2) for i in range(101))
    graph = fx.FactorGraph(
        [fx.Factor.noisy_or(parents, child, [0.5] * 100), *(fx.Factor(v, [1, 1e-30]) for v in parents)]
    )
    assert fx.BP(graph).infer({child: 1}).log_z == pytest.approx(np.log(100 * 0.5e-30), abs=1e-10)


def test_a_parity_of_two_thousand_bits_is_exact():
    p = np.random.default_rng(0).uniform(0, 0.001, 2000)
    bits = [fx.Var(i, 2) for i in range(2000)]
    graph = fx.FactorGraph([fx.Factor.parity(bits), *(fx.Factor(bit, [1 - q, q]) for bit, q in zip(bits, p))])
    assert fx.BP(graph).infer().log_z == pytest.approx(np.log((1 + np.prod(1 - 2 * p)) / 2), abs=1e-11)


def test_a_smoothness_term_on_many_states_is_never_expanded():
    unary = np.random.default_rng(0).uniform(0.5, 1, (4, 50_000))
    a, b = fx.Var(0, 50_000), fx.Var(1, 50_000)
    for table in [fx.Factor.potts([a, b], 3), fx.Factor.truncated_linear([a, b], 0.001, 5000)]:
        result = fx.BP(fx.FactorGraph.pairwise(unary, grid_edges(2), table), memory_limit="200MB").infer()
        assert result.converged


@pytest.mark.parametrize("noise", [0.03, 0.2])
def test_a_code_is_decoded_to_a_codeword_even_beyond_its_threshold(noise):
    random = np.random.default_rng(0)
    bits = [fx.Var(i, 2) for i in range(600)]
    checks = np.concatenate([random.permutation(600).reshape(-1, 6) for _ in range(3)])
    flipped = random.random(600) < noise
    factors = [fx.Factor.parity([bits[i] for i in check]) for check in checks]
    factors += [fx.Factor(bit, [noise, 1 - noise] if flip else [1 - noise, noise]) for bit, flip in zip(bits, flipped)]
    word = fx.BP(fx.FactorGraph(factors), max_iter=50).most_probable().to_numpy()
    assert not (word[checks].sum(axis=1) % 2).any()
    assert word.any() == (noise > 0.1)


def test_trwbp_bounds_a_loop_through_large_noisy_ors():
    *parents, first, second = (fx.Var(i, 2) for i in range(42))
    factors = [fx.Factor.noisy_or(parents, child, [0.3] * 40) for child in (first, second)]
    graph = fx.FactorGraph(factors + [fx.Factor(var, [0.95, 0.05]) for var in parents])
    one_silent, both_silent = (0.95 + 0.05 * 0.7) ** 40, (0.95 + 0.05 * 0.7**2) ** 40
    result = fx.TRWBP(graph).infer({first: 1, second: 1})
    assert np.log(1 - 2 * one_silent + both_silent) <= result.log_z_bounds[1] < np.inf
    assert result.to_numpy().shape == (42, 2)

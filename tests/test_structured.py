import itertools
import pickle

import numpy as np
import pytest

import factorix as fx

BITS = [fx.Var(i, 2) for i in range(12)]


def noisy_max_table(proposals, leak):
    """By the definition: add up every way in which the proposals can fall."""
    k = len(leak)
    table = np.zeros([len(block) for block in proposals] + [k])
    for parents in np.ndindex(table.shape[:-1]):
        rows = [leak, *(block[s] for block, s in zip(proposals, parents))]
        for drawn in itertools.product(range(k), repeat=len(rows)):
            table[(*parents, max(drawn))] += np.prod([row[y] for row, y in zip(rows, drawn)])
    return table


def test_each_kind_expands_to_its_definition():
    a, b, c = fx.Var(5, 4), fx.Var(2, 3), fx.Var(3, 3)
    gap = np.abs(np.arange(4)[:, None] - np.arange(3))
    random = np.random.default_rng(0)
    proposals, leak = [random.dirichlet([1] * 3, 4), random.dirichlet([1] * 3, 3)], random.dirichlet([1] * 3)
    pairs = [
        (fx.Factor.potts([a, b], 3, 0.5), np.where(gap == 0, 3, 0.5)),
        (fx.Factor.truncated_linear([a, b], 0.7, 2), np.exp(-0.7 * np.minimum(gap, 2))),
        (fx.Factor.truncated_quadratic([a, b], 0.7), np.exp(-0.7 * gap**2)),
        (fx.Factor.parity(BITS[:2], 2, 3), [[2, 3], [3, 2]]),
        (fx.Factor.noisy_or(BITS[:1], BITS[1], [0.8], leak=0.5), [[0.5, 0.5], [0.1, 0.9]]),
        (fx.Factor.noisy_max([a, b], c, proposals, leak), noisy_max_table(proposals, leak)),
        (fx.Factor.sparse([BITS[1], BITS[0]], [(1, 0), (0, 0)], [7, 2]), [[2, 0], [7, 0]]),
    ]
    for factor, table in pairs:
        for same in (factor, pickle.loads(pickle.dumps(factor)), fx.FactorGraph([factor]).copy().factors[0]):
            np.testing.assert_allclose(same.values, table)
            assert not same.values.flags.writeable
        np.testing.assert_allclose(factor.reduce({factor.vars[0]: 1}).values, np.asarray(table)[1])


def large_factor(kind):
    random = np.random.default_rng(1)
    order = [BITS[i] for i in random.permutation(12)]
    if kind == "parity":
        return fx.Factor.parity(order, 1, 0.25)
    if kind == "sparse":
        return fx.Factor.sparse(order, np.unique(random.integers(2, size=(30, 12)), axis=0)[:25], random.random(25))
    return fx.Factor.noisy_or(order[1:], order[0], random.random(11) / 4, leak=0.01)


@pytest.mark.parametrize("method", ["enumeration", "jtree", "bp", "auto"])
@pytest.mark.parametrize("kind", ["parity", "sparse", "noisy_or"])
def test_a_large_structured_factor_gives_the_answers_of_its_table(kind, method):
    factor = large_factor(kind)
    unary = [fx.Factor(bit, weights) for bit, weights in zip(BITS, np.random.default_rng(2).random((12, 2)))]
    engine = fx.Engine(fx.FactorGraph([*unary, factor]), method)
    dense = fx.Enumeration(fx.FactorGraph([*unary, fx.Factor(factor.vars, factor.values)]))
    evidence = {factor.vars[0]: 1}
    got, wanted = engine.infer(evidence), dense.infer(evidence)
    assert got.log_z == pytest.approx(wanted.log_z, abs=1e-10)
    np.testing.assert_allclose(got.to_numpy(), wanted.to_numpy(), atol=1e-10)
    np.testing.assert_allclose(got.factor_marginal(12).values, wanted.factor_marginal(12).values, atol=1e-10)
    assert engine.most_probable(evidence).log_score == pytest.approx(dense.most_probable(evidence).log_score)
    rows = np.where(np.arange(12) == factor.vars[0].label, 1, -1)[None]
    np.testing.assert_allclose(engine.infer_batch(rows).marginal(3)[0], wanted.marginal(3).values, atol=1e-10)


@pytest.mark.parametrize("method", ["jtree", "bp", "auto"])
def test_a_noisy_or_with_a_hundred_parents(method):
    *parents, child = [fx.Var(i, 2) for i in range(101)]
    prior, strength = np.linspace(0.001, 0.05, 100), np.linspace(0.9, 0.1, 100)
    node = fx.Factor.noisy_or(parents, child, strength, leak=0.02)
    result = fx.infer(
        fx.FactorGraph([node, *map(fx.Factor, parents, zip(1 - prior, prior))]), {child: 1}, method=method
    )
    off = 0.98 * np.prod(1 - prior * strength)
    assert result.log_z == pytest.approx(np.log(1 - off))
    expected = prior * (1 - off * (1 - strength) / (1 - prior * strength)) / (1 - off)
    np.testing.assert_allclose(result.to_numpy()[:100, 1], expected)
    with pytest.raises(fx.TooLarge):
        _ = node.values


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: fx.Factor.potts(BITS[:3], 2), "two variables"),
        (lambda: fx.Factor.truncated_linear(BITS[:2], -1), "none negative"),
        (lambda: fx.Factor.parity([fx.Var(0, 3)]), "binary"),
        (lambda: fx.Factor.noisy_or(BITS[:2], BITS[2], [0.5, 1.5]), "from 0 to 1"),
        (lambda: fx.Factor.noisy_max(BITS[:1], BITS[1], [[[1, 0], [0.5, 0.6]]]), "sums to 1.1"),
        (lambda: fx.Factor.sparse(BITS[:2], [(0, 1), (0, 1)]), r"\(0, 1\) twice"),
        (lambda: fx.Factor.sparse(BITS[:2], [(0, 2)]), "variable 1 has no state 2"),
    ],
)
def test_bad_parameters_name_their_cause(make, cause):
    with pytest.raises(fx.InvalidInput, match=cause):
        make()

"""Minimum cuts on lattices, which diffuse their excess first, against SciPy's maximum flow."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import maximum_flow

import factorix as fx

SHAPES = {
    "grid": (70 * 61, (1, 61)),
    "narrow": (900, (1, 3)),
    "eight neighbours": (1500, (1, 29, 30, 31)),
    "volume": (4400, (1, 10, 200)),
    "no unit offset": (500, (2, 7)),
    "too many offsets": (300, tuple(range(1, 16))),
}


def lattice(shape, random):
    """Nine in ten of the edges, some of them twice, in any order and direction."""
    count, offsets = SHAPES[shape]
    edges = np.concatenate([np.c_[np.arange(count - offset), np.arange(offset, count)] for offset in offsets])
    edges = random.permutation(np.r_[edges[random.random(len(edges)) < 0.9], edges[:20]])
    return count, random.permuted(edges, axis=1)


def least_energy(unary, edges, up, down):
    """The edge (i, j) costs `up` where x_i < x_j, and `down` where x_i > x_j."""
    count, nodes = len(unary), np.arange(len(unary))
    tails = np.r_[np.full(count, count), nodes, edges[:, 0], edges[:, 1]]
    heads = np.r_[nodes, np.full(count, count + 1), edges[:, 1], edges[:, 0]]
    capacities = np.r_[unary[:, 1], unary[:, 0], up, down].astype(np.int32)
    network = coo_array((capacities, (tails.astype(np.int32), heads.astype(np.int32))), shape=(count + 2, count + 2))
    return maximum_flow(network.tocsr(), count, count + 1).flow_value


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("pairs", ["shared", "potts", "dense"])
def test_a_cut_finds_the_least_energy_on_any_number_of_threads(shape, pairs):
    random = np.random.default_rng(len(shape))
    count, edges = lattice(shape, random)
    unary = random.integers(0, 12, (count, 2))
    unary[count // 3 : count // 2] = 0
    up, down = random.integers(0, 5, (2, len(edges)))
    if pairs == "dense":
        model = fx.MarkovNetwork.from_pairwise_energies(unary, edges, np.c_[0 * up, up, down, 0 * up].reshape(-1, 2, 2))
    else:
        up = down = np.full(len(edges), 2) if pairs == "shared" else up
        model = fx.MarkovNetwork.from_pairwise_energies(unary, edges, pairwise_weight=2 if pairs == "shared" else up)
    one, two = (fx.most_probable(model, method="mincut", threads=threads) for threads in (1, 2))
    assert one.optimal
    assert -one.log_score == pytest.approx(least_energy(unary, edges, up, down), abs=1e-7)
    assert model.energy(one.to_numpy()) == pytest.approx(-one.log_score, abs=1e-7)
    assert np.array_equal(one.to_numpy(), two.to_numpy())


@pytest.mark.parametrize("huge", [1e18, np.inf])
def test_huge_penalties_and_evidence_cost_a_lattice_no_digits(huge):
    random = np.random.default_rng(0)
    count, edges = lattice("eight neighbours", random)
    unary, (up, down) = random.integers(0, 12, (count, 2)), random.integers(0, 3, (2, len(edges)))
    allowed, large = np.arange(count) % 50 < 25, 10**6
    up[(random.random(len(edges)) < 0.1) & (allowed[edges[:, 0]] >= allowed[edges[:, 1]])] = large
    pinned, seen = np.split(random.permutation(count)[:60], 2)
    unary[pinned, 1 - allowed[pinned]] = large
    tables = np.c_[0 * up, up, down, 0 * up].reshape(-1, 2, 2)
    model = fx.MarkovNetwork.from_pairwise_energies(
        np.where(unary == large, huge, unary), edges, np.where(tables == large, huge, tables)
    )
    best = fx.most_probable(model, {int(i): int(allowed[i]) for i in seen}, method="mincut")
    unary[seen, 1 - allowed[seen]] = large
    assert best.optimal
    assert -best.log_score == pytest.approx(least_energy(unary, edges, up, down), abs=1e-7)


def test_evidence_that_a_chain_of_constraints_forbids_is_impossible():
    model = fx.MarkovNetwork.grid(np.random.default_rng(0).normal(size=(20, 20, 2)), [[0, np.inf], [1, 0]])
    with pytest.raises(fx.ImpossibleEvidence):
        fx.most_probable(model, {0: 0, 399: 1}, method="mincut")

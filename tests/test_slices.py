"""Slices on a cluster of worker processes against one run here."""

import itertools

import numpy as np
import pytest

import factorix as fx
from factorix.slices import Slices


def test_a_cluster_gives_the_local_answers():
    distributed = pytest.importorskip("distributed")
    random, x = np.random.default_rng(0), [fx.Var(i, 2) for i in range(21)]
    graph = fx.FactorGraph([fx.Factor(pair, random.random((2, 2)) + 0.5) for pair in itertools.combinations(x, 2)])
    evidence, likelihood, options = {x[3]: 1}, {x[5]: [0.2, 3]}, {"memory_limit": "500kB"}
    assert fx._core.sliced_vars(fx.JunctionTree(graph, **options)._core, [(3, 1)], [], False, None, 16)
    local = fx.JunctionTree(graph)
    with distributed.Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as client:
        slices = Slices(client, graph, evidence, likelihood, "auto", options)
        found, expected = slices.infer(), local.infer(evidence, likelihood=likelihood)
        for over in [None, x[4:18]]:
            best, known = slices.most_probable(over), local.most_probable(evidence, likelihood=likelihood, over=over)
            assert best.assignment == known.assignment
            assert best.log_score == pytest.approx(known.log_score)
    assert found.exact
    assert found.log_z == pytest.approx(expected.log_z, abs=1e-10)
    np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(), atol=1e-12)
    np.testing.assert_allclose(found.marginal(0, 9).values, expected.marginal(0, 9).values, atol=1e-12)


def test_a_client_must_be_one():
    with pytest.raises(TypeError, match="Client"):
        Slices("here", fx.FactorGraph(), None, None, "auto", {})

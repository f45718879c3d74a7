"""A real local cluster of worker processes gives the answers of one process."""

import itertools
import multiprocessing
import os
import signal

import numpy as np
import pytest

import factorix as fx
from factorix.slices import Slices
from learning import assert_same_tables, draw, random_network

pd = pytest.importorskip("pandas")

RNG = np.random.default_rng(0)
MODEL = random_network(RNG, 7)
ROWS = draw(MODEL, 4000, RNG, 0.2)
FRAME = pd.DataFrame(np.where(ROWS < 0, np.nan, ROWS), columns=MODEL._names.keys).assign(w=RNG.random(4000))
OPTIONS = {"weights": "w", "start": "random", "prior": 1, "max_iter": 6, "tol": 0}


@pytest.fixture(scope="module")
def dd():
    return pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="module")
def client():
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    start = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"  # it imports only once
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 50}
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": start}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def plans_made():
    from factorix.distributed import _cached

    return _cached.cache_info().misses


def test_a_fit_equals_that_of_one_process_and_each_worker_plans_once(client, dd):
    before = client.run(plans_made)
    fit, alone = fx.fit(MODEL, dd.from_pandas(FRAME, npartitions=18), **OPTIONS), fx.fit(MODEL, FRAME, **OPTIONS)
    assert_same_tables(fit.model, alone.model)
    np.testing.assert_allclose(fit.log_likelihood, alone.log_likelihood)
    assert {count - before[worker] for worker, count in client.run(plans_made).items()} in ({1}, {0, 1})


def test_states_are_found_across_partitions(client, dd):
    frame = pd.DataFrame({"a": ["y", "y", "x", "z"], "b": [1, 1, 2, 2]})
    model = fx.fit([("b", "a")], dd.from_pandas(frame, npartitions=2)).model
    assert (model.states("a"), model.cpd("a").values.tolist()) == (["x", "y", "z"], [[0, 1, 0], [0.5, 0, 0.5]])


def test_a_batch_equals_that_of_one_process(client, dd):
    engine, cases = fx.JunctionTree(MODEL), FRAME.drop(columns="w")
    found, alone = (
        engine.infer_batch(dd.from_pandas(cases, npartitions=3), query=["v2"]).compute(),
        engine.infer_batch(cases),
    )
    assert found.index.equals(cases.index)
    np.testing.assert_allclose(found["log_z"], alone.log_z, atol=1e-12)
    np.testing.assert_allclose(found.filter(like="v2="), alone.marginal("v2"))


def test_an_approximate_batch_says_of_each_row_whether_it_converged(client, dd):
    engine, cases = fx.BP(MODEL), FRAME.drop(columns="w")[:50]
    found = engine.infer_batch(dd.from_pandas(cases, npartitions=2), query="v2").compute()
    assert list(found.columns[-3:]) == ["impossible", "converged", "error"]
    assert found["converged"].tolist() == engine.infer_batch(cases).converged_rows.tolist()
    np.testing.assert_array_equal(found["error"], engine.infer_batch(cases).error)


def test_a_bad_cell_names_its_partition(client, dd):
    with pytest.raises(fx.UnknownName, match="partition 1: row 0, column 'v0'"):
        fx.fit(MODEL, dd.from_pandas(pd.DataFrame({"v0": [0, 9]}), npartitions=2))


def test_slices_on_a_cluster_give_the_local_answers(client):
    random, x = np.random.default_rng(0), [fx.Var(i, 2) for i in range(21)]
    graph = fx.FactorGraph([fx.Factor(pair, random.random((2, 2)) + 0.5) for pair in itertools.combinations(x, 2)])
    evidence, likelihood, options = {x[3]: 1}, {x[5]: [0.2, 3]}, {"memory_limit": "500kB"}
    assert fx._core.sliced_vars(fx.JunctionTree(graph, **options)._core, [(3, 1)], [], False, None, 16)
    local = fx.JunctionTree(graph)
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


def test_a_worker_killed_in_the_middle_changes_nothing(client, dd):
    process_of, killed = client.run(os.getpid), []

    def kill_one(stage, done, total):
        if done >= 2 and not killed:
            busiest = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            killed.append(done)
            os.kill(process_of[busiest], getattr(signal, "SIGKILL", signal.SIGTERM))  # Windows has only the latter

    options = OPTIONS | {"max_iter": 12}
    fit = fx.fit(MODEL, dd.from_pandas(FRAME, npartitions=6), progress=kill_one, **options)
    assert killed[0] < 12
    assert_same_tables(fit.model, fx.fit(MODEL, FRAME, **options).model)

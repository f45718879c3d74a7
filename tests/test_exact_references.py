"""The junction tree on public models, against published answers."""

import gzip
import json

import numpy as np
import pytest

import factorix as fx

NETWORKS = [
    "alarm",
    "andes",
    "asia",
    "barley",
    "cancer",
    "child",
    "diabetes",
    "earthquake",
    "hailfinder",
    "hepar2",
    "insurance",
    "link",
    "mildew",
    "munin",
    "munin1",
    "munin2",
    "munin3",
    "munin4",
    "pathfinder",
    "pigs",
    "sachs",
    "survey",
    "water",
    "win95pts",
]
INSTANCES = [
    "Alchemy_11",
    "CSP_12",
    "DBN_11",
    "Grids_11",
    "Grids_12",
    "Grids_18",
    "ObjectDetection_11",
    "Pedigree_11",
    "Promedus_11",
    "Promedus_19",
    "Segmentation_14",
    "linkage_13",
    "linkage_24",
]


@pytest.mark.parametrize("name", NETWORKS)
def test_networks(shared, name):
    model = fx.load(next((shared / "data/bn").glob(f"{name}.bif*")))
    engine = fx.JunctionTree(model)
    for case in json.loads(gzip.decompress((shared / f"reference/bn/{name}.json.gz").read_bytes())):
        evidence, last = case["evidence"], list(case["marginals"])[-1]
        for result in [fx.infer(model, evidence, method="jtree"), engine.infer(evidence)]:
            assert result.log_z == pytest.approx(case["log_z"], abs=1e-9)
            found = np.concatenate([result.marginal(key).values for key in case["marginals"]])
            np.testing.assert_allclose(found, np.concatenate(list(case["marginals"].values())), atol=1e-9)
        pruned = fx.infer(model, evidence, query=[last], method="jtree")
        np.testing.assert_allclose(pruned.marginal(last).values, case["marginals"][last], atol=1e-9)
        assert pruned.log_z == pytest.approx(case["log_z"], abs=1e-9)
        best = engine.most_probable(evidence)
        assert best.log_score == pytest.approx(case["map_log_score"], abs=1e-7)
        assert model.log_score(best.assignment) == pytest.approx(best.log_score, abs=1e-9)


def check_instance(shared, name, share=None):
    path = shared / "data/uai" / name.split("_")[0] / f"{name}.uai"
    model = fx.load(next(p for p in [path, path.with_suffix(".uai.gz")] if p.exists()))
    evidence = fx.load_evidence(f"{path}.evid", model)
    options = {} if share is None else {"memory_limit": int(share * fx.JunctionTree(model)._core.cost([])[1])}
    result = fx.infer(model, evidence, method="jtree", **options)
    published = np.array(path.with_suffix(".uai.MAR").read_text().split()[2:], dtype=float)
    found = np.concatenate([[len(p), *p] for p in result.marginals().values()])
    np.testing.assert_allclose(found, published, atol=2e-6)
    assert result.log_z / np.log(10) == pytest.approx(
        float(path.with_suffix(".uai.PR").read_text().split()[1]), rel=1e-5
    )


@pytest.mark.parametrize("name", INSTANCES)
def test_competition_instances(shared, name):
    check_instance(shared, name)


@pytest.mark.parametrize("name", ["Grids_15", "linkage_14"])
def test_an_eighth_of_the_memory_is_enough(shared, name):
    check_instance(shared, name, 1 / 8)


@pytest.mark.parametrize("name", ["link", "munin1"])
def test_the_widest_networks_in_an_eighth_of_their_memory(shared, name):
    model = fx.load(shared / f"data/bn/{name}.bif.gz")
    free = fx.JunctionTree(model)
    tight = fx.JunctionTree(model, memory_limit=int(free._core.cost([])[1] / 8))
    np.testing.assert_allclose(tight.infer().to_numpy(), free.infer().to_numpy(), atol=1e-12)

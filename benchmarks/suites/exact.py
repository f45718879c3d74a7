"""Exact inference beside pyAgrum, Compiled Knowledge and libDAI."""

from functools import partial
from importlib.metadata import version

import numpy as np

import factorix as fx
from exact_peers import agree, agrum_queries, all_marginals, compiled, instance_path, problem
from harness import Table, best_time, comparison, workloads

NETWORKS = [
    "cancer",
    "earthquake",
    "survey",
    "asia",
    "sachs",
    "child",
    "alarm",
    "insurance",
    "hailfinder",
    "hepar2",
    "win95pts",
    "pathfinder",
    "andes",
    "pigs",
    "mildew",
    "diabetes",
    "water",
    "barley",
    "munin",
    "munin2",
    "munin3",
    "munin4",
]
COMPILED = [
    "cancer",
    "earthquake",
    "survey",
    "asia",
    "sachs",
    "child",
    "alarm",
    "insurance",
    "hailfinder",
    "hepar2",
    "pathfinder",
    "mildew",
]
# Seconds for libDAI's junction tree, on a machine whose yardstick is 0.1 s.
LIBDAI = {
    "Alchemy_11": 4.4,
    "CSP_12": 0.27,
    "DBN_11": 10.3,
    "Grids_11": 1.5,
    "Grids_12": 0.006,
    "ObjectDetection_11": 11,
    "Pedigree_11": 0.44,
    "Promedus_11": 1.5,
    "Promedus_13": 0.074,
    "Promedus_19": 24,
    "Promedus_24": 0.004,
    "Segmentation_14": 0.2,
    "Segmentation_16": 0.29,
    "linkage_24": 16,
}


def first_queries(names: list[str]) -> Table:
    table = comparison(
        "All exact marginals, first query",
        f"pyAgrum {version('pyagrum')}",
        "A fifth of the leaves are observed, and planning is included. pyAgrum's time is the best of "
        "`LazyPropagation` and `ShaferShenoyInference` on one and two threads.",
    )
    for name in names:
        ours, queries = partial(all_marginals, *problem(name)), agrum_queries(name)
        agree(ours(), [posterior.tolist() for posterior in queries[0]()[1]])
        table.compare(name, best_time(ours, 0.1), min(best_time(query, 0.03) for query in queries))
    return table


def repeated_queries(names: list[str]) -> list[Table]:
    peer, rows = f"Compiled Knowledge {version('compiled-knowledge')}", 10_000
    method = "Each query observes its own fifth of the variables, at states drawn from the network. "
    again = comparison("All exact marginals, repeated queries", peer, method + "Neither side's compiling is counted.")
    batch = comparison(
        "All exact marginals, for each of 10,000 rows",
        peer,
        method + "Factorix takes the rows as one batch on a planned engine; the peer has no batches.",
    )
    for name in names:
        model, variables, program = compiled(name)
        drawn = fx.sample(model, rows, seed=0)
        data = np.stack([np.asarray(drawn[key]) for key in model.names], axis=1).astype(np.int32)
        data[np.random.default_rng(0).random(data.shape) > 0.2] = -1
        evidence = [{i: int(state) for i, state in enumerate(row) if state >= 0} for row in data[:30]]
        conditions = [[variables[i][state] for i, state in seen.items()] for seen in evidence]
        engine = fx.JunctionTree(model)
        for seen, condition in zip(evidence, conditions, strict=True):
            program.compute_conditioned(*condition)
            expected = [program.result_for_rv(variable) for variable in variables]
            agree(engine.infer(seen).to_numpy(), expected)
        together = engine.infer_batch(data)
        agree([together.marginal(var)[len(evidence) - 1] for var in model.vars], expected)
        del together

        def ours(engine: fx.JunctionTree = engine, evidence: list = evidence) -> None:
            for seen in evidence:
                engine.infer(seen).marginals()

        def theirs(program: object = program, conditions: list = conditions) -> None:
            for condition in conditions:
                program.compute_conditioned(*condition)

        each = best_time(theirs) / len(evidence)
        again.compare(name, best_time(ours) / len(evidence), each)
        batch.compare(name, best_time(partial(engine.infer_batch, data)) / rows, each)
    return [again, batch]


def competition(names: list[str]) -> Table:
    table = comparison(
        "Log Z and marginals on UAI 2014 instances",
        "libDAI (estimate)",
        "The instances that libDAI's junction tree finishes; the answers are checked against the published ones. "
        "libDAI was not run here: its times were recorded on another machine and are scaled by a fixed scalar loop.",
    )
    scale = workloads().yardstick() / 0.1
    for name in names:
        model, evidence = problem(name)
        numbers = iter(instance_path(name).with_suffix(".uai.MAR").read_text().split()[2:])
        published = [[float(next(numbers)) for _ in range(int(states))] for states in numbers]
        agree(all_marginals(model, evidence), published, 2e-6)
        table.compare(name, best_time(partial(all_marginals, model, evidence), 0.1), scale * LIBDAI[name])
    return table


def run(quick: bool) -> list[Table]:
    networks, circuits = (NETWORKS[:15], COMPILED[:-1]) if quick else (NETWORKS, COMPILED)
    return [first_queries(networks), *repeated_queries(circuits), competition(list(LIBDAI)[:: 3 if quick else 1])]

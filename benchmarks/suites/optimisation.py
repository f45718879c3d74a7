"""The default call for a most probable assignment, beside the specialists."""

import statistics
import time
import warnings
from importlib.metadata import version

import numpy as np
from scipy.ndimage import gaussian_filter

import factorix as fx
from harness import SHARED, Table, best_time, comparison, duration

# Upper bounds from Merlin's weighted mini-buckets: 10 iterations, at the largest i-bound that took under 5 s.
MERLIN = {
    "Grids-MAP/Grids_18": 13863.3,
    "Promedas-MAP/Promedas_11": -39.19,
    "Promedas-MAP/Promedas_45": -14.70,
    "Promedas-MAP/Promedas_69": -24.71,
    "Segmentation-MAP/Segmentation_11": -297.59,
    "wcsp-MAP/wcsp_13": 57.91,
    "wcsp-MAP/wcsp_15": 40.13,
}


def timed(work, *arguments, **options):
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def regions(side, count, random):
    """An image of smooth regions, numbered below `count`."""
    field = gaussian_filter(random.normal(size=(side, side)), side / 30)
    return np.digitize(field, np.quantile(field, np.arange(1, count) / count))


def segmentation_case(table, side, by_contrast):
    import maxflow

    random = np.random.default_rng(side)
    image = regions(side, 2, random) + random.normal(size=(side, side))
    unary, weight = np.rint(20 * (image[..., None] - [0, 1]) ** 2), 40
    right, below = np.array([[0, 0, 0], [0, 0, 1], [0, 0, 0]]), np.array([[0, 0, 0], [0, 0, 0], [0, 1, 0]])
    edges = [(weight, right + below)]
    if by_contrast:
        weight = across, down = tuple(np.rint(10 + 50 * np.exp(-(np.diff(image, axis=a) ** 2) / 4)) for a in (1, 0))
        edges = [(np.pad(across, ((0, 0), (0, 1))), right), (np.pad(down, ((0, 1), (0, 0))), below)]

    def theirs():
        graph = maxflow.Graph[int](side * side, 2 * side * side)
        nodes = graph.add_grid_nodes((side, side))
        for weights, neighbours in edges:
            graph.add_grid_edges(nodes, weights, neighbours, symmetric=True)
        graph.add_grid_tedges(nodes, unary[..., 1], unary[..., 0])
        return graph.maxflow(), graph.get_grid_segments(nodes)

    def ours():
        best = fx.most_probable(fx.MarkovNetwork.grid(unary, "potts", pairwise_weight=weight))
        return best, best.to_numpy()

    best = ours()[0]
    assert best.optimal
    assert abs(best.log_score + theirs()[0]) < 1e-3
    table.compare(f"{side}x{side}", best_time(ours), best_time(theirs))


def segmentation_table(quick, by_contrast):
    table = comparison(
        "Binary segmentation" + ", with a weight for each edge" * by_contrast,
        f"PyMaxflow {version('PyMaxflow')}",
        "The proved optimum of a noisy image with Potts smoothing. Both sides build the model and return an array.",
    )
    for side in (100, 500) if quick else (100, 200, 500, 1000, 2000):
        segmentation_case(table, side, by_contrast)
    return table


def labelling_cases(quick):
    """Yield a name, whole-number costs of shape (rows, columns, labels), and the weight and the cap of |a - b|."""
    from PIL import Image

    for side, labels in [(200, 24)] if quick else [(100, 16), (200, 24), (400, 32)]:
        random = np.random.default_rng(side)
        shifts = 4 * regions(side, labels // 4, random) + 1
        right = gaussian_filter(random.uniform(0, 255, shifts.shape), 0.7)
        left = np.take_along_axis(right, np.arange(side) - shifts, axis=1) + random.normal(0, 8, shifts.shape)
        costs = np.stack([abs(left - np.roll(right, d, axis=1)) for d in range(labels)], axis=-1)
        yield f"Stereo, {side}x{side}, {labels} labels", costs.clip(max=30).round(), 10, 3
    if not quick:
        left, right = (
            np.asarray(Image.open(SHARED / f"data/vision/tsukuba-im{side}.png").convert("RGB"), float) for side in "LR"
        )
        costs = np.stack([abs(left - np.roll(right, d, axis=1)).mean(axis=2) for d in range(16)], axis=2)
        yield "Tsukuba, Potts", costs.clip(max=30).round(), 20, 1
        yield "Tsukuba, truncated linear", costs.clip(max=30).round(), 10, 2


def labelling_case(table, name, costs, weight, cap):
    import gco

    def ours():
        return fx.most_probable(fx.MarkovNetwork.grid(costs, "linear", pairwise_weight=weight, cap=cap))

    labels = np.arange(costs.shape[2])
    smoothing = (weight * np.minimum(abs(labels[:, None] - labels), cap)).astype(np.int32)
    model, energy = fx.MarkovNetwork.grid(costs, "linear", pairwise_weight=weight, cap=cap), -ours().log_score
    for cycles in 2, -1:
        found, seconds = timed(gco.cut_grid_graph_simple, costs.astype(np.int32), smoothing, n_iter=cycles, connect=4)
        excess = energy / model.energy(found.astype(np.int64)) - 1
        table.compare(
            f"{name}, {'two cycles' if cycles > 0 else 'to the end'} ({excess:+.3%})", best_time(ours), seconds
        )


def labelling_table(quick):
    table = comparison(
        "Labelling with many states",
        f"gco-wrapper {version('gco-wrapper')}",
        "`fx.most_probable(model)`, building the model included, against gco's expansion moves, for two cycles and "
        "until they stop. Each case gives our energy relative to theirs.",
    )
    for case in labelling_cases(quick):
        labelling_case(table, *case)
    return table


def frustrated_cases(quick):
    """Yield a name, the pairs of spins, and their couplings."""
    random = np.random.default_rng(7)

    def some_pairs(spins, count):
        pairs = np.unique(np.sort(random.integers(spins, size=(count, 2)), axis=1), axis=0)
        return pairs[pairs[:, 0] != pairs[:, 1]]

    pairs = some_pairs(900, 22000)
    yield "MaxCut, 900 nodes, degree 48", pairs, -np.ones(len(pairs))
    sites = np.arange(13**3).reshape(13, 13, 13)
    pairs = np.concatenate([np.column_stack([sites.ravel(), np.roll(sites, 1, axis).ravel()]) for axis in range(3)])
    yield "Gaussian glass, 13x13x13", pairs, random.normal(size=len(pairs))
    if not quick:
        pairs = some_pairs(6000, 15000)
        yield "MaxCut, 6,000 nodes, degree 5", pairs, -np.ones(len(pairs))
        for spins in 400, 1000:
            pairs = np.column_stack(np.triu_indices(spins, 1))
            yield f"SK, {spins:,} spins", pairs, random.choice([-1.0, 1.0], len(pairs))


def annealing_table(quick):
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    seeds = range(1 if quick else 3)
    table = Table(
        "Ground states",
        "The peer anneals for about a second. `fx.most_probable(model, time_limit=t, threads=1)` gets a quarter of "
        f"that, building the model included. Energies and times are means of {len(seeds)} seeds; lower is better.",
        ["Instance", "Time", "Energy", f"dwave-samplers {version('dwave-samplers')}", "Its energy", "Ours is lower by"],
    )
    anneal = SimulatedAnnealingSampler().sample
    for name, pairs, couplings in frustrated_cases(quick):
        quadratic = dimod.BQM.from_numpy_vectors(np.zeros(pairs.max() + 1), (*pairs.T, -couplings), 0, "SPIN")
        setup, trial = (timed(anneal, quadratic, num_sweeps=sweeps, seed=0)[1] for sweeps in (1, 500))
        sweeps, runs = max(100, int(500 * (1 - setup) / max(trial - setup, 1e-3))), []
        for seed in seeds:
            found, seconds = timed(anneal, quadratic, num_sweeps=sweeps, seed=seed)
            model, building = timed(fx.MarkovNetwork.ising, pairs, couplings)
            best, solving = timed(fx.most_probable, model, time_limit=seconds / 4 - building, threads=1, seed=seed)
            runs.append([building + solving, -best.log_score, seconds, found.first.energy])
        ours, energy, theirs, rival = np.mean(runs, axis=0)
        table.add(name, duration(ours), f"{energy:.1f}", duration(theirs), f"{rival:.1f}", f"{energy / rival - 1:.2%}")
    return table


def marginal_map_table(quick):
    seconds = 1 if quick else 5
    table = Table(
        "Marginal MAP",
        f"`fx.most_probable(model, over=query, time_limit={seconds})` on UAI 2014 instances. Both gaps are from our "
        "score: to our bound, and to the one recorded from Merlin's weighted mini-buckets in 5 s.",
        ["Instance", "Time", "Score", "Gap", "Merlin's gap", "Fraction"],
    )
    fractions = []
    for name, recorded in list(MERLIN.items())[3:5] if quick else MERLIN.items():
        stem = SHARED / "data" / "uai" / f"{name}.uai"
        model = fx.load(stem if stem.exists() else f"{stem}.gz")
        evidence, query = fx.load_evidence(f"{stem}.evid", model), fx.load_query(f"{stem}.query", model)
        best, spent = timed(fx.most_probable, model, evidence, over=query, time_limit=seconds)
        theirs = recorded - best.log_score
        fractions.append(best.gap / theirs)
        table.add(name, duration(spent), *(f"{x:.2f}" for x in (best.log_score, best.gap, theirs, fractions[-1])))
    table.add("Median", "", "", "", "", f"{statistics.median(fractions):.2f}")
    return table


def run(quick: bool) -> list[Table]:
    warnings.simplefilter("ignore", fx.ConvergenceWarning)
    cuts = [segmentation_table(quick, by_contrast) for by_contrast in (False, True)]
    return cuts + [each(quick) for each in (labelling_table, annealing_table, marginal_map_table)]

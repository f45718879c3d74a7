"""The default method on models at and beyond the reach of exact inference."""

import json
import math
import subprocess
import sys
import tempfile
import time
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np

import factorix as fx
from harness import Table, duration, workloads

from . import _toulbar2
from ._grid_reference import solve_grid
from ._truths import UAI, published_marginals
from .accuracy import hellinger

QUICK = {"CSP/CSP_12", "Promedus/Promedus_11", "ObjectDetection/ObjectDetection_14", "wcsp-MAP/wcsp_15"}
GLASSES = [(40, 0.5), (40, 1.0), (40, 2.0), (60, 1.0)]  # the side, and the deviation of the couplings


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def instances(quick):
    """Yield the name, the stem of the solution files, the model and the evidence."""
    for path in sorted([*UAI.glob("*/*.uai"), *UAI.glob("*/*.uai.gz")]):
        stem = str(path).removesuffix(".gz")
        name = f"{path.parent.name}/{Path(stem).stem}"
        if name in QUICK or not quick:
            model = fx.load(path)
            yield name, stem, model, fx.load_evidence(f"{stem}.evid", model) if Path(f"{stem}.evid").exists() else {}


def glass(side, coupling):
    return workloads().ising(workloads().grid_edges(side), coupling, seed=side)


def published(stem, task):
    path = Path(f"{stem}.{task}")
    return path.read_text().split()[1:] if path.exists() else None


def sum_cases(quick):
    """Yield the name, the model, the evidence, the marginals if known, log Z, and how far that may be rounded."""
    for name, stem, model, evidence in instances(quick):
        if log_z := published(stem, "PR"):
            answers = Path(f"{stem}.MAR")
            digit = 10.0 ** -len(log_z[0].partition(".")[2])
            truth = published_marginals(answers, model) if answers.exists() else None
            yield name, model, evidence, truth, float(log_z[0]) * math.log(10), max(digit, 1e-5) * math.log(10)
    for side, coupling in GLASSES[1:2] if quick else GLASSES:
        spins = glass(side, coupling)
        marginals, log_z = solve_grid(spins.unary, spins.tables)
        yield f"glass {side}x{side}, J={coupling}", fx.FactorGraph.pairwise(*spins), {}, marginals, log_z, 1e-6


def marginals_table(seconds, quick):
    table = Table(
        "Marginals and bounds on hard models",
        f"`fx.infer(model, time_limit={seconds})`. The error is the mean Hellinger distance from the published "
        "marginals or, for the spin glasses, from those of a boundary matrix product state. BP has its defaults.",
        ["Instance", "Method", "Time", "Error", "BP's error", "Width of bounds", "log Z within"],
    )
    errors = {"published": [], "spin glasses": []}
    for name, model, evidence, truth, log_z, rounding in sum_cases(quick):
        result, spent = timed(lambda model=model, evidence=evidence: fx.infer(model, evidence, time_limit=seconds))
        lower, upper = result.log_z_bounds
        pair = []
        if truth is not None:
            pair = [hellinger(result, truth), hellinger(fx.infer(model, evidence, method="bp"), truth)]
            errors["spin glasses" if name.startswith("glass") else "published"].append(pair)
        within = "yes" if lower - rounding <= log_z <= upper + rounding else "NO"
        table.add(
            name,
            result.method,
            duration(spent),
            *([f"{e:.2g}" for e in pair] or ["", ""]),
            f"{upper - lower:.3g}",
            within,
        )
    for kind, pairs in errors.items():
        ours, bp = np.transpose(pairs)
        good = f"{np.sum(ours < 1e-3)} of {len(ours)} under 0.001"
        table.add(f"Mean, {kind}", good, "", f"{ours.mean():.2g}", f"{bp.mean():.2g}", "", "")
    return table


def toulbar2_score(model, evidence, seconds):
    """The best of toulbar2's two searches, which run at once on a core each."""
    with tempfile.TemporaryDirectory() as folder:
        fx.save(model.clamp(evidence), path := Path(folder) / "model.uai")
        commands = [[sys.executable, _toulbar2.__file__, path, search, str(seconds)] for search in _toulbar2.SEARCHES]
        runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
        scores = [-math.inf]
        for run in runs:
            try:
                output = run.communicate(timeout=3 * seconds + 10)[0]
            except subprocess.TimeoutExpired:
                run.kill()
                run.wait()
                print("  toulbar2 ignored its time limit, and was stopped")
                continue
            if run.returncode != 0:
                print(f"  toulbar2 failed with status {run.returncode}")
            elif states := json.loads(output.splitlines()[-1]):
                scores.append(model.log_score(dict(enumerate(states)) | evidence))
    return max(scores)


def map_table(seconds, quick):
    table = Table(
        "MAP on hard models",
        f"`fx.most_probable(model, time_limit={seconds})` against the better of toulbar2's tree search and its "
        "neighbourhood search, both with VAC, each with a core for as long. Where ours is proved optimal, toulbar2 has "
        "one second to contradict the proof. Scores are natural logarithms.",
        ["Instance", "Time", "Score", "Gap to bound", f"pytoulbar2 {version('pytoulbar2')}", "At least as good"],
    )
    cases = [(name, model, evidence) for name, _, model, evidence in instances(quick)]
    cases += [] if quick else [("glass 40x40, J=1.0", fx.FactorGraph.pairwise(*glass(40, 1.0)), {})]
    wins = 0
    for name, model, evidence in cases:
        best, spent = timed(
            lambda model=model, evidence=evidence: fx.most_probable(model, evidence, time_limit=seconds)
        )
        theirs = toulbar2_score(model, evidence, 1 if best.optimal else seconds)
        assert theirs <= best.upper_bound + 1e-6, f"the bound on {name} is wrong"
        wins += (won := best.log_score >= theirs - 1e-6)
        gap = "optimal" if best.optimal else f"{best.upper_bound - best.log_score:.3g}"
        table.add(name, duration(spent), f"{best.log_score:.4f}", gap, f"{theirs:.4f}", "yes" if won else "no")
    table.add("All", "", "", "", "", f"{wins} of {len(cases)}")
    return table


def run(quick: bool) -> list[Table]:
    warnings.simplefilter("ignore", fx.ConvergenceWarning)
    seconds = 1 if quick else 10
    return [marginals_table(seconds, quick), map_table(seconds, quick)]

"""How wrong the default method is, and how well it knows, on models beyond its exact reach."""

import time
import warnings
from typing import NamedTuple

import numpy as np

import factorix as fx
from harness import Table, duration

from ._truths import FAMILIES

SECONDS = 1
ACCURATE, MISLEADING, SLACK = 0.01, 0.03, 0.002


class Outcome(NamedTuple):
    error: float
    stated: float | None
    converged: bool
    exact: bool

    @property
    def calibrated(self):
        return self.stated is not None and self.stated / 10 - SLACK <= self.error <= 3 * self.stated + SLACK


def hellinger(result, truth):
    return np.sqrt(((np.sqrt(result.to_numpy()) - np.sqrt(truth)) ** 2).sum(axis=1) / 2).mean()


def run(quick: bool) -> list[Table]:
    warnings.simplefilter("ignore", fx.ConvergenceWarning)
    each = Table(
        "The error of the default method, model by model",
        f"`fx.infer(model, time_limit={SECONDS})`, under a memory limit where that is what puts the model out of exact "
        "reach. The error is the mean Hellinger distance from the true marginals, which are published, or come from a "
        "closed form, a sum over all codewords, a boundary matrix product state, or the junction tree with no limit.",
        ["Family", "Model", "Half", "Method", "Time", "Error", "Stated error", "Converged"],
    )
    halves = {"tuned": [], "held out": []}
    for family, cases in FAMILIES.items():
        for k, case in enumerate(cases()):
            if quick and k > 0:
                break
            half, start = list(halves)[k % 2], time.perf_counter()
            result = fx.infer(case.model, case.evidence, time_limit=SECONDS, **case.options)
            spent = time.perf_counter() - start
            outcome = Outcome(hellinger(result, case.marginals()), result.error, result.converged, result.exact)
            halves[half].append(outcome)
            stated = "unknown" if result.error is None else f"{result.error:.2g}"
            verdict = "exact" if result.exact else "yes" if result.converged else "no"
            each.add(family, case.name, half, result.method, duration(spent), f"{outcome.error:.2g}", stated, verdict)
    summary = Table(
        "The error of the default method",
        "Models that turned out to be in exact reach are left out. A stated error is calibrated if the true one is "
        f"between a tenth of it and three times it, give or take {SLACK}.",
        ["Half", "Models", f"Error under {ACCURATE}", "Converged", f"Converged, error over {MISLEADING}", "Calibrated"],
    )
    for half, outcomes in halves.items():
        hard = [outcome for outcome in outcomes if not outcome.exact]
        tests = [
            lambda o: o.error <= ACCURATE,
            lambda o: o.converged,
            lambda o: o.converged and o.error > MISLEADING,
            lambda o: o.calibrated,
        ]
        summary.add(half, len(hard), *(sum(map(test, hard)) for test in tests))
    return [summary, each]

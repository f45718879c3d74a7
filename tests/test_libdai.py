"""libDAI's own regression results, and its fixed points on three larger models."""

import importlib.util
import json
import math
import re

import numpy as np
import pytest

import factorix as fx
from approximate import quietly

EXACT_LOG_Z, BEST_LOG_SCORE = 14.3282332811, 9.7995802961


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data" / "libdai"


@pytest.fixture(scope="module")
def aliases(folder):
    return fx.read_aliases(folder / "aliases.conf")


def reports(path):
    """Each report as a list of (alias, the six columns as text, the beliefs); its baseline is first."""
    found = []
    for line in path.read_text().splitlines():
        if line.startswith("# METHOD"):
            found.append([])
        elif belief := re.match(r"# \(\{x\d+\}, \((.*)\)\)", line):
            found[-1][-1][2].append([float(p) for p in belief[1].split(",")])
        elif not line.startswith("#"):
            alias, *columns = line.split()
            found[-1].append((alias, columns, []))
    return found


def agrees(value, printed, digits=1.5):
    """Whether `value` rounds to about what was printed; anything tiny is printed as 1e-9."""
    expected = float(printed)
    return abs(value - expected) <= max(digits * 10 ** (math.floor(math.log10(abs(expected))) - 3), 1e-8)


def test_every_alias_runs(folder, aliases):
    graph = fx.FactorGraph.pairwise([[1, 2], [3, 1], [1, 1]], [(0, 1), (1, 2), (0, 2)], [[2, 1], [1, 2]])
    assert len(aliases) == len(re.findall(r"^\w+:", (folder / "aliases.conf").read_text(), re.MULTILINE))
    for alias in aliases:
        marginals = quietly(graph, alias, aliases=aliases).to_numpy()
        np.testing.assert_allclose(marginals.sum(axis=1), 1, err_msg=alias)


def test_every_row_of_testfast(folder, aliases):
    """Max-product rows print a log Z that means nothing, so only DecMAP's score is checked among those."""
    graph, wrong = fx.load(folder / "testfast.fg"), []
    sums, maxima = reports(folder / "testfast.out")
    for (first, _, _), *rows in sums, maxima:
        baseline = fx.infer(graph, method=first, aliases=aliases)
        of_factors = [baseline.factor_marginal(f) for f in range(40)]
        for alias, columns, beliefs in rows:
            result = quietly(graph, alias, aliases=aliases)
            errors = [result.marginal(var).distance(baseline.marginal(var)) for var in graph.vars]
            ours = {0: max(errors), 1: np.mean(errors)}
            if columns[2] != "N/A":
                errors = [result.factor_marginal(f).distance(truth) for f, truth in enumerate(of_factors)]
                ours |= {2: max(errors), 3: np.mean(errors)}
            if columns[4] != "N/A" and first == "EXACT":
                ours[4] = result.log_z - baseline.log_z
            if not all(agrees(value, columns[k]) for k, value in ours.items()):
                wrong.append((alias, ours, columns))
            np.testing.assert_allclose(result.to_numpy(), beliefs, atol=1e-4, err_msg=alias)
            assert result.converged or float(columns[5]) == 1, alias
    assert not wrong
    assert len(sums) + len(maxima) == (folder / "testfast.out").read_text().count("{x0}")
    assert fx.infer(graph, method="EXACT").log_z == pytest.approx(EXACT_LOG_Z, abs=1e-9)
    assert fx.most_probable(graph, method="DECMAP", aliases=aliases).log_score == pytest.approx(BEST_LOG_SCORE)


@pytest.mark.parametrize("name", ["grid10", "random100", "dense4"])
def test_recorded_fixed_points(shared, name):
    spec = importlib.util.spec_from_file_location("workloads", shared / "workloads.py")
    workloads = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(workloads)
    graph = fx.FactorGraph.pairwise(*workloads.WORKLOADS[name]())
    for alias, record in json.loads((shared / "reference" / "methods.json").read_text())[name].items():
        result = fx.infer(graph, method=record["method"])
        slack = 1e-5 if alias.startswith("HAK") else 1e-7  # libDAI's double loop stops early
        np.testing.assert_allclose(result.to_numpy(), list(record["marginals"].values()), atol=slack, err_msg=alias)
        if "log_z" in record:
            assert result.log_z == pytest.approx(record["log_z"], abs=slack), alias

"""Everyday operations beside pyAgrum's, the same job through each interface, and growth with size."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyagrum as gum

import factorix as fx
from harness import Table, best_time, comparison, duration, figure

EXAMPLE = Path(__file__).resolve().parents[2] / "cpp" / "examples" / "marginals.cpp"


def same(factor, tensor):
    order = [tensor.names[::-1].index(f"v{var.label}") for var in factor.vars]
    np.testing.assert_allclose(factor.values, tensor.toarray().transpose(order))


def algebra(quick):
    table = comparison(
        "Factor algebra",
        f"pyAgrum {gum.__version__}",
        "Two random tables over overlapping ternary variables, from Python; the size is that of their product.",
    )
    for count in (3, 8) if quick else (3, 8, 14):
        variables, random = [fx.Var(i, 3) for i in range(count)], np.random.default_rng(count)
        f, g = (fx.Factor(scope, random.random([3] * len(scope)) + 0.1) for scope in (variables[1:], variables[::2]))
        theirs_of = {var: gum.RangeVariable(f"v{var.label}", "", 0, 2) for var in variables}
        p, q = (gum.Tensor(*[theirs_of[var] for var in h.vars[::-1]]) for h in (f, g))
        p.fillWith(f.values.ravel().tolist()), q.fillWith(g.values.ravel().tolist())
        joint, tensor, kept = f * g, p * q, variables[1]
        operations = {
            "product": (lambda f=f, g=g: f * g, lambda p=p, q=q: p * q),
            "quotient": (lambda f=f, g=g: f / g, lambda p=p, q=q: p / q),
            "marginal": (lambda f=joint, v=kept: f.marginal(v), lambda p=tensor: p.sumIn(["v1"])),
            "slice": (lambda f=joint, v=kept: f.reduce({v: 1}), lambda p=tensor: p.extract({"v1": 1})),
            "normalised copy": (joint.normalized, lambda p=tensor: gum.Tensor(p).normalize()),
        }
        for name, (ours, theirs) in operations.items():
            same(ours(), theirs())
            table.compare(f"{name}, {3**count:,} entries", best_time(ours, 0.05), best_time(theirs, 0.05))
    return table


def banded(n):
    """The tables of a network of n ternary variables, each a child of the two before it."""
    random = np.random.default_rng(n)
    parents = {f"v{i}": [f"v{j}" for j in range(max(0, i - 2), i)] for i in range(n)}
    return {name: random.dirichlet([1] * 3, [3] * len(above)) for name, above in parents.items()}, parents


def by_factors(cpds, parents):
    variables = {name: fx.Var(i, 3) for i, name in enumerate(cpds)}
    return fx.FactorGraph(fx.Factor([variables[v] for v in [*parents[name], name]], cpds[name]) for name in cpds)


def in_pyagrum(cpds, parents):
    network = gum.BayesNet()
    for name, table in cpds.items():
        network.add(name, 3)
        for parent in parents[name][::-1]:
            network.addArc(parent, name)
        network.cpt(name).fillWith(table.ravel().tolist())
    return network


def building_and_reading(quick):
    table = comparison(
        "Building a network and reading results",
        f"pyAgrum {gum.__version__}",
        "A network of ternary variables with two parents each, built from arrays, and every marginal read as an array.",
    )
    for n in (30,) if quick else (30, 1000):
        cpds, parents = banded(n)
        result, engine = (
            fx.infer(fx.BayesianNetwork(cpds, parents=parents)),
            gum.LazyPropagation(in_pyagrum(cpds, parents)),
        )
        ours = lambda r=result, names=cpds: [r.marginal(name).values for name in names]  # noqa: E731
        theirs = lambda e=engine, names=cpds: [e.posterior(name).toarray() for name in names]  # noqa: E731
        np.testing.assert_allclose(ours(), theirs())
        building = best_time(lambda c=cpds, p=parents: in_pyagrum(c, p))
        table.compare(
            f"by name, {n:,} nodes", best_time(lambda c=cpds, p=parents: fx.BayesianNetwork(c, parents=p)), building
        )
        table.compare(f"factor by factor, {n:,} nodes", best_time(lambda c=cpds, p=parents: by_factors(c, p)), building)
        table.compare(f"reading marginals, {n:,} nodes", best_time(ours), best_time(theirs))
    return table


def output(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def jobs(n, folder, program):
    cpds, parents = banded(n)
    model, path = fx.BayesianNetwork(cpds, parents=parents), folder / f"{n}.bif"
    fx.save(model, path)
    result, command = fx.infer(model), [sys.executable, "-m", "factorix", "infer", path, "--json"]
    last = result.marginal(n - 1).values
    np.testing.assert_allclose(json.loads(output(*command))["marginals"][f"v{n - 1}"], last)
    np.testing.assert_allclose(np.array(output(program, path).split()[-3:], dtype=float), last)
    return {
        "Load and infer: Python": lambda: fx.infer(fx.load(path)).to_numpy(),
        "Load, infer and print: command line": lambda: output(*command),
        "Load, infer and print: C++ program": lambda: output(program, path),
        "Build by name": lambda: fx.BayesianNetwork(cpds, parents=parents),
        "Build factor by factor": lambda: by_factors(cpds, parents),
        "Read each marginal": lambda: [result.marginal(name).values for name in cpds],
        "Most probable assignment": lambda: fx.most_probable(model).assignment,
        "Pickle and unpickle": lambda: pickle.loads(pickle.dumps(model)),
        "Save as BIF": lambda: fx.save(model, folder / "copy.bif"),
    }


def growth(quick):
    sizes = (30, 100, 1000) if quick else (30, 10_000, 100_000)
    table = Table(
        "Each interface, and growth with size",
        "The same kind of network. The command line and the C++ program (`-O2`) include starting a process.",
        ["Job", *(f"{n:,} nodes" for n in sizes), "Growth for 10x"],
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program, include = folder / "marginals", EXAMPLE.parents[1] / "include"
        output(os.environ.get("CXX", "c++"), "-std=c++17", "-O2", "-pthread", "-I", include, EXAMPLE, "-o", program)
        times = [{job: best_time(work) for job, work in jobs(n, folder, program).items()} for n in sizes]
    for job in times[0]:
        table.add(job, *(duration(each[job]) for each in times), figure(times[2][job] / times[1][job]))
    return table


def importing():
    table = Table("Import", "The best of ten new interpreters, after numpy has loaded.", ["Statement", "Time"])
    code = "import time, numpy; start = time.perf_counter(); import factorix; print(time.perf_counter() - start)"
    table.add("`import factorix`", duration(min(float(output(sys.executable, "-c", code)) for _ in range(10))))
    return table


def run(quick):
    return [algebra(quick), building_and_reading(quick), growth(quick), importing()]

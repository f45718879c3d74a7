"""Every public function and command, and the main methods, on a small input and on one twenty times as large."""
# ruff: noqa: E501

import inspect
import pickle
import re
import shlex
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import factorix as fx
from factorix.cli import main
from harness import Table, best_time, duration, figure

# Each line makes one input from those above it. All grow in proportion to n, except those that start with `base`.
INPUTS = """
cpds, parents, states = random_network(n)
net, base = fx.BayesianNetwork(cpds, parents, states), fx.BayesianNetwork(*random_network(12))
last, leaf = net.names[-1], net.names[-2]
seen, goal = dict.fromkeys(net.names[5:-2:10], "s0"), {last: "s0"}
wide, tall = fx.sample(net, 200, seed=0), fx.sample(base, 200 * n, seed=0)
gappy, numbers = tall.mask(random.random(tall.shape) < 0.1), pd.DataFrame(random.normal(size=(200 * n, 4)))
engine, result, best, fitted = fx.Engine(net), fx.infer(net, seen), fx.most_probable(net), fx.fit(net, wide, prior=1)
batch, assignments = engine.infer_batch(wide.iloc[:, ::3]), engine.most_probable_batch(wide.iloc[:, ::3])
sensitive, factors, classifier = fx.sensitivity(net, goal, seen), list(net.factors), fx.NaiveBayes(target="v0").fit(tall)
edges, unary = fx.generators.grid_edges(5, n), random.random((5 * n, 3))
grid, potentials = fx.generators.potts(edges, coupling=0.3, seed=0), {tuple(e): np.eye(2) + 1 for e in edges.tolist()}
base_grid = fx.generators.ising(fx.generators.grid_edges(3), seed=0)
spins, looped = fx.sample(base_grid, 200 * n, seed=0), fx.infer(grid, method="bp")
table = fx.Factor([fx.Var(0, 10), fx.Var(1, n), fx.Var(2, 10)], random.random((10, n, 10)))
moves, levels = random.dirichlet(np.ones(4), 4), np.arange(1.0, 5)
hmm, gaussian, poisson = fx.HiddenMarkovModel(moves, moves), fx.GaussianHMM(moves, levels, levels), fx.PoissonHMM(moves, levels)
symbols, features = hmm.sample(200 * n, seed=0)[1], random.normal(size=(200 * n, 5))
chain, crf = fx.MarkovChain(random.dirichlet(np.ones(n // 4), n // 4)), fx.ChainCRF(max_iter=5).fit(features, symbols)
slices, arcs = dynamic_network(cpds, parents)
dynamic, base_dynamic = fx.DynamicBayesianNetwork(slices, arcs), fx.DynamicBayesianNetwork(*dynamic_network(*random_network(12)[:2]))
tracker, series = dynamic.online(), tall.iloc[: 20 * n]
choices = {"decisions": {"act": 2}, "utilities": {"gain": random.normal(size=(2, len(states[last])))}}
informed = parents | {"act": [leaf], "gain": ["act", last]}
diagram = fx.InfluenceDiagram(cpds, informed, states, **choices)
checks = np.eye(6 * n, dtype=np.uint8)[fx.generators.ldpc_checks(6 * n, seed=0)].sum(axis=1, dtype=np.uint8)
decoder, syndromes = fx.Decoder(checks, 0.02), (random.random((20, 6 * n)) < 0.02) @ checks.T % 2
in_pgmpy, in_pyagrum, in_networkx = net.to_pgmpy(), net.to_pyagrum(), net.to_networkx()
text, pickled, aliases = fx.dumps(net, "bif"), pickle.dumps(net), "".join(f"A{i}: BP[tol=1e-9]\\n" for i in range(n))
[fx.save(net, folder / f"net.{suffix}") for suffix in SUFFIXES], fx.save(diagram, folder / "diagram.xdsl")
fx.save(base, folder / "base.bif"), fx.save(grid, folder / "grid.uai"), fx.save_evidence(seen, folder / "seen.evid", net)
tall.to_csv(folder / "tall.csv", index=False), wide.to_csv(folder / "wide.csv", index=False)
numbers.add_prefix("x").round(6).to_csv(folder / "numbers.csv", index=False)
(folder / "net.query").write_text(" ".join(map(str, [n, *range(n)]))), (folder / "aliases.conf").write_text(aliases)
"""
SUFFIXES = "bif", "xmlbif", "net", "xdsl", "dne", "uai", "fg", "factorix"

# The calls are separated by new lines and semicolons.
CALLS = {
    "Models": """
        fx.BayesianNetwork(cpds, parents, states); fx.FactorGraph(factors); fx.MarkovNetwork(potentials)
        fx.BayesianNetwork({i: [0.5, 0.5] for i in range(n)} | {"any": fx.NoisyOr(dict.fromkeys(range(n), 0.1))})
        net.edges; net.topological_order(); net.ancestors(last); net.descendants("v0"); net.d_separated("v0", last, seen)
        net.moral_graph(); net.do(seen); net.clamp(seen); net.copy(); net.components(); net.log_score(best.assignment)
        [net.cpd(key).values for key in cpds]; net.adjustment_sets(parents[last][0], last, limit=3)
        pickle.dumps(net); pickle.loads(pickled); repr(net); fx.MarkovNetwork.grid(unary.reshape(5, n, 3))
        fx.MarkovNetwork.qubo(dict.fromkeys(potentials, 1)); grid.edges; grid.maximal_cliques(); list(grid.cliques())
        grid.over_maximal_cliques(); grid.separated(0, 5 * n - 1, [1, n]); fx.generators.ising(edges)
        fx.generators.tree_edges(10 * n); fx.generators.regular_edges(10 * n); fx.generators.ldpc(6 * n)
        table * table; table.marginal(1); table.reduce({0: 1}); table.normalized(); table.entropy(); table.to_pandas()
    """,
    "Questions": """
        fx.infer(net, seen); fx.infer(grid); fx.most_probable(net, seen); fx.most_probable(grid); fx.sample(net, 200, seen)
        fx.most_probable(net, seen, over=[last, leaf]); fx.top_assignments(net, 5, seen); fx.sample(base, 200 * n)
        fx.infer(net, likelihood={key: np.arange(1, len(each) + 1) for key, each in states.items()})
        fx.Engine(net); engine.infer(seen); engine.cost(seen); engine.infer_batch(wide); fx.Engine(base).infer_batch(gappy)
        engine.most_probable_batch(wide.iloc[:, ::3]); fx.compare(grid, ["bp", "mf"]); fx.log_z_gradient(net, seen)
        list(fx.log_z_gradient(net)); fx.back_propagate(net); fx.infer(net, seen).marginal("v0", last)
        dict(result.marginals()); result.likeliest_states(); result.to_pandas(); result.to_xarray(); result._repr_html_()
        best.to_pandas(); best.to_xarray(); batch.to_numpy(); batch.to_pandas(); batch.to_xarray()
        assignments.assignment; assignments.to_pandas(); fx.methods(); fx.instruction_set(); fx.get_include()
        fx.available_instruction_sets(); fx.Decoder(checks, 0.02); decoder.decode_batch(syndromes)
    """,
    "Analyses, causes and decisions": """
        fx.value_of_information(net, last, seen); fx.arc_information(net, seen); fx.explain(net, goal, seen)
        fx.sensitivity(net, goal, seen); sensitive.to_pandas(); fx.moments(net, last, values=range(len(states[last])))
        fx.effect(net, last, {"v3": "s0"}); fx.effect(net, last, {leaf: "s0"}, hidden=["v0"])
        fx.counterfactual(net, last, {parents[last][0]: "s0"}, seen, bounds=True)
        fx.InfluenceDiagram(cpds, informed, states, **choices); fx.decide(diagram, seen); fx.decide(diagram).to_pandas()
        fx.value_of_information(diagram, "act", candidates=list(seen)[:5])
    """,
    "Learning": """
        fx.fit(net, wide); fx.fit(base, tall); fx.fit(net.edges, wide); fx.fit(base, gappy, max_iter=5, tol=0)
        fx.fit(base, folder / "tall.csv"); fx.fit([(0, 1), (1, 2)], numbers, bins=4); fx.fit(net, wide, experience=5)
        fx.fit([("x0", "x1")], folder / "numbers.csv", bins=4); fx.NaiveBayes(bins="mdl").fit(numbers, tall.v0)
        fx.fit(base_grid, spins); fitted.update(wide); fitted.interval(last, seen, draws=20)
        fx.learn_structure(tall); fx.learn_structure(tall, "pc"); fx.learn_structure(tall, "chow-liu")
        fx.learn_structure(gappy.iloc[: 20 * n]); fx.learn_structure(series, lags=1); fx.structure_score(net, wide)
        fx.equivalence_class(net); fx.structural_hamming_distance(net, fitted.model); fx.arc_strength(series, resamples=5)
        fx.cross_validate(tall, "tan", target="v0", folds=3); fx.NaiveBayes(target="v0").fit(wide)
        fx.NetworkClassifier(target="v0").fit(tall); classifier.predict(tall); classifier.score(tall)
    """,
    "Sequences": """
        hmm.smooth(symbols); hmm.viterbi(symbols); hmm.sample_paths(symbols); hmm.sample(200 * n); hmm.unroll(200 * n)
        hmm.log_likelihood(symbols.reshape(-1, 10).tolist()); fx.fit(hmm, symbols, max_iter=5, tol=0)
        fx.GaussianHMM.guess(features, 4); gaussian.fit(features[:, 0], max_iter=5, tol=0); gaussian.sample(200 * n)
        poisson.filter(symbols); fx.ChainCRF(max_iter=5, tol=0).fit(features, symbols); crf.predict(features)
        chain.stationary_distribution(); chain.n_step(100); chain.period(); fx.DynamicBayesianNetwork(slices, arcs)
        dynamic.unroll(10); dynamic.online(); tracker.update({last: 0}); tracker.forecast(5)
        fx.fit(base_dynamic, series.apply(lambda column: column.cat.codes), coding="positions")
    """,
    "Files, other libraries and pictures": """
        fx.dumps(net, "bif"); fx.loads(text, "bif"); fx.read_table(folder / "tall.csv"); fx.read_table(folder / "wide.csv")
        fx.save_evidence(seen, folder / "copy.evid", net); fx.load_evidence(folder / "seen.evid", net)
        fx.load_evidence_cases(folder / "seen.evid", net); fx.load_query(folder / "net.query", net)
        fx.read_aliases(folder / "aliases.conf"); fx.to_pgmpy(net); fx.from_pgmpy(in_pgmpy); fx.to_pyagrum(net)
        fx.from_pyagrum(in_pyagrum); fx.to_networkx(net); fx.from_networkx(in_networkx); fx.draw(net, folder / "net.dot")
        fx.draw(net, folder / "net.html"); fx.plot_convergence(looped); fx.plot_learning_curve(fitted)
    """
    + "\n".join(f'fx.save(net, folder / "copy.{each}"); fx.load(folder / "net.{each}")' for each in SUFFIXES),
    "Commands": """
        factorix info net.bif; factorix convert net.bif copy.net; factorix infer net.bif -e v5=s0; factorix map net.bif
        factorix uai grid.uai MAR; factorix compare grid.uai bp mf; factorix sample net.bif -n 200 -o copy.csv
        factorix predict base.bif tall.csv -q v0 -o copy.csv; factorix fit net.bif wide.csv -o copy.bif
        factorix learn tall.csv -o copy.bif; factorix explain net.bif -q v9=s0 -e v5=s0; factorix decide diagram.xdsl
        factorix draw net.bif copy.dot; factorix generate grid 5 {n} -o copy.uai; factorix examples --help
    """,
}


def random_network(n):
    """Variables of two to four states, each with up to three parents among the six before it."""
    random, names = np.random.default_rng(n), [f"v{i}" for i in range(n)]
    states = {name: [f"s{s}" for s in range(random.integers(2, 5))] for name in names}
    parents = {name: sorted(set(random.choice(names[:i][-6:], 3).tolist())) for i, name in enumerate(names) if i}
    shapes = {name: [len(states[parent]) for parent in parents.get(name, ())] for name in names}
    return {name: random.dirichlet(np.ones(len(states[name])), shapes[name]) for name in names}, parents, states


def dynamic_network(cpds, parents):
    """The network as one slice, whose root follows its own past."""
    arcs = {(child, 0): [(parent, 0) for parent in listed] for child, listed in parents.items()}
    moves = (np.eye(len(cpds["v0"])) + cpds["v0"]) / 2
    return {(name, 0): table for name, table in cpds.items()} | {("v0", 1): moves}, arcs | {("v0", 1): [("v0", 0)]}


def inputs(n, folder):
    folder.mkdir()
    found = globals() | {"n": n, "folder": folder, "random": np.random.default_rng(n), "pd": pd, "pickle": pickle}
    exec(INPUTS, found)
    return found


def job(call, given):
    if not call.startswith("factorix "):
        return partial(eval, compile(call, call, "eval"), given)
    command = [sys.executable, "-m", *shlex.split(call.format(n=given["n"]))]
    return partial(subprocess.run, command, cwd=given["folder"], capture_output=True, check=True)


def require_every_call():
    listed = "\n".join(CALLS.values())
    wanted = [f"fx.{name}(" for name in fx.__all__ if inspect.isroutine(getattr(fx, name))]
    wanted += [f"factorix {name} " for name in main.list_commands(None)]
    if absent := [call for call in wanted if call not in listed]:
        raise SystemExit(f"these have no row in {__file__}: {absent}")


def run(quick):
    require_every_call()
    sizes, budget, tables = (16, 48) if quick else (40, 800), 0.001 if quick else 0.02, []
    method = (
        f"The inputs are generated, and the large ones are {sizes[1] // sizes[0]} times the small in one respect: "
        "variables, rows or steps. A command's time includes starting its process."
    )
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        given = [inputs(n, Path(folder, str(n))) for n in sizes]
        for title, calls in CALLS.items():
            tables.append(Table(title, method, ["Call", *(f"n = {n}" for n in sizes), "Growth"]))
            for call in re.split(r"\s*[;\n]\s*", calls.strip()):
                small, large = (best_time(job(call, each), budget) for each in given)
                shown = call.replace("|", r"\|")
                tables[-1].add(f"`{shown}`", duration(small), duration(large), f"{figure(large / small)}x")
    return tables

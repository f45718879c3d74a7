"""Graph cuts, annealing, TRW-S and the search that joins them, against enumeration and the junction tree."""

import itertools
import json
import signal

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import example, given
from hypothesis import strategies as st

import factorix as fx
from approximate import grid_pairs
from clock import cut_short
from factorix.cli import main
from oracle import Case, cases
from test_mini_bucket import tangled_case

pytestmark = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")
seeds = st.integers(0, 2**32)
STAGES = ["trws", "mincut", "anneal"]


def binary_case(seed, *, submodular):
    """Any graph, with repeated and reversed pairs, ties, hard constraints, constants and evidence."""
    random = np.random.default_rng(seed)
    variables = [fx.Var(label, 2) for label in random.choice(100, 10, replace=False)]
    tables, hardness = [([], np.array(2.0))], random.choice([0, 0, 0.1])
    for _ in range(30):
        scope = random.permutation(10)[: random.choice([1, 2, 2])].tolist()
        scores = random.normal(size=[2] * len(scope)) * (4 - len(scope))
        scores = scores.round() if seed % 2 else scores
        if len(scope) == 2:
            if submodular and scores.trace() < scores[::-1].trace():
                scores = scores[::-1]
            scores[random.random((2, 2)) < hardness * (1 - submodular * np.eye(2))] = -np.inf
        tables.append((scope, np.exp(scores)))
    hard = {var: int(random.integers(2)) for var in variables if random.random() < 0.1}
    return Case(variables, tables, hard, {variables[0]: random.uniform(0.1, 2, 2)})


def solve(case, method, **options):
    """Return the result once what any method promises is checked, or None if it rightly finds nothing possible."""
    joint = case.joint
    if joint.max() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            fx.most_probable(case.graph, case.evidence, likelihood=case.likelihood, method=method, **options)
        return None
    best = fx.most_probable(case.graph, case.evidence, likelihood=case.likelihood, method=method, **options)
    place = [best.assignment[var] for var in case.variables]
    assert best.log_score == pytest.approx(np.log(joint[tuple(place)]), abs=1e-9)
    assert best.upper_bound >= np.log(joint.max()) - 1e-9
    assert not best.optimal or best.log_score == pytest.approx(np.log(joint.max()), abs=1e-9)
    for axis in range(joint.ndim):
        assert joint[(*place[:axis], slice(None), *place[axis + 1 :])].max() <= joint[tuple(place)] * (1 + 1e-9)
    return best


def image(side, labels, *, seed=1, offset=0.0, noise=0.9):
    random = np.random.default_rng(seed)
    truth = np.kron(random.integers(0, labels, (side // 10, side // 10)), np.ones((10, 10)))
    unary = ((truth + random.normal(0, noise, truth.shape))[..., None] - np.arange(labels)) ** 2
    return fx.MarkovNetwork.grid(unary + offset, "potts", pairwise_weight=1.2)


def glass(count, edges, seed=0):
    random = np.random.default_rng(seed)
    pairs = np.column_stack(np.triu_indices(count, 1))
    return fx.MarkovNetwork.ising(pairs[random.permutation(len(pairs))[:edges]], random.normal(size=edges), [0] * count)


@pytest.mark.parametrize("method", STAGES)
@given(cases() | seeds.map(tangled_case) | seeds.map(lambda seed: binary_case(seed, submodular=False)))
def test_each_method_ends_at_a_local_optimum_under_a_true_bound(method, case):
    best = solve(case, method)
    assert best is None or best.method == method


@pytest.mark.parametrize("method", ["mincut", "auto"])
@given(seeds)
def test_a_submodular_model_is_solved_by_a_cut(method, seed):
    best = solve(binary_case(seed, submodular=True), method)
    assert best is None or (best.optimal and best.method == "mincut")


@given(seeds)
@example(453)  # two factors on one pair forbid a state between them
def test_the_search_proves_a_binary_optimum_after_roof_duality(seed):
    best = solve(binary_case(seed, submodular=False), "wmb", ibound=2)
    assert best is None or best.optimal


def test_roof_duality_solves_a_model_that_is_submodular_once_relabelled():
    fields = np.random.default_rng(0).normal(size=144)
    model = fx.MarkovNetwork.ising(grid_pairs(12), -0.7, fields)
    best = fx.most_probable(model, method="mincut")
    assert best.optimal
    assert best.log_score == pytest.approx(fx.most_probable(model, method="jtree").log_score)


@pytest.mark.parametrize("coupling", [0.3, 3])
def test_a_cut_in_blocks_is_exact_on_any_number_of_threads(coupling):
    random, count = np.random.default_rng(0), 9000
    order = np.where(np.arange(count) % 7 == 0, np.arange(count)[::-1] // 7 * 7, np.arange(count)).argsort().argsort()
    edges = order[[(i, i + step) for step in (1, 2, 3) for i in range(count - step)]]
    model = fx.MarkovNetwork.ising(edges, coupling * random.random(len(edges)), random.normal(size=count))
    one, two = (fx.most_probable(model, method="mincut", threads=threads) for threads in (1, 2))
    assert np.array_equal(one.to_numpy(), two.to_numpy())
    assert one.log_score == pytest.approx(fx.most_probable(model, method="jtree").log_score, abs=1e-7)


@given(seeds)
def test_no_expansion_move_improves_the_result_on_a_metric(seed):
    random, pairs = np.random.default_rng(seed), np.array(list(itertools.combinations(range(7), 2)))
    unary, weights = random.normal(size=(7, 6)), 0.3 * random.random(len(pairs))
    unary[random.integers(7), random.integers(6)] = np.inf  # the states that are left no longer line up
    model = fx.MarkovNetwork.from_pairwise_energies(unary, pairs, "linear", pairwise_weight=weights, cap=2)
    best = fx.most_probable(model, method="mincut")
    switches = np.array(list(itertools.product([False, True], repeat=7)))
    moves = np.where(switches, np.arange(6)[:, None, None], best.to_numpy()).reshape(-1, 7)
    gaps = np.minimum(abs(moves[:, pairs[:, 0]] - moves[:, pairs[:, 1]]), 2)
    assert (unary[np.arange(7), moves].sum(axis=1) + gaps @ weights).min() == pytest.approx(-best.log_score)


@pytest.mark.parametrize("method", [*STAGES, "wmb"])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("labels", [2, 3])
def test_energies_may_have_any_size(method, scale, labels):
    unary = np.random.default_rng(0).normal(size=(4, 4, labels))
    plain, scaled = (fx.MarkovNetwork.grid(k * unary, "potts", pairwise_weight=0.4 * k) for k in (1, scale))
    truth, best = fx.most_probable(plain, method="jtree"), fx.most_probable(scaled, method=method)
    assert best.log_score / scale == pytest.approx(truth.log_score, abs=1e-6)


@pytest.mark.parametrize("labels", [2, 3, 12])
def test_a_constant_added_to_the_energies_changes_nothing(labels):
    plain, shifted = (fx.most_probable(image(60, labels, offset=offset)) for offset in (0, 50))
    assert plain.converged
    assert (plain.method, plain.iterations, plain.optimal) == (shifted.method, shifted.iterations, shifted.optimal)
    assert np.array_equal(plain.to_numpy(), shifted.to_numpy())


@pytest.mark.parametrize("labels", [2, 3])
def test_a_cheap_proof_is_finished(labels):
    best = fx.most_probable(image(120, labels))
    assert best.optimal
    assert fx.most_probable(image(120, labels), method=best.method).log_score <= best.log_score + 1e-6


@pytest.mark.parametrize("edges", [60, 190])
def test_annealing_finds_a_ground_state_and_keeps_every_read(edges):
    model = glass(20, edges)
    one, two = (fx.most_probable(model, method="anneal", reads=21, sweeps=50, threads=n) for n in (1, 2))
    assert one.log_score == pytest.approx(fx.most_probable(model, method="jtree").log_score)
    assert one.reads.shape == (21, 20)
    assert np.array_equal(one.reads, two.reads)
    assert one.read_scores == pytest.approx([model.log_score(dict(enumerate(2 * read - 1))) for read in one.reads])
    assert one.read_scores.tolist() == sorted(one.read_scores, reverse=True)
    assert one.read_scores[0] == one.log_score


def test_a_qubo_with_a_penalty_is_solved():
    random = np.random.default_rng(0)
    matrix = np.triu(random.normal(size=(14, 14))) + 1e4 * (np.ones((14, 14)) - 6 * np.eye(14))  # choose three
    points = np.array(list(itertools.product([0, 1], repeat=14)))
    least = np.einsum("ki,ij,kj->k", points, matrix, points).min()
    assert -fx.most_probable(fx.MarkovNetwork.qubo(matrix), method="wmb", ibound=4).log_score == pytest.approx(least)


@pytest.mark.parametrize("method", [*STAGES, "wmb[rounds=0]", "bp[max_iter=3]"])
def test_no_method_ends_below_its_start(method):
    model = glass(22, 120)
    truth = fx.most_probable(model, method="jtree")
    options = {"sweeps": 1} if method == "anneal" else {}
    assert fx.most_probable(model, method=method, start=truth, **options).log_score >= truth.log_score - 1e-9


def test_without_a_time_limit_the_threads_change_nothing():
    model = glass(150, 600)
    one, two = (fx.most_probable(model, method="wmb", rounds=3, threads=threads) for threads in (1, 2))
    assert not one.optimal
    assert (one.method, one.upper_bound, one.assignment) == (two.method, two.upper_bound, two.assignment)


@pytest.mark.parametrize("seed", range(2))
def test_the_default_is_no_worse_than_bp_on_parity_checks(seed):
    random = np.random.default_rng(seed)
    matrix = np.array([random.permutation(60) < 3 for _ in range(600)]).T
    syndrome = matrix @ (random.permutation(600) < 3).astype(int) % 2
    bits = [fx.Var(label, 2) for label in range(600)]
    checks = [fx.Factor.parity([bits[i] for i in np.flatnonzero(row)], 1 - s, s) for row, s in zip(matrix, syndrome)]
    model = fx.FactorGraph([fx.Factor([bit], [0.995, 0.005]) for bit in bits] + checks)
    best = fx.most_probable(model, budget=0.3)
    assert best.log_score >= fx.most_probable(model, method="bp", max_iter=30).log_score - 1e-9


@pytest.mark.parametrize("method", ["trws", "mincut"])
def test_memory_that_is_not_allowed_is_not_taken(method):
    with pytest.raises(fx.TooLarge, match="memory"):
        fx.most_probable(image(60, 3), method=method, memory_limit="10kB")


@pytest.mark.parametrize("method", [*STAGES, "wmb"])
def test_a_limit_too_short_to_set_up_gets_an_answer_without_a_bound(method):
    model = fx.MarkovNetwork.ising(fx.generators.grid_edges(250), -1.0, np.random.default_rng(0).normal(size=62500))
    best = cut_short(lambda limit: fx.most_probable(model, {0: 1}, method=method, time_limit=limit), 1e-6)
    assert (best.assignment[0], best.converged, best.upper_bound) == (1, False, np.inf)
    assert best.log_score == pytest.approx(model.log_score(best.assignment))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "trws[tol=0,max_iter=1e9]"},
        {"method": "mincut"},
        {"method": "anneal[sweeps=1e9]"},
        {"method": "wmb"},
        {"method": "wmb", "over": range(0, 3600, 2)},
    ],
)
def test_ctrl_c_stops_a_search(options):
    labels = 3 if "over" in options else 300
    unary = np.random.default_rng(0).random((60, 60, labels))
    model = fx.MarkovNetwork.grid(unary, "linear", pairwise_weight=0.02, cap=30)
    with pytest.raises(KeyboardInterrupt):
        fx.most_probable(model, progress=lambda *_: signal.raise_signal(signal.SIGINT), **options)


def test_the_shell_prints_reads_and_starts_from_an_earlier_answer(tmp_path):
    def ask(*arguments):
        return CliRunner().invoke(main, ["map", str(tmp_path / "glass.factorix"), "--json", *map(str, arguments)])

    fx.save(glass(22, 120), tmp_path / "glass.factorix")
    (tmp_path / "best.json").write_text(ask().stdout, encoding="utf-8")
    answer = json.loads(ask("--method", "anneal[reads=2,sweeps=1]", "--start", tmp_path / "best.json").stdout)
    assert answer["log_score"] == pytest.approx(json.loads(ask().stdout)["log_score"])
    assert (np.shape(answer["reads"]), len(answer["read_scores"])) == ((2, 22), 2)
    (tmp_path / "best.json").write_text("[1]", encoding="utf-8")
    assert "best.json must be JSON" in ask("--start", tmp_path / "best.json").stderr


@given(cases() | seeds.map(tangled_case), st.sampled_from([1, 3, 20]), st.sampled_from([0, 1, 9]), seeds)
def test_a_marginal_map_is_bounded_and_then_proved(case, ibound, rounds, seed):
    chosen = np.random.default_rng(seed).random(len(case.variables)) < 0.5
    chosen[0] = True
    over = list(itertools.compress(case.variables, chosen))
    table = case.joint.sum(axis=tuple(np.flatnonzero(~chosen)))
    options = {"likelihood": case.likelihood, "over": over, "method": "wmb", "ibound": ibound, "rounds": rounds}
    if table.max() == 0:
        with pytest.raises(fx.ImpossibleEvidence):
            fx.most_probable(case.graph, case.evidence, **options)
        return
    best = fx.most_probable(case.graph, case.evidence, **options)
    score = np.log(table[tuple(best.assignment[var] for var in over)])
    assert best.log_score - 1e-9 <= score <= np.log(table.max()) <= best.upper_bound + 1e-9
    if rounds > 1:
        assert best.optimal
        assert best.log_score == pytest.approx(np.log(table.max()), abs=1e-9)

"""Each analysis equals its definition, computed by enumeration or by finite differences."""

import itertools
import math
import pickle
import time

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import factorix as fx
from factorix.analysis import coalitions
from networks import example, joint, random_network
from oracle import cases

SEEDS = st.integers(0, 2**32)


def information(table):
    table = table / table.sum()
    possible = table > 0
    return table[possible] @ np.log(table[possible] / np.outer(table.sum(axis=1), table.sum(axis=0))[possible])


def with_target(case):
    """An unobserved variable of a case that is possible."""
    free = [var for var in case.variables if var not in case.evidence]
    assume(free and case.joint.sum() > 0)
    return free[0]


def restricted(case, kept):
    hard, soft = ({var: each[var] for var in kept if var in each} for each in (case.evidence, case.likelihood))
    return case._replace(evidence=hard, likelihood=soft)


def naive_bayes(n, low=0.3, high=0.6):
    tables = {"T": [0.5, 0.5]} | {f"X{k}": [[1 - low, low], [1 - high, high]] for k in range(n)}
    return fx.BayesianNetwork(tables, parents={f"X{k}": ["T"] for k in range(n)})


@given(cases(), st.booleans())
def test_the_value_of_information_is_the_mutual_information(case, one_state):
    target = with_target(case)
    asked = {target: 0} if one_state else target
    ranking = fx.value_of_information(case.graph, asked, case.evidence, likelihood=case.likelihood)
    expected = {}
    for var in set(case.variables) - {target, *case.evidence}:
        table = case.marginal(target, var)
        expected[var.label] = information(np.array([table[0], table[1:].sum(axis=0)]) if one_state else table)
    assert ranking == pytest.approx(expected, abs=1e-12)
    assert list(ranking.values()) == sorted(ranking.values(), reverse=True)
    assert ranking.exact


def test_costs_rank_by_information_for_each_unit():
    net = fx.BayesianNetwork(
        {"T": [0.5, 0.5], "dear": [[1, 0], [0, 1]], "cheap": [[0.8, 0.2], [0.2, 0.8]], "idle": [0.3, 0.7], "x": [1.0]},
        parents={"dear": ["T"], "cheap": ["T"]},
    )
    ranking = fx.value_of_information(net, "T", costs={"idle": 0, "dear": 100, "cheap": 1})
    assert list(ranking) == ["cheap", "dear", "idle"]
    assert ranking.to_pandas()["per_cost"].tolist() == pytest.approx([ranking["cheap"], math.log(2) / 100, 0])
    assert list(pickle.loads(pickle.dumps(ranking)).items()) == list(ranking.items())
    for wrong, message in [({"dear": -1}, "not negative"), ({"dear": math.nan}, "finite"), ({"deer": 1}, "dear")]:
        with pytest.raises(fx.InvalidInput, match=message):
            fx.value_of_information(net, "T", costs=wrong)
    with pytest.raises(fx.InvalidInput, match="no cost is given for the candidates 'cheap'"):
        fx.value_of_information(net, "T", candidates=["cheap"], costs={"dear": 1})


@settings(max_examples=20)
@given(SEEDS)
def test_each_arc_has_the_mutual_information_of_its_ends(seed):
    net = random_network(seed)
    table = joint(net)
    table[1:] = 0
    expected = {
        (a, b): information(np.einsum(table, range(6), [net.names.index(a), net.names.index(b)])) for a, b in net.edges
    }
    assert fx.arc_information(net, {"V0": net.states("V0")[0]}) == pytest.approx(expected, abs=1e-12)


def shapley(case, target, findings):
    """The mean over all orders, on the scale that the full evidence calls for."""
    sides = {}
    for size in range(len(findings) + 1):
        for subset in itertools.combinations(findings, size):
            marginal = restricted(case, subset).marginal(target)
            sides[frozenset(subset)] = marginal[0], marginal[1:].sum()
    certain = 0 in sides[frozenset(findings)]
    value = {subset: p if certain else math.log(p / q) for subset, (p, q) in sides.items()}
    shares = dict.fromkeys((var.label for var in findings), 0.0)
    for order in itertools.permutations(findings):
        for k, var in enumerate(order):
            step = value[frozenset(order[: k + 1])] - value[frozenset(order[:k])]
            shares[var.label] += step / math.factorial(len(findings))
    return shares, "probability" if certain else "log odds"


@pytest.mark.parametrize("by_batch", [False, True])
@given(cases(), SEEDS)
def test_shares_and_conflict_equal_their_definitions(by_batch, case, seed):
    random = np.random.default_rng(seed)
    more = {var: int(random.integers(var.states)) for var in case.variables[1:] if random.random() < 0.6}
    case = case._replace(evidence=more | case.evidence)
    target = with_target(case)
    findings = list({*case.evidence, *case.likelihood})
    with pytest.MonkeyPatch.context() as patch:
        if by_batch:
            patch.setattr(coalitions.Coalitions, "every_subset", lambda _: None)
        why = fx.explain(case.graph, {target: 0}, case.evidence, likelihood=case.likelihood)
    shares, scale = shapley(case, target, findings)
    assert (why.shares, why.scale, why.exact) == (pytest.approx(shares, abs=1e-10), scale, True)
    assert why.prior == pytest.approx(restricted(case, []).marginal(target)[0])
    assert why.posterior == pytest.approx(case.marginal(target)[0])
    z = restricted(case, []).joint.sum()
    apart = math.prod(restricted(case, [var]).joint.sum() / z for var in findings)
    assert why.conflict == pytest.approx(math.log(apart / (case.joint.sum() / z)), abs=1e-10)
    assert ("no doubt" in repr(why)) == (scale == "probability")


def test_sampled_shares_sum_to_the_whole_and_lie_within_their_errors():
    net = random_network(5, [f"V{i}" for i in range(10)], least_states=2)
    evidence = {name: net.states(name)[0] for name in net.names[1:]}
    exact, sampled = (fx.explain(net, "V0", evidence, samples=samples) for samples in (None, 400))
    assert sum(sampled.shares.values()) == pytest.approx(sum(exact.shares.values()))
    misses = [(sampled.shares[key] - share) / (sampled.errors[key] + 1e-12) for key, share in exact.shares.items()]
    assert 0.3 < np.abs(misses).max() < 4
    assert (exact.exact, sampled.exact) == (True, False)
    assert "400 random orders" in repr(sampled)
    assert sampled.shares == fx.explain(net, "V0", evidence, samples=400).shares


@pytest.mark.parametrize(("n", "low"), [(16, 0.3), (40, 0.3), (5, 1e-90), (30, 1e-20)])
def test_independent_findings_get_their_log_likelihood_ratios_however_extreme(n, low):
    why = fx.explain(naive_bayes(n, low), {"T": 1}, {f"X{k}": 1 for k in range(n)})
    assert list(why.shares.values()) == pytest.approx([math.log(0.6 / low)] * n)
    assert (why.scale, why.exact) == ("log odds", n <= 20)


def posterior_with(net, name, place, x, target, weights):
    """By enumeration, with one entry set to x and the rest of its row in proportion."""
    changed = net.copy()
    row = changed.cpd(name).values[place[:-1]]
    row[place[-1]] = 0
    others = row if row.any() else np.arange(len(row)) != place[-1]
    row[:] = (1 - x) * others / others.sum()
    row[place[-1]] = x
    table = np.moveaxis(joint(changed) * weights, target, 0)
    return table[0].sum() / table.sum() if table.any() else None


@settings(max_examples=40)
@given(SEEDS, st.booleans())
def test_sensitivity_equals_finite_differences_and_the_ranges_are_reached(seed, zeros):
    net, random = random_network(seed, list("ABCD"), least_states=2), np.random.default_rng(seed)
    for factor in net.factors if zeros else ():
        table = factor.values
        table[table < np.minimum(0.3, table.max(axis=-1, keepdims=True))] = 0
        table /= table.sum(axis=-1, keepdims=True)
    soft = random.random(net.var("C").states)
    weights = soft[:, None] * np.eye(net.var("D").states)[0]
    assume((joint(net) * weights).any())
    question = net, {"A": net.states("A")[0]}, {"D": net.states("D")[0]}
    found, near = (fx.sensitivity(*question, likelihood={"C": soft}, change=change) for change in (None, 0.1))
    for name in net.names:
        table = net.cpd(name).values
        assert found.derivative(name).shape == table.shape
        for flat in random.permutation(table.size)[:3]:
            place = np.unravel_index(flat, table.shape)

            def at(x, name=name, place=place):
                return posterior_with(net, name, place, x, 0, weights)

            x, step = table[place], 0.1 * min(table[place], 1 - table[place])
            h = 1e-7 if x < 0.5 else -1e-7
            slope = (4 * at(x + h) - 3 * at(x) - at(x + 2 * h)) / (2 * h)
            assert found.derivative(name)[place] == pytest.approx(slope, rel=1e-4, abs=1e-6)
            assert found.at(name, 0.4)[place] == pytest.approx(at(0.4))
            reached = [y for y in map(at, [0, x, 1]) if y is not None]
            assert [end[place] for end in found.range(name)] == pytest.approx([min(reached), max(reached)])
            assert [end[place] for end in near.range(name)] == pytest.approx(sorted([at(x - step), at(x + step)]))


def test_the_table_of_sensitivities_names_each_entry():
    net = example()
    found = fx.sensitivity(net, {"A": "a1"}, {"C": "c0"})
    frame = found.to_pandas()
    assert (frame["high"] - frame["low"]).is_monotonic_decreasing
    row = frame.set_index(["variable", "state", "given"]).loc["C", "c1", "A=a1, B=b2"]
    assert (row["value"], row["derivative"]) == (0.4, found.derivative("C")[1, 2, 1])


def test_a_noisy_or_is_written_out_unless_it_is_too_wide():
    for width in (2, 30):
        causes = {f"C{k}": [0.9, 0.1] for k in range(width)}
        net = fx.BayesianNetwork(causes | {"E": fx.NoisyOr(dict.fromkeys(causes, 0.5))})
        found = fx.sensitivity(net, {"E": 1})
        assert found.derivative("C0")[1] == pytest.approx(0.5 * 0.95 ** (width - 1))
        assert found.skipped == ["E"] * (width == 30)
    with pytest.raises(fx.Unsupported, match="too many entries"):
        found.derivative("E")


def test_moments_of_numbers_levels_and_bins():
    p = [0.25, 0.5, 0.25]
    kinds = {
        "n": ["-1", "0", "5"],
        "bins": ["<20", "20..60", ">=60"],
        "levels": [fx.Level("low", 0, 20), fx.Level("mid", 20, 60), fx.Level("high", 60, 100)],
        "brackets": ["(0, 20]", "(20, 60]", "(60, 100]"],
        "words": ["a", "b", "c"],
    }
    net = fx.BayesianNetwork(dict.fromkeys(kinds, p), states=kinds)
    for found in fx.moments(fx.infer(net), "n"), fx.moments(net, "words", values={"c": 5, "a": -1, "b": 0}):
        assert (found.mean, found.variance) == pytest.approx((1, 5.5))
    points = np.interp((np.arange(10**4) + 0.5) / 10**4, [0, 0.25, 0.75, 1], [0, 20, 60, 100])
    for name in ("bins", "levels", "brackets"):
        found = fx.moments(net, name, limits=(0, 100))
        assert (found.mean, found.std) == pytest.approx((points.mean(), points.std()))
    assert fx.moments(net, "bins", {"bins": 30}).mean == 40
    for name, options, message in [
        ("bins", {}, "give limits"),
        ("bins", {"limits": (30, 99)}, "20 to 60"),
        ("words", {}, "not numbers"),
    ]:
        with pytest.raises(fx.InvalidInput, match=message):
            fx.moments(net, name, **options)


@pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")
def test_on_a_wide_model_each_analysis_says_that_it_is_approximate():
    side, random = 19, np.random.default_rng(0)
    cells = list(itertools.product(range(side), repeat=2))
    parents = {f"{r},{c}": [f"{r - 1},{c}"] * (r > 0) + [f"{r},{c - 1}"] * (c > 0) for r, c in cells}
    net = fx.BayesianNetwork({key: random.dirichlet([4, 4], [2] * len(up)) for key, up in parents.items()}, parents)
    evidence, options = {"18,18": 0, "18,17": 1}, {"memory_limit": "100kB", "budget": 0.001}
    for found in [
        fx.value_of_information(net, "17,17", evidence, **options),
        fx.explain(net, "17,17", evidence, **options),
        fx.sensitivity(net, "17,17", evidence, method="bp"),
        fx.arc_information(net, evidence, method="bp"),
        fx.moments(net, "17,17", evidence, method="bp"),
    ]:
        assert not found.exact
        assert "approximate" in repr(found)
        assert "approximate" in found._repr_html_()
        assert found.to_pandas().attrs["exact"] is False


def test_a_method_without_log_z_gives_shares_but_no_conflict():
    why = fx.explain(naive_bayes(2), {"T": 1}, {"X0": 1, "X1": 1}, method="gibbs", seed=1)
    assert why.conflict is None
    assert list(why.shares.values()) == pytest.approx([math.log(2)] * 2, abs=0.1)


@pytest.mark.parametrize("analysis", [fx.value_of_information, fx.explain, fx.sensitivity])
def test_the_runs_of_an_analysis_share_its_time_limit(analysis, monkeypatch):
    limits, infer = [], fx.infer
    monkeypatch.setattr(
        "factorix.analysis.inquiry.infer", lambda *given, **more: limits.append(more["time_limit"]) or infer(*given)
    )
    net = random_network(0, least_states=2)
    assert analysis(net, "V0", {"V1": "s9"}, time_limit=1000).exact
    assert limits[0] <= 250
    assert max(limits) < 1000


def test_names_stay_text_in_notebooks_and_plots():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    net = random_network(1, ["<b>$\\x$", "B", "C"], ["<i>", "$\\y$"])
    question = net, {"B": "<i>"}, {"<b>$\\x$": "$\\y$"}
    for found in [
        *(ask(*question) for ask in (fx.explain, fx.sensitivity, fx.value_of_information)),
        fx.arc_information(net),
    ]:
        assert "<b>" not in found._repr_html_()
        assert "<i>" not in found._repr_html_()
        assert len(found.plot(top=2, ax=figure.add_subplot()).get_yticklabels()) == min(2, len(found.to_pandas()))
    figure.draw_without_rendering()


@pytest.mark.parametrize("ask", [fx.explain, fx.sensitivity, fx.value_of_information])
def test_a_bad_target_is_named(ask):
    for target, message in [
        ("C", "is observed"),
        ({"A": "a9"}, "no state"),
        ({}, "one variable"),
        ("Z", "no variable"),
    ]:
        with pytest.raises(fx.InvalidInput, match=message):
            ask(example(), target, {"C": "c0"})


@settings(max_examples=150)
@given(cases(), SEEDS, st.sampled_from(["infer", "most_probable", "log_z_gradient"]))
def test_impossible_evidence_names_a_minimal_clash(case, seed, question):
    zeros = np.argwhere(case._replace(evidence={}).joint == 0)
    if not len(zeros):
        return
    states = dict(zip(case.variables, zeros[seed % len(zeros)].tolist()))
    soft = {var: np.eye(var.states)[states.pop(var)] * 0.5 for var in case.variables[: seed % 2]}
    with pytest.raises(fx.ImpossibleEvidence) as caught:
        getattr(fx, question)(case.graph, states, likelihood=soft)
    error = pickle.loads(pickle.dumps(caught.value))
    named = [var for var in case.variables if var.label in error.evidence or var.label in error.likelihood]
    case = case._replace(evidence=states, likelihood=soft)
    assert error.minimal
    assert not restricted(case, named).joint.any()
    assert all(restricted(case, set(named) - {var}).joint.any() for var in named)
    assert all(f"{label}={state}" in str(error) for label, state in error.evidence.items())


def test_a_clash_is_found_in_a_wide_model_and_is_not_called_minimal_without_proof(monkeypatch):
    edges = fx.generators.grid_edges(30)
    model = fx.FactorGraph.pairwise(np.ones((900, 2)), edges, [[1, 1], [1, 0]])
    evidence = dict.fromkeys(range(900), 0) | {450: 1, 451: 1}
    monkeypatch.setattr("factorix.clash._LEAST_SECONDS", 60)
    with pytest.raises(fx.ImpossibleEvidence, match=r"these findings clash: 450=1, 451=1$"):
        fx.infer(model, evidence, memory_limit="10MB")
    clock = itertools.count(time.monotonic(), 10)
    monkeypatch.setattr("factorix.clash.monotonic", lambda: next(clock))
    with pytest.raises(fx.ImpossibleEvidence, match="no time") as caught:
        fx.infer(model, evidence, method="auto[time_limit=9]")
    assert (caught.value.minimal, caught.value.evidence) == (False, evidence)


def test_on_a_diagram_costs_are_taken_from_the_gain_in_utility():
    diagram = fx.InfluenceDiagram(
        {"rain": [0.5, 0.5], "forecast": [[0.8, 0.2], [0.2, 0.8]]},
        parents={"forecast": ["rain"], "comfort": ["rain", "take"]},
        decisions={"take": ["no", "yes"]},
        utilities={"comfort": [[10, 0], [0, 10]]},
    )
    ranking = fx.value_of_information(diagram, costs={"rain": 4, "forecast": 1})
    assert list(ranking) == ["forecast", "rain"]
    assert ranking.to_pandas()[["value", "net"]].to_numpy() == pytest.approx(np.array([[3, 2], [5, 1]]))

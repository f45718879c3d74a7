"""Influence diagrams against the enumeration of their policies."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import factorix as fx
from diagrams import Case, wildcatter
from factorix.cli import main
from factorix.decisions import induction


def cases(count, no_forgetting=True, in_order=False):
    for seed in range(count):
        case = Case(seed, decisions=1 + seed % 3)
        known = case.knowledge(no_forgetting, in_order)
        if case.log_strategies(known) <= 6:
            yield case, known


@pytest.mark.parametrize(("no_forgetting", "in_order"), [(True, True), (True, False), (False, False)])
def test_the_plan_is_the_best_of_all_policies_and_gains_what_it_says(no_forgetting, in_order):
    for case, known in cases(80, no_forgetting, in_order):
        order = [f"v{d}" for d in case.decisions] if in_order else None
        plan = fx.decide(case.diagram(), order=order, no_forgetting=no_forgetting)
        assert plan.optimal
        by_engine = fx.decide(case.diagram(), order=order, no_forgetting=no_forgetting, threads=1)
        assert by_engine.expected_utility == pytest.approx(plan.expected_utility, abs=1e-10)
        assert plan.expected_utility == pytest.approx(case.best(known), abs=1e-10)
        joint = case.followed(plan)
        assert (joint * case.total()).sum() == pytest.approx(plan.expected_utility, abs=1e-10)
        np.testing.assert_allclose(plan.marginal([f"v{i}" for i in range(6)]).values, joint, atol=1e-12)
        for d in case.decisions:
            assert set(plan.policy(f"v{d}").names[:-1]) <= {f"v{j}" for j in known[d]}


def test_evidence_and_each_options_utility_agree_with_enumeration():
    rng, answered = np.random.default_rng(0), 0
    for case, known in cases(90):
        hard, soft = rng.choice(list(case.tables), 2, replace=False).tolist()
        taken = [d for d in case.decisions if d in case.ancestors(hard) | case.ancestors(soft)]
        states = {i: int(rng.integers(case.counts[i])) for i in [hard, *taken]}
        weights = {i: np.eye(case.counts[i])[s] for i, s in states.items()} | {soft: rng.random(case.counts[soft])}
        asked = {"evidence": {f"v{i}": s for i, s in states.items()}, "likelihood": {f"v{soft}": weights[soft]}}

        def best(weights, case=case, known=known):
            """A decision that is taken sees nothing."""
            return case.best({d: [] if d in weights else above for d, above in known.items()}, weights)

        if best(weights) == -np.inf:
            with pytest.raises(fx.ImpossibleEvidence):
                fx.decide(case.diagram(), **asked)
            continue
        options = {"threads": 1} if answered % 2 else {}  # with any option, even the smallest sums go to the engine
        plan, answered = fx.decide(case.diagram(), **asked, **options), answered + 1
        assert plan.expected_utility == pytest.approx(best(weights), abs=1e-10)
        assert plan.marginal([f"v{i}" for i in range(6)]).values == pytest.approx(case.followed(plan, weights))
        for d in case.decisions:
            for s, utility in plan.utilities(f"v{d}").items():
                assert utility == pytest.approx(best(weights | {d: np.eye(case.counts[d])[s]}), abs=1e-10)
    assert answered > 50


def test_an_unproved_plan_says_so_and_no_single_policy_can_better_it(monkeypatch):
    monkeypatch.setattr(induction, "MOST_STRATEGIES", 1)
    unproved = 0
    for case, known in cases(120, no_forgetting=False):
        plan = fx.decide(case.diagram(), no_forgetting=False)
        assert (case.followed(plan) * case.total()).sum() == pytest.approx(plan.expected_utility, abs=1e-10)
        assert not plan.optimal or plan.expected_utility == pytest.approx(case.best(known), abs=1e-10)
        unproved += "NOT proved" in repr(plan)
        for d in case.decisions:
            rival = copy.deepcopy(case)
            for other in set(case.decisions) - {d}:
                policy = plan.policy(f"v{other}")
                rival.parents[other], rival.tables[other] = [int(name[1:]) for name in policy.names[:-1]], policy.values
            assert rival.best({d: known[d]}) == pytest.approx(plan.expected_utility, abs=1e-9)
    assert unproved > 10


def test_the_value_of_information_is_the_gain_from_seeing_before_a_decision():
    for case, known in cases(30):
        last = case.decisions[-1]
        gains = fx.value_of_information(case.diagram(), f"v{last}")
        assert (gains.unit, gains.exact) == ("utility", True)
        assert set(gains) == {f"v{i}" for i in case.tables if last not in case.ancestors(i)}
        for name, gain in gains.items():
            informed = known | {last: sorted({*known[last], int(name[1:])})}
            assert gain == pytest.approx(case.best(informed) - case.best(known), abs=1e-10)


def test_the_wildcatter_tests_and_ignores_the_weather():
    plan = fx.decide(wildcatter())
    assert plan.utilities("Test") == pytest.approx({"yes": 22.5, "no": 20})
    assert plan.policy("Drill").names == ("Result", "Test", "Drill")
    assert plan.rules("Drill")["diffuse", "yes"] == "no"
    assert plan.to_pandas().probability.tolist() == pytest.approx([1, 0, 0.59, 0.41])
    assert "22.5" in plan._repr_html_()
    assert pickle.loads(pickle.dumps(plan)).marginals()["Drill"] == pytest.approx([0.59, 0.41])
    assert fx.value_of_information(wildcatter()) == pytest.approx({"Oil": 32.5, "Result": 0, "Weather": 0})
    later = fx.decide(wildcatter(), {"Test": "yes", "Result": "closed"})
    assert later.utilities("Drill") == pytest.approx({"yes": 77.5, "no": -10})


def test_a_plan_keeps_answering_for_its_own_tables():
    diagram = wildcatter()
    plan, twin = fx.decide(diagram), diagram.copy()
    diagram.cpd("Oil").values[:] = [0, 0, 1]
    assert plan.utilities("Test")["yes"] == pytest.approx(22.5)
    assert fx.decide(twin).expected_utility == pytest.approx(22.5)
    assert fx.decide(diagram).expected_utility == pytest.approx(200)
    diagram.cpd("Oil").values[0] = 1
    with pytest.raises(fx.InvalidInput, match="Oil"):
        fx.decide(diagram)


def test_evidence_too_unlikely_for_a_float_is_still_weighed():
    signs = {f"s{k}": [[1, 1e-200], [1, 2e-200]] for k in range(3)}
    parents = {"U": ["D", "H"]} | {name: ["H"] for name in signs}
    diagram = fx.InfluenceDiagram({"H": [0.5, 0.5]} | signs, parents, decisions={"D": 2}, utilities={"U": np.eye(2)})
    assert fx.decide(diagram, dict.fromkeys(signs, 1)).utilities("D") == pytest.approx({0: 1 / 9, 1: 8 / 9})


def test_a_huge_penalty_does_not_round_the_other_options_away():
    table = [[-1e30, -1e30], [1, 2], [2.5, 1]]
    diagram = fx.InfluenceDiagram({"A": [0.5, 0.5]}, {"U": ["D", "A"]}, decisions={"D": 3}, utilities={"U": table})
    assert fx.decide(diagram).expected_utility == pytest.approx(1.75, rel=1e-14)


def test_a_long_process_with_no_forgetting_needs_only_its_present_state():
    rng, steps = np.random.default_rng(1), 100
    moves, rewards = rng.dirichlet(np.ones(3), (3, 2)), rng.normal(size=(3, 2))
    parents = {("d", t): [("s", t)] for t in range(steps)}
    parents |= {key: [("s", t), ("d", t)] for t in range(steps) for key in (("s", t + 1), ("u", t))}
    diagram = fx.InfluenceDiagram(
        {("s", t): moves if t else [1, 0, 0] for t in range(steps + 1)},
        parents,
        decisions={("d", t): 2 for t in range(steps)},
        utilities={("u", t): rewards for t in range(steps)},
    )
    value = np.zeros(3)
    for _ in range(steps):
        value = (rewards + moves @ value).max(axis=1)
    plan = fx.decide(diagram)
    assert plan.expected_utility == pytest.approx(value[0])
    assert plan.policy(("d", 70)).names == (("s", 70), ("d", 70))


def test_many_utilities_below_one_decision_add_up():
    rng, steps = np.random.default_rng(2), 30
    moves, rewards = rng.dirichlet(np.ones(2), (2, 2)), rng.normal(size=(2, 2))
    parents = {"D": ["s0"]} | {f"s{t + 1}": ["D", f"s{t}"] for t in range(steps)}
    parents |= {f"u{t}": [f"s{t + 1}", f"s{t}"] for t in range(steps)}
    tables = {f"s{t}": moves if t else [0.3, 0.7] for t in range(steps + 1)}
    diagram = fx.InfluenceDiagram(
        tables, parents, decisions={"D": 2}, utilities={f"u{t}": rewards for t in range(steps)}
    )
    worth = np.array([sum(np.linalg.matrix_power(m, t) for t in range(steps)) @ (m * rewards.T).sum(1) for m in moves])
    plan = fx.decide(diagram)
    assert plan.expected_utility == pytest.approx(worth.max(axis=0) @ [0.3, 0.7])
    assert list(plan.utilities("D").values()) == pytest.approx(worth @ [0.3, 0.7])


def test_a_policy_too_large_to_hold_is_refused_by_name():
    signs = {f"s{k}": [[0.6, 0.4], [0.3, 0.7]] for k in range(45)}
    parents = {"D": list(signs), "U": ["D", "H"]} | {name: ["H"] for name in signs}
    diagram = fx.InfluenceDiagram({"H": [0.5, 0.5]} | signs, parents, decisions={"D": 2}, utilities={"U": np.eye(2)})
    with pytest.raises(fx.TooLarge, match="policy of 'D'"):
        fx.decide(diagram)


def test_labelled_utilities_are_matched_by_label():
    frame = pd.DataFrame([[4, -3], [2, -1]], pd.Index(["b", "a"], name="A"), pd.Index(["y", "x"], name="D"))
    for table, parents in [(frame, {}), (frame.stack(), {}), (frame, {"U": ["D", "A"]})]:
        made = fx.InfluenceDiagram(
            {"A": {"a": 1, "b": 0}}, parents, decisions={"D": ["x", "y"]}, utilities={"U": table}
        )
        assert fx.decide(made).utilities("D") == {"x": -1, "y": 2}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"utilities": {"U": [1, 2, 3]}}, r"'U' needs shape \(2,\)"),
        ({"utilities": {"U": [1, np.nan]}}, "'U' given D=y"),
        ({"utilities": {"U": {"x": 1}}}, "'U'.*y"),
        ({"utilities": {"A": [1, 2]}}, "'A' names two nodes"),
        ({"parents": {"A": ["D"], "D": ["A"], "U": ["D"]}, "cpds": {"A": np.eye(2)}}, "cycle: A -> D -> A"),
        ({"parents": {"D": ["U"], "U": ["D"]}}, "utility 'U' cannot be a parent of 'D'"),
        ({"parents": {"D": ["B"], "U": ["D"]}}, "'B' is a parent of 'D'"),
        ({"weights": {"A": 2}}, "not a utility"),
        ({"weights": {"U": np.inf}}, "finite"),
        ({"decisions": ["D"]}, "decisions must be a mapping"),
    ],
)
def test_a_bad_diagram_is_refused_with_its_cause(change, words):
    good = {"cpds": {"A": [1, 0]}, "parents": {"U": ["D"]}, "decisions": {"D": ["x", "y"]}, "utilities": {"U": [1, 2]}}
    with pytest.raises((fx.InvalidInput, fx.UnknownName), match=words):
        fx.InfluenceDiagram(**good | change)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"evidence": {"Result": "open"}}, "'Result' cannot be known yet.*Test"),
        ({"evidence": {"Cost": "utility"}}, "is a utility"),
        ({"likelihood": {"Test": [1, 2]}}, "is a decision"),
        ({"order": ["Drill", "Test"]}, "cycle"),
        ({"order": ["Drill"]}, "each decision once"),
        ({"order": ["Oil"]}, "not a decision"),
        ({"thread": 2}, "thread"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(asked, words):
    with pytest.raises(fx.FactorixError, match=words):
        fx.decide(wildcatter(), **asked)


def test_the_command_prints_options_and_rules(tmp_path):
    fx.save(wildcatter(), path := str(tmp_path / "oil.xdsl"))
    lines = [line.split() for line in CliRunner().invoke(main, ["decide", path, "--information"]).output.splitlines()]
    for row in (["Test", "yes", "22.5", "1"], ["yes", "diffuse", "no"], ["Oil", "32.5"]):
        assert row in lines
    answer = json.loads(CliRunner().invoke(main, ["decide", path, "-e", "Test=no", "--json"]).output)
    assert (answer["expected_utility"], answer["optimal"]) == (pytest.approx(20), True)
    assert "factorix decide" in CliRunner().invoke(main, ["infer", path]).output

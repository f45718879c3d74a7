"""Counting random formulas, against a truth table, from Python and from the command line."""

import json
import math

import numpy as np
import pytest
from click.testing import CliRunner

import factorix as fx
from factorix.cli import main

COUNT = 14
ROWS = (np.arange(2**COUNT)[:, None] >> np.arange(COUNT) & 1).astype(bool)


def formula(seed):
    """DIMACS text with clauses of two to five literals, and its solutions, of which one is planted."""
    random = np.random.default_rng(seed)
    planted, clauses, holds = ROWS[random.integers(len(ROWS))], [], np.ones(len(ROWS), bool)
    for length in random.choice([2, 3, 3, 3, 3, 4, 5], random.integers(10, 70)):
        chosen, signs = random.choice(COUNT, length, replace=False), random.random(length) < 0.5
        signs[0] ^= not (planted[chosen] == signs).any()
        holds &= (ROWS[:, chosen] == signs).any(axis=1)
        clauses.append(" ".join(map(str, np.where(signs, chosen + 1, -chosen - 1))) + " 0\n")
    return f"p cnf {COUNT} {len(clauses)}\n{''.join(clauses)}", ROWS[holds]


def test_counts_and_marginals_are_those_of_the_truth_table():
    for seed in range(40):
        text, solutions = formula(seed)
        model = fx.loads(text, "cnf")
        assert fx.infer(model, method="compile", query=[]).log_z == pytest.approx(math.log(len(solutions)), abs=1e-12)
        assert fx.infer(model, method="compile").to_numpy()[:, 1] == pytest.approx(solutions.mean(axis=0), abs=1e-12)


def test_the_command_line_counts_a_file_under_evidence(tmp_path):
    text, solutions = formula(1)
    solutions = solutions[solutions[:, 0] == solutions[0, 0]]
    (tmp_path / "formula.cnf").write_text(text, encoding="ascii")
    arguments = [
        "infer",
        str(tmp_path / "formula.cnf"),
        "--method",
        "compile",
        "-e",
        f"1={solutions[0, 0]:d}",
        "--json",
    ]
    answer = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
    assert (answer["method"], answer["exact"]) == ("compile", True)
    assert answer["log_z"] == pytest.approx(math.log(len(solutions)), abs=1e-12)
    found = [answer["marginals"][str(v + 1)][1] for v in range(1, COUNT)]
    assert found == pytest.approx(solutions.mean(axis=0)[1:], abs=1e-12)


def test_a_clause_refuses_a_sign_that_is_nan():
    with pytest.raises(fx.InvalidInput, match="NaN"):
        fx.Factor.clause([fx.Var(0, 2)], [math.nan])


def test_an_engine_answers_under_evidence_that_makes_a_hopeless_model_easy():
    random, variables = np.random.default_rng(0), [fx.Var(v, 2) for v in range(300)]
    scopes = [[variables[v] for v in random.choice(300, 3, replace=False)] for _ in range(600)]
    model = fx.FactorGraph([fx.Factor.clause(scope, [True, *random.integers(0, 2, 2)]) for scope in scopes], variables)
    evidence = dict.fromkeys(range(12, 300), 1)
    result, truth = fx.Engine(model, "compile").infer(evidence), fx.infer(model, evidence, method="enumeration")
    assert result.exact
    assert result.to_numpy() == pytest.approx(truth.to_numpy(), abs=1e-12)

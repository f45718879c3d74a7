"""Clauses, and the DIMACS files that hold them."""

import gzip
import itertools
import math
import pickle

import numpy as np
import pytest

import factorix as fx
from approximate import quietly


def count(text):
    return math.exp(fx.infer(fx.loads(text, "cnf"), method="enumeration").log_z)


def test_a_clause_is_zero_only_where_no_literal_holds():
    variables = [fx.Var(label, 2) for label in (5, 2, 9)]
    for signs in [True, False, True], [1, 0, 1], [5, -2, 9]:
        clause = pickle.loads(pickle.dumps(fx.Factor.clause(variables, signs)))
        assert np.argwhere(clause.values == 0).tolist() == [[0, 1, 0]]
        assert clause.values.sum() == 7


@pytest.mark.parametrize(
    ("states", "signs", "cause"), [(3, [1], "binary"), (2, [1, 0], "a sign for each"), (2, [np.nan], "finite")]
)
def test_a_wrong_clause_is_refused(states, signs, cause):
    with pytest.raises(fx.InvalidInput, match=cause):
        fx.Factor.clause([fx.Var(0, states)], signs)


@pytest.mark.parametrize("method", ["auto", "jtree", "compile", "bp", "gbp", "treeep"])
def test_a_clause_too_long_for_a_table(method):
    variables, signs = [fx.Var(i, 2) for i in range(60)], np.arange(60) % 2
    priors = [fx.Factor([var], np.roll([0.01, 0.99], sign)) for var, sign in zip(variables, signs)]
    result = quietly(fx.FactorGraph([fx.Factor.clause(variables, signs), *priors]), method)
    assert result.log_z == pytest.approx(np.log(1 - 0.99**60))
    assert result.marginal(7).values[1] == pytest.approx(0.01 / (1 - 0.99**60))


@pytest.mark.parametrize("seed", range(20))
def test_a_file_has_the_count_of_its_clauses(seed):
    random = np.random.default_rng(seed)
    clauses = [random.integers(1, 7, size) * random.choice([-1, 1], size) for size in random.integers(2, 6, 6)]
    text = "p cnf 7 6\n" + "".join(" ".join(map(str, clause)) + " 0\n" for clause in clauses)
    worlds = itertools.product([False, True], repeat=7)
    assert count(text) == pytest.approx(
        sum(all(any(x[abs(v) - 1] == (v > 0) for v in c) for c in clauses) for x in worlds)
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("c a title\nc\np cnf 2 1\n1\nc inside\n 2 0\n%\n0\n", 3),
        ("\ufeffP CNF 2 2\r\n1\t2 0 -1 0\r\n\r\n", 1),
        ("c---\np cnf 2 1\nc p show 1 2 0\nc\n1 2 0", 3),
        ("c t wmc\np cnf 2 1\nc p weight 1 2 0\nc p weight -1 1e1 0\n1 2 0\n", 14),
        ("p cnf 2 1\n1 2 0\nc p weight -1 1/4 0\n", 1.75),
        ("p cnf 2 1\nw 1 0.25\nw 2 -1\n1 2 0\n", 1.25),
        ("p cnf 0 0\n", 1),
    ],
)
def test_files_as_people_write_them(text, expected):
    assert count(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 0\n", "line 1: expected the line 'p cnf"),
        ("p wcnf 2 1\n3 1 2 0\n", "weighted clauses"),
        ("p cnf 2 2\n1 2 0\n", "promises 2 clauses, but the file has 1"),
        ("p cnf 2 1\n1 2\n", "the file ends"),
        ("p cnf 2 1\n1 3 0\n", "line 2: there is no variable 3"),
        ("p cnf 2 1\n1 x 0\n", "line 2: expected a literal"),
        ("p cnf 2 1\nc p show 1 0\n1 2 0\n", "projected"),
        ("p cnf 1 0\nc p weight 1 -0.5 0\n", "not negative"),
        ("p cnf 1 0\nc p weight 1 1/0 0\n", "not a finite number"),
        ("p cnf 1 0\nc p weight 1 2 0\n", "give its other literal a weight"),
        ("p cnf 1 0\nc p weight 1 0.2 0\nc p weight 1 0.3 0\n", "line 3: literal 1 has two"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(text, cause):
    with pytest.raises(fx.FormatError, match=cause):
        fx.loads(text, "cnf")


def test_an_empty_clause_has_no_solution(tmp_path):
    path = tmp_path / "false.cnf.gz"
    path.write_bytes(gzip.compress(b"p cnf 1 1\n0\n"))
    with pytest.raises(fx.ImpossibleEvidence):
        fx.infer(fx.load(path))

"""Energies of up to a million, in every kind of factor and through every method, against an oracle in logarithms."""

import copy
import functools
import pickle
from typing import NamedTuple

import numpy as np
import pytest

import factorix as fx

pytestmark = pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")
SLACK = 1e-6  # a logarithm of some millions is rounded at 1e-9


def energies(random, scale, shape=()):
    """Large parts that often tie, so that the small parts decide and the marginals are not all 0 or 1."""
    return scale * random.integers(-1, 2, shape) / 2 + random.normal(size=shape)


def dense(random, scale, variables):
    shape = [var.states for var in variables]
    logs = np.where(random.random(shape) < 0.1 * (len(shape) > 1), -np.inf, energies(random, scale, shape))
    return fx.Factor(variables, log_values=logs), logs


def potts(random, scale, variables):
    same, different = energies(random, scale, 2)
    logs = np.where(np.eye(*(var.states for var in variables)), same, different)
    return fx.Factor.potts(variables, same, different, log=True), logs


def truncated(make, power, random, scale, variables):
    weight, cap = scale * random.integers(1, 3) / 4, random.choice([1.5, np.inf])
    gaps = np.abs(np.subtract(*np.indices([var.states for var in variables])))
    return make(variables, weight, cap), -weight * np.minimum(gaps**power, cap)


def parity(random, scale, variables):
    even, odd = energies(random, scale, 2)
    logs = np.where(np.indices([2] * len(variables)).sum(axis=0) % 2, odd, even)
    return fx.Factor.parity(variables, even, odd, log=True), logs


def sparse(random, scale, variables):
    logs = np.full([var.states for var in variables], -np.inf)
    rows = random.integers(0, logs.shape, (12, len(variables)))
    rows = np.unique([*rows, [0] * len(variables), [1] * len(variables)], axis=0)  # so that several can agree
    logs[tuple(rows.T)] = energies(random, scale, len(rows))
    return fx.Factor.sparse(variables, rows, logs[tuple(rows.T)], log=True), logs


def clause(random, scale, variables):
    signs, logs = random.integers(0, 2, len(variables)), np.zeros([2] * len(variables))
    logs[tuple(1 - signs)] = -np.inf
    return fx.Factor.clause(variables, signs), logs


def noisy(highest_first, random, scale, variables):
    """Its chances are floats, but their products need not be."""
    *parents, child = variables
    k, winner = child.states, np.minimum if highest_first else np.maximum
    blocks = []
    for count in [1, *(parent.states for parent in parents)]:
        weights = np.exp(-min(scale, 600) * random.integers(0, 2, (count, k)) + random.normal(size=(count, k)))
        blocks.append(weights / weights.sum(axis=1, keepdims=True))
    logs = np.log(blocks[0][0])
    for block in blocks[1:]:
        pairs = logs[..., None, :, None] + np.log(block)[:, None, :]
        wins = winner.outer(range(k), range(k))
        logs = np.stack([np.logaddexp.reduce(pairs[..., wins == y], axis=-1) for y in range(k)], axis=-1)
    return fx.Factor.noisy_max(parents, child, blocks[1:], blocks[0][0], highest_first=highest_first), logs


# The maker, the states of each variable, and the variables of each factor. Past 1,024 entries a factor is broken up.
KINDS = {
    "dense": (dense, 3, 3),
    "dense binary pairs": (dense, 2, 2),
    "potts": (potts, 3, 2),
    "potts binary": (potts, 2, 2),
    "linear": (functools.partial(truncated, fx.Factor.truncated_linear, 1), 6, 2),
    "quadratic": (functools.partial(truncated, fx.Factor.truncated_quadratic, 2), 5, 2),
    "parity": (parity, 2, 3),
    "wide parity": (parity, 2, 11),
    "sparse": (sparse, 3, 2),
    "wide sparse": (sparse, 2, 11),
    "wide clause": (clause, 2, 11),
    "noisy_max": (functools.partial(noisy, False), 3, 3),
    "noisy_min": (functools.partial(noisy, True), 3, 3),
    "wide noisy_min": (functools.partial(noisy, True), 2, 11),
}


class Case(NamedTuple):
    graph: fx.FactorGraph
    logs: np.ndarray  # of the whole product, with an axis for each label
    evidence: dict

    def given(self, evidence=None):
        logs = self.logs.copy()
        for label, state in (self.evidence if evidence is None else evidence).items():
            np.moveaxis(logs, label, 0)[np.arange(logs.shape[label]) != state] = -np.inf
        return logs

    def log_z(self, evidence=None):
        return np.logaddexp.reduce(self.given(evidence), axis=None)

    def marginal(self, labels, evidence=None):
        return np.einsum(np.exp(self.given(evidence) - self.log_z(evidence)), range(self.logs.ndim), labels)

    def marginals(self, evidence=None):
        return np.array([self.marginal([label], evidence) for label in range(self.logs.ndim)])


@functools.cache
def case_of(kind, seed, forest, scale=None):
    """A model that is possible under its evidence. Every scale gives the same structure."""
    make, states, arity = KINDS[kind]
    scale = scale or [1e6, 3e3, 900][seed % 3]
    count = max(arity + 1, 5 if states < 5 else 4)
    for attempt in range(100):
        random = np.random.default_rng([seed, attempt])
        order = random.permutation(count).tolist()
        scopes = [order[first : first + arity] for first in range(0, count - arity + 1, arity - 1)]
        if not forest:
            scopes += [random.permutation(count)[:arity].tolist(), [order[-1], *order[: arity - 1]]]
        parts = [(make, scope) for scope in scopes] + [(dense, [label]) for label in order[1:]] + [(dense, [])]
        factors, total = [], np.zeros([states] * count)
        for maker, scope in parts:
            factor, logs = maker(random, scale, [fx.Var(label, states) for label in scope])
            factors.append(factor)
            total += np.expand_dims(logs.transpose(np.argsort(scope)), [a for a in range(count) if a not in scope])
        evidence = {order[0]: int(random.integers(states))} if seed % 2 else {}
        case = Case(fx.FactorGraph(factors, [fx.Var(label, states) for label in range(count)]), total, evidence)
        if case.log_z() > -np.inf:
            return case
    raise AssertionError("no possible model was drawn")


def answered(ask, kind, seed, forest):
    """What `ask(case)` returns; or None, if the method does not take the same model with small energies either."""
    try:
        return ask(case_of(kind, seed, forest))
    except (fx.Unsupported, fx.TooLarge):
        with pytest.raises((fx.Unsupported, fx.TooLarge)):
            ask(case_of(kind, seed, forest, scale=1))
        return None


EXACT = {"auto", "enumeration", "jtree", "compile"}
EXACT_ON_FORESTS = EXACT | {"bp", "fbp", "trwbp", "gbp", "treeep", "lc", "cbp"}
BRIEFLY = {"gibbs": {"max_iter": 50}} | {name: {"max_iter": 100} for name in ("bp", "fbp", "trwbp", "gbp", "treeep")}
BRIEFLY |= {name: {"budget": seconds} for name, seconds in [("tempering", 0.02), ("block_gibbs", 0.003)]}
BRIEFLY |= {"cbp": {"max_levels": 2}, "lc": {"max_iter": 100, "max_states": 4096, "cavity": "uniform"}}


def check_marginals(method, kind, seed, forest):
    def ask(case):
        return fx.infer(case.graph, case.evidence, method=method, **BRIEFLY.get(method, {}))

    if (result := answered(ask, kind, seed, forest)) is None:
        return
    case, found = case_of(kind, seed, forest), result.to_numpy()
    assert (found >= 0).all()
    np.testing.assert_allclose(found.sum(axis=1), 1)
    try:
        log_z = result.log_z
    except fx.Unsupported:
        log_z = None
    else:
        assert np.isfinite(log_z)
        assert result.log_z_bounds[0] - SLACK <= case.log_z() <= result.log_z_bounds[1] + SLACK
    assert result.exact or method not in EXACT
    if result.exact or (forest and method in EXACT_ON_FORESTS and "wide" not in kind):
        np.testing.assert_allclose(found, case.marginals(), atol=SLACK)
        assert log_z is None or log_z == pytest.approx(case.log_z(), abs=SLACK)
    if result.exact:
        np.testing.assert_allclose(result.marginal(2, 0).values, case.marginal([2, 0]), atol=SLACK)


def check_maximum(method, kind, seed, forest):
    def ask(case):
        return fx.most_probable(case.graph, case.evidence, method=method, **BRIEFLY.get(method, {}))

    if (best := answered(ask, kind, seed, forest)) is None:
        return
    logs = case_of(kind, seed, forest).given()
    assert best.log_score == pytest.approx(logs[tuple(best.to_numpy())], abs=SLACK)
    assert best.log_score > -np.inf
    assert best.upper_bound >= logs.max() - SLACK
    assert best.optimal or method not in EXACT
    assert not best.optimal or best.log_score >= logs.max() - SLACK


@pytest.mark.parametrize("check", [check_marginals, check_maximum])
@pytest.mark.parametrize("method", fx.methods())
def test_every_kind_through_every_method(method, check):
    for number, kind in enumerate(KINDS):
        for seed, forest in [(number, True), (number + 1, False)]:
            try:
                check(method, kind, seed, forest)
            except Exception as error:
                raise AssertionError(f"{check.__name__}{method, kind, seed, forest}") from error


@pytest.mark.parametrize("method", ["auto", "jtree", "enumeration", "bp"])
@pytest.mark.parametrize("kind", KINDS)
def test_batches_and_gradients(kind, method):
    seed = list(KINDS).index(kind)
    case = case_of(kind, seed, forest=method == "bp")
    engine = fx.Engine(case.graph, method)
    rows = np.random.default_rng(seed).integers(-1, case.logs.shape[0], (6, 2))
    given = [{label: state for label, state in enumerate(row) if state >= 0} for row in rows.tolist()]
    batch, best = (ask({0: rows[:, 0], 1: rows[:, 1]}) for ask in (engine.infer_batch, engine.most_probable_batch))
    np.testing.assert_allclose(batch.log_z, [case.log_z(evidence) for evidence in given], rtol=0, atol=SLACK)
    for row in np.flatnonzero(~batch.impossible):
        np.testing.assert_allclose(batch.marginal(3)[row], case.marginal([3], given[row]), atol=SLACK)
        assert not best.optimal[row] or best.log_score[row] == pytest.approx(case.given(given[row]).max(), abs=SLACK)
    gradient = fx.log_z_gradient(engine, case.evidence)
    for f, factor in enumerate(case.graph.factors):
        if factor.kind.endswith("dense"):
            np.testing.assert_allclose(gradient[f], case.marginal([var.label for var in factor.vars]), atol=SLACK)


@pytest.mark.parametrize("kind", KINDS)
def test_samples_and_marginal_maxima(kind):
    case = case_of(kind, list(KINDS).index(kind), forest=False)
    draws = np.asarray(fx.sample(case.graph, 4000, case.evidence, seed=0))
    assert (case.given()[tuple(draws.T)] > case.log_z() - 30).all()
    counts = [np.bincount(column, minlength=case.logs.shape[0]) for column in draws.T]
    np.testing.assert_allclose(np.array(counts) / len(draws), case.marginals(), atol=0.04)
    sums = np.logaddexp.reduce(case.given(), axis=tuple(range(2, case.logs.ndim)))
    assert fx.most_probable(case.graph, case.evidence, over=[0, 1]).log_score == pytest.approx(sums.max(), abs=SLACK)


def test_slices_and_repeated_questions_keep_the_range():
    random, edges = np.random.default_rng(0), fx.generators.grid_edges(12)
    unary, tables = energies(random, 1e6, (144, 2)), energies(random, 1e6, (len(edges), 2, 2))
    model = fx.MarkovNetwork.from_pairwise_energies(unary, edges, tables)
    engine, sliced = fx.JunctionTree(model), fx.JunctionTree(model, memory_limit="400kB")
    for state in [0, 1, 0, 1]:
        whole, parts = engine.infer({70: state}), sliced.infer({70: state})
        assert whole.log_z == pytest.approx(parts.log_z, abs=SLACK)
        np.testing.assert_allclose(whole.to_numpy(), parts.to_numpy(), atol=SLACK)


@pytest.mark.parametrize("kind", KINDS)
def test_factors_keep_their_logarithms(kind):
    make, states, arity = KINDS[kind]
    variables = [fx.Var(label, states) for label in reversed(range(arity))]
    factor, logs = make(np.random.default_rng(1), 1e6, variables)
    graph = pickle.loads(pickle.dumps(fx.FactorGraph([factor])))
    for same in [factor, factor.copy(), pickle.loads(pickle.dumps(factor)), copy.deepcopy(graph).factors[0]]:
        assert same == factor
        np.testing.assert_allclose(same.log_values, logs, rtol=1e-12, atol=1e-12)
    zero, first, rest = np.isinf(logs), variables[0], tuple(range(1, arity))
    expected = {
        "product": (factor * factor * 2, 2 * logs + np.log(2)),
        "quotient": (1 / factor, np.where(zero, logs, -logs)),
        "sum": (factor + factor, logs + np.log(2)),
        "power": (factor**-0.5, np.where(zero, logs, -logs / 2)),
        "exp of log": (factor.log().exp(), logs),
        "marginal": (factor.marginal(first), np.logaddexp.reduce(logs, axis=rest)),
        "max-marginal": (factor.max_marginal(first), logs.max(axis=rest)),
        "slice": (factor.reduce({first: 1}), logs[1]),
        "normalised": (factor.normalized(), logs - np.logaddexp.reduce(logs, axis=None)),
    }
    for name, (found, wanted) in expected.items():
        np.testing.assert_allclose(found.log_values, wanted, rtol=0, atol=SLACK, err_msg=name)
    assert fx.infer(graph.clamp({first: 1})).log_z == pytest.approx(np.logaddexp.reduce(logs[1], axis=None), abs=SLACK)


def test_plain_factors_move_to_logarithms_and_back():
    a = fx.Var(0, 2)
    tiny, huge = fx.Factor([a], [1e-200, 1]), fx.Factor([a], [1e200, 0])
    assert (tiny * tiny).kind == (huge / tiny).kind == (tiny**2).kind == "log_dense"
    np.testing.assert_allclose((tiny * tiny).log_values, [-400 * np.log(10), 0])
    back = tiny * tiny * huge
    assert back.kind == "dense"
    np.testing.assert_allclose(back.values, [1e-200, 0])
    assert (tiny * tiny).entropy() == 0
    assert fx.Factor([a], [0.5, 0.5]).distance(tiny * tiny, "kl") == pytest.approx(200 * np.log(10) - np.log(2))
    assert "exp(-921.034)" in str(tiny * tiny)
    assert (tiny * -tiny).values.tolist() == [0, -1]  # negative numbers have no logarithms, and are only rounded


def test_log_values_are_the_writable_view_beyond_the_range():
    model = fx.MarkovNetwork.from_energies({"A": [0, 5000], ("A", "B"): [[0, 1], [2, np.inf]]})
    steep, mild = model.factors
    engine = fx.JunctionTree(model)
    for _ in range(4):
        assert engine.infer({"A": 1}).log_z == pytest.approx(-5002)
    for array in (steep.values, steep.flat, mild.log_values):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    steep.log_values[1] = 9000
    assert engine.infer().log_z == pytest.approx(8998)
    steep.log_values[1] = np.nan
    with pytest.raises(fx.InvalidInput, match=r"factor 0 over \(A\) has nan"):
        engine.infer()


@pytest.mark.parametrize("penalty", [1e20, 1e300])
@pytest.mark.parametrize("method", ["auto", "jtree", "bp"])
def test_a_huge_penalty_leaves_the_other_energies_their_digits(method, penalty):
    model = fx.MarkovNetwork.qubo({(0, 0): -1, (1, 1): -2, (0, 1): penalty})
    weights = np.exp([0, 1, 2])
    result = fx.infer(model, method=method)
    assert result.log_z == pytest.approx(np.log(weights.sum()))
    np.testing.assert_allclose(result.to_numpy()[:, 1], weights[1:] / weights.sum())
    assert fx.most_probable(model, method=method).to_numpy().tolist() == [0, 1]


@pytest.mark.parametrize("format", ["uai", "fg"])
def test_a_file_holds_an_offset_and_refuses_a_span(format):
    high = fx.MarkovNetwork.from_pairwise_energies([[5000, 5001], [0, 900]], [(0, 1)], "linear", pairwise_weight=800)
    assert fx.loads(fx.dumps(high, format), format).log_score([0, 1]) == pytest.approx(-6700)
    with pytest.raises(fx.InvalidInput, match=r"factor 0 over \(A\) .* beyond the range of floats"):
        fx.dumps(fx.MarkovNetwork.from_energies({"A": [0, 5000]}), format)

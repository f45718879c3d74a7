import itertools
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import factorix as fx
from factorix import _core


def random_rows(random, rows, columns, zeros=0.0):
    table = random.random((rows, columns)) * (random.random((rows, columns)) >= zeros)
    table[np.arange(rows), random.integers(columns, size=rows)] += 0.1
    return table / table.sum(axis=1, keepdims=True)


def random_hmm(seed, k, zeros=0.0):
    random = np.random.default_rng(seed)
    transition, emission, initial = (random_rows(random, *shape, zeros) for shape in [(k, k), (k, 4), (1, k)])
    return fx.HiddenMarkovModel(transition, emission, initial[0])


def in_logs(hmm, symbols):
    """The log-likelihood, filtered and smoothed rows, expected transitions and best score, from numpy alone."""
    total = np.logaddexp.reduce
    with np.errstate(divide="ignore"):
        step, first = np.log(hmm.transition), np.log(hmm.initial)
        seen = np.log(np.column_stack([hmm.emission, np.ones(len(first))])).T[symbols]
    forward, backward, best = [first + seen[0]], [np.zeros(len(first))], first + seen[0]
    for t in range(1, len(symbols)):
        forward.append(total(forward[-1][:, None] + step) + seen[t])
        backward.append(total(step + seen[-t] + backward[-1], axis=1))
        best = (best[:, None] + step).max(axis=0) + seen[t]
    forward, backward, log_z = np.array(forward), np.array(backward[::-1]), total(forward[-1])
    pairs = np.exp(forward[:-1, :, None] + step + (seen + backward)[1:, None] - log_z).sum(axis=0)
    return (
        log_z,
        np.exp(forward - total(forward, axis=1)[:, None]),
        np.exp(forward + backward - log_z),
        pairs,
        best.max(),
    )


def check(hmm, symbols):
    log_z, filtered, smoothed, pairs, best = in_logs(hmm, symbols)
    assert hmm.log_likelihood(symbols) == pytest.approx(log_z, rel=1e-11, abs=1e-12)
    np.testing.assert_allclose(hmm.filter(symbols), filtered, atol=1e-8)
    np.testing.assert_allclose(hmm.smooth(symbols), smoothed, atol=1e-8)
    path, score = hmm.viterbi(symbols)
    seen = symbols >= 0
    assert score == pytest.approx(best)
    assert hmm.chain.log_likelihood(path) + np.log(hmm.emission[path[seen], symbols[seen]]).sum() == pytest.approx(best)
    counts = _core.chain_counts(hmm.initial, hmm.transition, hmm.emission, symbols, [0, len(symbols)], [2.0], 0, None)
    emitted = smoothed.T @ (symbols[:, None] == np.arange(len(hmm.symbols)))
    for found, expected in zip(counts[1:], (smoothed[0], pairs, emitted)):
        np.testing.assert_allclose(found, 2 * expected, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("zeros", [0, 0.7])
@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 8, 9, 17, 59])
def test_the_passes_agree_with_numpy(k, zeros):
    hmm = random_hmm(k, k, zeros)
    for length in (1, 2, 1100 if k == 59 and zeros else 300):
        symbols = hmm.sample(length, seed=k)[1].copy()
        symbols[3::7] = -1
        check(hmm, symbols)


@pytest.mark.parametrize(("k", "zeros", "length"), [(2, 0, 11_001), (3, 0.5, 10_000), (11, 0, 6000), (59, 0.7, 401)])
def test_a_long_sequence_is_met_in_the_middle(k, zeros, length):
    hmm = random_hmm(k, k, zeros)
    symbols = hmm.sample(length, seed=k)[1].copy()
    symbols[3::7] = -1
    check(hmm, symbols)
    assert hmm.log_likelihood(symbols, threads=1) == hmm.log_likelihood([symbols, symbols[:5]])[0]
    np.testing.assert_array_equal(hmm.viterbi(symbols, threads=1).states, hmm.viterbi(symbols).states)


@pytest.mark.parametrize("at", [0, 9999, 10_000, 19_999])
def test_an_impossible_symbol_is_found_in_either_half(at):
    hmm, symbols = fx.HiddenMarkovModel([[0.5, 0.5], [0.4, 0.6]], [[1, 0], [1, 0]]), np.arange(20_000) == at
    assert hmm.log_likelihood(symbols.astype(int)) == -np.inf
    with pytest.raises(fx.ImpossibleEvidence):
        hmm.viterbi(symbols.astype(int))


@pytest.mark.parametrize("isa", fx.available_instruction_sets()[:-1])
def test_the_other_instruction_sets_agree_too(isa):
    code = "from test_chains import *\nfor k in 3, 7, 29: check(h := random_hmm(0, k, 0.5), h.sample(200, seed=0)[1])"
    paths = os.pathsep.join([os.path.dirname(__file__), *sys.path])
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"FACTORIX_ISA": isa, "PYTHONPATH": paths}, check=True
    )


@pytest.mark.parametrize(
    ("transition", "emission", "symbols"),
    [
        (np.eye(2), [[0.9, 0.1], [0.1, 0.9]], [0] * 900 + [1] * 1000),
        (np.eye(2), [[0.9, 0.1], [0.1, 0.9]], [0] * 900 + [1] * 800 + [0] * 900),
        (np.eye(2), [[0.9, 0.1], [0.1, 0.9]], [0] * 900 + [1] * 100),
        ([[0.5, 0.5], [0, 1]], [[0.5, 0.5], [1, 0]], [0] * 1500 + [1]),
        ([[0.5, 0.5], [0, 1]], [[0.5, 0.5], [1, 0]], [1] + [0] * 1500),
        ([[1, 1e-300], [1e-320, 1]], [[1, 1e-300], [1e-310, 1]], [0, 1, 1, 1, 0, 1, 0, 0, 0]),
        ([[0.5, 0.5], [0.4, 0.6]], [[1, 1e-320], [1, 1e-321]], [0, 1, 1, 0]),
        ([[0.5, 0.5], [0.4, 0.6]], [[1, 1e-320], [1e-300, 1]], [0, 1, 1, 0] * 90),
        ([[0, 1], [0, 1]], [[1, 0], [1e-100, 1]], [0] * 40),
    ],
)
def test_a_state_that_underflows_can_come_back(transition, emission, symbols):
    check(fx.HiddenMarkovModel(transition, emission), np.array(symbols))


def test_the_unrolled_network_gives_the_same_answers():
    hmm = pickle.loads(pickle.dumps(random_hmm(0, 3)))
    evidence = {("symbol", t): y for t, y in enumerate([0, 3, 1, 1, 2])}
    result, symbols = fx.infer(net := hmm.unroll(5), evidence), list(evidence.values())
    assert result.to_numpy()[::2, :3] == pytest.approx(hmm.smooth(symbols))
    assert result.log_z == pytest.approx(hmm.log_likelihood(symbols))
    assert fx.most_probable(net, evidence).to_numpy()[::2].tolist() == hmm.viterbi(symbols).states.tolist()
    assert hmm._from_unrolled(net).emission == pytest.approx(hmm.emission)


def test_answers_are_laid_out_like_the_sequences():
    hmm = random_hmm(1, 5)
    rows = hmm.sample(40, 300, seed=0)[1]
    ragged = [row[: n % 41] for n, row in enumerate(rows)]
    lengths = [len(row) for row in ragged]
    assert np.array_equal(hmm.smooth(rows, threads=1)[7], hmm.smooth(rows[7]))
    assert np.array_equal(hmm.smooth(rows, threads=1), hmm.smooth(rows, threads=4))
    assert np.array_equal(np.concatenate(hmm.filter(ragged)), hmm.filter(np.concatenate(ragged)[:, None], lengths))
    assert hmm.log_likelihood([row.tolist() for row in ragged]).tolist() == [hmm.log_likelihood(row) for row in ragged]
    assert [len(path) for path in hmm.viterbi(ragged).states] == lengths
    assert (hmm.log_likelihood([]), hmm.smooth([]).shape) == (0, (0, 5))
    with pytest.raises(fx.InvalidInput, match="sum to 3, not 40"):
        hmm.smooth(rows[0], [1, 2])


def test_names_missing_symbols_and_impossible_sequences():
    hmm = fx.HiddenMarkovModel(
        {"up": {"down": 1}, "down": {"up": 1}}, {"up": {"a": 1, "b": 0}, "down": {"b": 1}}, initial="up"
    )
    assert hmm.viterbi(["a", None, "a"]).states.tolist() == ["up", "down", "up"]
    assert hmm.log_likelihood(["ab?b", "aa", ""]).tolist() == [0, -np.inf, 0]
    assert hmm.sample(3)[1].tolist() == ["a", "b", "a"]
    for question in (hmm.filter, hmm.smooth, hmm.viterbi):
        with pytest.raises(fx.ImpossibleEvidence, match="sequence 1"):
            question(["ab", "aab"])
    with pytest.raises(fx.UnknownName, match="sequence 1.*'c'"):
        hmm.smooth(["ab", "ac"])
    numbers = fx.HiddenMarkovModel(np.eye(3), np.eye(3), [0.5, 0.3, 0.2], states=[2, 0, 1], symbols=[2, 0, 1])
    for symbols in ([0, 0], np.zeros(2, dtype=int), np.zeros((1, 2), dtype=np.int32)):
        assert np.exp(numbers.log_likelihood(symbols)) == pytest.approx(0.3)
        assert not numbers.viterbi(symbols).states.any()


def test_bad_matrices_name_the_row():
    with pytest.raises(fx.InvalidInput, match="next state given state=b sum to 1.1"):
        fx.MarkovChain([[1, 0], [0.6, 0.5]], states=["a", "b"])
    with pytest.raises(fx.InvalidInput, match="square"):
        fx.MarkovChain([[1, 0]])
    with pytest.raises(fx.InvalidInput, match="symbol given state=1 sum to 0.5"):
        fx.HiddenMarkovModel(np.eye(2), [[1], [0.5]])


def test_a_frame_is_read_by_label():
    pd = pytest.importorskip("pandas")
    chain = fx.MarkovChain(pd.crosstab(list("abab"), list("baaa"), normalize="index").iloc[::-1])
    assert (chain.states, chain.transition.tolist()) == (["b", "a"], [[0, 1], [0.5, 0.5]])


@pytest.mark.parametrize(("k", "zeros"), [(1, 0), (6, 0), *((k, 0.95) for k in range(4, 20)), (150, 0.997), (150, 0.5)])
def test_the_stationary_distribution_is_the_long_run_average(k, zeros):
    random = np.random.default_rng(k)
    chain = fx.MarkovChain(random_rows(random, k, k, zeros), random_rows(random, 1, k)[0])
    lazy = fx.MarkovChain((chain.transition + np.eye(k)) / 2, chain.initial)  # the same average, and no period
    assert chain.stationary_distribution() == pytest.approx(lazy.distribution(10**18), abs=1e-12)
    extremes = chain.stationary_distributions()
    assert extremes @ chain.transition == pytest.approx(extremes)
    assert len(extremes) == k - np.linalg.matrix_rank(chain.transition - np.eye(k), tol=1e-10)
    assert [np.flatnonzero(row).tolist() for row in extremes] == chain.closed_classes()
    for n in (0, 3, 200):
        expected = np.linalg.matrix_power(chain.transition, n)
        np.testing.assert_allclose(chain.n_step(n), expected, atol=1e-13)
        assert chain.distribution(n) == pytest.approx(chain.initial @ expected)


def test_gamblers_ruin_periods_and_a_nearly_reducible_chain():
    walk = (np.eye(5, k=1) + np.eye(5, k=-1)) / 2
    walk[[0, -1]] = np.eye(5)[[0, -1]]
    ruin = fx.MarkovChain(walk)
    assert ruin.stationary_distribution(start=1) == pytest.approx([0.75, 0, 0, 0, 0.25])
    assert (ruin.communicating_classes(), ruin.period(2), ruin.period(0)) == ([[0], [1, 2, 3], [4]], 2, 1)
    assert fx.MarkovChain(np.roll(np.eye(6), 1, axis=1)).period() == 6
    assert fx.MarkovChain([[1, 1e-30], [3e-30, 1]]).stationary_distribution() == pytest.approx([0.75, 0.25], rel=1e-12)
    drift = 0.999 * np.eye(200, k=1) + 0.001 * np.eye(200, k=-1) + np.diag([0.001, *[0] * 198, 0.999])
    assert fx.MarkovChain(drift).stationary_distribution()[-1] == pytest.approx(1 - 1 / 999)


def test_sequences_are_drawn_as_often_as_their_likelihood_says():
    chain = fx.MarkovChain([[0.2, 0.8], [1, 0]], [0.3, 0.7], states=["b", "a"])
    words = ["".join(word) for word in itertools.product("ab", repeat=3)]
    drawn = ["".join(row) for row in chain.sample(3, 20_000, seed=0)]
    assert [drawn.count(word) / 20_000 for word in words] == pytest.approx(
        np.exp(chain.log_likelihood(words)), abs=0.01
    )
    assert np.exp(chain.log_likelihood(["", "bab", "a", ""])) == pytest.approx([1, 0.24, 0.7, 1])
    assert np.exp(chain.log_likelihood("b?b")) == pytest.approx(0.24 + 0.012)


@pytest.mark.parametrize("seed", range(40))
def test_tables_of_any_range_and_sequences_full_of_surprises(seed):
    random = np.random.default_rng(seed)
    k, spread = random.choice([2, 3, 6, 11]), random.choice([1, 30, 150, 320], 3)
    tables = [random_rows(random, *shape, zeros) for shape, zeros in [((k, k), 0.6), ((k, 3), 0), ((1, k), 0.3)]]
    tables[0] = np.triu(tables[0]) + np.eye(k) if seed % 2 else tables[0]
    for table, digits in zip(tables, spread):
        table *= np.where(table == table.max(1, keepdims=True), 1, 10.0 ** -random.uniform(0, digits, table.shape))
        table /= table.sum(1, keepdims=True)
    symbols = np.repeat(random.integers(3, size=5), random.integers(1, 120, 5))
    check(fx.HiddenMarkovModel(tables[0], tables[1] + 1e-322, tables[2][0]), symbols)

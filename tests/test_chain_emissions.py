"""Chains that are seen through rows of log-likelihoods, Gaussian measurements or Poisson counts."""

import itertools
import pickle

import numpy as np
import pytest

import factorix as fx

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def random_chain(random, k, zeros=0.0):
    table = random.random((k + 1, k)) * (random.random((k + 1, k)) >= zeros)
    table[np.arange(k + 1), random.integers(k, size=k + 1)] += 0.1
    table /= table.sum(axis=1, keepdims=True)
    return fx.MarkovChain(table[:k], table[k])


def unrolled(chain, rows):
    x = [fx.Var(t, len(chain.states)) for t in range(len(rows))]
    moves = [fx.Factor(pair, chain.transition) for pair in itertools.pairwise(x)]
    seen = [fx.Factor([var], log_values=row) for var, row in zip(x, rows)]
    return fx.FactorGraph([*moves, fx.Factor(x[:1], chain.initial), *seen])


@pytest.mark.parametrize("seed", range(60))
def test_rows_of_any_range_answer_as_the_unrolled_graph_does(seed):
    random = np.random.default_rng(seed)
    k, steps = random.choice([1, 2, 3, 5, 9, 18]), random.choice([1, 2, 40])
    chain = random_chain(random, k, random.choice([0, 0.7]))
    rows = random.normal(size=(steps, k)) * random.choice([1, 300, 1e4]) + random.choice([0, -1e5])
    rows[random.random(rows.shape) < random.choice([0, 0.1])] = -np.inf
    try:
        result, best = (ask(unrolled(chain, rows), method="jtree") for ask in (fx.infer, fx.most_probable))
    except fx.ImpossibleEvidence:
        assert chain.log_likelihood(log_likelihood=rows) == -np.inf
        for ask in chain.filter, chain.smooth, chain.viterbi, chain.sample_paths, chain.expected_transitions:
            with pytest.raises(fx.ImpossibleEvidence, match="sequence 0"):
                ask(log_likelihood=rows)
        return
    assert chain.log_likelihood(log_likelihood=rows) == pytest.approx(result.log_z, rel=1e-11)
    np.testing.assert_allclose(chain.smooth(log_likelihood=rows), result.to_numpy(), atol=1e-8)
    early = fx.infer(unrolled(chain, rows[: steps // 2 + 1]), method="jtree").to_numpy()[-1]
    np.testing.assert_allclose(chain.filter(log_likelihood=rows)[steps // 2], early, atol=1e-8)
    path, score = chain.viterbi(log_likelihood=rows)
    assert [score, unrolled(chain, rows).log_score(path)] == pytest.approx([best.log_score] * 2, rel=1e-11)
    moves = sum((result.factor_marginal(f).values for f in range(steps - 1)), np.zeros((k, k)))
    np.testing.assert_allclose(chain.expected_transitions(log_likelihood=rows), moves, atol=1e-7)
    paths = chain.sample_paths(log_likelihood=rows, n=2000, seed=seed)
    np.testing.assert_allclose(np.eye(k)[paths].mean(axis=0), result.to_numpy(), atol=0.06)
    assert (chain.transition[paths[:, :-1], paths[:, 1:]] > 0).all()


@pytest.mark.parametrize("gap", [5, 25, 60])
@pytest.mark.parametrize("visits", [[0, 1, 2, 3], [0, 3, 1, 1, 1, 2], [0, 2, 2, 0, 0, 0, 0], [3, 3]])
def test_a_left_to_right_model_survives_surprises(gap, visits):
    chain = fx.MarkovChain(np.diag([0.9, 0.9, 0.9, 1]) + 0.1 * np.eye(4, k=1), initial=0)
    rows = -((gap * (np.repeat(visits, 3)[:, None] - np.arange(4)) + 0.01) ** 2) / 2
    result = fx.infer(unrolled(chain, rows), method="jtree")
    assert chain.log_likelihood(log_likelihood=rows) == pytest.approx(result.log_z, rel=1e-11)
    np.testing.assert_allclose(chain.smooth(log_likelihood=rows), result.to_numpy(), atol=1e-9)


def test_paths_are_drawn_as_often_as_their_posterior():
    hmm = fx.HiddenMarkovModel([[0.7, 0.3], [0.1, 0.9]], [[0.8, 0.2], [0.3, 0.7]])
    joint = fx.infer(hmm.unroll(3), {("symbol", t): y for t, y in enumerate([0, 1, 0])})
    paths = hmm.sample_paths([0, 1, 0], n=40_000, seed=0)
    expected = joint.marginal(*[("state", t) for t in range(3)]).values.ravel()
    np.testing.assert_allclose(np.bincount(paths @ [4, 2, 1]) / 40_000, expected, atol=0.01)
    many = hmm.sample(30, 400, seed=0)[1]
    assert np.array_equal(*(hmm.sample_paths(many, n=2, seed=1, threads=threads) for threads in (1, 4)))
    assert hmm.sample_paths(many, n=2).shape == (400, 2, 30)


def test_rows_come_in_any_layout_and_by_label():
    pd = pytest.importorskip("pandas")
    chain = fx.MarkovChain([[0.9, 0.1], [0.3, 0.7]], states=["a", "b"])
    rows = np.random.default_rng(0).normal(size=(3, 4, 2))
    expected = np.array([chain.smooth(log_likelihood=one) for one in rows])
    assert np.array_equal(chain.smooth(log_likelihood=rows), expected)
    assert np.array_equal(chain.smooth(log_likelihood=rows.tolist()), expected)
    flat = chain.smooth(log_likelihood=rows.reshape(12, 2), lengths=[4, 0, 4, 4], threads=1)
    assert np.array_equal(flat, expected.reshape(12, 2))
    assert np.array_equal(chain.smooth(log_likelihood=pd.DataFrame(rows[0, :, ::-1], columns=["b", "a"])), expected[0])
    assert chain.log_likelihood(log_likelihood=[rows[0], rows[0, :0]])[1] == 0
    assert chain.smooth(["a", None, "b"])[1] == pytest.approx([0.09 / 0.16, 0.07 / 0.16])
    with pytest.raises(fx.UnknownName, match="'c'"):
        chain.smooth(log_likelihood=pd.DataFrame(rows[0], columns=["a", "c"]))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_rows_are_named(bad):
    chain, rows = fx.MarkovChain(np.full((3, 3), 1 / 3)), np.zeros((9, 3))
    rows[7, 2] = bad
    for ask in chain.log_likelihood, chain.smooth, chain.viterbi:
        with pytest.raises(fx.InvalidInput, match="row 7 .* column 2"):
            ask(log_likelihood=rows, lengths=[5, 4])
    with pytest.raises(fx.InvalidInput, match="row of 3 numbers"):
        chain.smooth(log_likelihood=rows[:, :2])
    with pytest.raises(fx.InvalidInput, match="either"):
        chain.smooth([0, 1], log_likelihood=rows)
    with pytest.raises(fx.InvalidInput, match=r"row 7 \(step 2 of sequence 1\)"):
        fx.GaussianHMM([[1]], [[0, 0, 0]], [[1, 1, 1]]).smooth(rows, [5, 4])
    with pytest.raises(fx.InvalidInput, match="row 1 .* whole"):
        fx.PoissonHMM([[1]], [2]).smooth([1, 0.5])


def test_a_column_or_a_frame_of_steps_is_one_sequence():
    pd = pytest.importorskip("pandas")
    hmm, symbols = fx.HiddenMarkovModel([[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.3, 0.7]]), [0, 0, 1, 0]
    column, steps = np.array(symbols)[:, None], {"state": [1, 1, 0, 0], "symbol": symbols}
    for given in column, column.tolist(), pd.DataFrame({"seen": symbols}), pd.DataFrame(steps), steps:
        assert hmm.log_likelihood(given) == hmm.log_likelihood(symbols)
    assert hmm.chain.log_likelihood(pd.DataFrame(steps)) == hmm.chain.log_likelihood(steps["state"])
    assert hmm.log_likelihood([column, pd.DataFrame(steps)]).tolist() == [hmm.log_likelihood(symbols)] * 2
    assert hmm.log_likelihood(column, [1] * 4).shape == (4,)
    with pytest.raises(fx.InvalidInput, match="one column 'symbol'"):
        hmm.smooth(pd.DataFrame({"day": symbols, "seen": symbols}))


def test_labelled_tables_are_matched_by_label():
    pd = pytest.importorskip("pandas")
    moves = pd.DataFrame([[0.1, 0.9], [0.6, 0.4]], ["a", "b"], ["b", "a"]).rename_axis(index="from", columns="state")
    emission = pd.DataFrame([[0.2, 0.8], [1, 0]], ["b", "a"], ["x", "y"])
    for given in moves, moves.stack(), moves.stack().to_dict():
        hmm = fx.HiddenMarkovModel(given, emission, pd.Series({"b": 0.25, "a": 0.75}))
        assert (hmm.states, hmm.transition.tolist()) == (["a", "b"], [[0.9, 0.1], [0.4, 0.6]])
        assert (hmm.initial.tolist(), hmm.emission.tolist()) == ([0.75, 0.25], [[1, 0], [0.2, 0.8]])
    means = pd.DataFrame([[1, 2], [3, 4]], ["b", "a"], ["u", "v"])
    model = fx.GaussianHMM(moves, means, {"a": {"v": 5, "u": 6}, "b": {"u": 7, "v": 8}})
    assert (model.means.tolist(), model.covariances.tolist()) == ([[3, 4], [1, 2]], [[6, 5], [7, 8]])
    assert model.log_likelihood(pd.DataFrame({"v": [1, 2], "u": [0, 5]})) == model.log_likelihood([[0, 1], [5, 2]])
    assert fx.PoissonHMM(moves, pd.Series({"b": 1, "a": 2})).rates.tolist() == [[2], [1]]


def with_peer(kind, k, d):
    peers, random = pytest.importorskip("hmmlearn.hmm"), np.random.default_rng(k)
    chain, means, options = (
        random_chain(random, k),
        random.uniform(1, 6, (k, d)),
        {"n_iter": 3, "tol": -np.inf, "init_params": ""},
    )
    if kind == "poisson":
        ours, peer = fx.PoissonHMM(chain.transition, means, chain.initial), peers.PoissonHMM(k, **options)
        peer.lambdas_ = means.copy()
    else:
        roots = random.normal(size=(k, d, d))
        covariances = roots @ roots.swapaxes(1, 2) + np.eye(d) if kind == "full" else random.uniform(0.5, 2, (k, d))
        ours = fx.GaussianHMM(chain.transition, means, covariances, chain.initial)
        peer = peers.GaussianHMM(k, kind, covars_prior=0, **options)
        peer.means_, peer.covars_ = means.copy(), covariances
    peer.startprob_, peer.transmat_ = np.array(chain.initial), np.array(chain.transition)
    return ours, peer


@pytest.mark.parametrize("kind", ["diag", "full", "poisson"])
@pytest.mark.parametrize(("k", "d"), [(2, 1), (3, 2), (9, 3)])
def test_answers_and_baum_welch_s_steps_are_hmmlearn_s(kind, k, d):
    ours, peer = with_peer(kind, k, d)
    points, lengths = ours.sample(503, seed=0)[1], [201, 1, 301]
    assert ours.log_likelihood(points, lengths).sum() == pytest.approx(peer.score(points, lengths))
    np.testing.assert_allclose(ours.smooth(points, lengths), peer.predict_proba(points, lengths), atol=1e-9)
    assert ours.viterbi(points, lengths).log_probability.sum() == pytest.approx(peer.decode(points, lengths)[0])
    fit = ours.fit(points, lengths, max_iter=3, tol=0)
    model = pickle.loads(pickle.dumps(fit.model))
    np.testing.assert_allclose(model.transition, peer.fit(points, lengths).transmat_, atol=1e-8)
    assert [fit.log_likelihood[-1], model.log_likelihood(points, lengths).sum()] == pytest.approx(
        [peer.score(points, lengths)] * 2
    )


@pytest.mark.parametrize("kind", ["diagonal", "full", "poisson"])
def test_a_guess_is_fitted_to_the_truth(kind):
    moves, means = [[0.9, 0.1], [0.2, 0.8]], np.array([[2, 9], [9, 3]]) + 1e8 * (kind != "poisson")
    truth = fx.PoissonHMM(moves, means) if kind == "poisson" else fx.GaussianHMM(moves, means, [[1, 2], [3, 1]])
    points = truth.sample(100, 30, seed=0)[1]
    fit = type(truth).guess(points, 2, **({} if kind == "poisson" else {"covariance": kind})).fit(points)
    assert fit.converged
    assert np.diff(fit.log_likelihood).min() > -1e-5
    assert fit.log_likelihood[-1] > truth.log_likelihood(points).sum()
    np.testing.assert_allclose(fit.model.transition, moves, atol=0.04)


def test_labelled_steps_are_counted_and_nothing_collapses():
    start = fx.GaussianHMM(np.full((3, 3), 1 / 3), [0, 0, 7], [1, 1, 2], states=list("abc"))
    fit = start.fit([[1.0, 3, 10], [10, 5]], labels=["aab", "ba"], weights=[2, 1])
    assert fit.method == "counting"
    np.testing.assert_allclose(fit.model.means[:, 0], [2.6, 10, 7])
    np.testing.assert_allclose(fit.model.covariances[:, 0], [2.24, 1e-6 * np.var([1, 3, 10, 10, 5]), 2])
    np.testing.assert_allclose(fit.model.transition, [[0.5, 0.5, 0], [1, 0, 0], [1 / 3] * 3])
    held = start.fit([1.0, 3, 10], labels="aab", fixed=["means", "initial"]).model
    assert (held.means[:, 0].tolist(), held.covariances[0, 0], held.initial[0]) == ([0, 0, 7], 5, 1 / 3)


def test_a_rate_of_zero_allows_only_zero():
    model = fx.PoissonHMM(np.full((2, 2), 0.5), [0, 2])
    np.testing.assert_allclose(model.smooth([0, 3])[:, 0], [1 / (1 + np.exp(-2)), 0])
    with pytest.raises(fx.InvalidInput, match="positive definite.*state 0"):
        fx.GaussianHMM([[1]], [[0, 0]], [[[1, 1], [1, 1]]])

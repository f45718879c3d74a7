"""Fitting chains, hidden Markov models and dynamic networks."""

import numpy as np
import pytest

import factorix as fx
from learning import normalised

PLAIN = {"max_iter": 4, "tol": 0, "accelerate": False}


def random_hmm(rng):
    return fx.HiddenMarkovModel(rng.dirichlet([1] * 3, 3), rng.dirichlet([1] * 4, 3), rng.dirichlet([1] * 3))


def assert_same_hmm(model, initial, transition, emission):
    for ours, theirs in [(model.initial, initial), (model.transition, transition), (model.emission, emission)]:
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_baum_welch_takes_hmmlearn_s_steps():
    rng, lengths = np.random.default_rng(0), [30, 1, 7, 30, 2]
    start, symbols = random_hmm(rng), rng.integers(4, size=70)
    peer = pytest.importorskip("hmmlearn.hmm").CategoricalHMM(3, n_iter=4, tol=-np.inf, init_params="")
    peer.startprob_, peer.transmat_, peer.emissionprob_ = map(
        np.array, (start.initial, start.transition, start.emission)
    )
    peer.fit(symbols[:, None], lengths)
    fit = fx.fit(start, symbols, lengths=lengths, **PLAIN)
    assert_same_hmm(fit.model, peer.startprob_, peer.transmat_, peer.emissionprob_)
    assert fit.log_likelihood[-1] == pytest.approx(peer.score(symbols[:, None], lengths))


@pytest.mark.parametrize("seed", range(4))
def test_forward_backward_equals_em_on_the_unrolled_network(seed):
    rng = np.random.default_rng(seed)
    start, sequences = random_hmm(rng), [rng.integers(-(seed % 2), 4, size=length) for length in [5, 0, 1, 3, 5, 2]]
    options = PLAIN | {"weights": rng.random(6), "prior": {"transition": 0.5}, "fixed": ["emission"] * (seed % 2)}
    fit = fx.fit(start, sequences, **options)
    general = fx.fit(start, sequences, method="enumeration", **options)
    assert_same_hmm(fit.model, general.model.initial, general.model.transition, general.model.emission)
    np.testing.assert_allclose(fit.objective, general.objective)
    assert (fit.model.emission == start.emission).all() == bool(seed % 2)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("transition", [[[0.9, 0.1], [0.2, 0.8]], [[0.1, 0.9], [0.8, 0.2]]])
def test_a_uniform_hidden_markov_model_finds_its_states(transition, seed):
    truth = fx.HiddenMarkovModel(transition, [[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]], symbols=list("xyz"))
    _, symbols = truth.sample(100, 20, seed=0)
    fit = fx.fit(
        fx.HiddenMarkovModel(np.full((2, 2), 1 / 2), np.full((2, 3), 1 / 3), symbols=list("xyz")), symbols, seed=seed
    )
    assert fit.log_likelihood[-1] >= truth.log_likelihood(symbols).sum()
    assert np.diff(fit.log_likelihood).min() > -1e-8


def test_a_chain_is_counted_and_its_gaps_are_summed_over():
    chain = fx.MarkovChain(np.full((2, 2), 0.5), states=["a", "b"])
    fit = fx.fit(chain, ["aaab", "ba"]).update(["bb"])
    np.testing.assert_allclose(fit.model.transition, [[2 / 3, 1 / 3], [0.5, 0.5]])
    assert (fit.method, fit.model.initial.tolist()) == ("counting", pytest.approx([1 / 3, 2 / 3]))
    gappy = [["a", None, "b", "b"], ["b", "a", "a", None, None, "a"]]
    fast, general = (fx.fit(chain, gappy, method=method, start="given", **PLAIN) for method in ("jtree", "enumeration"))
    np.testing.assert_allclose(fast.model.transition, general.model.transition)
    assert fast.log_likelihood[-1] == pytest.approx(fast.model.log_likelihood(gappy).sum())


@pytest.mark.parametrize("method", ["jtree", "enumeration"])
def test_a_sequence_that_fixed_tables_rule_out_is_named(method):
    model = fx.HiddenMarkovModel([[0.5, 0.5]] * 2, [[1, 0]] * 2)
    with pytest.raises(fx.ImpossibleEvidence, match="row 0 "):
        fx.fit(model, [[0, 1, 0], [0], [0, 0]], fixed="emission", method=method)


def weather(stay, seen):
    tables = {("Rain", 0): [0.5, 0.5], ("Rain", 1): stay, ("Wet", 0): seen}
    return fx.DynamicBayesianNetwork(tables, {("Rain", 1): [("Rain", 0)], ("Wet", 0): [("Rain", 0)]})


def test_a_dynamic_network_takes_its_sequences_in_any_layout():
    cells = np.random.default_rng(0).integers(2, size=(20, 6, 2))
    start = weather([[0.7, 0.3], [0.4, 0.6]], [[0.8, 0.2], [0.1, 0.9]])
    stay = np.histogram2d(cells[:, :-1, 0].ravel(), cells[:, 1:, 0].ravel(), 2)[0]
    layouts = [
        (cells, None),
        ([{"Rain": one[:, 0], "Wet": one[:, 1]} for one in cells], None),
        ({"Rain": cells[..., 0].ravel(), "Wet": cells[..., 1].ravel()}, [6] * 20),
        ({(name, t): cells[:, t, k] for k, name in enumerate(start.names) for t in range(6)}, None),
    ]
    for data, lengths in layouts:
        np.testing.assert_allclose(fx.fit(start, data, lengths=lengths).model.cpd(("Rain", 1)).values, normalised(stay))


def test_a_dynamic_network_with_a_hidden_variable_is_baum_welch():
    rng, tables = np.random.default_rng(0), ([[0.7, 0.3], [0.4, 0.6]], [[0.8, 0.2], [0.1, 0.9]])
    sequences = [rng.integers(2, size=length) for length in [40, 1, 9, 9, 300]]
    fit = fx.fit(weather(*tables), [{"Wet": one} for one in sequences], **PLAIN)
    learnt = (fit.model.cpd(key).values for key in [("Rain", 0), ("Rain", 1), ("Wet", 0)])
    assert_same_hmm(fx.fit(fx.HiddenMarkovModel(*tables), sequences, **PLAIN).model, *learnt)


def test_fit_passes_a_model_of_counts_to_its_own_method():
    model, counts = fx.PoissonHMM([[0.9, 0.1], [0.2, 0.8]], [1, 5]), [0, 1, 0, 2, 7, 6, 9, 5, 0, 1]
    assert (fx.fit(model, counts, tol=1e-4).model.rates == model.fit(counts, tol=1e-4).model.rates).all()
    with pytest.raises(fx.InvalidInput, match="takes no prior"):
        fx.fit(model, counts, prior=1)


def test_a_static_variable_counts_once_for_each_sequence_and_may_not_change():
    model = fx.DynamicBayesianNetwork({"S": [0.5, 0.5], ("X", 0): np.full((2, 2), 0.5)}, {("X", 0): ["S"]})
    steps = {"S": [0, 0, None, 1], "X": [0, 0, 1, 1]}
    fitted = fx.fit(model, steps, lengths=[3, 1]).model.unroll(2)
    assert fitted.cpd("S").values.tolist() == [0.5, 0.5]
    np.testing.assert_allclose(fitted.cpd(("X", 1)).values, [[2 / 3, 1 / 3], [0, 1]])
    with pytest.raises(fx.InvalidInput, match="sequence 1: 'S' is static"):
        fx.fit(model, steps, lengths=[1, 3])

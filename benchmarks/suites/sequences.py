"""Gaussian hidden Markov models against hmmlearn, and linear-chain CRFs against CRFsuite. All on one thread."""

import functools
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pycrfsuite
import scipy.sparse as sp
from hmmlearn.hmm import GaussianHMM
from threadpoolctl import threadpool_limits

import factorix as fx
from harness import Table, best_time, comparison

ITERATIONS = 5
# States, measurements, kind of covariance, sequences and length.
GAUSSIAN = [
    (8, 1, "diag", 1000, 200),
    (8, 1, "diag", 1, 200_000),
    (3, 2, "full", 1, 500),
    (2, 1, "diag", 1, 100_000),
    (5, 13, "full", 100, 200),
    (40, 13, "diag", 20, 300),
    (10, 1, "left to right", 50, 1500),
]
# Sentences, tags, words and the peer's iterations.
TAGGING = [(3000, 20, 2000, 15), (100, 5, 200, 30), (1000, 9, 20_000, 50), (1500, 45, 2000, 15)]


def gaussian_models(states, width, kind):
    random = np.random.default_rng(states)
    transition = 0.8 * np.eye(states) + 0.2 * random.dirichlet(np.ones(states), states)
    means = np.arange(states)[:, None] / width + random.normal(size=(states, width)) / 2
    initial = np.full(states, 1 / states)
    if kind == "left to right":  # and far apart, so that most emissions underflow
        transition, initial = 0.99 * np.eye(states) + 0.01 * np.eye(states, k=1), np.eye(states)[0]
        transition[-1, -1], means, kind = 1, 10.0 * np.arange(states)[:, None], "diag"
    covariances = np.ones((states, width)) if kind == "diag" else np.tile(0.7 * np.eye(width) + 0.3, (states, 1, 1))

    def peer(way):
        made = GaussianHMM(
            states, kind, covars_prior=0, n_iter=ITERATIONS, tol=-np.inf, init_params="", implementation=way
        )
        made.startprob_, made.transmat_ = initial.copy(), transition.copy()
        made.means_, made.covars_ = means.copy(), covariances.copy()
        return made

    return fx.GaussianHMM(transition, means, covariances, initial), peer


def gaussian_questions(ours, points, lengths):
    """Each question's name, our way to ask it, and the peer's."""
    return [
        (
            "smoothing",
            lambda: ours.smooth(points, lengths, threads=1),
            lambda peer: peer.predict_proba(points, lengths),
        ),
        (
            "Viterbi",
            lambda: ours.viterbi(points, lengths, threads=1).states,
            lambda peer: peer.predict(points, lengths),
        ),
        (
            "fitting",
            lambda: ours.fit(points, lengths, max_iter=ITERATIONS, tol=0, threads=1).model.means,
            lambda peer: peer.fit(points, lengths).means_,
        ),
    ]


def gaussian(quick):
    table = comparison(
        "Gaussian hidden Markov models",
        f"hmmlearn {version('hmmlearn')}",
        f"Sequences are drawn from the model. Fitting is {ITERATIONS} iterations of Baum-Welch from the same "
        "start. Both have one thread, and are checked to agree. hmmlearn uses `scaling`, its faster implementation.",
    )
    for states, width, kind, count, length in GAUSSIAN[: 1 if quick else None]:
        ours, peer = gaussian_models(states, width, kind)
        points = ours.sample(length, count, seed=0)[1].reshape(-1, width)
        case = f"{states} states, {width} measurements ({kind}), {count:,} x {length:,}"
        for name, ask, ask_peer in gaussian_questions(ours, points, np.full(count, length)):
            np.testing.assert_allclose(ask(), ask_peer(peer("scaling")), atol=1e-6)
            theirs = best_time(lambda ask_peer=ask_peer, peer=peer: ask_peer(peer("scaling")), budget=0.02)
            table.compare(f"{case}: {name}", best_time(ask, budget=0.05), theirs)
    return table


def corpus(sentences, tags, words):
    """Return each token's word, neighbours and suffix as feature numbers, its tag, and the lengths."""
    world = np.random.default_rng(0)
    source = fx.HiddenMarkovModel(
        world.dirichlet(np.full(tags, 0.3), tags), world.dirichlet(np.full(words, 0.05), tags)
    )
    lengths = np.random.default_rng(sentences).integers(3, 45, sentences)
    labels, text = (each[np.arange(45) < lengths[:, None]] for each in source.sample(45, sentences, seed=sentences))
    features = np.column_stack([text, words + np.roll(text, 1), 2 * words + np.roll(text, -1), 3 * words + text % 50])
    return np.unique(features, return_inverse=True)[1].reshape(-1, 4), labels, lengths


def crfsuite(features, labels, lengths, iterations):
    """Return the seconds of training alone, and the loss."""
    trainer, cuts = pycrfsuite.Trainer(verbose=False), lengths.cumsum()[:-1]
    for steps, tags in zip(np.split(features.astype(str), cuts), np.split(labels.astype(str), cuts)):
        trainer.append(steps.tolist(), tags.tolist())
    every_pair = {"feature.possible_states": True, "feature.possible_transitions": True}
    trainer.set_params({"c2": 1.0, "max_iterations": iterations, **every_pair})
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        trainer.train(str(Path(folder, "model")))
        return time.perf_counter() - start, trainer.logparser.last_iteration["loss"]


def tagging(quick):
    table = comparison(
        "Linear-chain CRFs",
        f"python-crfsuite {version('python-crfsuite')}",
        "Training on generated sentences with four features a token, on one thread, with a weight for every pair of "
        "feature and tag on both sides. We run the fewest iterations that reach the peer's loss.",
    )
    for sentences, tags, words, iterations in TAGGING[: 2 if quick else None]:
        features, labels, lengths = corpus(sentences, tags, words)
        theirs, loss = crfsuite(features, labels, lengths, iterations)
        matrix = sp.csr_matrix((np.ones(features.size), features.ravel(), np.arange(len(features) + 1) * 4))
        losses = fx.ChainCRF(max_iter=2 * iterations, tol=0, threads=1).fit(matrix, labels, lengths).losses_
        needed = int(np.flatnonzero(losses <= loss + 1e-6)[0])  # the peer prints six decimals
        ours = best_time(functools.partial(fx.ChainCRF(max_iter=needed, tol=0, threads=1).fit, matrix, labels, lengths))
        table.compare(f"{sentences:,} sentences, {tags} tags: {needed} iterations for its {iterations}", ours, theirs)
    return table


def run(quick: bool) -> list[Table]:
    with threadpool_limits(1):
        return [gaussian(quick), tagging(quick)]

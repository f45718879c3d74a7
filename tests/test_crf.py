import itertools
import pickle

import numpy as np
import pytest

import factorix as fx

LENGTHS = [4, 1, 0, 5, 3, 4]


def labelled(seed, labels=3):
    random = np.random.default_rng(seed)
    return random.normal(size=(17, 4)) * (random.random((17, 4)) < 0.6), random.permutation(17) % labels


def enumerated(weights, transitions, rows):
    """Every labelling of a sequence, and its log probability."""
    paths = np.array(list(itertools.product(range(len(transitions)), repeat=len(rows))))
    scores = (rows @ weights)[np.arange(len(rows)), paths].sum(axis=1) + transitions[paths[:, :-1], paths[:, 1:]].sum(
        axis=1
    )
    return paths, scores - np.logaddexp.reduce(scores)


def loss(weights, transitions, X, y, l2):
    total = l2 * ((weights**2).sum() + (transitions**2).sum())
    for rows, labels in zip(np.split(X, np.cumsum(LENGTHS)), np.split(y, np.cumsum(LENGTHS))):
        if len(rows):
            paths, logs = enumerated(weights, transitions, rows)
            total -= logs[(paths == labels).all(axis=1)].item()
    return total


@pytest.mark.parametrize("seed", range(4))
def test_training_finds_the_least_loss_and_predictions_follow_the_enumeration(seed):
    X, y = labelled(seed, 2 + seed)
    crf = fx.ChainCRF(l2=0.3, tol=1e-12, max_iter=500).fit(X, y, LENGTHS)
    assert crf.loss_ == pytest.approx(loss(crf.weights_, crf.transitions_, X, y, 0.3))
    for sign in 1e-4, -1e-4:
        random = np.random.default_rng(seed)
        moved = [table + sign * random.normal(size=table.shape) for table in (crf.weights_, crf.transitions_)]
        assert loss(*moved, X, y, 0.3) > crf.loss_
    paths, logs = enumerated(crf.weights_, crf.transitions_, X[:4])
    assert crf.predict(X, LENGTHS)[:4].tolist() == paths[logs.argmax()].tolist()
    expected = np.tensordot(np.exp(logs), np.eye(2 + seed)[paths], 1)
    np.testing.assert_allclose(crf.predict_proba(X, LENGTHS)[:4], expected, atol=1e-12)


def test_every_form_of_features_gives_one_model():
    sparse, pd = pytest.importorskip("scipy.sparse"), pytest.importorskip("pandas")
    (X, y), cuts = labelled(0), np.cumsum(LENGTHS)[:-1]
    dense, frame = fx.ChainCRF().fit(X, y, LENGTHS), pd.DataFrame(X, columns=list("abcd"))
    steps = [[dict(zip("abcd", row)) for row in rows] for rows in np.split(X, cuts)]
    nested = [labels.tolist() for labels in np.split(y, cuts)]
    forms = [
        (sparse.csc_array(X), y, LENGTHS),
        (frame, pd.Series(y), LENGTHS),
        (steps, nested),
        (np.split(X, cuts), nested),
    ]
    for form in forms:
        crf = pickle.loads(pickle.dumps(fx.ChainCRF().fit(*form)))
        np.testing.assert_allclose(crf.weights_, dense.weights_, atol=1e-9)
        assert crf.score(*form) == dense.score(X, y, LENGTHS)
    named = fx.ChainCRF().fit(frame, y, LENGTHS)
    np.testing.assert_allclose(named.predict_proba(frame[list("dbca")]), dense.predict_proba(X))
    assert named.predict([[step | {"new": 1} for step in one] for one in steps]) == dense.predict(np.split(X, cuts))


def test_dictionaries_reach_crfsuite_s_loss_and_labels(tmp_path):
    pycrfsuite, random = pytest.importorskip("pycrfsuite"), np.random.default_rng(0)
    tags = random.integers(3, size=(40, 6))
    X = [
        [
            {"word": f"w{tag + random.integers(3)}", "size": random.normal(tag), "up": bool(tag), "in": {"x": ["p"]}}
            for tag in row
        ]
        for row in tags
    ]
    y, trainer = tags.astype(str).tolist(), pycrfsuite.Trainer(verbose=False)
    for steps, labels in zip(X, y):
        trainer.append(steps, labels)
    every_pair = {"feature.possible_states": True, "feature.possible_transitions": True, "feature.minfreq": -1e9}
    trainer.set_params({"c2": 0.5, **every_pair})
    trainer.train(str(tmp_path / "model"))
    crf, tagger = fx.ChainCRF(l2=0.5).fit(X, y), pycrfsuite.Tagger()
    assert crf.loss_ == pytest.approx(trainer.logparser.last_iteration["loss"], rel=1e-4)
    with tagger.open(str(tmp_path / "model")):
        assert crf.predict(X) == [tagger.tag(steps) for steps in X]


def test_the_number_of_threads_changes_no_bit():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(6000, 3)), random.integers(9, size=6000)
    one, many = (fx.ChainCRF(max_iter=3, tol=0, threads=threads).fit(X, y, [20] * 300) for threads in (1, 4))
    assert np.array_equal(one.weights_, many.weights_)


def test_bad_input_is_named():
    X, y = labelled(0)
    crf, holed = fx.ChainCRF().fit(X, y), np.where(np.arange(17)[:, None] == 6, np.nan, X)
    for call, message in [
        (lambda: crf.predict(holed, LENGTHS), r"row 6 \(step 1 of sequence 3\)"),
        (lambda: crf.predict(X[:, :3]), "row of 4 numbers"),
        (lambda: crf.score(X, y + 10), "none of the labels"),
        (lambda: fx.ChainCRF().predict(X), "not been fitted"),
        (lambda: fx.ChainCRF().fit(X, y[1:]), "17 steps, but y has 16"),
        (lambda: fx.ChainCRF().fit(X, [*y[1:], None]), "row 16 of y"),
        (lambda: fx.ChainCRF(l2=-1).fit(X, y), "l2"),
        (lambda: fx.ChainCRF().fit([[{"a": 1}, {"a": np.nan}]], [["x", "y"]]), "row 1 of X"),
        (lambda: fx.ChainCRF().fit([[{"a": 1}, {"a": None}]], [["x", "y"]]), "row 1 of X: feature 'a'"),
        (lambda: fx.ChainCRF().fit([[{"a": 1}], [{"a": 2}]], [["x"], ["x", "y"]]), "sequence 1 of y"),
    ]:
        with pytest.raises(fx.InvalidInput, match=message):
            call()
    with pytest.warns(fx.ConvergenceWarning):
        assert not fx.ChainCRF(max_iter=1).fit(X, y).converged_

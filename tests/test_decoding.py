import itertools
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import factorix as fx
from factorix import generators

HAMMING = np.array([[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]])
ALIST = "4 2\n2 3\n1 2 1 1\n3 2\n1 0\n1 2\n1 0\n2 0\n1 2 3\n2 4 0\n"


def ldpc_matrix(bits):
    checks = generators.ldpc_checks(bits, seed=0)
    matrix = np.zeros((len(checks), bits), np.uint8)
    np.put_along_axis(matrix, checks, 1, axis=1)
    return matrix


def small_code(seed, bits=9):
    """Checks, priors, and every possible error with its probability."""
    random = np.random.default_rng(seed)
    checks = (random.random((random.integers(1, 7), bits)) < 0.35).astype(int)
    priors = np.where(random.random(bits) < 0.15, random.choice([0, 1, 0.8], bits), random.uniform(0.01, 0.4, bits))
    errors = np.array(list(itertools.product((0, 1), repeat=bits)))
    chances = np.where(errors, priors, 1 - priors).prod(axis=1)
    return checks, priors, errors[chances > 0], chances[chances > 0]


@pytest.mark.parametrize("seed", range(25))
def test_every_possible_syndrome_is_met_and_every_other_is_named(seed):
    checks, priors, errors, _ = small_code(seed)
    possible = np.unique(errors @ checks.T % 2, axis=0)
    scores = []
    for order in 0, 9:
        decoder = fx.Decoder(checks, priors, osd_order=order, max_iter=1 + seed % 3)
        found = decoder.decode_batch(possible)
        assert np.array_equal(found @ checks.T % 2, possible)
        scores.append(np.where(found, priors, 1 - priors).prod(axis=1))
    assert (scores[0] > 0).all()
    assert (scores[1] >= scores[0] * (1 - 1e-5)).all()
    for syndrome in sorted(set(itertools.product((0, 1), repeat=len(checks))) - set(map(tuple, possible)))[:3]:
        for each in decoder, fx.Decoder(checks, priors, method="jtree"):
            with pytest.raises(fx.ImpossibleEvidence, match=f"row {len(possible)} "):
                each.decode_batch([*possible, syndrome, syndrome])


@pytest.mark.parametrize("seed", range(15))
def test_exact_decoding_is_the_enumeration_s(seed):
    checks, priors, errors, chances = small_code(seed)
    observables = np.random.default_rng(seed).integers(2, size=(2, 9))
    syndromes, groups = np.unique(errors @ checks.T % 2, axis=0, return_inverse=True)
    classes = np.zeros((len(syndromes), 4))
    np.add.at(classes, (groups.ravel(), errors @ observables.T % 2 @ [2, 1]), chances)
    found = fx.Decoder(checks, priors, observables, method="jtree").solve(syndromes)
    np.testing.assert_allclose(classes[np.arange(len(classes)), found.observables @ [2, 1]], classes.max(axis=1))
    np.testing.assert_allclose(found.probability, classes.max(axis=1) / classes.sum(axis=1))
    with np.errstate(divide="ignore"):
        llr = np.tile(np.log1p(-priors) - np.log(priors), (len(syndromes), 1))
    found = fx.Decoder(checks, method="jtree").solve(syndromes, llr=llr, soft=True)
    for row, bits in enumerate(found.bits):
        own = chances * (groups.ravel() == row)
        assert np.where(bits, priors, 1 - priors).prod() == pytest.approx(own.max())
        np.testing.assert_allclose(1 / (1 + np.exp(found.llr[row])), own @ errors / own.sum(), atol=1e-12)


@pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")
def test_the_beliefs_are_those_of_bp_on_the_factor_graph():
    matrix, llr = ldpc_matrix(48), np.random.default_rng(0).normal(1.5, 2, (20, 48))
    found = fx.Decoder(matrix, max_iter=3, osd_order=None).solve(llr=llr, soft=True)
    assert np.array_equal(found.satisfied, ~(found.bits @ matrix.T % 2).any(axis=1))
    for row, sweeps in enumerate(found.iterations):
        graph = generators.parity_code(list(map(np.flatnonzero, matrix)), np.exp(llr[row, :, None] * [0, -1]))
        beliefs = fx.infer(graph, method="bp", schedule="sequential", tol=0, max_iter=int(sweeps)).to_numpy()
        np.testing.assert_allclose(found.llr[row], np.log(beliefs[:, 0] / beliefs[:, 1]), atol=1e-3)


def check_a_long_code():
    matrix = ldpc_matrix(240)
    errors = (np.random.default_rng(0).random((300, 240)) < 0.05).astype(np.uint8)
    syndromes = errors @ matrix.T % 2
    one, many = (fx.Decoder(matrix, 0.05, threads=threads).solve(syndromes) for threads in (1, 4))
    assert np.array_equal(one.bits, many.bits)
    assert np.array_equal(
        one.bits[::-1], pickle.loads(pickle.dumps(fx.Decoder(matrix, 0.05))).decode_batch(syndromes[::-1])
    )
    assert np.array_equal(one.bits @ matrix.T % 2, syndromes)
    assert (one.bits == errors).all(axis=1).mean() > 0.9
    words = fx.Decoder(matrix).decode_batch(llr=np.where(errors, -1, 1) * np.log(19))
    assert np.array_equal(words[one.converged], (errors ^ one.bits)[one.converged])
    with pytest.warns(fx.ConvergenceWarning, match=f"first row {one.converged.argmin()}"):
        fx.Decoder(matrix, 0.05, osd_order=None).decode_batch(syndromes)


def test_a_shot_s_answer_depends_on_no_other_shot_thread_or_instruction_set():
    check_a_long_code()
    paths = os.pathsep.join([os.path.dirname(__file__), *sys.path])
    code = "import test_decoding; test_decoding.check_a_long_code()"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"FACTORIX_ISA": "baseline", "PYTHONPATH": paths}, check=True
    )


def test_erasures_are_filled_in():
    word = np.array([1, 1, 1, 0, 0, 0, 0])
    for erased in itertools.combinations(range(7), 2):
        llr = np.where(np.isin(np.arange(7), erased), 0, np.where(word, -np.inf, np.inf))
        assert fx.Decoder(HAMMING).decode(llr=llr).tolist() == word.tolist()


def test_any_container_gives_one_answer():
    sparse, pd = pytest.importorskip("scipy.sparse"), pytest.importorskip("pandas")
    priors, syndromes = np.linspace(0.01, 0.3, 7), np.array(list(itertools.product((0, 1), repeat=3)))
    expected = fx.Decoder(HAMMING, priors).decode_batch(syndromes)
    for checks in sparse.csc_array(HAMMING), HAMMING.astype(bool), HAMMING.astype(float).tolist():
        assert np.array_equal(fx.Decoder(checks, priors).decode_batch(np.asfortranarray(syndromes > 0)), expected)
    decoder = fx.Decoder(pd.DataFrame(HAMMING, list("xyz"), list("abcdefg")), pd.Series(priors, list("abcdefg"))[::-1])
    assert np.array_equal(decoder.decode_batch(pd.DataFrame(syndromes, columns=list("xyz"))[list("zxy")]), expected)
    assert np.array_equal(fx.Decoder(HAMMING, priors, HAMMING[:2]).decode_batch(syndromes), syndromes[:, :2])
    assert decoder.decode_batch([]).shape == (0, 7)


@pytest.mark.parametrize("method", ["bp", "jtree"])
def test_bad_input_is_named(method):
    decoder = fx.Decoder(HAMMING, 0.1, method=method)
    for call, message in [
        (lambda: decoder.decode_batch([[0, 0, 0], [0, np.nan, 1]]), "row 1 .* nan in column 1"),
        (lambda: decoder.decode_batch(np.array([[0, 0, 0], [0, 0, 2]], np.uint8)), "row 1 .* 2 in column 2"),
        (lambda: decoder.decode_batch([[0, 0, 0], [0, 1]]), "row 1 .* 3 entries"),
        (lambda: decoder.decode_batch(np.zeros(3)), r"\(shots, 3\)"),
        (lambda: decoder.decode_batch(llr=[[0] * 7, [np.nan] * 7]), "row 1 .* NaN"),
        (lambda: fx.Decoder(HAMMING).decode([0, 0, 1]), "no priors"),
        (lambda: fx.Decoder(HAMMING * 2, 0.1), "row 0 of the checks has 2"),
        (lambda: fx.Decoder(HAMMING, [0.1] * 6 + [np.nan]), "bit 6"),
        (lambda: fx.Decoder(HAMMING, 0.1, [[1, 0]]), "each of the 7 bits"),
    ]:
        with pytest.raises(fx.InvalidInput, match=message):
            call()


def test_an_alist_file_is_read_with_or_without_padding_and_refused_if_broken(tmp_path):
    path = tmp_path / "code.alist"
    for text in ALIST, "\ufeff# a code\n" + ALIST.replace(" 0", "").replace("\n", "\r\n\n"):
        path.write_text(text, "utf-8")
        assert fx.Decoder(path, [0.1, 0.1, 0.2, 0.1]).decode_batch([[1, 0], [1, 1]]).tolist() == [
            [0, 0, 1, 0],
            [0, 1, 0, 0],
        ]
    for old, new, message in [
        ("2 4 0", "2 3 0", "line 8: check 2 and bit 4 .* only half"),
        ("2 4 0", "2 9 0", "line 10"),
        ("1 2 3\n", "1 2 2\n", "only half|twice"),
        ("2 4 0", "2", "lists 9"),
        ("4 2", "4 x", "line 1"),
        ("4 2", "4000000000 2", "ends before"),
    ]:
        path.write_text(ALIST.replace(old, new), "utf-8")
        with pytest.raises(fx.FormatError, match=message):
            fx.Decoder(path)


def test_an_error_model_is_read_as_stim_samples_it(tmp_path):
    pytest.importorskip("stim")
    path = tmp_path / "model.dem"
    path.write_text(
        "error(0.1) D0 L0\nerror(0.1) D0 D1 ^ D1 L0\n"
        "repeat 2 {\nerror(0.3) D0 D1\nshift_detectors 1\n}\nerror(0.2) D0\n"
    )
    found = fx.Decoder(path, method="jtree").solve([[1, 0, 0]])
    flipped, unflipped = 0.18 * 0.7 * 0.7 * 0.8, 0.82 * 0.3 * 0.3 * 0.2
    assert (found.observables.tolist(), found.probability[0]) == ([[1]], pytest.approx(flipped / (flipped + unflipped)))


def test_a_surface_code_is_decoded_through_sinter():
    stim, _ = pytest.importorskip("stim"), pytest.importorskip("sinter")
    from factorix.decoding.sinter import decoders

    noise = {"after_clifford_depolarization": 0.005, "before_measure_flip_probability": 0.005}
    model = stim.Circuit.generated(
        "surface_code:rotated_memory_z", distance=3, rounds=3, **noise
    ).detector_error_model()
    detectors, flips, _ = model.compile_sampler(seed=0).sample(3000, bit_packed=True)
    compiled = pickle.loads(pickle.dumps(decoders()["factorix"])).compile_decoder_for_dem(dem=model)
    assert (
        compiled.decode_shots_bit_packed(bit_packed_detection_event_data=detectors) != flips
    ).mean() < flips.mean() / 4

"""Decoding syndromes against ldpc, with pymatching beside it."""

import functools
from importlib.metadata import version

import ldpc
import ldpc.mod2
import numpy as np
import pymatching
import scipy.sparse as sp
import stim

import factorix as fx
from factorix import generators
from harness import Table, best_time, duration, figure

SWEEPS = 30
RULES = {
    "min-sum": {"bp_method": "minimum_sum", "ms_scaling_factor": 0.625},
    "min-sum 0.8": {"bp_method": "minimum_sum", "ms_scaling_factor": 0.8},
    "serial min-sum": {"bp_method": "minimum_sum", "ms_scaling_factor": 0.85, "schedule": "serial"},
    "sum-product": {"bp_method": "product_sum"},
}


def classical(bits, noise):
    checks = generators.ldpc_checks(bits, seed=0)
    rows = np.repeat(np.arange(len(checks)), checks.shape[1])
    return sp.csr_matrix((np.ones(checks.size, np.uint8), (rows, checks.ravel()))), np.full(bits, noise), None, None


def bicycle(across, down, noise):
    x = np.kron(np.roll(np.eye(across, dtype=int), 1, axis=1), np.eye(down, dtype=int))
    y = np.kron(np.eye(across, dtype=int), np.roll(np.eye(down, dtype=int), 1, axis=1))
    a, b = x @ x @ x + y + y @ y, y @ y @ y + x + x @ x
    checks, other = (sp.csr_matrix(np.hstack(pair).astype(np.uint8)) for pair in [(a, b), (b.T, a.T)])
    return checks, np.full(checks.shape[1], noise), sp.csr_matrix(ldpc.mod2.nullspace(other)), None


def surface(distance, noise):
    kinds = "after_clifford_depolarization", "before_round_data_depolarization"
    kinds += "before_measure_flip_probability", "after_reset_flip_probability"
    circuit = stim.Circuit.generated(
        "surface_code:rotated_memory_z", distance=distance, rounds=distance, **dict.fromkeys(kinds, noise)
    )
    model = circuit.detector_error_model(flatten_loops=True)
    errors = [each for each in model if each.type == "error"]
    checks, observables = (
        np.zeros((rows, len(errors)), np.uint8) for rows in (model.num_detectors, model.num_observables)
    )
    for column, error in enumerate(errors):
        for target in error.targets_copy():
            (checks if target.is_relative_detector_id() else observables)[target.val, column] = 1
    priors = np.array([error.args_copy()[0] for error in errors])
    return (
        sp.csr_matrix(checks),
        priors,
        sp.csr_matrix(observables),
        circuit.detector_error_model(decompose_errors=True),
    )


# A name, the code and the shots.
CASES = [
    ("LDPC, 2,000 bits", functools.partial(classical, 2000, 0.065), 1000),
    ("Bicycle, 144 qubits", functools.partial(bicycle, 12, 6, 0.04), 20_000),
    ("Surface, distance 5", functools.partial(surface, 5, 0.005), 2000),
    ("LDPC, 204 bits", functools.partial(classical, 204, 0.04), 10_000),
    ("LDPC, 20,000 bits", functools.partial(classical, 20_000, 0.07), 100),
    ("Bicycle, 72 qubits", functools.partial(bicycle, 6, 6, 0.02), 40_000),
    ("Surface, distance 3", functools.partial(surface, 3, 0.003), 20_000),
    ("Surface, distance 7", functools.partial(surface, 7, 0.005), 400),
]


def parities(matrix, rows):
    return np.ascontiguousarray((matrix @ rows.T % 2).T, np.uint8)


def peers(checks, priors, quantum):
    """Yield a name and a decoder for each of the peer's settings."""
    for name, rule in RULES.items():
        options = {"error_channel": list(priors), **rule}
        if not quantum:
            yield name, ldpc.BpDecoder(checks, input_vector_type="syndrome", max_iter=SWEEPS, **options)
        for sweeps in (5, SWEEPS) if quantum and name != "min-sum 0.8" else ():
            yield f"{name}, {sweeps} sweeps", ldpc.BpOsdDecoder(checks, osd_method="osd_0", max_iter=sweeps, **options)


def timed(decode, syndromes, truth, observables=None):
    """Return the seconds for a shot, and the failures."""
    found = []
    seconds = best_time(lambda: found.append(decode(syndromes)), budget=0.05, least=2) / len(syndromes)
    answers = np.asarray(found[0]) if observables is None else parities(observables, np.asarray(found[0]))
    return seconds, int((answers != truth).any(axis=1).sum())


def compare(table, matching, name, code, shots):
    checks, priors, observables, graphlike = code()
    errors = (np.random.default_rng(0).random((shots, len(priors))) < priors).astype(np.uint8)
    syndromes, truth = parities(checks, errors), errors if observables is None else parities(observables, errors)
    (ours, failures), (shared, _) = (
        timed(fx.Decoder(checks, priors, observables, threads=threads).decode_batch, syndromes, truth)
        for threads in (1, 2)
    )
    tried = {
        setting: timed(lambda rows, peer=peer: [peer.decode(row).copy() for row in rows], syndromes, truth, observables)
        for setting, peer in peers(checks, priors, observables is not None)
    }
    setting, fewest = min(tried, key=tried.get), min(failed for _, failed in tried.values())
    table.ratios.append(tried[setting][0] / ours)
    theirs = f"{duration(tried[setting][0])} ({setting})"
    ratios = (f"{figure(ratio)}x" for ratio in (table.ratios[-1], ours / shared))
    table.add(f"{name}, {shots:,} shots", duration(ours), theirs, *ratios, failures, tried[setting][1], fewest)
    for correlated in (False, True) if graphlike else ():
        peer = pymatching.Matching.from_detector_error_model(graphlike, enable_correlations=correlated)
        seconds, failed = timed(functools.partial(peer.decode_batch, enable_correlations=correlated), syndromes, truth)
        matching.add(name + ", correlated" * correlated, duration(ours), duration(seconds), failures, failed)


def run(quick: bool) -> list[Table]:
    peer = f"ldpc {version('ldpc')}"
    table = Table(
        "Decoding",
        "The time for a shot on one thread, and the shots that fail, with the same syndromes on both sides. LDPC codes "
        "are (3, 6)-regular, and the surface codes have circuit noise. Factorix has its default options. The peer's "
        "time is its fastest among min-sum, serial min-sum and sum-product: 30 sweeps for LDPC codes, and otherwise 5 "
        "or 30 and then OSD-0. The last column is the fewest failures of any of those settings.",
        ["Case", "Factorix", peer, "Ratio", "Gain on two threads", "Our failures", "Its failures", "Its fewest"],
        peer=peer,
    )
    matching = Table(
        "Decoding beside matching",
        "The same shots of the surface codes. Matching is faster, but needs errors that flip at most two detectors.",
        ["Case", "Factorix", f"pymatching {version('pymatching')}", "Our failures", "Its failures"],
    )
    for name, code, shots in CASES[: 3 if quick else None]:
        compare(table, matching, name, code, shots // 10 if quick else shots)
    return [table, matching]

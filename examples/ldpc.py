"""Decoding an LDPC code by belief propagation, many words at once, over a channel with Gaussian noise.

    python examples/ldpc.py [CODE.alist]

The word of zeros is sent: the code is linear and the channel symmetric, so any other would fare the same.
"""

import sys
import warnings
from pathlib import Path

import numpy as np

import factorix as fx
from factorix import generators


def read_alist(path):
    """Return the number of bits, and the bits of each check: the file's last lines, from 1 and padded with zeros."""
    text = Path(path).read_text("utf-8-sig")
    lines = [words for line in text.splitlines() if (words := line.partition("#")[0].split())]
    if not lines or len(lines[0]) != 2:
        sys.exit(f"{path} does not start with the numbers of bits and of checks")
    bits, checks = map(int, lines[0])
    return bits, [[int(word) - 1 for word in line if word != "0"] for line in lines[-checks:]]


def main(path=None, words=100):
    bits, checks = read_alist(path) if path else (504, generators.ldpc_checks(504, seed=0))
    decoder = fx.BP(generators.parity_code(checks, np.ones((bits, 2))), tol=1e-4, max_iter=50)
    warnings.simplefilter("ignore", fx.ConvergenceWarning)  # a word that is too noisy never converges
    random, rate, errors = np.random.default_rng(0), 1 - len(checks) / bits, {}
    print("Eb/N0   bits wrong as received   after decoding")
    for decibels in (1, 2, 3):
        variance = 1 / (2 * rate * 10 ** (decibels / 10))
        received = random.normal(1, np.sqrt(variance), (bits, int(words)))  # a 0 is sent as +1, and a 1 as -1
        likelihoods = np.exp(received[..., None] * [1, -1] / variance)
        batch = decoder.infer_batch(likelihood=dict(enumerate(likelihoods)))
        errors[decibels] = np.mean(received < 0), np.mean([batch.marginal(bit)[:, 1] > 0.5 for bit in range(bits)])
        print(f"{decibels} dB {errors[decibels][0]:25.4f} {errors[decibels][1]:16.4f}")
    return errors


if __name__ == "__main__":
    main(*sys.argv[1:])

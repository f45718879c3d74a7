"""Decoding an LDPC code, many words at once, over a channel with Gaussian noise.

    python examples/ldpc.py [CODE.alist]

The word of zeros is sent: the code is linear and the channel symmetric, so any other would fare the same.
"""

import sys

import numpy as np

import factorix as fx
from factorix import generators


def main(path=None, words=100):
    decoder = fx.Decoder(path or np.eye(504)[generators.ldpc_checks(504, seed=0)].sum(axis=1))
    random, rate, errors = np.random.default_rng(0), 1 - decoder.num_checks / decoder.num_bits, {}
    for decibels in (1, 2, 3):
        variance = 1 / (2 * rate * 10 ** (decibels / 10))
        received = random.normal(1, np.sqrt(variance), (int(words), decoder.num_bits))  # 0 is sent as +1, and 1 as -1
        errors[decibels] = np.mean(received < 0), decoder.decode_batch(llr=2 * received / variance).mean()
        print("Eb/N0 {} dB: {:.4f} of the bits wrong as received, {:.4f} decoded".format(decibels, *errors[decibels]))
    return errors


if __name__ == "__main__":
    main(*sys.argv[1:])

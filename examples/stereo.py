"""Stereo on an image grid: how far each pixel of the left image has moved in the right one.

    python examples/stereo.py [LEFT RIGHT [TRUTH [OUTPUT]]]

In TRUTH and OUTPUT a grey level is 16 times the disparity, and 0 is unknown. Image files need Pillow.
"""

import sys
import warnings

import numpy as np

import factorix as fx

DISPARITIES = 16


def random_dots(height=48, width=80):
    """Return a noisy pair of views of a square that floats in front of a wall, and the true disparities."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[:height, :width]
    truth = np.where((abs(y - height / 2) < 12) & (abs(x - width / 2) < 12), 9, 3)
    right = random.uniform(0, 255, (height, width))
    return right[y, x - truth] + random.normal(0, 6, right.shape), right, truth


def mismatch(left, right):
    """Return the energy of each disparity at each pixel."""
    differences = [abs(left - np.roll(right, shift, axis=1)) for shift in range(DISPARITIES)]
    return np.minimum(np.stack(differences, axis=-1), 20) / 10


def match(left, right):
    """Return the disparities. Jumps cost less where the image has an edge, since objects tend to end there."""
    across, down = (np.where(abs(np.diff(left, axis=axis)) < 8, 2.0, 1.0) for axis in (1, 0))
    model = fx.MarkovNetwork.grid(mismatch(left, right), "linear", pairwise_weight=(across, down), cap=2)
    warnings.simplefilter("ignore", fx.ConvergenceWarning)  # a few pixels flicker for ever
    return fx.most_probable(model, method="bp", tol=0, max_iter=40).to_numpy().reshape(left.shape)


def main(*paths):
    if paths:
        from PIL import Image

        left, right, *known = (np.asarray(Image.open(path).convert("L"), dtype=float) for path in paths[:3])
        truth = known[0] / 16 if known else None
    else:
        left, right, truth = random_dots()
    found = match(left, right)
    print("Pixels at each disparity:", np.bincount(found.ravel()).tolist())
    if len(paths) > 3:
        Image.fromarray((16 * found).astype(np.uint8)).save(paths[3])
    if truth is None:
        return None
    alone, together = (np.mean(abs(each - truth)[truth > 0] > 1) for each in (mismatch(left, right).argmin(-1), found))
    print(f"Off by more than 1: {alone:.1%} of pixels matched one by one, {together:.1%} on the grid")
    return alone, together


if __name__ == "__main__":
    main(*sys.argv[1:])

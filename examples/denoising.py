"""Denoising on an image grid: each pixel stays near what was seen, and near its neighbours except across an edge.

    python examples/denoising.py [IMAGE [OUTPUT]]

Noise is added to the image, so that the error can be measured. Image files need Pillow.
"""

import sys
import warnings

import numpy as np

import factorix as fx

LEVELS = np.linspace(0, 255, 32)
NOISE = 25


def shapes(side=64):
    y, x = np.mgrid[:side, :side] / side
    return np.select([np.hypot(y - 0.4, x - 0.35) < 0.22, (x > 0.6) & (y > 0.5)], [220, 140], 40 + 50 * y)


def denoise(noisy):
    """Return each pixel's posterior mean."""
    misfit = (noisy[..., None] - LEVELS) ** 2 / (2 * NOISE**2)
    model = fx.MarkovNetwork.grid(misfit, "linear", pairwise_weight=0.6, cap=8)
    warnings.simplefilter("ignore", fx.ConvergenceWarning)  # the picture settles long before the last digit does
    result = fx.infer(model, method="bp", tol=0, max_iter=15)
    return (result.to_numpy() @ LEVELS).reshape(noisy.shape)


def main(path=None, output=None):
    if path:
        from PIL import Image
    clean = np.asarray(Image.open(path).convert("L"), dtype=float) if path else shapes()
    noisy = clean + np.random.default_rng(0).normal(0, NOISE, clean.shape)
    restored = denoise(noisy)
    before, after = (np.sqrt(np.mean((image - clean) ** 2)) for image in (noisy, restored))
    print(f"Root mean square error: {before:.1f} grey levels before, {after:.1f} after")
    if output:
        Image.fromarray(np.hstack([noisy, restored]).clip(0, 255).astype(np.uint8)).save(output)
    return before, after


if __name__ == "__main__":
    main(*sys.argv[1:])

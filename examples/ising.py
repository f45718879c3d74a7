"""The magnetisation of the square Ising lattice, against the exact curve for an infinite one (Onsager, Yang).

    python examples/ising.py [SIDE]

The true critical temperature is 2.269. Mean field puts it at 4, belief propagation at 2.885, and generalised belief
propagation on the squares at 2.426.
"""

import sys

import numpy as np

import factorix as fx
from factorix import generators

METHODS = ["mf", "bp", "gbp"]


def onsager(temperature):
    return max(0, 1 - np.sinh(2 / temperature) ** -4) ** (1 / 8)


def magnetisation(side, temperature, method):
    """Return the mean spin on a torus. A faint field picks one of the two ordered phases."""
    model = fx.MarkovNetwork.ising(generators.grid_edges(side, periodic=True), field=1e-4, beta=1 / temperature)
    return (fx.infer(model, method=method).to_numpy() @ [-1, 1]).mean()


def main(side=8):
    curve = {}
    print(*(f"{title:>8}" for title in ["T", "Onsager", *METHODS]))
    for temperature in (1.5, 1.8, 2.0, 2.2, 2.35, 2.6, 3.2, 4.5):
        curve[temperature] = [onsager(temperature), *(magnetisation(int(side), temperature, m) for m in METHODS)]
        print(*(f"{value:8.3f}" for value in [temperature, *curve[temperature]]))
    return curve


if __name__ == "__main__":
    main(*sys.argv[1:])

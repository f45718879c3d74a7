"""Train a conditional random field to denoise images, by following the gradient of the log-likelihood.

A pixel's label y scores ``weights[y] @ features``, and neighbouring labels score ``coupling[y, y']``. The gradient for
each parameter is its count in the true labels less its expected count under the model: the gradient of log Z.
"""

import numpy as np

import factorix as fx

SIDE, LABELS = 8, 3
PIXELS = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
EDGES = np.concatenate(
    [np.stack([a.ravel(), b.ravel()], axis=1) for a, b in [(PIXELS[:, :-1], PIXELS[:, 1:]), (PIXELS[:-1], PIXELS[1:])]]
)


def picture(random):
    """Return the noisy features of two rectangles on a background, and the true labels."""
    labels = np.zeros((SIDE, SIDE), dtype=int)
    for label in range(1, LABELS):
        top, left = random.integers(0, SIDE - 3, size=2)
        labels[top : top + 4, left : left + 4] = label
    colours = np.eye(LABELS)[labels.ravel()] + random.normal(scale=0.7, size=(labels.size, LABELS))
    return np.column_stack([colours, np.ones(labels.size)]), labels.ravel()


def field(features, weights, coupling):
    return fx.FactorGraph.pairwise(np.exp(features @ weights.T), EDGES, np.exp(coupling))


def accuracy(pictures, weights, coupling):
    guesses = [fx.most_probable(field(features, weights, coupling)).to_numpy() for features, _ in pictures]
    return np.mean([guess == labels for guess, (_, labels) in zip(guesses, pictures)])


def main():
    random = np.random.default_rng(0)
    training, held_out = [picture(random) for _ in range(12)], [picture(random) for _ in range(20)]
    weights, coupling = np.zeros((LABELS, LABELS + 1)), np.zeros((LABELS, LABELS))
    for epoch in range(6):
        log_likelihood = 0.0
        for features, labels in training:
            model = field(features, weights, coupling)
            expected = fx.log_z_gradient(model)
            seen = fx.log_z_gradient(model, dict(enumerate(labels)))  # with every label observed, plain counts
            log_likelihood += seen.log_z - expected.log_z
            weights += 0.02 * (seen.stack(0, labels.size) - expected.stack(0, labels.size)).T @ features
            coupling += 0.005 * (seen[-1] - expected[-1])  # all edges share this table, and so its gradient
        print(f"epoch {epoch}: log-likelihood {log_likelihood / (len(training) * PIXELS.size):.3f} a pixel")
    alone = np.mean([features[:, :LABELS].argmax(axis=1) == labels for features, labels in held_out])
    print(f"held-out accuracy: {accuracy(held_out, weights, coupling):.1%}, against {alone:.1%} pixel by pixel")


if __name__ == "__main__":
    main()

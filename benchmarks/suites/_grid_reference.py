"""Marginals and log Z of a binary square grid too wide for elimination, by a method that shares nothing with ours.

The sum over all rows above a row is a function of that row's spins. It is kept as a matrix product state, truncated to
the largest singular values after each row. The answer is exact at a rank of 2^(side/2), and settles long before that.
"""

import numpy as np

RANK = 40


def _with_row(state, unary, across):
    """Multiply by a row's own factors. Each bond gains the spin on its left."""
    out = []
    for k, site in enumerate(state):
        left = across[k - 1] * unary[k] if k > 0 else unary[k][None]
        right = np.eye(2) if k + 1 < len(state) else np.ones((2, 1))
        grown = np.einsum("asb,ps,sq->apsbq", site, left, right)
        out.append(grown.reshape(site.shape[0] * len(left), 2, -1))
    return out


def _truncated(state, rank):
    """Return the state at no more than `rank` and with norm 1, and the logarithm of the norm that it had."""
    log_norm = 0.0
    for k in range(len(state) - 1):
        q, r = np.linalg.qr(state[k].reshape(-1, state[k].shape[2]))
        log_norm += np.log(norm := np.linalg.norm(r))
        state[k], state[k + 1] = q.reshape(-1, 2, q.shape[1]), np.tensordot(r / norm, state[k + 1], 1)
    for k in range(len(state) - 1, 0, -1):
        u, s, v = np.linalg.svd(state[k].reshape(len(state[k]), -1), full_matrices=False)
        kept = min(rank, np.count_nonzero(s > 1e-15 * s[0]))
        state[k], state[k - 1] = v[:kept].reshape(kept, 2, -1), state[k - 1] @ (u[:, :kept] * s[:kept])
    norm = np.linalg.norm(state[0])
    return [state[0] / norm, *state[1:]], log_norm + np.log(norm)


def _boundaries(unary, across, down, rank):
    states, log_scale = [[np.ones((1, 2, 1))] * len(unary)], 0.0
    for row in range(len(unary) - 1):
        grown = _with_row(states[-1], unary[row], across[row])
        state, log_norm = _truncated([np.einsum("asb,st->atb", *pair) for pair in zip(grown, down[row])], rank)
        states.append(state)
        log_scale += log_norm
    return states, log_scale


def _row_marginals(above, below):
    lefts, log_total = [np.ones((1, 1))], 0.0
    for top, bottom in zip(above, below):
        left = sum(top[:, s].T @ lefts[-1] @ bottom[:, s] for s in range(2))
        log_total += np.log(norm := np.linalg.norm(left))
        lefts.append(left / norm)
    right, marginals = np.ones((1, 1)), []
    for top, bottom, left in zip(above[::-1], below[::-1], lefts[-2::-1]):
        parts = [top[:, s] @ right @ bottom[:, s].T for s in range(2)]
        weights = np.abs([np.vdot(left, part) for part in parts])
        marginals.append(weights / weights.sum())
        right = sum(parts) / np.linalg.norm(sum(parts))
    return marginals[::-1], log_total


def solve_grid(unary, tables, rank=RANK):
    """Return the marginals and log Z. The tables are those across, row by row, and then those down."""
    side = round(len(unary) ** 0.5)
    unary = unary.reshape(side, side, 2)
    across = tables[: len(tables) // 2].reshape(side, side - 1, 2, 2)
    down = tables[len(tables) // 2 :].reshape(side - 1, side, 2, 2)
    above, log_scale = _boundaries(unary, across, down, rank)
    below = _boundaries(unary[::-1], across[::-1], down[::-1].swapaxes(2, 3), rank)[0][::-1]
    rows = [_row_marginals(_with_row(above[r], unary[r], across[r]), below[r]) for r in range(side)]
    return np.concatenate([marginals for marginals, _ in rows]), log_scale + rows[-1][1]

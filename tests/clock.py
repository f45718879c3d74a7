"""For the tests of `time_limit` itself. Every other test counts work, with `budget` or `max_iter`."""

import contextlib

import factorix as fx


def cut_short(run, limit):
    """Return `run(limit)`. On a busy machine its set-up may miss the limit, which is then doubled, up to 256 times."""
    for _ in range(8):
        with contextlib.suppress(fx.OutOfTime):
            return run(limit)
        limit *= 2
    return run(limit)

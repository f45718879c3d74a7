"""Fast inference and learning for factor graphs, Bayesian networks and Markov random fields."""

from . import _core, _lazy  # noqa: F401 (the extension loads now, so that a broken installation fails here)

_lazy.attach(globals())

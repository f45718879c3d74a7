"""Learning tables and structure from data."""

from .. import _lazy

_lazy.attach(globals())

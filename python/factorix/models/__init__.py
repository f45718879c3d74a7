"""Models as people think of them. Each is, or unrolls to, a `FactorGraph`."""

from .. import _lazy

_lazy.attach(globals())

"""Models and evidence in files: our own format, BIF, XMLBIF, Hugin, GeNIe, Netica, UAI and libDAI's formats."""

from .. import _lazy

_lazy.attach(globals())

"""Where the installed package keeps the C++ headers."""

import os

from . import _core


def get_include() -> str:
    """Return the folder to put on a C++ compiler's include path."""
    return os.path.join(os.path.dirname(_core.__file__), "include")

"""A picture, and its rendering by Graphviz."""

from __future__ import annotations

import shutil
import subprocess
import sys
from functools import cached_property
from importlib.util import find_spec

from ..errors import FactorixError, InvalidInput, MissingExtra, TooLarge
from ..paths import PathLike, name_of, suffix_of, write_bytes

MOST_LAID_OUT = 10_000
FORMATS = ("svg", "png", "pdf", "dot")

# pygraphviz's wheels carry Graphviz as a library. It runs in a process of its own so that Ctrl-C can stop a layout.
_WITH_PYGRAPHVIZ = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
graph.graph_attr.update(option[2:].split("=") for option in sys.argv[2:])
sys.stdout.buffer.write(graph.draw(format=sys.argv[1][2:], prog=graph.graph_attr["layout"]))
"""


def graphviz_command() -> list[str] | None:
    """Return the command that takes DOT on its input and `dot`'s options, if Graphviz is installed."""
    if find_spec("pygraphviz"):
        # Without the first entry of the path, a script in the working folder cannot stand in for a module.
        return [sys.executable, "-c", "import sys; sys.path = [p for p in sys.path if p]" + _WITH_PYGRAPHVIZ]
    program = shutil.which("dot")
    return [program] if program else None


class Picture:
    """A drawing of a model, from `draw`. It shows itself in a notebook.

    Attributes
    ----------
    dot : str
        The source in Graphviz's language, which needs no Graphviz.
    """

    def __init__(self, dot: str) -> None:
        self.dot = dot

    @cached_property
    def svg(self) -> str:
        """The picture as an SVG document."""
        return self._render("svg").decode()

    @cached_property
    def png(self) -> bytes:
        """The picture as a PNG image, scaled down if it would be over 6,000 pixels across."""
        return self._render("png", "-Gdpi=144", "-Gsize=41,41")

    def save(self, path: PathLike, *, format: str | None = None) -> None:
        """Write the picture in the format given, or else that of the suffix: SVG, PNG, PDF or DOT (also ``.gv``)."""
        name = name_of(path)
        write_bytes(name, self.to_bytes(format or suffix_of(name)))

    def to_bytes(self, format: str) -> bytes:
        """Return the content of a file in the format ``"svg"``, ``"png"``, ``"pdf"`` or ``"dot"``."""
        match format.lower():
            case "dot" | "gv":
                return self.dot.encode()
            case "svg":
                return self.svg.encode()
            case "png":
                return self.png
            case "pdf":
                return self._render("pdf")
        raise InvalidInput(f"a picture's format or suffix must be one of {', '.join(FORMATS)}, not {format!r}")

    def _render(self, format: str, *options: str) -> bytes:
        if (items := self.dot.count("\n")) > MOST_LAID_OUT:
            raise TooLarge(
                f"the picture has about {items:,} nodes and edges, and at most {MOST_LAID_OUT:,} are laid out; "
                "save it as DOT instead"
            )
        command = graphviz_command()
        if command is None:
            raise MissingExtra("drawing needs Graphviz: pip install 'factorix[draw]'; DOT can be saved without it")
        run = subprocess.run([*command, f"-T{format}", *options], input=self.dot.encode(), capture_output=True)
        if run.returncode or not run.stdout:
            raise FactorixError(f"Graphviz failed: {run.stderr.decode(errors='replace').strip()[-500:]}")
        return run.stdout

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Picture: see .svg, .png, .dot and .save(path)>"

"""A picture, and its rendering by Graphviz."""

from __future__ import annotations

import shutil
import subprocess
import sys
from functools import cached_property
from importlib.util import find_spec

from ..errors import FactorixError, InvalidInput, MissingExtra, TooLarge
from ..paths import PathLike, name_of, suffix_of, write_bytes
from ._page import Page, page_of
from ._scene import Scene

MOST_LAID_OUT = 10_000
_LARGEST_IN_NOTEBOOK = 1_000_000  # characters, which the notebook's file keeps each time that a model is shown
FORMATS = ("svg", "png", "pdf", "dot", "html")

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

    _scene: Scene | None = None

    def __init__(self, dot: str) -> None:
        self.dot = dot

    @cached_property
    def page(self) -> Page:
        """The model as an interactive page, which shows itself in a notebook. Its source is ``page.html``."""
        if self._scene is None or not self._scene.of_variables:
            raise InvalidInput("a page shows variables, not the cliques of a junction tree; choose another kind")
        return page_of(self._scene)

    @cached_property
    def svg(self) -> str:
        """The picture as an SVG document."""
        return self._render("svg").decode()

    @cached_property
    def png(self) -> bytes:
        """The picture as a PNG image, scaled down if it would be over 6,000 pixels across."""
        return self._render("png", "-Gdpi=144", *([] if self._scene and self._scene.size else ["-Gsize=41,41"]))

    def save(self, path: PathLike, *, format: str | None = None) -> None:
        """Write the picture in the format given, or else that of the suffix: SVG, PNG, PDF, DOT (or .gv) or HTML."""
        name = name_of(path)
        write_bytes(name, self.to_bytes(format or suffix_of(name)))

    def to_bytes(self, format: str) -> bytes:
        """Return the content of a file in the format ``"svg"``, ``"png"``, ``"pdf"``, ``"dot"`` or ``"html"``."""
        match format.lower():
            case "dot" | "gv":
                return self.dot.encode()
            case "html" | "htm":
                return self.page.html.encode()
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

    def _view(self) -> str:
        """Return a model's markup for a notebook: its page, and a still picture for viewers that run no scripts."""
        try:
            page = self.page if len(self.page.html) <= _LARGEST_IN_NOTEBOOK else None
        except FactorixError:  # too large, or impossible
            page = None
        if page and graphviz_command() is None:
            return page._repr_html_()
        still = f'<svg style="max-width:100%;height:auto"{self.svg.partition("<svg")[2]}'
        return f"{page._repr_html_()}<details><summary>Still picture</summary>{still}</details>" if page else still

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Picture: see .svg, .png, .dot, .page and .save(path)>"

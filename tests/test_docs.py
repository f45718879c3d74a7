"""Every Python block in the manual, and every docstring example, runs."""

import doctest
import importlib
import inspect
import pkgutil
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import factorix as fx
from factorix.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [m.name for m in pkgutil.walk_packages(fx.__path__, "factorix.") if not m.name.endswith("__main__")]


def blocks(page):
    """The Python blocks, and the lines of shell blocks that call the command line, in order."""
    for language, code in re.findall(
        r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    ):
        if language == "python":
            yield language, code
        elif language in ("sh", "bash"):
            lines = code.replace("\\\n", "").splitlines()
            yield from (("sh", line) for line in lines if line.startswith("factorix "))


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page))], ids=lambda page: page.name)
def test_a_pages_code_runs_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("factorix.cli.examples.INSTALLED", ROOT / "examples")
    CliRunner().invoke(main, ["examples"], catch_exceptions=False)
    names = {"__name__": "manual"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        else:
            words = shlex.split(code.partition(" > ")[0], comments=True)
            done = CliRunner().invoke(main, words[1:], catch_exceptions=False)
            assert done.exit_code == 0, f"{code}\n{done.stderr}"


def test_docstring_examples_give_what_they_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcomes = [doctest.testmod(importlib.import_module(name), extraglobs={"fx": fx, "np": np}) for name in MODULES]
    assert sum(outcome.attempted for outcome in outcomes) > 0
    assert not [name for name, outcome in zip(MODULES, outcomes) if outcome.failed]


def test_everything_public_has_a_docstring():
    public = [getattr(fx, name) for name in fx.__all__ if name != "__version__"]
    members = [m for cls in public if isinstance(cls, type) for name, m in vars(cls).items() if name[0] != "_"]
    # A slot cannot have a docstring, so its class's must describe it.
    slots = [m for m in members if inspect.ismemberdescriptor(m)]
    assert not [slot for slot in slots if slot.__name__ not in slot.__objclass__.__doc__]
    members = [m for m in members if not inspect.ismemberdescriptor(m)]
    assert not [each for each in public + members if each is not None and not each.__doc__]

"""The Python package is layers with no circle, and importing it loads little."""

import ast
import graphlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import factorix as fx

PACKAGE = Path(fx.__file__).parent
# A module or folder imports only from its own line and those above it.
LAYERS = [
    "_core _lazy errors arguments extras paths levels intervals cells labelled arcs numbered variables",
    "names annotation options progress frames markup embedding",
    "structured factor_table factor graph",
    "data distributed",
    "results batches clash engines slices inference gradients backprop comparison",
    "models generators",
    "decisions",
    "formats learning estimator classifiers converters",
    "analysis causes decoding",
    "pictures",
    "cli __main__",
]
LAYER = {name: k for k, line in enumerate(LAYERS) for name in line.split()}
MODULES = {path.relative_to(PACKAGE).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")}
MODULES = {parts: path for parts, path in MODULES.items() if parts[0] not in ("__init__", "examples")}


def module_at(parts):
    return next((found for found in (parts, (*parts, "__init__")) if found in MODULES or found == ("_core",)), None)


def imports(module):
    """The package's modules that one imports, inside functions and for types too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            named = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            assert "factorix" not in [name.partition(".")[0] for name in named], f"{module} imports by full name"
        elif isinstance(node, ast.ImportFrom):
            base = module[: -node.level] + tuple(node.module.split(".") if node.module else ())
            for alias in node.names:
                found = module_at((*base, alias.name)) or module_at(base)
                assert found, f"{module} imports {alias.name} from the top of the package"
                yield found


@pytest.fixture(scope="module")
def needs():
    return {module: set(imports(module)) for module in MODULES}


def test_no_module_imports_from_a_higher_layer(needs):
    assert {module[0] for module in MODULES} <= LAYER.keys()
    assert not [(a, b) for a, needed in needs.items() for b in needed if LAYER[b[0]] > LAYER[a[0]]]


def test_there_is_no_circle_among_modules_or_among_folders(needs):
    folders = {}
    for module, needed in needs.items():
        folders.setdefault(module[0], set()).update(other[0] for other in needed if other[0] != module[0])
    for graph in (needs, folders):
        assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(graph)


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, env=os.environ).stdout.split()


def test_importing_loads_only_numpy_and_the_extension():
    loaded = run(
        "import sys, numpy; before = set(sys.modules); import factorix\n"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - set(sys.stdlib_module_names))"
    )
    assert set(loaded) <= {b"factorix", b"numpy"}


def test_a_plain_question_loads_nothing_that_serves_tables_or_notebooks():
    loaded = run(
        "import sys, factorix as fx; a = fx.Var(0, 2); fx.infer(fx.FactorGraph([], [a]), {a: 1}).marginal(a)\n"
        "print(*[name.partition('.')[2] for name in sys.modules if name.startswith('factorix.')])"
    )
    assert b"inference" in loaded
    assert not set(loaded) & {b"batches", b"clash", b"data", b"paths"}


def test_every_name_can_be_imported_without_the_extras():
    absent = dict.fromkeys(["sklearn", "pandas", "pyarrow", "scipy", "matplotlib", "dask", "networkx", "xarray"])
    assert run(f"import sys; sys.modules.update({absent}); from factorix import *; print(infer.__name__)") == [b"infer"]


def test_a_missing_extra_is_one_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(fx.MissingExtra, match="pip install xarray") as caught:
        fx.infer(fx.BayesianNetwork({"A": [1.0]})).to_xarray()
    assert isinstance(caught.value, ImportError)
    assert isinstance(caught.value, fx.Unsupported)


def test_the_public_names_are_those_that_a_type_checker_sees():
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text(encoding="utf-8"))
    assert sorted(fx.__all__) == sorted(alias.asname for node in stub.body for alias in node.names)
    with pytest.raises(AttributeError, match="no attribute 'infre'"):
        _ = fx.infre

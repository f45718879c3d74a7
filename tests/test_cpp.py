"""The core without Python: its layers and public names, its own tests under the sanitizers, and embedding it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import factorix as fx
from public_names import public_names

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = ROOT / "cpp" / "include"
COMPILER = os.environ.get("CXX", "c++")
LAYERS = ["support", "model", "graph", "scores", "compat", "infer", "methods", "learn", "io"]


def run(*command, cwd=ROOT, **environment):
    command, environment = list(map(str, command)), os.environ | environment
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout


def read(path):
    return path.read_text(encoding="utf-8")


def build_project(folder, lines, *settings):
    """Build a user's CMake project, and return the folder of its programs."""
    folder.mkdir(parents=True, exist_ok=True)
    text = "\n".join(["cmake_minimum_required(VERSION 3.20)", "project(user CXX)", *lines])
    (folder / "CMakeLists.txt").write_text(text, encoding="utf-8")
    run("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *settings)
    run("cmake", "--build", folder / "build")
    return folder / "build"


def program(source, library):
    name = source.stem
    return f'add_executable({name} "{source.as_posix()}")\ntarget_link_libraries({name} factorix::{library})'


@pytest.mark.slow
@pytest.mark.parametrize(("sanitizers", "only"), [("address,undefined", ""), ("thread", "threads")])
def test_the_cpp_tests_pass_under_sanitizers_as_part_of_another_project(sanitizers, only, tmp_path):
    """They are not optimised, since compiling is most of their cost."""
    flags = f"-fsanitize={sanitizers} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -Werror"
    flags += " -DFACTORIX_BASELINE_ONLY" * bool(only)  # races do not depend on the width of a vector
    settings = ["-DFACTORIX_TESTS=ON", "-DCMAKE_BUILD_TYPE=None", f"-DCMAKE_CXX_FLAGS={flags}"]
    folder = ROOT / "build" / sanitizers.partition(",")[0]
    tests = (
        build_project(folder, [f'add_subdirectory("{ROOT.as_posix()}" fx)'], *settings) / "fx/cpp/tests/factorix_tests"
    )
    for isa in run(tests, "--instruction-sets").split():
        assert run(tests, only, cwd=tmp_path, FACTORIX_ISA=isa).endswith(" 0 failed\n")


def manuals_programs():
    """Each program of the embedding page, with what the page says that it prints."""
    return re.findall(r"```cpp\n(.*?)```(?:\s*```text\n(.*?)```)?", read(ROOT / "docs" / "embedding.md"), re.DOTALL)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The manual's programs and the example, built against the library that the installed package holds."""
    folder = tmp_path_factory.mktemp("installed")
    lines = ["find_package(factorix CONFIG REQUIRED)", program(ROOT / "cpp/examples/marginals.cpp", "compiled")]
    for k, (code, _) in enumerate(manuals_programs()):
        (folder / f"manual{k}.cpp").write_text(code, encoding="utf-8")
        lines.append(program(folder / f"manual{k}.cpp", "compiled"))
    (folder / "headers.cpp").write_text(
        "#include <cstdio>\n#include <factorix/model/factor_graph.hpp>\n"
        'int main() { std::printf("%d", factorix::FactorGraph{factorix::Factor{{{4, 3}}}}.states(0)); }\n'
    )
    lines.append(program(folder / "headers.cpp", "factorix"))
    found_in = run(sys.executable, "-m", "factorix", "--cmake-dir").strip()
    return build_project(folder, lines, f"-Dfactorix_DIR={found_in}")


@pytest.mark.slow
def test_the_manuals_programs_print_what_it_shows(installed, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for k, (_, shown) in enumerate(manuals_programs()):
        assert run(installed / f"manual{k}", cwd=tmp_path) == shown
    assert run(installed / "headers") == "3"


@pytest.mark.slow
@pytest.mark.parametrize("public", [False, True])
def test_the_example_prints_the_marginals_that_python_gives(installed, public, request):
    path = request.getfixturevalue("shared") / "data/libdai/alarm.fg" if public else ROOT / "examples/garden.bif"
    printed = [line.split() for line in run(installed / "marginals", path).splitlines()[1:]]
    expected = fx.infer(fx.load(path)).marginals()
    assert [line[0] for line in printed] == list(map(str, expected))
    for line, marginal in zip(printed, expected.values()):
        np.testing.assert_allclose(np.array(line[1:], dtype=float), marginal, atol=1e-11)


@pytest.mark.slow
def test_the_manuals_programs_need_only_the_headers(tmp_path):
    """They share one unit, to compile the core once. A second unit shows that no header defines a symbol twice."""
    programs = manuals_programs()
    text = "".join(code.replace("int main()", f"void manual{k}()") for k, (code, _) in enumerate(programs))
    calls = "".join(f"manual{k}();" for k in range(len(programs)))
    (tmp_path / "all.cpp").write_text(f"{text}int main() {{ {calls} }}\n", encoding="utf-8")
    (tmp_path / "other.cpp").write_text("#include <factorix/factorix.hpp>\n")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    run(COMPILER, "-std=c++17", "-pthread", "-I", fx.get_include(), "all.cpp", "other.cpp", "-o", "all", cwd=tmp_path)
    assert run(tmp_path / "all", cwd=tmp_path) == "".join(shown for _, shown in programs)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("clang++"), reason="libFuzzer comes with Clang")
def test_the_fuzzer_builds_and_finds_nothing_in_a_short_run(tmp_path):
    flags = ["-std=c++17", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", "-I", INCLUDE]
    run("clang++", *flags, ROOT / "cpp/fuzz/readers.cpp", "-o", tmp_path / "fuzz")
    (tmp_path / "corpus").mkdir()
    model = fx.load(ROOT / "examples/garden.bif")
    for letter, format in {"f": "fg", "u": "uai", "b": "bif", "n": "net", "g": "xdsl", "x": "xmlbif"}.items():
        (tmp_path / "corpus" / format).write_text(letter + fx.dumps(model, format), encoding="utf-8")
    run(tmp_path / "fuzz", "corpus", "-seed=1", "-runs=5000", cwd=tmp_path)


@pytest.mark.slow
def test_the_recipe_for_a_method_gives_one_that_runs(tmp_path):
    folder = tmp_path / "factorix/methods/icm"
    folder.mkdir(parents=True)
    headers = re.findall(r"```cpp\n(.*?)```", read(ROOT / "docs/contributing.md"), re.DOTALL)
    for name, code in zip(["options.hpp", "solver.hpp"], headers, strict=True):
        (folder / name).write_text(code, encoding="utf-8")
    (tmp_path / "icm.cpp").write_text("""
#include <cstdio>
#include <factorix/infer/catalogue.hpp>
#include <factorix/methods/icm/solver.hpp>
int main() {
    const factorix::Var a{0, 2}, b{1, 3};
    const factorix::FactorGraph graph{factorix::Factor{{a, b}, {1, 2, 3, 6, 5, 4}}};
    factorix::detail::Catalogue methods;
    factorix::detail::register_icm(methods);
    const factorix::Engine named(graph, methods, "icm[max_iter=5]");
    std::printf("%u %u", factorix::Icm{graph}.most_probable()[b], named.most_probable({{a, 0}})[b]);
}
""")
    run(COMPILER, "-std=c++17", "-pthread", "-I", INCLUDE, "-I", ".", "icm.cpp", "-o", "icm", cwd=tmp_path)
    assert run(tmp_path / "icm") == "1 2"


def test_includes_point_one_way_and_the_core_prints_nothing():
    for header in (INCLUDE / "factorix").glob("*/**/*.*"):
        text, layer = read(header), LAYERS.index(header.relative_to(INCLUDE).parts[1])
        assert set(re.findall(r"#include <factorix/(\w+)/", text)) <= set(LAYERS[: layer + 1]), header
        assert not re.search(r"<iostream>|#include <windows\.h>|\bf?printf\(|\bstd(out|err)\b", text), header


def test_every_method_is_in_the_registry_and_has_a_typed_engine():
    methods = sorted(path.parent.name for path in INCLUDE.glob("factorix/methods/*/solver.hpp"))
    assert sorted(re.findall(r"register_(\w+)\(", read(INCLUDE / "factorix/methods/registry.hpp"))) == methods
    assert re.findall(r"methods/(\w+)/options", read(INCLUDE / "factorix/methods/engines.hpp")) == methods


def test_only_the_listed_names_are_public():
    listed, found = set(re.sub("#.*", "", read(ROOT / "cpp" / "api.txt")).split()), public_names()
    assert {name: path for name, path in found.items() if name not in listed} == {}, "move to detail, or list them"
    assert listed <= set(found)

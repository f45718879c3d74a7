"""The core without Python: its own tests under the sanitizers, and each way of embedding it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import factorix as fx

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = ROOT / "cpp" / "include"
COMPILER = os.environ.get("CXX", "c++")
LAYERS = ["support", "model", "graph", "scores", "compat", "infer", "methods", "learn", "io"]


def run(*command, **environment):
    done = subprocess.run(list(map(str, command)), env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout


@pytest.mark.parametrize(("sanitizer", "only"), [("address", ""), ("thread", "threads")])
def test_the_cpp_tests_pass_under_a_sanitizer(sanitizer, only):
    build = ROOT / "build" / sanitizer
    run(
        "cmake",
        "-S",
        ROOT,
        "-B",
        build,
        "-G",
        "Ninja",
        "-DFACTORIX_TESTS=ON",
        f"-DCMAKE_CXX_FLAGS=-fsanitize={sanitizer}",
    )
    run("cmake", "--build", build, "--target", "factorix_tests", "--parallel", 2)
    for isa in fx.available_instruction_sets()[-1 if only else 0 :]:
        assert run(build / "cpp" / "tests" / "factorix_tests", only, FACTORIX_ISA=isa).endswith(" 0 failed\n")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example program, built with a bare -I on the installed headers."""
    program = tmp_path_factory.mktemp("example") / "marginals"
    source = ROOT / "cpp" / "examples" / "marginals.cpp"
    run(COMPILER, "-std=c++17", "-pthread", "-I", fx.get_include(), source, "-o", program)
    return program


@pytest.mark.parametrize("public", [False, True])
def test_a_program_with_only_the_headers_prints_marginals(example, public, request):
    path = request.getfixturevalue("shared") / "data/libdai/alarm.fg" if public else ROOT / "examples/garden.bif"
    printed = [line.split() for line in run(example, path).splitlines()[1:]]
    expected = fx.infer(fx.load(path)).marginals()
    assert [line[0] for line in printed] == list(map(str, expected))
    for line, marginal in zip(printed, expected.values()):
        np.testing.assert_allclose(np.array(line[1:], dtype=float), marginal, atol=1e-11)


@pytest.mark.parametrize("how", ["find_package(factorix CONFIG REQUIRED)", f'add_subdirectory("{ROOT.as_posix()}" fx)'])
def test_a_cmake_project_can_use_the_core(how, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(user CXX)\n{how}\n"
        "add_executable(user user.cpp)\ntarget_link_libraries(user factorix::factorix)\n"
    )
    (tmp_path / "user.cpp").write_text(
        "#include <factorix/model/factor_graph.hpp>\n"
        'int main() { std::printf("%d", factorix::FactorGraph{factorix::Factor{{{4, 3}}}}.states(0)); }\n'
    )
    found_in = run(sys.executable, "-m", "factorix", "--cmake-dir").strip()
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja", f"-Dfactorix_DIR={found_in}")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build" / "user") == "3"


def test_the_manuals_program_compiles_and_runs(tmp_path):
    code = re.search(r"```cpp\n(.*?)```", (ROOT / "docs" / "embedding.md").read_text(), re.DOTALL)[1]
    (tmp_path / "manual.cpp").write_text(code)
    run(COMPILER, "-std=c++17", "-pthread", "-I", INCLUDE, tmp_path / "manual.cpp", "-o", tmp_path / "manual")
    assert subprocess.run([tmp_path / "manual"], cwd=ROOT).returncode == 0


def test_includes_point_one_way_and_the_core_prints_nothing():
    for header in (INCLUDE / "factorix").glob("*/**/*.*"):
        text, layer = header.read_text(), LAYERS.index(header.relative_to(INCLUDE).parts[1])
        assert set(re.findall(r"#include <factorix/(\w+)/", text)) <= set(LAYERS[: layer + 1]), header
        assert not re.search(r"<iostream>|\bf?printf\(|\bstd(out|err)\b", text), header


def test_every_method_is_in_the_registry():
    registered = re.findall(r"detail::register_(\w+)\(", (INCLUDE / "factorix/methods/registry.hpp").read_text())
    assert sorted(registered) == sorted(path.parent.name for path in INCLUDE.glob("factorix/methods/*/solver.hpp"))

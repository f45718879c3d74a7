"""Check all code: ruff, mypy, the stubs, clang-format, clang-tidy, and that each header compiles alone."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pybind11

ROOT = Path(__file__).resolve().parents[1]
FLAGS = ["-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/cpp/include"]


def sources(folder: str, *suffixes: str) -> list[Path]:
    return sorted(path for path in (ROOT / folder).rglob("*") if path.suffix in suffixes)


def including(unit: Path, paths: list[Path]) -> Path:
    unit.write_text("".join(f'#include "{path}"  // NOLINT\n' for path in paths))
    return unit


def tidy(scratch: Path) -> list[list]:
    """Parsing the headers is most of the cost, so sources share units, and only one unit sees the .ipp files."""
    (scratch / "parts.hpp").write_text('#define FACTORIX_PARTS\n#define FACTORIX_VERSION ""\n')
    system = [f"-isystem{folder}" for folder in (pybind11.get_include(), sysconfig.get_path("include"), scratch)]
    flags = [*FLAGS, *system, f"-I{ROOT}/cpp/tests"]
    flags.append("-Wno-deprecated-declarations")  # a new clang finds some inside an older libstdc++
    core = sources("cpp/include", ".hpp") + sources("cpp/tests", ".cpp")
    rest = sources("cpp/bindings", ".cpp") + sources("cpp/fuzz", ".cpp")
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy"]
    commands = [[*command, including(scratch / "core.cpp", core), "--", *flags]]
    units = [including(scratch / "rest.cpp", rest), *sources("cpp/examples", ".cpp")]
    return commands + [[*command, unit, "--", *flags, "-DFACTORIX_COMPILED"] for unit in units]


def headers_alone(scratch: Path) -> list[list]:
    """Each header must include those of ours that it needs. The standard library's are parsed once, for all."""
    headers = sources("cpp/include", ".hpp", ".ipp")
    texts = "".join(path.read_text(encoding="utf-8") for path in headers)
    standard = scratch / "standard.hpp"
    standard.write_text("".join(sorted(set(re.findall(r"#include <\w+>\n", texts)))))
    clang = ["clang++", *FLAGS, "-DFACTORIX_COMPILED"]
    subprocess.run([*clang, "-fpch-instantiate-templates", standard, "-o", f"{standard}.pch"], check=True)
    units = [including(scratch / f"alone_{k}.cpp", [header]) for k, header in enumerate(headers)]
    commands = [["g++", *FLAGS, "-fsyntax-only", including(scratch / "all.cpp", headers)]]
    return commands + [[*clang, "-include-pch", f"{standard}.pch", "-fsyntax-only", unit] for unit in units]


def python_checks(_: Path) -> list[list]:
    return [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], [sys.executable, "tools/stubs.py", "--check"]]


def cpp_format(_: Path) -> list[list]:
    return [["clang-format", "--dry-run", "-Werror", *sources("cpp", ".hpp", ".ipp", ".inl", ".cpp")]]


CHECKS = {"tidy": tidy, "python": python_checks, "format": cpp_format, "headers": headers_alone}


def passes(command: list) -> bool:
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        print(f"{command[0]} failed:\n{done.stdout}", flush=True)
    return done.returncode == 0


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        commands = [command for name in sys.argv[1:] or CHECKS for command in CHECKS[name](Path(scratch))]
        failures = list(pool.map(passes, commands)).count(False)
    print(f"lint: {failures} of {len(commands)} checks found faults")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())

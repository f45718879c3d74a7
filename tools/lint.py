"""Check all code: ruff, mypy, the stubs, clang-format, clang-tidy, and that each header compiles alone."""

import os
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
    """Parsing the headers is most of the cost, so the sources that can share a translation unit do."""
    system = [f"-isystem{pybind11.get_include()}", f"-isystem{sysconfig.get_path('include')}"]
    flags = [*FLAGS, *system, f"-I{ROOT}/cpp/tests", "-DFACTORIX_PARTS=", '-DFACTORIX_VERSION=""']
    flags.append("-Wno-deprecated-declarations")  # a new clang finds some inside an older libstdc++
    core = sources("cpp/include", ".hpp") + [p for p in sources("cpp/tests", ".cpp") if p.stem.endswith("_test")]
    bindings = sources("cpp/bindings", ".cpp")
    units = [including(scratch / "core.cpp", core), including(scratch / "bindings.cpp", bindings)]
    units += [path for path in sources("cpp", ".cpp") if path not in core + bindings]
    return [["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", unit, "--", *flags] for unit in units]


def headers_alone(scratch: Path) -> list[list]:
    headers = sources("cpp/include", ".hpp")
    units = [including(scratch / f"alone_{k}.cpp", [header]) for k, header in enumerate(headers)]
    return [[compiler, *FLAGS, "-fsyntax-only", unit] for compiler in ("g++", "clang++") for unit in units]


def python_checks(_: Path) -> list[list]:
    return [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], [sys.executable, "tools/stubs.py", "--check"]]


def cpp_format(_: Path) -> list[list]:
    return [["clang-format", "--dry-run", "-Werror", *sources("cpp", ".hpp", ".inl", ".cpp")]]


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

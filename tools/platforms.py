"""Build and test for other systems from Debian on x86-64: ARM under qemu, Windows under Wine, and macOS by compiling.

    python tools/platforms.py compile          every header for each system, and the error for MSVC
    python tools/platforms.py cpp [NAME]...    the C++ tests, built as for a release; on ARM, NEON in the kernels
    python tools/platforms.py range [NAME]...  only the tests of numerical range, which is quicker
    python tools/platforms.py python [NAME]... the extension, in a Python from conda-forge (it needs micromamba)

It needs `pip install cmake ninja pybind11 ziglang`, and these Debian packages: clang lld libc++-dev libc++abi-dev
g++-aarch64-linux-gnu qemu-user g++-mingw-w64-x86-64-posix wine wine64. Its files go to build/platforms.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "platforms"
FLAGS = f"-std=c++17 -Wall -Wextra -I{ROOT}/cpp/include".split()
BUILD_TYPE = os.environ.get("CMAKE_BUILD_TYPE", "Release")  # "None" builds unoptimised, in a third of the time
QEMU = "qemu-aarch64 -L /usr/aarch64-linux-gnu"
MINGW = "x86_64-w64-mingw32-g++-posix"
ZIG = f"{sys.executable} -m ziglang c++ -Wno-nullability-completeness -target"
# Without this, zig's libc++ does not say which functions an older macOS lacks.
APPLE = "-U_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS -D_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=1"
HOT_KERNELS = ["contract_rows", "circuit_steps", "update_packs", "dual_sweep", "redraw_sites", "chain_kernels"]
PYTHON_TESTS = ["portability", "reliability", "engines", "enumeration"]


@dataclass(frozen=True)
class Platform:
    compiler: str
    emulator: str = ""
    system: str = "Linux"
    conda: str = "linux-64"
    python: str = "python=3.11"
    wheel_tag: str = "manylinux2014_x86_64"

    @property
    def link_flags(self) -> list[str]:
        linker = ["-fuse-ld=lld"] if self.compiler.startswith("clang") else []
        static = ["-static", "-Wl,--allow-multiple-definition"]  # Clang inlines a function that libstdc++.a holds too
        return ["-pthread", *linker, *(static if self.system == "Windows" else [])]


def mingw_clang() -> str:
    """Clang does not find Debian's libstdc++ for Windows by itself."""
    folder = next(Path("/usr/lib/gcc/x86_64-w64-mingw32").glob("*-posix"), "")
    includes = f"-isystem {folder}/include/c++ -isystem {folder}/include/c++/x86_64-w64-mingw32"
    return f"clang++ --target=x86_64-w64-mingw32 -femulated-tls -Qunused-arguments -nostdinc++ {includes} -L{folder}"


ARM = {"emulator": QEMU, "conda": "linux-aarch64", "wheel_tag": "manylinux2014_aarch64"}
WINDOWS = {"emulator": "wine", "system": "Windows", "conda": "win-64", "wheel_tag": "win_amd64"}
PLATFORMS = {
    "arm": Platform("aarch64-linux-gnu-g++", **ARM),
    "arm-clang": Platform("clang++ --target=aarch64-linux-gnu", **ARM),
    "windows": Platform(mingw_clang(), **WINDOWS),
    "windows-gcc": Platform(MINGW, **WINDOWS),
    "libc++": Platform("clang++ -stdlib=libc++", python="python-freethreading=3.14", wheel_tag="manylinux_2_28_x86_64"),
}


def run(*command: object, show: bool = False, **environment: str) -> str:
    environment = os.environ | {"WINEPREFIX": str(WORK / "wine"), "WINEDEBUG": "-all"} | environment
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(list(map(str, command)), cwd=ROOT, env=environment, errors="replace", **pipes)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))}\n{done.stdout[-20000:]}")
    if show:
        print(done.stdout.strip().splitlines()[-1], flush=True)
    return done.stdout


def source(name: str, text: str) -> Path:
    (WORK / name).write_text(text, encoding="utf-8")
    return WORK / name


def compile_everywhere() -> None:
    headers = "".join(f'#include "{path}"\n' for path in sorted((ROOT / "cpp/include").rglob("*.hpp")))
    everything = "#include <factorix/factorix.hpp>\n" + headers
    # Microsoft's <windows.h> has three macros that MinGW's lacks. factorix.hpp must leave min and max as they were.
    windows = "#include <windows.h>\n#define small char\n#define min(a, b) a\n#define max(a, b) b\n"
    windows += "#include <factorix/factorix.hpp>\nstatic_assert(max(1, 2) == 2);\n#undef min\n#undef max\n" + headers
    units = {
        "macOS 13.3 on Apple silicon": (f"{ZIG} aarch64-macos.13.3 {APPLE}", everything),
        "macOS 13.3 on Intel": (f"{ZIG} x86_64-macos.13.3 {APPLE}", everything),
        "Windows with Clang, after <windows.h>": (f"{ZIG} x86_64-windows-gnu", windows),
        "Windows with GCC, before <windows.h>": (MINGW, everything + "#include <windows.h>\n"),
        "Linux on ARM": (PLATFORMS["arm"].compiler, everything),
    }

    def check(name: str) -> None:
        compiler, text = units[name]
        unit = source(re.sub(r"\W+", "_", name) + ".cpp", text)
        run(*compiler.split(), *FLAGS, "-Werror", "-Wno-deprecated-declarations", "-c", unit, "-o", f"{unit}.o")
        print(f"{name}: every header compiles", flush=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(check, units))
    as_msvc = [MINGW, *FLAGS, "-D_MSC_VER=1940", "-E", "-Wfatal-errors", ROOT / "cpp/include/factorix/factorix.hpp"]
    if "clang-cl" not in subprocess.run(as_msvc, capture_output=True, text=True).stderr:
        sys.exit("MSVC is not told to use clang-cl")


def check_neon(library: Path) -> None:
    """Each hot kernel must multiply, add or compare whole vectors of two doubles or four floats."""
    assembly = run("aarch64-linux-gnu-objdump", "-d", library)
    functions = [text.partition("\n")[::2] for text in assembly.split("\n\n")]
    for kernel in HOT_KERNELS:
        bodies = "".join(body for name, body in functions if kernel in name)
        count = len(re.findall(r"\bf(?:mul|mla|add|div|cmgt)\tv\d+\.(?:2d|4s)", bodies))
        print(f"{kernel}: {count} NEON instructions")
        if count == 0:
            sys.exit(f"{kernel} does not use NEON")


def build(name: str, target: str) -> Path:
    platform, folder = PLATFORMS[name], WORK / name
    compiler, *flags = platform.compiler.split()
    settings = {
        "CMAKE_SYSTEM_NAME": platform.system,
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_CXX_FLAGS": " ".join(flags),
        "CMAKE_EXE_LINKER_FLAGS": " ".join(platform.link_flags),
        "CMAKE_BUILD_TYPE": BUILD_TYPE,
        "FACTORIX_TESTS": "ON",
        "FACTORIX_UNITY": "ON",
    }
    run("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *(f"-D{key}={value}" for key, value in settings.items()))
    run("cmake", "--build", folder, "--target", target)
    return folder


def run_tests(name: str, program: Path) -> None:
    platform = PLATFORMS[name]
    program = program.with_suffix(".exe" if platform.system == "Windows" else "")
    for isa in run(*platform.emulator.split(), program, "--instruction-sets").split():
        print(f"{name}, {isa}: ", end="")
        run(*platform.emulator.split(), program, show=True, FACTORIX_ISA=isa)


def test_cpp(name: str) -> None:
    folder = build(name, "factorix_tests")
    run_tests(name, folder / "cpp/tests/factorix_tests")
    if name.startswith("arm") and BUILD_TYPE == "Release":
        check_neon(folder / "cpp/src/libfactorix.a")


def test_range(name: str) -> None:
    platform, tests = PLATFORMS[name], ROOT / "cpp/tests"
    unit = source(f"range-{name}.cpp", f'#include "{tests}/underflow_test.cpp"\n#include "{tests}/main.cpp"\n')
    program = WORK / f"range-{name}{'.exe' if platform.system == 'Windows' else ''}"
    flags = [*FLAGS, f"-I{tests}", "-O2", "-fno-math-errno"]
    run(*platform.compiler.split(), *flags, unit, "-o", program, *platform.link_flags)
    run_tests(name, program)


def build_extension(name: str) -> tuple[Path, Path]:
    """Return the folders of a Python and of its packages, Factorix among them.

    It links the bindings by hand, since CMake's search for Python would have to run the foreign interpreter.
    """
    import pybind11

    platform, windows = PLATFORMS[name], PLATFORMS[name].system == "Windows"
    folder = build(name, "factorix_compiled")
    prefix, site = folder / "python", folder / "site"
    version = platform.python.split("=")[1]
    if not prefix.exists():
        create = f"micromamba create -y -q -c conda-forge --platform {platform.conda} {platform.python} -p"
        run(*create.split(), prefix, CONDA_OVERRIDE_GLIBC="2.36")
    if not site.exists():
        free = "freethreading" in platform.python
        wheels = f"--platform {platform.wheel_tag} --python-version {version} --only-binary :all:".split()
        wheels += ["--abi", "cp" + version.replace(".", "") + "t" * free]
        # Wine 8 lacks a function of the C library that numpy 2 calls.
        packages = ["numpy<2", "pandas<3", "colorama"] if windows else ["numpy", "pandas"]
        packages += ["click", "rich", "xarray", "pytest", "hypothesis"]
        run(sys.executable, "-m", "pip", "install", "--target", site, *wheels, *packages)
    shutil.rmtree(site / "factorix", ignore_errors=True)
    shutil.copytree(ROOT / "python/factorix", site / "factorix", ignore=shutil.ignore_patterns("*.so", "__pycache__"))

    first = ["module", "factor", "model", "infer"]
    parts = first + sorted({path.stem for path in (ROOT / "cpp/bindings").glob("*.cpp")} - set(first))
    calls = " ".join(f"PART({part})" for part in parts[1:])
    source(f"{name}/parts.hpp", f'#define FACTORIX_PARTS {calls}\n#define FACTORIX_VERSION "0"\n')
    unit = source(f"{name}/bindings.cpp", "".join(f'#include "{ROOT}/cpp/bindings/{part}.cpp"\n' for part in parts))
    includes = [folder, pybind11.get_include(), next((prefix / "include").rglob("Python.h")).parent]
    flags = ["-DFACTORIX_COMPILED", "-shared", "-fvisibility=hidden", *(f"-isystem{path}" for path in includes)]
    flags += ["-DMS_WIN64", prefix / f"python{version.replace('.', '')}.dll"] if windows else ["-fPIC"]
    module = site / "factorix" / ("_core.pyd" if windows else "_core.so")
    library = folder / "cpp/src/libfactorix.a"
    run(*platform.compiler.split(), *FLAGS, unit, library, *flags, *platform.link_flags, "-o", module)
    return prefix, site


def test_python(name: str) -> None:
    platform, windows = PLATFORMS[name], PLATFORMS[name].system == "Windows"
    prefix, site = build_extension(name)
    version = platform.python.split("=")[1]
    python = [*platform.emulator.split(), prefix / ("python.exe" if windows else f"bin/python{version}")]
    tests = [f"tests/test_{each}.py" for each in PYTHON_TESTS]
    print(f"{name}, {platform.python}: ", end="")
    emulator = {"FACTORIX_EMULATOR": platform.emulator * (not windows)}
    run(*python, "-m", "pytest", "-m", "not slow", *tests, show=True, PYTHONPATH=str(site), **emulator)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["compile", "cpp", "range", "python"])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(PLATFORMS)}; by default arm and windows")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(PLATFORMS):
        parser.error(f"there is no platform {', '.join(unknown)}")
    WORK.mkdir(parents=True, exist_ok=True)
    if arguments.job == "compile":
        return compile_everywhere()
    for name in arguments.names or ["arm", "windows"]:
        {"cpp": test_cpp, "range": test_range, "python": test_python}[arguments.job](name)


if __name__ == "__main__":
    main()

"""Rewrite python/factorix/_core.pyi from the built extension, or with --check see that it is up to date."""

import subprocess
import sys
import tempfile
from pathlib import Path

STUB = Path(__file__).resolve().parents[1] / "python" / "factorix" / "_core.pyi"


def generated() -> str:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "pybind11_stubgen", "factorix._core", "-o", folder], check=True)
        return (Path(folder) / "factorix" / "_core.pyi").read_text()


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        STUB.write_text(generated())
    elif STUB.read_text() != generated():
        sys.exit("_core.pyi does not match the extension: run python tools/stubs.py")

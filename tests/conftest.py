import gc
import os
import signal
import zlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=60, deadline=None, derandomize=False, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# A run that a shell put in the background ignores Ctrl-C, and the tests of it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parents[1]


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """Share the whole suite among the processors, unless -n says otherwise.

    Each file stays in one process, so that its fixtures are made once and the C++ builds run one at a time.
    """
    is_whole = config.args_source is pytest.Config.ArgsSource.TESTPATHS and not config.option.keyword
    if is_whole and getattr(config.option, "numprocesses", 0) is None and not hasattr(config, "workerinput"):
        config.option.numprocesses, config.option.maxprocesses = "auto", 4  # each takes about a gigabyte
    if getattr(config.option, "numprocesses", None):
        config.option.dist = "loadfile"


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the libraries that the tests have imported


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Seed Hypothesis from the source, so that a run can be repeated, yet each change meets new examples."""
    if config.option.hypothesis_seed is None:
        paths = sorted([*(ROOT / "python").rglob("*.py"), *(ROOT / "cpp" / "include").rglob("*.*")])
        config.option.hypothesis_seed = str(zlib.crc32(b"".join(path.read_bytes() for path in paths)))


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    if exitstatus == pytest.ExitCode.TESTS_FAILED:
        terminalreporter.line(
            f"To try the same examples after an edit: --hypothesis-seed={config.option.hypothesis_seed}"
        )


@pytest.fixture(scope="session")
def shared():
    """The folder of public models and reference answers, which is kept outside the project."""
    folder = Path(os.environ.get("FACTORIX_DATA", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        (pytest.fail if "FACTORIX_DATA" in os.environ else pytest.skip)(f"no public data in {folder}")
    return folder

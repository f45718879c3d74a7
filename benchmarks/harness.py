"""What every suite shares. A suite is a module in suites/ with ``run(quick: bool) -> list[Table]``."""

import importlib.util
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

SHARED = Path(os.environ.get("FACTORIX_DATA", Path(__file__).resolve().parents[2] / "shared"))


@dataclass
class Table:
    """One table of a file in results/."""

    title: str
    method: str  # a few sentences on what was measured, and how
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)
    peer: str = ""
    ratios: list[float] = field(default_factory=list)  # the peer's time over ours, for the summary and the plot

    def add(self, *cells: object) -> None:
        self.rows.append([str(cell) for cell in cells])
        print(" ", *self.rows[-1], sep="  ", flush=True)

    def compare(self, case: str, ours: float, theirs: float) -> None:
        """Add a row to a table from `comparison`. Check that the answers agree first."""
        self.ratios.append(theirs / ours)
        self.add(case, duration(ours), duration(theirs), f"{figure(theirs / ours)}x")


def comparison(title: str, peer: str, method: str) -> Table:
    """Return a table of our times beside a peer's; `peer` includes its version."""
    print(title, flush=True)
    return Table(title, method, ["Case", "Factorix", peer, "Ratio"], peer=peer)


def figure(value: float) -> str:
    """Three significant digits, with no exponent for large numbers."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{figure(seconds * scale)} {unit}"


def best_time(work: Callable[[], object], budget: float = 0.2, least: int = 3) -> float:
    """Return the shortest of at least `least` runs, going on for `budget` seconds. A slow job runs once."""
    best, runs, start = math.inf, 0, time.perf_counter()
    while (spent := time.perf_counter() - start) < budget or (runs < least and spent < 10 * budget):
        before = time.perf_counter()
        work()
        best, runs = min(best, time.perf_counter() - before), runs + 1
    return best


def workloads() -> ModuleType:
    """Return the module that defines the public pairwise workloads and the yardstick."""
    spec = importlib.util.spec_from_file_location("workloads", SHARED / "workloads.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

"""Run the benchmarks beside the peers, and rewrite their tables in results/ and the summary in docs/performance.md."""

import argparse
import datetime
import importlib
import os
import platform
import re
import statistics
import subprocess
import sys
from pathlib import Path

import factorix as fx
from harness import Table, figure

HERE = Path(__file__).resolve().parent
RESULTS = HERE / "results"
PAGE = HERE.parent / "docs" / "performance.md"
SUITES = sorted(path.stem for path in (HERE / "suites").glob("[!_]*.py"))


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores, {fx.instruction_set()}; "
        f"Python {platform.python_version()}; Factorix {fx.__version__}; {datetime.date.today()}"
    )


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def section(suite: str, tables: list[Table]) -> str:
    parts = [f"# {suite.replace('_', ' ').capitalize()}", f"`python benchmarks/run.py {suite}` on {machine()}."]
    for table in tables:
        parts += [f"## {table.title}", table.method, markdown(table.header, table.rows)]
    return "\n\n".join(parts) + "\n"


def with_part(page: str, name: str, text: str) -> str:
    """Return the page with the part between a pair of markers replaced, or added at the end."""
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = page.partition(start)
    return before.rstrip() + f"\n\n{start}\n{text}\n{end}" + (rest.partition(end)[2] or "\n")


def comparisons() -> list[tuple[str, str, list[float]]]:
    """Return the title, peer and ratios of each comparison in the results, which are the only record of them."""
    found = []
    pages = [path.read_text(encoding="utf-8") for path in sorted(RESULTS.glob("*.md"))]
    for part in (part for page in pages for part in page.split("\n## ")[1:]):
        if peer := re.search(r"^\| Case \| Factorix \| ([^|]*) \| Ratio \|", part, re.MULTILINE):
            ratios = re.findall(r"^(?:\|[^|\n]*){3}\| ([\d.,]+)x \|", part, re.MULTILINE)
            found.append((part.partition("\n")[0], peer[1], [float(ratio.replace(",", "")) for ratio in ratios]))
    return [each for each in found if each[2]]


def plot(compared: list[tuple[str, str, list[float]]]) -> None:
    from matplotlib.figure import Figure

    picture = Figure(figsize=(10, 0.42 * len(compared) + 1), layout="constrained")
    axes = picture.subplots()
    for row, (_, _, ratios) in enumerate(compared):
        axes.scatter(ratios, [row] * len(ratios), s=14, color="#9db8d2", linewidths=0)
        axes.scatter(statistics.geometric_mean(ratios), row, s=90, marker="|", color="#14406b")
    axes.axvline(1, color="#b33", linewidth=0.8)
    axes.set_yticks(range(len(compared)), [f"{title}\n{peer}" for title, peer, _ in compared], fontsize=8)
    axes.set(xscale="log", xlabel="times faster than the peer (a dot a case; the bar is the geometric mean)")
    axes.xaxis.set_major_formatter("{x:,g}x")
    axes.invert_yaxis()
    axes.grid(axis="x", linewidth=0.3)
    picture.savefig(PAGE.with_suffix(".png"), dpi=100, metadata={"Software": None})


def publish(suite: str, tables: list[Table]) -> None:
    (RESULTS / f"{suite}.md").write_text(section(suite, tables), encoding="utf-8")
    compared = comparisons()
    rows = [
        [title, peer, str(len(ratios)), f"{figure(statistics.geometric_mean(ratios))}x", f"{figure(min(ratios))}x"]
        for title, peer, ratios in compared
    ]
    summary = markdown(["Job", "Peer", "Cases", "Geometric mean", "Worst"], rows)
    PAGE.write_text(with_part(PAGE.read_text(encoding="utf-8"), "summary", summary), encoding="utf-8")
    if compared:
        plot(compared)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--quick", action="store_true", help="run a few small cases, and only print them")
    arguments = parser.parse_args()
    if len(arguments.suites) != 1:  # a process for each, so that no peer's threads or memory linger
        for suite in arguments.suites or SUITES:
            subprocess.run([sys.executable, __file__, suite, *["--quick"] * arguments.quick], check=True)
        return
    tables = importlib.import_module(f"suites.{arguments.suites[0]}").run(arguments.quick)
    for table in tables:
        if table.ratios:
            mean = statistics.geometric_mean(table.ratios)
            print(f"{table.title}: geometric mean {figure(mean)}x, worst {figure(min(table.ratios))}x")
    if not arguments.quick:
        publish(arguments.suites[0], tables)


if __name__ == "__main__":
    main()

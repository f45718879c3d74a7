"""Time a click on the offline page in headless Chromium: python benchmarks/page_clicks.py MODEL...

A click counts until the bars and the layout are up to date, with a target chosen for the ranking of tests.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import factorix as fx

CLICKS = """labels => labels.map(label => {
    const meter = [...document.querySelectorAll("[role=meter]")].find(each => each.ariaLabel === label);
    const start = performance.now();
    meter.click();
    document.body.getBoundingClientRect();
    return performance.now() - start;
})"""


def busy(session):
    """The processor time of the page's thread so far, in milliseconds, which other programs do not add to."""
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(1000 * metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


if __name__ == "__main__":
    with sync_playwright() as driver, tempfile.TemporaryDirectory() as folder:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        session = tab.context.new_cdp_session(tab)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        for path in map(Path, sys.argv[1:]):
            model, page = fx.load(path), Path(folder, f"{path.name}.html")
            fx.draw(model, page)
            tab.goto(page.as_uri())
            tab.select_option("#target", index=1)
            case = [f"{name} = {state}" for name, state in fx.sample(model, 1, seed=0).iloc[0].items()]
            before = busy(session)
            times = tab.evaluate(CLICKS, case[-20:])
            print(
                f"{path.name}: {page.stat().st_size / 1000:,.0f} kB; median {statistics.median(times):.1f} ms, "
                f"worst {max(times):.1f} ms; mean processor time {(busy(session) - before) / len(times):.1f} ms"
            )

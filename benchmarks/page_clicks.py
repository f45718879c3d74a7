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

if __name__ == "__main__":
    with sync_playwright() as driver, tempfile.TemporaryDirectory() as folder:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        for path in map(Path, sys.argv[1:]):
            model, page = fx.load(path), Path(folder, f"{path.name}.html")
            fx.draw(model, page)
            tab.goto(page.as_uri())
            tab.select_option("#target", index=1)
            case = [f"{name} = {state}" for name, state in fx.sample(model, 1, seed=0).iloc[0].items()]
            times = tab.evaluate(CLICKS, case[-20:])
            size = page.stat().st_size / 1000
            print(f"{path.name}: {size:,.0f} kB, median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms")

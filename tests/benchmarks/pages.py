"""How fast the editor steps through a 49 x 496 x 1024 volume, and a cohort of 10,000 opens, in chromium."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from browsing import chromium, new_tab, shown
from octframe import segment_cohort
from octframe.report.cohort_page import write_cohort_page
from octframe.synthetic import generate_eye, write_vol
from reviewing import serving, settled, table

SCANS = 10_000
STEP = """async (bscan) => {
    const start = performance.now();
    await editor.viewer.show({ bscan });
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def stepping(browser, out):
    with serving(out) as server:
        page, _ = new_tab(browser, server.link)
        page.goto(server.link)
        settled(page)
        shown(page)
        times = [page.evaluate(STEP, bscan) for bscan in range(49)]
    print(f"a step in the editor: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms")


def opening(browser, out):
    [row], random = table(out / "summary.csv"), np.random.default_rng(0)
    rows = [
        (row | {"id": f"scan{k}", "central_retina_um": f"{random.normal(280, 30):.1f}"}).values()
        for k in range(SCANS)
    ]
    for name, count in (("one", 1), ("all", SCANS)):
        write_cohort_page(out / f"{name}.html", list(row), map(list, rows[:count]))
        (page, _), start = new_tab(browser, "file:"), time.perf_counter()
        page.goto((out / f"{name}.html").as_uri())
        page.wait_for_selector("td.id")
        print(f"the page of a cohort of {count}: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        scan, out = Path(scratch, "volume.vol"), Path(scratch, "out")
        write_vol(scan, generate_eye(0, bscans=49, ascans=1024, lesions="amd").scan)
        segment_cohort(scan, out)
        with chromium() as browser:
            stepping(browser, out)
            opening(browser, out)

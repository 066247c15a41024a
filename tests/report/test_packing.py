from importlib.resources import files

import numpy as np

from octframe.report.packing import packed, runs


def test_the_browser_unpacks_what_was_packed(page):
    page.add_script_tag(content=(files("octframe.report") / "templates/viewer/unpacking.js").read_text())
    random = np.random.default_rng(0)
    for spread, error in ((1, 1 / 64), (200, 1 / 64), (1e5, 8)):
        values = np.where(random.random(500) < 0.2, np.nan, random.normal(0, spread, 500)).astype(np.float32)
        found = page.evaluate("async packed => [...await unpack(packed)]", packed(values, 1 / 32))
        np.testing.assert_allclose(found, values, atol=error * 1.01, rtol=0)
    for share in (0, 0.3, 1):
        mask = random.random((7, 9)) < share
        assert (
            page.evaluate("runs => [...fillRuns(new Uint8Array(63), runs, 1)]", runs(mask))
            == mask.ravel().tolist()
        )
        lengths = [*runs(mask), mask.size - sum(runs(mask))]
        assert np.array_equal(np.repeat(np.arange(len(lengths)) % 2, lengths), mask.ravel())

"""The main job on a generated eye."""

from pathlib import Path

import numpy as np

from octframe.api.stages import Progress
from octframe.runs.cohort.arrays import read_boundaries
from octframe.runs.cohort.run import Cohort, segment_cohort
from octframe.runs.cohort.tables import TABLES
from octframe.runs.output import output_folder
from octframe.synthetic import generate_eye, write_vol

AXIAL_UM = 3.87


def run_demo(out: Path, progress: Progress) -> tuple[Cohort, dict[str, float]]:
    """Write `out/demo.vol` and segment it. Gives each boundary's mean error in micrometres too."""
    path = out / "demo.vol"
    with output_folder(out, "segment", TABLES):
        pass  # it refuses a folder with the user's tables, before anything is written
    with output_folder(out, "demo", [path.name]) as output, output.replacing() as staged:
        progress("generating an eye", 0, 1)
        eye = generate_eye(0, bscans=25, axial_um=AXIAL_UM)
        write_vol(staged / path.name, eye.scan)
    progress("generating an eye", 1, 1)
    cohort = segment_cohort(path, out, "retina", "choroid", progress=progress)
    if cohort.with_status("failed"):
        return cohort, {}
    found = read_boundaries(out / cohort.scans[0].id)
    return cohort, {name: float(np.nanmean(abs(found[name] - eye.truth[name]))) * AXIAL_UM for name in found}

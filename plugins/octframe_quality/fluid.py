"""Whether the regions account for the space under the photoreceptors."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import attrs
import numpy as np

from octframe import Measurement, Reason, Segmented, long_runs, parameter
from octframe_quality.stretches import doubt
from octframe_quality.survey import survey_of

_LIFTING = ("SRF", "PED")
_DARK = 0.25  # of the usual bright band


@attrs.frozen(kw_only=True)
class MissedFluid:
    """Where fluid was looked for, no tall dark space between IS-OS and BM is left unmarked (OSCAR-IB: A)."""

    name: ClassVar[str] = "missed-fluid"
    default: ClassVar[bool] = True

    height_um: float = parameter(100.0, "The most dark space that may be neither SRF nor PED.", min=0)
    width_um: float = parameter(150.0, "Shorter stretches pass.", min=0)

    def check(self, segmented: Segmented, rows: Sequence[Measurement]) -> Iterator[Reason]:
        found, regions, survey = segmented.boundaries, segmented.regions, survey_of(segmented)
        if not survey or not {"IS-OS", "BM"} <= set(found) or not set(_LIFTING) <= set(regions):
            return
        top, bottom = survey.sampled(found["IS-OS"]), survey.sampled(found["BM"])
        searched = survey.sampled(regions.known_at("SRF") & regions.known_at("PED"))
        missed, depths = np.zeros(top.shape, bool), np.arange(survey.image.shape[1])[:, None]
        for b in np.flatnonzero(((bottom - top) * survey.row_um > self.height_um).any(axis=1)):
            marked = survey.sampled(regions["SRF"][b]) | survey.sampled(regions["PED"][b])
            dark = (depths > top[b]) & (depths < bottom[b]) & (survey.relative(survey.image[b]) < _DARK)
            missed[b] = searched[b] & ((dark & ~marked).sum(axis=0) * survey.row_um > self.height_um)
        yield from doubt(
            "fluid or a detachment seems to be missed",
            survey.spread(long_runs(missed, survey.count(self.width_um))),
            f"over {self.height_um:g} um of dark space under IS-OS is unmarked",
            boundaries=("IS-OS", "OS-RPE"),
            layers=_LIFTING,
            share=0.01,
        )

"""All measurements of one scan."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import attrs
import numpy as np

from octframe.api.results import Finding, Map, Measurement, Picture, Profile, Reason, Status
from octframe.base.errors import InputError
from octframe.data.boundaries import Boundaries, Floats
from octframe.data.regions import Regions
from octframe.data.scan import Scan
from octframe.data.segmented import Fovea, Segmented
from octframe.io.facts import MAX_EXTENT_UM, checked_facts
from octframe.measure.analysis import Analysis, AnalysisLike, load_analysis
from octframe.measure.checking import run_check, run_measurer, with_status
from octframe.measure.fovea import find_fovea, given_fovea
from octframe.measure.layout import ends_of, layout_of
from octframe.measure.texture import Descriptor, measure_texture, texture_steps
from octframe.measure.thickness import at_steps, in_sectors, overall, thickness_maps
from octframe.measure.vascularity import Vascularity, Vessels, measure_choroid


@attrs.frozen(eq=False)
class Measured:
    """What was measured in a scan.

    Attributes:
        reasons: Why someone should look at it, if at all.
        findings: What the eye has, such as "IRF" or "hole".
        figures: The maps, profiles and pictures that the measurements gave.
        thickness: Each layer's `(bscan, ascan)` map along the A-scan, in `unit`: "um" or "px".
        vessels: What the vascularity index counted, if there is a choroid.
    """

    rows: tuple[Measurement, ...]
    fovea: Fovea | None
    reasons: tuple[Reason, ...]
    thickness: Mapping[str, Floats] = attrs.field(repr=False)
    unit: str
    vessels: Vessels | None = attrs.field(repr=False)
    findings: tuple[str, ...] = ()
    figures: tuple[Map | Profile | Picture, ...] = attrs.field(default=(), repr=False)

    @property
    def doubts(self) -> tuple[str, ...]:
        """The texts of the reasons."""
        return tuple(reason.text for reason in self.reasons)

    @property
    def status(self) -> Status:
        return "review" if self.reasons else "ok"

    def value(self, layer: str, region: str = "all", measure: str = "thickness") -> float:
        """One value, or NaN if the scan has none."""
        return self._values.get((layer, region, measure), np.nan)

    @cached_property
    def _values(self) -> dict[tuple[str, str, str], float]:
        return {(row.layer, row.region, row.measure): row.value for row in self.rows}


def measure_scan(
    scan: Scan,
    boundaries: Boundaries,
    fovea: tuple[float, float] | None = None,
    *,
    regions: Regions | None = None,
    settings: AnalysisLike = None,
    texture: Sequence[Descriptor] = (),
    vascularity: Vascularity = Vascularity(),  # noqa: B008 (frozen)
) -> Measured:
    """Measure every layer between `boundaries`, which may be a model's, the device's or a grader's.

    `fovea` is (bscan, ascan); without it the pit is searched for. `texture` lists descriptors to apply to
    the choroid: names, stages, or the steps of a trained model.
    """
    segmented = Segmented(scan, boundaries, regions or Regions())
    return analyse(segmented, load_analysis(settings), fovea, texture=texture, vascularity=vascularity)


def analyse(
    segmented: Segmented,
    analysis: Analysis,
    fovea: tuple[float, float] | None = None,
    *,
    texture: Sequence[Descriptor] = (),
    vascularity: Vascularity = Vascularity(),  # noqa: B008 (frozen)
) -> Measured:
    """Find the fovea, and run the measurements and then the quality checks. Every status comes from here."""
    scan, boundaries = segmented.scan, segmented.boundaries
    _check(scan, boundaries)
    descriptors, layout = texture_steps(texture), layout_of(scan)
    maps = thickness_maps(scan, boundaries)
    if fovea is not None:
        centre: Fovea | None = given_fovea(scan, layout, *fovea)
    else:
        centre = find_fovea(scan, boundaries, layout) if maps else None
    rows, vessels = list(overall(maps, layout)), None
    if maps and centre:
        rows += in_sectors(maps, scan, layout, centre) if layout else ()
        rows += at_steps(maps, scan, layout, centre)
    thickness = {m.layer: m.values for m in maps if m.measure == "thickness"}
    if "BM" in boundaries and "CSI" in boundaries:
        choroid, vessels = measure_choroid(scan, boundaries, centre, vascularity)
        rows += choroid
        rows += measure_texture(scan, boundaries, descriptors) if descriptors else ()
    segmented = Segmented(scan, boundaries, segmented.regions, segmented.sources, centre)
    results = [result for measurer in analysis.measurements for result in run_measurer(measurer, segmented)]
    rows += [result for result in results if isinstance(result, Measurement)]
    order = {layer: index for index, layer in enumerate(thickness)}
    rows.sort(key=lambda row: order.get(row.layer, len(order)))
    reasons = [reason for check in analysis.checks for reason in run_check(check, segmented, rows)]
    rows, reasons = with_status(segmented, rows, reasons)
    findings = [*segmented.regions.present, *(each.name for each in results if isinstance(each, Finding))]
    return Measured(
        tuple(rows),
        centre,
        tuple(reasons),
        thickness,
        "um" if scan.axial_um else "px",
        vessels,
        tuple(dict.fromkeys(findings)),
        tuple(each for each in results if isinstance(each, Map | Profile | Picture)),
    )


def _check(scan: Scan, boundaries: Boundaries) -> None:
    bscans, _, ascans = scan.shape
    if boundaries and boundaries.shape != (bscans, ascans):
        raise InputError(
            f"the boundaries are for {boundaries.shape} B-scans and A-scans, but the scan has "
            f"{(bscans, ascans)}; give the boundaries of this scan"
        )
    checked_facts(axial_um=scan.axial_um, lateral_um=scan.lateral_um, bscan_um=scan.bscan_um)
    if (ends := ends_of(scan)) is not None and not np.ptp(ends, axis=(0, 1)).max() <= MAX_EXTENT_UM:
        raise InputError(
            f"the scan would span more than {MAX_EXTENT_UM // 1000} mm, which is implausible; "
            "state the right spacing in micrometres"
        )

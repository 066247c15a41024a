"""Reading, segmenting and measuring one scan. It writes nothing, so it may die at any time."""

from collections.abc import Mapping
from hashlib import sha256
from math import isfinite
from pathlib import Path

import attrs
import numpy as np

from octframe.base.errors import InputError, OctframeError
from octframe.data.boundaries import Boundaries
from octframe.data.scan import Example, Scan
from octframe.data.segmented import Segmented, Source
from octframe.io.sources import ScanSource
from octframe.measure import Measured
from octframe.measure.analysis import load_analysis
from octframe.measure.measuring import analyse
from octframe.runs.cohort.checksums import checksum
from octframe.runs.cohort.corrections import read_correction
from octframe.runs.cohort.overriding import override
from octframe.runs.cohort.records import (
    BOUNDARIES,
    CONFIDENCE,
    RESULT,
    Facts,
    Record,
    Result,
    read_boundaries,
    to_json,
    to_npz,
)
from octframe.runs.cohort.settings import DEVICE, Settings
from octframe.tasks.segmentation import apply_models, boundary_model


@attrs.frozen(eq=False)
class Job:
    """A scan to do.

    Attributes:
        record: What is to decide its results.
        earlier: Its folder, if the boundaries there still hold.
    """

    source: ScanSource
    record: Record
    correction: Path | None
    earlier: Path | None


@attrs.frozen(eq=False)
class Done:
    """A scan's results, as the content of each file."""

    id: str
    record: Record
    files: Mapping[str, bytes]


@attrs.frozen
class Failed:
    id: str
    reason: str


def failure(source: ScanSource, error: BaseException) -> Failed:
    """An error as a line for the summary."""
    if isinstance(error, OctframeError):
        reason = str(error)
    elif isinstance(error, OSError) and error.filename:
        reason = f"{error.filename}: {error.strerror}; check the path and its rights"
    elif isinstance(error, MemoryError):
        reason = f"{source.path}: there was not enough memory for it; run again with fewer --jobs"
    else:
        reason = f"{source.path}: {type(error).__name__}: {error}"
    return Failed(source.id, " ".join(reason.split("\n")))


def do(job: Job, settings: Settings) -> Done | Failed:
    """The scan's results, or why there are none."""
    try:
        return _results(job, settings)
    except (Exception, SystemExit) as error:
        return failure(job.source, error)


def _results(job: Job, settings: Settings) -> Done:
    source = job.source
    content = job.record.sha256 or checksum(source.files())
    scan = source.read()
    segmented = _segmented(job, scan, settings)
    boundaries = segmented.boundaries
    measured = analyse(
        segmented, load_analysis(), source.fovea, texture=settings.texture, vascularity=settings.vascularity
    )
    reasons = list(measured.doubts)
    rows = [
        [
            row.layer,
            row.region,
            row.measure,
            _known(row.value),
            row.unit,
            row.coverage,
            row.settings,
            row.status,
        ]
        for row in measured.rows
    ]
    facts = _facts(scan, boundaries, measured, corrected=job.correction is not None)
    files = {RESULT: to_json(Result(reasons, "; ".join(reasons), facts, rows))}
    if settings.report:
        from octframe.report.scan_page import scan_report

        notes = {"file": source.path.name, "model": settings.name}
        notes |= {"corrected in": job.correction.name} if job.correction else {}
        files |= scan_report(source.id, scan, boundaries, measured, doubts=reasons, notes=notes)
    if boundaries.confidence:
        files[CONFIDENCE] = to_npz(boundaries.confidence)
    files[BOUNDARIES] = to_npz(boundaries.depths)
    record = attrs.evolve(
        job.record,
        sha256=content,
        boundaries_sha256=sha256(files[BOUNDARIES]).hexdigest(),
        files={name: len(content) for name, content in files.items()},
    )
    return Done(source.id, record, files)


def _segmented(job: Job, scan: Scan, settings: Settings) -> Segmented:
    """The models' results, overridden by the device's, the labels' and the correction's."""
    if job.earlier:
        return Segmented(scan, read_boundaries(job.earlier), sources=settings.sources())
    result = (
        apply_models(scan, [*map(boundary_model, settings.models)]) if settings.models else Segmented(scan)
    )
    for name in settings.given:
        given = _given(name, job.source, scan)
        source = Source("device" if name == DEVICE else "labels")
        result = attrs.evolve(
            override(result, given), sources={**result.sources, **dict.fromkeys(given, source)}
        )
    if job.correction:
        result = override(result, *read_correction(job.correction, scan.shape, result.boundaries.names))
    return result


def _given(name: str, source: ScanSource, scan: Scan) -> Boundaries:
    if name == DEVICE:
        if not scan.device_layers:
            raise InputError(f"{source.path}: it holds no layers of the device; segment it with a model")
        return scan.device_layers
    if not source.labels:
        raise InputError(f"{source.path}: it has no labels; name them in a data set's column 'labels'")
    labels = Example(scan, source.read_gradings(scan), source.subject).labels
    if not labels.known_names:
        raise InputError(f"{source.path}: its labels are empty; segment it with a model")
    return labels


def _facts(scan: Scan, boundaries: Boundaries, measured: Measured, corrected: bool) -> Facts:
    bscans, depth, ascans = scan.shape
    sure = [value[np.isfinite(boundaries[name])] for name, value in boundaries.confidence.items()]
    count, fovea, in_um = sum(map(len, sure)), measured.fovea, measured.unit == "um"
    return Facts(
        corrected="yes" if corrected else "no",
        pattern=scan.pattern,
        bscans=bscans,
        depth=depth,
        ascans=ascans,
        eye=scan.eye,
        eye_from=scan.origins.get("eye"),
        axial_um=_known(scan.axial_um),
        axial_from=scan.origins.get("axial_um"),
        lateral_um=_known(scan.lateral_um),
        lateral_from=scan.origins.get("lateral_um"),
        bscan_um=_known(scan.bscan_um),
        bscan_from=scan.origins.get("bscan_um"),
        quality=_known(scan.quality and round(scan.quality, 2)),
        confidence=round(float(sum(map(np.sum, sure))) / count, 3) if count else None,
        fovea_bscan=round(float(fovea.bscan), 2) if fovea else None,
        fovea_ascan=round(float(fovea.ascan), 2) if fovea else None,
        fovea_from=fovea.origin if fovea else None,
        central_retina_um=_known(measured.value("retina", "central")) if in_um else None,
        subfoveal_retina_um=_known(measured.value("retina", "subfoveal")) if in_um else None,
        subfoveal_choroid_um=_known(measured.value("choroid", "subfoveal")) if in_um else None,
    )


def _known(value: float | None) -> float | None:
    return float(value) if value is not None and isfinite(value) else None

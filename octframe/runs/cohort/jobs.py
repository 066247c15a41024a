"""Reading, segmenting, correcting and measuring one scan. It writes nothing, so it may die at any time."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

import attrs

from octframe.api.results import Profile
from octframe.base.errors import InputError, OctframeError
from octframe.base.threads import both
from octframe.data.correction import Correction, in_depth_order
from octframe.data.regions import Regions
from octframe.data.scan import Scan
from octframe.data.segmented import Segmented, Source
from octframe.io.sources import ScanSource
from octframe.runs.cohort.arrays import read_boundaries, read_regions
from octframe.runs.cohort.corrections import Baseline, Meaning, read_correction, stored_meaning
from octframe.runs.cohort.editable import CORRECTED, DECISION, EDITABLE, EDITS, checksum_of, find_corrections
from octframe.runs.cohort.records import Record, read_result, read_uncorrected
from octframe.runs.cohort.results import result_files
from octframe.runs.cohort.settings import DEVICE, Settings
from octframe.runs.cohort.state import ScanState, read_saved, unpack_decision, unpack_edits
from octframe.runs.provenance import checksum
from octframe.tasks.segmentation import apply_models, boundary_model


@attrs.frozen(eq=False)
class Job:
    """A scan to process.

    Attributes:
        record: What is to decide its results.
        earlier: The record of the results in its folder, if they are whole and of the same scan.
        reuse: Whether their uncorrected segmentation still holds.
    """

    source: ScanSource
    folder: Path
    record: Record
    earlier: Record | None = None
    reuse: bool = False


@attrs.frozen(eq=False)
class Done:
    """A scan's results, as the content of each file. `history` is what to keep about its corrections."""

    id: str
    record: Record
    files: Mapping[str, bytes | Profile]
    history: Mapping[str, bytes]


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


def process_scan(job: Job, settings: Settings) -> Done | Failed:
    """The scan's results, or why there are none."""
    try:
        return _process(job, settings)
    except (Exception, SystemExit) as error:
        return failure(job.source, error)


def _process(job: Job, settings: Settings) -> Done:
    source, folder = job.source, job.folder
    if content := job.record.sha256:
        scan = source.read()
    else:
        content, scan = both(lambda: checksum(source.files()), source.read)
    (found, strays), saved = find_corrections(folder), read_saved(folder)
    scan = with_unused_files(scan, [path.name for path in strays])
    if job.earlier and job.reuse:
        base = Segmented(scan, *read_uncorrected(folder, job.earlier), read_result(folder).sources)
    else:
        base = _segment(source, scan, settings)
    sums = {path.name: checksum_of(path) for path in found}
    meanings, history = _read_corrections(job, base, sums, saved.get(EDITS))
    state = ScanState(
        source.id,
        base,
        content,
        settings.analysis,
        source.fovea,
        {sums[name]: meaning for name, meaning in meanings.items()},
        unpack_edits(folder, saved.get(EDITS), scan.shape, {sums[n]: m for n, m in meanings.items()}),
        unpack_decision(folder, saved.get(DECISION)),
    )
    used = [name for name, m in meanings.items() if m.drawn or m.whole or name not in EDITABLE]
    files = result_files(state, used + ["the editor"] * bool(state.edits), source.path.name, settings)
    sums |= {path.name: "" for path in strays} | {name: sha256(saved[name]).hexdigest() for name in saved}
    return Done(source.id, attrs.evolve(job.record, sha256=content, corrections=sums), files, history)


def with_unused_files(scan: Scan, names: list[str]) -> Scan:
    """The scan with a warning for each file in its folder that looks like a correction and is none."""
    warnings = [
        f"{name} in its results folder is not used; to use it as a correction, put '{CORRECTED}' in its "
        "name, or else move it out"
        for name in names
    ]
    return attrs.evolve(scan, warnings=(*scan.warnings, *warnings)) if names else scan


def _segment(source: ScanSource, scan: Scan, settings: Settings) -> Segmented:
    """The models' results, with the device's layers and the labels in their place."""
    models = [*map(boundary_model, settings.models)]
    result = apply_models(scan, models) if models else Segmented(scan)
    for name in settings.given:
        given = _device(source, scan) if name == DEVICE else _labels(source, scan)
        lines, regions = result.boundaries, result.regions.only(set(result.regions) - set(given.regions))
        confidence = {key: value for key, value in lines.confidence.items() if key not in given.boundaries}
        origin = Source("device" if name == DEVICE else "labels")
        result = Segmented(
            scan,
            in_depth_order({**lines.depths, **given.boundaries.depths}, confidence),
            Regions({**regions.masks, **given.regions.masks}, {**regions.known, **given.regions.known}),
            {**result.sources, **dict.fromkeys((*given.boundaries, *given.regions), origin)},
        )
    return result


def _device(source: ScanSource, scan: Scan) -> Segmented:
    if not scan.device_layers:
        cause = "".join(f" ({warning})" for warning in scan.warnings)
        raise InputError(f"{source.path}: it holds no layers of the device{cause}; segment it with a model")
    return Segmented(scan, scan.device_layers)


def _labels(source: ScanSource, scan: Scan) -> Segmented:
    if not source.labels and not source.regions:
        raise InputError(f"{source.path}: it has no labels; name them in a data set's 'labels' or 'regions'")
    example = source.read_example(scan)
    if not example.labels.known_names and not example.regions:
        raise InputError(f"{source.path}: its labels are empty; segment it with a model")
    return Segmented(scan, example.labels.within(scan.shape[1]), example.regions)


def _read_corrections(
    job: Job, base: Segmented, sums: Mapping[str, str], edits: bytes | None
) -> tuple[dict[str, Meaning], dict[str, bytes]]:
    """What each correction file changes, and the files that record it for those that are new."""
    meanings, history = {}, dict[str, bytes]()
    for name, content in sums.items():
        if not (meaning := stored_meaning(job.folder, content, base.scan.shape)):
            if job.earlier:
                current = current_baseline(job.folder, job.earlier, base.scan.shape)
            else:
                shown = unpack_edits(job.folder, edits, base.scan.shape, {}).apply(base, push=True)
                current = Baseline(shown.boundaries, shown.regions, Correction(base.scan.shape))
            meaning, baseline = read_correction(job.folder / name, job.source.path, current)
            history |= baseline.file() | meaning.file(content)
        meanings[name] = meaning
    for names in (
        [name for name, meaning in meanings.items() if meaning.drawn.boundaries or meaning.whole],
        [name for name, meaning in meanings.items() if meaning.drawn.regions],
    ):
        if len(names) > 1:
            raise InputError(
                f"{job.folder}: {' and '.join(names)} are each a correction; "
                "keep the one that counts, and move the others out of this folder"
            )
    return meanings, history


def stored_meanings(folder: Path, record: Record, shape: tuple[int, int, int]) -> dict[str, Meaning]:
    """What the correction files that went into a folder's results change, by checksum."""
    sums = [
        content for name, content in record.corrections.items() if content and name not in (EDITS, DECISION)
    ]
    return {content: meaning for content in sums if (meaning := stored_meaning(folder, content, shape))}


def current_baseline(folder: Path, record: Record, shape: tuple[int, int, int]) -> Baseline:
    """The results in a folder, as someone would copy them."""
    drawn = Correction(shape)
    for meaning in stored_meanings(folder, record, shape).values():
        drawn = drawn.then(meaning.drawn)
    return Baseline(read_boundaries(folder), read_regions(folder), drawn)

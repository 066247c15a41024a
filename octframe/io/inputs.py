"""Reading a scan or its labels with whichever installed reader takes the file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from octframe.api.readers import LabelReader, ScanReader
from octframe.api.registry import Catalogue, registry
from octframe.base.errors import InputError, OctframeError
from octframe.base.files import PathLike
from octframe.data.boundaries import BOUNDARIES, Boundaries, top_down
from octframe.data.scan import Scan
from octframe.io.facts import checked_facts, settle
from octframe.io.folders import check_stack, list_files
from octframe.io.tables import column_key

Reader = TypeVar("Reader", ScanReader, LabelReader)

MAX_BOUNDARIES = 64

_STANDARD = {column_key(name): name for name in BOUNDARIES}


def read_scan(
    path: PathLike,
    series: str | None = None,
    *,
    axial_um: float | None = None,
    lateral_um: float | None = None,
    bscan_um: float | None = None,
    eye: str | None = None,
) -> Scan:
    """The scan in a file, or a folder of pictures as one volume whose first picture is inferior.

    `series` picks one of a file's several scans. The spacing and eye fill in what the file does not
    state; one that contradicts the file is an error.
    """
    stated = checked_facts(axial_um=axial_um, lateral_um=lateral_um, bscan_um=bscan_um, eye=eye)
    return read_stated(Path(path), series, stated, {})


def read_stated(
    path: Path, series: str | None, stated: Mapping[str, Any], origins: Mapping[str, str]
) -> Scan:
    """`read_scan` for facts that are already checked, with where each came from."""
    with _reading(path):
        if path.is_dir():
            stacker, pictures = stack_in(list_files(path))
            if not pictures:
                raise InputError(f"{path}: the folder has no pictures to stack; name a scan file")
            check_stack(pictures)
            scan = stacker.read_stack(pictures)
        else:
            reader = _required_reader(path, registry().scan_readers)
            keys = list(reader.series(path))
            if series not in keys and (series or len(keys) != 1):
                asked = f"it has no series '{series}'" if series else f"it holds {len(keys)} scans"
                mend = f"give one of the series {', '.join(keys)}" if any(keys) else "give no series"
                raise InputError(f"{path}: {asked}; {mend if keys else 'export it again'}")
            scan = reader.read(path, series or keys[0])
    try:
        return settle(scan, stated, origins)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_labels(path: PathLike, shape: tuple[int, int, int], legend: PathLike | None = None) -> Boundaries:
    """The boundaries of a scan of `(bscan, depth, ascan)` shape; of several graders in a file, the first.

    `legend` explains a mask's values. By default it is the `legend.csv` beside the mask.
    """
    return next(iter(read_gradings(path, shape, legend).values()))


def read_gradings(
    path: PathLike, shape: tuple[int, int, int], legend: PathLike | None = None
) -> dict[str, Boundaries]:
    """The boundaries of each grader in a label file. A file with just one has the key ""."""
    file = Path(path)
    with _reading(file):
        reader = _required_reader(file, registry().label_readers)
        if hasattr(reader, "read_gradings"):
            gradings = reader.read_gradings(file, shape)
        else:
            gradings = {"": reader.read_labels(file, shape, None if legend is None else Path(legend))}
    return {grader: _fitted(file, labels, shape) for grader, labels in gradings.items()}


def _fitted(path: Path, labels: Boundaries, shape: tuple[int, int, int]) -> Boundaries:
    """Check labels against their scan, spell the standard names as usual, and put the top one first."""
    bscans, depth, ascans = shape
    if not 0 < len(labels) <= MAX_BOUNDARIES:
        raise InputError(f"{path}: it has {len(labels)} boundaries; give it from 1 to {MAX_BOUNDARIES}")
    if labels.shape != (bscans, ascans):
        raise InputError(
            f"{path}: it labels {labels.shape[0]} B-scans of {labels.shape[1]} A-scans, and the scan has "
            f"{bscans} of {ascans}; use the labels that were drawn on this scan"
        )
    depths = {}
    for name in labels:
        known = labels[name][~np.isnan(labels[name])]
        outside = np.abs(known - (depth - 1) / 2) / depth
        if known.size and (outside.max() > 1.5 or np.median(outside) > 0.5):
            raise InputError(
                f"{path}: {name} reaches a depth of {known[outside.argmax()]:g}, and the scan has {depth} "
                "rows; give depths in pixels, and leave unknown ones empty"
            )
        if (standard := _STANDARD.get(column_key(name), name)) in depths:
            raise InputError(f"{path}: it has {standard} twice; remove one")
        depths[standard] = labels[name]
    if set(depths) <= set(BOUNDARIES):
        return Boundaries(depths)
    return Boundaries({name: depths[name] for name in top_down([Boundaries(depths)])})


def find_reader(path: Path, readers: Catalogue[Reader]) -> Reader | None:
    """The reader that takes a file. One from another package comes before octframe's own."""
    for name in sorted(readers, key=lambda name: readers.package(name).name == "octframe"):
        with suppress(Exception):  # a reader that stumbles over a file must not hide it from the others
            if readers[name].accepts(path):
                return readers[name]
    return None


def stack_in(files: Sequence[Path]) -> tuple[Any, list[Path]]:
    """The reader that can stack pictures among a folder's files, and those pictures."""
    readers = registry().scan_readers
    for reader in (readers[name] for name in readers if hasattr(readers[name], "read_stack")):
        if pictures := [file for file in files if find_reader(file, readers) is reader]:
            return reader, pictures
    return None, []


def companions(path: Path, reader: ScanReader | None) -> list[Path]:
    """The other files that a reader reads with `path`: none if it is too damaged to tell."""
    with suppress(Exception):
        if reader is not None and hasattr(reader, "companions"):
            return list(reader.companions(path))
    return []


def _required_reader(path: Path, readers: Catalogue[Reader]) -> Reader:
    if not path.is_dir():
        if not path.is_file():
            raise InputError(f"{path}: there is no such file; check the path")
        with path.open("rb") as file:
            if not file.read(1):
                raise InputError(f"{path}: the file is empty; copy or export it again")
    if reader := find_reader(path, readers):
        return reader
    troubles = "".join(f" ({message})" for message in (*registry().broken, *readers.clashes()))
    raise InputError(
        f"{path}: no {readers.sort} takes it; export it in one of these formats, or install a plugin for "
        f"its own: {', '.join(readers)}{troubles}"
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises for a bad file into an error that names the file."""
    try:
        yield
    except OctframeError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"{error.filename}: {error.strerror}; check the path and its rights") from error
        cause = str(error)[:200] or type(error).__name__
        raise InputError(f"{path}: it is damaged or cut short ({cause}); copy or export it again") from error

"""The content of a correction file. Unlike a file of labels, it may cover any part of the scan."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import attrs
import numpy as np

from octframe.data.boundaries import ABSENT, BOUNDARIES, Boundaries
from octframe.data.regions import Mask, Regions
from octframe.io.folders import list_files
from octframe.io.labels import Shape, read_labels, read_regions
from octframe.io.tables import Sheet, column_key, read_table
from octframe.runs.cohort.editable import NIFTI_IMAGE, is_of_regions, is_table, legend_of


@attrs.frozen(eq=False)
class Given:
    """A file's content. `named` is the `(bscan, ascan)` places that it has a cell or a picture for."""

    boundaries: Boundaries
    regions: Regions
    named: Mask


def read_given(path: Path, scan: Path, shape: Shape, names: Sequence[str]) -> Given:
    """Read a correction of the scan in the file `scan`, whose boundaries are `names`."""
    if is_table(path):
        return _from_table(read_table(path, ("bscan", "ascan")), shape, names)
    if pictures := _numbered_pictures(path, shape[0]):
        return _from_pictures(path, pictures, shape)
    lines, regions = _kinds(path)
    image = path.with_name(NIFTI_IMAGE)
    arguments = path, shape, legend_of(path), image if image.exists() else scan
    return Given(
        read_labels(*arguments).within(shape[1]) if lines else Boundaries(),
        read_regions(*arguments) if regions else Regions(),
        np.ones(shape[::2], bool),
    )


def _kinds(path: Path) -> tuple[bool, bool]:
    """Whether a file has boundaries, and whether it has regions. A damaged one is left to its reader."""
    if path.suffix.lower() == ".npz":
        with suppress(Exception), ZipFile(path) as archive:
            headers = [archive.open(name).read(256) for name in archive.namelist()[:200]]
            sides = [header.partition(b"(")[2].partition(b")")[0].count(b",") + 1 for header in headers]
            masks = [b"|b1" in header or count == 3 for header, count in zip(headers, sides, strict=True)]
            return not all(masks), any(masks)
    return not is_of_regions(path), is_of_regions(path)


def _numbered_pictures(path: Path, bscans: int) -> dict[int, Path]:
    """The pictures of a folder that has only some of the exported B-scans."""
    files = [file for file in list_files(path) if file.stem.isdecimal()] if path.is_dir() else []
    numbered = {int(file.stem): file for file in files if len(file.stem) == 4}
    return numbered if len(numbered) == len(files) < bscans and max(numbered, default=0) < bscans else {}


def _from_pictures(folder: Path, pictures: dict[int, Path], shape: Shape) -> Given:
    depths: dict[str, np.ndarray] = {}
    masks: dict[str, Mask] = {}
    for bscan, file in pictures.items():
        arguments = file, (1, shape[1], shape[2]), legend_of(folder)
        for name, mask in read_regions(*arguments).masks.items() if is_of_regions(folder) else ():
            masks.setdefault(name, np.zeros(shape, bool))[bscan] = mask[0]
        for name, depth in () if is_of_regions(folder) else read_labels(*arguments).depths.items():
            depths.setdefault(name, np.full(shape[::2], np.nan, np.float32))[bscan] = depth[0]
    named = np.zeros(shape[::2], bool)
    named[list(pictures)] = True
    return Given(Boundaries(depths), Regions(masks), named)


def _from_table(sheet: Sheet, shape: Shape, names: Sequence[str]) -> Given:
    index, named = _places(sheet, shape), np.zeros(shape[::2], bool)
    named.flat[index] = True
    spelled, depths = {column_key(name): name for name in (*BOUNDARIES, *names)}, {}
    for column in sheet.others("bscan", "ascan"):
        if column_key(column) in spelled or any(cell[:1].isdigit() for cell in sheet.texts(column)):
            values = sheet.numbers(column, shape[1])
            if (far := (abs(values - shape[1] / 2) > 0.75 * shape[1]) & (values != ABSENT)).any():
                raise sheet.error(
                    int(far.argmax()),
                    f"{column} is {values[far][0]:g}, and the scan has {shape[1]} rows; give it in pixels",
                )
            name = spelled.get(column_key(column), column)
            depths[name] = np.full(shape[::2], np.nan, np.float32)
            depths[name].flat[index] = values
    return Given(Boundaries(depths).within(shape[1]), Regions(), named)


def _places(sheet: Sheet, shape: Shape) -> np.ndarray:
    """Each row's place in a flattened `(bscan, ascan)` array."""
    at = []
    for key, name, count in (("bscan", "B-scan", shape[0]), ("ascan", "A-scan", shape[2])):
        if (wrong := ~np.isin(numbers := sheet.numbers(key), np.arange(count))).any():
            row = int(wrong.argmax())
            raise sheet.error(
                row, f"the {name} is '{sheet.texts(key)[row][:40]}'; count from 0 to {count - 1}"
            )
        at.append(numbers.astype(int))
    index = at[0] * shape[2] + at[1]
    if len(firsts := np.unique(index, return_index=True)[1]) < len(index):
        row = int(np.setdiff1d(np.arange(len(index)), firsts)[0])
        raise sheet.error(row, f"bscan {at[0][row]}, ascan {at[1][row]} has an earlier row; remove one")
    return index

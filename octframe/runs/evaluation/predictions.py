"""A folder of another tool's predictions: which file belongs to which scan, and what it holds."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from octframe.api.registry import registry
from octframe.base.errors import InputError
from octframe.data.boundaries import ABSENT, Boundaries, Floats
from octframe.data.regions import Mask, Regions
from octframe.data.scan import Example
from octframe.data.segmented import Segmented
from octframe.io.labels import read_labels, read_regions
from octframe.io.readers import companions, find_reader
from octframe.io.sources import ScanSource
from octframe.runs.evaluation.examples import Examples
from octframe.runs.evaluation.targets import targets_of
from octframe.runs.provenance import is_system_file

_SUFFIX = re.compile(r"(\.[a-z]\w{0,4})?(\.gz)?$", re.IGNORECASE)
_ENDING = re.compile(r"[ _.-](surfaces.*|masks?|pred(iction)?s?|seg(mentation)?|labels?|boundaries|regions)$")
_RESULTS = ("boundaries.npz", "regions.npz")
"""What `octframe segment` writes into a scan's folder."""


@attrs.frozen
class Predictions:
    """The files of a folder, by the id of their scan."""

    files: Mapping[str, Sequence[Path]]
    sources: Mapping[str, ScanSource]
    legend: Path | None = None

    def read(self, example: Example) -> Segmented | None:
        """A scan's prediction, or None if it has none."""
        paths = self.files.get(example.id, ())
        lines: dict[str, Floats] = {}
        masks: dict[str, Mask] = {}
        for path in paths:
            found = self._read_file(path, example)
            if twice := set(targets_of(found)) & {*lines, *masks}:
                names = " and ".join(file.name for file in paths)
                raise InputError(f"{path.parent}: {names} both have {min(twice)}; remove one")
            lines |= {name: np.where(d == ABSENT, np.nan, d) for name, d in found.boundaries.depths.items()}
            masks |= found.regions.masks
        return Segmented(example.scan, Boundaries(lines), Regions(masks)) if paths else None

    def _read_file(self, path: Path, example: Example) -> Segmented:
        """What the scan has labels of, or else the rest: a mask's own names could be layers or regions."""
        scan = self.sources[example.id].path if self.sources else None
        kinds = [("boundaries", read_labels, example.labels), ("regions", read_regions, example.regions)]
        found: dict[str, Any] = {}
        errors = []
        for kind, read, labels in sorted(kinds, key=lambda kind: not kind[2]):
            try:
                if labels or not found:
                    found[kind] = read(path, example.scan.shape, self.legend, scan=scan)
            except InputError as error:
                errors.append(error)
        if not found:
            raise errors[0]
        return Segmented(example.scan, **found)


def find_predictions(folder: Path, examples: Examples, legend: Path | None = None) -> Predictions:
    """Match a folder's files to scans by the scan's id, or else by its stem, in any letter case.

    A stem that several scans share matches none. nnU-Net's `fold_*/validation` folders are searched too.
    """
    sources = examples.sources
    stems = {id: stem_of(source.path) for id, source in sources.items()}
    uses = Counter(stems.values())
    owners = {stem: id for id, stem in stems.items() if uses[stem] == 1}
    owners |= {_folded(id): id for id in examples.all_ids}
    files, by_fold = defaultdict[str, list[Path]](list), list(folder.glob("fold_[0-9]*/validation/*"))
    if by_fold and not legend and (folder / "dataset.json").is_file():
        legend = folder / "dataset.json"
    for path in sorted([*folder.iterdir(), *by_fold]):
        name = stem_of(path)
        id = owners.get(name) or owners.get(_ENDING.sub("", name))
        if id and not is_system_file(path.name):
            results = [path / name for name in _RESULTS if (path / name).is_file()]
            files[id] += results or [path]
    kept = {id: _label_files(paths, sources.get(id)) for id, paths in files.items()}
    return Predictions({id: paths for id, paths in kept.items() if paths}, sources, legend)


def stem_of(path: Path) -> str:
    """A file's name without its suffix, in the form in which names are matched."""
    return _folded(path.name if path.is_dir() else _SUFFIX.sub("", path.name, count=1))


def _label_files(paths: Sequence[Path], scan: ScanSource | None) -> list[Path]:
    """Leave out the scan itself, what no label reader takes, and what a reader reads with another file."""
    own = {path.resolve() for path in (scan.path, *scan.files())} if scan else set()
    readers = {path: find_reader(path, registry().label_readers) for path in paths}
    beside = {other for path, reader in readers.items() for other in companions(path, reader, None)}
    return [path for path in paths if readers[path] and path not in beside and path.resolve() not in own]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

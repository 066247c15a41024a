"""Data set tables, and finding the scans that a command's inputs mean."""

import os
from collections.abc import Iterable, Iterator, Sequence
from math import isnan
from pathlib import Path
from typing import Any, overload

import attrs

from octframe.api.registry import registry
from octframe.base.errors import InputError
from octframe.base.files import PathLike
from octframe.data.scan import Example
from octframe.io.facts import FACTS, PLAUSIBLE_UM, checked_facts
from octframe.io.inputs import find_reader
from octframe.io.sources import LabelSource, ScanSource, absolute, search, series_in, with_ids
from octframe.io.tables import Sheet, column_key, is_unknown, read_table

TABLE_SUFFIXES = (".csv", ".tsv")
DEVICE = "device"
"""In the `labels` column, this word stands for the layers that the scan's own file holds."""

_NUMBERS = (*PLAUSIBLE_UM, "fovea_bscan", "fovea_ascan")
_TEXTS = ("scan", "series", "labels", "legend", "grader", "eye")
_MAX_PROBLEMS = 20


@attrs.frozen(eq=False, repr=False)
class Dataset(Sequence[Example]):
    """Labelled scans. Each is read from its files whenever it is asked for."""

    sources: tuple[ScanSource, ...]

    @property
    def subjects(self) -> tuple[str, ...]:
        """The subject of each example."""
        return tuple(source.subject for source in self.sources)

    def take(self, indices: Iterable[int]) -> "Dataset":
        """Some of the examples, still unread."""
        return Dataset(tuple(self.sources[index] for index in indices))

    def __len__(self) -> int:
        return len(self.sources)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "Example | Dataset":
        if isinstance(index, slice):
            return Dataset(self.sources[index])
        source = self.sources[index]
        scan = source.read()
        return Example(scan, source.read_gradings(scan), source.subject, source.id)

    def __repr__(self) -> str:
        return f"Dataset({len(self)} scans of {len(set(self.subjects))} subjects)"


def load_dataset(path: PathLike) -> Dataset:
    """The data set of a CSV with the columns `scan,labels,subject`. Every row is checked; no scan is read."""
    file = Path(path)
    if file.is_dir():
        raise InputError(f"{file}: this is a folder; name a CSV with the columns scan,labels,subject")
    return Dataset(tuple(with_ids([(source, file.parent) for source in _listed(file, labelled=True)])))


def find_scans(
    inputs: PathLike | Iterable[PathLike],
    *,
    stack: bool = False,
    exclude: PathLike | None = None,
    axial_um: float | None = None,
    lateral_um: float | None = None,
    bscan_um: float | None = None,
    eye: str | None = None,
) -> list[ScanSource]:
    """The scans in files, data set CSVs and folders with their subfolders, each once and with its own id.

    With `stack`, the pictures of each folder are one volume. The folder `exclude` is not searched. The
    spacing and eye are for scans that lack them. A damaged file is listed too, and fails when it is read.
    """
    options = checked_facts(axial_um=axial_um, lateral_um=lateral_um, bscan_um=bscan_um, eye=eye)
    found: dict[tuple[Path, str], tuple[ScanSource, Path]] = {}
    for path in map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs):
        listed = path.suffix.lower() in TABLE_SUFFIXES
        if path.is_dir():
            sources = list(search(path, stack, None if exclude is None else Path(exclude)))
            if not sources:
                formats = ", ".join(registry().scan_readers)
                raise InputError(f"{path}: there are no scans in it; the formats are {formats}")
        elif not path.is_file():
            raise InputError(f"{path}: there is no such file or folder; check the path")
        else:
            sources = _listed(path, labelled=False) if listed else _each_series(ScanSource("", path))
        root = path if path.is_dir() else path.parent
        for source in sources:
            if (key := (absolute(source.path), source.series)) not in found or listed:
                unstated = {name: value for name, value in options.items() if getattr(source, name) is None}
                found[key] = attrs.evolve(source, **unstated), root
    return with_ids(list(found.values()))


def _each_series(source: ScanSource) -> list[ScanSource]:
    if source.series:
        return [source]
    keys = series_in(source.path, find_reader(source.path, registry().scan_readers))
    return [attrs.evolve(source, series=key) for key in keys]


def _listed(path: Path, labelled: bool) -> list[ScanSource]:
    """A table's scans, with the rows of each gathered. All of its problems are raised together."""
    sheet = read_table(path, ("scan", "labels", "subject") if labelled else ("scan",), short_rows=True)
    scans: dict[tuple[Path, str], ScanSource] = {}
    spellings: dict[str, str] = {}
    problems: list[str] = []
    for row, (cells, columns) in enumerate(_rows(sheet)):
        try:
            source = _source(path.parent, cells, columns, labelled)
            if (
                labelled
                and (other := spellings.setdefault(source.subject.casefold(), source.subject))
                != source.subject
            ):
                raise InputError(f"the subject '{source.subject}' is '{other}' above; spell each one way")
            parts = _each_series(source)
            if labelled and len(parts) > 1 and source.labels[0].path:
                keys = ", ".join(part.series for part in parts)
                raise InputError(
                    f"{cells['scan']} holds several scans; add a column 'series' with one of {keys}"
                )
            for part in parts:
                key = absolute(part.path), part.series
                scans[key] = _gathered(scans[key], part, labelled) if key in scans else part
        except (InputError, OSError) as error:
            problems.append(str(sheet.error(row, str(error))))
    if problems:
        more = [f"and {len(problems) - _MAX_PROBLEMS} more"] if len(problems) > _MAX_PROBLEMS else []
        raise InputError("\n".join(problems[:_MAX_PROBLEMS] + more))
    return list(scans.values())


def _rows(sheet: Sheet) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
    """Each row's known cells, with None for an unknown number, and the cells that are carried along."""
    known: dict[str, Sequence[Any]] = {name: sheet.texts(name) for name in (*_TEXTS, "subject")}
    for name in _NUMBERS:
        known[name] = [None if isnan(value) else value for value in sheet.numbers(name).tolist()]
    own = {
        name: sheet.texts(name) if column_key(name) == "subject" else sheet.with_points(name)
        for name in sheet.others(*_TEXTS, *_NUMBERS)
    }
    for row in range(len(sheet.lines)):
        yield {name: cells[row] for name, cells in known.items()}, {name: own[name][row] for name in own}


def _source(folder: Path, cells: dict[str, Any], columns: dict[str, str], labelled: bool) -> ScanSource:
    for name in ("scan", "labels", "subject") if labelled else ("scan",):
        if not cells[name]:
            raise InputError(f"the cell '{name}' is empty; fill it in, or remove the row")
    eye = None if is_unknown(cells["eye"]) else cells["eye"]
    facts = checked_facts(**{name: cells[name] for name in PLAUSIBLE_UM}, eye=eye)
    fovea = cells["fovea_bscan"], cells["fovea_ascan"]
    if fovea.count(None) == 1:
        raise InputError("the fovea needs both fovea_bscan and fovea_ascan; give both or neither")
    labels = []
    if cells["labels"]:
        path = None if cells["labels"].lower() == DEVICE else _path(folder, cells["labels"], labelled)
        legend = _path(folder, cells["legend"], labelled) if cells["legend"] else None
        labels.append(LabelSource(path, legend, cells["grader"]))
    return ScanSource(
        "",
        _path(folder, cells["scan"], must_exist=True),
        cells["series"],
        **facts,
        origins=dict.fromkeys(facts, "data set"),
        fovea=None if None in fovea else fovea,
        subject=cells["subject"],
        columns=columns,
        labels=tuple(labels),
    )


def _path(folder: Path, cell: str, must_exist: bool) -> Path:
    """A path from the table's folder. Backslashes, as Windows writes them, serve as slashes."""
    for path in (folder / cell, folder / cell.replace("\\", "/")):
        if path.exists():
            return path
    if must_exist:
        raise InputError(f"there is no file {folder / cell}; paths are relative to the CSV, or absolute")
    return folder / cell


def _gathered(first: ScanSource, again: ScanSource, labelled: bool) -> ScanSource:
    """One scan from two of its rows, which must agree wherever both say something."""
    if labelled and any(labels.grader == again.labels[0].grader for labels in first.labels):
        raise InputError("an earlier row has the same scan and grader; remove one, or name each row's grader")
    differing = [name for name, old in first.columns.items() if old and again.columns[name] not in ("", old)]
    if differing and not (again.labels and again.labels[0].grader):
        raise InputError(
            f"an earlier row has the same scan with another {differing[0]}; give each row its own scan, "
            "or name each row's grader"
        )
    facts = {}
    for name in (*FACTS, "fovea", "subject"):
        old, new = getattr(first, name), getattr(again, name)
        if old and new and old != new:
            raise InputError(f"{name} is {new}, and {old} in an earlier row of this scan; make them agree")
        facts[name] = old or new
    columns = {
        name: old
        if again.columns[name] in ("", *old.split("; "))
        else f"{old}; {again.columns[name]}".lstrip("; ")
        for name, old in first.columns.items()
    }
    origins = {**first.origins, **again.origins}
    return attrs.evolve(first, **facts, origins=origins, columns=columns, labels=first.labels + again.labels)

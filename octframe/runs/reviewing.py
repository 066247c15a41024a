"""A data set from the scans of a results folder that were accepted or corrected."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from octframe.api.stages import Progress, no_progress
from octframe.base.errors import InputError, OctframeError
from octframe.base.files import PathLike, write_atomically
from octframe.data.boundaries import Boundaries
from octframe.data.regions import Regions
from octframe.io.sources import ScanSource
from octframe.io.tables import column_key, write_table
from octframe.runs.cohort import arrays
from octframe.runs.cohort.jobs import Failed
from octframe.runs.cohort.state import ScanState
from octframe.runs.cohort.store import open_results
from octframe.runs.output import output_folder

ALL, DRAWN = "dataset.csv", "drawn.csv"

_FIRST = ("scan", "series", "labels", "regions", "subject", "grader", "labelled_by")
_ORIGINS = {"model": "model-labelled", "device": "the device's", "labels": "from the data set"}


@attrs.frozen
class ReviewedDataset:
    """The two tables, with the number of scans in each, and the scans that could not be read.

    Attributes:
        table: All that was accepted, and what was drawn in other scans. It is for training.
        drawn_table: Only what a person drew. It is for evaluation. None if nothing was drawn.
    """

    table: Path
    scans: int
    drawn_table: Path | None
    drawn_scans: int
    failed: tuple[Failed, ...]


def make_dataset(
    results: PathLike, out: PathLike, *, subject_per_scan: bool = False, progress: Progress = no_progress
) -> ReviewedDataset:
    """Write the labels of the accepted and the corrected scans, and tables that name them.

    Args:
        results: The output folder of `segment_cohort`.
        out: The folder for the data set. The scans stay where they are.
        subject_per_scan: Whether a scan without a subject is of a person who has no other scan.
        progress: Is told each task's name, its steps done and its steps in all.

    Example:
        ```python
        reviewed = make_dataset("out", "labelled")
        model = octframe.train("fine-tune", reviewed.table)
        ```
    """
    store = open_results(results)
    ids = [
        row["id"]
        for row in store.scans()
        if row["status"] != "failed" and (row["decision"] == "accepted" or row["corrected"] == "yes")
        if row["decision"] != "rejected"
    ]
    sources = [store.source(id) for id in ids]
    for source in (source for source in sources if not source.subject and not subject_per_scan):
        raise InputError(
            f"{results}: '{source.id}' has no subject, so one person could be both trained and tested on. "
            "Segment a data set with the column 'subject' into this folder, or pass --subject-per-scan if "
            "every scan is of another person"
        )
    tables: dict[str, list[dict[str, Any]]] = {ALL: [], DRAWN: []}
    failed: list[Failed] = []
    with output_folder(out, "dataset", tables) as output, output.replacing(last=ALL) as staged:
        for count, source in enumerate(sources, 1):
            try:
                state = store.load(source.id)
            except OctframeError as error:
                failed.append(Failed(source.id, str(error)))
            else:
                for name, row in _write_labels(staged, source, state).items():
                    tables[name].append(row)
            progress("writing labels", count, len(sources))
        if not tables[ALL]:
            reason = failed[0].reason if failed else "accept or correct some with octframe review"
            raise InputError(f"{results}: no scan has labels for a data set; {reason}")
        for name in (name for name in tables if tables[name]):
            _write_table(staged / name, tables[name])
    drawn = Path(out, DRAWN) if tables[DRAWN] else None
    return ReviewedDataset(Path(out, ALL), len(tables[ALL]), drawn, len(tables[DRAWN]), tuple(failed))


def _write_labels(folder: Path, source: ScanSource, state: ScanState) -> dict[str, dict[str, Any]]:
    """Write a scan's label files, and give its row in each table that it belongs in."""
    if state.verdict == "rejected":
        return {}
    facts, rows = _facts(source, state), {}
    if files := _write_files(folder, "drawn", source.id, *_drawn_alone(state)):
        rows[ALL] = rows[DRAWN] = facts | files | {"labelled_by": "drawn"}
    segmented = state.segmented
    if state.verdict == "accepted" and (
        files := _write_files(folder, "accepted", source.id, segmented.boundaries, segmented.regions)
    ):
        kinds = dict.fromkeys(segmented.source(n).kind for n in (*segmented.boundaries, *segmented.regions))
        origins = [f"{_ORIGINS[kind]} and accepted" for kind in kinds if kind in _ORIGINS]
        drawn = ["drawn"] if state.drawn.boundaries or state.drawn.regions else []
        rows[ALL] = facts | files | {"labelled_by": "; ".join(drawn + origins)}
    return rows


def _drawn_alone(state: ScanState) -> tuple[Boundaries, Regions]:
    """What a person drew. A region is known in the A-scans that they drew in, if none of it is a model's."""
    drawn, segmented = state.drawn, state.segmented
    depths = {
        name: np.where(drawn.drawn(name), segmented.boundaries[name], np.nan)
        for name in segmented.boundaries
        if name in drawn.boundaries
    }
    masks, known = {}, {}
    for name in drawn.regions:
        touched, mask = drawn.drawn(name), segmented.regions[name]
        if (own := touched.any(axis=1) & ~(mask & ~touched).any(axis=1)).any():
            masks[name], known[name] = mask & touched, own
    return Boundaries(depths), Regions(masks, known)


def _write_files(
    folder: Path, part: str, id: str, boundaries: Boundaries, regions: Regions
) -> dict[str, str]:
    """The cells `labels` and `regions`, for those that there are."""
    known = Boundaries({name: boundaries[name] for name in boundaries.known_names})
    files, cells = arrays.result_files(known, regions), {}
    for column, name, content in (("labels", arrays.BOUNDARIES, known), ("regions", arrays.REGIONS, regions)):
        if content:
            cells[column] = f"{part}/{id}/{name}"
            write_atomically(folder / cells[column], files[name])
    return cells


def _facts(source: ScanSource, state: ScanState) -> dict[str, Any]:
    """The cells that let the scan be read as it was, and the user's own."""
    origins = state.segmented.scan.origins
    stated = {name: value for name, value in source.stated.items() if origins.get(name) != "file"}
    if "circle" in stated:
        stated |= {"pattern": "circle", "circle_order": stated.pop("circle")}
    if fovea := state.drawn.fovea or source.fovea:
        stated |= {"fovea_bscan": fovea[0], "fovea_ascan": fovea[1]}
    ours = {
        "scan": source.path,
        "series": source.series,
        "subject": source.subject or source.id,
        "grader": state.decision.grader if state.decision and state.verdict == "accepted" else "",
        **stated,
    }
    spelled = {column_key(name): name for name in source.columns}
    own = {name: cell for name, cell in source.columns.items() if column_key(name) not in _FIRST}
    return own | {name if name in _FIRST else spelled.get(name, name): cell for name, cell in ours.items()}


def _write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    names = dict.fromkeys([*_FIRST, *(name for row in rows for name in row)])
    header = [name for name in names if any(row.get(name, "") != "" for row in rows)]
    write_table(path, header, ([row.get(name) for name in header] for row in rows))

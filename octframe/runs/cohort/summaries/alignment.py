"""A follow-up volume against its baseline. The answers are kept, since every run writes the tables anew."""

import json
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import attrs

from octframe.base.files import write_atomically
from octframe.measure.analysis import load_analysis
from octframe.measure.visits import compare_visits
from octframe.report.trends import change_picture
from octframe.runs.cohort.stored import Run, StoredScan
from octframe.runs.cohort.summaries.exams import Key
from octframe.runs.output import WORK

_MAPS = "maps.npz"
_SHOWN = ("retina", "GCIPL")


@attrs.frozen
class Alignment:
    """How a follow-up differs from the baseline, on the baseline's grid.

    Attributes:
        matched: Whether the two scans could be aligned. If not, the rest is empty.
        changes: The change of each value, or None where the scans share too little of its region.
        pictures: By layer, a change map as an address, and its greatest change in micrometres.
    """

    matched: bool
    changes: Mapping[Key, float | None]
    pictures: Mapping[str, tuple[str, float]]


def align(baseline: StoredScan, followup: StoredScan, run: Run) -> Alignment | None:
    """None unless both scans span an area."""
    files = [scan.folder / _MAPS for scan in (baseline, followup)]
    if not all(map(Path.is_file, files)):
        return None
    maps = [file.read_bytes() for file in files]
    inputs = sha256(b"".join([*maps, run.measuring.encode()])).hexdigest()
    cache = followup.folder.parent / WORK / "visits" / f"{followup.id}.json"
    with suppress(OSError, ValueError, KeyError):
        if (kept := json.loads(cache.read_bytes()))["inputs"] == inputs:
            return _restored(kept)
    change = compare_visits(maps[0], maps[1], load_analysis(run.analysis))
    rows, layers = (change.rows, _SHOWN) if change.aligned else ((), ())
    kept = {
        "inputs": inputs,
        "matched": change.aligned,
        "changes": [
            [r.layer, r.region, r.measure, r.unit, r.value if r.value == r.value else None] for r in rows
        ],
        "pictures": {layer: change_picture(change, layer) for layer in layers if layer in change.maps},
    }
    write_atomically(cache, json.dumps(kept))
    return _restored(kept)


def _restored(kept: dict) -> Alignment:
    return Alignment(kept["matched"], {Key(*row[:4]): row[4] for row in kept["changes"]}, kept["pictures"])

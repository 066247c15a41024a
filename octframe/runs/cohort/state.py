"""A scan's segmentation with all that people did to it: correction files, edits and a decision."""

import json
from collections.abc import Mapping
from functools import cached_property, reduce
from pathlib import Path

import attrs
import numpy as np

from octframe.base.errors import InputError
from octframe.data.correction import Correction, Decision, in_depth_order
from octframe.data.scan import Scan
from octframe.data.segmented import Segmented
from octframe.measure.analysis import Analysis
from octframe.measure.measuring import Measured, analyse
from octframe.runs.cohort import arrays
from octframe.runs.cohort.corrections import Meaning
from octframe.runs.cohort.editable import DECISION, EDITS
from octframe.runs.provenance import digest


@attrs.frozen(eq=False)
class ScanState:
    """One scan of a results folder.

    Attributes:
        base: As the models, the device or the labels gave it.
        sha256: The content of the scan's files.
        fovea: The one that the data set gives.
        meanings: What each correction file changes, by its checksum.
        edits: What was changed in the editor. It lies over the correction files.
    """

    id: str
    base: Segmented
    sha256: str
    analysis: Analysis
    fovea: tuple[float, float] | None
    meanings: Mapping[str, Meaning]
    edits: Correction
    decision: Decision | None

    @cached_property
    def from_files(self) -> Correction:
        """What the correction files change."""
        return reduce(
            Correction.then, (m.drawn for m in self.meanings.values()), Correction(self.edits.shape)
        )

    @cached_property
    def drawn(self) -> Correction:
        """All that a person drew. The rest is from `base.source(name)`, which is usually a model."""
        return self.from_files.then(self.edits)

    @cached_property
    def uncorrected(self) -> Segmented:
        """The segmentation under the editor's edits."""
        lines = self.base.boundaries
        for whole in (meaning.whole for meaning in self.meanings.values() if meaning.whole):
            confidence = {name: value for name, value in lines.confidence.items() if name not in whole}
            lines = in_depth_order({**lines.depths, **whole.depths}, confidence | dict(whole.confidence))
        return self.from_files.apply(attrs.evolve(self.base, scan=self._warned(), boundaries=lines))

    def _warned(self) -> Scan:
        """The scan, with a warning if a correction was made on other pictures of it."""
        base = self.base
        found = base.boundaries.only(name for name in base.boundaries if base.source(name).kind != "labels")
        for bscans in filter(len, (meaning.moved(found) for meaning in self.meanings.values())):
            warning = (
                f"its correction may be misplaced: the retina in B-scan {bscans[0]} is not where it was when "
                "that was made, as if the file is now read in another way; check it, and accept or redo it"
            )
            return attrs.evolve(base.scan, warnings=(*base.scan.warnings, warning))
        return base.scan

    @cached_property
    def segmented(self) -> Segmented:
        return self.edits.apply(self.uncorrected, push=True)

    @cached_property
    def measured(self) -> Measured:
        return analyse(self.segmented, self.analysis, self.edits.fovea or self.fovea)

    @cached_property
    def revision(self) -> str:
        """Changes with the scan, its scale, a boundary, a region, or a given fovea."""
        scan, lines, regions = self.segmented.scan, self.segmented.boundaries, self.segmented.regions
        depths = {
            name: np.where(np.isnan(depth), np.float32(np.nan), depth) for name, depth in lines.depths.items()
        }
        masks = {name: np.packbits(mask) for name, mask in regions.masks.items()}
        scale = scan.axial_um, scan.lateral_um, scan.bscan_um, scan.eye
        return digest(self.sha256, scale, depths, masks, self.edits.fovea or self.fovea)[:16]

    @property
    def basis(self) -> str:
        """What a decision is about: the revision, the fovea as it was found, and the checks that doubt it."""
        fovea = self.measured.fovea
        place = f"{fovea.bscan:.1f},{fovea.ascan:.0f}" if fovea else "none"
        return " ".join([self.revision, place, *sorted({reason.check for reason in self.measured.reasons})])

    @property
    def reopened(self) -> bool:
        """Whether the decision was about another result, or accepted it before a doubt came up."""
        if not self.decision:
            return False
        seen = self.decision.basis.split()
        if seen[:1] != [self.revision]:
            return True
        now = self.basis.split()
        return self.decision.verdict == "accepted" and not set(now) <= set(seen)

    def with_decision(self, decision: Decision | None) -> "ScanState":
        """The same with another decision, without measuring it again."""
        decided = attrs.evolve(self, decision=decision)
        for name in ("segmented", "measured", "revision"):
            object.__setattr__(decided, name, getattr(self, name))
        return decided

    @property
    def verdict(self) -> str:
        """The cell `decision` of the tables."""
        return "reopened" if self.reopened else self.decision.verdict if self.decision else ""


def pack_edits(edits: Correction, seen: Mapping[str, Meaning]) -> bytes:
    """The content of `edits.npz`. It names the correction files that the editor showed."""
    return arrays.to_npz(arrays.pack_correction(edits) | {"seen": np.array(list(seen), str)})


def unpack_edits(
    folder: Path, content: bytes | None, shape: tuple[int, int, int], meanings: Mapping[str, Meaning]
) -> Correction:
    """The editor's edits, without the places that a later correction file names."""
    if content is None:
        return Correction(shape)
    packed = arrays.read_npz(folder / EDITS, content)
    if "seen" not in packed or (edits := arrays.unpack_correction(packed)).shape != shape:
        raise InputError(f"{folder / EDITS}: it holds no edits of this scan; move it out of its folder")
    for later in (meanings[name].drawn for name in meanings if name not in packed["seen"].tolist()):
        boundaries, regions = (
            {name: each.without(newer[name].index) if name in newer else each for name, each in older.items()}
            for older, newer in ((edits.boundaries, later.boundaries), (edits.regions, later.regions))
        )
        edits = Correction(shape, boundaries, regions, edits.fovea)
    return edits


def unpack_decision(folder: Path, content: bytes | None) -> Decision | None:
    try:
        return None if content is None else Decision(**json.loads(content))
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder / DECISION}: it is damaged; remove it, and decide again") from error


def read_saved(folder: Path) -> dict[str, bytes]:
    """The content of the files that the editor saves, if they are there."""
    saved = {}
    for name in (EDITS, DECISION):
        try:
            saved[name] = (folder / name).read_bytes()
        except FileNotFoundError:
            continue
    return saved

"""When two scans differ by how they were taken, so that their difference says little of the eye."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs

from octframe.io.magnification import um_per_degree
from octframe.runs.cohort.records import Facts
from octframe.runs.cohort.summaries.exams import Exam, Key, Value, Values

_SIDE, _AREA = 1.1, 1.05  # the most that two fields may differ
_USUAL_LENGTH_MM = 24.0
_PIT_UM = 80.0  # a B-scan further from the fovea misses the floor of the pit


class Field(NamedTuple):
    """The length of a scan's B-scans and its extent across them, as in an eye of the usual length."""

    along: float
    across: float

    @classmethod
    def of(cls, facts: Facts) -> "Field":
        """An extent that the scan lacks, or does not state, is 1."""
        length = facts.axial_length_mm if facts.lateral_from == "axial length" else None
        scale = um_per_degree(_USUAL_LENGTH_MM) / um_per_degree(length or _USUAL_LENGTH_MM)
        along, across = (facts.lateral_um or 0) * facts.ascans, (facts.bscan_um or 0) * (facts.bscans - 1)
        return cls(along * scale or 1, across * scale or 1)

    @classmethod
    def usual(cls, exams: Sequence[Exam]) -> "Field":
        """The middle one by area."""
        fields = sorted((cls.of(exam.facts) for exam in exams), key=lambda each: each.along * each.across)
        return fields[(len(fields) - 1) // 2]


@attrs.frozen
class Unlike:
    """Why values cannot be compared: any, those of the whole scan, its volumes, and those at the fovea."""

    every: str = ""
    whole: str = ""
    volumes: str = ""
    subfoveal: str = ""

    @classmethod
    def among(cls, exams: Sequence[Exam]) -> "Unlike":
        facts = [exam.facts for exam in exams]
        unlike = cls.by_field([Field.of(each) for each in facts], facts[0].pattern)
        if len({each.axial_length_corrected for each in facts}) > 1:
            unlike = attrs.evolve(unlike, every="only some of the scans are corrected for axial length")
        if len({each.device for each in facts} - {None}) > 1:
            unlike = attrs.evolve(unlike, every="the scans are from different devices")
        if (missed := max(map(_from_fovea, facts))) > _PIT_UM:
            why = f"the nearest B-scan is {missed:.0f} um from the fovea (over {_PIT_UM:g})"
            unlike = attrs.evolve(unlike, subfoveal=why)
        return unlike

    @classmethod
    def by_field(cls, fields: Sequence[Field], pattern: str) -> "Unlike":
        areas = [along * across for along, across in fields]
        if any(max(sides) > _SIDE * min(sides) for sides in zip(*fields, strict=True)):
            if pattern == "circle":
                return cls(every=f"the circles differ in size (by over {_SIDE - 1:.0%})")
            return cls(whole=f"the scans differ in length or width (by over {_SIDE - 1:.0%})")
        if max(areas) > _AREA * min(areas):
            return cls(volumes=f"the scans differ in area (by over {_AREA - 1:.0%})")
        return cls()

    def reason(self, key: Key, aligned: bool = False) -> str:
        """An aligned value is taken over the area that both scans cover, so their fields may differ."""
        if self.every or (key.region == "all" and not aligned):
            return self.every or self.whole or (self.volumes if key.unit == "mm3" else "")
        return self.subfoveal if key.region == "subfoveal" and key.layer != "choroid" else ""

    def marked(self, values: Values) -> Values:
        return {key: Value(number, self.reason(key) or doubt) for key, (number, doubt) in values.items()}


def _from_fovea(facts: Facts) -> float:
    """The distance from the fovea to a raster's nearest B-scan."""
    bscan = facts.fovea_bscan or 0
    return abs(bscan - round(bscan)) * (facts.bscan_um or 0)

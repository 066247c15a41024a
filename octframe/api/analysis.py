"""The protocols of what comes after segmenting: measurements and quality checks.

Both are frozen attrs classes with a `name`, like stages: the fields are the YAML parameters, and the
docstring is the help. They learn nothing. Either may also have:

- `default = True`, to run unless a user turns it off. Others run only when the settings name them.
- `version`: raise it when the same parameters would give another result.
- `names_layers`: the parameters that are lists of layers, so that a misspelt layer is refused at once.

A measurement that needs nothing but `thickness_maps(segmented)` may also have `from_maps(maps)`, which gives
its rows from those maps. Visits are then compared in its regions too, after the two scans are aligned.
"""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Protocol, runtime_checkable

from octframe.api.results import Finding, Map, Measurement, Picture, Profile, Reason
from octframe.data.segmented import Segmented


@runtime_checkable
class Measurer(Protocol):
    name: ClassVar[str]

    def measure(self, segmented: Segmented) -> Iterable[Measurement | Map | Profile | Picture | Finding]:
        """The values of a scan, and anything that shows them. Nothing, for a scan that it does not suit."""


@runtime_checkable
class QualityCheck(Protocol):
    name: ClassVar[str]

    def check(self, segmented: Segmented, rows: Sequence[Measurement]) -> Iterable[Reason]:
        """The reasons, if any, to doubt some of the `rows`."""

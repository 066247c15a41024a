"""The protocol of metrics, which `evaluate` and studies report beside their own.

A metric is a frozen attrs class with a `name`, like a stage: the fields are its YAML parameters, and the
docstring is its help. Lower values are better, unless it has `higher_is_better = True`.
"""

from collections.abc import Iterable
from typing import ClassVar, Protocol, runtime_checkable

import attrs

from octframe.data.segmented import Segmented


@attrs.frozen
class Score:
    """One value of a metric in one scan. The scores of several scans are pooled as a weighted mean.

    Attributes:
        value: A finite number.
        part: The boundary, layer or region that it is about, if any. It is also reported as `metric:part`.
        weight: How much it counts, such as the number of points behind it. More than 0.

    Example:
        >>> Score(0.8, "ILM", weight=512)
        Score(value=0.8, part='ILM', weight=512.0)
    """

    value: float = attrs.field(converter=float)
    part: str = attrs.field(default="", validator=attrs.validators.instance_of(str))
    weight: float = attrs.field(default=1.0, converter=float)

    def __attrs_post_init__(self) -> None:
        if not (abs(self.value) < float("inf") and 0 < self.weight < float("inf")):
            raise ValueError(f"a score needs a finite value and a weight above 0, not {self}")


@runtime_checkable
class Metric(Protocol):
    """Scores a method's result for one scan against the ground truth.

    Example:
        >>> @attrs.frozen
        ... class Within:
        ...     name = "within"
        ...     higher_is_better = True
        ...     def compare(self, found, truth):
        ...         for name in truth.boundaries:
        ...             labels = truth.boundaries[name]
        ...             near = abs(found.boundaries[name] - labels) <= 1
        ...             yield Score(near[labels == labels].mean(), name)
    """

    name: ClassVar[str]

    def compare(self, found: Segmented, truth: Segmented) -> Iterable[Score]:
        """The scores of one scan. Nothing, for a scan that the metric does not suit.

        Both arguments have the same boundaries and regions, each labelled somewhere in the scan. Where the
        method gave no answer, a boundary of `found` is NaN and a region is empty.
        """

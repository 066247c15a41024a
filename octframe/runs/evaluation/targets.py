"""Which boundaries and regions a method finds, and which of them can be compared."""

from collections.abc import Iterable, Iterator, Sequence

import attrs

from octframe.data.regions import UNIONS, in_order
from octframe.data.segmented import Segmented


@attrs.frozen
class Targets:
    """The names of some boundaries, top first, and of some regions."""

    boundaries: tuple[str, ...] = ()
    regions: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[str]:
        return iter((*self.boundaries, *self.regions))

    def __bool__(self) -> bool:
        return bool(self.boundaries or self.regions)

    def __and__(self, other: "Targets") -> "Targets":
        """What both have, in this order. Parts such as IRF and SRF also stand for their union, `fluid`."""
        theirs = other._with_unions()
        return Targets(
            tuple(name for name in self.boundaries if name in other.boundaries),
            tuple(name for name in self._with_unions() if name in theirs),
        )

    def without(self, other: "Targets") -> tuple[str, ...]:
        """The names that cannot be compared with anything of `other`."""
        shared = self & other
        covered = {*shared, *(part for name in shared.regions for part in UNIONS.get(name, ()))}
        return tuple(name for name in self if name not in covered)

    def _with_unions(self) -> tuple[str, ...]:
        unions = (name for name, parts in UNIONS.items() if set(parts) <= set(self.regions))
        return in_order((*self.regions, *unions))


def targets_of(segmented: Segmented) -> Targets:
    """The names of its boundaries and regions."""
    return Targets(segmented.boundaries.names, segmented.regions.names)


def all_targets(several: Iterable[Targets]) -> Targets:
    """What any of them has."""
    each = list(dict.fromkeys(several))
    return Targets(merged(one.boundaries for one in each), in_order(n for one in each for n in one.regions))


def shared_targets(several: Iterable[Targets]) -> Targets:
    """The boundaries of all that have boundaries, and the regions of all that have regions."""
    each = [one & one for one in dict.fromkeys(several)]
    kinds = [one.boundaries for one in each if one.boundaries], [one.regions for one in each if one.regions]
    return Targets(*(tuple(n for n in merged(kind) if all(n in names for names in kind)) for kind in kinds))


def without_unions(regions: Sequence[str]) -> tuple[str, ...]:
    """Leave out a union such as `fluid` where its parts are there."""
    return tuple(name for name in regions if not set(UNIONS.get(name, ())) & set(regions))


def merged(orders: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """Each name once, in the order of the longest sequence."""
    return tuple(dict.fromkeys(name for names in sorted(orders, key=len, reverse=True) for name in names))

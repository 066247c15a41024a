"""Reading the keys of a study or of one of its steps."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from octframe.api.parameters import INVALID, known_keys, structure
from octframe.base.yamlfile import Problems, place_of
from octframe.runs.study.changes import Change
from octframe.runs.study.plan import Axis, Option


class Entries:
    """The keys of a study or a step, read one by one. A wrong value is recorded, and gives the default."""

    def __init__(
        self, data: Mapping[Any, Any], known: tuple[str, ...], owner: str, place: str, problems: Problems
    ):
        keys = known_keys(data, known, owner, place, problems)
        self.values = {name: data[key] for name, key in keys.items() if data[key] is not None}
        self.places = {name: place_of(data, key, place) for name, key in keys.items()}
        self.start, self.problems = place, problems

    def place(self, key: str) -> str:
        return self.places.get(key, self.start)

    def typed(self, key: str, hint: Any, default: Any) -> Any:
        value = structure(self.values.get(key, default), hint, f"'{key}'", self.place(key), self.problems)
        return default if value is INVALID else value

    def whole(self, key: str, default: int, allowed: range) -> int:
        if (value := self.typed(key, int, default)) not in allowed:
            self.problems.add(self.place(key), f"'{key}' must be from {allowed[0]} to {allowed[-1]}")
        return value

    def items(self, key: str, kind: Any, shape: str) -> list[tuple[str | None, Any, str]]:
        if key not in self.values:
            return []
        return _items(self.values[key], kind, f"'{key}' must be {shape}", self.place(key), self.problems)

    def several(self, key: str, shape: str) -> list[tuple[str | None, Any, str]]:
        """The items of a list, or of a mapping from labels. A single name stands for a list of one."""
        if isinstance(self.values.get(key), str | Path):
            return [(None, self.values[key], self.place(key))]
        return self.items(key, list | Mapping, shape)

    def changes(self, value: Any, place: str) -> tuple[Change, ...]:
        if value in (None, {}):
            return ()
        complaint = "changes are a mapping, as in {classifier.trees: 20}"
        items = _items(value, Mapping, complaint, place, self.problems)
        return tuple(Change(str(path), new, where) for path, new, where in items)

    def axes(self, pipelines: Axis) -> tuple[Axis, ...]:
        """Those of `pipelines`, the variants and the paths of the grid that have values."""
        listed = self.items("variants", Mapping, "a mapping from labels to changes")
        variants = (
            Option(str(label), str(label), self.changes(value, place)) for label, value, place in listed
        )
        axes = pipelines, Axis("variant", tuple(variants)), *self._grid()
        for axis in axes:
            for label, count in Counter(option.label for option in axis.options).items():
                if count > 1:
                    self.problems.add(self.start, f"{axis.name} '{label}' comes twice; remove or label one")
        return tuple(axis for axis in axes if axis.options)

    def _grid(self) -> Iterator[Axis]:
        grid = self.items("grid", Mapping, "a mapping from paths to their values")
        endings = [str(path).rpartition(".")[2] for path, _, _ in grid]
        for ending, (path, values, where) in zip(endings, grid, strict=True):
            name, options = ending if endings.count(ending) == 1 else str(path), []
            complaint = f"'{path}' must have a list of values"
            for given, value, place in _items(values, list | Mapping, complaint, where, self.problems):
                label = given or _label(value)
                options.append(Option(label, given or f"{name}={label}", (Change(str(path), value, place),)))
            yield Axis(name, tuple(options))


def _items(
    value: Any, kind: Any, complaint: str, place: str, problems: Problems
) -> list[tuple[str | None, Any, str]]:
    """The label, value and place of each item of a mapping or list. Those of a list have no label."""
    value = list(value) if isinstance(value, tuple | range) else value
    if not isinstance(value, kind) or not value:
        problems.add(place, f"{complaint}, and not empty" if isinstance(value, kind) else complaint)
        return []
    if isinstance(value, Mapping):
        return [(str(key), item, place_of(value, key, place)) for key, item in value.items()]
    return [(None, item, place_of(value, index, place)) for index, item in enumerate(value)]


def _label(value: Any) -> str:
    if isinstance(value, Mapping):
        return (
            " ".join(_label(item) if key == "use" else f"{key}={_label(item)}" for key, item in value.items())
            or "defaults"
        )
    if isinstance(value, list | tuple):
        return "+".join(map(_label, value)) or "none"
    return "none" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

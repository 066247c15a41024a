"""Changing a pipeline's plain values by path, so that errors still point at the line of the change."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from octframe.base.errors import suggest
from octframe.base.yamlfile import Items, Problems, Section


@attrs.frozen(eq=False)
class Change:
    """A new value for a path such as `features.box-gradients.offsets`, and its `file:line`."""

    path: str
    value: Any
    place: str


def placed(value: Any) -> Any:
    """A deep copy in `Section` and `Items`, with the places that `value` has."""
    copy: Section | Items
    if isinstance(value, Mapping):
        copy = Section()
        copy.update({key: placed(item) for key, item in value.items()})
    elif isinstance(value, list | tuple):
        copy = Items()
        copy.extend(map(placed, value))
    else:
        return value
    copy.places.update(getattr(value, "places", {}))
    return copy


class _Removed(str):
    """Holds a removed stage's place until all changes are made, so that `NAME#2` keeps its meaning."""


def changed(pipeline: Mapping[str, Any], changes: Iterable[Change], problems: Problems) -> Section:
    """A copy with the changes made. Those whose path leads nowhere are recorded."""
    data = placed(pipeline)
    for change in changes:
        _apply(data, change, problems)
    _drop_removed(data)
    return data


def _drop_removed(node: Any) -> None:
    if isinstance(node, Items):
        kept = [index for index, item in enumerate(node) if not isinstance(item, _Removed)]
        node.places = {new: node.places[old] for new, old in enumerate(kept) if old in node.places}
        node[:] = [node[index] for index in kept]
    for child in node.values() if isinstance(node, Section) else node if isinstance(node, Items) else ():
        _drop_removed(child)


def _apply(pipeline: Section, change: Change, problems: Problems) -> None:
    node: Any = pipeline
    rest = change.path.strip().lower()
    while True:
        keys = _stage_labels(node) if isinstance(node, Items) else {str(key).lower(): key for key in node}
        # A stage's name may hold dots, so the longest match counts.
        name = max((key for key in keys if f"{rest}.".startswith(f"{key}.")), key=len, default=rest)
        if name == rest and (name in keys or _can_add(node, name, change.value)):
            return _put(node, keys.get(name), name, change)
        if name not in keys:
            part = rest.partition(".")[0]
            return problems.add(change.place, f"'{change.path}': there is no '{part}'; {suggest(part, keys)}")
        if isinstance(node[keys[name]], _Removed):
            return problems.add(change.place, f"'{change.path}': an earlier change removes '{name}'")
        if isinstance(node[keys[name]], str) and (
            isinstance(node, Items) or name in ("select", "classifier")
        ):
            node[keys[name]] = placed({"use": node[keys[name]]})
        node, rest = node[keys[name]], rest[len(name) + 1 :]
        if not isinstance(node, Section | Items):
            return problems.add(
                change.place, f"'{change.path}': '{name}' has no parameters; set it as a whole"
            )


def _stage_labels(stages: Items) -> dict[str, int]:
    labels: dict[str, int] = {}
    names: list[str] = []
    for index, stage in enumerate(stages):
        spelled = (
            {str(key).lower(): stage[key] for key in stage}.get("use")
            if isinstance(stage, Section)
            else stage
        )
        names.append(name := str(spelled).lower())
        labels[name + (f"#{names.count(name)}" if names.count(name) > 1 else "")] = index
    return labels


def _can_add(node: Section | Items, name: str, value: Any) -> bool:
    """A list takes a new stage. A mapping takes any key, which the pipeline's own check then judges."""
    return isinstance(value, Mapping) if isinstance(node, Items) else "." not in name


def _put(node: Section | Items, key: Any, name: str, change: Change) -> None:
    value = placed(change.value)
    if isinstance(node, Section):
        key = name if key is None else key
    elif value is None:
        value = _Removed(name.partition("#")[0])
    else:
        if isinstance(value, Section) and "use" not in map(str.lower, value):
            value["use"] = name.partition("#")[0]
        if key is None:
            key = len(node)
            node.append(None)
    node[key], node.places[key] = value, change.place

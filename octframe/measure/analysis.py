"""The measurements and quality checks to run, with their parameters: the content of a settings file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from octframe.api.analysis import Measurer, QualityCheck
from octframe.api.parameters import INVALID, known_keys, structure, structure_stage, unstructure
from octframe.api.registry import registry
from octframe.base.errors import suggest
from octframe.base.files import PathLike
from octframe.base.yamlfile import Problems, place_of, read_yaml
from octframe.pipeline.definition import FORMAT, check_format

_KINDS: dict[str, type] = {"measurements": Measurer, "checks": QualityCheck}


@attrs.frozen
class Analysis:
    """Every measurement and quality check that is to run."""

    measurements: tuple[Measurer, ...] = attrs.field(default=(), converter=tuple)
    checks: tuple[QualityCheck, ...] = attrs.field(default=(), converter=tuple)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with all defaults filled in."""
        return {key: unstructure(getattr(self, key)) for key in _KINDS}


AnalysisLike = Analysis | Mapping[str, Any] | PathLike | None


def load_analysis(source: AnalysisLike = None) -> Analysis:
    """The default measurements and quality checks, as changed by a user's settings.

    Args:
        source: A YAML file, or the same content as a mapping. An entry under `measurements` or `checks` is
            added, or replaces the default one of its name. Names under `without` are turned off.

    Example:
        >>> "confidence" in [check.name for check in load_analysis({"without": ["confidence"]}).checks]
        False
    """
    if isinstance(source, Analysis):
        return source
    problems = Problems()
    if source is None or isinstance(source, Mapping):
        analysis = _parse({"octframe": FORMAT} | dict(source or {}), "settings", problems)
    else:
        analysis = _parse(read_yaml(Path(source), problems), f"{source}:1", problems)
    problems.raise_any()
    return analysis


def _parse(data: Any, place: str, problems: Problems) -> Analysis:
    if not isinstance(data, Mapping):
        problems.add(place, "settings are a mapping with 'octframe: 1', and 'measurements' or 'checks'")
        return INVALID
    keys = known_keys(data, ["octframe", *_KINDS, "without"], "a settings file", place, problems)
    given = {name: (data[key], place_of(data, key, place)) for name, key in keys.items()}
    check_format(*given.get("octframe", (None, place)), problems)
    catalogues = {key: registry().catalogue_of(kind) for key, kind in _KINDS.items()}
    known = [name for catalogue in catalogues.values() for name in catalogue]
    without = set()
    for entry, where in _entries(*given.get("without", (None, place))):
        if (name := structure(entry, str, "each of 'without'", where, problems)) is not INVALID:
            without.add(name.lower())
            if name.lower() not in known:
                problems.add(where, f"unknown measurement or check '{name}'; {suggest(name, known)}")
    parts = {}
    for key, catalogue in catalogues.items():
        entries = _entries(*given.get(key, (None, place)))
        named = [
            entry if isinstance(entry, _KINDS[key]) else structure_stage(entry, _KINDS[key], where, problems)
            for entry, where in entries
        ]
        named = [each for each in named if each is not INVALID]
        replaced = without | {each.name for each in named}
        defaults = [name for name in catalogue if getattr(catalogue[name], "default", False)]
        parts[key] = [*(catalogue[name]() for name in defaults if name not in replaced), *named]
    return Analysis(**parts)


def _entries(value: Any, place: str) -> list[tuple[Any, str]]:
    """The items of a list, or a single one, each with its place."""
    if isinstance(value, list | tuple):
        return [(entry, place_of(value, index, place)) for index, entry in enumerate(value)]
    return [] if value is None else [(value, place)]

"""Reading a study's design: fixed methods, seeds, learning curves, test sets and perturbations."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from octframe.api.parameters import INVALID, known_keys, structure
from octframe.base.errors import OctframeError, counted
from octframe.base.files import PathLike
from octframe.data.scan import Example
from octframe.pipeline.model import Model
from octframe.runs.evaluation.methods import Method, load_method, with_own_names
from octframe.runs.study.entries import Entries
from octframe.runs.study.perturbations import RANGES, Perturbation
from octframe.runs.study.plan import CURVE, Axis, Option

MAX_SEEDS = 100
MAX_PERTURBATIONS = 100

Data = Sequence[Example] | PathLike
OutsideSets = PathLike | Sequence[PathLike] | Mapping[str, Data]


def read_methods(entries: Entries, folder: Path, taken: Iterable[str]) -> tuple[Method, ...]:
    """The fixed variants of a step, under names that are not `taken`."""
    methods = []
    for label, value, place in entries.several("methods", "a list of models, 'device' or folders"):
        legend = None
        if isinstance(value, Mapping):
            keys = Entries(value, ("folder", "legend"), "a method", place, entries.problems)
            value, legend = keys.typed("folder", str, ""), keys.typed("legend", str | None, None)
        if not isinstance(value, str | Path | Model) or not value:
            complaint = "a method is a model, 'device', a folder, or {folder: FOLDER, legend: FILE}"
            entries.problems.add(place, complaint)
            continue
        try:
            method = load_method(value, legend, folder)
        except OctframeError as error:
            advice = "; list it under 'pipelines' to train it" * ("needs training" in str(error))
            entries.problems.add(place, str(error).partition("; run ")[0] + advice)
            continue
        methods.append(attrs.evolve(method, name=label or method.name))
    return tuple(with_own_names(methods, list(taken)))


def read_seeds(entries: Entries, axes: Sequence[Axis]) -> tuple[tuple[int, ...], tuple[Axis, ...]]:
    """The seeds under `seeds` or in the grid, and the other axes. Seeds are repeats, and never compete."""
    place, given = entries.place("seeds"), entries.values.get("seeds")
    for axis in (axis for axis in axes if _is_seeds(axis)):
        if given is not None:
            entries.problems.add(place, "'seeds' and the grid both give seeds; keep one")
        changes = [option.changes[0] for option in axis.options]
        place, given = changes[0].place, list({repr(one.value): one.value for one in changes}.values())
    seeds = (
        () if given is None else structure(given, int | tuple[int, ...], "'seeds'", place, entries.problems)
    )
    seeds = () if seeds is INVALID else range(seeds) if isinstance(seeds, int) else seeds
    if len(seeds) > MAX_SEEDS or (given in (0, []) and not seeds):
        entries.problems.add(place, f"give from 1 to {MAX_SEEDS} seeds")
        seeds = ()
    if len(set(seeds)) < len(seeds) or not all(0 <= seed < 2**31 for seed in seeds):
        entries.problems.add(place, f"seeds must differ from each other, and be from 0 to {2**31 - 1}")
    return tuple(seeds), tuple(axis for axis in axes if not _is_seeds(axis))


def read_curve(entries: Entries) -> tuple[Axis, ...]:
    """The axis of a learning curve, if the step has one."""
    sizes: list[int | None] = []
    for _, value, place in entries.items("training_subjects", list, "a list such as [1, 2, 4, all]"):
        if (type(value) is int and value > 0) or str(value).lower() == "all":
            sizes.append(value if type(value) is int else None)
        else:
            entries.problems.add(place, f"a number of training subjects is 1 or more, or all; not {value!r}")
    options = (
        Option(str(size or "all"), counted(size, "subject") if size else "all subjects", subjects=size)
        for size in sorted(set(sizes), key=lambda size: size or 2**63)
    )
    return (Axis(CURVE, tuple(options)),) if sizes else ()


def read_tests(entries: Entries, folder: Path) -> dict[str, Path]:
    """The outside test sets."""
    named = []
    for label, value, place in entries.several("test", "a list of data sets"):
        if isinstance(value, str | Path) and (folder / value).is_file():
            named.append((label, folder / value))
        else:
            entries.problems.add(
                place, f"there is no data set {value}; give its path from the study's folder"
            )
    return _named(named)


def with_tests(own: Mapping[str, Path], further: OutsideSets) -> dict[str, Data]:
    """A study's own test sets and further ones, by name."""
    paths = [further] if isinstance(further, str | os.PathLike) else further
    given = list(paths.items()) if isinstance(paths, Mapping) else [(None, path) for path in paths]
    return _named([*own.items(), *given])


def _named(tests: Sequence[tuple[str | None, Any]]) -> dict[str, Any]:
    """A data set without a label is named by its stem, or by its folder if the stem is `dataset`."""
    uses: Counter[str] = Counter()
    named = {}
    for label, source in tests:
        path = Path(source).resolve() if isinstance(source, str | Path) else Path("test")
        name = label or (path.parent.name if path.stem.lower() == "dataset" else path.stem)
        uses[name] += 1
        named[name + (f"#{uses[name]}" if uses[name] > 1 else "")] = source
    return named


def read_perturbations(entries: Entries) -> tuple[Perturbation, ...]:
    """The perturbations of the test scans."""
    shape = "a mapping such as {noise: [0.05, 0.1]}"
    listed = {kind: (value, place) for kind, value, place in entries.items("perturbations", Mapping, shape)}
    if not listed:
        return ()
    start, problems = entries.place("perturbations"), entries.problems
    found = []
    for kind, key in known_keys(
        entries.values["perturbations"], RANGES, "'perturbations'", start, problems
    ).items():
        (value, place), (least, most) = listed[str(key)], RANGES[kind]
        amounts = structure(value, float | tuple[float, ...], f"'{kind}'", place, problems)
        for amount in () if amounts is INVALID else amounts if isinstance(amounts, tuple) else (amounts,):
            if not least <= amount <= most:
                problems.add(place, f"'{kind}' must be from {least:g} to {most:g}, not {amount:g}")
            found.append(Perturbation(kind, amount))
    if len(found) > MAX_PERTURBATIONS:
        problems.add(start, f"there are more perturbations than the limit of {MAX_PERTURBATIONS}")
    return tuple({one.name: one for one in found}.values())


def _is_seeds(axis: Axis) -> bool:
    """Whether all that its options change is the seed."""
    paths = [[change.path.strip().lower() for change in option.changes] for option in axis.options]
    return all(one == ["seed"] for one in paths)

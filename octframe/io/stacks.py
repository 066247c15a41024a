"""Putting the pictures of a folder in the order of their B-scans, by their names."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from octframe.base.errors import InputError
from octframe.io.folders import natural_key

_EYE = re.compile(r"(?<![a-z])(od|os|right|left|[rl])(?![a-z])", re.IGNORECASE)
_RENAME = "number the pictures of one volume without gaps, and move other pictures away"


def split_by_eye(files: Sequence[Path]) -> dict[str, list[Path]]:
    """The pictures of each eye, if names such as `OD_1` and `OS_1` tell two apart; else all under ""."""
    words = [[word.upper() for word in _EYE.findall(file.stem)] for file in files]
    for column in zip(*words, strict=False):
        if set(column) in ({"OD", "OS"}, {"R", "L"}, {"RIGHT", "LEFT"}):
            pairs = list(zip(column, files, strict=True))
            return {eye: [file for word, file in pairs if word == eye] for eye in sorted(set(column))}
    return {"": list(files)}


def check_stack(files: Sequence[Path]) -> list[Path]:
    """The pictures of one volume in order.

    Args:
        files: Pictures of one folder, whose names differ by a number that rises in equal steps.

    Raises:
        InputError: If a picture is missing or there twice, or the names do not give an order.

    Example:
        >>> [file.name for file in check_stack([Path("b10.png"), Path("b9.png")])]
        ['b9.png', 'b10.png']
    """
    ordered = sorted(files, key=lambda file: natural_key(file.stem))
    _refuse_copies(ordered)
    if len(ordered) < 2:
        return ordered
    if counted := _by_letters(ordered):
        return counted
    folder, keys = ordered[0].parent, [natural_key(file.stem)[0] for file in ordered]
    if all(re.fullmatch(r"[0-9A-F]{6,8}", file.stem) for file in ordered) and max(map(len, keys)) > 3:
        raise InputError(
            f"{folder}: names such as {ordered[0].name}, from Heidelberg's XML export, do not give the order "
            "of the B-scans; pass the export's XML file instead"
        )
    words = [tuple(key[::2]) for key in keys]
    usual = Counter(words).most_common(1)[0][0]
    if odd := [file for file, each in zip(ordered, words, strict=True) if each != usual]:
        raise InputError(
            f"{folder}: {odd[0].name} and {ordered[words.index(usual)].name} are not named as B-scans of one "
            f"volume; {_RENAME}"
        )
    _refuse_gaps(ordered, [[int(number) for number in key[1::2]] for key in keys])
    return ordered


def _refuse_copies(files: Sequence[Path]) -> None:
    stems: dict[str, Path] = {}
    for file in files:
        if (twin := stems.setdefault(file.stem.casefold(), file)) != file:
            raise InputError(
                f"{file.parent}: {twin.name} and {file.name} are the same B-scan; keep one of them"
            )
    for stem, file in stems.items():  # a copy or a mask, as in "b7 - Copy" beside "b7"
        for number in re.finditer(r"\d(?=\D)(?!\.\d)", stem):
            if original := stems.get(stem[: number.end()]):
                raise InputError(
                    f"{file.parent}: {original.name} and {file.name} have one number; keep one of them"
                )


def _by_letters(files: Sequence[Path]) -> list[Path]:
    """The order of names that count one by one in hexadecimal or in letters, or nothing."""
    stems = [file.stem.casefold() for file in files]
    ends = [stem[len(os.path.commonprefix(stems)) :] for stem in stems]  # noqa: RUF071 (names, not paths)
    for base in () if all(map(str.isdigit, ends)) else (16, 36):
        with suppress(ValueError):
            numbers = [int(end, base) for end in ends]
            if sorted(numbers) == list(range(min(numbers), min(numbers) + len(numbers))):
                return [file for _, file in sorted(zip(numbers, files, strict=True))]
    return []


def _refuse_gaps(files: Sequence[Path], numbers: list[list[int]]) -> None:
    """One of the numbers in the names must count the B-scans."""
    folder = files[0].parent
    counters = [column for column in zip(*numbers, strict=True) if all(a < b for a, b in pairwise(column))]
    if not counters:
        raise InputError(
            f"{folder}: the numbers in the names from {files[0].name} to {files[-1].name} repeat or start "
            f"again, as if there were several volumes; {_RENAME}"
        )
    steps = [[b - a for a, b in pairwise(column)] for column in counters]
    closest = min(steps, key=sum)
    if len(set(closest)) > 1:
        before = next(index for index, step in enumerate(closest) if step > min(closest))
        raise InputError(
            f"{folder}: a B-scan is missing between {files[before].name} and {files[before + 1].name}; "
            "add it, or number the pictures without gaps"
        )

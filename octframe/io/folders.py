"""The files of a folder, in the order in which people number them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from octframe.base.errors import InputError

MARKER = ".octframe"
"""A folder that holds a file of this name is octframe's own output, and is not searched for scans."""

MAX_NESTING = 64


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts b2 before b10, in any letter case."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The visible files and subfolders. A broken link counts as a file, so that it is reported."""
    files, folders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110  (never raises)
                files.append(entry.name)
            elif entry.is_dir():
                folders.append(entry.name)
            elif entry.is_file():
                files.append(entry.name)
    return (
        [folder / name for name in sorted(files, key=natural_key)],
        [folder / name for name in sorted(folders, key=natural_key)],
    )


def list_files(folder: Path) -> list[Path]:
    """The visible files that lie directly in a folder, in natural order."""
    return _entries(folder)[0]


def walk(root: Path, exclude: Path | None = None) -> Iterator[tuple[Path, list[Path] | None]]:
    """Each folder from `root` down with its files, or with None if it cannot be listed.

    Links are followed, and no folder comes twice. Output folders below `root` are left out.
    """
    seen = {exclude.resolve()} - {root.resolve()} if exclude else set()
    pending = [root]
    while pending:
        folder = pending.pop()
        if len(folder.parts) - len(root.parts) > MAX_NESTING:
            raise InputError(
                f"{root}: its folders nest deeper than the limit of {MAX_NESTING}; name a deeper one"
            )
        try:
            if (real := folder.resolve()) in seen or (folder != root and (folder / MARKER).exists()):
                continue
            seen.add(real)
            files, folders = _entries(folder)
        except OSError:
            yield folder, None
            continue
        yield folder, files
        pending += reversed(folders)


def check_stack(files: Sequence[Path]) -> None:
    """Refuse the pictures of a volume if one is there twice, or a few are missing from their numbering."""
    folder = files[0].parent
    stems: dict[str, Path] = {}
    for file in files:
        if (twin := stems.setdefault(file.stem, file)) != file:
            raise InputError(f"{folder}: {twin.name} and {file.name} are the same B-scan; keep one of them")
    for stem, file in stems.items():  # a copy or a mask, as in "b7 - Copy" beside "b7"
        for number in re.finditer(r"\d(?=\D)(?!\.\d)", stem):
            if original := stems.get(stem[: number.end()]):
                raise InputError(
                    f"{folder}: {original.name} and {file.name} have one number; keep one of them"
                )
    parts = zip(*(natural_key(stem)[0] for stem in stems), strict=False)
    varying = [values for values in parts if len(set(values)) > 1]
    if len(varying) == 1 and isinstance(varying[0][0], int):
        numbers = [int(value) for value in varying[0]]
        if 0 < numbers[-1] - numbers[0] + 1 - len(numbers) <= len(numbers) / 4:
            before = next(i for i, number in enumerate(numbers) if numbers[i + 1] != number + 1)
            raise InputError(
                f"{folder}: a B-scan is missing between {files[before].name} and {files[before + 1].name}; "
                "add it, or number the pictures without gaps"
            )

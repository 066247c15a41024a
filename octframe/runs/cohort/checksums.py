"""Telling whether files have changed, and whether someone has edited what octframe wrote."""

from collections.abc import Iterable
from hashlib import file_digest, sha256
from pathlib import Path

from octframe.base.files import write_atomically


def checksum(paths: Iterable[Path]) -> str:
    """The SHA-256 of one file, or that of the checksums of several. A folder is all files in it."""
    sums = []
    for path in paths:
        for name in filter(Path.is_file, sorted(path.rglob("[!.]*"))) if path.is_dir() else [path]:
            with name.open("rb") as file:
                sums.append(file_digest(file, "sha256").hexdigest())
    return sums[0] if len(sums) == 1 else sha256("".join(sums).encode()).hexdigest()


def stamp(paths: Iterable[Path]) -> str:
    """Stays the same only while nobody touches the files, and spares reading them."""
    states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in map(Path.stat, paths)]
    return sha256(repr(states).encode()).hexdigest()[:16]


def enter(ledger: Path, paths: Iterable[Path]) -> None:
    """Add files to a list of the contents that octframe wrote. Do so before they take their place."""
    sums = _entries(ledger) | {checksum([path]) for path in paths}
    write_atomically(ledger, "".join(f"{entry}\n" for entry in sorted(sums)))


def is_edited(path: Path, ledger: Path) -> bool:
    """Whether `path` holds something that octframe did not write."""
    return path.exists() and checksum([path]) not in _entries(ledger)


def _entries(ledger: Path) -> set[str]:
    return set(ledger.read_text(errors="replace").split()) if ledger.exists() else set()

"""Writing files so that a reader sees the old content or the new, and never a part."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

PathLike = str | os.PathLike[str]

RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0, 2.0)


def move(source: Path, target: Path) -> Path:
    """Rename a file or folder. A file at `target` is replaced."""
    _retry(lambda: source.replace(target), target if target.exists() else source)
    return target


def remove(path: Path) -> None:
    """Remove a file, if it is there."""
    _retry(lambda: path.unlink(missing_ok=True), path)


def _retry(action: Callable[[], object], path: Path) -> None:
    """On Windows and network drives, a virus scanner or an indexer denies access for a moment."""
    for seconds in (*RETRY_SECONDS, None):
        try:
            action()
            return
        except PermissionError as error:
            if seconds is None:
                cause = "it is open in another program, such as Excel, or access is denied"
                raise PermissionError(error.errno, cause, str(path)) from error
            time.sleep(seconds)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path beside `path`, with the same suffixes; it becomes `path` if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".partial-{uuid4().hex[:12]}{''.join(target.suffixes[-2:])[-20:]}")
    try:
        yield partial
        move(partial, target)
    except OSError as error:
        if error.filename is None or Path(error.filename) == partial:
            error.filename, error.filename2 = str(target), None
        raise
    finally:
        remove(partial)


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Write bytes, or text as UTF-8, making the folder if needed."""
    with replacing(path) as partial:
        partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)

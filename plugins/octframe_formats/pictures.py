"""B-scans as PNG, TIFF, JPEG or BMP pictures. A picture states no spacing and no eye."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from octframe import InputError, Scan, check_size, thread_map, unit_range

SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp")


class PictureReader:
    """Each page of a file, or each file of a stack, is a B-scan. Colour becomes grey."""

    name = "picture"

    def accepts(self, path: Path) -> bool:
        return path.suffix.lower() in SUFFIXES

    def series(self, path: Path) -> Sequence[str]:
        return [""]

    def read(self, path: Path, series: str) -> Scan:
        return Scan(unit_range(join(path, [(path, grey(page)) for page in pages(path)])))

    def read_stack(self, paths: Sequence[Path]) -> Scan:
        first = grey(only_page(paths[0]))
        check_size(paths[0].parent, (len(paths), *first.shape))

        def load(path: Path) -> tuple[Path, np.ndarray]:
            return path, _like(first, paths[0], grey(only_page(path)), path)

        return Scan(unit_range(join(paths[0].parent, [(paths[0], first), *thread_map(load, paths[1:])])))


def join(source: Path, pictures: Sequence[tuple[Path, np.ndarray]]) -> np.ndarray:
    """Pictures of one size and type as a volume."""
    check_size(source, (len(pictures), *pictures[0][1].shape[:2]))
    return np.stack([_like(pictures[0][1], pictures[0][0], picture, path) for path, picture in pictures])


def _like(first: np.ndarray, first_path: Path, picture: np.ndarray, path: Path) -> np.ndarray:
    if (picture.shape, picture.dtype) != (first.shape, first.dtype):
        this, that = (
            f"{p.shape[1]} x {p.shape[0]} pixels of {8 * p.itemsize} bits" for p in (picture, first)
        )
        raise InputError(
            f"{path}: it has {this}, and the first B-scan ({first_path.name}) has {that}; "
            "keep only the B-scans of one volume together"
        )
    return picture


def grey(page: np.ndarray) -> np.ndarray:
    """The luminance (ITU-R 601) of a colour page, in the same type."""
    if page.ndim == 2:
        return page
    luminance = page @ np.array([0.299, 0.587, 0.114], np.float32)
    return (luminance if page.dtype.kind == "f" else np.rint(luminance)).astype(page.dtype)


def only_page(path: Path, palette: bool = True) -> np.ndarray:
    """The one page of a picture in a stack."""
    first, *others = pages(path, palette)
    if others:
        raise InputError(f"{path}: it has several pages, so it is a volume itself; read it without stacking")
    return first


def pages(path: Path, palette: bool = True) -> list[np.ndarray]:
    """Each page as `(row, column)` values or `(row, column, 3)` colours. Without `palette`, indices stay."""
    try:
        with path.open("rb") as file:
            tiff = file.read(2) in (b"II", b"MM")
        return (_tiff_pages(path) if tiff else None) or list(_pillow_pages(path, palette))
    except InputError:
        raise
    except Exception as error:
        cause = str(error).replace(repr(str(path)), "")[:200].strip() or type(error).__name__
        raise InputError(f"{path}: it is no picture, or a damaged one ({cause}); export it again") from error


def _pillow_pages(path: Path, palette: bool) -> Iterator[np.ndarray]:
    from PIL import Image, ImageSequence

    with Image.open(path, formats=("PNG", "TIFF", "JPEG", "BMP")) as file:
        for count, page in enumerate(ImageSequence.Iterator(file), 1):
            check_size(path, (count, page.height, page.width))
            if page.mode in ("L", "F") or page.mode.startswith("I") or (page.mode == "P" and not palette):
                yield np.asarray(page)
            else:
                yield np.asarray(page.convert("L" if page.mode in ("1", "LA") else "RGB"))


def _tiff_pages(path: Path) -> list[np.ndarray] | None:
    """tifffile knows every number type. None for the compressions and colours that only Pillow knows."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        tiff.filehandle.seek(tiff.pages.next_page_offset)
        if struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))[0]:
            raise EOFError(f"it ends after {len(tiff.pages)} of its pages")
        found: list[np.ndarray] = []
        for series in (series for series in tiff.series if not series.keyframe.is_reduced):
            page = series.keyframe
            if page.compression not in tifffile.TIFF.DECOMPRESSORS or page.photometric not in (1, 2):
                return None
            check_size(path, (len(found) + series.size // page.size, page.imagelength, page.imagewidth))
            values, axes = series.asarray(), series.axes
            # By default tifffile writes an array of three or four B-scans as the planes of one colour page.
            if "S" in axes and (axes.endswith("S") or not tiff.is_shaped):
                values = np.moveaxis(values, axes.index("S"), -1)
                values = values[..., :3] if page.photometric == 2 else values[..., 0]
                axes = axes.replace("S", "")
            if len(axes) > 3:
                raise InputError(f"{path}: it has the axes {axes}; save one channel of one volume")
            found += list(values) if len(axes) == 3 else [values]
        return found

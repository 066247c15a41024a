"""Finding the B-scan proper in a picture that also shows a fundus panel or a strip of text."""

from itertools import pairwise, product

import numpy as np

from octframe import Floats

Frame = tuple[int, int, int, int]
"""`(top, bottom, left, right)`, as in `Scan.frame`."""

_PANELS = (496, 768)  # the sides of Heidelberg's square fundus panel
_STRIP = 100  # the height of the text under it
_WIDTHS = (384, 512, 768, 1024, 1536)  # of its B-scans
_NARROWEST = 256  # of a B-scan
_BLOCK = 16
_BLANK = 0.08  # how far JPEG moves a pixel of a plain background


def find_frame(picture: Floats) -> Frame | None:
    """The B-scan in a `(row, column)` picture from 0 to 1. None if it is the whole picture."""
    if frame := heidelberg_frame(picture):
        return frame
    if border := _plain_border(picture) or _within_margins(picture):
        top, bottom, left, right = border
        part = picture[top:bottom, left:right]
        inner = heidelberg_frame(part) or _beside_text(part)
        return (top + inner[0], top + inner[1], left + inner[2], left + inner[3]) if inner else border
    return _beside_text(picture)


def _within_margins(picture: Floats) -> Frame | None:
    """A Heidelberg export in one of its own sizes, with anything above or under it, and even side margins."""
    height, width = picture.shape
    for side, bscan in product(_PANELS, reversed(_WIDTHS)):
        left, spare = (width - side - bscan) // 2, height - side - _STRIP
        if not 0 <= left <= _STRIP or spare < 0:
            continue
        panel = picture[:, left : left + side]
        top = int(
            np.abs(np.diff(np.median(panel, axis=1)))[side - 1 :][: spare + 1].argmax()
        )  # by its lower edge
        frame = top, top + side + _STRIP, left, width - left
        plain = not top or np.median(np.abs(panel[top - 1] - np.median(panel[top - 1]))) < _BLANK / 4
        if plain and heidelberg_frame(picture[top : frame[1], left : frame[3]]):
            return frame
    return None


def _plain_border(picture: Floats) -> Frame | None:
    """What a plain border on all four sides encloses, as around a screenshot or on a slide."""
    if (colour := picture[0, 0]) < _BLANK / 2:  # black is also the background of a B-scan
        return None
    differs = np.abs(picture - colour) > min(2 * _BLANK, colour / 2)
    rows, columns = (np.flatnonzero(differs.mean(axis=axis) > 0.4) for axis in (1, 0))
    if not (rows.size and columns.size):
        return None
    top, bottom, left, right = int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1
    sides = differs[:top], differs[bottom:], differs[:, :left], differs[:, right:]
    inner = differs[top:bottom, left:right]
    plain = all(side.size and side.mean() < 0.25 for side in sides)
    sharp = min(edge.mean() for edge in (inner[0], inner[-1], inner[:, 0], inner[:, -1])) > 0.5
    return (top, bottom, left, right) if plain and sharp else None


def _beside_text(picture: Floats) -> Frame | None:
    height, width = picture.shape
    top, bottom = _text_rows(picture[::-1]), height - _text_rows(picture)
    if bottom == height:
        return (top, bottom, 0, width) if top else None
    for panel in _PANELS:  # an export that was resized, or that has no fundus panel
        side = round(height * panel / (panel + _STRIP))
        if side <= bottom and width >= 1.5 * side > 12 * _BLOCK and _starts_with_fundus(picture[:side]):
            return top, side, side, width
    return top, min(bottom, height - _STRIP) if height - _STRIP in _PANELS else bottom, 0, width


def heidelberg_frame(picture: Floats) -> Frame | None:
    """The B-scan of a Heidelberg export in one of its own sizes, to the right of the fundus panel."""
    height, width = picture.shape
    for side in _PANELS:
        if height in (side, side + _STRIP) and width >= side + _NARROWEST:
            blanked = not picture[:, :side].any() and picture[:side, side : side + _BLOCK].any()
            if blanked or _starts_with_fundus(picture[:side]):
                return 0, side, side, width
    return None


def is_on_white(pixels: Floats) -> bool:
    """Whether the background is light. Wedges that registration filled with white or black do not count."""
    light, dark = pixels > 0.6, pixels < 0.4
    if light.mean() <= 0.5:
        return False
    measured = (pixels > 0.01) & (pixels < 0.99)
    return bool(dark.mean() < 0.2 or (light & measured).sum() > (dark & measured).sum())


def _starts_with_fundus(picture: Floats) -> bool:
    """Whether the left square is filled to its very edge, where the empty background of a B-scan starts."""
    side, width = picture.shape
    lines = picture[_BLOCK // 2 :: _BLOCK, : width - width % _BLOCK]
    blocks = lines.reshape(len(lines), -1, _BLOCK).mean(axis=2)
    if is_on_white(lines[:, side::4]):
        blocks = 1 - blocks
    seam = side // _BLOCK
    right = np.sort(blocks[:, seam:], axis=None)
    background, tissue = right[len(right) // 5], right[-len(right) // 100]
    filled = np.abs(blocks - background) > 0.06
    fundus = filled[:, :seam] & (np.abs(blocks[:, :seam] - 0.5) < 0.49)
    step = fundus[:, -4:].mean() - filled[:, seam : seam + 4].mean()
    return bool(fundus.mean() > 0.7 and step > 0.2 and tissue > background + 0.1)


def _text_rows(picture: Floats) -> int:
    """How many rows at the bottom hold text: thin, strong strokes on plain black or white."""
    paper, height = np.median(picture[-1]), len(picture)
    if _BLANK < paper < 1 - _BLANK or height < 64:
        return 0
    ink = np.abs(picture[::-1][: height // 3] - paper)
    marked, strong = ink > 2.5 * _BLANK, ink > 0.6
    plain = (ink > _BLANK / 4).mean(axis=1) < 0.4
    # A line of text lies between empty rows, and is mostly ink at full strength. Tissue is neither.
    rows, gaps = 0, np.flatnonzero(plain & ~marked.any(axis=1)).tolist()
    for start, stop in pairwise([-1, *gaps]):
        line, inked = strong[start + 1 : stop], marked[start + 1 : stop].sum()
        strokes, count = (line[:, 1:] & ~line[:, :-1]).sum(), line.sum()
        thin = strokes >= max(2 * len(line), count / (4 + len(line) / 4))
        if thin and 5 <= len(line) <= height // 8 and count >= max(20, 0.2 * inked):
            rows = max(gap for gap in gaps if gap < stop + _BLOCK) + 1  # JPEG leaves an echo of the text
        elif inked > 5 * picture.shape[1]:
            break
    return rows

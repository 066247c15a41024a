"""Heyex XML exports: an .xml file with its pictures beside it."""

import re
from collections.abc import Sequence
from html import unescape
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from octframe import InputError, Scan, check_size, unit_range
from octframe_formats.heidelberg import BY_NAME, device_layers, mean_quality, no_heights
from octframe_formats.layout import EYES, Layout, lay_out, micrometres
from octframe_formats.pictures import grey, join, only_page
from octframe_formats.xmlfile import has_root, number, read_xml, xml_bytes

_CONTEXT = "OphthalmicAcquisitionContext"


class HeyexXmlReader:
    """Each series is a scan, with its own eye. Pictures are looked for in the file's own folder only."""

    name = "heyex-xml"

    def accepts(self, path: Path) -> bool:
        return has_root(path, "HEDX")

    def companions(self, path: Path) -> list[Path]:
        addresses = re.findall(r"<ExamURL>([^<]*)<", xml_bytes(path).decode(errors="replace"))
        return [_beside(path, unescape(address)) for address in addresses]

    def series(self, path: Path) -> Sequence[str]:
        return list(_scans(path))

    def read(self, path: Path, series: str) -> Scan:
        owner, images = _scans(path)[series]
        depth, ascans = (int(number(images[0], f"{_CONTEXT}/{side}")) for side in ("Height", "Width"))
        check_size(path, (len(images), depth, ascans))
        pictures = [_picture(path, b, image, (depth, ascans)) for b, image in enumerate(images)]
        heights = no_heights(len(images), ascans)
        for b, image in enumerate(images):
            for line in image.iterfind("Segmentation/SegLine"):
                if name := BY_NAME.get(line.findtext("Name", "")):
                    heights[name][b] = line.findtext("Array", "").split() or np.nan
        lateral_um = micrometres(number(images[0], f"{_CONTEXT}/ScaleX"))
        corners = [f"{_CONTEXT}/{end}/Coord/{axis}" for end in ("Start", "End") for axis in "XY"]
        ends_mm = np.reshape([[number(image, corner) for corner in corners] for image in images], (-1, 2, 2))
        if "circ" in owner.findtext("Type", "").lower() or images[0].find(f"{_CONTEXT}/Center") is not None:
            layout = Layout("circle")
        else:
            layout = lay_out(ends_mm, ascans, lateral_um, 1000) or Layout("line")
        return Scan(
            unit_range(join(path, pictures)),
            axial_um=micrometres(number(images[0], f"{_CONTEXT}/ScaleY")),
            lateral_um=lateral_um,
            bscan_um=layout.bscan_um,
            eye=EYES.get(images[0].findtext("Laterality") or owner.findtext("Laterality")),
            pattern=layout.pattern,
            positions=layout.positions,
            quality=mean_quality(number(image, f"{_CONTEXT}/ImageQuality") for image in images),
            device_layers=device_layers(heights, depth),
        )


def _scans(path: Path) -> dict[str, tuple[Element, list[Element]]]:
    """Each series with its B-scans. One that mixes sizes, such as a star with circles, is several scans."""
    scans: list[tuple[Element, list[Element]]] = []
    for series in read_xml(path).iter("Series"):
        groups: dict[tuple[str, ...], list[Element]] = {}
        for image in series.iterfind("Image"):
            if image.findtext("ImageType/Type") == "OCT":
                width, height, scale = (
                    number(image, f"{_CONTEXT}/{n}") for n in ("Width", "Height", "ScaleX")
                )
                groups.setdefault((f"{width} {height}", f"{scale:.4f}"), []).append(image)
        scans += [(series, images) for images in groups.values()]
    return {str(key) if len(scans) > 1 else "": scan for key, scan in enumerate(scans, 1)}


def _beside(path: Path, address: str) -> Path:
    return path.parent / (re.split(r"[/\\:]", address.strip())[-1].strip(".") or "-")


def _picture(path: Path, bscan: int, image: Element, size: tuple[int, int]) -> tuple[Path, np.ndarray]:
    file = _beside(path, image.findtext("ImageData/ExamURL", ""))
    if not file.is_file():
        raise InputError(f"{path}: the picture of B-scan {bscan} is not beside it; copy the whole export")
    picture = grey(only_page(file))
    if picture.shape != size:
        raise InputError(
            f"{file}: it is not {size[1]} x {size[0]} pixels, as {path.name} says; export it again"
        )
    return file, picture

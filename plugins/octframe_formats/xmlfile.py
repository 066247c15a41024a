"""XML files, read within limits. Names of elements count without their namespace and letter case."""

import json
import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

from octframe import InputError

MAX_BYTES = 2**28
MAX_ELEMENTS = 2**22
MAX_NESTING = 64

# What exports copy from free text without escaping it: control characters, and a lone ampersand.
_CONTROL = re.compile(
    r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(?:x0*1?[0-9a-f]|0*[12]?[0-9]|0*3[01]);", re.I
)
_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")


def has_root(path: Path, tag: str) -> bool:
    """Whether this is an .xml file that opens with the element `tag`, or is too damaged to tell."""
    if path.suffix.lower() != ".xml":
        return False
    try:
        with path.open("rb") as file:
            start = file.read(2**16)
    except OSError:
        return True
    root = re.search(r"<(?:[\w.-]+:)?([\w.-]+)", re.sub(r"<!--.*?(-->|\Z)", "", _decoded(start), flags=re.S))
    return not start or (root is not None and root[1].lower() == tag.lower())


def xml_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: it is larger than the limit of {MAX_BYTES >> 20} MB; export fewer scans")
    return _decoded(path.read_bytes())


def _decoded(content: bytes) -> str:
    """Exports often declare one encoding and use another. Only numbers and names in ASCII are needed."""
    return content.decode(json.detect_encoding(content), "replace")


class _Builder(TreeBuilder):
    nesting = elements = 0

    def doctype(self, *_: object) -> None:
        raise ValueError("it declares a DOCTYPE, which no export does")

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self.nesting, self.elements = self.nesting + 1, self.elements + 1
        if self.nesting > MAX_NESTING:
            raise ValueError(f"it nests deeper than the limit of {MAX_NESTING}")
        if self.elements > MAX_ELEMENTS:
            raise ValueError(f"it has more than the limit of {MAX_ELEMENTS} elements")
        return super().start(tag.rpartition("}")[2].lower(), {})

    def end(self, tag: str, /) -> Element:
        self.nesting -= 1
        return super().end(tag.rpartition("}")[2].lower())


def read_xml(path: Path) -> Element:
    """The root element, with names in lower case. A file that declares entities is refused."""
    content = _AMPERSAND.sub("&amp;", _CONTROL.sub(" ", xml_text(path))).strip()
    parser = XMLParser(target=_Builder())
    for start in range(0, len(content), 2**20):
        parser.feed(content[start : start + 2**20])
    return parser.close()


def text(element: Element, query: str) -> str:
    """The text at a path from `element`, in upper case, or nothing."""
    return element.findtext(query, "").strip().upper()


def number(element: Element, query: str) -> float:
    """The number at a path from `element`, or NaN."""
    try:
        return float(text(element, query).replace(",", "."))
    except ValueError:
        return float("nan")

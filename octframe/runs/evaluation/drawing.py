"""A plot, as a page shows it and as files for a paper."""

import warnings
from base64 import b64encode
from collections.abc import Mapping
from io import BytesIO
from typing import TYPE_CHECKING, Any

import attrs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, GREY, RED = "#1a5fb4", "#8a94a3", "#c0392b"
COLOURS = (BLUE, "#e66100", "#26a269", "#9141ac", "#c0392b", "#865e3c", "#d56199", "#3a9ea8")
"""One for each method, for as many as a plot shows."""

DPI = 144

_METADATA: Mapping[str, Any] = {
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "png": {"Software": None},
}


@attrs.frozen
class Plot:
    """A picture with its caption.

    Attributes:
        files: Its content, by suffix.
        width: In the pixels of a page.
    """

    name: str
    caption: str
    files: Mapping[str, bytes]
    width: int

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(self.files["svg"]).decode()


def new_figure(width: float, height: float, rows: int = 1, columns: int = 1) -> tuple["Figure", list[Any]]:
    """A figure of a size in inches, and its axes in reading order."""
    from matplotlib.figure import Figure

    figure = Figure((width, height), DPI, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
    return figure, axes


def label(text: str, most: int = 40) -> str:
    """A user's text, such that Matplotlib reads no formula in it and does not hide it from a legend."""
    short = text if len(text) <= most else text[: most - 1] + "…"
    return " " * short.startswith("_") + " ".join(short.split()).replace("$", r"\$")


def finish(figure: "Figure", name: str, caption: str, png: bool = False) -> Plot:
    """Draw a figure as SVG and PDF, and if asked as PNG. The same figure gives the same bytes."""
    from matplotlib import rc_context

    files = {}
    with rc_context({"svg.hashsalt": name, "pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for suffix in ("svg", "pdf", *["png"] * png):
            buffer = BytesIO()
            figure.savefig(buffer, format=suffix, metadata=_METADATA[suffix])
            files[suffix] = buffer.getvalue()
            figure.set_layout_engine("none")
    return Plot(name, caption, files, round(figure.get_figwidth() * 100))

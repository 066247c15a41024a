"""The plots of an evaluation, as PNG."""

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

import attrs

from octframe.runs.evaluation.figures import ConfidenceBin, confidence_bins, thicknesses
from octframe.runs.evaluation.results import BoundaryEvaluation
from octframe.runs.evaluation.tables import UNITS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, GREY, RED = "#1a5fb4", "#8a94a3", "#c0392b"
DPI = 144


@attrs.frozen
class Plot:
    """A picture with its caption. `width` is in the pixels of a page."""

    name: str
    caption: str
    png: bytes
    width: int

    @property
    def address(self) -> str:
        return "data:image/png;base64," + b64encode(self.png).decode()


def new_figure(width: float, height: float, rows: int = 1, columns: int = 1) -> tuple["Figure", list[Any]]:
    """A figure of a size in inches, and its axes in reading order."""
    from matplotlib.figure import Figure

    figure = Figure((width, height), DPI, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
    return figure, axes


def finish(figure: "Figure", name: str, caption: str) -> Plot:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return Plot(name, caption, buffer.getvalue(), round(figure.get_figwidth() * 100))


def boundary_plots(result: BoundaryEvaluation) -> list[Plot]:
    """Bland-Altman plots of the layers, and the error against confidence, where there are any."""
    layers = [name for name, layer in result.overall.layers.items() if layer.thickness]
    levels = confidence_bins(result.scans)
    return [*([_bland_altman(result, layers)] if layers else []), *([_confidence(levels)] if levels else [])]


def _bland_altman(result: BoundaryEvaluation, layers: Sequence[str]) -> Plot:
    columns = min(len(layers), 4 if len(layers) < 9 else 5)
    rows = -(-len(layers) // columns)
    figure, axes = new_figure(max(2.5 * columns, 4), 2.3 * rows + 0.4, rows, columns)
    for panel in axes[len(layers) :]:
        panel.remove()
    for name, panel in zip(layers, axes, strict=False):
        (pairs, unit), agreement = thicknesses(result.scans, name), result.overall.layers[name].thickness
        assert agreement
        panel.axhline(0, color=GREY, linewidth=0.6)
        panel.plot(pairs.mean(axis=1), pairs[:, 0] - pairs[:, 1], "o", color=BLUE, markersize=3, alpha=0.6)
        for level, style in (
            (agreement.bias, "-"),
            (agreement.lower_limit, "--"),
            (agreement.upper_limit, "--"),
        ):
            if level is not None:
                panel.axhline(level, color=RED, linestyle=style, linewidth=1)
        limits = [level for level in (agreement.lower_limit, agreement.upper_limit) if level is not None]
        panel.plot([pairs.mean()] * len(limits), limits, linestyle="")  # so that the limits get a margin too
        panel.set_title(f"{name[:30]} ({UNITS[unit]})", fontsize=9, parse_math=False)
    figure.supxlabel("Mean of model and labels", fontsize=9)
    figure.supylabel("Model minus labels", fontsize=9)
    caption = (
        "Bland-Altman plots of each scan's mean thickness, with the bias and the 95% limits of agreement."
    )
    return finish(figure, "bland-altman.png", caption)


def _confidence(levels: Sequence[ConfidenceBin]) -> Plot:
    figure, (errors, shares) = new_figure(8, 2.8, 1, 2)
    middles, total = [(level.low + level.high) / 2 for level in levels], sum(level.points for level in levels)
    errors.plot(middles, [level.mae_px for level in levels], "o-", color=BLUE)
    shares.bar(middles, [100 * level.points / total for level in levels], 0.09, color=GREY)
    for panel, label in ((errors, "Mean absolute error (px)"), (shares, "Share of points (%)")):
        panel.set(xlim=(0, 1), ylim=(0, None))
        panel.set_xlabel("Confidence", fontsize=9)
        panel.set_ylabel(label, fontsize=9)
    return finish(figure, "confidence.png", "The error of the answered points at each level of confidence.")

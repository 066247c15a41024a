"""The plots of a comparison."""

from collections.abc import Mapping
from typing import Any

from octframe.runs.evaluation.comparison import Comparison
from octframe.runs.evaluation.drawing import BLUE, COLOURS, GREY, RED, Plot, finish, label, new_figure
from octframe.runs.evaluation.metrics import UNITS
from octframe.runs.evaluation.summary import confidence_bins
from octframe.runs.evaluation.targets import merged

MAX_METHODS = 40
MAX_OVERLAID = 4

_MANY_POINTS = 2000


def ranking_plot(comparison: Comparison[Any], seconds: Mapping[str, float] | None = None) -> Plot | None:
    """Each method with its interval, beside its difference from the reference and its `seconds`."""
    if len(comparison.ranked) < 2 or not (reference := comparison.reference):
        return None
    shown, metric, gaps = comparison.definition(), comparison.metric, comparison.differences()
    scale, leaders = 100 if shown.in_percent else 1, comparison.ranked[:MAX_METHODS]
    methods = [method for method in comparison.finished if method in leaders]
    figure, axes = new_figure(10, 0.8 + 0.27 * len(methods), 1, 3 if seconds else 2)
    axes[0].get_gridspec().set_width_ratios([3, 2, 1][: len(axes)])
    axes[1].axvline(0, color=GREY, linewidth=0.8)

    def point(panel: Any, row: int, value: float, limits: tuple[float, float] | None, colour: str) -> None:
        panel.plot(
            [scale * limit for limit in limits or ()], [row] * len(limits or ()), color=colour, linewidth=2
        )
        panel.plot(scale * value, row, "o", color=colour)

    for row, method in enumerate(methods):
        values = [scale * v for one in method.subjects.values() if (v := one.value(metric)) is not None]
        axes[0].plot(values, [row] * len(values), "|", color=GREY, alpha=0.6)
        point(axes[0], row, method.figure, method.interval(metric), RED if method is reference else BLUE)
        if gap := gaps.get(method.name):
            point(axes[1], row, gap.value, gap.interval, BLUE)
        if seconds:
            axes[2].barh(row, seconds.get(method.name, 0), 0.6, color=GREY)
    titles = label(shown.title), f"Difference from {label(reference.name, 25)}", "Seconds per fold"
    for panel, title in zip(axes, titles, strict=False):
        panel.set(ylim=(len(methods) - 0.5, -0.5), yticks=[])
        panel.set_xlabel(title, fontsize=9)
    axes[0].set_yticks(range(len(methods)), [label(method.name) for method in methods])
    some = f" Only the best {MAX_METHODS} are shown." if len(comparison.ranked) > MAX_METHODS else ""
    caption = f"Each method and its paired difference, with 95% intervals. Grey ticks are subjects.{some}"
    return finish(figure, "ranking", caption)


def bland_altman_plot(comparison: Comparison[Any], png: bool = False) -> Plot | None:
    """The agreement of the leading methods with the labels, in each layer's thickness and region's area."""
    methods = (comparison.ranked or comparison.finished)[:MAX_OVERLAID]
    parts = [
        (size, name)
        for size in ("thickness", "area")
        for name in merged(method.pools[0].parts(f"{size}_bias_px") for method in methods)
        if any(method.pools[0].count(f"{size}_bias_px:{name}") for method in methods)
    ]
    if not parts:
        return None
    columns = min(len(parts), 4)
    rows = -(-len(parts) // columns)
    figure, axes = new_figure(max(2.5 * columns, 5), 2.2 * rows + 0.6, rows, columns)
    for panel in axes[len(parts) :]:
        panel.remove()
    handles = {}
    for (size, name), panel in zip(parts, axes, strict=False):
        panel.axhline(0, color=GREY, linewidth=0.6)
        units = []
        for method, colour in zip(methods, COLOURS, strict=False):
            if not (found := method.pools[0].agreement(size, name)):
                continue
            pairs, unit = method.pools[0].sizes(size, name)
            units.append(UNITS[unit])
            style = {
                "color": colour,
                "markersize": 2.5,
                "alpha": 0.6,
                "rasterized": len(pairs) > _MANY_POINTS,
            }
            (handles[method.name],) = panel.plot(pairs.mean(axis=1), pairs[:, 0] - pairs[:, 1], "o", **style)
            limits = [level for level in (found.lower_limit, found.upper_limit) if level is not None]
            for level, dashes in zip((found.bias, *limits), ("-", "--", "--"), strict=False):
                panel.axhline(level, color=colour, linestyle=dashes, linewidth=0.9)
            panel.plot([pairs.mean()] * len(limits), limits, linestyle="")  # so that they get a margin too
        panel.set_title(f"{label(name, 25)} ({' or '.join(dict.fromkeys(units))})", fontsize=9)
    figure.supxlabel("Mean of method and labels", fontsize=9)
    figure.supylabel("Method minus labels", fontsize=9)
    if len(comparison.methods) > 1:
        names = [label(name, 25) for name in handles]
        figure.legend(handles.values(), names, loc="outside upper center", ncols=4, fontsize=8, frameon=False)
    caption = "Bland-Altman plots of each scan's mean thickness or area: bias and 95% limits of agreement."
    return finish(figure, "bland-altman", caption, png)


def confidence_plot(comparison: Comparison[Any], png: bool = False) -> Plot | None:
    """The error against confidence, for the leading methods that give one."""
    levels = {one.name: bins for one in comparison.ranked if (bins := confidence_bins(one.pools[0]))}
    if not levels:
        return None
    figure, (errors, shares) = new_figure(8, 2.8, 1, 2)
    for (name, bins), colour in zip(levels.items(), COLOURS, strict=False):
        middles, total = [(one.low + one.high) / 2 for one in bins], sum(one.points for one in bins)
        errors.plot(middles, [one.mae_px for one in bins], "o-", color=colour, label=label(name, 25))
        shares.plot(middles, [100 * one.points / total for one in bins], "o-", color=colour)
    for panel, title in ((errors, "Mean absolute error (px)"), (shares, "Share of points (%)")):
        panel.set(xlim=(0, 1), ylim=(0, None))
        panel.set_xlabel("Confidence", fontsize=9)
        panel.set_ylabel(title, fontsize=9)
    if len(comparison.methods) > 1:
        errors.legend(fontsize=8, frameon=False)
    return finish(figure, "confidence", "The error of the answered points at each level of confidence.", png)

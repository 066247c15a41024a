"""The tables and remarks of one method's evaluation."""

from collections.abc import Mapping

from octframe.base.errors import counted
from octframe.runs.evaluation.agreement import Agreement
from octframe.runs.evaluation.metrics import DEFINITIONS, UNITS
from octframe.runs.evaluation.pooling import Pool
from octframe.runs.evaluation.results import BoundaryEvaluation, Evaluation, TextureEvaluation
from octframe.runs.evaluation.summary import BoundarySummary, Summary, confidence_bins, summarise
from octframe.runs.evaluation.tabular import TextTable, listed, number, percent

AGREEMENT = ("Scans", "Unit", "Bias", "Lower limit", "Upper limit", "ICC")
AGREEMENT_NOTE = (
    "Method minus labels, with 95% limits of agreement. ICC(2,1): single measures, absolute agreement."
)
REGION_METRICS = (
    "dice",
    "bscan_dice",
    "sensitivity",
    "specificity",
    "answered",
    "area_error_px",
    "area_error_mm2",
)
REGION_NOTE = (
    "Dice is pooled over all pixels, and Dice per B-scan is the mean where the region is labelled. "
    "Sensitivity and specificity count B-scans, and the area error is per answered B-scan."
)
OVERVIEW = ("mae_px", "mae_um", "dice", "answered", "region_dice", "accuracy")


def headline(result: Evaluation) -> str:
    """The main metrics in one line."""
    subjects = counted(len(result.pool.subjects), "subject")
    if isinstance(result, TextureEvaluation):
        texture = result.overall
        return f"Accuracy {percent(texture.accuracy, 2)}% on {texture.windows} windows of {subjects}."
    overall, parts = result.overall, []
    if overall.boundaries:
        micrometres = f" ({number(overall.mae_um)} µm)" if overall.mae_um is not None else ""
        parts += [f"Mean absolute error {number(overall.mae_px, 3)} px{micrometres}"]
        parts += [f"Dice {number(overall.dice, 3)}"] if overall.layers else []
        parts += [f"{percent(overall.answered)}% answered"]
    parts += [f"Dice of {name} {number(region.dice, 3)}" for name, region in overall.regions.items()]
    return f"{', '.join(parts)}, on {counted(overall.scans, 'scan')} of {subjects}."


def remarks(result: Evaluation) -> list[str]:
    """What a reader must know beside the metrics, apart from the scans that failed."""
    lines = []
    if trained := result.trained_subjects:
        lines.append(
            f"{len(trained)} of these subjects were in its training set, so its scores are too good."
        )
    if isinstance(result, TextureEvaluation):
        if without := result.without_windows:
            scan, reason = next(iter(without.items()))
            lines.append(f"No window fits in {len(without)} of the scans. The first is {scan}: {reason}")
        return lines
    if missing := result.missing:
        lines.append(
            f"No prediction, and so unanswered, for {counted(len(missing), 'scan')}: {listed(missing)}."
        )
    if result.not_labelled:
        lines.append(f"Left out, because the labels lack them: {', '.join(result.not_labelled)}.")
    if result.not_in_model:
        lines.append(f"Left out, because the method lacks them: {', '.join(result.not_in_model)}.")
    return lines


def main_tables(result: Evaluation) -> list[TextTable]:
    """The two tables of Lang et al. 2013 and that of the regions, or the confusion matrix."""
    if isinstance(result, BoundaryEvaluation):
        plugins = [[name, number(value, 3)] for name, value in result.overall.plugin_metrics.items()]
        tables = [
            *(_errors(result.overall, "px"), _dice(result.overall), _regions(result.pool)),
            TextTable("Metrics from plugins", ["Metric", "Value"], plugins),
        ]
        return [table for table in tables if table.rows]
    overall = result.overall
    rows = [
        [name, *map(str, counts.values()), percent(overall.recall[name], 2)]
        for name, counts in overall.confusion.items()
    ]
    header = ["Labelled", *(f"Predicted {name}" for name in result.classes), "Right (%)"]
    return [TextTable("Windows", header, rows)]


def detail_tables(result: Evaluation) -> list[TextTable]:
    """All other tables that have a row."""
    if isinstance(result, TextureEvaluation):
        rows = [[name, str(one.windows), percent(one.accuracy, 2)] for name, one in result.subjects.items()]
        tables = [
            TextTable("Subjects", ["Subject", "Windows", "Accuracy (%)"], rows),
            TextTable("Scans without a window", ["Scan", "Reason"], list(result.without_windows.items())),
        ]
    else:
        overall, graders = result.overall, result.graders
        levels = [
            [f"{level.low:.1f} to {level.high:.1f}", str(level.points), number(level.mae_px)]
            for level in confidence_bins(result.pool)
        ]
        tables = [
            *([_errors(overall, "um")] if overall.mae_um is not None else []),
            _hausdorff(result.pool),
            _agreement("mean thickness", "Layer", {k: one.thickness for k, one in overall.layers.items()}),
            _agreement("mean area", "Region", {k: one.area for k, one in overall.regions.items()}),
            overview("Graders", "Comparison", graders),
            *(
                _errors(summarise(one), "px", f", {k}")
                for k, one in graders.items()
                if k.startswith("grader")
            ),
            TextTable("Error against confidence", ["Confidence", "Points", "Absolute error (px)"], levels),
            overview("Subjects", "Subject", result.pool.subjects),
        ]
    return [table for table in tables if table.rows]


def overview(title: str, what: str, pools: Mapping[str, Pool]) -> TextTable:
    """The headline metrics of each pool, with the Dice coefficient of each region."""
    regions = dict.fromkeys(name for pool in pools.values() for name in pool.regions)
    metrics = {name: DEFINITIONS[name] for name in OVERVIEW if name != "region_dice"}
    titles = [*(one.title for one in metrics.values()), *(f"Dice, {name}" for name in regions)]
    metrics |= {f"dice:{name}": DEFINITIONS["dice"] for name in regions}
    rows = [
        [name, str(len(pool.scans)), *(one.text(pool.value(metric)) for metric, one in metrics.items())]
        for name, pool in pools.items()
    ]
    return TextTable(title, [what, "Scans", *titles], rows).without_empty_columns()


def agreement_cells(found: Agreement) -> list[str]:
    """The columns `AGREEMENT`."""
    limits = (
        number(x, 4 if found.unit == "mm2" else 2) for x in (found.bias, found.lower_limit, found.upper_limit)
    )
    return [str(found.scans), UNITS[found.unit], *limits, number(found.icc, 3)]


def _errors(overall: Summary, unit: str, of: str = "") -> TextTable:
    def row(name: str, boundary: BoundarySummary) -> list[str]:
        cells = ["-"] * 3
        if d := getattr(boundary, unit):
            pairs = (d.signed, d.signed_sd), (d.absolute, d.absolute_sd), (d.rms, d.rms_sd)
            cells = [number(value, 2, sd) for value, sd in pairs]
        return [name, *cells, percent(boundary.answered)]

    boundaries = [*overall.boundaries.items(), ("all", overall.all_boundaries)]
    return TextTable(
        f"Boundary error in {UNITS[unit]}{of}",
        ["Boundary", "Signed", "Absolute", "RMS", "Answered (%)"],
        [row(*item) for item in boundaries if overall.boundaries],
        "Mean (standard deviation) over answered points; for RMS, the deviation is over scans. "
        f"Positive is too deep. Boundaries cross in {counted(overall.crossings, 'A-scan')}.",
    )


def _dice(overall: Summary) -> TextTable:
    layers = [*overall.layers.items(), ("all", overall.all_layers)] if overall.layers else []
    return TextTable(
        "Dice coefficient",
        ["Layer", "Dice", "B-scans"],
        [[name, number(layer.dice, 3, layer.dice_sd), str(layer.bscans)] for name, layer in layers],
        "Mean (standard deviation) over B-scans. Unanswered A-scans count as missed area. "
        "The last row counts each part of the retina once.",
    )


def _regions(pool: Pool) -> TextTable:
    counts = {
        name: [pool.count(f"{m}:{name}") for m in ("sensitivity", "specificity")] for name in pool.regions
    }
    rows = [
        [name, f"{there} of {there + absent}", *_cells(pool, REGION_METRICS, f":{name}")]
        for name, (there, absent) in counts.items()
    ]
    header = ["Region", "B-scans with it", *(DEFINITIONS[metric].title for metric in REGION_METRICS)]
    return TextTable("Regions", header, rows, REGION_NOTE).without_empty_columns()


def _hausdorff(pool: Pool) -> TextTable:
    metrics = ("hausdorff_px", "hausdorff95_px", "hausdorff_um", "hausdorff95_um")
    parts = {name: f":{name}" for name in pool.boundaries} | ({"all": ""} if pool.boundaries else {})
    parts |= {name: f":{name}" for name in pool.regions}
    return TextTable(
        "Hausdorff distance",
        ["", *(DEFINITIONS[metric].title for metric in metrics)],
        [[name, *_cells(pool, metrics, part)] for name, part in parts.items()],
        "Mean over the B-scans that have both a label and an answer.",
    ).without_empty_columns()


def _cells(pool: Pool, metrics: tuple[str, ...], part: str) -> list[str]:
    return [DEFINITIONS[metric].text(pool.value(metric + part)) for metric in metrics]


def _agreement(size: str, what: str, found: Mapping[str, Agreement | None]) -> TextTable:
    rows = [[name, *agreement_cells(one)] for name, one in found.items() if one]
    return TextTable(f"Agreement in {size}", [what, *AGREEMENT], rows, AGREEMENT_NOTE)

"""The tables and remarks of an evaluation."""

from collections.abc import Mapping

from octframe.base.errors import counted
from octframe.runs.evaluation.figures import BoundaryFigures, Figures, confidence_bins, figures
from octframe.runs.evaluation.results import BoundaryEvaluation, Evaluation, TextureEvaluation
from octframe.runs.evaluation.tabular import TextTable, number, percent

UNITS = {"px": "px", "um": "µm"}


def headline(result: Evaluation) -> str:
    """The main figures in one line."""
    subjects = counted(len(result.subjects), "subject")
    if isinstance(result, TextureEvaluation):
        texture = result.overall
        return f"Accuracy {percent(texture.accuracy, 2)}% on {texture.windows} windows of {subjects}."
    overall = result.overall
    micrometres = f" ({number(overall.mae_um)} µm)" if overall.mae_um is not None else ""
    return (
        f"Mean absolute error {number(overall.mae_px, 3)} px{micrometres}, Dice {number(overall.dice, 3)}, "
        f"{percent(overall.answered)}% answered, on {counted(overall.scans, 'scan')} of {subjects}."
    )


def remarks(result: Evaluation) -> list[str]:
    """What a reader must know beside the figures, apart from the scans that failed."""
    lines = []
    if result.trained_subjects:
        lines.append(
            f"The model was trained on {len(result.trained_subjects)} of these subjects, which flatters it."
        )
    if isinstance(result, TextureEvaluation):
        if without := result.without_windows:
            scan, reason = next(iter(without.items()))
            lines.append(f"No window fits in {len(without)} of the scans. The first is {scan}: {reason}")
        return lines
    if result.not_labelled:
        lines.append(f"Left out, because the labels lack them: {', '.join(result.not_labelled)}.")
    if result.not_in_model:
        lines.append(f"Left out, because the model lacks them: {', '.join(result.not_in_model)}.")
    return lines


def main_tables(result: Evaluation) -> list[TextTable]:
    """Lang's two tables, or the confusion matrix."""
    if isinstance(result, BoundaryEvaluation):
        return [_errors(result.overall, "px"), *([_dice(result.overall)] if result.overall.layers else [])]
    overall = result.overall
    rows = [
        [name, *map(str, counts.values()), percent(overall.recall[name], 2)]
        for name, counts in overall.confusion.items()
    ]
    return [
        TextTable(
            "Windows", ["Labelled", *(f"Predicted {name}" for name in result.classes), "Right (%)"], rows
        )
    ]


def detail_tables(result: Evaluation) -> list[TextTable]:
    """All other tables that have a row."""
    if isinstance(result, TextureEvaluation):
        rows = [[name, str(one.windows), percent(one.accuracy, 2)] for name, one in result.subjects.items()]
        tables = [
            TextTable("Subjects", ["Subject", "Windows", "Accuracy (%)"], rows),
            TextTable("Scans without a window", ["Scan", "Reason"], list(result.without_windows.items())),
        ]
    else:
        graders = {pair: figures(scans) for pair, scans in result.graders.items()}
        levels = [
            [f"{level.low:.1f} to {level.high:.1f}", str(level.points), number(level.mae_px)]
            for level in confidence_bins(result.scans)
        ]
        tables = [
            *([_errors(result.overall, "um")] if result.overall.mae_um is not None else []),
            _thickness(result.overall),
            _overview("Graders", "Comparison", graders),
            *(_errors(one, "px", f", {pair}") for pair, one in graders.items() if pair.startswith("grader")),
            TextTable("Error against confidence", ["Confidence", "Points", "Absolute error (px)"], levels),
            _overview("Subjects", "Subject", result.subjects),
        ]
    return [table for table in tables if table.rows]


def _errors(overall: Figures, unit: str, of: str = "") -> TextTable:
    def row(name: str, boundary: BoundaryFigures) -> list[str]:
        cells = ["-"] * 3
        if d := getattr(boundary, unit):
            pairs = (d.signed, d.signed_sd), (d.absolute, d.absolute_sd), (d.rms, d.rms_sd)
            cells = [number(value, 2, sd) for value, sd in pairs]
        return [name, *cells, percent(boundary.answered)]

    return TextTable(
        f"Boundary error in {UNITS[unit]}{of}",
        ["Boundary", "Signed", "Absolute", "RMS", "Answered (%)"],
        [row(*item) for item in [*overall.boundaries.items(), ("all", overall.all_boundaries)]],
        "Mean (standard deviation) over answered points; for RMS, the deviation is over scans. "
        "Positive is too deep.",
    )


def _dice(overall: Figures) -> TextTable:
    layers = [*overall.layers.items(), ("all", overall.all_layers)]
    return TextTable(
        "Dice coefficient",
        ["Layer", "Dice", "B-scans"],
        [[name, number(layer.dice, 3, layer.dice_sd), str(layer.bscans)] for name, layer in layers],
        "Mean (standard deviation) over B-scans. Unanswered A-scans count as missed area. "
        "The last row counts each part of the retina once.",
    )


def _thickness(overall: Figures) -> TextTable:
    return TextTable(
        "Agreement in mean thickness",
        ["Layer", "Scans", "Unit", "Bias", "Lower limit", "Upper limit", "ICC"],
        [
            [
                name,
                str(a.scans),
                UNITS[a.unit],
                *map(number, (a.bias, a.lower_limit, a.upper_limit)),
                number(a.icc, 3),
            ]
            for name, layer in overall.layers.items()
            if (a := layer.thickness)
        ],
        "Model minus labels, with 95% limits of agreement. ICC(2,1): single measures, absolute agreement.",
    )


def _overview(title: str, what: str, groups: Mapping[str, Figures]) -> TextTable:
    return TextTable(
        title,
        [what, "Scans", "Absolute error (px)", "Absolute error (µm)", "Dice", "Answered (%)"],
        [
            [name, str(f.scans), number(f.mae_px), number(f.mae_um), number(f.dice, 3), percent(f.answered)]
            for name, f in groups.items()
        ],
    )

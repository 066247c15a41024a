"""What each table and column of a run means."""

from octframe.io.tables import column_key

TABLES = {
    "summary": "A row per scan.",
    "wide": "A row per scan and a column per value.",
    "measurements": "A row per value.",
    "between-eyes": "The right eye against the left, for each subject and visit.",
    "between-visits": "Each follow-up against the eye's first visit.",
    "groups": "Each value by group. A subject counts once, with the mean of its eyes at their first visit.",
}

TEXT_COLUMNS = frozenset(
    (
        *(
            "id",
            "ids",
            "scan",
            "series",
            "subject",
            "dataset",
            "visit",
            "baseline",
            "group",
            "column",
            "model",
        ),
        *("layer", "region", "measure", "settings", "reason", "grader", "note", "meaning"),
    )
)
"""Columns that hold names, even where a name looks like a number."""

_COLUMNS = {
    "id": "The scan's name, and that of its folder.",
    "ids": "The scans that were compared.",
    "scan": "The input file.",
    "series": "Which of the file's scans it is.",
    "subject": "Whose eye it is.",
    "visit": "The date or label from the data set.",
    "status": "ok: usable without a look. review: in doubt. failed: no result. rejected: by a grader.",
    "reason": "Why the status is not ok.",
    "findings": "What the eye has, such as fluid. Empty for a normal eye.",
    "model": "What segmented the scan.",
    "corrected": "Whether a person corrected the segmentation.",
    "decision": "A grader's decision: accepted, rejected, or reopened because the result changed.",
    "grader": "Who decided.",
    "note": "The grader's note.",
    "device_name": "The scanner, as the file names it.",
    "pattern": "line, raster, radial or circle.",
    "site": "The pattern, with a line's direction, 'disc' at the disc, or a number for a wider circle.",
    "bscans": "The number of B-scans.",
    "depth": "The number of rows in a B-scan.",
    "ascans": "The number of A-scans in a B-scan.",
    "eye": "OD is the right eye, and OS the left.",
    "axial_um": "Micrometres between rows.",
    "lateral_um": "Micrometres between A-scans.",
    "bscan_um": "Micrometres between B-scans.",
    **{f"{fact}_from": f"Where the {fact} spacing came from." for fact in ("axial", "lateral", "bscan")},
    "eye_from": "Where the eye came from.",
    "superior_from": "Whether the file says which side is superior, or that was assumed.",
    "axial_length_mm": "The length of the eye, from the data set.",
    "axial_length_corrected": "Whether the lateral scale was set from the axial length.",
    "quality": "The device's own quality score.",
    "signal_db": "The signal strength in decibels.",
    "confidence": "The model's mean confidence, from 0 to 1.",
    "fovea_bscan": "The B-scan of the grid's centre, counted from 0.",
    "fovea_ascan": "The A-scan of the grid's centre, counted from 0.",
    "fovea_from": "How the centre was found.",
    "central_retina_um": "The mean thickness from ILM to Bruch's membrane in the central 1 mm.",
    "subfoveal_retina_um": "The thickness of the retina at the fovea.",
    "subfoveal_choroid_um": "The thickness of the choroid at the fovea.",
    "layer": "The layer or lesion that was measured.",
    "region": "Where it was measured.",
    "measure": "What was measured.",
    "value": "The value, in its unit.",
    "unit": "um is micrometres. px is pixels, where the spacing is unknown.",
    "coverage": "The share of the region that was scanned and segmented, from 0 to 1.",
    "settings": "What else the value depends on.",
    "od": "The right eye's value. Repeated scans are averaged.",
    "os": "The left eye's value. Repeated scans are averaged.",
    "difference": "OD minus OS.",
    "baseline": "The eye's first visit.",
    "years": "The time since the baseline.",
    "change": "The value minus that at the baseline.",
    "aligned": "Whether the value is from the follow-up aligned to the baseline.",
    "rate_per_year": "The least-squares slope over all visits whose value is ok.",
    "rate_low": "The lower end of the slope's 95% confidence interval. It needs three visits.",
    "rate_high": "The upper end of that interval.",
    "rate_visits": "The number of visits in the slope.",
}
_IN_TABLE = {
    ("wide", "coverage"): "The least coverage among the scan's values.",
    ("between-eyes", "percent"): "The difference as a percentage of the larger value.",
    ("between-visits", "percent"): "The change as a percentage of the value at the baseline.",
    ("between-visits", "value"): "Where it is aligned, the baseline's value plus the change.",
    ("groups", "column"): "The data set's column that defines the groups.",
    ("groups", "group"): "A value of that column.",
    ("groups", "subjects"): "The number of subjects in the mean.",
    ("groups", "eyes"): "The number of their eyes in it.",
    ("groups", "mean"): "The mean over subjects.",
    ("groups", "sd"): "The standard deviation between subjects.",
    ("groups", "eyes_in_review"): "The number of eyes left out because the value is in doubt.",
}
OWN = "A column of the data set."


def meaning(table: str, column: str) -> str:
    """What a column holds. One that octframe does not write is the user's."""
    return _IN_TABLE.get((table, column)) or _COLUMNS.get(column_key(column), OWN)

"""`octframe segment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from octframe.cli.console import Jobs, progress_bars, say

if TYPE_CHECKING:
    from octframe.api.analysis import Measurer
    from octframe.runs.cohort.run import Cohort

_MOST_NAMED = 20


def _spacing(name: str, between: str) -> Any:
    return typer.Option(
        f"--{name}-um", metavar="U", help=f"Micrometres between {between}, if a file has none."
    )


def command(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Scan files, folders of them, or data set CSVs.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder for the results.")],
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="NAME|FILE",
            help="retina (the default), choroid, a model file, device (the file's own layers) or labels "
            "(the data set's). Repeat it to combine them.",
        ),
    ] = None,
    stack: Annotated[bool, typer.Option("--stack", help="A folder of pictures is one volume.")] = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Skip the pages and pictures.")] = False,
    jobs: Jobs = None,
    axial_um: Annotated[float | None, _spacing("axial", "rows")] = None,
    lateral_um: Annotated[float | None, _spacing("lateral", "A-scans")] = None,
    bscan_um: Annotated[float | None, _spacing("bscan", "B-scans")] = None,
    eye: Annotated[
        str | None, typer.Option("--eye", metavar="OD|OS", help="The eye, if a file has none.")
    ] = None,
    circle: Annotated[
        str | None,
        typer.Option(
            "--circle",
            metavar="ORDER",
            help="The pictures are circles around the disc, in an order such as TSNIT.",
        ),
    ] = None,
    diameter_um: Annotated[
        float | None, typer.Option("--diameter-um", metavar="U", help="The diameter of those circles.")
    ] = None,
    settings: Annotated[
        Path | None,
        typer.Option("--settings", metavar="FILE", help="A YAML file of measurements and quality checks."),
    ] = None,
    groups: Annotated[
        list[str] | None,
        typer.Option(
            "--group", metavar="COLUMN", help="Summarise by this column of the data set. Repeatable."
        ),
    ] = None,
    keep_doubtful: Annotated[
        bool, typer.Option("--keep-doubtful", help="Put the values to review in wide.csv too.")
    ] = False,
    texture: Annotated[
        list[str] | None,
        typer.Option("--texture", metavar="DESCRIPTOR", help="Describe the choroid's texture. Repeatable."),
    ] = None,
    cvi: Annotated[
        list[str] | None,
        typer.Option(
            "--cvi", metavar="KEY=VALUE", help="A setting of the vascularity index, as in width_um=3000."
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
) -> None:
    """Segment and measure scans. Run it again to resume, or to take in corrections."""
    from octframe.runs.cohort.run import segment_cohort

    try:
        with progress_bars() as progress:
            cohort = segment_cohort(
                inputs,
                out,
                *(models or ()),
                stack=stack,
                axial_um=axial_um,
                lateral_um=lateral_um,
                bscan_um=bscan_um,
                eye=eye,
                circle=circle,
                diameter_um=diameter_um,
                settings=settings,
                groups=groups or (),
                keep_doubtful=keep_doubtful,
                texture=texture or (),
                vascularity=_vascularity(cvi) if cvi else None,
                report=not no_report,
                jobs=jobs,
                scheduler=scheduler,
                progress=progress,
            )
    except KeyboardInterrupt:
        say("Stopped. Run the same command to resume.", error=True)
        raise typer.Exit(130) from None
    tell(cohort, report=not no_report)


def tell(cohort: "Cohort", report: bool) -> None:
    """Print how a run went, and exit with 1 if a scan failed."""
    failed = cohort.with_status("failed")
    for scans in (cohort.with_status("review"), failed):
        for scan in scans[:_MOST_NAMED]:
            say(f"{scan.status}: {scan.id}: {scan.reason}", error=scan.status == "failed")
        if len(scans) > _MOST_NAMED:
            say(f"and {len(scans) - _MOST_NAMED} more, in summary.csv", error=scans is failed)
    counts = f"{len(cohort.with_status('ok'))} ok, {len(cohort.with_status('review'))} to review"
    counts += f", {len(rejected)} rejected" if (rejected := cohort.with_status("rejected")) else ""
    say(
        f"{counts}, {len(failed)} failed"
        + (f"; {cohort.unchanged} up to date already" if cohort.unchanged else "")
    )
    if cohort.others:
        say(f"The tables leave out {cohort.others} of an earlier run. Add those inputs to have them back.")
    for path in cohort.edited:
        say(f"A result that was edited is now {path}")
    say(f"The results are in {cohort.out}" + (f"; open {cohort.out / 'report.html'}" if report else ""))
    if cohort.with_status("review"):
        say(f"To correct, accept or reject scans, run: octframe review {cohort.out}")
    if failed:
        raise typer.Exit(1)


def _vascularity(settings: list[str]) -> "Measurer":
    from octframe.api.parameters import structure_class
    from octframe.base.yamlfile import Problems
    from octframe.measure.analysis import measurer_class

    problems = Problems()
    values: dict[str, float | list[float]] = {}
    for setting in settings:
        key, _, text = setting.partition("=")
        try:
            numbers = [int(each) if each.strip().isdecimal() else float(each) for each in text.split(",")]
            values[key] = numbers if len(numbers) > 1 else numbers[0]
        except ValueError:
            problems.add("--cvi", f"'{setting}' gives no number; write width_um=3000 or window_um=120,1000")
    vascularity = structure_class(
        values, measurer_class("vascularity"), "the vascularity index", "--cvi", problems
    )
    problems.raise_any()
    return vascularity

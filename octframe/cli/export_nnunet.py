"""`octframe export-nnunet`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from octframe.cli.console import progress_bars, say


def command(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="A CSV of labelled scans.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="OUT", help="Such as nnUNet_raw/Dataset501_Eyes.")
    ],
    study: Annotated[
        str | None, typer.Option("--study", metavar="STUDY", help="Take this study's folds and test sets.")
    ] = None,
    folds: Annotated[
        int | None, typer.Option(metavar="N", help="Without a study: the number of folds, 5 by default.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Without a study: their seed, 0 by default.")
    ] = None,
    test: Annotated[
        list[Path] | None, typer.Option(metavar="DATASET", help="An outside test set. Repeatable.")
    ] = None,
    labels: Annotated[
        Literal["layers", "regions"] | None, typer.Option(help="What the masks show. By default the layers.")
    ] = None,
) -> None:
    """Write a data set in nnU-Net's layout, with the same folds as a study."""
    from octframe.runs.study.nnunet import export_nnunet

    if study and (folds, seed) != (None, None):
        raise typer.BadParameter("a study has its own folds and seed; leave out --folds and --seed")
    with progress_bars() as progress:
        done = export_nnunet(
            dataset,
            out,
            study=study,
            folds=5 if folds is None else folds,
            seed=seed or 0,
            test=test or (),
            labels=labels,
            progress=progress,
        )
    say(f"Wrote {done.cases} cases and {done.folds} folds to {out}.")
    say(f"The classes are: {', '.join(done.classes)}.")

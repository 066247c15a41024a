"""Training the boundary recipe: its stages in order, on labelled B-scans and on pixels drawn from them."""

import logging
from collections.abc import Iterator
from itertools import count
from zlib import crc32

import attrs
import numpy as np

from octframe.api.stages import Table
from octframe.base.errors import InputError
from octframe.base.threads import thread_map
from octframe.data.boundaries import Boundaries, Floats, top_down
from octframe.data.regions import UNIONS, Regions, in_order
from octframe.data.scan import Example
from octframe.pipeline.model import Model, class_names
from octframe.pipeline.step import Step
from octframe.tasks.learning import Trainer, join_features, make_table, no_memo
from octframe.tasks.maps import classify, reach
from octframe.tasks.pixels import choose_bscans, choose_pixels, choose_region_pixels


@attrs.frozen(eq=False)
class _Piece:
    """One labelled B-scan, at `index` among the unlabelled neighbours that stages ask for."""

    example: Example
    index: int

    def only(self, names: tuple[str, ...]) -> "_Piece":
        return _Piece(attrs.evolve(self.example, gradings=self.example.labels.only(names)), self.index)


def train(trainer: Trainer) -> Model:
    """Fit the boundary recipe."""
    _choose_targets(trainer)
    trainer.fit_preprocessors()
    pieces = list(_pieces(trainer))
    if not pieces:
        wanted = ", ".join(trainer.boundaries + trainer.regions)
        raise InputError(f"no training scan has labels for any of {wanted}")
    pieces = _without_cropped(pieces, trainer)
    for slot in ("features", "refine"):
        trainer.fit_slot(slot, [piece.example for piece in pieces])
    classes = class_names(trainer.boundaries, trainer.pipeline.sampling.target)
    if not trainer.pipeline.classifier:
        model = trainer.model((), classes)
        classify(model, pieces[0].example.scan, 0, 1)  # fails now if a map is missing
        return model
    tables = _tables(pieces, trainer, classes)
    return trainer.fit_classifier(tables.pop("", None), tables)


def _choose_targets(trainer: Trainer) -> None:
    """Set the boundaries and regions to learn: those named, else the start model's, else all labelled."""
    pipeline, start = trainer.pipeline, trainer.start
    marked: list[str] = []

    def labels() -> Iterator[Boundaries]:
        for example in trainer.survey():
            marked.extend(name for name in example.regions.with_unions().present if name not in marked)
            yield example.labels

    labelled = top_down(labels())
    parts = [name for name in marked if not set(UNIONS.get(name, ())) & set(marked)]
    inherited = (start.boundaries, start.regions) if start else ((), ())
    if pipeline.classifier:  # it needs samples of each region
        inherited = inherited[0], tuple(name for name in inherited[1] if name in marked)
    choices = ((pipeline.boundaries, pipeline.regions), inherited, (labelled, parts))
    boundaries, regions = next((choice for choice in choices if any(choice)), ((), ()))
    available = (*labelled, *marked)
    missing = [
        name for name in (*boundaries, *regions) if name not in (*available, *inherited[0], *inherited[1])
    ]
    if missing or not (available or (start and start.regions)):
        lacking = ", ".join(missing) if available else "any boundary or region"
        raise InputError(
            f"no training scan has labels for {lacking}; they have: {', '.join(available) or 'none'}"
        )
    trainer.boundaries = Boundaries(dict.fromkeys(boundaries, ())).names
    trainer.regions = in_order(regions)
    if not boundaries:
        trainer.steps["refine"] = [step for step in trainer.steps["refine"] if not step.traces_boundaries]


def _pieces(trainer: Trainer) -> Iterator[_Piece]:
    names, examples = trainer.boundaries, trainer.prepared()
    most = trainer.pipeline.sampling.bscans if trainer.pipeline.classifier else None
    unions = [union for union, parts in UNIONS.items() if set(parts) & set(trainer.regions)]
    parts = [part for name in trainer.regions for part in UNIONS.get(name, ())]
    for done, example in enumerate(examples, 1):
        bscans, _, ascans = example.scan.shape
        unknown = np.full((bscans, ascans), np.nan, np.float32)
        labels = Boundaries({name: example.labels.depths.get(name, unknown) for name in names})
        regions = example.regions.only([*trainer.regions, *unions, *parts])
        chosen = choose_bscans(labels.stack(), most) if names else []
        around = reach(example.scan, trainer.steps["features"])
        for bscan in sorted({*chosen, *_region_bscans(regions, most)}):
            near = list(range(max(bscan - around, 0), min(bscan + around + 1, bscans)))
            own, some = (np.array(near) == bscan)[:, None], regions.take(near)
            piece = Example(
                example.scan.take(near),
                Boundaries({name: np.where(own, labels[name][near], np.nan) for name in names}),
                example.subject,
                f"{example.id}:{bscan}",
                Regions(some.masks, {name: some.known_at(name) & own for name in some}),
                example.dataset,
            )
            yield _Piece(piece, near.index(bscan))
        trainer.progress("Preprocessing", done, len(examples))


def _region_bscans(regions: Regions, most: int | None) -> Iterator[int]:
    """For each region, up to `most` of the B-scans that have it, and as many of those that do not."""
    for name in regions:
        known, present = regions.known_at(name).any(axis=1), regions[name].any(axis=(1, 2))
        for bscans in (np.flatnonzero(known & present), np.flatnonzero(known & ~present)):
            taken = min(most or len(bscans), len(bscans))
            yield from (int(bscans[int((index + 0.5) * len(bscans) / taken)]) for index in range(taken))


def _without_cropped(pieces: list[_Piece], trainer: Trainer) -> list[_Piece]:
    names = trainer.boundaries
    if not names or not (unseen := _outside(pieces, names)):
        return pieces
    cause = f"most labels of {', '.join(unseen)} lie outside the rows that the preprocessors keep"
    if trainer.pipeline.boundaries or trainer.start or len(unseen) == len(names):
        raise InputError(f"{cause}; keep more rows, or name the other boundaries under 'boundaries'")
    if trainer.memo is no_memo:  # not once for each fold of a study
        logging.getLogger("octframe").warning("The model leaves out %s: %s.", ", ".join(unseen), cause)
    trainer.boundaries = tuple(name for name in names if name not in unseen)
    return [piece.only(trainer.boundaries) for piece in pieces]


def _outside(pieces: list[_Piece], names: tuple[str, ...]) -> list[str]:
    """The boundaries that are mostly cropped away. A model would put them, wrongly, inside its picture."""
    votes = np.zeros(len(names))
    for piece in pieces:
        half = piece.example.scan.shape[1] / 2
        votes += np.nansum(
            np.sign(np.abs(piece.example.labels.stack(names) + 0.5 - half) - half), axis=(1, 2)
        )
    return [name for name, vote in zip(names, votes, strict=True) if vote > 0]


def _tables(pieces: list[_Piece], trainer: Trainer, classes: tuple[str, ...]) -> dict[str, Table]:
    """The classifier's samples for each region, and under "" those for the boundaries."""
    done = count(1)

    def sample(piece: _Piece) -> tuple[dict[str, Floats], np.ndarray, np.ndarray]:
        answer = _sample(piece, trainer)
        trainer.progress("Extracting features", next(done), len(pieces))
        return answer

    features, labels, targets = zip(*thread_map(sample, pieces), strict=True)
    subjects = np.repeat([trainer.subjects[piece.example.subject] for piece in pieces], [*map(len, labels)])
    whole = make_table(
        join_features(features, trainer.steps["features"]), np.concatenate(labels), subjects, classes
    )
    if not trainer.regions:
        return {"": whole}
    tables = {}
    for index, name in enumerate(("", *trainer.regions)):
        own = np.concatenate(targets) == index
        if name and not whole.labels[own].any():
            raise InputError(
                f"no training pixel lies in {name}; label more of it, or leave it out of 'regions'"
            )
        if name or trainer.boundaries:
            own_classes = ("background", name) if name else classes
            tables[name] = Table(
                whole.values[own], whole.labels[own], subjects[own], whole.features, own_classes
            )
    return tables


def _sample(piece: _Piece, trainer: Trainer) -> tuple[dict[str, Floats], np.ndarray, np.ndarray]:
    """A B-scan's features, classes and targets: 0 for the boundaries, and from 1 on for each region."""
    example, sampling = piece.example, trainer.pipeline.sampling
    depths = example.labels.stack()[:, piece.index] if trainer.boundaries else np.empty((0, 0), np.float32)
    # Seeded by the labels, so that a B-scan gives the same pixels in every fold and under any file name.
    random = np.random.default_rng([trainer.pipeline.seed, crc32(np.nan_to_num(depths).round().tobytes())])
    drawn = {0: choose_pixels(depths, example.scan.shape[1], sampling, random)} if len(depths) else {}
    for index, name in enumerate(trainer.regions, 1):
        if evidence := example.regions.evidence(name):
            inside, outside = (pixels[piece.index] for pixels in evidence)
            drawn[index] = choose_region_pixels(inside, outside, sampling, random)
    empty = (np.empty(0, np.intp),) * 3
    rows, columns, labels = map(np.concatenate, zip(empty, *drawn.values(), strict=True))

    def at_pixels(step: Step) -> dict[str, Floats]:
        return trainer.memo(
            trainer.sample_key(example.id, step),
            lambda: {
                name: each[piece.index, rows, columns] for name, each in step.extract(example.scan).items()
            },
        )

    features = {name: each for step in trainer.steps["features"] for name, each in at_pixels(step).items()}
    return features, labels, np.repeat(list(drawn), [len(at) for at, _, _ in drawn.values()])

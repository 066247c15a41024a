"""The checks that are particular to some kinds."""

import re
from typing import Any

import attrs
import numpy as np

from octframe.api.analysis import Measurer
from octframe.api.results import Measurement
from octframe.api.stages import (
    BoundaryRefiner,
    Classifier,
    FeatureExtractor,
    Maps,
    Preprocessor,
    Selector,
    TextureDescriptor,
)
from octframe.base.errors import OctframeError, StageError
from octframe.data.boundaries import Boundaries, Floats
from octframe.data.geometry import Transform
from octframe.data.regions import REGIONS
from octframe.testing import samples
from octframe.testing.analysis_trials import AnalysisTrial
from octframe.testing.defining import check_of
from octframe.testing.trials import TRAINING, Trial, difference

_ROUNDING = 1e-4
_LANDMARK_PX = 20
_LENGTHS = r"(?i)([uµμnm]m\^?[23²³]?|[nuµμm]l)"


@check_of(Preprocessor)
def check_geometry_undoes(trial: Trial) -> None:
    """It moves pixels only through a `Geometry`, so that labels go forward and results come back."""
    example, step = samples.example(trial.stage), trial.step
    scan, truth = example.scan, example.labels
    step.preprocess(scan)
    answer = trial.stage.preprocess(scan, step.learned)
    if answer.image is not None:
        trial.require(
            _in_place(scan.image[0], np.asarray(answer.image, np.float32)[0]),
            "moved the picture's content by itself, so labels and results would not line up; return the "
            "image unmoved, and declare the shift, crop, scale or mirror as a Geometry",
        )
    for name in set(answer.landmarks) & set(truth):
        error = np.ma.median(np.ma.masked_invalid(np.abs(answer.landmarks[name] - truth[name])))
        trial.require(
            np.ma.filled(error, 0) < _LANDMARK_PX,
            f"put the landmark {name} {error:.0f} px from the truth; give it in the pixels of the scan "
            "that the stage was given, since the core moves it with the Geometry",
        )
    if answer.geometry is not None:
        transform = Transform(answer.geometry, scan.shape)
        errors = np.abs(transform.back(transform.forward(truth)).stack() - truth.stack())
        trial.require(
            np.isfinite(errors).any() and np.nanmean(errors) < 0.5,
            "declared a Geometry that moves boundaries by more than 0.5 px when it is undone; shrink less",
        )


def _in_place(before: Floats, after: Floats) -> bool:
    """Whether the horizontal edges in each third of a B-scan match best without a shift."""
    from scipy.ndimage import gaussian_filter
    from scipy.signal import correlate

    for columns in np.array_split(np.arange(before.shape[1]), 3):
        edges = [np.abs(gaussian_filter(image[:, columns], 2, order=(1, 0))) for image in (before, after)]
        match = sum(
            correlate(old - old.mean(), new - new.mean())
            for old, new in zip(edges[0].T, edges[1].T, strict=True)
        )
        if abs(int(np.argmax(match)) - (len(before) - 1)) > 1:
            return False
    return True


@check_of(FeatureExtractor, BoundaryRefiner)
def check_streams(trial: Trial) -> None:
    """Its answer for a B-scan depends on no other B-scans than its `neighbours`."""
    reach = trial.step.neighbours
    arguments = trial.arguments("diseased", bscans=2 * reach + 3)
    whole = trial.run(trial.step, *arguments)
    part = trial.run(trial.step, *(_inner_bscans(argument) for argument in arguments))
    name = difference(
        {name: values[reach + 1] for name, values in whole.items()},
        {name: values[reach] for name, values in part.items()},
        _ROUNDING,
    )
    trial.require(
        not name,
        f"gave another '{name}' for a B-scan when B-scans more than {reach} away were left out; scans come "
        "a few B-scans at a time, so filter and normalise each on its own, or raise 'neighbours'",
    )


def _inner_bscans(argument: Any) -> Any:
    if isinstance(argument, Maps):
        regions = {name: values[1:-1] for name, values in argument.regions.items()}
        return attrs.evolve(argument, values=argument.values[:, 1:-1], regions=regions)
    return argument.take(slice(1, -1))


@check_of(BoundaryRefiner)
def check_regions(trial: Trial) -> None:
    """It hands on each region as a mask or a probability, and a plain one stays where it is."""
    maps, found, scan = trial.arguments("diseased")
    for name, values in trial.step.refine(maps, found, scan).regions.items():
        trial.require(
            values.min() >= 0 and values.max() <= 1,
            f"returned values outside 0 to 1 as the region {name}; give a mask or a probability",
        )
        given, kept = maps.regions[name] > 0.5, values > 0.5
        trial.require(
            4 * (given & kept).sum() >= given.sum() + kept.sum(),
            f"returned a region {name} that has little in common with its plain map; give each region under "
            "its own name, in the pixels of the maps",
        )


@check_of(Preprocessor, FeatureExtractor, BoundaryRefiner)
def check_partial_labels(trial: Trial) -> None:
    """It learns from scans of which some have only boundaries, and some only regions."""
    if not trial.step.learns:
        return
    diseased = samples.example(trial.stage, "diseased", bscans=1)
    unknown = Boundaries({name: depth * np.nan for name, depth in diseased.labels.depths.items()})
    data = [*trial.training_data(), attrs.evolve(diseased, gradings=unknown)]
    try:
        trial.run(trial.fit(data, attrs.evolve(TRAINING, regions=REGIONS)), *trial.arguments("diseased"))
    except StageError as error:
        if not isinstance(error.__cause__, OctframeError):
            raise StageError(
                f"with a training scan whose boundaries are all NaN, {error}; leave unknown labels out"
            ) from error.__cause__


@check_of(TextureDescriptor)
def check_windows_apart(trial: Trial) -> None:
    """A window's features depend neither on the other windows nor on which features are wanted."""
    windows, step = samples.windows().values, trial.step
    every = step.describe(windows)
    trial.require(
        not (
            name := difference(
                {key: every[key][1::2] for key in every}, step.describe(windows[1::2].copy()), _ROUNDING
            )
        ),
        f"gave another '{name}' for a window among other windows; describe each on its own, and learn what "
        "they share in fit",
    )
    for wanted in (list(every)[:1], list(every)[-1:], list(every)[::2]):
        trial.require(
            not (
                name := difference(
                    {key: every[key] for key in wanted}, step.describe(windows, wanted), _ROUNDING
                )
            ),
            f"gave another '{name}' when only some features were wanted; compute it the same way always",
        )


@check_of(Classifier)
def check_samples_apart(trial: Trial) -> None:
    """A sample's probabilities depend neither on the other samples nor on the array's memory order."""
    table, step = samples.table(), trial.step
    count = len(table.classes)
    every = step.predict(table.values, count)
    trial.require(
        np.allclose(every, step.predict(np.asfortranarray(table.values), count), atol=_ROUNDING),
        "gave other probabilities for the same values in column order; use np.ascontiguousarray",
    )
    trial.require(
        np.allclose(every[1::4], step.predict(table.values[1::4].copy(), count), atol=_ROUNDING),
        "gave other probabilities for a sample among other samples; scale with what fit learned",
    )


@check_of(Classifier)
def check_classes(trial: Trial) -> None:
    """Column k is the probability of class k, even if a class had no training sample."""
    table, tested = samples.table(seed=1), samples.table()
    for absent in (None, 1):
        kept = table.labels != absent
        step = trial.fit(
            attrs.evolve(
                table, values=table.values[kept], labels=table.labels[kept], subjects=table.subjects[kept]
            )
        )
        right = step.predict(tested.values, len(table.classes)).argmax(axis=1) == tested.labels
        share = right[tested.labels != absent].mean()
        when = "" if absent is None else ", when one had no training sample"
        trial.require(
            share > 0.8,
            f"got {share:.0%} right of classes that are easy to tell apart{when}; column k must be "
            "class k of table.classes",
        )


@check_of(Selector)
def check_one_feature(trial: Trial) -> None:
    """It copes with fewer features than it would like to keep."""
    table = samples.table()
    trial.run(trial.step, attrs.evolve(table, values=table.values[:, :1], features=table.features[:1]))


@check_of(Measurer)
def check_invents_nothing(trial: Trial) -> None:
    """Without a spacing it gives no lengths, and without the eye no nasal or temporal."""
    assert isinstance(trial, AnalysisTrial)
    try:
        results = trial.results(*trial.arguments("unspaced"))
    except StageError:
        return  # check_odd_input judges that
    for row in (each for each in results if isinstance(each, Measurement) and np.isfinite(each.value)):
        trial.require(
            not re.fullmatch(_LENGTHS, row.unit),
            f"gave {row.measure} in {row.unit} for a scan of unknown spacing; give pixels, or nothing",
        )
        trial.require(
            not re.search("nasal|temporal", row.region),
            f"gave the region '{row.region}' for an unknown eye; say left and right, or give nothing",
        )


ALL = (
    check_geometry_undoes,
    check_streams,
    check_regions,
    check_partial_labels,
    check_windows_apart,
    check_samples_apart,
    check_classes,
    check_one_feature,
    check_invents_nothing,
)

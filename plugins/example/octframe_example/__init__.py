"""An octframe plugin with a stage of each kind, a measurement and a quality check."""

from collections.abc import Iterable
from pathlib import Path

from octframe import hookimpl
from octframe_example.boosting import GradientBoosting
from octframe_example.information import MutualInformation
from octframe_example.levelling import LevelRetina
from octframe_example.paths import BestPath
from octframe_example.patterns import LocalBinaryPatterns
from octframe_example.profile import BrightnessProfile
from octframe_example.reflectivity import BandReflectivity
from octframe_example.steps import BoundarySteps


@hookimpl
def octframe_contract() -> int:
    return 1


@hookimpl
def octframe_stages() -> Iterable[type]:
    return LevelRetina, BrightnessProfile, LocalBinaryPatterns, MutualInformation, GradientBoosting, BestPath


@hookimpl
def octframe_measurements() -> Iterable[type]:
    return (BandReflectivity,)


@hookimpl
def octframe_checks() -> Iterable[type]:
    return (BoundarySteps,)


@hookimpl
def octframe_pipelines() -> Iterable[Path]:
    return Path(__file__).parent.glob("pipelines/*.yaml")


@hookimpl
def octframe_studies() -> Iterable[Path]:
    return Path(__file__).parent.glob("studies/*.yaml")

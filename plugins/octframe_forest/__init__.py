"""Boundaries and regions by random forest: the method of Lang et al. 2013, and a more accurate successor."""

from collections.abc import Iterable

from octframe import hookimpl
from octframe_forest.detection import FindRetina
from octframe_forest.features import GaussianDerivatives, NormaliseRetina, RetinaDepth, Surroundings
from octframe_forest.lang_detection import FlattenRetina
from octframe_forest.lang_features import BoxGradients, MaskDistance, StructureTensor, XPosition
from octframe_forest.lesions import CleanRegions, FindLiftedRetina, LesionContext
from octframe_forest.profiles import ProfileRegression
from octframe_forest.spline import SmoothingSpline
from octframe_forest.surfaces import OrderedSurfaces
from octframe_forest.trees import RandomForest


@hookimpl
def octframe_contract() -> int:
    return 1


@hookimpl
def octframe_stages() -> Iterable[type]:
    return (
        *(FlattenRetina, MaskDistance, XPosition, BoxGradients, StructureTensor),
        *(FindRetina, NormaliseRetina, RetinaDepth, GaussianDerivatives, Surroundings),
        *(FindLiftedRetina, LesionContext, CleanRegions),
        *(RandomForest, SmoothingSpline, OrderedSurfaces, ProfileRegression),
    )

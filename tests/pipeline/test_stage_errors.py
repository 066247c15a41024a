import numpy as np
import pytest

from octframe import (
    Boundaries,
    Geometry,
    PluginError,
    Prepared,
    StageError,
    load_pipeline,
    register,
    segment,
    train,
)
from toys import Grey, Nearest, pipeline, registered, stage, stripes

LINES = {"ILM": np.ones((1, 24)), "BM": np.ones((1, 24))}
SLOTS = {"preprocess": "preprocess", "extract": "features", "select": "select", "refine": "refine"}


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("preprocess", np.zeros((1, 48, 24)), "returned ndarray; return a Prepared"),
        ("preprocess", Prepared(np.zeros((48, 24))), r"shape \(48, 24\); the shape must be \(1, 48, 24\)"),
        ("preprocess", Prepared(np.full((1, 48, 24), np.nan)), "NaN"),
        ("preprocess", Prepared(np.full((1, 48, 24), 255)), "outside 0 to 1"),
        ("preprocess", Prepared(landmarks=Boundaries({"BM": [1, 2]})), r"must be \(1, 24\)"),
        ("preprocess", Prepared(geometry=Geometry(columns=(0, 99))), "outside the 24 A-scans"),
        ("extract", np.zeros((1, 48, 24)), "return a dict"),
        ("extract", {"edge": np.zeros((1, 47, 24))}, "the feature 'edge' of shape"),
        ("extract", {"edge": np.full((1, 48, 24), np.inf)}, "the feature 'edge' with NaN or infinity"),
        ("extract", ZeroDivisionError("no luck"), "failed: ZeroDivisionError: no luck"),
        ("select", [], "one or more column indices"),
        ("select", [1], "from 0 to 0"),
        ("select", [True], "column indices"),
        ("fit", None, "returned NoneType from fit"),
        ("fit", {"means": [1, 2]}, "a list as 'means'.*without pickle"),
        ("fit", {"means": np.array([None])}, "without pickle"),
        ("predict", np.zeros((48 * 24, 2)), r"the shape must be \(1152, 3\)"),
        ("predict", np.full((48 * 24, 3), np.nan), "probabilities with NaN"),
        ("refine", LINES, "return a Boundaries"),
        ("refine", Boundaries({"BM": LINES["BM"]}), "return all of"),
        ("refine", Boundaries({"ILM": [1], "BM": [2]}), r"shape \(1, 1\)"),
        ("refine", Boundaries(LINES, {"BM": np.full((1, 24), 2)}), "confidence"),
    ],
)
def test_a_faulty_stage_is_named_with_its_package(method, answer, message):
    def faulty(self, *arguments):
        if isinstance(answer, Exception):
            raise answer
        return answer

    with registered(stage("odd", object if method in SLOTS else Nearest, **{method: faulty})):
        recipe = load_pipeline(pipeline(**{SLOTS.get(method, "classifier"): "odd"}))
        with pytest.raises(StageError, match=f"^stage 'odd' of this script .*{message}"):
            segment(stripes().scan, train(recipe, [stripes()]))


@pytest.mark.parametrize("method", ["select", "fit", "predict", "refine"])
def test_no_stage_can_write_to_what_the_variants_of_a_study_share(method):
    def writing(self, given, *arguments):
        getattr(given, "values", given)[:] = 0

    odd = stage("odd", object if method in SLOTS else Nearest, **{method: writing}, __module__=__name__)
    with registered(odd), pytest.raises(StageError, match=r"test_stage_errors.py:\d+\).*work on a copy"):
        segment(stripes().scan, train(pipeline(**{SLOTS.get(method, "classifier"): "odd"}), [stripes()]))


def test_a_broken_promise_of_a_landmark_is_named():
    with (
        registered(stage("odd", gives=("top",), preprocess=lambda *_: Prepared())),
        pytest.raises(StageError, match=r"'odd'.*no landmark top"),
    ):
        train(pipeline(preprocess=["odd"], features=["toy-below"]), [stripes()])


def test_features_that_change_their_names_from_scan_to_scan_are_named():
    odd = stage("odd", extract=lambda self, scan, learned: {f"sum {scan.image.sum()}": scan.image})
    with registered(odd), pytest.raises(StageError, match=r"'odd' of this script.*same features"):
        train(pipeline(features=["odd"]), [stripes(1), stripes(2)])


def test_running_a_cell_again_replaces_its_stage():
    with registered(stage("mine", Grey)):
        again = register(stage("mine", Grey))
        assert type(load_pipeline(pipeline(features=["mine"])).features[0]) is again


@pytest.mark.parametrize(
    ("cls", "message"),
    [
        (stage("random-forest", Nearest), "belongs to octframe"),
        (stage("My Stage", Grey), "lower-case name"),
        (stage("idle"), "fits no protocol"),
        (stage("loose", Grey, needs="ILM"), "make it a tuple"),
        (type("Plain", (), {"name": "plain"}), "@attrs.frozen"),
    ],
)
def test_register_refuses_what_is_no_stage_or_takes_a_name(cls, message):
    with pytest.raises(PluginError, match=message):
        register(cls)

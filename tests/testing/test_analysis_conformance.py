"""Faulty measurements, quality checks and metrics fail the checks."""

import attrs
import numpy as np
import pytest

from octframe import Map, Measurement, Picture, Profile, Reason, Score, thickness_maps
from octframe.testing import ConformanceError, checks_for
from toys import stage

ROW = Measurement("retina", "all", "odd", 1, "px", 1)


def measurer(function):
    return stage("odd", measure=lambda self, segmented: function(segmented))


def giving(*results):
    return measurer(lambda _: results)


def check(function):
    return stage("odd", check=lambda self, segmented, rows: function(segmented))


def metric(function):
    return stage("odd", compare=lambda self, found, truth: function(found.boundaries, truth.boundaries))


@attrs.frozen
class NeedsAParameter:
    """Cannot run by default."""

    name, default = "odd", True
    limit: float

    def check(self, segmented, rows):
        return []


FAULTS = {
    "plain-number": (giving(3.0), "answer", "return or yield Measurement"),
    "twice": (giving(ROW, ROW), "answer", "'retina, all, odd' twice"),
    "infinite": (giving(attrs.evolve(ROW, value=np.inf)), "answer", "use NaN"),
    "percent": (giving(attrs.evolve(ROW, coverage=90)), "answer", "coverage outside"),
    "own-status": (giving(attrs.evolve(ROW, status="review")), "answer", "only a quality check"),
    "support": (giving(attrs.evolve(ROW, support=np.ones(3))), "answer", "support"),
    "map": (giving(Map("it", np.ones((2, 2)), "px")), "answer", "map that is not"),
    "profile": (giving(Profile("it", {"x": np.ones(2), "y": np.ones(3)}, "px")), "answer", "one length"),
    "picture": (giving(Picture("it", np.ones((2, 2), np.uint8))), "answer", "bytes"),
    "file-name": (giving(Picture("a/b", np.ones((2, 2, 3), np.uint8))), "answer", "cannot name a file"),
    "guessed-spacing": (giving(attrs.evolve(ROW, unit="um")), "invents_nothing", "give pixels"),
    "guessed-eye": (giving(attrs.evolve(ROW, region="nasal")), "invents_nothing", "unknown eye"),
    "random": (
        measurer(lambda _: [attrs.evolve(ROW, value=np.random.default_rng().random())]),
        "deterministic",
        "another 'retina, all, odd'",
    ),
    "needs-a-layer": (
        measurer(lambda it: [ROW] * (it.boundaries["ELM"] is None)),
        "odd_input",
        "only ILM and BM",
    ),
    "needs-the-fovea": (
        check(lambda it: [Reason("odd")] * (it.fovea.bscan < 0)),
        "odd_input",
        "on tiny input",
    ),
    "text": (check(lambda _: ["too dark"]), "answer", "return or yield Reason"),
    "counts-from-1": (check(lambda it: [Reason("odd", bscan=it.scan.shape[0])]), "answer", "count from 0"),
    "where": (check(lambda _: [Reason("odd", where=np.ones(3, bool))]), "answer", "'where'"),
    "no-defaults": (NeedsAParameter(1.0), "declaration", "remove 'default = True'"),
    "no-score": (metric(lambda *_: [1.0]), "answer", "other things than Score"),
    "nan-score": (
        metric(lambda found, truth: [Score((found[n] - truth[n]).mean(), n) for n in truth]),
        "odd_input",
        "unknown stretches, metric 'odd' failed",
    ),
}


@pytest.mark.parametrize(("faulty", "name", "message"), FAULTS.values(), ids=FAULTS)
def test_a_faulty_one_fails_its_check(faulty, name, message):
    (failing,) = (each for each in checks_for(faulty) if each.__name__ == f"check_{name}")
    with pytest.raises(ConformanceError, match=message):
        failing(faulty)


@pytest.mark.parametrize(
    "sound",
    [
        measurer(lambda segmented: thickness_maps(segmented).overall()),
        check(lambda segmented: [] if segmented.fovea else [Reason("no fovea")]),
        metric(lambda found, truth: [Score(np.isnan(found[name]).mean(), name) for name in truth]),
    ],
)
def test_a_sound_one_passes(sound):
    assert [each(sound) for each in checks_for(sound)] in ([None] * 5, [None] * 6)

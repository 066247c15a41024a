"""Faulty stages and readers fail the checks, with a message that says what to change."""

import itertools
import pickle
import subprocess
import sys
from pathlib import Path

import attrs
import numpy as np
import pytest

from octframe import Boundaries, Geometry, InputError, Prepared, Refined, Scan, thread_count
from octframe.testing import ConformanceError, check_label_reader, check_scan_reader, check_stage
from toys import TOYS, Grey, Nearest, stage

COUNTER = itertools.count()


def preprocessor(function, **body):
    return stage("odd", preprocess=lambda self, scan, learned: function(scan), **body)


def extractor(function, **body):
    return stage("odd", extract=lambda self, scan, learned: {"it": function(scan)}, **body)


def descriptor(function):
    return stage("odd", describe=lambda self, windows, wanted, learned: function(windows, wanted))


def classifier(fit=Nearest.fit, predict=Nearest.predict):
    return stage("odd", Nearest, fit=fit, predict=predict)


def refiner(function):
    def refine(self, maps, found, scan, learned):
        return Boundaries(dict(zip(maps.boundaries, function(maps.values[:-1]), strict=True)))

    return stage("odd", refine=refine)


def doubled(values):
    values *= 2
    return values


def flattened(scan):
    peaks = (scan.image**8 * np.arange(scan.shape[1])[:, None]).sum(axis=1) / (
        (scan.image**8).sum(axis=1) + 1e-9
    )
    rows = (np.arange(scan.shape[1])[:, None] + peaks[:, None].astype(int) - 125) % scan.shape[1]
    return Prepared(np.take_along_axis(scan.image, rows, axis=1))


def present_classes_only(self, table, training):
    return {
        "means": np.stack([table.values[table.labels == label].mean(axis=0) for label in set(table.labels)])
    }


def padded(self, values, learned):
    return np.pad(Nearest.predict(self, values, learned), ((0, 0), (0, 4 - len(learned))))


def from_subclass(self, table, training):
    return {"means": Nearest.fit(self, table, training)["means"].view(Scaled)}


class Scaled(np.ndarray):
    factor = 0.001


@attrs.frozen
class WithSet(Grey):
    """Has a parameter that YAML cannot give."""

    rows: frozenset[int] = frozenset()


@attrs.frozen
class Packed:
    """Reads its file once."""

    name = "odd"
    file: Path = Path(__file__)

    def pack(self):
        return {"text": self.file.read_bytes()}

    def extract(self, scan, learned):
        return {"it": scan.image * len(learned["text"])}


def region_refiner(function):
    def refine(self, maps, found, scan, learned):
        lines = Boundaries(dict(zip(maps.boundaries, maps.values[:-1].argmax(axis=2), strict=True)))
        return Refined(lines, function(maps.regions) if maps.regions else {})

    return stage("odd", refine=refine)


def each_region(function):
    return region_refiner(lambda regions: {name: function(regions[name]) for name in regions})


def mean_depth(self, examples, training):
    return {"depth": np.mean([example.labels["BM"].mean() for example in examples], keepdims=True)}


@attrs.define
class Mutable:
    """Can be changed."""

    name = "odd"
    extract = Grey.extract


FAULTS = {
    "no-docstring": (extractor(lambda scan: scan.image, __doc__=None), "no docstring"),
    "needs-as-text": (extractor(lambda scan: scan.image, needs="BM"), "make it a tuple"),
    "parameter-type": (WithSet, "rows = .*a pipeline file cannot state"),
    "reads-its-file-later": (
        stage("odd", Packed, extract=lambda self, scan, _: Packed.extract(self, scan, self.pack())),
        "return their content from pack",
    ),
    "subjects-as-text": (stage("odd", Packed, subjects="p1"), "make it a tuple"),
    "loses-a-region": (region_refiner(lambda regions: {"IRF": regions["IRF"]}), "return all of"),
    "region-in-bytes": (each_region(lambda chance: chance * 255), "a mask or a probability"),
    "mirrors-regions": (each_region(lambda chance: chance[..., ::-1]), "little in common"),
    "mixes-regions": (each_region(lambda chance: chance * (1 - len(chance) / 20)), "raise 'neighbours'"),
    "learns-from-nan": (
        stage("odd", fit=mean_depth, extract=lambda _, scan, learned: {"it": scan.image + learned["depth"]}),
        "boundaries are all NaN",
    ),
    "mutable": (Mutable, "use @attrs.frozen"),
    "no-protocol": (stage("odd"), "fits no protocol"),
    "shape": (extractor(lambda scan: scan.image[0]), "the shape must be"),
    "writes-to-scan": (extractor(lambda scan: doubled(scan.image)), "work on a copy"),
    "undeclared-need": (extractor(lambda scan: scan.landmarks["BM"]), "must be in its 'needs'"),
    "unseeded": (extractor(lambda scan: np.random.default_rng().random(scan.shape)), "no randomness but"),
    "threads": (extractor(lambda scan: scan.image * thread_count()), "number of threads"),
    "nan-when-flat": (
        extractor(lambda scan: scan.image / np.ptp(scan.image)),
        "on input that is all 0, .*NaN",
    ),
    "fails-when-tiny": (
        extractor(lambda scan: scan.image - scan.image[:, 9:10]),
        "on tiny input, .*InputError",
    ),
    "needs-spacing": (extractor(lambda scan: scan.image * scan.axial_um), "unknown spacing"),
    "mixes-bscans": (extractor(lambda scan: scan.image - scan.image.mean(axis=0)), "raise 'neighbours'"),
    "image-range": (preprocessor(lambda scan: Prepared(scan.image * 255)), "outside 0 to 1"),
    "rolls": (preprocessor(lambda scan: Prepared(np.roll(scan.image, 3, axis=1))), "as a Geometry"),
    "mirrors": (preprocessor(lambda scan: Prepared(scan.image[..., ::-1])), "as a Geometry"),
    "flattens": (preprocessor(flattened), "as a Geometry"),
    "landmark-after-crop": (
        preprocessor(
            lambda scan: Prepared(
                None, Boundaries({"BM": np.full(scan.shape[::2], 40)}), Geometry(rows=(100, 180))
            )
        ),
        "landmark BM .* from the truth",
    ),
    "lossy": (preprocessor(lambda scan: Prepared(geometry=Geometry(scale=(1, 0.01)))), "when it is undone"),
    "writes-to-windows": (descriptor(lambda w, _: {"it": doubled(w)[:, 0, 0]}), "work on a copy"),
    "mixes-windows": (descriptor(lambda w, _: {"it": (w - w.mean())[:, 0, 0]}), "each on its own"),
    "wanted-matters": (descriptor(lambda w, wanted: {"it": w[:, 0, 0] + bool(wanted)}), "only some features"),
    "too-many-columns": (stage("odd", select=lambda *_: [0, 1, 2]), "column indices from 0 to 0"),
    "scores": (classifier(predict=lambda *given: Nearest.predict(*given) / 2), "do not sum to 1"),
    "columns-reversed": (
        classifier(predict=lambda *given: Nearest.predict(*given)[:, ::-1]),
        "column k must be",
    ),
    "absent-class": (classifier(present_classes_only, padded), "when one had no training sample"),
    "memory-order": (
        classifier(
            predict=lambda self, v, learned: Nearest.predict(self, v.ravel("K").reshape(v.shape), learned)
        ),
        "column order",
    ),
    "scales-per-call": (
        classifier(
            predict=lambda self, v, learned: Nearest.predict(self, v - v.mean(axis=0) + 0.25, learned)
        ),
        "scale with what fit learned",
    ),
    "writes-to-table": (
        classifier(lambda self, table, _: {"means": doubled(table.values)[:4]}),
        "failed to learn.*work on a copy",
    ),
    "unseeded-fit": (classifier(lambda *_: {"means": np.random.default_rng().random((4, 4))}), "second fit"),
    "keeps-on-itself": (classifier(lambda self, *_: setattr(self, "sharpness", 1)), "return what it learns"),
    "object-in-state": (classifier(lambda *_: {"means": object()}), "without pickle"),
    "pickle-in-state": (
        classifier(lambda *given: Nearest.fit(*given) | {"it": pickle.dumps([1])}),
        "keeps a pickle",
    ),
    "lost-in-saving": (
        classifier(
            from_subclass,
            lambda self, v, learned: Nearest.predict(Nearest(getattr(learned, "factor", 9)), v, learned),
        ),
        "saved and loaded",
    ),
    "infinite-depth": (refiner(lambda maps: maps.argmax(axis=2) + np.inf), "use NaN"),
    "writes-to-maps": (refiner(lambda maps: doubled(maps).argmax(axis=2)), "work on a copy"),
}


@pytest.mark.parametrize(("faulty", "message"), FAULTS.values(), ids=FAULTS)
def test_a_faulty_stage_fails(faulty, message):
    with pytest.raises(ConformanceError, match=message):
        check_stage(faulty)


def picky(scan):
    if scan.axial_um is None or scan.shape[1] < 10 or not np.ptp(scan.image):
        raise InputError("it needs a real scan")
    return scan.image


@pytest.mark.parametrize(
    "sound",
    [
        *TOYS,
        Grey(reach=2),
        Packed,
        each_region(lambda chance: chance > 0.6),
        extractor(picky),
        preprocessor(lambda scan: Prepared((1 - scan.image) ** 2)),
    ],
)
def test_a_sound_stage_passes(sound):
    assert check_stage(sound) is None


def test_the_checks_need_no_pytest():
    code = "import sys, octframe.testing; sys.exit('pytest' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


class Raw:
    """Two B-scans of 8 by 8 bytes."""

    name = "raw"

    def accepts(self, path):
        return path.suffix == ".raw"

    def series(self, path):
        return [""]

    def read(self, path, series):
        if path.read_bytes()[:1] != b"\0":
            raise InputError(f"{path}: it is damaged")
        return Scan(np.fromfile(path, np.uint8).reshape(2, 8, 8))

    def read_labels(self, path, shape, legend):
        return Boundaries({"BM": self.read(path, "").image.argmax(axis=1)})


def nameless(self, path, series):
    try:
        return Raw.read(self, path, series)
    except ValueError:
        raise InputError("a bad file") from None


@pytest.fixture
def raw(tmp_path):
    (tmp_path / "a.raw").write_bytes(bytes(range(128)))
    return tmp_path / "a.raw"


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"series": None}, "is no ScanReader"),
        ({"accepts": lambda *_: False}, "does not accept"),
        ({"accepts": lambda *_: True}, "a file of another format"),
        (
            {"accepts": lambda self, path: Raw().accepts(path) and path.read_bytes()[100]},
            "IndexError.* in accepts",
        ),
        ({"series": lambda *_: ["a", "a"]}, "different texts"),
        ({"read": lambda *_: np.zeros((8, 8))}, "return a Scan"),
        ({"read": lambda *_: Scan(np.eye(8), quality=next(COUNTER))}, "the second time"),
        ({"read": lambda *given: given[1].with_suffix(".cache").touch() or Raw.read(*given)}, "only read"),
        ({"read": nameless}, "without naming it"),
        (
            {"read": lambda _, path, __: Scan(np.fromfile(path, np.uint8).reshape(-1, 8, 8))},
            "cut in half, and no error",
        ),
    ],
)
def test_a_faulty_scan_reader_fails(methods, message, raw):
    with pytest.raises(ConformanceError, match=message):
        check_scan_reader(type("Odd", (Raw,), methods)(), raw)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"BM": np.ones((2, 8))}, "return a Boundaries"),
        (Boundaries(), "no boundary"),
        (Boundaries({"BM": np.ones((8, 2))}), r"\(bscan, ascan\) is \(2, 8\)"),
        (Boundaries({"BM": np.full((2, 8), np.inf)}), "use NaN"),
    ],
)
def test_a_faulty_label_reader_fails(answer, message, raw):
    with pytest.raises(ConformanceError, match=message):
        check_label_reader(type("Odd", (Raw,), {"read_labels": lambda *_: answer})(), raw, (2, 8, 8))


def test_a_sound_reader_passes_and_its_file_is_untouched(raw):
    check_scan_reader(Raw(), raw)
    check_label_reader(Raw(), raw, (2, 8, 8))
    assert [path.read_bytes() for path in raw.parent.iterdir()] == [bytes(range(128))]

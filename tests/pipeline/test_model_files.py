import json
import pickle
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import attrs
import numpy as np
import pytest

from octframe import ModelError, load_model, save_model, segment, train
from octframe.pipeline import modelfile
from toys import Nearest, pipeline, registered, stage, stripes


@pytest.fixture
def file(model, tmp_path):
    save_model(model, tmp_path / "toy.model")
    return tmp_path / "toy.model"


def doctor(file, change=None, means=None, compression=ZIP_DEFLATED):
    """Rewrite a model file as someone would who also mends its checksums."""
    with ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    if means is not None:
        entry = manifest["states"]["toy-nearest"]["means"]
        members[entry["file"]], entry["sha256"] = means, sha256(means).hexdigest()
    if change:
        change(manifest)
    with ZipFile(file, "w", compression) as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def npy(array):
    buffer = BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def refusal(file):
    with pytest.raises(ModelError) as caught:
        load_model(file)
    assert str(file) in str(caught.value)
    return str(caught.value)


def test_a_saved_model_gives_the_same_answers(model, file):
    loaded, scan = load_model(file), stripes(5, noise=0.1).scan
    assert (loaded.pipeline, loaded.subjects) == (model.pipeline, ("subject1", "subject2"))
    assert loaded.states["toy-nearest"]["started"] == b"cold"
    np.testing.assert_array_equal(
        segment(scan, file).boundaries.stack(), segment(scan, model).boundaries.stack()
    )


def test_training_and_saving_again_gives_the_same_bytes(file, tmp_path):
    save_model(train(pipeline(), [stripes(1), stripes(2)]), tmp_path / "again")
    save_model(load_model(file), tmp_path / "copy")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "copy").read_bytes() == file.read_bytes()


def test_a_damaged_file_is_refused_or_unharmed(model, file):
    content, random = file.read_bytes(), np.random.default_rng(0)
    for length in range(0, len(content), 50):
        file.write_bytes(content[:length])
        assert "damaged" in refusal(file)
    for place in range(0, len(content), 2):
        flipped = bytearray(content)
        flipped[place] ^= 1 << int(random.integers(8))
        file.write_bytes(flipped)
        try:
            loaded = load_model(file)
        except ModelError:
            continue
        assert loaded.pipeline == model.pipeline
        np.testing.assert_array_equal(
            loaded.states["toy-nearest"]["means"], model.states["toy-nearest"]["means"]
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format=2), "update octframe"),
        (lambda m: m.pop("states"), "'states' is missing"),
        (lambda m: m.update(states={}), "refused its learned state"),
        (lambda m: m.update(subjects=[1]), "not a list of names"),
        (lambda m: m.update(boundaries=["ILM"]), "classes do not match"),
        (lambda m: m.update(boundaries=["ILM", "BM", "BM"]), "classes do not match"),
        (lambda m: m.update(boundaries=[], classes=["all"]), "classes do not match"),
        (lambda m: m.update(features=[]), "features do not match"),
        (lambda m: m.update(features=["other/times 1"]), "features do not match"),
        (lambda m: m["pipeline"].update(classifier="os.system"), "unknown stage"),
        (lambda m: m["pipeline"]["classifier"].update(sharpness=-1), "at least 0"),
        (lambda m: m["states"]["toy-nearest"]["means"].update(sha256="0"), "checksum"),
        (lambda m: m["states"]["toy-nearest"]["means"].update(file="../toy.model"), "is missing"),
        (lambda m: m["stages"]["toy-grey"].update(version=0), "version 0 of the stage 'toy-grey'"),
    ],
)
def test_a_doctored_manifest_is_refused(file, change, message):
    doctor(file, change)
    assert message in refusal(file)


@pytest.mark.parametrize(
    "means",
    [
        npy(np.zeros(3)),
        npy(np.zeros((3, 1))).replace(b"(3, 1), }" + b" " * 12, b"(3000000000000, 1), }"),
        npy(np.zeros((3, 1))).replace(b"(3, 1), }" + b" " * 22, b"(30000000000000000000000, 1), }"),
        npy(np.zeros((3, 1))).replace(b"(3, 1), }", b"((3, 1,  "),
    ],
    ids=["refused-by-the-stage", "claims-terabytes", "claims-more-than-an-integer", "broken-header"],
)
def test_a_doctored_array_is_refused(file, means):
    doctor(file, means=means)
    assert "damaged" in refusal(file)


def test_no_pickle_is_run(file, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    doctor(file, means=npy(np.array([Touch()])))
    assert "pickle" in refusal(file)
    file.write_bytes(pickle.dumps(Touch()))
    assert "no model file" in refusal(file)
    assert not (tmp_path / "ran").exists()


def test_a_zip_bomb_meets_the_limit(file, monkeypatch):
    monkeypatch.setattr(modelfile, "MAX_BYTES", 2**20)
    doctor(file, means=bytes(2**21))
    assert "limit of 1 MB" in refusal(file)


def test_one_member_counts_for_each_use(file, monkeypatch):
    monkeypatch.setattr(modelfile, "MAX_BYTES", 2**20)

    def repeat(manifest):
        state = manifest["states"]["toy-nearest"]
        state.update(dict.fromkeys("abcdef", state["means"]))

    doctor(file, repeat, means=npy(np.zeros((2**15, 1))))
    assert "limit of 1 MB" in refusal(file)


def test_compression_that_cannot_be_read_within_a_bound_is_refused(file):
    doctor(file, compression=ZIP_BZIP2)
    assert "compress" in refusal(file)


def test_a_missing_plugin_says_what_to_install(file):
    origin = {"version": 1, "package": "octframe-lbp", "package_version": "2.1"}
    doctor(file, lambda manifest: manifest["stages"].update(lbp=origin))
    assert "needs the stage 'lbp', which is not installed; install the package octframe-lbp 2.1" in refusal(
        file
    )


def test_a_missing_stage_of_a_script_says_to_register_it(tmp_path):
    with registered(stage("mine", Nearest)):
        save_model(train(pipeline(classifier="mine"), [stripes()]), tmp_path / "m")
    assert "call octframe.register" in refusal(tmp_path / "m")


@pytest.mark.filterwarnings("ignore:stage 'live'")
def test_an_unstorable_model_leaves_the_old_file(file):
    before = file.read_bytes()
    with (
        registered(stage("live", Nearest, storable=False)),
        pytest.raises(ModelError, match=r"'live'.*pickle"),
    ):
        save_model(train(pipeline(classifier="live"), [stripes()]), file)
    assert file.read_bytes() == before


def test_fine_tuning_hands_over_the_state_and_keeps_subjects_and_credit(model, file, tmp_path):
    save_model(attrs.evolve(model, pipeline=attrs.evolve(model.pipeline, credit="Theirs.")), file)
    save_model(train(pipeline(start=str(file), credit="Mine."), [stripes(3)]), tmp_path / "tuned")
    tuned = load_model(tmp_path / "tuned")
    assert tuned.states["toy-nearest"]["started"] == b"warm"
    assert tuned.subjects == ("subject1", "subject2", "subject3")
    assert (tuned.pipeline.credit, tuned.pipeline.start) == ("Mine. Theirs.", "toy.model")

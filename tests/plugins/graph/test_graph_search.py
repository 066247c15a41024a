import numpy as np
import pytest

from octframe import Scan, load_dataset, load_model, segment
from octframe.synthetic import Anatomy, generate_eye


def errors(example):
    found = segment(example.scan, "chiu2010").boundaries
    return {name: np.nanmean(np.abs(found[name] - example.labels[name])) for name in found}


@pytest.mark.parametrize("tilt", [0, 0.15])
def test_it_runs_without_training_and_follows_a_generated_eye(tilt):
    model = load_model("chiu2010")
    assert not model.pipeline.features and not model.pipeline.classifier
    error = errors(generate_eye(1, anatomy=Anatomy(tilt=(tilt, 0))).example())
    assert len(error) == 8
    assert max(error.values()) < 1


def test_it_has_no_confidence_in_noise_and_no_answer_in_black():
    noise = segment(Scan(np.random.default_rng(0).random((256, 128))), "chiu2010")
    assert noise.status == "review" and noise.boundaries.confidence["ILM"].mean() < 0.2
    assert not segment(Scan(np.zeros((256, 128))), "chiu2010").boundaries.known_names


def test_its_error_on_healthy_eyes(data):
    examples = list(load_dataset(data / "tian" / "dataset.csv"))[35::5]
    assert np.mean([list(errors(example).values()) for example in examples]) < 1

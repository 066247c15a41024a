"""Stages that a script or notebook makes from scikit-learn."""

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import octframe
from octframe import sklearn_stage
from octframe.cli import app
from octframe.testing import check_stage, samples
from toys import TOYS, pipeline, registered, stripes

EXAMPLES = [stripes(seed, noise=0.2) for seed in range(4)]


@pytest.fixture(autouse=True)
def toy_stages():
    with registered(*TOYS):
        yield


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")  # scikit-learn, on flat tables
@pytest.mark.parametrize(
    "estimator",
    [ExtraTreesClassifier(3), make_pipeline(StandardScaler(), LogisticRegression()), SelectKBest(k=2)],
    ids=["unseeded-trees", "pipeline", "selector"],
)
def test_an_estimator_conforms(estimator):
    assert check_stage(sklearn_stage("mine", estimator)) is None


def test_a_pipeline_file_sets_the_estimators_parameters():
    with registered(sklearn_stage("mine", make_pipeline(StandardScaler(), LogisticRegression(tol=0.01)))):
        stage = octframe.load_pipeline(
            pipeline(classifier={"use": "mine", "logisticregression__c": 0.01})
        ).classifier
    table = samples.table()
    direct = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, tol=0.01)).fit(
        table.values, table.labels
    )
    answer = stage.predict(table.values, stage.fit(table, octframe.Training()))
    np.testing.assert_allclose(answer, direct.predict_proba(table.values), atol=1e-6)


def test_a_study_notices_a_changed_estimator(tmp_path):
    study = {"octframe": 1, "folds": 2, "pipeline": pipeline(classifier="mine"), "variants": {"mine": {}}}

    def error(estimator, out):
        with registered(sklearn_stage("mine", estimator)):
            result = octframe.run_study(study, EXAMPLES, tmp_path / out)
        return result.steps[0].variants[0].figure

    first = error(LogisticRegression(class_weight={0: 1}), "a")
    changed = error(LogisticRegression(class_weight={0: 9}), "a")
    assert changed == error(LogisticRegression(class_weight={0: 9}), "b") != first


def test_a_selector_goes_into_a_model_file(tmp_path):
    features = [{"use": "toy-grey", "gains": [0, 1]}]
    with registered(sklearn_stage("best", SelectKBest(lambda values, labels: values.std(axis=0), k=1))):
        octframe.save_model(
            octframe.train(pipeline(features=features, select="best"), EXAMPLES), tmp_path / "m"
        )
        assert octframe.load_model(tmp_path / "m").features == ("toy-grey/times 1",)


def test_train_says_before_it_reads_a_scan_that_a_classifier_cannot_be_saved(tmp_path):
    (tmp_path / "p.yaml").write_text(str(pipeline(classifier="knn")))
    with registered(sklearn_stage("knn", KNeighborsClassifier())):
        done = CliRunner().invoke(
            app, ["train", str(tmp_path / "p.yaml"), "absent.csv", "-o", str(tmp_path / "m")]
        )
        assert "'knn' of this script cannot be saved without pickle" in str(done.exception)
        with pytest.warns(UserWarning, match="cannot be saved"), pytest.raises(octframe.InputError):
            octframe.train(tmp_path / "p.yaml", "absent.csv")


def test_a_classifier_without_probabilities_says_how_to_get_them():
    with pytest.raises(octframe.PluginError, match="CalibratedClassifierCV"):
        sklearn_stage("svc", LinearSVC())

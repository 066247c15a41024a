import pytest

from octframe import PipelineError, load_pipeline, load_study
from octframe.api.registry import registry
from octframe.base.yamlfile import Problems


def variants(**step):
    (only,) = load_study({"octframe": 1, **step}).steps
    return {variant.name: variant.pipeline for variant in only.variants(Problems())}


def problems(tmp_path, text):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(PipelineError) as caught:
        load_study(tmp_path / "s.yaml")
    return str(caught.value).replace(f"{tmp_path}/", "").splitlines()


def test_a_grid_is_every_combination():
    made = variants(
        pipeline="lang2013", grid={"classifier.trees": [5, 9], "sampling.bscans": {"one": 1, "all": None}}
    )
    assert {name: (p.classifier.trees, p.sampling.bscans) for name, p in made.items()} == {
        "trees=5, one": (5, 1),
        "trees=5, all": (5, None),
        "trees=9, one": (9, 1),
        "trees=9, all": (9, None),
    }


def test_changes_of_a_list_of_stages():
    made = variants(
        pipeline="lang2013",
        set={"features": ["x-position", "structure-tensor", {"use": "structure-tensor", "sigma": 3}]},
        variants={
            "base": {},
            "removed": {"features.x-position": None},
            "added": {"features.mask-distance": {}},
            "first": {"features.structure-tensor.sigma": 2},
            "second": {"Features.structure-tensor#2.sigma": 2},
            "neither": {"features.structure-tensor": None, "features.structure-tensor#2": None},
        },
    )
    found = {name: [getattr(stage, "sigma", stage.name) for stage in p.features] for name, p in made.items()}
    assert found == {
        "base": ["x-position", 0.5, 3],
        "removed": [0.5, 3],
        "added": ["x-position", 0.5, 3, "mask-distance"],
        "first": ["x-position", 2, 3],
        "second": ["x-position", 0.5, 2],
        "neither": ["x-position"],
    }


def test_pipelines_by_name_and_by_a_file_beside_the_study(tmp_path):
    (tmp_path / "mine.yaml").write_text(load_pipeline("forest").to_yaml())
    (tmp_path / "s.yaml").write_text("octframe: 1\npipelines: [lang2013, mine.yaml]\n")
    made = load_study(tmp_path / "s.yaml").steps[0].variants(Problems())
    assert [(v.name, v.pipeline) for v in made] == [
        ("lang2013", load_pipeline("lang2013")),
        ("mine", load_pipeline("forest")),
    ]


def test_all_errors_come_at_once_with_their_lines(tmp_path):
    text = """\
octframe: 1
folds: 1
sed: 3
pipeline: lang2013
steps:
  - name: A
    grid:
      classifier.trees:
        - 5
        - many
      features.x-positon.k: [1]
  - name: B
    variants:
      one: {classifier.tres: 3}
      two: {preprocess: []}
  - {name: B, best_of: [C]}
  - {pipelines: [lang2031]}
  - {split: windows}
  - {pipeline: choroid-texture}
  - {grid: {seed: 4}}
"""
    expected = [
        (2, "'folds' must be from 2"),
        (3, "did you mean 'seed'"),
        (10, "must be a whole number, not 'many'"),
        (11, "did you mean 'x-position'"),
        (14, "did you mean 'trees'"),
        (15, "which no earlier stage gives"),
        (16, "two steps are named 'B'"),
        (16, "no earlier step is named 'C'"),
        (17, "did you mean 'lang2013'"),
        (18, "only the texture task"),
        (19, "tasks do not compare"),
        (20, "'seed' must have a list of values"),
    ]
    found = problems(tmp_path, text)
    for line, words in expected:
        assert any(problem.startswith(f"s.yaml:{line}: ") and words in problem for problem in found), (
            line,
            found,
        )
    assert {int(problem.split(":")[1]) for problem in found} == {line for line, _ in expected}


def test_a_later_step_must_fit_every_possible_winner(tmp_path):
    text = """\
octframe: 1
steps:
  - {name: A, pipelines: [lang2013, forest]}
  - {best_of: A, grid: {refine.smoothing-spline.sigma: [1, 2]}}
"""
    (problem,) = problems(tmp_path, text)
    assert problem.startswith("s.yaml:4: ")
    assert problem.endswith("(should 'forest' win)")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "this is no study"),
        ("octframe: 1\nclassifier: svm", "this is no study"),
        ("octframe: 1\ngrid: {seed: [1]}", "name a base"),
        ("octframe: 1\nsteps: []", "not empty"),
        ("octframe: 1\nsteps: [3]", "a step is a mapping"),
        ("pipeline: forest", "format version is missing"),
        ("octframe: 1\npipeline: [forest]", "a pipeline is a bundled name"),
        ("octframe: 1\npipeline: forest\npipelines: [forest]", "both give the base"),
        ("octframe: 1\npipeline: forest\ngrid: {seed: [1, 1]}", "comes twice"),
        ("octframe: 1\npipeline: forest\nvariants: {a: 3}", "changes are a mapping"),
        ("octframe: 1\npipeline: forest\nset: {select.patience: 3}", "has no parameters"),
        ("octframe: 1\npipeline: forest\nset: {features.surroundings.offsets_um.2: 3}", "there is no '2'"),
        (
            f"octframe: 1\npipeline: forest\ngrid: {{a: &v {list(range(99))}, b: *v, c: *v, d: *v}}",
            "limit of 1000",
        ),
    ],
)
def test_a_wrong_study_is_explained(tmp_path, text, words):
    assert words in "\n".join(problems(tmp_path, text))


@pytest.mark.parametrize("name", list(registry().studies))
def test_bundled_studies_are_sound(name):
    study = load_study(name)
    assert all(step.name in study.outline() for step in study.steps)

import re

import pytest

from octframe import PipelineError, load_pipeline
from octframe.api.registry import registry
from toys import Grey, Nearest, pipeline

SOUND = """\
octframe: 1
task: boundaries
sampling: {target: layers}
features:
  - {use: toy-grey, gains: [1, 2]}
classifier: {use: toy-nearest, sharpness: 1e-4}
refine: [{use: toy-count}]
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "mine.yaml"


def problems(file, text):
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(PipelineError) as caught:
        load_pipeline(file)
    return str(caught.value)


def test_a_file_gives_its_stages(file):
    file.write_text(SOUND)
    loaded = load_pipeline(file)
    assert loaded.features == (Grey(gains=(1.0, 2.0)),)
    assert loaded.classifier == Nearest(sharpness=0.0001)


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + SOUND.replace("\n", "\r\n").encode(),
        SOUND.encode("utf-16"),
        SOUND.upper().encode(),
        f"# mine\n---\n{SOUND}\n\npreprocess:\n".encode(),
        SOUND.replace("[{use: toy-count}]", "toy-count").encode(),
        SOUND.replace("{use: toy-nearest,", "{<<: {use: toy-nearest, sharpness: 5},").encode(),
    ],
    ids=["windows", "utf-16", "capitals", "comment-and-empty-key", "bare-name", "merge"],
)
def test_other_spellings_give_the_same_pipeline(file, saved):
    file.write_text(SOUND)
    expected = load_pipeline(file)
    file.write_bytes(saved)
    assert load_pipeline(file) == expected


def test_all_problems_come_at_once_with_file_and_line(file):
    text = """\
octframe: 1
sampling: {target: layers}
features:
  - use: toy-gray
  - use: toy-grey
    raech: 1
    gains: [1, -2]
    mode: cubed
  - use: toy-grey
    reach: many
  - use: toy-grey
    reach: 1
    reach: 10
  - use: toy-first
  - use: toy-below
classifier: toy-nearest
refine: [toy-blend]
sede: 3
"""
    expected = [
        (4, "unknown stage 'toy-gray'; did you mean 'toy-grey'?"),
        (6, "no parameter 'raech'; did you mean 'reach'?"),
        (7, "'gains' must be at least 0, not -2"),
        (8, "must be one of plain, squared, not 'cubed'"),
        (10, "must be a whole number, not 'many'"),
        (13, "duplicate key 'reach'"),
        (14, "is a Selector, but this slot takes a FeatureExtractor"),
        (15, "needs 'top', which no earlier stage gives; put toy-level before it"),
        (17, "needs 'boundaries'"),
        (18, "did you mean 'seed'?"),
    ]
    for line, (number, message) in zip(problems(file, text).splitlines(), expected, strict=True):
        assert line.startswith(f"{file}:{number}: ")
        assert message in line


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("octframe: 1\n", "", "add the line 'octframe: 1'"),
        ("octframe: 1", "octframe: 2", ":1: format version 2 is unknown"),
        ("task: boundaries", "task: vessels", ":2: 'task' must be one of boundaries, texture"),
        (
            "task: boundaries",
            "task: texture",
            ":7: 'refine' does not belong in a pipeline of the texture task",
        ),
        ("task: boundaries", "seed: -1", ":2: 'seed' must be from 0"),
        ("{target: layers}", "{}", ":7: stage 'toy-count' needs 'layer maps'.*set 'target: layers'"),
        ("refine: [{use: toy-count}]", "refine: []", ":7: the boundaries task needs a stage under 'refine'"),
        ("gains: [1, 2]", "reach: true", ":5: .*a whole number, not True"),
        ("gains: [1, 2]", "reach: 1.5", ":5: .*a whole number, not 1.5"),
        ("gains: [1, 2]", "reach: 10", ":5: .*at most 9"),
        ("1e-4", ".nan", ":6: .*must be a number"),
        ("use: toy-nearest", "use: os.system", ":6: unknown stage 'os.system'"),
        ("1e-4", "!!python/object/apply:os.getpid []", ":6: the tag .* is not allowed"),
        ("  - {use", "\t- {use", ":5: this is not valid YAML"),
        (SOUND, "", "a pipeline is a mapping"),
    ],
)
def test_a_problem_is_named(file, old, new, message):
    assert re.search(message, problems(file, SOUND.replace(old, new)))


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)),
        "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(20)),
        "a: &a [*a]",
        "a: " + "[" * 600 + "]" * 600,
        "#" * 300_000,
    ],
    ids=["aliases", "merges", "cycle", "nesting", "size"],
)
def test_bombs_meet_a_limit(file, text):
    assert "limit of" in problems(file, text)


def test_a_missing_file_suggests_a_bundled_name():
    with pytest.raises(PipelineError, match=r"no such file.*did you mean 'lang2013'"):
        load_pipeline("lang2103")


def test_a_stage_used_twice_has_two_labels():
    loaded = load_pipeline(pipeline(features=["toy-grey", {"use": "toy-grey", "mode": "squared"}]))
    assert [label for slot, label, _ in loaded.stages() if slot == "features"] == ["toy-grey", "toy-grey#2"]


def test_start_is_a_path_from_the_file(file):
    file.write_text(SOUND + "start: earlier.model\n")
    assert load_pipeline(file).start == str(file.with_name("earlier.model"))


@pytest.mark.parametrize("name", list(registry().pipelines))
def test_a_bundled_pipeline_reads_back_from_its_filled_form(file, name):
    file.write_text(load_pipeline(name).to_yaml(), encoding="utf-8")
    assert load_pipeline(file) == load_pipeline(name)

"""Reading a study file, and finding all of its errors before any work."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from octframe.api.registry import locate, registry
from octframe.base.errors import PipelineError
from octframe.base.files import PathLike
from octframe.base.yamlfile import Problems, read_yaml
from octframe.pipeline.definition import check_format
from octframe.runs.evaluation.comparison import ranking_problem
from octframe.runs.evaluation.metrics import definitions, load_metrics
from octframe.runs.study.designs import read_perturbations, read_tests
from octframe.runs.study.entries import Entries
from octframe.runs.study.plan import Split, Study
from octframe.runs.study.steps import INHERITED, VARYING, StepReader

MAX_FOLDS = 1000

_DESIGN = ("test", "perturbations", "metrics", "rank_by")
STUDY_KEYS = ("octframe", "seed", "folds", "steps", *INHERITED, *_DESIGN, *VARYING)
_SHAPE = "a study names its pipelines under 'pipeline' or 'pipelines', or has 'methods' or 'steps'"


def is_study(data: object) -> bool:
    """Whether the content of a YAML file is meant as a study, and not as a pipeline."""
    own = {"steps", "pipeline", "folds", *VARYING}
    return isinstance(data, Mapping) and any(str(key).lower() in own for key in data)


def load_study(source: "PathLike | Mapping[str, Any] | Study") -> Study:
    """Read and check a study.

    Args:
        source: A bundled name, a YAML file, or the same content as a mapping.

    Raises:
        PipelineError: With every problem, each with its file and line.

    Example:
        >>> load_study({"octframe": 1, "pipelines": ["lang2013", "forest"]}).steps[0].names()
        ['lang2013', 'forest']
    """
    if isinstance(source, Study):
        return source
    problems = Problems()
    path = None if isinstance(source, Mapping) else _study_file(source)
    data, place = (read_yaml(path, problems), f"{path}:1") if path else (source, "study")
    if not isinstance(data, Mapping) or not is_study(data):
        raise PipelineError(f"{place}: this is no study; {_SHAPE}")
    top, folder = Entries(data, STUDY_KEYS, "a study", place, problems), path.parent if path else Path()
    check_format(top.values.get("octframe"), top.place("octframe"), problems)
    reader = StepReader(folder, problems, top.typed("split", Split, "subjects"))
    reader.add_steps(top, path.stem if path else "study")
    listed = top.values.get("metrics", [])
    metrics = load_metrics(
        listed if isinstance(listed, list | tuple) else [listed], top.place("metrics"), problems
    )
    study = Study(
        description=top.typed("description", str, ""),
        task=reader.task or "boundaries",
        seed=top.whole("seed", 0, range(2**31)),
        folds=top.whole("folds", 10, range(2, MAX_FOLDS + 1)),
        steps=tuple(reader.steps),
        tests=read_tests(top, folder),
        perturbations=read_perturbations(top),
        metrics=metrics,
        rank_by=top.typed("rank_by", str, ""),
        pipelines=tuple(variant.pipeline for shapes in reader.shapes.values() for variant in shapes.values()),
        files=(*filter(None, [path]), *reader.files),
    )
    if study.rank_by and (problem := ranking_problem(study.rank_by, definitions(metrics))):
        problems.add(top.place("rank_by"), problem)
    if study.perturbations and any(step.split == "windows" for step in study.steps):
        problems.add(top.place("perturbations"), "a split by windows has no test scans; split by subjects")
    if study.metrics and study.task == "texture":
        problems.add(top.place("metrics"), "metrics from plugins score boundaries and regions, not texture")
    problems.raise_any()
    return study


def _study_file(source: PathLike) -> Path:
    found = registry()
    bundled = isinstance(source, str) and source not in found.studies and not Path(source).is_file()
    if (bundled and source in found.models) or is_zipfile(source):
        raise PipelineError(f"{source}: this is a trained model, not a study; pass it to 'evaluate'")
    if bundled and source in found.pipelines:
        raise PipelineError(f"{source}: this is a pipeline, not a study; {_SHAPE}")
    return locate(source, found.studies, PipelineError)

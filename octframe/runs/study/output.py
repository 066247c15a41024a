"""Writing the results of a study."""

import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean

from octframe.base.errors import counted
from octframe.base.files import write_atomically
from octframe.io.sources import safe_name
from octframe.io.tables import write_table
from octframe.runs.evaluation import report
from octframe.runs.evaluation.comparison import Comparison
from octframe.runs.evaluation.plots import bland_altman_plot, ranking_plot
from octframe.runs.evaluation.report import Section, verdict_record, write_json, write_report, write_scores
from octframe.runs.evaluation.worst import worst_plot
from octframe.runs.study.data import TestSet
from octframe.runs.study.plots import learning_curves, perturbation_plot
from octframe.runs.study.results import StepResult, StudyResult, VariantResult
from octframe.runs.study.tables import detail_tables, main_tables, step_remarks, study_remarks

FILES = (*report.FILES, "results.csv", "per-subject.csv", "per-seed.csv", "study.json", "best.yaml")
PREDICTIONS = "predictions"


def write_study(folder: Path, result: StudyResult) -> None:
    """Write `FILES`, the figures and the predictions."""
    tables = {"results.csv": ("fold", _by_fold), "per-subject.csv": ("subject", _by_subject)}
    tables |= {"per-seed.csv": ("seed", _by_seed)} if any(step.seeds for step in result.study.steps) else {}
    for name, (unit, groups) in tables.items():
        rows = (
            [
                step.title(test),
                variant.name,
                key,
                metric,
                value,
                "datasets" if test.dataset else step.step.split,
            ]
            for step, test in _comparisons(result)
            for variant in step.comparisons[test].finished
            for key, metrics in groups(result, test, variant)
            for metric, value in metrics.items()
        )
        write_table(folder / name, ["step", "variant", unit, "metric", "value", "split"], rows)
    write_scores(folder, {step.title(test): step.comparisons[test] for step, test in _comparisons(result)})
    write_json(folder / "study.json", _record(result))
    for best in [step.best_trained for step in result.steps if step.best_trained][-1:]:
        assert best.pipeline
        write_atomically(folder / "best.yaml", best.pipeline.to_yaml())
    _write_predictions(folder / PREDICTIONS, result)

    shown = [(step, test) for step, test in _comparisons(result) if not test.perturbation]
    names = file_names(step.title(test) for step, test in shown)
    examples, variants = result.data.examples, [v for step, test in shown for v in step.comparisons[test]]
    subjects = counted(len(set(examples.subjects)), "subject")
    write_report(
        folder,
        "study.html",
        [
            _section(result, step, test, f"{name}-" * (len(shown) > 1))
            for (step, test), name in zip(shown, names, strict=True)
        ],
        title=result.study.description or "Study",
        subtitle=f"{counted(len(examples), 'scan')} of {subjects} from {examples.name}",
        remarks=study_remarks(result),
        failures=result.failures,
        result=result,
        seeds=sorted({v.pipeline.seed if s is None else s for v in variants if v.pipeline for s in v.seeds}),
        threaded=any(fold.threads > 1 for variant in variants for fold in variant.folds),
    )


def file_names(texts: Iterable[str]) -> list[str]:
    """A name for each text that any file system takes, and that no other of them has."""
    names: dict[str, str] = {}
    for text in texts:
        name = safe_name(re.sub(r"[\s,]+", "-", text))
        while name.casefold() in names:
            name += "_"
        names[name.casefold()] = name
    return list(names.values())


def _comparisons(result: StudyResult) -> list[tuple[StepResult, TestSet]]:
    return [
        (step, test) for step in result.steps for test, found in step.comparisons.items() if found.finished
    ]


def _section(result: StudyResult, step: StepResult, test: TestSet, prefix: str) -> Section:
    comparison = step.comparisons[test]
    best = step.best_trained if comparison is step.comparison else None
    return Section(
        title=step.title(test),
        verdict=comparison.conclusion,
        remarks=step_remarks(step, test),
        tables=main_tables(step, test),
        plots=[
            ranking_plot(comparison, {one.name: one.seconds for one in comparison if one.seconds}),
            learning_curves(step, test, result.data),
            perturbation_plot(step, test),
            worst_plot(
                comparison,
                {one.name: one.predictors[0] for one in comparison if one.predictors},
                test.examples,
            ),
            bland_altman_plot(comparison),
        ],
        details=detail_tables(step, test),
        prefix=prefix,
        listing=(f"The pipeline of {best.name}", best.pipeline.to_yaml()) if best and best.pipeline else None,
    )


Groups = Iterator[tuple[object, dict[str, float]]]


def _by_fold(result: StudyResult, test: TestSet, variant: VariantResult) -> Groups:
    by_scan = {id: one.number for one in variant.folds for id in one.tests[test.name].windows}
    folds = () if test.dataset else result.folds.get("subjects", ())
    by_subject = {subject: fold.number for fold in folds for subject in fold.tested}
    groups = variant.grouped(lambda scan: str(by_scan.get(scan.id) or by_subject.get(scan.subject, 1)))
    for number in sorted(map(int, groups)):
        group, jobs = groups[str(number)], [one for one in variant.folds if one.number == number]
        metrics = dict(group.metrics)
        if "accuracy" in metrics:
            metrics["windows"] = group.count
        if jobs:
            metrics["features"] = fmean(len(one.features) for one in jobs)
            metrics["seconds"] = fmean(one.seconds for one in jobs)
        yield number, metrics


def _by_subject(result: StudyResult, test: TestSet, variant: VariantResult) -> Groups:
    return ((subject, one.metrics) for subject, one in variant.subjects.items())


def _by_seed(result: StudyResult, test: TestSet, variant: VariantResult) -> Groups:
    return (
        (seed, pool.metrics)
        for seed, pool in zip(variant.seeds, variant.pools, strict=False)
        if seed is not None
    )


def _write_predictions(root: Path, result: StudyResult) -> None:
    """A folder for each variant, as `evaluate` and `methods` take it."""
    for step, name in zip(result.steps, file_names(step.step.name for step in result.steps), strict=True):
        variants = [*step.step.names(), *(method.name for method in step.step.methods)]
        folders = dict(zip(variants, file_names(variants), strict=True))
        for test in (test for test in step.comparisons if not test.perturbation):
            for variant in step.comparisons[test].finished:
                for seed, files in zip(variant.seeds, variant.files, strict=False):
                    folder = (
                        root / name / folders[variant.name]
                        if len(result.steps) > 1
                        else root / folders[variant.name]
                    )
                    folder = (
                        folder
                        / ("" if seed is None else f"seed-{seed}")
                        / (test.dataset and safe_name(test.dataset))
                    )
                    for id, path in files.items():
                        folder.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(path, folder / f"{safe_name(id)}.npz")


def _record(result: StudyResult) -> dict[str, object]:
    own, *others = (test for test in result.data.tests if not test.perturbation)
    return {
        "description": result.study.description,
        "seed": result.study.seed,
        "dataset": {"name": own.examples.name, "scans": len(result.data.examples), "sha256": own.digest},
        "folds": [fold.tested for fold in result.folds.get("subjects", ())],
        "untested": result.untested,
        "tests": {
            one.dataset: {
                "name": one.examples.name,
                "scans": len(one.examples),
                "sha256": one.digest,
                "untested": one.untested,
            }
            for one in others
        },
        "versions": result.versions,
        "failures": result.failures,
        "steps": [
            {
                "name": step.step.name,
                "split": step.step.split,
                "base": step.base or None,
                **_comparison_record(step.comparison),
                "tests": {name: _comparison_record(one) for name, one in step.tests.items()},
            }
            for step in result.steps
        ],
    }


def _comparison_record(comparison: Comparison[VariantResult]) -> dict[str, object]:
    def variant(one: VariantResult) -> dict[str, object]:
        if one.error:
            return {"name": one.name, "error": one.error}
        gap, seeds = comparison.differences().get(one.name), [seed for seed in one.seeds if seed is not None]
        return {
            "name": one.name,
            "metrics": one.metrics,
            "intervals": {metric: one.interval(metric) for metric in one.metrics},
            "difference": gap and gap.value,
            "difference_interval": gap and gap.interval,
            "p": gap and gap.p,
            "p_holm": gap and gap.p_holm,
            "seeds": seeds,
            "seed_sd": {metric: one.spread(metric) for metric in one.metrics if len(seeds) > 1},
            "seconds": one.seconds,
            "features": one.chosen,
            "without_windows": one.without_windows,
            "pipeline": one.pipeline and one.pipeline.to_dict(),
        }

    return verdict_record(comparison) | {"variants": [variant(one) for one in comparison]}

"""The plots that a study has beside those of any comparison: learning curves, and perturbations."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from octframe.runs.evaluation.comparison import Comparison
from octframe.runs.evaluation.drawing import COLOURS, Plot, finish, label, new_figure
from octframe.runs.study.data import StudyData, TestSet
from octframe.runs.study.plan import CURVE
from octframe.runs.study.results import StepResult, VariantResult
from octframe.runs.study.tables import perturbed

_UNCHANGED = {"noise": 0.0, "contrast": 1.0, "tilt": 0.0, "resolution": 1.0}

Curves = Mapping[str, Mapping[float, VariantResult]]


def learning_curves(step: StepResult, test: TestSet, data: StudyData) -> Plot | None:
    """The ranking metric against the number of training subjects."""
    axes, comparison = step.step.axes, step.comparisons[test]
    if not axes or axes[-1].name != CURVE or not comparison.best:
        return None
    subjects, folds = data.examples.subjects, data.folds["datasets" if test.dataset else step.step.split]
    everyone = sum(len({subjects[index] for index in fold.training(subjects)}) for fold in folds) / len(folds)
    curves: dict[str, dict[float, VariantResult]] = defaultdict(dict)
    for index, variant in enumerate(comparison.methods[: step.step.size]):
        option = axes[-1].options[index % len(axes[-1].options)]
        name = variant.name.removesuffix(option.name).removesuffix(", ") or step.step.base_name
        curves[name][option.subjects or everyone] = variant
    figure, (panel,) = new_figure(6.5, 3.5)
    _draw(panel, curves, comparison, "Training subjects")
    panel.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(loc="outside right upper", fontsize=8, frameon=False)
    return finish(figure, "learning-curves", "Learning curves, with 95% intervals over the test subjects.")


def perturbation_plot(step: StepResult, test: TestSet) -> Plot | None:
    """The ranking metric against the amount of each kind of perturbation."""
    comparison = step.comparisons[test]
    kinds: dict[str, dict[str, dict[float, VariantResult]]] = defaultdict(dict)
    for one, found in perturbed(step, test).items():
        assert one.perturbation
        kind, amount = one.perturbation.kind, one.perturbation.amount
        for variant in (v for v in comparison.ranked if v.folds):
            kinds[kind].setdefault(variant.name, {_UNCHANGED[kind]: variant})[amount] = found[variant.name]
    if not kinds:
        return None
    figure, panels = new_figure(2.6 * len(kinds) + 2.2, 3, 1, len(kinds))
    for panel, (kind, curves) in zip(panels, kinds.items(), strict=True):
        _draw(panel, curves, comparison, kind.capitalize())
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside right upper", fontsize=8, frameon=False
    )
    return finish(figure, "perturbations", "The test scans under each perturbation, with 95% intervals.")


def _draw(panel: Any, curves: Curves, comparison: Comparison[VariantResult], across: str) -> None:
    shown, metric = comparison.definition(), comparison.metric
    scale = 100 if shown.in_percent else 1
    for (name, curve), colour in zip(curves.items(), COLOURS, strict=False):
        points = {x: curve[x] for x in sorted(curve) if metric in curve[x].metrics}
        values = [scale * one.metrics[metric] for one in points.values()]
        panel.plot(list(points), values, "o-", color=colour, markersize=4, label=label(name, 25))
        if limits := {x: found for x, one in points.items() if (found := one.interval(metric))}:
            low, high = ([scale * pair[side] for pair in limits.values()] for side in (0, 1))
            panel.fill_between(list(limits), low, high, color=colour, alpha=0.12, linewidth=0)
    panel.set_xlabel(across, fontsize=9)
    panel.set_ylabel(label(shown.title), fontsize=9)

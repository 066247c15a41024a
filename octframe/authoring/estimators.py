"""scikit-learn classifiers and selectors as stages."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import NoneType
from typing import Any, ClassVar

import attrs
import numpy as np

from octframe.api.parameters import parameter
from octframe.api.stages import State, Table, Training
from octframe.base.errors import InputError, PluginError
from octframe.data.boundaries import Floats


def sklearn_stage(name: str, estimator: Any) -> type:
    """A stage class, ready for `register`, from a scikit-learn classifier, selector or pipeline.

    The estimator's numbers, flags and texts become the stage's parameters, so a study can vary them.
    A `random_state` of None takes the pipeline's seed. A classifier serves studies only, since it cannot
    be saved without pickle; a selector can be in a model file too.

    Args:
        name: The stage's name in pipelines.
        estimator: An unfitted estimator, whose parameters are the defaults.

    Example:
        >>> from sklearn.neighbors import KNeighborsClassifier
        >>> sklearn_stage("knn", KNeighborsClassifier())(n_neighbors=3).n_neighbors
        3
    """
    from sklearn.base import clone

    if isinstance(estimator, type):
        raise PluginError(f"stage '{name}': this is a class; give an estimator, as in {estimator.__name__}()")
    if hasattr(estimator, "predict_proba"):
        base: type = _Classifier
    elif hasattr(estimator, "get_support"):
        base = _Selector
    else:
        raise PluginError(
            f"stage '{name}': {estimator!r} has neither predict_proba nor get_support; "
            "wrap a classifier that gives no probabilities in CalibratedClassifierCV"
        )
    template = clone(estimator)
    fields = {}
    for key, value in template.get_params().items():
        plain = value.item() if isinstance(value, np.generic) else value
        if isinstance(plain, bool | int | float | str | NoneType) and key.isidentifier() and key != "name":
            fields[key] = parameter(plain, "As in scikit-learn.")
    body = {"__doc__": f"scikit-learn's {type(template).__name__}.", "name": name, "template": template}
    return attrs.make_class(type(template).__name__, fields, (base,), body, frozen=True, kw_only=True)


@contextmanager
def _refusals() -> Iterator[None]:
    """scikit-learn raises `ValueError` for data or parameters that it cannot work with."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error


@attrs.frozen
class _Adapter:
    template: ClassVar[Any]

    def _fitted(self, table: Table, training: Training) -> Any:
        from sklearn.base import clone

        settings = attrs.asdict(self, recurse=False)
        seeds = {
            key: training.seed for key in settings if key.endswith("random_state") and settings[key] is None
        }
        with _refusals():
            return clone(self.template).set_params(**settings | seeds).fit(table.values.copy(), table.labels)


@attrs.frozen
class _Classifier(_Adapter):
    storable: ClassVar[bool] = False

    def fit(self, table: Table, training: Training) -> State:
        return {"estimator": self._fitted(table, training), "classes": len(table.classes)}

    def predict(self, values: Floats, learned: State) -> np.ndarray:
        chances = np.zeros((len(values), learned["classes"]), np.float32)
        with _refusals():
            chances[:, learned["estimator"].classes_] = learned["estimator"].predict_proba(values.copy())
        return chances


@attrs.frozen
class _Selector(_Adapter):
    def select(self, table: Table, training: Training) -> Sequence[int]:
        return self._fitted(table, training).get_support(indices=True)

"""A support vector machine with a radial basis kernel, which scales its features and tunes itself."""

from itertools import product
from typing import Any, ClassVar

import attrs
import numpy as np

from octframe import Floats, State, Table, Training, parameter, thread_map

_CHUNK_VALUES = 2**18
_NEVER = -1e4  # the score of a class without samples


@attrs.frozen(eq=False)
class _Machine:
    """Class scores are `kernel((values - mean) * scale, vectors) @ weights + bias`."""

    mean: np.ndarray
    scale: np.ndarray
    vectors: np.ndarray
    weights: np.ndarray
    bias: np.ndarray


@attrs.frozen
class Svm:
    """A support vector machine with a radial basis kernel.

    Features are standardised. Every pair of `c` and `gamma` is tried on inner folds that never split a
    subject, and the most accurate is kept. More than two classes are told apart one against the rest.
    Probabilities are a softmax of the margins, as sharp as suits the inner folds.
    """

    name: ClassVar[str] = "svm"

    c: tuple[float, ...] = parameter((3.0, 30.0, 300.0), "The penalties to try.", min=1e-6, max=1e6)
    gamma: tuple[float, ...] = parameter(
        (0.025, 0.15, 0.9), "The kernel's gammas to try, times the number of features.", min=1e-6, max=1e6
    )
    folds: int = parameter(3, "The inner folds of the search.", min=2, max=20)
    search_samples: int = parameter(1500, "The most samples that the search uses.", min=20, max=10_000)
    samples: int = parameter(6000, "The most samples that the machine learns from.", min=20, max=100_000)

    def __attrs_post_init__(self) -> None:
        if not self.c or not self.gamma:
            raise ValueError("'c' and 'gamma' each need at least one value to try")

    def fit(self, table: Table, training: Training) -> State:
        random = np.random.default_rng(training.seed)
        kept = _draw(table.labels, self.samples, random)
        values, labels = table.values[kept].astype(np.float64), table.labels[kept]
        mean, spread = values.mean(axis=0), values.std(axis=0)
        scale = np.divide(len(mean) ** -0.5, spread, out=np.zeros_like(spread), where=np.ptp(values, 0) > 0)
        points, classes = (values - mean) * scale, len(table.classes)

        few = _draw(labels, self.search_samples, random)
        folds = _inner_folds(table.subjects[kept][few], self.folds, random)
        c, gamma, sharpness = self._search(points[few], labels[few], folds, classes)
        weights, bias = _solve(points, labels, classes, C=c, gamma=gamma)
        support = weights.any(axis=1)
        root = np.sqrt(gamma)
        machine = _Machine(
            mean, scale * root, points[support] * root, weights[support] * sharpness, bias * sharpness
        )
        return {**attrs.asdict(machine), "c": np.array(c), "gamma": np.array(gamma)}

    def _search(
        self, points: np.ndarray, labels: np.ndarray, folds: np.ndarray, classes: int
    ) -> tuple[float, float, float]:
        """The best penalty and gamma, and the factor that turns their margins into log odds."""
        from scipy.special import log_softmax

        def margins(gamma: float) -> np.ndarray:
            kernel = _kernel(points * np.sqrt(gamma), points * np.sqrt(gamma))
            scores = np.empty((len(self.c), len(labels), classes))
            for fold in np.unique(folds):
                held = folds == fold
                inner, outer = kernel[~held][:, ~held], kernel[held][:, ~held]
                for index, c in enumerate(self.c):
                    weights, bias = _solve(inner, labels[~held], classes, C=c, kernel="precomputed")
                    scores[index, held] = outer @ weights + bias
            return scores

        scores = np.concatenate(thread_map(margins, self.gamma))
        best = int((scores.argmax(axis=2) == labels).sum(axis=1).argmax())
        gamma, c = list(product(self.gamma, self.c))[best]
        factors = np.geomspace(0.25, 16, 25)
        logs = log_softmax(factors[:, None, None] * scores[best], axis=2)[:, np.arange(len(labels)), labels]
        return c, gamma, factors[np.maximum(logs, -20).sum(axis=1).argmax()]

    def load(self, state: State) -> _Machine:
        names = attrs.fields_dict(_Machine)
        if missing := [name for name in names if name not in state]:
            raise ValueError(f"the array '{missing[0]}' is missing")
        arrays = [np.asarray(state[name], np.float64) for name in names]
        (count, features), classes = arrays[2].shape, arrays[4].size
        shapes = [(features,), (features,), (count, features), (count, classes), (classes,)]
        if [array.shape for array in arrays] != shapes or not all(np.isfinite(a).all() for a in arrays):
            raise ValueError("the machine's arrays do not fit together, or are not finite")
        return _Machine(*arrays)

    def predict(self, values: Floats, learned: _Machine) -> np.ndarray:
        scores = np.empty((len(values), len(learned.bias)))
        size = _CHUNK_VALUES // max(len(learned.vectors), 1) + 1
        for start in range(0, len(values), size):
            points = (values[start : start + size] - learned.mean) * learned.scale
            scores[start : start + size] = _kernel(points, learned.vectors) @ learned.weights + learned.bias
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def _kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`exp(-squared distance)` between the rows of two tables."""
    exponent = (2 * first) @ second.T
    exponent -= (first**2).sum(axis=1)[:, None]
    exponent -= (second**2).sum(axis=1)
    return np.exp(exponent, out=exponent)


def _solve(data: np.ndarray, labels: np.ndarray, classes: int, **options: Any) -> tuple[np.ndarray, ...]:
    """The `(sample, class)` weights and the biases of each class's margin against the rest."""
    from sklearn import config_context
    from sklearn.svm import SVC

    present = np.unique(labels)
    weights, bias = np.zeros((len(labels), classes)), np.full(classes, _NEVER)
    bias[present] = 0
    for label in present if len(present) > 2 else present[1:]:  # two classes need one machine
        with config_context(assume_finite=True, skip_parameter_validation=True):
            machine = SVC(random_state=0, **options).fit(data, labels == label)
        weights[machine.support_, label], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    return weights, bias


def _draw(labels: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """The indices of about `count` samples, or all. Classes keep their shares, and none is lost."""
    if len(labels) <= count:
        return np.arange(len(labels))
    members = (np.flatnonzero(labels == label) for label in np.unique(labels))
    drawn = [random.choice(own, -(-len(own) * count // len(labels)), replace=False) for own in members]
    return np.sort(np.concatenate(drawn))


def _inner_folds(subjects: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Each sample's fold. Subjects stay whole, unless there is only one."""
    from sklearn.model_selection import GroupKFold

    if (people := len(np.unique(subjects))) == 1:
        return random.permutation(len(subjects)) % count
    folds = np.empty(len(subjects), int)
    for fold, (_, held) in enumerate(GroupKFold(min(count, people)).split(subjects, groups=subjects)):
        folds[held] = fold
    return folds

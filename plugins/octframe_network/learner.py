"""What the stages that hold a network have in common."""

from collections.abc import Iterable
from typing import ClassVar

import attrs
import numpy as np

from octframe import Example, InputError, State, Training, parameter
from octframe_network.architecture import MAX_LEVELS, UNLIKELY, Architecture
from octframe_network.augmentation import Augmenter
from octframe_network.columns import ColumnMedian
from octframe_network.conventions import limits
from octframe_network.inference import Network
from octframe_network.warping import Labelled


@attrs.frozen
class Learner:
    name: ClassVar[str]

    widths: tuple[int, ...] = parameter(
        (16, 32, 48, 64),
        "Channels at each level; multiples of 16 run fastest. A start model keeps its own.",
        min=1,
        max=256,
    )
    steps: int = parameter(
        2000, "Training batches of 8 crops. 0 keeps the weights of the start model.", min=0, max=10**6
    )
    rate: float = parameter(0.003, "The highest learning rate.", min=0, max=1)

    def __attrs_post_init__(self) -> None:
        if not 1 <= len(self.widths) <= MAX_LEVELS:
            raise ValueError(f"'widths' must have 1 to {MAX_LEVELS} levels")

    def load(self, state: State) -> Network:
        return Network.load(state)

    def _learn(
        self,
        examples: Iterable[Example],
        boundaries: tuple[str, ...],
        regions: tuple[str, ...],
        augmenter: Augmenter,
        training: Training,
    ) -> State:
        names = {"boundaries": np.array(boundaries)} | ({"regions": np.array(regions)} if regions else {})
        start = training.start and _start(training.start, (*boundaries, *regions))
        outputs = len(boundaries) + len(regions)
        architecture = Architecture.of(start, outputs) if start else Architecture(self.widths, outputs)
        if start and not self.steps:
            return {**start, **names}
        sources = labelled_bscans(examples, boundaries, regions) if self.steps else []
        if not sources:
            raise InputError(
                "there is nothing to learn from; it needs labels and 'steps' above 0, or a start model"
            )
        from octframe_network.fitting import fit_network

        if training.start:
            _remember(sources, (*boundaries, *regions), self.load(training.start))
        random = augmenter.random
        weights = fit_network(
            architecture,
            lambda: augmenter.draw(sources[random.integers(len(sources))]),
            lambda crop: limits(crop.depths, crop.masks, boundaries, regions),
            self.steps,
            self.rate,
            start,
            random,
            lambda done: training.progress(f"Training {self.name}", done, self.steps),
        )
        return {**weights, **names}


def labelled_bscans(
    examples: Iterable[Example], boundaries: tuple[str, ...], regions: tuple[str, ...]
) -> list[Labelled]:
    """The B-scans in which any of these boundaries or regions is labelled."""
    sources = []
    for example in examples:
        bscans, depth, ascans = example.scan.shape
        labels = example.labels.stack(boundaries) if example.labels else np.nan
        depths = np.broadcast_to(labels, (len(boundaries), bscans, ascans)).astype(np.float32)
        masks = np.full((len(regions), bscans, depth, ascans), np.nan, np.float16)
        for mask, name in zip(masks, regions, strict=True):
            if evidence := example.regions.evidence(name):
                mask[evidence[0]], mask[evidence[1]] = 1, 0
        sources += [
            Labelled(image.copy(), depths[:, b].copy(), masks[:, b].copy())
            for b, image in enumerate(example.scan.image)
            if np.isfinite(depths[:, b]).any() or np.isfinite(masks[:, b]).any()
        ]
    return sources


def _remember(sources: list[Labelled], names: tuple[str, ...], start: Network) -> None:
    """Let the start model label what nobody else did, or fine-tuning would forget it."""
    count, theirs = len(sources[0].depths), (*start.boundaries, *start.regions)

    def is_labelled(k: int) -> bool:
        return any(
            np.isfinite(each.depths[k] if k < count else each.masks[k - count]).any() for each in sources
        )

    missing = [k for k, name in enumerate(names) if name in theirs and not is_labelled(k)]
    for source in sources if missing else ():
        maps = start.maps(source.image[None])
        lines = ColumnMedian(shortest=1).trace(maps[: len(start.boundaries)], start.boundaries)[0]
        for k in missing:
            if k < count:
                source.depths[k] = lines[theirs.index(names[k]), 0]
            else:
                source.masks[k - count] = maps[theirs.index(names[k]), 0]


def _start(state: State, names: tuple[str, ...]) -> State:
    """A start model's weights, with the outputs for `names`. A new output begins as unlikely everywhere."""
    known = [*state["boundaries"].tolist(), *np.asarray(state.get("regions", [])).tolist()]
    weights = {key: value for key, value in state.items() if key not in ("boundaries", "regions")}
    for key, new in (("head.weight", 0), ("head.bias", UNLIKELY)):
        pairs = state[key].reshape(len(known), 2, *state[key].shape[1:])
        weights[key] = np.concatenate(
            [pairs[known.index(name)] if name in known else np.full_like(pairs[0], new) for name in names]
        )
    return weights

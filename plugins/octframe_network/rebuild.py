"""Rebuilds a bundled model from the public data sets, and measures it on subjects that it has not seen.

python -m octframe_network.rebuild retina DATA OUT
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import click
import numpy as np

import octframe
from octframe import REGIONS, Example, Model
from octframe_network.scoring import report, unlabelled
from octframe_network.training_data.choroid import choroid_examples
from octframe_network.training_data.retina import retina_examples
from octframe_network.training_data.sets import RETINA, Sets, read_sets, split

_CREDIT = (
    "Trained on generated eyes and on public data from Tian et al. 2015, Chiu et al. 2015 (research use "
    "only), He et al. 2023, Li et al. 2021, Kermany et al. 2018 with outlines from the repository "
    "akulistus/oct-segmentation-model, {}and Spectralis scans with their device's layers. Partly "
    "model-labelled. For research, not diagnosis; see the model card."
)


@attrs.frozen
class Recipe:
    """A model is trained in rounds. Each goes on from the one before, which also model-labels its scans.

    Attributes:
        rounds: The locator's steps, the U-Net's steps and the learning rate of each. The last round sees
            all subjects, and the others only two thirds of them.
        blend: The share of the round before in a finished model's weights. A blend does better on new
            subjects than either round.
    """

    pipeline: str
    settings: dict[str, object]
    examples: Callable[[Sets, Model | None, int], list[Example]]
    rounds: tuple[tuple[int, int, float], ...]
    blend: float = 0.0


RECIPES = {
    "retina": Recipe(
        "network",
        {
            "description": "A small convolutional network for nine retinal boundaries, IRF, SRF and PED.",
            "boundaries": RETINA,
            "regions": REGIONS,
            "credit": _CREDIT.format("Cirrus scans from yeisonlegarda, "),
        },
        retina_examples,
        (
            (2000, 4000, 0.003),
            (3000, 10000, 0.002),
            (3000, 14000, 0.0015),
            (2000, 15000, 0.0012),
            (2000, 17000, 0.0008),
        ),
        blend=0.3,
    ),
    "choroid": Recipe(
        "choroid-segmentation",
        {"description": "A small convolutional network for BM and CSI.", "credit": _CREDIT.format("")},
        choroid_examples,
        ((1500, 2500, 0.003), (1500, 4000, 0.002), (1500, 7000, 0.0015), (1000, 7000, 0.001)),
    ),
}


def train_round(recipe: Recipe, index: int, sets: Sets, start: Path | None, effort: float) -> Model:
    locating, steps, rate = recipe.rounds[index]
    pipeline: dict[str, Any] = (
        octframe.load_pipeline(recipe.pipeline).to_dict() | recipe.settings | {"seed": index}
    )
    for stage, count in ((pipeline["preprocess"][-1], locating), (pipeline["features"][0], steps)):
        stage |= {"steps": max(round(count * effort), 1), "rate": rate}
    examples = recipe.examples(sets, octframe.load_model(start) if start else None, index)
    model = octframe.train(pipeline | ({"start": str(start)} if start else {}), examples)
    return attrs.evolve(model, pipeline=attrs.evolve(model.pipeline, start=None))  # a path says nothing later


def blended(earlier: Path, later: Path, share: float) -> Model:
    """The later round's model, with this share of the earlier one's weights."""
    first, model = octframe.load_model(earlier), octframe.load_model(later)

    def blend(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return new + np.float32(share) * (old - new) if new.dtype.kind == "f" else new

    states = {
        label: {key: blend(first.states[label][key], values) for key, values in state.items()}
        for label, state in model.states.items()
    }
    return attrs.evolve(model, states=states)


@click.command()
@click.argument("model", type=click.Choice(["retina", "choroid"]))
@click.argument("data", type=Path, help="The folder of the data sets that the model card lists.")
@click.argument("out", type=Path, help="The folder to write to. Rounds found there are kept.")
@click.option(
    "--fold",
    type=click.IntRange(0, 2),
    default=0,
    show_default=True,
    help="Which third of the subjects is held out.",
)
@click.option(
    "--effort",
    type=click.FloatRange(0.001),
    default=1.0,
    show_default=True,
    help="A factor on the number of training steps.",
)
def main(model: str, data: Path, out: Path, fold: int, effort: float) -> None:
    """Rebuild a bundled model, and print the figures of its card."""
    recipe, sets = RECIPES[model], read_sets(data)
    training, test = split(sets, fold)
    paths = [out / f"{model}-round{index + 1}.octframe" for index in range(len(recipe.rounds))]
    with octframe.limit_threads(1):  # a network this small gains little from a second thread
        for index, path in enumerate(paths):
            if not path.exists():
                seen, start = sets if path == paths[-1] else training, paths[index - 1] if index else None
                octframe.save_model(train_round(recipe, index, seen, start, effort), path)
    print("\n".join(report(blended(paths[-3], paths[-2], recipe.blend), test)), flush=True)
    octframe.save_model(final := blended(paths[-2], paths[-1], recipe.blend), out / f"{model}.octframe")
    if model == "retina":
        print("\n".join(unlabelled(final, data / "wild")))


if __name__ == "__main__":
    main()

"""Generated eyes with exact truth, for demos, tests, benchmarks and training."""

from octframe.synthetic.anatomy import Anatomy
from octframe.synthetic.eyes import GeneratedEye, generate_eye
from octframe.synthetic.implanting import implant
from octframe.synthetic.lesions import Disease, Lesion, random_lesions
from octframe.synthetic.rendering import Optics
from octframe.synthetic.writing import write_dataset, write_vol

__all__ = [
    "Anatomy",
    "Disease",
    "GeneratedEye",
    "Lesion",
    "Optics",
    "generate_eye",
    "implant",
    "random_lesions",
    "write_dataset",
    "write_vol",
]

from pathlib import Path

import attrs
import numpy as np

from octframe import load_analysis, load_pipeline
from octframe.pipeline.step import Step
from octframe.runs.provenance import Provenance, checksum, digest


@attrs.frozen
class Packs:
    name = "packs"

    folder: str

    def pack(self):
        return {"weights": (Path(self.folder) / "weights").read_bytes()}

    def measure(self, segmented):
        return []


def test_a_plugins_digest_follows_its_parameters_its_files_and_its_state(tmp_path):
    def now(plugin):
        return Provenance().plugin(plugin)

    (tmp_path / "weights").write_text("1")
    first = now(Packs(str(tmp_path)))
    assert now(Packs(str(tmp_path))) == first
    (tmp_path / "weights").write_text("2")
    assert now(Packs(str(tmp_path))) != first

    def vascularity(**settings):
        analysis = load_analysis({"measurements": [{"use": "vascularity", **settings}]})
        return now(analysis.measurements[-1])

    assert vascularity() == vascularity() != vascularity(width_um=3000)
    steps = [Step(Packs(str(tmp_path)), {"mean": np.array(value)}) for value in (1, 1, 2)]
    assert now(steps[0]) == now(steps[1]) != now(steps[2])


def test_a_pipelines_digest_ignores_its_description():
    pipeline, provenance = load_pipeline("forest"), Provenance()
    first = provenance.pipeline(pipeline)
    assert provenance.pipeline(attrs.evolve(pipeline, description="another")) == first
    assert provenance.pipeline(attrs.evolve(pipeline, seed=pipeline.seed + 1)) != first
    assert provenance.versions["numpy"] == np.__version__


def test_a_folders_checksum_ignores_what_file_managers_leave(tmp_path):
    (tmp_path / "a.png").write_text("a")
    before = checksum([tmp_path])
    for name in ("Thumbs.db", "Desktop.ini", ".DS_Store"):
        (tmp_path / name).write_text(name)
    assert checksum([tmp_path]) == before
    (tmp_path / "b.png").write_text("b")
    assert checksum([tmp_path]) != before


def test_a_digest_tells_types_and_shapes_apart():
    values = [np.zeros(4, np.int32), np.zeros(4, np.float32), np.zeros((2, 2), np.int32), bytes(16)]
    assert len({digest(value) for value in values}) == 4

import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from networks import CLASSES, GREYS, by_grey, network
from octframe import Boundaries, OctframeError, Scan, load_model, save_model, segment
from octframe_onnx import screening

ROWS, X = np.arange(100)[:, None], np.arange(72)
ILM = 20 + X // 12
TOPS = {"ILM": ILM, "RNFL-GCL": ILM + np.where(X // 12 == 2, 0, 8), "OS-RPE": ILM + 36, "BM": ILM + 48}
TRUTH = Boundaries({name: top - 0.5 for name, top in TOPS.items()})
MASK = sum(np.greater_equal(ROWS, top) for top in TOPS.values()) % 4
MASK[36:46, 10:30] = 4
MASK[(ROWS >= ILM + 42) & (MASK == 3) & (X > 50)] = 5
SCAN = Scan(GREYS[MASK])


def model(file, **parameters):
    parameters = parameters if "boundaries" in parameters else {"classes": list(CLASSES), **parameters}
    stage = {"use": "onnx", "file": file.name, **parameters}
    path = file.with_suffix(".yaml")
    path.write_text(f"octframe: 1\nfeatures: [{stage}]\nrefine: [onnx-lines]\n")
    return load_model(path)


def assert_right(found, tolerance=0.02):
    np.testing.assert_allclose(found.boundaries.stack(), TRUTH.stack(), atol=tolerance)
    assert found.boundaries.names == TRUTH.names


def test_classes_with_one_background_give_boundaries_and_regions(tmp_path):
    found = segment(SCAN, model(by_grey(tmp_path / "net.onnx")))
    assert_right(found)
    assert np.array_equal(found.regions["IRF"][0], MASK == 4)
    assert np.array_equal(found.regions["PED"][0], MASK == 5)


def test_stray_pixels_do_not_move_a_boundary_and_an_empty_ascan_has_none(tmp_path):
    mask = MASK.copy()
    mask[5:7, 3], mask[90:93, 4], mask[50, 5], mask[:, 60] = 1, 2, 0, 0
    found = segment(Scan(GREYS[mask]), model(by_grey(tmp_path / "net.onnx"))).boundaries.stack()
    np.testing.assert_allclose(found, np.where(X == 60, np.nan, TRUTH.stack()), atol=0.02)


FORMS = {
    "probabilities": ({"after": [("Softmax", "logits", "y", {"axis": 1})]}, {}),
    "class numbers": ({"after": [("ArgMax", "logits", "y", {"axis": 1})], "gives": TensorProto.INT64}, {}),
    "colour, normalised": (
        {
            "before": [("ReduceMean", "x", "grey", {"axes": [1]})],
            "greys": (GREYS - 0.4) / 0.5,
            "shape": ("batch", 3, "rows", "columns"),
        },
        {"mean": [0.3, 0.4, 0.5], "std": [0.5]},
    ),
    "bytes, channels last": (
        {
            "before": [("Cast", "x", "f", {"to": 1}), ("Transpose", "f", "grey", {"perm": [0, 3, 1, 2]})],
            "after": [("Transpose", "logits", "y", {"perm": [0, 2, 3, 1]})],
            "greys": GREYS * 255,
            "shape": (1, "rows", "columns", 1),
            "takes": TensorProto.UINT8,
        },
        {"intensity": "0-255"},
    ),
    "z-score": ({"greys": (GREYS - SCAN.image.mean()) / SCAN.image.std()}, {"intensity": "z-score"}),
    "patches": ({"shape": (1, 1, 48, 96)}, {"resize": False}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input_and_output_gives_the_same(tmp_path, form):
    graph, parameters = FORMS[form]
    assert_right(segment(SCAN, model(by_grey(tmp_path / "net.onnx", **graph), **parameters)))


def test_a_network_of_a_fixed_size_answers_in_the_scans_pixels(tmp_path):
    large = Scan(GREYS[MASK].repeat(2, axis=0).repeat(3, axis=1))
    found = segment(large, model(by_grey(tmp_path / "net.onnx", shape=(1, 1, 100, 72)))).boundaries
    np.testing.assert_allclose(found.stack()[..., 1::3], 2 * TRUTH.stack() + 0.5, atol=0.1)


@pytest.mark.parametrize("form", ["rows", "shares", "logits", "heat"])
def test_a_network_of_boundaries(tmp_path, form):
    depths = np.float32([np.linspace(10.2, 14, 36), np.linspace(30, 38.7, 36)])
    logits = -((np.arange(50)[:, None] - depths[:, None]) ** 2) / 1.2
    answer = {"rows": depths, "shares": depths / 49, "logits": logits, "heat": np.exp(logits) / 2}[form]
    file = network(
        tmp_path / "net.onnx", [("Identity", "c", "y")], {"c": np.float32(answer[None])}, (1, 1, 50, 36)
    )
    found = segment(SCAN, model(file, boundaries=["ilm", "BM"])).boundaries
    expected = [np.interp(X / 2 - 0.25, np.arange(36), line) * 2 + 0.5 for line in depths]
    np.testing.assert_allclose(found.stack(["ILM", "BM"])[:, 0], expected, atol=0.1)


def test_one_channel_of_logits_is_a_region(tmp_path):
    after = [("Add", "logits lift", "y")]
    file = by_grey(tmp_path / "net.onnx", after=after, greys=[0.2], constants={"lift": np.float32(5)})
    found = segment(SCAN, model(file, classes=["cyst"], own_regions=["cyst"]))
    assert np.array_equal(found.regions["cyst"][0], MASK == 4)


def test_the_model_file_holds_the_network_and_its_subjects(tmp_path):
    file = by_grey(tmp_path / "net.onnx")
    save_model(model(file, subjects=["p1", 7]), tmp_path / "mine.octframe")
    file.unlink()
    loaded = load_model(tmp_path / "mine.octframe")
    assert loaded.subjects == ("7", "p1")
    assert_right(segment(SCAN, loaded))
    assert_right(segment(SCAN, pickle.loads(pickle.dumps(loaded))))


def external(graph):
    onnx.external_data_helper.set_external_data(graph.initializer[0], "weights.bin")
    graph.initializer[0].ClearField("raw_data")


def external_in_a_branch(graph):
    branch = helper.make_graph([], "branch", [], [], [graph.initializer[0]])
    external(branch)
    graph.node.append(helper.make_node("If", ["x"], ["z"], then_branch=branch, else_branch=branch))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (external, "weights in another file"),
        (external_in_a_branch, "weights in another file"),
        (lambda graph: setattr(graph.node[0], "domain", "com.microsoft"), "custom operator 'com.microsoft"),
        (lambda graph: setattr(graph.node[0], "op_type", "Affine"), "custom operator 'Affine'"),
        (lambda graph: setattr(graph.node[0], "op_type", "Loop"), "may never end"),
        (lambda graph: graph.sparse_initializer.add(), "sparse"),
        (lambda graph: graph.node.pop(1), "onnxruntime cannot run"),
        (lambda graph: graph.input.append(helper.make_tensor_value_info("z", 1, [1])), "2 inputs"),
    ],
)
def test_a_network_that_is_not_plain_is_refused(tmp_path, change, message):
    file = by_grey(tmp_path / "net.onnx")
    changed = onnx.load(file)
    change(changed.graph)
    file.write_bytes(changed.SerializeToString())
    with pytest.raises(OctframeError, match=f"net.onnx: .*{message}"):
        model(file)


def test_limits_of_size_and_memory(tmp_path, monkeypatch):
    nodes = [("ConstantOfShape", "huge", "zeros"), ("ReduceSum", "zeros", "sum"), ("Add", "x sum", "y")]
    greedy = model(network(tmp_path / "net.onnx", nodes, {"huge": [2**32]}), classes=["IRF"])
    with pytest.raises(OctframeError, match="needs under 8 GB"):
        segment(SCAN, greedy)
    monkeypatch.setattr(screening, "MAX_BYTES", 100)
    with pytest.raises(OctframeError, match="larger than the limit"):
        model(by_grey(tmp_path / "net.onnx"))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"classes": ["background", "GCL"]}, "the class 'GCL' is unknown"),
        ({"classes": ["background", "RNFL"]}, r"shape \(1, 6, 128, 96\), but 'classes' has 2 names"),
        ({"classes": ["BM to ILM"]}, "would lie above itself"),
        ({"classes": []}, "either 'classes' or 'boundaries'"),
        ({"output": "mask"}, "no output 'mask'; it has: y"),
        ({"mean": [1, 2, 3]}, "takes grey pictures"),
    ],
)
def test_wrong_settings_are_named(tmp_path, parameters, message):
    with pytest.raises(OctframeError, match=message):
        segment(SCAN, model(by_grey(tmp_path / "net.onnx"), **parameters))


def test_a_missing_or_foreign_file_is_named(tmp_path):
    with pytest.raises(OctframeError, match=r"net\.onnx: there is no such file"):
        model(tmp_path / "net.onnx")
    (tmp_path / "net.onnx").write_bytes(b"PK\x03\x04 as torch.save writes")
    with pytest.raises(OctframeError, match="no ONNX file; export"):
        model(tmp_path / "net.onnx")

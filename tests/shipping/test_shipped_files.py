"""Each backend's file, saved and judged by the job that `ship` runs."""

import functools
import json
import runpy
import shutil

import numpy as np
import pytest

from torch_conformance.backends.onnxruntime import OnnxRuntime
from torch_conformance.shipping.worker.tasks import ship_task

NAMED = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, pixels, *, extra):
        y = self.linear(pixels) + extra["bias"]
        return {"logits": y, "total": y.sum(), "again": y}

def build():
    return Net(), (torch.randn(3, 4),), {"extra": {"bias": torch.randn(4)}}
"""
RANGED = """
from torch_conformance import Case, Inputs

def build():
    rows = torch.export.Dim("rows", min=1, max=12)
    return Case(nn.Linear(4, 2), [Inputs(torch.randn(3, 4))], dynamic={"input": {0: rows}})
"""
MANY_SIZES = """
from torch_conformance import Case, Inputs

def build():
    sizes = [*((2, length) for length in range(4, 12)), (5, 3)]
    first, *resized = (Inputs(torch.randn(*size, 4)) for size in [(2, 3), *sizes])
    dynamic = {"input": {0: "batch", 1: "length"}}
    return Case(nn.Linear(4, 2), [first], dynamic=dynamic, resized=resized)
"""
WRITES = """
class Net(nn.Module):
    def forward(self, x, cache):
        y = x * cache
        cache.add_(x)
        return y

def build():
    return Net(), (torch.randn(3, 4), torch.randn(3, 4))
"""
MASKED = """
from torch_conformance import Case, Inputs

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.register_buffer("hidden", torch.tensor([True, False, False, False]))

    def forward(self, x, past, ids):
        joined = torch.cat([past, x], 1)
        return self.linear(joined).masked_fill(self.hidden, -1e9), x[:, ::2], ids + 1

def build():
    inputs = Inputs(torch.rand(2, 3, 4), torch.rand(2, 5, 4), torch.tensor([1, 2]))
    batch = torch.export.Dim("batch", min=1, max=6)
    dynamic = {"x": {0: batch, 1: "new"}, "past": {0: batch, 1: "old"}}
    return Case(Net(), [inputs], dynamic=dynamic, values={"x": (0, 1.1)})
"""


@pytest.fixture
def shipped(suite):
    return suite.folder / "shipped"


@pytest.fixture
def ship(engine, make_cell, suite, shipped):
    def run(*arguments, **settings):
        engine.pool.discard_preparation()
        cell = make_cell(*arguments, diagnose=False, **settings)
        return engine.run(cell, suite.folder / "cell", functools.partial(ship_task, shipped))

    return run


def evidence_in(folder):
    return json.loads((folder / "evidence.json").read_text())


def load(folder):
    evidence = evidence_in(folder)
    model = runpy.run_path(folder / "run.py")["Model"]
    return model(folder / evidence["artifact"], evidence["settings"])


@pytest.mark.parametrize(
    ("exporter", "backend", "bias"),
    [
        ("onnx-legacy", "onnxruntime", "extra.bias"),
        ("export", "tosa", "extra.bias"),
        ("export", "linalg", "extra.bias"),
        ("trace", "libtorch", "extra_bias"),
    ],
)
def test_a_file_has_the_models_names_and_runs_alone(ship, shipped, exporter, backend, bias):
    result = ship(NAMED, exporter, backend)
    assert result.status == "pass", result.message
    assert not [x for x in shipped.glob("*.py") if "torch_conformance" in x.read_text()]
    model, vector = load(shipped), np.load(shipped / "vectors/2.npz")
    logits, *_ = model([vector["pixels"], vector["extra.bias"]])
    np.testing.assert_allclose(logits, vector["logits"], atol=1e-5)
    assert (model.inputs, model.outputs[:2]) == (["pixels", bias], ["logits", "total"])
    assert set(evidence_in(shipped)["test_vectors"][1]["expected_from"].values()) == {"eager"}


@pytest.mark.parametrize("exporter", ["export", "trace"])
def test_a_range_reaches_a_core_ml_package(ship, shipped, exporter):
    import coremltools as ct

    result = ship(RANGED, exporter, "coreml", shapes="dynamic")
    assert result.status == "converted", result.message
    description = ct.utils.load_spec(str(shipped / "model.mlpackage")).description
    rows = description.input[0].type.multiArrayType.shapeRange.sizeRanges[0]
    assert (description.input[0].name, rows.lowerBound, rows.upperBound) == ("input", 1, 12)
    tried = {one["shapes"]["input"][0] for one in evidence_in(shipped)["inputs_tried"]}
    assert {1, 12} <= tried
    assert runpy.run_path(shipped / "run.py")["run_test_vectors"]() == 3


def test_a_file_that_cannot_be_opened_here_must_still_match_in_emulation(ship):
    wrong = "def build():\n    return Net(), (torch.rand(3) / 100,)\n"
    source = f"class Net(nn.Module):\n    def forward(self, x):\n        return 1 / x\n{wrong}"
    result = ship(source, "export", "coreml-nn")
    assert (result.status, result.stage) == ("fail", "compare")


def test_an_op_library_that_the_file_needs_is_named_for_the_search(ship):
    source = """
        import torchvision

        class Net(nn.Module):
            def forward(self, x):
                return torchvision.ops.roi_align(x, torch.tensor([[0.0, 0, 0, 3, 3]]), 2)

        def build():
            return Net(), (torch.randn(1, 2, 5, 5),)
    """
    result = ship(source, "trace", "libtorch")
    assert [blocker.op for blocker in result.blockers] == ["torchvision.roi_align"]


def test_an_output_size_that_varies_in_no_test_vector_is_not_called_fixed(ship, shipped):
    assert ship(MANY_SIZES, "onnx-legacy", "onnxruntime", shapes="dynamic").status == "pass"
    assert evidence_in(shipped)["signature"]["outputs"][0]["shape"] == ["batch", "length", 2]


@pytest.fixture(scope="module")
def masked(make_suite, tmp_path_factory):
    from torch_conformance import ship

    project = make_suite(tmp_path_factory.mktemp("masked"))
    project.model(MASKED)
    source, out = f"{project.folder}/model.py:build", project.folder / "out"
    result = ship(source, backend="onnxruntime", exporter="onnx-legacy", out=out, cache=False)
    assert result.status == "pass", result.message
    return out


def test_a_masked_logit_hides_no_error_from_the_script(masked, tmp_path, capsys):
    folder = shutil.copytree(masked, tmp_path / "copy")
    run_test_vectors = runpy.run_path(folder / "run.py")["run_test_vectors"]
    assert run_test_vectors() == 0
    vector = dict(np.load(folder / "vectors/1.npz"))
    vector["output_0"][0, 0, 1] += 0.01
    np.savez(folder / "vectors/1.npz", **vector)
    assert run_test_vectors() == 1
    assert "output_0: element 1 is" in capsys.readouterr().out


def test_outputs_carry_the_names_of_the_dimensions(masked):
    shapes = [one["shape"] for one in evidence_in(masked)["signature"]["outputs"]]
    assert shapes == [["batch", "new + old", 4], ["batch", "output_1_dim1", 4], [2]]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"x": np.zeros((7, 3, 4))}, "batch is 7 in x, .* from 1 up to 6"),
        ({"x": np.zeros((2, 0, 4))}, "new is 0 in x"),
        ({"x": np.zeros((3, 3, 4))}, "batch is 2 in past, but 3 elsewhere"),
        ({"x": np.zeros((2, 3))}, "x has the shape"),
        ({"ids": np.zeros(3, int)}, r"must have \[2\]"),
        ({"x": np.full((2, 3, 4), 1.2)}, "x has the value 1.2"),
        ({"x": np.full((2, 3, 4), np.nan)}, "x has the value nan"),
        ({"ids": np.array([0.5, 1])}, "must be int64"),
        ({"mask": np.zeros(2)}, "takes x, past, ids, not"),
    ],
)
def test_the_script_refuses_what_was_not_verified(masked, change, complaint):
    model = runpy.run_path(masked / "run.py")["Model"]()
    inputs = {"x": np.full((4, 3, 2), 1.1).T, "past": np.ones((2, 9, 4)), "ids": [3, 4]}
    assert model.run(inputs)["output_0"].shape == (2, 12, 4)
    with pytest.raises(ValueError, match=complaint):
        model.run(inputs | change)


def test_a_written_input_is_handed_back_by_name(ship, shipped):
    assert ship(WRITES, "export", "tosa").status == "pass"
    assert load(shipped).outputs == ["cache_updated", "output"]
    vector = np.load(shipped / "vectors/1.npz")
    np.testing.assert_array_equal(vector["cache_updated"], vector["cache"] + vector["x"])


def test_the_verdict_is_about_the_saved_file(make_cell, tmp_path, monkeypatch):
    import onnx

    from torch_conformance import Job
    from torch_conformance.execution.outcome import Stages
    from torch_conformance.execution.prepare import prepare
    from torch_conformance.shipping.worker.shipment import Shipment

    def lose_weights(*arguments, save=OnnxRuntime.save):
        model = onnx.load((saved := save(*arguments)).file)
        for tensor in model.graph.initializer:
            tensor.raw_data = bytes(len(tensor.raw_data))
        onnx.save(model, saved.file)
        return saved

    monkeypatch.setattr(OnnxRuntime, "save", lose_weights)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    cell, job = make_cell(NAMED, "onnx-legacy", "onnxruntime"), Job(tmp_path)
    (tmp_path / "out").mkdir()
    outcome = Shipment(tmp_path / "out", cell, prepare(cell, job, Stages()), job).run(Stages())
    assert (outcome.status, outcome.kind) == ("fail", "values")

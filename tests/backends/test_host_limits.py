"""What a host lacks is never the backend's failure."""

import sys

import pytest
import torch

from torch_conformance import Artifact, Inputs, Job, StageFailure, Subject, Unavailable
from torch_conformance.backends.aoti import AotInductor
from torch_conformance.backends.coreml import MlProgram
from torch_conformance.backends.onnxruntime import check_placement
from torch_conformance.contracts.flattening import Signature
from torch_conformance.exporters.onnx import OnnxLegacy

X = torch.ones(2)


@pytest.fixture
def exported():
    return Artifact("export", torch.export.export(torch.nn.Tanh(), (X,)), (X,))


def test_aoti_on_cuda_needs_the_toolkit(exported, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.utils.cpp_extension.CUDA_HOME", None)
    with pytest.raises(Unavailable, match="CUDA toolkit"):
        AotInductor().compile(exported, Job(tmp_path, "cuda"))


def test_an_ml_program_needs_coremltools_native_libraries(exported, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "coremltools.libmilstoragepython", None)
    with pytest.raises(Unavailable, match="native library libmilstoragepython"):
        MlProgram().convert(exported, Job(tmp_path))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot start CUDA")
def test_a_driver_that_torch_cannot_use_is_unavailable(run_cell, monkeypatch):
    monkeypatch.setattr("torch_conformance.core.host.gpus", lambda: ("Tesla T4, 470.57",))
    source = "def build():\n    return nn.Linear(2, 2), (torch.randn(3, 2),)\n"
    result = run_cell(source, "trace", "libtorch", device="cuda")
    assert result.status == "unavailable"
    assert "torch cannot use CUDA" in result.message


def test_the_legacy_exporter_is_given_a_place_for_large_weights(tmp_path, monkeypatch):
    """torch sets the location of external data only for a str, and needs it above 2 GiB."""
    given = []
    monkeypatch.setattr(torch.onnx, "export", lambda module, inputs, file, **_: given.append(file))
    OnnxLegacy().export(Subject(torch.nn.Tanh(), Signature(Inputs(X), X), [X]), Job(tmp_path))
    assert given == [str(tmp_path / "model.onnx")]


def on_cpu(op, kind, shape):
    arguments = {"provider": "CPUExecutionProvider", "op_name": op}
    return [{"cat": "Node", "args": arguments | {"output_type_shape": [{kind: shape}]}}]


@pytest.mark.parametrize(("op", "shape"), [("Mul", [2, 2]), ("Mul", [100]), ("Det", [3])])
def test_floats_on_the_cpu_are_a_fallback(op, shape, tmp_path):
    with pytest.raises(StageFailure, match=f"fell back to the CPU for {op}"):
        check_placement(on_cpu(op, "float", shape), Job(tmp_path))


@pytest.mark.parametrize(("op", "kind"), [("Div", "float"), ("Where", "int64")])
def test_shape_arithmetic_on_the_cpu_is_only_noted(op, kind, tmp_path):
    notes = {}
    check_placement(on_cpu(op, kind, [4]), Job(tmp_path, report=notes.__setitem__))
    assert notes["notes"].endswith(f"on the CPU: {op}.")

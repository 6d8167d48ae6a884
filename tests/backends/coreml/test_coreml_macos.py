"""The logic of the macOS path, with real coremltools over a stand-in for Apple's framework."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from coremltools.models.compute_device import MLCPUComputeDevice, MLNeuralEngineComputeDevice
from coremltools.models.compute_plan import MLComputePlan

from torch_conformance import CannotExecute, Job, StageFailure
from torch_conformance.backends.coreml import MlProgram, NeuralNetwork


class Framework:
    """The part of coremltools' native `_MLModelProxy` that its Python calls."""

    compiler_error = None

    def __init__(self, path, compute_units, *rest):
        if self.compiler_error:
            raise RuntimeError(self.compiler_error)
        self.compute_units = compute_units

    @classmethod
    def maximum_supported_specification_version(cls):
        return 99

    def get_compiled_model_path(self):
        return "model.mlmodelc"

    def newState(self):
        values = {}
        return SimpleNamespace(values=values, write_state=values.__setitem__)

    def predict(self, inputs, state):
        self.given = inputs, state
        return self.answer


@pytest.fixture(autouse=True)
def on_macos(monkeypatch):
    monkeypatch.setattr("torch_conformance.core.host.OS", "macos")
    monkeypatch.setattr("platform.mac_ver", lambda: ("15.0", (), "arm64"))
    monkeypatch.setattr("coremltools.models.model._MLModelProxy", Framework)
    monkeypatch.setattr("coremltools.models.model._is_macos", lambda: True)
    monkeypatch.setattr("coremltools.models.model._macos_version", lambda: (15, 0))


@pytest.mark.parametrize("backend", [MlProgram(), NeuralNetwork()])
def test_what_coremltools_only_warns_about_fails_compile(backend, artifact_of, job, monkeypatch):
    monkeypatch.setattr(Framework, "compiler_error", "Error compiling model: no shapes")
    converted = backend.convert(artifact_of(torch.relu, torch.ones(2)), job)
    with pytest.raises(StageFailure, match="Error compiling model: no shapes"):
        backend.compile(converted, job)


def test_a_macos_too_old_for_the_model_fails_nothing(artifact_of, job, monkeypatch):
    monkeypatch.setattr("platform.mac_ver", lambda: ("13.6.1", (), "arm64"))
    monkeypatch.setattr(Framework, "compiler_error", "unknown opset")
    backend = MlProgram(MlProgram.options_type(minimum_deployment_target="iOS17"))
    converted = backend.convert(artifact_of(torch.relu, torch.ones(2)), job)
    with pytest.raises(CannotExecute, match=r"needs macOS 14, and this is 13\.6\.1"):
        backend.compile(converted, job)


def test_the_result_says_where_the_ops_ran(artifact_of, tmp_path, monkeypatch):
    def usage(kind):
        return SimpleNamespace(preferred_compute_device=kind.__new__(kind))

    engine, cpu = usage(MLNeuralEngineComputeDevice), usage(MLCPUComputeDevice)
    main = SimpleNamespace(block=SimpleNamespace(operations=[None, cpu, engine, engine]))
    plan = SimpleNamespace(
        model_structure=SimpleNamespace(program=SimpleNamespace(functions={"main": main})),
        get_compute_device_usage_for_mlprogram_operation=lambda op: op,
    )
    monkeypatch.setattr(MLComputePlan, "load_from_path", lambda path, units: plan)
    notes = []
    job, backend = Job(tmp_path, report=lambda field, text: notes.append(text)), MlProgram()
    backend.compile(backend.convert(artifact_of(torch.relu, torch.ones(2)), job), job)
    assert "2 on the Neural Engine, 1 on the CPU" in notes[-1]


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.tensor([3.0, 4.0]))

    def forward(self, steps):
        self.total.add_(steps)
        return self.total.sum(), steps + 1


def test_predict_gets_narrowed_inputs_and_a_filled_state(artifact_of, job):
    steps = torch.tensor([1, 2])
    backend = MlProgram(MlProgram.options_type(compute_units="cpu_only"))
    converted = backend.convert(artifact_of(Counter(), steps, kind="export"), job)
    compiled = backend.compile(converted, job)
    framework = compiled.model.__proxy__
    total, more = (feature.name for feature in compiled.model.get_spec().description.output)
    framework.answer = {more: np.array([2, 3], np.int32), total: np.array([10], np.float32)}

    outputs = backend.load(compiled, job)([steps])

    torch.testing.assert_close(outputs, [torch.tensor(10.0), (steps + 1).int()])
    inputs, state = framework.given
    assert [value.dtype for value in inputs.values()] == [np.int32]
    assert {name: list(value) for name, value in state.values.items()} == {"model_total": [3, 4]}
    assert framework.compute_units == "CPU_ONLY"


@pytest.mark.parametrize(
    ("backend", "options", "precision"),
    [
        (MlProgram, {}, "float16"),
        (MlProgram, {"compute_precision": "float32"}, "float32"),
        (NeuralNetwork, {}, "float16"),
        (NeuralNetwork, {"compute_units": "cpu_only"}, "float32"),
    ],
)
def test_the_declared_precision_is_the_one_in_use(backend, options, precision):
    configured = backend(backend.options_type(**options))
    assert configured.numerics().precision == precision
    assert configured.out_of_reach() == ()

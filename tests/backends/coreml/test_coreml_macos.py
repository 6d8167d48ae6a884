"""The logic of the macOS path, with real coremltools over a stand-in for Apple's framework."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from torch_conformance import CannotExecute, StageFailure
from torch_conformance.backends.coreml import MlProgram, NeuralNetwork


class Framework:
    """The part of coremltools' native `_MLModelProxy` that its Python calls."""

    newest_specification = 99
    compiler_error = None

    def __init__(self, path, compute_units, *rest):
        if self.compiler_error:
            raise RuntimeError(self.compiler_error)
        self.compute_units = compute_units

    @classmethod
    def maximum_supported_specification_version(cls):
        return cls.newest_specification

    def newState(self):
        values = {}
        return SimpleNamespace(values=values, write_state=values.__setitem__)

    def predict(self, inputs, state):
        self.given = inputs, state
        return self.answer


@pytest.fixture(autouse=True)
def on_macos(monkeypatch):
    monkeypatch.setattr("torch_conformance.core.host.OS", "macos")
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
    monkeypatch.setattr(Framework, "newest_specification", 5)
    backend = MlProgram()
    converted = backend.convert(artifact_of(torch.relu, torch.ones(2)), job)
    with pytest.raises(CannotExecute, match="older than its specification version 6"):
        backend.compile(converted, job)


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

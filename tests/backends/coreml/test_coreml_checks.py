"""Models that coremltools converts without complaint and that Core ML's compiler would reject."""

import pytest
import torch
from coremltools.converters.mil.mil import types

from torch_conformance import StageFailure
from torch_conformance.backends.coreml import MlProgram, NeuralNetwork


@pytest.fixture(autouse=True)
def without_core_ml(monkeypatch):
    monkeypatch.setattr("torch_conformance.core.host.OS", "linux")


def test_an_input_of_rank_6(artifact_of, job):
    backend = MlProgram()
    converted = backend.convert(artifact_of(lambda x: x.sum((0, 1)), torch.ones([2] * 6)), job)
    with pytest.raises(StageFailure, match="input input_0 has rank 6"):
        backend.compile(converted, job)


def test_an_operand_whose_type_was_changed_behind_its_op(artifact_of, job):
    backend = MlProgram()
    converted = backend.convert(artifact_of(torch.sigmoid, torch.ones(2)), job)
    converted.function.inputs["input_0"]._sym_type = types.tensor(types.int32, (2,))
    with pytest.raises(StageFailure, match=r"sigmoid.*expects"):
        backend.compile(converted, job)


@pytest.mark.parametrize(("dropped", "message"), [(0, "no earlier layer"), (1, "the output")])
def test_a_network_with_a_layer_missing(dropped, message, artifact_of, job):
    backend = NeuralNetwork()
    converted = backend.convert(artifact_of(lambda x: x.sin().cos(), torch.ones(2)), job)
    assert backend.compile(converted, job) is converted
    del converted.model._spec.neuralNetwork.layers[dropped]
    with pytest.raises(StageFailure, match=message):
        backend.compile(converted, job)

"""The reproducer's script repeats a cell's fault with coremltools alone."""

import sys

import pytest
import torch
from torchvision.ops import batched_nms

from torch_conformance.backends.coreml import MlProgram, NeuralNetwork

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="Core ML itself runs these")


def load(backend, artifact):
    source, names = backend.reproducer(artifact.kind), {"torch": torch}
    assert "torch_conformance" not in source
    exec(source, names)
    return names["load"](artifact.value, artifact.inputs)


def test_it_computes_the_wrong_result(artifact_of):
    x, y = torch.tensor([5.0, 7.0]), torch.tensor([1.0, 2.0])
    artifact = artifact_of(lambda x, y: x.sub(y, alpha=3).sum(), x, y, kind="export")
    torch.testing.assert_close(load(MlProgram(), artifact)([x, y]), [(x - y).sum()])


def test_it_returns_a_networks_integers_as_floats(artifact_of):
    x = torch.tensor([[1, 9], [4, 2]])
    (output,) = load(NeuralNetwork(), artifact_of(lambda x: torch.cat([x, x + 1]), x))([x])
    torch.testing.assert_close(output, torch.cat([x, x + 1]).float())


def test_it_rejects_branches_of_different_types(artifact_of):
    def suppress(boxes, scores):
        return batched_nms(boxes[scores > 0], scores[scores > 0], (scores > 1).long(), 0.5)

    artifact = artifact_of(suppress, torch.tensor([[0.0, 0, 2, 2]] * 2), torch.tensor([0.3, 0.2]))
    with pytest.raises(ValueError, match=r"both branches, not int32\[0\] and int32\[\?\]"):
        load(MlProgram(), artifact)


def test_it_says_when_it_needs_a_mac(artifact_of):
    x = torch.ones(1, 1, 3, 3)
    with pytest.raises(SystemExit, match="needs macOS: coremltools cannot compute conv"):
        load(MlProgram(), artifact_of(torch.nn.Conv2d(1, 1, 2), x))([x])

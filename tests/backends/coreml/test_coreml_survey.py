"""One conversion names every op that blocks it, with its layer and line."""

import pytest
import torch
import torchvision
from torch import nn

from torch_conformance.backends.coreml import MlProgram, NeuralNetwork
from torch_conformance.backends.coreml.source import read_source
from torch_conformance.backends.coreml.survey import survey


class Crop(nn.Module):
    def forward(self, image, boxes):
        return torchvision.ops.roi_align(image, boxes, 2)


class Repeat(nn.Module):
    def forward(self, crops):
        return crops.repeat_interleave(torch.tensor([1, 2]), 0)


class Tiles(nn.Module):
    def forward(self, crops):
        return crops.reshape(3, 1, 2, 2, 1, 2).amax(5)


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.crop = Crop()
        self.head = nn.Sequential(nn.ReLU(), Repeat(), Tiles())

    def forward(self, image, boxes):
        tiles = self.head(self.crop(image, boxes))
        return torch.diag(tiles.flatten()) + 1


def blockers(backend, artifact):
    source = read_source(artifact)
    return survey(source, backend.format_arguments(source))


@pytest.mark.parametrize(("kind", "backend"), [("export", MlProgram), ("trace", NeuralNetwork)])
def test_missing_broken_and_uncompilable_ops_are_found_together(kind, backend, artifact_of):
    inputs = torch.ones(1, 2, 4, 4), torch.tensor([[0.0, 0, 0, 2, 2], [0, 1, 1, 3, 3]])
    found = {b.op: b for b in blockers(backend(), artifact_of(Detector(), *inputs, kind=kind))}
    assert {op: (blocker.kind, blocker.module) for op, blocker in found.items()} == {
        "torchvision.roi_align": ("no translation", "crop"),
        "aten.repeat_interleave": ("translation fails", "head.1"),
        "aten.reshape": ("rank above 5", "head.2"),
        "aten.diag": ("no translation", ""),
    }
    repeat = found["aten.repeat_interleave"]
    assert repeat.code == "return crops.repeat_interleave(torch.tensor([1, 2]), 0)"
    assert repeat.source.startswith(f"{__file__}:")
    assert repeat.arguments == ["float32[2,2,2,2]", "int64[2]"]
    assert "Tensor repeats" in repeat.detail


def test_the_ops_after_a_bad_cond_are_not_blamed_for_its_shape(artifact_of):
    def best_three(boxes, scores, labels):
        kept = torchvision.ops.batched_nms(boxes[scores > 0], scores[scores > 0], labels, 0.5)
        return boxes[kept] + boxes

    inputs = torch.tensor([[0.0, 0, 2, 2]] * 3), torch.tensor([0.3, 0.2, 0.1]), torch.arange(3)
    (blocker,) = blockers(MlProgram(), artifact_of(best_three, *inputs))
    assert (blocker.op, blocker.kind) == ("prim.If", "branches differ in type")
    assert blocker.code == "if boxes.numel() == 0:"


def test_an_op_that_only_the_older_format_lacks(artifact_of):
    def correlate(image, filters):
        return nn.functional.conv2d(image.relu(), filters, groups=2)

    artifact = artifact_of(correlate, torch.ones(1, 2, 3, 3), torch.ones(2, 1, 2, 2))
    assert blockers(MlProgram(), artifact) == []
    (blocker,) = blockers(NeuralNetwork(), artifact)
    assert (blocker.op, blocker.kind) == ("aten._convolution", "translation fails")

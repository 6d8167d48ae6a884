"""A green cell means something only if one wrong weight turns it red."""

import pytest

from torch_conformance import Stage, Status

NUDGE = """
import torch

@torch.no_grad()
def nudge(model):
    # In the first layer that every input goes through, which an embedding's rows are not.
    layers = (part for part in model.modules() if type(part).__name__.startswith(("Conv", "Lin")))
    next(layer for layer in layers if hasattr(layer, "weight")).weight.view(-1)[0] += 0.1
"""


@pytest.mark.parametrize(
    "source",
    [
        "mask_rcnn.py:build",
        "mask_rcnn.py:backbone",
        "mask_rcnn.py:box_head",
        "mask_rcnn.py:mask_head",
        "faster_rcnn.py:build",
        "vit.py:build",
        "bert.py:build",
        "gpt2.py:build",
        "gpt2.py:decode",
        "resnet18.py:build",
        "mobilenet_v3.py:build",
        "attention_scores.py:build",
    ],
)
def test_one_wrong_weight_turns_the_cell_red(run_cell, suite, source):
    cell = (f"models/{source}", "onnx-legacy", "onnxruntime")
    # A trace of torchvision's own R-CNN holds a branch on the number of proposals.
    recipes = ["static-rcnn"] if source.endswith("rcnn.py:build") else []
    untouched = run_cell(*cell, recipes)
    assert untouched.status == Status.PASS, untouched.message

    recipe = {"source": f"{suite.write('nudge.py', NUDGE)}:nudge", "point": "module"}
    nudged = run_cell(*cell, ["nudge", *recipes], own_recipes={"nudge": recipe})
    assert (nudged.status, nudged.stage) == (Status.FAIL, Stage.COMPARE), nudged.message

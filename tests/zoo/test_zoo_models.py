"""The zoo's models must be able to tell a right backend from a wrong one."""

import copy
import urllib.error

import pytest
import torch

from torch_conformance import Unavailable
from torch_conformance.contracts.flattening import input_tensors, tensors_in
from torch_conformance.core.functions import load_function

RCNNS = ["mask_rcnn.py:build", "faster_rcnn.py:build"]
TEXT = ["bert.py:build", "gpt2.py:build"]
FIXED_OUTPUTS = [
    *TEXT,
    "gpt2.py:decode",
    "vit.py:build",
    "resnet18.py:build",
    "mobilenet_v3.py:build",
    "attention_scores.py:build",
    "mask_rcnn.py:backbone",
    "mask_rcnn.py:box_head",
    "mask_rcnn.py:mask_head",
]


@pytest.fixture
def load(repository):
    with torch.no_grad():
        yield lambda source: load_function(f"{repository}/models/{source}")


def call(module, inputs):
    return module(*inputs.args, **inputs.kwargs)


@pytest.mark.parametrize("source", FIXED_OUTPUTS)
def test_every_output_follows_the_input_and_has_a_sane_size(load, source):
    case = load(source)()
    first, second = (tensors_in(call(case.module, inputs)) for inputs in case.inputs)
    for one, other in zip(first, second, strict=True):
        assert 0.05 < one.std() < 5
        assert (one - other).norm() > 0.2 * one.norm()


@pytest.mark.parametrize("source", RCNNS + FIXED_OUTPUTS)
def test_a_model_is_the_same_whatever_the_global_seed(load, source):
    def built(seed):
        torch.manual_seed(seed)
        case = load(source)()
        return case.module.state_dict(), [input_tensors(inputs) for inputs in case.inputs]

    torch.testing.assert_close(built(1), built(2), rtol=0, atol=0)


@pytest.mark.parametrize("source", ["resnet18.py:build", "mobilenet_v3.py:build", *RCNNS])
def test_no_batch_norm_is_the_identity(load, source):
    norms = [part for part in load(source)().module.modules() if hasattr(part, "running_var")]
    assert norms
    for norm in norms:
        assert norm.running_mean.any() and norm.running_var.std() > 0 and norm.bias.any()


@pytest.mark.parametrize("source", TEXT)
def test_a_backend_that_drops_the_padding_mask_would_be_caught(load, source):
    case = load(source)()
    for inputs in case.inputs:
        unmasked = case.module(inputs.kwargs["input_ids"])[0]
        assert (call(case.module, inputs)[0] - unmasked).abs().max() > 0.1


def test_the_decode_step_computes_what_the_whole_sequence_does(load):
    whole, step = load("gpt2.py:build")(), load("gpt2.py:decode")()
    unpadded_row = whole.inputs[0].kwargs["input_ids"][:1].flip(1)
    logits = call(step.module, step.inputs[0])["logits"]
    torch.testing.assert_close(logits[0, 0], whole.module(unpadded_row).logits[0, -1])


@pytest.mark.parametrize("source", RCNNS)
def test_rcnns_detect_several_things_and_then_nothing(load, source):
    case = load(source)()
    found = [call(case.module, inputs)[0] for inputs in case.inputs]
    assert [len(each["scores"]) for each in found] == [6, 4, 0]
    assert all(len(each["labels"].unique()) > 1 for each in found[:2])


def test_every_mask_has_something_in_it(load):
    case = load("mask_rcnn.py:build")()
    for inputs in case.inputs[:2]:
        assert call(case.module, inputs)[0]["masks"].amax((1, 2, 3)).min() > 0.3


def test_rounding_cannot_change_which_things_are_detected(load):
    case = load("mask_rcnn.py:build")()
    expected = [call(case.module, inputs) for inputs in case.inputs]
    torch.manual_seed(0)
    for _ in range(10):
        rounded = copy.deepcopy(case.module)
        for weight in rounded.parameters():
            weight.mul_(1 + 5e-4 * torch.randn_like(weight))
        actual = [call(rounded, inputs) for inputs in case.inputs]
        torch.testing.assert_close(actual, expected, rtol=0.01, atol=0.05)


def test_mask_rcnn_can_be_scripted(load):
    case = load("mask_rcnn.py:build")()
    with pytest.warns(UserWarning, match="Losses, Detections"):
        _, detections = call(torch.jit.script(case.module), case.inputs[0])
    torch.testing.assert_close(detections, call(case.module, case.inputs[0]), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "source",
    ["bert.py:pretrained", "gpt2.py:pretrained", "gpt2.py:pretrained_decode", "vit.py:pretrained"],
)
def test_a_failed_download_is_unavailable(load, monkeypatch, source):
    def offline(*_):
        raise urllib.error.URLError("no route")

    build = load(source)
    monkeypatch.setattr("hub.hf_hub_download", offline)
    with pytest.raises(Unavailable, match=r"could not be downloaded.*no route"):
        build()

"""Seeded weights under which every layer matters to the output.

A library's own initialisation leaves heads and biases at zero and norm layers as the identity, so
a backend could drop any of them and still match.
"""

import copy
import weakref
import zlib
from collections.abc import Iterable
from typing import Any, TypeVar

import torch

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.sources.synthetic import uniform

Model = TypeVar("Model", bound=torch.nn.Module)
#: The layers whose weights `reseed` has drawn.
SEEDED: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()


@torch.no_grad()
def reseed(model: Model) -> Model:
    """Draw each weight from its own name, so that no library's order of drawing matters."""
    for name, weight in _weights(model).items():
        if weight.ndim > 1:
            high = (3 / weight[0].numel()) ** 0.5
            low = -high
        else:
            low, high = (-0.1, 0.1) if "bias" in name.rpartition(".")[2] else (0.7, 1.3)
        weight.copy_(uniform(weight.shape, low, high, zlib.crc32(name.encode())))
    SEEDED.update(model.modules())
    return model.eval()


def _weights(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """The parameters, and those that a frozen batch norm keeps as buffers. No masks or tables."""
    found: dict[str, torch.Tensor] = dict(model.named_parameters(remove_duplicate=False))
    for prefix, norm in _batch_norms(model).items():
        buffers = norm.named_buffers(prefix, recurse=False)
        found |= {name: one for name, one in buffers if name.endswith(("weight", "bias"))}
    return {
        name: weight
        for name, weight in found.items()
        if weight.is_floating_point() and not torch.nn.parameter.is_lazy(weight) and weight.numel()
    }


def _batch_norms(model: torch.nn.Module) -> dict[str, torch.nn.Module]:
    return {
        name: layer
        for name, layer in model.named_modules()
        if getattr(layer, "running_var", None) is not None
    }


@torch.no_grad()
def calibrate(model: Model, inputs: Inputs, centring: float = 0.5) -> Model:
    """Give each batch norm the statistics of `inputs`, which keeps activations near unit size.

    Only the share `centring` of the mean is removed: fully centred, a random network amplifies
    rounding errors with every layer.
    """

    def measure(norm: Any, args: tuple[torch.Tensor, ...]) -> None:
        values = args[0].transpose(0, 1).flatten(1)
        norm.running_mean.copy_(centring * values.mean(1))
        power = (values - norm.running_mean[:, None]).square().mean(1)
        norm.running_var.copy_((power + power.mean()) / 2)

    hooks = [norm.register_forward_pre_hook(measure) for norm in _batch_norms(model).values()]
    if hooks:
        # The model may write to its inputs.
        inputs = copy.deepcopy(inputs)
        model(*inputs.args, **inputs.kwargs)
    for hook in hooks:
        hook.remove()
    return model


@torch.no_grad()
def seed_weights(model: torch.nn.Module, inputs: Inputs) -> None:
    """Both steps, for a model of any depth, with or without norm layers."""
    reseed(model)
    for layer in model.modules():
        if isinstance(layer, torch.nn.modules.conv._ConvNd):
            # Makes up for the half that the ReLU after it drops.
            layer.weight.mul_(2**0.5)
    calibrate(model, inputs, centring=0)


@torch.no_grad()
def affect_outputs(weights: Iterable[torch.Tensor], model: torch.nn.Module, inputs: Inputs) -> bool:
    """Whether the model's outputs change when these weights are NaN."""
    kept = [(weight, weight.clone()) for weight in weights if weight.is_floating_point()]
    if not kept:
        return False
    before = tensors_in(model(*inputs.args, **inputs.kwargs))
    try:
        for weight, _ in kept:
            weight.fill_(torch.nan)
        after = tensors_in(model(*inputs.args, **inputs.kwargs))
    finally:
        for weight, values in kept:
            weight.copy_(values)
    return not all(map(torch.equal, before, after))

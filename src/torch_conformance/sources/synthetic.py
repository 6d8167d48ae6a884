"""Inputs and weights for a model that brings none."""

import zlib
from collections.abc import Sequence
from typing import Any

import torch


def uniform(shape: Sequence[int], low: float, high: float, seed: int) -> torch.Tensor:
    noise = torch.rand(tuple(shape), generator=torch.Generator().manual_seed(seed))
    return low + (high - low) * noise


def pictures(shape: Sequence[int], seed: int, *, normalised: bool = True) -> torch.Tensor:
    """Blocks of colour under some noise: pooling makes any two images of pure noise alike."""
    *leading, height, width = shape
    blocks = uniform((*leading, 6, 6), 0, 0.8, seed)
    rows, columns = (torch.arange(size) * 6 // size for size in (height, width))
    values = blocks[..., rows[:, None], columns] + uniform(shape, 0, 0.2, seed + 1000)
    return 4 * values - 2 if normalised else values


@torch.no_grad()
def seed_weights(module: torch.nn.Module, args: Sequence[Any]) -> None:
    """A library's own initial weights prove little: heads are zero and norms the identity."""
    for name, weight in module.named_parameters():
        if weight.squeeze().ndim > 1:
            # A convolution makes up for the half that its ReLU drops.
            high = ((6 if weight.ndim > 2 else 3) / weight.squeeze()[0].numel()) ** 0.5
            low = -high
        else:
            low, high = (-0.1, 0.1) if name.endswith("bias") else (0.5, 1.0)
        weight.copy_(uniform(weight.shape, low, high, zlib.crc32(name.encode())))

    def rescale(norm: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        # Without this, activations die out or blow up with depth. Centring them as well would
        # make a random network amplify rounding errors.
        power = inputs[0].transpose(0, 1).flatten(1).square().mean(1)
        norm.running_var.copy_((power + power.mean()) / 2)

    norms = [part for part in module.modules() if getattr(part, "running_var", None) is not None]
    hooks = [norm.register_forward_pre_hook(rescale) for norm in norms]
    module.eval()(*args)
    for hook in hooks:
        hook.remove()

"""What it takes to evaluate a quantized graph in floats, whatever its format."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

import torch

from torch_conformance.contracts.backend import Runner
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.core.record import Blocker

#: The module path that stands for the model's inputs.
INPUT = "(input)"
NO_LAST_OPS = "recipe float-outputs: no op follows the last layers with weights"
#: How near to a tie a value must be, in steps, for a right kernel to round it either way.
NEAR_TIE = 0.02
#: Where weights are quantized in blocks, so many share a scale.
BLOCK = 32


class Simulation(Protocol):
    """A graph, quantized or not, in which single roundings can be moved or switched."""

    #: What evaluates it, for the reader of a result.
    description: str
    #: Where each quantized activation is computed, in the graph's order.
    activations: list[Blocker]
    #: The scale of each, where that is one fixed number.
    scales: list[float | None]
    #: For each, how many of its steps a right kernel may be from the value that it rounds.
    leeway: list[float]
    #: And the layers that make and read it, which must all be float for it to stay a float.
    layers_around: list[list[str]]
    #: The layer of each weight that is still a float.
    float_weights: list[Blocker]
    #: How many numbers those have together.
    float_elements: int
    #: How many tensors, weights included, are integers.
    quantized_tensors: int
    #: The scale of each flat output that comes straight from an integer tensor.
    output_scales: list[float | None]

    def runner(
        self,
        *,
        offsets: Sequence[float] | None = None,
        only: Collection[int] | None = None,
        rounded: Collection[int] = (),
    ) -> Runner:
        """A run from the model's first state.

        `offsets` has, for each activation, a share of a step to add before it is rounded.
        With `only`, the other activations stay floats. The `rounded` weights are made integers.
        """

    def with_activations_as_outputs(self, folder: Path) -> Artifact:
        """The same graph, which returns its `activations` and then its own outputs."""

    def forced_runner(self) -> Runner:
        """Runs that graph, but its layers read the activations that follow the model's inputs."""


def leeway_of(scale: float | None, averaged_scale: float | None) -> float:
    """A kernel may round an average at the scale of its input first, where that is coarser."""
    if scale and averaged_scale and averaged_scale > scale:
        return averaged_scale / scale / 4
    return NEAR_TIE


def weight_scales(weight: torch.Tensor, axis: int) -> torch.Tensor:
    """Symmetric 8-bit scales, one for each output channel, in a shape that broadcasts."""
    others = [dim for dim in range(weight.ndim) if dim != axis % weight.ndim]
    peaks = weight.detach().abs().amax(others, keepdim=True)
    return torch.where(peaks > 0, peaks / 127, 1.0)


def round_weight(weight: torch.Tensor, axis: int, bits: int) -> torch.Tensor:
    """Fewer than 8 bits have a scale for each block of a channel's weights."""
    if bits == 8:
        scales = weight_scales(weight, axis)
        return (weight / scales).round() * scales
    rows = weight.movedim(axis, 0)
    flat = rows.flatten(1)
    blocks = torch.nn.functional.pad(flat, (0, -flat.shape[1] % BLOCK)).reshape(-1, BLOCK)
    scales = weight_scales(blocks, 0) * 127 / 2 ** (bits - 1)
    rounded: torch.Tensor = (blocks / scales).round() * scales
    rounded = rounded.reshape(len(flat), -1)[:, : flat.shape[1]]
    return rounded.reshape(rows.shape).movedim(0, axis).contiguous()

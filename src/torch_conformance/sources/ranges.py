"""The sizes and values that a library's model takes."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch.export import Dim

from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.core.sizes import Range

BATCH = Dim("batch", min=1)
#: Both ends of a range are run, so a longer limit is left open instead of being declared untried.
LONGEST_TRIED = 4096
#: Of an image of free size. Most networks shrink it 32 times, and need two pixels of what is left.
SHORTEST_SIDE = 64


def image_dimensions(rank: int, side: Range = (SHORTEST_SIDE, None)) -> dict[int, Any]:
    names = {rank - 2: "height", rank - 1: "width"}
    return {axis: Dim(name, min=side[0], max=side[1]) for axis, name in names.items()}


def float_values(inputs: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    """Bounds that hold all that a processor makes, judged by an example, with room to spare."""
    bounds: dict[str, tuple[float, float]] = {}
    for name, value in inputs.items():
        if floats := [one for one in tensors_in(value) if one.is_floating_point()]:
            # A click in a quiet recording stands far out once the waveform is normalised.
            least = 100 if name == "input_values" else 8
            bound = max(least, math.ceil(4 * max(float(one.abs().max()) for one in floats)))
            bounds[name] = (-bound, bound)
    return bounds


def token_dimension(name: str, limit: int | None) -> Any:
    return Dim(name, min=1, max=limit)


def longest_sequence(module: torch.nn.Module, *, decoder: bool = False) -> int | None:
    """How many tokens have a position. None where the model has no limit, or a very high one."""
    model: Any = next((part for part in module.modules() if hasattr(part, "config")), None)
    if model is None:
        return None
    config = model.config.get_text_config(decoder=True) if decoder else text_config(model.config)
    limit = getattr(config, "max_target_positions", None) if decoder else None
    limit = limit or getattr(config, "max_position_embeddings", None)
    if not limit or not 0 < limit <= LONGEST_TRIED:
        return None
    for name, table in model.named_modules():
        # RoBERTa and its like count positions from after the padding's.
        if name.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
            return int(limit - table.padding_idx - 1)
    return int(limit)


def text_config(config: Any) -> Any:
    return getattr(config, "text_config", None) or getattr(config, "decoder", None) or config


def shortest_waveform(config: Any) -> int:
    """The samples that give one frame, in a model that starts with convolutions on the waveform."""
    samples = 1
    layers = zip(
        getattr(config, "conv_kernel", ()), getattr(config, "conv_stride", ()), strict=True
    )
    for kernel, stride in reversed(list(layers)):
        samples = (samples - 1) * stride + kernel
    return samples

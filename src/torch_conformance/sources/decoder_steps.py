"""Modules that make one step of a transformers decoder: a cache goes in, and comes out updated.

Inputs and outputs are named as in the files that Optimum writes.
"""

import inspect
from typing import Any

import torch
from transformers import DynamicCache, EncoderDecoderCache

from torch_conformance.contracts.flattening import map_tensors

PAST, PRESENT = "past_key_values", "present"


def _call_with_cache(model: Any, cache: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    # transformers has renamed this parameter.
    keyword = "cache" if "cache" in inspect.signature(model.forward).parameters else PAST
    outputs = model(**{**inputs, keyword: cache, "use_cache": True, "return_dict": True})
    name = "logits" if "logits" in outputs else "last_hidden_state"
    return {name: outputs[name]}


class DecoderStep(torch.nn.Module):
    """A transformers model with a cache that grows. An empty cache makes the step a prefill."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, past_key_values: Any, **inputs: Any) -> dict[str, Any]:
        cache = past_key_values
        if self.model.config.is_encoder_decoder:
            # To keep cross-attention's part too, the first step would need a graph of its own.
            cache = EncoderDecoderCache(past_key_values, DynamicCache())
        return {**_call_with_cache(self.model, cache, inputs), PRESENT: past_key_values}


class StaticStep(torch.nn.Module):
    """What transformers' static-cache wrappers compute, without the cache in their buffers."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, cache_position: torch.Tensor, past_key_values: Any, **inputs: Any
    ) -> dict[str, Any]:
        cache = map_tensors(torch.clone, past_key_values)
        for layer in cache.layers:
            layer.cumulative_length = cache_position[0].clone()
        outputs = _call_with_cache(self.model, cache, inputs)
        for layer in cache.layers:
            # `cache_position` says it, so it is no part of the state.
            layer.cumulative_length = 0
        return {**outputs, PRESENT: cache}


class ReturningCache(torch.nn.Module):
    """For a module that updates the cache that it is given, and does not return it."""

    def __init__(self, model: torch.nn.Module, parameter: str) -> None:
        super().__init__()
        self.model = model
        self.parameter = parameter

    def forward(self, **inputs: Any) -> dict[str, Any]:
        return {"output": self.model(**inputs), PRESENT: inputs[self.parameter]}

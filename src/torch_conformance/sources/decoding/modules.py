"""Modules that make one step of a transformers decoder: a cache goes in, and comes out updated.

Inputs and outputs are named as in the files that Optimum writes.
"""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers import DynamicCache, EncoderDecoderCache

from torch_conformance.contracts.flattening import map_tensors
from torch_conformance.sources.decoding.caches import cache_of

PAST, PRESENT, CROSS = "past_key_values", "present", "cross_attention"


def call_with_cache(model: Any, cache: Any, inputs: dict[str, Any]) -> Any:
    # transformers has renamed this parameter.
    keyword = "cache" if "cache" in inspect.signature(model.forward).parameters else PAST
    return model(**{**inputs, keyword: cache, "use_cache": True, "return_dict": True})


def main_output(outputs: Any) -> dict[str, torch.Tensor]:
    name = "logits" if "logits" in outputs else "last_hidden_state"
    return {name: outputs[name]}


def split_heads(projected: torch.Tensor, head_size: int) -> torch.Tensor:
    return torch.unflatten(projected, 2, (-1, head_size)).transpose(1, 2)


class Encoder(torch.nn.Module):
    """An encoder, and the layers of its decoder that make cross-attention's keys and values."""

    def __init__(self, encoder: Any, pairs: Sequence[Any], head_size: int, width: int) -> None:
        super().__init__()
        self.encoder, self.head_size, self.width = encoder, head_size, width
        self.projections = torch.nn.ModuleList(
            torch.nn.ModuleDict({"key": key, "value": value}) for key, value in pairs
        )

    def forward(self, **inputs: Any) -> dict[str, Any]:
        states = self.encoder(**inputs)[0]
        cross = [
            {
                name: split_heads(layer(states), self.head_size)
                for name, layer in pair.named_children()
            }
            for pair in self.projections
        ]
        return {"last_hidden_state": states, CROSS: cross}


class DecoderStep(torch.nn.Module):
    """A transformers model with a cache that grows. An empty cache makes the step a prefill."""

    def __init__(self, model: Any, encoder_width: int = 0, window: int | None = None) -> None:
        super().__init__()
        self.model, self.encoder_width, self.window = model, encoder_width, window

    def forward(self, past_key_values: Any, **inputs: Any) -> dict[str, Any]:
        if self.model.config.is_encoder_decoder:
            outputs = self._after_encoder(past_key_values, inputs)
        elif "attention_mask" in inputs:
            outputs = self._with_padding(past_key_values, inputs)
        else:
            outputs = main_output(call_with_cache(self.model, past_key_values, inputs))
        return {**outputs, PRESENT: past_key_values}

    def _after_encoder(self, cache: Any, inputs: dict[str, Any]) -> dict[str, Any]:
        cross = inputs.pop(CROSS, ())
        if cross:
            # With the keys and values at hand, the model reads only its shape.
            rows, _, length, _ = cross[0]["key"].shape
            states = cross[0]["key"].new_zeros(()).expand(rows, length, self.encoder_width)
            inputs["encoder_outputs"] = (states,)
        both = EncoderDecoderCache(cache, cache_of(cross) if cross else DynamicCache())
        return main_output(call_with_cache(self.model, both, inputs))

    def _with_padding(self, cache: Any, inputs: dict[str, Any]) -> dict[str, Any]:
        """Backends differ on padding that has no token to attend to. Here it gives zeros."""
        seen = inputs["attention_mask"].cumsum(1)
        if self.window:
            seen = seen - torch.nn.functional.pad(seen, (self.window, 0))[:, : -self.window]
        defined = (seen > 0)[:, cache.get_seq_length() :, None]

        def update(keys: Any, values: Any, *args: Any, **kwargs: Any) -> Any:
            # This refuses a mask that does not cover the cached and the new tokens.
            kept = defined.reshape(keys.shape[0], 1, keys.shape[2], 1)
            return cache.update(keys.where(kept, 0), values.where(kept, 0), *args, **kwargs)

        zeroing = copy.copy(cache)
        zeroing.update = update
        outputs = main_output(call_with_cache(self.model, zeroing, inputs))
        return {name: output.where(defined, 0) for name, output in outputs.items()}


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
        outputs = main_output(call_with_cache(self.model, cache, inputs))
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

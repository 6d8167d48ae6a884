"""transformers' key-value caches as containers of tensors, which any exporter can take and give."""

import copy
from typing import Any

import torch
from torch.utils import _pytree as pytree
from transformers import DynamicCache, EncoderDecoderCache, StaticCache

#: What the usual attributes of a cache's layer are called in a file's inputs and outputs.
_NAMES = {"keys": "key", "values": "value", "cumulative_length": "length"}


def register_caches() -> None:
    """From here on, a cache flattens to `[{"key": ..., "value": ...}, ...]`, a dict for a layer."""
    for kind, flatten, unflatten in (
        (DynamicCache, _layers_of, _with_layers),
        (StaticCache, _layers_of, _with_layers),
        (EncoderDecoderCache, _halves_of, lambda halves, _: EncoderDecoderCache(*halves)),
    ):
        # The model's file may have asked transformers to register its own way.
        if kind not in pytree.SUPPORTED_NODES:
            pytree.register_pytree_node(kind, flatten, unflatten)


def _halves_of(cache: Any) -> tuple[list[Any], None]:
    return [cache.self_attention_cache, cache.cross_attention_cache], None


def _layers_of(cache: Any) -> tuple[list[Any], Any]:
    layers = [
        {
            _NAMES.get(name, name): value
            # Sorted: the order of the attributes depends on how the layer was filled.
            for name, value in sorted(vars(layer).items())
            if not name.startswith("_") and _holds_tensors(value)
        }
        for layer in cache.layers
    ]
    return layers, cache


def _holds_tensors(value: Any) -> bool:
    return any(isinstance(leaf, torch.Tensor) for leaf in pytree.tree_leaves(value))


def _with_layers(layers: Any, original: Any) -> Any:
    attributes = {name: attribute for attribute, name in _NAMES.items()}
    cache = copy.copy(original)
    cache.layers = [copy.copy(layer) for layer in original.layers]
    for layer, tensors in zip(cache.layers, layers, strict=True):
        vars(layer).update({attributes.get(name, name): value for name, value in tensors.items()})
        if isinstance(keys := tensors.get("key"), torch.Tensor):
            layer.device, layer.dtype = keys.device, keys.dtype
    return cache

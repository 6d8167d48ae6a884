"""transformers' key-value caches as containers of tensors, which any exporter can take and give."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree
from transformers import DynamicCache, EncoderDecoderCache, StaticCache
from transformers.cache_utils import (
    DynamicLayer,
    DynamicSlidingWindowLayer,
    StaticLayer,
    StaticSlidingWindowLayer,
)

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


def cache_of(layers: Sequence[Mapping[str, torch.Tensor]]) -> Any:
    """A cache that holds these very tensors. `update` would copy them."""
    empty = DynamicCache()
    empty.layers = [DynamicLayer() for _ in layers]
    for layer in empty.layers:
        layer.is_initialized = True
    return _with_layers(layers, empty)


def with_state_in_tensors(cache: Any) -> Any:
    """A copy of `cache` whose sliding windows do not count their tokens in a Python int."""
    changed = copy.deepcopy(cache)
    for layer in changed.layers:
        if type(layer) is StaticSlidingWindowLayer:
            layer.cumulative_length = torch.tensor(layer.get_seq_length())
            layer.__class__ = StaticWindow
        elif (
            type(layer) is DynamicSlidingWindowLayer
            and layer.get_seq_length() < layer.sliding_window
        ):
            # It then keeps every token, and the model's mask hides those outside the window.
            layer.__class__ = DynamicLayer
    return changed


class StaticWindow(StaticLayer):  # type: ignore[misc]
    """transformers' static sliding window, with no branch on how full it is."""

    is_sliding = True
    cumulative_length: torch.Tensor

    def update(self, keys: Any, values: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        window, new, seen = self.max_cache_len, keys.shape[2], self.cumulative_length
        # A full window drops its oldest token. The new ones follow those that are kept.
        kept = seen.clamp(max=window - 1)
        places = torch.arange(window - 1 + new, device=keys.device)
        among_new = (places - kept).clamp(max=new - 1) + window
        taken = torch.where(places < kept, places + (seen >= window).long(), among_new)
        keys = torch.cat([self.keys, keys], 2).index_select(2, taken)
        values = torch.cat([self.values, values], 2).index_select(2, taken)
        last = places[:window] + (kept + new - window).clamp(min=0)
        self.keys: Any = keys.index_select(2, last)
        self.values: Any = values.index_select(2, last)
        self.cumulative_length = seen + new
        return keys, values

    def get_mask_sizes(self, query_length: int) -> tuple[int, torch.Tensor]:
        kept = self.max_cache_len - 1
        return kept + query_length, (self.cumulative_length - kept).clamp(min=0)

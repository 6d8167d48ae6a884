"""Casting a model to a narrow float type, so that its float32 self can still be had."""

import copy
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

#: For each weight and buffer that was cast, what it held before.
_before = WeakIdKeyDictionary()


def _tensors(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    named = (module.named_parameters, module.named_buffers)
    return {name: tensor for of in named for name, tensor in of(remove_duplicate=False)}


def cast(module: torch.nn.Module, device: str, dtype: torch.dtype | None) -> torch.nn.Module:
    """In place, as `Module.to` does."""
    module.to(device)
    if dtype is not None:
        tensors = _tensors(module).items()
        before = {name: x.data for name, x in tensors if not torch.nn.parameter.is_lazy(x)}
        after = _tensors(module.to(dtype))
        _before.update({after[name]: data for name, data in before.items()})
    return module


def uncast(module: torch.nn.Module) -> torch.nn.Module:
    """A function that keeps its model in a global returns the one that has been cast."""
    originals: dict[int, Any] = {}
    for tensor in _tensors(module).values():
        if (data := _before.get(tensor)) is not None:
            is_weight = isinstance(tensor, torch.nn.Parameter)
            originals[id(tensor)] = torch.nn.Parameter(data, False) if is_weight else data.clone()
    return copy.deepcopy(module, originals) if originals else module

"""Float16 and bfloat16 products in eager PyTorch, computed in float32.

Its own kernels sum in float32 and round once, but most processors run them many times slower.
"""

import contextlib
from typing import Any

import torch
from torch.utils import _pytree as pytree

from torch_conformance.tensors.reference.observation import REDUCED, Handler, intercepting

#: A model with no weight of so many values is fast enough as it is.
LARGE = 1 << 16
_aten = torch.ops.aten
_PRODUCTS = (_aten.mm.default, _aten.addmm.default, _aten.bmm.default, _aten.convolution.default)


def fast_half_products(module: torch.nn.Module) -> contextlib.AbstractContextManager[Any]:
    slow = any(x.dtype in REDUCED and x.is_cpu and x.numel() >= LARGE for x in module.parameters())
    return intercepting(_through_float32) if slow else contextlib.nullcontext()


def _through_float32(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    dtypes = {x.dtype for x in args if isinstance(x, torch.Tensor)} if op in _PRODUCTS else ()
    if len(dtypes) != 1 or args[0].dtype not in REDUCED:
        return op(*args, **kwargs)
    wide = (x.float() if isinstance(x, torch.Tensor) else x for x in args)
    return op(*wide, **kwargs).to(args[0].dtype)


def rounded_to(dtype: torch.dtype, values: Any) -> Any:
    """The float32 tensors among `values`, with the digits of `dtype` but their own range."""

    def rounded(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.dtype != torch.float32:
            return tensor
        narrow = tensor.to(dtype).float()
        return narrow if narrow.sum().isfinite() else narrow.where(narrow.isfinite(), tensor)

    return pytree.tree_map_only(torch.Tensor, rounded, values)


def rounding_products(dtype: torch.dtype) -> Handler:
    """For a float32 model: each product rounds as it does in mixed precision."""

    def handler(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if op not in _PRODUCTS:
            return op(*args, **kwargs)
        return rounded_to(dtype, op(*rounded_to(dtype, args), **kwargs))

    return handler

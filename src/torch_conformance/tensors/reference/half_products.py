"""Large float16 and bfloat16 products in eager PyTorch, at the speed of float32.

Its kernels sum in float32 and round once, but most processors run them many times slower.
"""

import contextlib
from typing import Any

import torch

from torch_conformance.tensors.reference.observation import REDUCED, intercepting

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

"""Forms that keep an op as it is, and change only what a converter sees around it."""

from typing import Any

import torch
from torch import Tensor

from torch_conformance.core.torch_private import OpOverload, pytree
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.forms.tools import PLACES, Op, as_tensor, call, name_of, named


def kept_apart(op: Op, *args: Any) -> Any:
    """No optimizer's pattern has a maximum of a value and itself in it."""

    def shielded(x: Tensor) -> Tensor:
        return x if x.is_complex() or x.dtype == torch.bool else torch.maximum(x, x)

    if not isinstance(op, OpOverload) or op._schema.is_mutable:
        return NotImplemented
    data = {name: x for name, x in named(op, args).items() if name not in PLACES and tensors_of(x)}
    results = call(op, args, **pytree.tree_map_only(Tensor, shielded, data))
    return pytree.tree_map_only(Tensor, shielded, results)


def without_scalars(op: Op, *args: Any) -> Any:
    """PyTorch treats a scalar as a vector of one element. A converter or an optimizer may not."""
    operands = tensors_of(args)
    if not isinstance(op, OpOverload) or op.namespace != "aten" or op._schema.is_mutable:
        return NotImplemented
    wanted = call(op, args)
    is_arithmetic = name_of(op) in ("add", "sub", "mul", "div") and op._overloadname == "Tensor"
    if is_arithmetic and isinstance(args[1], int | float):
        number = as_tensor(args[1], wanted).reshape(1)
        return call(op, args, other=number).reshape(wanted.shape)
    if not operands or any(x.dim() for x in operands):
        return NotImplemented
    results = call(op, pytree.tree_map_only(Tensor, lambda x: x.reshape(1), args))
    return pytree.tree_map(lambda x, like: x.reshape(like.shape), results, wanted)

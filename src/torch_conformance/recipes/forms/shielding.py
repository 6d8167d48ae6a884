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
    if name_of(op) in ("add", "sub", "mul", "div") and op._overloadname in ("Tensor", "Scalar"):
        given = zip(("self", "other"), args, strict=False)
        numbers = {name: x for name, x in given if isinstance(x, int | float)}
        if vectors := {name: as_tensor(x, wanted).reshape(1) for name, x in numbers.items()}:
            return call(op.overloadpacket.Tensor, args, **vectors).reshape(wanted.shape)
    if not operands or any(x.dim() for x in operands):
        return NotImplemented
    results = call(op, pytree.tree_map_only(Tensor, lambda x: x.reshape(1), args))
    return pytree.tree_map(lambda x, like: x.reshape(like.shape), results, wanted)


def vectors_as_matrices(op: Op, left: Tensor, right: Tensor) -> Any:
    if min(left.dim(), right.dim()) > 1:
        return NotImplemented
    rows = left if left.dim() > 1 else left.unsqueeze(0)
    product = rows @ (right if right.dim() > 1 else right.unsqueeze(1))
    product = product if left.dim() > 1 else product.squeeze(-2)
    return product if right.dim() > 1 else product.squeeze(-1)

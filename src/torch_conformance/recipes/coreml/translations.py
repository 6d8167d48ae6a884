"""Translations that coremltools lacks or gets wrong. Each recipe registers its own."""

import copy
import functools
from typing import Any

import numpy as np
import torch
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil import register_torch_op
from coremltools.converters.mil.frontend.torch import ops
from coremltools.converters.mil.frontend.torch.torch_op_registry import _TORCH_OPS_REGISTRY
from coremltools.converters.mil.frontend.torch.utils import NUM_TO_NUMPY_DTYPE
from coremltools.converters.mil.mil import Var, types
from coremltools.converters.mil.mil.ops.defs._utils import promote_input_dtypes

from torch_conformance.contracts.component import Options


def _argument(context: Any, node: Any, position: int, keyword: str) -> Any:
    """A trace passes every argument by position; an export passes some by keyword."""
    positional = ops._get_inputs(context, node)
    given = positional[position] if position < len(positional) else None
    return ops._get_kwinputs(context, node, keyword, default=[given])[0]


def translate_new_ones(options: Options) -> None:
    @register_torch_op(override=True)  # type: ignore[untyped-decorator]
    def new_ones(context: Any, node: Any) -> None:
        like, size = ops._get_inputs(context, node)[:2]
        dtype = _argument(context, node, 2, "dtype")
        kind = NUM_TO_NUMPY_DTYPE[dtype.val] if dtype else types.nptype_from_builtin(like.dtype)
        one = np.dtype(kind).type(1)
        if isinstance(size, list):
            size = mb.concat(values=size, axis=0)
        if size.shape == (0,):
            context.add(mb.const(val=one, name=node.name))
        else:
            context.add(mb.fill(shape=size, value=one, name=node.name))


def translate_mask_operators(options: Options) -> None:
    for name in ("and", "or", "xor"):
        translate = functools.partial(_on_masks, getattr(mb, f"logical_{name}"))
        # A trace, an export and a decomposed export each have their own name for an operator.
        # `register_torch_op` would take the second for an in-place op and refuse it.
        for kind in (name, f"__{name}__", f"bitwise_{name}"):
            _TORCH_OPS_REGISTRY.set_func_by_name(translate, kind)


def _on_masks(logical: Any, context: Any, node: Any) -> None:
    x, y = ops._get_inputs(context, node, expected=2)
    if not (types.is_bool(x.dtype) and types.is_bool(y.dtype)):
        raise NotImplementedError("Core ML has no bitwise ops on integers")
    context.add(logical(x=x, y=y, name=node.name))


def translate_alpha(options: Options) -> None:
    @register_torch_op(torch_alias=["sub", "rsub"], override=True)  # type: ignore[untyped-decorator]
    def add(context: Any, node: Any) -> None:
        alpha = _argument(context, node, 2, "alpha")
        plain = copy.copy(node)
        plain.inputs, plain.kwinputs = list(node.inputs[:2]), None
        if alpha is not None and alpha.val != 1:
            position = 0 if node.kind == "rsub" else 1
            term, alpha = promote_input_dtypes([ops._get_inputs(context, node)[position], alpha])
            plain.inputs[position] = f"{node.name}_times_alpha"
            context.add(mb.mul(x=term, y=alpha), torch_name=plain.inputs[position])
        (ops.sub if "sub" in node.kind else ops.add)(context, plain)


def translate_integer_clamp(options: Options) -> None:
    @register_torch_op(torch_alias=["clip"], override=True)  # type: ignore[untyped-decorator]
    def clamp(context: Any, node: Any) -> None:
        x = ops._get_inputs(context, node)[0]
        bounds = [_argument(context, node, 1, "min"), _argument(context, node, 2, "max")]
        if not all(types.is_int(each.dtype) for each in (x, *bounds) if each is not None):
            ops.clamp(context, node)
            return
        for limit, bound in zip((mb.maximum, mb.minimum), bounds, strict=True):
            x = x if bound is None else limit(x=x, y=bound)
        context.add(x, torch_name=node.name)


def keep_integers(options: Options) -> None:
    """Such an op passes alone, and a later one that needs integers is refused."""
    for kind, own in list(_TORCH_OPS_REGISTRY.name_to_func_mapping.items()):
        _TORCH_OPS_REGISTRY.set_func_by_name(functools.partial(_as_declared, own), kind)


def _as_declared(own: Any, context: Any, node: Any) -> None:
    own(context, node)
    declared = getattr((node.meta or {}).get("val"), "dtype", None)
    if declared in (torch.int32, torch.int64) and node.name in context:
        result = context[node.name]
        if isinstance(result, Var) and types.is_float(result.dtype):
            context.add(mb.cast(x=result, dtype="int32"), torch_name=node.name, override=True)


def translate_narrow(options: Options) -> None:
    @register_torch_op(override=True)  # type: ignore[untyped-decorator]
    def narrow(context: Any, node: Any) -> None:
        x, dim, start, length = ops._get_inputs(context, node, expected=4)
        begin, size = [0] * x.rank, [-1] * x.rank
        # A negative start counts from the end in both.
        begin[dim.val], size[dim.val] = start, length
        vectors = {"begin": mb.concat(values=begin, axis=0), "size": mb.concat(values=size, axis=0)}
        context.add(mb.slice_by_size(x=x, **vectors, name=node.name))


def translate_reciprocal(options: Options) -> None:
    @register_torch_op(override=True)  # type: ignore[untyped-decorator]
    def reciprocal(context: Any, node: Any) -> None:
        (x,) = ops._get_inputs(context, node, expected=1)
        x = x if types.is_float(x.dtype) else mb.cast(x=x, dtype="fp32")
        context.add(mb.real_div(x=types.nptype_from_builtin(x.dtype)(1), y=x, name=node.name))


def translate_recurrent_layers(options: Options) -> None:
    """coremltools has these, but only for a trace, in which each result has a name of its own."""
    for kind in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        _TORCH_OPS_REGISTRY.set_func_by_name(functools.partial(_as_traced, kind), f"{kind}.input")


def _as_traced(kind: str, context: Any, node: Any) -> None:
    traced = copy.copy(node)
    traced.kind = kind
    traced.outputs = [f"{node.name}_result_{at}" for at in range(len(node.meta["val"]))]
    _TORCH_OPS_REGISTRY.get_func(kind)(context, traced)
    context.add([context[name] for name in traced.outputs], torch_name=node.name, override=True)

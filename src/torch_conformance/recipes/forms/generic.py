"""Forms that apply to any op, whose name the recipe gives."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torch_conformance.core.torch_private import DispatchMode, OpOverload, pytree
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.forms.tools import (
    PLACES,
    Op,
    as_tensor,
    aten,
    call,
    is_integer,
    name_of,
    named,
)
from torch_conformance.recipes.internals import decomposition_of, is_composite

#: The overloads that take tensors where another takes numbers.
_TENSOR_OVERLOADS = ("Tensor", "Tensor_mode", "Tensor_Tensor", "self")
#: Their `dtype` is only that of the result. Other ops first cast their operand to it.
_CASTS = ("_to_copy", "to")


def decompose(op: Op, *args: Any) -> Any:
    if not isinstance(op, OpOverload):
        return NotImplemented
    if is_composite(op):
        return call(op, args)
    if (parts := decomposition_of(op)) is None:
        return NotImplemented
    schema = list(zip(op._schema.arguments, args, strict=True))
    # A default stays out: a decomposition may lack that parameter.
    keywords = {one.name: x for one, x in schema if one.kwarg_only and x != one.default_value}
    with _WithoutPrims(op) as mode:
        results = parts(*(x for one, x in schema if not one.kwarg_only), **keywords)
    return NotImplemented if mode.circular else results


class _WithoutPrims(DispatchMode):
    """Many decompositions end in `prims` ops, which few backends know. Each has an ATen form."""

    def __init__(self, decomposed: Op) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._decomposed = decomposed
        self.circular = False

    def __torch_dispatch__(self, func: Op, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace != "prims":
            return func(*args, **(kwargs or {}))
        self.circular |= name_of(func) == name_of(self._decomposed)
        if func is torch.ops.prims.convert_element_type.default:
            return aten._to_copy(args[0], dtype=args[1])
        # This runs below autograd, where composite ops are no longer opened up.
        with _Opened():  # type: ignore[no-untyped-call]
            return func.impl_aten(*args, **(kwargs or {}))


class _Opened(DispatchMode):
    def __torch_dispatch__(self, func: Op, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not is_composite(func):
            return func(*args, **(kwargs or {}))
        with self:
            return func.decompose(*args, **(kwargs or {}))


def _data(op: Op, args: tuple[Any, ...]) -> dict[str, Any]:
    return {name: x for name, x in named(op, args).items() if name not in PLACES and tensors_of(x)}


def _in_other_type(
    op: Op, args: tuple[Any, ...], dtype: torch.dtype, wanted: Callable[[Tensor], bool]
) -> Any:
    data = _data(op, args) if isinstance(op, OpOverload) else {}
    if not any(x.dtype != dtype and wanted(x) for x in tensors_of(data)):
        return NotImplemented
    if op is aten.view.dtype:
        return NotImplemented
    changed: dict[str, Any] = {}
    asked = named(op, args).get("dtype")
    if asked is not None and name_of(op) not in _CASTS:
        if asked.is_complex or (asked.is_floating_point and not dtype.is_floating_point):
            return NotImplemented
        data = pytree.tree_map_only(Tensor, lambda x: x.to(asked), data)
        changed["dtype"] = None
    changed |= pytree.tree_map_only(Tensor, lambda x: x.to(dtype) if wanted(x) else x, data)

    def restored(result: Any, original: Any) -> Any:
        if not isinstance(original, Tensor):
            return result
        # A small integer wraps around, which a cast from a float does not do.
        wraps = original.dtype in (torch.uint8, torch.int8, torch.int16)
        return (result.int() if wraps else result).to(original.dtype)

    return pytree.tree_map(restored, call(op, args, **changed), call(op, args))


def in_float32(op: Op, *args: Any) -> Any:
    if isinstance(op, OpOverload) and ("bitwise" in name_of(op) or name_of(op).startswith("__")):
        return NotImplemented
    return _in_other_type(op, args, torch.float32, lambda x: not x.is_complex())


def in_int32(op: Op, *args: Any) -> Any:
    # The bits of `~True` are not those of False, and a shift depends on the width.
    if isinstance(op, OpOverload) and any(x in name_of(op) for x in ("_not", "invert", "shift")):
        return NotImplemented
    return _in_other_type(op, args, torch.int32, is_integer)


def plain_operands(op: Op, *args: Any) -> Any:
    # `rounding_mode=None` selects an overload that backends implement only for the other modes.
    if name_of(op) == "div" and args[2:] == (None,):
        return torch.div(*args[:2])
    return _with_tensor_operands(op, args, broadcast=False)


def full_operands(op: Op, *args: Any) -> Any:
    return _with_tensor_operands(op, args, broadcast=True)


def _with_tensor_operands(op: Op, args: tuple[Any, ...], *, broadcast: bool) -> Any:
    if not isinstance(op, OpOverload):
        return NotImplemented
    if name_of(op) in ("cat", "stack", "sum", "prod", "cumsum", "cumprod", "mean"):
        dtype = call(op, args).dtype
        if broadcast or all(x.dtype == dtype for x in tensors_of(args)):
            return NotImplemented
        return call(op, pytree.tree_map_only(Tensor, lambda x: x.to(dtype), args))
    if torch.Tag.pointwise not in op.tags or not tensors_of(args):
        return NotImplemented
    result, values = call(op, args), named(op, args)
    overloads = [getattr(op.overloadpacket, n) for n in _TENSOR_OVERLOADS if n in op.overloadpacket]
    target = next((one for one in overloads if _argument_names(one) == list(values)), op)
    slots = [one.name for one in target._schema.arguments if "Tensor" in str(one.type)]
    operands = {name: values[name] for name in slots if values[name] is not None}
    data = [x for name, x in operands.items() if name not in PLACES]
    if not isinstance(result, Tensor) or any(isinstance(x, list) for x in data):
        return NotImplemented
    # A comparison works in the type of its operands, and any other op in that of its result.
    dtype = torch.result_type(data[0], data[-1]) if result.dtype == torch.bool else result.dtype
    changes = {
        name: x if name in PLACES else as_tensor(x, result, dtype) for name, x in operands.items()
    }
    if values.get("alpha", 1) != 1 and name_of(op) in ("add", "sub", "rsub"):
        scaled = "self" if name_of(op) == "rsub" else "other"
        changes |= {scaled: changes[scaled] * as_tensor(values["alpha"], result), "alpha": 1}
    if broadcast:
        changes |= {
            n: changes[n].expand(result.shape) for n in operands if changes[n].shape != result.shape
        }
    if all(x is values[name] for name, x in changes.items()):
        return NotImplemented
    return call(target, args, **changes)


def _argument_names(op: Op) -> list[str]:
    return [one.name for one in op._schema.arguments]


def positive_dimensions(op: Op, *args: Any) -> Any:
    values = named(op, args) if isinstance(op, OpOverload) else {}
    dims = {
        name: x
        for name, x in values.items()
        if name in ("dim", "dims", "dim0", "dim1", "dim2") and x is not None
    }
    if not any(dim < 0 for dim in pytree.tree_leaves(dims)):
        return NotImplemented
    name, ranks = name_of(op), [x.dim() for x in tensors_of(args)]
    # Another library's op may mean anything by its `dim`, and weight norm means "all" by -1.
    if op.namespace != "aten" or not ranks or "weight_norm" in name or "except_dim" in name:
        return NotImplemented
    if name in ("unsqueeze", "unsqueeze_copy", "stack", "diag_embed"):
        rank = call(op, args).dim()
    elif name in ("cosine_similarity", "linalg_vecdot", "cat"):
        # Their operands may differ in rank, and they count in the highest.
        rank = max(ranks)
    elif len(set(ranks)) == 1 or "index" in name or "scatter" in name:
        rank = max(ranks[0], 1)
    else:
        return NotImplemented
    return call(op, args, **pytree.tree_map(lambda dim: dim % rank, dims))


def both_branches(op: Op, predicate: Any, if_true: Any, if_false: Any, operands: Any) -> Any:
    if not isinstance(predicate, Tensor):
        return NotImplemented
    pairs = list(zip(if_true(*operands), if_false(*operands), strict=True))
    if any(one.shape != other.shape for one, other in pairs):
        return NotImplemented
    return [torch.where(predicate.reshape(()).bool(), one, other) for one, other in pairs]


def nothing(op: Op, *args: Any) -> None:
    return None

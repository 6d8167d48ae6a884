"""Translations of the arithmetic on dynamic sizes, and of the ops that take such a size."""

import functools
from typing import Any

from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.frontend.torch import ops
from coremltools.converters.mil.frontend.torch.torch_op_registry import _TORCH_OPS_REGISTRY
from coremltools.converters.mil.frontend.torch.utils import NUM_TO_DTYPE_STRING
from coremltools.converters.mil.mil import Var, types
from coremltools.converters.mil.mil.ops.defs._utils import promote_input_dtypes

from torch_conformance.contracts.component import Options


def _binary(name: str, x: Any, y: Any) -> Any:
    x, y = promote_input_dtypes([x, y])
    return getattr(mb, name)(x=x, y=y)


def _modulo(x: Any, y: Any) -> Any:
    return _binary("sub", x, _binary("mul", _binary("floor_div", x, y), y))


def _integer(x: Any) -> Any:
    return mb.cast(x=x, dtype="int32")


def _whole(name: str, x: Any) -> Any:
    return _integer(getattr(mb, name)(x=x)) if types.is_float(x.dtype) else x


def _truncated(x: Any) -> Any:
    return _binary("mul", _whole("floor", mb.abs(x=x)), _integer(mb.sign(x=x)))


#: By the name of a Python function. coremltools lacks these, or makes a float of a whole number.
_ON_NUMBERS: dict[str, Any] = {
    "floordiv": functools.partial(_binary, "floor_div"),
    "mod": _modulo,
    "neg": lambda x: _binary("mul", x, mb.const(val=-1)),
    "floor": functools.partial(_whole, "floor"),
    "ceil": functools.partial(_whole, "ceil"),
    "trunc": _truncated,
    "sym_int": _truncated,
    "sym_float": lambda x: mb.cast(x=x, dtype="fp32"),
    "sym_max": functools.partial(_binary, "maximum"),
    "sym_min": functools.partial(_binary, "minimum"),
    "sym_numel": lambda x: mb.reduce_prod(x=mb.shape(x=x)),
    "sym_sum": lambda terms: functools.reduce(functools.partial(_binary, "add"), terms),
}


def _on_numbers(own: Any, context: Any, node: Any) -> None:
    value = (node.meta or {}).get("val")
    if own and (value is None or hasattr(value, "shape")):
        own(context, node)
    else:
        context.add(_ON_NUMBERS[node.kind](*ops._get_inputs(context, node)), torch_name=node.name)


def _in_own_type(value: Any, node: Any) -> Any:
    dtype = NUM_TO_DTYPE_STRING[ops.TORCH_DTYPE_TO_NUM[node.meta["val"].dtype]]
    return mb.cast(x=value, dtype=dtype)


def _filled(context: Any, node: Any) -> Any:
    sizes, value = ops._get_inputs(context, node)[:2]
    if not isinstance(sizes, list) and sizes.shape == (0,):
        return _in_own_type(value, node)
    shape = mb.concat(values=sizes, axis=0) if isinstance(sizes, list) else sizes
    return mb.fill(shape=shape, value=_in_own_type(value, node))


def _unflattened(context: Any, node: Any) -> Any:
    x, dim, sizes = ops._get_inputs(context, node)
    shape = [mb.gather(x=mb.shape(x=x), indices=at) for at in range(x.rank)]
    shape[dim.val % x.rank : dim.val % x.rank + 1] = sizes
    return mb.reshape(x=x, shape=mb.concat(values=shape, axis=0))


#: By an op's name: the position of the argument that coremltools needs as a constant.
_TAKING_SIZES: dict[str, tuple[int, Any]] = {
    "full": (1, _filled),
    "scalar_tensor": (0, lambda context, node: _in_own_type(context[node.inputs[0]], node)),
    "unflatten": (2, _unflattened),
}


def _taking_sizes(own: Any, context: Any, node: Any) -> None:
    position, translate = _TAKING_SIZES[node.kind]
    argument = ops._get_inputs(context, node)[position]
    if node.meta and (isinstance(argument, list) or argument.val is None):
        context.add(translate(context, node), torch_name=node.name)
    else:
        own(context, node)


def _counting(own: Any, context: Any, node: Any) -> None:
    """coremltools counts in the type of the ends, whatever type is asked for."""
    own(context, node)
    if node.meta:
        context.add(_in_own_type(context[node.name], node), torch_name=node.name, override=True)


def _choosing(own: Any, context: Any, node: Any) -> None:
    """The shape that MIL declares for a `select` leaves out the shape of its condition."""
    own(context, node)
    result = context[node.name]
    if not isinstance(result, Var) or result.op.op_type != "select":
        return
    cond, a, b = result.op.cond, result.op.a, result.op.b
    pairs = zip(reversed(cond.shape), reversed(result.shape), strict=False)
    if cond.rank > result.rank or any(declared == 1 != size for size, declared in pairs):
        never = mb.logical_and(x=cond, y=mb.logical_not(x=cond))
        if types.is_bool(a.dtype):
            a = mb.logical_or(x=a, y=never)
        else:
            a = mb.sub(x=a, y=mb.cast(x=never, dtype=types.builtin_to_string(a.dtype)))
        context.add(mb.select(cond=cond, a=a, b=b), torch_name=node.name, override=True)


def translate_dynamic_sizes(options: Options) -> None:
    translations = dict.fromkeys(_ON_NUMBERS, _on_numbers)
    translations |= dict.fromkeys(_TAKING_SIZES, _taking_sizes)
    translations |= dict.fromkeys(("arange", "arange.start", "arange.start_step"), _counting)
    known = _TORCH_OPS_REGISTRY.name_to_func_mapping
    choices = (kind for kind in known if kind.startswith(("where", "masked_fill")))
    translations |= dict.fromkeys(choices, _choosing)
    for kind, translate in translations.items():
        own = _TORCH_OPS_REGISTRY.get_func(kind)
        if own or kind in _ON_NUMBERS:
            _TORCH_OPS_REGISTRY.set_func_by_name(functools.partial(translate, own), kind)

"""The samples that the installed torch has for each op. Run as a program, it lists the ops."""

import functools
import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import torch

from torch_conformance.core.torch_private import op_databases, pytree
from torch_conformance.sources.ops.catalog import DTYPES
from torch_conformance.sources.ops.patterns import PATTERNS
from torch_conformance.sources.ops.sample import Sample

#: Their operands have a structure that other values would lack, or decide the size of a result.
OWN_VALUES = """cholesky_* lu_* ormqr linalg.cholesky* linalg.eigvalsh linalg.householder_product
    linalg.l*_solve linalg.matrix_rank* linalg.matrix_sqrth linalg.pinv* *max_unpool* bincount
    *one_hot unravel_index lcm *_shift l??space* *_segment_reduce* nn.Embedding *.embedding*
    nn.FractionalMaxPool?d histogramdd"""
FIRST_OUTPUT_ONLY = "*native_*_norm* *flash_attention* mode"
#: For a binary op's second operand. OpInfo has only tensors, and models as often have numbers.
NUMBERS = {"int64": (-3, 2), "bool": (True,)}
FLOATS = (-1.5, 2)

_OP_DB, _MODULE_DB, _BINARY = op_databases()
OPS = {info.full_name: info for info in _OP_DB}
MODULES = {info.name: info for info in _MODULE_DB}


def is_among(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


def candidates(name: str, dtype_name: str) -> list[Sample]:
    dtype = getattr(torch, dtype_name)
    torch.manual_seed(0)
    if name in PATTERNS:
        return list(PATTERNS[name].samples(name, dtype))
    return list(_of_module(name, dtype) if name in MODULES else _of_op(name, dtype))


def _of_op(name: str, dtype: torch.dtype) -> Iterator[Sample]:
    info = OPS[name]
    binary = isinstance(info, _BINARY)
    make = functools.partial(_sample, name, info.op, dtype, binary)
    last = None
    # `sample_inputs` would search the whole stack for a running test.
    for given in info.sample_inputs_func(info, "cpu", dtype, False):
        yield make((given.input, *given.args), given.kwargs)
        last = given if binary and given.input.numel() > 4 and not given.kwargs else last
    if last and (info.supports_rhs_python_scalar or name.startswith("__r")):
        for number in NUMBERS.get(str(dtype).removeprefix("torch."), FLOATS):
            yield make((last.input, number), {})


def _of_module(name: str, dtype: torch.dtype) -> Iterator[Sample]:
    info = MODULES[name]
    for given in info.module_inputs_func(
        info, device="cpu", dtype=dtype, requires_grad=False, training=False
    ):
        built, called = given.constructor_input, given.forward_input
        if any(isinstance(one, torch.nn.utils.rnn.PackedSequence) for one in called.args):
            continue
        module = info.module_cls(*built.args, **built.kwargs)
        # A new norm's weights and statistics are all 0 or 1, which hides what is done with them.
        for value in module.state_dict().values():
            if value.is_floating_point() and value.numel() and value.min() == value.max():
                value += torch.rand(value.shape) / 2
        module = module.to(dtype).eval().requires_grad_(False)
        yield _sample(name, module, dtype, False, called.args, called.kwargs)


def _sample(
    name: str, function: Any, dtype: torch.dtype, binary: bool, args: Any, kwargs: Any
) -> Sample:
    def plain(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().to_dense().resolve_conj().resolve_neg().contiguous()

    args, kwargs = pytree.tree_map_only(torch.Tensor, plain, (tuple(args), dict(kwargs)))
    tensors = [one for one in pytree.tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
    # Integers and booleans after the first argument are mostly indices and masks.
    first = len(pytree.tree_leaves(args[:1]))
    count = len(tensors) if dtype.is_floating_point or binary else first
    data = [at for at, one in enumerate(tensors[:count]) if one.dtype == dtype]
    data = [] if is_among(name, OWN_VALUES) else data
    return Sample(name, function, args, kwargs, data, is_among(name, FIRST_OUTPUT_ONLY))


def _listing() -> Iterator[tuple[str, str, list[str]]]:
    for name, info in OPS.items():
        yield name, info.name, [x for x in DTYPES if info.supports_dtype(getattr(torch, x), "cpu")]
    for name in MODULES:
        yield name, name, ["float32", "float16"]
    for name, pattern in PATTERNS.items():
        yield name, name, list(pattern.dtypes)


if __name__ == "__main__":
    print(json.dumps(list(_listing())))

"""The private names of torch that only the recipes use, and the hooks built on them."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._C import DispatchKey
from torch._decomp import decomposition_table
from torch._dispatch.python import no_python_dispatcher
from torch._guards import detect_fake_mode
from torch._library.custom_ops import OPDEFS
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.autograd.function import _is_setup_context_defined as is_setup_context_defined
from torch.fx.experimental.sym_node import SymNode

from torch_conformance.core.torch_private import OpOverload, without_modes

__all__ = ["FakeTensor", "FakeTensorMode", "detect_fake_mode", "is_setup_context_defined"]


class SizeNeeded(Exception):
    """Code has asked for a dynamic size as a number."""


def is_composite(op: Any) -> bool:
    """Whether PyTorch has no kernel for it, and always runs it as other ops."""
    key = DispatchKey.CompositeImplicitAutograd
    return isinstance(op, OpOverload) and op.has_kernel_for_dispatch_key(key)


def replace_composite(op: OpOverload, definition: Callable[..., Any]) -> None:
    """For good. `definition` is given PyTorch's own, and then the op's arguments."""
    key = DispatchKey.CompositeImplicitAutograd
    op.py_kernels[key] = decomposition_table[op] = functools.partial(definition, op.py_kernels[key])
    op._dispatch_cache.clear()


def is_mutable(op: Any) -> bool:
    return isinstance(op, OpOverload) and op._schema.is_mutable


def is_exporting() -> bool:
    return bool(torch._C._get_tracing_state()) or torch.compiler.is_compiling()


def version_of(tensor: torch.Tensor) -> int:
    """How often it, or a view of it, has been written to."""
    with torch._C.DisableTorchFunction():
        return 0 if tensor.is_inference() else tensor._version


def decomposition_of(op: OpOverload) -> Any:
    """PyTorch's decomposition, or the Python body of a custom op. None if it has neither."""
    custom = OPDEFS.get(op._schema.name)
    return decomposition_table.get(op) or (custom._init_fn if custom else None)


@contextlib.contextmanager
def ahead_of_time() -> Iterator[None]:
    """Tensors that are made in here are real while a form is traced, and become constants."""
    with without_modes(), no_python_dispatcher():
        yield


@contextlib.contextmanager
def really() -> Iterator[None]:
    """Compute with real tensors, unseen by any exporter."""
    tracer = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
    try:
        with torch._C.DisableTorchFunction(), ahead_of_time(), torch.no_grad():
            yield
    finally:
        torch._C._set_tracing_state(tracer)  # type: ignore[attr-defined]


@contextlib.contextmanager
def watching_sizes(fake_mode: FakeTensorMode) -> Iterator[dict[Any, Any]]:
    """Gives each question that is asked about dynamic sizes, with the answer that it got.

    The answers do not become conditions of the program. To ask for a number raises `SizeNeeded`.
    """
    shapes, answers = fake_mode.shape_env, dict[Any, Any]()

    def as_number(size: SymNode, *place: Any) -> int:
        if size.expr.free_symbols:
            raise SizeNeeded
        return int(size.expr)

    def recorded(question: Any, *args: Any, **kwargs: Any) -> Any:
        answer = evaluate(question, *args, **kwargs)
        if question.free_symbols:
            answers[question] = answer
        return answer

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(SymNode, "guard_int", as_number))
        stack.enter_context(mock.patch.object(fake_mode, "allow_non_fake_inputs", True))
        if shapes is not None:
            evaluate = shapes.evaluate_expr
            stack.enter_context(mock.patch.object(shapes, "evaluate_expr", recorded))
            stack.enter_context(shapes.suppress_guards())
        yield answers


def example_sizes(shapes: Any) -> dict[Any, Any]:
    """By symbol, each dynamic size in the example inputs. torch has renamed the table."""
    return dict(getattr(shapes, "backed_var_to_val", None) or shapes.var_to_val)

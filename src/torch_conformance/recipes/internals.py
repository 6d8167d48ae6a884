"""The private names of torch that only the recipes use, and the hooks built on them."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import sympy
import torch
from torch._C import DispatchKey
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher, no_python_dispatcher
from torch._guards import detect_fake_mode
from torch._library.custom_ops import OPDEFS
from torch._refs import tensor as tensor_of_numbers
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.autograd.function import _is_setup_context_defined as is_setup_context_defined
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy import functions as sympy_functions
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from torch_conformance.core.torch_private import OpOverload, set_tracer, without_modes

__all__ = [
    "FakeTensor",
    "FakeTensorMode",
    "detect_fake_mode",
    "is_setup_context_defined",
    "sympy_functions",
    "tensor_of_numbers",
]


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
    if tracer:
        set_tracer(None)
    try:
        with torch._C.DisableTorchFunction(), ahead_of_time(), torch.no_grad():
            yield
    finally:
        if tracer:
            set_tracer(tracer)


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


def evaluated(expr: Any, values: Mapping[Any, Any]) -> Any:
    """A sympy expression as Python computes it, from numbers or symbolic sizes."""
    return sympy_interp(PythonReferenceAnalysis, dict(values), expr)


class AskingShapes(ShapeEnv):
    """Hands on what it cannot answer, and what it is told to take for true."""

    def __init__(self, ask: Callable[[Any], Any], assume: Callable[[Any], None]) -> None:
        super().__init__()
        self._ask, self._assume = ask, assume

    def evaluate_expr(self, orig_expr: Any, *args: Any, **kwargs: Any) -> Any:
        fallback = kwargs.get("fallback_value", args[3] if len(args) > 3 else None)
        if fallback is not None or not orig_expr.free_symbols:
            return super().evaluate_expr(orig_expr, *args, **kwargs)
        known = self._maybe_evaluate_static(orig_expr)
        return sympy.sympify(self._ask(self.replace(orig_expr))) if known is None else known

    def guard_or_defer_runtime_assert(self, orig_expr: Any, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        if self._maybe_evaluate_static(orig_expr) is None:
            self._assume(self.replace(orig_expr))
        return super().guard_or_defer_runtime_assert(orig_expr, *args, **kwargs)


@contextlib.contextmanager
def without_values(shapes: ShapeEnv) -> Iterator[None]:
    """Tensors have only shapes, as in an export, and a mode sees each op as the model calls it."""
    mode = FakeTensorMode(shape_env=shapes, allow_non_fake_inputs=True)
    # With symbolic sizes, its cache costs more than it saves.
    mode.cache_enabled = False
    with (
        mode,
        enable_python_dispatcher(),
        torch.no_grad(),
        torch._C._AutoDispatchBelowAutograd(),
        mock.patch.multiple(torch.compiler, _is_compiling_flag=True, _is_exporting_flag=True),
        mock.patch.object(torch.backends.mha, "_is_fastpath_enabled", False),
    ):
        yield

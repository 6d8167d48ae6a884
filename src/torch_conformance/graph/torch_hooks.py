"""Our patches of torch.export's private methods. A test shows that torch still calls each one."""

import contextlib
import os
import traceback
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.fx.experimental.proxy_tensor import _ModuleStackTracer

TORCH_FOLDER = f"{Path(torch.__file__).parent}{os.sep}"


@contextlib.contextmanager
def whole_stacks() -> Iterator[None]:
    """torch.export records only frames named `forward`, and so loses the line in a helper."""

    def keep(tracer: Any, stack: traceback.StackSummary) -> traceback.StackSummary:
        start = next((at for at, frame in enumerate(stack) if frame.name == "forward"), len(stack))
        return traceback.StackSummary.from_list(
            [
                frame
                for frame in stack[start:]
                if frame.name == "forward" or not frame.filename.startswith(TORCH_FOLDER)
            ]
        )

    with mock.patch.object(_ModuleStackTracer, "_filter_traceback_frames", keep):
        yield


@contextlib.contextmanager
def on_guard(note: Callable[[Any, Any], None]) -> Iterator[None]:
    """Calls `note` with the ShapeEnv and the condition, where an export assumes one of a size."""
    # Imported late, since it brings in sympy and a tracer needs neither.
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    def log(shapes: ShapeEnv, prefix: str, guard: Any, *more: Any, **named: Any) -> None:
        note(shapes, guard)

    with mock.patch.object(ShapeEnv, "_log_guard", log):
        yield


@contextlib.contextmanager
def with_real_values(note: Callable[[Any, Any], None]) -> Iterator[None]:
    """Where only the data can tell, an export takes the example's value and goes on.

    `note` is called with the expression and that value.
    """
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    def log(shapes: ShapeEnv, expression: Any, value: Any) -> None:
        note(expression, value)

    with (
        torch._functorch.config.patch(
            fake_tensor_propagate_real_tensors=True,
            generate_fake_kernels_from_real_mismatches=True,
        ),
        mock.patch.object(ShapeEnv, "_log_real_tensor_propagation", log),
    ):
        yield


def spare_repeated_work() -> None:
    """Halves the time to decompose a small program, and changes nothing that it computes."""
    from torch._export import utils

    # Each decomposition looks up every composite op again, once for each namespace.
    look_up, known = utils._materialize_cpp_cia_ops, list[str]()

    def look_up_new() -> None:
        now = torch._C._dispatch_get_registrations_for_dispatch_key("CompositeImplicitAutograd")
        if now != known:
            look_up()
            known[:] = now

    utils._materialize_cpp_cia_ops = look_up_new
    # It registers 10,000 kernels, and evaluates annotations for each. typing's class caches them.
    vars(torch._ops)["Callable"] = typing.Callable

"""Where torch.export stops because Python needs what only the data can tell: all such places."""

import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import sympy
import torch
from torch import fx
from torch._library.utils import has_fake_kernel
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.symbolic_shapes import (
    GuardOnDataDependentSymNode,
    free_unbacked_symbols,
)
from torch.overrides import TorchFunctionMode

from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.core.torch_private import (
    OpOverload,
    OpOverloadPacket,
    pytree,
    without_modes,
)
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.diagnosis.probes.watching import watch_export
from torch_conformance.execution.outcome import Stages
from torch_conformance.graph import sites
from torch_conformance.graph.flat import tensors_of
from torch_conformance.graph.ops import op_name
from torch_conformance.graph.torch_hooks import with_real_values

_READS = {f"aten.{name}" for name in ("item", "is_nonzero", "equal", "allclose")}
_SYMBOLIC = (torch.Tensor, torch.SymInt, torch.SymBool, torch.SymFloat)


def behind_error(error: BaseException, paths: Mapping[int, str]) -> list[Blocker]:
    """The op whose value or size is unknown, and the line that needs it, if that is the error."""
    stack = list(traceback.walk_tb(error.__traceback__))
    if isinstance(error, GuardOnDataDependentSymNode):
        kind = _kind_of(error.cond, stack)
        return _blockers(error.cond.free_symbols, kind, stack, paths)
    if isinstance(error, TypeError) and FakeTensor.__name__ in str(error):
        # C++ wanted a number and got a tensor, as from the batch sizes of a packed sequence.
        callers = [frame for frame, _ in stack if id(frame.f_locals.get("self")) in paths]
        if symbols := _symbols_in(list(callers[-1].f_locals.values())):
            return _blockers(symbols, kinds.SIZE, stack, paths)
    return []


def _kind_of(needed: Any, stack: sites.Stack) -> str:
    """An op that asks something of a number is working out a size. Only the model branches."""
    if isinstance(needed, sympy.Expr):
        return kinds.SIZE if needed.is_integer else kinds.NUMBER
    ops = {op_name(op) for op in sites.locals_on(stack, OpOverload)}
    return kinds.SIZE if ops - _READS else kinds.BRANCH


def _symbols_in(tree: Any) -> set[Any]:
    leaves = (leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, _SYMBOLIC))
    return {symbol for leaf in leaves for symbol in free_unbacked_symbols(leaf)}


def _blockers(
    symbols: set[Any], kind: str, stack: sites.Stack, paths: Mapping[int, str]
) -> list[Blocker]:
    use = sites.place_on(Blocker(op="aten.item", kind=kind), stack, paths)
    tracers = sites.locals_on(stack, fx.Tracer)
    nodes = (node for node in tracers[-1].graph.nodes if op_name(node.target)) if tracers else ()
    producer = next((node for node in nodes if symbols & _symbols_in(node.meta.get("val"))), None)
    if producer is None:
        return [use]
    # A branch on how many there are, as after `nonzero`, is a matter of size.
    made = sites.blame(producer, kinds.SIZE if tensors_of(producer.meta["val"]) else kind)
    use.op, use.kind, use.arguments = made.op, made.kind, made.arguments
    if made.source in (None, use.source):
        return [use]
    made.detail = f"Python needs it at {Path(use.source or '').name}"
    use.detail = f"needs the result of {made.op} at {Path(made.source or '').name}"
    return [made, use]


def later_places(failed: FailedCell) -> list[Blocker]:
    """Export as `torch.export.draft_export` does: with the example's values, to go on past each.

    That function's own report has no modules, and is lost if the model then raises.
    """
    paths = sites.module_paths(failed.subject.module)

    def draft(job: Job, stages: Stages) -> list[Blocker]:
        found: list[Blocker] = []

        def took_real_value(expression: Any, value: Any) -> None:
            stack = sites.live_stack()
            found.extend(
                _blockers(expression.free_symbols, _kind_of(expression, stack), stack, paths)
            )

        with with_real_values(took_real_value):
            watch_export(failed, job, _PastRealReads(found, paths))
        for blocker in found:
            blocker.confirmed = False
            blocker.detail = blocker.detail or "the export would stop here too"
        return found

    return failed.prober.value_of(draft) or []


class _PastRealReads(TorchFunctionMode):
    """Notes the calls that need a real tensor, and gives them the example's."""

    def __init__(self, found: list[Blocker], paths: Mapping[int, str]) -> None:
        super().__init__()
        self._found, self._paths = found, paths

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        real = getattr(args[0], "real_tensor", None) if args else None
        if func in (torch.Tensor.numpy, torch.Tensor.__array__) and real is not None:
            self._note(Blocker(op=kinds.NO_OP, kind=kinds.PYTHON))
            with without_modes():
                return func(real.detach(), *args[1:], **(kwargs or {}))
        for op in _overloads(func):
            if op.namespace not in ("aten", "prims", "prim") and not has_fake_kernel(op):
                detail = "it has no fake kernel: see torch.library.register_fake"
                self._note(Blocker(op=op_name(op) or "", kind=kinds.RAISES, detail=detail))
        return func(*args, **(kwargs or {}))

    def _note(self, blocker: Blocker) -> None:
        self._found.append(sites.place_on(blocker, sites.live_stack(), self._paths))


def _overloads(func: Any) -> Iterator[OpOverload]:
    if isinstance(func, OpOverload):
        yield func
    elif isinstance(func, OpOverloadPacket) and func.overloads() == ["default"]:
        yield func.default

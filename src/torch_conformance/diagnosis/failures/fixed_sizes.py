"""Where torch.export ties a dimension that is declared dynamic to the example's size."""

import operator
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.core.torch_private import OpOverload
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.diagnosis.probes.watching import watch_export
from torch_conformance.execution.outcome import Stages
from torch_conformance.graph import sites
from torch_conformance.graph.flat import Graph
from torch_conformance.graph.ops import op_name
from torch_conformance.graph.torch_hooks import on_guard
from torch_conformance.tensors.comparison.outputs import Call


def fixed_sizes(failed: FailedCell) -> list[Blocker]:
    """For an export that failed, or one that went through and fails at another size."""
    calls, shapes = failed.reference.calls, [one.shape for one in failed.subject.inputs]
    if failed.prepared.artifact is not None:
        calls = [calls[failed.failure.failed_call or 0]] if failed.program else []
    resized = [call for call in calls if [one.shape for one in call.inputs] != shapes]
    if not resized:
        return []

    def search(job: Job, stages: Stages) -> list[Blocker]:
        declared = _wrongly_declared(failed.graph, resized[0]) if failed.program else []
        if any(blocker.confirmed for blocker in declared):
            return declared
        return _broken_guards(failed, resized, job) + declared

    return failed.prober.value_of(search) or []


def _broken_guards(failed: FailedCell, calls: Sequence[Call], job: Job) -> list[Blocker]:
    """The lines at which the exporter assumes of the sizes what these calls do not meet."""
    paths, found = sites.module_paths(failed.subject.module), []

    def check(shapes: ShapeEnv, guard: Any) -> None:
        axes = {symbol: _axis_of(symbol, shapes) for symbol in guard.free_symbols}
        known = {symbol: axis for symbol, axis in axes.items() if axis}
        for call in calls if known and len(known) == len(axes) else ():
            sizes = {symbol: call.inputs[at].shape[axis] for symbol, (at, axis) in known.items()}
            # The exporter takes every size to be at least 2, and notes that all over the model.
            if min(sizes.values()) > 1 and guard.subs(sizes) is sympy.false:
                names = {
                    symbol: sympy.Symbol(failed.subject.dynamic[at].get(axis, str(symbol)))
                    for symbol, (at, axis) in known.items()
                }
                given = ", ".join(f"{names[symbol]}={size}" for symbol, size in sizes.items())
                stack = sites.live_stack()
                ops = sites.locals_on(stack, OpOverload)
                blocker = Blocker(
                    op=(op_name(ops[0]) if ops else None) or kinds.NO_OP,
                    kind=kinds.FIXED_SIZE,
                    detail=f"it assumes {_as_python(guard.subs(names))}, and a call has {given}",
                )
                found.append(sites.place_on(blocker, stack, paths))
                return

    watch_export(failed, job, on_guard(check))
    return found


def _axis_of(symbol: Any, shapes: ShapeEnv) -> tuple[int, int] | None:
    """The flat input and the dimension whose size this is."""
    source: Any = next(iter(shapes.var_to_sources.get(symbol, ())), None)
    position = getattr(getattr(source, "base", None), "index", None)
    return (position, source.idx) if isinstance(position, int) else None


def _as_python(guard: Any) -> str:
    is_relation = isinstance(guard, sympy.Rel)
    return f"{guard.lhs} {guard.rel_op} {guard.rhs}" if is_relation else str(guard)


def _wrongly_declared(graph: Graph, call: Call) -> list[Blocker]:
    """The ops whose results the program declares with a fixed size, which they do not have.

    That does harm once the size is used as a number. So the last before an op fails is confirmed.
    """
    found: list[Blocker] = []
    misdeclared: set[fx.Node] = set()

    def check_the_last(node: fx.Node, values: dict[fx.Node, Any]) -> None:
        last = node.prev
        declared, real = last.meta.get("val"), values.get(last)
        if last.op != "call_function" or not (torch.is_tensor(declared) and torch.is_tensor(real)):
            return
        op = last.all_input_nodes[0] if last.target is operator.getitem else last
        for axis, (fixed, size) in enumerate(zip(declared.shape, real.shape, strict=False)):
            if isinstance(fixed, int) and fixed != size:
                if misdeclared.isdisjoint(op.all_input_nodes):
                    detail = f"the export fixes dimension {axis} of its result at {fixed}"
                    detail += f", and with {call.label} it is {size}"
                    found.insert(0, sites.blame(op, kinds.FIXED_SIZE, detail, confirmed=False))
                misdeclared.add(last)
                return

    try:
        graph.run(call.inputs, check_the_last)
    except (RuntimeError, IndexError, ZeroDivisionError):
        for blocker in found[:1]:
            blocker.confirmed = True
    return found

"""Why a model does not export: the line, and whether data or Python itself is in the way."""

import re
import traceback
from collections.abc import Iterator
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, free_symbols
from torch.jit._trace import TracingCheckError
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from torch_conformance.contracts.job import Job
from torch_conformance.core.messages import chain_of
from torch_conformance.core.record import Blocker
from torch_conformance.diagnosis import kinds
from torch_conformance.diagnosis.failures.ops import probe_ops
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.execution.outcome import Stages
from torch_conformance.graph import sites
from torch_conformance.graph.flat import tensors_of
from torch_conformance.graph.ops import op_name
from torch_conformance.graph.torchscript_errors import read_error

#: What stands for the op where no op is at fault.
NO_OP = "python"
_SYMBOLIC = (torch.Tensor, torch.SymInt, torch.SymBool, torch.SymFloat)
_INTERPRETER = "failed in the TorchScript interpreter"
_TESTS = ("aten.is_nonzero", "aten.equal", "aten.allclose")


def explain_export(failed: FailedCell) -> Findings:
    error, message = failed.prepared.error, failed.failure.message
    if failed.prepared.subject is None:
        return Findings(note="No op is to blame: a recipe failed before the export began.")
    causes = list(chain_of(error))
    if failed.cell.new_exporter().makes == "script":
        return _unscriptable(causes, failed)
    if any(isinstance(cause, TracingCheckError) for cause in causes):
        return Findings(
            note="No op is to blame: the model traces, but torch traces it again to check, "
            "and gets another graph."
        )
    for cause in reversed(causes):
        if blocker := _in_the_model(cause, failed):
            if blocker.kind == kinds.PYTHON and _under_jit_trace(cause):
                blocker = _op_that_raises(blocker, failed) or blocker
            blocker.detail = message
            return Findings([blocker, *_later_branches(blocker, failed)])
    if re.search("Constraints violated|specialized it to be a constant", message):
        return Findings(note="No op fails: the model's code fixes a size that is declared dynamic.")
    return probe_ops(failed)


def _unscriptable(causes: list[BaseException], failed: FailedCell) -> Findings:
    blocker = Blocker(op=NO_OP, kind=kinds.PYTHON, detail=failed.failure.message)
    # The compiler goes down the modules, and holds the one that it is at.
    paths = {id(module): path for path, module in failed.subject.module.named_modules()}
    frames = [frame for one in causes for frame, _ in traceback.walk_tb(one.__traceback__)]
    held = [frame.f_locals.get("nn_module") for frame in frames]
    module = next((one for one in reversed(held) if id(one) in paths), failed.subject.module)
    blocker.module = paths[id(module)]
    for cause in reversed(causes):
        if (found := read_error(str(cause))).source:
            blocker.source, blocker.code, blocker.detail = found.source, found.code, found.cause
            return Findings([blocker])
    note = "TorchScript's compiler names no line: this is the forward of the module that it was at."
    return Findings([sites.place(blocker, [sites.forward_of(module)])], note)


def _in_the_model(error: BaseException, failed: FailedCell) -> Blocker | None:
    """The blocker, if the error was raised while the model's forward ran."""
    stack = list(traceback.walk_tb(error.__traceback__))
    paths = {id(module): path for path, module in failed.subject.module.named_modules()}
    callers = [id(frame.f_locals.get("self")) for frame, _ in stack]
    if not (modules := [paths[caller] for caller in callers if caller in paths]):
        return None
    held = [value for frame, _ in stack for value in frame.f_locals.values()]
    blocker = Blocker(op=NO_OP, kind=kinds.PYTHON, module=modules[-1])
    called = next((one for one in held if isinstance(one, torch._ops.OpOverload)), None)
    if isinstance(error, GuardOnDataDependentSymNode):
        blocker.kind = kinds.SIZE if "specialized integer" in str(error) else kinds.BRANCH
        blocker.op = "aten.item"
        if producer := _producer_of(error.cond, held):
            made = sites.blame(producer, "")
            blocker.op, blocker.arguments = made.op, made.arguments
            # A branch on how many there are, as after `nonzero`.
            blocker.kind = kinds.SIZE if tensors_of(producer.meta.get("val")) else blocker.kind
    elif _INTERPRETER in str(error) and (scripted := read_error(str(error))).source:
        # The trace ran into a scripted function, whose lines are in no Python traceback.
        blocker.kind, blocker.source, blocker.code = kinds.RAISES, scripted.source, scripted.code
        return blocker
    elif called is not None:
        blocker.op = op_name(called) or NO_OP
        data_dependent = "DataDependent" in type(error).__name__
        blocker.kind = kinds.BRANCH if data_dependent else kinds.RAISES
    return sites.place(blocker, [(frame.f_code.co_filename, line) for frame, line in stack])


def _under_jit_trace(error: BaseException) -> bool:
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
    return torch.jit._trace.__file__ in files


class _ThroughPython(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


def _op_that_raises(found: Blocker, failed: FailedCell) -> Blocker | None:
    """TorchScript's tracer calls ops in C++, so that only an export through Python shows which."""

    def export(job: Job, stages: Stages) -> Blocker | None:
        try:
            with _ThroughPython():  # type: ignore[no-untyped-call]
                failed.export_again(job)
        except Exception as error:
            blockers = (_in_the_model(cause, failed) for cause in reversed([*chain_of(error)]))
            return next(filter(None, blockers), None)
        return None

    again = failed.prober.value_of(export)
    return again if again and again.source == found.source else None


def _producer_of(condition: Any, held: list[Any]) -> fx.Node | None:
    """In the graph traced so far, the op whose result the condition asks about."""
    tracers = [value for value in held if isinstance(value, fx.Tracer)]
    wanted: set[Any] = getattr(condition, "free_symbols", set())
    for node in tracers[-1].graph.nodes if tracers else ():
        values = [
            one for one in pytree.tree_leaves(node.meta.get("val")) if isinstance(one, _SYMBOLIC)
        ]
        if op_name(node.target) and any(wanted & set(free_symbols(one)) for one in values):
            found: fx.Node = node
            return found
    return None


def _later_branches(first: Blocker, failed: FailedCell) -> Iterator[Blocker]:
    """Export stops at the first. Eager shows the other tests of a tensor's value."""
    if first.kind not in (kinds.BRANCH, kinds.SIZE):
        return
    graph = failed.graph
    for op in graph.ops:
        if op_name(op.target) in _TESTS and op in graph.input_dependent:
            later = sites.blame(
                op, kinds.BRANCH, "eager tests a tensor's value here", confirmed=False
            )
            if later.source != first.source:
                yield later

"""Why a model does not export: the line, and whether data or Python itself is in the way."""

import contextlib
import functools
import re
import traceback
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.jit._trace import TracingCheckError

from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.messages import chain_of
from torch_conformance.core.record import Blocker
from torch_conformance.core.torch_private import OpOverload
from torch_conformance.diagnosis.failures.data_dependent import behind_error, later_places
from torch_conformance.diagnosis.failures.fixed_sizes import fixed_sizes
from torch_conformance.diagnosis.failures.ops import probe_ops
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.execution.outcome import Stages
from torch_conformance.graph import sites
from torch_conformance.graph.flat import tensors_of
from torch_conformance.graph.ops import op_name
from torch_conformance.graph.recording import record
from torch_conformance.graph.torchscript_errors import read_error
from torch_conformance.tensors.reference.eager import fresh
from torch_conformance.tensors.reference.observation import intercepting
from torch_conformance.tensors.reference.state import Snapshot

_INTERPRETER = "failed in the TorchScript interpreter"


def explain_export(failed: FailedCell) -> Findings:
    causes = list(chain_of(failed.prepared.error))
    if failed.cell.new_exporter().makes == "script":
        return _unscriptable(causes, failed)
    if any(isinstance(cause, TracingCheckError) for cause in causes):
        return _unstable(failed)
    for cause in reversed(causes):
        if blockers := _in_the_model(cause, failed):
            return Findings(_with_later_places(blockers, cause, failed))
    blockers = fixed_sizes(failed) or _autograd_functions(failed)
    return Findings(blockers) if blockers else probe_ops(failed)


def _with_later_places(
    blockers: list[Blocker], error: BaseException, failed: FailedCell
) -> list[Blocker]:
    first = blockers[0]
    if first.kind == kinds.PYTHON and _under_jit_trace(error):
        blockers[0] = first = _op_that_raises(first, failed) or first
    first.detail = ": ".join(filter(None, [first.detail, failed.failure.message]))
    if _under_jit_trace(error):
        return blockers
    listed = {blocker.source for blocker in blockers}
    return blockers + [one for one in later_places(failed) if one.source not in listed]


def _unscriptable(causes: list[BaseException], failed: FailedCell) -> Findings:
    blocker = Blocker(op=kinds.NO_OP, kind=kinds.PYTHON, detail=failed.failure.message)
    # The compiler goes down the modules, and holds the one that it is at.
    paths = sites.module_paths(failed.subject.module)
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


def _in_the_model(error: BaseException, failed: FailedCell) -> list[Blocker]:
    """The blockers, if the error was raised while the model's forward ran."""
    stack = list(traceback.walk_tb(error.__traceback__))
    paths = sites.module_paths(failed.subject.module)
    blocker = sites.place_on(Blocker(op=kinds.NO_OP, kind=kinds.PYTHON), stack, paths)
    if blocker.module is None:
        return []
    if data_dependent := behind_error(error, paths):
        return data_dependent
    if _INTERPRETER in str(error) and (scripted := read_error(str(error))).source:
        # The trace ran into a scripted function, whose lines are in no Python traceback.
        blocker.kind, blocker.source, blocker.code = kinds.RAISES, scripted.source, scripted.code
    elif called := sites.locals_on(stack, OpOverload):
        blocker.op = op_name(called[0]) or kinds.NO_OP
        blocker.kind = kinds.BRANCH if "DataDependent" in type(error).__name__ else kinds.RAISES
    return [blocker]


def _under_jit_trace(error: BaseException) -> bool:
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
    return torch.jit._trace.__file__ in files


def _op_that_raises(found: Blocker, failed: FailedCell) -> Blocker | None:
    """TorchScript's tracer calls ops in C++, so that only an export through Python shows which."""

    def export(job: Job, stages: Stages) -> Blocker | None:
        try:
            with intercepting(lambda op, args, kwargs: op(*args, **kwargs)):
                failed.export_again(job)
        except Exception as error:
            causes = reversed([*chain_of(error)])
            return next((one for cause in causes for one in _in_the_model(cause, failed)), None)
        return None

    again = failed.prober.value_of(export)
    return again if again and again.source == found.source else None


def _unstable(failed: FailedCell) -> Findings:
    """torch traces twice to check. This finds the first op that the second call does not repeat."""

    def compare_calls(job: Job, stages: Stages) -> list[Blocker]:
        first, before = failed.graph.ops, Snapshot(failed.subject.module)
        try:
            with torch.no_grad():
                failed.subject.flattened()(*fresh(failed.calls[0]))
            second = record(failed.subject, failed.calls[0]).ops
        finally:
            before.restore()
        for ops in zip(first, second, strict=False):
            one, other = (sites.blame(op, kinds.UNSTABLE) for op in ops)
            if one != other:
                one.detail = f"the second call has {other.op} at {Path(other.source or '').name}"
                return [one]
        return []

    blockers = failed.prober.value_of(compare_calls) or []
    note = "The model traces, but torch traces it again to check, and gets another graph."
    return Findings(blockers, note)


def _autograd_functions(failed: FailedCell) -> list[Blocker]:
    """The calls of each `torch.autograd.Function`, if the error names one of them."""
    paths, found = sites.module_paths(failed.subject.module), []

    def watched(function: Any) -> Any:
        own_forward, name = function.forward, function.__name__
        named = re.search(rf"\b{name}\b", failed.failure.message) is not None

        @functools.wraps(own_forward)
        def forward(*args: Any, **kwargs: Any) -> Any:
            blocker = Blocker(op=f"{name}.apply", kind=kinds.AUTOGRAD_FUNCTION, confirmed=named)
            blocker.detail = failed.failure.message if named else ""
            blocker.arguments = [sites.type_text(one) for one in tensors_of(args)]
            found.append(sites.place_on(blocker, sites.live_stack(), paths))
            return own_forward(*args, **kwargs)

        return mock.patch.object(function, "forward", staticmethod(forward))

    functions: list[type] = [torch.autograd.Function]
    with contextlib.ExitStack() as patches:
        for function in functions:
            functions += function.__subclasses__()
            if "forward" in vars(function) and not function.__module__.startswith("torch."):
                patches.enter_context(watched(function))
        failed.eager().once(failed.calls[0])
    return found if any(blocker.confirmed for blocker in found) else []

"""Mismatches that the first call does not show: lost state, and values that a tracer baked in."""

from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch import nn

from torch_conformance.comparison.outputs import Call, compare
from torch_conformance.diagnosis import sites
from torch_conformance.diagnosis.departures import rule_for
from torch_conformance.diagnosis.graph import Graph, aliased, written_by
from torch_conformance.diagnosis.inquiry import Inquiry
from torch_conformance.diagnosis.recording import current_stack, record
from torch_conformance.execution.job import Job
from torch_conformance.execution.outcome import Stages
from torch_conformance.reference.eager import Eager, fresh
from torch_conformance.reference.state import Snapshot
from torch_conformance.results.record import Blocker

LOST = "state is lost"
BAKED_IN = "baked in by tracing"


def lost_state(inquiry: Inquiry) -> list[Blocker]:
    """The updates without which eager gives what the backend gives."""
    rebound = _rebindings(inquiry)
    in_place = list(_writes(record(inquiry.subject, inquiry.calls[0])))
    if not rebound and not in_place:
        return []

    def test(job: Job, stages: Stages) -> list[Blocker]:
        actuals, rule = inquiry.outputs_of_backend(job, stages), rule_for(inquiry)
        for lost, keep_writes in ((in_place + rebound, False), (rebound, True)):
            if lost and not compare(_forgetful(inquiry, keep_writes), actuals, rule).problem:
                return lost
        return []

    found = inquiry.prober.isolated(test)
    return found if isinstance(found, list) else []


def _forgetful(inquiry: Inquiry, keep_writes: bool) -> list[Call]:
    """Eager's flat outputs if each call forgot all its updates, or only its assignments."""
    module = inquiry.subject.flattened()
    snapshot, calls = Snapshot(module), []
    bindings = [
        (table, dict(table)) for part in module.modules() for table in (vars(part), part._buffers)
    ]
    for call in inquiry.reference.calls:
        with torch.no_grad():
            calls.append(Call(call.label, (), fresh(module(*fresh(call.inputs)))))
        for table, saved in bindings:
            table.update(saved)
        if not keep_writes:
            snapshot.restore()
    snapshot.restore()
    return calls


def _writes(graph: Graph) -> Iterator[Blocker]:
    for op in graph.ops:
        if (written := written_by(op)) and aliased(written)[-1] in graph.held:
            yield sites.blame(op, LOST, "the next call does not see what it writes")


def _rebindings(inquiry: Inquiry) -> list[Blocker]:
    subject, found = inquiry.subject, []
    paths = {id(module): path for path, module in subject.module.named_modules()}
    assign = nn.Module.__setattr__

    def watch(module: nn.Module, name: str, value: Any) -> None:
        state = isinstance(value, torch.Tensor | int | float) and id(module) in paths
        if state and getattr(module, name, None) is not value:
            blocker = Blocker(op="python.setattr", module=paths[id(module)], kind=LOST)
            blocker.detail = f"the next call does not see what is assigned to {name}"
            blocker.arguments = [sites.type_text(value)] if torch.is_tensor(value) else []
            found.append(sites.place(blocker, sites.frames_in(current_stack())))
        assign(module, name, value)

    with mock.patch.object(nn.Module, "__setattr__", watch):
        Eager(subject.module, subject.signature.inputs).once(inquiry.calls[0])
    return found


def baked_in(inquiry: Inquiry) -> Blocker | None:
    """Where eager, on the call that failed, first takes another way than on the traced one."""
    later = inquiry.reference.calls[inquiry.failure.failed_call or 0]
    for first, second in zip(
        inquiry.graph.ops, record(inquiry.subject, later.inputs).ops, strict=False
    ):
        read, other = first.meta["val"], second.meta["val"]
        if first.target is second.target and isinstance(read, int | float) and read != other:
            detail = f"the trace holds {read} where {later.label} gives {other}"
            return sites.blame(first, BAKED_IN, detail)
        if _plain_arguments(first) != _plain_arguments(second):
            # A tracer follows a size that is passed on, so this may be harmless.
            detail = f"from here on, Python does something else on {later.label}"
            return sites.blame(first, BAKED_IN, detail, confirmed=False)
    return None


def _plain_arguments(op: torch.fx.Node) -> str:
    return f"{op.target} {torch.fx.node.map_arg((op.args, op.kwargs), lambda node: None)}"

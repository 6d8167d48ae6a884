"""Updates of a module's state that a route does not carry over to the next call."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias
from unittest import mock

import torch
from torch import nn

from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.execution.outcome import Stages
from torch_conformance.graph import sites
from torch_conformance.graph.flat import aliased, tensors_of, written_by
from torch_conformance.graph.recording import current_stack, record
from torch_conformance.tensors.comparison.outputs import Call, compare
from torch_conformance.tensors.reference.eager import fresh
from torch_conformance.tensors.reference.state import Snapshot

#: A module, and the name of one of its attributes.
Slot: TypeAlias = tuple[nn.Module, str]
Update: TypeAlias = tuple[Slot, Blocker]


def lost_state(failed: FailedCell) -> list[Blocker]:
    """The updates without which eager gives what the backend gives."""
    assigned, written = _assignments(failed), list(_writes(failed))
    carried = carried_tensors(failed)
    if not (assigned or written or carried):
        return []

    def test(job: Job, stages: Stages) -> list[Blocker]:
        actuals, rule = failed.outputs_of_backend(job, stages), failed.rule()

        def gives(outputs: list[list[torch.Tensor]], forget: Callable[[], object]) -> bool:
            calls = [Call("", (), one) for one in _forgetting(failed, forget)]
            return not compare(calls, outputs, rule).problem

        elsewhere = []
        if gives(actuals, Snapshot(failed.subject.module).restore):
            lost = written + assigned
            if not gives(actuals, _undo((slot for slot, _ in lost), contents=True)):
                named = {blocker.source for _, blocker in lost}
                elsewhere = [blocker for blocker in carried if blocker.source not in named]
        elif gives(actuals, _undo((slot for slot, _ in assigned), contents=False)):
            lost = assigned
        else:
            return []
        right = _forgetting(failed, lambda: None)
        matters = functools.cache(lambda slot: not gives(right, _undo([slot], contents=True)))
        # Where no one slot matters, they do together.
        mattering = [one for one in lost if matters(one[0])] or ([] if elsewhere else lost)
        return [blocker for _, blocker in mattering] + elsewhere

    return failed.prober.value_of(test) or []


def lost_first_values(failed: FailedCell) -> list[Blocker]:
    """The writes to buffers, if the backend equals a model in which those start at zero."""
    graph = failed.graph
    is_written = (aliased(to)[-1] in graph.attributes for op in graph.ops if (to := written_by(op)))
    written = list(_writes(failed)) if any(is_written) else []
    written = [(slot, blocker) for slot, blocker in written if getattr(*slot).any()]

    def test(job: Job, stages: Stages) -> bool:
        actuals, before = failed.outputs_of_backend(job, stages), Snapshot(failed.subject.module)
        try:
            for slot, _ in written:
                getattr(*slot).detach().zero_()
            calls = [Call("", (), one) for one in _forgetting(failed, lambda: None)]
        finally:
            before.restore()
        return not compare(calls, actuals, failed.rule()).problem

    if not written or not failed.prober.value_of(test):
        return []
    for (_, name), blocker in written:
        blocker.kind = kinds.LOST_FIRST_VALUE
        blocker.detail = f"it writes to {name}, which the backend then starts at zero"
    return [blocker for _, blocker in written]


def carried_tensors(failed: FailedCell) -> list[Blocker]:
    """The ops whose results the next call reads, wherever they are kept: in a list, say."""

    def find(job: Job, stages: Stages) -> list[Blocker]:
        graph = record(failed.subject, failed.calls[0], twice=True)
        second = [op for op in graph.ops if op.meta["call"]]
        operands = (one for op in second if op in graph.live for one in op.all_input_nodes)
        read = {view for operand in operands for view in aliased(operand)}
        carried = (
            sites.blame(op, kinds.LOST_STATE, "the next call reads its result")
            for op in graph.ops
            if not op.meta["call"]
            and (aliased(written)[-1] if (written := written_by(op)) else op) in read
        )
        # A line that only the first call runs fills a cache.
        repeated = {sites.blame(op, "").source for op in second}
        return [blocker for blocker in carried if blocker.source in repeated]

    return failed.prober.value_of(find) or []


def _forgetting(failed: FailedCell, forget: Callable[[], object]) -> list[list[torch.Tensor]]:
    """Eager's flat outputs if `forget` follows each call."""

    def after(module: nn.Module, args: Any, outputs: Any) -> list[torch.Tensor]:
        # An output may be a view of what is about to be put back.
        copies = fresh(outputs)
        forget()
        return copies

    eager = failed.eager()
    with eager.module.register_forward_hook(after):
        return eager.sequence([call.inputs for call in failed.reference.calls])


def _undo(slots: Iterable[Slot], *, contents: bool) -> Callable[[], None]:
    """What binds these slots as they are now, and with `contents` undoes writes in place too."""
    slots = list(slots)
    bound = {slot: getattr(*slot) for slot in slots if hasattr(*slot)}
    tensors = tensors_of(list(bound.values())) if contents else []
    copies = fresh(tensors)

    def undo() -> None:
        for slot in slots:
            if slot in bound:
                setattr(*slot, bound[slot])
            elif hasattr(*slot):
                delattr(*slot)
        for tensor, copy in zip(tensors, copies, strict=True):
            tensor.copy_(copy)

    return undo


def _writes(failed: FailedCell) -> Iterator[Update]:
    slots = {
        id(value): (module, name)
        for module in failed.subject.module.modules()
        for table in (vars(module), module._buffers, module._parameters)
        for name, value in table.items()
    }
    for op in record(failed.subject, failed.calls[0]).ops:
        written = written_by(op)
        if written and (slot := slots.get(aliased(written)[-1].meta.get("id", 0))):
            yield (
                slot,
                sites.blame(op, kinds.LOST_STATE, "the next call does not see what it writes"),
            )


def _assignments(failed: FailedCell) -> list[Update]:
    paths = sites.module_paths(failed.subject.module)
    found: dict[tuple[Slot, str | None], Update] = {}
    assign = nn.Module.__setattr__

    def watch(module: nn.Module, name: str, value: Any) -> None:
        is_state = tensors_of(value) or isinstance(value, int | float)
        if is_state and id(module) in paths and getattr(module, name, None) is not value:
            blocker = Blocker(op="python.setattr", module=paths[id(module)], kind=kinds.LOST_STATE)
            blocker.detail = f"the next call does not see what is assigned to {name}"
            blocker.arguments = [sites.type_text(tensor) for tensor in tensors_of(value)]
            sites.place(blocker, sites.frames_in(current_stack()))
            found.setdefault(((module, name), blocker.source), ((module, name), blocker))
        assign(module, name, value)

    eager = failed.eager()
    with mock.patch.object(nn.Module, "__setattr__", watch):
        eager.once(failed.calls[0])
    return list(found.values())

"""Writes to an input, as to a KV cache, on a route that loses or refuses them."""

import torch

from torch_conformance.contracts.case import Inputs
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.core.vocabulary import Failure, Stage
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.execution.outcome import Outcome
from torch_conformance.graph import sites
from torch_conformance.graph.flat import aliased, written_by
from torch_conformance.graph.recording import record


def lost_writes(failed: FailedCell) -> list[Blocker]:
    """For a cell whose failure is that an input is left as it was."""
    return _writers(failed, kinds.LOST_WRITE, "the caller does not get what it writes to {}")


def refused_writes(failed: FailedCell) -> list[Blocker]:
    """For a cell that fails with an error: would the simplest write to an input fail too?"""
    if not any(call.written for call in failed.reference.calls):
        return []
    outcome = _probe(failed, writes=True)
    if outcome.killed or not outcome.status.is_failure or outcome.stage is Stage.REFERENCE:
        return []
    if _probe(failed, writes=False).status.is_failure:
        return []
    if outcome.kind is Failure.INPUT_WRITE:
        return [one.model_copy(update={"confirmed": False}) for one in lost_writes(failed)]
    said = outcome.message.replace("{", "{{").replace("}", "}}")
    return _writers(failed, kinds.REFUSED_WRITE, f"the route takes no write to {{}}: {said}")


def _writers(failed: FailedCell, kind: str, detail: str) -> list[Blocker]:
    # An exporter may have rewritten the program so that it writes nothing.
    graph, call = record(failed.subject, failed.calls[0]), failed.reference.calls[0]
    names = {node: call.input_name(position) for position, node in enumerate(graph.inputs)}
    return [
        sites.blame(op, kind, detail.format(names[aliased(written)[-1]]))
        for op in graph.ops
        if (written := written_by(op)) and aliased(written)[-1] in names
    ]


class _Accumulate(torch.nn.Module):
    def __init__(self, writes: bool) -> None:
        super().__init__()
        self.writes = writes

    def forward(self, x: torch.Tensor, total: torch.Tensor) -> torch.Tensor:
        return (total.add_(x) if self.writes else total.add(x)) + x


def _probe(failed: FailedCell, *, writes: bool) -> Outcome:
    prober, axes = failed.prober, failed.cell.axes
    ones = torch.ones(2, 2, device=axes.device, dtype=getattr(torch, axes.precision))
    model, inputs = _Accumulate(writes).eval(), [Inputs(ones, ones + 1)]
    return prober.isolated(lambda job, stages: prober.send(model, inputs, (), job, stages))

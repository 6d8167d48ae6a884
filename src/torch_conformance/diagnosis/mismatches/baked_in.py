"""The values that a tracer has kept as constants, where a cell fails on another call."""

from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.execution.outcome import Stages
from torch_conformance.graph.tracing.baked import Tracing


def baked_in(failed: FailedCell) -> list[Blocker]:
    """Nothing for an exporter that builds on torch.export, or if the example itself fails."""
    if failed.program is not None or not failed.failure.failed_call:
        return []
    known = [one for one in failed.reference.faults if one.kind == kinds.BAKED_IN]
    call = failed.reference.calls[failed.failure.failed_call]
    if [one.shape for one in call.inputs] == [one.shape for one in failed.subject.inputs]:
        return known

    def branches(job: Job, stages: Stages) -> list[Blocker]:
        tracing = Tracing(failed.cell.new_exporter(), failed.subject, job)
        return tracing.baked_sizes(tracing.trace(call.inputs), call.label, branches=True)

    named = {one.source for one in known}
    return known + [
        one for one in failed.prober.value_of(branches) or () if one.source not in named
    ]

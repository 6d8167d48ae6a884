"""Values that Python read from a tensor while the model was traced, and that the trace keeps."""

import warnings

from torch import fx
from torch.jit._trace import TracerWarning

from torch_conformance.contracts.job import Job
from torch_conformance.core.record import Blocker
from torch_conformance.diagnosis import kinds
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.execution.outcome import Stages
from torch_conformance.graph import sites
from torch_conformance.graph.recording import record
from torch_conformance.tensors.comparison.outputs import Call, compare

#: How many numbers are tried, each with two more calls of the model.
MAX_READS = 40


def baked_in(failed: FailedCell) -> Blocker | None:
    """The first number read on the failing call whose traced value makes eager wrong too."""
    later = failed.reference.calls[failed.failure.failed_call or 0]
    traced = failed.graph.ops

    def search(job: Job, stages: Stages) -> Blocker | None:
        warned, rule = _warned_lines(failed, job), failed.rule()
        right = Call(later.label, (), failed.eager().once(later.inputs))
        graph, suspect = record(failed.subject, later.inputs), None
        forced: dict[int, int | float] = {}
        for at, first in enumerate(traced):
            if at == len(graph.ops) or len(forced) == MAX_READS:
                break
            second = graph.ops[at]
            if suspect is None and _plain_arguments(first) != _plain_arguments(second):
                # A tracer follows a size that is passed on, so this may be harmless.
                detail = f"from here on, Python does something else on {later.label}"
                suspect = sites.blame(first, kinds.BAKED_IN, detail, confirmed=False)
            if first.target is not second.target:
                break
            read, other = first.meta["val"], second.meta["val"]
            if isinstance(read, int | float) and read != other and _passes(first, warned):
                forced[at] = read
                try:
                    graph = record(failed.subject, later.inputs, forced)
                    decides = compare([right], [graph.run(later.inputs)], rule).problem is not None
                except (RuntimeError, IndexError):
                    decides = True
                if decides:
                    detail = f"the trace holds {read} where {later.label} gives {other}"
                    return sites.blame(first, kinds.BAKED_IN, detail)
        return suspect

    return failed.prober.value_of(search)


def _warned_lines(failed: FailedCell, job: Job) -> set[sites.Frame]:
    """Where the tracer lost a value. Eager also reads the `n` of `x[:n]`, which it follows."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TracerWarning)
        failed.export_again(job)
    return {(one.filename, one.lineno) for one in caught if one.category is TracerWarning}


def _passes(op: fx.Node, lines: set[sites.Frame]) -> bool:
    return not lines.isdisjoint(sites.frames_of(op))


def _plain_arguments(op: fx.Node) -> str:
    return f"{op.target} {fx.node.map_arg((op.args, op.kwargs), lambda node: None)}"

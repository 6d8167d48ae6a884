"""What an export has assumed of its inputs. Each doubt becomes a call, or a fault of the file."""

import contextlib
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from torch_conformance.contracts.exporter import Artifact, Exporter, Subject
from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.exporters.export import Export
from torch_conformance.exporters.torchscript import Trace
from torch_conformance.graph import sites
from torch_conformance.graph.tracing.baked import Tracing
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.carried import Carried
from torch_conformance.tensors.reference.domain import Domain, Sizes
from torch_conformance.tensors.reference.sizes import Resizer
from torch_conformance.tensors.reference.state import Snapshot

#: A dimension without an upper end is followed to this many times a tested change of it.
FURTHER = 1000.0
#: The two sides of a branch may agree where they meet, so it is also tried this many times as far.
DEEPER = 3


@dataclass(frozen=True)
class SizeBranch:
    """Sizes at which the model may take another path than the exporter saw."""

    sizes: Sizes
    #: What to report if they are too large to try. None for sizes that are only worth trying.
    blocker: Blocker | None = None


@dataclass
class Doubts:
    #: What makes the file wrong for some input, whether or not a call shows it.
    faults: list[Blocker] = field(default_factory=list)
    branches: list[SizeBranch] = field(default_factory=list)


def doubts_about(
    artifact: Artifact,
    exporter: Exporter,
    subject: Subject,
    calls: Sequence[Call],
    domain: Domain,
    job: Job,
    *,
    resizes: bool,
) -> Doubts:
    if artifact.program is not None:
        return Doubts(branches=list(_guards(artifact, calls, domain)) if domain.axes else [])
    # A script keeps the model's Python. Of an existing file, only the model can be asked.
    exists = artifact.value is None
    if artifact.kind == "script" or (exists and not domain.axes):
        return Doubts()
    try:
        tracing = Tracing(Trace() if exists else exporter, subject, job)
    except Exception:
        if exists:
            return Doubts()
        raise
    doubts = Doubts([] if exists else tracing.baked_data())
    example, turns = domain.sizes(calls[0].inputs), False
    reads_sizes = any(read.inputs and not read.data for read in tracing.first.reads.values())
    for call in _along_each_dimension(calls, domain) if reads_sizes else ():
        other, sizes = tracing.trace(call.inputs), domain.sizes(call.inputs)
        steps = {name: sizes[name] - size for name, size in example.items() if sizes[name] != size}
        if not exists:
            room = [_room(domain, name, example[name], step) for name, step in steps.items()]
            doubts.faults += tracing.baked_sizes(other, call.label, further=min(room))
        for blocker, turn in tracing.crossings(other):
            turns = True
            # The numbers in that code are tried as sizes, for a model that torch.export refuses.
            for number, name in itertools.product(_numbers_in(blocker), steps):
                if domain.allows({name: number}):
                    doubts.branches.append(SizeBranch(example | {name: number}))
            # Strides round sizes on their way, so the turn is not known exactly.
            for share, beyond in ((1.0, 0), (1.0, 1), (1.25, 1), (DEEPER, 0)):
                aimed = example | {
                    name: _past(example[name], step * turn * share, beyond)
                    for name, step in steps.items()
                }
                if domain.allows(aimed) and min(aimed[name] for name in steps) > 1:
                    blocker.detail = "the trace holds one side of a branch on a size"
                    doubts.branches.append(SizeBranch(aimed, blocker if share < DEEPER else None))
    if turns or (domain.axes and resizes):
        # A remainder or a ratio does not grow in step with a size, and torch.export can follow it.
        before = Snapshot(subject.module)
        with contextlib.suppress(Exception):
            doubts.branches += _guards(Export().export(subject, job), calls, domain)
        before.restore()
    doubts.faults = sites.merged(doubts.faults)
    return doubts


def _numbers_in(blocker: Blocker) -> set[int]:
    return {int(one) for one in re.findall(r"\b\d{2,6}\b", blocker.code or "")}


def _past(size: int, change: float, beyond: int) -> int:
    return round(size + change + math.copysign(beyond, change))


def _room(domain: Domain, name: str, size: int, step: int) -> float:
    high = domain.ranges[name][1]
    return 1.0 if step < 0 else FURTHER if high is None else (high - size) / step


def _along_each_dimension(calls: Sequence[Call], domain: Domain) -> Iterator[Call]:
    """For each dimension, a call in which it has grown, with as few others as possible."""
    example, chosen = domain.sizes(calls[0].inputs), list[str]()
    for name, own in example.items():

        def rank(call: Call, name: str = name, own: int = own) -> tuple[int, bool, int]:
            sizes = domain.sizes(call.inputs)
            moved = sum(sizes[other] != size for other, size in example.items())
            return moved, sizes[name] < own, abs(sizes[name] - own - 32)

        others = [call for call in calls if domain.sizes(call.inputs)[name] not in (own, 0)]
        best = min(others, key=rank, default=None)
        if best and best.label not in chosen:
            chosen.append(best.label)
            yield best


def _guards(artifact: Artifact, calls: Sequence[Call], domain: Domain) -> Iterator[SizeBranch]:
    from torch_conformance.graph.guards import guards_of
    from torch_conformance.graph.resizing import sizes_that_round

    assert artifact.program is not None
    tested = [domain.sizes(call.inputs) for call in calls]
    yield from map(SizeBranch, sizes_that_round(artifact.program, tested[0], domain))
    for guard in guards_of(artifact.program, domain.axes):
        # The exporter takes every size to be at least 2, so a size of 1 shows too little.
        if all(guard.holds(one) for one in tested if min(one[name] for name in guard.names) > 1):
            blocker = guard.blocker.model_copy(update={"kind": kinds.FIXED_SIZE})
            blocker.detail = f"the export assumes {guard.text}"
            # On a GPU, torch chooses among its own kernels by the size of a grid.
            of_grid = calls[0].inputs[0].is_cuda and {65535, 65536} & {*guard.constants}
            for sizes in guard.broken_by(tested[0], domain):
                yield SizeBranch(sizes, None if of_grid else blocker)
                deeper = {
                    name: domain.clamped(name, DEEPER * size) if size > tested[0][name] else size
                    for name, size in sizes.items()
                }
                if not guard.holds(deeper):
                    yield SizeBranch(deeper)


def aim_at(branches: Sequence[SizeBranch], resizer: Resizer) -> list[Blocker]:
    """Add a call for each branch. Returns a fault for each that is too large to try."""
    faults = []
    for branch in branches:
        if not resizer.too_large(branch.sizes):
            if resizer.add_with_ties(branch.sizes) and branch.blocker:
                resizer.add_beside_large(branch.sizes)
        elif branch.blocker and resizer.may_take(branch.sizes):
            untried = ", ".join(f"{name}={size}" for name, size in branch.sizes.items())
            detail = f"{branch.blocker.detail}, and {untried} is too large to try"
            faults.append(branch.blocker.model_copy(update={"detail": detail}))
    return faults


def lost_state(state: Sequence[Carried], artifact: Artifact) -> tuple[list[Blocker], list[Blocker]]:
    """What the artifact has lost, and what it has, which a backend may still lose."""
    # A script keeps all of a module's state, and a graph at most what it writes into buffers.
    kept = [
        one
        for one in state
        if artifact.kind == "script" or (one.in_buffer and artifact.kind != "onnx")
    ]
    return _blamed([one for one in state if one not in kept]), _blamed(kept)


def _blamed(state: Sequence[Carried]) -> list[Blocker]:
    return sites.merged(
        sites.place(
            Blocker(
                op=one.place.op,
                module=one.place.module,
                kind=kinds.LOST_STATE,
                detail=f"a later call depends on {one.name}, which this route does not keep",
            ),
            one.place.frames,
        )
        for one in state
    )

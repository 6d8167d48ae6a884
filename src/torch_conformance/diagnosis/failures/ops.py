"""The ops behind an error or a crash: first what the backend can tell, then what probes show."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from torch import fx

from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.causes import possible_ops_in
from torch_conformance.core.record import Blocker
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.core.wording import partners_text
from torch_conformance.diagnosis.causes import same_cause
from torch_conformance.diagnosis.failures import onnx_origins
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.probes.failed_cell import MORE_PROBES, OUT_OF_PROBES, FailedCell
from torch_conformance.diagnosis.probes.prober import OutOfProbes
from torch_conformance.diagnosis.probes.search import failing_items, shrink
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import with_program_recipes
from torch_conformance.execution.route import configured_backend
from torch_conformance.graph.ops import op_name
from torch_conformance.graph.sites import blame, original_name

NO_GRAPH_FAILS = (
    "No op is to blame: none fails that way alone, nor does the graph of all of them. "
    "The fault is in how the model is captured, called or returns its outputs."
)
_OTHER_ERRORS = "These ops fail alone, but no graph of ops gives the cell's own error."


def named_by_backend(failed: FailedCell) -> Findings:
    told = _ask_backend(failed)
    told.blockers = onnx_origins.trace_back(told.blockers or onnx_origins.named_in(failed), failed)
    return told


def _ask_backend(failed: FailedCell) -> Findings:
    cell, artifact = failed.cell, failed.prepared.artifact
    assert artifact is not None

    def ask(job: Job, stages: Stages) -> tuple[Findings, Outcome | None]:
        notes: list[str] = []
        job.report = lambda field, value: notes.append(value) if field == "notes" else None
        job.in_fork = failed.prober.in_fork
        backend = configured_backend(cell)
        blockers = backend.blockers(with_program_recipes(cell, artifact), failed.stage, job)
        return Findings(blockers, " ".join(notes) or None), failed.prober.killed

    told, killed = failed.prober.value_of(ask, failed.job.folder) or (Findings(), None)
    failed.prober.killed = failed.prober.killed or killed
    return told


def probe_ops(failed: FailedCell) -> Findings:
    """Probe each distinct op alone. If none gives the cell's error, look for ops that do so."""
    findings, explained = Findings(), False
    try:
        for alike, outcome in _failing_alone(failed):
            is_the_cells = same_cause(outcome, failed.failure)
            explained |= is_the_cells
            if explained and failed.stage is Stage.RUN:
                # Each of these probes is compiled and run.
                failed.probes_left = min(failed.probes_left, MORE_PROBES)
            # An exporter may drop an op whose result is not used, or need it for its shape.
            used = [op for op in alike if op in failed.graph.live]
            confirmed = bool(used) or is_the_cells
            findings.blockers += [
                blame(op, kind_of(outcome), outcome.message, confirmed=confirmed)
                for op in used or alike
            ]
        if not explained and failed.fails_alike(failed.graph.ops):
            # A tool fails at the last of them.
            ops = narrowed(failed, shrink)
            blocker = blame_together(ops[-1], ops, kind_of(failed.failure), failed.failure)
            blocker.confirmed = failed.probes_left > 0
            findings.blockers.append(blocker)
            findings.note = None if failed.probes_left else OUT_OF_PROBES
        elif not explained:
            findings.note = _OTHER_ERRORS if findings.blockers else NO_GRAPH_FAILS
            findings.no_graph_fails = True
    except _RouteIsBroken:
        findings.note = "No op is to blame: a model of one addition fails on this route too."
    except OutOfProbes:
        findings.note = OUT_OF_PROBES
    return findings


def kind_of(outcome: Outcome) -> str:
    if outcome.stage is Stage.COMPARE:
        return kinds.WRONG
    return f"{'crashes' if outcome.status is Status.CRASH else 'fails'} at {outcome.stage}"


class _RouteIsBroken(Exception):
    """Even a model of one addition fails."""


def _failing_alone(failed: FailedCell) -> Iterator[tuple[list[fx.Node], Outcome]]:
    # Up to `load`, only types, shapes and constants decide. After that each op has its own data.
    by_signature = failed.stage.position < Stage.RUN.position
    alike: dict[str, list[fx.Node]] = defaultdict(list)
    for op, summary in failed.summaries.items():
        if not summary.is_noop:
            site = f"{summary.signature} {op.meta.get('stack_trace')}"
            alike[summary.signature if by_signature else site].append(op)
    outcomes: dict[str, Outcome] = {}

    def blocks(outcome: Outcome) -> bool:
        return outcome.status.is_failure and outcome.stage is failed.stage and not outcome.killed

    def fails(keys: Sequence[str]) -> bool:
        ops = [op for key in keys for op in (alike[key][:1] if by_signature else alike[key])]
        outcome = outcomes[keys[0]] = failed.probe(ops, connected=False)
        is_later = (outcome.stage or Stage.BUILD).position > failed.stage.position
        return outcome.killed or (outcome.status.is_failure and not is_later)

    # The ops that the error names come first, so that the rest most likely pass in one probe.
    named = possible_ops_in(failed.failure.message)
    suspects = {key: ops for key, ops in alike.items() if op_name(ops[0].target) in named}
    others = {key: ops for key, ops in alike.items() if key not in suspects}
    batches = (_batches(group, failed, whole=not by_signature) for group in (suspects, others))
    for batch in itertools.chain(*batches):
        for key in failing_items(batch, fails):
            if blocks(outcomes[key]):
                if blocks(failed.probe([], connected=False)):
                    raise _RouteIsBroken
                yield alike[key], outcomes[key]


#: What the operands and results of the ops in one probe may take up.
BATCH_BYTES = 256 << 20


def _batches(
    alike: dict[str, list[fx.Node]], failed: FailedCell, *, whole: bool
) -> list[list[str]]:
    batches: list[list[str]] = [[]]
    room = BATCH_BYTES
    for key, ops in alike.items():
        size = failed.summaries[ops[0]].size * (len(ops) if whole else 1)
        if size > room and batches[-1]:
            batches.append([])
            room = BATCH_BYTES
        batches[-1].append(key)
        room -= size
    return batches


def narrowed(
    failed: FailedCell,
    search: Callable[..., Iterable[list[fx.Node]]],
    ops: list[fx.Node] | None = None,
) -> list[fx.Node]:
    """The fewest of `ops`, or of all, that `search` finds to fail as the cell does. They must."""
    ops = ops or failed.graph.ops
    with contextlib.suppress(OutOfProbes):
        for shorter in search(ops, failed.fails_alike):
            ops = shorter
    return ops


def blame_together(op: fx.Node, ops: Sequence[fx.Node], kind: str, failure: Outcome) -> Blocker:
    """An exporter makes several ops of one call, and those are not each other's partners."""
    blocker = blame(op, kind, failure.message)
    calls = {_call_of(one): original_name(one) for one in ops if _call_of(one) != _call_of(op)}
    blocker.together_with = list(dict.fromkeys(calls.values()))
    if blocker.together_with:
        blocker.detail = f"{partners_text(blocker)}: {blocker.detail}"
    return blocker


def _call_of(op: fx.Node) -> tuple[str, str]:
    """The same for all ops that one op of the model has become."""
    name, history = op.name, op.meta.get("from_node")
    while history:
        name, history = history[0].name, history[0].from_node
    return original_name(op), name

"""Why the outputs are wrong: lost state or writes, tracing, wrong ops, or rounding."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.core.vocabulary import Failure
from torch_conformance.diagnosis.causes import same_cause
from torch_conformance.diagnosis.failures.ops import (
    BATCH_BYTES,
    NO_GRAPH_FAILS,
    blame_together,
    narrowed,
)
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.input_writes import lost_writes
from torch_conformance.diagnosis.mismatches.baked_in import baked_in
from torch_conformance.diagnosis.mismatches.lost_state import lost_first_values, lost_state
from torch_conformance.diagnosis.mismatches.rounding import Errors, errors_of, in_float64
from torch_conformance.diagnosis.mismatches.wrong_ops import WrongOp, wrong_ops
from torch_conformance.diagnosis.probes.failed_cell import MORE_PROBES, OUT_OF_PROBES, FailedCell
from torch_conformance.diagnosis.probes.prober import OutOfProbes
from torch_conformance.diagnosis.probes.search import shortest_start, shrink
from torch_conformance.execution.outcome import Stages
from torch_conformance.graph import sites
from torch_conformance.graph.cutting import cut
from torch_conformance.graph.flat import aliased, selects_by_value, tensors_of
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare

#: Of ops that fail only together, up to this many are each tested for overwriting an input.
MAX_TOGETHER = 8


def explain_mismatch(failed: FailedCell) -> Findings:
    if lost := (failed.failure.failed_call and lost_state(failed)) or lost_first_values(failed):
        return Findings(lost)
    findings = Findings(lost_writes(failed) if failed.failure.kind is Failure.INPUT_WRITE else [])
    findings.blockers += baked_in(failed)
    explained, wrong_alone, probes = bool(findings.blockers), set(), failed.probes_left
    try:
        for wrong in wrong_ops(failed) if failed.failure.kind is not Failure.STRUCTURE else ():
            findings.blockers.append(_blame(wrong, failed))
            wrong_alone.add(failed.graph.ops[wrong.position])
            if explained := explained or wrong.decisive:
                failed.probes_left = min(failed.probes_left, MORE_PROBES)
        if explained:
            failed.probes_left = probes
            _among_the_rest(
                [op for op in failed.graph.ops if op not in wrong_alone], failed, findings
            )
        else:
            if findings.blockers:
                findings.note = "No op's error alone is enough to make the outputs wrong."
            _as_a_whole(failed, findings)
    except OutOfProbes:
        findings.note = OUT_OF_PROBES
    return findings


def _among_the_rest(ops: list[fx.Node], failed: FailedCell, findings: Findings) -> None:
    """Beside the culprits, other ops may go wrong together. A large model is not built again."""
    if sum(summary.size for summary in failed.summaries.values()) > BATCH_BYTES:
        return
    errors = _errors_of_ops(ops, failed)
    if errors and not errors.is_rounding and failed.fails_alike(ops):
        findings.blockers.append(_blame_the_few(narrowed(failed, shrink, ops), failed))


def _blame_the_few(ops: Sequence[fx.Node], failed: FailedCell) -> Blocker:
    # A wrong number starts at the first op that computes.
    first = next((op for op in ops if len(aliased(op)) == 1), ops[-1])
    blocker = blame_together(first, ops, kinds.WRONG, failed.failure)
    blocker.confirmed = failed.probes_left > 0
    return _overwriting(ops, failed) or blocker


def _blame(wrong: WrongOp, failed: FailedCell) -> Blocker:
    errors = wrong.errors
    detail = f"given eager's inputs, {wrong.problem}{f'; {errors}' if errors else ''}"
    rounds = errors is not None and errors.is_rounding
    kind = kinds.ROUNDING if rounds else kinds.WRONG
    op = failed.graph.ops[wrong.position]
    return sites.blame(op, kind, detail, confirmed=wrong.decisive and not rounds)


def _as_a_whole(failed: FailedCell, findings: Findings) -> None:
    """No op is wrong alone, so errors pile up, or ops go wrong together, as when fused."""
    ops = failed.graph.ops
    may_round = failed.failure.kind not in (Failure.DTYPE, Failure.STRUCTURE, Failure.SHAPE)
    # Rounding changes a shape only by moving a value across the threshold of a selection.
    may_round |= failed.failure.kind is Failure.SHAPE and any(map(selects_by_value, ops))
    errors = _errors_of_model(failed) if may_round else None
    # A graph that ends at an op which departs fails too, so cutting would lead only to that op.
    may_cut = not findings.blockers
    if may_round and errors is None and may_cut and failed.fails_alike(ops):
        # An index or a count has no rounding error, but the floats that it comes from do.
        errors = _errors_of_ops(narrowed(failed, shortest_start), failed)
    if errors and errors.is_rounding:
        # Where exactly rounding crosses the tolerance depends on the processor.
        detail = f"rounding has piled up past the tolerance by here; {errors}"
        last = narrowed(failed, shortest_start)[-1]
        findings.blockers.insert(0, sites.blame(last, kinds.ROUNDING, detail, confirmed=False))
        findings.note = "No op is to blame: the model is as sensitive to rounding in eager PyTorch."
    elif may_cut and not failed.fails_alike(ops):
        findings.note, findings.no_graph_fails = NO_GRAPH_FAILS, True
    elif may_cut:
        ops = narrowed(failed, shrink)
        findings.blockers.append(blocker := _blame_the_few(ops, failed))
        results = tensors_of([op.meta.get("val") for op in ops])
        floats = blocker.kind == kinds.WRONG and any(one.is_floating_point() for one in results)
        findings.note = None if failed.probes_left else OUT_OF_PROBES
        if errors:
            blocker.detail += f"; {errors}"
        elif may_round and floats and len(ops) > 1:
            blocker.confirmed = False
            findings.note = "It may be rounding, as in a near tie: float64 could not tell."


def _overwriting(ops: Sequence[fx.Node], failed: FailedCell) -> Blocker | None:
    """The op whose own result is right, but after which a tensor that it has read is not."""

    def overwrites(count: int, job: Job, stages: Stages) -> bool:
        part = cut(failed.graph, ops[:count], failed.replayable_calls, connected=True)
        part.read_operands_again()
        seen: list[Any] = []
        outcome = failed.prober.send_subgraph(part, job, stages, seen)
        results = [Call("", (), call.expected[0]) for call, _ in seen]
        own = compare(results, [actuals[0] for _, actuals in seen], failed.rule())
        return same_cause(outcome, failed.failure) and not own.problem

    with contextlib.suppress(OutOfProbes):
        for count, op in enumerate(ops if len(ops) <= MAX_TOGETHER else (), 1):
            views = (view for read in op.all_input_nodes for view in aliased(read))
            shares_operand = len(aliased(op)) == 1 and any(len(view.users) > 1 for view in views)
            if shares_operand and failed.prober.value_of(functools.partial(overwrites, count)):
                detail = "its own result is right, but the ops after it read a changed operand"
                return sites.blame(op, kinds.OVERWRITES, detail)
    return None


def _errors_of_model(failed: FailedCell) -> Errors | None:
    at = failed.failure.failed_call or 0
    inputs = failed.reference.calls[at].inputs

    def measure(job: Job, stages: Stages) -> Errors | None:
        actuals, eager = failed.outputs_of_backend(job, stages)[at], failed.eager()
        call = Call("", inputs, eager.once(inputs))
        return _errors_where_wrong(eager.module, call, actuals, failed.rule())

    return failed.prober.value_of(measure)


def _errors_of_ops(ops: Sequence[fx.Node], failed: FailedCell) -> Errors | None:
    def measure(job: Job, stages: Stages) -> Errors | None:
        part = cut(failed.graph, ops, failed.replayable_calls, connected=True)
        seen: list[Any] = []
        failed.prober.send_subgraph(part, job, stages, seen)
        call, actuals = seen[-1]
        return _errors_where_wrong(part.module, call, actuals, failed.rule())

    return failed.prober.value_of(measure)


def _errors_where_wrong(
    module: torch.nn.Module, call: Call, actuals: Sequence[torch.Tensor], rule: Rule
) -> Errors | None:
    """Of the outputs that are out of tolerance, the one that looks least like rounding."""
    exacts = in_float64(module, call.inputs) or ()
    measured = [
        errors_of(actual, eager, exact)
        for actual, eager, exact in zip(actuals, call.expected, exacts, strict=False)
        if compare([Call("", (), eager)], [actual], rule).problem
    ]
    return max(
        filter(None, measured), key=lambda one: (not one.is_rounding, one.backend), default=None
    )

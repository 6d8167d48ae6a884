"""Why the outputs are wrong: lost state, tracing, one wrong op, or rounding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from torch_conformance.contracts.job import Job
from torch_conformance.core.record import Blocker
from torch_conformance.core.vocabulary import Failure
from torch_conformance.diagnosis import kinds
from torch_conformance.diagnosis.failures.ops import NO_GRAPH_FAILS, blame_together, narrowed
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.mismatches.baked_in import baked_in
from torch_conformance.diagnosis.mismatches.lost_state import lost_state
from torch_conformance.diagnosis.mismatches.rounding import Errors, errors_of, in_float64
from torch_conformance.diagnosis.mismatches.wrong_ops import wrong_ops
from torch_conformance.diagnosis.probes.failed_cell import OUT_OF_PROBES, FailedCell
from torch_conformance.diagnosis.probes.prober import OutOfProbes
from torch_conformance.diagnosis.probes.search import shortest_start, shrink
from torch_conformance.execution.outcome import Stages
from torch_conformance.graph import sites
from torch_conformance.graph.cutting import cut
from torch_conformance.graph.flat import aliased, tensors_of
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare


def explain_mismatch(failed: FailedCell) -> Findings:
    findings = Findings()
    if failed.failure.failed_call:
        if lost := lost_state(failed):
            return Findings(lost)
        if failed.program is None and (baked := baked_in(failed)):
            findings.blockers.append(baked)
            if baked.confirmed:
                return findings
    try:
        if wrong := _first_wrong_op(failed, findings):
            return Findings([wrong])
        _as_a_whole(failed, findings)
    except OutOfProbes:
        findings.note = OUT_OF_PROBES
    return findings


def _first_wrong_op(failed: FailedCell, findings: Findings) -> Blocker | None:
    """The ops that depart to no effect are added to `findings`."""
    if failed.failure.kind is Failure.STRUCTURE:
        return None
    for wrong in wrong_ops(failed):
        op, errors = failed.graph.ops[wrong.position], wrong.errors
        detail = f"given eager's inputs, {wrong.problem}{f'; {errors}' if errors else ''}"
        rounds = errors is not None and errors.is_rounding
        kind = kinds.ROUNDING if rounds else kinds.WRONG
        blocker = sites.blame(op, kind, detail, confirmed=wrong.decisive and not rounds)
        if wrong.decisive:
            return blocker
        findings.blockers.append(blocker)
        findings.note = "No op's error alone is enough to make the outputs wrong."
    return None


def _as_a_whole(failed: FailedCell, findings: Findings) -> None:
    """No op is wrong alone, so errors pile up, or ops go wrong together, as when fused."""
    ops = failed.graph.ops
    may_round = failed.failure.kind not in (Failure.DTYPE, Failure.STRUCTURE)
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
        findings.note = NO_GRAPH_FAILS
    elif may_cut:
        ops = narrowed(failed, shrink)
        # A wrong number starts at the first op that computes.
        first = next((op for op in ops if len(aliased(op)) == 1), ops[-1])
        blocker = blame_together(first, ops, kinds.WRONG, failed)
        findings.blockers.append(blocker)
        floats = any(one.is_floating_point() for one in tensors_of(first.meta.get("val")))
        findings.note = None if failed.probes_left else OUT_OF_PROBES
        if errors:
            blocker.detail += f"; {errors}"
        elif may_round and floats and len(ops) > 1:
            blocker.confirmed = False
            findings.note = "It may be rounding, as in a near tie: float64 could not tell."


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

"""Why the outputs are wrong: a recipe, lost state, tracing, one wrong op, or rounding."""

import contextlib
from collections.abc import Sequence

import torch
from torch import fx

from torch_conformance.comparison.outputs import Rule, compare
from torch_conformance.diagnosis import later_calls, sites
from torch_conformance.diagnosis.causes import same_cause
from torch_conformance.diagnosis.departures import Errors, departures, errors_of, in_float64
from torch_conformance.diagnosis.errors import in_context
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.inquiry import MAX_PROBES, Inquiry
from torch_conformance.diagnosis.probing import OutOfProbes
from torch_conformance.diagnosis.search import shortest_start
from torch_conformance.execution.job import Job
from torch_conformance.execution.outcome import Stages
from torch_conformance.exporters.flattening import tensors_in
from torch_conformance.recipes.api import Point
from torch_conformance.reference.eager import Eager, fresh
from torch_conformance.results.record import Blocker
from torch_conformance.sources.case import Inputs

WRONG = "wrong result"
ROUNDING = "rounding"


def recipe_that_changes_eager(inquiry: Inquiry) -> Blocker | None:
    cell, reference = inquiry.cell, inquiry.reference
    tolerances = (reference.tolerance, *cell.tolerances)
    rule = Rule(tolerances=tolerances, custom=reference.custom, precision=cell.precision)

    def problem_of(module: torch.nn.Module) -> str | None:
        with torch.no_grad():
            flat = [fresh(tensors_in(module(*fresh(call.inputs)))) for call in reference.calls]
        return compare(reference.calls, [reference.nest(one) for one in flat], rule).problem

    def blocker(names: Sequence[str], problem: str) -> Blocker:
        detail = f"in eager PyTorch, with no backend: {problem}"
        return Blocker(op=f"recipe {'+'.join(names)}", kind="changes the result", detail=detail)

    def test(job: Job, stages: Stages) -> Blocker | None:
        eager = Eager(inquiry.subject.module, inquiry.subject.signature.inputs)
        if on_module := cell.recipes_at(Point.MODULE):
            problem = problem_of(inquiry.subject.flattened())
            eager.snapshot.restore()
            if problem:
                return blocker([recipe.name for recipe in on_module], problem)
        program = inquiry.program
        for recipe in cell.recipes_at(Point.PROGRAM):
            program = recipe.apply(program)
            assert program is not None
            problem = problem_of(program.module())
            eager.snapshot.restore()
            if problem:
                return blocker([recipe.name], problem)
        return None

    found = inquiry.prober.isolated(test) if cell.recipes else None
    return found if isinstance(found, Blocker) else None


def explain_mismatch(inquiry: Inquiry) -> Findings:
    findings = Findings()
    if inquiry.failure.failed_call:
        if lost := later_calls.lost_state(inquiry):
            return Findings(lost)
        if inquiry.program is None and (baked_in := later_calls.baked_in(inquiry)):
            findings.blockers.append(baked_in)
            if baked_in.confirmed:
                return findings
    try:
        if wrong := _first_wrong_op(inquiry):
            return wrong
        if not findings.blockers:
            _as_a_whole(inquiry, findings)
    except OutOfProbes:
        findings.note = f"The search ended after {MAX_PROBES} probes."
    return findings


def _first_wrong_op(inquiry: Inquiry) -> Findings | None:
    if inquiry.failure.message.startswith("structure"):
        return None
    suspects = []
    for departure in departures(inquiry):
        op, errors = inquiry.graph.ops[departure.position], departure.errors
        detail = f"given eager's inputs, {departure.problem}{f'; {errors}' if errors else ''}"
        rounds = errors is not None and errors.is_rounding
        kind = ROUNDING if rounds else WRONG
        suspects.append(sites.blame(op, kind, detail, confirmed=departure.decisive and not rounds))
        if departure.decisive:
            return Findings(suspects[-1:])
    if not suspects:
        return None
    note = "No op's error alone is enough to make the outputs wrong. These depart from eager."
    return Findings(suspects, note)


def _as_a_whole(inquiry: Inquiry, findings: Findings) -> None:
    """No op is wrong alone, so errors pile up, or ops go wrong together, as when fused."""

    def measure(job: Job, stages: Stages) -> Errors | None:
        at = inquiry.failure.failed_call or 0
        actual, module = inquiry.outputs_of_backend(job, stages)[at], inquiry.subject.flattened()
        inputs = inquiry.reference.calls[at].inputs
        exact = in_float64(module, inputs) or ()
        eager = Eager(module, Inputs(*inputs)).once(inputs)
        measured = [errors_of(*three) for three in zip(actual, eager, exact, strict=False)]
        return max(filter(None, measured), key=lambda errors: errors.backend, default=None)

    errors = inquiry.prober.isolated(measure)
    if not (isinstance(errors, Errors) and errors.is_rounding):
        in_context(inquiry, findings, WRONG)
        if isinstance(errors, Errors) and findings.blockers:
            findings.blockers[-1].detail += f"; {errors}"
        return

    def fails(ops: Sequence[fx.Node]) -> bool:
        return same_cause(inquiry.probe(ops, connected=True), inquiry.failure)

    ops = inquiry.graph.ops
    with contextlib.suppress(OutOfProbes):
        for shorter in shortest_start(ops, fails):
            ops = shorter
    # Where exactly rounding crosses the tolerance depends on the processor.
    detail = f"rounding has piled up past the tolerance by here; {errors}"
    findings.blockers.append(sites.blame(ops[-1], ROUNDING, detail, confirmed=False))
    findings.note = "No op is wrong: the model is as sensitive to rounding in eager PyTorch."

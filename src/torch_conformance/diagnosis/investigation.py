"""The task that diagnoses a failed cell, inside a worker."""

import contextlib

from torch_conformance.core import kinds
from torch_conformance.core.vocabulary import Stage
from torch_conformance.diagnosis.failures.exporting import explain_export
from torch_conformance.diagnosis.failures.fixed_sizes import fixed_sizes
from torch_conformance.diagnosis.failures.ops import named_by_backend, probe_ops
from torch_conformance.diagnosis.failures.submodules import blame_module, smallest_failing
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.input_writes import refused_writes
from torch_conformance.diagnosis.mismatches.baked_in import baked_in
from torch_conformance.diagnosis.mismatches.explain import explain_mismatch
from torch_conformance.diagnosis.mismatches.lost_state import carried_tensors
from torch_conformance.diagnosis.mismatches.quantized import explain_quantized
from torch_conformance.diagnosis.mismatches.recipe_effects import recipe_that_changes_eager
from torch_conformance.diagnosis.mismatches.wrong_line import first_wrong_line
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.diagnosis.probes.prober import OutOfProbes
from torch_conformance.graph.sites import merged


def investigate(failed: FailedCell) -> Findings:
    if failed.prepared.subject is None:
        return Findings(note="No op is to blame: a recipe failed before the export began.")
    # An exporter's decomposition of an op may itself be the fault, which its parts do not have.
    if failed.program and len(failed.replayable_calls) < len(failed.probed_calls):
        failed = failed.before_translation() or failed
        findings = _explain(failed)
    elif (findings := _explain(failed)).no_graph_fails and (own := failed.before_translation()):
        again = _explain(own)
        failed, findings = (own, again) if again.blockers else (failed, findings)
    if findings.no_graph_fails and not findings.blockers:
        with contextlib.suppress(OutOfProbes):
            findings = _in_the_python(failed) or findings
    findings.blockers = sorted(merged(findings.blockers), key=lambda one: not one.confirmed)
    findings.note = kinds.advice_for(findings.blockers, findings.note)
    if killed := failed.prober.killed:
        findings.interrupted = True
        findings.note = f"The list may be incomplete: a probe was stopped ({killed.message})."
    return findings


def _explain(failed: FailedCell) -> Findings:
    if failed.stage is Stage.EXPORT:
        return explain_export(failed)
    wrong = failed.stage is Stage.COMPARE
    if wrong and (recipe := recipe_that_changes_eager(failed)):
        return Findings([recipe])
    if wrong and (quantized := explain_quantized(failed)):
        return quantized
    if failed.cell.new_exporter().makes == "script":
        note = "A scripted model has no FX graph, so this is the smallest module that fails alone."
        return Findings([blame_module(smallest_failing(failed), failed)], note)
    fixed = fixed_sizes(failed)
    if any(blocker.confirmed for blocker in fixed):
        return Findings(fixed)
    findings = _explain_mismatch(failed) if wrong else _explain_error(failed)
    findings.blockers += fixed
    return findings


def _explain_mismatch(failed: FailedCell) -> Findings:
    told = named_by_backend(failed) if any(failed.subject.dynamic) else Findings()
    return told if told.blockers else explain_mismatch(failed)


def _explain_error(failed: FailedCell) -> Findings:
    findings = named_by_backend(failed)
    # The op that fails at another size is seldom the one that has fixed the size.
    failing = {blocker.source for blocker in findings.blockers}
    findings.blockers[:0] = [one for one in baked_in(failed) if one.source not in failing]
    if not findings.blockers:
        findings = probe_ops(failed)
    with contextlib.suppress(OutOfProbes):
        findings.blockers += refused_writes(failed)
    return findings


def _in_the_python(failed: FailedCell) -> Findings | None:
    """For a fault that no graph of the model's ops has."""
    part = smallest_failing(failed)
    if failed.stage is Stage.COMPARE and (line := first_wrong_line(part, failed)):
        # Tracing is a call too, so state that is no buffer can spoil even the first.
        state = carried_tensors(failed)
        for blocker in state:
            blocker.confirmed = blocker.source == line.source
        return Findings(state if any(one.confirmed for one in state) else [line, *state])
    note = "No graph of ops fails that way, so look at this module's Python: it fails alone."
    return Findings([blame_module(part, failed)], note) if part.path else None

"""The task that diagnoses a failed cell, inside a worker."""

from torch_conformance.core.vocabulary import Stage
from torch_conformance.diagnosis import kinds
from torch_conformance.diagnosis.failures.exporting import explain_export
from torch_conformance.diagnosis.failures.fixed_sizes import fixed_sizes
from torch_conformance.diagnosis.failures.ops import NO_GRAPH_FAILS, explain_error
from torch_conformance.diagnosis.failures.submodules import explain_by_submodule, in_a_submodule
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.mismatches.explain import explain_mismatch
from torch_conformance.diagnosis.mismatches.recipe_effects import recipe_that_changes_eager
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.graph.sites import merged


def investigate(failed: FailedCell) -> Findings:
    if failed.prepared.subject is None:
        return Findings(note="No op is to blame: a recipe failed before the export began.")
    before = set(failed.known_probes)
    findings = _explain(failed)
    if findings.note == NO_GRAPH_FAILS and not findings.blockers:
        findings = in_a_submodule(failed) or findings
    findings.blockers = sorted(merged(findings.blockers), key=lambda one: not one.confirmed)
    advice = (kinds.ADVICE.get(blocker.kind) for blocker in findings.blockers)
    findings.note = " ".join(dict.fromkeys(filter(None, [findings.note, *advice]))) or None
    if killed := failed.prober.killed:
        findings.interrupted = True
        findings.note = f"The list may be incomplete: a probe was stopped ({killed.message})."
    findings.learned = {key: one for key, one in failed.known_probes.items() if key not in before}
    return findings


def _explain(failed: FailedCell) -> Findings:
    if failed.stage is Stage.EXPORT:
        return explain_export(failed)
    wrong = failed.stage is Stage.COMPARE
    if wrong and (recipe := recipe_that_changes_eager(failed)):
        return Findings([recipe])
    if failed.cell.new_exporter().makes == "script":
        return explain_by_submodule(failed)
    fixed = fixed_sizes(failed)
    if any(blocker.confirmed for blocker in fixed):
        return Findings(fixed)
    findings = explain_mismatch(failed) if wrong else explain_error(failed)
    findings.blockers += fixed
    return findings

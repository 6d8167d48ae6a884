"""The task that diagnoses a failed cell, inside a worker."""

from torch_conformance.core.vocabulary import Stage
from torch_conformance.diagnosis.failures.exporting import explain_export
from torch_conformance.diagnosis.failures.ops import explain_error
from torch_conformance.diagnosis.failures.submodules import explain_by_submodule
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.mismatches.explain import explain_mismatch
from torch_conformance.diagnosis.mismatches.recipe_effects import recipe_that_changes_eager
from torch_conformance.diagnosis.probes.inquiry import Inquiry
from torch_conformance.graph.sites import merged


def investigate(inquiry: Inquiry) -> Findings:
    before = set(inquiry.remembered)
    findings = _explain(inquiry)
    findings.blockers = merged(findings.blockers)
    findings.learned = {key: one for key, one in inquiry.remembered.items() if key not in before}
    return findings


def _explain(inquiry: Inquiry) -> Findings:
    if inquiry.stage is Stage.EXPORT:
        return explain_export(inquiry)
    wrong = inquiry.stage is Stage.COMPARE
    if wrong and (recipe := recipe_that_changes_eager(inquiry)):
        return Findings([recipe])
    if inquiry.cell.new_exporter().makes == "script":
        return explain_by_submodule(inquiry)
    return explain_mismatch(inquiry) if wrong else explain_error(inquiry)

"""The task that diagnoses a failed cell, inside a worker."""

from torch_conformance.diagnosis.errors import explain_error
from torch_conformance.diagnosis.exporting import explain_export
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.inquiry import Inquiry
from torch_conformance.diagnosis.mismatch import explain_mismatch
from torch_conformance.diagnosis.recipe_effects import recipe_that_changes_eager
from torch_conformance.diagnosis.sites import merged
from torch_conformance.diagnosis.submodules import explain_by_submodule
from torch_conformance.vocabulary import Stage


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

"""The job of `verify`: a cell's comparison, with an existing file in place of its route."""

from dataclasses import replace
from pathlib import Path

from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import has_fixed_shapes
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.execution.comparing import rule_for, run_and_compare
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.prepare import Prepared
from torch_conformance.execution.quantization.existing import compare_with_floats
from torch_conformance.execution.route import configured_backend
from torch_conformance.shipping.worker.file_runner import FileRunner
from torch_conformance.shipping.worker.matching import Hints
from torch_conformance.shipping.worker.naming import interface_of
from torch_conformance.shipping.worker.script_process import open_file
from torch_conformance.suite.matrix.cell import Cell


def compare_file(
    file: Path, hints: Hints, cell: Cell, prepared: Prepared, job: Job, stages: Stages
) -> Outcome:
    case, subject, reference = prepared.case, prepared.subject, prepared.reference
    assert case and subject and reference and prepared.artifact
    interface = interface_of(case.module, subject)
    hints = replace(hints, writes=any(call.written for call in reference.calls))
    if hints.without:
        job.note(f"Not compared: {', '.join(hints.without)}.")

    try:
        stages.enter(Stage.LOAD)
        backend = configured_backend(cell)
        settings = backend.settings(job) | {"arguments": interface.arguments}
        model = open_file(backend, file, settings, job)
        if any(subject.dynamic) and has_fixed_shapes(model):
            message = "the file has fixed shapes, so it was not run with dynamic ones"
            return Outcome(Status.FAIL, Stage.LOAD, message, kind=Failure.SHAPE)
        runner = FileRunner(model, subject, interface, hints, job)
    except Exception as error:
        return stages.outcome_of(error)
    if cell.axes.quantization != "none":
        rule, emulated = rule_for(cell, reference, backend), bool(backend.out_of_reach())
        return compare_with_floats(runner, reference, rule, job, stages, emulated=emulated)
    return run_and_compare(cell, backend, runner, prepared.artifact, reference, job, stages)

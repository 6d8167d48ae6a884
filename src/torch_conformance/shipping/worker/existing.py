"""The job of `verify`: a cell's comparison, with an existing file in place of its route."""

from dataclasses import replace
from pathlib import Path

from torch_conformance.contracts.backend import Backend
from torch_conformance.contracts.exporter import Subject
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import LoadedModel, has_fixed_shapes
from torch_conformance.core.sizes import range_text
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.execution.comparing import run_and_compare
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.prepare import Prepared
from torch_conformance.execution.quantization.existing import compare_with_floats, with_type_of
from torch_conformance.execution.route import configured_backend
from torch_conformance.shipping.worker.file_runner import FileRunner, is_narrow
from torch_conformance.shipping.worker.matching import Hints
from torch_conformance.shipping.worker.naming import Interface, interface_of
from torch_conformance.shipping.worker.script_process import open_file
from torch_conformance.suite.matrix.cell import Cell


def open_existing(
    file: Path, cell: Cell, interface: Interface, job: Job
) -> tuple[Backend, LoadedModel]:
    backend = configured_backend(cell)
    settings = backend.settings(job) | {"arguments": interface.arguments}
    return backend, open_file(backend, file, settings, job)


def compare_file(
    file: Path, hints: Hints, cell: Cell, prepared: Prepared, job: Job, stages: Stages
) -> Outcome:
    case, subject, reference = prepared.case, prepared.subject, prepared.reference
    assert case and subject and reference and prepared.artifact
    interface = interface_of(case.module, subject)
    hints = replace(hints, writes=any(call.written for call in reference.calls))
    job.note(f"Compared on {_domain_text(subject, interface)}.")
    if hints.without:
        job.note(f"Not compared: {', '.join(hints.without)}.")

    try:
        stages.enter(Stage.LOAD)
        backend, model = open_existing(file, cell, interface, job)
        if any(subject.dynamic) and has_fixed_shapes(model):
            message = "the file has fixed shapes, so it was not run with dynamic ones"
            return Outcome(Status.FAIL, Stage.LOAD, message, kind=Failure.SHAPE)
        runner = FileRunner(model, subject, interface, hints, job)
        cell = with_type_of(file, cell, case.module, job)
    except Exception as error:
        return stages.outcome_of(error)
    if cell.axes.quantization != "none":
        outcome = compare_with_floats(cell, backend, runner, reference, job, stages, hints.fidelity)
    else:
        outcome = run_and_compare(cell, backend, runner, prepared.artifact, reference, job, stages)
    try:
        if outcome.status is Status.PASS and hints.folder and case.check_folder:
            case.check_folder(hints.folder, is_narrow(cell, backend))
    except Exception as error:
        return stages.outcome_of(error)
    return outcome


def _domain_text(subject: Subject, interface: Interface) -> str:
    names = interface.names.inputs
    axes = subject.dynamic or [{}] * len(names)
    shapes = [
        f"{name}[{', '.join(str(own.get(*axis)) for axis in enumerate(tensor.shape))}]"
        for name, tensor, own in zip(names, subject.inputs, axes, strict=True)
    ]
    limits = [f"{name} from {range_text(span)}" for name, span in subject.ranges.items()]
    limits += [f"{names[at]} from {low} to {high}" for at, (low, high) in subject.values.items()]
    shown = ", ".join(shapes[:4] + ["..."] * (len(shapes) > 4))
    return f"{shown}, with {', '.join(limits)}" if limits else shown

"""The job of `verify`: a cell's comparison, with an existing file in place of its route."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from torch_conformance.contracts.backend import Backend
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.vocabulary import Failure
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.prepare import Prepared
from torch_conformance.execution.route import route
from torch_conformance.execution.shipping.file_runner import FileRunner
from torch_conformance.execution.shipping.matching import Hints
from torch_conformance.execution.shipping.naming import interface_of
from torch_conformance.execution.shipping.script_process import open_file
from torch_conformance.suite.matrix.cell import Cell


class _FixedShapes(StageFailure):
    kind = Failure.SHAPE


def compare_file(
    file: Path, hints: Hints, cell: Cell, prepared: Prepared, job: Job, stages: Stages
) -> Outcome:
    case, subject, reference = prepared.case, prepared.subject, prepared.reference
    assert case and subject and reference and prepared.artifact
    interface = interface_of(case.module, subject.signature)
    hints = replace(hints, writes=any(call.written for call in reference.calls))
    if hints.without:
        job.note(f"Not compared: {', '.join(hints.without)}.")

    def load(backend: Backend, compiled: Any, artifact: Artifact) -> FileRunner:
        settings = backend.settings(job) | {"arguments": interface.arguments}
        model = open_file(backend, file, settings, job)
        if any(subject.dynamic) and getattr(model, "fixed_shapes", False):
            raise _FixedShapes("the file has fixed shapes, and the model has dynamic dimensions")
        return FileRunner(model, subject, interface, hints, job)

    return route(cell, prepared.artifact, reference, job, stages, load=load)

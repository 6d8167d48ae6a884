"""What `ship` and `verify` send to workers. Importing this module imports no torch."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from torch_conformance.contracts.exporter import Artifact, Exporter, Subject
from torch_conformance.contracts.job import Job
from torch_conformance.core.files import empty_folder
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.tasks import announced_stages
from torch_conformance.shipping.worker.matching import Hints
from torch_conformance.suite.matrix.cell import Cell

if TYPE_CHECKING:
    from torch_conformance.execution.prepare import Prepared


def ship_task(folder: Path, cell: Cell, prepared: Prepared, job: Job) -> Outcome:
    from torch_conformance.shipping.worker.shipment import Shipment

    empty_folder(folder)
    return Shipment(folder, cell, prepared, job).run(announced_stages())


def verify_task(file: Path, hints: Hints, cell: Cell, prepared: Prepared, job: Job) -> Outcome:
    from torch_conformance.shipping.worker.existing import compare_file

    return compare_file(file, hints, cell, prepared, job, announced_stages())


def build_only(cell: Cell, prepared: Prepared, job: Job) -> Outcome:
    return Outcome(Status.CONVERTED, Stage.REFERENCE)


class _NoExport(Exporter):
    makes = "file"

    def export(self, subject: Subject, job: Job) -> Artifact:
        return Artifact(self.makes, None, subject.inputs, subject.dynamic)


class FileCell(Cell):
    """A cell whose artifact exists already, so nothing is exported, converted or compiled."""

    def new_exporter(self) -> Exporter:
        return _NoExport()

    @property
    def preparation(self) -> tuple[object, ...]:
        return (self.source, self.exporter, self.axes, self.recipes)

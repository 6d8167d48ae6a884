"""What `ship` and `verify` send to workers. Importing this module imports no torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from torch_conformance.contracts.case import Case
from torch_conformance.contracts.exporter import Artifact, Exporter, Subject
from torch_conformance.contracts.job import Job
from torch_conformance.core.files import empty_folder
from torch_conformance.core.sizes import Range
from torch_conformance.core.vocabulary import Stage
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.tasks import announced_stages
from torch_conformance.shipping.evidence import Signature
from torch_conformance.shipping.worker.matching import Hints
from torch_conformance.sources.source import Source
from torch_conformance.suite.matrix.cell import Cell

if TYPE_CHECKING:
    from torch_conformance.execution.prepare import Prepared


@dataclass(frozen=True)
class Survey:
    """What a model says about itself."""

    #: The example's size of each dimension that `--size` may name.
    sizes: Mapping[str, int]
    #: Those that the model or `--size` says vary.
    varying: Sequence[str]
    made_up_weights: str | None
    parts: Sequence[str]
    has_samples: bool


def survey_task(cell: Cell, job: Job) -> Survey | Outcome:
    from torch_conformance.contracts.flattening import input_tensors
    from torch_conformance.execution.building import build
    from torch_conformance.tensors.reference.domain import domain_of

    stages, wanted = announced_stages(), dict(cell.source.sizes)
    try:
        stages.enter(Stage.BUILD)
        # A size may be meant for a dimension that only one of the parts has.
        case = build(replace(cell, source=replace(cell.source, sizes=(), outline=True)), job)
        stages.enter(Stage.REFERENCE)
        sizes = domain_of(case, dynamic=True).sizes(input_tensors(case.inputs[0]))
    except Exception as error:
        return stages.outcome_of(error)
    declared = any(case.dynamic.values()) or bool(case.resized)
    varying = [
        name for name in sizes if (len({*wanted[name]}) == 2 if name in wanted else declared)
    ]
    return Survey(sizes, varying, case.made_up_weights, case.parts, case.samples is not None)


def ship_task(
    folder: Path, cell: Cell, prepared: Prepared, job: Job, parts: Sequence[Path] = ()
) -> Outcome:
    from torch_conformance.shipping.worker.shipment import Shipment

    empty_folder(folder)
    return Shipment(folder, cell, prepared, job, parts).run(announced_stages())


def verify_task(file: Path, hints: Hints, cell: Cell, prepared: Prepared, job: Job) -> Outcome:
    from torch_conformance.shipping.worker.existing import compare_file

    return compare_file(file, hints, cell, prepared, job, announced_stages())


def accepted_task(
    file: Path, hints: Hints, cell: Cell, prepared: Prepared, job: Job
) -> Signature | None:
    from torch_conformance.shipping.worker.accepted import accepted_by

    return accepted_by(file, hints, cell, prepared, job)


@dataclass(frozen=True)
class FileSource(Source):
    """A model with the domain of a file in place of its own."""

    #: A `Signature`, as JSON, since a source is compared and hashed.
    signature: str = ""
    #: The sizes that the file was shipped with. `sizes` are those given to `verify`.
    shipped_sizes: tuple[tuple[str, Range], ...] = ()

    def load(self, *, dynamic: bool = False) -> Case:
        from torch_conformance.shipping.worker.accepted import within

        case = Source.load(replace(self, sizes=self.shipped_sizes), dynamic=dynamic)
        asked = dict(item for item in self.sizes if item not in self.shipped_sizes)
        return within(case, Signature.model_validate_json(self.signature), asked)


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

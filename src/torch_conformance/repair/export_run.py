"""What a generated export script needs around its own lines: the model, and the comparison."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from pydantic import TypeAdapter

from torch_conformance.contracts import registry
from torch_conformance.contracts.backend import Runner
from torch_conformance.contracts.exporter import Artifact, Subject
from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.core.axes import Axes
from torch_conformance.execution.building import build
from torch_conformance.execution.original import subject_for, take_reference
from torch_conformance.execution.prepare import Prepared, settled
from torch_conformance.execution.program_recipes import (
    declaring,
    export_with_recipes,
    holding,
    program_exporter,
)
from torch_conformance.execution.route import Route
from torch_conformance.exporters.export import dynamic_shapes
from torch_conformance.recipes.proofs.facts import Premises
from torch_conformance.sources.source import Source
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.reference.state import Snapshot

Target = TypeVar("Target")


class ExportRun:
    """Builds the model as a cell does, and notes what it computes before anything changes it."""

    def __init__(
        self,
        source: str,
        exporter: str,
        backend: str,
        *,
        out: str,
        axes: Mapping[str, str] | None = None,
        narrowing: Sequence[str] = (),
        exporter_options: Mapping[str, Any] | None = None,
        backend_options: Mapping[str, Any] | None = None,
        tolerances: Sequence[Mapping[str, Any]] = (),
        **source_settings: Any,
    ) -> None:
        self._cell = cell = Cell(
            "model",
            TypeAdapter(Source).validate_python({"spec": source, **source_settings}),
            exporter,
            backend,
            tuple(filter(None, map(registry.find_recipe, narrowing))),
            axes=Axes(**axes or {}),
            exporter_options=exporter_options or {},
            backend_options=backend_options or {},
            tolerances=tuple(Tolerance(**one) for one in tolerances),
        )
        self.job = Job(Path(out).resolve(), cell.axes.device)
        self.job.folder.mkdir(parents=True, exist_ok=True)
        self.backend = cell.new_backend()
        self._case = case = build(cell, self.job)
        self.model = case.module
        self._premises, self._rewriting = Premises(()), contextlib.ExitStack()
        self._original = take_reference(cell, case, self.job)

    @staticmethod
    def apply(recipe: Callable[[Target], Target | None], target: Target) -> Target:
        """A recipe's function returns a replacement, or changes its target and returns None."""
        changed = recipe(target)
        return target if changed is None else changed

    def subject(self, model: torch.nn.Module) -> Subject:
        """`model` with its example, which `flattened()` takes and returns as plain tensors."""
        self._subject, self._reference = subject_for(self._original, model)
        self._changed, self._snapshot = model, Snapshot(model)
        self.dynamic_shapes = dynamic_shapes(self._subject)
        return self._subject

    def program(self) -> torch.export.ExportedProgram | None:
        """The subject after torch.export. Until `artifact`, rewrites know its declared values."""
        self._premises = Premises(self._subject.inputs, self._subject.values)
        self._rewriting.enter_context(self._premises.in_force())
        return program_exporter(self._cell).export(self._subject, self.job).program

    def artifact(self, program: torch.export.ExportedProgram | None = None) -> Artifact:
        """What the backend takes: `program` or what the exporter makes, quantized if asked."""
        exporter, subject = self._cell.new_exporter(), self._subject
        if program is not None:
            ends = tensors_in((subject.inputs, subject.signature.outputs))
            empty = Artifact("export", None, subject.inputs, subject.dynamic)
            artifact = holding(empty, program, any(x.is_complex() for x in ends))
            subject = replace(subject, program=program, inputs=artifact.inputs)
        if program is None or exporter.makes != "export":
            artifact = export_with_recipes(self._cell, subject, self.job)
        self._snapshot.restore()
        self._rewriting.close()
        artifact = replace(declaring(artifact, subject), proved_values=self._premises.proved)
        prepared = Prepared(self._case, self._subject, self._reference, artifact)
        reference = settled(self._cell, self._original, self._changed, prepared, self.job)
        self._route = Route.start(self._cell, artifact, reference, self.job, self.backend)
        return self._route.artifact

    def load(self, compiled: Any) -> Runner:
        return self._route.load(compiled)

    def compare(self, runner: Runner) -> None:
        """Exits with a message unless the backend's results match the unchanged model's."""
        outcome = self._route.compare(runner)
        if outcome.status.is_failure:
            raise SystemExit(f"{outcome.status} at {outcome.stage}: {outcome.message}")
        # The script is a command, and this is its answer.
        print(f"{outcome.message or 'The results match'}. The files are in {self.job.folder}.")

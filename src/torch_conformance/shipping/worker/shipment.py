"""The job of `ship`: a cell's route, with the saved files in place of what was compiled."""

import logging
import math
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.joined_paths import joined_paths
from torch_conformance.contracts.shipping import Saved, updated
from torch_conformance.core.errors import CannotExecute, StageFailure
from torch_conformance.core.messages import describe, one_line
from torch_conformance.core.record import Measurements
from torch_conformance.core.vocabulary import THROUGH, Status
from torch_conformance.execution.comparing import rule_for
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.prepare import Prepared
from torch_conformance.execution.route import route
from torch_conformance.shipping import run
from torch_conformance.shipping.evidence import Evidence, InputSet, Signature, Tensor, Vector
from torch_conformance.shipping.worker import vectors
from torch_conformance.shipping.worker.dimensions import output_shapes
from torch_conformance.shipping.worker.file_runner import FileRunner, as_input, is_narrow
from torch_conformance.shipping.worker.matching import Hints
from torch_conformance.shipping.worker.naming import interface_of
from torch_conformance.shipping.worker.script_process import open_file
from torch_conformance.shipping.worker.speed import measure_speed
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison import floats

logger = logging.getLogger(__name__)
Arrays = Mapping[str, Any]


class Shipment:
    """Fills `folder` with the artifact, its scripts, its test vectors and part of its evidence."""

    _backend: Backend
    _saved: Saved | None = None
    #: Why the saved file can be neither run nor emulated here.
    _unopened: str | None = None

    def __init__(
        self, folder: Path, cell: Cell, prepared: Prepared, job: Job, parts: Sequence[Path] = ()
    ) -> None:
        """`parts` are the shipped folders of the model's other parts."""
        assert prepared.case and prepared.subject and prepared.reference and prepared.artifact
        self._folder, self._cell, self._prepared, self._job = folder, cell, prepared, job
        self._case, self._parts = prepared.case, parts
        self._subject, self._reference = prepared.subject, prepared.reference
        self._interface = interface_of(prepared.case.module, prepared.subject)
        names = self._interface.names
        # A recipe may have given the outputs another form than eager's.
        module = self._subject.module
        paths = joined_paths(module)
        alike = paths.keeps_sizes if paths else not hasattr(module, "restore_outputs")
        self._compared = [
            (call.inputs, dict(zip(names.outputs, tensors_in(call.expected), strict=False)))
            for call in (self._reference.calls if alike else ())
        ]
        self._names = replace(names, output_shapes=output_shapes(self._subject, self._compared))
        self._artifact = replace(prepared.artifact, names=self._names)

    def run(self, stages: Stages) -> Outcome:
        outcome = route(
            self._cell, self._artifact, self._reference, self._job, stages, load=self._load
        )
        if outcome.status not in THROUGH:
            return outcome
        if self._saved is None:
            # This host could not get as far as a file.
            return replace(outcome, status=Status.UNAVAILABLE)
        if self._unopened and outcome.comparison:
            message = f"{self._unopened}; before it was saved, the model matched eager"
            outcome = replace(outcome, status=Status.CONVERTED, message=message)
        try:
            self._fill_folder(self._saved, outcome)
        except Exception as error:
            return stages.outcome_of(error)
        return outcome

    def _load(self, backend: Backend, compiled: Any, artifact: Artifact, job: Job) -> Runner:
        if self._saved is None:
            self._backend = backend
            values = {**artifact.accepted_values, **artifact.calibrated_values}
            self._subject = replace(self._subject, values=values)
            self._saved = backend.save(compiled, self._folder, self._names, self._job)
        try:
            return self._open(self._saved)
        except CannotExecute as reason:
            self._unopened = str(reason)
            return backend.load(compiled, self._job)

    def _settings(self) -> dict[str, Any]:
        return self._backend.settings(self._job) | {"arguments": self._interface.arguments}

    def _open(self, saved: Saved) -> FileRunner:
        model = open_file(self._backend, saved.file, self._settings(), self._job)
        hints = Hints(saved.order, writes=any(call.written for call in self._reference.calls))
        return FileRunner(model, self._subject, self._interface, hints, self._job)

    def _fill_folder(self, saved: Saved, outcome: Outcome) -> None:
        self._job.report("progress", "writing the test vectors, and trying the scripts")
        executed = outcome.status is Status.PASS
        runner = self._open(saved) if outcome.comparison and not self._unopened else None
        evidence = self._evidence(saved, runner)
        if runner and executed and self._backend.has_latency():
            self._job.report("measurements", self._speed(runner))
        del runner
        evidence.parts = [part.name for part in self._parts]
        evidence.write(self._folder)
        for part in self._parts:
            shutil.copytree(part, self._folder / part.name)
        (self._folder / "runtime.py").write_text(self._backend.script(), encoding="utf-8")
        for script in (Path(run.__file__), Path(floats.__file__)):
            shutil.copyfile(script, self._folder / script.name)
        if self._case.save_files:
            self._case.save_files(self._folder)
        if executed and self._script_runs() and self._case.check_folder:
            self._case.check_folder(self._folder, is_narrow(self._cell, self._backend))
            evidence.folder_checked = True
            evidence.write(self._folder)
        elif self._case.check_folder:
            evidence.not_verified.append("That the folder's scripts do the model's whole task.")
            evidence.write(self._folder)

    def _speed(self, runner: FileRunner) -> Measurements:
        try:
            return measure_speed(self._cell, self._prepared, runner, self._job)
        except Exception as error:
            # A model with state may not take so many calls.
            return Measurements(note=f"not measured: {describe(error)}")

    def _evidence(self, saved: Saved, runner: FileRunner | None) -> Evidence:
        """Writes the test vectors. Without a `runner`, the file cannot even be emulated here."""
        names, order = self._names, saved.order or self._names
        rule = rule_for(self._cell, self._reference, self._backend)
        written: list[Vector] = []
        given: list[Arrays] = []
        returned: list[tuple[Sequence[Any], Arrays]] = []
        for call, eager in vectors.chosen(self._subject, names, self._reference.calls, rule):
            if runner:
                inputs = runner.arrays(call.inputs)
            else:
                tensors = dict(zip(names.inputs, call.inputs, strict=True))
                inputs = {name: as_input(tensors[name], None, name) for name in order.inputs}
            actual = _results(runner, inputs) if runner else None
            file = f"{vectors.FOLDER}/{len(written) + 1}.npz"
            sources = vectors.write(self._folder / file, inputs, eager, actual, rule)
            written.append(Vector(file=file, label=call.label, expected_from=sources))
            given.append(inputs)
            returned.append((call.inputs, actual or {n: one.array for n, one in eager.items()}))
        return Evidence(
            artifact=saved.file.relative_to(self._folder).as_posix(),
            signature=self._signature(given[0], (runner or order).outputs, returned),
            inputs_tried=[
                InputSet(
                    label=call.label,
                    shapes={
                        n: list(x.shape) for n, x in zip(names.inputs, call.inputs, strict=True)
                    },
                )
                for call in self._reference.calls
            ],
            test_vectors=written,
            settings=self._settings(),
        )

    def _signature(
        self,
        example: Arrays,
        outputs: Sequence[str],
        returned: Sequence[tuple[Sequence[Any], Arrays]],
    ) -> Signature:
        names, subject, calls = self._names, self._subject, self._reference.calls
        dynamic = dict(zip(names.inputs, subject.dynamic, strict=False))
        shapes, first = output_shapes(subject, [*returned, *self._compared]), returned[0][1]
        return Signature(
            inputs=[
                Tensor(
                    name=name,
                    dtype=array.dtype.name,
                    shape=[dynamic.get(name, {}).get(*axis) for axis in enumerate(array.shape)],
                )
                for name, array in example.items()
            ],
            outputs=[
                Tensor(name=name, dtype=first[name].dtype.name, shape=[*shapes[name]])
                if name in first
                else Tensor(name=name)
                for name in outputs
            ],
            ranges=dict(subject.ranges),
            values={
                names.inputs[at]: (_finite(low), _finite(high))
                for at, (low, high) in subject.values.items()
            },
            checks={names.outputs[at]: reason for at, reason in subject.checks.items()},
            unused=[name for name in names.inputs if name not in example],
            written=sorted({names.inputs[at] for call in calls for at in call.written}),
            feedback={
                names.inputs[at]: names.outputs[source]
                for call in calls
                for at, source in call.fed.items()
            },
        )

    def _script_runs(self) -> bool:
        done = subprocess.run(
            [sys.executable, "-B", "run.py"],
            cwd=self._folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        logger.info(done.stdout)
        last_line = one_line(done.stdout.strip().rpartition("\n")[2])
        if done.returncode == run.CANNOT_RUN:
            self._job.note(f"run.py cannot run the file on this host ({last_line}).")
        elif done.returncode != 0:
            raise StageFailure(f"the shipped run.py fails: {last_line}")
        return done.returncode == 0


def _results(runner: FileRunner, inputs: Arrays) -> Arrays:
    """What run.py gets from the file."""
    arrays = {updated(name): array.copy() for name, array in inputs.items()}
    outputs = runner.call_file(list(arrays.values()))
    return arrays | dict(zip(runner.outputs, outputs, strict=True))


def _finite(end: float) -> float | None:
    """JSON has no infinity."""
    return end if math.isfinite(end) else None

"""The job of `ship`: a cell's route, with the saved files in place of what was compiled."""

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
from torch_conformance.contracts.shipping import Saved, input_types_of, updated
from torch_conformance.contracts.tolerance import DEFAULTS, limits_for
from torch_conformance.core.errors import CannotExecute, StageFailure
from torch_conformance.core.messages import one_line
from torch_conformance.core.vocabulary import THROUGH, Status
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.prepare import Prepared
from torch_conformance.execution.route import route
from torch_conformance.shipping.evidence import Evidence, InputSet, Signature, Tensor, Vector
from torch_conformance.shipping.worker import driver, vectors
from torch_conformance.shipping.worker.file_runner import FileRunner, as_input
from torch_conformance.shipping.worker.matching import Hints
from torch_conformance.shipping.worker.naming import interface_of
from torch_conformance.shipping.worker.script_process import open_file
from torch_conformance.suite.matrix.cell import Cell

SCRIPT = "run.py"
_SCRIPT = """\
# `python run.py` runs {artifact} on the test vectors, with numpy and the runtime alone.
# It exits with 0 if they match, 1 if not, and 3 if this host cannot run the file.
{model}

{driver}

if __name__ == "__main__":
    raise SystemExit(run_test_vectors(Model))
"""
Arrays = Mapping[str, Any]


class Shipment:
    """Fills `folder` with the artifact, its script, its test vectors and part of its evidence."""

    _backend: Backend
    _saved: Saved | None = None
    #: Why the saved file can be neither run nor emulated here.
    _unopened: str | None = None

    def __init__(self, folder: Path, cell: Cell, prepared: Prepared, job: Job) -> None:
        assert prepared.case and prepared.subject and prepared.reference and prepared.artifact
        self._folder, self._cell, self._job = folder, cell, job
        self._subject, self._reference = prepared.subject, prepared.reference
        self._interface = interface_of(prepared.case.module, prepared.subject)
        self._names = self._interface.names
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
            runner = self._open(self._saved) if outcome.comparison and not self._unopened else None
            self._evidence(self._saved, runner).write(self._folder)
            del runner
            self._write_script(self._saved)
            if outcome.status is Status.PASS:
                self._try_script()
        except Exception as error:
            return stages.outcome_of(error)
        return outcome

    def _load(self, backend: Backend, compiled: Any, artifact: Artifact, job: Job) -> Runner:
        if self._saved is None:
            self._backend = backend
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

    def _evidence(self, saved: Saved, runner: FileRunner | None) -> Evidence:
        """Writes the test vectors. Without a `runner`, the file cannot even be emulated here."""
        names, order = self._names, saved.order or self._names
        taken = runner.taken if runner else [names.inputs.index(name) for name in order.inputs]
        precisions = (self._backend.numerics().precision, self._cell.axes.precision)
        coarsest = max((one for one in precisions if one in DEFAULTS), key=list(DEFAULTS).index)
        tolerance = limits_for(coarsest, self._reference.tolerance, *self._cell.tolerances)

        written: list[Vector] = []
        given: list[Arrays] = []
        returned: list[Arrays] = []
        for number, call in enumerate(vectors.chosen(self._reference.calls), start=1):
            declared = input_types_of(runner.model) if runner else None
            types: Sequence[str | None] = declared or [None] * len(taken)
            inputs = {
                names.inputs[at]: as_input(call.inputs[at], dtype, names.inputs[at])
                for at, dtype in zip(taken, types, strict=True)
            }
            eager = vectors.eager_results(self._subject, names, call)
            actual = _results(runner, inputs) if runner else None
            file = f"{vectors.FOLDER}/{number}.npz"
            sources = vectors.write(self._folder / file, inputs, eager, actual, tolerance)
            written.append(Vector(file=file, label=call.label, expected_from=sources))
            given.append(inputs)
            returned.append(actual or eager)

        dynamic = self._subject.dynamic or [{}] * len(names.inputs)
        expected = [
            dict(zip(names.outputs, tensors_in(call.expected), strict=False))
            for call in self._reference.calls
        ]
        outputs = runner.outputs if runner else order.outputs
        signature = Signature(
            inputs=[_input(names.inputs[at], given[0], dynamic[at]) for at in taken],
            outputs=[_output(name, returned, expected) for name in outputs],
            ranges=dict(self._subject.ranges),
            feedback={
                names.inputs[at]: names.outputs[source]
                for call in self._reference.calls
                for at, source in call.fed.items()
            },
        )
        return Evidence(
            artifact=saved.file.relative_to(self._folder).as_posix(),
            signature=signature,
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
            tolerance={name: tolerance[name] for name in ("rtol", "atol", "relative_l2")},
            settings=self._settings(),
        )

    def _write_script(self, saved: Saved) -> None:
        source = Path(driver.__file__).read_text(encoding="utf-8")
        text = _SCRIPT.format(
            artifact=saved.file.name,
            model=self._backend.script(),
            driver=source[source.index("def ") :],
        )
        (self._folder / SCRIPT).write_text(text, encoding="utf-8")

    def _try_script(self) -> None:
        done = subprocess.run(
            [sys.executable, "-B", SCRIPT],
            cwd=self._folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        print(done.stdout, flush=True)
        last_line = one_line(done.stdout.strip().rpartition("\n")[2])
        if done.returncode == driver.CANNOT_RUN:
            self._job.note(f"{SCRIPT} cannot run the file on this host ({last_line}).")
        elif done.returncode != 0:
            raise StageFailure(f"the shipped {SCRIPT} fails: {last_line}")


def _results(runner: FileRunner, inputs: Arrays) -> Arrays:
    """What run.py gets from the file."""
    arrays = {updated(name): array.copy() for name, array in inputs.items()}
    outputs = runner.call_file(list(arrays.values()))
    return arrays | dict(zip(runner.outputs, outputs, strict=True))


def _input(name: str, example: Arrays, dynamic: Mapping[int, str]) -> Tensor:
    shape = [dynamic.get(axis, size) for axis, size in enumerate(example[name].shape)]
    return Tensor(name=name, dtype=example[name].dtype.name, shape=shape)


def _output(name: str, returned: Sequence[Arrays], expected: Sequence[Arrays]) -> Tensor:
    """A size is None if it differs between calls: the vectors', or any of eager's."""
    if name not in returned[0]:
        return Tensor(name=name)
    # A recipe may have given the output another form than eager's.
    alike = name in expected[0] and expected[0][name].shape == returned[0][name].shape
    calls = [*returned, *expected] if alike else returned
    sizes = zip(*(one[name].shape for one in calls if name in one), strict=False)
    shape = [one[0] if len(set(one)) == 1 else None for one in sizes]
    return Tensor(name=name, dtype=returned[0][name].dtype.name, shape=shape)

"""A saved artifact, loaded by its backend's script in a new Python."""

import contextlib
import pickle
import subprocess
import sys
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch_conformance.contracts.backend import Backend
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import LoadedModel
from torch_conformance.contracts.standalone import source_of
from torch_conformance.core.errors import CannotExecute, Crash, StageFailure
from torch_conformance.core.messages import describe_exit, one_line


def open_file(backend: Backend, file: Path, settings: dict[str, Any], job: Job) -> LoadedModel:
    return backend.open(file, settings, job) or ScriptProcess(backend.script(), file, settings)


class ScriptProcess:
    """A `LoadedModel` in a process that has neither the model's code nor this project's."""

    def __init__(self, source: str, file: Path, settings: dict[str, Any]) -> None:
        command = [sys.executable, "-P", str(Path(__file__).with_name("serve.py"))]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        # It ends when its input is closed.
        weakref.finalize(self, self._process.communicate)
        questions = ("input_types_of", "input_shapes_of", "has_fixed_shapes")
        source += "\n" + source_of(LoadedModel.__module__, *questions)
        loaded = self._ask((source, questions, file, settings))
        self.inputs, self.outputs, self.input_types, self.input_shapes, self.fixed_shapes = loaded

    def __call__(self, arrays: Sequence[Any]) -> Sequence[Any]:
        outputs, self.outputs, after, self.last_call_seconds = self._ask(list(arrays))
        for array, value in zip(arrays, after, strict=True):
            array[...] = value
        return list(outputs)

    def _ask(self, request: Any) -> Any:
        assert self._process.stdin is not None and self._process.stdout is not None
        # If the process is dead, reading its answer says what it died of.
        with contextlib.suppress(BrokenPipeError):
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
        try:
            kind, value = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            code = self._process.wait()
            raise Crash(f"the runtime's process died ({describe_exit(code)})", code) from None
        if kind == "cannot execute":
            raise CannotExecute(value)
        if kind == "failed":
            raise StageFailure(one_line(value))
        return value

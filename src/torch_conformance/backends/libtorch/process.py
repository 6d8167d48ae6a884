"""The Python end of the conversation that runner.cpp describes."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import os
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch_conformance.backends.libtorch.build import library_path
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import Crash
from torch_conformance.core.messages import describe_exit, one_line

logger = logging.getLogger(__name__)


class LibTorchError(Exception):
    """An exception that LibTorch threw in the runner, with its whole text."""


class RunnerProcess:
    """One process serves all of a cell's calls, so that the model's buffers carry over."""

    def __init__(self, runner: Path, model: Path, arguments: Sequence[str], job: Job) -> None:
        self._folder = job.folder
        self._log = job.folder / "runner.log"
        self._calls = 0
        #: How long `forward` took, without the files and the pipe.
        self.last_call_seconds = 0.0
        search = library_path(runner)
        # The engine copies the model into the folder of a cell that fails.
        job.record_command(["env", *map("=".join, search.items()), runner, model.name, *arguments])
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [runner, model.resolve(), *arguments],
                cwd=job.folder,
                env=os.environ | search,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                errors="replace",
            )
        # It ends when its input is closed, which also happens if this process is killed.
        weakref.finalize(self, self._process.communicate)

    def answer(self) -> list[str]:
        """The words of the runner's next line."""
        assert self._process.stdout is not None
        words: list[str] = self._process.stdout.readline().split()
        if words and words != ["error"]:
            return words
        error = self._process.stdout.read()
        code = self._process.wait()
        log = self._log.read_text(errors="replace")
        logger.info("%s\n%s", log, error)
        if words:
            raise LibTorchError(error)
        last_words = one_line(log.strip().rpartition("\n")[2])
        ending = f"the LibTorch runner died ({describe_exit(code)})"
        raise Crash(f"{ending}: {last_words}" if last_words else ending, code)

    def call(self, arguments: Sequence[Any]) -> Any:
        """What the model writes to an argument is copied into it."""
        import torch

        from torch_conformance.contracts.flattening import tensors_in

        self._calls += 1
        inputs, outputs = f"inputs-{self._calls}.pt", f"outputs-{self._calls}.pt"
        arguments = _plain(tuple(arguments))
        torch.save(arguments, self._folder / inputs)
        assert self._process.stdin is not None
        # If the runner is dead, `answer` says what it died of.
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), f"{inputs} {outputs}\n".encode())
        self.last_call_seconds = float(self.answer()[1])
        # Our own runner wrote it, with type tags that the restricted unpickler refuses.
        result, written = torch.load(self._folder / outputs, weights_only=False)
        for position, value in written.items():
            tensors_in(arguments)[position].copy_(value)
        return result


def _plain(value: Any) -> Any:
    """`value` in the built-in types that LibTorch's unpickler reads."""
    import torch

    if isinstance(value, torch.Tensor):
        return value.detach()
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return value

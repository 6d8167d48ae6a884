"""What an exporter or backend is handed while it works."""

import contextlib
import logging
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from torch_conformance.core.errors import Crash, StageFailure, Unavailable
from torch_conformance.core.messages import describe_exit, diagnostic_line, mentions_error

logger = logging.getLogger(__name__)


#: What a job can report: a field of its result, or `progress` for whoever waits for it.
Reported: TypeAlias = Literal[
    "blockers",
    "commands",
    "delegation",
    "faults",
    "measurements",
    "model_facts",
    "notes",
    "ops",
    "options",
    "progress",
    "quantized",
    "resources",
    "samples",
    "warnings",
]


def _discard(field_name: str, value: Any) -> None:
    """Stand in for the engine when a job runs outside a cell."""


def _call_here(function: Callable[[], Any], seconds: float, memory: int) -> Any:
    return function()


@dataclass
class Job:
    #: Where artifacts go. It is kept with the run, so put there what helps to repeat a failure.
    folder: Path
    device: str = "cpu"
    #: How many threads a runtime may use without starving the other workers.
    threads: int = 1
    #: Adds a value to a list field of the result, at once, so that it survives a crash.
    report: Callable[[Reported, Any], None] = field(default=_discard, repr=False)
    #: For `Backend.blockers`: calls a function in a fork, with limits in seconds and bytes, and
    #: raises `Crash` if that dies.
    in_fork: Callable[[Callable[[], Any], float, int], Any] = field(default=_call_here, repr=False)

    def note(self, text: str) -> None:
        """Tell the reader of the result something."""
        self.report("notes", text)

    def record_command(self, command: Sequence[str | Path]) -> None:
        """Keep a command that repeats a step when it is run in `folder`."""
        words = [str(word).removeprefix(f"{self.folder}{os.sep}") for word in command]
        self.report("commands", shlex.join(words))

    def run_tool(self, command: Sequence[str | Path], *, executable: Path | None = None) -> str:
        """Run a program in `folder` and return its output. Its failure fails the stage.

        `executable` is started in place of the one that the command names.
        """
        self.record_command(command)
        done = subprocess.run(
            [executable or find_tool(str(command[0])), *map(str, command[1:])],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        logger.info("$ %s\n%s", shlex.join(map(str, command)), done.stdout)
        if done.returncode != 0:
            said = diagnostic_line(done.stdout)
            if done.returncode < 0:
                death = describe_exit(done.returncode)
                last_words = f": {said}" if mentions_error(done.stdout) else ""
                message = f"{Path(command[0]).name} was {death}{last_words}"
                raise ToolCrash(message, done.stdout, done.returncode)
            raise ToolFailure(
                f"{Path(command[0]).name}: {said or describe_exit(done.returncode)}", done.stdout
            )
        return done.stdout


class ToolFailure(StageFailure):
    """A failure with the tool's whole output beside its one-line diagnostic."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class ToolCrash(ToolFailure, Crash):
    """The tool died of a signal."""

    def __init__(self, message: str, output: str = "", exit_code: int | None = None) -> None:
        Crash.__init__(self, message, exit_code)
        self.output = output


def find_tool(name: str) -> str:
    """Look beside this Python first: its environment need not be activated."""
    found = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if found is None:
        raise Unavailable(f"{name} was not found: install it, or put it on PATH")
    return found


@dataclass
class Captured:
    text: str = ""


@contextlib.contextmanager
def captured_stderr() -> Iterator[Captured]:
    """Collect what native code writes to standard error. It still reaches the log afterwards."""
    captured = Captured()
    sys.stderr.flush()
    saved = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield captured
        finally:
            sys.stderr.flush()
            os.dup2(saved, 2)
            os.close(saved)
            sink.seek(0)
            captured.text = sink.read()
            sys.stderr.write(captured.text)

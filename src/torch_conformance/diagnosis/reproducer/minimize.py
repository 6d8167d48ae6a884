"""From a failed cell to repro.py and issue.md. It imports no torch."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_conformance.contracts.job import Job
from torch_conformance.core.causes import contains_error
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.messages import one_line, without_colour
from torch_conformance.core.record import Blocker, Result
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.diagnosis.reproducer.files import (
    DATA,
    EAGER_OK,
    EXPORT_OK,
    ISSUE,
    MISMATCH,
    REPLAY,
    SCRIPT,
    Reduced,
)
from torch_conformance.diagnosis.reproducer.issue import issue_text
from torch_conformance.execution.engine import Engine
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.execution.progress import JobProgress
from torch_conformance.isolation.worker import WorkerDied
from torch_conformance.suite.matrix.cell import Cell

if TYPE_CHECKING:
    from torch_conformance.execution.prepare import Prepared

_CRASH = re.compile(r"Stack dump|SIG[A-Z]+|Aborted|Segmentation fault")


@dataclass(frozen=True)
class Reproducer:
    """What `minimize` has written."""

    reduced: Reduced
    files: list[Path]
    #: Why the script is not to be trusted. None if it was run and failed as the cell does.
    doubt: str | None
    #: Whether the script runs without this project.
    standalone: bool


def minimize(
    pool: WorkerPool,
    cell: Cell,
    result: Result,
    out: Path,
    seconds: float,
    say: Callable[[str], None],
) -> Reproducer:
    """`result` is the cell's failure, as this pool saw it. Raises StageFailure if it cannot."""

    def listen(field: str, value: Any) -> None:
        if field == "progress":
            say(value)

    progress = JobProgress(cell, 1, listen)
    # The probe that is under way when the time is up, and the last one, may each take a cell's.
    progress.limits.seconds = seconds + 2 * cell.timeout
    # A result does not say which call failed, or by which signal a process died.
    with tempfile.TemporaryDirectory() as scratch, pool.lock_device(cell.axes.device):
        failure, _ = Engine(pool).execute(cell, Path(scratch, "cell"))
    if not failure.status.is_failure:
        raise StageFailure("the cell did not fail a second time")
    task = functools.partial(_reduce, failure, result.blockers, seconds)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, pool.lock_device(cell.axes.device):
        try:
            reduced = pool.perform(task, cell, Path(scratch), progress)
        except (WorkerDied, RuntimeError) as error:
            raise StageFailure(one_line(str(error).strip().splitlines()[-1])) from error
        forms = {name: Path(scratch, name) for name in (SCRIPT, REPLAY)}
        scripts = {name: file.read_text("utf-8") for name, file in forms.items() if file.exists()}
        files = [out / SCRIPT]
        if Path(scratch, DATA).exists():
            files.append(Path(shutil.copy(Path(scratch, DATA), out)))
    for form, script in scripts.items():
        say(f"Running {SCRIPT}" if form == SCRIPT else f"Running {SCRIPT} with torch-conformance")
        (out / SCRIPT).write_text(script, encoding="utf-8")
        output, doubt = _verify(out / SCRIPT, result, reduced.message, cell.timeout)
        if doubt is None:
            break
        say(f"It does not reproduce the failure: {doubt}")
    if doubt:
        # The script is passed on without what the command printed.
        script = f"# This script was NOT seen to reproduce the failure: {doubt}\n{script}"
        (out / SCRIPT).write_text(script, encoding="utf-8")
    small = result.model_copy(update={"message": reduced.message})
    issue = issue_text(small, reduced.summary, {SCRIPT: script, **reduced.evidence}, output, doubt)
    for name, text in {ISSUE: issue, **reduced.evidence}.items():
        (out / name).write_text(text, encoding="utf-8")
        files.append(out / name)
    return Reproducer(reduced, files, doubt, standalone=form == SCRIPT)


def _reduce(
    failure: Outcome,
    blockers: Sequence[Blocker],
    seconds: float,
    cell: Cell,
    prepared: Prepared,
    job: Job,
) -> Reduced:
    from torch_conformance.diagnosis.probes.failed_cell import FailedCell
    from torch_conformance.diagnosis.reproducer.reduction import reduce

    return reduce(FailedCell(cell, prepared, job, failure), blockers, seconds)


def _verify(script: Path, result: Result, message: str, seconds: float) -> tuple[str, str | None]:
    """What the script prints, and what speaks against its failure being the cell's."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", script.name],
            cwd=script.parent,
            env={**os.environ, "PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return "", f"it did not end within {seconds:g} s"
    output = without_colour(done.stdout).replace(f"{script.parent.resolve()}{os.sep}", "")
    if done.returncode == 0:
        return output, "it runs without a failure"
    if _fails_alike(output, done.returncode, result, message):
        return output, None
    return output, f"it fails in another way: {one_line(''.join(output.strip().splitlines()[-1:]))}"


def _fails_alike(output: str, code: int, result: Result, message: str) -> bool:
    exported = EXPORT_OK in output
    if EAGER_OK not in output or exported == (result.stage is Stage.EXPORT):
        return False
    if MISMATCH in output or result.stage is Stage.COMPARE:
        return MISMATCH in output and result.stage is Stage.COMPARE
    if result.status is Status.CRASH:
        return code < 0 or _CRASH.search(output) is not None
    return contains_error(output, message)

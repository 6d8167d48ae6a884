"""From a cell to its result."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from torch_conformance import host
from torch_conformance.diagnosis.diagnoser import Diagnoser
from torch_conformance.execution import tasks
from torch_conformance.execution.availability import versions_for, why_unavailable
from torch_conformance.execution.messages import without_colour
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.trail import Trail
from torch_conformance.execution.workshop import Workshop
from torch_conformance.isolation.worker import WorkerDied
from torch_conformance.matrix.cell import Cell
from torch_conformance.results.files import empty_folder
from torch_conformance.results.record import Result
from torch_conformance.results.run import LOG
from torch_conformance.vocabulary import Stage, Status

#: A cell that did not fail keeps only the files up to this size.
SMALL_BYTES = 1 << 20


class Engine:
    """Runs cells one after another. Those that share an export should follow each other."""

    def __init__(self, workshop: Workshop | None = None, *, keep_artifacts: bool = False) -> None:
        self.workshop = workshop or Workshop()
        self._keep_artifacts = keep_artifacts
        self._diagnoser = Diagnoser(self.workshop)
        #: The preparation that has died twice, which its other cells need not try again.
        self._hopeless: object = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.workshop.close()

    def run(self, cell: Cell, folder: Path) -> Result:
        """Run `cell`, and leave its log and artifacts in `folder`, which is emptied first."""
        if reason := why_unavailable(cell):
            return result_of(cell, Outcome(Status.UNAVAILABLE, None, reason))
        folder = folder.resolve()
        with self.turn_on(cell.device):
            outcome, result = self._attempt(cell, folder)
            if result.status in (Status.CRASH, Status.TIMEOUT):
                outcome, result = self._retry(cell, folder, outcome, result)
            if result.status.is_failure and not cell.diagnose:
                result.diagnosis_note = "The matrix switches diagnosis off for this cell."
            elif result.status.is_failure:
                self._diagnoser.diagnose(cell, outcome, result, folder)
        if not result.status.is_failure and not self._keep_artifacts:
            _delete_large_files(folder)
        return result

    @contextlib.contextmanager
    def turn_on(self, device: str) -> Iterator[None]:
        """Workers take turns on the GPU, and hold none of its memory in between."""
        if device == "cpu":
            yield
            return
        with FileLock(Path(tempfile.gettempdir(), f"torch-conformance-{device}.lock"), mode=0o666):
            try:
                yield
            finally:
                self.workshop.discard_preparation()

    def _retry(
        self, cell: Cell, folder: Path, outcome: Outcome, first: Result
    ) -> tuple[Outcome, Result]:
        in_preparation = first.stage in (Stage.BUILD, Stage.REFERENCE, Stage.EXPORT)
        if in_preparation:
            if self._hopeless == cell.preparation:
                return outcome, first
            self.workshop.discard_preparation()
        outcome, second = self._attempt(cell, folder)
        if second.status is first.status and second.stage is first.stage:
            self._hopeless = cell.preparation if in_preparation else None
            return outcome, second
        second.notes.append(f"A first attempt ended at {first.stage}: {first.message}.")
        second.flaky = not second.status.is_failure
        return outcome, second

    def _attempt(self, cell: Cell, folder: Path) -> tuple[Outcome, Result]:
        empty_folder(folder)
        preparation = self.workshop.prepare(cell)
        trails, outcome = [preparation.trail], preparation.failure
        if outcome is None:
            trails.append(self.workshop.new_trail(cell))
            try:
                outcome = self.workshop.perform(tasks.route_task, cell, folder, trails[-1])
            except WorkerDied as death:
                outcome = trails[-1].outcome_of(death, Stage.CONVERT)
        if outcome.status.is_failure or self._keep_artifacts:
            shutil.copytree(preparation.folder, folder, dirs_exist_ok=True)
        output = "".join(trail.watch.log.text() for trail in trails)
        if outcome.status.is_failure and os.strerror(errno.ENOSPC) in output + outcome.message:
            # The runner's trouble, which must never be recorded as a backend's.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        closing = f"{outcome.status} at {outcome.stage}: {outcome.message}".removesuffix(": ")
        (folder / LOG).write_text(f"{without_colour(output)}{closing}\n", encoding="utf-8")
        return outcome, result_of(cell, outcome, *trails)


def result_of(cell: Cell, outcome: Outcome, *trails: Trail) -> Result:
    def reported(field: str) -> list[Any]:
        return [value for trail in trails for value in trail.reported[field]]

    backend = cell.new_backend()
    out_of_reach = list(backend.out_of_reach())
    message = outcome.message
    # A mismatch that only later inputs show is what a value baked in by tracing looks like.
    baked_in = [text for text in reported("warnings") if text.startswith("TracerWarning")]
    if outcome.failed_call and baked_in:
        message = f"{message}; {baked_in[0]}"
    return Result(
        **cell.key.model_dump(),
        status=outcome.status,
        stage=outcome.stage,
        message=message,
        blockers=reported("blockers"),
        comparison=outcome.comparison,
        out_of_reach=out_of_reach,
        emulated=outcome.stage in out_of_reach,
        killed=outcome.killed,
        notes=list(dict.fromkeys(reported("notes"))),
        warnings=reported("warnings"),
        ops=reported("ops"),
        commands=list(dict.fromkeys(reported("commands"))),
        options=(reported("options") or [backend.options.model_dump(mode="json")])[-1],
        versions=versions_for(cell),
        os=host.OS,
        seconds={stage: spent for trail in trails for stage, spent in trail.seconds.items()},
        peak_memory_bytes=max((trail.watch.peak_memory for trail in trails), default=0) or None,
    )


def _delete_large_files(folder: Path) -> None:
    for file in folder.rglob("*"):
        if file.is_file() and file.name != LOG and file.stat().st_size > SMALL_BYTES:
            file.unlink()

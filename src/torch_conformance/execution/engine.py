"""From a cell to its result."""

import errno
import functools
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch_conformance.core import host
from torch_conformance.core.comparison_record import EDITION
from torch_conformance.core.errors import lack_of_room
from torch_conformance.core.files import LOG, empty_folder
from torch_conformance.core.messages import without_colour
from torch_conformance.core.places import make_portable
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Stage, Status
from torch_conformance.execution import tasks
from torch_conformance.execution.availability import versions_for
from torch_conformance.execution.delegation import require_delegation
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.execution.progress import JobProgress
from torch_conformance.isolation.worker import WorkerDied
from torch_conformance.suite.matrix.cell import Cell


class Engine:
    """Takes cells through their stages, one after another."""

    def __init__(self, pool: WorkerPool, *, keep_artifacts: bool = False) -> None:
        self.pool = pool
        self._keep_artifacts = keep_artifacts
        #: The preparation that has died twice, which its other cells need not try again.
        self._died_twice: object = None

    def execute(
        self, cell: Cell, folder: Path, task: tasks.Task[Outcome] = tasks.route_task
    ) -> tuple[Outcome, Result]:
        """Prepare the cell, and perform `task`. `folder` is emptied, and gets the log and files."""
        attempt = functools.partial(self._attempt, cell, folder, task)
        outcome, result = attempt()
        died = result.status in (Status.CRASH, Status.TIMEOUT) or outcome.killed
        # A sample of an op that crashes has done so twice: in its graph, and alone.
        if died and not result.samples:
            return self._retry(cell, attempt, outcome, result)
        return outcome, result

    def _retry(
        self,
        cell: Cell,
        attempt: Callable[[], tuple[Outcome, Result]],
        outcome: Outcome,
        first: Result,
    ) -> tuple[Outcome, Result]:
        in_preparation = first.stage in (Stage.BUILD, Stage.REFERENCE, Stage.EXPORT)
        if in_preparation:
            if self._died_twice == cell.preparation:
                return outcome, first
            self.pool.discard_preparation()
        outcome, second = attempt()
        if second.status is first.status and second.stage is first.stage:
            self._died_twice = cell.preparation if in_preparation else None
            return outcome, second
        second.notes.append(f"A first attempt ended at {first.stage}: {first.message}.")
        second.flaky = second.status in THROUGH
        return outcome, second

    def _attempt(
        self, cell: Cell, folder: Path, task: tasks.Task[Outcome]
    ) -> tuple[Outcome, Result]:
        empty_folder(folder)
        preparation = self.pool.prepare(cell)
        jobs, outcome = [preparation.progress], preparation.failure
        if outcome is None:
            jobs.append(self.pool.new_progress(cell))
            try:
                outcome = self.pool.perform(task, cell, folder, jobs[-1])
            except WorkerDied as death:
                outcome = jobs[-1].outcome_of(death, Stage.CONVERT)
            outcome = require_delegation(outcome, jobs[-1])
        if outcome.status.is_failure or self._keep_artifacts or cell.keep_files:
            shutil.copytree(preparation.folder, folder, dirs_exist_ok=True)
        output = "".join(progress.limits.log.text() for progress in jobs)
        if outcome.status.is_failure:
            _require_room(folder, output + outcome.message)
        closing = f"{outcome.status} at {outcome.stage}: {outcome.message}".removesuffix(": ")
        (folder / LOG).write_text(f"{without_colour(output)}{closing}\n", encoding="utf-8")
        return outcome, result_of(cell, outcome, *jobs)


def _require_room(folder: Path, said: str) -> None:
    """A full disk must never be recorded as a backend's failure. Not every tool names it."""
    if (reason := lack_of_room(said)) or shutil.disk_usage(folder).free < 1 << 16:
        raise OSError(errno.ENOSPC, reason or os.strerror(errno.ENOSPC))


def result_of(cell: Cell, outcome: Outcome, *jobs: JobProgress) -> Result:
    def reported(field: str) -> list[Any]:
        return [value for progress in jobs for value in progress.reported[field]]

    backend = cell.new_backend()
    out_of_reach = list(backend.out_of_reach())
    delegation, quantized = (
        next(reversed(reported(key)), None) for key in ("delegation", "quantized")
    )
    make_portable(delegation, quantized, cell.source.folder)
    return Result(
        **cell.key.model_dump(),
        status=outcome.status,
        stage=outcome.stage,
        failure=outcome.kind,
        message=outcome.message,
        blockers=reported("blockers"),
        comparison=outcome.comparison,
        edition=EDITION,
        model_facts=next(iter(reported("model_facts")), None),
        measurements=next(iter(reported("measurements")), None),
        delegation=delegation,
        quantized=quantized,
        samples=next(iter(reported("samples")), None),
        faults=reported("faults"),
        resources=dict(reported("resources")),
        out_of_reach=out_of_reach,
        emulated=outcome.stage in out_of_reach,
        killed=outcome.killed,
        failed_call=outcome.failed_call,
        declares_dynamic=any(reported("declares_dynamic")),
        notes=list(dict.fromkeys(reported("notes"))),
        warnings=reported("warnings"),
        ops=reported("ops"),
        commands=list(dict.fromkeys(reported("commands"))),
        options=(reported("options") or [backend.options.model_dump(mode="json")])[-1],
        versions=versions_for(cell),
        os=host.OS,
        seconds={stage: spent for progress in jobs for stage, spent in progress.seconds.items()},
        peak_memory_bytes=max((progress.limits.peak_memory for progress in jobs), default=0)
        or None,
    )

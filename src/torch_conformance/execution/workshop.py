"""The processes behind one pytest worker.

    fork server      has the imports loaded
      preparation    has built, run and exported one model
        job          routes or diagnoses one cell, and ends

An artifact is inherited, never serialized. Where the preparation cannot fork (it has threads or a
CUDA context, or this is macOS) it does one job itself, and the next job prepares anew.
"""

import functools
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from torch_conformance import host
from torch_conformance.cache.dependencies import INHERITED, READ, Dependency
from torch_conformance.execution import tasks
from torch_conformance.execution.availability import why_unavailable
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.trail import Trail
from torch_conformance.isolation import child
from torch_conformance.isolation.worker import Watch, Worker, WorkerDied
from torch_conformance.matrix.cell import Cell
from torch_conformance.vocabulary import Stage

Value = TypeVar("Value")
IMPORT_SECONDS = 600.0
WORKER_ENVIRONMENT = {
    # A thread pool, once started, makes forking unsafe. Runtimes get `Job.threads` instead.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "TQDM_DISABLE": "1",
    # Asks NVML whether there is a GPU: asking CUDA would leave forks unable to use it.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    "NVIDIA_TF32_OVERRIDE": "0",
    "ORT_DISABLE_TELEMETRY": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "NO_COLOR": "1",
}


@dataclass
class Preparation:
    key: object
    worker: Worker
    #: Holds what the exporter wrote.
    folder: Path
    trail: Trail
    failure: Outcome | None = None


class Workshop:
    def __init__(
        self,
        workers: int = 1,
        upcoming: Iterable[Cell] = (),
        *,
        forks: bool = sys.platform == "linux",
    ) -> None:
        """`workers` share the machine. `upcoming` tells what is worth importing ahead."""
        self._siblings: dict[object, list[Cell]] = defaultdict(list)
        for cell in upcoming:
            self._siblings[cell.preparation].append(cell)
        self.tracks_reads = False
        #: When the latest preparation began.
        self.prepared_ns = 0
        self._trails: list[Trail] = []
        self._workers = workers
        self._forks = forks
        self._server: Worker | None = None
        self._environment: dict[str, str] = {}
        self._preparation: Preparation | None = None
        self._scratch = tempfile.TemporaryDirectory(prefix="conformance-")

    def prepare(self, cell: Cell) -> Preparation:
        """Build, run and export the cell's model, unless the cell before it did the same."""
        current = self._preparation
        reusable = current and (current.failure is not None or not current.worker.stopped)
        alike = (
            current and current.key == cell.preparation and _environment(cell) == self._environment
        )
        if current and reusable and alike:
            return current
        self.discard_preparation()
        worker = self._start_worker(cell)
        folder = Path(tempfile.mkdtemp(dir=self._scratch.name))
        trail = Trail(cell, self._workers)
        self.prepared_ns, self._trails = time.time_ns(), [trail]
        self._preparation = current = Preparation(cell.preparation, worker, folder / "files", trail)
        current.folder.mkdir()
        workplace = self._workplace(current.folder, folder)
        try:
            current.failure = worker.call(
                functools.partial(tasks.prepare_here, cell, workplace), trail.watch
            )
        except WorkerDied as death:
            current.failure = trail.outcome_of(death, Stage.BUILD)
        trail.close()
        return current

    def perform(self, task: tasks.Task[Value], cell: Cell, folder: Path, trail: Trail) -> Value:
        """Call `task` on the prepared cell, in a process that then ends. Raises WorkerDied."""
        if self._preparation and self._preparation.worker.stopped:
            self.discard_preparation()
        worker = self.prepare(cell).worker
        if self._forks and worker.call(child.can_fork):
            worker = worker.start_child(forked=True)
        with tempfile.TemporaryDirectory(dir=self._scratch.name) as temp:
            workplace = self._workplace(folder, Path(temp))
            try:
                return worker.call(
                    functools.partial(tasks.perform, task, cell, workplace), trail.watch
                )
            finally:
                trail.close()
                self._trails += [trail] if self.tracks_reads else []
                worker.stop()
                self._end_orphans()

    def take_reads(self) -> tuple[set[Dependency], set[Dependency]]:
        """What the latest preparation and its jobs since the last call read, and inherited."""
        trails, self._trails = self._trails, self._trails[:1]
        read = {one for trail in trails for one in trail.reported[READ]}
        return read, set().union(*(one for trail in trails for one in trail.reported[INHERITED]))

    def new_trail(self, cell: Cell) -> Trail:
        return Trail(cell, self._workers)

    def discard_preparation(self) -> None:
        if self._preparation is not None:
            self._preparation.worker.stop()
            shutil.rmtree(self._preparation.folder.parent)
            self._preparation = None
            self._end_orphans()

    def close(self) -> None:
        if self._server is not None:
            self._server.stop()
        self._server = self._preparation = None
        self._scratch.cleanup()

    def _start_worker(self, cell: Cell) -> Worker:
        server, forked = self._server_for(cell), False
        if self._forks:
            # What a fork imports is lost with it, so load now what all cells of this export need.
            siblings = [one for one in self._siblings[cell.preparation] if not why_unavailable(one)]
            load = functools.partial(tasks.preload, [cell, *siblings])
            try:
                forked = server.call(load, Watch(IMPORT_SECONDS))
            except WorkerDied:
                # An import killed it. In a fresh process, it does so at the stage that needs it.
                server = self._server_for(cell)
        return server.start_child(forked=forked)

    def _server_for(self, cell: Cell) -> Worker:
        wanted = _environment(cell)
        if self._server is not None and wanted != self._environment:
            self._server.stop()
        if self._server is None or self._server.stopped:
            self._environment = wanted
            self._server = Worker.start({**os.environ, **WORKER_ENVIRONMENT, **wanted})
            self._server.call(functools.partial(child.own_folder, self._scratch.name))
        return self._server

    def _end_orphans(self) -> None:
        if self._server is not None and not self._server.stopped:
            current = self._preparation
            alive = current.worker.process.pid if current and not current.worker.stopped else None
            try:
                self._server.call(functools.partial(child.end_orphans, alive))
            except WorkerDied:
                # The next cell starts a new server, and cannot use what the old one forked.
                if current is not None:
                    current.worker.stop()

    def _workplace(self, folder: Path, temp: Path) -> tasks.Workplace:
        return tasks.Workplace(
            folder, temp, max(1, host.cores() // self._workers), self.tracks_reads
        )


def _environment(cell: Cell) -> dict[str, str]:
    return cell.new_exporter().environment() | cell.new_backend().environment()

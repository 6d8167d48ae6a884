"""The worker processes that run one cell at a time.

    fork server      has the imports loaded
      preparation    has built, run and exported one model
        job          routes or diagnoses one cell, and ends

An artifact is inherited, never serialized. Where the preparation cannot fork (it has threads or a
CUDA context, or this is macOS) it does one job itself, and the next job prepares anew.
"""

import contextlib
import functools
import os
import shutil
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from torch_conformance.contracts.job import Job
from torch_conformance.core import host
from torch_conformance.core.vocabulary import Stage
from torch_conformance.execution import tasks
from torch_conformance.execution.availability import why_unavailable
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.progress import JobProgress
from torch_conformance.isolation import child
from torch_conformance.isolation.accesses import Listener
from torch_conformance.isolation.worker import JobLimits, Worker, WorkerDied
from torch_conformance.suite.matrix.cell import Cell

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


class Aborted(Exception):
    """The pool was told to stop, by another thread."""


@dataclass
class Preparation:
    """A process that has built, run and exported a model, or failed to."""

    key: object
    worker: Worker
    #: Holds what the exporter wrote.
    folder: Path
    progress: JobProgress
    failure: Outcome | None = None
    listener: Listener | None = None

    def call(self, worker: Worker, function: Callable[[], Value], progress: JobProgress) -> Value:
        """In `worker`, which is this process or a fork of it. What it accesses is the job's."""
        if self.listener is None:
            return worker.call(function, progress.limits)
        progress.accesses = self.listener.seen = Counter()
        try:
            return worker.call(function, progress.limits)
        finally:
            self.listener.seen = Counter()


class SharedImports:
    """A process from which the pools of several threads fork their servers, to import once."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._origin: Worker | None = None

    def server(self, start: Callable[[], Worker], preload: Callable[[], bool]) -> Worker | None:
        """None where the imports leave no process that can be forked."""
        with self._lock, contextlib.suppress(WorkerDied):
            self._origin = self._origin or start()
            if self._origin.call(preload, JobLimits(IMPORT_SECONDS)):
                return self._origin.copy(self._lock)
        return None

    def abort(self) -> None:
        if self._origin is not None:
            child.kill_tree(self._origin.process)

    def close(self) -> None:
        if self._origin is not None:
            self._origin.stop()


class WorkerPool:
    """A fork server, and the preparation that it has forked last."""

    def __init__(
        self,
        workers: int = 1,
        upcoming: Iterable[Cell] = (),
        *,
        forks: bool = sys.platform == "linux",
        shared: SharedImports | None = None,
    ) -> None:
        """`workers` share the machine. `upcoming` tells what is worth importing ahead."""
        self._siblings: dict[object, list[Cell]] = defaultdict(list)
        for cell in upcoming:
            self._siblings[cell.preparation].append(cell)
        #: Makes what notes the files that the workers use.
        self.tracker: Callable[[], tasks.Tracker] | None = None
        #: Is told each field that a job reports, such as its stage.
        self.listener: Callable[[str, Any], None] | None = None
        self._jobs: list[JobProgress] = []
        self._workers = workers
        self._forks = forks
        self._shared = shared if forks else None
        self._aborted = False
        self._server: Worker | None = None
        self._environment: dict[str, str] = {}
        self._preparation: Preparation | None = None
        self._scratch = tempfile.TemporaryDirectory(prefix="conformance-")
        #: Is deleted when the pool is closed.
        self.folder = Path(self._scratch.name)

    def prepare(self, cell: Cell) -> Preparation:
        """Build, run and export the cell's model, unless the cell before it did the same."""
        current = self._preparation
        reusable = current and (current.failure is not None or not current.worker.stopped)
        alike = current and current.key == _key(cell) and _environment(cell) == self._environment
        if current and reusable and alike:
            self._note(current.progress)
            return current
        self.discard_preparation()
        worker = self._start_worker(cell)
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        progress = self.new_progress(cell)
        self._note(progress)
        self._preparation = current = Preparation(_key(cell), worker, folder / "files", progress)
        current.folder.mkdir()
        dirs = self._dirs(current.folder, folder)
        try:
            current.listener = worker.watch_accesses() if self.tracker else None
            prepare = functools.partial(tasks.prepare_here, cell, dirs)
            current.failure = current.call(worker, prepare, progress)
        except WorkerDied as death:
            current.failure = progress.outcome_of(death, Stage.BUILD)
        progress.close()
        return current

    def perform(
        self, task: tasks.Task[Value], cell: Cell, folder: Path, progress: JobProgress
    ) -> Value:
        """Call `task` on the prepared cell, in a process that then ends. Raises WorkerDied."""
        if self._preparation and self._preparation.worker.stopped:
            self.discard_preparation()
        preparation = self.prepare(cell)
        worker = preparation.worker
        if self._forks and worker.call(child.can_fork):
            worker = worker.start_child(forked=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as temp:
            dirs = self._dirs(folder, Path(temp))
            try:
                perform = functools.partial(tasks.perform, task, cell, dirs)
                return preparation.call(worker, perform, progress)
            finally:
                progress.close()
                self._note(progress)
                worker.stop()
                self._end_orphans()

    def perform_alone(self, task: Callable[[Cell, Job], Value], cell: Cell) -> Value | Outcome:
        """Call `task` in a process that has prepared nothing. An Outcome says how that died."""
        worker, progress = self._start_worker(cell), self.new_progress(cell)
        with tempfile.TemporaryDirectory(dir=self.folder) as temp:
            dirs = self._dirs(Path(temp), Path(temp))
            try:
                call = functools.partial(tasks.perform_alone, task, cell, dirs)
                return worker.call(call, progress.limits)
            except WorkerDied as death:
                return progress.outcome_of(death, Stage.BUILD)
            finally:
                worker.stop()
                self._end_orphans()

    @contextlib.contextmanager
    def lock_device(self, device: str) -> Iterator[None]:
        """Workers take turns on the GPU, and hold none of its memory in between."""
        if device == "cpu":
            yield
            return
        with FileLock(Path(tempfile.gettempdir(), f"torch-conformance-{device}.lock"), mode=0o666):
            try:
                yield
            finally:
                self.discard_preparation()

    def take_jobs(self) -> list[JobProgress]:
        """The jobs that ran since the last call, and every preparation that they used."""
        jobs, self._jobs = self._jobs, []
        return jobs

    def _note(self, job: JobProgress) -> None:
        if self.tracker and job not in self._jobs:
            self._jobs.append(job)

    def new_progress(self, cell: Cell) -> JobProgress:
        return JobProgress(cell, self._workers, self.listener)

    def discard_preparation(self) -> None:
        if self._preparation is not None:
            self._preparation.worker.stop()
            shutil.rmtree(self._preparation.folder.parent)
            self._preparation = None
            self._end_orphans()

    def abort(self) -> None:
        """From another thread: end the job under way, and start no other."""
        self._aborted = True
        if (server := self._server) is not None:
            child.kill_tree(server.process)

    def close(self) -> None:
        if self._server is not None:
            self._server.stop()
        self._server = self._preparation = None
        self._scratch.cleanup()

    def _start_worker(self, cell: Cell) -> Worker:
        server, forked = self._server_for(cell), False
        if self._forks:
            try:
                forked = server.call(self._preload_for(cell), JobLimits(IMPORT_SECONDS))
            except WorkerDied:
                # An import killed it. In a fresh process, it does so at the stage that needs it.
                server = self._server_for(cell)
        return server.start_child(forked=forked)

    def _preload_for(self, cell: Cell) -> Callable[[], bool]:
        """What a fork imports is lost with it, so this loads what all cells of one export need."""
        siblings = [one for one in self._siblings[cell.preparation] if not why_unavailable(one)]
        return functools.partial(tasks.preload, [cell, *siblings])

    def _fresh_server(self) -> Worker:
        server = Worker.start({**os.environ, **WORKER_ENVIRONMENT, **self._environment})
        server.call(functools.partial(tasks.track, self.tracker))
        return server

    def _server_for(self, cell: Cell) -> Worker:
        if self._aborted:
            raise Aborted
        wanted = _environment(cell)
        if self._server is not None and wanted != self._environment:
            self._server.stop()
        if self._server is None or self._server.stopped:
            self._environment = wanted
            shared = None if wanted else self._shared
            server = shared and shared.server(self._fresh_server, self._preload_for(cell))
            if self._aborted:
                raise Aborted
            self._server = server or self._fresh_server()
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

    def _dirs(self, folder: Path, temp: Path) -> tasks.JobDirs:
        return tasks.JobDirs(folder, temp, max(1, host.cores() // self._workers), self.tracker)


def _key(cell: Cell) -> object:
    """An op's job exports for itself, so the ops of a route need only one process to fork from."""
    return (cell.exporter, cell.backend) if cell.source.whole_op else cell.preparation


def _environment(cell: Cell) -> dict[str, str]:
    return cell.new_exporter().environment() | cell.new_backend().environment()

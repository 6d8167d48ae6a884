"""The functions that the engine sends to workers. Importing this module imports no torch."""

from __future__ import annotations

import ast
import contextlib
import gc
import importlib
import os
import tempfile
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar

import psutil

from torch_conformance.contracts.job import Job
from torch_conformance.core.functions import split_function
from torch_conformance.core.host import MODEL_LIBRARIES
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.isolation.child import can_fork, emit
from torch_conformance.suite.matrix.cell import Cell

if TYPE_CHECKING:
    from torch_conformance.execution.prepare import Prepared

Value = TypeVar("Value")
#: Work on a prepared cell. It crosses a process boundary: a module's function, or a partial of one.
Task: TypeAlias = Callable[[Cell, "Prepared", Job], Value]


class Tracker(Protocol):
    """Notes what a preparation and its jobs read."""

    def start(self) -> None: ...
    def ignore(self, *folders: Path) -> None: ...
    def finish(self) -> None: ...


#: What `prepare_here` left in this process, for itself and its forks.
_prepared: Prepared | None = None
_tracker: Tracker | None = None


@dataclass(frozen=True)
class JobDirs:
    """Where a job works, and with what share of the machine."""

    folder: Path
    temp: Path
    threads: int
    tracker: Callable[[], Tracker] | None

    def enter(self, cell: Cell) -> Job:
        # Some tools write temporary files of one fixed name, or into the working folder.
        os.environ["TMPDIR"] = tempfile.tempdir = str(self.temp)
        os.chdir(self.folder)
        if _tracker is not None:
            _tracker.ignore(self.folder, self.temp)
        return Job(self.folder, cell.axes.device, self.threads, report=emit)


def preload(cells: Sequence[Cell]) -> bool:
    """Import what these cells of one model need, and say whether a fork of this can serve them."""
    components = [one for cell in cells for one in (cell.new_exporter(), cell.new_backend())]
    modules = ["torch_conformance.execution.warm_tqdm", "torch_conformance.execution.prepare"]
    modules += [name for one in components for name in one.preload]
    modules += cells[0].source.preload()
    wanted = [(module, ()) for module in modules] + _library_imports(cells[0].source.spec)
    for module, names in wanted:
        try:
            imported = importlib.import_module(module)
            for name in names:
                getattr(imported, name, None)
        except Exception:
            # The job imports it again, and fails at the stage that needs it.
            traceback.print_exc()
    # Keeps the collector from walking, and so copying, the server's pages in every fork.
    gc.freeze()
    return can_fork()


def _library_imports(spec: str) -> list[tuple[str, Sequence[str]]]:
    """What a model's file imports from the big model libraries, read without running it."""
    libraries = {library.name for library in MODEL_LIBRARIES}
    found: list[tuple[str, Sequence[str]]] = []
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        for node in ast.parse(Path(split_function(spec)[0]).read_bytes()).body:
            if isinstance(node, ast.ImportFrom) and node.module and not node.level:
                found.append((node.module, [alias.name for alias in node.names]))
            elif isinstance(node, ast.Import):
                found += [(alias.name, ()) for alias in node.names]
    return [(module, names) for module, names in found if module.partition(".")[0] in libraries]


def announced_stages() -> Stages:
    return Stages(lambda stage: emit("stage", stage))


def track(tracker: Callable[[], Tracker] | None) -> None:
    """Call it before any import: what a module reads as it is imported counts too."""
    global _tracker
    if tracker and _tracker is None:
        _tracker = tracker()


def prepare_here(cell: Cell, dirs: JobDirs) -> Outcome | None:
    """Prepare `cell` in this process, and return the failure if there is one."""
    track(dirs.tracker)
    from torch_conformance.execution.prepare import Prepared, prepare

    global _prepared
    job = dirs.enter(cell)
    if _tracker is not None:
        _tracker.start()
    # An op's job exports its samples itself, as often as it has to split them.
    _prepared = Prepared() if cell.source.whole_op else prepare(cell, job, announced_stages())
    if _prepared.case is not None:
        emit(
            "declares_dynamic", bool(any(_prepared.case.dynamic.values()) or _prepared.case.resized)
        )
    _finish()
    gc.freeze()
    return _prepared.failure


def perform(task: Task[Value], cell: Cell, dirs: JobDirs) -> Value:
    assert _prepared is not None
    value = task(cell, _prepared, dirs.enter(cell))
    _finish()
    return value


def perform_alone(task: Callable[[Cell, Job], Value], cell: Cell, dirs: JobDirs) -> Value:
    return task(cell, dirs.enter(cell))


def _finish() -> None:
    if _tracker is not None:
        _tracker.finish()
    # A job that is over within one of the supervisor's ticks would show no memory at all.
    emit("memory", psutil.Process().memory_info().rss)


def route_task(cell: Cell, prepared: Prepared, job: Job) -> Outcome:
    from torch_conformance.execution.route import route

    assert prepared.artifact is not None and prepared.reference is not None
    return route(cell, prepared.artifact, prepared.reference, job, announced_stages())

"""Looking up and storing a cell's result."""

import contextlib
import functools
import uuid
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from torch_conformance.contracts import registry
from torch_conformance.core import host
from torch_conformance.core.errors import InputError
from torch_conformance.core.files import digest_of
from torch_conformance.core.record import Result
from torch_conformance.core.store import Store
from torch_conformance.core.vocabulary import Status
from torch_conformance.diagnosis.probes.cache import has_foreign_code
from torch_conformance.execution.availability import versions_for
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.execution.progress import JobProgress
from torch_conformance.isolation.accesses import HIDDEN, Access
from torch_conformance.runner.cache.dependencies import (
    BEGAN,
    INHERITED,
    OWN_FOLDER,
    READ,
    SEARCHED,
    UNTRACKED,
    Dependency,
    Kind,
    States,
    of_distribution,
)
from torch_conformance.runner.cache.key import key_of, route_key, tool_variables
from torch_conformance.runner.cache.paths import Paths
from torch_conformance.runner.cache.resuming import write_dependencies
from torch_conformance.runner.cache.tracking import Tracker
from torch_conformance.sources.source import LIBRARIES
from torch_conformance.suite.matrix.cell import Cell

#: Of a failed cell, the log and diagnosis are what is reused: a larger file is not worth its room.
MAX_FILE_BYTES = 8 << 20


class Entry(BaseModel):
    """A stored result."""

    result: Result
    #: Each dependency, with its fingerprint at the time.
    dependencies: list[tuple[Dependency, str]]
    #: The key of the cell's files.
    files: str


class ResultCache:
    """Serves the cells of one pool, whose workers it has report what they read."""

    def __init__(self, pool: WorkerPool, *, enabled: bool = True) -> None:
        """When not `enabled`, it only records what `--resume` needs in each cell's folder."""
        self._pool = pool
        pool.tracker = Tracker
        self._enabled = enabled
        self._store = Store()
        self._states = States.shared()
        self._has_written = False

    def close(self) -> None:
        # Lets go of the shared ones, so that the next run in this process sees an upgrade.
        self._states = States()
        if self._has_written:
            self._store.prune()

    def read(self, cell: Cell, folder: Path) -> Result | None:
        """The cell's result, with its files in `folder`, if nothing that it came from changed."""
        # What has run since the last cell, such as a search, is no part of this one.
        self._pool.take_jobs()
        entry = self._entry(cell)
        if entry is None or not self._store.get_files(entry.files, folder):
            return None
        fresh = {"cached": True, "tags": list(cell.tags), "versions": versions_for(cell)}
        return entry.result.model_copy(update=fresh)

    def write(self, cell: Cell, result: Result, folder: Path) -> None:
        """Call it after each cell that the pool has run. It notes why a result is not cached."""
        jobs = self._pool.take_jobs()
        read = _read_by(jobs, self._pool.folder)
        inherited = set().union(*(one for job in jobs for one in job.reported[INHERITED]))
        # The fork server holds other routes' tools too, and upgrading one of those changes nothing.
        dependencies = read | _packages_of(cell) | (inherited - _all_tools())
        began_ns = min((ns for job in jobs for ns in job.reported[BEGAN]), default=0)

        def fingerprint(one: Dependency) -> str | None:
            """None for what changed while the cell ran, and so was read in either state."""
            # Packages, and all that the fork server holds, were read as early as the run began.
            early = one in inherited or one.kind is Kind.PACKAGE
            state = self._states.of(one)
            settled = state.changed_ns < (self._states.started_ns if early else began_ns)
            return state.fingerprint if settled else None

        files = (
            one for one in read | inherited if one.kind in (Kind.FILE, Kind.TIME, Kind.LISTING)
        )
        write_dependencies(folder, [(one, fingerprint(one) or "changed") for one in sorted(files)])
        if not self._enabled or not _is_repeatable(result):
            return
        if reason := _why_unknown(cell, jobs):
            result.notes.append(f"Not cached: {reason}.")
            return
        settled = [(one, seen) for one in dependencies if (seen := fingerprint(one)) is not None]
        if len(settled) == len(dependencies):
            self._put(cell, result.model_copy(deep=True), settled, folder)

    def amend(self, cell: Cell, result: Result) -> None:
        """Replace the result in the cell's entry, if it has one that still holds."""
        if entry := self._entry(cell):
            entry.result = result
            self._store.put(
                key_of(cell, self._states), entry.model_dump_json(by_alias=True).encode()
            )

    def tools_of(self, cell: Cell) -> str | None:
        """Stands for all that a probe on the cell's route runs, if that may outlast the run."""
        if not self._enabled or _has_own_build(cell):
            return None
        states = [self._states.of(one).fingerprint for one in sorted(_packages_of(cell))]
        return digest_of((route_key(cell), states))

    def _entry(self, cell: Cell) -> Entry | None:
        if self._enabled and (stored := self._store.get(key_of(cell, self._states))):
            with contextlib.suppress(ValidationError):
                entry = Entry.model_validate_json(stored)
                return entry if self._states.unchanged(entry.dependencies) else None
        return None

    def _put(
        self, cell: Cell, result: Result, dependencies: list[tuple[Dependency, str]], folder: Path
    ) -> None:
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        limit = MAX_FILE_BYTES if result.status.is_failure else self._store.max_bytes // 4

        def artifact_of(file: Path) -> str:
            """model.onnx for model.onnx.data, and model.mlpackage for all that lies in it."""
            return ".".join(file.relative_to(folder).parts[0].split(".")[:2])

        too_large = {artifact_of(file) for file in files if file.stat().st_size > limit}
        for name in sorted(too_large):
            result.notes.append(f"{name} is not cached: run with --no-cache for it.")
        entry = Entry(result=result, dependencies=dependencies, files=uuid.uuid4().hex)
        kept = (file for file in files if artifact_of(file) not in too_large)
        self._store.put_files(entry.files, folder, kept)
        self._store.put(key_of(cell, self._states), entry.model_dump_json(by_alias=True).encode())
        self._has_written = True


def _read_by(jobs: Sequence[JobProgress], scratch: Path) -> set[Dependency]:
    paths = Paths([scratch, *(folder for job in jobs for folder in job.reported[OWN_FOLDER])])
    accesses = Counter[Access]()
    searched = {one for job in jobs for one in job.reported[SEARCHED]}
    for job in jobs:
        own = (job.accesses or Counter()) - Counter(job.reported[SEARCHED])
        # A diagnosis has no stage, and its probes cannot say which folders their imports list.
        accesses.update(one for one in own if job.stage is not None or one not in searched)
    reported = (one for job in jobs for one in job.reported[READ])
    return {*reported, *filter(None, paths.dependencies(accesses))}


def _why_unknown(cell: Cell, jobs: Sequence[JobProgress]) -> str | None:
    """Why the cell may depend on more than was seen."""
    if reasons := [reason for job in jobs for reason in job.reported[UNTRACKED]]:
        return f"{reasons[0]}, and what that gets cannot be seen"
    is_seen = all(job.accesses is not None and HIDDEN not in job.accesses for job in jobs)
    # The files of a library's model on a built-in route are all in the key.
    is_library = cell.source.spec.partition(":")[0] in LIBRARIES
    is_known = is_library and not (cell.source.trust_remote_code or has_foreign_code(cell))
    if is_seen or (is_known and not _has_own_build(cell)):
        return None
    return "this system does not tell which files a model reads"


def _has_own_build(cell: Cell) -> bool:
    """A variable such as IREE_TOOL_PATH leads to a tool of which no package knows."""
    return any(name.endswith("PATH") for name in tool_variables(cell))


def _is_repeatable(result: Result) -> bool:
    by_chance = result.killed or result.flaky or result.diagnosis_interrupted
    return not by_chance and result.status not in (Status.UNAVAILABLE, Status.INVALID)


def _packages_of(cell: Cell) -> set[Dependency]:
    packages = (host.TORCH, *cell.new_exporter().packages(), *cell.new_backend().packages())
    names = (name for one in packages for name in (one.name, *one.alternatives))
    return {dependency for name in names for dependency in of_distribution(name)}


@functools.cache
def _all_tools() -> set[Dependency]:
    names = set()
    for kind, load in (("exporter", registry.exporter_class), ("backend", registry.backend_class)):
        for name in registry.entries(kind):
            # A plugin that is broken has loaded no tool.
            with contextlib.suppress(InputError):
                names |= {package.name for package in load(name).requires}
    return {dependency for name in names for dependency in of_distribution(name)}

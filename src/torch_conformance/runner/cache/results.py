"""Looking up and storing a cell's result."""

import functools
import time
from pathlib import Path

from torch_conformance.contracts import registry
from torch_conformance.contracts.component import Component
from torch_conformance.core import host
from torch_conformance.core.files import replace_files
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Status
from torch_conformance.execution.availability import versions_for
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.runner.cache.dependencies import (
    INHERITED,
    READ,
    Dependency,
    Kind,
    of_distribution,
    state_of,
)
from torch_conformance.runner.cache.key import key_of
from torch_conformance.runner.cache.store import Entry, Store
from torch_conformance.runner.cache.tracking import Tracker
from torch_conformance.suite.matrix.cell import Cell


class ResultCache:
    """Serves the cells of one pool, whose workers it has report what they read."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool
        pool.tracker = Tracker
        self._store = Store()
        self._started_ns = time.time_ns()

    def close(self) -> None:
        self._store.prune()

    def read(self, cell: Cell, folder: Path) -> Result | None:
        """The cell's result, with its files in `folder`, if nothing that it came from changed."""
        if (found := self._store.read(key_of(cell))) is None:
            return None
        entry, files = found
        if any(state_of(one).fingerprint != then for one, then in entry.dependencies):
            return None
        replace_files(folder, files)
        fresh = {"cached": True, "tags": list(cell.tags), "versions": versions_for(cell)}
        return entry.result.model_copy(update=fresh)

    def write(self, cell: Cell, result: Result, folder: Path) -> None:
        """Call it after each cell that the pool has run."""
        jobs = self._pool.take_jobs()
        read = {one for job in jobs for one in job.reported[READ]}
        inherited = set().union(*(one for job in jobs for one in job.reported[INHERITED]))
        if result.killed or result.flaky or result.status in (Status.UNAVAILABLE, Status.INVALID):
            return
        own = _packages_of(cell.new_exporter()) | _packages_of(cell.new_backend())
        # The fork server holds other routes' tools too, and upgrading one of those changes nothing.
        dependencies = read | own | of_distribution(host.TORCH.name) | (inherited - _all_tools())
        states = {dependency: state_of(dependency) for dependency in sorted(dependencies)}
        # What changed while the cell ran may have been read in either state.
        # Packages, and all that the fork server holds, were read as early as the run began.
        early = inherited | {one for one in states if one.kind is Kind.PACKAGE}
        if all(
            state.changed_ns < (self._started_ns if one in early else self._pool.prepared_ns)
            for one, state in states.items()
        ):
            fingerprints = [(one, state.fingerprint) for one, state in states.items()]
            entry = Entry(result=result.model_copy(deep=True), dependencies=fingerprints)
            self._store.write(key_of(cell), entry, folder)


def _packages_of(component: Component) -> set[Dependency]:
    names = (name for one in component.packages() for name in (one.name, *one.alternatives))
    return {dependency for name in names for dependency in of_distribution(name)}


@functools.cache
def _all_tools() -> set[Dependency]:
    classes: list[type[Component]] = [
        *map(registry.exporter_class, registry.entries("exporter")),
        *map(registry.backend_class, registry.entries("backend")),
    ]
    names = {package.name for kind in classes for package in kind.requires}
    return {dependency for name in names for dependency in of_distribution(name)}

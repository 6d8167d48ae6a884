"""An engine that answers from the cache where it can."""

import functools
import time
from pathlib import Path

from torch_conformance import host, registry
from torch_conformance.cache.dependencies import Dependency, Kind, of_distribution, state_of
from torch_conformance.cache.key import key_of
from torch_conformance.cache.store import Entry, Store
from torch_conformance.components import Component
from torch_conformance.execution.availability import versions_for, why_unavailable
from torch_conformance.execution.engine import Engine
from torch_conformance.execution.workshop import Workshop
from torch_conformance.matrix.cell import Cell
from torch_conformance.results.files import replace_files
from torch_conformance.results.record import Result
from torch_conformance.vocabulary import Status


class CachingEngine(Engine):
    def __init__(self, workshop: Workshop) -> None:
        super().__init__(workshop)
        workshop.tracks_reads = True
        self._store = Store()
        self._started_ns = time.time_ns()

    def close(self) -> None:
        super().close()
        self._store.prune()

    def run(self, cell: Cell, folder: Path) -> Result:
        if why_unavailable(cell):
            return super().run(cell, folder)
        key = key_of(cell)
        if found := self._store.read(key):
            entry, files = found
            if all(state_of(one).fingerprint == then for one, then in entry.dependencies):
                replace_files(folder, files)
                fresh = {"cached": True, "tags": list(cell.tags), "versions": versions_for(cell)}
                return entry.result.model_copy(update=fresh)
        result = super().run(cell, folder)
        self._remember(key, cell, result, folder)
        return result

    def _remember(self, key: str, cell: Cell, result: Result, folder: Path) -> None:
        read, inherited = self.workshop.take_reads()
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
            state.changed_ns < (self._started_ns if one in early else self.workshop.prepared_ns)
            for one, state in states.items()
        ):
            fingerprints = [(one, state.fingerprint) for one, state in states.items()]
            entry = Entry(result=result.model_copy(deep=True), dependencies=fingerprints)
            self._store.write(key, entry, folder)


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

"""Running one cell in full: the cache, its stages, and the diagnosis of a failure."""

from pathlib import Path
from typing import Self

from torch_conformance.core.files import LOG
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Status
from torch_conformance.diagnosis.diagnoser import Diagnoser
from torch_conformance.execution.availability import why_unavailable
from torch_conformance.execution.engine import Engine, result_of
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.runner.cache.results import ResultCache
from torch_conformance.suite.matrix.cell import Cell

#: A cell that did not fail keeps only the files up to this size.
SMALL_BYTES = 1 << 20


class CellRunner:
    """Runs cells one after another. Those that share an export should follow each other."""

    def __init__(
        self,
        pool: WorkerPool | None = None,
        *,
        cache: bool = False,
        keep_artifacts: bool = False,
        resumable: bool = False,
    ) -> None:
        """With `resumable`, each cell's folder records the files that it read, cache or not."""
        self.pool = pool or WorkerPool()
        self._keep_artifacts = keep_artifacts
        self._engine = Engine(self.pool, keep_artifacts=keep_artifacts)
        self._diagnoser = Diagnoser(self.pool)
        # The cache keeps no large files, so it cannot serve a run that wants them.
        enabled = cache and not keep_artifacts
        self._cache = ResultCache(self.pool, enabled=enabled) if enabled or resumable else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.pool.close()
        if self._cache:
            self._cache.close()

    def run(self, cell: Cell, folder: Path) -> Result:
        """Leaves the cell's log and artifacts in `folder`, which is emptied first."""
        if reason := why_unavailable(cell):
            return result_of(cell, Outcome(Status.UNAVAILABLE, None, reason))
        folder = folder.resolve()
        if self._cache and (cached := self._cache.read(cell, folder)):
            return cached
        with self.pool.lock_device(cell.axes.device):
            outcome, result = self._engine.execute(cell, folder)
            if result.status.is_failure and not cell.diagnose:
                result.diagnosis_note = "The matrix switches diagnosis off for this cell."
            elif result.status.is_failure:
                self._diagnoser.diagnose(cell, outcome, result, folder)
        if not result.status.is_failure and not self._keep_artifacts:
            _delete_large_files(folder)
        if self._cache:
            self._cache.write(cell, result, folder)
        return result


def _delete_large_files(folder: Path) -> None:
    for file in folder.rglob("*"):
        if file.is_file() and file.name != LOG and file.stat().st_size > SMALL_BYTES:
            file.unlink()

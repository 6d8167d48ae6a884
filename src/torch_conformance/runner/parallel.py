"""Several cell runners at once, without pytest: `check` may itself be called from a test.

Threads are enough, since a runner only waits for its worker processes.
"""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Self

from torch_conformance.execution.pool import SharedImports, WorkerPool
from torch_conformance.runner.cells import CellRunner
from torch_conformance.suite.matrix.cell import Cell


class Runners:
    """Deals cells to runners, so that as few exports as possible are made twice."""

    def __init__(self, count: int, upcoming: Sequence[Cell], *, cache: bool) -> None:
        count = max(1, min(count, len(upcoming)))
        self._imports = SharedImports()
        shared = self._imports if count > 1 else None
        pools = (WorkerPool(count, upcoming, shared=shared) for _ in range(count))
        self._runners = [CellRunner(pool, cache=cache) for pool in pools]
        #: By runner, the preparation of the cell that it had last.
        self._last: dict[CellRunner, object] = {}
        self._lock = threading.Lock()
        #: Set once the work is being given up. What ends after that was killed, and is no result.
        self.aborted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for runner in self._runners:
            runner.close()
        self._imports.close()

    def each(self, work: Callable[[CellRunner, Cell], None], cells: Sequence[Cell]) -> None:
        """Call `work` for every cell. An exception, or Ctrl-C, ends the other runners' jobs."""
        waiting = list(cells)

        def serve(runner: CellRunner) -> None:
            while cell := self._take(runner, waiting):
                work(runner, cell)

        with ThreadPoolExecutor(len(self._runners)) as threads:
            try:
                futures = [threads.submit(serve, runner) for runner in self._runners]
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self.aborted = True
                for runner in self._runners:
                    runner.pool.abort()
                self._imports.abort()
                raise

    def _take(self, runner: CellRunner, waiting: list[Cell]) -> Cell | None:
        """One of the export that it has, else of one that nobody has, else of the largest."""
        with self._lock:
            if self.aborted or not waiting:
                return None
            sizes = Counter(cell.preparation for cell in waiting)
            own, taken = self._last.get(runner), set(self._last.values())
            cell = max(
                waiting,
                key=lambda one: (
                    one.preparation == own,
                    one.preparation not in taken,
                    sizes[one.preparation],
                ),
            )
            waiting.remove(cell)
            self._last[runner] = cell.preparation
            return cell

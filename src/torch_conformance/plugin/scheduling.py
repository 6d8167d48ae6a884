"""Which xdist worker gets which cells, and in what order."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pytest
from xdist.scheduler import LoadScopeScheduling

from torch_conformance.suite.matrix.cell import Cell

#: A worker starts a test only once it knows the next.
_TESTS_IN_HAND = 2


def cell_id_in(nodeid: str) -> str:
    return nodeid.rpartition("[")[2].removesuffix("]")


class ByPreparation(LoadScopeScheduling):  # type: ignore[misc]
    """Keeps the cells that share an export on one worker.

    `xdist_group` would too, but it appends the group to each test's id, which breaks `--lf`.
    """

    def __init__(
        self,
        config: pytest.Config,
        log: Any,
        cells: Mapping[str, Cell],
        seconds: Mapping[str, float],
    ) -> None:
        super().__init__(config, log)
        self._cells = cells
        self._seconds = seconds
        self._sizes = Counter(cell.model for cell in cells.values())
        self._sorted = False
        #: The tests that were running when their worker died, and were given a second try.
        self.interrupted: set[str] = set()

    def _split_scope(self, nodeid: str) -> object:
        cell = self._cells.get(cell_id_in(nodeid))
        return nodeid if cell is None else repr(cell.preparation)

    def _assign_work_unit(self, node: Any) -> None:
        if not self._sorted:
            # Longest first, so that no worker is left alone with a long one at the end.
            self._sorted = True
            for scope in sorted(self.workqueue, key=self._cost, reverse=True):
                self.workqueue.move_to_end(scope)
        super()._assign_work_unit(node)

    def _reschedule(self, node: Any) -> None:
        # xdist would promise more to a worker that is still busy, while another may run dry.
        if not self.workqueue or self._pending_of(self.assigned_work[node]) < _TESTS_IN_HAND:
            super()._reschedule(node)

    def _cost(self, scope: str) -> float:
        cells = filter(None, (self._cells.get(cell_id_in(n)) for n in self.workqueue[scope]))
        return sum(
            self._seconds[cell.model] / self._sizes[cell.model]
            if cell.model in self._seconds
            else 1
            for cell in cells
        )

    def remove_node(self, node: Any) -> str | None:
        """Give the test that a dead worker was running one more try, and then report it."""
        units = self.assigned_work[node].values()
        pending = [(unit, nodeid) for unit in units for nodeid, done in unit.items() if not done]
        crashed = None
        if pending:
            unit, nodeid = pending[0]
            if nodeid in self.interrupted:
                unit[nodeid], crashed = True, nodeid
            self.interrupted.add(nodeid)
        super().remove_node(node)
        return crashed

"""`--measure`: after a run's cells have ended, measuring those that got through, one at a time."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from torch_conformance.contracts.job import Job
from torch_conformance.core.messages import describe
from torch_conformance.core.record import Measurements
from torch_conformance.core.vocabulary import THROUGH
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.isolation.worker import WorkerDied
from torch_conformance.reporting.runs.writer import RunWriter
from torch_conformance.suite.matrix.cell import Cell

if TYPE_CHECKING:
    from torch_conformance.execution.prepare import Prepared


def measure_run(cells: Sequence[Cell], writer: RunWriter, say: Callable[[str], None]) -> None:
    """Add measurements to the results of these cells. They never come from the cache."""
    results = {result.cell: result for result in writer.run.results if result.status in THROUGH}
    through = [cell for cell in cells if cell.id in results]
    pool = WorkerPool(1, through)
    try:
        for cell in through:
            say(f"Measuring {cell.id}")
            figures = _measured(cell, pool)
            writer.append(results[cell.id].model_copy(update={"measurements": figures}))
    finally:
        pool.close()


def _measured(cell: Cell, pool: WorkerPool) -> Measurements:
    with pool.lock_device(cell.axes.device), tempfile.TemporaryDirectory() as folder:
        if failure := pool.prepare(cell).failure:
            return Measurements(note=f"not measured: {failure.message}")
        try:
            return pool.perform(_measure, cell, Path(folder), pool.new_progress(cell))
        except WorkerDied as death:
            return Measurements(note=f"not measured: {death}")


def _measure(cell: Cell, prepared: Prepared, job: Job) -> Measurements:
    from torch_conformance.execution.measuring import measure

    try:
        return measure(cell, prepared, job)
    except Exception as error:
        # The result stands. A model with state, say, may not take so many calls.
        return Measurements(note=f"not measured: {describe(error)}")

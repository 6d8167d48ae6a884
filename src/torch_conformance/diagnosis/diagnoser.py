"""What the engine calls for a failed cell. It imports no torch."""

from __future__ import annotations

import functools
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.causes import names_only_helper_op, same_error
from torch_conformance.core.messages import one_line, without_colour
from torch_conformance.core.places import with_portable_source
from torch_conformance.core.record import Blocker, Result
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.core.wording import partners_text
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.probes.cache import ProbeCache
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.isolation.worker import WorkerDied
from torch_conformance.suite.matrix.cell import DEFAULT_TIMEOUT, Cell

if TYPE_CHECKING:
    from torch_conformance.execution.prepare import Prepared

#: What the probes printed, in the cell's folder.
LOG = "diagnosis.txt"
#: How many ops the message names.
NAMED = 4


class Diagnoser:
    """Diagnoses cells one after another."""

    def __init__(self, pool: WorkerPool, cache_for: Callable[[Cell], ProbeCache]) -> None:
        self._pool = pool
        self._cache_for = cache_for
        #: The last export that failed, which the cells that share it need not look into again.
        self._failed_export: tuple[object, Findings] | None = None

    def diagnose(self, cell: Cell, failure: Outcome, result: Result, folder: Path) -> None:
        """Fill in `result`'s blockers and better its message. Its status and stage stay."""
        # A backend that has reported blockers of its own has worded the message to suit.
        reported = result.blockers = _portable(result.blockers, cell)
        if result.status is Status.INVALID or result.stage in (None, Stage.BUILD, Stage.REFERENCE):
            result.diagnosis_note = "No backend is to blame: the cause shows in eager PyTorch."
        elif reported and not (result.stage is Stage.RUN and failure.failed_call):
            result.diagnosis_note = kinds.advice_for(reported)
        elif failure.kind is Failure.RECIPE:
            result.diagnosis_note = "No op is to blame: a recipe raised the error."
        elif result.killed:
            result.diagnosis_note = "No op was looked for: time or memory ended the cell."
        else:
            started = time.monotonic()
            findings = self._findings(cell, failure, result, folder)
            found = _portable(findings.blockers, cell)
            failing = {blocker.source for blocker in reported}
            result.blockers = [one for one in found if one.source not in failing] + reported
            result.diagnosis_note = findings.note
            result.killed = result.diagnosis_interrupted = findings.interrupted
            result.diagnosis_seconds = round(time.monotonic() - started, 3)
            name_blockers(result)

    def _findings(self, cell: Cell, failure: Outcome, result: Result, folder: Path) -> Findings:
        if result.stage is not Stage.EXPORT:
            return self._investigate(cell, failure, result, folder)
        # By identity: a new preparation of the same cell may be of an edited model.
        if self._failed_export is None or self._failed_export[0] is not failure:
            self._failed_export = (failure, self._investigate(cell, failure, result, folder))
        return self._failed_export[1]

    def _investigate(self, cell: Cell, failure: Outcome, result: Result, folder: Path) -> Findings:
        if self._pool.prepare(cell).worker.stopped and result.stage is Stage.EXPORT:
            return Findings(note="No op was looked for: the exporter took the process down.")
        progress = self._pool.new_progress(cell)
        progress.limits.seconds = max(cell.timeout, DEFAULT_TIMEOUT)
        task = functools.partial(_investigate, failure, self._cache_for(cell))
        fault = ""
        try:
            findings = self._pool.perform(task, cell, folder, progress)
        except (WorkerDied, RuntimeError) as error:
            fault = str(error)
            why = one_line(fault.strip().splitlines()[-1])
            findings = Findings(note=f"The diagnosis itself failed ({why}). See {LOG}.")
            findings.interrupted = True
        log = f"{without_colour(progress.limits.log.text())}{fault}"
        if log:
            (folder / LOG).write_text(log, encoding="utf-8")
        return findings


def _investigate(
    failure: Outcome, cache: ProbeCache, cell: Cell, prepared: Prepared, job: Job
) -> Findings:
    from torch_conformance.diagnosis.investigation import investigate
    from torch_conformance.diagnosis.probes.failed_cell import FailedCell

    return investigate(FailedCell(cell, prepared, job, failure, cache))


def _portable(blockers: list[Blocker], cell: Cell) -> list[Blocker]:
    """Without the paths that differ on another machine, or in the next run."""
    scratch = re.compile(rf"{re.escape(tempfile.gettempdir())}/\S*/")
    placed = (with_portable_source(blocker, cell.source.folder) for blocker in blockers)
    return [one.model_copy(update={"detail": scratch.sub("", one.detail)}) for one in placed]


def name_blockers(result: Result) -> None:
    """Put the confirmed ones in the message, and keep the tool's own words beside it."""
    result.message, result.tool_message = result.tool_message or result.message, None
    if (message := _message(result)) != result.message:
        result.tool_message, result.message = result.message, message


def _message(result: Result) -> str:
    confirmed = [blocker for blocker in result.blockers if blocker.confirmed]
    if not confirmed:
        if names_only_helper_op(result.message):
            return "an op was not lowered, and the tool names only a constant or list that it uses"
        return result.message
    # The tool's own complaint leads, so that a search for its words finds the cell.
    first = next(
        (
            one
            for one in confirmed
            if same_error(result.message, one.detail) or result.message in one.detail
        ),
        confirmed[0],
    )
    # The path of a layer in a Sequential is a bare number.
    module = f"module {first.module}" if (first.module or "").isdigit() else first.module
    place = f" in {module}" if module else ""
    place += f" at {first.source}" if first.source else ""
    others = [op for op in dict.fromkeys(blocker.op for blocker in confirmed) if op != first.op]
    more = f" and {len(others) - NAMED} more" if len(others) > NAMED else ""
    also = f"; also {', '.join(others[:NAMED])}{more}" if others else ""
    if result.stage is Stage.COMPARE:
        partners = f", {partners_text(first)}" if first.together_with else ""
        return one_line(f"{result.message}; {first.kind}: {first.op}{place}{partners}{also}")
    detail = f": {first.detail}" if first.detail and not names_only_helper_op(first.detail) else ""
    return one_line(f"{first.op}{place} ({first.kind}){also}{detail}")

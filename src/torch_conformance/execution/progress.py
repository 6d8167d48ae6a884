"""What a job has reported so far. It is kept outside the job, so it outlives a crash."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from torch_conformance.core.messages import diagnostic_line, memory_complaint, mentions_error
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.execution.outcome import Outcome
from torch_conformance.isolation.accesses import Access
from torch_conformance.isolation.worker import JobLimits, WorkerDied
from torch_conformance.suite.matrix.cell import Cell

#: How much of the end of a dead job's output is searched for its last words.
LAST_WORDS = 4000


class JobProgress:
    """One job's limits, stage, timings and reported fields."""

    def __init__(
        self, cell: Cell, workers: int, listener: Callable[[str, Any], None] | None = None
    ) -> None:
        self.limits = JobLimits(cell.timeout, cell.memory, workers, self._record)
        self.reported: dict[str, list[Any]] = defaultdict(list)
        #: The files that it asked the kernel for. None where that was not, or could not be, seen.
        self.accesses: Counter[Access] | None = None
        self.seconds: dict[Stage, float] = {}
        self.stage: Stage | None = None
        self._entered = 0.0
        self._listener = listener

    def _record(self, field: str, value: Any) -> None:
        if self._listener is not None:
            self._listener(field, value)
        if field == "stage":
            self.close()
            self.stage, self._entered = value, time.monotonic()
        elif field == "memory":
            self.limits.peak_memory = max(self.limits.peak_memory, value)
        else:
            self.reported[field].append(value)

    def close(self) -> None:
        if self.stage is not None:
            self.seconds.setdefault(self.stage, round(time.monotonic() - self._entered, 3))

    def outcome_of(self, death: WorkerDied, first_stage: Stage) -> Outcome:
        message = str(death)
        last_words = self.limits.log.text()[-LAST_WORDS:].partition("Fatal Python error")[0]
        stage = self.stage or first_stage
        # C++ aborts when an allocation fails.
        if death.kind is Failure.CRASH and (complaint := memory_complaint(last_words)):
            message = f"this host ran out of memory: {complaint}"
            return Outcome(Status.UNAVAILABLE, stage, message, kind=Failure.OUT_OF_MEMORY)
        if death.kind is Failure.CRASH and mentions_error(last_words):
            message = f"{message}: {diagnostic_line(last_words)}"
        status = Status.TIMEOUT if death.kind is Failure.TIMEOUT else Status.CRASH
        return Outcome(status, stage, message, kind=death.kind, exit_code=death.exit_code)

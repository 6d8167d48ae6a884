"""Going on after an attempt has crashed or hung, without a new process for each attempt."""

import math
import signal
from collections.abc import Callable
from typing import Any, TypeVar

from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.isolation import child
from torch_conformance.isolation.worker import JobLimits, WorkerDied, in_fork
from torch_conformance.opsuite.attempts import Attempt

Value = TypeVar("Value")
Guard = Callable[[Callable[[Stages], Attempt]], Attempt]


def surviving(work: Callable[[Guard], Value], timeout: float) -> Value:
    """Do `work`, which makes its attempts through the guard, in a fork.

    If that dies, a new fork starts `work` again. It is handed the earlier attempts, and the death
    as the last of them, so `work` must make the same attempts whenever their results are the same.
    """
    known: list[Attempt] = []
    forks = child.can_fork()
    stage: Stage | None = None

    def listen(event: str, value: Any) -> None:
        nonlocal stage
        if event == "attempt":
            known.append(value)
            stage = None
        elif event == "stage":
            stage = value
        else:
            child.emit(event, value)

    def enter(entered: Stage) -> None:
        # Unhandled, the signal ends the process even inside native code.
        signal.alarm(_seconds_for(entered, timeout))
        child.emit("stage", entered)

    def resume() -> Value:
        earlier = iter(list(known))

        def guard(make: Callable[[Stages], Attempt]) -> Attempt:
            if made := next(earlier, None):
                return made
            if not forks:
                return make(Stages())
            made = make(Stages(enter))
            signal.alarm(0)
            child.emit("attempt", made)
            return made

        return work(guard)

    while True:
        try:
            return in_fork(resume, JobLimits(on_event=listen))
        except WorkerDied as death:
            if stage is None:
                raise RuntimeError(f"the samples' process died between attempts: {death}") from None
            known.append(Attempt(refusal=_outcome_of(death, stage, timeout)))
            stage = None


def _seconds_for(stage: Stage, timeout: float) -> int:
    """A stage's share of the cell's time. Samples are small, so one that runs for long hangs."""
    return math.ceil(timeout / (60 if stage is Stage.RUN else 10))


def _outcome_of(death: WorkerDied, stage: Stage, timeout: float) -> Outcome:
    if death.exit_code == -signal.SIGALRM:
        message = f"timed out after {_seconds_for(stage, timeout)} s"
        return Outcome(Status.TIMEOUT, stage, message, kind=Failure.TIMEOUT)
    return Outcome(Status.CRASH, stage, str(death), kind=death.kind, exit_code=death.exit_code)

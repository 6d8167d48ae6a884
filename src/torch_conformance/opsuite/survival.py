"""Going on after an attempt has crashed or hung, without a new process for each attempt."""

import math
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.isolation import child
from torch_conformance.isolation.worker import JobLimits, WorkerDied, in_fork
from torch_conformance.opsuite.attempts import Attempt

Value = TypeVar("Value")
#: Makes an attempt, and is told how many samples that has.
Guard = Callable[[Callable[[Stages], Attempt], int], Attempt]


def surviving(work: Callable[[Guard], Value], timeout: float) -> Value:
    """Do `work`, which makes its attempts through the guard, in a fork.

    If that dies, a new fork starts `work` again. It is handed the earlier attempts, and the death
    as the last of them, so `work` must make the same attempts whenever their results are the same.
    """
    known: list[Attempt] = []
    forks = child.can_fork()
    stage: Stage | None = None
    longest: dict[Stage, float] = {}

    def listen(event: str, value: Any) -> None:
        nonlocal stage
        if event == "attempt":
            known.append(value)
            stage = None
        elif event == "stage":
            stage = value
        elif event == "longest":
            longest.update(value)
        else:
            child.emit(event, value)

    def resume() -> Value:
        earlier = iter(list(known))
        has_hung = any(one.refusal and one.refusal.status is Status.TIMEOUT for one in known)
        clock = _Clock(timeout, has_hung, dict(longest))

        def guard(make: Callable[[Stages], Attempt], samples: int) -> Attempt:
            if made := next(earlier, None):
                return made
            if not forks:
                return make(Stages())
            made = make(Stages(lambda stage: clock.enter(stage, is_group=samples > 1)))
            clock.stop()
            child.emit("longest", clock.longest)
            child.emit("attempt", made)
            return made

        return work(guard)

    while True:
        try:
            return in_fork(resume, JobLimits(on_event=listen))
        except WorkerDied as death:
            if stage is None:
                raise RuntimeError(f"the samples' process died between attempts: {death}") from None
            known.append(Attempt(refusal=_outcome_of(death, stage)))
            stage = None


@dataclass
class _Clock:
    """Ends the process when a stage hangs. Unhandled, its signal does so even in native code."""

    timeout: float
    #: After a hang, a stage gets only a multiple of the most that it has taken.
    is_strict: bool
    longest: dict[Stage, float]
    running: tuple[Stage, float] | None = None

    def enter(self, stage: Stage, *, is_group: bool) -> None:
        self.stop()
        least, most = self.timeout / 60, self.timeout / 10
        # Samples are small, so only the tools that prepare them may take long.
        seconds = least if stage is Stage.RUN else most
        if is_group and stage is Stage.CONVERT:
            # Converters hang most. A group that was only slow is split, and loses no verdict.
            seconds = 1.5 * least
        if self.is_strict and stage in self.longest:
            seconds = min(seconds, max(least, 10 * self.longest[stage]))
        signal.alarm(math.ceil(seconds))
        self.running = stage, time.monotonic()
        child.emit("stage", stage)

    def stop(self) -> None:
        signal.alarm(0)
        if self.running:
            stage, began = self.running
            self.longest[stage] = max(self.longest.get(stage, 0), time.monotonic() - began)
        self.running = None


def _outcome_of(death: WorkerDied, stage: Stage) -> Outcome:
    if death.exit_code == -signal.SIGALRM:
        return Outcome(Status.TIMEOUT, stage, "timed out", kind=Failure.TIMEOUT)
    return Outcome(Status.CRASH, stage, str(death), kind=death.kind, exit_code=death.exit_code)

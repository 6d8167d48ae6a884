"""How a job ended, and the bookkeeping of stages that leads there."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass

from torch_conformance.errors import CannotExecute, Crash, InvalidModel, Mismatch, Unavailable
from torch_conformance.execution.messages import describe
from torch_conformance.host import MODEL_LIBRARIES
from torch_conformance.results.record import Comparison
from torch_conformance.vocabulary import Stage, Status


@dataclass(frozen=True)
class Outcome:
    status: Status
    stage: Stage | None
    message: str = ""
    comparison: Comparison | None = None
    #: The position of the first call whose outputs did not match.
    failed_call: int | None = None
    #: Ended by the clock, the memory cap or a signal from outside, and not by its own fault.
    killed: bool = False


class Stages:
    """Tracks the current stage, and words an exception as that stage's outcome."""

    def __init__(self, announce: Callable[[Stage], None] = lambda stage: None) -> None:
        self._announce = announce
        self.current: Stage | None = None
        self._previous: Stage | None = None

    def enter(self, stage: Stage) -> None:
        self._previous, self.current = self.current, stage
        self._announce(stage)

    def outcome_of(self, error: Exception) -> Outcome:
        traceback.print_exception(error)
        message = describe(error)
        if isinstance(error, Unavailable):
            return Outcome(Status.UNAVAILABLE, self.current, message)
        if isinstance(error, CannotExecute):
            return Outcome(Status.CONVERTED, self._previous, message)
        # A tool that was killed from outside, as for want of memory, may succeed another day.
        killed = "SIGKILL" in message or "SIGTERM" in message
        if isinstance(error, Crash):
            return Outcome(Status.CRASH, self.current, message, killed=killed)
        if isinstance(error, Mismatch):
            return Outcome(Status.FAIL, Stage.COMPARE, message)
        if isinstance(error, ModuleNotFoundError):
            for library in MODEL_LIBRARIES:
                if library.name == error.name:
                    remedy = f"the model needs {library.name}: {library.remedy()}"
                    return Outcome(Status.UNAVAILABLE, self.current, remedy)
        if isinstance(error, InvalidModel) or self.current in (Stage.BUILD, Stage.REFERENCE):
            return Outcome(Status.INVALID, self.current, message)
        return Outcome(Status.FAIL, self.current, message, killed=killed)

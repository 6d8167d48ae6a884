"""How a job ended, and the bookkeeping of stages that leads there."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass

from torch_conformance.core.errors import (
    CannotExecute,
    Crash,
    InvalidModel,
    Mismatch,
    StageFailure,
    Unavailable,
)
from torch_conformance.core.host import MODEL_LIBRARIES
from torch_conformance.core.messages import chain_of, describe, memory_complaint
from torch_conformance.core.record import Comparison
from torch_conformance.core.vocabulary import Failure, Stage, Status


@dataclass(frozen=True)
class Outcome:
    status: Status
    stage: Stage | None
    message: str = ""
    comparison: Comparison | None = None
    #: The position of the first call whose outputs did not match.
    failed_call: int | None = None
    kind: Failure | None = None
    #: Of the process that crashed. A negative code is a signal.
    exit_code: int | None = None
    #: The tool's own words, where `message` adds the call in which they came.
    tool_message: str | None = None

    @property
    def killed(self) -> bool:
        """Ended by the clock, the memory cap or a signal from outside, and not by its own fault."""
        return self.kind is not None and self.kind.is_interruption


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
        kind = error.kind if isinstance(error, StageFailure) else Failure.ERROR
        if complaint := _memory_complaint(error):
            message = f"this host ran out of memory: {complaint}"
            return Outcome(Status.UNAVAILABLE, self.current, message, kind=Failure.OUT_OF_MEMORY)
        if any(isinstance(one, Crash) and one.kind is Failure.KILLED for one in chain_of(error)):
            message = f"{message}, from outside: this host may have run out of memory"
            return Outcome(Status.UNAVAILABLE, self.current, message, kind=Failure.KILLED)
        if isinstance(error, Crash):
            return Outcome(
                Status.CRASH, self.current, message, kind=kind, exit_code=error.exit_code
            )
        if isinstance(error, Mismatch):
            return Outcome(Status.FAIL, Stage.COMPARE, message, kind=kind)
        if isinstance(error, ModuleNotFoundError):
            for library in MODEL_LIBRARIES:
                if library.name == error.name:
                    remedy = f"the model needs {library.name}: {library.remedy()}"
                    return Outcome(Status.UNAVAILABLE, self.current, remedy)
        if isinstance(error, InvalidModel) or self.current in (Stage.BUILD, Stage.REFERENCE):
            return Outcome(Status.INVALID, self.current, message)
        return Outcome(Status.FAIL, self.current, message, kind=kind)


def _memory_complaint(error: BaseException) -> str | None:
    for cause in chain_of(error):
        # By name, since torch's own is no MemoryError, and this module imports no torch.
        if isinstance(cause, MemoryError) or type(cause).__name__ == "OutOfMemoryError":
            return describe(cause)
        if complaint := memory_complaint(f"{cause}\n{getattr(cause, 'output', '')}"):
            return complaint
    return None

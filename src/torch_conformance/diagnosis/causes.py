"""Whether two outcomes are the same failure, seen in graphs of different sizes."""

from torch_conformance.core.causes import same_error
from torch_conformance.core.vocabulary import Failure
from torch_conformance.execution.outcome import Outcome

#: A wrong value may turn into NaN or another shape further on, but not into another dtype.
_FROM_WRONG_VALUES = {Failure.VALUES, Failure.NOT_FINITE, Failure.SHAPE}
_SAME_IN_ANY_WORDS = {Failure.DTYPE, Failure.STRUCTURE, Failure.INPUT_WRITE}


def same_cause(first: Outcome, second: Outcome) -> bool:
    if (first.status, first.stage) != (second.status, second.stage):
        return False
    if {first.kind, second.kind} <= _FROM_WRONG_VALUES:
        return True
    if first.kind is not second.kind:
        return False
    if first.kind is Failure.CRASH and first.exit_code and second.exit_code:
        # What a process printed last need not be why it died.
        return first.exit_code == second.exit_code
    words = (one.tool_message or one.message for one in (first, second))
    return first.kind in _SAME_IN_ANY_WORDS or same_error(*words)

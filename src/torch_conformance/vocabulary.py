"""The stages a cell goes through, what can happen to it, and how that is judged."""

from enum import StrEnum


class Stage(StrEnum):
    BUILD = "build"
    REFERENCE = "reference"
    EXPORT = "export"
    CONVERT = "convert"
    COMPILE = "compile"
    LOAD = "load"
    RUN = "run"
    COMPARE = "compare"

    @property
    def position(self) -> int:
        return list(Stage).index(self)


class Status(StrEnum):
    PASS = "pass"
    CONVERTED = "converted"
    FAIL = "fail"
    CRASH = "crash"
    TIMEOUT = "timeout"
    INVALID = "invalid"
    UNAVAILABLE = "unavailable"

    @property
    def is_failure(self) -> bool:
        """Whether a cell with this status needs a manifest entry to be expected."""
        return self not in (*THROUGH, Status.UNAVAILABLE)


#: The statuses of a cell that has got to the end of what this host can do.
THROUGH = (Status.PASS, Status.CONVERTED)


class Verdict(StrEnum):
    EXPECTED = "expected"
    REGRESSION = "regression"
    FIXED = "fixed"
    CHANGED = "changed"

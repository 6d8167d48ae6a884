"""The exceptions that carry a meaning across the engine."""

import difflib
import errno
import os
from collections.abc import Iterable
from pathlib import Path

from torch_conformance.core.vocabulary import Failure


class InputError(Exception):
    """Something the user wrote is wrong. Shown without a traceback, with exit status 2."""

    def __init__(self, problem: str, file: Path | None = None, line: int | None = None) -> None:
        place = ":".join(str(part) for part in (file, line) if part is not None)
        super().__init__(f"{place}: {problem}" if place else problem)


class StageFailure(Exception):
    """The current stage failed. The text is the tool's diagnostic, and is shown as it is."""

    kind = Failure.ERROR


class RecipeFailure(StageFailure):
    """A recipe raised an error, so no op is to blame."""

    kind = Failure.RECIPE


class Mismatch(StageFailure):
    """The outputs are not laid out as eager's. Always reported at stage `compare`."""

    kind = Failure.STRUCTURE


class Crash(StageFailure):
    """A process that the backend started died of a signal."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code
        self.kind = Failure.of_exit(exit_code or 0)


class InvalidModel(Exception):
    """The model is at fault, so the cell says nothing about the backend."""


class Unavailable(Exception):
    """This host lacks something. The text says what, and how to get it."""


class CannotExecute(Exception):
    """Nothing failed, but this host cannot go further: the cell ends as `converted`."""


def lack_of_room(text: str) -> str | None:
    """The system's words in `text` for a full disk, a spent quota or a file at its size limit."""
    reasons = map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
    return next((reason for reason in reasons if reason in text), None)


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is not a `kind`, and what the user probably meant."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"unknown {kind} '{name}'.{hint} Valid: {listed or 'none'}."

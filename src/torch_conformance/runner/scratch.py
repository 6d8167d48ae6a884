"""A temporary folder for a command, and what the user reads when a disk is full."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from torch_conformance.core.errors import InputError, lack_of_room


@contextlib.contextmanager
def reporting_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # By its text, since the error of `copytree` has no number.
        if not (reason := lack_of_room(str(error))):
            raise
        where = error.filename or f"in --out or {tempfile.gettempdir()}"
        raise InputError(
            f"{reason} ({where}). Free some space, or choose another disk: "
            "the variable TMPDIR says where drafts are written."
        ) from None


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with reporting_full_disk(), tempfile.TemporaryDirectory(prefix="conformance-") as name:
        yield Path(name)

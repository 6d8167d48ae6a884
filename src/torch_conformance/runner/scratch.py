"""A temporary folder for a command, and what the user reads when a disk is full."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from torch_conformance.core.errors import NO_ROOM, InputError


@contextlib.contextmanager
def reporting_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        where = error.filename or f"--out, or {tempfile.gettempdir()}"
        raise InputError(
            f"{error.strerror} ({where}). Free some space, or choose another disk: "
            "the variable TMPDIR says where drafts are written."
        ) from None


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with reporting_full_disk(), tempfile.TemporaryDirectory(prefix="conformance-") as name:
        yield Path(name)

"""The folder that `ship` writes: it appears whole or not at all, and replaces nothing."""

import os
import shutil
import tempfile
from pathlib import Path

from torch_conformance.core.errors import InputError


def require_free(out: Path) -> None:
    if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
        raise InputError("exists already, and is left alone. Choose another --out.", out)
    parent = next(one for one in out.resolve().parents if one.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"cannot be made in {parent}. Choose another --out.", out)
    if out.resolve() == Path.cwd():
        raise InputError("is the current folder. Name a new one with --out.", out)


def publish(made: Path, out: Path) -> None:
    """Move `made` beside `out` first, since only a rename within one file system is atomic."""
    target = out.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".ship-", dir=target.parent) as beside:
            # This fails if anything has been put in `out` meanwhile.
            Path(shutil.move(made, beside)).rename(target)
    except OSError as error:
        problem = f"cannot be written: {error.strerror or error}. Choose another --out."
        raise InputError(problem, out) from None

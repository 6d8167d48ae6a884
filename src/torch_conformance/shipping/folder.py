"""The folder that `ship` writes: it appears whole or not at all, and replaces nothing."""

import os
import shutil
import tempfile
from pathlib import Path

from torch_conformance.core.errors import InputError, lack_of_room
from torch_conformance.core.files import sha256_of
from torch_conformance.shipping.evidence import EVIDENCE

#: A new file system has this in its root.
_ALWAYS_THERE = "lost+found"


def require_free(out: Path) -> None:
    if os.path.lexists(out) and not (out.is_dir() and _is_empty(out)):
        raise InputError("exists already, and is left alone. Choose another --out.", out)
    place = next(one for one in (out.resolve(), *out.resolve().parents) if one.exists())
    if not place.is_dir() or not os.access(place, os.W_OK):
        raise InputError(f"cannot be written in {place}. Choose another --out.", out)


def publish(made: Path, out: Path) -> None:
    """Files are copied to a draft on the same file system first, from which they are renamed."""
    target = out.resolve()
    try:
        if target.is_dir():
            _fill(made, target)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".ship-", dir=target.parent) as beside:
            # This fails if anything has been put in `out` meanwhile.
            Path(shutil.move(made, Path(beside, "new"))).rename(target)
    except OSError as error:
        reason = lack_of_room(str(error)) or error.strerror or error
        raise InputError(f"cannot be written: {reason}. Choose another --out.", out) from None


def _fill(made: Path, target: Path) -> None:
    """A folder that exists is kept, since it may be a mount point. The evidence comes last."""
    with tempfile.TemporaryDirectory(prefix=".ship-", dir=target) as inside:
        draft = Path(shutil.move(made, Path(inside, "new")))
        if not _is_empty(target, draft.parent.name):
            raise InputError("is no longer empty, and is left alone. Choose another --out.", target)
        for entry in sorted(draft.iterdir(), key=lambda one: one.name == EVIDENCE):
            entry.rename(target / entry.name)


def _is_empty(folder: Path, *own: str) -> bool:
    return all(entry.name in (_ALWAYS_THERE, *own) for entry in folder.iterdir())


def hashes_of(folder: Path) -> dict[str, str]:
    return {
        file.relative_to(folder).as_posix(): sha256_of(file)
        for file in sorted(folder.rglob("*"))
        if file.is_file() and file != folder / EVIDENCE
    }

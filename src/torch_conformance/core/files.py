"""A cell's folder in a run, and writing files safely."""

import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

CELLS = "cells"
LOG = "log.txt"
#: In the folder of a cell that a search found: the script that exports the model with its recipes.
EXPORT_SCRIPT = "export.py"


def empty_folder(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    empty_folder(folder)
    for name, content in files.items():
        file = folder / name
        if file.resolve().is_relative_to(folder.resolve()):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)


def write_atomically(file: Path, content: bytes) -> None:
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def cell_folder(cell_id: str) -> str:
    """A relative path for a cell's files that is legal on any system and in any CI artifact."""
    digest = hashlib.sha256(cell_id.encode()).hexdigest()[:8]
    return f"{CELLS}/{re.sub(r'[^A-Za-z0-9_]+', '-', cell_id)[:80]}-{digest}"

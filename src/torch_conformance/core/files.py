"""A cell's folder in a run, and reading, hashing and writing files."""

import contextlib
import hashlib
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from torch_conformance.core.errors import InputError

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


def read_text(file: Path) -> str:
    """A file that a person has written, with its line endings as they are."""
    try:
        return file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError("not UTF-8 text. Save it as UTF-8.", file, line) from None


def sha256_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def digest_of(value: object) -> str:
    """For a value whose `repr` is whole, and the same in every process."""
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()


@contextlib.contextmanager
def draft_of(file: Path) -> Iterator[Path]:
    """A path to write, which then takes the place of `file` in one step."""
    draft = file.with_name(f".{file.name}.{uuid.uuid4().hex}")
    try:
        yield draft
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(file: Path, content: bytes) -> None:
    with draft_of(file) as draft:
        draft.write_bytes(content)


def cell_folder(cell_id: str) -> str:
    """A relative path for a cell's files that is legal on any system and in any CI artifact."""
    digest = hashlib.sha256(cell_id.encode()).hexdigest()[:8]
    return f"{CELLS}/{re.sub(r'[^A-Za-z0-9_]+', '-', cell_id)[:80]}-{digest}"

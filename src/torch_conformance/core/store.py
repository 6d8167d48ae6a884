"""Values and files kept on disk by key, which any number of runs and threads may share.

Each entry is one zip file, which checks its own contents and is put in place by a rename. diskcache
would save a few of these lines, but its SQLite index is unsafe on the network drives that hosts
share a cache on, it unpickles what it finds there, and it checks no large value for damage.
"""

import contextlib
import os
import shutil
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path
from pydantic import ByteSize, TypeAdapter, ValidationError

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import draft_of, empty_folder

Value = TypeVar("Value")
DEFAULT_SIZE = "2GiB"
SUFFIX = ".result.zip"
_VALUE = "value"


class Store:
    """The cache's folder. An entry that is damaged, or could not be written, is just absent."""

    def __init__(self, folder: Path | None = None) -> None:
        default = user_cache_path("torch-conformance") / "results"
        self.folder = Path(folder or os.environ.get("CONFORMANCE_CACHE") or default).absolute()
        size = os.environ.get("CONFORMANCE_CACHE_SIZE") or DEFAULT_SIZE
        try:
            self.max_bytes = int(TypeAdapter(ByteSize).validate_python(size))
        except ValidationError:
            raise InputError(
                f"CONFORMANCE_CACHE_SIZE={size} is no size. Write, say, 2GiB."
            ) from None

    def get(self, key: str) -> bytes | None:
        return self._read(key, lambda archive: archive.read(_VALUE))

    def put(self, key: str, value: bytes) -> None:
        """`key` becomes a file's name, so give a digest."""
        self._write(key, lambda archive: archive.writestr(_VALUE, value))

    def get_files(self, key: str, folder: Path) -> bool:
        """Replace what is in `folder` with the entry's files, and say whether that worked."""

        def extract(archive: zipfile.ZipFile) -> bool:
            empty_folder(folder)
            archive.extractall(folder)
            return True

        return bool(self._read(key, extract))

    def put_files(self, key: str, folder: Path, files: Iterable[Path]) -> None:
        def add(archive: zipfile.ZipFile) -> None:
            for file in files:
                name = file.relative_to(folder).as_posix()
                with file.open("rb") as source, archive.open(name, "w", force_zip64=True) as copy:
                    shutil.copyfileobj(source, copy)

        self._write(key, add)

    def prune(self) -> None:
        """Drop the entries that were used longest ago, until the rest fit."""
        entries = []
        # The pattern takes in the drafts of runs that were killed.
        for file in self.folder.glob(f"*{SUFFIX}*"):
            with contextlib.suppress(FileNotFoundError):
                status = file.stat()
                entries.append((status.st_mtime_ns, status.st_size, file))
        total = 0
        for _, size, file in sorted(entries, reverse=True):
            total += size
            if total > self.max_bytes:
                with contextlib.suppress(OSError):
                    file.unlink()

    def _read(self, key: str, take: Callable[[zipfile.ZipFile], Value]) -> Value | None:
        file = self.folder / f"{key}{SUFFIX}"
        try:
            with zipfile.ZipFile(file) as archive:
                value = take(archive)
        except (OSError, EOFError, KeyError, RuntimeError, ValueError, zipfile.error):
            return None
        with contextlib.suppress(OSError):
            os.utime(file)
        return value

    def _write(self, key: str, fill: Callable[[zipfile.ZipFile], None]) -> None:
        with contextlib.suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            # Not compressed: weights hardly shrink, and a hit must be quick.
            with (
                draft_of(self.folder / f"{key}{SUFFIX}") as draft,
                zipfile.ZipFile(draft, "w") as archive,
            ):
                fill(archive)

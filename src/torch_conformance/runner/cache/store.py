"""The cache on disk: one zip file for each key, which several runs may share."""

import contextlib
import io
import os
import zipfile
import zlib
from pathlib import Path

from platformdirs import user_cache_path
from pydantic import BaseModel, ByteSize, TypeAdapter, ValidationError

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import write_atomically
from torch_conformance.core.record import Result
from torch_conformance.runner.cache.dependencies import Dependency

DEFAULT_SIZE = "2GiB"
#: A larger artifact is not worth its room: the cell's log and diagnosis are what is reused.
MAX_FILE_BYTES = 8 << 20
_ENTRY, _FILES = "entry.json", "files/"


class Entry(BaseModel):
    result: Result
    #: Each dependency, with its fingerprint at the time.
    dependencies: list[tuple[Dependency, str]]


class Store:
    def __init__(self) -> None:
        default = user_cache_path("torch-conformance") / "results"
        self._folder = Path(os.environ.get("CONFORMANCE_CACHE") or default).absolute()
        size = os.environ.get("CONFORMANCE_CACHE_SIZE") or DEFAULT_SIZE
        try:
            self._max_bytes = int(TypeAdapter(ByteSize).validate_python(size))
        except ValidationError:
            raise InputError(
                f"CONFORMANCE_CACHE_SIZE={size} is no size. Write, say, 2GiB."
            ) from None

    def read(self, key: str) -> tuple[Entry, dict[str, bytes]] | None:
        """None for an entry that is absent, or damaged: a zip file checks its own contents."""
        try:
            with zipfile.ZipFile(self._file(key)) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
            entry = Entry.model_validate_json(files.pop(_ENTRY))
            self._file(key).touch()
        except (OSError, EOFError, KeyError, RuntimeError, ValueError, zipfile.error, zlib.error):
            return None
        return entry, {name.removeprefix(_FILES): content for name, content in files.items()}

    def write(self, key: str, entry: Entry, folder: Path) -> None:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for file in sorted(file for file in folder.rglob("*") if file.is_file()):
                name = file.relative_to(folder).as_posix()
                if file.stat().st_size <= MAX_FILE_BYTES:
                    archive.writestr(_FILES + name, file.read_bytes())
                else:
                    entry.result.notes.append(f"{name} is not cached: run with --no-cache for it.")
            archive.writestr(_ENTRY, entry.model_dump_json(by_alias=True))
        # A cache that cannot be written costs time, and must not cost the result.
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self._file(key), content.getvalue())

    def prune(self) -> None:
        """Drop the entries that were used longest ago, until the rest fit."""
        entries = []
        for file in self._folder.glob("*.result.zip"):
            with contextlib.suppress(FileNotFoundError):
                entries.append((file.stat().st_mtime_ns, file.stat().st_size, file))
        total = 0
        for _, size, file in sorted(entries, reverse=True):
            total += size
            if total > self._max_bytes:
                with contextlib.suppress(OSError):
                    file.unlink()

    def _file(self, key: str) -> Path:
        return self._folder / f"{key}.result.zip"

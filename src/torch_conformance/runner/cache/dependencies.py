"""The things outside a cell's settings that its result came from, and their present state."""

import functools
import hashlib
import importlib.metadata
import os
import re
import site
import stat
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from torch_conformance.sources import hub

#: What a job reports: something that it used, and what was merely loaded before it began.
READ, INHERITED = "read", "inherited"
#: A larger file, such as a checkpoint, is known by its size and times instead of being read.
HASHED_BYTES = 16 << 20
SITE_PACKAGES = tuple(
    os.path.realpath(folder) + os.sep
    for folder in (*site.getsitepackages(), site.getusersitepackages())
)


class Kind(StrEnum):
    #: A file's content, or that nothing is there.
    FILE = "file"
    #: The names in a folder.
    LISTING = "listing"
    #: An installed top-level package, with every file below it.
    PACKAGE = "package"
    VARIABLE = "variable"
    #: A Hugging Face repository, whose downloaded files stay as they are when it moves on.
    HUB = "hub"


class Dependency(NamedTuple):
    kind: Kind
    name: str


class State(NamedTuple):
    fingerprint: str
    #: When it last changed, as the file system tells it.
    changed_ns: int = 0


def for_path(path: str) -> Dependency:
    for root in SITE_PACKAGES:
        if path.startswith(root):
            return Dependency(Kind.PACKAGE, root + path[len(root) :].partition(os.sep)[0])
    return Dependency(Kind.FILE, path)


def hub_repository(path: str) -> Dependency | None:
    """The repository that a file in Hugging Face's download folder came from."""
    found = re.search(r"/models--([^/]+)/snapshots/", path)
    return Dependency(Kind.HUB, found[1].replace("--", "/")) if found else None


@functools.cache
def of_distribution(name: str) -> frozenset[Dependency]:
    """The packages that a distribution installed."""
    try:
        distribution = importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:
        return frozenset()
    lines = (distribution.read_text("RECORD") or "").splitlines()
    tops = {line.partition(",")[0].partition("/")[0] for line in lines} - {"..", "__pycache__"}
    root = os.path.realpath(str(distribution.locate_file("")))
    return frozenset(Dependency(Kind.PACKAGE, f"{root}{os.sep}{top}") for top in tops)


def state_of(dependency: Dependency) -> State:
    kind, name = dependency
    try:
        if kind is Kind.VARIABLE:
            return State(digest(os.environ.get(name)))
        if kind is Kind.HUB:
            return State(str(hub.commit_of(name)))
        if kind is Kind.PACKAGE:
            return _package_state(name)
        if kind is Kind.LISTING:
            names = sorted(entry.name for entry in Path(name).iterdir())
            return State(
                digest([n for n in names if n != "__pycache__"]), Path(name).stat().st_mtime_ns
            )
        return _file_state(Path(name))
    except OSError as error:
        return State(type(error).__name__)


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()


def _file_state(file: Path) -> State:
    status = file.stat()
    if not stat.S_ISREG(status.st_mode):
        return State("not a file")
    stamp = (status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
    large = status.st_size > HASHED_BYTES
    return State(digest(stamp) if large else _content_digest(file, stamp), status.st_ctime_ns)


@functools.cache
def _content_digest(file: Path, stamp: tuple[int, ...]) -> str:
    """`stamp` makes a file that has changed since it was last read count as another."""
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def _package_state(path: str) -> State:
    """Sizes and times, not the version: a compiler that is rebuilt in place keeps its version."""
    files = (
        sorted(_files_below(path)) if Path(path).is_dir() else [_described(path, Path(path).stat())]
    )
    return State(digest(files), max((changed for *_, changed in files), default=0))


def _files_below(folder: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        if not entry.is_dir():
            yield _described(entry.path, entry.stat())
        elif entry.name != "__pycache__":
            yield from _files_below(entry.path)


def _described(path: str, status: os.stat_result) -> tuple[str, int, int]:
    return path, status.st_size, status.st_mtime_ns

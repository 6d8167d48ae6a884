"""The things outside a cell's settings that its result came from, and their present state."""

import functools
import importlib.metadata
import os
import re
import site
import stat
import threading
import time
import weakref
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from torch_conformance.core.files import digest_of, sha256_of
from torch_conformance.sources import hub

#: What a job reports: when it began, what the fork server had used by then, something that it used
#: itself, and why its result must not be cached.
BEGAN, INHERITED, READ, UNTRACKED = "began", "inherited", "read", "untracked"
#: And a folder whose files are its own, and one that it listed only to import from it.
OWN_FOLDER, SEARCHED = "own folder", "searched"
#: A larger file, such as a checkpoint, is known by its size and times instead of being read.
HASHED_BYTES = 16 << 20
SITE_PACKAGES = tuple(
    os.path.realpath(folder) + os.sep
    for folder in (*site.getsitepackages(), site.getusersitepackages())
)
#: Variables that describe the shell, the terminal or the pytest worker, and not the work.
IRRELEVANT_VARIABLE = re.compile(r"_|OLDPWD|SHLVL|COLUMNS|LINES|(COLOR)?TERM|PYTEST_.*")


class Kind(StrEnum):
    #: A file's content and permissions, or that nothing is there.
    FILE = "file"
    #: A file's or folder's size and times.
    TIME = "time"
    #: The names in a folder.
    LISTING = "listing"
    #: An installed top-level package, with every file below it.
    PACKAGE = "package"
    VARIABLE = "variable"
    #: All variables, for a job that looked through them.
    ENVIRONMENT = "environment"
    #: A Hugging Face repository, whose downloaded files stay as they are when it moves on.
    HUB = "hub"


class Dependency(NamedTuple):
    kind: Kind
    name: str


class State(NamedTuple):
    fingerprint: str
    #: When it last changed, as the file system tells it.
    changed_ns: int = 0


class States:
    """Looks up dependencies. Packages and repositories are slow to, so each is looked up once."""

    _lock = threading.Lock()
    _latest: "weakref.ref[States] | None" = None

    def __init__(self) -> None:
        self.started_ns = time.time_ns()
        self._known: dict[Dependency, State] = {}

    @classmethod
    def shared(cls) -> "States":
        """The one that other threads hold, if any does. A later run looks everything up again."""
        with cls._lock:
            states = (cls._latest and cls._latest()) or cls()
            cls._latest = weakref.ref(states)
            return states

    def of(self, dependency: Dependency) -> State:
        if dependency.kind not in (Kind.PACKAGE, Kind.HUB):
            return _state_of(dependency)
        with self._lock:
            if dependency not in self._known:
                self._known[dependency] = _state_of(dependency)
            return self._known[dependency]

    def unchanged(self, fingerprints: list[tuple[Dependency, str]]) -> bool:
        return all(self.of(one).fingerprint == then for one, then in fingerprints)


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


def _state_of(dependency: Dependency) -> State:
    kind, name = dependency
    try:
        match kind:
            case Kind.VARIABLE:
                return State(digest_of(os.environ[name]) if name in os.environ else "")
            case Kind.ENVIRONMENT:
                names = sorted(n for n in os.environ if not IRRELEVANT_VARIABLE.fullmatch(n))
                return State(digest_of([(n, os.environ.get(n)) for n in names]))
            case Kind.HUB:
                return State(str(hub.commit_of(name)))
            case Kind.PACKAGE:
                return _package_state(name)
            case Kind.LISTING:
                names = sorted(n.name for n in Path(name).iterdir() if n.name != "__pycache__")
                return State(digest_of(names), Path(name).stat().st_mtime_ns)
            case Kind.TIME:
                status = Path(name).stat()
                return State(digest_of(_stamp(status)), status.st_ctime_ns)
            case Kind.FILE:
                return _file_state(Path(name))
    except OSError as error:
        return State(type(error).__name__)


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return (status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


def _file_state(file: Path) -> State:
    status = file.stat()
    mode = stat.filemode(status.st_mode)
    if not stat.S_ISREG(status.st_mode):
        return State(mode)
    stamp = _stamp(status)
    content = digest_of(stamp) if status.st_size > HASHED_BYTES else _content_digest(file, stamp)
    return State(f"{mode} {content}", status.st_ctime_ns)


@functools.cache
def _content_digest(file: Path, stamp: tuple[int, ...]) -> str:
    """`stamp` makes a file that has changed since it was last read count as another."""
    return sha256_of(file)


def _package_state(path: str) -> State:
    """Sizes and times, not the version: a compiler that is rebuilt in place keeps its version."""
    files = (
        sorted(_files_below(path)) if Path(path).is_dir() else [_described(path, Path(path).stat())]
    )
    return State(digest_of(files), max((changed for *_, changed in files), default=0))


def _files_below(folder: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        if not entry.is_dir():
            yield _described(entry.path, entry.stat())
        elif entry.name != "__pycache__":
            yield from _files_below(entry.path)


def _described(path: str, status: os.stat_result) -> tuple[str, int, int]:
    return path, status.st_size, status.st_mtime_ns

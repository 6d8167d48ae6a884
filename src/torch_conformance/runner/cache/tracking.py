"""Inside a worker: noticing what the kernel cannot tell of a job, and reporting it at once.

That is the variables that it reads, who starts a program or uses the network, and what the fork
server had read before the job began. Python's own reads are noted too, as `--resume` needs them
on every system.
"""

import _posixsubprocess
import ast
import contextlib
import functools
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from torch_conformance.isolation.accesses import Access, How
from torch_conformance.isolation.child import emit
from torch_conformance.runner.cache import callers
from torch_conformance.runner.cache.dependencies import (
    BEGAN,
    INHERITED,
    IRRELEVANT_VARIABLE,
    OWN_FOLDER,
    READ,
    SEARCHED,
    SITE_PACKAGES,
    UNTRACKED,
    Dependency,
    Kind,
    for_path,
)
from torch_conformance.runner.cache.paths import COVERED, Paths

#: What these download is tracked as a repository, or as a file whose name has its hash.
_DOWNLOADERS = ("huggingface_hub", "torch.hub")


class Tracker:
    """Notes from when it is made, in the fork server, and reports from when a job starts it."""

    def __init__(self) -> None:
        self._dependencies: set[Dependency] = set()
        self._untracked: list[str] = []
        self._started = False
        #: The lines that go through all variables, and so do not depend on each one by name.
        self._scans: set[tuple[object, int]] = set()
        self._busy = threading.local()
        self._paths = Paths()
        self._on_event: dict[str, Callable[..., None]] = {
            "open": self._opened,
            "import": self._imported,
            "os.listdir": self._listed,
            "os.scandir": self._listed,
            "socket.getaddrinfo": self._connected,
            "socket.connect": self._connected,
            "subprocess.Popen": self._ran,
            "os.posix_spawn": self._ran,
            "os.exec": self._ran,
            "os.system": lambda command: self._ran("sh"),
        }
        sys.addaudithook(self._audit)
        sys.meta_path.append(self)
        # The rest has no audit event.
        self._watch(_posixsubprocess, "fork_exec", lambda words, *_: self._ran(words[0]))
        self._watch(type(os.environ), "__getitem__", self._variable)
        self._watch(type(os.environ), "__iter__", self._all_variables)

    def start(self) -> None:
        """There is no stopping: a worker ends with its work."""
        emit(BEGAN, time.time_ns())
        modules = list(sys.modules.values())
        files = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
        paths = [file for file in files if isinstance(file, str) and file.startswith(os.sep)]
        # A package that is installed in editable mode lies outside site-packages, file by file.
        loaded = (*paths, *_mapped_files())
        kept = (p for p in loaded if p.startswith(SITE_PACKAGES) or not p.startswith(COVERED))
        emit(INHERITED, self._dependencies | {for_path(path) for path in kept})
        for reason in self._untracked:
            emit(UNTRACKED, reason)
        self._dependencies, self._started = set(), True

    def ignore(self, *folders: Path) -> None:
        """Leave out what lies in the job's own folders."""
        self._paths.ignore(*folders)
        for folder in folders:
            emit(OWN_FOLDER, folder)

    def finish(self) -> None:
        # torch keeps what it compiles here, named by its source, and writes it again every time.
        if compiled := os.environ.get("TORCHINDUCTOR_CACHE_DIR"):
            self.ignore(Path(compiled))

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the last of the import system's finders, this sees each module that is missing."""
        self._guarded(self._places_of, name.rpartition(".")[2], path or sys.path)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in self._on_event:
            self._guarded(self._on_event[event], *arguments)

    def _watch(self, owner: Any, name: str, note: Callable[..., None]) -> None:
        function = getattr(owner, name)

        @functools.wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            self._guarded(note, *args, **kwargs)
            return function(*args, **kwargs)

        setattr(owner, name, watched)

    def _guarded(self, note: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        """Taking note opens files too, which must not be noted in turn."""
        if getattr(self._busy, "now", False):
            return
        self._busy.now = True
        try:
            # A descriptor or a bad argument names no file, and the call itself will say so.
            with contextlib.suppress(TypeError, ValueError, OSError):
                note(*args, **kwargs)
        finally:
            self._busy.now = False

    def _report(self, dependency: Dependency | None) -> None:
        if dependency is not None and dependency not in self._dependencies:
            self._dependencies.add(dependency)
            if self._started:
                emit(READ, dependency)

    def _give_up(self, reason: str) -> None:
        if reason not in self._untracked:
            self._untracked.append(reason)
            if self._started:
                emit(UNTRACKED, reason)

    def _opened(self, name: Any, mode: object, flags: int) -> None:
        # The fork server reads every model's file, only to see what is worth importing.
        is_written = flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
        if is_written or (not self._started and callers.is_preloading()):
            return
        path = os.fsdecode(name)
        if path.endswith("METADATA") and not callers.caller_is_known():
            # It asks for a version.
            self._report(for_path(os.path.realpath(path)))
        elif (dependency := self._paths.dependency(path)) not in self._dependencies:
            self._report(dependency)
            if dependency and dependency.kind is Kind.FILE and dependency.name.endswith(".py"):
                self._scan(Path(dependency.name))

    def _listed(self, folder: Any) -> None:
        name, frame = os.fsdecode(folder or os.curdir), next(callers.stack())
        if callers.package_of(frame) == "importlib" or callers.is_import(frame):
            # `_places_of` knows what an import looks for, and the other names do not matter.
            if self._started:
                emit(SEARCHED, Access(How.LISTED, os.path.join(os.getcwd(), name)))  # noqa: PTH109, PTH118
        elif not self._started:
            self._report(self._paths.dependency(name, Kind.LISTING))

    def _imported(self, name: str, file: str | None, *_: Any) -> None:
        if not file and self._started and "." not in name:
            self._places_of(name, sys.path)

    def _places_of(self, name: str, folders: Iterable[str]) -> None:
        """Each place where the module might be: one may appear where there is none today."""
        for folder in folders if name not in sys.stdlib_module_names else ():
            for ending in ("", ".py"):
                self._report(self._paths.dependency(f"{folder or os.curdir}{os.sep}{name}{ending}"))

    def _scan(self, file: Path) -> None:
        """The packages that a local file imports, which may have been loaded already."""
        try:
            nodes = ast.walk(ast.parse(file.read_bytes()))
        except SyntaxError:
            return
        for name in _imported_names(nodes):
            module = sys.modules.get(name.partition(".")[0])
            for place in getattr(module, "__path__", None) or [getattr(module, "__file__", None)]:
                self._report(self._paths.dependency(place) if place else None)

    def _ran(self, program: Any, *_: Any) -> None:
        if callers.work_is_ours():
            return
        frame = callers.caller()
        if frame and callers.module_of(frame) == callers.TOOL_RUNNER:
            # A plugin's compiler, which may read any variable.
            self._report(Dependency(Kind.ENVIRONMENT, ""))
        else:
            self._give_up(f"it starts {Path(os.fsdecode(program)).name}")

    def _connected(self, *_: Any) -> None:
        modules = map(callers.module_of, callers.stack())
        if not any(m.startswith(_DOWNLOADERS) for m in modules) and not callers.work_is_ours():
            self._give_up("it uses the network")

    def _variable(self, environment: object, key: Any) -> None:
        variable = Dependency(Kind.VARIABLE, os.fsdecode(key))
        known = variable in self._dependencies or IRRELEVANT_VARIABLE.fullmatch(variable.name)
        if not known and _calling_line() not in self._scans:
            self._report(variable)

    def _all_variables(self, environment: object) -> None:
        self._scans.add(_calling_line())
        if not callers.caller_is_known():
            self._report(Dependency(Kind.ENVIRONMENT, ""))


def _calling_line() -> tuple[object, int]:
    frame = callers.caller()
    return (frame.f_code, frame.f_lineno) if frame else (None, 0)


def _mapped_files() -> set[str]:
    """The shared libraries that this process has loaded."""
    # Not psutil's memory_maps, which has the kernel count every page.
    mappings = os.fsdecode(Path("/proc/self/maps").read_bytes()) if sys.platform == "linux" else ""
    return set(re.findall(r" (/.*?)(?: \(deleted\))?$", mappings, re.MULTILINE))


def _imported_names(nodes: Iterable[ast.AST]) -> Iterable[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module

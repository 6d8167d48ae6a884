"""Inside a worker: noticing what a job imports, reads or looks for, and reporting it at once."""

import _posixsubprocess
import ast
import contextlib
import functools
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from torch_conformance.core import store
from torch_conformance.isolation.child import emit
from torch_conformance.runner.cache import callers
from torch_conformance.runner.cache.dependencies import (
    BEGAN,
    INHERITED,
    IRRELEVANT_VARIABLE,
    READ,
    SITE_PACKAGES,
    UNTRACKED,
    Dependency,
    Kind,
    for_path,
    hub_repository,
)

#: The key of a cell covers Python and our own code; the rest is the system's passing state.
_COVERED = (
    *(os.path.realpath(sysconfig.get_path(name)) + os.sep for name in ("stdlib", "platstdlib")),
    str(Path(__file__).resolve().parents[2]) + os.sep,
    *("/proc/", "/sys/", "/dev/"),
)
#: Programs that run other code, whose imports no one sees.
_INTERPRETER = re.compile(r"(python|(ba|da|z)?sh|env|perl|ruby|node|java|make|uv|docker)[\d.]*")
#: What these download is tracked as a repository, or as a file whose name has its hash.
_DOWNLOADERS = ("huggingface_hub", "torch.hub")


class Tracker:
    """Notes from when it is made, in the fork server, and reports from when a job starts it."""

    def __init__(self) -> None:
        self._dependencies: set[Dependency] = set()
        self._untracked: list[str] = []
        self._started = False
        self._seen: set[tuple[str, str]] = set()
        #: The lines that go through all variables, and so do not depend on each one by name.
        self._scans: set[tuple[object, int]] = set()
        self._busy = threading.local()
        # What we keep in our own cache is named by all that it was made from.
        self._own_folders: tuple[str, ...] = ()
        self.ignore(user_cache_path("torch-conformance"))
        self._on_event: dict[str, Callable[..., None]] = {
            "open": self._opened,
            "import": self._imported,
            "os.listdir": self._listed,
            "os.scandir": self._listed,
            "sqlite3.connect": self._database,
            "socket.getaddrinfo": self._connected,
            "socket.connect": self._connected,
            "subprocess.Popen": self._ran,
            "os.posix_spawn": self._ran,
            "os.exec": self._ran,
            "os.system": lambda command: self._ran("sh", []),
        }
        sys.addaudithook(self._audit)
        sys.meta_path.append(self)
        # The rest has no audit event.
        for name in ("stat", "lstat", "access", "readlink"):
            self._watch(os, name, self._examined)
        self._watch(_posixsubprocess, "fork_exec", lambda words, *_: self._ran(words[0], words))
        self._watch(type(os.environ), "__getitem__", self._variable)
        self._watch(type(os.environ), "__iter__", self._all_variables)

    def start(self) -> None:
        """There is no stopping: a worker ends with its work."""
        import torch

        emit(BEGAN, time.time_ns())
        modules = list(sys.modules.values())
        files = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
        paths = [file for file in files if isinstance(file, str) and file.startswith(os.sep)]
        # A package that is installed in editable mode lies outside site-packages, file by file.
        kept = (p for p in paths if p.startswith(SITE_PACKAGES) or not p.startswith(_COVERED))
        emit(INHERITED, self._dependencies | {for_path(path) for path in kept})
        for reason in self._untracked:
            emit(UNTRACKED, reason)
        self._dependencies, self._seen, self._started = set(), set(), True
        # This is how safetensors reads a file.
        self._watch(torch.UntypedStorage, "from_file", self._examined, staticmethod)

    def ignore(self, *folders: Path) -> None:
        """Leave out what lies in the job's own folders."""
        self._own_folders += tuple(os.path.realpath(folder) + os.sep for folder in folders)

    def note_libraries(self) -> None:
        """Shared libraries and mapped files, which native code opens unseen."""
        if sys.platform == "linux":
            # Not psutil's memory_maps, which has the kernel count every page.
            mappings = os.fsdecode(Path("/proc/self/maps").read_bytes())
            for path in set(re.findall(r" (/.*?)(?: \(deleted\))?$", mappings, re.MULTILINE)):
                if not path.startswith(SITE_PACKAGES):
                    self._guarded(self._path, path)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the last of the import system's finders, this sees each module that is missing."""
        self._guarded(self._places_of, name.rpartition(".")[2], path or sys.path)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in self._on_event:
            self._guarded(self._on_event[event], *arguments)

    def _watch(
        self, owner: Any, name: str, note: Callable[..., None], bind: Any = lambda f: f
    ) -> None:
        function = getattr(owner, name)

        @functools.wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            self._guarded(note, *args, **kwargs)
            return function(*args, **kwargs)

        for abilities in (
            os.supports_dir_fd,
            os.supports_effective_ids,
            os.supports_fd,
            os.supports_follow_symlinks,
        ):
            if function in abilities:
                abilities.add(watched)
        setattr(owner, name, bind(watched))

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

    def _classify(self, name: str, kind: Kind = Kind.FILE) -> Dependency | None:
        path = os.path.abspath(name)  # noqa: PTH100 (a link that is pointed elsewhere is a change)
        real = path if path.startswith(SITE_PACKAGES) else os.path.realpath(path)
        if real.startswith(SITE_PACKAGES):
            package = for_path(real)
            # Every package's metadata is read in a search for plugins.
            asks_version = real.endswith("METADATA") and not callers.caller_is_known()
            skipped = ("__pycache__",) if asks_version else ("__pycache__", "-info")
            return None if package.name.endswith(skipped) else package
        inside = real + os.sep
        covered = inside.startswith(_COVERED) and not inside.startswith("/dev/shm/")
        # torch keeps what it compiles here, named by its source, and writes it again every time.
        compiled = os.path.realpath(os.environ.get("TORCHINDUCTOR_CACHE_DIR", os.devnull)) + os.sep
        ours = inside.startswith((*self._own_folders, compiled)) or real.endswith(store.SUFFIX)
        return None if covered or ours else Dependency(kind, path)

    def _path(self, given: Any) -> None:
        name = os.fsdecode(given)
        # A relative name means another file after a change of folder.
        seen = (name, "" if name.startswith(os.sep) else os.getcwd())  # noqa: PTH109
        if seen in self._seen:
            return
        self._seen.add(seen)
        name = re.sub(r"__pycache__/([^/.]+)\.[^/]*\.pyc$", r"\1.py", name)
        dependency = self._classify(name)
        is_new = dependency not in self._dependencies
        self._report(dependency)
        self._report(hub_repository(name))
        if dependency and is_new and dependency.kind is Kind.FILE and name.endswith(".py"):
            self._scan(Path(name))

    def _opened(self, name: Any, mode: object, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL) or _is_locking():
            return
        # The fork server reads every model's file, only to see what is worth importing.
        if self._started or not callers.is_preloading():
            self._path(name)

    def _examined(self, path: Any = None, *_: Any, **options: Any) -> None:
        frame = next(callers.stack())
        # The import system looks at every folder on the path, and realpath at every parent.
        passing = callers.is_import(frame) or frame.f_code.co_name in ("_joinrealpath", "realpath")
        if passing or options.get("dir_fd") is not None or _is_locking():
            return
        name = os.fsdecode(options.get("filename", path))
        self._path(name)
        if _may_read_times():
            self._report(self._classify(name, Kind.TIME))

    def _database(self, name: Any) -> None:
        file = os.fsdecode(name).removeprefix("file:").partition("?")[0]
        self._path(file)
        self._path(f"{file}-wal")

    def _listed(self, folder: Any) -> None:
        frame = next(callers.stack())
        if callers.package_of(frame) == "importlib" or callers.is_import(frame):
            return
        name = os.fsdecode(folder or os.curdir)
        if (listing := self._classify(name, Kind.LISTING)) is None:
            return
        self._report(listing)
        if listing.kind is Kind.LISTING and "stat" in _names_in(frame.f_code):
            # The entries of os.scandir tell their times without a call that can be seen.
            for file in Path(name).iterdir() if not callers.is_standard(frame) else ():
                self._report(self._classify(str(file), Kind.TIME))

    def _imported(self, name: str, file: str | None, *_: Any) -> None:
        if file:
            self._path(file)
        elif self._started and "." not in name:
            self._places_of(name, sys.path)

    def _places_of(self, name: str, folders: Iterable[str]) -> None:
        """Each place where the module might be: one may appear where there is none today."""
        for folder in folders if name not in sys.stdlib_module_names else ():
            for ending in ("", ".py"):
                self._report(self._classify(f"{folder or os.curdir}{os.sep}{name}{ending}"))

    def _scan(self, file: Path) -> None:
        """What a local file names: packages that were loaded already, and files for native code."""
        try:
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
        except SyntaxError:
            return
        for name in _imported_names(nodes):
            module = sys.modules.get(name.partition(".")[0])
            for place in getattr(module, "__path__", None) or [getattr(module, "__file__", None)]:
                self._report(self._classify(place) if place else None)
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and "." in node.value:
                self._report_files(node.value, f"{file.parent}{os.sep}{node.value}")

    def _report_files(self, *names: str) -> None:
        for name in filter(os.path.isfile, names):
            self._report(self._classify(name))

    def _ran(self, program: Any, words: Iterable[Any], *_: Any) -> None:
        name = os.fsdecode(program)
        file = shutil.which(name) or name
        self._report(dependency := self._classify(file))
        # A rebuilt compiler is often a new library behind the same small executable.
        if dependency and dependency.kind is Kind.FILE and (file, "ldd") not in self._seen:
            self._seen.add((file, "ldd"))
            self._report_files(*_linked_libraries(file))
        if callers.work_is_ours():
            return
        frame = callers.caller()
        if frame and callers.module_of(frame) == callers.TOOL_RUNNER and _is_native(file):
            # A plugin's compiler, which is taken to read what its command names.
            self._report_files(*(os.fsdecode(word).rpartition("=")[2] for word in words))
        else:
            self._give_up(f"it starts {Path(name).name}")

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


def _is_locking() -> bool:
    return callers.package_of(next(callers.stack())) == "filelock"


def _may_read_times() -> bool:
    """Not where the standard library only asks whether a file exists, or what kind it is."""
    for frame in callers.stack():
        if not callers.is_standard(frame):
            return not callers.caller_is_known()
        if frame.f_code.co_name not in ("stat", "lstat", "getmtime", "getctime", "getatime"):
            break
    return False


def _names_in(code: Any) -> set[str]:
    inner = (_names_in(one) for one in code.co_consts if hasattr(one, "co_names"))
    return set(code.co_names).union(*inner)


def _is_native(program: str) -> bool:
    names = (Path(program).name, Path(program).resolve().name)
    with Path(program).open("rb") as file:
        return file.read(2) != b"#!" and not any(map(_INTERPRETER.fullmatch, names))


def _linked_libraries(program: str) -> list[str]:
    if not shutil.which("ldd"):
        return []
    linked = subprocess.run(["ldd", program], capture_output=True, check=False).stdout
    return re.findall(r"=> (/.*) \(0x", os.fsdecode(linked))


def _imported_names(nodes: Iterable[ast.AST]) -> Iterable[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module

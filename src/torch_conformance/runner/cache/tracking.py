"""Inside a worker: noticing what a job imports, reads or looks for, and reporting it at once."""

import ast
import functools
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FrameType
from typing import Any

from torch_conformance.isolation.child import emit
from torch_conformance.runner.cache.dependencies import (
    INHERITED,
    READ,
    SITE_PACKAGES,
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


class Tracker:
    def __init__(self) -> None:
        self._seen: set[tuple[str, object]] = set()
        self._reported: set[Dependency] = set()
        self._own_folders: tuple[str, ...] = ()
        self._busy = False

    def start(self) -> None:
        """There is no stopping: a worker ends with its work."""
        import torch

        files = (getattr(module, "__dict__", {}).get("__file__") for module in sys.modules.values())
        paths = [file for file in files if isinstance(file, str) and file.startswith(os.sep)]
        # A package that is installed in editable mode lies outside site-packages, file by file.
        kept = (p for p in paths if p.startswith(SITE_PACKAGES) or not p.startswith(_COVERED))
        emit(INHERITED, {for_path(path) for path in kept})
        sys.addaudithook(self._audit)
        # These have no audit event: looking for a file, and safetensors' way of reading one.
        os.stat = self._noticing(os.stat)
        torch.UntypedStorage.from_file = staticmethod(  # type: ignore[method-assign]
            self._noticing(torch.UntypedStorage.from_file)
        )
        self._notice_variables()

    def ignore(self, *folders: Path) -> None:
        """Leave out what lies in the job's own folders."""
        self._own_folders += tuple(os.path.realpath(folder) for folder in folders)

    def note_libraries(self) -> None:
        """Shared libraries and mapped files, which native code opens unseen."""
        if sys.platform == "linux":
            # Not psutil's memory_maps, which has the kernel count every page.
            mappings = os.fsdecode(Path("/proc/self/maps").read_bytes())
            for path in set(re.findall(r" (/.*?)(?: \(deleted\))?$", mappings, re.MULTILINE)):
                if not path.startswith(SITE_PACKAGES):
                    self._guarded(self._path, path)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or self._busy:
            return
        if event == "open":
            if not arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT):
                self._guarded(self._path, arguments[0])
        elif event == "import":
            self._guarded(
                self._path if arguments[1] else self._import, arguments[1] or arguments[0]
            )
        elif event == "subprocess.Popen":
            self._guarded(self._program, arguments[0])
        elif not _called_by_importlib(sys._getframe(1)):
            self._guarded(self._listing, arguments[0] or os.curdir)

    def _guarded(self, note: Callable[[str], None], name: Any) -> None:
        """Taking note opens files too, which must not be noted in turn."""
        if self._busy or not isinstance(name, str | bytes | os.PathLike):
            return
        self._busy = True
        try:
            text = os.fsdecode(name)
            if (key := (text, note.__name__)) not in self._seen and "\0" not in text:
                self._seen.add(key)
                note(text)
        finally:
            self._busy = False

    def _classify(self, name: str) -> Dependency | None:
        path = os.path.abspath(name)  # noqa: PTH100 (a link that is pointed elsewhere is a change)
        real = os.path.realpath(path)
        for spelling in (path, real):
            if spelling.startswith(SITE_PACKAGES):
                package = for_path(spelling)
                return None if package.name.endswith(("__pycache__", "-info")) else package
        covered = real.startswith(_COVERED) and not real.startswith("/dev/shm/")
        if covered or real.startswith(self._own_folders) or path.endswith(".lock"):
            return None
        return Dependency(Kind.FILE, path)

    def _report(self, dependency: Dependency | None) -> None:
        if dependency is not None and dependency not in self._reported:
            self._reported.add(dependency)
            emit(READ, dependency)

    def _path(self, name: str) -> None:
        if Path(name).parent.name == "__pycache__" and name.count(".") >= 2:
            name = str(Path(name).parent.parent / f"{Path(name).name.partition('.')[0]}.py")
        dependency = self._classify(name)
        is_new = dependency not in self._reported
        self._report(dependency)
        self._report(hub_repository(name))
        if dependency and is_new and dependency.kind is Kind.FILE and name.endswith(".py"):
            self._scan(Path(name))

    def _scan(self, file: Path) -> None:
        """What a local file names: packages that were loaded already, and files for native code."""
        try:
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
        except (OSError, SyntaxError, ValueError):
            return
        for name in _imported_names(nodes):
            module = sys.modules.get(name.partition(".")[0])
            for place in getattr(module, "__path__", None) or [getattr(module, "__file__", None)]:
                self._report(self._classify(place) if place else None)
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and "." in node.value:
                for candidate in (node.value, f"{file.parent}{os.sep}{node.value}"):
                    if os.path.isfile(candidate):  # noqa: PTH113 (Path raises on a long name)
                        self._report(self._classify(candidate))

    def _import(self, name: str) -> None:
        """Each place where the module might be: one may appear where there is none today."""
        if "." not in name and name not in sys.stdlib_module_names:
            for folder in sys.path:
                for ending in ("", ".py"):
                    self._report(self._classify(f"{folder or os.curdir}{os.sep}{name}{ending}"))

    def _program(self, name: str) -> None:
        program = self._classify(shutil.which(name) or name)
        self._report(program)
        # A rebuilt compiler is often a new library behind the same small executable.
        if program and program.kind is Kind.FILE and shutil.which("ldd"):
            linked = subprocess.run(["ldd", program.name], capture_output=True, check=False).stdout
            for library in re.findall(r"=> (/.*) \(0x", os.fsdecode(linked)):
                self._report(self._classify(library))

    def _listing(self, name: str) -> None:
        if (found := self._classify(name + os.sep + "-")) and found.kind is Kind.FILE:
            self._report(Dependency(Kind.LISTING, str(Path(name).absolute())))

    def _noticing(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def noticing(*args: Any, **kwargs: Any) -> Any:
            path = args[0] if args else kwargs.get("path", kwargs.get("filename"))
            if kwargs.get("dir_fd") is None and not _called_by_importlib(sys._getframe(1)):
                self._guarded(self._path, path)
            return function(*args, **kwargs)

        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if function in abilities:
                abilities.add(noticing)
        return noticing

    def _notice_variables(self) -> None:
        """Environment variables that the user's own files read."""
        environment = type(os.environ)
        look_up = environment.__getitem__

        def noticing(variables: Any, name: Any) -> Any:
            frame: FrameType | None = sys._getframe(1)
            while frame is not None and frame.f_code.co_filename.startswith("<frozen"):
                frame = frame.f_back
            if frame and Dependency(Kind.FILE, frame.f_code.co_filename) in self._reported:
                self._report(Dependency(Kind.VARIABLE, os.fsdecode(name)))
            return look_up(variables, name)

        environment.__getitem__ = noticing  # type: ignore[method-assign]


_EVENTS = frozenset({"open", "import", "subprocess.Popen", "os.listdir", "os.scandir"})


def _called_by_importlib(frame: FrameType | None) -> bool:
    """The import system lists every folder on the path, whose other files change nothing."""
    return frame is not None and "importlib" in frame.f_code.co_filename


def _imported_names(nodes: Iterable[ast.AST]) -> Iterable[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
